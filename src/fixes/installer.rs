//! Finds the tool that installed a distribution, and gives that tool's commands.
//!
//! `pip` words the commands of pip and `uv pip`, `conda` those of conda and mamba, and `managers` those of the tools
//! that keep a lock file.

use super::conda::Conda;
use super::managers::Managed;
use super::pip::Pip;
use super::project::Project;
use super::verbs::{Verb, Wanted, any};
use crate::python::{Distribution, Environment, Installer, PackageId};
use crate::verdict::Command;

#[derive(Clone)]
pub enum Tool {
    Pip(Pip),
    Conda(Conda),
    Managed(Managed),
}

/// The record by which its installer knows a package. conda's name can differ from the one in a dist-info.
pub(super) fn record(environment: &Environment, id: PackageId) -> PackageId {
    let distribution = &environment.package(id).distribution;
    let Some(file) = distribution.files.first() else { return id };
    if distribution.installer != Installer::Conda || distribution.is_conda_record() {
        return id;
    }
    let mut owners = environment.claims(&file.path).into_iter().map(|(owner, _)| owner);
    owners.find(|&owner| environment.package(owner).distribution.is_conda_record()).unwrap_or(id)
}

pub(super) fn distribution(environment: &Environment, id: PackageId) -> &Distribution {
    &environment.package(record(environment, id)).distribution
}

impl Tool {
    /// The tool that may fetch a package by its name. On an index, the name of a package that came from a folder or a URL
    /// may belong to anyone. A project's manager knows where each of its packages comes from.
    pub fn of(environment: &Environment, id: PackageId) -> Option<Self> {
        let is_direct = distribution(environment, id).is_direct;
        Self::that_installed(environment, id).filter(|tool| !is_direct || !matches!(tool, Self::Pip(_)))
    }

    /// `None` if no command can change the package: it is the system's, the user's own, or a wheel that is not installed.
    pub(super) fn that_installed(environment: &Environment, id: PackageId) -> Option<Self> {
        let package = environment.package(id);
        let python = environment.interpreter.as_ref()?;
        let distribution = distribution(environment, id);
        if package.is_from_wheel || package.is_own || !package.is_installed {
            return None;
        }
        if distribution.installer == Installer::System {
            return None;
        }
        let is_conda = distribution.installer == Installer::Conda;
        let pip = Pip::for_distribution(environment, python, distribution);
        if let Some(project) = Project::locking(environment, python, distribution)
            && let Some(managed) = Managed::new(environment, project, pip.clone(), is_conda)
        {
            return Some(Self::Managed(managed));
        }
        if is_conda { Conda::of(environment).map(Self::Conda) } else { Some(Self::Pip(pip)) }
    }

    /// The tool that adds conda packages to an environment, if that is a conda prefix.
    pub fn conda(environment: &Environment) -> Option<Self> {
        let python = environment.interpreter.as_ref()?;
        let conda = Conda::of(environment)?;
        let Some(project) = Project::of_pixi(&environment.files, &python.prefix) else {
            return Some(Self::Conda(conda));
        };
        let pip = Pip::for_distribution(environment, python, &Distribution::default());
        Managed::new(environment, project, pip, true).map(Self::Managed)
    }

    /// A project's manager, as it adds a package to the main dependencies. `None` for any other tool.
    pub fn for_new_package(&self) -> Option<Self> {
        let Self::Managed(managed) = self else { return None };
        Some(Self::Managed(managed.for_main_section()))
    }

    /// Whether it installs conda packages, and not wheels.
    pub fn is_conda(&self) -> bool {
        match self {
            Self::Pip(_) => false,
            Self::Conda(_) => true,
            Self::Managed(managed) => managed.is_conda,
        }
    }

    /// The installer that fetches wheels from the same indexes as this tool, without installing them.
    pub fn downloader(&self) -> Option<Pip> {
        match self {
            Self::Pip(pip) => Some(pip.clone()),
            Self::Conda(_) => None,
            Self::Managed(managed) => managed.downloader(),
        }
    }

    /// `None` if the tool has no such command.
    pub fn command(&self, verb: Verb, wanted: &[Wanted]) -> Option<Command> {
        match self {
            Self::Pip(pip) => pip.command(verb, wanted),
            Self::Conda(conda) => conda.command(verb, wanted),
            Self::Managed(managed) => managed.command(verb, wanted),
        }
    }

    /// Moves one distribution, and its dependencies only as far as the new release requires.
    pub(super) fn upgrade(&self, distribution: &Distribution) -> Option<Command> {
        match (self, &distribution.version) {
            (Self::Managed(managed), Some(version)) if managed.is_capped() => {
                self.command(Verb::Install, &[(distribution.name.clone(), format!(">{version}"))])
            }
            _ => self.command(Verb::Upgrade, &[any(&distribution.name)]),
        }
    }
}
