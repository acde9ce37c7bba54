use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use super::other_build::OtherBuild;
use super::{
    Cause, Change, Claim, Context, Cure, Detector, Failed, Fault, Harm, Rule, Stance, missing_version, undefined_symbol,
};
use crate::loader::{Candidate, Found, Image, LoadError, ObjectId, Process};
use crate::scenario::{Purpose, Run};
use crate::text;

pub const RULE: Rule = Rule {
    name: "soname-clash",
    summary: "The first of two different libraries with one SONAME wins, and breaks the other's user",
    detects: "A load that fails because a library of the needed name was already loaded, from elsewhere, while the \
        file's own search would have found a copy that has the missing version or symbol. Two copies that are both \
        good enough are not reported. Also a plug-in that one package makes another's Qt open, although it is linked \
        with a second copy of Qt; and a program that gets another release of libtorch from `LD_LIBRARY_PATH` than \
        its own search path leads to.",
    harm: "Each package works alone, and one order of imports fails with `undefined symbol` or `version not found`. \
        Without `--import` or `--script` that is a warning, since the order may never occur.",
    example: "`import PyQt6.QtCore, PySide6.QtCore`: both wheels bundle `libQt6Core.so.6`, and PySide6 gets PyQt6's \
        older one.",
    remedy: "Install releases that bundle the same library, or in a conda environment conda-forge's builds. Until then, \
        import first the one with the newer copy, or preload that copy.",
    signatures: &[],
    detectors: &[
        Detector::Claims(claims),
        Detector::Failure(detect),
        Detector::Process(foreign_plug_in),
        Detector::Process(other_release),
    ],
};

/// A process holds each library under its SONAME. It also offers the variables that its packages set, and takes those that
/// its libraries read to find their plug-ins.
fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let environment = context.environment;
    let mut claims = Vec::new();
    for object in run.added() {
        let image = &*run.process[object].image;
        let is_needed = run.process[object].parent.is_some();
        let file_name = image.path.file_name().filter(|_| is_needed);
        let Some(name) = image.file.dynamic.soname.as_deref().or(file_name) else { continue };
        // Many extensions have the same SONAME, and nothing asks for them by it.
        if is_needed || environment.native_at(&image.location).is_none_or(|id| !environment.native(id).is_module()) {
            claims.push(Claim::new(name, Stance::Holds(image)));
        }
    }
    claims.extend(run.variables.iter().map(|(variable, _)| Claim::new(variable, Stance::Offers)));
    for image in run.added_images() {
        if let Some((variable, _)) = context.simulator.traits(image).deferred.and_then(|load| load.variable.as_ref()) {
            claims.push(Claim::new(variable.as_str(), Stance::Takes(image.id())));
        }
    }
    claims
}

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    let process = &failed.failure.process;
    let users = text::distinct(failed.failure.errors.iter().filter_map(|error| match error {
        LoadError::MissingVersion { object, .. } | LoadError::UndefinedSymbol { object, .. } => Some(*object),
        _ => None,
    }));
    let Some((user, winner, loser)) = users.into_iter().find_map(|user| displaced(context, failed, user)) else {
        return Vec::new();
    };
    // What a library opens on use comes after its own package's import in every order, so nothing is contested.
    let step = |object| failed.run.load_of(object).and_then(|index| failed.run.loads[index].action);
    if failed.load.opener().is_some_and(|opener| step(opener) == step(winner)) && failed.undefined().is_none() {
        return Vec::new();
    }
    let (user, lacking, names) = match missing_version::newest_missing(failed, winner) {
        Some((user, version)) => (user, missing_version::in_words(&version), Vec::new()),
        None => {
            let symbols = failed.failure.errors.iter().filter_map(|error| match *error {
                LoadError::UndefinedSymbol { object, symbol }
                    if object == user && process.would_supply(&loser.file, object, symbol) =>
                {
                    Some(symbol)
                }
                _ => None,
            });
            let names = failed.symbol_names(user, &symbols.collect::<Vec<_>>());
            (user, undefined_symbol::in_words(&names), names)
        }
    };
    let loaded = &process[winner].image.location;
    let message = format!(
        "{} gets the {} that {} loaded first, which lacks {lacking}",
        context.object(process, user),
        context.describe(loaded),
        context.bringer(failed.run, winner),
    );
    // All the libraries that two sources both supply clash for one reason.
    let sources = [loaded, &loser.location]
        .map(|path| if super::is_system_path(path) { "the system".to_owned() } else { context.identity(path) });
    let mut fault = Fault::new(&RULE, Harm::Mismatch, Cause::contest("libraries", sources), message)
        .involving(process, [winner, user])
        .blaming(process, user)
        .naming([&loser.location])
        .symbols(names)
        .detail(format!(
            "Alone it would load {}, but a process holds one library for each SONAME.",
            context.short(&loser.location)
        ))
        .trying([Change::Preload(vec![loser.location.clone()])]);
    // Libraries that have only their name in common can both be loaded, by path.
    if let (Ok(one), Ok(other)) = (process[winner].image.file.symbols(), loser.file.symbols())
        && one.strong_in_both(other).is_empty()
    {
        fault.changes.push(Change::Preload(vec![loaded.clone(), loser.location.clone()]));
    }
    fault.contested = Some(text::file_name(&process[winner].image.path).into_owned());
    vec![fault.cures(cures(context, failed, [winner, user], &loser))]
}

fn cures(context: &Context, failed: &Failed, [winner, user]: [ObjectId; 2], loser: &Image) -> Vec<Cure> {
    if let Some(pin) = missing_version::newer_runtime(context, failed, winner) {
        return vec![pin];
    }
    let [loaded, using] = [winner, user].map(|object| &failed.failure.process[object].image.location);
    if context.environment.interpreter.is_none() {
        let user = text::file_name(using);
        let library = loser.name();
        let advice = format!("ship one {library} that suits both, or give the one of {user} a SONAME of its own");
        return vec![Cure::Advice(advice)];
    }
    // A wheel that is first to ask for a library gets the system's, where conda's build would get the environment's.
    let importer = context.importer(failed.run, winner);
    let mut cures: Vec<Cure> =
        importer.into_iter().chain(context.distribution(using)).map(Cure::FromCondaForge).collect();
    cures.extend(context.align(loaded, using));
    if let Some(older) = context.distribution(loaded) {
        cures.extend(importer.into_iter().chain([older]).map(Cure::Upgrade));
    }
    let bundler = context.distribution(&loser.location).map(|id| &context.environment.package(id).distribution);
    if bundler.is_some_and(|bundler| !bundler.is_conda_record()) {
        let how = format!("do not bundle {}, or bundle it under a SONAME of its own", loser.name());
        cures.push(Cure::Rebuild(loser.location.clone(), how));
    }
    cures
}

/// A plug-in that a variable leads to, and that brings another copy of the library that opens it.
fn foreign_plug_in(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let family = |object: ObjectId| text::family_name(&process[object].image.name());
    let report = |index: usize| {
        let (Purpose::Deferred(rule, opener), Ok(opened)) = (run.loads[index].purpose, &run.loads[index].outcome)
        else {
            return None;
        };
        let (variable, _) = rule.variable.as_ref()?;
        let copy = process
            .closure(opened.root)
            .into_iter()
            .find(|&other| other != opener && family(other) == family(opener))?;
        let [plug_in, own] = [opened.root, opener].map(|object| &process[object].image.location);
        let message = format!(
            "{} opens the plug-in {}, which is linked with another copy of it, {}",
            context.describe(own),
            context.describe(plug_in),
            process[copy].image.name()
        );
        let cause = Cause::contest("plug-ins", [plug_in, own].map(|path| context.identity(path)));
        let load = if copy < opened.root { run.load_of(opener.max(copy)) } else { None };
        let mut fault = Fault::new(&RULE, Harm::Latent, cause, message)
            .involving(process, [opened.root, opener])
            .at(load.or(Some(index)))
            .detail(format!("{variable} leads to it, and importing {} sets that.", context.identity(plug_in)))
            .cures(context.distribution(plug_in).map(Cure::Headless))
            .advice(format!("unset {variable} after the imports, with os.environ.pop"));
        fault.symptom.clone_from(&rule.symptom);
        Some(fault)
    };
    (0..run.loads.len()).filter_map(report).collect()
}

/// A development kit keeps no ABI from one release to the next, even where every symbol is there.
fn other_release(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let report = |(name, loaded): (&OsString, ObjectId)| {
        run.program().filter(|_| process[loaded].found == Found::LibraryPath)?;
        let mut copies = process.copies(ObjectId::PROGRAM, name);
        let (_, intended) = copies.find(|(found, _)| *found == Found::Runpath(ObjectId::PROGRAM))?;
        let release = |image: &Image| context.sdk_build(&image.location)?.release;
        if release(&intended)?.release() == release(&process[loaded].image)?.release() {
            return None;
        }
        let other = OtherBuild { user: ObjectId::PROGRAM, loaded, intended: Some(intended.location.clone()) };
        let cause = Cause::Symbols(context.identity(&process[ObjectId::PROGRAM].image.location));
        let fault = Fault::new(&RULE, Harm::Latent, cause, other.message(context, process))
            .involving(process, [ObjectId::PROGRAM])
            .at(Some(0))
            .detail("LD_LIBRARY_PATH comes before a RUNPATH, and the layout of classes changes between releases.");
        Some(other.complete(context, process, fault))
    };
    Vec::from_iter(process.dependencies(ObjectId::PROGRAM).find_map(report))
}

/// Looks for a library that `user` has got only because an earlier load had brought it. The result is `user`, that library,
/// and a copy which has what is lacking and would have been loaded in its place.
fn displaced(context: &Context, failed: &Failed, user: ObjectId) -> Option<(ObjectId, ObjectId, Arc<Image>)> {
    let process = &failed.failure.process;
    let closure = process.closure(user);
    // The first object of this load that asks for the name would have decided the copy, whether or not it is `user`.
    for asker in process.ids().skip(failed.failure.first_added) {
        for (name, winner) in process.dependencies(asker) {
            let was_there = process[winner].parent != Some(asker) && winner.position() < failed.failure.first_added;
            if !was_there || !closure.contains(&winner) {
                continue;
            }
            let searched = process.copies(asker, name).take(1).map(|(_, image)| image);
            let loaded = process.ids().map(|other| process[other].image.clone());
            let namesakes = loaded.filter(|image| image.file.dynamic.soname.as_ref() == Some(name));
            for copy in searched.chain(namesakes).chain(bundled(context, process, asker, name)) {
                if copy.id() != process[winner].image.id() && failed.is_cured_by(winner, &copy.file) {
                    return Some((user, winner, copy));
                }
            }
        }
    }
    None
}

/// The copies in `asker`'s own package, which its code may open by path if no search finds one.
fn bundled(context: &Context, process: &Process, asker: ObjectId, name: &OsStr) -> Vec<Arc<Image>> {
    let environment = context.environment;
    let package = if process.copies(asker, name).next().is_none() {
        environment.owner(&process[asker].image.location)
    } else {
        None
    };
    let copies = environment.natives_named(&name.to_string_lossy()).iter().map(|&id| environment.native(id));
    let usable = |path| if let Candidate::Usable(image) = process.system.candidate(path) { Some(image) } else { None };
    copies.filter(|native| Some(native.package) == package).filter_map(|native| usable(&native.path)).collect()
}
