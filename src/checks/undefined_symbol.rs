use super::{Cause, Context, Cure, Detector, Edit, Failed, Fault, Harm, Rule};
use crate::loader::ObjectId;
use crate::scenario::Purpose;
use crate::text;

pub const RULE: Rule = Rule {
    name: "undefined-symbol",
    summary: "A relocation has no definition in scope",
    detects: "A symbol that a file must have at load time, and that neither the global scope nor its own libraries \
        define. Python's C API is checked against the real interpreter. A function that is bound lazily, or a symbol \
        that no relocation names, is not reported.",
    harm: "The import fails with `undefined symbol`. Some packages swallow the error and fail later, with no word of \
        the cause.",
    example: "torchaudio 0.9.0 beside torch 1.8.0: `_torchaudio.so` needs `at::detail::noopDelete`, which came with \
        torch 1.9.",
    remedy: "Install the release of the library that the extension was built for, or rebuild the extension against \
        the installed one.",
    signs: &["undefined symbol", "symbol not found", "Couldn't load custom C++ ops"],
    detectors: &[Detector::Failure(detect)],
};

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    let process = &failed.failure.process;
    let Some((object, indexes)) = failed.undefined() else { return Vec::new() };
    let names = failed.symbol_names(object, &indexes);
    let location = &process[object].image.location;
    let (user, what) = (context.describe(location), in_words(&names));
    let provider = indexes.iter().find_map(|&symbol| failed.expected_provider(object, symbol));
    let fault = |message| {
        Fault::new(&RULE, Harm::Mismatch, cause(context, failed, object), message)
            .involving(process, [object].into_iter().chain(provider))
            .symbols(&names)
    };
    let rebuild = format!("rebuild {} against the installed libraries", process[object].image.name());

    let fault = if let Some((package, requirement, installed)) = context.violation(process, object) {
        let message = format!(
            "{user} was built for {}{}, but {} is installed",
            requirement.name,
            requirement.specifier,
            context.label(installed)
        );
        let fault = fault(message).detail(format!("It needs {what}, which nothing defines."));
        Fault { breaks_requirement: true, packages: vec![installed], ..fault }
            .cures([Cure::Align([package, installed]), Cure::Pin(installed, requirement.specifier.clone())])
    } else if let Some(python) = &context.environment.interpreter
        && names.iter().all(|name| name.trim_start_matches('_').starts_with("Py"))
    {
        fault(format!("{user} needs {what}, which {python} does not export"))
            .cures(context.distribution(location).map(Cure::Upgrade))
            .rebuild(location, format!("port and rebuild it for {python}"))
    } else if let Some(provider) = provider {
        let library = &process[provider].image;
        fault(format!("{user} needs {what}, which {} does not define", context.describe(&library.location)))
            .cures(context.align(location, &library.location))
            .cures(context.other_builds([location, &library.location]))
            .rebuild(location, rebuild)
            .trying(context.replacements(failed, object, provider))
    } else if let Some(framework) = framework_in_scope(context, failed, object) {
        let fault = fault(format!("{user} needs {what}, which {} does not define", context.label(framework)));
        let own = context.distribution(location);
        let cures = own.map(|own| [Cure::Align([own, framework]), Cure::Compile(own), Cure::Upgrade(own)]);
        Fault { packages: vec![framework], ..fault }.cures(cures.into_iter().flatten()).rebuild(location, rebuild)
    } else {
        let strays = process
            .closure(object)
            .into_iter()
            .filter_map(|library| context.path_entry(process, library))
            .map(super::Change::DropPath);
        let fault = fault(format!("{user} needs {what}, which nothing in its scope defines"))
            .cures(context.other_builds([location]))
            .rebuild(location, format!("{rebuild}, and link every library that it uses"))
            .trying(strays);
        // Without a program, the symbols may be meant to come from the one that loads it.
        let has_no_program = process.system.settings.assume_python && failed.load.purpose != Purpose::StartUp;
        if has_no_program {
            Fault { harm: Harm::Latent, ..fault }.detail("It loads only into a program that exports them.")
        } else if was_never_linked(context, failed, object) {
            Fault { harm: Harm::Absence, ..fault }
                .detail("It was not linked to the library that it calls, which must be loaded globally first.")
        } else {
            fault
        }
    };
    let link = context.is_own(location).then(|| Cure::Build(location.clone(), Edit::Link(names.clone())));
    vec![Fault { cures: link.into_iter().chain(fault.cures).collect(), ..fault }]
}

/// Whether someone else's file left these symbols open on purpose, as a bridge to an optional library does.
/// If all of its libraries use versions, a symbol that one of them had when it was linked would have a version.
fn was_never_linked(context: &Context, failed: &Failed, object: ObjectId) -> bool {
    let process = &failed.failure.process;
    !context.is_own(&process[object].image.location)
        && process[object].parent.is_none()
        && process.dependencies(object).all(|(_, library)| process[library].image.file.versions.has_definitions)
}

pub(super) fn cause(context: &Context, failed: &Failed, object: ObjectId) -> Cause {
    Cause::Symbols(context.identity(&failed.failure.process[object].image.location))
}

/// "`f(int)` and 3 more symbols".
pub(super) fn in_words(names: &[String]) -> String {
    const LONGEST: usize = 100;
    let first = names.iter().take(16).map(|name| text::demangled(name)).min_by_key(String::len).unwrap_or_default();
    let first =
        if first.len() > LONGEST { format!("{}...", &first[..first.floor_char_boundary(LONGEST)]) } else { first };
    match names.len() {
        0 | 1 => format!("`{first}`"),
        more => format!("`{first}` and {}", text::count(more - 1, "more symbol")),
    }
}

/// The framework that an extension was linked against.
fn framework_in_scope(context: &Context, failed: &Failed, object: ObjectId) -> Option<crate::python::PackageId> {
    let (environment, process) = (context.environment, &failed.failure.process);
    let own = environment.owner(&process[object].image.location);
    let libraries =
        process.dependencies(object).filter_map(|(_, library)| environment.native_at(&process[library].image.location));
    let mut natives = libraries.map(|id| environment.native(id));
    natives
        .find(|native| {
            Some(native.package) != own
                && environment.recipe(&native.top).is_some_and(|recipe| recipe.is_linked_by_extensions)
        })
        .map(|native| native.package)
}
