//! Who needs a symbol version, such as `CXXABI_1.3.15`, and whether the library that each gets defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use crate::checks::Context;
use crate::knowledge;
use crate::scenario::Run;
use crate::text;

#[derive(Serialize)]
pub struct SymbolVersion {
    /// The release of GCC that brought it, if it is one of its runtimes'.
    pub gcc: Option<String>,
    /// Those that lack it first.
    pub suppliers: Vec<Supplier>,
    /// Copies without it that other imports load. Whoever comes after those gets them, as they hold the SONAME.
    pub rivals: Vec<Rival>,
    /// Other files that define it.
    pub definers: Vec<String>,
}

#[derive(Serialize)]
pub struct Supplier {
    /// The library that its users get, or the name of one that is not found.
    pub path: String,
    pub is_found: bool,
    pub defines_it: bool,
    pub users: Vec<String>,
}

#[derive(Serialize)]
pub struct Rival {
    pub path: String,
    pub leads: Vec<String>,
}

pub(super) fn answer(context: &Context, runs: &[Arc<Run>], name: &str) -> Option<SymbolVersion> {
    let mut users: BTreeMap<(bool, bool, &Path), Vec<String>> = BTreeMap::new();
    let mut definers: Vec<&Path> = Vec::new();
    let mut sonames = BTreeSet::new();
    for (process, first, _) in runs.iter().flat_map(|run| crate::inquiry::processes(run)) {
        for image in process.ids().skip(first).map(|object| &process[object].image) {
            definers.extend(image.file.versions.defines(name).then_some(&*image.location));
            let needs = image.file.versions.needed.iter().filter(|need| need.name == name);
            for library in needs.filter_map(|need| need.file.as_ref()) {
                sonames.insert(library);
                let supplier = match process.named(library).map(|supplier| &process[supplier].image) {
                    Some(supplier) => (supplier.file.versions.defines(name), true, &*supplier.location),
                    None => (false, false, Path::new(library)),
                };
                users.entry(supplier).or_default().push(context.describe(&image.location));
            }
        }
    }
    let mut rivals: BTreeMap<&Path, Vec<String>> = BTreeMap::new();
    for run in runs {
        for object in sonames.iter().filter_map(|soname| run.process.named(soname)) {
            let image = &run.process[object].image;
            if !image.file.versions.defines(name) && !users.contains_key(&(false, true, &image.location)) {
                rivals.entry(&image.location).or_default().push(run.lead(run.load_of(object)).to_string());
            }
        }
    }
    let natives = context.environment.natives().map(|(_, native)| native);
    let installed = natives.filter(|native| native.file.as_ref().is_ok_and(|file| file.versions.defines(name)));
    definers.extend(installed.map(|native| &*native.location));
    definers.retain(|&path| !users.contains_key(&(true, true, path)));
    let shown = |path: &Path| path.to_string_lossy().into_owned();
    let supplier = |((defines_it, is_found, path), users)| Supplier {
        path: shown(path),
        is_found,
        defines_it,
        users: text::distinct(users),
    };
    (!users.is_empty() || !definers.is_empty()).then(|| SymbolVersion {
        gcc: knowledge::cxx().gcc.releases.get(name).map(ToString::to_string),
        rivals: rivals
            .into_iter()
            .map(|(path, leads)| Rival { path: shown(path), leads: text::distinct(leads) })
            .collect(),
        definers: text::distinct(definers).into_iter().map(shown).collect(),
        suppliers: users.into_iter().map(supplier).collect(),
    })
}
