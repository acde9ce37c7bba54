//! A tree that lies in a folder of another, as an archive does where it is unpacked.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use super::tree::{Entry, Node, Tree};

/// The folders above `base` hold nothing else.
pub struct Mount {
    pub base: PathBuf,
    pub tree: Arc<dyn Tree>,
}

impl Tree for Mount {
    fn entry(&self, path: &Path) -> Result<Entry, Errno> {
        match path.strip_prefix(&self.base) {
            Ok(inner) => self.tree.entry(&Path::new("/").join(inner)),
            Err(_) if self.base.starts_with(path) => Ok(Entry::Node(Node::Folder)),
            Err(_) => Err(Errno::NOENT),
        }
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        if let Ok(inner) = folder.strip_prefix(&self.base) {
            return self.tree.names(&Path::new("/").join(inner));
        }
        let rest = self.base.strip_prefix(folder).map_err(|_| Errno::NOENT)?;
        Ok(rest.iter().take(1).map(OsString::from).collect())
    }
}
