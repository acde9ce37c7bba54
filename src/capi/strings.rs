//! The names of modules that an extension holds, and those that its start-up code imports.

use memchr::memmem;

use super::cython;
use crate::elf::ElfFile;

/// The strings that an extension can hand to Python.
pub struct PythonStrings<'a> {
    file: &'a ElfFile,
    /// Cython's table, in which nothing parts one string from the next.
    table: Vec<u8>,
    constants: Option<Vec<u8>>,
}

impl<'a> PythonStrings<'a> {
    /// `None` for a file that calls no function with which to import.
    pub fn read(file: &'a ElfFile) -> Option<Self> {
        const IMPORTING: [&str; 4] =
            ["PyImport_ImportModule", "PyImport_ImportModuleLevelObject", "PyImport_Import", "PyCapsule_Import"];
        if !IMPORTING.iter().any(|function| file.imports(function)) {
            return None;
        }
        let constants = file.memory().and_then(|mut memory| memory.section(".rodata"));
        let table = constants.as_ref().and_then(|constants| cython::read_string_table(file, constants));
        let table = table.unwrap_or_default().into_owned();
        Some(Self { file, table, constants: constants.map(|constants| constants.bytes) })
    }

    /// Whether a name is one of the strings, or the end of one: a linker stores a string as the tail of another.
    pub fn has(&self, name: &str) -> bool {
        let terminated = format!("{name}\0");
        let is_constant = match &self.constants {
            Some(constants) => memmem::find(constants, terminated.as_bytes()).is_some(),
            None => self.file.has_string(&terminated),
        };
        is_constant || memmem::find(&self.table, name.as_bytes()).is_some()
    }
}

/// Those of some modules that a Cython module takes types or functions from, which it does whenever it starts.
pub fn cimported(file: &ElfFile, modules: &[String]) -> Vec<String> {
    let constants = cython::is_module(file).then(|| file.memory()?.section(".rodata")).flatten();
    let Some(constants) = constants else { return Vec::new() };
    let mut addresses: Vec<u64> = modules.iter().flat_map(|module| constants.addresses_of(module)).collect();
    addresses.sort_unstable();
    cython::imports(file, &constants, &addresses).into_iter().map(|import| import.module).collect()
}
