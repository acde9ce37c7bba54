use super::Signature::Hint;
use super::other_build::OtherBuild;
use super::runtime_symbols;
use super::{Cause, Change, Context, Cure, Detector, Edit, Failed, Fault, Harm, Rule};
use crate::loader::{ObjectId, Process};
use crate::scenario::Purpose;
use crate::text;

pub const RULE: Rule = Rule {
    name: "undefined-symbol",
    summary: "A relocation has no definition in scope",
    detects: "A symbol that a file needs, and that neither the global scope nor its own libraries define. Python's C \
        API is checked against the real interpreter, and a plug-in's symbols against its program. A function that is \
        bound lazily counts too. A weak symbol, or one that no relocation names, is not reported.",
    harm: "The import or the `dlopen` fails with `undefined symbol`. Some packages swallow the error and fail later, \
        with no word of the cause. With lazy binding a program starts, and ends with `symbol lookup error` at the \
        first call.",
    example: "torchaudio 0.9.0 beside torch 1.8.0: `_torchaudio.so` needs `at::detail::noopDelete`, which came with \
        torch 1.9.",
    remedy: "Install the release of the library that the extension was built for, or rebuild the extension against \
        the installed one. A program whose plug-ins call it must export its symbols, with `-rdynamic`.",
    signatures: &[Hint("undefined symbol"), Hint("symbol not found"), Hint("Couldn't load custom C++ ops")],
    detectors: &[Detector::Failure(detect)],
};

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    let process = &failed.failure.process;
    let Some((object, indexes)) = failed.undefined() else { return Vec::new() };
    let names = failed.symbol_names(object, &indexes);
    let location = &process[object].image.location;
    let user = context.describe(location);
    let what = in_words(&names);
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
        && names.iter().all(|name| text::is_python_api(name.as_bytes()))
    {
        let fault = fault(format!("{user} needs {what}, which {python} does not export"));
        if location.starts_with(python.extension_folder()) {
            // Only conda records which package the standard library came from.
            let records = context.environment.claims(location);
            fault
                .detail("It is part of the standard library, and comes from another release than the interpreter.")
                .cures(records.into_iter().map(|(package, _)| Cure::Reinstall(package)))
                .advice("reinstall Python, so that the interpreter and its standard library are of one release")
        } else {
            fault
                .cures(context.distribution(location).map(Cure::Upgrade))
                .rebuild(location, format!("port and rebuild it for {python}"))
        }
    } else if let Some(definers) = local_definers(failed, object, &indexes) {
        let libraries: Vec<_> = definers.iter().map(|&definer| process[definer].image.location.clone()).collect();
        let definer = context.object(process, definers[0]);
        let mut fault = fault(format!("{user} needs {what}, which {definer} defines outside the global scope"));
        fault
            .causes
            .extend(failed.load.opener().map(|id| Cause::OpenedBy(text::family_name(&process[id].image.name()))));
        fault
            .involving(process, definers.iter().copied().take(1))
            .naming(&libraries)
            .detail("It does not list that library as needed, and so works only where that is loaded globally.")
            .trying([Change::Preload(libraries)])
    } else if let Some(hidden) = hidden_by_program(failed, object, &names) {
        let program = &process[ObjectId::PROGRAM].image;
        fault(format!("{user} needs {}, which {} defines but does not export", in_words(&hidden), program.name()))
            .naming([&program.location])
            .edits(&program.location, [Edit::Export])
    } else if let Some(other) = OtherBuild::find(context, failed, object, &names) {
        let fault = fault(other.message(context, process)).detail(format!("It needs {what}, which that lacks."));
        other.complete(context, process, fault)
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
    } else if object == ObjectId::PROGRAM {
        of_program(context, process, fault(format!("{user} needs {what}, which none of its libraries defines")))
    } else if failed.load.purpose == Purpose::PlugIn {
        let program = &process[ObjectId::PROGRAM].image;
        let fault = fault(format!("{user} needs {what}, which neither its libraries nor {} export", program.name()))
            .naming([&program.location])
            .rebuild(location, format!("{rebuild}, and link every library that it uses"));
        // A stripped program does not show what it defines.
        let may_define =
            program.file.section(".symtab").is_none() && context.environment.is_self_built(&program.location);
        fault.edits(&program.location, may_define.then_some(Edit::Export))
    } else {
        let libraries = process.closure(object).into_iter();
        let strays = libraries.filter_map(|library| context.path_entry(process, library)).map(Change::DropPath);
        let fault = fault(format!("{user} needs {what}, which nothing in its scope defines"))
            .cures(context.other_builds([location]))
            .rebuild(location, format!("{rebuild}, and link every library that it uses"))
            .trying(strays);
        // Without a program, the symbols may be meant to come from the one that loads it.
        let has_no_program = process.system.settings.assume_python && failed.load.purpose != Purpose::StartUp;
        let needs = format!("{user} needs {what}");
        if let Some(fault) = runtime_symbols::later_libstdcxx(context, failed, object, &fault, &needs) {
            fault
        } else if has_no_program {
            Fault { harm: Harm::Latent, ..fault }
                .detail("It loads only into a program that exports them. `--host` judges it in one.")
        } else if let Some(fault) = runtime_symbols::unlinked_part(failed, object, &indexes, &fault, &needs) {
            Fault { harm: if was_never_linked(context, failed, object) { Harm::Absence } else { fault.harm }, ..fault }
        } else if was_never_linked(context, failed, object) {
            Fault { harm: Harm::Absence, ..fault }
                .detail("It was not linked to the library that it calls, which must be loaded globally first.")
        } else {
            fault
        }
    };
    let fault = if failed.load.purpose == Purpose::Logged { with_definer(context, fault, &names) } else { fault };
    let link = context.is_own(location).then(|| Cure::Build(location.clone(), Edit::Link(names.clone())));
    vec![Fault { cures: link.into_iter().chain(fault.cures).collect(), ..fault }]
}

/// Names a library of the target that has a symbol and is not loaded. This reads every library, so only a log asks for it.
fn with_definer(context: &Context, fault: Fault, symbols: &[String]) -> Fault {
    let definer = symbols.first().and_then(|symbol| context.environment.libraries_defining(symbol).next());
    match definer.map(|native| &native.location).filter(|location| !fault.objects.contains(location)) {
        Some(location) => fault
            .detail(format!("{} defines that symbol, and is not among its libraries.", context.describe(location)))
            .naming([location])
            .trying([Change::Preload(vec![location.clone()])]),
        None => fault,
    }
}

/// The linker refuses a program with an undefined symbol, so one of its libraries is not the one that it was linked with.
fn of_program(context: &Context, process: &Process, fault: Fault) -> Fault {
    let program = &process[ObjectId::PROGRAM].image;
    // A symbol of a library that has versions would have named that library.
    let libraries = process.dependencies(ObjectId::PROGRAM).map(|(_, library)| library);
    let suspects: Vec<ObjectId> = libraries.filter(|&id| !process[id].image.file.versions.has_definitions).collect();
    let paths: Vec<_> = suspects.iter().map(|&id| &process[id].image.location).collect();
    let shown: Vec<String> = paths.iter().map(|path| context.short(path)).collect();
    let fault = match &shown[..] {
        [] => fault,
        [only] => fault.detail(format!("It was built against another release of {only}.")),
        all => fault.detail(format!("It was built against another release of one of {}.", text::list(all, 6))),
    };
    let advice = format!("ship the libraries that {} was built against, or rebuild it against these", program.name());
    let strays = suspects.iter().filter_map(|&library| context.path_entry(process, library)).map(Change::DropPath);
    fault.naming(paths).advice(advice).trying(strays)
}

/// For a library that compiled code opens or a log names, the loaded objects that have all that it lacks and are not in its scope,
/// with those that these need in turn without listing them.
fn local_definers(failed: &Failed, object: ObjectId, symbols: &[u32]) -> Option<Vec<ObjectId>> {
    let process = &failed.failure.process;
    if failed.load.opener().is_none() && failed.load.purpose != Purpose::Logged {
        return None;
    }
    let definer =
        |&symbol: &u32| process.ids().find(|&id| process.would_supply(&process[id].image.file, object, symbol));
    let mut definers = text::distinct(symbols.iter().map(definer).collect::<Option<Vec<_>>>()?);
    let mut next = 0;
    while let Some(&definer) = definers.get(next) {
        definers = text::distinct(definers.into_iter().chain(unlisted_providers(process, definer)));
        next += 1;
    }
    Some(definers)
}

/// The objects outside the global scope that supply an object's symbols, and are not among its dependencies.
fn unlisted_providers(process: &Process, object: ObjectId) -> Vec<ObjectId> {
    let (Ok(symbols), own) = (process[object].image.file.symbols(), process.closure(object)) else { return Vec::new() };
    let providers = symbols.imports().filter_map(|(_, _, name)| process.provider(object, name.bytes));
    let mut providers = text::distinct(providers);
    providers.retain(|provider| !own.contains(provider) && !process.global_scope().contains(provider));
    providers
}

/// The symbols of a library that the program of the target has, and keeps to itself.
fn hidden_by_program(failed: &Failed, object: ObjectId, symbols: &[String]) -> Option<Vec<String>> {
    failed.run.program().filter(|_| object != ObjectId::PROGRAM)?;
    let hidden = failed.failure.process[ObjectId::PROGRAM].image.file.unexported(symbols);
    (!hidden.is_empty()).then_some(hidden)
}

/// Whether someone else's file left these symbols open on purpose, as a bridge to an optional library does.
/// If all of its libraries use versions, a symbol that one of them had when it was linked would have a version.
fn was_never_linked(context: &Context, failed: &Failed, object: ObjectId) -> bool {
    let process = &failed.failure.process;
    !context.is_own(&process[object].image.location)
        && process[object].opener.is_some()
        && process.dependencies(object).all(|(_, library)| process[library].image.file.versions.has_definitions)
}

pub(super) fn cause(context: &Context, failed: &Failed, object: ObjectId) -> Cause {
    Cause::Symbols(context.identity(&failed.failure.process[object].image.location))
}

/// "`f(int)` and 3 more symbols".
pub fn in_words(names: &[String]) -> String {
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
    let environment = context.environment;
    let process = &failed.failure.process;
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
