//! What a system is taken to supply where its own files are not at hand.
//!
//! `--on ubuntu:22.04` gives no files. So this machine's libraries *stand in* for Ubuntu's: they make the process whole, and
//! nothing that they have or lack counts. Only the release's symbol versions do. An interpreter stands in likewise on a system
//! that has none.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::elf::Platform;
use crate::knowledge::{self, Release};
use crate::text;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Supply {
    /// Files and folders that stand in, wherever they lie.
    pub stand_ins: Vec<PathBuf>,
    /// The target's files and folders, if all others stand in.
    pub own: Option<Vec<PathBuf>>,
    /// The names of the target's libraries, sorted. One of those that is not found is missing, unless systems have it too.
    pub own_names: Vec<String>,
    /// Without one, stand-ins are taken to define every version.
    pub release: Option<Release>,
    /// The libraries that the system has besides the C library. By default it has any.
    pub only: Option<Vec<String>>,
    /// Whether the interpreter stands in for another release, whose C API is not known.
    pub is_other_python: bool,
}

impl Supply {
    pub(super) fn stands_in(&self, location: &Path) -> bool {
        let holds = |paths: &[PathBuf]| paths.iter().any(|path| location.starts_with(path));
        holds(&self.stand_ins) || self.own.as_deref().is_some_and(|own| !holds(own))
    }

    /// Whether a stand-in of this name is kept from the target. This machine's driver says nothing of another's.
    pub fn withholds(&self, name: &OsStr) -> bool {
        let text = name.to_string_lossy();
        let is_left_out = self.only.as_ref().is_some_and(|only| !only.iter().any(|listed| Self::covers(listed, &text)));
        !text.contains('/')
            && !knowledge::glibc().holds(&text)
            && (is_left_out || knowledge::cuda().driver.provides_library(name))
    }

    /// Whether a library that is not found is taken to be there.
    pub fn assumes(&self, name: &OsStr) -> bool {
        let text = name.to_string_lossy();
        // Only the wheel that gave a library a hashed name has it, and code makes `liblib` of a name by mistake.
        let is_plausible = knowledge::python().is_linux_library(&text)
            && text::unhashed(&text) == text
            && !text.starts_with("liblib")
            && text.matches(".so").count() == 1
            && !text.contains('/')
            && self.own_names.binary_search_by(|own| own.as_str().cmp(&text)).is_err();
        self.own.is_some() && !self.withholds(name) && (is_plausible || knowledge::system().holding(&text).is_some())
    }

    pub(super) fn lacks(&self, platform: Platform, version: &str) -> bool {
        self.release.as_ref().is_some_and(|release| release.lacks(&platform.to_string(), version))
    }

    /// Whether a name stands for a library: `libz.so` does for `libz.so.1`.
    pub fn covers(name: &str, library: &str) -> bool {
        library
            .strip_prefix(name)
            .is_some_and(|rest| rest.is_empty() || (name.ends_with(".so") && rest.starts_with('.')))
    }
}
