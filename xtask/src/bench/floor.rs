//! The least that any checker of symbols must do: find the libraries, and read the tables that the loader uses.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache, elf};

pub fn run(folder: &Path) -> Result<()> {
    let libraries = super::elf_libraries(folder)?;
    let mut bytes = 0;
    let mut buffer = Vec::new();
    for path in &libraries {
        let file = File::open(path)?;
        let data = ReadCache::new(&file);
        let header = elf::FileHeader64::<Endianness>::parse(&data)?;
        let endian = header.endian()?;
        for section in header.section_headers(endian, &data)? {
            let is_table = matches!(
                section.sh_type(endian),
                elf::SHT_DYNAMIC
                    | elf::SHT_DYNSYM
                    | elf::SHT_STRTAB
                    | elf::SHT_HASH
                    | elf::SHT_GNU_HASH
                    | elf::SHT_GNU_VERSYM
                    | elf::SHT_GNU_VERDEF
                    | elf::SHT_GNU_VERNEED
                    | elf::SHT_RELA
            );
            // The string tables of debuggers have no address.
            if is_table && section.sh_addr(endian) != 0 {
                buffer.resize(usize::try_from(section.sh_size(endian))?, 0);
                file.read_exact_at(&mut buffer, section.sh_offset(endian))?;
                bytes += buffer.len();
            }
        }
    }
    println!("{} libraries, whose tables and relocations are {:.1} MB.", libraries.len(), bytes as f64 / 1e6);
    Ok(())
}
