//! The files of the inspected system: a tree of one of several kinds, and the paths through it.
//!
//! Nothing is recorded on the side. What exists and cannot be read comes back as a [`Gap`].

mod allowance;
pub mod archive;
mod as_user;
mod catalog;
mod content;
mod denial;
mod disk;
mod gap;
mod image;
mod inflate;
mod layers;
mod mount;
mod os_release;
mod paths;
mod progress;
mod saved;
mod selection;
mod spill;
mod stack;
mod tarball;
mod tree;
mod user;
mod walk;
mod zip;

pub use content::{Content, Denied, FileId, Reader};
pub use denial::Denial;
pub use gap::{Gap, OrGap, cause};
pub use os_release::OsRelease;
pub use paths::{Files, LARGEST_TEXT, LARGEST_TOML};
pub use progress::{Meter, Progress, Reading};
pub use saved::{Choice, Saved};
pub use selection::Links;
pub use tree::{LONGEST_PATH, Node};
pub use walk::Walk;
pub use zip::Zip;
