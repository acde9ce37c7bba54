//! Makes a scenario of a log, for an environment.

use std::path::{Path, PathBuf};

use super::{Death, Log, paths};
use crate::analysis::{Ending, Logged};
use crate::checks::is_system_path;
use crate::python::Environment;
use crate::text;

impl Log {
    /// `None` if the log tells nothing that this environment could repeat. The libraries of a target without Python
    /// are all opened anyway.
    pub fn scenario(&self, environment: &Environment) -> Option<Logged> {
        environment.interpreter.as_ref()?;
        let packages = text::distinct(self.stack.imported.iter().chain(&self.stack.packages));
        let imports: Vec<String> = packages.into_iter().filter(|top| environment.has_module(top)).cloned().collect();
        let mut failures = self.events.iter().filter(|event| !event.is_warning).map(|event| &event.failure);
        match failures.find_map(|failure| Some((failure.lacking()?, failure.file()))) {
            Some((name, file)) => {
                let file = file.and_then(|file| locate(environment, file));
                let is_of_use = file.is_some() || !imports.is_empty();
                is_of_use.then(|| Logged { imports, ending: Ending::Lacking { name: name.to_owned(), file } })
            }
            None if self.death == Some(Death::Signal) && imports.len() > 1 => {
                Some(Logged { imports, ending: Ending::Signal })
            }
            None => None,
        }
    }
}

/// The library of the target that a path of the log stands for. The target may lie elsewhere than it did then.
pub(super) fn locate(environment: &Environment, logged: &str) -> Option<PathBuf> {
    let files = &environment.files;
    let name = paths::file_name(logged);
    if !text::is_library_name(name.as_bytes()) {
        return None;
    }
    let package = paths::package(logged);
    let mut natives = environment.natives_named(name).iter().map(|&id| environment.native(id));
    let in_package = |inner: &str| natives.clone().find(|native| native.path.ends_with(inner));
    let of_package = paths::in_site(logged).and_then(in_package);
    if let Some(native) = of_package.or_else(|| natives.find(|native| package.is_none_or(|top| native.top == top))) {
        return Some(native.path.clone());
    }
    if package.is_some() {
        return None;
    }
    let prefix = &environment.interpreter.as_ref()?.prefix;
    let as_logged = files.real_path(Path::new(logged)).filter(|path| path.starts_with(prefix) || is_system_path(path));
    as_logged.or_else(|| Some(prefix.join("lib").join(name)).filter(|path| files.is_file(path)))
}
