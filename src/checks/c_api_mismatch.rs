use super::Signature::{Hint, Message};
use super::{Cause, Context, Cure, Detector, Fault, Harm, Rule};
use crate::capi::{Mismatch, Refusal};
use crate::knowledge;
use crate::loader::ObjectId;
use crate::python::{Native, PackageId};
use crate::scenario::Run;
use crate::text;

pub const RULE: Rule = Rule {
    name: "c-api-mismatch",
    summary: "An extension's check of another package's C API will refuse it",
    detects: "An extension that loads, and whose start-up code then rejects the installed release of another package: a \
        Cython type is smaller than the one it was compiled for, a Cython function is absent or has another signature, \
        NumPy's C API is too old, or the two have different versions of a library that they share. A cimported \
        module or type that is absent counts if the metadata also excludes the installed release. The facts come from \
        strings, type objects and a few x86-64 instructions. Code that is not recognised is passed over.",
    harm: "The import raises, with `size changed, may indicate binary incompatibility`, `does not export expected C \
        function`, `has wrong signature`, `compiled against API version` or `library version mismatch`. The metadata may \
        allow the pair. A type that has only grown earns a warning from Cython, and is not reported.",
    example: "scikit-survival 0.19.0 with scikit-learn 1.0.2, thinc 8.1.7 with blis 0.7.4, SciPy 1.11.4 with NumPy \
        1.19.5, or xmlsec 1.3.16 with lxml 5.4.0.",
    remedy: "Install the release of the other package that the extension was built for, or rebuild the extension against \
        the one that is installed.",
    signatures: &[
        Message("may indicate binary incompatibility"),
        Message("does not export expected C function"),
        Message("has wrong signature"),
        Message("compiled against API version"),
        Message("compiled against NumPy C-API version"),
        Hint("library version mismatch"),
    ],
    detectors: &[Detector::Start(detect)],
};

fn detect(context: &Context, run: &Run, load: usize) -> Vec<Fault> {
    let load = &run.loads[load];
    let process = &run.process;
    let (Ok(opened), Some(id)) = (&load.outcome, load.subject) else { return Vec::new() };
    let user = context.environment.native(id);
    if !load.starts(user) || !context.simulator.is_for_interpreter(user) {
        return Vec::new();
    }
    let scope = || process.closure(opened.root).into_iter().map(|object| &*process[object].image.file).collect();
    let mut refusals = context.simulator.capi.refusals(id, scope);
    refusals.retain(|refusal| !is_other_major(context, user, refusal.provider));
    let of_provider = |provider| {
        let own: Vec<&Refusal> = refusals.iter().filter(|refusal| refusal.provider == provider).collect();
        fault(context, run, opened.root, user, &own)
    };
    text::distinct(refusals.iter().map(|refusal| refusal.provider)).into_iter().map(of_provider).collect()
}

/// Whether this is a build for NumPy 1 under NumPy 2, which `numpy-abi-mismatch` reports.
fn is_other_major(context: &Context, user: &Native, provider: PackageId) -> bool {
    let version = context.environment.package(provider).distribution.version.as_ref();
    version.is_some_and(|version| version.major() >= knowledge::python().numpy.first_new_major)
        && is_built_for_old(context, user, provider)
}

fn is_built_for_old(context: &Context, user: &Native, provider: PackageId) -> bool {
    let facts = &knowledge::python().numpy;
    context.environment.installed(&facts.package) == Some(provider)
        && user.file.as_ref().is_ok_and(|file| !file.has_string(&facts.built_with_new))
}

/// `refusals` are of one provider, and there is at least one.
fn fault(context: &Context, run: &Run, object: ObjectId, user: &Native, refusals: &[&Refusal]) -> Fault {
    let environment = context.environment;
    let Refusal { provider, mismatch, .. } = refusals[0];
    let name = &environment.package(*provider).distribution.name;
    let cause = Cause::CApi(name.clone(), context.identity(&user.location));
    let message = format!("{} {}", context.describe(&user.location), complaint(mismatch, &context.label(*provider)));
    let files = text::distinct(refusals.iter().filter_map(|refusal| refusal.file));
    let mut fault = Fault::new(&RULE, Harm::Refusal(mismatch.exception()), cause, message)
        .involving(&run.process, [object])
        .naming(files.into_iter().map(|id| &environment.native(id).location))
        .symptom(mismatch.symptom());
    fault.packages.push(*provider);
    if let Mismatch::ApiVersion { .. } = mismatch {
        // One upgrade cures all of its users.
        fault.causes.push(Cause::ApiVersion(name.clone()));
    }
    if let Mismatch::Signature { expected, found, .. } = mismatch {
        fault.details.push(format!("It expects `{expected}`."));
        fault.details.extend(found.as_ref().map(|found| format!("The function is `{found}`.")));
    }
    let others = text::distinct(refusals[1..].iter().filter_map(|refusal| refusal.mismatch.subject()));
    fault.details.extend((!others.is_empty()).then(|| format!("It would also refuse {}.", text::list(&others, 4))));
    let violated = environment.violations(user.package).find(|(_, installed)| installed == provider);
    fault.breaks_requirement = violated.is_some();
    match violated {
        Some((requirement, _)) => fault
            .detail(format!("{} requires {}{}.", context.label(user.package), requirement.name, requirement.specifier))
            .cures([Cure::Pin(*provider, requirement.specifier.clone())]),
        None => fault.cures(cures(context, user, *provider, mismatch)),
    }
}

fn complaint(mismatch: &Mismatch, provider: &str) -> String {
    match mismatch {
        Mismatch::MissingModule { module } => format!("needs the C API of {module}, which {provider} does not have"),
        Mismatch::MissingType { module, class } => {
            format!("needs the type {module}.{class}, which {provider} does not have")
        }
        Mismatch::TypeSize { module, class, expected, found } => {
            format!("expects {module}.{class} to have {expected} bytes, but in {provider} it has {found}")
        }
        Mismatch::MissingFunction { module, name } => {
            format!("needs the C function {module}.{name}, which {provider} does not export")
        }
        Mismatch::Signature { module, name, .. } => {
            format!("expects another signature of the C function {module}.{name} than {provider} has")
        }
        Mismatch::ApiVersion { api, needed, found } => {
            let release =
                api.first_release(*needed).map_or_else(String::new, |release| format!(" ({} {release})", api.title));
            format!("needs version {needed:#x} of the C API{release}, but {provider} has {found:#x}")
        }
        Mismatch::LibraryVersion { rule, user, provider: theirs } => {
            format!("has {} {user}, and refuses the {theirs} in {provider}", rule.library)
        }
    }
}

/// The cures where the metadata allows the pair.
fn cures(context: &Context, user: &Native, provider: PackageId, mismatch: &Mismatch) -> Vec<Cure> {
    let environment = context.environment;
    let package = environment.package(user.package);
    let rebuild =
        Cure::Rebuild(user.location.clone(), format!("rebuild {} against {}", user.name(), context.label(provider)));
    if package.is_own || !package.is_installed {
        return vec![rebuild];
    }
    let newer_provider = match mismatch {
        Mismatch::ApiVersion { api, needed, .. } if let Some(release) = api.first_release(*needed) => {
            // The newest release would refuse a build with the old major's headers.
            let limit = format!(",<{}", knowledge::python().numpy.first_new_major);
            Cure::Pin(
                provider,
                format!(">={release}{}", if is_built_for_old(context, user, provider) { &limit } else { "" }),
            )
        }
        _ => Cure::Upgrade(provider),
    };
    let mut cures = match mismatch {
        _ if user.package == provider => vec![Cure::Reinstall(provider)],
        Mismatch::ApiVersion { .. } => vec![newer_provider],
        _ if mismatch.suggests_older_provider() => vec![newer_provider, Cure::Upgrade(user.package)],
        _ => vec![Cure::Upgrade(user.package), newer_provider],
    };
    cures.retain(|cure| *cure != Cure::Upgrade(provider) || environment.package(provider).is_installed);
    if user.package != provider {
        cures.push(Cure::Compile(user.package));
    }
    cures
}
