use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::Signature::Common;
use super::{Cause, Context, Cure, Detector, Failed, Fault, Harm, Probe, Rule};
use crate::loader::{LoadError, ObjectId};
use crate::python::{Gutted, Kind, Native, PackageId, RecordEntry, Rewrapped};
use crate::text;

pub const RULE: Rule = Rule {
    name: "overwritten-files",
    summary: "Distributions overwrite, shadow or half remove each other's files",
    detects: "Files that are not the ones that their distribution recorded. A shared object that two distributions, or \
        two conda packages, list with different hashes. Python files that another distribution overwrote, around an \
        extension that stayed. An extension from another distribution, or from none, that is imported in place of the \
        recorded module. An extension, or the `__init__.py` of a package with shared objects, that is gone. Identical \
        files, a namespace's `__init__.py`, and stripped tests, headers and archives are not reported.",
    harm: "The last install wins, and an uninstall takes the shared files from both, while the metadata still satisfies \
        `pip check`. It is an error when a package is emptied, an import needs what is gone, or the surviving file \
        breaks a load or shadows another distribution's. Otherwise it is a warning. An overwritten library is blamed \
        for an undefined symbol only if no other library is the likelier home of that symbol.",
    example: "nvidia-nccl-cu11 installed over nvidia-nccl-cu12, onnxruntime uninstalled from beside onnxruntime-gpu, or \
        SciPy 1.15 unpacked over 1.10, whose `interpnd` extension then shadows `interpnd.py`.",
    remedy: "If the distributions are builds of one thing, uninstall all of them, and then install the one that you \
        want. Reinstall one whose files are gone, and delete a stale extension.",
    signatures: &[Common("partially initialized module"), Common("(unknown location)")],
    detectors: &[
        Detector::Failure(removed),
        Detector::Failure(stale_and_broken),
        Detector::Failure(broke_a_load),
        Detector::Files(gutted),
        Detector::Files(shadowed),
        Detector::Files(stale),
        Detector::Files(overwritten),
        Detector::Files(rewrapped),
    ],
};

/// The distributions that disagree about a path, the one whose file is on disk first.
fn rivals(context: &Context, path: &Path) -> Option<Vec<PackageId>> {
    let claims: Vec<_> =
        context.environment.claims(path).into_iter().filter(|(_, entry)| !entry.hash.is_empty()).collect();
    claims.iter().any(|(_, entry)| entry.hash != claims[0].1.hash).then(|| claims.iter().map(|(id, _)| *id).collect())
}

fn fault(context: &Context, harm: Harm, packages: Vec<PackageId>, message: String) -> Fault {
    let cause =
        Cause::contest("files", packages.iter().map(|&id| context.environment.package(id).distribution.name.clone()));
    Fault { packages, ..Fault::new(&RULE, harm, cause, message) }
}

fn losers(context: &Context, packages: &[PackageId]) -> String {
    text::list(&packages[1..].iter().map(|&id| context.label(id)).collect::<Vec<_>>(), 3)
}

/// `packages` starts with the one to keep. Removing the others is a cure only if they are builds of the same thing,
/// and conda would remove whatever depends on them too.
fn cures(context: &Context, packages: Vec<PackageId>) -> Vec<Cure> {
    let environment = context.environment;
    let is_twin = |&id: &PackageId| {
        let distribution = &environment.package(id).distribution;
        let is_vendored = |path: &Path| path.parent().and_then(Path::extension) == Some("libs".as_ref());
        let libraries = distribution.files.iter().filter(|file| file.is_library() && !is_vendored(&file.path));
        let is_shared = |file: &&RecordEntry| environment.owners(&file.path).any(|other| other != id);
        let (shared, own): (Vec<_>, Vec<_>) = libraries.partition(is_shared);
        let has_extension = |files: &[&RecordEntry]| {
            files
                .iter()
                .filter_map(|file| environment.native_at(&file.path))
                .any(|id| environment.native(id).is_module())
        };
        !distribution.is_conda_record() && shared.len() >= own.len() && (has_extension(&shared) || !has_extension(&own))
    };
    if packages[1..].iter().all(is_twin) {
        return vec![Cure::KeepOne(packages)];
    }
    let labels: Vec<String> = packages.iter().map(|&id| context.label(id)).collect();
    let advice =
        Cure::Advice(format!("replace {} with releases that were made for each other", text::list(&labels, 3)));
    packages.into_iter().map(Cure::Upgrade).chain([advice]).collect()
}

/// The libraries of an object that could have defined one of the symbols that it lacks, if they were another build.
fn possible_homes(context: &Context, failed: &Failed, object: ObjectId, symbols: &[u32]) -> Vec<ObjectId> {
    const MOST_SYMBOLS: usize = 16;
    /// A shorter common start of two names is chance.
    const LEAST_KINSHIP: usize = 6;
    let process = &failed.failure.process;
    let libraries: Vec<ObjectId> = process.closure(object).into_iter().skip(1).collect();
    let kinship = |library: ObjectId, name: &str| {
        let Ok(symbols) = process[library].image.file.symbols() else { return 0 };
        let common = |other: &[u8]| other.iter().zip(name.as_bytes()).take_while(|(a, b)| a == b).count();
        symbols.exports().map(|symbol| common(symbols.name(symbol))).max().unwrap_or(0)
    };
    let could_have_had = |library: ObjectId, symbol: u32| {
        if let Some(provider) = failed.expected_provider(object, symbol) {
            return provider == library;
        }
        let name = process.symbol_name(object, symbol);
        if let Some(family) = context.simulator.traits(&process[library].image).cuda_family {
            return family.owns_symbol(&name);
        }
        // A library with versions would have given the reference one.
        let least = LEAST_KINSHIP.max(kinship(library, &name) + 1);
        let mut others = libraries.iter().filter(|&&other| !process[other].image.file.versions.has_definitions);
        !others.any(|&other| kinship(other, &name) >= least)
    };
    let disputed = libraries.iter().filter(|&&library| rivals(context, &process[library].image.location).is_some());
    let is_home = |&library: &ObjectId| symbols.iter().take(MOST_SYMBOLS).any(|&one| could_have_had(library, one));
    disputed.copied().filter(is_home).collect()
}

fn broke_a_load(context: &Context, failed: &Failed) -> Vec<Fault> {
    let process = &failed.failure.process;
    let suspects: Vec<_> = match (failed.undefined(), failed.failure.errors.first()) {
        (Some((object, symbols)), _) => {
            possible_homes(context, failed, object, &symbols).into_iter().map(|library| (object, library)).collect()
        }
        (_, Some(&LoadError::MissingVersion { object, provider, .. })) => vec![(object, provider)],
        _ => Vec::new(),
    };
    // The file that was lost is no better if its release is not the one that the user requires.
    let would_fail_anyway = |user, packages: &[PackageId]| {
        context.violation(process, user).is_some_and(|(_, _, installed)| packages[1..].contains(&installed))
    };
    let Some((user, library, packages)) = suspects
        .into_iter()
        .find_map(|(user, library)| Some((user, library, rivals(context, &process[library].image.location)?)))
        .filter(|(user, _, packages)| !would_fail_anyway(*user, packages))
    else {
        return Vec::new();
    };
    let message = format!(
        "{} overwrote the {} of {}, and {} cannot load with it",
        context.label(packages[0]),
        process[library].image.name(),
        losers(context, &packages),
        context.object(process, user)
    );
    let names = failed.undefined().map(|(object, symbols)| failed.symbol_names(object, &symbols)).unwrap_or_default();
    let mut cures = cures(context, packages.iter().rev().copied().collect());
    if !matches!(cures[..], [Cure::KeepOne(_)]) {
        cures.insert(0, Cure::Reinstall(packages[1]));
    }
    vec![
        fault(context, Harm::Mismatch, packages, message)
            .involving(process, [user, library])
            .symbols(names)
            .cures(cures),
    ]
}

/// Of builds of one thing, the largest is likely to have all that the others have.
fn largest_first(context: &Context, mut packages: Vec<PackageId>) -> Vec<PackageId> {
    packages.sort_by_cached_key(|&id| {
        let files = &context.environment.package(id).distribution.files;
        Reverse(files.iter().filter_map(|file| file.size).fold(0, u64::saturating_add))
    });
    packages
}

fn overwritten(context: &Context) -> Vec<Fault> {
    let environment = context.environment;
    let mut disputes: BTreeMap<Vec<PackageId>, Vec<&Path>> = BTreeMap::new();
    for path in environment.shared_paths() {
        let Some(packages) = rivals(context, path) else { continue };
        // The libraries of a conda prefix lie outside every package folder.
        let is_of_conda = environment.package(packages[0]).distribution.is_conda_record();
        let is_judged = match environment.native_at(&environment.files.entry_path(path)) {
            Some(id) => environment.native(id).is_in_focus && !environment.native(id).is_gone(),
            None => is_of_conda && environment.is_in_focus(packages[0], path) && environment.files.is_file(path),
        };
        if is_judged {
            disputes.entry(packages).or_default().push(path);
        }
    }
    // Three builds of one thing need not all have each file, and are still one dispute.
    let parties: Vec<Vec<PackageId>> = disputes.keys().cloned().collect();
    for packages in &parties {
        let has_all =
            |others: &&Vec<PackageId>| others[0] == packages[0] && packages.iter().all(|one| others.contains(one));
        if let Some(most) =
            parties.iter().filter(has_all).max_by_key(|others| others.len()).filter(|most| most.len() > packages.len())
        {
            let paths = disputes.remove(packages).unwrap_or_default();
            disputes.entry(most.clone()).or_default().extend(paths);
        }
    }
    let report = |(packages, paths): (Vec<PackageId>, Vec<&Path>)| {
        let names: Vec<_> = paths.iter().map(|path| text::file_name(path)).collect();
        let message = format!(
            "{} overwrote {} of {}",
            context.label(packages[0]),
            text::list(&names, 1),
            losers(context, &packages)
        );
        let fault = fault(context, Harm::Latent, packages.clone(), message).naming(paths);
        fault
            .detail(
                "All of them still count as installed, and uninstalling one removes the files of \
             the others.",
            )
            .cures(cures(context, largest_first(context, packages)))
    };
    disputes.into_iter().map(report).collect()
}

/// Two distributions left one module under two file names, and the import system prefers the stale one.
fn shadowed(context: &Context) -> Vec<Fault> {
    let environment = context.environment;
    let report = |hidden: &Native| {
        let winner = environment.native(environment.extension(hidden.module.as_ref()?)?);
        let (current, _) =
            environment.claims(&environment.package_folder(&hidden.top)?.join("__init__.py")).into_iter().next()?;
        let is_stale = winner.package != hidden.package
            && current == hidden.package
            && winner.path.parent() == hidden.path.parent();
        is_stale.then(|| {
            let message = format!(
                "{} is imported in place of {}, whose Python files are the ones installed",
                context.describe(&winner.location),
                context.describe(&hidden.location)
            );
            let packages = vec![hidden.package, winner.package];
            fault(context, Harm::Corruption, packages.clone(), message)
                .naming([&winner.location, &hidden.location])
                .probe(Probe::None)
                .cures([Cure::KeepOne(packages)])
        })
    };
    let candidates = context
        .files_in_focus()
        .map(|(native, _)| native)
        .filter(|native| native.kind == Kind::Bundled && native.name().ends_with(".so"));
    candidates.filter(|native| crate::python::is_tagged_extension(&native.name())).filter_map(report).collect()
}

fn rewrapped(context: &Context) -> Vec<Fault> {
    let report = |Rewrapped { extension, writer, wrappers }: Rewrapped| {
        let names: Vec<_> = wrappers.iter().map(|path| text::file_name(path)).collect();
        let message = format!(
            "{} overwrote {} of {}, whose extension {} stayed",
            context.label(writer),
            text::list(&names, 1),
            context.label(extension.package),
            extension.name()
        );
        fault(context, Harm::Latent, vec![writer, extension.package], message)
            .naming([&extension.location])
            .naming(&wrappers)
            .detail("The Python code and the extension were not made for each other.")
            .cures([Cure::KeepOne(vec![extension.package, writer])])
    };
    context.environment.rewrapped().into_iter().filter(|found| found.extension.is_in_focus).map(report).collect()
}

/// The fault of an extension that no distribution lists, and that hides a listed module. The harm is only latent, since such a
/// file may well work, as one that was compiled in place does.
fn stale_fault(context: &Context, extension: &Native) -> Option<Fault> {
    let (package, hidden) = context.environment.shadowed_by(extension)?;
    let message = format!(
        "{}, which no distribution lists, is imported in place of {} of {}",
        extension.name(),
        text::file_name(&hidden),
        context.label(package)
    );
    let cause = Cause::Stale(context.environment.package(package).distribution.name.clone());
    let fault = Fault::new(&RULE, Harm::Latent, cause, message).naming([&extension.location, &hidden]);
    Some(Fault { packages: vec![package], ..fault }.cures([Cure::Delete(extension.path.clone())]))
}

fn stale(context: &Context) -> Vec<Fault> {
    context.files_in_focus().filter_map(|(native, _)| stale_fault(context, native)).collect()
}

fn stale_and_broken(context: &Context, failed: &Failed) -> Vec<Fault> {
    let stale = failed.load.subject.and_then(|id| stale_fault(context, context.environment.native(id)));
    Vec::from_iter(stale.map(|fault| Fault { harm: Harm::Mismatch, probe: Probe::Imports, ..fault }))
}

/// Puts the fault of an extension that does not start down to a stale file, if that extension is stale, or the one whose
/// C API it refuses.
pub(super) fn traced_to_stale(context: &Context, fault: Fault) -> Fault {
    let environment = context.environment;
    let mut natives = fault.objects.iter().filter_map(|path| environment.native_at(path));
    let Some(stale) = natives.find_map(|id| stale_fault(context, environment.native(id))) else {
        return fault;
    };
    Fault {
        rule: &RULE,
        also: vec![fault.rule],
        message: stale.message,
        causes: [fault.causes, stale.causes].concat(),
        objects: [stale.objects, fault.objects].concat(),
        details: vec![format!("It is of another release, so {}.", fault.message)],
        cures: stale.cures,
        ..fault
    }
}

fn removal(context: &Context, harm: Harm, package: PackageId, message: String) -> Fault {
    let cause = Cause::Removed(context.environment.package(package).distribution.name.clone());
    Fault { packages: vec![package], ..Fault::new(&RULE, harm, cause, message) }
        .detail(
            "It still counts as installed. Uninstalling a distribution that shared the files removes them for both.",
        )
        .cures([Cure::Reinstall(package)])
}

fn removed(context: &Context, failed: &Failed) -> Vec<Fault> {
    let subject = failed.load.subject.map(|id| context.environment.native(id));
    let Some(native) = subject.filter(|native| native.is_gone()) else { return Vec::new() };
    let message = format!("{} lists {}, which is gone", context.label(native.package), native.name());
    let symptom = format!("No module named '{}'", native.module.as_deref().unwrap_or_default());
    vec![removal(context, Harm::Absence, native.package, message).naming([&native.location]).symptom(symptom)]
}

fn gutted(context: &Context) -> Vec<Fault> {
    let environment = context.environment;
    let report = |Gutted { package, top, gone }: &Gutted| {
        let names: Vec<_> = gone.iter().map(|path| text::file_name(path)).collect();
        let message = format!("{} has lost its package {top}, with {}", context.label(*package), text::list(&names, 2));
        let (harm, symptom) = match environment.finder.module(top) {
            Some(_) => (Harm::Corruption, format!("cannot import name ... from '{top}' (unknown location)")),
            None => (Harm::Absence, format!("No module named '{top}'")),
        };
        let probe = Probe::Code(format!("import {top}; assert {top}.__file__, \"the package is empty\""));
        removal(context, harm, *package, message).naming(gone).symptom(symptom).probe(probe)
    };
    let is_in_focus = |gutted: &&Gutted| gutted.gone.iter().any(|path| environment.is_in_focus(gutted.package, path));
    environment.gutted.iter().filter(is_in_focus).map(report).collect()
}
