//! An install tree in a tar archive. It is judged as if it were unpacked, and nothing is written to disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::root::Root;
use crate::files::Files;
use crate::{knowledge, text};

/// The system with the archive unpacked in it, and where the archive's files are.
///
/// An archive that was made with `DESTDIR` goes in `/`, which its absolute search paths count on. Any other goes beside
/// itself, in a folder of its own name unless it has one.
pub(super) fn unpack(root: &Root, given: &Path, archive: &Files) -> (Root, Unpacked) {
    let top = Path::new("/");
    let names = archive.list(top).unwrap_or_default();
    let system_tops = &knowledge::programs().places.top;
    if names.iter().all(|name| system_tops.iter().any(|known| name == known.as_str())) {
        let paths = archive.walk(top, &|_| true, &|_| true).paths;
        let files = Arc::new(root.files.mounted([], top, archive));
        return (Root { files, ..root.clone() }, Unpacked::Files(paths));
    }
    let place = root.files.entry_path(given);
    let beside = place.parent().unwrap_or(top);
    let (base, folder) = match &names[..] {
        [only] if archive.is_folder(&top.join(only)) => (beside.to_owned(), beside.join(only)),
        _ => {
            let name = text::file_name(&place);
            let folder = beside.join(name.rsplit_once(".t").map_or(&*name, |(stem, _)| stem));
            (folder.clone(), folder)
        }
    };
    let files = Arc::new(root.files.mounted([folder.clone()], &base, archive));
    (Root { files, ..root.clone() }, Unpacked::Folder(folder))
}

pub(super) enum Unpacked {
    /// It is all of this folder.
    Folder(PathBuf),
    /// These files lie among the system's own.
    Files(Vec<PathBuf>),
}
