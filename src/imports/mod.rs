//! What import-time Python does: an evaluator that follows an import on known values.
//!
//! Truth has three values. `sys.platform == "win32"` is false, so its branch is passed over. `os.getpid() > 0`
//! is unknown, so both ways are followed, and what either loads is not sure. Each load goes to a [`Loader`].
//! One that fails raises, and the package's own handlers decide what becomes of it.
//!
//! Only what can change a load is modelled, and a model gives Python's answer or *unknown*. `unknowns` has what compiled
//! code may do to its arguments, and `skipped` what is allowed for when a budget runs out. There is one bias: code that is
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
pub use request::{CompiledImport, Loader, Pattern, Refusal, Reply, Request, Requester};
pub use script::Script;
pub use sequence::Sequence;
pub use source::{Site, Sources};
pub use source_text::LARGEST_SOURCE;
pub use start_up::added_folders;
pub use words::{OPENING_WORDS, opens_libraries};
