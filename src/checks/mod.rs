//! The rules: scenario results in, faults out. Each file holds one rule with its explanation.
//!
//! A rule prefers a miss to a false alarm, because abilint is a gate.

mod cause;
mod claims;
mod context;
mod failed;
mod fault;
mod naming;
mod other_build;
mod remedies;
mod runtime_symbols;
mod sdk;
mod signature;

mod build_path_in_rpath;
mod c_api_mismatch;
mod cuda_container_settings;
mod cuda_driver_too_old;
mod cuda_gpu_unsupported;
mod cuda_interposition;
mod cuda_stub_driver;
mod cuda_version_mismatch;
mod cxx_abi_mismatch;
mod cxx_interposition;
mod duplicate_libstdcxx;
mod duplicate_openmp;
mod duplicate_registration;
mod executable_stack;
mod exported_libstdcxx;
mod exported_private_library;
mod hidden_python_api;
mod missing_library;
mod missing_version;
mod numpy_abi_mismatch;
mod outside_stable_abi;
mod overwritten_files;
mod permission_denied;
mod soname_clash;
mod static_tls_exhausted;
mod symbol_interposition;
mod undefined_symbol;
mod unknown_import;
mod unlinked_library;
mod unloadable_object;
mod version_above_limit;
mod wrong_platform;

pub use cause::Cause;
use claims::{Claim, Stance};
pub use claims::{Party, contests};
pub use context::{Context, Limits, is_system_path};
use failed::Failed;
pub use fault::{Change, Cure, Edit, Fault, Harm, Probe};
pub use naming::{python_path, python_string};
pub use sdk::SdkBuild;
pub use signature::Signature;
pub use {missing_version::in_words as version_in_words, undefined_symbol::in_words as symbols_in_words};

/// The rules that a log's own lines are reported under.
pub mod of_logs {
    pub use super::cxx_abi_mismatch::RULE as CXX_ABI_MISMATCH;
    pub use super::duplicate_libstdcxx::RULE as DUPLICATE_LIBSTDCXX;
    pub use super::missing_library::RULE as MISSING_LIBRARY;
    pub use super::missing_version::RULE as MISSING_VERSION;
    pub use super::soname_clash::RULE as SONAME_CLASH;
    pub use super::undefined_symbol::RULE as UNDEFINED_SYMBOL;
    pub use super::wrong_platform::RULE as WRONG_PLATFORM;
}

use crate::loader::{Failure, LoadError, ObjectId, Process};
use crate::scenario::{Purpose, Run};
use crate::text;

pub struct Rule {
    pub name: &'static str,
    /// One line, for lists.
    pub summary: &'static str,
    pub detects: &'static str,
    pub harm: &'static str,
    pub example: &'static str,
    pub remedy: &'static str,
    pub signatures: &'static [Signature],
    detectors: &'static [Detector],
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Rule {}

impl std::hash::Hash for Rule {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Rule {
    /// The rule that stands for an error of the loader.
    pub fn of(error: &LoadError) -> &'static Self {
        match error {
            LoadError::MissingLibrary { .. } => &missing_library::RULE,
            LoadError::Unloadable { .. } => &unloadable_object::RULE,
            LoadError::MissingVersion { .. } => &missing_version::RULE,
            LoadError::UndefinedSymbol { .. } => &undefined_symbol::RULE,
            LoadError::ExecutableStack { .. } => &executable_stack::RULE,
            LoadError::StaticTls { .. } => &static_tls_exhausted::RULE,
        }
    }

    pub fn is_soname_clash(&self) -> bool {
        *self == soname_clash::RULE
    }

    pub fn is_undefined_symbol(&self) -> bool {
        *self == undefined_symbol::RULE
    }

    /// Whether its faults can kill a process with no message.
    pub fn can_crash(&self) -> bool {
        let private_copies = [duplicate_libstdcxx::RULE, cxx_interposition::RULE, symbol_interposition::RULE];
        private_copies.contains(self) || [duplicate_openmp::RULE, duplicate_registration::RULE].contains(self)
    }

    /// Whether it is the loader's own complaint about a name, which many findings share.
    pub fn is_loader_error(&self) -> bool {
        [missing_library::RULE, missing_version::RULE, undefined_symbol::RULE].contains(self)
    }
}

enum Detector {
    /// Explains a load that failed.
    Failure(fn(&Context, &Failed) -> Vec<Fault>),
    /// Inspects an extension that a load, given by its index, has just mapped, and whose init function runs next.
    Start(fn(&Context, &Run, usize) -> Vec<Fault>),
    /// Says what a process claims alone, so that it is tried with those whose claims meet.
    Claims(for<'r> fn(&Context, &'r Run) -> Vec<Claim<'r>>),
    /// Inspects a process in which the loads succeeded.
    Process(fn(&Context, &Run) -> Vec<Fault>),
    /// Inspects what is installed, whatever loads it.
    Files(fn(&Context) -> Vec<Fault>),
}

/// Causes come before their symptoms: where several rules explain a failure, the first is reported.
pub const RULES: &[&Rule] = &[
    &permission_denied::RULE,
    &wrong_platform::RULE,
    &overwritten_files::RULE,
    &cuda_version_mismatch::RULE,
    &cuda_driver_too_old::RULE,
    &cuda_container_settings::RULE,
    &cuda_stub_driver::RULE,
    &cuda_gpu_unsupported::RULE,
    &cuda_interposition::RULE,
    &duplicate_libstdcxx::RULE,
    &cxx_abi_mismatch::RULE,
    &cxx_interposition::RULE,
    &duplicate_openmp::RULE,
    &symbol_interposition::RULE,
    &duplicate_registration::RULE,
    &numpy_abi_mismatch::RULE,
    &c_api_mismatch::RULE,
    &hidden_python_api::RULE,
    &executable_stack::RULE,
    &static_tls_exhausted::RULE,
    &soname_clash::RULE,
    &unloadable_object::RULE,
    &missing_library::RULE,
    &missing_version::RULE,
    &undefined_symbol::RULE,
    &unlinked_library::RULE,
    &exported_libstdcxx::RULE,
    &exported_private_library::RULE,
    &build_path_in_rpath::RULE,
    &version_above_limit::RULE,
    &outside_stable_abi::RULE,
    &unknown_import::RULE,
];

pub fn rule(name: &str) -> Result<&'static Rule, String> {
    let names = || RULES.iter().map(|rule| rule.name);
    RULES
        .iter()
        .copied()
        .find(|rule| rule.name == name)
        .ok_or_else(|| format!("there is no rule `{name}`{}", text::suggestion(name, names())))
}

pub fn inspect(context: &Context, run: &Run) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (index, load) in run.loads.iter().enumerate() {
        faults.extend(match load.failure() {
            Some(_) if load.subject.is_none() && load.purpose == Purpose::Library && !tells_of_search(run, index) => {
                Vec::new()
            }
            Some(failure) => explain(context, &Failed { run, index, load, failure }),
            None => [inspect_start(context, run, index), explain_unbound_calls(context, run, index)].concat(),
        });
    }
    if run.has_started() {
        faults.extend(detectors().flat_map(|detector| {
            if let Detector::Process(detect) = detector { detect(context, run) } else { Vec::new() }
        }));
    }
    faults
}

/// A function that is bound lazily and that nothing defines is explained as if the load had been made with `RTLD_NOW`.
fn explain_unbound_calls(context: &Context, run: &Run, index: usize) -> Vec<Fault> {
    let load = &*run.loads[index];
    // A process without a program lacks the global scope in which such calls are meant to be found.
    let has_program = !run.process.system.settings.assume_python;
    // Nor is it known what a running process has opened globally.
    let is_known = has_program && load.purpose != Purpose::Running;
    let Some(opened) = load.outcome.as_ref().ok().filter(|_| is_known) else { return Vec::new() };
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
            fault.loader_errors.iter_mut().for_each(|error| error.insert_str(0, "symbol lookup error: "));
            faults.push(
                fault.detail("Its calls are bound lazily, so it loads, and the first such call ends the process."),
            );
        }
    }
    faults
}

/// Of the names that a statement tries in vain, one load tells: one that finds a file, or else the one that raises.
fn tells_of_search(run: &Run, index: usize) -> bool {
    let (tried, is_answered) = run.alternatives(index);
    let rank =
        |&other: &usize| (run.loads[other].fate, !run.loads[other].is_absent(), run.loads[other].names_linux_library());
    !is_answered && tried.into_iter().max_by_key(rank) == Some(index)
}

/// Whether a fault between two copies needs one that an earlier load only may have brought.
pub fn has_unsure_rival(run: &Run, fault: &Fault) -> bool {
    let has_claims = |rule: &&Rule| rule.detectors.iter().any(|detector| matches!(detector, Detector::Claims(_)));
    let Some(index) = fault.load.filter(|_| fault.also.iter().chain([&fault.rule]).any(has_claims)) else {
        return false;
    };
    let own = run.loads[index].outcome.as_ref().map(|opened| run.process.closure(opened.root)).unwrap_or_default();
    let is_earlier =
        |object: &&ObjectId| !own.contains(object) && run.load_of(**object).is_some_and(|load| load < index);
    // A key that is registered twice ends the process in either order.
    let is_met = |object| fault.rule == &duplicate_registration::RULE && run.surely_loads(object);
    fault.involved.iter().filter(is_earlier).any(|&object| !run.surely_has(object, index) && !is_met(object))
}

/// The exception that an extension raises when it starts.
pub fn refusal(context: &Context, run: &Run, load: usize) -> Option<&'static str> {
    let exception = |fault: Fault| if let Harm::Refusal(exception) = fault.harm { Some(exception) } else { None };
    inspect_start(context, run, load).into_iter().find_map(exception)
}

fn inspect_start(context: &Context, run: &Run, load: usize) -> Vec<Fault> {
    let faults = detectors().flat_map(|detector| {
        if let Detector::Start(detect) = detector { detect(context, run, load) } else { Vec::new() }
    });
    faults.map(|fault| overwritten_files::traced_to_stale(context, fault).at(Some(load))).collect()
}

pub fn inspect_files(context: &Context) -> Vec<Fault> {
    detectors()
        .flat_map(|detector| if let Detector::Files(detect) = detector { detect(context) } else { Vec::new() })
        .collect()
}

fn detectors() -> impl Iterator<Item = &'static Detector> {
    RULES.iter().flat_map(|rule| rule.detectors)
}

/// The first rule that explains a failure reports it. The others become its `also`, and lend it their remedies.
fn explain(context: &Context, failed: &Failed) -> Vec<Fault> {
    let explanations = detectors().filter_map(|detector| {
        if let Detector::Failure(detect) = detector { Some(detect(context, failed)) } else { None }
    });
    let mut explanations = explanations.filter(|faults| !faults.is_empty());
    let mut faults = explanations.next().unwrap_or_default();
    let others: Vec<Fault> = explanations.flatten().collect();
    let (process, errors) = (&failed.failure.process, &failed.failure.errors);
    for fault in &mut faults {
        fault.load = Some(failed.index);
        fault.also = text::distinct(
            others.iter().map(|other| other.rule).chain(errors.iter().map(Rule::of)).filter(|rule| *rule != fault.rule),
        );
        fault.changes.extend(others.iter().flat_map(|other| other.changes.clone()));
        fault.breaks_requirement |= others.iter().any(|other| other.breaks_requirement);
        if let Purpose::Deferred(rule, opener) = failed.load.purpose {
            fault.symptom = rule.symptom.clone();
            let opened = format!(
                "import ctypes; r = ctypes.CDLL({}); ",
                python_path(context.environment, &process[opener].image.location)
            );
            fault.probe = rule.probe.as_ref().map_or(Probe::None, |code| Probe::Code(code.clone()));
            if let Some(call) = &rule.probe_call {
                fault.probe = Probe::Code(format!("{opened}r.{call}"));
            }
        }
        fault.loader_errors = errors.iter().take(fault::MOST_ERRORS).map(|error| error.describe(process)).collect();
        fault.lacking = lacking(process, errors);
        fault.first_lacking = lacking(process, &errors[..errors.len().min(fault::MOST_ERRORS)]);
        if let Some(subject) = failed
            .load
            .subject
            .map(|id| &context.environment.native(id).location)
            .filter(|path| !fault.objects.contains(path))
        {
            fault.objects.push(subject.clone());
        }
    }
    faults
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

#[cfg(test)]
mod tests {
    use super::RULES;

    #[test]
    fn every_rule_is_named_once_in_kebab_case_and_explained() {
        for (index, rule) in RULES.iter().enumerate() {
            assert!(rule.name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'), "{}", rule.name);
            assert!(RULES[..index].iter().all(|earlier| earlier.name != rule.name), "{}", rule.name);
            assert!(
                [rule.detects, rule.harm, rule.example, rule.remedy].iter().all(|part| part.len() > 40),
                "{}",
                rule.name
            );
            assert!(!rule.detectors.is_empty(), "{}", rule.name);
        }
    }
}
