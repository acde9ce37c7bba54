//! What a file shows of the libraries that it opens: its calls of `dlopen`, and the names among its strings.

use std::ops::Range;

use super::{Code, ElfFile, Region, Value};
use crate::text;

const DLOPEN: &str = "dlopen";
/// `RTLD_NOLOAD` only asks whether a library is loaded.
const NO_LOAD: u64 = 0x4;
const CHUNK: u64 = 1 << 20;
/// The length of the longest instruction that is searched for by its bytes.
const LONGEST_JUMP: u64 = 6;
const END_BRANCH: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// The arguments of one call, as far as they are constants.
#[derive(Clone)]
pub struct DlopenCall {
    pub name: Option<String>,
    pub flags: Option<u64>,
}

impl ElfFile {
    pub fn calls_dlopen(&self) -> bool {
        self.imports(DLOPEN)
    }

    /// The calls of `dlopen` that may load something. Only x86-64 code is read. Where the calls cannot be found, the
    /// answer is one call of which nothing is known.
    pub fn dlopen_calls(&self) -> Vec<DlopenCall> {
        if !self.calls_dlopen() {
            return Vec::new();
        }
        read_calls(self).unwrap_or_else(|| vec![DlopenCall { name: None, flags: None }])
    }

    /// The C strings of `.rodata` that are the name or the path of a shared object.
    pub fn library_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.find_in_strings(".rodata", |_, piece| {
            let mut searched = 0;
            while let Some(found) = memchr::memmem::find(&piece[searched..], b".so") {
                let at = searched + found;
                let start = memchr::memrchr(0, &piece[..at]).map_or(0, |nul| nul + 1);
                searched = memchr::memchr(0, &piece[at..]).map_or(piece.len(), |length| at + length);
                let string = str::from_utf8(&piece[start..searched]).unwrap_or_default();
                names.extend(is_library_path(string).then(|| string.to_owned()));
            }
            None::<()>
        });
        text::distinct(names)
    }
}

/// A format such as `lib%s.so`, a suffix such as `_plugin.so` and a sentence are no paths.
fn is_library_path(string: &str) -> bool {
    let name = string.rsplit('/').next().unwrap_or(string);
    string.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+${}".contains(&byte))
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text::is_library_name(name.as_bytes())
}

fn read_calls(file: &ElfFile) -> Option<Vec<DlopenCall>> {
    let mut code = Code::new(file.memory()?)?;
    let slots = code.memory.slots_of(DLOPEN)?;
    let tables = [".plt", ".plt.sec", ".plt.got"].map(|section| code.memory.section(section));
    let stubs: Vec<u64> = tables.iter().flatten().flat_map(|table| stubs_in(table, &slots)).collect();
    let mut sites = Vec::new();
    let Range { start, end } = code.range.clone();
    for address in (start..end).step_by(CHUNK as usize) {
        let chunk = code.memory.at(address, (end - address).min(CHUNK + LONGEST_JUMP))?;
        sites.extend(sites_in(&chunk, &stubs, &slots));
    }
    if sites.is_empty() {
        return None;
    }
    Some(text::distinct(sites).into_iter().filter_map(|site| read_call(&mut code, site)).collect())
}

/// `None` for a call that loads nothing.
fn read_call(code: &mut Code, site: u64) -> Option<DlopenCall> {
    let [name, flags, ..] = code.arguments_at(site);
    let flags = if let Value::Number(flags) = flags { Some(flags) } else { None };
    let name = match name {
        // A null pointer asks for the program itself.
        Value::Number(0) => return None,
        Value::Address(address) | Value::Number(address) => constant_string(code, address),
        Value::Unknown | Value::Computed { .. } => None,
    };
    flags.is_none_or(|flags| flags & NO_LOAD == 0).then_some(DlopenCall { name, flags })
}

/// A buffer in `.data` or `.bss` is filled in when the program runs.
fn constant_string(code: &mut Code, address: u64) -> Option<String> {
    let is_constant = code.memory.file.addresses(".rodata")?.contains(&address);
    code.memory.string(address).filter(|string| is_constant && !string.is_empty())
}

/// The entries of a PLT that jump through one of these slots of the GOT.
fn stubs_in(table: &Region, slots: &[u64]) -> Vec<u64> {
    let mut stubs = Vec::new();
    for at in memchr::memmem::find_iter(&table.bytes, &[0xff, 0x25]) {
        if target(table, at + 2).is_some_and(|slot| slots.contains(&slot)) {
            // The jump may have the prefix `bnd`, and `endbr64` before that.
            let before = &table.bytes[..at];
            let before = before.strip_suffix(&[0xf2]).unwrap_or(before);
            let before = before.strip_suffix(&END_BRANCH).unwrap_or(before);
            stubs.extend([at, before.len()].map(|start| table.address + start as u64));
        }
    }
    stubs
}

/// The calls and jumps that go to a stub, or with `-fno-plt` through a slot.
fn sites_in(chunk: &Region, stubs: &[u64], slots: &[u64]) -> Vec<u64> {
    let mut sites = Vec::new();
    for at in memchr::memchr3_iter(0xe8, 0xe9, 0xff, &chunk.bytes) {
        let is_site = match chunk.bytes[at..] {
            [0xff, 0x15 | 0x25, ..] => target(chunk, at + 2).is_some_and(|slot| slots.contains(&slot)),
            [0xe8 | 0xe9, ..] => target(chunk, at + 1).is_some_and(|stub| stubs.contains(&stub)),
            _ => false,
        };
        sites.extend(is_site.then(|| chunk.address + at as u64));
    }
    sites
}

/// The address that the displacement at an offset stands for, if that ends its instruction.
fn target(region: &Region, offset: usize) -> Option<u64> {
    let displacement = i32::from_le_bytes(*region.bytes.get(offset..)?.first_chunk()?);
    Some(region.address.wrapping_add(offset as u64 + 4).wrapping_add_signed(displacement.into()))
}
