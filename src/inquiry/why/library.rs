//! Who loads a library, and which copy wins.

use std::path::Path;

use serde::Serialize;

use super::Answer;
use crate::checks::Context;
use crate::elf::ElfFile;
use crate::inquiry::processes;
use crate::loader::{Candidate, Flavor, Found, LoadError, LoadGraph, ObjectId, Process};
use crate::scenario::Run;
use crate::text;

#[derive(Serialize)]
pub struct Loaded {
    pub path: String,
    pub origin: String,
    pub ways: Vec<Way>,
}

/// One way in which a copy gets loaded: the first of those of one import.
#[derive(Serialize)]
pub struct Way {
    pub lead: String,
    pub chain: Vec<String>,
    pub found_through: Option<String>,
    /// Copies that lose to it, and why.
    pub losers: Vec<SearchStep>,
}

#[derive(Serialize)]
pub struct Missing {
    pub name: String,
    pub lead: String,
    pub chain: Vec<String>,
    /// In the loader's order.
    pub tried: Vec<SearchStep>,
}

#[derive(Clone, Serialize, PartialEq, Eq, Hash)]
pub struct SearchStep {
    pub path: String,
    pub through: String,
    pub outcome: String,
}

/// Whether a library's name is the wanted one, or that with more version numbers, a hash or `lib`.
fn is_called(name: &str, wanted: &str) -> bool {
    [name, &text::unhashed(name)]
        .into_iter()
        .flat_map(|name| [Some(name), name.strip_prefix("lib")])
        .flatten()
        .any(|name| name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

pub(super) fn answer<'a>(context: &Context, runs: impl Iterator<Item = &'a Run>, question: &str) -> Answer {
    let wanted = text::file_name(Path::new(question));
    let is_wanted = |path: &Path, file: &ElfFile| {
        is_called(&text::file_name(path), &wanted)
            || file.dynamic.soname.as_ref().is_some_and(|soname| is_called(&soname.to_string_lossy(), &wanted))
    };
    let mut answer = Answer { question: question.to_owned(), ..Answer::default() };
    let mut files = Vec::new();
    for run in runs {
        for (process, first, failing) in processes(run) {
            for object in process
                .ids()
                .skip(first)
                .filter(|&object| is_wanted(&process[object].image.location, &process[object].image.file))
            {
                let image = &process[object].image;
                let index = files.iter().position(|&file| file == image.id()).unwrap_or_else(|| {
                    files.push(image.id());
                    answer.loaded.push(Loaded {
                        path: image.location.to_string_lossy().into_owned(),
                        origin: context.origin(&image.location),
                        ways: Vec::new(),
                    });
                    files.len() - 1
                });
                let lead = run.lead(failing.or_else(|| run.load_of(object))).to_string();
                if answer.loaded[index].ways.iter().all(|way| way.lead != lead) {
                    answer.loaded[index].ways.push(way(process, object, lead));
                }
            }
            for error in
                failing.into_iter().filter_map(|index| run.loads[index].failure()).flat_map(|failure| &failure.errors)
            {
                let (name, requester) = match error {
                    LoadError::MissingLibrary { name, requester, .. } => (text::file_name(Path::new(name)), requester),
                    LoadError::Unloadable { path, requester, .. } => (text::file_name(path), requester),
                    _ => continue,
                };
                let lead = run.lead(failing).to_string();
                if is_called(&name, &wanted)
                    && !answer.missing.iter().any(|missing| missing.lead == lead && missing.name == name)
                {
                    let opener = failing.and_then(|index| run.loads[index].opener());
                    let searcher = requester.or(opener).unwrap_or(ObjectId::PROGRAM);
                    answer.missing.push(Missing {
                        chain: chain(process, searcher),
                        tried: tried(process, searcher, &name),
                        name: name.into_owned(),
                        lead,
                    });
                }
            }
        }
    }
    let natives = context.environment.natives().map(|(_, native)| native);
    let unused = natives.filter(|native| {
        native.file.as_ref().is_ok_and(|file| is_wanted(&native.path, file) && !files.contains(&file.content.id))
    });
    answer.unused = unused.map(|native| native.location.to_string_lossy().into_owned()).collect();
    answer
}

fn chain(process: &Process, object: ObjectId) -> Vec<String> {
    LoadGraph::of(process).chain(object).into_iter().skip(1).map(|link| process[link].image.name()).collect()
}

fn way(process: &Process, object: ObjectId, lead: String) -> Way {
    let mut losers = Vec::new();
    for (user, edge) in LoadGraph::of(process).users(object) {
        let Some((name, _)) = process.dependencies(user).find(|(_, target)| *target == object) else { continue };
        let others = process.copies(user, name).filter(|(_, image)| image.id() != process[object].image.id());
        let outcome = if edge.is_first {
            "comes later in the search".to_owned()
        } else {
            format!("is what {} would load, if the name were not taken", process[user].image.name())
        };
        let would_win =
            process.copies(user, name).next().is_some_and(|(_, image)| image.id() != process[object].image.id());
        losers.extend(others.take(if edge.is_first { usize::MAX } else { would_win.into() }).map(|(found, image)| {
            SearchStep {
                path: image.location.to_string_lossy().into_owned(),
                through: found.describe(process).unwrap_or_default(),
                outcome: outcome.clone(),
            }
        }));
    }
    let mut seen = rustc_hash::FxHashSet::default();
    losers.retain(|loser| seen.insert(loser.path.clone()));
    Way { lead, chain: chain(process, object), found_through: process[object].found.describe(process), losers }
}

/// The places up to the one that ends the search.
fn tried(process: &Process, searcher: ObjectId, name: &str) -> Vec<SearchStep> {
    let mut tried = Vec::new();
    let mut has_seen_cache = process.system.libc.flavor == Flavor::Musl;
    for place in process.places(searcher, name.as_ref()) {
        if place.found == Found::DefaultFolder && !has_seen_cache {
            tried.push(SearchStep {
                path: "/etc/ld.so.cache".to_owned(),
                through: String::new(),
                outcome: "no entry".to_owned(),
            });
        }
        has_seen_cache |= matches!(place.found, Found::Cache | Found::DefaultFolder);
        let (outcome, is_last) = match &place.candidate {
            Candidate::Absent => ("absent".to_owned(), false),
            Candidate::LinkLoop => ("a loop of links, which ends this list".to_owned(), false),
            Candidate::Foreign(platform) => (format!("built for {platform}"), false),
            Candidate::Unusable(defect) => (format!("{defect}, which ends the search"), true),
            Candidate::Usable(_) => ("found, and refused".to_owned(), true),
        };
        let path = process.system.files.entry_path(&place.path).to_string_lossy().into_owned();
        tried.push(SearchStep { path, through: place.found.describe(process).unwrap_or_default(), outcome });
        if is_last {
            break;
        }
    }
    text::distinct(tried)
}
