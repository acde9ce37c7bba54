//! What the evaluator asks of the process that it runs in.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::source::Site;
use super::value::HOLE;
use crate::loader::Mode;
use crate::text;

pub trait Loader {
    fn load(&mut self, request: &Request, requester: &Requester) -> Reply;

    /// Whether `dlsym` finds a symbol in what a load opened, or without one in the global scope.
    fn defines(&self, load: Option<usize>, symbol: &str) -> Option<bool>;

    /// Whether a module is compiled into the interpreter, if that can be told.
    fn is_built_in(&self, module: &str) -> Option<bool>;

    /// The script itself is about to import a module.
    fn begin(&mut self, module: &str);
}

#[derive(Clone)]
pub enum Request {
    /// A top-level package is about to run, or has run to its end, or has raised.
    Package(String),
    PackageEnd(String),
    PackageFailure(String),
    /// An extension of the standard library that is neither a file nor built in, and whose absence nothing catches.
    StandardExtension(String),
    /// Code of the module `code` was not followed. Its text can import, or even open libraries.
    Skipped {
        /// What the code does, in words that follow "line 12".
        deed: &'static str,
        code: String,
        may_open: bool,
    },
    /// The process is about to be replaced by another.
    Restart,
    Extension(PathBuf, Mode),
    /// A module that was not found. Its file may be there under another interpreter's name.
    Absent(String),
    /// A module of which a finder picks one of several variants, and it is not known which.
    Variants(String),
    /// A `dlopen` that the named extension module makes for Python code.
    Library {
        name: String,
        mode: Mode,
        through: String,
    },
    /// `ctypes.util.find_library`.
    Search {
        name: String,
        /// The folders of `LD_LIBRARY_PATH` and `LIBRARY_PATH`, as the code has left those variables.
        folders: Vec<PathBuf>,
        has_unknown_folders: bool,
    },
    /// A `dlopen` of the one file of the package that fits a partly known name, if there is just one.
    Match(Pattern),
    /// Something may be loaded here that could not be worked out.
    Unresolved(Pattern),
}

/// The names that an unresolved load may stand for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Pattern {
    Library(String),
    /// A library whose path was handed to code that is not followed, and which may or may not open it.
    Mention(String),
    Module(String),
    /// A module's source was not followed, so that it may load anything.
    Anything,
}

impl Pattern {
    /// Whether it stands for a module whose top-level package is not known.
    pub fn may_be_any_module(&self) -> bool {
        matches!(self, Self::Module(name) if crate::text::stem(name).contains(HOLE))
    }

    /// Whether it names one file, so that only how or whether that is loaded is unknown.
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Library(name) | Self::Mention(name) if !name.contains(HOLE))
    }

    pub fn is_for_libraries(&self) -> bool {
        matches!(self, Self::Library(_) | Self::Mention(_))
    }

    /// Whether more is known of the file's name than every library has in its own.
    pub fn tells_file_name(&self) -> bool {
        let name = self.file_name().split(".so").next().unwrap_or_default();
        name.trim_start_matches(HOLE).trim_start_matches("lib").contains(char::is_alphanumeric)
    }

    /// Whether the file may have this name, in whichever folder.
    pub fn may_name(&self, name: &str) -> bool {
        text::matches(&self.file_name().replace(HOLE, "*"), name)
    }

    fn file_name(&self) -> &str {
        match self {
            Self::Library(path) | Self::Mention(path) => {
                let name = path.rsplit('/').next().unwrap_or_default();
                // An unknown part may hold slashes, so what stands before it may be a folder.
                &name[name.find(HOLE).filter(|_| !name.starts_with("lib")).unwrap_or(0)..]
            }
            Self::Module(_) | Self::Anything => "",
        }
    }

    /// Whether it may stand for the file at a path, which may be a module.
    pub fn matches(&self, path: &Path, module: Option<&str>) -> bool {
        let fits = |pattern: &str, text: &str| text::matches(&pattern.replace(HOLE, "*"), text);
        match self {
            Self::Library(name) | Self::Mention(name) => {
                fits(name, &path.to_string_lossy()) || fits(name, &text::file_name(path))
            }
            Self::Module(name) => module.is_some_and(|module| fits(name, module)),
            Self::Anything => true,
        }
    }
}

pub struct Requester<'r> {
    /// The module that is being imported.
    pub module: &'r str,
    /// The module whose function is running, which may be another package's helper.
    pub caller: &'r str,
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
    pub refusal: Option<Exception>,
    /// For a search, each answer that it may give.
    pub answers: Vec<Option<String>>,
    /// For an extension, the modules that it imports when it starts.
    pub imports: Vec<CompiledImport>,
    /// A package whose recipe has just failed. Its handlers are part of the recipe, so its import ends here.
    pub abandoned: Option<String>,
}

/// What of a reply decides how the code goes on: the exception, the answers and the imports.
pub(super) type Gist = (Option<&'static str>, Vec<Option<String>>, usize);

impl Reply {
    pub(super) fn gist(&self) -> Gist {
        (self.refusal.as_ref().map(|refusal| refusal.class), self.answers.clone(), self.imports.len())
    }
}

pub struct CompiledImport {
    pub module: String,
    pub is_sure: bool,
}

pub struct Exception {
    /// The name of a built-in exception.
    pub class: &'static str,
    pub message: String,
}
