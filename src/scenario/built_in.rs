//! The modules that are compiled into the interpreter, from CPython's own table of them.

use super::simulator::Simulator;
use crate::elf::{ElfFile, Name};

/// An entry is the address of a name and that of a function. A null name ends the table.
const ENTRY_SIZE: u64 = 16;
/// No build has nearly as many. A table without an end is not understood.
const MOST_ENTRIES: u64 = 1024;

impl Simulator<'_> {
    /// `None` if the table cannot be read: for PyPy, another architecture, or a build that does not export it.
    pub(super) fn is_built_in(&self, module: &str) -> Option<bool> {
        let read = || {
            let process = &self.start_of_interpreter().ok()?.process;
            process.ids().find_map(|object| table(&process[object].image.file))
        };
        Some(self.built_in.get_or_init(read).as_ref()?.iter().any(|name| name == module))
    }
}

fn table(file: &ElfFile) -> Option<Vec<String>> {
    let pointer = file.export(Name::new("PyImport_Inittab"))?.value;
    let mut memory = file.memory()?;
    let start = match file.export(Name::new("_PyImport_Inittab")) {
        Some(table) => table.value,
        None => address(&memory.relocated(pointer..pointer.checked_add(8)?)?.bytes)?,
    };
    let length = memory.at(start, ENTRY_SIZE * MOST_ENTRIES)?.bytes.len() as u64;
    let entries = memory.relocated(start..start.checked_add(length)?)?;
    let mut names = Vec::new();
    for entry in entries.bytes.chunks_exact(ENTRY_SIZE as usize) {
        match address(entry)? {
            0 => return names.iter().any(|name| name == "sys").then_some(names),
            name => names.push(memory.string(name)?),
        }
    }
    None
}

fn address(bytes: &[u8]) -> Option<u64> {
    bytes.first_chunk().copied().map(u64::from_le_bytes)
}
