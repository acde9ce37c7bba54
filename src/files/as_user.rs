//! The layers of an image, as a user other than root sees them.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;

use super::layers::Layers;
use super::tree::{Entry, Node, Tree};
use super::user::{EXECUTE, READ, User};
use crate::text;

pub(super) struct AsUser {
    pub layers: Arc<Layers>,
    pub user: Arc<User>,
}

impl AsUser {
    pub fn may(&self, right: u32, path: &Path) -> bool {
        self.layers.permissions(path).is_none_or(|permissions| self.user.may(right, permissions))
    }

    /// The kernel reads a program for whoever may execute it.
    pub fn may_read_file(&self, path: &Path) -> bool {
        self.may(READ, path)
            || (self.may(EXECUTE, path) && !text::is_library_name(path.file_name().unwrap_or_default().as_bytes()))
    }
}

impl Tree for AsUser {
    fn entry(&self, path: &Path) -> Result<Entry, Errno> {
        if path.parent().is_some_and(|folder| !self.may(EXECUTE, folder)) {
            return Err(Errno::ACCESS);
        }
        Ok(match self.layers.entry(path)? {
            Entry::Node(Node::File(content)) if !self.may_read_file(path) => Entry::Node(Node::File(content.denied())),
            entry => entry,
        })
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        if self.may(READ, folder) { self.layers.names(folder) } else { Err(Errno::ACCESS.into()) }
    }
}
