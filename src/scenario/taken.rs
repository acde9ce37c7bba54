//! The libraries that a process takes from the system, where stand-ins tell those from the target's own.

use std::path::PathBuf;

use super::run::{Purpose, Run};
use crate::knowledge;
use crate::loader::Process;
use crate::python::{Environment, PackageId};
use crate::text;

pub struct Taken {
    pub name: String,
    pub package: Option<PackageId>,
    /// The file that needs it; `None` if Python opens it by name.
    pub file: Option<PathBuf>,
    /// Whether the files at hand have it.
    pub is_found: bool,
}

impl Run {
    /// The parts of the C library and of the GPU driver are left out.
    pub fn taken_from_system(&self, environment: &Environment) -> Vec<Taken> {
        let mut taken = Vec::new();
        let failures = self.loads.iter().filter_map(|load| load.failure());
        for process in failures.map(|failure| &failure.process).chain([&self.process]) {
            add_needed(environment, process, &mut taken);
        }
        for load in self.loads.iter().filter(|load| matches!(load.purpose, Purpose::Library | Purpose::PlugIn)) {
            if load.outcome.as_ref().is_ok_and(|opened| self.process[opened.root].image.is_stand_in) {
                let name = text::file_name(&load.request).into_owned();
                taken.push(Taken { name, package: load.importer, file: None, is_found: true });
            }
        }
        let assumed = self.assumed_libraries.iter().cloned();
        taken.extend(assumed.map(|(name, package)| Taken { name, package, file: None, is_found: false }));
        // Code tries names in turn. One that `rules/` does not know is another for a known library, unless it has a
        // version and is like none of those.
        let holds = |name: &str| knowledge::system().holding(name).is_some();
        let is_known = |one: &Taken| {
            holds(&one.name) || one.name.split_once(".so.").is_some_and(|(stem, _)| !holds(&format!("{stem}.so")))
        };
        let satisfied: Vec<_> =
            taken.iter().filter(|one| one.file.is_none() && is_known(one)).map(|one| one.package).collect();
        taken.retain(|one| one.file.is_some() || is_known(one) || !satisfied.contains(&one.package));
        taken.retain(|one| {
            !knowledge::glibc().holds(&one.name)
                && !one.name.starts_with("libpython")
                && !one.package.is_some_and(|package| environment.package(package).is_standard_library)
        });
        taken
    }
}

fn add_needed(environment: &Environment, process: &Process, taken: &mut Vec<Taken>) {
    for object in process.ids().map(|id| &process[id]).filter(|object| !object.image.is_stand_in) {
        for (dependency, provider) in object.image.file.dynamic.dependencies.iter().zip(&object.needs) {
            if provider.map_or_else(
                || process.system.assumes(&dependency.name),
                |provider| process[provider].image.is_stand_in,
            ) {
                let name = text::file_name(dependency.name.as_ref()).into_owned();
                let file = object.image.location.clone();
                taken.push(Taken {
                    name,
                    package: environment.owner(&file),
                    file: Some(file),
                    is_found: provider.is_some(),
                });
            }
        }
    }
}
