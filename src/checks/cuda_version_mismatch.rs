use super::Signature::{Hint, Message};
use super::{
    Cause, Change, Context, Cure, Detector, Failed, Fault, Harm, Probe, Rule, missing_version, undefined_symbol,
};
use crate::cuda::Build;
use crate::knowledge::{self, Version};
use crate::loader::{LoadError, ObjectId, Process};
use crate::python::Native;
use crate::scenario::Run;
use crate::text;

pub const RULE: Rule = Rule {
    name: "cuda-version-mismatch",
    summary: "CUDA libraries, or a package and its CUDA libraries, do not fit",
    detects: "A CUDA library that lacks a symbol that its user needs; a package that needs another major than the \
        one installed; parts of cuDNN from different releases; a cuDNN older than its framework demands; and a \
        companion such as torchaudio built for another CUDA than torch. Two majors side by side, and a static \
        runtime, are not faults.",
    harm: "The import fails with an undefined symbol or a missing library, or the first use of the GPU aborts, or \
        the framework silently runs on the CPU. `ldd` and `pip check` are often clean.",
    example: "A CUDA 12.1 toolkit on `LD_LIBRARY_PATH` replaces the nvJitLink 12.4 that torch's cuSPARSE needs, \
        since NVIDIA's libraries use RUNPATH, which ranks below the variable.",
    remedy: "Drop the toolkit from `LD_LIBRARY_PATH`: wheels bring their own libraries. Otherwise install the build \
        of the package, or the release of the library, that matches.",
    signatures: &[
        Message("cuDNN version incompatibility"),
        Message("different CUDA"),
        Message("SUBLIBRARY_VERSION_MISMATCH"),
        Message("Outdated cu"),
        Message("Loaded runtime CuDNN library"),
        Hint("Cannot load symbol cudnn"),
        Hint("DNN library initialization failed"),
    ],
    detectors: &[
        Detector::Failure(lacks_symbols),
        Detector::Failure(other_major),
        Detector::Process(mixed_parts),
        Detector::Process(demands),
        Detector::Files(companions),
    ],
};

/// "libnvJitLink.so.12 (nvJitLink 12.1.105, /usr/local/cuda/lib64)".
fn library(context: &Context, process: &Process, object: ObjectId) -> String {
    let image = &process[object].image;
    let release = if context.distribution(&image.location).is_none() {
        context.simulator.traits(image).cuda_family.zip(context.cuda.version(image))
    } else {
        None
    };
    match release {
        Some((family, version)) => {
            format!("{} ({} {version}, {})", image.name(), family.title, context.origin(&image.location))
        }
        None => context.describe(&image.location),
    }
}

/// A fault that the release of one loaded library causes, with the cure that fits where it came from.
fn wrong_release(context: &Context, process: &Process, culprit: ObjectId, harm: Harm, message: String) -> Fault {
    let environment = context.environment;
    let image = &process[culprit].image;
    let family = context.simulator.traits(image).cuda_family.map_or("CUDA", |family| &family.name);
    let fault = Fault::new(&RULE, harm, Cause::Release(family.to_owned()), message);
    if let Some(entry) = context.path_entry(process, culprit) {
        return fault
            .detail(
                "LD_LIBRARY_PATH ranks above the RUNPATH with which NVIDIA's libraries find each \
             other.",
            )
            .trying([Change::DropPath(entry)]);
    }
    let Some(owner) = context.distribution(&image.location) else {
        return fault.advice(format!("install a {} of the release that is needed", image.name()));
    };
    let installed = &environment.package(owner).distribution;
    let mut requirements = environment
        .packages()
        .flat_map(|(_, package)| &package.distribution.requirements)
        .filter(|wanted| wanted.name == installed.name);
    let violated =
        requirements.find(|wanted| installed.version.as_ref().is_some_and(|version| wanted.excludes(version)));
    fault.cures([violated.map_or(Cure::Upgrade(owner), |wanted| Cure::Pin(owner, wanted.specifier.clone()))])
}

fn lacks_symbols(context: &Context, failed: &Failed) -> Vec<Fault> {
    let process = &failed.failure.process;
    let family = |object: ObjectId| context.simulator.traits(&process[object].image).cuda_family;
    let (user, culprit, lacking, names) = match (failed.undefined(), failed.failure.errors.first()) {
        (Some((user, symbols)), _) => {
            let names = failed.symbol_names(user, &symbols);
            let expected = symbols
                .iter()
                .filter_map(|&symbol| failed.expected_provider(user, symbol))
                .find(|&library| family(library).is_some());
            let by_name = || {
                process.closure(user).into_iter().skip(1).find(|&library| {
                    family(library).is_some_and(|family| names.iter().all(|name| family.owns_symbol(name)))
                })
            };
            let Some(culprit) = expected.or_else(by_name) else { return Vec::new() };
            (user, culprit, undefined_symbol::in_words(&names), names)
        }
        (_, Some(LoadError::MissingVersion { object, provider, version })) if family(*provider).is_some() => {
            (*object, *provider, missing_version::in_words(version), Vec::new())
        }
        _ => return Vec::new(),
    };
    let message = format!(
        "{} needs {lacking}, which {} lacks",
        library(context, process, user),
        library(context, process, culprit)
    );
    let mut fault = wrong_release(context, process, culprit, Harm::Mismatch, message)
        .involving(process, [user, culprit])
        .symbols(names);
    fault.changes.extend(context.path_entry(process, user).map(Change::DropPath));
    vec![fault]
}

fn other_major(context: &Context, failed: &Failed) -> Vec<Fault> {
    let environment = context.environment;
    let process = &failed.failure.process;
    let other_copy = |name: &str| {
        let wanted = text::family_name(name);
        let is_other = |other: &str| {
            text::family_name(other) == wanted
                && other.contains(".so.")
                && text::unhashed(other) != text::unhashed(name)
        };
        let loaded = process.ids().map(|object| &process[object].image.location);
        let installed = environment
            .natives()
            .map(|(_, native)| native)
            .filter(|native| !environment.package(native.package).distribution.has_code)
            .map(|native| &native.location);
        let is_candidate = name.contains(".so.")
            && knowledge::cuda().family(name).is_some()
            && environment.natives_named(name).is_empty();
        is_candidate.then(|| loaded.chain(installed).find(|path| is_other(&text::file_name(path))).cloned()).flatten()
    };
    let mismatches: Vec<_> =
        failed.missing().filter_map(|(user, name)| Some((user?, other_copy(&name)?, name))).collect();
    let Some((user, present, _)) = mismatches.first() else { return Vec::new() };
    let location = &process[*user].image.location;
    let names = text::distinct(mismatches.iter().map(|(_, _, name)| name.clone()));
    let message = format!(
        "{} needs {}, but what is installed is {}",
        context.describe(location),
        text::list(&names, 3),
        context.describe(present)
    );
    let is_loaded = |package| process.ids().any(|id| environment.owner(&process[id].image.location) == Some(package));
    let wanted = context
        .cuda
        .builds()
        .iter()
        .filter(|build| Some(build.package) != environment.owner(location) && !build.framework.falls_back)
        .min_by_key(|build| !is_loaded(build.package));
    let target = wanted.map_or_else(
        || "the installed CUDA libraries".to_owned(),
        |build| format!("CUDA {}, like {}", build.cuda, context.label(build.package)),
    );
    let mut fault = Fault::new(&RULE, Harm::Absence, Cause::CudaBuild(context.identity(location)), message)
        .involving(process, [*user])
        .naming(&names)
        .naming([present])
        .cures(match context.distribution(location).zip(wanted) {
            Some((own, build)) => vec![Cure::Align([own, build.package]), Cure::ForCuda(own, build.cuda.major())],
            None => vec![Cure::Advice(format!("install a build of {} for {target}", context.identity(location)))],
        });
    fault.causes.extend(failed.missing().map(|(_, name)| Cause::Library(text::unhashed(&name))));
    vec![fault]
}

fn mixed_parts(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let is_part = |object: &ObjectId| {
        context.simulator.traits(&process[*object].image).deferred.is_none_or(|rule| rule.role != knowledge::Role::Part)
    };
    let parts =
        context.simulator.having(process, |traits| traits.cuda_family.is_some_and(|family| family.parts_must_match));
    let known: Vec<(ObjectId, Version)> = parts
        .into_iter()
        .filter(is_part)
        .filter_map(|part| Some((part, context.cuda.version(&process[part].image)?)))
        .filter(|(_, version)| version.numbers().len() > 2)
        .collect();
    let differ = |a: &Version, b: &Version| a.major() == b.major() && a.minor() != b.minor();
    let Some(((a, _), (b, _))) =
        known.iter().find_map(|first| Some((first, known.iter().find(|other| differ(&first.1, &other.1))?)))
    else {
        return Vec::new();
    };
    let culprit = if context.path_entry(process, *b).is_some() { *b } else { *a };
    let message = format!(
        "{} and {} are parts of different releases, which share a private interface",
        library(context, process, *a),
        library(context, process, *b)
    );
    let fault = wrong_release(context, process, culprit, Harm::Latent, message);
    vec![
        fault
            .involving(process, [*a, *b])
            .at(run.load_of(*a.max(b)))
            .symptom("CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH, or an abort"),
    ]
}

/// A framework that compares a loaded library's release with its own expectation.
fn demands(context: &Context, run: &Run) -> Vec<Fault> {
    let environment = context.environment;
    let process = &run.process;
    let report = |demand: &knowledge::Demand| {
        let load = run.loads.iter().position(|load| {
            load.outcome.is_ok() && load.subject.is_some_and(|id| environment.native(id).top == demand.package)
        })?;
        let build = context.cuda.build(&demand.package).filter(|build| is_release(context, build, &demand.versions))?;
        let members = context
            .simulator
            .having(process, |traits| traits.cuda_family.is_some_and(|family| family.name == demand.family));
        let releases: Vec<(ObjectId, Version)> = members
            .into_iter()
            .filter_map(|member| Some((member, context.cuda.version(&process[member].image)?)))
            .collect();
        let least = releases.first().and_then(|_| demand.least.clone().or_else(|| build.cudnn(environment)))?;
        let (culprit, version) = releases.iter().find(|(_, version)| {
            version.numbers().len() > 1 && version.major() == least.major() && version.minor() < least.minor()
        })?;
        let title = &context.simulator.traits(&process[*culprit].image).cuda_family?.title;
        let message = format!(
            "{} needs {title} {}.{} or later, but loads {version} in {}",
            context.label(build.package),
            least.major(),
            least.minor(),
            context.object(process, *culprit)
        );
        let harm = if build.framework.falls_back && !demand.is_fatal { Harm::LostBackEnd } else { Harm::Rejection };
        let fault = wrong_release(context, process, *culprit, harm, message)
            .involving(process, [*culprit])
            .at(Some(load))
            .symptom(&demand.symptom);
        let probe = demand
            .probe
            .as_ref()
            .map_or(Probe::None, |probe| Probe::Code(format!("import {}; {probe}", demand.package)));
        Some(Fault { packages: vec![build.package], ..fault }.probe(probe))
    };
    knowledge::frameworks().demands.iter().filter_map(report).collect()
}

fn companions(context: &Context) -> Vec<Fault> {
    let environment = context.environment;
    let report = |rule: &knowledge::Companion| {
        let own = context.cuda.build(&rule.package).filter(|build| is_release(context, build, &rule.versions))?;
        let base = context.cuda.build(&rule.of)?;
        let knows_minors = own.cuda.numbers().len() > 1 && base.cuda.numbers().len() > 1;
        let differ = own.cuda.major() != base.cuda.major()
            || (rule.same_minor && knows_minors && own.cuda.minor() != base.cuda.minor());
        let files: Vec<&Native> =
            environment.package(own.package).natives.iter().map(|&id| environment.native(id)).collect();
        if !differ || !files.iter().any(|native| native.is_in_focus) {
            return None;
        }
        let name = &environment.package(own.package).distribution.name;
        let message = format!(
            "{} was built for CUDA {}, but {} for CUDA {}",
            context.label(own.package),
            own.cuda,
            context.label(base.package),
            base.cuda
        );
        let fault = Fault::new(&RULE, Harm::Rejection, Cause::CudaBuild(name.clone()), message)
            .naming(files.first().map(|native| &native.location))
            .detail(format!(
                "It compares the {} when it is imported.",
                if rule.same_minor { "major and minor versions" } else { "major versions" }
            ))
            .symptom(format!(
                "RuntimeError: Detected that {} and {} were compiled with different CUDA versions",
                base.top, own.top
            ))
            .probe(Probe::Code(format!("import {}", own.top)))
            .cures([Cure::Align([own.package, base.package])])
            .advice(format!(
                "install the build of {name} that goes with {}, for CUDA {}",
                context.label(base.package),
                base.cuda
            ));
        Some(Fault { packages: vec![own.package, base.package], ..fault })
    };
    knowledge::frameworks().companions.iter().filter_map(report).collect()
}

fn is_release(context: &Context, build: &Build, versions: &semver::VersionReq) -> bool {
    context
        .environment
        .package(build.package)
        .distribution
        .version
        .as_ref()
        .is_some_and(|version| version.is_in(versions))
}
