//! What keeps the user of an image from a path.

use std::path::{Path, PathBuf};

use super::as_user::AsUser;
use super::paths::Files;
use super::tree::Node;
use super::user::{EXECUTE, Permissions, READ, User};

/// The file or folder that keeps a user from a path.
pub struct Denial {
    pub path: PathBuf,
    is_folder: bool,
    permissions: Permissions,
    user: String,
}

impl std::fmt::Display for Denial {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let verb = if self.is_folder { "enter" } else { "read" };
        let path = self.path.display();
        let Permissions { owner, mode, .. } = self.permissions;
        write!(
            formatter,
            "the image's user {} may not {verb} {path} (owner {owner}, mode {:o})",
            self.user,
            mode & 0o777
        )
    }
}

impl Files {
    /// A `USER`, which is a name or a number, with or without a group. `None` for a name that the image does not know.
    pub fn account(&self, spelled: &str) -> Option<User> {
        let text = |path: &str| self.read_text(path.as_ref()).unwrap_or_default();
        User::listed(&text("/etc/passwd"), &text("/etc/group"), spelled)
    }

    /// What keeps the user from reading a file or a folder that exists.
    pub fn denial(&self, path: &Path) -> Option<Denial> {
        let user = self.user.as_ref()?;
        let layers = &self.image()?.layers;
        let privileged = self.as_root();
        let tree = AsUser { layers: layers.clone(), user: user.clone() };
        let (real, node) = privileged.resolve(path).ok()?;
        // Both the way to a link and the way to its target must be open.
        let link = privileged.entry_path(path);
        let folders = [&link, &real].into_iter().flat_map(|path| path.ancestors().skip(1));
        let closed = folders.filter(|folder| !tree.may(EXECUTE, folder)).min_by_key(|folder| folder.as_os_str().len());
        let (path, is_folder) = match (closed, node) {
            (Some(folder), _) => (folder.to_owned(), true),
            (None, Node::Folder) if !tree.may(READ, &real) || !tree.may(EXECUTE, &real) => (real, true),
            (None, Node::File(_)) if !tree.may_read_file(&real) => (real, false),
            _ => return None,
        };
        Some(Denial { permissions: layers.permissions(&path)?, path, is_folder, user: user.name.clone() })
    }

    /// Whether the mode of a file in an image keeps it from being executed. Root needs the right to be given to anyone.
    pub fn forbids_execution(&self, path: &Path) -> bool {
        let permissions =
            self.image().zip(self.real_path(path)).and_then(|(image, real)| image.layers.permissions(&real));
        permissions.is_some_and(|permissions| match self.user() {
            Some(user) => !user.may(EXECUTE, permissions),
            None => permissions.mode & 0o111 == 0,
        })
    }
}
