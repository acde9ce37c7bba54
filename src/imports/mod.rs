//! What import-time Python does: an evaluator that follows an import on known values.
//!
//! # An example
//!
//! ```python
//! import ctypes, os, sys
//!
//! if sys.platform == "win32":                                   # 1
//!     os.add_dll_directory(os.path.dirname(__file__))
//! elif os.getpid() > 1:                                         # 2
//!     ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libhelp.so"))
//! try:
//!     from . import _fast                                       # 3
//! except ImportError:
//!     from . import _slow                                       # 4
//! ```
//!
//! 1. Truth has three values. This test is *false* for every target, so its body is passed over. `sys` and `os.path` are
//!    *models*: small Python files in `rules/models` that answer from the target's files.
//! 2. This test is *unknown*. The evaluator follows both *ways*, one after the other, each in a *branch* of its own. The
//!    path is worked out, and the [`Loader`] is asked to open `libhelp.so`. That load is made in a branch, so it is not
//!    *sure*: whatever comes of it can be a warning, and never an error.
//! 3. The two ways have met again, so this import is on the *trunk*, and is sure. The evaluator finds the extension's file,
//!    and asks the loader for it. Say that the loader refuses. The evaluator raises an `ImportError`, which remembers the
//!    load that it is about.
//! 4. The package's own handler catches the exception, so the failure is *swallowed*. Had it left the module, the
//!    [`Outcome`] would list the load as uncaught.
//!
//! # How to read the code
//!
//! All methods belong to one [`Evaluator`], and each file adds those for one subject. Most return `Eval<T>`. `Ok` means that
//! some way has come to the end of the construct. `Err(Halt)` means that none has, because all have returned, raised or left a
//! loop. Where those ways went is in the evaluator's `exits`, from which the construct that they lead to takes them up.
//!
//! | To learn about | Read |
//! | --- | --- |
//! | Finding and running a module | `modules`, `import_statements` |
//! | Statements and expressions | `statements`, `expressions`, `calls`, `classes`, `exceptions`, `context_managers` |
//! | Ways and branches | `ways`, `branches`, `sequence` |
//! | Values, and where they are kept | `value`, `items`, `heap`, `garbage` |
//! | Reaching the loader | `loads`, `request`, `blame` |
//! | Code that is not followed | `unknowns`, `skipped`, `skimming` |
//! | Speed, with no part in any result | `outline`, `pruning`, `source_text`, `ahead`, `replay` |
//!
//! Only what can change a load is modelled, and a model gives Python's answer or *unknown*. There is one bias: code that is
//! not followed is taken to return, unless it stands in a `try` of the module that calls it.

mod ahead;
mod arena;
mod attributes;
mod blame;
mod branches;
mod builtins;
mod calls;
mod classes;
mod containers;
mod context_managers;
mod definitions;
mod evaluator;
mod exceptions;
mod expressions;
mod frame;
mod garbage;
mod generators;
mod heap;
mod hooks;
mod import_statements;
mod items;
mod loads;
mod models;
mod modules;
mod notebook;
mod operators;
mod outline;
mod paths;
mod patterns;
mod pruning;
mod relations;
mod replay;
mod request;
mod script;
mod sequence;
mod skimming;
mod skipped;
mod source;
mod source_text;
mod start_up;
mod statements;
mod strings;
mod target;
#[cfg(test)]
mod tests;
mod unknowns;
mod value;
mod ways;
mod words;

pub use evaluator::{Evaluator, Extent, Outcome, World};
pub use notebook::kernel_name;
pub use request::{CompiledImport, Exception, Loader, Pattern, Reply, Request, Requester};
pub use script::Script;
pub use sequence::Sequence;
pub use source::{Site, Sources};
pub use source_text::LARGEST_SOURCE;
pub use start_up::added_folders;
pub use words::{OPENING_WORDS, opens_libraries};
