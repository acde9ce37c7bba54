//! A process as plain data, and the one runner that drives `imports` and `loader` through it.
//!
//! A [`Scenario`] lists what a user does. [`Runner::run`] simulates that, and gives a [`Run`]: the process, every load
//! that was tried, what became of each failure, and each place where code was not followed. For example,
//! `[Import("kit"), Load(plug_in)]` evaluates the source of `import kit`, and then opens a file that the import left
//! alone. A *screen* is a scenario that opens a file and reads no Python.

mod alternatives;
mod assumptions;
mod bases;
mod built_in;
mod compiled_imports;
mod deferred;
mod find_library;
mod hosts;
mod interpreter;
mod lead;
mod limit;
mod mentions;
mod openings;
mod plug_in;
mod recipes;
mod requests;
mod run;
mod runner;
mod running;
mod session;
mod simulator;
mod steps;
mod taken;
mod traits;
mod unresolved;

pub use lead::{Action, Lead};
pub use limit::{Limit, Unseen};
pub use plug_in::{PlugIn, Sign};
pub use run::{Assumption, Fate, Load, Purpose, Run};
pub use runner::Runner;
pub use session::Refuser;
pub use simulator::{FileFacts, Remembered, Simulator};
pub use steps::{Declared, Scenario, Shared, Step, Why};
pub use taken::Taken;
