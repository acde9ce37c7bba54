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

    /// The dotted names that start in a certain way. A name in the table may end anywhere, so each of its beginnings counts.
    pub fn names_starting(&self, start: &str) -> Vec<&str> {
        let constants = runs_starting(self.constants.as_deref().unwrap_or_default(), start);
        let beginnings = |run: &'_ str| start.len() + 1..=run.len();
        let table = runs_starting(&self.table, start).into_iter();
        table.flat_map(|run| beginnings(run).map(move |end| &run[..end])).chain(constants).collect()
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

/// Each run of the characters of a dotted name, from where `start` stands in it.
fn runs_starting<'b>(bytes: &'b [u8], start: &str) -> Vec<&'b str> {
    const LONGEST_NAME: usize = 255;
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
    let run = |at: usize| &bytes[at..at + bytes[at..].iter().take(LONGEST_NAME).take_while(is_part).count()];
    memmem::find_iter(bytes, start).filter_map(|at| str::from_utf8(run(at)).ok()).collect()
}

/// Those of some modules that a Cython module takes types or functions from, which it does whenever it starts.
pub fn cimported(file: &ElfFile, modules: &[String]) -> Vec<String> {
    let constants = cython::is_module(file).then(|| file.memory()?.section(".rodata")).flatten();
    let Some(constants) = constants else { return Vec::new() };
    let mut addresses: Vec<u64> = modules.iter().flat_map(|module| constants.addresses_of(module)).collect();
    addresses.sort_unstable();
    cython::imports(file, &constants, &addresses).into_iter().map(|import| import.module).collect()
}
