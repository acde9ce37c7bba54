//! The pipeline: an environment in, a verdict out.
//!
//! Every root is screened, which reads no Python. Source is followed only where a verdict depends on it: a screen
//! has a fault, a package opens libraries by name, two packages collide, or the user has declared an order.

mod alone;
mod basis;
mod declared;
mod dependencies;
mod entries;
mod observation;
mod orders;
mod package;
mod pairs;
mod reach;
mod story;
mod study;
mod suppliers;

use std::sync::Arc;

use crate::checks::{self, Context, Limits};
use crate::cuda::Deployment;
use crate::elf::Store;
use crate::files::{Files, Gap};
use crate::imports::{self, World};
use crate::loader::Settings;
use crate::machine::Machine;
use crate::python::{Environment, Layout, SearchPath};
use crate::scenario::{Declared, FileFacts, Run, Simulator};
use crate::timing;
use crate::verdict::{Finding, Reach, Verdict};
pub use basis::{Basis, Scope};
use observation::Observed;

/// What a verdict depends on besides the files, and what earlier verdicts have learnt about those.
#[derive(Clone, Default)]
pub struct Inputs {
    pub settings: Settings,
    pub deployment: Deployment,
    pub limits: Limits,
    pub declared: Option<Declared>,
    pub facts: Arc<FileFacts>,
}

/// Follows the interpreter's start-up, and indexes the search path that it leaves.
pub fn read(files: &Arc<Files>, machine: &Arc<Machine>, store: &Arc<Store>, layout: &Layout) -> Environment {
    let mut path = SearchPath::read(files, machine, layout);
    if let Some(python) = &layout.interpreter {
        let (finder, sources) = (path.finder(), Arc::default());
        let (additions, gaps) =
            imports::added_folders(World { files, machine, python, finder: &finder, sources: &sources });
        path.extend(additions);
        path.gaps.extend(gaps);
    }
    Environment::read(path, machine, store)
}

/// The verdict, and what it rests on.
pub fn judge(environment: &Environment, inputs: &Inputs) -> (Verdict, Basis) {
    judge_within(environment, inputs, &Scope::Everything, None)
}

/// The errors and warnings that arise in some packages with other inputs, alone or beside the rest as `earlier` saw it.
pub fn judge_again(environment: &Environment, inputs: &Inputs, scope: &Scope, earlier: &Basis) -> Vec<Finding> {
    judge_within(environment, inputs, scope, Some(earlier)).0.findings
}

fn judge_within(
    environment: &Environment,
    inputs: &Inputs,
    scope: &Scope,
    earlier: Option<&Basis>,
) -> (Verdict, Basis) {
    let simulator = Simulator::new(environment, &inputs.settings, &inputs.facts);
    let context = &Context::new(&simulator, &inputs.deployment, &inputs.limits);
    let (mut gaps, mut parts) = (environment.gaps.clone(), Vec::new());
    match simulator.interpreter() {
        Some(Ok(start)) if !start.has_started() => {
            let parts = [Observed::of(context, start).verdict(context), Verdict { gaps, ..Verdict::default() }];
            return (Verdict::of(parts), Basis::default());
        }
        Some(Ok(start)) => gaps.extend_from_slice(&start.gaps),
        Some(Err(reason)) => {
            gaps.extend(environment.interpreter.iter().map(|python| Gap::new(&python.executable, reason)))
        }
        None => {}
    }
    let declared = inputs.declared.as_ref().and_then(|declared| {
        let known = earlier.and_then(|earlier| declared::recalled(declared, &inputs.settings, earlier));
        known.or_else(|| timing::phase("declared order", || declared::run(context, declared)))
    });
    // Beside a declared order, the packages alone give only notes.
    let scope = if declared.is_some() && earlier.is_some() { &Scope::Only(Vec::new()) } else { scope };
    let (mut alone, mut basis) = timing::phase("each package alone", || alone::observe_all(context, scope));
    basis.settings = inputs.settings.clone();
    match &declared {
        Some(run) => {
            parts.push(Observed::of(context, run).verdict(context));
            alone.set_aside();
        }
        None => {
            let kept = earlier.iter().flat_map(|earlier| &earlier.parties);
            basis.parties.extend(kept.filter(|party| !scope.contains(environment.native(party.root).package)).cloned());
            parts.push(timing::phase("pairs", || pairs::conflicts(context, scope, &mut basis)));
        }
    }
    parts.push(alone.verdict(context));
    let findings = timing::phase("files", || checks::inspect_files(context)).into_iter().map(|fault| {
        let is_in_play = declared.as_ref().is_none_or(|run| declared::concerns(context, run, &fault));
        story::finding(context, None, fault, if is_in_play { Reach::Certain } else { Reach::Undeclared })
    });
    let findings = findings.collect();
    gaps.extend(environment.finder.gaps().into_iter().chain(simulator.cuda.gaps()));
    (Verdict::of(parts.into_iter().chain([Verdict { findings, gaps, ..Verdict::default() }])), basis)
}

/// The processes that a question is about: the declared one, or else each package and root alone.
pub fn processes(context: &Context, declared: Option<&Declared>) -> Vec<Arc<Run>> {
    match declared.and_then(|declared| declared::run(context, declared)) {
        Some(run) => vec![run],
        None => alone::processes(context),
    }
}
