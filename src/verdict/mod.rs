//! What abilint concludes, as plain data, and the pure functions on it: grading evidence, merging faults of one
//! cause, ignoring, and comparing two verdicts. Nothing here reads a file or simulates.

pub mod baseline;
mod command;
mod comparison;
mod filter;
mod finding;
mod fix;
mod grade;
mod keys;
mod merge;

pub use command::{Call, Command, Effect, Operand};
pub use comparison::compare;
pub use filter::{Filter, Ignore};
pub use finding::{Chain, Excerpt, Finding, Mapped, Statement};
pub use fix::{Fix, FixKind};
pub use grade::{Evidence, Order, Reach, Severity, grade};

use crate::files::Gap;
use crate::scenario::Assumption;

#[derive(Default)]
pub struct Verdict {
    /// The worst first, each cause once.
    pub findings: Vec<Finding>,
    /// What was not inspected, sorted, each path once.
    pub gaps: Vec<Gap>,
    /// What was taken to be so, in the same way.
    pub assumptions: Vec<Assumption>,
    /// The libraries that a system which is only named must have, sorted. Each is among the gaps.
    pub needed: Vec<String>,
    /// How many processes were simulated.
    pub scenarios: usize,
}

impl Verdict {
    /// Joins what several parts of an analysis have concluded.
    pub fn of(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.findings.extend(part.findings);
            all.gaps.extend(part.gaps);
            all.assumptions.extend(part.assumptions);
            all.needed.extend(part.needed);
            all.scenarios += part.scenarios;
        }
        all.needed.sort();
        all.needed.dedup();
        all.assumptions.sort();
        all.assumptions.dedup_by(|a, b| a.path == b.path);
        Self { findings: merge::by_cause(all.findings), gaps: Gap::sorted(all.gaps), ..all }
    }
}
