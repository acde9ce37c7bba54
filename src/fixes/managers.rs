//! The commands of the tools that manage a project's environment from a lock file: uv, Poetry, PDM and pixi.

use std::ffi::OsString;

use super::command::runnable_path;
use super::conda::match_spec;
use super::pip::Pip;
use super::project::{Manager, Project, Section};
use super::verbs::{Verb, Wanted, any, operand, words};
use crate::python::Environment;
use crate::text;
use crate::verdict::{Command, Effect, Operand};

#[derive(Clone)]
pub struct Managed {
    project: Project,
    /// The project's folder, as a command names it.
    folder: OsString,
    /// The last part of the environment's path, which is its name to pixi.
    environment_name: String,
    /// What installs wheels in the environment without the manager.
    pip: Pip,
    pub(super) is_conda: bool,
}

impl Managed {
    /// `None` for a uv project in an image that has no uv.
    pub(super) fn new(environment: &Environment, project: Project, pip: Pip, is_conda: bool) -> Option<Self> {
        if project.manager == Manager::Uv && !pip.is_uv {
            return None;
        }
        let folder = runnable_path(environment, &project.folder).into();
        let environment_name = text::file_name(&environment.interpreter.as_ref()?.prefix).into_owned();
        Some(Self { project, folder, environment_name, pip, is_conda })
    }

    pub(super) fn for_main_section(&self) -> Self {
        let project = Project { section: Section::Main, is_capped: false, ..self.project.clone() };
        Self { project, ..self.clone() }
    }

    pub(super) fn is_capped(&self) -> bool {
        self.project.is_capped
    }

    pub(super) fn downloader(&self) -> Option<Pip> {
        let mut pip = self.pip.clone();
        if self.project.manager == Manager::Uv {
            pip.options.extend(["--project".into(), self.folder.clone()]);
        }
        (!self.project.has_own_sources).then_some(pip)
    }

    pub(super) fn command(&self, verb: Verb, wanted: &[Wanted]) -> Option<Command> {
        match self.project.manager {
            _ if verb == Verb::Compile => None,
            Manager::Uv => Some(self.of_uv(verb, wanted)),
            Manager::Poetry | Manager::Pdm
                if matches!(verb, Verb::Reinstall | Verb::ReinstallWheel | Verb::Refetch) =>
            {
                self.renew(wanted)
            }
            Manager::Poetry => Some(self.of_poetry(verb, wanted)),
            Manager::Pdm => Some(self.of_pdm(verb, wanted)),
            Manager::Pixi => Some(self.of_pixi(verb, wanted)),
        }
    }

    fn of_uv(&self, verb: Verb, wanted: &[Wanted]) -> Command {
        let (action, flags, lead) = match verb {
            Verb::Upgrade => ("uv sync --project", "--inexact", "--upgrade-package"),
            Verb::Reinstall | Verb::ReinstallWheel => ("uv sync --project", "--inexact", "--reinstall-package"),
            Verb::Refetch => ("uv sync --project", "--inexact --no-cache", "--reinstall-package"),
            Verb::Uninstall => ("uv remove --project", "", ""),
            _ => ("uv add --project", "", ""),
        };
        let is_sync = !lead.is_empty();
        let section = self.section_option(if is_sync { "--extra" } else { "--optional" }, "--group");
        let mut operands = Vec::new();
        for one in wanted {
            let mut before = words(lead);
            if takes_only_wheels(verb) {
                before.insert(0, format!("--no-build-package={}", one.0).into());
            }
            operands.push(operand(one, before, if is_sync { "" } else { &one.1 }));
        }
        Command::new([self.head(action), section, words(flags)].concat(), operands, verb.effect())
    }

    fn of_poetry(&self, verb: Verb, wanted: &[Wanted]) -> Command {
        let (action, section) = match verb {
            Verb::Upgrade => ("poetry update -n -C", self.section_option("", "--with")),
            Verb::Uninstall => ("poetry remove -n -C", self.section_option("", "--group")),
            _ => ("poetry add -n -C", self.section_option("--optional", "--group")),
        };
        let setting = only_wheels("POETRY_INSTALLER_ONLY_BINARY", verb, wanted);
        Command::new([setting, self.head(action), section].concat(), as_written(wanted), verb.effect())
    }

    fn of_pdm(&self, verb: Verb, wanted: &[Wanted]) -> Command {
        let action = match verb {
            Verb::Upgrade => "pdm update -p",
            Verb::Uninstall => "pdm remove -p",
            _ => "pdm add -p",
        };
        let setting = only_wheels("PDM_ONLY_BINARY", verb, wanted);
        Command::new([setting, self.head(action), self.pdm_section()].concat(), as_written(wanted), verb.effect())
    }

    /// pixi has no way to download a package without installing it, so its commands are only printed.
    fn of_pixi(&self, verb: Verb, wanted: &[Wanted]) -> Command {
        let names: Vec<Wanted> = wanted.iter().map(|one| any(&one.0)).collect();
        let in_environment = vec![format!("--environment={}", self.environment_name).into()];
        let kind = words(if self.is_conda { "" } else { "--pypi" });
        let in_manifest = [self.section_option("--feature", "--feature"), kind].concat();
        let (action, options, wanted) = match verb {
            Verb::Upgrade => ("pixi update --manifest-path", in_environment, &names[..]),
            Verb::Reinstall | Verb::Refetch => ("pixi reinstall --manifest-path", in_environment, &names[..]),
            Verb::Uninstall => ("pixi remove --manifest-path", in_manifest, wanted),
            _ => ("pixi add --manifest-path", in_manifest, wanted),
        };
        let mut operands = Vec::new();
        for one in wanted {
            operands.push(operand(one, Vec::new(), if self.is_conda { match_spec(&one.1) } else { &one.1 }));
        }
        Command::new([self.head(action), options].concat(), operands, Effect::Other)
    }

    /// Poetry and PDM cannot reinstall one package. It is uninstalled, and they then install what is missing.
    fn renew(&self, wanted: &[Wanted]) -> Option<Command> {
        let names: Vec<Wanted> = wanted.iter().map(|one| any(&one.0)).collect();
        let removal = self.pip.command(Verb::Uninstall, &names)?;
        let head = match self.project.manager {
            Manager::Poetry => [self.head("poetry install -n --no-root -C"), self.section_option("--extras", "--with")],
            _ => [self.head("pdm sync --no-self -p"), self.pdm_section()],
        };
        let implied = as_written(wanted).into_iter().map(|operand| Operand { words: Vec::new(), ..operand });
        Command::all([removal, Command::new(head.concat(), implied.collect(), Effect::Install)])
    }

    /// The words of `action`, which end in the option that takes the project's folder, and then that folder.
    fn head(&self, action: &str) -> Vec<OsString> {
        [words(action), vec![self.folder.clone()]].concat()
    }

    /// The option that names the distribution's section. An empty one is not needed for that kind of section.
    fn section_option(&self, for_extra: &str, for_group: &str) -> Vec<OsString> {
        let (option, name) = match &self.project.section {
            Section::Main => return Vec::new(),
            Section::Extra(name) => (for_extra, name),
            Section::Group(name) => (for_group, name),
        };
        Vec::from_iter((!option.is_empty()).then(|| format!("{option}={name}").into()))
    }

    fn pdm_section(&self) -> Vec<OsString> {
        let is_group = matches!(self.project.section, Section::Group(_));
        [words(if is_group { "--dev" } else { "" }), self.section_option("--group", "--group")].concat()
    }
}

fn takes_only_wheels(verb: Verb) -> bool {
    matches!(verb, Verb::Install | Verb::InstallOnly | Verb::ReinstallWheel | Verb::Upgrade)
}

/// The words that set the variable by which a manager takes only wheels of these packages.
fn only_wheels(variable: &str, verb: Verb, wanted: &[Wanted]) -> Vec<OsString> {
    if !takes_only_wheels(verb) {
        return Vec::new();
    }
    let names: Vec<&str> = wanted.iter().map(|one| one.0.as_str()).collect();
    vec!["env".into(), format!("{variable}={}", names.join(",")).into()]
}

fn as_written(wanted: &[Wanted]) -> Vec<Operand> {
    wanted.iter().map(|one| operand(one, Vec::new(), &one.1)).collect()
}
