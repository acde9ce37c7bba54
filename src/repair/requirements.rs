//! Keeps a change within what the installed packages require.
//!
//! An installer's resolver would do this too, but it downloads without limit, and it overlooks the requirements of
//! packages that it was not asked about. A requirement that was unmet before the change is left as it is.

use std::collections::BTreeSet;

use super::Setback;
use super::downloads::Downloads;
use super::releases;
use super::simulation::{Changed, Simulation};
use super::transaction::Transaction;
use crate::fixes::Pip;
use crate::python::requirement::Requirement;
use crate::python::{Environment, PackageId};

/// A change that moves more packages than this is no longer a fix, but another environment.
const MOST_WHEELS: usize = 24;

/// A requirement that the installed packages do not meet.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct UnmetRequirement {
    required: String,
    /// The release that is there in its place.
    installed: Option<String>,
    /// The name of the package that has the requirement.
    requirer: String,
    specifier: String,
}

/// Adds to a transaction the releases that its new wheels need, and gives the environment that results.
pub fn complete(
    simulation: &Simulation,
    downloads: &mut Downloads,
    pip: Option<&Pip>,
    mut transaction: Transaction,
) -> Result<Changed, Setback> {
    let original = simulation.original();
    let before = unmet(original);
    loop {
        let candidate = simulation.apply(&transaction)?;
        let mut new = unmet(&candidate.environment);
        new.retain(|one| !before.iter().any(|old| is_same(old, one)));
        let Some(first) = new.first() else { return Ok(candidate) };
        let Some(pip) = pip else { return Err(conflict(first)) };
        let chosen = transaction.clone();
        for one in &new {
            let is_settled = chosen.names().contains(&one.required);
            let is_fixed = original.installed(&one.required).is_some_and(|id| simulation.downloader(id).is_err());
            if is_settled || is_fixed {
                return Err(conflict(one));
            }
            let installed = original.installed(&one.required).map(|id| &original.package(id).distribution);
            let installed = installed.and_then(|distribution| distribution.version.as_ref());
            let allowed = releases::required(&candidate.environment, &one.required, |_| false);
            let allowed = releases::both(&allowed, &one.specifier);
            let release = releases::nearest(downloads, pip, &one.required, installed, &allowed)?;
            let download = downloads.fetch(pip, &one.required, &release.ok_or_else(|| conflict(one))?)?;
            transaction.wheels.insert(one.required.clone(), download);
            if transaction.wheels.len() > MOST_WHEELS {
                return Err(Setback::Rejected(format!("it would change more than {MOST_WHEELS} packages")));
            }
        }
    }
}

fn conflict(unmet: &UnmetRequirement) -> Setback {
    Setback::Rejected(format!("{} requires {}{}", unmet.requirer, unmet.required, unmet.specifier))
}

/// A package that was absent may stay so, whichever release of it is asked for.
fn is_same(old: &UnmetRequirement, new: &UnmetRequirement) -> bool {
    old == new
        || (old.required == new.required
            && old.requirer == new.requirer
            && old.installed.is_none()
            && new.installed.is_none())
}

fn unmet(environment: &Environment) -> BTreeSet<UnmetRequirement> {
    let mut pending: Vec<(PackageId, Requirement)> = Vec::new();
    for (id, package) in environment.packages().filter(|(_, package)| !package.distribution.is_conda_record()) {
        pending.extend(package.distribution.requirements.iter().map(|requirement| (id, requirement.clone())));
    }
    let mut unmet = BTreeSet::new();
    let mut expanded = BTreeSet::new();
    while let Some((requirer, requirement)) = pending.pop() {
        if !requirement.is_certain() {
            continue;
        }
        let installed = environment.installed(&requirement.name);
        let version = installed.and_then(|id| environment.package(id).distribution.version.as_ref());
        if installed.is_none() || version.is_some_and(|version| requirement.excludes(version)) {
            unmet.insert(UnmetRequirement {
                required: requirement.name,
                installed: version.map(ToString::to_string),
                requirer: environment.package(requirer).distribution.name.clone(),
                specifier: requirement.specifier,
            });
        } else if let Some((id, python)) = installed.zip(environment.interpreter.as_ref())
            && !requirement.extras.is_empty()
            && expanded.insert((id, requirement.extras.clone()))
        {
            let distribution = &environment.package(id).distribution;
            let of_extras = distribution.requirements_with(&environment.files, python, &requirement.extras);
            pending.extend(of_extras.into_iter().map(|further| (id, further)));
        }
    }
    unmet
}
