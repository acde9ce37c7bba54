//! The tree on disk, whole or under a root.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;
use rustix::io::Errno;
use walkdir::WalkDir;

use super::content::Content;
use super::gap::Gap;
use super::tree::{Entry, NameFilter, Node, Scan, Tree};

/// How many levels of a scan are shared among threads. One package may hold half of all files.
const PARALLEL_LEVELS: usize = 3;

pub struct Disk {
    /// The folder that stands for `/`.
    pub root: Option<PathBuf>,
}

impl Tree for Disk {
    fn entry(&self, path: &Path) -> Result<Entry, Errno> {
        let path = self.outer(path);
        let errno = |error: io::Error| Errno::from_io_error(&error).unwrap_or(Errno::INVAL);
        Ok(match fs::symlink_metadata(&path).map_err(errno)? {
            metadata if metadata.is_symlink() => Entry::Link(fs::read_link(path).map_err(errno)?),
            metadata if metadata.is_dir() => Entry::Node(Node::Folder),
            metadata if metadata.is_file() => Entry::Node(Node::File(Content::on_disk(path, &metadata))),
            _ => Entry::Node(Node::Special),
        })
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(self.outer(folder))?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn scan(&self, folder: &Path, enter: NameFilter, wanted: NameFilter) -> Scan {
        self.scan_levels(folder, PARALLEL_LEVELS, enter, wanted)
    }
}

impl Disk {
    fn outer(&self, path: &Path) -> PathBuf {
        match &self.root {
            Some(root) => root.join(path.strip_prefix("/").unwrap_or(path)),
            None => path.to_owned(),
        }
    }

    fn scan_levels(&self, folder: &Path, levels: usize, enter: NameFilter, wanted: NameFilter) -> Scan {
        let top = self.outer(folder);
        let inner = |path: &Path| folder.join(path.strip_prefix(&top).unwrap_or(path));
        let entries = WalkDir::new(&top).min_depth(1).max_depth(if levels > 0 { 1 } else { usize::MAX }).into_iter();
        let mut scan = Scan::default();
        let mut folders = Vec::new();
        for entry in entries.filter_entry(|entry| !entry.file_type().is_dir() || enter(entry.file_name().as_bytes())) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => folders.extend((levels > 0).then(|| inner(entry.path()))),
                Ok(entry) if entry.file_type().is_symlink() => scan.links.push(inner(entry.path())),
                Ok(entry) => scan.files.extend(wanted(entry.file_name().as_bytes()).then(|| inner(entry.path()))),
                Err(error) => {
                    let path = inner(error.path().unwrap_or(&top));
                    scan.gaps.extend(error.io_error().and_then(|error| Gap::unless_absent(&path, error)));
                }
            }
        }
        if folders.is_empty() {
            return scan;
        }
        let below = folders.par_iter().with_max_len(1).map(|below| self.scan_levels(below, levels - 1, enter, wanted));
        scan.merged(below.reduce(Scan::default, Scan::merged))
    }
}
