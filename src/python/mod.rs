//! What is installed: the interpreter, `sys.path`, distributions, modules and native files.
//!
//! Nothing here runs the interpreter or reads what code does. Where the files leave a doubt, the answer is the one
//! that claims less.

mod adoption;
mod area;
mod conda;
mod distribution;
pub mod embedding;
mod environment;
mod finder;
mod install_plan;
pub mod interpreter;
mod layout;
mod leftovers;
pub mod metadata;
mod modules;
mod names;
mod natives;
mod origin;
pub mod pip;
mod project;
pub mod requirement;
mod search_path;
mod sites;
mod suffixes;
mod supply;
mod tags;
pub mod wheel;

pub use area::{import_base, is_site_folder};
pub use distribution::{Distribution, Installer, RecordEntry};
pub use environment::{Environment, Gutted, Package};
pub use finder::{Finder, Module, StartUpLine};
pub use interpreter::Interpreter;
pub use layout::{Focus, Layout, Running, StandIn};
pub use leftovers::Rewrapped;
pub use names::{is_identifier, is_public, is_tagged_extension, is_test_folder, is_within, resolve_name};
pub use natives::{Kind, Native, NativeId, PackageId, is_extension};
pub use origin::{Editable, Origin};
pub use project::{build_system, has_back_end, program_build_system, project_around};
pub use search_path::{Addition, Importable, SearchPath};
pub use tags::PlatformTag;
