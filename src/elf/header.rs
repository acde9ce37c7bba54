//! The ELF header and the program headers, checked in the order in which the loader checks them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};

use super::sections::SectionTable;
use super::segments::{Budget, Layout, MappedFile, Segment};
use super::{Defect, ElfFile, Platform, Rejected, TlsBlock, dynamic, string_at, versions};
use crate::files::{Content, Reader};

const HEADER_SIZE: usize = 64;
const SMALLEST_PAGE: u64 = 4096;
const MOST_SEGMENTS: usize = 1024;

pub fn read(content: &Content, budget: &Arc<Budget>) -> Result<ElfFile, Rejected> {
    let unknown = |defect| Rejected { platform: None, defect };
    let mut reader = content.open().map_err(|error| unknown(error.into()))?;
    let head = reader.read(0, content.size.min(HEADER_SIZE as u64) as usize).map_err(|error| unknown(error.into()))?;
    let platform = identify(&head).map_err(unknown)?;
    let parse = if platform.is_64_bit { parse::<FileHeader64<Endianness>> } else { parse::<FileHeader32<Endianness>> };
    parse(content, reader, &head, platform, budget).map_err(|defect| Rejected { platform: Some(platform), defect })
}

fn identify(head: &[u8]) -> Result<Platform, Defect> {
    if !head.starts_with(&elf::ELFMAG) {
        return Err(match head {
            [] => Defect::NotElf("empty"),
            _ if head.starts_with(b"version https://git-lfs") => Defect::LfsPointer,
            [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => Defect::NotElf("a macOS binary"),
            [b'M', b'Z', ..] => Defect::NotElf("a Windows binary"),
            _ if head.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace()) => Defect::NotElf("text"),
            _ => Defect::NotElf("data of some other kind"),
        });
    }
    if head.len() < HEADER_SIZE {
        return Err(Defect::CutShort { size: head.len() as u64, needed: HEADER_SIZE as u64 });
    }
    let is_big_endian = head[5] == elf::ELFDATA2MSB.0;
    let machine = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes }([head[18], head[19]]);
    Ok(Platform { is_64_bit: head[4] == elf::ELFCLASS64.0, is_big_endian, machine: elf::Machine(machine) })
}

fn parse<Elf: FileHeader<Endian = Endianness>>(
    content: &Content,
    mut reader: Reader,
    head: &[u8],
    platform: Platform,
    budget: &Arc<Budget>,
) -> Result<ElfFile, Defect> {
    let header = Elf::parse(head).map_err(|_| Defect::Malformed("ELF header"))?;
    let endian = header.endian().map_err(|_| Defect::Malformed("ELF header"))?;
    let headers = program_headers(header, endian, &mut reader)?;
    let last = |kind| headers.iter().rfind(|header| header.p_type(endian) == kind);
    let layout = Layout { endian, loads: loads::<Elf>(&headers, endian, content.size)?, budget: budget.clone() };
    let mut mapped = MappedFile { layout: &layout, reader };
    let mut small_segment = |kind| {
        let (offset, size) = last(kind)?.file_range(endian);
        mapped.reader.read(offset, size.min(SMALLEST_PAGE) as usize).ok()
    };
    let interpreter =
        small_segment(elf::PT_INTERP).and_then(|bytes| Some(OsStr::from_bytes(string_at(&bytes, 0)?).into()));
    let properties = if platform == Platform::X86_64 { last(elf::PT_GNU_PROPERTY) } else { None };
    let cpu_level = properties
        .and_then(|note| cpu_level::<Elf>(endian, note.p_align(endian), &small_segment(elf::PT_GNU_PROPERTY)?));
    let is_fixed = header.e_type(endian) == elf::ET_EXEC;
    let (dynamic, strings) = match last(elf::PT_DYNAMIC).filter(|table| table.p_filesz(endian).into() > 0) {
        Some(table) => dynamic::read::<Elf>(&mut mapped, table.p_vaddr(endian).into(), table.p_filesz(endian).into())?,
        None if is_fixed => Default::default(),
        None => return Err(Defect::Refused("has no dynamic section, like a file of debug information")),
    };
    let versions = versions::read(&mut mapped, &dynamic.tables, &strings)?;
    drop(mapped);
    Ok(ElfFile {
        content: content.clone(),
        platform,
        is_program: is_fixed || dynamic.is_pie,
        interpreter,
        tls: last(elf::PT_TLS)
            .map(|tls| TlsBlock { size: tls.p_memsz(endian).into(), align: tls.p_align(endian).into().max(1) })
            .filter(|tls| tls.size > 0),
        wants_executable_stack: last(elf::PT_GNU_STACK)
            .map_or(platform == Platform::X86_64, |stack| stack.p_flags(endian).0 & elf::PF_X.0 != 0),
        cpu_level: cpu_level.unwrap_or(0),
        dynamic,
        versions,
        layout,
        section_table: SectionTable {
            offset: header.e_shoff(endian).into(),
            count: header.e_shnum(endian).into(),
            names: header.e_shstrndx(endian).0.into(),
        },
        strings: Arc::new(strings),
        symbols: OnceLock::new(),
        sections: OnceLock::new(),
    })
}

fn program_headers<Elf: FileHeader>(
    header: &Elf,
    endian: Elf::Endian,
    reader: &mut Reader,
) -> Result<Vec<Elf::ProgramHeader>, Defect> {
    let ident = header.e_ident();
    if ![elf::ELFOSABI_SYSV, elf::ELFOSABI_GNU].contains(&ident.os_abi) {
        return Err(Defect::Refused("is built for another operating system"));
    }
    let entry_size = size_of::<Elf::ProgramHeader>();
    if ![elf::ET_DYN, elf::ET_EXEC].contains(&header.e_type(endian)) {
        return Err(Defect::Refused("is an object file or a core dump, not a shared object"));
    }
    if ident.padding != [0; 7] || header.e_version(endian) != 1 || usize::from(header.e_phentsize(endian)) != entry_size
    {
        return Err(Defect::Malformed("ELF header"));
    }
    let (offset, count): (u64, usize) = (header.e_phoff(endian).into(), header.e_phnum(endian).into());
    let needed = offset.saturating_add((count * entry_size) as u64);
    if needed > reader.size {
        return Err(Defect::CutShort { size: reader.size, needed });
    }
    if count > MOST_SEGMENTS {
        return Err(Defect::TooLarge("program header table"));
    }
    let bytes = reader.read(offset, count * entry_size)?;
    object::slice_from_all_bytes(&bytes).map(<[_]>::to_vec).map_err(|()| Defect::Malformed("program header table"))
}

fn loads<Elf: FileHeader>(
    headers: &[Elf::ProgramHeader],
    endian: Elf::Endian,
    file_size: u64,
) -> Result<Vec<Segment>, Defect> {
    let segment = |header: &Elf::ProgramHeader| {
        let (offset, size) = header.file_range(endian);
        Segment { address: header.p_vaddr(endian).into(), offset, size }
    };
    let loads: Vec<Segment> =
        headers.iter().filter(|header| header.p_type(endian) == elf::PT_LOAD).map(segment).collect();
    if loads.is_empty() {
        return Err(Defect::Refused("has no loadable segments"));
    }
    if loads.iter().any(|load| load.address.wrapping_sub(load.offset) % SMALLEST_PAGE != 0) {
        return Err(Defect::Refused("has a misaligned segment, as stripping a patched file can leave"));
    }
    match loads.iter().filter(|load| load.size > 0).map(|load| load.offset.saturating_add(load.size)).max() {
        Some(needed) if needed > file_size => Err(Defect::CutShort { size: file_size, needed }),
        _ => Ok(loads),
    }
}

fn cpu_level<Elf: FileHeader>(endian: Elf::Endian, align: Elf::Word, notes: &[u8]) -> Option<u32> {
    let note = NoteIterator::<Elf>::new(endian, align, notes).ok()?.next().ok()??;
    let mut properties = note.gnu_properties(endian)?.map_while(Result::ok);
    let levels = properties.find(|property| property.pr_type() == elf::GNU_PROPERTY_X86_ISA_1_NEEDED)?;
    Some(levels.data_u32(endian).ok()?.checked_ilog2()? + 1)
}
