//! `--since`: judges the earlier state, and leaves of a verdict only what is new.

use std::path::{Path, PathBuf};

use super::args::Check;
use super::{Stop, inputs_with, limits, target_options};
use crate::analysis::{self, Inputs};
use crate::report::{Difference, Resolved};
use crate::target::{self, Root, Target};
use crate::verdict::{self, Finding, Severity};

/// What was found in each environment of the earlier state.
pub struct Earlier {
    given: String,
    states: Vec<EarlierTarget>,
}

struct EarlierTarget {
    identity: Identity,
    found_at: Option<PathBuf>,
    findings: Vec<Finding>,
}

/// An environment's prefix, from the folder in which it was found, and the version of its Python.
type Identity = Option<(PathBuf, (u64, u64))>;

impl Earlier {
    /// It is judged with the same options, but without the wheels of `--with`, which are the change.
    pub fn judge(given: &Path, root: &Root, check: &Check) -> Result<Self, Stop> {
        let options = target::Options { with: Vec::new(), ..target_options(&check.scenario) };
        let judge = |target: Target| {
            let environment = target.read();
            let declared = target::declared_earlier(&environment, &options)?;
            let inputs = Inputs { limits: limits(check), ..inputs_with(&environment, &check.scenario, declared) };
            let findings = analysis::judge(&environment, &inputs).0.findings;
            Ok(EarlierTarget { identity: identity(&target), found_at: target.found_at, findings })
        };
        let targets = Target::open_earlier(root, given, &options)?;
        let states = targets.into_iter().map(judge).collect::<Result<_, Stop>>()?;
        Ok(Self { given: given.to_string_lossy().into_owned(), states })
    }

    /// For each environment of one target, the earlier one that it continues: that with its prefix, and for the
    /// first else the first, since an image's main environment may have moved.
    pub fn counterparts(&self, targets: &[Target]) -> Vec<Option<usize>> {
        let same_prefix: fn(&Identity, &Identity) -> bool = |a, b| a.as_ref().map(|a| &a.0) == b.as_ref().map(|b| &b.0);
        let mut counterparts = vec![None; targets.len()];
        for is_same in [Identity::eq, same_prefix] {
            for (index, target) in targets.iter().enumerate() {
                let is_free = |state: &usize| !counterparts.contains(&Some(*state));
                let mut free = (0..self.states.len()).filter(is_free);
                let state = free.find(|&state| is_same(&self.states[state].identity, &identity(target)));
                counterparts[index] = counterparts[index].or(state);
            }
        }
        if !counterparts.contains(&Some(0))
            && let Some(first @ None) = counterparts.first_mut()
        {
            *first = Some(0);
        }
        counterparts
    }

    /// Takes out of `findings` what the counterpart had already. `all` is the later verdict before any ignores.
    pub fn subtract(&self, counterpart: Option<usize>, all: &[Finding], findings: &mut Vec<Finding>) -> Difference {
        let Some(state) = counterpart.and_then(|index| self.states.get(index)) else { return Difference::default() };
        let is_new_note = |finding: &&Finding| {
            finding.severity == Severity::Note && !state.findings.iter().any(|old| old.shares_cause(finding))
        };
        let added = verdict::compare(&state.findings, findings).added;
        let unchanged = findings.iter().filter(|finding| finding.severity > Severity::Note).count() - added.len();
        *findings = added.into_iter().chain(findings.iter().filter(is_new_note)).cloned().collect();
        Difference { unchanged, resolved: self.resolved(state, all) }
    }

    /// The findings of the environments that an image or a folder no longer holds.
    pub fn gone(&self, counterparts: &[Option<usize>]) -> Vec<Resolved> {
        let states = self.states.iter().enumerate().filter(|(index, _)| !counterparts.contains(&Some(*index)));
        states.flat_map(|(_, state)| self.resolved(state, &[])).collect()
    }

    fn resolved(&self, state: &EarlierTarget, later: &[Finding]) -> Vec<Resolved> {
        let resolved = |finding: &Finding| Resolved {
            given: self.given.clone(),
            found_at: state.found_at.clone(),
            finding: finding.clone(),
        };
        verdict::compare(&state.findings, later).resolved.into_iter().map(resolved).collect()
    }
}

fn identity(target: &Target) -> Identity {
    let python = target.layout.interpreter.as_ref()?;
    let inner = target.found_in.as_ref().and_then(|folder| python.prefix.strip_prefix(folder).ok());
    Some((inner.unwrap_or(&python.prefix).to_owned(), python.version))
}
