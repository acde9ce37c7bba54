//! The rules: runs in, faults out. Each rule has a file, with its explanation and its detectors.
//!
//! # An example
//!
//! A run has a load that failed: `late/_core.so` needs the symbol `second`, and the `libshared.so.1` that `early` has loaded
//! lacks it. [`inspect`] offers the failure to the `Failure` detector of every rule, in the order of [`RULES`].
//!
//! - `overwritten_files` and the others before `soname_clash` see nothing of their own, and return no fault.
//! - `soname_clash` finds that `late` would have loaded a copy which has the symbol. It returns a [`Fault`].
//! - `undefined_symbol` returns a fault too. That is the symptom, and comes later in the list. So it is only named in the
//!   `also` of the first.
//!
//! The fault has no severity. It has a [`Harm`], which here says that a load fails although everything is there, and a
//! [`Cause`], by which other faults of the same two packages become one finding. Its [`Cure`]s are worded by `fixes`, and its
//! [`Change`]s, such as a preload, are tried in the simulator.
//!
//! The two packages were put in one process because of the rule's `Claims` detector. That says of each package alone
//! which SONAMEs it holds, and `contests` finds the packages whose claims meet.
//!
//! `Detector` lists the other kinds. `duplicate_openmp` is a short rule to start from. A rule prefers a miss to a false
//! alarm, because abilint is a gate.

mod cause;
mod claims;
mod contests;
mod context;
mod failed;
mod fault;
mod inspection;
mod key_index;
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
pub use contests::{Party, contests};
pub use context::{Context, VersionLimits, is_system_path};
use failed::Failed;
pub use fault::{Change, Cure, Edit, Fault, Harm, Probe};
pub use inspection::{has_unsure_rival, inspect, inspect_files, refusal};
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

use crate::loader::LoadError;
use crate::scenario::Run;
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
