//! Sections, as evidence for checks. A file without usable section headers simply has none.

use std::ops::Range;

use memchr::memmem::Finder;
use object::Endianness;
use object::elf::{self, SectionHeader32, SectionHeader64};
use object::read::elf::SectionHeader;

use super::{ElfFile, string_at};

const LARGEST_NAME_TABLE: u64 = 1 << 20;
const LARGEST_SEARCH: u64 = 2 << 30;
const CHUNK: u64 = 128 << 10;
/// How many bytes from the start of a match a search hands over.
const CONTEXT: u64 = 128;

pub(super) struct SectionTable {
    pub offset: u64,
    pub count: usize,
    pub names: usize,
}

pub(super) struct Section {
    name: Box<[u8]>,
    range: Range<u64>,
}

impl ElfFile {
    /// Where a section lies in the file.
    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        let read = if self.platform.is_64_bit {
            read::<SectionHeader64<Endianness>>
        } else {
            read::<SectionHeader32<Endianness>>
        };
        let sections = self.sections.get_or_init(|| read(self).unwrap_or_default());
        sections.iter().find(|section| *section.name == *name.as_bytes()).map(|section| section.range.clone())
    }

    /// The first answer that `judge` gives for an occurrence of `needle` in a section. It is handed the
    /// bytes that follow the needle.
    pub fn search<T>(&self, section: &str, needle: &[u8], mut judge: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
        let finder = Finder::new(needle);
        self.scan(section, |chunk, searched| {
            finder.find_iter(chunk).take_while(|&at| at < searched).find_map(|at| judge(&chunk[at + needle.len()..]))
        })
    }

    pub fn has_string(&self, text: &str) -> bool {
        self.any_string(&[text]).is_some()
    }

    /// One of these strings that `.rodata` holds. It is read once for all of them.
    pub fn any_string<'a>(&self, texts: &[&'a str]) -> Option<&'a str> {
        let finders: Vec<(&str, Finder)> = texts.iter().map(|&text| (text, Finder::new(text))).collect();
        self.scan(".rodata", |chunk, _| finders.iter().find_map(|(text, finder)| finder.find(chunk).map(|_| *text)))
    }

    /// Hands a section to `each` in chunks, until it answers. From the given length on, a chunk overlaps the next.
    fn scan<T>(&self, section: &str, mut each: impl FnMut(&[u8], usize) -> Option<T>) -> Option<T> {
        let range = self.searchable(section)?;
        let mut reader = self.content.open().ok()?;
        let mut buffer = Vec::new();
        let mut next = range.start;
        while next < range.end {
            // The unsearched tail of the last chunk is kept, so that the file is only ever read forwards.
            buffer.drain(..buffer.len().saturating_sub(CONTEXT as usize));
            let kept = buffer.len();
            let fresh = (range.end - next).min(CHUNK);
            buffer.resize(kept + fresh as usize, 0);
            reader.fill(next, &mut buffer[kept..]).ok()?;
            next += fresh;
            let searched = if next < range.end { buffer.len() - CONTEXT as usize } else { buffer.len() };
            if let Some(answer) = each(&buffer, searched) {
                return Some(answer);
            }
        }
        None
    }

    /// Hands a section to `each` in pieces, with their offsets in it, until it answers. No piece ends inside a C string,
    /// unless that is longer than a chunk.
    pub fn find_in_strings<T>(&self, section: &str, mut each: impl FnMut(u64, &[u8]) -> Option<T>) -> Option<T> {
        let range = self.searchable(section)?;
        let mut reader = self.content.open().ok()?;
        let mut buffer = Vec::new();
        let mut next = range.start;
        while next < range.end {
            let kept = buffer.len();
            let fresh = (range.end - next).min(CHUNK);
            buffer.resize(kept + fresh as usize, 0);
            reader.fill(next, &mut buffer[kept..]).ok()?;
            let offset = next - range.start - kept as u64;
            next += fresh;
            let end = match memchr::memrchr(0, &buffer) {
                Some(at) if next < range.end => at + 1,
                _ => buffer.len(),
            };
            if let Some(answer) = each(offset, &buffer[..end]) {
                return Some(answer);
            }
            buffer.drain(..end);
        }
        None
    }

    pub(super) fn searchable(&self, section: &str) -> Option<Range<u64>> {
        self.section(section).filter(|range| range.end - range.start <= LARGEST_SEARCH)
    }

    /// The major version of the newest GCC that `.comment` names.
    pub fn newest_gcc(&self) -> Option<u32> {
        let mut newest = None;
        self.search(".comment", b"GCC: (", |rest| {
            let line = String::from_utf8_lossy(string_at(rest, 0)?);
            newest = newest.max(line.split_once(") ")?.1.split('.').next()?.parse().ok());
            None::<()>
        });
        newest
    }
}

fn read<Header: SectionHeader<Endian = Endianness>>(file: &ElfFile) -> Option<Vec<Section>> {
    let table = &file.section_table;
    let endian = file.layout.endian;
    let mut reader = file.content.open().ok()?;
    let bytes = reader.read(table.offset, table.count * size_of::<Header>()).ok()?;
    let headers: &[Header] = object::slice_from_all_bytes(&bytes).ok()?;
    let (offset, size) = headers.get(table.names)?.file_range(endian)?;
    let names = reader.read(offset, size.min(LARGEST_NAME_TABLE) as usize).ok()?;
    let section = |header: &Header| {
        let is_evidence =
            [elf::SHT_PROGBITS, elf::SHT_SYMTAB, elf::SHT_STRTAB, elf::SHT_NOTE].contains(&header.sh_type(endian));
        if !is_evidence {
            return None;
        }
        let (offset, size) = header.file_range(endian)?;
        let end = offset.checked_add(size).filter(|&end| end <= file.content.size)?;
        let name = string_at(&names, header.sh_name(endian).into()).filter(|name| name.len() < 32)?;
        Some(Section { name: name.into(), range: offset..end })
    };
    Some(headers.iter().filter_map(section).collect())
}
