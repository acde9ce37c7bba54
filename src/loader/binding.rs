//! Symbol lookup.

use std::ffi::OsString;
use std::sync::Arc;

use object::elf;
use rustc_hash::FxHashSet;

use super::suppliers::Suppliers;
use super::{LoadError, ObjectId, Process};
use crate::elf::{ElfFile, Name, Relocations, Symbol};
use crate::files::FileId;
use crate::knowledge;

/// One relocated symbol of an object, and who supplies it.
pub struct Binding<'a> {
    pub symbol: &'a [u8],
    pub provider: Option<ObjectId>,
}

#[derive(Clone, Copy)]
struct Reference<'a> {
    object: ObjectId,
    symbol: &'a Symbol,
    name: Name<'a>,
    kind: Relocations,
}

impl Process {
    /// The object that supplies `object`'s relocation against a name; `None` if there is no such
    /// relocation or no definition.
    pub fn provider(&self, object: ObjectId, name: &(impl AsRef<[u8]> + ?Sized)) -> Option<ObjectId> {
        self.bind(self.references(object, Name::new(name)).next()?)
    }

    /// Where `object` gets a name that it may define itself. Without a relocation, that is itself.
    pub fn resolves(&self, object: ObjectId, name: &str) -> Option<ObjectId> {
        self.provider(object, name).or_else(|| self[object].image.file.defines(name).then_some(object))
    }

    /// The objects in which `object` looks for symbols, in order.
    pub fn scope(&self, object: ObjectId) -> impl Iterator<Item = ObjectId> {
        let itself = self[object].looks_in_itself_first.then_some(object);
        itself.into_iter().chain(self[object].scope.iter().flat_map(|scope| scope.iter().copied()))
    }

    /// Every symbol lookup of an object. A symbol can have two providers, by the kind of relocation.
    pub fn bindings(&self, object: ObjectId) -> Vec<Binding<'_>> {
        let Ok(symbols) = self[object].image.file.symbols() else { return Vec::new() };
        let mut bindings: Vec<Binding> = Vec::new();
        for symbol in symbols.all().iter().filter(|symbol| !symbol.relocations.is_empty() && !symbol.is_local()) {
            let name = Name::new(symbols.name(symbol));
            let providers = crate::text::distinct(
                symbol.relocations.kinds().map(|kind| self.bind(Reference { object, symbol, name, kind })),
            );
            bindings.extend(providers.into_iter().map(|provider| Binding { symbol: name.bytes, provider }));
        }
        bindings
    }

    pub fn symbol(&self, object: ObjectId, index: u32) -> Option<&Symbol> {
        self[object].image.file.symbols().ok()?.all().get(index as usize)
    }

    pub fn symbol_name(&self, object: ObjectId, index: u32) -> String {
        let symbols = self[object].image.file.symbols().ok();
        symbols
            .zip(self.symbol(object, index))
            .map(|(symbols, symbol)| symbols.text(symbol).into_owned())
            .unwrap_or_default()
    }

    /// Whether `file` has a definition that would satisfy one of `object`'s symbols.
    pub fn would_supply(&self, file: &ElfFile, object: ObjectId, index: u32) -> bool {
        self.reference(object, index, Relocations::CALL)
            .is_some_and(|reference| self.definition(file, reference).is_some())
    }

    pub(super) fn provider_at(&self, object: ObjectId, index: u32, kind: Relocations) -> Option<ObjectId> {
        self.bind(self.reference(object, index, kind)?)
    }

    fn reference(&self, object: ObjectId, index: u32, kind: Relocations) -> Option<Reference<'_>> {
        let symbol = self.symbol(object, index)?;
        Some(Reference { object, symbol, name: Name::new(self[object].image.file.symbols().ok()?.name(symbol)), kind })
    }

    fn references<'a>(&'a self, object: ObjectId, name: Name<'a>) -> impl Iterator<Item = Reference<'a>> {
        let symbols = self[object].image.file.symbols().into_iter().flat_map(move |symbols| symbols.references(name));
        symbols.flat_map(move |symbol| {
            symbol.relocations.kinds().map(move |kind| Reference { object, symbol, name, kind })
        })
    }

    fn bind(&self, reference: Reference) -> Option<ObjectId> {
        if reference.symbol.is_local() {
            return Some(reference.object);
        }
        let provider = self.winner(reference)?;
        if !self.is_protected(reference) {
            return Some(provider);
        }
        // A protected symbol binds to itself, unless what precedes it is only a canonical PLT entry.
        let real = self.winner(Reference { kind: Relocations::CALL, ..reference });
        Some(if real.is_some_and(|real| real != reference.object) || reference.kind != Relocations::DATA {
            reference.object
        } else {
            provider
        })
    }

    fn is_protected(&self, reference: Reference) -> bool {
        reference.symbol.visibility == elf::STV_PROTECTED && !self.system.is_musl()
    }

    fn winner(&self, reference: Reference) -> Option<ObjectId> {
        let (object, definition) = self.first_definition(reference)?;
        let is_merged =
            definition.bind == elf::STB_GNU_UNIQUE && reference.kind != Relocations::COPY && !self.system.is_musl();
        Some(if is_merged { self.unique_owner(reference.name).unwrap_or(object) } else { object })
    }

    /// The entry of glibc's table of unique symbols: the winner of the first lookup, in the whole
    /// history of the process, that ended at a unique definition.
    fn unique_owner(&self, name: Name) -> Option<ObjectId> {
        let references = self.relocation_order.iter().flat_map(|&object| self.references(object, name));
        let mut lookups = references.filter(|reference| !reference.symbol.is_local()).flat_map(|reference| {
            let second = self.is_protected(reference).then_some(Reference { kind: Relocations::CALL, ..reference });
            std::iter::once(reference).chain(second)
        });
        lookups.find_map(|reference| {
            let (object, _) =
                self.first_definition(reference).filter(|(_, definition)| definition.bind == elf::STB_GNU_UNIQUE)?;
            Some(if reference.kind == Relocations::COPY { reference.object } else { object })
        })
    }

    fn first_definition(&self, reference: Reference) -> Option<(ObjectId, &Symbol)> {
        let mut scope = self
            .scope(reference.object)
            .filter(|&object| reference.kind != Relocations::COPY || object != ObjectId::PROGRAM);
        scope.find_map(|object| Some((object, self.definition(&self[object].image.file, reference)?)))
    }

    /// The definition that one file offers for a reference.
    fn definition<'a>(&self, file: &'a ElfFile, reference: Reference) -> Option<&'a Symbol> {
        // An undefined function with an address is a canonical PLT entry, good only for taking addresses.
        let takes_address = reference.kind == Relocations::DATA || reference.kind == Relocations::COPY;
        let mut candidates = file.symbols().ok()?.hashed(reference.name).filter(|symbol| {
            matches!(
                symbol.kind,
                elf::STT_NOTYPE | elf::STT_OBJECT | elf::STT_FUNC | elf::STT_COMMON | elf::STT_TLS | elf::STT_GNU_IFUNC
            ) && (symbol.value != 0 || symbol.is_absolute() || symbol.kind == elf::STT_TLS)
                && (symbol.is_defined() || takes_address)
        });
        let first = candidates.next()?;
        let mut candidates = std::iter::once(first).chain(candidates);
        let chosen = if self.system.is_musl() {
            candidates.find(|symbol| !symbol.has_hidden_version()).filter(|symbol| symbol.kind != elf::STT_GNU_IFUNC)
        } else if let Some(wanted) = self[reference.object].image.file.versions.at(reference.symbol.version_index()) {
            candidates.find(|symbol| {
                file.versions
                    .at(symbol.version_index())
                    .map_or(!symbol.has_hidden_version(), |version| version.name == wanted.name)
            })
        } else {
            unversioned_choice(candidates)
        };
        chosen.filter(|symbol| !symbol.is_local())
    }

    /// The functions that `object` binds lazily, and that nothing would define if it called them now.
    ///
    /// The loader looks for such a function at its first call. By then the global scope may have grown, and an object
    /// that `dlopen` brought also searches the dependencies of each later library that needs it.
    pub fn unbound_calls(&self, object: ObjectId) -> Vec<u32> {
        let mut calls = self[object].lazy_calls.clone();
        if calls.is_empty() {
            return calls;
        }
        let mut scope = self.global.clone();
        if object.position() >= self.start_up_count {
            let opened = self.ids().filter(|&root| self[root].opener.is_some());
            scope.extend(opened.map(|root| self.closure(root)).filter(|closure| closure.contains(&object)).flatten());
        }
        calls.retain(|&call| !scope.iter().any(|&other| self.would_supply(&self[other].image.file, object, call)));
        calls
    }

    /// Looks up the strong references of newly relocated objects, and gives those that nothing in their scope defines.
    /// A call that is bound lazily is no error yet, and is noted in its object.
    pub(super) fn relocate(&mut self, objects: &[ObjectId], scope: &[ObjectId], lazy: bool) -> Vec<LoadError> {
        let present: FxHashSet<FileId> = scope.iter().map(|&object| self[object].image.id()).collect();
        let mut errors = Vec::new();
        for &object in objects {
            let defers_calls = lazy && !self[object].image.file.dynamic.binds_now;
            for &symbol in &self.suppliers(object, &present).unmet {
                let unmet = self.unmet_relocations(object, symbol);
                if defers_calls && unmet == [Relocations::CALL] {
                    self.object_mut(object).lazy_calls.push(symbol);
                } else if !unmet.is_empty() {
                    errors.push(LoadError::UndefinedSymbol { object, symbol });
                }
            }
        }
        errors
    }

    /// How an object's imports are met in a scope that has these files.
    fn suppliers(&self, object: ObjectId, present: &FxHashSet<FileId>) -> Arc<Suppliers> {
        let cache = &self.system.suppliers.0;
        let key = (self[object].image.id(), self.system.is_musl());
        if let Some(known) = cache.get(&key).filter(|known| known.files.iter().all(|file| present.contains(file))) {
            return known;
        }
        let found = Arc::new(self.find_suppliers(object));
        cache.set(key, found.clone());
        found
    }

    /// The kinds of relocation against one symbol for which there is no definition.
    fn unmet_relocations(&self, object: ObjectId, symbol: u32) -> Vec<Relocations> {
        let kinds = self.symbol(object, symbol).into_iter().flat_map(|symbol| symbol.relocations.kinds());
        let references = kinds.filter_map(|kind| self.reference(object, symbol, kind));
        references
            .filter(|&reference| self.first_definition(reference).is_none() && !self.is_assumed(reference))
            .map(|reference| reference.kind)
            .collect()
    }

    fn is_assumed(&self, reference: Reference) -> bool {
        let name = reference.name.bytes;
        let object = &self[reference.object];
        let is_drivers = || {
            let driver = &knowledge::cuda().driver;
            let version = object.image.file.versions.at(reference.symbol.version_index());
            let library = version.and_then(|version| version.file.as_deref());
            driver.provides_symbol(name) && library.is_none_or(|library| driver.provides_library(library))
        };
        let settings = &self.system.settings;
        let assumes_python =
            settings.assume_python || settings.supply.as_ref().is_some_and(|supply| supply.is_other_python);
        (object.assumes_driver && is_drivers())
            || (assumes_python && crate::text::is_python_api(name))
            || (settings.supply.is_some() && self.may_be_supplied(reference))
    }

    /// Whether a library of the system, whose own file is not at hand, may define a symbol.
    fn may_be_supplied(&self, reference: Reference) -> bool {
        let object = &self[reference.object];
        let version = object.image.file.versions.at(reference.symbol.version_index());
        // The C and C++ runtimes give every symbol a version, so one without is none of theirs.
        let may_hold = |(name, provider): (&OsString, ObjectId)| {
            let name = name.to_string_lossy();
            self[provider].image.is_stand_in && !knowledge::is_runtime(&name)
        };
        match version.and_then(|version| version.file.as_ref()) {
            _ if object.image.is_stand_in => true,
            Some(library) => self.named(library).is_none_or(|provider| self[provider].image.is_stand_in),
            None => {
                self.dependencies(reference.object).any(may_hold)
                    || self.closure(reference.object).into_iter().any(|other| self[other].assumes_library)
            }
        }
    }

    fn find_suppliers(&self, object: ObjectId) -> Suppliers {
        let mut files = Vec::new();
        let mut unmet = Vec::new();
        let imports = self[object].image.file.symbols().into_iter().flat_map(|symbols| symbols.imports());
        for (index, symbol, name) in imports.filter(|(_, symbol, _)| symbol.bind != elf::STB_WEAK) {
            // A call is the strictest reference: what satisfies it satisfies the other kinds.
            let kind = if symbol.relocations.has(Relocations::COPY) { Relocations::COPY } else { Relocations::CALL };
            match self
                .first_definition(Reference { object, symbol, name, kind })
                .map(|(provider, _)| self[provider].image.id())
            {
                Some(file) if files.contains(&file) => {}
                Some(file) => files.push(file),
                None => unmet.push(index),
            }
        }
        // The loader relocates data before calls, so this is close to the order in which it would complain.
        unmet.sort_by_key(|&index| {
            (self.symbol(object, index).is_some_and(|symbol| symbol.relocations == Relocations::CALL), index)
        });
        Suppliers { files, unmet }
    }
}

/// An unversioned reference takes an unversioned definition or the oldest version, and failing that
/// the default version if there is exactly one.
fn unversioned_choice<'a>(candidates: impl Iterator<Item = &'a Symbol>) -> Option<&'a Symbol> {
    let mut default = None;
    let mut defaults = 0;
    for symbol in candidates {
        if symbol.version_index() <= 2 {
            return Some(symbol);
        }
        if !symbol.has_hidden_version() {
            default = default.or(Some(symbol));
            defaults += 1;
        }
    }
    if defaults == 1 { default } else { None }
}
