//! A run with its faults, and a fault with its evidence.

use std::sync::Arc;

use crate::checks::{self, Context, Fault};
use crate::python::NativeId;
use crate::scenario::{Run, Why};
use crate::verdict::Evidence;

#[derive(Clone)]
pub(super) struct Inspected {
    pub why: Why,
    pub run: Arc<Run>,
    pub faults: Arc<[Fault]>,
}

impl Inspected {
    pub fn of(context: &Context, run: Arc<Run>, why: Why) -> Self {
        Self { why, faults: checks::inspect(context, &run).into(), run }
    }

    /// Whether a fault arises during its loads, so that code before them may cure it, catch it or never reach it.
    pub fn has_immediate_fault(&self) -> bool {
        self.faults.iter().any(|fault| fault.harm.is_immediate())
    }

    /// Whether a root loads and starts.
    pub fn loads_well(&self, root: NativeId) -> bool {
        let is_its_failure = |fault: &Fault| fault.harm.is_failure() && fault.load == self.run.own_load(root);
        self.run.has_loaded(root) && !self.faults.iter().any(is_its_failure)
    }
}

#[derive(Clone)]
pub(super) struct Judged {
    pub run: Arc<Run>,
    pub fault: Fault,
    pub evidence: Evidence,
}

impl Judged {
    /// The root whose load has the fault.
    pub fn subject(&self) -> Option<NativeId> {
        self.run.loads[self.fault.load?].subject
    }
}
