//! The fixes that take a distribution away. None takes away one that another installed package requires.

use super::installer::{self, Tool};
use super::verbs::{Verb, Wanted, any, exact};
use crate::checks::Fault;
use crate::python::metadata::normalized;
use crate::python::{Environment, PackageId};
use crate::text;
use crate::verdict::{Command, Finding, Fix, FixKind};

/// The installed packages that require one, under its own name or under conda's.
pub fn dependents(environment: &Environment, id: PackageId) -> impl Iterator<Item = PackageId> {
    let record = installer::record(environment, id);
    let names = [id, record].map(|id| normalized(&environment.package(id).distribution.name));
    environment.packages().filter_map(move |(other, package)| {
        let requires = package.distribution.requirements.iter().any(|wanted| names.contains(&wanted.name));
        (requires && other != id && other != record).then_some(other)
    })
}

fn is_required(environment: &Environment, id: PackageId) -> bool {
    dependents(environment, id).next().is_some()
}

/// Removing one side of a conflict between two imports. It is not tried: any conflict goes with one of its sides.
pub(super) fn last_resort(environment: &Environment, finding: &Finding) -> Option<Fix> {
    let imported = finding.chains.iter().filter_map(|chain| chain.lead.action.module());
    let mut sides = text::distinct(imported.map(|module| environment.importer(module)));
    if finding.order.len() < 2 || sides.len() < 2 {
        return None;
    }
    let at_fault = finding.fault.culprit.as_ref().and_then(|path| environment.owner(path));
    sides.sort_by_key(|side| *side != at_fault);
    let mut removable = sides.into_iter().flatten().filter(|&id| !is_required(environment, id));
    let (tool, id) = removable.find_map(|id| Some((Tool::that_installed(environment, id)?, id)))?;
    let name = &installer::distribution(environment, id).name;
    let fix = Fix::cure(format!("remove {name}, if you do not need it"), tool.command(Verb::Uninstall, &[any(name)]));
    Some(Fix { kind: FixKind::LastResort, ..fix })
}

/// For builds of one thing that share their files. Uninstalling one takes the files of all, so the one that is kept
/// is installed again. `twins` starts with the likeliest to be wanted, and after a failure no other would do.
pub(super) fn keep_one(environment: &Environment, twins: &[PackageId], fault: &Fault) -> Vec<Fix> {
    const MOST_CHOICES: usize = 2;
    let distribution = |id: PackageId| installer::distribution(environment, id);
    let names: Vec<&str> = twins.iter().map(|&id| distribution(id).name.as_str()).collect();
    let is_needed = |&id: &PackageId| dependents(environment, id).any(|other| !twins.contains(&other));
    let Some((&wanted, rivals)) = twins.split_first() else { return Vec::new() };
    let is_settled = fault.harm.is_failure();
    if rivals.iter().any(is_needed) {
        let name = &distribution(wanted).name;
        // The first of a fault's packages is the one whose files are on disk.
        let is_in_use = fault.packages.first() == Some(&wanted);
        // To swap the files of two builds that are both required would only turn the finding round.
        if !is_settled && (is_in_use || is_needed(&wanted)) {
            let words = format!("have the packages that require {} accept one of them", text::list(&names, 4));
            return vec![Fix::cure(format!("{words}, for example with an override in your lock file"), None)];
        }
        let command = Tool::of(environment, wanted)
            .and_then(|tool| tool.command(Verb::Reinstall, &[exact(distribution(wanted))]));
        return vec![Fix::cure(format!("put back the files of {name}; other packages require its rivals"), command)];
    }
    let choices = if is_settled || is_needed(&wanted) { &twins[..1] } else { twins };
    let keep = |&kept: &PackageId| {
        let all: Vec<Wanted> = names.iter().copied().map(any).collect();
        let command = Tool::of(environment, kept).and_then(|tool| {
            let removal = tool.command(Verb::Uninstall, &all)?;
            Command::all([removal, tool.command(Verb::Restore, &[exact(distribution(kept))])?])
        });
        Fix::cure(format!("of {}, keep only {}", text::list(&names, 4), distribution(kept).name), command)
    };
    choices.iter().take(MOST_CHOICES).map(keep).collect()
}

/// Puts another distribution in the place of one. If that is installed too, the two share files, so it is renewed.
pub(super) fn replace(environment: &Environment, id: PackageId, other: Wanted) -> Option<Command> {
    if is_required(environment, id) {
        return None;
    }
    let tool = Tool::of(environment, id)?;
    let removal = tool.command(Verb::Uninstall, &[any(&installer::distribution(environment, id).name)])?;
    let addition = match environment.installed(&other.0) {
        Some(twin) => tool.command(Verb::Reinstall, &[exact(installer::distribution(environment, twin))])?,
        None => tool.command(Verb::Install, &[other])?,
    };
    Command::all([removal, addition])
}
