//! What has changed: against the earlier state of `--since`, and through the wheels of `--with`.

use std::path::PathBuf;

use crate::target::Replacement;
use crate::text;
use crate::verdict::Finding;

const MOST_REPLACEMENTS: usize = 20;

/// What `--since` took out of the findings, and what is gone.
#[derive(Default)]
pub struct Difference {
    /// How many errors and warnings the earlier state had too.
    pub unchanged: usize,
    pub resolved: Vec<Resolved>,
}

/// A finding of the earlier state.
pub struct Resolved {
    pub given: String,
    pub found_at: Option<PathBuf>,
    pub finding: Finding,
}

impl Difference {
    pub fn add(&mut self, other: Self) {
        self.unchanged += other.unchanged;
        self.resolved.extend(other.resolved);
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        self.resolved.iter().map(|Resolved { finding, found_at, .. }| {
            let place = found_at.as_ref().map(|prefix| format!(" in {}", prefix.display())).unwrap_or_default();
            format!(
                "resolved{place}: {}[{}]: {}",
                finding.severity.name(),
                finding.fault.rule.name,
                finding.fault.message
            )
        })
    }

    /// Its part of the summary.
    pub(super) fn clause(&self) -> String {
        format!("; {} resolved, {} as before", self.resolved.len(), self.unchanged)
    }
}

/// One line on the releases that wheels replace with others.
pub(super) fn replacements(all: &[Replacement]) -> Option<String> {
    let changed = all.iter().filter(|one| one.installed != one.wheel);
    let changed: Vec<String> =
        changed.map(|one| format!("{} {} with {}", one.distribution, one.installed, one.wheel)).collect();
    (!changed.is_empty()).then(|| format!("The wheels replace {}.", text::list(&changed, MOST_REPLACEMENTS)))
}
