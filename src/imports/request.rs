//! What the evaluator asks of the process that it runs in.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::source::Site;
use super::value::HOLE;
use crate::loader::Mode;
use crate::text;

pub trait Loader {
    fn load(&mut self, request: Request, requester: &Requester) -> Reply;

    /// Whether `dlsym` finds a symbol in what a load opened, or without one in the global scope.
    fn defines(&self, load: Option<usize>, symbol: &str) -> Option<bool>;

    /// The script itself is about to import a module.
    fn begin(&mut self, module: &str);
}

pub enum Request<'r> {
    /// A top-level package is about to run, or has run to its end.
    Package(&'r str),
    PackageEnd(&'r str),
    Extension(&'r Path, Mode),
    /// A module that was not found. Its file may be there under another interpreter's name.
    Absent(&'r str),
    /// A `dlopen` that the named extension module makes for Python code.
    Library {
        name: &'r str,
        mode: Mode,
        through: &'r str,
    },
    /// `ctypes.util.find_library`.
    Search {
        name: &'r str,
        /// The folders of `LD_LIBRARY_PATH` and `LIBRARY_PATH`, as the code has left those variables.
        folders: &'r [PathBuf],
        has_unknown_folders: bool,
    },
    /// Something may be loaded here that could not be worked out.
    Unresolved(Pattern),
}

/// The names that an unresolved load may stand for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Pattern {
    Library(String),
    Module(String),
    /// A module's source was not followed, so that it may load anything.
    Anything,
}

impl Pattern {
    /// Whether it names one file, so that only how or whether that is loaded is unknown.
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Library(name) if !name.contains(HOLE))
    }

    /// Whether it may stand for the file at a path, which may be a module.
    pub fn matches(&self, path: &Path, module: Option<&str>) -> bool {
        let fits = |pattern: &str, text: &str| text::matches(&pattern.replace(HOLE, "*"), text);
        match self {
            Self::Library(name) => fits(name, &path.to_string_lossy()) || fits(name, &text::file_name(path)),
            Self::Module(name) => module.is_some_and(|module| fits(name, module)),
            Self::Anything => true,
        }
    }
}

pub struct Requester<'r> {
    /// The module that is being imported.
    pub module: &'r str,
    /// The last statement that its package ran.
    pub site: &'r dyn Fn() -> Option<Site>,
    /// A number for the statement at its top level that is running.
    pub statement: u64,
    /// Whether a handler of that module may catch the failure of a load.
    pub is_guarded: bool,
}

#[derive(Default)]
pub struct Reply {
    /// The loads that were made, by their place in the process. If one is refused, it is the last.
    pub loads: Range<usize>,
    pub refusal: Option<Refusal>,
    /// For a search, each answer that it may give.
    pub answers: Vec<Option<String>>,
    /// For an extension, the modules that it may import when it starts.
    pub imports: Vec<String>,
}

pub struct Refusal {
    /// The name of a built-in exception.
    pub class: &'static str,
    pub message: String,
}
