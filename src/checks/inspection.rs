//! Offers a run, or the installed files, to the detectors of all rules.

use super::fault::MOST_ERRORS;
use super::{
    Context, Detector, Failed, Fault, Harm, Probe, RULES, Rule, duplicate_registration, overwritten_files, python_path,
};
use crate::knowledge::Deferred;
use crate::loader::{Failure, LoadError, ObjectId, Process};
use crate::scenario::{Purpose, Run};
use crate::text;

/// The faults of each load of a run, in order, and then those of the process as a whole.
pub fn inspect(context: &Context, run: &Run) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (index, load) in run.loads.iter().enumerate() {
        let Some(failure) = load.failure() else {
            faults.extend(inspect_start(context, run, index));
            faults.extend(explain_unbound_calls(context, run, index));
            continue;
        };
        let is_search = load.subject.is_none() && load.purpose == Purpose::Library;
        if !is_search || stands_for_search(run, index) {
            faults.extend(explain(context, &Failed { run, index, load, failure }));
        }
    }
    for detector in detectors().filter(|_| run.has_started()) {
        if let Detector::Process(detect) = detector {
            faults.extend(detect(context, run));
        }
    }
    faults
}

/// The faults of what is installed, whatever loads it.
pub fn inspect_files(context: &Context) -> Vec<Fault> {
    let mut faults = Vec::new();
    for detector in detectors() {
        if let Detector::Files(detect) = detector {
            faults.extend(detect(context));
        }
    }
    faults
}

/// The exception that an extension raises when it starts.
pub fn refusal(context: &Context, run: &Run, load: usize) -> Option<&'static str> {
    inspect_start(context, run, load).into_iter().find_map(|fault| match fault.harm {
        Harm::Refusal(exception) => Some(exception),
        _ => None,
    })
}

/// Whether a fault between two copies of something needs a copy that an earlier load may not have brought.
pub fn has_unsure_rival(run: &Run, fault: &Fault) -> bool {
    let is_conflict = fault.also.iter().chain([&fault.rule]).any(|rule| has_claims(rule));
    let Some(index) = fault.load.filter(|_| is_conflict) else { return false };
    let own = run.loads[index].outcome.as_ref().map(|opened| run.process.closure(opened.root)).unwrap_or_default();
    fault.involved.iter().any(|&object| {
        let is_rival = !own.contains(&object) && run.load_of(object).is_some_and(|load| load < index);
        // A key that is registered twice ends the process in either order, so it is enough that both copies are loaded.
        let needs_no_order = fault.rule == &duplicate_registration::RULE;
        is_rival && !run.surely_has(object, index) && !(needs_no_order && run.surely_loads(object))
    })
}

fn has_claims(rule: &Rule) -> bool {
    rule.detectors.iter().any(|detector| matches!(detector, Detector::Claims(_)))
}

fn detectors() -> impl Iterator<Item = &'static Detector> {
    RULES.iter().flat_map(|rule| rule.detectors)
}

/// The faults of an extension's init function, which runs once the load has succeeded.
fn inspect_start(context: &Context, run: &Run, load: usize) -> Vec<Fault> {
    let mut faults = Vec::new();
    for detector in detectors() {
        let Detector::Start(detect) = detector else { continue };
        for fault in detect(context, run, load) {
            faults.push(overwritten_files::traced_to_stale(context, fault).at(Some(load)));
        }
    }
    faults
}

/// A function that is bound lazily and that nothing defines is explained as if the load had been made with `RTLD_NOW`.
fn explain_unbound_calls(context: &Context, run: &Run, index: usize) -> Vec<Fault> {
    let load = &*run.loads[index];
    // A process without a program lacks the global scope in which such calls are meant to be found. And of a running
    // process, it is not known what it has opened globally.
    let knows_global_scope = !run.process.system.settings.assume_python && load.purpose != Purpose::Running;
    let Some(opened) = load.outcome.as_ref().ok().filter(|_| knows_global_scope) else { return Vec::new() };
    let mut faults = Vec::new();
    for object in opened.added.clone().map(ObjectId::at) {
        let calls = run.process.unbound_calls(object);
        if calls.is_empty() {
            continue;
        }
        let errors = calls.into_iter().map(|symbol| LoadError::UndefinedSymbol { object, symbol }).collect();
        let failure = Failure { process: run.process.clone(), first_added: opened.added.start, errors };
        for mut fault in explain(context, &Failed { run, index, load, failure: &failure }) {
            fault.harm = Harm::UnboundCall;
            for error in &mut fault.loader_errors {
                error.insert_str(0, "symbol lookup error: ");
            }
            faults.push(
                fault.detail("Its calls are bound lazily, so it loads, and the first such call ends the process."),
            );
        }
    }
    faults
}

/// Whether a failed load is the one to report, of the several names that a statement has tried for one library.
///
/// None is reported if one of the names has worked. Otherwise it is the load whose exception got furthest, and among equals
/// one that has found a file, or that has a name for Linux.
fn stands_for_search(run: &Run, index: usize) -> bool {
    let alternatives = run.alternatives(index);
    let best = alternatives.failed.into_iter().max_by_key(|&other| {
        let load = &run.loads[other];
        (load.fate, !load.is_absent(), load.names_linux_library())
    });
    !alternatives.has_working_name && best == Some(index)
}

/// The first rule that explains a failure reports it. The others become its `also`, and lend it the changes to try.
fn explain(context: &Context, failed: &Failed) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut symptoms = Vec::new();
    for detector in detectors() {
        let Detector::Failure(detect) = detector else { continue };
        let found = detect(context, failed);
        if faults.is_empty() {
            faults = found;
        } else {
            symptoms.extend(found);
        }
    }
    for fault in &mut faults {
        let rules = symptoms.iter().map(|symptom| symptom.rule).chain(failed.failure.errors.iter().map(Rule::of));
        fault.also = text::distinct(rules.filter(|rule| *rule != fault.rule));
        for symptom in &symptoms {
            fault.changes.extend_from_slice(&symptom.changes);
            fault.breaks_requirement |= symptom.breaks_requirement;
        }
        add_facts_of_load(context, failed, fault);
    }
    faults
}

/// Adds what is the same for every rule: the load, its file, and the loader's own errors.
fn add_facts_of_load(context: &Context, failed: &Failed, fault: &mut Fault) {
    let process = &failed.failure.process;
    let errors = &failed.failure.errors;
    let first_errors = &errors[..errors.len().min(MOST_ERRORS)];
    fault.load = Some(failed.index);
    fault.loader_errors = first_errors.iter().map(|error| error.describe(process)).collect();
    fault.lacking = lacking(process, errors);
    fault.first_lacking = lacking(process, first_errors);
    if let Purpose::Deferred(deferred, opener) = failed.load.purpose {
        fault.symptom = deferred.symptom.clone();
        fault.probe = probe_of_deferred(context, deferred, process, opener);
    }
    if let Some(subject) = failed.load.subject {
        let location = &context.environment.native(subject).location;
        if !fault.objects.contains(location) {
            fault.objects.push(location.clone());
        }
    }
}

/// A deferred load is made on first use, so an import does not show its failure. `rules/` may know code that does.
fn probe_of_deferred(context: &Context, deferred: &Deferred, process: &Process, opener: ObjectId) -> Probe {
    match (&deferred.probe_call, &deferred.probe) {
        (Some(call), _) => {
            let path = python_path(context.environment, &process[opener].image.location);
            Probe::Code(format!("import ctypes; r = ctypes.CDLL({path}); r.{call}"))
        }
        (None, Some(code)) => Probe::Code(code.clone()),
        (None, None) => Probe::None,
    }
}

/// The symbols and versions that these errors name.
fn lacking(process: &Process, errors: &[LoadError]) -> Vec<String> {
    let mut names = Vec::new();
    for error in errors {
        match *error {
            LoadError::MissingVersion { ref version, .. } => names.push(version.clone()),
            LoadError::UndefinedSymbol { object, symbol } => names.push(process.symbol_name(object, symbol)),
            _ => {}
        }
    }
    names
}
