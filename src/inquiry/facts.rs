//! What a maintainer asks about the machine of a bug report.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::Serialize;

use crate::analysis::Inputs;
use crate::files::OsRelease;
use crate::knowledge::{self, Version};
use crate::loader::{Flavor, Process};
use crate::python::Environment;
use crate::scenario::Simulator;
use crate::text;
use crate::verdict::Finding;

/// What could not be read is `None`.
#[derive(Serialize)]
pub struct Facts {
    pub system: Option<String>,
    pub libc: Option<String>,
    /// The copy that the process would find by itself, with its newest version.
    pub libstdcxx: Option<String>,
    pub python: Option<String>,
    pub driver: Option<String>,
    /// Those of the findings, each with its version.
    pub packages: Vec<String>,
    /// Only those that steer the loader or Python's search.
    pub variables: BTreeMap<String, String>,
}

impl Facts {
    pub fn of(environment: &Environment, inputs: &Inputs, findings: &[Finding]) -> Self {
        let simulator = Simulator::new(environment, &inputs.settings, &inputs.facts);
        let process = simulator.any_start().map(|run| &run.process);
        let names = text::distinct(findings.iter().flat_map(|finding| &finding.packages));
        let installed = names.into_iter().filter_map(|name| environment.installed(name));
        let of_libraries = process.filter(|_| environment.release.is_none());
        Self {
            system: system(environment, process),
            libc: environment
                .release
                .as_ref()
                .map(|release| format!("glibc {}", release.glibc))
                .or(of_libraries.map(libc)),
            libstdcxx: of_libraries.and_then(libstdcxx),
            python: environment.interpreter.as_ref().map(|python| format!("{python}, {}", python.executable.display())),
            driver: process
                .and_then(|process| inputs.deployment.driver(process))
                .map(|driver| driver.version.to_string()),
            packages: installed.map(|package| environment.package(package).distribution.label()).collect(),
            variables: variables(environment, inputs),
        }
    }
}

fn system(environment: &Environment, process: Option<&Process>) -> Option<String> {
    let name = match &environment.release {
        Some(release) => release.name.clone(),
        None => OsRelease::read(&environment.files)?.value("PRETTY_NAME")?.to_owned(),
    };
    Some(process.map_or(name.clone(), |process| format!("{name}, {}", process.system.platform)))
}

fn libc(process: &Process) -> String {
    match (process.system.libc.flavor, &process.system.libc.version) {
        (Flavor::Musl, _) => "musl".to_owned(),
        (Flavor::Glibc, Some(version)) => format!("glibc {version}"),
        (Flavor::Glibc, None) => "glibc".to_owned(),
    }
}

fn libstdcxx(process: &Process) -> Option<String> {
    let soname = &knowledge::cxx().runtime.soname;
    let image = process.loaded_or_found(soname)?;
    let numbers =
        image.file.versions.defined.iter().filter_map(|one| Version::parse(one.name.strip_prefix("GLIBCXX_")?));
    let newest = numbers.max().map(|number| crate::checks::version_in_words(&format!("GLIBCXX_{number}")));
    Some(newest.into_iter().chain([image.location.display().to_string()]).collect::<Vec<_>>().join(", "))
}

/// The options take the place of the variables that they stand for.
fn variables(environment: &Environment, inputs: &Inputs) -> BTreeMap<String, String> {
    let settings = &inputs.settings;
    let value = |name: &str| match name {
        "LD_LIBRARY_PATH" => Some(settings.library_path.clone()),
        "LD_PRELOAD" => Some(settings.preload.join(&OsString::from(":"))),
        _ => environment.machine.variable(name),
    };
    let names = knowledge::launch().variables.all().map(String::as_str).chain(["LD_BIND_NOW", "GLIBC_TUNABLES"]);
    let set = names.filter_map(|name| Some((name, value(name).filter(|value| !value.is_empty())?)));
    set.map(|(name, value)| (name.to_owned(), value.to_string_lossy().into_owned())).collect()
}
