//! What the targets have said about a log. It outlasts them, since the log is judged after the last.

use std::path::PathBuf;

use super::linker::{self, Definition};
use super::{Death, Log, paths, plan};
use crate::python::Environment;
use crate::verdict::Finding;

#[derive(Default)]
pub struct Clues {
    /// Whether a finding explains the log, even one that the user has accepted.
    pub(super) is_explained: bool,
    pub(super) has_targets: bool,
    /// Whether a target has the files or the packages that the log names.
    pub(super) has_files: bool,
    pub(super) definitions: Vec<Definition>,
    /// The files of the package that met an illegal instruction, each with the x86-64 level that it says it needs.
    pub(super) levels: Vec<(PathBuf, u32)>,
}

impl Clues {
    pub fn gather(&mut self, log: &Log, environment: &Environment, findings: &[Finding]) {
        self.has_targets = true;
        self.is_explained |= findings.iter().any(|finding| log.enough_score(finding).is_some());
        let files: Vec<&str> = log.events.iter().filter_map(|event| event.failure.file()).collect();
        let package = log.stack.innermost_package();
        self.has_files |= files.iter().any(|file| plan::locate(environment, file).is_some())
            || (files.is_empty() && package.is_some_and(|top| environment.has_module(top)));
        self.definitions.extend(linker::definitions(log, environment));
        if log.death == Some(Death::IllegalInstruction) {
            let in_stack = log.stack.frames.iter().find_map(|frame| frame.file.as_deref()).map(paths::file_name);
            for (_, native) in environment.natives() {
                let is_suspect = Some(native.top.as_str()) == package || in_stack == Some(&native.name());
                let level = native.file.as_ref().map_or(0, |file| file.cpu_level);
                self.levels.extend((is_suspect && level > 1).then(|| (native.location.clone(), level)));
            }
        }
    }
}
