//! The places where a run did not follow code that may load something.

use std::path::PathBuf;

use crate::files::Gap;
use crate::imports::Pattern;
use crate::python::PackageId;

/// A bound that was reached, or a name that could not be worked out. `analysis` decides whether a verdict hangs on it.
#[derive(Clone, PartialEq)]
pub struct Limit {
    pub file: PathBuf,
    /// What happens there, as a sentence that may start with the number of the line.
    pub reason: String,
    /// The package that was being imported, and the one whose code it is.
    pub packages: Vec<PackageId>,
    /// How many loads came before.
    pub position: usize,
    pub unseen: Unseen,
}

/// What may have happened at a limit.
#[derive(Clone, PartialEq)]
pub enum Unseen {
    /// Modules were imported.
    Imports,
    /// A library whose name fits this pattern was opened, by code that catches the failure or not.
    Library { pattern: Pattern, is_guarded: bool },
    /// Modules were imported, and libraries opened.
    Loads,
    /// The process was replaced, perhaps by one with other variables.
    Restart,
}

impl Limit {
    pub fn gap(&self) -> Gap {
        Gap::new(&self.file, &self.reason)
    }
}
