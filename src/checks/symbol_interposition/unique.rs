//! A static variable of a header-only library, which the loader merges between two releases of it.

use super::RULE;
use crate::checks::claims::{Key, KeyReader, Side};
use crate::checks::{Cause, Claim, Context, Fault, Harm, Stance};
use crate::elf::Name;
use crate::loader::{Image, ObjectId};
use crate::scenario::Run;
use crate::{sharing, text};

struct Variables;

impl KeyReader for Variables {
    fn read(&'static self, _: &Context, image: &Image, each: &mut dyn FnMut(Key)) {
        let Ok(symbols) = image.file.symbols() else { return };
        sharing::unique_variables(symbols).for_each(|symbol| each(Key::new(symbols.name(symbol), symbol.size)));
    }
}

pub(super) fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let holders = run.added_images().filter(|image| context.simulator.traits(image).has_unique);
    holders.map(|image| Claim::new("unique", Stance::Keys { image, side: Side::Both, reader: &Variables })).collect()
}

pub(super) fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let mut faults = Vec::new();
    let holders = context.simulator.having(process, |traits| traits.has_unique);
    let homes: Vec<_> = holders.iter().map(|&holder| (holder, context.home(&process[holder].image))).collect();
    for (user, home) in &homes {
        let others = homes.iter().filter(|(_, other)| other != home);
        faults.extend(others.filter_map(|(owner, _)| judge(context, run, *owner, *user)));
    }
    faults
}

/// The fault of an object that takes a variable from `owner`.
fn judge(context: &Context, run: &Run, owner: ObjectId, user: ObjectId) -> Option<Fault> {
    let process = &run.process;
    let [theirs, ours] = [owner, user].map(|object| &*process[object].image);
    let symbols = ours.file.symbols().ok()?;
    let overlap = context.simulator.sharing().overlap(ours, theirs);
    let merged = overlap.resized.iter().map(|&index| &symbols.all()[index as usize]).filter_map(|own| {
        let name = symbols.name(own);
        let size = theirs.file.export(Name::new(name))?.size;
        let is_state = ours.file.starts_empty(own);
        // A table that has only grown at its end still serves the older code.
        (process.provider(user, name) == Some(owner) && (is_state || size < own.size)).then_some((own, size, is_state))
    });
    let mut merged: Vec<_> = merged.collect();
    merged.sort_by_key(|&(own, _, is_state)| (!is_state, symbols.name(own)));
    let &(own, size, is_state) = merged.first()?;
    let [first, second] = [owner, user].map(|object| context.object(process, object));
    let message = format!(
        "{first} and {second} share the variable {}, which has {size} bytes in the one and {} in the other",
        text::demangled(&symbols.text(own)),
        own.size
    );
    let cause = Cause::contest("unique variables", [theirs, ours].map(|image| context.identity(&image.location)));
    let fault = Fault::new(&RULE, if is_state { Harm::Corruption } else { Harm::Latent }, cause, message)
        .involving(process, [owner, user])
        .symbols(merged.iter().map(|(own, ..)| symbols.text(own)))
        .at(run.load_of(owner.max(user)))
        .detail("It is STB_GNU_UNIQUE, so the loader merges it even between libraries that are loaded locally.")
        .symptom("a segmentation fault, an abort or a wrong result once both have used it")
        .cures(context.other_builds([&ours.location, &theirs.location]))
        .rebuild(
            &ours.location,
            "build both with one release of the library that defines it, or with -fvisibility=hidden",
        );
    Some(fault)
}
