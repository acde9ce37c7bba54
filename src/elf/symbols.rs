//! The dynamic symbols: what a file defines, and what it takes from others.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, OnceLock};

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, Sym};
use object::{Endianness, U16};
use rayon::prelude::*;

use super::hash::HashTable;
use super::namesakes::Namesakes;
use super::relocations::{self, GnuRelocation, MOST_SYMBOLS, Relocations};
use super::{Defect, ElfFile, Name, string_at};

const WHAT: &str = "symbol table";
/// Fewer lookups than this are not worth another thread.
pub const LOOKUPS_FOR_THREAD: usize = 2048;

pub struct Symbol {
    pub value: u64,
    pub size: u32,
    name: u32,
    /// The entry in the version table, or 1 (unversioned) when there is no table.
    version: u16,
    section: elf::SymbolSection,
    pub bind: elf::SymbolBind,
    pub kind: elf::SymbolType,
    pub visibility: elf::SymbolVisibility,
    pub relocations: Relocations,
}

impl Symbol {
    pub fn is_defined(&self) -> bool {
        self.section != elf::SHN_UNDEF
    }

    pub fn is_absolute(&self) -> bool {
        self.section == elf::SHN_ABS
    }

    /// Whether it is kept from other objects, so that a relocation needs no lookup.
    pub fn is_local(&self) -> bool {
        self.bind == elf::STB_LOCAL || [elf::STV_HIDDEN, elf::STV_INTERNAL].contains(&self.visibility)
    }

    /// Whether it is an export that was not meant to be merged with others, as an inline function is.
    pub fn is_strong(&self) -> bool {
        self.bind == elf::STB_GLOBAL && self.size > 0 && self.is_defined() && !self.is_local()
    }

    pub fn is_unique(&self) -> bool {
        self.bind == elf::STB_GNU_UNIQUE && self.is_defined() && !self.is_local()
    }

    pub fn is_variable(&self) -> bool {
        self.kind == elf::STT_OBJECT
    }

    pub fn version_index(&self) -> u16 {
        self.version & 0x7fff
    }

    /// Whether its version is one that only an explicit request gets: `name@V`, not `name@@V`.
    pub fn has_hidden_version(&self) -> bool {
        self.version & 0x8000 != 0
    }
}

pub struct Symbols {
    strings: Arc<Vec<u8>>,
    table: Vec<Symbol>,
    hash: HashTable,
    /// The hash, index and name length of each symbol that another object must supply, sorted.
    imports: Vec<(u32, u32, u32)>,
    /// The symbols whose thread-local block a relocation wants placed. Index 0 is the file's own block.
    pub static_tls: Vec<u32>,
    unique: Vec<u32>,
    pub strong_count: usize,
    namesakes: OnceLock<Namesakes>,
    pub gnu_relocation: Option<GnuRelocation>,
}

impl Symbols {
    pub fn all(&self) -> &[Symbol] {
        &self.table
    }

    pub fn name(&self, symbol: &Symbol) -> &[u8] {
        string_at(&self.strings, symbol.name.into()).unwrap_or_default()
    }

    pub fn text(&self, symbol: &Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.name(symbol))
    }

    /// The symbols of a name that the hash table holds.
    pub fn hashed(&self, name: Name) -> impl Iterator<Item = &Symbol> {
        self.hash.candidates(name).filter_map(move |index| self.if_named(index, name))
    }

    pub fn export(&self, name: Name) -> Option<&Symbol> {
        self.hashed(name).find(|symbol| symbol.is_defined() && !symbol.is_local())
    }

    pub fn exports(&self) -> impl Iterator<Item = &Symbol> {
        self.table.iter().filter(|symbol| symbol.is_defined() && !symbol.is_local())
    }

    /// The exports whose names start with a prefix.
    pub fn exports_starting<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Symbol> {
        self.exports().filter(|symbol| self.starts_with(symbol, prefix.as_bytes()))
    }

    /// The exports that may be overloads of a mangled name, or the same function under another C++ ABI.
    pub fn namesakes(&self, name: &str) -> impl Iterator<Item = &Symbol> {
        let index = self.namesakes.get_or_init(|| {
            let exports = (0..).zip(&self.table).filter(|(_, symbol)| symbol.is_defined() && !symbol.is_local());
            Namesakes::of(exports.map(|(index, symbol)| (index, self.name(symbol))))
        });
        index.candidates(name.as_bytes()).map(|index| &self.table[index as usize])
    }

    pub fn starts_with(&self, symbol: &Symbol, prefix: &[u8]) -> bool {
        self.strings.get(symbol.name as usize..).is_some_and(|name| name.starts_with(prefix))
    }

    /// The relocated symbols that another object must supply, with their indexes.
    pub fn imports(&self) -> impl Iterator<Item = (u32, &Symbol, Name<'_>)> {
        self.imports.iter().map(|&(hash, index, length)| {
            let symbol = &self.table[index as usize];
            (index, symbol, Name { bytes: &self.strings[symbol.name as usize..][..length as usize], hash })
        })
    }

    pub fn imports_named(&self, name: Name) -> impl Iterator<Item = &Symbol> {
        let same_hash = self.imports[self.imports.partition_point(|entry| entry.0 < name.hash)..].iter();
        same_hash.take_while(move |entry| entry.0 == name.hash).filter_map(move |entry| self.if_named(entry.1, name))
    }

    /// The symbols of a name that a relocation names, defined or not.
    pub fn references(&self, name: Name) -> impl Iterator<Item = &Symbol> {
        let own = self.hashed(name).filter(|symbol| !symbol.relocations.is_empty() && !is_import(symbol));
        self.imports_named(name).chain(own)
    }

    /// The `STB_GNU_UNIQUE` definitions, with their indexes.
    pub fn unique(&self) -> impl Iterator<Item = (u32, &Symbol)> {
        self.unique.iter().map(|&index| (index, &self.table[index as usize]))
    }

    /// For each strong definition, a hash of its name that is the same in every file.
    pub fn strong_hashes(&self) -> impl Iterator<Item = u32> {
        (0..self.table.len() as u32).filter_map(|index| self.strong_hash(index))
    }

    fn strong_hash(&self, index: u32) -> Option<u32> {
        let symbol = self.table.get(index as usize).filter(|symbol| symbol.is_strong())?;
        Some(self.hash.stored(index).unwrap_or_else(|| Name::new(self.name(symbol)).hash & !1))
    }

    /// The indexes of its strong definitions that another file has too. It takes the time of the smaller table.
    pub fn strong_in_both(&self, other: &Self) -> Vec<u32> {
        let is_smaller = self.table.len() <= other.table.len();
        let (smaller, larger) = if is_smaller { (self, other) } else { (other, self) };
        let in_both = |index: u32| {
            smaller.strong_hash(index).filter(|&hash| larger.hash.may_hold(hash))?;
            let name = Name::new(smaller.name(&smaller.table[index as usize]));
            let is_match = |&index: &u32| larger.if_named(index, name).is_some_and(Symbol::is_strong);
            larger.hash.candidates(name).find(is_match).map(|theirs| if is_smaller { index } else { theirs })
        };
        (0..smaller.table.len() as u32).into_par_iter().with_min_len(LOOKUPS_FOR_THREAD).filter_map(in_both).collect()
    }

    /// Whether the name of one of its strong definitions may be in another file's hash table, as any kind of symbol.
    pub fn has_strong_in(&self, other: &Self) -> bool {
        if self.table.len() <= other.table.len() {
            return self.strong_hashes().any(|hash| other.hash.may_hold(hash));
        }
        let mut offered = other.table.iter().filter(|symbol| symbol.is_defined() || symbol.value != 0);
        offered.any(|symbol| self.hashed(Name::new(other.name(symbol))).any(Symbol::is_strong))
    }

    /// A number that is equal for files that export the same names.
    pub fn export_digest(&self) -> u64 {
        fn digest(value: impl Hash) -> u64 {
            rustc_hash::FxBuildHasher.hash_one(value)
        }
        match &self.hash {
            // A stored hash lacks the bit that tells `api_v1` from `api_v2`, so it serves only where names would be slow.
            HashTable::Gnu { hashes, .. } if hashes.len() > 4096 => {
                hashes.iter().map(|hash| digest(hash >> 1)).fold(0, u64::wrapping_add)
            }
            _ => self.exports().map(|symbol| digest(self.name(symbol))).fold(0, u64::wrapping_add),
        }
    }

    fn if_named(&self, index: u32, name: Name) -> Option<&Symbol> {
        let symbol = self.table.get(index as usize)?;
        let rest = self.strings.get(symbol.name as usize..)?.strip_prefix(name.bytes)?;
        (rest.first() == Some(&0)).then_some(symbol)
    }
}

fn is_import(symbol: &Symbol) -> bool {
    !symbol.relocations.is_empty()
        && !symbol.is_local()
        && (!symbol.is_defined() || symbol.relocations.has(Relocations::COPY))
}

pub(super) fn read(file: &ElfFile) -> Result<Symbols, Defect> {
    if file.platform.is_64_bit {
        read_as::<FileHeader64<Endianness>>(file)
    } else {
        read_as::<FileHeader32<Endianness>>(file)
    }
}

fn read_as<Elf: FileHeader<Endian = Endianness>>(file: &ElfFile) -> Result<Symbols, Defect> {
    let endian = file.layout.endian;
    let tables = &file.dynamic.tables;
    let mut mapped = file.layout.open(&file.content)?;
    let hash = HashTable::read(&mut mapped, tables, file.platform.is_64_bit)?;
    let (relocations, gnu_relocation) = relocations::read::<Elf>(&mut mapped, file)?;
    let count = hash.symbol_count().max(relocations.len() as u64);
    let address = tables.get(elf::DT_SYMTAB).unwrap_or(u64::MAX);
    if count > 0 && count * size_of::<Elf::Sym>() as u64 > mapped.locate(WHAT, address)?.1 {
        return Err(Defect::Malformed(WHAT));
    }
    if count > MOST_SYMBOLS as u64 {
        return Err(Defect::TooLarge(WHAT));
    }
    let mut table = Vec::with_capacity(count as usize);
    let mut kinds = relocations.into_iter();
    mapped.records(WHAT, address, count, |batch: &[Elf::Sym]| {
        table.extend(batch.iter().map(|raw| Symbol {
            value: raw.st_value(endian).into(),
            size: u32::try_from(raw.st_size(endian).into()).unwrap_or(u32::MAX),
            name: raw.st_name(endian),
            version: 1,
            section: raw.st_shndx(endian),
            bind: raw.st_bind(),
            kind: raw.st_type(),
            visibility: raw.st_visibility(),
            relocations: kinds.next().unwrap_or_default(),
        }));
    })?;
    mapped.reserve(WHAT, size_of_val(table.as_slice()) as u64)?;
    if let Some(address) = tables.get(elf::DT_VERSYM) {
        let mut symbols = table.iter_mut();
        mapped.records("symbol version table", address, count, |batch: &[U16<Endianness>]| {
            batch.iter().zip(&mut symbols).for_each(|(entry, symbol)| symbol.version = entry.get(endian));
        })?;
    }

    let mut imports = Vec::new();
    let mut static_tls = Vec::new();
    let mut name_bytes = 0;
    let mut unique = Vec::new();
    let mut strong_count = 0;
    for (symbol, index) in table.iter().zip(0..) {
        strong_count += usize::from(symbol.is_strong());
        if symbol.is_unique() {
            unique.push(index);
        }
        if is_import(symbol) {
            let name = string_at(&file.strings, symbol.name.into()).ok_or(Defect::Malformed(WHAT))?;
            // Names may share their tails, but not so much that hashing them becomes quadratic.
            name_bytes += name.len();
            if name_bytes > 16 * file.strings.len() {
                return Err(Defect::TooLarge(WHAT));
            }
            imports.push((Name::new(name).hash, index, name.len() as u32));
        }
        if symbol.relocations.has(Relocations::STATIC_TLS) || symbol.relocations.has(Relocations::TLS_DESCRIPTOR) {
            static_tls.push(index);
        }
    }
    imports.sort_unstable();
    Ok(Symbols {
        strings: file.strings.clone(),
        table,
        hash,
        imports,
        static_tls,
        unique,
        strong_count,
        namesakes: OnceLock::new(),
        gnu_relocation,
    })
}
