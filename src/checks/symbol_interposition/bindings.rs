//! Where the users of a displaced file get its names.
//!
//! A name is *captured* if a user takes it from the captor, and *kept* if the same user takes it from the displaced file.

use std::sync::Arc;

use rayon::prelude::*;

use super::parts::Names;
use crate::checks::Context;
use crate::elf::{LOOKUPS_FOR_THREAD, Name, Symbol};
use crate::knowledge;
use crate::loader::{ObjectId, Process};
use crate::memo::Memo;

#[derive(Default)]
pub(super) struct Bindings<'p> {
    pub captured: Names<'p>,
    pub kept: Names<'p>,
    /// The last object that makes the displaced file's code run, or whose own calls are captured.
    pub user: Option<ObjectId>,
}

/// The objects that were linked with the displaced file, itself among them. One that links the captor, or comes with
/// it, has chosen that.
pub(super) fn users(context: &Context, process: &Process, [captor, displaced]: [ObjectId; 2]) -> Vec<ObjectId> {
    let is_user = |&user: &ObjectId| {
        context.are_apart(&process[user].image, &process[captor].image) && {
            let closure = process.closure(user);
            closure.contains(&displaced) && !closure.contains(&captor)
        }
    };
    process.ids().filter(is_user).collect()
}

/// Names, each with the object that supplies it.
type Providers<'p> = Arc<[(&'p [u8], ObjectId)]>;

/// The lookups made in one process. A file may have several captors, and those for it serve them all.
pub(super) struct Lookups<'p> {
    pub process: &'p Process,
    known: Memo<[ObjectId; 2], Providers<'p>>,
}

impl<'p> Lookups<'p> {
    pub fn new(process: &'p Process) -> Self {
        Self { process, known: Memo::default() }
    }

    pub fn bindings(&self, [captor, displaced]: [ObjectId; 2], users: &[ObjectId]) -> Bindings<'p> {
        let process = self.process;
        let taken = |user: ObjectId, from: ObjectId| -> Vec<&[u8]> {
            if !process.scope(user).any(|other| other == from) {
                return Vec::new();
            }
            let is_copy = |name: &&[u8]| {
                from == displaced || process[from].image.file.export(Name::new(name)).is_some_and(Symbol::is_strong)
            };
            let providers = self.known.get_or(&[user, displaced], || self.providers(user, displaced).into());
            providers.iter().filter(|(_, provider)| *provider == from).map(|(name, _)| *name).filter(is_copy).collect()
        };
        let mut bindings = Bindings::default();
        // The displaced file's own references matter only if some of its code runs.
        let mut caller = process[displaced].parent.is_none().then_some(displaced);
        for &user in users.iter().filter(|&&user| user != displaced) {
            let captured = taken(user, captor);
            let kept = taken(user, displaced);
            if !kept.is_empty() {
                caller = Some(user);
            }
            if !captured.is_empty() {
                bindings.user = if kept.is_empty() { bindings.user.or(Some(user)) } else { Some(user) };
                bindings.captured.extend(captured);
                bindings.kept.extend(kept);
            }
        }
        let own = if caller.is_some() && users.contains(&displaced) { taken(displaced, captor) } else { Vec::new() };
        if !own.is_empty() {
            bindings.user = if bindings.kept.is_empty() { caller } else { bindings.user };
            bindings.captured.extend(own);
            bindings.kept.extend(taken(displaced, displaced));
        }
        bindings
    }

    /// Who supplies a user with each strong definition of the displaced file. It takes the time of the smaller table.
    fn providers(&self, user: ObjectId, displaced: ObjectId) -> Vec<(&'p [u8], ObjectId)> {
        let [Ok(used), Ok(offered)] = [user, displaced].map(|object| self.process[object].image.file.symbols()) else {
            return Vec::new();
        };
        let is_smaller = offered.all().len() <= used.all().len();
        let name = |symbol: &Symbol| match is_smaller {
            _ if (user == displaced || !is_smaller) && symbol.relocations.is_empty() => None,
            true => symbol.is_strong().then(|| offered.name(symbol)),
            false => {
                Some(used.name(symbol)).filter(|name| offered.export(Name::new(name)).is_some_and(Symbol::is_strong))
            }
        };
        let symbols = if is_smaller { offered } else { used }.all().par_iter().with_min_len(LOOKUPS_FOR_THREAD);
        let names = symbols.filter_map(name).filter(|name| !knowledge::copies().tolerated.has_symbol(name));
        names.filter_map(|name| Some((name, self.process.provider(user, name)?))).collect()
    }
}
