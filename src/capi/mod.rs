//! The checks that extensions make of each other's C APIs when they start, read from their files.
//!
//! The loader sees none of this: types and functions are handed over as Python objects. Only x86-64
//! code is read. A pattern that is not recognised is unknown, and is never a refusal.

mod cython;
mod refusal;
mod shared_library;
mod strings;
mod survey;
mod versioned;

pub use refusal::{Mismatch, Refusal};
pub use strings::{PythonStrings, cimported};
pub use survey::{Known, Survey};

/// Runs every reader on one file, as both the user and the provider.
#[cfg(any(test, fuzzing))]
pub fn read_everything(file: &crate::elf::ElfFile) {
    cython::read_everything(file);
    let facts = crate::knowledge::capi();
    facts.versioned.iter().for_each(|api| _ = versioned::needed(api, file, None));
    facts.shared_library.iter().for_each(|rule| _ = shared_library::version(rule, file));
}
