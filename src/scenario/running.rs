//! Brings a simulated process to the state of a running one.
//!
//! /proc tells which files are mapped, and roughly in which order, but not who asked for each. So a file is opened once
//! that brings only files which the real process has too. One whose library was preloaded from elsewhere fails that
//! test, and passes it in a later round, after that library has been opened itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::run::{Load, Purpose, Run};
use crate::files::{FileId, Files, Gap};
use crate::loader::{Mode, ObjectId};

pub(super) fn restore(run: &mut Run, files: &Files, libraries: &[PathBuf]) {
    let mut pending: Vec<(&PathBuf, FileId)> =
        libraries.iter().filter_map(|path| Some((path, files.file(path).ok()?.id))).collect();
    let mapped: FxHashSet<FileId> = pending.iter().map(|(_, id)| *id).collect();
    loop {
        let before = pending.len();
        pending.retain(|&(path, id)| !open(run, path, id, Mode::default(), |id| mapped.contains(&id)));
        if pending.len() == before {
            break;
        }
    }
    // The rest take symbols from libraries that were opened globally, or need a file that has been replaced.
    for (path, id) in pending {
        if !open(run, path, id, Mode { lazy: true, ..Mode::default() }, |_| true) {
            run.gaps.push(Gap::new(path, "the process has loaded it, in a way that could not be simulated"));
        }
    }
}

/// Whether the file is in the process afterwards. Nothing changes if it would bring one that is not expected.
fn open(run: &mut Run, path: &Path, id: FileId, mode: Mode, is_expected: impl Fn(FileId) -> bool) -> bool {
    if run.process.ids().any(|object| run.process[object].image.id() == id) {
        return true;
    }
    let mut process = run.process.clone();
    let Ok(opened) = process.dlopen(path.as_os_str(), mode, ObjectId::PROGRAM) else { return false };
    if !opened.added.clone().all(|position| is_expected(process[ObjectId::at(position)].image.id())) {
        return false;
    }
    run.process = process;
    run.loads.push(Arc::new(Load { mode, is_sure: true, ..Load::new(path.to_owned(), Purpose::Running, Ok(opened)) }));
    true
}
