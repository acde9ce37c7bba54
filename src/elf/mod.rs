//! The facts of one ELF file, read through its program headers as the loader reads them.
//!
//! Headers, needs and versions are read when a file is opened; symbols when first asked for. Section
//! headers are optional evidence for checks, and never decide what the loader does.

mod calls;
mod code;
mod dlopen;
mod dynamic;
pub mod fatbin;
mod hash;
mod header;
mod memory;
mod namesakes;
mod registers;
mod relocations;
mod sections;
mod segments;
mod store;
mod symbols;
mod symtab;
mod versions;

#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use object::elf;

pub use calls::Call;
pub use code::Code;
pub use dlopen::DlopenCall;
pub use dynamic::Dynamic;
pub use hash::Name;
pub use memory::{Memory, Region};
pub use registers::Value;
pub use relocations::{GnuRelocation, Relocations};
pub use store::Store;
pub use symbols::{LOOKUPS_FOR_THREAD, Symbol, Symbols};
pub use versions::Versions;

use crate::files::{self, Content};

/// A parsed executable or shared object.
pub struct ElfFile {
    pub content: Content,
    pub platform: Platform,
    /// Whether it is an executable, position-independent or not.
    pub is_program: bool,
    pub interpreter: Option<PathBuf>,
    pub tls: Option<TlsBlock>,
    pub wants_executable_stack: bool,
    /// The x86-64 microarchitecture level that its property note demands, or 0.
    pub cpu_level: u32,
    pub dynamic: Dynamic,
    pub versions: Versions,
    layout: segments::Layout,
    section_table: sections::SectionTable,
    strings: Arc<Vec<u8>>,
    symbols: OnceLock<Result<Symbols, Defect>>,
    sections: OnceLock<Vec<sections::Section>>,
}

impl ElfFile {
    pub fn symbols(&self) -> Result<&Symbols, &Defect> {
        self.symbols.get_or_init(|| symbols::read(self)).as_ref()
    }

    /// The symbol that this file exports under a name, in any version.
    pub fn export(&self, name: Name) -> Option<&Symbol> {
        self.symbols().ok()?.export(name)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.export(Name::new(name)).is_some()
    }

    /// Whether a relocation names this symbol, which the file does not define.
    pub fn imports(&self, name: &str) -> bool {
        self.symbols().is_ok_and(|symbols| symbols.imports_named(Name::new(name)).next().is_some())
    }

    pub fn needed(&self) -> impl Iterator<Item = &OsString> {
        self.dynamic.dependencies.iter().map(|dependency| &dependency.name)
    }

    /// Whether a variable has no contents in the file, so that code fills it in.
    pub fn starts_empty(&self, symbol: &Symbol) -> bool {
        let holds = |load: &segments::Segment| symbol.value.checked_sub(load.address).is_some_and(|at| at < load.size);
        symbol.kind == elf::STT_OBJECT && !self.layout.loads.iter().any(holds)
    }

    /// The first bytes of an exported function or object, at most `most` of them.
    pub fn symbol_bytes(&self, name: &str, most: u64) -> Option<Vec<u8>> {
        let symbol = self.export(Name::new(name))?;
        let mut mapped = self.layout.open(&self.content).ok()?;
        mapped.bytes("symbol", symbol.value, u64::from(symbol.size).min(most)).ok()
    }
}

/// The size and alignment of a file's thread-local data.
#[derive(Clone, Copy)]
pub struct TlsBlock {
    pub size: u64,
    pub align: u64,
}

/// What a file was built to run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    pub is_64_bit: bool,
    pub is_big_endian: bool,
    pub machine: elf::Machine,
}

impl Platform {
    pub const X86_64: Self = Self { is_64_bit: true, is_big_endian: false, machine: elf::EM_X86_64 };
    pub const AARCH64: Self = Self { machine: elf::EM_AARCH64, ..Self::X86_64 };

    pub fn is_simulated(self) -> bool {
        self == Self::X86_64 || self == Self::AARCH64
    }
}

/// The name that wheel tags use, where there is one.
impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match (self.machine, self.is_64_bit, self.is_big_endian) {
            (elf::EM_X86_64, true, false) => "x86_64",
            (elf::EM_AARCH64, true, false) => "aarch64",
            (elf::EM_386, false, _) => "i686",
            (elf::EM_ARM, false, _) => "armv7l",
            (elf::EM_PPC64, true, false) => "ppc64le",
            (elf::EM_S390, true, _) => "s390x",
            (elf::EM_RISCV, true, _) => "riscv64",
            (machine, wide, _) => {
                return write!(formatter, "{}-bit ELF machine {}", if wide { 64 } else { 32 }, machine.0);
            }
        })
    }
}

/// Why a file cannot be used. The text completes a sentence that starts with the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Defect {
    #[error("is a Git LFS pointer, not the file that it stands for")]
    LfsPointer,
    #[error("is {0}, not an ELF file")]
    NotElf(&'static str),
    #[error("is a folder, not an ELF file")]
    Folder,
    #[error("is cut short: it has {size} bytes, and its headers need {needed}")]
    CutShort { size: u64, needed: u64 },
    #[error("has a malformed {0}")]
    Malformed(&'static str),
    /// The file is well formed, and of a kind that the loader turns down.
    #[error("{0}")]
    Refused(&'static str),
    #[error("is built for {0}")]
    OtherPlatform(Platform),
    /// abilint's own limit, which says nothing about the loader.
    #[error("has a {0} past the limits of abilint")]
    TooLarge(&'static str),
    #[error("is gone")]
    Gone,
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("may not be read by the image's user")]
    Denied,
}

impl Defect {
    /// Whether the fault is in what abilint could see, so that the file may be sound.
    pub fn is_inconclusive(&self) -> bool {
        matches!(self, Self::TooLarge(_) | Self::Unreadable(_))
    }
}

impl From<io::Error> for Defect {
    fn from(error: io::Error) -> Self {
        let is_denied = error.get_ref().is_some_and(|inner| inner.is::<files::Denied>());
        if is_denied { Self::Denied } else { Self::Unreadable(files::cause(&error)) }
    }
}

/// A file that did not parse. The loader passes over one for another platform, however damaged.
#[derive(Clone, Debug)]
pub struct Rejected {
    pub platform: Option<Platform>,
    pub defect: Defect,
}

/// The NUL-terminated string at an offset of a string table.
fn string_at(strings: &[u8], offset: u64) -> Option<&[u8]> {
    const LONGEST: usize = 1 << 16;
    let rest = strings.get(usize::try_from(offset).ok()?..)?;
    memchr::memchr(0, &rest[..rest.len().min(LONGEST)]).map(|end| &rest[..end])
}
