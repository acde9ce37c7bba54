//! The fault of a file whose version needs are above a limit, wherever that comes from.

use std::cmp::Reverse;

use super::RULE;
use crate::checks::{Cause, Context, Fault, Harm, missing_version, undefined_symbol};
use crate::elf::ElfFile;
use crate::python::Native;
use crate::text;

/// `excess` holds the versions of one series that are above the limit, the newest first.
pub(super) fn fault(
    context: &Context,
    native: &Native,
    file: &ElfFile,
    excess: &[&str],
    limit: Ceiling,
) -> Option<Fault> {
    let newest = excess.first()?;
    let symbols = file.symbols().ok()?;
    let responsible = symbols.imports().filter_map(|(_, symbol, _)| {
        let version = &file.versions.at(symbol.version_index())?.name;
        Some((excess.iter().position(|above| above == version)?, symbols.text(symbol).into_owned()))
    });
    let mut responsible: Vec<_> = responsible.collect();
    responsible.sort();
    let names: Vec<String> = responsible.into_iter().map(|(_, name)| name).collect();
    let reason = if names.is_empty() { String::new() } else { format!(", for {}", undefined_symbol::in_words(&names)) };
    let user = context.describe(&native.location);
    let needed = missing_version::in_words(newest);
    let cause = Cause::Limit(series(newest).to_owned(), context.identity(&native.location));
    let mut fault =
        Fault::new(&RULE, limit.harm, cause, format!("{user} needs {needed}, above {}{reason}", limit.words));
    if names.len() > 1 {
        let readable: Vec<String> = names.iter().map(|name| text::demangled(name)).collect();
        fault = fault.detail(format!("Above the limit: {}.", text::list(&readable, 8)));
    }
    Some(fault.naming([&native.location]).symbols(names))
}

pub(super) struct Ceiling {
    pub words: String,
    pub harm: Harm,
}

/// `GLIBC_` for `GLIBC_2.17`.
pub(super) fn series(version: &str) -> &str {
    version.find('_').map_or(version, |end| &version[..=end])
}

/// The needs to which `above` gives a rank, the highest first.
pub(super) fn ranked<'f, T: Ord>(
    needs: impl Iterator<Item = &'f str>,
    above: impl Fn(&str) -> Option<T>,
) -> Vec<&'f str> {
    let mut excess: Vec<_> = needs.filter_map(|name| Some(Reverse((above(name)?, name)))).collect();
    excess.sort();
    excess.into_iter().map(|Reverse((_, name))| name).collect()
}
