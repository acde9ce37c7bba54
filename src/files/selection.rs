//! Some files and folders of a tree, as they lie in another system that they have been copied to.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use super::tree::{Entry, NameFilter, Node, Scan, Tree};
use crate::text;

/// The folders above the chosen paths hold nothing else.
pub struct Selection {
    pub tree: Arc<dyn Tree>,
    /// None of them lies in another.
    pub paths: Vec<PathBuf>,
    /// A folder that is there even if nothing in it is chosen.
    pub working_folder: PathBuf,
}

impl Selection {
    fn holds(&self, path: &Path) -> bool {
        self.paths.iter().any(|chosen| path.starts_with(chosen))
    }

    /// The names in a folder that lead to what is chosen.
    fn ways_from(&self, folder: &Path) -> impl Iterator<Item = &Path> {
        self.paths.iter().chain([&self.working_folder]).filter_map(move |path| path.strip_prefix(folder).ok())
    }
}

impl Tree for Selection {
    fn entry(&self, path: &Path) -> Result<Entry, Errno> {
        match self.holds(path) {
            true => self.tree.entry(path),
            false => self.ways_from(path).next().map(|_| Entry::Node(Node::Folder)).ok_or(Errno::NOENT),
        }
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        if self.holds(folder) {
            return self.tree.names(folder);
        }
        self.entry(folder)?;
        Ok(text::distinct(self.ways_from(folder).filter_map(|way| way.iter().next()).map(OsString::from)))
    }

    fn scan(&self, folder: &Path, enter: NameFilter, wanted: NameFilter) -> Scan {
        if self.holds(folder) {
            return self.tree.scan(folder, enter, wanted);
        }
        let mut scan = Scan::default();
        for path in self.paths.iter().filter(|path| path.starts_with(folder)) {
            match self.tree.entry(path) {
                Ok(Entry::Node(Node::Folder)) => scan = scan.merged(self.tree.scan(path, enter, wanted)),
                Ok(Entry::Link(_)) => scan.links.push(path.clone()),
                Ok(_) if wanted(text::file_name(path).as_bytes()) => scan.files.push(path.clone()),
                _ => {}
            }
        }
        scan
    }
}

/// Symbolic links, each with its target, in place of entries that are there already.
pub struct Links(pub Vec<(PathBuf, PathBuf)>);

impl Tree for Links {
    fn entry(&self, path: &Path) -> Result<Entry, Errno> {
        self.0.iter().find(|(link, _)| link == path).map(|(_, target)| Entry::Link(target.clone())).ok_or(Errno::NOENT)
    }

    fn names(&self, _: &Path) -> io::Result<Vec<OsString>> {
        Err(Errno::NOENT.into())
    }

    fn scan(&self, folder: &Path, _: NameFilter, _: NameFilter) -> Scan {
        let links = self.0.iter().map(|(link, _)| link.clone()).filter(|link| link.starts_with(folder));
        Scan { links: links.collect(), ..Scan::default() }
    }
}
