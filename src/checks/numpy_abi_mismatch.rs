use super::Signature::{Hint, Message};
use super::{Cause, Context, Cure, Detector, Fault, Harm, Probe, Rule};
use crate::elf::ElfFile;
use crate::knowledge;
use crate::loader::ObjectId;
use crate::python::PackageId;
use crate::scenario::Run;
use crate::text;

pub const RULE: Rule = Rule {
    name: "numpy-abi-mismatch",
    summary: "Built for NumPy 1, under NumPy 2",
    detects: "An extension, or a library that it loads, that fetches the NumPy C API and was compiled with the headers \
        of NumPy 1, where NumPy 2 is installed. The strings of those headers in `.rodata` give it away; the loader and \
        the metadata see nothing. A library gets a warning, unless it is known to fetch the API during the import.",
    harm: "The import fails with `A module that was compiled using NumPy 1.x cannot be run in NumPy 2`, `_ARRAY_API \
        not found`, or `numpy.dtype size changed`. A few extensions fetch the API only on first use: they import, so the \
        reproducer passes, and fail then.",
    example: "pandas 2.0.3 or opencv-python 4.9 with NumPy 2.1. Neither declares an upper bound.",
    remedy: "Upgrade the package to a release that was built with NumPy 2, or pin `numpy<2`.",
    signatures: &[
        Message("compiled using NumPy 1"),
        Message("_ARRAY_API not found"),
        Message("numpy.dtype size changed"),
        Hint("multiarray failed to import"),
    ],
    detectors: &[Detector::Start(detect)],
};

fn detect(context: &Context, run: &Run, load: usize) -> Vec<Fault> {
    let environment = context.environment;
    let facts = &knowledge::python().numpy;
    let is_new = |id: &_| {
        environment
            .package(*id)
            .distribution
            .version
            .as_ref()
            .is_some_and(|version| version.major() >= facts.first_new_major)
    };
    let Some(numpy) = environment.installed(&facts.package).filter(is_new) else { return Vec::new() };
    let load = &run.loads[load];
    let (Ok(opened), Some(root)) = (&load.outcome, load.subject.map(|id| environment.native(id))) else {
        return Vec::new();
    };
    if root.package == numpy || !context.simulator.is_for_interpreter(root) {
        return Vec::new();
    }
    let extension = load.starts(root).then_some(opened.root);
    let libraries = opened.added.clone().map(ObjectId::at).filter(|&object| Some(object) != extension);
    let is_old =
        |object: &ObjectId| context.simulator.ask_once(RULE.name, &run.process[*object].image, is_built_for_old);
    let report = |object: ObjectId| {
        let name = text::family_name(&run.process[object].image.name());
        fault(context, run, object, numpy, Some(object) == extension || facts.fetched_at_import.contains(&name))
    };
    Vec::from_iter(extension.into_iter().chain(libraries).find(is_old).map(report))
}

fn fault(context: &Context, run: &Run, object: ObjectId, numpy: PackageId, is_fatal: bool) -> Fault {
    let location = &run.process[object].image.location;
    let message =
        format!("{} was built for NumPy 1, but {} is installed", context.describe(location), context.label(numpy));
    let rebuild = match context.distribution(location) {
        Some(package) if !context.environment.package(package).is_own => Cure::Upgrade(package),
        _ => Cure::Rebuild(location.clone(), "rebuild it with NumPy 2".to_owned()),
    };
    let mut fault =
        Fault::new(&RULE, Harm::Refusal("ImportError"), Cause::NumpyAbi(context.identity(location)), message)
            .involving(&run.process, [object])
            .symptom(
                "`A module that was compiled using NumPy 1.x cannot be run in NumPy 2`, \
             `_ARRAY_API not found`, or `numpy.dtype size changed`",
            )
            .cures([rebuild, Cure::Pin(numpy, format!("<{}", knowledge::python().numpy.first_new_major))]);
    // One upgrade of NumPy breaks them all, and one pin cures them all.
    fault.causes.push(Cause::NumpyMajor);
    fault.packages.push(numpy);
    if is_fatal {
        return fault;
    }
    Fault { harm: Harm::Latent, probe: Probe::None, ..fault }
        .detail("The import may succeed, and what uses NumPy's arrays then fails.")
}

fn is_built_for_old(file: &ElfFile) -> bool {
    let facts = &knowledge::python().numpy;
    let has_all = |strings: &Vec<String>| strings.iter().all(|text| file.has_string(text));
    // Most files hold none of the strings, or the new one. One pass over what may be tens of megabytes settles those.
    let first_of_each = facts.built_with.iter().filter_map(|strings| strings.first());
    let signs: Vec<&str> = [&facts.built_with_new].into_iter().chain(first_of_each).map(String::as_str).collect();
    file.imports(&facts.needs_symbol)
        && file.any_string(&signs).is_some_and(|sign| sign != facts.built_with_new)
        && !file.has_string(&facts.built_with_new)
        && facts.built_with.iter().any(has_all)
}
