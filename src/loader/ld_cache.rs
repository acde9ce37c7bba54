//! `ld.so.cache`, in the old, the new and the combined format.
//!
//! The loader treats a damaged cache as no cache, and so does this reader.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::hwcaps::{Hwcaps, Subfolders};
use crate::files::{self, Files, Gap, LARGEST_TEXT, LONGEST_PATH, Node};

const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";
const NEW_MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const EXTENSION_MAGIC: usize = 0xeaa4_2174;
const HWCAPS_SECTION: usize = 1;
/// The upper half of an entry's capability word when the lower half indexes `glibc-hwcaps` names.
const HWCAPS_MARK: usize = 1 << 30;
const ISA_LEVEL_BITS: usize = 0x3ff;

#[derive(Default)]
pub struct LdCache {
    bytes: Vec<u8>,
    entries: Vec<CacheRecord>,
}

/// Strings are offsets into the cache's bytes.
struct CacheRecord {
    flags: usize,
    name: usize,
    path: usize,
    /// Its name under `glibc-hwcaps`, or else the bits of the legacy subfolders that it lies in.
    subfolder: Option<usize>,
    legacy_bits: u64,
}

impl LdCache {
    /// A cache that is absent, or is no regular file, is an empty one.
    pub fn read(files: &Files) -> Result<Self, Gap> {
        let path = Path::new("/etc/ld.so.cache");
        let Some((_, Node::File(content))) = files.optional_node(path)? else { return Ok(Self::default()) };
        content.read_all(LARGEST_TEXT).map(Self::parse).map_err(|error| Gap::new(path, files::cause(&error)))
    }

    pub fn parse(bytes: Vec<u8>) -> Self {
        Self { entries: entries(&bytes).unwrap_or_default(), bytes }
    }

    /// The one answer for a name, among the entries with these flags.
    pub fn find(&self, name: &OsStr, flags: usize, hwcaps: &Hwcaps) -> Option<&Path> {
        let wanted = [name.as_bytes(), b"\0"].concat();
        let is_named = |entry: &&CacheRecord| {
            entry.flags == flags && self.bytes.get(entry.name..).is_some_and(|at| at.starts_with(&wanted))
        };
        // Of entries with one rank the first counts, and ldconfig has put the most particular first.
        let best = |Subfolders { levels, legacy_bits, .. }: &Subfolders| {
            let rank = |entry: &CacheRecord| match entry.subfolder {
                Some(at) => levels.iter().position(|name| self.string(at) == Some(name.as_ref())),
                None => (entry.legacy_bits & !legacy_bits == 0).then_some(levels.len()),
            };
            let ranked = self.entries.iter().filter(is_named).filter_map(|entry| Some((rank(entry)?, entry)));
            ranked.min_by_key(|(rank, _)| *rank)
        };
        self.string(best(&hwcaps.sure).or_else(|| best(&hwcaps.possible))?.1.path).map(Path::new)
    }

    /// The first name that starts with `lead`, among the entries with these flags.
    pub fn name_starting(&self, lead: &str, flags: usize) -> Option<&OsStr> {
        let starts =
            |entry: &&CacheRecord| self.bytes.get(entry.name..).is_some_and(|at| at.starts_with(lead.as_bytes()));
        self.string(self.entries.iter().filter(|entry| entry.flags == flags).find(starts)?.name)
    }

    fn string(&self, at: usize) -> Option<&OsStr> {
        let rest = self.bytes.get(at..)?;
        Some(OsStr::from_bytes(&rest[..memchr::memchr(0, rest).filter(|&end| end <= LONGEST_PATH)?]))
    }
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn entries(bytes: &[u8]) -> Option<Vec<CacheRecord>> {
    if !bytes.starts_with(OLD_MAGIC) {
        return new_entries(bytes, 0);
    }
    let strings = 16 + 12 * word(bytes, 12)?;
    let old = bytes.get(16..strings)?.chunks_exact(12).map(|entry| {
        Some(CacheRecord {
            flags: word(entry, 0)?,
            name: strings + word(entry, 4)?,
            path: strings + word(entry, 8)?,
            subfolder: None,
            legacy_bits: 0,
        })
    });
    new_entries(bytes, strings.next_multiple_of(8)).or_else(|| old.collect())
}

fn new_entries(bytes: &[u8], header: usize) -> Option<Vec<CacheRecord>> {
    let cache = bytes.get(header..).filter(|cache| cache.starts_with(NEW_MAGIC))?;
    let subfolders = word(cache, 32).and_then(|extension| subfolder_table(bytes, extension));
    let entries = cache.get(48..48 + 24 * word(cache, 20)?)?.chunks_exact(24).filter_map(|entry| {
        let (subfolder, legacy_bits) = match (word(entry, 16)?, word(entry, 20)?) {
            (index, high) if high & !ISA_LEVEL_BITS == HWCAPS_MARK => (Some(header + word(subfolders?, 4 * index)?), 0),
            (low, high) => (None, (high as u64) << 32 | low as u64),
        };
        Some(CacheRecord {
            flags: word(entry, 0)?,
            name: header + word(entry, 4)?,
            path: header + word(entry, 8)?,
            subfolder,
            legacy_bits,
        })
    });
    Some(entries.collect())
}

fn subfolder_table(bytes: &[u8], extension: usize) -> Option<&[u8]> {
    let extension = bytes.get(extension..).filter(|at| word(at, 0) == Some(EXTENSION_MAGIC))?;
    let mut sections = extension.get(8..)?.chunks_exact(16).take(word(extension, 4)?);
    let section = sections.find(|section| word(section, 0) == Some(HWCAPS_SECTION))?;
    bytes.get(word(section, 8)?..)?.get(..word(section, 12)?)
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use std::process::Command;

    fn ldconfig(arguments: &[&str]) -> String {
        let output = Command::new("/sbin/ldconfig").args(arguments).env("LC_ALL", "C").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn every_format_agrees_with_ldconfig() {
        let folder = tempfile::tempdir().unwrap();
        for format in ["old", "new", "compat"] {
            let file = folder.path().join(format);
            ldconfig(&["-X", "-i", "-c", format, "-C", file.to_str().unwrap()]);
            let cache = LdCache::parse(std::fs::read(&file).unwrap());
            let listing = ldconfig(&["-p", "-C", file.to_str().unwrap()]);
            let mut seen = std::collections::HashSet::new();
            for (name, path) in listing.lines().filter_map(|line| line.trim().split_once(" (libc6,x86-64) => ")) {
                if seen.insert(name) {
                    assert_eq!(cache.find(name.as_ref(), 0x303, &Hwcaps::default()), Some(Path::new(path)), "{format}");
                }
            }
            assert!(seen.contains("libm.so.6"), "{listing}");
            assert_eq!(cache.find("libm.so".as_ref(), 0x303, &Hwcaps::default()), None);
        }
    }

    #[test]
    fn the_best_supported_hwcaps_entry_wins() {
        let folder = tempfile::tempdir().unwrap();
        let plain = folder.path().join("libcached.so.1");
        let tuned = folder.path().join("glibc-hwcaps/x86-64-v3/libcached.so.1");
        std::fs::create_dir_all(tuned.parent().unwrap()).unwrap();
        for path in [&plain, &tuned] {
            let flags = ["-shared", "-xc", "/dev/null", "-Wl,-soname,libcached.so.1,--no-as-needed", "-lc", "-o"];
            assert!(Command::new("cc").args(flags).arg(path).status().unwrap().success());
        }
        let file = folder.path().join("cache");
        ldconfig(&["-X", "-i", "-C", file.to_str().unwrap(), folder.path().to_str().unwrap()]);
        let cache = LdCache::parse(std::fs::read(file).unwrap());
        let find = |level: &str| {
            let mut hwcaps = Hwcaps::default();
            hwcaps.sure.levels.push(level.to_owned());
            cache.find("libcached.so.1".as_ref(), 0x303, &hwcaps)
        };
        assert_eq!(find("x86-64-v3"), Some(tuned.as_path()));
        assert_eq!(find("x86-64-v2"), Some(plain.as_path()));
    }
}
