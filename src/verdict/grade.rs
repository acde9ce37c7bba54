//! The one place that decides a severity. `docs/how-it-works.md` gives the table.
//!
//! Most working environments hold files that cannot load, so a failure is an error only if something shows that
//! the file matters. What is unknown is never an error.

use crate::checks::Harm;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Evidence {
    pub harm: Harm,
    pub reach: Reach,
    pub order: Order,
    /// Whether an installed version violates a requirement of the package that fails.
    pub breaks_requirement: bool,
    pub is_soname_clash: bool,
    /// Whether the target has an interpreter. This chooses the words of the reason, and never the severity.
    pub has_python: bool,
}

/// What leads to the load in which a fault arises, and what becomes of its failure. A later one tells a cause better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The declared process does not make the load.
    Undeclared,
    /// Nothing that was followed makes it.
    Unreached,
    /// The declared script imports something unknown, and the fault is an error of the environment.
    Unfollowed,
    /// A crash log shows it, and not that it is what ended the process.
    Mentioned,
    /// Code tries a library that it can do without.
    Probe,
    StandardLibrary,
    /// It is a library of a tree with programs, and none of those is seen to load it.
    Unopened,
    /// A program is only taken to open it.
    PlugIn,
    /// A function makes it, when it is called.
    OnUse,
    /// A public module opens the library by name, and the package's own import does not reach that module.
    Submodule,
    /// The import makes it, and catches the failure.
    Swallowed,
    /// Users can import the module, and the package's own import does not.
    PublicModule,
    /// The import may make it, or may catch the failure, depending on something unknown.
    Uncertain,
    /// A CUDA library opens a part of itself, on first use.
    Part,
    /// The package's own import loads nothing native, and none of its modules loads, or not a main one.
    Essential,
    /// A crash log shows that it has been made, and has failed.
    Logged,
    /// The import, the declared order or the program makes it, and nothing catches the failure.
    Certain,
}

/// How a fault depends on the order of two imports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// One import brings it about, or the user has declared the order.
    Fixed,
    Both,
    /// The other order is safe.
    Avoidable,
}

/// The severity of a fault, and the reason for it.
pub fn grade(evidence: Evidence) -> (Severity, &'static str) {
    use Severity::{Error, Note, Warning};
    let Evidence { harm, reach, order, breaks_requirement, is_soname_clash, has_python } = evidence;
    let either = |of_python, of_program| if has_python { of_python } else { of_program };
    match (harm, reach) {
        (Harm::Unknown, _) => (Note, "what it would load is unknown"),
        (_, Reach::Logged) => (Error, "the log shows that it has happened"),
        (_, Reach::Mentioned) => (Warning, "the log does not show that this ended the process"),
        (_, Reach::Undeclared) => (Note, "the declared imports do not load it"),
        (_, Reach::Unreached) => (Note, "no code was seen to load it"),
        (_, Reach::Unfollowed) => {
            (Warning, "the script imports modules that abilint could not read, and they may load it")
        }
        (Harm::Overridable, Reach::Certain | Reach::Uncertain) => {
            (Warning, "it fails unless the command that starts the container overrides the image")
        }
        (Harm::Overridable, _) => (Note, "a plain import of its package does not load it"),
        (Harm::Absence, Reach::StandardLibrary) => (Note, "the standard library works without this module"),
        (Harm::Absence, Reach::Probe) => {
            (Note, either("the package only tries it, and goes on without it", "the program probably works without it"))
        }
        (Harm::AboveLimit, _) => (Error, "it needs more than --max-glibc or --max-glibcxx allows"),
        (Harm::Unportable, _) => (Warning, "it works here, and will fail on some other systems"),
        (Harm::Unshipped, _) => (Note, "its wheel is tagged for this machine alone"),
        (Harm::Latent, _) => (Warning, "whether it does harm depends on what the program goes on to call"),
        (Harm::LostBackEnd, _) => (Warning, "the framework goes on without its GPU back end"),
        _ if order == Order::Avoidable => {
            (Warning, either("the other order of imports is safe", "the other order of opening them is safe"))
        }
        _ if order == Order::Both && is_soname_clash => (
            Warning,
            either(
                "it fails only if one process imports both packages",
                "it fails only if one process opens both plug-ins",
            ),
        ),
        (_, Reach::Certain) if order == Order::Both => {
            (Error, either("the two packages conflict in both orders", "the two plug-ins conflict in both orders"))
        }
        _ if order == Order::Both => (
            Warning,
            either(
                "it fails only with parts of both packages that a plain import may not load",
                "the program may never open both",
            ),
        ),
        (Harm::Rejection, _) | (Harm::Mismatch, Reach::Part) => (Error, "the framework cannot use the GPU with it"),
        (_, Reach::StandardLibrary) => (Warning, "a module of the standard library cannot be imported"),
        (Harm::UnboundCall, Reach::Certain) => (Error, "the program ends as soon as that function is called"),
        (_, Reach::PlugIn) => (Warning, "the program may never open it"),
        (_, Reach::Unopened) => (Warning, "no program of the tree is seen to load it"),
        (Harm::UnboundCall, _) => (Warning, "it loads, and fails only if that function is called"),
        (Harm::Crash | Harm::Corruption, Reach::Certain) => {
            (Error, "the process is sure to crash, or to run on with corrupted state")
        }
        (_, Reach::Certain) => {
            (Error, either("the import is sure to fail, and nothing catches that", "it is sure to fail"))
        }
        (_, Reach::Essential) => (Error, "the package is of no use without this module"),
        (_, Reach::Swallowed | Reach::Probe) if breaks_requirement => {
            (Error, "the package catches the failure, but an installed release breaks its requirements")
        }
        (_, Reach::Swallowed | Reach::Probe) => (Warning, "the package catches the failure, and goes on without it"),
        (Harm::Absence, Reach::PublicModule) => (Note, "a plain import of its package does not load it"),
        (_, Reach::PublicModule) => {
            (Error, "importing this public module fails, although all its libraries are installed")
        }
        (_, Reach::Submodule) => (Warning, "importing the package works, but importing this module of it fails"),
        (_, Reach::OnUse | Reach::Part) => (
            Warning,
            either(
                "the import works, and this is loaded on first use",
                "the program starts, and this is loaded on first use",
            ),
        ),
        (_, Reach::Uncertain) => (
            Warning,
            either(
                "whether the import fails depends on something that the files do not show",
                "whether it fails depends on something that the files do not show",
            ),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::Severity::{Error, Note, Warning};
    use super::*;

    const FAILURES: [Harm; 5] =
        [Harm::Absence, Harm::Mismatch, Harm::Refusal("ImportError"), Harm::Crash, Harm::Corruption];

    fn alone(harm: Harm, reach: Reach) -> Evidence {
        Evidence {
            harm,
            reach,
            order: Order::Fixed,
            breaks_requirement: false,
            is_soname_clash: false,
            has_python: true,
        }
    }

    fn severity(harm: Harm, reach: Reach) -> Severity {
        grade(alone(harm, reach)).0
    }

    #[test]
    fn an_import_that_surely_raises_aborts_or_is_corrupted_is_an_error() {
        assert_eq!(FAILURES.map(|harm| severity(harm, Reach::Certain)), [Error; 5]);
    }

    #[test]
    fn a_conflict_in_both_orders_is_an_error_unless_it_is_a_soname_clash() {
        let both = Evidence { order: Order::Both, ..alone(Harm::Corruption, Reach::Certain) };
        assert_eq!(grade(both).0, Error);
        assert_eq!(grade(Evidence { reach: Reach::Uncertain, ..both }).0, Warning);
        assert_eq!(grade(Evidence { is_soname_clash: true, ..both }).0, Warning);
        assert_eq!(grade(Evidence { is_soname_clash: true, order: Order::Fixed, ..both }).0, Error);
    }

    #[test]
    fn a_package_without_a_module_that_loads_is_an_error() {
        assert_eq!(severity(Harm::Absence, Reach::Essential), Error);
    }

    #[test]
    fn a_public_module_is_an_error_only_if_it_has_its_libraries() {
        assert_eq!(FAILURES.map(|harm| severity(harm, Reach::PublicModule)), [Note, Error, Error, Error, Error]);
    }

    #[test]
    fn a_framework_that_rejects_its_cuda_is_an_error() {
        assert_eq!(severity(Harm::Rejection, Reach::PublicModule), Error);
        assert_eq!([Harm::Mismatch, Harm::Absence].map(|harm| severity(harm, Reach::Part)), [Error, Warning]);
    }

    #[test]
    fn a_swallowed_failure_is_an_error_only_if_a_requirement_is_violated() {
        let swallowed = alone(Harm::Mismatch, Reach::Swallowed);
        assert_eq!(grade(swallowed).0, Warning);
        assert_eq!(grade(Evidence { breaks_requirement: true, ..swallowed }).0, Error);
    }

    #[test]
    fn what_is_unknown_is_never_an_error() {
        for harm in FAILURES {
            assert_eq!(grade(Evidence { breaks_requirement: true, ..alone(harm, Reach::Uncertain) }).0, Warning);
        }
        assert_eq!(severity(Harm::Unknown, Reach::Certain), Note);
    }

    #[test]
    fn a_module_of_the_standard_library_is_optional_but_must_fit() {
        assert_eq!([Harm::Absence, Harm::Mismatch].map(|harm| severity(harm, Reach::StandardLibrary)), [Note, Warning]);
    }

    #[test]
    fn a_lost_back_end_a_safe_order_and_unseen_use_are_warnings() {
        assert_eq!([Harm::LostBackEnd, Harm::Latent].map(|harm| severity(harm, Reach::Certain)), [Warning; 2]);
        assert_eq!(grade(Evidence { order: Order::Avoidable, ..alone(Harm::Crash, Reach::Certain) }).0, Warning);
        assert_eq!([Reach::OnUse, Reach::Submodule].map(|reach| severity(Harm::Absence, reach)), [Warning; 2]);
    }

    #[test]
    fn what_nothing_loads_and_a_probe_for_an_absent_library_are_notes() {
        for reach in [Reach::Unreached, Reach::Undeclared] {
            assert_eq!(FAILURES.map(|harm| severity(harm, reach)), [Note; 5]);
        }
        assert_eq!([Harm::Absence, Harm::Mismatch].map(|harm| severity(harm, Reach::Probe)), [Note, Warning]);
    }

    #[test]
    fn a_lazy_call_is_an_error_only_where_its_file_is_sure_to_be_used() {
        let reaches = [Reach::Certain, Reach::PlugIn, Reach::OnUse, Reach::Uncertain, Reach::Unreached];
        assert_eq!(reaches.map(|reach| severity(Harm::UnboundCall, reach)), [Error, Warning, Warning, Warning, Note]);
    }

    #[test]
    fn a_library_that_a_program_is_not_sure_to_open_is_a_warning() {
        for reach in [Reach::PlugIn, Reach::Unopened] {
            assert_eq!(FAILURES.map(|harm| severity(harm, reach)), [Warning; 5]);
        }
    }

    #[test]
    fn an_authors_limit_is_an_error_and_other_advice_a_warning() {
        assert_eq!([Harm::AboveLimit, Harm::Unportable].map(|harm| severity(harm, Reach::Certain)), [Error, Warning]);
    }
}
