//! Derives the releases to install from `rules/` and from what other packages require.

use super::installer::{self, Tool};
use super::removal;
use super::verbs::{Verb, Wanted, any, exact, has_upper_limit};
use crate::knowledge::{self, Series};
use crate::python::{Environment, PackageId};
use crate::text;
use crate::verdict::{Command, Effect, Fix};

/// The wheels that need exactly the installed release of a package, and so must change with it.
pub(super) fn bound_to(environment: &Environment, id: PackageId) -> Vec<PackageId> {
    let distribution = &environment.package(id).distribution;
    let is_bound = |&other: &PackageId| {
        let requirements = environment.package(other).distribution.requirements.iter();
        let mut pins = requirements.filter(|wanted| wanted.name == distribution.name).filter_map(|wanted| wanted.pin());
        pins.any(|pin| Some(pin) == distribution.version) && Tool::of(environment, other).is_some()
    };
    removal::dependents(environment, id).filter(is_bound).collect()
}

/// Whether a fix upgrades a package that puts upper limits on installed dependencies. A later release is likely to move
/// those, or to leave behind one that was made for this release.
pub(super) fn is_far_reaching_upgrade(environment: &Environment, fix: &Fix) -> bool {
    let upgrades = fix.command.iter().flat_map(Command::calls).filter(|call| call.effect == Effect::Upgrade);
    let packages = upgrades.flat_map(|call| &call.operands).filter_map(|operand| environment.installed(&operand.name));
    packages.flat_map(|id| &environment.package(id).distribution.requirements).any(|wanted| {
        has_upper_limit(&wanted.specifier) && wanted.is_certain() && environment.installed(&wanted.name).is_some()
    })
}

/// Installs each package at the versions given, and lets the installer move those that are bound to it.
pub(super) fn pin(environment: &Environment, pins: &[(PackageId, String)]) -> Option<Command> {
    let bound = pins.iter().flat_map(|(id, _)| bound_to(environment, *id));
    let free = bound.filter(|id| pins.iter().all(|(pinned, _)| pinned != id)).map(|id| (id, String::new()));
    install(environment, pins.iter().cloned().chain(free))
}

/// `None` unless a command can change every one of the packages.
fn install(environment: &Environment, pins: impl IntoIterator<Item = (PackageId, String)>) -> Option<Command> {
    let mut commands = Vec::new();
    for (id, specifier) in pins {
        let name = installer::distribution(environment, id).name.clone();
        commands.push(Tool::of(environment, id)?.command(Verb::Install, &[(name, specifier)])?);
    }
    Command::all(commands)
}

/// The releases that go together, if two packages are of one series and out of step.
pub(super) fn align(environment: &Environment, pair: [PackageId; 2]) -> Option<Fix> {
    let names = pair.map(|id| &environment.package(id).distribution.name);
    let series = &knowledge::releases().series;
    let series = series.iter().find(|series| names.iter().all(|name| series.distributions.contains(name)))?;
    let release = |id: PackageId| Some(environment.package(id).distribution.version.as_ref()?.release());
    let Some(wanted) = wanted_releases(series, environment, &release, pair) else {
        return follow_new_leader(environment, series, pair);
    };
    let members = series.distributions.iter().zip(wanted);
    let members = members.filter_map(|(name, wanted)| Some((environment.installed(name)?, wanted)));
    let (kept, moved): (Vec<_>, Vec<_>) = members.partition(|&(id, wanted)| release(id) == Some(wanted));
    if !moved.iter().any(|(id, _)| pair.contains(id)) {
        return None;
    }
    let anchor = kept.iter().map(|(id, _)| *id).find(|id| pair.contains(id))?;
    let anchor_distribution = &environment.package(anchor).distribution;
    let moved_names: Vec<&str> = moved.iter().map(|(id, _)| &*environment.package(*id).distribution.name).collect();
    let words = format!("install the {} made for {}", text::list(&moved_names, 3), anchor_distribution.label());
    // A local version, such as 2.5.1+cu121, is from an index of its own.
    if exact(anchor_distribution).1.contains('+') {
        let releases =
            moved_names.iter().zip(&moved).map(|(name, (_, (major, minor)))| format!("{name} {major}.{minor}"));
        let releases = text::list(&releases.collect::<Vec<_>>(), 3);
        return Some(Fix::cure(format!("install {releases} from the index of {}", anchor_distribution.label()), None));
    }
    let mut pins: Vec<_> = moved.iter().map(|(id, (major, minor))| (*id, format!("=={major}.{minor}.*"))).collect();
    // Each patch release of a follower is built for one patch release of the leader.
    pins.extend((!series.releases.is_empty()).then(|| (anchor, exact(anchor_distribution).1)));
    Some(Fix::cure(words, install(environment, pins)))
}

/// For a leader that is newer than every row, the newest release of its follower is the best guess.
fn follow_new_leader(environment: &Environment, series: &Series, pair: [PackageId; 2]) -> Option<Fix> {
    let leader = environment.installed(series.distributions.first()?)?;
    let follower = pair.into_iter().find(|&id| id != leader)?;
    let [leading, following] = [leader, follower].map(|id| installer::distribution(environment, id));
    if leading.version.as_ref()?.release() <= series.releases.last()?.first()?.release() {
        return None;
    }
    let command = Tool::of(environment, follower).and_then(|tool| tool.upgrade(following));
    Some(Fix::cure(format!("try a newer {}, for {}", following.name, leading.label()), command))
}

/// A major and minor for each distribution of a series: the row of its leader, or without rows the older of the
/// pair, since every member has had that release and not all may have reached the newer.
fn wanted_releases(
    series: &Series,
    environment: &Environment,
    release: &dyn Fn(PackageId) -> Option<(u64, u64)>,
    [one, other]: [PackageId; 2],
) -> Option<Vec<(u64, u64)>> {
    if series.releases.is_empty() {
        return Some(vec![release(one)?.min(release(other)?); series.distributions.len()]);
    }
    let leader = release(environment.installed(series.distributions.first()?)?)?;
    let row = series.releases.iter().find(|row| row.first().is_some_and(|first| first.release() == leader))?;
    Some(row.iter().map(knowledge::Version::release).collect())
}

pub(super) fn for_cuda(environment: &Environment, id: PackageId, major: u64) -> Fix {
    let name = &environment.package(id).distribution.name;
    let is_wheel = Tool::of(environment, id).is_some_and(|tool| !tool.is_conda());
    let command = match knowledge::releases().for_cuda(name, major) {
        Some((other, specifier)) if is_wheel && other == name => pin(environment, &[(id, specifier.clone())]),
        Some(wanted) if is_wheel => {
            let words = format!("replace {name} with {}, the build for CUDA {major}", wanted.0);
            return Fix::cure(words, removal::replace(environment, id, wanted.clone()));
        }
        Some((other, _)) if other != name => {
            return Fix::cure(format!("replace {name} with {other}, the build for CUDA {major}"), None);
        }
        _ => None,
    };
    Fix::cure(format!("install a build of {name} for CUDA {major}"), command)
}

pub(super) fn headless(environment: &Environment, id: PackageId) -> Option<Fix> {
    let distribution = &environment.package(id).distribution;
    let wanted: Wanted = (knowledge::releases().headless(&distribution.name)?.clone(), exact(distribution).1);
    let words = format!("use {}, if you do not need the windows of {}", wanted.0, distribution.name);
    Some(Fix::cure(words, Some(removal::replace(environment, id, wanted)?.only_printed())))
}

/// Swaps wheels for conda-forge's builds, which share the environment's libraries.
pub(super) fn from_conda_forge(environment: &Environment, packages: &[PackageId]) -> Option<Fix> {
    let conda = Tool::conda(environment)?;
    let mut names = Vec::new();
    let mut removals = Vec::new();
    for &id in packages {
        let name = environment.package(id).distribution.name.as_str();
        let tool = Tool::of(environment, id).filter(|tool| !tool.is_conda());
        if let Some(removal) = tool.and_then(|tool| tool.command(Verb::Uninstall, &[any(name)])) {
            names.push(name);
            removals.push(removal);
        }
    }
    let renamed = &knowledge::releases().conda.names;
    let wanted: Vec<Wanted> = names.iter().map(|&name| any(renamed.get(name).map_or(name, String::as_str))).collect();
    let command = Command::all([Command::all(removals)?, conda.command(Verb::InstallFromCondaForge, &wanted)?]);
    Some(Fix::cure(format!("take {} from conda-forge, not from PyPI", text::list(&names, 4)), command))
}
