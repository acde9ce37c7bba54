//! A file's bytes by address, for checks that read its constants, its data and its code.

use std::ops::Range;

use memchr::memmem;
use object::Endianness;
use object::elf::{self, Rela64};
use object::read::elf::Rela;

use super::segments::MappedFile;
use super::{ElfFile, Platform, string_at};

const WHAT: &str = "section";
const LARGEST_REGION: u64 = 32 << 20;
const LONGEST_STRING: u64 = 4096;

/// An open x86-64 file. Whatever cannot be read is `None`.
pub struct Memory<'a> {
    pub file: &'a ElfFile,
    mapped: MappedFile<'a>,
}

/// A copy of the bytes at an address.
pub struct Region {
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl ElfFile {
    /// `None` for another architecture, whose relocations and code are not understood.
    pub fn memory(&self) -> Option<Memory<'_>> {
        if self.platform != Platform::X86_64 {
            return None;
        }
        Some(Memory { file: self, mapped: self.layout.open(&self.content).ok()? })
    }

    /// The addresses at which a section is mapped.
    pub fn addresses(&self, section: &str) -> Option<Range<u64>> {
        let range = self.section(section)?;
        self.layout.loads.iter().find_map(|load| {
            let skipped = range.start.checked_sub(load.offset).filter(|&skipped| skipped < load.size)?;
            let start = load.address.checked_add(skipped)?;
            Some(start..start.checked_add(range.end - range.start)?)
        })
    }
}

impl Memory<'_> {
    pub fn section(&mut self, name: &str) -> Option<Region> {
        self.region(self.file.addresses(name)?)
    }

    pub fn region(&mut self, range: Range<u64>) -> Option<Region> {
        let length = range.end.checked_sub(range.start).filter(|&length| length <= LARGEST_REGION)?;
        Some(Region { address: range.start, bytes: self.mapped.bytes(WHAT, range.start, length).ok()? })
    }

    /// Up to `most` bytes, or fewer where their segment ends.
    pub fn at(&mut self, address: u64, most: u64) -> Option<Region> {
        let (_, room) = self.mapped.locate(WHAT, address).ok()?;
        self.region(address..address.checked_add(room.min(most))?)
    }

    pub fn string(&mut self, address: u64) -> Option<String> {
        self.at(address, LONGEST_STRING)?.string(address).map(str::to_owned)
    }

    /// The places that the loader fills with the address of an imported symbol.
    pub(super) fn slots_of(&mut self, name: &str) -> Option<Vec<u64>> {
        let imports = self.file.symbols().ok()?.imports();
        let named = imports.filter(|(_, _, own)| own.bytes == name.as_bytes());
        let indexes: Vec<u32> = named.map(|(index, ..)| index).collect();
        let tables = &self.file.dynamic.tables;
        let endian = self.file.layout.endian;
        let mut slots = Vec::new();
        for (start, size) in [(elf::DT_JMPREL, elf::DT_PLTRELSZ), (elf::DT_RELA, elf::DT_RELASZ)] {
            let Some((start, size)) = tables.get(start).zip(tables.get(size)) else { continue };
            let note = |batch: &[Rela64<Endianness>]| {
                let own = batch.iter().filter(|entry| indexes.contains(&entry.r_sym(endian, false)));
                slots.extend(own.map(|entry| entry.r_offset(endian)));
            };
            self.mapped.records("relocation table", start, size / size_of::<Rela64<Endianness>>() as u64, note).ok()?;
        }
        Some(slots)
    }

    /// Data as it would be with the file mapped at address 0: its pointers into the file are filled in.
    /// Packed relocations need no work, because they keep their addends in place.
    pub fn relocated(&mut self, range: Range<u64>) -> Option<Region> {
        let mut region = self.region(range)?;
        let tables = &self.file.dynamic.tables;
        let endian = self.file.layout.endian;
        let Some((start, size)) = tables.get(elf::DT_RELA).zip(tables.get(elf::DT_RELASZ)) else { return Some(region) };
        let apply = |batch: &[Rela64<Endianness>]| {
            for entry in batch.iter().filter(|entry| entry.r_type(endian, false) == elf::R_X86_64_RELATIVE) {
                let offset = region.offset(entry.r_offset(endian));
                if let Some(word) = offset.and_then(|offset| region.bytes[offset..].first_chunk_mut()) {
                    *word = entry.r_addend(endian).to_le_bytes();
                }
            }
        };
        let count = size / size_of::<Rela64<Endianness>>() as u64;
        self.mapped.records("relocation table", start, count, apply).ok()?;
        Some(region)
    }
}

impl Region {
    /// How many places of one string are given.
    pub const MOST_ADDRESSES: usize = 4096;

    fn offset(&self, address: u64) -> Option<usize> {
        usize::try_from(address.checked_sub(self.address)?).ok().filter(|&offset| offset < self.bytes.len())
    }

    pub fn contains(&self, address: u64) -> bool {
        self.offset(address).is_some()
    }

    /// The bytes from an address to the region's end.
    pub fn tail(&self, address: u64) -> Option<&[u8]> {
        Some(&self.bytes[self.offset(address)?..])
    }

    /// The NUL-terminated text at an address.
    pub fn string(&self, address: u64) -> Option<&str> {
        let tail = self.tail(address)?;
        str::from_utf8(string_at(&tail[..tail.len().min(LONGEST_STRING as usize)], 0)?).ok()
    }

    pub fn holds(&self, text: &str) -> bool {
        memmem::find(&self.bytes, text.as_bytes()).is_some()
    }

    /// Where code could find this C string. A linker stores a string as the tail of a longer one where it can.
    pub fn addresses_of(&self, text: &str) -> Vec<u64> {
        let terminated = [text.as_bytes(), b"\0"].concat();
        memmem::find_iter(&self.bytes, &terminated)
            .take(Self::MOST_ADDRESSES)
            .map(|at| self.address + at as u64)
            .collect()
    }
}
