//! Two extensions that must have the same major and minor version of a library.

use super::{Mismatch, Refusal};
use crate::elf::{ElfFile, Name};
use crate::knowledge::{SharedLibrary, Version};
use crate::python::Environment;

/// `scope` is the user's file and then its libraries. A user that was built from source has the
/// system's copy of the library there. The provider counts only if it embeds its own.
pub fn refusal(environment: &Environment, rule: &'static SharedLibrary, scope: &[&ElfFile]) -> Option<Refusal> {
    let id = environment.extension(&rule.provider)?;
    let native = environment.native(id);
    let provider = version(rule, native.file.as_ref().ok()?)?;
    let user = version(rule, scope.iter().find(|file| file.defines(&rule.variable))?)?;
    (user.release() != provider.release() && scope.first()?.has_string(&rule.message)).then_some(Refusal {
        provider: native.package,
        file: Some(id),
        mismatch: Mismatch::LibraryVersion { rule, user, provider },
    })
}

/// The version of the library that a file is, or embeds.
pub fn version(rule: &SharedLibrary, file: &ElfFile) -> Option<Version> {
    let variable = file.export(Name::new(&rule.variable))?.value;
    let mut memory = file.memory()?;
    let pointer = memory.relocated(variable..variable.checked_add(8)?)?;
    let text = memory.string(u64::from_le_bytes(*pointer.bytes.first_chunk()?))?;
    let number = Some(Version::parse(&text)?.major()).filter(|number| *number >= 10_000)?;
    Version::from_numbers(&[number / 10_000, number / 100 % 100, number % 100])
}
