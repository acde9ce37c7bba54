//! The folders that `ldconfig` searches when it runs at the start of a container.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::files::{Files, Gap, OrGap};
use crate::text;

/// A line of `ld.so.conf` that has yet to be taken.
enum Line {
    Include(PathBuf),
    Folder(PathBuf),
}

/// The folders of `/etc/ld.so.conf` and of the files that it includes, in order.
pub(super) fn configured_folders(files: &Files, gaps: &mut Vec<Gap>) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![Line::Include("/etc/ld.so.conf".into())];
    while let Some(line) = pending.pop() {
        match line {
            Line::Folder(folder) => folders.push(folder),
            Line::Include(path) if files.real_path(&path).is_some_and(|real| seen.insert(real)) => {
                pending.extend(lines(files, &path, gaps).into_iter().rev());
            }
            Line::Include(_) => {}
        }
    }
    text::distinct(folders)
}

fn lines(files: &Files, path: &Path, gaps: &mut Vec<Gap>) -> Vec<Line> {
    let mut lines = Vec::new();
    for line in files.optional_text(path).or_gap(gaps).unwrap_or_default().lines() {
        match line.split('#').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..] {
            ["include", ref patterns @ ..] => {
                let included = patterns.iter().flat_map(|pattern| matching(files, &path.with_file_name(pattern), gaps));
                lines.extend(included.map(Line::Include));
            }
            [folder] if folder.starts_with('/') => lines.push(Line::Folder(folder.into())),
            _ => {}
        }
    }
    lines
}

/// The files that a path stands for, whose last part may hold `*`.
fn matching(files: &Files, pattern: &Path, gaps: &mut Vec<Gap>) -> Vec<PathBuf> {
    let mut names = files.list(pattern.parent().unwrap_or(pattern)).or_gap(gaps);
    names.retain(|name| text::matches(&text::file_name(pattern), &name.to_string_lossy()));
    names.iter().map(|name| pattern.with_file_name(name)).collect()
}
