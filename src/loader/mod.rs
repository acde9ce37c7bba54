//! The dynamic loaders of glibc and musl, as a state machine. `docs/loader.md` lists what is modelled.
//!
//! A [`Process`] is cheap to clone. It records scopes and the order of relocation, and works out a
//! binding only when asked: relocating every symbol of every scenario would take seconds.

mod binding;
mod graph;
mod hwcaps;
mod image;
pub mod ld_cache;
mod ldconfig;
mod libc;
mod link;
mod loaded;
mod process;
mod search;
mod suppliers;
mod supply;
mod system;
mod tls;

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

pub use graph::LoadGraph;
#[cfg(any(test, fuzzing))]
pub use hwcaps::Hwcaps;
pub use image::{Candidate, Image};
pub use libc::Flavor;
pub use loaded::{Found, ObjectId};
pub use process::Process;
pub use suppliers::SupplierCache;
pub use supply::Supply;
pub use system::{Settings, System};

use crate::elf::{Defect, Platform};

/// The flags of a `dlopen`. The default is CPython's: `RTLD_NOW | RTLD_LOCAL`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    pub global: bool,
    pub lazy: bool,
    pub deep: bool,
}

impl Mode {
    /// The mode that the flags of `<dlfcn.h>` stand for.
    pub fn from_flags(flags: u64) -> Self {
        const LAZY: u64 = 0x1;
        const DEEPBIND: u64 = 0x8;
        const GLOBAL: u64 = 0x100;
        // The loader binds lazily whenever that flag is set, also beside `RTLD_NOW`.
        Self { global: flags & GLOBAL != 0, lazy: flags & LAZY != 0, deep: flags & DEEPBIND != 0 }
    }
}

/// A load that succeeded.
#[derive(Clone)]
pub struct Opened {
    pub root: ObjectId,
    /// The positions of the objects that it added.
    pub added: Range<usize>,
}

/// A load that failed, with the process as it stood just before the loader undid the load.
#[derive(Clone)]
pub struct Failure {
    pub process: Process,
    /// The position of the first object that the load added.
    pub first_added: usize,
    /// Every error of the phase that failed, where the real loader stops at the first.
    pub errors: Vec<LoadError>,
}

/// `requester` is `None` for the file that the load itself asked for.
#[derive(Clone)]
pub enum LoadError {
    MissingLibrary {
        requester: Option<ObjectId>,
        name: OsString,
        /// Files of the name that were passed over, being for another platform.
        foreign: Vec<(PathBuf, Platform)>,
    },
    Unloadable {
        requester: Option<ObjectId>,
        path: PathBuf,
        defect: Defect,
    },
    MissingVersion {
        object: ObjectId,
        provider: ObjectId,
        version: String,
    },
    /// `symbol` is an index into the object's dynamic symbols.
    UndefinedSymbol {
        object: ObjectId,
        symbol: u32,
    },
    ExecutableStack {
        object: ObjectId,
    },
    /// The thread-local block of `object` does not fit in the `room` bytes that are left.
    StaticTls {
        object: ObjectId,
        room: u64,
    },
}

impl LoadError {
    /// The object that asked for what went wrong.
    pub fn object(&self) -> Option<ObjectId> {
        match *self {
            Self::MissingLibrary { requester, .. } | Self::Unloadable { requester, .. } => requester,
            Self::MissingVersion { object, .. }
            | Self::UndefinedSymbol { object, .. }
            | Self::ExecutableStack { object }
            | Self::StaticTls { object, .. } => Some(object),
        }
    }

    /// The error in the real loader's words, or close to them.
    pub fn describe(&self, process: &Process) -> String {
        let path = |object: ObjectId| process[object].image.location.display();
        match self {
            Self::MissingLibrary { name, .. } if process.system.libc.flavor == Flavor::Musl => {
                format!("Error loading shared library {}: No such file or directory", name.display())
            }
            Self::MissingLibrary { name, .. } => {
                format!("{}: cannot open shared object file: No such file or directory", name.display())
            }
            Self::Unloadable { path, defect, .. } => format!("{} {defect}", path.display()),
            Self::MissingVersion { object, provider, version } => {
                format!("{}: version `{version}' not found (required by {})", path(*provider), path(*object))
            }
            Self::UndefinedSymbol { object, symbol } => {
                format!("{}: undefined symbol: {}", path(*object), process.symbol_name(*object, *symbol))
            }
            Self::ExecutableStack { object } => {
                format!("{}: cannot enable executable stack as shared object requires: Invalid argument", path(*object))
            }
            Self::StaticTls { object, .. } => format!("{}: cannot allocate memory in static TLS block", path(*object)),
        }
    }
}
