//! Answers to questions other than "is it broken?", as plain data for `report`.

pub mod cuda;
pub mod facts;
pub mod graph;
pub mod log;
pub mod needs;
pub mod sdk;
pub mod trace;
pub mod why;

use crate::loader::Process;
use crate::scenario::Run;

/// A run's final process, then the process of each failed load, with the position of the first object
/// that is worth a look and that load's index.
fn processes(run: &Run) -> impl Iterator<Item = (&Process, usize, Option<usize>)> {
    let failures = run.loads.iter().enumerate().filter_map(|(index, load)| Some((index, load.failure()?)));
    [(&run.process, 0, None)]
        .into_iter()
        .chain(failures.map(|(index, failure)| (&failure.process, failure.first_added, Some(index))))
}
