use std::cell::LazyCell;

use super::other_build::OtherBuild;
use super::{Context, Cure, Detector, Edit, Failed, Fault, Harm, Rule, undefined_symbol};
use crate::loader::{ObjectId, Process};
use crate::text;

pub const RULE: Rule = Rule {
    name: "cxx-abi-mismatch",
    summary: "A symbol exists only under the other std::string ABI",
    detects: "An undefined C++ symbol for which a library in scope defines the same function with the other spelling \
        of `std::string`, that is, with the other value of `_GLIBCXX_USE_CXX11_ABI`.",
    harm: "The import fails with `undefined symbol`, although the version numbers match and `pip check` passes. A \
        program ends with `symbol lookup error`.",
    example: "torchtext from PyPI, built with the old ABI, beside conda-forge's torch, built with the new one.",
    remedy: "Install both from one source, or rebuild the extension with the library's value of \
        `-D_GLIBCXX_USE_CXX11_ABI`.",
    signatures: &[],
    detectors: &[Detector::Failure(detect)],
};

/// Demangling is slow, so only a sample of the symbols, and of their namesakes, is compared.
const MOST_SYMBOLS: usize = 32;
const MOST_NAMESAKES: usize = 200;

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    let process = &failed.failure.process;
    let Some((object, indexes)) = failed.undefined() else { return Vec::new() };
    let mut names = failed.symbol_names(object, &indexes);
    names.retain(|name| name.starts_with("_Z"));
    names.sort_by_key(|name| !(name.contains("Ss") || name.contains("cxx11")));
    let twins: Vec<(&String, ObjectId)> =
        names.iter().take(MOST_SYMBOLS).filter_map(|name| Some((name, twin(process, object, name)?))).collect();
    let Some(&(name, library)) = twins.first() else { return Vec::new() };
    let (own, other, value) = if name.contains("cxx11") { ("new", "old", 0) } else { ("old", "new", 1) };
    let message = format!(
        "{} uses the {own} std::string ABI, but {} uses the {other} one",
        context.object(process, object),
        context.object(process, library)
    );
    let mismatched: Vec<String> = twins.iter().map(|(name, _)| (*name).clone()).collect();
    let [user, provider] = [object, library].map(|object| &process[object].image);
    let mut fault = Fault::new(&RULE, Harm::Mismatch, undefined_symbol::cause(context, failed, object), message)
        .involving(process, [object, library])
        .detail(format!(
            "It needs {}, defined only with the other spelling of std::string.",
            undefined_symbol::in_words(&mismatched)
        ))
        .symbols(mismatched);
    let definition = format!("_GLIBCXX_USE_CXX11_ABI={value}");
    let other = OtherBuild::find(context, failed, object, &names);
    if let Some(other) = other.as_ref().filter(|other| other.intended.is_some()) {
        let of_abi = std::mem::replace(&mut fault.message, other.message(context, process));
        fault.details.insert(0, format!("{of_abi}."));
        fault = other.complete(context, process, fault);
    } else if context.environment.is_self_built(&user.location) {
        let build = other.and_then(|_| context.sdk_build(&provider.location));
        fault.details.extend(build.map(|build| format!("It runs with {build}.")));
        fault = fault.edits(&user.location, [Edit::Define(definition)]);
    } else {
        fault = fault.rebuild(&user.location, format!("rebuild {} with -D{definition}", user.name()));
    }
    if let Some((own, other)) = context
        .distribution(&user.location)
        .zip(context.distribution(&provider.location))
        .filter(|(own, other)| own != other)
    {
        let advice = format!("install {} and {} from one source", context.label(own), context.label(other));
        let from_conda = [own, other].map(Cure::FromCondaForge);
        fault = fault.cures(from_conda).cures([Cure::Align([own, other]), Cure::Compile(own)]).advice(advice);
    }
    if let Some((package, requirement, installed)) = context.violation(process, object) {
        fault = fault.detail(format!(
            "{} was built for {}{}, but {} is installed.",
            context.label(package),
            requirement.name,
            requirement.specifier,
            context.label(installed)
        ));
    }
    vec![fault]
}

/// The object in scope that defines a symbol under the other ABI.
fn twin(process: &Process, object: ObjectId, name: &str) -> Option<ObjectId> {
    let wanted = LazyCell::new(|| text::demangled(name));
    process.scope(object).find(|&library| {
        let Ok(symbols) = process[library].image.file.symbols() else { return false };
        let mut namesakes = symbols.namesakes(name).take(MOST_NAMESAKES).map(|symbol| symbols.text(symbol));
        namesakes.any(|other| text::differ_in_string_abi(&wanted, &text::demangled(&other)))
    })
}
