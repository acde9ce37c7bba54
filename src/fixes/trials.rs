//! Tries a change in the simulator, by judging again the packages that it can touch.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::command::{self, joined};
use crate::analysis::{self, Basis, Inputs, Subset};
use crate::checks::{Cause, Change};
use crate::loader::Settings;
use crate::python::Environment;
use crate::scenario::Declared;
use crate::text::{self, shell_word};
use crate::verdict::{Command, Finding, Fix, FixKind, Order, Severity, Statement, compare};

/// A trial may cost as much as the check itself, so an environment with many findings gets only so many.
const MOST_TRIALS: usize = 24;

/// A change, for a change of order the imports that it is made to, and the packages that it is tried on.
type Trial = (Option<Change>, Vec<String>, Subset);

pub(super) struct Trials<'a> {
    environment: &'a Environment,
    inputs: &'a Inputs,
    original: &'a [Finding],
    basis: &'a Basis,
    outcomes: FxHashMap<Trial, Rc<[Finding]>>,
}

impl<'a> Trials<'a> {
    pub fn new(environment: &'a Environment, inputs: &'a Inputs, original: &'a [Finding], basis: &'a Basis) -> Self {
        Self { environment, inputs, original, basis, outcomes: FxHashMap::default() }
    }

    pub fn verified(&mut self, finding: &Finding) -> Vec<Fix> {
        // Dropping a path entry is a cure, the others only work around the fault.
        let mut changes = text::distinct(other_order(finding).into_iter().chain(finding.fault.changes.iter().cloned()));
        // The finding says that neither order of its imports helps.
        let is_swap = |change: &Change| matches!(change, Change::ImportFirst(module) if finding.order.contains(module));
        changes.retain(|change| finding.evidence.order != Order::Both || !is_swap(change));
        changes.sort_by_key(|change| match change {
            Change::DropPath(_) => 0,
            Change::ImportFirst(_) => 1,
            Change::AddPath(_) | Change::Preload(_) => 2,
        });
        let mut fixes = Vec::new();
        for change in changes {
            let is_cured = fixes.iter().any(|(change, _)| matches!(change, Change::DropPath(_)));
            if is_cured {
                break;
            }
            let is_reorder = |change: &Change| matches!(change, Change::ImportFirst(_));
            if is_reorder(&change) && fixes.iter().any(|(earlier, _)| is_reorder(earlier)) {
                continue;
            }
            if self.removes(finding, &change, Severity::Note) {
                fixes.push((change.clone(), self.fix(finding, &change)));
            } else if finding.severity == Severity::Error
                && matches!(change, Change::DropPath(_) | Change::AddPath(_))
                && self.removes(finding, &change, Severity::Warning)
            {
                // An import that gets further can meet a lesser fault that the error has hidden.
                let fix = self.fix(finding, &change);
                let words = format!("{}, which leaves a warning", fix.words);
                fixes.push((change, Fix { words, verified: false, check: None, ..fix }));
            }
        }
        fixes.into_iter().map(|(_, fix)| fix).collect()
    }

    /// Whether the finding goes, and none comes that is worse than `tolerated`.
    fn removes(&mut self, finding: &Finding, change: &Change, tolerated: Severity) -> bool {
        let names_in = |folder: &Path| self.environment.files.list(&Path::new(".").join(folder)).unwrap_or_default();
        let subsets = match change {
            Change::AddPath(folders) => {
                vec![self.basis.subset(finding, &Vec::from_iter(folders.iter().flat_map(|folder| names_in(folder))))]
            }
            // The loader expands `$ORIGIN` and the like in an entry, which then names no one folder.
            Change::DropPath(entry) if !entry.as_encoded_bytes().contains(&b'$') => {
                vec![self.basis.subset(finding, &names_in(entry.as_ref()))]
            }
            // A preloaded library is in every process. It is tried on all only if it cures.
            Change::Preload(_) => vec![self.basis.subset(finding, &[]), Subset::Everything],
            _ => vec![Subset::Everything],
        };
        subsets.into_iter().all(|subset| self.removes_within(finding, change, subset, tolerated))
    }

    fn removes_within(&mut self, finding: &Finding, change: &Change, subset: Subset, tolerated: Severity) -> bool {
        // Without a declared order, a new order is compared with the one in which the finding arises.
        let is_reorder = matches!(change, Change::ImportFirst(_));
        let order = if is_reorder && self.inputs.declared.is_none() { finding.order.clone() } else { Vec::new() };
        let subset = if self.inputs.declared.is_some() { Subset::Everything } else { subset };
        let Some(after) = self.outcome((Some(change.clone()), order.clone(), subset.clone())) else { return false };
        let reordered =
            if order.is_empty() { None } else { Some(self.outcome((None, order, subset)).unwrap_or_default()) };
        let comparison = compare(reordered.as_deref().unwrap_or(self.original), &after);
        comparison.added.iter().all(|new| new.severity <= tolerated)
            && comparison.resolved.iter().any(|old| old.shares_cause(finding))
    }

    fn outcome(&mut self, trial: Trial) -> Option<Rc<[Finding]>> {
        if !self.outcomes.contains_key(&trial) && self.outcomes.len() < MOST_TRIALS {
            let findings = self.run(&trial);
            self.outcomes.insert(trial.clone(), findings.into());
        }
        self.outcomes.get(&trial).cloned()
    }

    fn run(&self, (change, order, subset): &Trial) -> Vec<Finding> {
        let mut inputs = self.inputs.clone();
        if !order.is_empty() {
            inputs.declared = Some(Declared { imports: order.clone(), script: None });
        }
        match change {
            Some(Change::ImportFirst(module)) => {
                inputs.declared.get_or_insert_default().imports.insert(0, module.clone())
            }
            Some(change) => inputs.settings = self.settings_with(change),
            None => {}
        }
        analysis::judge_again(self.environment, &inputs, subset, self.basis)
    }

    fn settings_with(&self, change: &Change) -> Settings {
        let mut settings = self.inputs.settings.clone();
        let entries: Vec<OsString> = settings.library_path_entries().map(OsString::from).collect();
        match change {
            Change::DropPath(dropped) => {
                settings.library_path = joined(&entries.iter().filter(|entry| *entry != dropped).collect::<Vec<_>>())
            }
            Change::AddPath(folders) => {
                settings.library_path =
                    joined(&folders.iter().cloned().map(PathBuf::into_os_string).chain(entries).collect::<Vec<_>>())
            }
            Change::Preload(paths) => settings.preload.extend(paths.iter().map(Into::into)),
            Change::ImportFirst(_) => {}
        }
        settings
    }

    fn fix(&self, finding: &Finding, change: &Change) -> Fix {
        let settings = self.settings_with(change);
        let mut statements = finding.statements.clone();
        let new_path = Some(Command::export("LD_LIBRARY_PATH", settings.library_path.clone()));
        let (words, command) = match change {
            Change::DropPath(entry) => (format!("take {} off LD_LIBRARY_PATH", shell_word(entry)), new_path),
            Change::AddPath(_) => ("have the loader search where it lies".to_owned(), new_path),
            Change::Preload(paths) => {
                let names = text::distinct(paths.iter().map(|path| text::file_name(path)));
                let both = if paths.len() > names.len() { "both files named " } else { "" };
                (
                    format!("load {both}{} first", text::list(&names, 2)),
                    Some(Command::export("LD_PRELOAD", joined(&settings.preload))),
                )
            }
            Change::ImportFirst(module) => {
                statements = text::distinct([Statement::Import(module.clone())].into_iter().chain(statements));
                let others: Vec<&String> = finding.order.iter().filter(|other| *other != module).collect();
                (format!("import {module} before {}", text::list(&others, 3)), None)
            }
        };
        // A file that sets the variable would undo what a command does to it.
        let variable = if matches!(change, Change::Preload(_)) { "LD_PRELOAD" } else { "LD_LIBRARY_PATH" };
        let (words, command) = match (self.environment.machine.changes().get(variable), command) {
            (Some(change), Some(command)) if change.is_in_file() => {
                (format!("{words}, in {}, as `{command}` does", change.setter.display()), None)
            }
            (_, command) => (words, command),
        };
        let kind = if matches!(change, Change::DropPath(_)) { FixKind::Cure } else { FixKind::Workaround };
        let check = command::reproducer(self.environment, &settings, finding, &statements);
        Fix { kind, words, command, verified: true, check }
    }
}

/// What may help any conflict between two imports.
fn other_order(finding: &Finding) -> Option<Change> {
    let [.., _, last] = &finding.order[..] else { return None };
    if !finding.evidence.has_python {
        return None;
    }
    // An order settles one contest.
    let contests = finding.fault.causes.iter().filter(|cause| matches!(cause, Cause::Contest(..))).count();
    let has_many_clashes = finding.fault.contested.is_some() && contests > 1;
    (!has_many_clashes && finding.chains.iter().any(|chain| chain.lead != finding.chains[0].lead))
        .then(|| Change::ImportFirst(last.clone()))
}
