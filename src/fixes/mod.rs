//! Gives findings their reproducers and their fixes.
//!
//! The reader is taken to be someone who installs packages, and does not build them. So commands come first, and
//! what only a package's maintainers can do comes last. A change that can be simulated is offered only if the finding
//! goes and no other comes. A release that is not installed is not at hand, so no installer's command is verified here:
//! `repair` does that for `abilint fix`.

mod builds;
mod command;
mod conda;
mod cures;
mod imports;
mod installer;
mod managers;
mod origins;
mod pip;
mod project;
mod providers;
mod releases;
mod removal;
mod system;
mod trials;
mod verbs;

use rustc_hash::FxHashSet;

pub use conda::Conda;
pub use installer::Tool;
pub use pip::Pip;
pub use removal::dependents;
pub use system::PackageManager;
pub use verbs::{Verb, Wanted, any, exact};

use crate::analysis::{Basis, Inputs};
use crate::python::Environment;
use crate::verdict::{Finding, Fix, FixKind, Severity};

/// `all` is the whole verdict, with the findings that were ignored.
pub fn attach(environment: &Environment, inputs: &Inputs, all: &[Finding], basis: &Basis, findings: &mut [Finding]) {
    imports::shorten(environment, inputs, basis, findings);
    let mut trials = trials::Trials::new(environment, inputs, all, basis);
    let serious = all.iter().filter(|finding| finding.severity > Severity::Note);
    let failing: FxHashSet<&str> = serious.flat_map(|finding| &finding.victims).map(String::as_str).collect();
    for finding in findings {
        finding.fault.details.extend(origins::sentences(&environment.files, finding));
        finding.reproduce = command::reproducer(environment, &inputs.settings, finding, &finding.statements);
        finding.reproduce_imports = command::without_long_probe(environment, &inputs.settings, finding);
        let mut fixes = cures::worded(environment, finding, &failing);
        if finding.severity > Severity::Note {
            fixes.extend(trials.verified(finding));
            if inputs.declared.is_none() {
                fixes.extend(removal::last_resort(environment, finding));
            }
        }
        let owner = finding.fault.objects.iter().find_map(|path| environment.owner(path));
        let is_own = owner.is_some_and(|package| environment.package(package).is_own)
            || finding.fault.objects.iter().any(|path| environment.is_self_built(path));
        fixes.sort_by_key(|fix| rank(fix, is_own));
        // A workaround that is known to work comes before a guess that may disturb other packages.
        if fixes.first().is_some_and(|first| releases::is_far_reaching_upgrade(environment, first))
            && let Some(place) = fixes.iter().position(|fix| fix.verified && fix.command.is_some())
        {
            fixes[..=place].rotate_right(1);
        }
        if let Some(root) = environment.files.root().filter(|_| !environment.files.has_copies()) {
            fixes.iter_mut().filter_map(|fix| fix.command.as_mut()).for_each(|command| command.confine(root));
        }
        finding.fixes = fixes;
    }
}

/// `is_own` says that the reader builds the file at fault, and so can follow advice that is no command.
fn rank(fix: &Fix, is_own: bool) -> u8 {
    match fix.kind {
        FixKind::Cure if fix.verified => 0,
        FixKind::Cure if fix.command.is_some() || is_own => 1,
        FixKind::Workaround if fix.command.is_some() => 2,
        FixKind::Workaround => 3,
        FixKind::Cure => 4,
        FixKind::LastResort => 5,
        FixKind::Maintainers(_) => 6,
    }
}
