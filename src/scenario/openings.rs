//! What the code and the strings of a process show of the libraries that it opens, and with which flags.

use std::path::Path;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use rustc_hash::FxHashMap;

use super::simulator::Simulator;
use crate::elf::DlopenCall;
use crate::loader::{Image, Mode, ObjectId, Process};
use crate::python::NativeId;
use crate::{knowledge, text};

/// Searches files for the names of some libraries of a tree.
pub(super) struct NameSearch {
    finder: Option<AhoCorasick>,
    /// The library behind each name of the finder.
    libraries: Vec<NativeId>,
}

impl NameSearch {
    /// A library is known under each name that leads to its file.
    pub fn new(simulator: &Simulator, libraries: &[NativeId]) -> Self {
        let environment = simulator.environment;
        let file_of = |id: NativeId| environment.native(id).file.as_ref().ok().map(|file| file.content.id);
        let by_file: FxHashMap<_, NativeId> = libraries.iter().filter_map(|&id| Some((file_of(id)?, id))).collect();
        let mut named = Vec::new();
        for (id, native) in environment.natives() {
            let library = match file_of(id) {
                Some(file) => by_file.get(&file).copied(),
                None => libraries.contains(&id).then_some(id),
            };
            // A bare word would be found in any text.
            named.extend(library.filter(|_| native.name().contains('.')).map(|library| (native.name(), library)));
        }
        let (names, libraries): (Vec<String>, Vec<NativeId>) = named.into_iter().unzip();
        Self { finder: AhoCorasick::new(names).ok(), libraries }
    }

    /// The libraries whose names are among the strings of a file.
    pub fn named_by(&self, simulator: &Simulator, image: &Image) -> Arc<[NativeId]> {
        let Some(finder) = self.finder.as_ref().filter(|_| !self.libraries.is_empty()) else { return Arc::default() };
        simulator.facts.named_libraries.get_or(&image.id(), || {
            let mut found = Vec::new();
            image.file.find_in_strings(".rodata", |_, piece| {
                for name in finder.find_overlapping_iter(piece) {
                    // Rust and Go put nothing between their strings, so `lib` may follow any letter.
                    let is_tail = piece[..name.start()].last().is_some_and(u8::is_ascii_alphanumeric)
                        && !piece[name.start()..].starts_with(b"lib");
                    found.extend((!is_tail).then_some(self.libraries[name.pattern().as_usize()]));
                }
                None::<()>
            });
            text::distinct(found).into()
        })
    }
}

impl Simulator<'_> {
    pub fn dlopen_calls(&self, image: &Image) -> Arc<[DlopenCall]> {
        self.facts.dlopen_calls.get_or(&image.id(), || image.file.dlopen_calls().into())
    }

    /// The flags with which an object would open a file of this name: those of the call that names it, or else those
    /// that all its calls with a computed name agree on.
    pub(super) fn mode_of(&self, process: &Process, opener: ObjectId, name: &str) -> Option<Mode> {
        let calls = self.dlopen_calls(&process[opener].image);
        let names_it =
            |call: &&DlopenCall| call.name.as_ref().is_some_and(|own| text::file_name(Path::new(own)) == name);
        if let Some(call) = calls.iter().find(names_it) {
            return call.flags.map(Mode::from_flags);
        }
        if let Some(mode) = mode_of_known_host(process) {
            return Some(mode);
        }
        let computed = calls.iter().filter(|call| call.name.is_none());
        match text::distinct(computed.map(|call| call.flags.map(Mode::from_flags)))[..] {
            [mode] => mode,
            _ => None,
        }
    }
}

fn mode_of_known_host(process: &Process) -> Option<Mode> {
    let mut hosts = knowledge::programs().hosts.iter();
    let host = hosts.find(|host| process.ids().any(|id| text::matches(&host.opener, &process[id].image.name())))?;
    Some(Mode { lazy: host.lazy, ..Mode::default() })
}
