//! Recognises what the user named: an environment, an image, wheels, a project's build or a tree of libraries.

mod command;
mod declared;
mod destination;
mod discover;
mod hints;
mod host;
mod launchers;
mod open;
pub mod project;
mod project_environment;
mod project_files;
mod project_programs;
mod recognise;
mod root;
mod start;
mod tarball;
mod wheelhouse;
mod wheels;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use declared::{declared, declared_earlier};
pub use project_environment::environment as project_environment;
pub use root::{Destination, Root, inside};
pub use start::default;

use crate::elf::Store;
use crate::files::{Files, Progress};
use crate::launch::Launch;
use crate::machine::Machine;
use crate::python::Layout;
use crate::scenario::Assumption;

/// A target that has been recognised.
pub struct Target {
    pub files: Arc<Files>,
    /// It has the variables of `launch`.
    pub machine: Arc<Machine>,
    pub launch: Arc<Launch>,
    pub destination: Option<Arc<Destination>>,
    pub store: Arc<Store>,
    pub layout: Layout,
    pub description: String,
    /// Its prefix, if it is an environment that was found in what the user named.
    pub found_at: Option<PathBuf>,
    /// The folder that the user named, if that is where it was found.
    pub found_in: Option<PathBuf>,
    /// What was taken to be so about the way in which it starts.
    pub assumptions: Vec<Assumption>,
    /// Inputs that had to be left out. They give exit status 2, and the rest is still checked.
    pub refused: Vec<Error>,
    pub replacements: Vec<Replacement>,
    /// Whether its interpreter is the one that `--python` names.
    pub uses_named_python: bool,
    /// All the files that the search for its ELF files has met, among which its launchers are.
    other_files: Vec<PathBuf>,
}

/// An installed release that a wheel of `--with` takes the place of, with the version of each.
#[derive(Clone)]
pub struct Replacement {
    pub distribution: String,
    pub installed: String,
    pub wheel: String,
}

/// What the user said about a target besides its path.
#[derive(Clone, Default)]
pub struct Options {
    pub root: Option<PathBuf>,
    /// The running process that gives the root, the program and the variables.
    pub pid: Option<u32>,
    /// The platform to take, of an image that has several.
    pub platform: Option<String>,
    /// The interpreter, for a target that does not name one.
    pub python: Option<PathBuf>,
    /// The program that opens the target's plug-ins, or embeds its Python.
    pub host: Option<PathBuf>,
    /// Wheels and folders of wheels, taken as installed.
    pub with: Vec<PathBuf>,
    pub imports: Vec<String>,
    pub script: Option<PathBuf>,
    pub progress: Option<Progress>,
    /// The folder of the project that is being checked.
    pub project: Option<PathBuf>,
}

impl Options {
    fn needs_python(&self) -> bool {
        !self.with.is_empty() || !self.imports.is_empty() || self.script.is_some()
    }
}

/// Why something cannot be checked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn about(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}
