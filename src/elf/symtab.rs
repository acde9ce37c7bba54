//! The names in `.symtab`, which a stripped file lacks. The loader never reads them.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use object::Endianness;
use object::elf::{Sym32, Sym64};
use object::read::elf::Sym;

use super::{ElfFile, string_at};

const BATCH: u64 = 4096;

impl ElfFile {
    /// The names that the file defines, local ones too, and that hold one of these texts.
    pub fn static_names(&self, texts: &[String]) -> Vec<String> {
        let Ok(finder) = AhoCorasick::new(texts) else { return Vec::new() };
        // Names may share their tails, so a string is kept under the offset of its end.
        let mut strings: BTreeMap<u64, Vec<u8>> = BTreeMap::new();
        self.find_in_strings(".strtab", |offset, piece| {
            let mut next = 0;
            while let Some(found) = finder.find(&piece[next..]) {
                let start = memchr::memrchr(0, &piece[..next + found.start()]).map_or(0, |at| at + 1);
                let string = string_at(piece, start as u64)?;
                next = start + string.len();
                strings.insert(offset + next as u64, string.to_vec());
            }
            None::<()>
        });
        if strings.is_empty() {
            return Vec::new();
        }
        let read = if self.platform.is_64_bit { defined::<Sym64<Endianness>> } else { defined::<Sym32<Endianness>> };
        let mut offsets = read(self).unwrap_or_default();
        offsets.sort_unstable();
        offsets.dedup();
        let name = |offset: u64| {
            let (end, string) = strings.range(offset..).next()?;
            let name = &string[string.len().checked_sub(usize::try_from(end - offset).ok()?)?..];
            finder.is_match(name).then(|| String::from_utf8_lossy(name).into_owned())
        };
        // Shared tails could otherwise make the names far larger than the file.
        offsets.into_iter().filter_map(name).take(8 * strings.len()).collect()
    }

    /// Those of these names that the file defines and does not export.
    pub fn unexported(&self, names: &[String]) -> Vec<String> {
        if names.is_empty() || self.section(".symtab").is_none() {
            return Vec::new();
        }
        let mut defined = self.static_names(names);
        defined.retain(|name| names.contains(name) && !self.defines(name));
        defined
    }
}

/// The offsets of the names of the defined symbols.
fn defined<Entry: Sym<Endian = Endianness>>(file: &ElfFile) -> Option<Vec<u64>> {
    let range = file.searchable(".symtab")?;
    let endian = file.layout.endian;
    let size = size_of::<Entry>() as u64;
    let mut reader = file.content.open().ok()?;
    let mut offsets = Vec::new();
    for start in range.clone().step_by((BATCH * size) as usize) {
        let bytes = reader.read(start, (((range.end - start) / size).min(BATCH) * size) as usize).ok()?;
        let entries: &[Entry] = object::slice_from_all_bytes(&bytes).ok()?;
        let defined = entries.iter().filter(|entry| entry.st_shndx(endian) != object::elf::SHN_UNDEF);
        offsets.extend(defined.map(|entry| u64::from(entry.st_name(endian))));
    }
    Some(offsets)
}
