//! A library whose calls go to another package's copy: some of them, or all if that is of another major.
//!
//! The *captor* comes first in a scope, and the *displaced* file is the one that its users were linked with.

use std::cmp::Reverse;

use super::RULE;
use super::bindings::{Bindings, Lookups, users};
use super::parts::Part;
use crate::checks::claims::{Key, KeyReader, Side};
use crate::checks::fault::MOST_SYMBOLS;
use crate::checks::{Cause, Claim, Context, Fault, Harm, Stance};
use crate::elf::{Name, Symbols};
use crate::files::FileId;
use crate::knowledge::Version;
use crate::loader::{Image, ObjectId, Process};
use crate::scenario::Run;
use crate::sharing::{LEAST_SHARED, Split};
use crate::text;

/// Where only the names say that two files hold one library, it takes this many. Any number from 2 to 17 fits the
/// pairs that were measured.
const LEAST_UNKNOWN: usize = 10;

struct Exports;

impl KeyReader for Exports {
    fn read(&'static self, _: &Context, image: &Image, each: &mut dyn FnMut(Key)) {
        let (Ok(symbols), file) = (image.file.symbols(), Key::new((), image.id())) else { return };
        symbols.strong_hashes().for_each(|hash| each(Key { name: hash.into(), ..file }));
    }

    fn least(&self) -> usize {
        LEAST_SHARED
    }
}

pub(super) fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let process = &run.process;
    let libraries = libraries(context, run);
    let mut claims = Vec::new();
    for &library in &libraries {
        let image = &*process[library].image;
        let is_global = process.global_scope().contains(&library);
        let side = if is_global { Side::Both } else { Side::Second };
        claims.push(Claim::new("exports", Stance::Keys { image, side, reader: &Exports }));
        let user = process[library].parent.map(|user| process[user].image.id());
        claims.extend(user.map(|user| Claim::new(image.id(), Stance::Takes(user))));
    }
    // A library that was bound to a captor when it was first loaded stays so for all later users.
    for [captor, displaced] in copies(context, process, &libraries) {
        if !process.global_scope().contains(&captor) {
            claims.push(Claim::new(process[displaced].image.id(), Stance::Offers));
        }
    }
    claims
}

pub(super) fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let copies = copies(context, &run.process, &libraries(context, run));
    let lookups = Lookups::new(&run.process);
    let mut faults: Vec<_> = copies.into_iter().filter_map(|copies| judge(context, run, &lookups, copies)).collect();
    faults.sort_by_key(|(captured, fault)| (fault.harm == Harm::Latent, Reverse(*captured)));
    faults.into_iter().map(|(_, fault)| fault).collect()
}

/// What the program and its preloads export is meant to come first, and cannot be displaced.
fn libraries(context: &Context, run: &Run) -> Vec<ObjectId> {
    run.added().filter(|&object| context.simulator.traits(&run.process[object].image).exports_library).collect()
}

/// The captors, each with a file that it may displace.
fn copies(context: &Context, process: &Process, libraries: &[ObjectId]) -> Vec<[ObjectId; 2]> {
    let mut copies = Vec::new();
    if libraries.len() < 2 {
        return copies;
    }
    let mut homes = vec![None; process.ids().len()];
    libraries.iter().for_each(|&library| homes[library.position()] = Some(context.home(&process[library].image)));
    for &displaced in libraries {
        // A file that looks in itself first is still behind the others in its users' scopes.
        let before =
            process.scope(displaced).skip_while(|&other| other == displaced).take_while(|&other| other != displaced);
        let later = process.global_scope().iter().copied().filter(|&other| other > displaced);
        let is_captor = |&captor: &ObjectId| {
            let overlap = || context.simulator.sharing().overlap(&process[displaced].image, &process[captor].image);
            homes[captor.position()].is_some_and(|home| Some(home) != homes[displaced.position()])
                && overlap().shared.len() >= LEAST_SHARED
        };
        copies.extend(before.chain(later).filter(is_captor).map(|captor| [captor, displaced]));
    }
    text::distinct(copies)
}

fn split(context: &Context, lookups: &Lookups, copies: [ObjectId; 2], users: &[ObjectId]) -> Option<Split> {
    let [theirs, ours] = copies.map(|object| &*lookups.process[object].image);
    let symbols = ours.file.symbols().ok()?;
    let overlap = context.simulator.sharing().overlap(ours, theirs);
    let Bindings { captured, kept, user } = lookups.bindings(copies, users);
    let [(their_name, _), (our_name, _)] = [theirs, ours].map(release);
    let is_namesake = their_name == our_name;
    let is_whole = is_namesake || 2 * overlap.shared.len() >= symbols.strong_count;
    let part = Part::of(captured, kept, is_whole.then_some(our_name))?;
    let [their_owner, our_owner] = [theirs, ours].map(|image| context.environment.owner(&image.location));
    let least = match is_namesake || part.is_known {
        true => LEAST_SHARED,
        // Code that an author has compiled into two files of one package comes from one build.
        false if their_owner.is_some() && their_owner == our_owner => return None,
        false => LEAST_UNKNOWN,
    };
    if part.captured.len() < least {
        return None;
    }
    let text = |name: &&[u8]| String::from_utf8_lossy(name).into_owned();
    let mut sample = part.captured.clone();
    sample.sort_unstable();
    Some(Split {
        user: users.iter().position(|&other| Some(other) == user)?,
        captured: (sample.len(), sample.iter().take(MOST_SYMBOLS).map(text).collect()),
        kept: part.kept.iter().min().map(|first| (part.kept.len(), text(first))),
        rebuilt: sample.iter().find_map(|name| rebuilt_object(symbols, ours, theirs, name)),
        library: part.library,
    })
}

/// All that a split depends on. Most of a scope has none of the displaced file's names, and differs between processes.
fn scopes(context: &Context, process: &Process, copies: [ObjectId; 2], users: &[ObjectId]) -> Vec<Vec<FileId>> {
    let displaced = &process[copies[1]];
    let file = |object: ObjectId| process[object].image.id();
    let mut known = vec![None; process.ids().len()];
    let mut matters = |&object: &ObjectId| {
        let meets = || context.simulator.sharing().meets(&displaced.image, &process[object].image);
        *known[object.position()].get_or_insert_with(meets)
    };
    let opened = displaced.parent.is_none().then_some(copies[1]);
    let mut scopes = vec![copies.into_iter().chain(opened).map(file).collect()];
    for &user in users {
        scopes.push([user].into_iter().chain(process.scope(user).filter(&mut matters)).map(file).collect());
    }
    scopes
}

/// The fault of one captor, and how many names it captures.
fn judge(context: &Context, run: &Run, lookups: &Lookups, copies: [ObjectId; 2]) -> Option<(usize, Fault)> {
    let [captor, displaced] = copies;
    let process = &run.process;
    let users = users(context, &run.process, copies);
    let [theirs, ours] = [captor, displaced].map(|object| &*process[object].image);
    let scopes = scopes(context, process, copies, &users);
    let split = context.simulator.sharing().split(&scopes, || split(context, lookups, copies, &users))?;
    let Split { library, captured: (count, sample), kept, rebuilt, .. } = &*split;
    let [(their_name, their_major), (our_name, our_major)] = [theirs, ours].map(release);
    let user = users[split.user];
    let is_namesake = their_name == our_name;
    let [capturing, own, using] = [captor, displaced, user].map(|object| context.object(process, object));
    let whose = if user == displaced { format!("in {own}") } else { format!("that {using} takes from {own}") };
    let (message, detail) = match their_major.zip(our_major).filter(|(theirs, ours)| is_namesake && theirs != ours) {
        Some((theirs, ours)) => (
            format!("{capturing} replaces the {library} {whose} with another major version"),
            format!("{} bind to major {theirs}, and are meant for {ours}.", text::count(*count, "name")),
        ),
        None => (
            format!("{capturing} captures part of the {library} {whose}"),
            format!(
                "{} bind to the one copy, and {} to the other, such as {}.",
                text::count(*count, "name"),
                kept.as_ref()?.0,
                text::demangled(&kept.as_ref()?.1),
            ),
        ),
    };
    let harm = if rebuilt.is_some() { Harm::Corruption } else { Harm::Latent };
    let cause = Cause::contest(library, [theirs, ours].map(|image| context.identity(&image.location)));
    let mut fault = Fault::new(&RULE, harm, cause, message)
        .involving(process, [captor, displaced, user])
        .symbols(sample)
        .at(run.load_of(user.max(displaced)))
        .detail(detail)
        .detail(if process.global_scope().contains(&captor) {
            format!("{} is loaded with RTLD_GLOBAL, so it comes first for all that is loaded later.", theirs.name())
        } else {
            format!("{} comes before {} in the load that first brings that in.", theirs.name(), ours.name())
        })
        .symptom(match harm {
            Harm::Corruption => "a segmentation fault or an abort, as the second library starts".to_owned(),
            _ => format!("a crash, an error or a wrong result when {library} is used"),
        })
        .cures(context.other_builds([&theirs.location, &ours.location]))
        .advice("keep them in separate processes")
        .rebuild(&theirs.location, format!("hide the {library} in {}, or load it without RTLD_GLOBAL", theirs.name()));
    fault.details.extend(rebuilt.clone());
    fault.captor = (harm == Harm::Latent).then(|| theirs.location.clone());
    Some((*count, fault))
}

/// A library's name without hashes, and its major.
fn release(image: &Image) -> (String, Option<u64>) {
    let soname = image.file.dynamic.soname.as_ref().map_or_else(|| image.name(), |name| name.to_string_lossy().into());
    let version = soname.split_once(".so.").and_then(|(_, version)| Version::parse(version));
    (text::family_name(&soname), version.map(|version| version.major()))
}

/// Describes a captured C++ variable that has another size in the captor. Having no initial contents, it is built as
/// each file loads: twice in one place, and with two layouts.
fn rebuilt_object(symbols: &Symbols, ours: &Image, theirs: &Image, name: &[u8]) -> Option<String> {
    let own = symbols.export(Name::new(name))?;
    let other = theirs.file.export(Name::new(name))?;
    (name.starts_with(b"_Z") && own.size != other.size && ours.file.starts_empty(own)).then(|| {
        let name = text::demangled(&symbols.text(own));
        format!("Both build the variable {name} in one place, with {} bytes and with {}.", other.size, own.size)
    })
}
