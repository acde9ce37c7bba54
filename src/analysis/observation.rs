//! What has been seen in some processes, before it is graded.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{dependencies, reach, story};
use crate::checks::{self, Context, Fault, Party};
use crate::files::Gap;
use crate::python::NativeId;
use crate::scenario::{Assumption, Run};
use crate::verdict::{Evidence, Finding, Order, Reach, Verdict};

#[derive(Clone)]
pub(super) struct Observation {
    pub run: Arc<Run>,
    pub fault: Fault,
    pub reach: Reach,
    pub order: Order,
}

impl Observation {
    pub fn finding(self, context: &Context) -> Finding {
        let evidence = Evidence { order: self.order, ..story::evidence(&self.fault, self.reach) };
        story::told(context, Some(&self.run), self.fault, evidence)
    }

    /// The root whose load has the fault.
    pub fn subject(&self) -> Option<NativeId> {
        self.run.loads[self.fault.load?].subject
    }

    /// Whether that root fails itself, and not a library that it opens later.
    pub fn is_failure_of_subject(&self) -> bool {
        self.fault.harm.is_failure() && self.fault.load.is_some_and(|load| self.run.loads[load].opener().is_none())
    }
}

/// A root in a fresh process, after nothing but what `rules/` says comes first.
pub(super) struct Screen {
    pub root: NativeId,
    pub run: Arc<Run>,
    pub observations: Vec<Observation>,
}

impl Screen {
    /// Whether it has a fault that the package's code may cure, catch or never reach.
    pub fn is_open(&self) -> bool {
        self.observations.iter().any(is_open)
    }
}

fn is_open(seen: &Observation) -> bool {
    seen.fault.harm.is_immediate() && seen.fault.load.is_some_and(|load| !seen.run.loads[load].is_sure)
}

#[derive(Default)]
pub(super) struct Observed {
    pub observations: Vec<Observation>,
    /// Every process that stands, with the root that it was made for.
    pub runs: Vec<(Option<NativeId>, Arc<Run>)>,
    /// Those that may meet another package's.
    pub parties: Vec<Party>,
    pub gaps: Vec<Gap>,
}

/// The faults of a run. `of_root` is the reach of a root that no code was seen to open.
pub(super) fn observe(context: &Context, run: &Arc<Run>, of_root: Reach) -> Vec<Observation> {
    let observe = |fault| Observation {
        reach: reach::of(context, run, &fault, of_root),
        order: Order::Fixed,
        run: run.clone(),
        fault,
    };
    checks::inspect(context, run).into_iter().map(observe).collect()
}

impl Observed {
    /// One process that is sure to run.
    pub fn of(context: &Context, run: &Arc<Run>) -> Self {
        Self { observations: observe(context, run, Reach::Certain), runs: vec![(None, run.clone())], ..Self::default() }
    }

    pub fn join(mut self, other: Self) -> Self {
        self.observations.extend(other.observations);
        self.runs.extend(other.runs);
        self.parties.extend(other.parties);
        self.gaps.extend(other.gaps);
        self
    }

    /// Marks all of it as no part of the declared process, which then rests on none of its assumptions.
    pub fn set_aside(&mut self) {
        self.observations.iter_mut().for_each(|observation| observation.reach = Reach::Undeclared);
        for (_, run) in self.runs.iter_mut().filter(|(_, run)| !run.assumptions.is_empty()) {
            Arc::make_mut(run).assumptions.clear();
        }
    }

    pub fn verdict(mut self, context: &Context) -> Verdict {
        let mut verdict = Verdict { gaps: self.gaps, scenarios: self.runs.len(), ..Verdict::default() };
        for (_, run) in &self.runs {
            verdict.gaps.extend_from_slice(&run.gaps);
            verdict.assumptions.extend_from_slice(&run.assumptions);
            verdict.assumptions.extend(run.process.needing_cpu.iter().map(|&object| Assumption {
                path: run.process[object].image.location.clone(),
                reason: "the CPU is taken to be one for which the loader searches this subfolder".to_owned(),
            }));
        }
        // Packages that share what they load first repeat its faults. Each is kept once, as its own package shows it.
        let is_foreign = |seen: &Observation| {
            let top = seen.subject().map(|id| &context.environment.native(id).top);
            top.zip(seen.run.steps.first()).is_some_and(|(top, step)| top != crate::text::stem(step))
        };
        self.observations.sort_by_key(|seen| (Reverse(seen.reach), is_foreign(seen)));
        let mut known = FxHashSet::default();
        for seen in self.observations {
            let importer = seen.fault.load.and_then(|load| seen.run.loads[load].importer);
            if !known.insert((seen.fault.rule, seen.fault.causes.clone(), seen.subject().ok_or(importer))) {
                continue;
            }
            verdict.gaps.extend(seen.fault.gap.clone());
            match dependencies::gap(context, &seen.run, &seen.fault) {
                Some(gap) => verdict.gaps.push(gap),
                None => verdict.findings.push(seen.finding(context)),
            }
        }
        verdict
    }
}
