//! What a launch starts: an interpreter with its application, or a program with the tree that it was installed in.

use std::path::{Path, PathBuf};

use super::root::Root;
use super::{Options, Target};
use crate::files::Files;
use crate::launch::Launch;
use crate::python::{Interpreter, interpreter};
use crate::{knowledge, text};

/// Python's options that take the next argument.
const OPTIONS_WITH_VALUE: [&str; 3] = ["-W", "-X", "--check-hash-based-pycs"];

pub(super) fn started_python(launch: &Launch) -> Option<&Path> {
    launch.program.as_deref().filter(|path| interpreter::is_interpreter_name(&text::file_name(path)))
}

impl Target {
    /// The dynamically linked program that a root starts, unless that is Python, with its tree. `homes` are the
    /// environments, which are no part of that.
    pub(super) fn of_command(root: &Root, homes: &[PathBuf], options: &Options) -> Option<Self> {
        let path = root.launch.program.as_ref().filter(|_| started_python(&root.launch).is_none())?;
        let mut target = Self::empty(root);
        let program = target.programs_among(&[root.files.real_path(path)?]).pop()?;
        match tree_of(&root.files, &program).and_then(|tree| target.elf_files(&[tree.to_owned()], homes, options).ok())
        {
            Some(paths) if paths.contains(&program) => target.library_tree(paths),
            _ => target.layout.loose = vec![program.clone()],
        }
        target.description = format!("the command {}", root.files.relative(&program).unwrap_or(&program).display());
        Some(target)
    }

    /// What a shell script starts.
    pub(super) fn of_launcher(root: &Root, script: &Path, options: &Options) -> Result<Self, String> {
        let root = root.launched(root.launch.of_script(&root.files, script));
        if let Some(failure) = &root.launch.failure {
            return Err(format!("it cannot start: {failure}"));
        }
        let Some(path) = started_python(&root.launch) else {
            let reason = root.launch.gaps.last().map_or("it starts no dynamically linked program", |gap| &gap.reason);
            return Self::of_command(&root, &[], options).ok_or_else(|| format!("it is a shell script, and {reason}"));
        };
        let mut target = Self::empty(&root);
        target.environment(Interpreter::at(&root.files, &root.machine, &target.store, path)?);
        Ok(target)
    }

    /// Whether a launch starts the interpreter of this target.
    pub(super) fn is_started_by(&self, launch: &Launch) -> bool {
        let started =
            started_python(launch).and_then(|path| Interpreter::at(&self.files, &self.machine, &self.store, path).ok());
        started
            .zip(self.layout.interpreter.as_ref())
            .is_some_and(|(started, own)| started.prefix == own.prefix && started.program == own.program)
    }

    /// Puts the application on the search path as the interpreter's arguments do.
    pub(super) fn add_application(&mut self) {
        let files = &self.files;
        let launch = &self.launch;
        let mut arguments = launch.known_arguments();
        let mut is_safe = self.machine.variable("PYTHONSAFEPATH").is_some();
        let script = loop {
            match arguments.next() {
                None => return,
                Some(option) if OPTIONS_WITH_VALUE.contains(&option) => _ = arguments.next(),
                Some(option) if option.starts_with("--") => {}
                Some(option) if option.starts_with('-') => {
                    let letters = option.split(['m', 'c', 'W', 'X']).next().unwrap_or_default();
                    is_safe |= letters.contains(['I', 'P']);
                    if option[letters.len()..].starts_with(['m', 'c']) {
                        break None;
                    }
                }
                Some(script) => break Some(launch.path(script).and_then(|path| files.real_path(&path))),
            }
        };
        let working_folder = launch.folder.as_ref().and_then(|folder| files.real_path(folder));
        let is_installed = |script: &Path| script.parent().is_some_and(|folder| folder.ends_with("bin"));
        let layout = &mut self.layout;
        match script {
            _ if is_safe => layout.has_safe_path = true,
            // A server that is installed as a console script finds its application in the working folder.
            Some(Some(script)) if is_installed(&script) => {
                layout.application = working_folder.filter(|folder| folder.parent().is_some());
            }
            Some(script) => {
                let folder = script.and_then(|script| {
                    if files.is_folder(&script) { Some(script) } else { script.parent().map(Path::to_owned) }
                });
                layout.first_on_path = folder.clone();
                layout.application = folder;
            }
            None => (layout.first_on_path, layout.application) = (working_folder.clone(), working_folder),
        }
    }
}

/// The folder that holds a program and its libraries. A conda prefix is shared by all its packages.
pub(super) fn tree_of<'p>(files: &Files, program: &'p Path) -> Option<&'p Path> {
    knowledge::programs().places.tree_of(program).filter(|tree| !files.is_conda_prefix(tree))
}
