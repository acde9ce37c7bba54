//! The driver's library, whose real name holds its version.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::identity;
use crate::files::Files;
use crate::knowledge::{self, Version};
use crate::loader::Process;
use crate::text;

#[derive(Clone)]
pub struct Driver {
    pub version: Version,
    /// The library that it was read from.
    pub library: Option<PathBuf>,
}

impl Driver {
    /// The library that a process has loaded, or would find.
    pub(super) fn found(process: &Process) -> Option<Self> {
        let soname = &knowledge::cuda().driver.soname;
        let image = process.loaded_or_found(soname)?;
        Self::at(&process.system.files, &image.location)
    }

    /// The library of a compatibility package that a process finds, or that a container engine would give it.
    pub(super) fn compat(process: &Process, installed: &Self) -> Option<Self> {
        let facts = knowledge::cuda();
        let files = &process.system.files;
        let is_compat = |found: &Self| found.library.as_ref().is_some_and(|path| facts.compat.holds(path));
        let found = Self::found(process).filter(is_compat);
        if found.is_some() || files.is_native() {
            return found;
        }
        let offered = Self::at(files, &facts.compat.engine_folder.join(&facts.driver.soname))?;
        (offered.version.major() > installed.version.major() && offered.runs_over(process, installed))
            .then_some(offered)
    }

    /// Whether the library of a compatibility package runs over a driver's branch. An older one does not list them.
    pub(super) fn runs_over(&self, process: &Process, installed: &Self) -> bool {
        #[derive(Deserialize)]
        struct Note {
            #[serde(alias = "Driver")]
            driver: Vec<u64>,
        }
        let note = || {
            let file = process.system.store.open(&process.system.files, self.library.as_ref()?).ok()?;
            let range = file.section(&knowledge::cuda().compat.note)?;
            let bytes = file.content.open().ok()?.read(range.start, (range.end - range.start) as usize).ok()?;
            let json = &bytes[memchr::memmem::find(&bytes, b"{\"")?..];
            serde_json::Deserializer::from_slice(json).into_iter::<Note>().next()?.ok()
        };
        note().is_none_or(|note| note.driver.contains(&installed.version.major()))
    }

    fn at(files: &Files, path: &Path) -> Option<Self> {
        let real = files.real_path(path)?;
        let version = identity::version_in_name(&text::file_name(&real)).filter(|version| version.major() >= 100)?;
        Some(Self { version, library: Some(real) })
    }

    /// A branch given alone, such as 525, stands for its newest release.
    pub fn is_older_than(&self, least: &Version) -> bool {
        if self.version.numbers().len() == 1 { self.version.major() < least.major() } else { self.version < *least }
    }
}
