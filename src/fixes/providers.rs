//! Says where missing libraries come from: a system package, a Python package, or CUDA.

use std::path::Path;

use super::builds;
use super::installer::Tool;
use super::system::PackageManager;
use super::verbs::{Verb, Wanted, any};
use crate::checks::Edit;
use crate::knowledge::{self, Family};
use crate::python::{Environment, PackageId};
use crate::text;
use crate::verdict::{Command, Fix};

/// The ways to get these libraries, of which one is enough. `user` is the package that needs them, and
/// `needer` the file, if it is a program or a library that the reader builds.
pub(super) fn fixes(
    environment: &Environment,
    user: Option<PackageId>,
    needer: Option<&Path>,
    mut libraries: Vec<&str>,
) -> Vec<Fix> {
    let mut take =
        |is_known: &dyn Fn(&str) -> bool| libraries.extract_if(.., |name| is_known(name)).collect::<Vec<_>>();
    let of_system = take(&|name| knowledge::system().holding(name).is_some());
    let tool = user.and_then(|user| Tool::that_installed(environment, user));
    let absent = absent_requirements(environment, user);
    let install = |wanted: &[Wanted]| tool.as_ref()?.command(Verb::Install, wanted);
    let mut steps = Vec::new();
    let holders = if environment.interpreter.is_some() { &knowledge::python().holders[..] } else { &[] };
    for holder in holders {
        let names = text::list(&take(&|name| holder.holds(name)), 4);
        let package = &holder.package;
        if names.is_empty() {
            continue;
        }
        steps.push(if environment.has_module(package) {
            let words = format!("use the build of {package} that this was built for");
            Fix::cure(format!("{words}: the installed one does not supply {names}"), None)
        } else {
            let wanted = absent.iter().find(|(name, _)| name == package).cloned().unwrap_or_else(|| any(package));
            Fix::cure(format!("install {package}, which has {names}"), install(&[wanted]))
        });
    }
    if let Some(words) = cuda_libraries(&take(&|name| knowledge::cuda().family(name).is_some())) {
        let is_nvidias = |(name, _): &&Wanted| name.starts_with(&knowledge::cuda().wheels.namespace);
        let wheels: Vec<Wanted> = absent.iter().filter(is_nvidias).cloned().collect();
        steps.push(Fix::cure(words, if wheels.is_empty() { None } else { install(&wheels) }));
    }
    let mut ways = ways_for_system(environment, &of_system);
    if !libraries.is_empty() {
        let mut others = Vec::new();
        if !absent.is_empty() {
            let names = text::list(&libraries, 4);
            others
                .push(Fix::cure(format!("install its missing requirements, which may have {names}"), install(&absent)));
        }
        let of_program = needer.and_then(|needer| for_program(environment, needer, &libraries));
        let may_be_packaged = of_program.is_none() || !are_of_sdk(&libraries);
        others.extend(of_program);
        others.extend(may_be_packaged.then(|| unknown_libraries(environment, &libraries)));
        match needer {
            _ if ways.is_empty() => ways = others,
            Some(_) => steps.extend(others.into_iter().next()),
            None => steps.extend(others.pop()),
        }
    }
    if ways.is_empty() {
        return Vec::from_iter(together(steps));
    }
    ways.into_iter().filter_map(|way| together([vec![way], steps.clone()].concat())).collect()
}

/// One fix of steps that are all needed.
pub(super) fn together(mut steps: Vec<Fix>) -> Option<Fix> {
    // The command is shown after the words, so the steps that it carries out come last.
    steps.sort_by_key(|step| step.command.is_some());
    let words = steps.iter().map(|step| step.words.clone()).reduce(|first, next| format!("{first}; and {next}"))?;
    Some(Fix::cure(words, Command::all(steps.into_iter().filter_map(|step| step.command))))
}

fn absent_requirements(environment: &Environment, user: Option<PackageId>) -> Vec<Wanted> {
    let distribution = user.map(|user| &environment.package(user).distribution);
    let requirements = distribution.filter(|own| !own.is_conda_record()).into_iter().flat_map(|own| &own.requirements);
    let absent = requirements.filter(|wanted| wanted.is_certain() && environment.installed(&wanted.name).is_none());
    absent.map(|wanted| (wanted.name.clone(), wanted.specifier.clone())).collect()
}

/// conda-forge's packages in a conda environment, and the system's. A part of them would cure nothing.
fn ways_for_system(environment: &Environment, libraries: &[&str]) -> Vec<Fix> {
    if libraries.is_empty() {
        return Vec::new();
    }
    let names = text::list(libraries, 4);
    let rows = || libraries.iter().filter_map(|name| knowledge::system().holding(name));
    let of_conda: Option<Vec<Wanted>> = rows().map(|row| row.conda.as_deref().map(any)).collect();
    let from_conda = Tool::conda(environment).zip(of_conda).map(|(conda, wanted)| {
        Fix::cure(format!("install {names} from conda-forge"), conda.command(Verb::InstallFromCondaForge, &wanted))
    });
    let from_system = match system_command(environment, libraries) {
        Some(command) => Fix::cure(format!("install {names} on the system"), Some(command)),
        None => {
            let debian = text::distinct(rows().map(|row| row.debian.as_str())).join(" ");
            Fix::cure(format!("install {names} on the system; Debian 12 has that in {debian}"), None)
        }
    };
    from_conda.into_iter().chain([from_system]).collect()
}

fn system_command(environment: &Environment, libraries: &[&str]) -> Option<Command> {
    let manager = PackageManager::of(environment)?;
    Some(manager.install(libraries.iter().map(|name| manager.package(name)).collect::<Option<_>>()?))
}

/// The linker has found these libraries, so they are somewhere on the machine that built the program.
fn for_program(environment: &Environment, needer: &Path, libraries: &[&str]) -> Option<Fix> {
    let search = builds::word(environment, needer, &Edit::SearchLinkFolders)?;
    Some(Fix::cure(format!("ship {} in the tree, or {search}", named(libraries)), None))
}

/// "libtorch's libc10.so", if all belong to that kit.
fn named(libraries: &[&str]) -> String {
    let kits = libraries.iter().map(|name| knowledge::programs().sdk_of(name).map(|sdk| &sdk.name));
    match text::distinct(kits)[..] {
        [Some(kit)] => format!("{kit}'s {}", text::list(libraries, 6)),
        _ => text::list(libraries, 6),
    }
}

fn are_of_sdk(libraries: &[&str]) -> bool {
    libraries.iter().all(|name| knowledge::programs().sdk_of(name).is_some())
}

fn unknown_libraries(environment: &Environment, libraries: &[&str]) -> Fix {
    let names = text::list(libraries, 6);
    if environment.interpreter.is_none() && are_of_sdk(libraries) {
        return Fix::cure(
            format!("copy {} from the release that the other libraries come from", named(libraries)),
            None,
        );
    }
    if let Some(command) = system_command(environment, libraries) {
        return Fix::cure(format!("install {names}, if the system has a package for that"), Some(command));
    }
    let search = PackageManager::of(environment).zip(libraries.first()).map(|(manager, name)| manager.search(name));
    let hint = search.map(|search| format!("; `{search}` looks for a system package")).unwrap_or_default();
    Fix::cure(format!("install the software that has {names}{hint}"), None)
}

/// The number in a SONAME is often not CUDA's own: `libcufft.so.11` belongs to CUDA 12.
fn cuda_libraries(libraries: &[&str]) -> Option<String> {
    let families: Vec<(&Family, &str)> =
        libraries.iter().filter_map(|name| Some((knowledge::cuda().family(name)?, *name))).collect();
    let majors = families.iter().filter_map(|(family, name)| family.only_major_of(name));
    let release = match text::distinct(majors)[..] {
        [major] => format!(" for CUDA {major}"),
        _ => String::new(),
    };
    let titles = text::distinct(families.iter().map(|(family, _)| family.title.as_str()));
    (!titles.is_empty()).then(|| {
        let titles = text::list(&titles, 6);
        let names = text::list(libraries, 4);
        format!("install NVIDIA's {titles}{release}, so that the loader finds {names}")
    })
}
