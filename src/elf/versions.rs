//! The symbol versions that a file defines and needs.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use object::elf::{self, Verdaux, Verdef, Vernaux, Verneed};
use object::{Endianness, Pod};

use super::dynamic::Tables;
use super::segments::MappedFile;
use super::{Defect, string_at};

const INDEX_BITS: u16 = 0x7fff;
/// The longest real tables have a few hundred records in a few kilobytes.
const MOST_RECORDS: usize = 4096;
const LONGEST_NAME: usize = 4096;
const WINDOW: u64 = 4096;

#[derive(Default)]
pub struct Versions {
    /// Without the base definition, which only repeats the file's name.
    pub defined: Vec<Version>,
    pub needed: Vec<Version>,
    /// Whether there is a table of definitions at all.
    pub has_definitions: bool,
}

pub struct Version {
    pub name: String,
    /// For a need, the library that is expected to define it.
    pub file: Option<OsString>,
    pub is_weak: bool,
    index: u16,
}

impl Versions {
    pub fn defines(&self, name: &str) -> bool {
        self.defined.iter().any(|version| version.name == name)
    }

    pub fn needs_glibc(&self) -> bool {
        self.needed.iter().any(|need| need.name.starts_with("GLIBC_"))
    }

    /// The version that a symbol's version index stands for; `None` if it is unversioned.
    pub fn at(&self, index: u16) -> Option<&Version> {
        let in_place = self.defined.get(usize::from(index).checked_sub(2)?);
        in_place.into_iter().chain(&self.needed).chain(&self.defined).find(|version| version.index == index)
    }
}

pub(super) fn read(mapped: &mut MappedFile, tables: &Tables, strings: &[u8]) -> Result<Versions, Defect> {
    let endian = mapped.layout.endian;
    let string = |offset: u32| {
        string_at(strings, offset.into())
            .filter(|name| name.len() <= LONGEST_NAME)
            .ok_or(Defect::Malformed(Chain::WHAT))
    };
    let name = |offset| Ok::<_, Defect>(String::from_utf8_lossy(string(offset)?).into_owned());
    let after = |address: u64, distance: u32| address.saturating_add(distance.into());
    let next = |address, distance| (distance != 0).then(|| after(address, distance));
    let mut chain = Chain { mapped, window: Vec::new(), start: 0, records: 0 };
    let mut versions = Versions::default();

    let mut at = tables.get(elf::DT_VERDEF);
    while let Some(address) = at {
        let definition: Verdef<Endianness> = chain.read(address)?;
        versions.has_definitions = true;
        if definition.vd_flags.get(endian).0 & elf::VER_FLG_BASE.0 == 0 {
            let first: Verdaux<Endianness> = chain.read(after(address, definition.vd_aux.get(endian)))?;
            let index = definition.vd_ndx.get(endian).0 & INDEX_BITS;
            versions.defined.push(Version {
                name: name(first.vda_name.get(endian))?,
                file: None,
                is_weak: false,
                index,
            });
        }
        at = next(address, definition.vd_next.get(endian));
    }

    let mut at = tables.get(elf::DT_VERNEED);
    while let Some(address) = at {
        let library: Verneed<Endianness> = chain.read(address)?;
        let mut inner = Some(after(address, library.vn_aux.get(endian)));
        while let Some(address) = inner {
            let need: Vernaux<Endianness> = chain.read(address)?;
            versions.needed.push(Version {
                name: name(need.vna_name.get(endian))?,
                file: Some(OsStr::from_bytes(string(library.vn_file.get(endian))?).to_owned()),
                is_weak: need.vna_flags.get(endian).0 & elf::VER_FLG_WEAK.0 != 0,
                index: need.vna_other.get(endian).0 & INDEX_BITS,
            });
            inner = next(address, need.vna_next.get(endian));
        }
        at = next(address, library.vn_next.get(endian));
    }
    Ok(versions)
}

/// Reads linked records through a window, since they nearly always lie side by side.
struct Chain<'a, 'b> {
    mapped: &'a mut MappedFile<'b>,
    window: Vec<u8>,
    start: u64,
    records: usize,
}

impl Chain<'_, '_> {
    const WHAT: &'static str = "version table";

    fn read<T: Pod>(&mut self, address: u64) -> Result<T, Defect> {
        self.records += 1;
        if self.records > MOST_RECORDS {
            return Err(Defect::TooLarge(Self::WHAT));
        }
        if let Some(record) = self.in_window(address) {
            return Ok(record);
        }
        let room = self.mapped.locate(Self::WHAT, address)?.1;
        self.start = address;
        self.window = self.mapped.bytes(Self::WHAT, address, room.min(WINDOW))?;
        self.in_window(address).ok_or(Defect::Malformed(Self::WHAT))
    }

    fn in_window<T: Pod>(&self, address: u64) -> Option<T> {
        let bytes = self.window.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)?;
        object::from_bytes(bytes).ok().map(|(record, _)| *record)
    }
}
