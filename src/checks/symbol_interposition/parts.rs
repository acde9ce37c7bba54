//! Tells the libraries inside one file apart, by the names of their symbols.

use std::collections::BTreeMap;

use crate::knowledge;

pub(super) type Names<'p> = indexmap::IndexSet<&'p [u8], rustc_hash::FxBuildHasher>;

/// The names of one library. A file may hold several, and code of its own.
pub(super) struct Part<'p> {
    pub library: String,
    pub is_known: bool,
    pub captured: Vec<&'p [u8]>,
    pub kept: Vec<&'p [u8]>,
}

impl<'p> Part<'p> {
    /// The largest part that is split. `whole` is the name of the displaced file, if that is all one library.
    pub fn of(captured: Names<'p>, kept: Names<'p>, whole: Option<String>) -> Option<Self> {
        let mut parts: BTreeMap<&[u8], Self> = BTreeMap::new();
        for &name in &captured {
            let (family, is_known) = family(name);
            let library = || match String::from_utf8_lossy(family) {
                family if is_known => family.into_owned(),
                family => format!("`{family}` code"),
            };
            let new = || Self { library: library(), is_known, captured: Vec::new(), kept: Vec::new() };
            parts.entry(family).or_insert_with(new).captured.push(name);
        }
        if let Some(file) = whole {
            let largest = parts.into_values().max_by_key(|part| part.captured.len())?;
            let library = if largest.is_known { largest.library } else { file };
            return Some(Self { library, captured: Vec::from_iter(captured), kept: Vec::from_iter(kept), ..largest });
        }
        for name in kept {
            parts.get_mut(family(name).0).into_iter().for_each(|part| part.kept.push(name));
        }
        parts.into_values().filter(|part| !part.kept.is_empty()).max_by_key(|part| part.captured.len())
    }
}

/// The library that a symbol belongs to if that is known; or else its outermost namespace, or its first word.
fn family(symbol: &[u8]) -> (&[u8], bool) {
    if let Some(library) = knowledge::copies().library_of(symbol) {
        return (library.as_bytes(), true);
    }
    let after = |bytes: &[u8], is_skipped: fn(&u8) -> bool| bytes.iter().take_while(|byte| is_skipped(byte)).count();
    let mut name = symbol;
    if let Some(mangled) = symbol.strip_prefix(b"_Z") {
        let start = &mangled[after(mangled, u8::is_ascii_uppercase)..];
        let (length, rest) = start.split_at(after(start, u8::is_ascii_digit));
        let length = str::from_utf8(length).ok().and_then(|length| length.parse().ok());
        name = length.and_then(|length: usize| rest.get(..length)).unwrap_or(symbol);
        if mangled.starts_with(b"N") {
            return (name, false);
        }
    }
    // A word is what comes before an underscore, or before a capital that follows a small letter.
    let name = &name[after(name, |byte| *byte == b'_')..];
    let is_end = |pair: &[u8]| pair[1] == b'_' || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    (&name[..name.windows(2).position(is_end).map_or(name.len(), |at| at + 1)], false)
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn a_name_gives_its_library_its_namespace_or_its_first_word() {
        for (symbol, expected) in [
            ("inflateReset2", "zlib"),
            ("_ZNK4llvm5Twine3strEv", "LLVM"),
            ("_ZNK9my_solver4Node4sizeEv", "my_solver"),
            ("_Z10codec_openv", "codec"),
            ("_codec_open", "codec"),
            ("glfwInit", "glfw"),
            ("_Z99", "Z99"),
            ("", ""),
        ] {
            assert_eq!(family(symbol.as_bytes()).0, expected.as_bytes(), "{symbol}");
        }
    }
}
