//! A process as plain data, and the one runner that drives `imports` and `loader` through it.
//!
//! # An example
//!
//! A user would write `import kit` and then `import viewer`. As a [`Scenario`], that is:
//!
//! ```text
//! [Step::Import("kit"), Step::Import("viewer")]
//! ```
//!
//! [`Runner::run`] copies the process of an interpreter that has just started, and has the evaluator follow each import.
//! Whenever the code opens something, `requests` opens that in the simulated process, and adds a [`Load`] to the record. The
//! record is a [`Run`]:
//!
//! | Load | Request | Purpose | Outcome | Fate |
//! | --- | --- | --- | --- | --- |
//! | 0 | `python3` | `StartUp` | libc and libm are mapped | |
//! | 1 | `kit/_core.so` | `Import` | it brings `libshared.so.1` | |
//! | 2 | `libgpu.so` | `Library` | not found | `Swallowed` |
//! | 3 | `viewer/_view.so` | `Import` | `libshared.so.1` lacks a symbol | `EndsImport` |
//!
//! A run only says what happened. `checks` finds the faults in it, and `analysis` decides how much each one matters.
//!
//! # Screens
//!
//! Following Python is slow. A *screen* is a scenario that opens one file and reads no Python, such as
//! `[Step::Open(library)]`. Every root is screened, and what the screens show decides which further imports are followed.
//!
//! # How to read the code
//!
//! | To learn about | Read |
//! | --- | --- |
//! | The input and the output | `steps`, `run`, `limit` |
//! | Running steps, and going on from an earlier run | `runner`, `session`, `python_session`, `bases` |
//! | What all the runs of an environment share | `simulator` |
//! | Answering the evaluator | `requests`, `find_library`, `compiled_imports` |
//! | Loads that no source shows | `recipes`, `deferred`, `unresolved`, `assumptions` |
//! | Programs and their plug-ins | `hosts`, `plug_in`, `openings` |

mod alternatives;
mod assumptions;
mod bases;
mod built_in;
mod compiled_imports;
mod deferred;
mod find_library;
mod hosts;
mod lead;
mod limit;
mod mentions;
mod openings;
mod plug_in;
mod python_session;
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
