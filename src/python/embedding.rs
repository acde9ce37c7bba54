//! What a file shows of a Python interpreter that is embedded in it, or that it starts.

use crate::elf::ElfFile;
use crate::{knowledge, text};

/// Whether a file holds an interpreter that can import extensions: libpython, or whatever is linked with its archive.
pub fn holds_interpreter(file: &ElfFile) -> bool {
    let facts = &knowledge::programs().embedding;
    exports_api(file) || (file.calls_dlopen() && file.has_string(&facts.marker))
}

/// Whether a file exports the whole C API.
pub fn exports_api(file: &ElfFile) -> bool {
    knowledge::programs().embedding.api.iter().all(|name| file.defines(name))
}

/// Whether a file starts an interpreter that another holds.
pub fn starts_interpreter(file: &ElfFile) -> bool {
    knowledge::programs().embedding.starters.iter().any(|name| file.imports(name))
}

/// Whether a file takes anything of the C API from another.
pub fn uses_api(file: &ElfFile) -> bool {
    file.symbols().is_ok_and(|symbols| symbols.imports().any(|(_, _, name)| text::is_python_api(name.bytes)))
}
