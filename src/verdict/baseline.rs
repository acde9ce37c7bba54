//! The findings that an environment was known to have when the gate was adopted.
//!
//! Users keep this file, so every released version of it must stay readable. `docs/configuration.md`
//! describes the format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Finding, Severity};

pub const VERSION: u32 = 2;

#[derive(Deserialize, Serialize)]
pub struct Baseline {
    pub version: u32,
    /// Without this, a finding has only the symbols in the first 256 errors of each load.
    #[serde(default)]
    has_all_symbols: bool,
    findings: Vec<AcceptedFinding>,
}

#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct AcceptedFinding {
    rule: String,
    keys: BTreeSet<String>,
    severity: Level,
    #[serde(default)]
    fingerprint: String,
}

/// The severities that a baseline holds. A mistyped one is refused, and not taken for the lower.
#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
enum Level {
    Error,
    Warning,
}

impl Baseline {
    /// Notes never fail a run, and are left out.
    pub fn of<'a>(findings: impl Iterator<Item = &'a Finding>) -> Self {
        let entry = |finding: &Finding| AcceptedFinding {
            rule: finding.fault.rule.name.to_owned(),
            keys: finding.keys(&finding.fault.lacking),
            severity: if finding.severity == Severity::Error { Level::Error } else { Level::Warning },
            fingerprint: finding.fingerprint(),
        };
        let entries: BTreeSet<AcceptedFinding> =
            findings.filter(|finding| finding.severity > Severity::Note).map(entry).collect();
        Self { version: VERSION, has_all_symbols: true, findings: entries.into_iter().collect() }
    }

    pub fn entries(&self) -> usize {
        self.findings.len()
    }

    /// A finding that has shrunk is still known. One that has spread to another package, file, library or
    /// symbol, or has become an error, is new. One that joins several causes may be known from an entry for each.
    pub(super) fn holds(&self, finding: &Finding) -> bool {
        let lacking = if self.has_all_symbols { &finding.fault.lacking } else { &finding.fault.first_lacking };
        let keys = if self.version < 2 { finding.coarse_keys() } else { finding.keys(lacking) };
        let is_no_worse =
            |entry: &AcceptedFinding| finding.severity == Severity::Warning || entry.severity == Level::Error;
        let causes = finding.cause_keys();
        let entries = self.findings.iter().filter(|entry| {
            finding.fault.has_rule(&entry.rule) && is_no_worse(entry) && !causes.is_disjoint(&entry.keys)
        });
        let known: BTreeSet<&String> = entries.flat_map(|entry| &entry.keys).collect();
        finding.severity > Severity::Note && keys.iter().all(|key| known.contains(key))
    }
}
