//! The top-level packages of a distribution that are imported, each in a fresh interpreter.

use super::observation::Screen;
use crate::checks::Context;
use crate::python::{PackageId, is_public};
use crate::scenario::Following;
use crate::text;

/// How many top-level packages of one distribution are imported.
const MOST_ENTRIES: usize = 8;

/// The imports that lead to these roots and modules. A file that lies in no public package may belong to any,
/// and one that fails may be imported by another package of its distribution.
pub(super) fn choose(context: &Context, package: PackageId, screens: &[&Screen], openers: &[String]) -> Vec<String> {
    let environment = context.environment;
    let of_roots = screens.iter().map(|screen| environment.entry_of(environment.native(screen.root)));
    let own: Vec<Option<String>> = of_roots.chain(openers.iter().map(|module| environment.outermost(module))).collect();
    let is_bare = |entry: &String| environment.finder.module(entry).is_some_and(|module| module.folders.is_empty());
    let is_anyones = |entry: &Option<String>| entry.as_ref().is_none_or(|entry| !is_public(entry) || is_bare(entry));
    let count =
        if own.iter().any(is_anyones) || screens.iter().any(|screen| screen.is_open()) { MOST_ENTRIES } else { 0 };
    let listed = environment.package(package).distribution.entries.iter();
    let listed = listed.filter(|entry| is_public(entry) && environment.has_module(entry)).take(count);
    text::distinct(listed.cloned().chain(own.into_iter().flatten()))
}

/// The interpreter after each entry. One that begins by importing another goes on from that one's interpreter.
pub(super) fn import<'a>(start: &Following<'a>, entries: &'a [String]) -> Vec<(&'a str, Following<'a>)> {
    let firsts: Vec<Option<&str>> = entries.iter().map(|entry| start.first_import(entry)).collect();
    let base = |place: usize| entries.iter().take(MOST_ENTRIES).position(|other| Some(&**other) == firsts[place]);
    let fresh = |place: usize| {
        let mut following = start.clone();
        following.import(&entries[place]);
        following
    };
    let bases: Vec<Option<Following>> =
        (0..entries.len()).map(|place| base(place).is_none().then(|| fresh(place))).collect();
    let imported = |(place, entry): (usize, &'a String)| {
        let following = match base(place).and_then(|base| bases[base].as_ref()) {
            Some(base) if !base.run().has_failed() && !base.has_imported(entry) => {
                let mut following = base.clone();
                following.import_deeper(entry);
                following
            }
            _ => bases[place].clone().unwrap_or_else(|| fresh(place)),
        };
        (entry.as_str(), following)
    };
    entries.iter().enumerate().map(imported).collect()
}
