//! The folders that `ldconfig` searches when it runs at the start of a container.

use std::path::{Path, PathBuf};

use crate::files::Files;
use crate::text;

/// The folders of `/etc/ld.so.conf` and of the files that it includes, in order.
pub(super) fn configured_folders(files: &Files) -> Vec<PathBuf> {
    let (mut folders, mut read) = (Vec::new(), Vec::new());
    add_folders(files, "/etc/ld.so.conf".as_ref(), &mut folders, &mut read);
    text::distinct(folders)
}

fn add_folders(files: &Files, path: &Path, folders: &mut Vec<PathBuf>, read: &mut Vec<PathBuf>) {
    const MOST_FILES: usize = 1000;
    let Some(real) = files.real_path(path).filter(|real| !read.contains(real) && read.len() < MOST_FILES) else {
        return;
    };
    read.push(real);
    for line in files.read_text(path).unwrap_or_default().lines() {
        match line.split('#').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..] {
            ["include", ref patterns @ ..] => {
                for pattern in patterns.iter().map(|pattern| path.with_file_name(pattern)) {
                    let names = pattern.parent().and_then(|folder| files.list(folder).ok()).unwrap_or_default();
                    for name in
                        names.iter().filter(|name| text::matches(&text::file_name(&pattern), &name.to_string_lossy()))
                    {
                        add_folders(files, &pattern.with_file_name(name), folders, read);
                    }
                }
            }
            [folder] if folder.starts_with('/') => folders.push(folder.into()),
            _ => {}
        }
    }
}
