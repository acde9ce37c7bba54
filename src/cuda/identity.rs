//! The family and release of a CUDA library, from the cheapest source that answers.

use std::path::Path;

use super::Inventory;
use crate::elf::{ElfFile, Platform};
use crate::knowledge::{self, Constant, Family, Version};
use crate::loader::Image;
use crate::python::Environment;
use crate::text;

/// x86-64 code for `mov dword [rdi], imm32` and `mov eax, imm32`.
const STORE: &[u8] = &[0xc7, 0x07];
const RETURN: &[u8] = &[0xb8];
const SHORT_FUNCTION: u64 = 48;

/// Names decide. Exports do not, since frameworks export forwarders with NVIDIA's names.
pub fn family_of(path: &Path, file: &ElfFile) -> Option<&'static Family> {
    let name = file.dynamic.soname.as_ref().map_or_else(|| text::file_name(path), |soname| soname.to_string_lossy());
    knowledge::cuda().family(&name)
}

/// Whether a `libcuda` is the link-time stub, whose every function only returns an error.
pub fn is_stub(image: &Image) -> bool {
    let driver = &knowledge::cuda().driver;
    let is_small = image.file.content.size < 1 << 20;
    is_small
        && (returned(&image.file, &driver.stub_function) == Some(driver.stub_status)
            || image.location.parent().is_some_and(|folder| folder.ends_with("stubs")))
}

/// The numbers after `.so.` in a file name.
pub(super) fn version_in_name(name: &str) -> Option<Version> {
    Version::parse(name.split_once(".so.")?.1)
}

pub(super) fn version(environment: &Environment, image: &Image) -> Option<Version> {
    let file = &image.file;
    let family = family_of(&image.location, &image.file)?;
    let real = environment.files.real_path(&image.location)?;
    let named = version_in_name(&text::file_name(&real));
    let stored = || match &family.constant {
        Some(Constant::Bytes(names)) => names.iter().find_map(|name| {
            let value = u64::from(u32::from_le_bytes(*file.symbol_bytes(name, 4)?.first_chunk()?));
            Version::from_numbers(&[value >> 16, value >> 8 & 0xff, value & 0xff])
        }),
        _ => None,
    };
    // A wheel without code holds one library and is numbered like it, unless its file was overwritten.
    let recorded = || {
        let (owner, entry) = environment.claims(&image.location).into_iter().next()?;
        let distribution = &environment.package(owner).distribution;
        let is_same_major = |version: &&Version| named.as_ref().is_none_or(|named| named.major() == version.major());
        if distribution.has_code || entry.size.is_none() || !environment.is_as_recorded(entry) {
            return None;
        }
        distribution.version.as_ref().filter(is_same_major).cloned()
    };
    let full = named.clone().filter(|version| version.numbers().len() > 2);
    let soname = || version_in_name(&file.dynamic.soname.as_ref()?.to_string_lossy());
    // One SONAME serves a whole major, so the minor in `libnvrtc.so.11.2` is not the file's own.
    let of_name = || match named.clone().or_else(soname)? {
        version if family.soname_suffix(version.major()) == Some(&version.to_string()) => {
            Version::from_numbers(&[version.major()])
        }
        version => Some(version),
    };
    full.or_else(stored).or_else(recorded).or_else(|| in_code(file, family.constant.as_ref()?)).or_else(of_name)
}

/// Whether a file needs a shared CUDA runtime.
pub fn links_runtime(file: &ElfFile) -> bool {
    file.needed().any(|name| knowledge::cuda().family(&name.to_string_lossy()).is_some_and(Family::is_runtime))
}

pub(super) fn static_runtime(inventory: &Inventory, image: &Image) -> Option<Version> {
    let file = &image.file;
    let is_candidate =
        !links_runtime(file) && family_of(&image.location, file).is_none() && file.section(".nv_fatbin").is_some();
    (is_candidate && inventory.has_runtime_marker(image)).then(|| in_code(file, &Constant::Runtime)).flatten()
}

fn in_code(file: &ElfFile, constant: &Constant) -> Option<Version> {
    match constant {
        Constant::Bytes(_) => None,
        Constant::Function { name, units, small_units } => {
            let value = immediate(file, name, STORE).or_else(|| returned(file, name))?;
            let [major, minor] = if value < 10_000 { small_units.unwrap_or(*units) } else { *units };
            Version::from_numbers(&[value / major, value % major / minor, value % minor])
        }
        Constant::Runtime if file.platform == Platform::X86_64 => {
            file.search(".text", STORE, |rest| toolkit_release(u32::from_le_bytes(*rest.first_chunk()?).into()))
        }
        Constant::Runtime => None,
        Constant::String(lead) => file.search(".rodata", lead.as_bytes(), |rest| {
            Version::from_numbers(Version::parse(&String::from_utf8_lossy(rest))?.numbers())
        }),
        Constant::Suffix(prefix) => {
            let symbols = file.symbols().ok()?;
            symbols
                .exports_starting(prefix)
                .filter_map(|symbol| Version::parse(&symbols.text(symbol).strip_prefix(prefix)?.replace('_', ".")))
                .max()
        }
    }
}

/// Decodes 1000 major + 10 minor, for a value that can be one.
pub(super) fn toolkit_release(value: u64) -> Option<Version> {
    let is_release = (9000..20_000).contains(&value) && value.is_multiple_of(10) && value % 1000 < 100;
    is_release.then(|| Version::from_numbers(&[value / 1000, value % 1000 / 10])).flatten()
}

/// The constant that a short function returns.
pub(super) fn returned(file: &ElfFile, function: &str) -> Option<u64> {
    immediate(file, function, RETURN)
}

fn immediate(file: &ElfFile, function: &str, opcode: &[u8]) -> Option<u64> {
    let code = file
        .symbol_bytes(function, SHORT_FUNCTION)
        .filter(|code| file.platform == Platform::X86_64 && (code.len() as u64) < SHORT_FUNCTION)?;
    let rest = &code[memchr::memmem::find(&code, opcode)? + opcode.len()..];
    Some(u32::from_le_bytes(*rest.first_chunk()?).into())
}
