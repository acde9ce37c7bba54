//! Words a fault's cures for its environment. Cures of one kind become one command.

use std::mem::discriminant;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::command::runnable_path;
use super::installer::{self, Tool};
use super::verbs::{Verb, exact};
use super::{builds, providers, releases, removal};
use crate::checks::{Cure, Edit};
use crate::python::{Environment, PackageId};
use crate::text;
use crate::verdict::{Command, Finding, Fix, FixKind, Operand};

/// `failing` has the names of the distributions that some error or warning says do not load.
pub(super) fn worded(environment: &Environment, finding: &Finding, failing: &FxHashSet<&str>) -> Vec<Fix> {
    let mut cures = finding.fault.cures.clone();
    for cure in &mut cures {
        // Of two builds, the one that another finding says to replace is not the first to keep.
        if let Cure::KeepOne(twins) = cure
            && !finding.fault.harm.is_failure()
        {
            twins.sort_by_key(|&id| failing.contains(environment.package(id).distribution.name.as_str()));
        }
    }
    let libraries = cures.iter().filter_map(|cure| if let Cure::Provide(name) = cure { Some(&**name) } else { None });
    let user = finding.subject.iter().chain(&finding.fault.objects).find_map(|path| environment.owner(path));
    let needer = finding.fault.culprit.as_deref().filter(|path| environment.is_self_built(path));
    let mut ways = providers::fixes(environment, user, needer, libraries.collect());
    let mut steps = Vec::new();
    let mut alternatives = Vec::new();
    // Each file of a tree has a search path of its own, and all must be right.
    let is_search =
        |cure: &mut Cure| matches!(cure, Cure::Build(file, Edit::SearchPath(_)) if environment.is_self_built(file));
    let searches: Vec<Cure> = cures.extract_if(.., is_search).collect();
    steps.extend(searches.iter().flat_map(|cure| word_one(environment, finding, cure)));
    if ways.is_empty() {
        ways.extend(steps.pop());
    }
    for kind in text::distinct(cures.iter().map(discriminant)) {
        let alike: Vec<&Cure> = cures.iter().filter(|cure| discriminant(*cure) == kind).collect();
        // Where libraries are missing for different reasons, each reason needs its cure.
        let is_step = !ways.is_empty() && matches!(alike[0], Cure::Reinstall(_) | Cure::Pin(..));
        if is_step { &mut steps } else { &mut alternatives }.extend(word(environment, finding, &alike));
    }
    let ways = ways.into_iter().filter_map(|way| providers::together([steps.clone(), vec![way]].concat()));
    let mut fixes: Vec<Fix> = Vec::new();
    for fix in ways.chain(alternatives) {
        if fixes.iter().all(|earlier| earlier.words != fix.words) {
            fixes.push(fix);
        }
    }
    fixes
}

/// `cures` are of one kind, and there is at least one.
fn word(environment: &Environment, finding: &Finding, cures: &[&Cure]) -> Vec<Fix> {
    let packages = text::distinct(cures.iter().filter_map(|cure| match cure {
        Cure::Reinstall(id) | Cure::Refetch(id) | Cure::Compile(id) | Cure::Upgrade(id) | Cure::FromCondaForge(id) => {
            (!environment.package(*id).is_own).then_some(*id)
        }
        _ => None,
    }));
    let release = |id| exact(installer::distribution(environment, id));
    let name = |id| installer::distribution(environment, id).name.as_str();
    let for_all = |packages: &[PackageId], words: &str, command: &dyn Fn(Tool, PackageId) -> Option<Command>| {
        let names = text::list(&text::distinct(packages.iter().map(|&id| name(id))), 6);
        let commands = packages.iter().filter_map(|&id| command(Tool::of(environment, id)?, id));
        Vec::from_iter((!packages.is_empty()).then(|| Fix::cure(words.replace("{}", &names), Command::all(commands))))
    };
    match cures[0] {
        Cure::Reinstall(_) => {
            for_all(&packages, "reinstall {}", &|tool, id| tool.command(Verb::Reinstall, &[release(id)]))
        }
        Cure::Refetch(_) => for_all(&packages, "install {} again, in a build for this system", &|tool, id| {
            tool.command(Verb::Refetch, &[release(id)])
        }),
        Cure::Compile(_) => for_all(&packages, "compile {} against what is installed", &|tool, id| {
            tool.command(Verb::Compile, &[release(id)])
        }),
        Cure::Upgrade(_) => {
            let bound = packages.iter().flat_map(|&id| releases::bound_to(environment, id));
            let packages = text::distinct(packages.iter().copied().chain(bound));
            for_all(&packages, "try a newer {}", &|tool, id| tool.upgrade(installer::distribution(environment, id)))
        }
        Cure::FromCondaForge(_) => Vec::from_iter(releases::from_conda_forge(environment, &packages)),
        Cure::Pin(..) => vec![pins(environment, cures)],
        Cure::Delete(_) => {
            let paths = cures.iter().filter_map(|cure| if let Cure::Delete(path) = cure { Some(path) } else { None });
            let words = if cures.len() == 1 { "delete the stale file" } else { "delete the stale files" };
            vec![Fix::cure(words, Some(on_files(environment, "rm", paths)))]
        }
        Cure::ClearExecutableStack(_) => {
            let path =
                |cure: &&'_ Cure| if let Cure::ClearExecutableStack(path) = cure { Some(path.clone()) } else { None };
            let command = on_files(environment, "patchelf --clear-execstack", cures.iter().filter_map(path));
            vec![Fix::cure("clear the flag, with patchelf 0.18 or later", Some(command))]
        }
        _ => cures.iter().flat_map(|cure| word_one(environment, finding, cure)).collect(),
    }
}

/// The cures that stay apart from others of their kind.
fn word_one(environment: &Environment, finding: &Finding, cure: &Cure) -> Vec<Fix> {
    match cure {
        Cure::Advice(words) => vec![Fix::cure(words, None)],
        Cure::Run(words, command) => vec![Fix::cure(words, Some(Command::plain(command)))],
        Cure::Rebuild(file, how) => {
            let owner = environment.owner(file).map(|id| environment.package(id));
            let kind = match owner {
                Some(owner) if owner.is_installed && !owner.is_own => {
                    FixKind::Maintainers(owner.distribution.name.clone())
                }
                _ => FixKind::Cure,
            };
            vec![Fix { kind, ..Fix::cure(how, None) }]
        }
        Cure::Build(file, edit) => {
            Vec::from_iter(builds::word(environment, file, edit).map(|how| Fix::cure(how, None)))
        }
        Cure::Align(pair) => Vec::from_iter(releases::align(environment, *pair)),
        Cure::ForCuda(package, major) => vec![releases::for_cuda(environment, *package, *major)],
        Cure::Headless(package) => Vec::from_iter(releases::headless(environment, *package)),
        Cure::KeepOne(twins) => removal::keep_one(environment, twins, &finding.fault),
        _ => Vec::new(),
    }
}

/// All the limits on one package make one specifier.
fn pins(environment: &Environment, cures: &[&Cure]) -> Fix {
    let mut pins: Vec<(PackageId, String)> = Vec::new();
    for cure in cures {
        let Cure::Pin(package, specifier) = cure else { continue };
        match pins.iter_mut().find(|(pinned, _)| pinned == package) {
            Some((_, all)) if all.contains("==") || specifier.contains("==") => {}
            Some((_, all)) => *all = text::distinct(all.split(',').chain(specifier.split(','))).join(","),
            None => pins.push((*package, specifier.clone())),
        }
    }
    let wanted =
        pins.iter().map(|(id, specifier)| format!("{}{specifier}", installer::distribution(environment, *id).name));
    Fix::cure(format!("use {}", text::list(&wanted.collect::<Vec<_>>(), 6)), releases::pin(environment, &pins))
}

fn on_files<P: AsRef<Path>>(environment: &Environment, program: &str, paths: impl Iterator<Item = P>) -> Command {
    let operands = paths.map(|path| Operand::word(runnable_path(environment, path.as_ref())));
    Command::after_line(program.to_owned(), operands.collect())
}
