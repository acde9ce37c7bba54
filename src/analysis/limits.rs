//! Says which of the places where a run did not follow the code are gaps: those on which a verdict hangs.
//!
//! Most skipped code is harmless. An import that was not seen can only matter if the package has an extension that cannot
//! load and that the run has not tried. A library that was opened under an unknown name may always be missing.

use rustc_hash::FxHashSet;

use crate::checks::Context;
use crate::files::Gap;
use crate::imports::Pattern;
use crate::python::PackageId;
use crate::scenario::{Limit, Purpose, Run, Unseen};

/// The gaps of a run in one package's code, or in any.
pub(super) fn gaps(context: &Context, run: &Run, package: Option<PackageId>) -> Vec<Gap> {
    let own = run.limits.iter().filter(|limit| package.is_none_or(|package| limit.packages.contains(&package)));
    // The first gap of a package says that it was not checked in full, and later ones say no more.
    let mut packages = FxHashSet::default();
    let mut gaps = Vec::new();
    for limit in own {
        if !packages.contains(&limit.packages.first()) && is_gap(context, run, limit) {
            packages.insert(limit.packages.first());
            gaps.push(limit.gap());
        }
    }
    gaps
}

fn is_gap(context: &Context, run: &Run, limit: &Limit) -> bool {
    match &limit.unseen {
        // The library is taken to be the one that a later load needs, which is listed as an assumption.
        Unseen::Library { pattern, .. } if has_assumed(run, pattern) => false,
        Unseen::Loads | Unseen::Restart | Unseen::Library { is_guarded: false, .. } => true,
        // A package that catches the failure, and has loaded something else, is taken to be able to do without.
        Unseen::Library { is_guarded: true, .. } => {
            !limit.packages.iter().any(|&package| has_loaded_any(context, run, package))
        }
        Unseen::Imports => limit.packages.iter().any(|&package| has_untried_failure(context, run, package)),
    }
}

fn has_assumed(run: &Run, pattern: &Pattern) -> bool {
    run.loads.iter().any(|load| load.purpose == Purpose::Assumed && pattern.matches(&load.request, None))
}

fn has_loaded_any(context: &Context, run: &Run, package: PackageId) -> bool {
    let environment = context.environment;
    let is_installed = |root| !environment.package(environment.native(root).package).is_standard_library;
    let own = run.loads.iter().filter(|load| load.importer == Some(package) && load.outcome.is_ok());
    own.into_iter().any(|load| load.subject.is_some_and(is_installed) || load.purpose == Purpose::Library)
}

fn has_untried_failure(context: &Context, run: &Run, package: PackageId) -> bool {
    let Context { environment, simulator, .. } = context;
    environment.package(package).natives.iter().any(|&root| {
        let native = environment.native(root);
        native.is_module() && native.is_in_focus && !simulator.loads_alone(root) && run.own_load(root).is_none()
    })
}
