use std::cmp::Reverse;
use std::ffi::OsString;

use super::Signature::Hint;
use super::{Cause, Context, Cure, Detector, Failed, Fault, Harm, Probe, Rule};
use crate::elf::ElfFile;
use crate::knowledge::{self, Release, Version};
use crate::loader::{LoadError, ObjectId};
use crate::python::{Kind, Native};
use crate::text;

pub const RULE: Rule = Rule {
    name: "missing-version",
    summary: "The library that is loaded lacks a GLIBCXX, CXXABI, GLIBC, GOMP or other version",
    detects: "A symbol version that a file needs, and that the library holding that name in the process does not \
        define. That library is often not the one that `ldd` shows: the interpreter's RPATH applies to extensions \
        too. A file that was built on a newer system, and misses versions in several of libc, libm and libstdc++, is \
        one finding.",
    harm: "The import fails with ``version `GLIBCXX_3.4.30' not found``.",
    example: "An extension built with GCC 12, in a conda environment whose `lib/libstdc++.so.6` comes from GCC 7.",
    remedy: "Update the library that is loaded, or use a build of the extension for an older system. glibc cannot be \
        updated alone: use a newer base image, or a wheel with an older manylinux tag.",
    signatures: &[Hint("not found (required by"), Hint("version GLIBC"), Hint("version CXXABI")],
    detectors: &[Detector::Failure(detect), Detector::Files(of_other_architectures)],
};

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    let providers = failed.failure.errors.iter().filter_map(|error| {
        if let LoadError::MissingVersion { provider, .. } = error { Some(*provider) } else { None }
    });
    let faults = text::distinct(providers).into_iter().filter_map(|provider| {
        let (object, version) = newest_missing(failed, provider)?;
        Some((lacking(context, failed, object, provider, &version)?, object, version))
    });
    let (mut of_toolchain, others): (Vec<_>, Vec<_>) = faults.partition(|(.., version)| is_of_toolchain(version));
    // glibc leads, since nothing else helps while that is too old.
    of_toolchain.sort_by_key(|(.., version)| (!is_of_glibc(version), Reverse(number(version))));
    let mut of_toolchain = of_toolchain.into_iter();
    let newer_system = of_toolchain.next().map(|(mut lead, object, version)| {
        let owner = context.identity(&failed.failure.process[object].image.location);
        lead.causes.insert(0, Cause::NewerSystem(owner));
        for (other, ..) in of_toolchain {
            lead.details.push(format!("Also, {}.", other.message));
            lead.causes.extend(other.causes);
            lead.objects.extend(other.objects);
            if !is_of_glibc(&version) {
                lead.cures.extend(
                    other.cures.into_iter().filter(|cure| !matches!(cure, Cure::Advice(_) | Cure::Rebuild(..))),
                );
                lead.changes.extend(other.changes);
            }
        }
        lead
    });
    newer_system.into_iter().chain(others.into_iter().map(|(fault, ..)| fault)).collect()
}

fn lacked_by(user: &str, release: &Release, version: &str) -> String {
    let glibc = if is_of_glibc(version) { format!(", with glibc {}", release.glibc) } else { String::new() };
    format!("{user} needs {}, which is not in {}{glibc}", in_words(version), release.name)
}

/// No process can be simulated for a file of another architecture than the stand-ins, but its needs can be read.
fn of_other_architectures(context: &Context) -> Vec<Fault> {
    let environment = context.environment;
    let Some(release) = &environment.release else { return Vec::new() };
    let fault = |(native, file): (&Native, &ElfFile)| {
        let architecture = file.platform.to_string();
        let is_systems = |library: &OsString| environment.natives_named(&library.to_string_lossy()).is_empty();
        let needs =
            file.versions.needed.iter().filter(|need| !need.is_weak && need.file.as_ref().is_some_and(is_systems));
        let lacking = needs.map(|need| &need.name).filter(|version| release.lacks(&architecture, version));
        let version = lacking.max_by_key(|version| (is_of_glibc(version), number(version)))?;
        let harm = if native.kind == Kind::Library && environment.interpreter.is_some() {
            Harm::Latent
        } else {
            Harm::Mismatch
        };
        let message = lacked_by(&context.describe(&native.location), release, version);
        let fault = Fault::new(&RULE, harm, Cause::NewerSystem(context.identity(&native.location)), message);
        Some(
            fault
                .naming([&native.location])
                .probe(Probe::None)
                .advice("use a newer system, or a build for an older one"),
        )
    };
    let is_foreign =
        |file: &ElfFile| file.platform.is_simulated() && file.platform.to_string() != std::env::consts::ARCH;
    let is_root = |native: &Native| native.kind == Kind::Bundled || context.simulator.is_root(native);
    context.files_in_focus().filter(|(native, file)| is_foreign(file) && is_root(native)).filter_map(fault).collect()
}

fn is_of_glibc(version: &str) -> bool {
    version.starts_with("GLIBC_")
}

/// Whether a version comes from the system that a file was built on, and not from a library that it chose.
fn is_of_toolchain(version: &str) -> bool {
    let series = |name: &'_ str| name.split('_').next().unwrap_or_default().to_owned();
    is_of_glibc(version) || knowledge::cxx().gcc.releases.keys().any(|known| series(known) == series(version))
}

/// The pin of a conda package that holds a runtime of GCC, at the release that defines what `provider` lacks.
pub(super) fn newer_runtime(context: &Context, failed: &Failed, provider: ObjectId) -> Option<Cure> {
    let environment = context.environment;
    let (_, version) = newest_missing(failed, provider)?;
    // The link that carries the SONAME may belong to another package than the file.
    let file = environment.files.real_path(&failed.failure.process[provider].image.location)?;
    let package = context.distribution(&file)?;
    let gcc = knowledge::cxx().gcc.releases.get(&version)?;
    let is_runtime = knowledge::releases().conda.gcc_runtimes.contains(&environment.package(package).distribution.name);
    is_runtime.then(|| Cure::Pin(package, format!(">={gcc}")))
}

/// The newest version that `provider` lacks, and the object that needs it.
pub(super) fn newest_missing(failed: &Failed, provider: ObjectId) -> Option<(ObjectId, String)> {
    let missing = failed.failure.errors.iter().rev().filter_map(|error| match error {
        LoadError::MissingVersion { object, provider: lacking, version } if *lacking == provider => {
            Some((*object, version.clone()))
        }
        _ => None,
    });
    missing.max_by_key(|(_, name)| (knowledge::cxx().gcc.releases.get(name), number(name)))
}

/// "GLIBCXX_3.4.30 (GCC 12)".
pub fn in_words(version: &str) -> String {
    match knowledge::cxx().gcc.releases.get(version) {
        Some(release) => format!("{version} (GCC {release})"),
        None => version.to_owned(),
    }
}

/// The cause that the failures of one provider share.
fn cause(context: &Context, failed: &Failed, provider: ObjectId) -> Cause {
    let image = &failed.failure.process[provider].image;
    Cause::Provider(text::family_name(&image.name()), context.identity(&image.location))
}

fn number(version: &str) -> Option<Version> {
    Version::parse(version.rsplit('_').next()?)
}

fn lacking(context: &Context, failed: &Failed, object: ObjectId, provider: ObjectId, version: &str) -> Option<Fault> {
    let process = &failed.failure.process;
    let user = &process[object].image;
    let library = &process[provider].image;
    let series = version.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
    let newest = library
        .file
        .versions
        .defined
        .iter()
        .filter(|defined| defined.name.starts_with(series))
        .filter_map(|defined| Some((number(&defined.name)?, &defined.name)))
        .max();
    let release = context.environment.release.as_ref().filter(|_| library.is_stand_in);
    let state = match (context.gcc_of(&library.file), &process.system.libc.version, newest) {
        (Some(gcc), _, _) => format!("is from GCC {gcc}"),
        (_, Some(glibc), _) if is_of_glibc(version) => format!("is glibc {glibc}"),
        (_, _, Some((_, name))) => format!("stops at {name}"),
        _ => "does not define it".to_owned(),
    };
    let message = match release {
        Some(release) => lacked_by(&context.object(process, object), release, version),
        None => format!(
            "{} needs {}, but the loaded {} {state}",
            context.object(process, object),
            in_words(version),
            context.object(process, provider)
        ),
    };
    let symbols = user.file.symbols().ok()?;
    let is_of_version = |index| user.file.versions.at(index).is_some_and(|needed| needed.name == version);
    let mut names: Vec<String> = symbols
        .imports()
        .filter(|(_, symbol, _)| is_of_version(symbol.version_index()))
        .map(|(_, symbol, _)| symbols.text(symbol).into_owned())
        .collect();
    names.sort();
    let fault = Fault::new(&RULE, Harm::Mismatch, cause(context, failed, provider), message)
        .involving(process, [object, provider])
        .symbols(names);
    let refetch = context.distribution(&user.location).map(Cure::Refetch);
    let older_system = format!("build {} on an older system, such as a manylinux image", user.name());
    if is_of_glibc(version) {
        let release =
            number(version).map_or_else(|| "a newer glibc".to_owned(), |release| format!("glibc {release} or later"));
        let fault = fault.cures(refetch).cures(context.distribution(&user.location).map(Cure::FromCondaForge));
        return Some(fault.advice(format!("run on a system with {release}")).rebuild(&user.location, older_system));
    }
    let violation = context.violation(process, object);
    let newer = format!("use a {} that defines {}", library.name(), in_words(version));
    let cures = match (context.distribution(&library.location), violation, newer_runtime(context, failed, provider)) {
        (Some(package), Some((_, wanted, installed)), _) if installed == package => {
            vec![Cure::Pin(package, wanted.specifier.clone())]
        }
        (_, _, Some(pin)) => vec![pin],
        (Some(package), ..) => {
            context.align(&user.location, &library.location).into_iter().chain([Cure::Upgrade(package)]).collect()
        }
        (None, ..) => {
            let from_conda = context.distribution(&user.location).map(Cure::FromCondaForge);
            let how = if is_of_toolchain(version) {
                older_system
            } else {
                format!("build {} against this {}", user.name(), library.name())
            };
            // A copy on the library path is not what the installer chose the build for.
            let refetch = if context.path_entry(process, provider).is_none() { refetch } else { None };
            refetch
                .into_iter()
                .chain(from_conda)
                .chain([Cure::Advice(newer), Cure::Rebuild(user.location.clone(), how)])
                .collect()
        }
    };
    let breaks_requirement = violation.is_some();
    Some(Fault { breaks_requirement, ..fault }.cures(cures).trying(context.replacements(failed, object, provider)))
}
