//! The program that opens a target's plug-ins or embeds its Python: named with `--host`, or found in the tree.

use std::path::{Path, PathBuf};

use super::root::inside;
use super::{Error, Options, Target};
use crate::elf::ElfFile;
use crate::files::Gap;
use crate::python::{Focus, embedding, interpreter};
use crate::text;

impl Target {
    /// Makes a program the host. A bare name is searched on `PATH`, as a shell would.
    pub(super) fn add_host(&mut self, given: &Path) -> Result<(), Error> {
        let refused = |cause: String| Error(format!("--host: {}: {cause}", given.display()));
        let mut path = inside(&self.files, given);
        if given.components().count() == 1 && !self.files.is_file(&path) {
            path = self.launch.locate(&self.files, &given.to_string_lossy()).unwrap_or(path);
        }
        let file =
            self.store.open(&self.files, &path).map_err(|rejected| refused(format!("it {}", rejected.defect)))?;
        if !file.is_program || file.interpreter.is_none() {
            return Err(refused("it is not a dynamically linked program".to_owned()));
        }
        let host = self.files.real_path(&path).unwrap_or(path);
        let layout = &mut self.layout;
        if layout.interpreter.is_none() && !layout.loose.iter().any(|path| self.files.entry_path(path) == host) {
            layout.focus = Focus::Under(layout.loose.clone());
            layout.loose.push(host.clone());
        }
        self.description += &format!(", in {}", text::file_name(&host));
        layout.host = Some(host);
        Ok(())
    }

    /// For each program of a target without Python that embeds one, the environment that `--python` names, with that
    /// program as its host. Without that option, the program is a gap.
    pub(super) fn embedded_environments(&mut self, options: &Options) -> Result<Vec<Self>, String> {
        if self.layout.interpreter.is_some() {
            return Ok(Vec::new());
        }
        let root = self.root();
        let mut environments = Vec::new();
        for path in self.layout.loose.clone() {
            let Ok(file) = self.store.open(&self.files, &path) else { continue };
            if interpreter::is_interpreter_name(&text::file_name(&path)) || !self.embeds_python(&file) {
                continue;
            }
            if options.python.is_some() {
                let mut environment = Self::of_python(&root, options)?;
                environment.description = environment.python_name();
                if options.host.is_none() {
                    environment.add_host(&path).map_err(|error| error.to_string())?;
                }
                environments.push(environment);
            } else {
                let reason = "it embeds Python, whose packages were not checked; name their environment with --python";
                self.layout.gaps.push(Gap::new(&path, reason));
            }
        }
        Ok(environments)
    }

    /// Whether a program holds or starts an interpreter, by itself or through a library of the tree that it needs.
    fn embeds_python(&self, program: &ElfFile) -> bool {
        if !program.is_program {
            return false;
        }
        let needed = |file: &ElfFile| -> Vec<PathBuf> {
            let is_needed = |path: &&PathBuf| file.needed().any(|name| path.file_name() == Some(name));
            self.layout.loose.iter().filter(is_needed).cloned().collect()
        };
        let needs_libpython = |file: &ElfFile| {
            file.needed().any(|name| interpreter::release_of_library(&name.to_string_lossy()).is_some())
        };
        let mut libraries = needed(program).into_iter().filter_map(|path| self.store.open(&self.files, &path).ok());
        needs_libpython(program)
            || embedding::holds_interpreter(program)
            || libraries.any(|library| embedding::starts_interpreter(&library))
    }
}
