//! What a Cython module takes from the modules that it cimports, and what those give.
//!
//! | Cython | A type | A function |
//! | --- | --- | --- |
//! | 0.29 to 3.1 | A call with its module, name and size | A call with its name and signature |
//! | 3.2 and later | The same | A loop over a list in the string table, which is compressed |

mod exports;
mod imports;
mod lists;
mod names;
mod provider;
mod string_table;
mod types;

pub use imports::imports;
pub use names::ModuleNames;
pub use provider::Provider;
pub use string_table::read as read_string_table;

use crate::elf::ElfFile;

/// Whether a file may be a Cython module that cimports another. Few other extensions build their own tracebacks.
pub fn is_module(file: &ElfFile) -> bool {
    ["PyTraceBack_Here", "PyImport_ImportModule", "PyObject_GetAttrString"].iter().all(|name| file.imports(name))
}

/// A signature is the name of a capsule, and this function compares it.
pub fn may_import_functions(file: &ElfFile) -> bool {
    file.imports("PyCapsule_IsValid")
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(is_name_byte)
}

/// Whether a C type is that of a function, such as `void (int, double *)`. A variable may point at one,
/// and the format of an error may look like one. A C++ class as the result comes after a space.
fn is_signature(text: &str) -> bool {
    let count = |bracket| text.matches(bracket).count();
    text.trim_start().starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.ends_with(')')
        && !text.contains('%')
        && count('(') == count(')')
        && text.split_once('(').is_some_and(|(_, rest)| !rest.starts_with('*'))
}

#[cfg(any(test, fuzzing))]
pub fn read_everything(file: &ElfFile) {
    let Some(constants) = file.memory().and_then(|mut memory| memory.section(".rodata")) else { return };
    let modules = ModuleNames::new(["trees._core", "numpy"].into_iter()).map(|names| names.find(&constants, |_| true));
    let needs = imports(file, &constants, &modules.unwrap_or_default());
    let exports = exports::Exports::read(file);
    needs.iter().for_each(|import| _ = exports.as_ref().map(|exports| exports.mismatches(file, import)));
    let _ = (types::read(file), string_table::read(file, &constants).map(|table| lists::find(&table)));
}
