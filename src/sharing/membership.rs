//! Which registries a file uses, and how it reaches them.

use memchr::memmem::Finder;

use super::is_word;
use crate::elf::ElfFile;
use crate::knowledge::{self, Registry, Table};
use crate::text;

/// No id is longer.
const LONGEST_ID: usize = 160;

pub struct Membership {
    pub registry: &'static Registry,
    pub route: Route,
}

pub enum Route {
    /// It looks the registry up under this name.
    Id(String),
    /// It calls this function, which it may define itself.
    Symbol(String),
}

pub(super) fn read(file: &ElfFile) -> Vec<Membership> {
    let registries = &knowledge::registries().registries;
    let imports = matching_imports(file);
    let route = |registry: &Registry| match &registry.table {
        Table::Id { imports, sign, patterns } if imports.iter().all(|name| file.imports(name)) => {
            id(file, sign, patterns).map(Route::Id)
        }
        Table::Id { .. } => None,
        Table::Symbol { entries } => {
            let imported = || imports.iter().find(|name| entries.iter().any(|entry| text::matches(entry, name)));
            let exact = entries.iter().find(|entry| file.defines(entry) || file.imports(entry));
            exact.or_else(imported).cloned().map(Route::Symbol)
        }
    };
    registries.iter().filter_map(|registry| Some(Membership { registry, route: route(registry)? })).collect()
}

/// The imports that start like an entry with a wildcard. One pass serves all registries.
fn matching_imports(file: &ElfFile) -> Vec<String> {
    let Ok(symbols) = file.symbols() else { return Vec::new() };
    let entries = knowledge::registries().registries.iter().flat_map(|registry| match &registry.table {
        Table::Symbol { entries } => entries.as_slice(),
        Table::Id { .. } => &[],
    });
    let heads: Vec<&str> = entries.filter_map(|entry| Some(entry.split_once('*')?.0)).collect();
    let starts_like =
        |name: &[u8]| name.starts_with(b"_ZN") && heads.iter().any(|head| name.starts_with(head.as_bytes()));
    let matching = symbols.imports().filter(|(_, _, name)| starts_like(name.bytes));
    matching.map(|(_, symbol, _)| symbols.text(symbol).into_owned()).collect()
}

fn id(file: &ElfFile, sign: &str, patterns: &[String]) -> Option<String> {
    let finder = Finder::new(sign);
    file.find_in_strings(".rodata", |_, piece| {
        finder.find_iter(piece).find_map(|at| {
            let length = |bytes: &mut dyn Iterator<Item = &u8>| {
                bytes.take(LONGEST_ID).take_while(|&&byte| is_word(byte)).count()
            };
            let start = at - length(&mut piece[..at].iter().rev());
            let end = at + length(&mut piece[at..].iter());
            if piece.get(end) != Some(&0) {
                return None;
            }
            // Other data may end in bytes that look like letters, so the id can start inside the word. After an
            // underscore it would be the tail of another id.
            let starts = (start..=at).filter(|&from| from == start || piece[from - 1] != b'_');
            let mut endings = starts.filter_map(|from| str::from_utf8(&piece[from..end]).ok());
            endings.find(|ending| patterns.iter().any(|pattern| text::matches(pattern, ending))).map(str::to_owned)
        })
    })
}
