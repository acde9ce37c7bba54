//! What every kind of tree answers.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::content::Content;
use super::gap::Gap;

/// The kernel's limits on one path lookup.
pub const MOST_LINKS: u32 = 40;
pub const LONGEST_PATH: usize = 4096;

pub type NameFilter<'a> = &'a (dyn Fn(&[u8]) -> bool + Sync);

/// A tree of files. It follows no link, and is asked only about absolute paths whose folders are no links.
pub trait Tree: Send + Sync {
    fn entry(&self, path: &Path) -> Result<Entry, Errno>;

    /// The names in a folder, in any order.
    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>>;

    /// All the links under a folder, and the other files whose names are `wanted`, from the folders whose
    /// names `enter` allows.
    fn scan(&self, folder: &Path, enter: NameFilter, wanted: NameFilter) -> Scan {
        let mut scan = Scan::default();
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            let names = self.names(&folder).map_err(|error| scan.gaps.extend(Gap::unless_absent(&folder, &error)));
            for name in names.unwrap_or_default() {
                let path = folder.join(&name);
                match self.entry(&path) {
                    Ok(Entry::Link(_)) => scan.links.push(path),
                    Ok(Entry::Node(Node::Folder)) => folders.extend(enter(name.as_bytes()).then_some(path)),
                    Ok(Entry::Node(_)) => scan.files.extend(wanted(name.as_bytes()).then_some(path)),
                    Err(error) => scan.gaps.extend(Gap::unless_absent(&path, &error.into())),
                }
            }
        }
        scan
    }
}

/// What a folder holds under one name.
pub enum Entry {
    Node(Node),
    /// A symbolic link, with its target as written.
    Link(PathBuf),
}

/// What a path leads to, after symbolic links.
#[derive(Clone)]
pub enum Node {
    Folder,
    File(Content),
    /// A pipe, socket or device. It is never opened.
    Special,
}

/// What lies under a folder, in no particular order.
#[derive(Default)]
pub struct Scan {
    pub files: Vec<PathBuf>,
    pub links: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
}

impl Scan {
    pub fn merged(mut self, other: Self) -> Self {
        self.files.extend(other.files);
        self.links.extend(other.links);
        self.gaps.extend(other.gaps);
        self
    }
}
