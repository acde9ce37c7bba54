//! The text formats of packaging: METADATA, WHEEL, RECORD and tags.
//!
//! A damaged line is passed over, so that the rest of the file still counts.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::Interpreter;
use crate::knowledge::Version;

/// A distribution's name in the form that installers compare.
pub fn normalized(name: &str) -> String {
    let parts: Vec<&str> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_lowercase()
}

/// The values of a header, in a file shaped like an e-mail message.
pub fn headers<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let fields = text.trim_start().lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
    fields.filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

/// Hands `each` the path, hash and size of every line of a RECORD.
pub fn record(text: &str, mut each: impl FnMut(&str, &str, Option<u64>)) {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut row = csv::StringRecord::new();
    while reader.read_record(&mut row).unwrap_or(false) {
        let field = |index| row.get(index).unwrap_or_default().trim();
        each(field(0), field(1), field(2).parse().ok());
    }
}

/// A hexadecimal SHA-256 as a RECORD spells it.
pub fn record_hash(hex: &str) -> Option<String> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    let bytes: Vec<u8> = (0..64).step_by(2).map(byte).collect::<Option<_>>()?;
    Some(format!("sha256={}", URL_SAFE_NO_PAD.encode(bytes)))
}

/// The place of a wheel's tag in `packaging.tags.sys_tags()`. The greater of two is the one that pip takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TagRank {
    /// Every tag with a platform comes before every `any`.
    has_platform: bool,
    language: (u64, u64),
    pub platform: u64,
}

/// How well a wheel tag such as `cp311-abi3-manylinux_2_28_x86_64` suits an interpreter; `None` if it does not. With
/// `glibc`, a wheel for a newer one does not suit.
pub fn tag_rank(tag: &str, python: &Interpreter, glibc: Option<&Version>) -> Option<TagRank> {
    let (implementations, rest) = tag.split_once('-')?;
    let (abis, platforms) = rest.split_once('-')?;
    let mut language = None;
    for implementation in implementations.split('.') {
        for abi in abis.split('.') {
            language = language.max(language_rank(implementation, abi, python));
        }
    }
    let platform = platforms.split('.').filter_map(|platform| platform_rank(platform, python, glibc)).max()?;
    Some(TagRank { has_platform: platform > 0, language: language?, platform })
}

/// For CPython 3.11 the order is cp311-cp311, cp311-abi3, cp311-none, cp310-abi3 and older, py311, py3, py310 and older.
fn language_rank(implementation: &str, abi: &str, python: &Interpreter) -> Option<(u64, u64)> {
    let (major, minor) = python.version;
    let is_own = implementation == format!("{}{major}{minor}", if python.is_pypy { "pp" } else { "cp" });
    let oldest = |lead: &str| implementation.strip_prefix(lead)?.parse::<u64>().ok().filter(|&oldest| oldest <= minor);
    match abi {
        "none" if is_own => Some((1, 2 * minor)),
        "none" if implementation == "py3" => Some((0, 2 * minor)),
        "none" => Some((0, 2 * oldest("py3")? + 1)),
        "abi3" if python.is_pypy || python.is_free_threaded => None,
        "abi3t" if python.is_pypy || minor < 15 => None,
        "abi3" | "abi3t" => Some((1, 2 * oldest("cp3")? + 1)),
        _ => {
            // A debug build also takes the wheels of a release build, but not the other way round.
            let is_for_debug = !python.is_pypy && abi.contains('d');
            let suits = abi.contains('t') == python.is_free_threaded && (!is_for_debug || is_debug(python));
            (is_own && suits).then_some((2, u64::from(is_for_debug)))
        }
    }
}

/// Whether the interpreter's own extensions end like `.cpython-311d-x86_64-linux-gnu.so`.
fn is_debug(python: &Interpreter) -> bool {
    python.suffixes.first().and_then(|suffix| suffix.split('-').nth(1)).is_some_and(|abi| abi.contains('d'))
}

fn platform_rank(platform: &str, python: &Interpreter, glibc: Option<&Version>) -> Option<u64> {
    if platform == "any" {
        return Some(0);
    }
    let system = platform.strip_suffix(&format!("_{}", python.platform))?;
    let minor = match system {
        "linux" => return Some(1),
        _ if python.is_musl => {
            return system.strip_prefix("musllinux_1_")?.parse::<u32>().ok().map(|minor| u64::from(minor) + 2);
        }
        "manylinux1" => 5,
        "manylinux2010" => 12,
        "manylinux2014" => 17,
        _ => system.strip_prefix("manylinux_2_")?.parse().ok()?,
    };
    glibc.is_none_or(|glibc| minor <= glibc.minor()).then_some(minor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_may_quote_paths_and_lack_fields() {
        let mut rows = Vec::new();
        record("\"a,b.so\",sha256=x,12\n\nc.py\nd.so,,huge\n", |path, hash, size| {
            rows.push((path.to_owned(), hash.to_owned(), size))
        });
        assert_eq!(
            rows,
            [
                ("a,b.so".into(), "sha256=x".into(), Some(12)),
                ("c.py".into(), String::new(), None),
                ("d.so".into(), String::new(), None)
            ]
        );
    }
}
