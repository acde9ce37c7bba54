//! What a target takes from the system.
//!
//! The libraries are those that its processes get from outside. To learn which are *required*, it is judged on a system with
//! nothing but the C and C++ runtimes. Each library that an error or a warning then asks for is added, until none asks. One
//! that is never asked for is optional: a package catches its absence, or no import reaches the file that needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::analysis::{self, Inputs};
use crate::checks::{Context, Cure};
use crate::elf::ElfFile;
use crate::fixes::PackageManager;
use crate::knowledge::{self, Release, Version};
use crate::loader::{ObjectId, Supply};
use crate::python::{Environment, Kind};
use crate::scenario::{Purpose, Run, Simulator, Taken};
use crate::text;
use crate::verdict::{Finding, Reach, Severity};

const SERIES: [&str; 4] = ["GLIBC", "GLIBCXX", "CXXABI", "GCC"];

#[derive(Serialize)]
pub struct Needs {
    pub libraries: Vec<Library>,
    /// The least version of each series.
    pub versions: BTreeMap<&'static str, String>,
    /// The file that needs that version.
    pub set_by: BTreeMap<&'static str, String>,
    pub driver: Option<String>,
    /// The oldest release of each family that has those versions.
    pub oldest: Vec<String>,
    /// The versions that the named system lacks.
    pub lacking: Vec<String>,
    pub install: Option<String>,
    /// The required libraries that `install` should hold, and for which no package is known.
    pub without_package: Vec<String>,
    /// How many things were not inspected, and so may need more.
    pub unchecked: usize,
}

#[derive(Serialize)]
pub struct Library {
    pub name: String,
    pub required: bool,
    /// The distributions that need it.
    pub packages: Vec<String>,
    /// The files of no distribution that need it.
    pub files: Vec<String>,
    /// Whether the system has it; `None` for one that is only named.
    pub found: Option<bool>,
}

/// A symbol version that a file needs of the system.
struct Need {
    version: String,
    architecture: String,
    file: String,
}

pub fn of(environment: &Environment, inputs: &Inputs) -> Needs {
    let supply = environment.supply_of_any_system();
    let (required, unchecked) = required(environment, inputs, &supply);
    let inputs = with_supply(inputs, supply);
    let simulator = Simulator::new(environment, &inputs.settings, &inputs.facts);
    let context = Context::new(&simulator, &inputs.deployment, &inputs.limits);
    let runs = analysis::processes(&context, inputs.declared.as_ref());
    let libraries = libraries(&context, &runs, &required);
    let needs = version_needs(&context, &runs);
    let newest = |series: &'static str| {
        let numbered = needs.iter().filter_map(|need| Some((number(series, &need.version)?, need)));
        numbered.rev().max_by(|a, b| a.0.cmp(&b.0)).map(|(number, need)| (series, number, need))
    };
    let newest: Vec<_> = SERIES.into_iter().filter_map(newest).collect();
    let lacking = |release: &Release| {
        let lacking = needs.iter().filter(|need| release.lacks(&need.architecture, &need.version));
        text::distinct(lacking.map(|need| need.version.clone()))
    };
    let mut oldest: Vec<Release> = Release::all().filter(|release| lacking(release).is_empty()).collect();
    oldest.dedup_by(|later, first| later.family() == first.family());
    let frameworks = super::cuda::table(&context, &runs).frameworks;
    let driver = frameworks.iter().filter_map(|framework| Version::parse(framework.least_driver.as_ref()?)).max();
    let (install, without_package) = installation(environment, &libraries);
    Needs {
        libraries,
        versions: newest.iter().map(|(series, number, _)| (*series, number.to_string())).collect(),
        set_by: newest.iter().map(|(series, _, need)| (*series, need.file.clone())).collect(),
        driver: driver.map(|version| version.to_string()),
        oldest: oldest.into_iter().map(|release| release.name).collect(),
        lacking: environment.release.as_ref().map(lacking).unwrap_or_default(),
        install,
        without_package,
        unchecked,
    }
}

fn with_supply(inputs: &Inputs, supply: Supply) -> Inputs {
    let mut inputs = inputs.clone();
    inputs.settings.supply = Some(Arc::new(supply));
    inputs
}

/// The names that are asked for, each with the distributions that ask, and the number of gaps once all are there.
fn required(environment: &Environment, inputs: &Inputs, supply: &Supply) -> (BTreeMap<String, Vec<String>>, usize) {
    let is_serious =
        |finding: &&Finding| finding.severity > Severity::Note && finding.evidence.reach != Reach::Swallowed;
    let mut required: BTreeMap<String, Vec<String>> = BTreeMap::new();
    loop {
        let only = knowledge::cxx().runtime.libraries.iter().chain(required.keys()).cloned().collect();
        let (verdict, _) =
            analysis::judge(environment, &with_supply(inputs, Supply { only: Some(only), ..supply.clone() }));
        let mut asking: Vec<&Finding> = verdict.findings.iter().filter(is_serious).collect();
        asking.retain(|finding| asked(finding).any(|name| !required.contains_key(name)));
        // Python may open a library only as the fallback for an extension that still lacks one, so files are served first.
        let is_of_file = |finding: &&Finding| !finding.fault.involved.is_empty();
        if asking.iter().any(is_of_file) {
            asking.retain(is_of_file);
        }
        for finding in &asking {
            for name in asked(finding) {
                required.entry(name.clone()).or_insert_with(|| finding.packages.clone());
            }
        }
        if asking.is_empty() {
            return (
                required,
                verdict
                    .gaps
                    .iter()
                    .filter(|gap| !verdict.needed.iter().any(|name| gap.path == Path::new(name)))
                    .count(),
            );
        }
    }
}

fn asked(finding: &Finding) -> impl Iterator<Item = &String> {
    finding.fault.cures.iter().filter_map(|cure| if let Cure::Provide(name) = cure { Some(name) } else { None })
}

fn libraries(context: &Context, runs: &[Arc<Run>], required: &BTreeMap<String, Vec<String>>) -> Vec<Library> {
    let environment = context.environment;
    let is_named = environment.release.is_some();
    let mut by_name: BTreeMap<String, Vec<Taken>> = BTreeMap::new();
    for taken in runs.iter().flat_map(|run| run.taken_from_system(environment)) {
        by_name.entry(taken.name.clone()).or_default().push(taken);
    }
    let library = |(name, takers): (&String, &Vec<Taken>)| {
        let is_installed = |taken: &&Taken| taken.package.is_some_and(|id| environment.package(id).is_installed);
        let packages = takers.iter().filter(is_installed).filter_map(|taken| taken.package);
        let loose = takers.iter().filter(|taken| !is_installed(taken)).filter_map(|taken| taken.file.as_ref());
        Library {
            name: name.clone(),
            required: knowledge::is_runtime(name) || required.keys().any(|asked| Supply::covers(asked, name)),
            packages: sorted(packages.map(|id| environment.package(id).distribution.name.clone())),
            files: sorted(loose.map(|path| context.short(path))),
            found: (!is_named).then(|| takers.iter().all(|taken| taken.is_found)),
        }
    };
    let mut libraries: Vec<Library> = by_name.iter().map(library).collect();
    // Code that tries several names may be content with another, on a system that has them all.
    for (name, packages) in required.iter().filter(|(name, _)| !by_name.keys().any(|taken| Supply::covers(name, taken)))
    {
        let is_found = runs.iter().any(|run| run.process.copies(ObjectId::PROGRAM, name.as_ref()).next().is_some());
        let found = (!is_named).then_some(is_found);
        libraries.push(Library {
            name: name.clone(),
            required: true,
            packages: packages.clone(),
            files: Vec::new(),
            found,
        });
    }
    libraries.sort_by(|a, b| (!a.required, &a.name).cmp(&(!b.required, &b.name)));
    libraries
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    BTreeSet::from_iter(names).into_iter().collect()
}

/// A library of a package that nothing is seen to open sets no version.
fn version_needs(context: &Context, runs: &[Arc<Run>]) -> Vec<Need> {
    let environment = context.environment;
    let is_stray = |run: &Run| {
        let roots = run.loads.iter().filter(|load| load.purpose == Purpose::Root).filter_map(|load| load.subject);
        environment.interpreter.is_some()
            && roots.map(|root| environment.native(root).kind).any(|kind| kind == Kind::Library)
    };
    let mut seen = FxHashSet::default();
    let mut needs = Vec::new();
    let mut add = |location: &Path, file: &ElfFile, is_systems: &dyn Fn(&OsString) -> bool| {
        for need in
            file.versions.needed.iter().filter(|need| !need.is_weak && need.file.as_ref().is_some_and(is_systems))
        {
            if seen.insert((need.name.clone(), file.platform)) {
                let architecture = file.platform.to_string();
                needs.push(Need { version: need.name.clone(), architecture, file: context.describe(location) });
            }
        }
    };
    for (process, ..) in runs.iter().filter(|run| !is_stray(run)).flat_map(|run| super::processes(run)) {
        for image in process.ids().map(|id| &process[id].image).filter(|image| !image.is_stand_in) {
            add(&image.location, &image.file, &|library| {
                process.named(library).is_none_or(|id| process[id].image.is_stand_in)
            });
        }
    }
    // No process can be simulated for another architecture than the system's.
    if runs.iter().all(|run| run.loads.iter().all(|load| load.subject.is_none())) {
        for (native, file) in context.files_in_focus() {
            add(&native.location, file, &|library| environment.natives_named(&library.to_string_lossy()).is_empty());
        }
    }
    needs
}

fn number(series: &str, version: &str) -> Option<Version> {
    match series {
        "GLIBC" => knowledge::glibc().release(version),
        _ => Version::parse(version.strip_prefix(series)?.strip_prefix('_')?),
    }
}

/// The line that installs the required libraries which the system is not known to have, and those that it leaves out.
fn installation(environment: &Environment, libraries: &[Library]) -> (Option<String>, Vec<String>) {
    let manager = PackageManager::of(environment);
    let mut packages = Vec::new();
    let mut without_package = Vec::new();
    for library in libraries.iter().filter(|library| library.required && library.found != Some(true)) {
        match manager.as_ref().and_then(|manager| manager.package(&library.name)) {
            Some(package) => packages.push(package),
            None => without_package.push(library.name.clone()),
        }
    }
    let packages = sorted(packages.into_iter());
    (manager.filter(|_| !packages.is_empty()).map(|manager| manager.install(packages).to_string()), without_package)
}
