//! `abilint fix`: finds the smallest change that removes an error, by trying releases in the simulator.
//!
//! Say that `kit 1.0` fails to load. `search` first tries the commands that `fixes` prints for the finding. It then tries
//! other releases of each package that the finding names, the nearest first: 1.1, 0.9, 1.2 and so on. For each one:
//!
//! 1. `downloads` has the environment's own installer fetch the wheel to a temporary folder.
//! 2. `requirements` adds the releases that the new one needs, or turns it down for what an installed package requires.
//! 3. `simulation` lays the result, a [`transaction::Transaction`], over the real files, and judges it.
//!
//! What works becomes a [`Proposal`]. Nothing has changed up to there, and no candidate has been imported or built.
//!
//! This is the only layer that starts a program or writes to the target. The programs are installers, so the user's
//! indexes and credentials apply.

mod conda;
mod downloads;
mod lasting;
mod plan;
mod process;
mod releases;
mod requirements;
mod search;
mod simulation;
mod transaction;

pub use plan::{Proposal, Remedy};
pub use search::plan;
pub use simulation::Simulation;

/// Why `abilint fix` cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Failed(String),
}

/// Why a candidate is not taken.
enum Setback {
    /// The reason, in words that follow the candidate's name.
    Rejected(String),
    /// The downloads have reached their limit.
    OverBudget,
    Fatal(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(format!("the temporary folder cannot be used: {}", crate::files::cause(&error)))
    }
}

impl From<std::io::Error> for Setback {
    fn from(error: std::io::Error) -> Self {
        Self::Fatal(error.into())
    }
}
