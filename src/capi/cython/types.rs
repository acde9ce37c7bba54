//! The sizes of the types that an extension defines, from its static type objects and type specifications.

use rustc_hash::FxHashMap;

use crate::elf::{ElfFile, Region};

const LARGEST_OBJECT: u64 = 1 << 28;
const MOST_TYPES: usize = 1 << 14;
const LONGEST_NAME: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub basic: u64,
    pub item: u64,
}

/// By full name. A name that has two different sizes has `None`.
pub type Types = FxHashMap<String, Option<Size>>;

pub fn read(file: &ElfFile) -> Option<Types> {
    let mut memory = file.memory()?;
    let names = file.addresses(".rodata")?;
    let data = memory.relocated(file.addresses(".data")?)?;
    let aligned = data.bytes.get(data.address.wrapping_neg() as usize % 8..)?;
    let mut types = Types::default();
    let records = aligned.as_chunks::<8>().0.array_windows().map(|words| words.map(u64::from_le_bytes));
    let found =
        records.filter(|words| names.contains(&words[2])).filter_map(|words| Some((words[2], size(&data, words)?)));
    for (name, size) in found.take(MOST_TYPES) {
        let text = memory.at(name, LONGEST_NAME as u64)?;
        if let Some(name) = text.string(name).filter(|name| name.contains('.')) {
            types
                .entry(name.to_owned())
                .and_modify(|known| *known = known.filter(|known| *known == size))
                .or_insert(Some(size));
        }
    }
    Some(types)
}

/// The third word points at a name. In a `PyTypeObject`, an empty `ob_type` and `ob_size` come before it, and
/// two sizes follow. In a `PyType_Spec`, both sizes share a word, and the flags and a pointer to the slots follow.
fn size(data: &Region, [kind, length, _, first, second, third]: [u64; 6]) -> Option<Size> {
    let size = match (kind, length) {
        _ if data.contains(third) => Size { basic: first & u64::from(u32::MAX), item: first >> 32 },
        (0, 0) => Size { basic: first, item: second },
        _ => return None,
    };
    // A size of 0 is inherited when the type is made ready.
    ((16..LARGEST_OBJECT).contains(&size.basic) && size.item < LARGEST_OBJECT).then_some(size)
}
