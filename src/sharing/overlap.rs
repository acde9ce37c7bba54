//! The names that two files both export.

use rayon::prelude::*;

use crate::elf::{ElfFile, LOOKUPS_FOR_THREAD, Name, Symbol, Symbols};
use crate::knowledge;

/// Files with fewer names in common are not taken for copies of one library.
pub const LEAST_SHARED: usize = 3;

/// Each is a list of indexes into the symbols of the first file. What `rules/` tolerates is left out.
#[derive(Default)]
pub struct Overlap {
    /// Its strong definitions that the other has too. Weak ones are inline functions, which are meant to be merged.
    pub shared: Vec<u32>,
    /// Its unique variables that have another size in the other.
    pub resized: Vec<u32>,
}

impl Overlap {
    pub(super) fn of(own: &ElfFile, other: &ElfFile) -> Self {
        let (Ok(own), Ok(other)) = (own.symbols(), other.symbols()) else { return Self::default() };
        let counts = |&index: &u32| !knowledge::copies().tolerated.has_symbol(own.name(&own.all()[index as usize]));
        let is_resized = |(_, symbol): &(u32, &Symbol)| {
            let theirs = other.export(Name::new(own.name(symbol)));
            theirs.is_some_and(|theirs| theirs.is_unique() && theirs.size != symbol.size)
        };
        let resized = other.unique().next().map(|_| own.unique().filter(is_resized)).into_iter().flatten();
        Self {
            shared: own.strong_in_both(other).into_par_iter().with_min_len(LOOKUPS_FOR_THREAD).filter(counts).collect(),
            resized: resized.map(|(index, _)| index).filter(counts).collect(),
        }
    }
}

/// The variables of a file that the loader merges across the process, even between local scopes.
pub fn unique_variables(symbols: &Symbols) -> impl Iterator<Item = &Symbol> {
    let variables = symbols.unique().map(|(_, symbol)| symbol);
    variables.filter(|symbol| !knowledge::copies().tolerated.has_symbol(symbols.name(symbol)))
}
