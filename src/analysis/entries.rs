//! The top-level packages of a distribution that are imported, each in a fresh interpreter.

use std::cell::OnceCell;

use rayon::prelude::*;

use super::observation::Screen;
use crate::checks::Context;
use crate::python::{PackageId, is_public};
use crate::scenario::{Following, Run};
use crate::text;

/// How many top-level packages of one distribution are imported.
const MOST_ENTRIES: usize = 8;

pub(super) struct Entry {
    pub module: String,
    /// Whether it holds none of the files in question, and only may import them.
    is_sibling: bool,
}

/// An entry, and the interpreter after its import.
pub(super) struct Imported<'a> {
    pub module: &'a str,
    /// An interpreter cannot leave its thread, so one that ran on another is made again if it is needed.
    following: OnceCell<Following<'a>>,
    start: Following<'a>,
}

impl<'a> Imported<'a> {
    pub fn following(&self) -> &Following<'a> {
        self.following.get_or_init(|| {
            let mut following = self.start.clone();
            following.import(self.module);
            following
        })
    }
}

/// The imports that lead to these roots and modules. A file that lies in no public package may belong to any,
/// and one that fails may be imported by another package of its distribution.
pub(super) fn choose(context: &Context, package: PackageId, screens: &[&Screen], openers: &[String]) -> Vec<Entry> {
    let environment = context.environment;
    let of_roots = screens.iter().map(|screen| environment.entry_of(environment.native(screen.root)));
    let own: Vec<Option<String>> = of_roots.chain(openers.iter().map(|module| environment.outermost(module))).collect();
    let is_bare = |entry: &String| environment.finder.module(entry).is_some_and(|module| module.folders.is_empty());
    let is_anyones = |entry: &Option<String>| entry.as_ref().is_none_or(|entry| !is_public(entry) || is_bare(entry));
    let has_stray = own.iter().any(is_anyones);
    let count = if has_stray || screens.iter().any(|screen| screen.is_open()) { MOST_ENTRIES } else { 0 };
    let listed = environment.package(package).distribution.entries.iter();
    let listed = listed.filter(|entry| is_public(entry) && environment.has_module(entry)).take(count);
    let own = text::distinct(own.into_iter().flatten());
    let entry = |module: &String| Entry { module: module.clone(), is_sibling: !has_stray && !own.contains(module) };
    text::distinct(listed.chain(&own)).into_iter().map(entry).collect()
}

/// Each entry with its record. A sibling often imports the main package whole, so the two are followed at once.
pub(super) fn import<'a>(
    entries: &'a [Entry],
    fresh: &(dyn Fn() -> Option<Following<'a>> + Sync),
) -> Option<Vec<(Imported<'a>, Run)>> {
    let new = |entry: &'a Entry, start| Imported { module: &entry.module, following: OnceCell::new(), start };
    let start = fresh()?;
    let imported: Vec<Imported> = entries.iter().map(|entry| new(entry, start.clone())).collect();
    let mut of_siblings = Vec::new();
    rayon::in_place_scope(|scope| {
        let run = |entry: &'a Entry| Some(new(entry, entry.is_sibling.then(fresh)??).following().finish());
        let of_siblings = &mut of_siblings;
        scope.spawn(move |_| *of_siblings = entries.par_iter().map(run).collect());
        for (imported, _) in imported.iter().zip(entries).filter(|(_, entry)| !entry.is_sibling) {
            imported.following();
        }
    });
    let with_run = |(imported, run): (Imported<'a>, Option<Run>)| {
        let run = run.unwrap_or_else(|| imported.following().finish());
        (imported, run)
    };
    Some(imported.into_iter().zip(of_siblings).map(with_run).collect())
}
