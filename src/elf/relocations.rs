//! The kinds of relocation that name each dynamic symbol.

use object::Endianness;
use object::elf;
use object::read::elf::{FileHeader, Rel, Rela};

use super::segments::MappedFile;
use super::{Defect, ElfFile, Platform};

const WHAT: &str = "relocation table";
pub(super) const MOST_SYMBOLS: usize = 8 << 20;

/// A set of relocation kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Relocations(u8);

impl Relocations {
    /// An address stored at load time.
    pub const DATA: Self = Self(1);
    /// A call through the PLT, which may be bound lazily.
    pub const CALL: Self = Self(2);
    pub const COPY: Self = Self(4);
    pub const DYNAMIC_TLS: Self = Self(8);
    /// Initial-exec access, which needs room in the static TLS area.
    pub const STATIC_TLS: Self = Self(16);
    pub const TLS_DESCRIPTOR: Self = Self(32);

    pub fn has(self, kind: Self) -> bool {
        self.0 & kind.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Each kind in the set.
    pub fn kinds(self) -> impl Iterator<Item = Self> {
        (0..6).map(|bit| Self(1 << bit)).filter(move |&kind| self.has(kind))
    }

    fn of(platform: Platform, kind: elf::RelocationType) -> Self {
        match (platform.machine, kind) {
            (_, elf::R_X86_64_NONE)
            | (elf::EM_X86_64, elf::R_X86_64_RELATIVE)
            | (elf::EM_AARCH64, elf::R_AARCH64_RELATIVE) => Self(0),
            (elf::EM_X86_64, elf::R_X86_64_JUMP_SLOT) | (elf::EM_AARCH64, elf::R_AARCH64_JUMP_SLOT) => Self::CALL,
            (elf::EM_X86_64, elf::R_X86_64_COPY) | (elf::EM_AARCH64, elf::R_AARCH64_COPY) => Self::COPY,
            (elf::EM_X86_64, elf::R_X86_64_DTPMOD64 | elf::R_X86_64_DTPOFF64)
            | (elf::EM_AARCH64, elf::R_AARCH64_TLS_DTPMOD | elf::R_AARCH64_TLS_DTPREL) => Self::DYNAMIC_TLS,
            (elf::EM_X86_64, elf::R_X86_64_TPOFF64) | (elf::EM_AARCH64, elf::R_AARCH64_TLS_TPREL) => Self::STATIC_TLS,
            (elf::EM_X86_64, elf::R_X86_64_TLSDESC) | (elf::EM_AARCH64, elf::R_AARCH64_TLSDESC) => Self::TLS_DESCRIPTOR,
            _ => Self::DATA,
        }
    }
}

/// A type of relocation that glibc's loader applies, and musl's refuses (`do_relocs` in `ldso/dynlink.c`).
#[derive(Clone, Copy)]
pub enum GnuRelocation {
    /// It calls a function that picks an implementation.
    Indirect,
    Other,
}

impl GnuRelocation {
    fn of(platform: Platform, kind: elf::RelocationType) -> Option<Self> {
        match (platform.machine, kind) {
            (elf::EM_X86_64, elf::R_X86_64_IRELATIVE) | (elf::EM_AARCH64, elf::R_AARCH64_IRELATIVE) => {
                Some(Self::Indirect)
            }
            (elf::EM_X86_64, elf::R_X86_64_32 | elf::R_X86_64_SIZE32 | elf::R_X86_64_SIZE64) => Some(Self::Other),
            _ => None,
        }
    }
}

/// The kinds of relocation for each symbol index, and one that only glibc applies. The leading relative
/// relocations, which are most of the table and name no symbol, are skipped unread.
pub(super) fn read<Elf: FileHeader<Endian = Endianness>>(
    mapped: &mut MappedFile,
    file: &ElfFile,
) -> Result<(Vec<Relocations>, Option<GnuRelocation>), Defect> {
    let endian = file.layout.endian;
    let tables = &file.dynamic.tables;
    let mut kinds = Vec::new();
    let mut is_sound = true;
    let mut gnu = None;
    let mut note = |symbol: u32, kind| {
        gnu = GnuRelocation::of(file.platform, kind).or(gnu);
        let index = symbol as usize;
        if index >= kinds.len() {
            is_sound &= index < MOST_SYMBOLS;
            if !is_sound {
                return;
            }
            kinds.resize(index + 1, Relocations::default());
        }
        kinds[index].0 |= Relocations::of(file.platform, kind).0;
    };
    let calls_have_addends = tables.get(elf::DT_PLTREL) != u64::try_from(elf::DT_REL.0).ok();
    for (start, size, relative, has_addends) in [
        (elf::DT_RELA, elf::DT_RELASZ, tables.get(elf::DT_RELACOUNT), true),
        (elf::DT_REL, elf::DT_RELSZ, tables.get(elf::DT_RELCOUNT), false),
        (elf::DT_JMPREL, elf::DT_PLTRELSZ, None, calls_have_addends),
    ] {
        let Some((start, size)) = tables.get(start).zip(tables.get(size)) else { continue };
        let entry = if has_addends { size_of::<Elf::Rela>() } else { size_of::<Elf::Rel>() } as u64;
        let skipped = relative.unwrap_or(0).min(size / entry);
        let address = start.saturating_add(skipped * entry);
        let count = size / entry - skipped;
        if has_addends {
            mapped.records(WHAT, address, count, |batch: &[Elf::Rela]| {
                batch.iter().for_each(|entry| note(entry.r_sym(endian, false), entry.r_type(endian, false)));
            })?;
        } else {
            mapped.records(WHAT, address, count, |batch: &[Elf::Rel]| {
                batch.iter().for_each(|entry| note(entry.r_sym(endian), entry.r_type(endian)));
            })?;
        }
    }
    if is_sound { Ok((kinds, gnu)) } else { Err(Defect::Malformed(WHAT)) }
}
