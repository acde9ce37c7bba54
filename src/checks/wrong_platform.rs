use std::path::Path;

use super::Signature::{Common, Hint, Message};
use super::{Cause, Context, Cure, Detector, Failed, Fault, Harm, Probe, Rule};
use crate::elf::Defect;
use crate::loader::{Flavor, LoadError};
use crate::python::{Kind, interpreter};
use crate::text;

pub const RULE: Rule = Rule {
    name: "wrong-platform",
    summary: "Built for another Python, architecture or libc",
    detects: "An extension whose file name this interpreter does not import, with no other file in its place; a file \
        for another architecture; or a file for musl on glibc, or the reverse. Also a `--host` that embeds another \
        release of Python than the environment's. A package that falls back to Python \
        code gets a warning. With `--log`, also an instruction that the processor has refused.",
    harm: "The import fails with a misleading message: `No module named ...`, or `No such file or directory` for a \
        file that exists.",
    example: "An environment copied out of an Alpine or ARM build stage, or kept across an upgrade from Python 3.11 \
        to 3.12.",
    remedy: "Reinstall the distribution with the interpreter that will run it. Do not install the library that seems \
        to be missing.",
    signatures: &[Message("wrong ELF class"), Hint("libc.musl"), Common("No module named")],
    detectors: &[Detector::Failure(detect), Detector::Files(embedded_release)],
};

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    let environment = context.environment;
    let process = &failed.failure.process;
    let subject = failed.load.subject.map(|id| environment.native(id));
    let system = &process.system;
    if let Some((native, python)) = subject
        .filter(|native| {
            native.kind == Kind::Invisible && !native.is_gone() && context.simulator.is_for_interpreter(native)
        })
        .zip(environment.interpreter.as_ref())
    {
        let name = native.name();
        let built_for = name[text::stem(&name).len()..].trim_start_matches('.').trim_end_matches(".so");
        let module = native.module.as_deref().unwrap_or(&name);
        let mut fault = fault(
            context,
            &native.location,
            built_for,
            &format!("{python} imports only {}", python.suffixes.join(", ")),
        );
        // A wheel for several interpreters may simply lack a speed-up for this one.
        fault.harm = if environment.package(native.package).has_wrong_tags { Harm::Mismatch } else { Harm::Absence };
        let package = environment.package(native.package);
        if !package.has_wrong_tags
            && !package.is_own
            && package.distribution.tags.iter().any(|tag| tag.starts_with("cp"))
        {
            fault = fault.detail("Its wheel is tagged for this interpreter, and so was shipped with the wrong file.");
            fault.cures = vec![Cure::Upgrade(native.package)];
        }
        return vec![fault.symptom(format!("ModuleNotFoundError: No module named '{module}'"))];
    }
    let other_machine = failed.failure.errors.iter().find_map(|error| match error {
        // A system may well hold libraries for a second architecture.
        LoadError::MissingLibrary { foreign, .. } => foreign
            .iter()
            .find(|(path, _)| {
                !super::is_system_path(path) || environment.owner(&environment.files.entry_path(path)).is_some()
            })
            .map(|(path, platform)| (path, platform)),
        LoadError::Unloadable { path, defect: Defect::OtherPlatform(platform), .. } => Some((path, platform)),
        _ => None,
    });
    if let Some((path, platform)) = other_machine {
        return vec![fault(
            context,
            &environment.files.entry_path(path),
            &platform.to_string(),
            &format!("the process is {}", system.platform),
        )];
    }
    let other_libc = match system.libc.flavor {
        Flavor::Glibc => failed
            .missing()
            .find(|(_, name)| name.starts_with("libc.musl-") || name.starts_with("ld-musl-"))
            .and_then(|(user, _)| user)
            .map(|user| (user, "musl", "glibc")),
        Flavor::Musl => {
            let needs_glibc = |object: &_| process[*object].image.file.versions.needs_glibc();
            failed
                .failure
                .errors
                .iter()
                .filter_map(LoadError::object)
                .find(needs_glibc)
                .map(|user| (user, "glibc", "musl"))
        }
    };
    other_libc
        .map(|(user, built_for, actual)| {
            fault(context, &process[user].image.location, built_for, &format!("this system has {actual}"))
        })
        .into_iter()
        .collect()
}

/// A host brings its own Python, whatever the environment was made for.
fn embedded_release(context: &Context) -> Vec<Fault> {
    let environment = context.environment;
    let (Some(host), Some(python), Some(Ok(start))) =
        (&environment.host, &environment.interpreter, context.simulator.interpreter())
    else {
        return Vec::new();
    };
    let libraries = start.process.ids().map(|object| &start.process[object].image);
    let mut releases = libraries.filter_map(|image| Some((interpreter::release_of_library(&image.name())?, image)));
    let Some(((major, minor), library)) = releases.next().filter(|(release, _)| *release != python.version) else {
        return Vec::new();
    };
    let name = text::file_name(host);
    let message = format!("{name} embeds Python {major}.{minor}, but the environment is for {python}");
    let fault = Fault::new(&RULE, Harm::Mismatch, Cause::Platform(context.identity(host)), message)
        .naming([host, &library.location])
        .advice(format!("make the environment with Python {major}.{minor}, or rebuild {name} against {python}"));
    vec![fault.probe(Probe::None)]
}

fn fault(context: &Context, location: &Path, built_for: &str, actual: &str) -> Fault {
    let message = format!("{} is built for {built_for}, but {actual}", context.describe(location));
    let mut fault =
        Fault::new(&RULE, Harm::Mismatch, Cause::Platform(context.identity(location)), message).naming([location]);
    let package = context.distribution(location).map(|id| context.environment.package(id));
    if let Some(tag) =
        package.filter(|package| package.has_wrong_tags).and_then(|package| package.distribution.tags.first())
    {
        fault = fault.detail(format!("Its wheel is tagged {tag}."));
    }
    let cure = match package {
        Some(package) if package.is_from_wheel => {
            Some(Cure::Advice("download or build the wheel for the interpreter that will run it".to_owned()))
        }
        _ => context.reinstall(location),
    };
    fault.cures([cure.unwrap_or_else(|| Cure::Advice("rebuild it for this interpreter and platform".to_owned()))])
}
