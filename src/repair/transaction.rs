//! A change to an environment, with the files that it would bring.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::python::Environment;
use crate::verdict::Call;

#[derive(Clone, Default)]
pub struct Transaction {
    /// The distributions that are uninstalled, and not installed again.
    pub removed: BTreeSet<String>,
    /// The wheels that are installed, by the name of their distribution.
    pub wheels: BTreeMap<String, Download>,
    pub conda: Option<Solution>,
}

/// One release in the temporary folder.
#[derive(Clone)]
pub struct Download {
    pub version: String,
    pub files: Payload,
}

#[derive(Clone)]
pub enum Payload {
    Wheel(PathBuf),
    /// A folder that is laid out like an environment. uv downloads a wheel only by unpacking it.
    Prefix(PathBuf),
}

/// What conda's solver would do for a call.
#[derive(Clone)]
pub struct Solution {
    pub call: Call,
    pub unlinked: Vec<String>,
    pub linked: Vec<CondaPackage>,
}

#[derive(Clone)]
pub struct CondaPackage {
    pub name: String,
    pub version: String,
    /// Where it is unpacked.
    pub folder: PathBuf,
}

impl Transaction {
    /// The names of all that it installs or removes.
    pub fn names(&self) -> BTreeSet<&String> {
        let mut names: BTreeSet<&String> = self.removed.iter().chain(self.wheels.keys()).collect();
        if let Some(solution) = &self.conda {
            names.extend(solution.unlinked.iter().chain(solution.linked.iter().map(|package| &package.name)));
        }
        names
    }

    /// One line for each package, such as `kit 1.0 -> 1.2`.
    pub fn changes(&self, environment: &Environment) -> Vec<String> {
        self.names().into_iter().map(|name| self.change_of(environment, name)).collect()
    }

    fn change_of(&self, environment: &Environment, name: &str) -> String {
        let old = environment.installed(name).and_then(|id| environment.package(id).distribution.version.as_ref());
        let linked = self.conda.iter().flat_map(|solution| &solution.linked).find(|package| package.name == name);
        let new = linked.map(|package| &package.version).or(self.wheels.get(name).map(|wheel| &wheel.version));
        match (old.map(ToString::to_string), new) {
            (Some(old), Some(new)) if old == *new => format!("{name} {old}, installed again"),
            (Some(old), Some(new)) => format!("{name} {old} -> {new}"),
            (None, Some(new)) => format!("{name} {new}, added"),
            (_, None) => format!("{name}, removed"),
        }
    }
}
