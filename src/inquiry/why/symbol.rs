//! Who defines a symbol, and who binds to whom.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::Answer;
use crate::checks::Context;
use crate::elf::Name;
use crate::inquiry::processes;
use crate::loader::Image;
use crate::scenario::Run;
use crate::text;

#[derive(Serialize)]
pub struct Binding {
    /// `None` if nothing defines it.
    pub provider: Option<String>,
    pub users: Vec<String>,
}

/// A file that has the function with the other spelling of `std::string`.
#[derive(Serialize)]
pub struct Twin {
    pub path: String,
    pub symbol: String,
}

/// The definitions of a C++ name, mangled or as its source spells it, that differ from it only in the string ABI.
pub(super) fn twins<'a>(runs: impl Iterator<Item = &'a Run>, name: &str) -> Vec<Twin> {
    let spelled = text::demangled(name);
    let mut twins = Vec::new();
    for (image, symbol) in namesakes(runs, &spelled) {
        let whole = text::demangled(&symbol);
        if text::differ_in_string_abi(&spelled, &whole) && image.file.defines(&symbol) {
            twins.push(Twin { path: image.location.to_string_lossy().into_owned(), symbol: whole });
        }
    }
    twins
}

pub(super) fn answer<'a>(context: &Context, runs: impl Iterator<Item = &'a Run>, name: &str) -> Answer {
    let hashed = Name::new(name);
    let mut users: BTreeMap<Option<&Path>, Vec<String>> = BTreeMap::new();
    let mut definers: Vec<&Path> = Vec::new();
    for (process, first, _) in runs.flat_map(processes) {
        for object in process.ids().skip(first) {
            let image = &process[object].image;
            definers.extend(image.file.export(hashed).map(|_| &*image.location));
            // An object of a load that failed before relocation has no scope, and no bindings.
            if image.file.symbols().is_ok_and(|symbols| symbols.references(hashed).next().is_some())
                && process.scope(object).next().is_some()
            {
                let provider = process.provider(object, name).map(|provider| &*process[provider].image.location);
                users.entry(provider).or_default().push(context.describe(&image.location));
            }
        }
    }
    let installed = context
        .environment
        .natives()
        .map(|(_, native)| native)
        .filter(|native| native.file.as_ref().is_ok_and(|file| file.export(hashed).is_some()));
    let unused = definers
        .into_iter()
        .chain(installed.map(|native| &*native.location))
        .filter(|path| !users.contains_key(&Some(*path)));
    let shown = |path: &Path| path.to_string_lossy().into_owned();
    Answer {
        question: text::demangled(name),
        unused: text::distinct(unused.map(shown)),
        bindings: users
            .into_iter()
            .map(|(provider, users)| Binding { provider: provider.map(shown), users: text::distinct(users) })
            .collect(),
        ..Answer::default()
    }
}

/// The name in `.dynsym` of a C++ function or variable that is spelled as in its source, with or without parameters.
pub(super) fn mangled<'a>(runs: impl Iterator<Item = &'a Run>, spelled: &str) -> Option<String> {
    let wanted = spelled.replace(' ', "");
    let is_it = |name: &String| {
        let whole = text::demangled(name).replace(' ', "");
        whole.strip_prefix(&wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '[']))
    };
    namesakes(runs, spelled).into_iter().map(|(_, symbol)| symbol).find(is_it)
}

/// The symbols of the loaded files that have the last part of a C++ name. Demangling all would be slow.
fn namesakes<'a>(runs: impl Iterator<Item = &'a Run>, spelled: &str) -> Vec<(&'a Image, String)> {
    let qualified = spelled.split(['(', '<', '[']).next().unwrap_or_default();
    let last = qualified.rsplit("::").next().unwrap_or_default();
    let part = format!("{}{last}", last.len());
    let search = memchr::memmem::Finder::new(&part);
    let mut seen = rustc_hash::FxHashSet::default();
    let mut found = Vec::new();
    for (process, first, _) in runs.flat_map(processes) {
        for image in process.ids().skip(first).map(|object| &*process[object].image) {
            let Some(symbols) = image.file.symbols().ok().filter(|_| seen.insert(image.id())) else { continue };
            let near = symbols.all().iter().filter(|symbol| search.find(symbols.name(symbol)).is_some());
            found.extend(near.map(|symbol| (image, symbols.text(symbol).into_owned())));
        }
    }
    found
}
