//! The process that a crash log shows: its imports in their order, and then the file whose load failed.

use std::path::PathBuf;

use super::alone::Alone;
use super::inspected::{Inspected, Judged};
use super::{conclude, evidence};
use crate::checks::{Context, Fault, Harm};
use crate::scenario::{Refuser, Runner, Scenario, Step, Why};
use crate::verdict::Verdict;

#[derive(Clone)]
pub struct Logged {
    pub imports: Vec<String>,
    pub ending: Ending,
}

#[derive(Clone)]
pub enum Ending {
    /// A load has failed for want of this library, version or symbol. The file is one of the target's, if the log names it.
    Lacking { name: String, file: Option<PathBuf> },
    /// A signal has killed the process.
    Signal,
}

/// The fault that the log shows, if the simulated process has it. Its other faults are left out, since the imports
/// are only those of which the log tells.
pub(super) fn judge(context: &Context, refuser: Refuser, logged: &Logged, alone: &[Alone]) -> Verdict {
    let mut steps: Vec<Step> = logged.imports.iter().cloned().map(Step::Import).collect();
    if let Ending::Lacking { name, file: Some(file) } = &logged.ending {
        if steps.is_empty() {
            steps.extend(import_that_defines(alone, name).map(Step::Import));
        }
        steps.push(Step::Logged(file.clone()));
    }
    let scenario = Scenario { steps, why: Why::Declared };
    let Ok(run) = Runner::new(context.simulator, refuser).run(&scenario) else { return Verdict::default() };
    let is_shown = |fault: &&Fault| match &logged.ending {
        Ending::Lacking { name, .. } => fault.loader_errors.iter().any(|error| error.contains(name)),
        Ending::Signal => matches!(fault.harm, Harm::Crash | Harm::Corruption),
    };
    let inspected = Inspected::of(context, run.clone(), scenario.why);
    let judged = inspected.faults.iter().find(is_shown).map(|fault| Judged {
        run: run.clone(),
        evidence: match logged.ending {
            Ending::Lacking { .. } => evidence::of_log(context, fault),
            Ending::Signal => evidence::of(context, &run, fault, evidence::Circumstances::of(scenario.why)),
        },
        fault: fault.clone(),
    });
    Verdict { scenarios: 1, ..conclude(context, Vec::from_iter(judged), &[]) }
}

/// The loader ends a process with no traceback if a lazily bound call fails. The likeliest process is then one that has
/// the function, somewhere out of scope.
fn import_that_defines(alone: &[Alone], symbol: &str) -> Option<String> {
    let mut runs = alone.iter().flat_map(|alone| &alone.runs).map(|(_, run)| run);
    runs.find_map(|run| {
        let mut loaded = run.process.ids().skip(run.process.start_up_count);
        let module = run.actions.first()?.module()?;
        loaded.any(|object| run.process[object].image.file.defines(symbol)).then(|| module.to_owned())
    })
}
