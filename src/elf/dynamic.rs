//! The dynamic section: what a file needs, where it searches, and where its tables are.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use object::Endianness;
use object::elf;
use object::read::elf::{Dyn, FileHeader};

use super::segments::MappedFile;
use super::{Defect, string_at};

const MOST_ENTRIES: u64 = 8192;
const LONGEST_NAME: usize = 4096;

#[derive(Default)]
pub struct Dynamic {
    pub dependencies: Vec<Dependency>,
    pub soname: Option<OsString>,
    /// `None` also when there is a DT_RUNPATH, which cancels it.
    pub rpath: Option<OsString>,
    pub runpath: Option<OsString>,
    pub is_symbolic: bool,
    pub binds_now: bool,
    pub skips_default_folders: bool,
    pub forbids_dlopen: bool,
    pub has_packed_relocations: bool,
    pub(super) is_pie: bool,
    pub(super) tables: Tables,
}

impl Dynamic {
    /// The one list of folders that the file has, of either kind.
    pub fn search_list(&self) -> Option<&OsString> {
        self.runpath.as_ref().or(self.rpath.as_ref())
    }
}

pub struct Dependency {
    pub name: OsString,
    /// DT_FILTER or DT_AUXILIARY: it is searched before the file that names it.
    pub is_filter: bool,
    /// DT_AUXILIARY: it may be missing.
    pub is_optional: bool,
}

/// The values of the tags that locate tables.
#[derive(Default)]
pub(super) struct Tables(Vec<(elf::DynamicTag, u64)>);

impl Tables {
    pub fn get(&self, tag: elf::DynamicTag) -> Option<u64> {
        self.0.iter().rfind(|entry| entry.0 == tag).map(|entry| entry.1)
    }
}

/// Reads the section and its string table.
pub(super) fn read<Elf: FileHeader<Endian = Endianness>>(
    mapped: &mut MappedFile,
    address: u64,
    size: u64,
) -> Result<(Dynamic, Vec<u8>), Defect> {
    let endian = mapped.layout.endian;
    let mut entries = Vec::new();
    mapped.records(
        "dynamic section",
        address,
        (size / size_of::<Elf::Dyn>() as u64).min(MOST_ENTRIES),
        |batch: &[Elf::Dyn]| {
            entries.extend(batch.iter().map(|entry| (entry.d_tag(endian), entry.d_val(endian).into())));
        },
    )?;
    match entries.iter().position(|entry| entry.0 == elf::DT_NULL) {
        Some(end) => entries.truncate(end),
        None if entries.len() as u64 == MOST_ENTRIES => return Err(Defect::TooLarge("dynamic section")),
        None => {}
    }
    let tables = Tables(entries);
    let start = tables.get(elf::DT_STRTAB).ok_or(Defect::Malformed("dynamic section"))?;
    // The loader never looks at DT_STRSZ, so a size past the segment is no fault.
    let length = tables.get(elf::DT_STRSZ).unwrap_or(u64::MAX).min(mapped.locate("string table", start)?.1);
    let strings = mapped.bytes("string table", start, length)?;
    mapped.reserve("string table", length)?;

    let string = |offset| string_at(&strings, offset).map(OsStr::from_bytes).ok_or(Defect::Malformed("string table"));
    let text = |tag| tables.get(tag).map(|offset| string(offset).map(OsStr::to_owned)).transpose();
    let mut dependencies = Vec::new();
    for &(tag, offset) in
        tables.0.iter().filter(|entry| [elf::DT_NEEDED, elf::DT_FILTER, elf::DT_AUXILIARY].contains(&entry.0))
    {
        let name =
            Some(string(offset)?).filter(|name| name.len() <= LONGEST_NAME).ok_or(Defect::Malformed("library name"))?;
        dependencies.push(Dependency {
            name: name.to_owned(),
            is_filter: tag != elf::DT_NEEDED,
            is_optional: tag == elf::DT_AUXILIARY,
        });
    }
    let has = |tag| tables.get(tag).is_some();
    let flag = |tag, bit: u64| tables.get(tag).is_some_and(|flags| flags & bit != 0);
    let dynamic = Dynamic {
        dependencies,
        soname: text(elf::DT_SONAME)?,
        rpath: if has(elf::DT_RUNPATH) { None } else { text(elf::DT_RPATH)? },
        runpath: text(elf::DT_RUNPATH)?,
        is_symbolic: has(elf::DT_SYMBOLIC) || flag(elf::DT_FLAGS, elf::DF_SYMBOLIC.0),
        binds_now: has(elf::DT_BIND_NOW)
            || flag(elf::DT_FLAGS, elf::DF_BIND_NOW.0)
            || flag(elf::DT_FLAGS_1, elf::DF_1_NOW.0),
        skips_default_folders: flag(elf::DT_FLAGS_1, elf::DF_1_NODEFLIB.0),
        forbids_dlopen: flag(elf::DT_FLAGS_1, elf::DF_1_NOOPEN.0),
        has_packed_relocations: has(elf::DT_RELR),
        is_pie: flag(elf::DT_FLAGS_1, elf::DF_1_PIE.0),
        tables,
    };
    Ok((dynamic, strings))
}
