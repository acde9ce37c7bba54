//! The C++ types that a module binds to Python, as far as its file shows. A type is keyed by its `typeid` name.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use rustc_hash::FxHashSet;

use super::is_word;
use crate::elf::ElfFile;
use crate::knowledge::Types;

/// Shorter names turn up in any data.
const SHORTEST_NAME: usize = 3;

/// Every type that the file names. Instances of templates are left out, since their Python names cannot be told.
pub(super) fn named(facts: &Types, file: &ElfFile) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    file.find_in_strings(".rodata", |_, piece| {
        let mut start = 0;
        for end in memchr::memchr_iter(0, piece) {
            let string = &piece[std::mem::replace(&mut start, end + 1)..end];
            if string.len() <= SHORTEST_NAME {
                continue;
            }
            // Other data may lie right before a name.
            let word = &string[string.iter().rposition(|&byte| !is_word(byte)).map_or(0, |at| at + 1)..];
            if !matches!(word.first(), Some(b'1'..=b'9' | b'N')) {
                continue;
            }
            let Ok(word) = str::from_utf8(word) else { continue };
            if parts(word).is_some_and(|parts| !parts.iter().any(|part| facts.except.iter().any(|own| own == part))) {
                names.insert(word.to_owned());
            }
        }
        None::<()>
    });
    names
}

/// The namespaces and the name in a `typeid` name such as `8ObjSense` or `N8fasttext4ArgsE`.
fn parts(name: &str) -> Option<Vec<&str>> {
    let nested = name.strip_prefix('N').and_then(|inner| inner.strip_suffix('E'));
    let mut rest = nested.unwrap_or(name);
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let (length, tail) = rest.split_at(rest.find(|character: char| !character.is_ascii_digit())?);
        let (part, tail) = tail.split_at_checked(length.parse().ok()?)?;
        parts.push(part);
        rest = tail;
    }
    (parts.last()?.len() >= SHORTEST_NAME && nested.is_some() == (parts.len() > 1)).then_some(parts)
}

/// Those of a file's types that it may bind for all modules.
pub(super) fn bound(facts: &Types, file: &ElfFile, types: &[String]) -> Vec<String> {
    if facts.marker.as_ref().is_some_and(|marker| !file.has_string(marker)) {
        return Vec::new();
    }
    if let Some(signs) = &facts.symtab {
        let names = file.static_names(std::slice::from_ref(&signs.scope));
        if names.iter().any(|name| name.contains(&signs.local)) {
            return Vec::new();
        }
        if !names.is_empty() {
            let [start, method] = &signs.bound;
            let classes = names.iter().filter(|name| name.contains(method));
            let classes: BTreeSet<&str> = classes.filter_map(|name| name.strip_prefix(start.as_str())).collect();
            let is_bound =
                |name: &&String| classes.range(name.as_str()..).next().is_some_and(|class| class.starts_with(*name));
            return types.iter().filter(is_bound).cloned().collect();
        }
    }
    with_python_name(file, types)
}

/// The types whose own name is also a C string. The linker may have made it the tail of a longer one.
fn with_python_name(file: &ElfFile, types: &[String]) -> Vec<String> {
    let names = types.iter().map(|name| format!("{}\0", parts(name).and_then(|mut parts| parts.pop()).unwrap_or(name)));
    let Ok(finder) = AhoCorasick::new(names) else { return Vec::new() };
    let mut spelled = FxHashSet::default();
    file.find_in_strings(".rodata", |_, piece| {
        // After a digit it is part of a mangled name, and after a colon of a qualified one.
        let is_plain = |at: usize| !matches!(piece[..at].last(), Some(b'0'..=b'9' | b':'));
        let found = finder.find_overlapping_iter(piece).filter(|found| is_plain(found.start()));
        spelled.extend(found.map(|found| found.pattern().as_usize()));
        None::<()>
    });
    types.iter().enumerate().filter(|(index, _)| spelled.contains(index)).map(|(_, name)| name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::parts;

    #[test]
    fn only_plain_and_nested_names_are_types() {
        assert_eq!(parts("8ObjSense").unwrap(), ["ObjSense"]);
        assert_eq!(parts("N8fasttext4ArgsE").unwrap(), ["fasttext", "Args"]);
        for other in ["NSt6locale5facetE", "N3foo3BarIiEE", "9ObjSense", "3foo3bar", "N3fooE", "1A", "NE", "12345", ""]
        {
            assert_eq!(parts(other), None, "{other}");
        }
    }
}
