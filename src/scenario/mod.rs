//! Chooses the processes to simulate, and drives `imports` and `loader` through them.
//!
//! A *screen* opens one root after what `rules/` says comes first, and reads no Python source. It is made for every
//! root. *Following* an import evaluates its source, and is done where a verdict depends on that.

mod alternatives;
mod assumptions;
mod deferred;
mod find_library;
mod following;
mod openers;
mod recipes;
mod requests;
mod run;
mod screens;
mod session;
mod simulator;
mod traits;

pub use following::{Declared, Following};
pub use run::{Assumption, Fate, Load, Purpose, Run};
pub use session::Refuser;
pub use simulator::{FileFacts, Simulator};
