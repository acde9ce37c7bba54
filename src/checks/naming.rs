//! How rules name files and packages, in messages and in probes.

use std::path::Path;

use super::context::{Context, is_system_path};
use crate::loader::{ObjectId, Process};
use crate::python::{Environment, PackageId};
use crate::scenario::Run;
use crate::text;

impl Context<'_> {
    /// Whose a file is: a package with its version, the system, or failing that its folder.
    pub fn origin(&self, location: &Path) -> String {
        match self.environment.owner(location).map(|id| self.environment.package(id)) {
            Some(package) if package.is_installed || package.is_standard_library => package.distribution.label(),
            _ if is_system_path(location) => "system".to_owned(),
            None if self.environment.interpreter.as_ref().is_some_and(|python| python.is_made_of(location)) => {
                "the interpreter".to_owned()
            }
            Some(package) if !package.distribution.entries.is_empty() => package.distribution.label(),
            _ => self.short(location.parent().unwrap_or(location)),
        }
    }

    /// A path from the working folder, if it lies under that.
    pub fn short(&self, path: &Path) -> String {
        let inner = self.environment.files.relative(path).filter(|inner| !inner.as_os_str().is_empty());
        inner.unwrap_or(path).display().to_string()
    }

    /// "libz.so.1 (system)". A file that belongs to nothing is just its name.
    pub fn describe(&self, location: &Path) -> String {
        let is_stray = self.environment.owner(location).map(|id| self.environment.package(id)).is_some_and(|package| {
            !package.is_installed && package.distribution.entries.is_empty() && !package.is_standard_library
        });
        if is_stray {
            text::file_name(location).into_owned()
        } else {
            format!("{} ({})", text::file_name(location), self.origin(location))
        }
    }

    pub fn object(&self, process: &Process, object: ObjectId) -> String {
        self.describe(&process[object].image.location)
    }

    /// Who brought an object into a process: a package, a module of the standard library, or the program.
    pub fn bringer(&self, run: &Run, object: ObjectId) -> String {
        let load = &run.loads[run.load_of(object).unwrap_or(0)];
        let Some(native) = load.subject.map(|id| self.environment.native(id)) else {
            return match (load.importer, &self.environment.host) {
                (Some(package), _) => self.label(package),
                (None, Some(host)) => text::file_name(host).into_owned(),
                (None, None) => "the interpreter".to_owned(),
            };
        };
        match self.environment.package(native.package) {
            package if package.is_installed => package.distribution.label(),
            _ if native.top.is_empty() => native.name(),
            _ => native.top.clone(),
        }
    }

    /// A file as part of a cause: its package's name, or its own name without hashes or tags.
    pub fn identity(&self, location: &Path) -> String {
        let owner = self
            .environment
            .owner(location)
            .map(|id| &self.environment.package(id).distribution.name)
            .filter(|name| !name.is_empty());
        owner.cloned().unwrap_or_else(|| text::stem(&text::unhashed(&text::file_name(location))).to_owned())
    }

    pub fn label(&self, package: PackageId) -> String {
        self.environment.package(package).distribution.label()
    }
}

/// A string as a Python literal. JSON's escapes are Python's too.
pub fn python_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A path as a Python literal for `ctypes`: from the working folder if it lies under that, and with a slash.
pub fn python_path(environment: &Environment, path: &Path) -> String {
    let inner = environment.files.relative(path).filter(|inner| inner.iter().count() > 1);
    python_string(&inner.unwrap_or(path).to_string_lossy())
}
