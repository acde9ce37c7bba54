//! The commands of the tool that installed a distribution.

use std::path::{Path, PathBuf};

use super::command::runnable;
use super::uv_project::UvProject;
use crate::python::{Distribution, Environment, Installer, Interpreter, PackageId};
use crate::text::{self, shell_word};
use crate::verdict::Command;

/// A distribution's name, and a specifier such as `>=1.2` that may be empty.
pub(super) type Wanted = (String, String);

pub(super) struct Tool {
    kind: Kind,
    /// The words before the verb, and those after it that say where to install.
    program: String,
    place: String,
    project: Option<UvProject>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Pip,
    Uv,
    UvProject,
    Conda,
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

/// The release that is installed.
pub(super) fn exact(distribution: &Distribution) -> Wanted {
    let specifier = distribution.version.as_ref().map(|version| format!("=={version}"));
    (distribution.name.clone(), specifier.unwrap_or_default())
}

pub(super) fn any(name: &str) -> Wanted {
    (name.to_owned(), String::new())
}

impl Tool {
    /// The tool that may fetch a package by its name. That of a package which came from no index may be anyone's there.
    pub fn of(environment: &Environment, id: PackageId) -> Option<Self> {
        let is_direct = distribution(environment, id).is_direct;
        Self::that_installed(environment, id).filter(|tool| !is_direct || tool.is_conda() || tool.project.is_some())
    }

    /// `None` if no command can change it: it is the system's or the user's own, or a wheel that is not installed yet.
    pub fn that_installed(environment: &Environment, id: PackageId) -> Option<Self> {
        let (package, python) = (environment.package(id), environment.interpreter.as_ref()?);
        let distribution = distribution(environment, id);
        match distribution.installer {
            _ if package.is_from_wheel || package.is_own || !package.is_installed => None,
            Installer::System => None,
            Installer::Conda => Self::conda(environment),
            Installer::Uv | Installer::Pip => Some(Self::for_wheel(environment, python, distribution)),
        }
    }

    /// The tool that manages a conda environment, by the last command in its history.
    pub fn conda(environment: &Environment) -> Option<Self> {
        let prefix = &environment.interpreter.as_ref()?.prefix;
        if !environment.files.is_folder(&prefix.join("conda-meta")) {
            return None;
        }
        let history = environment.files.read_text(&prefix.join("conda-meta/history")).unwrap_or_default();
        let last = history.lines().rev().find_map(|line| line.strip_prefix("# cmd: ")?.split_whitespace().next());
        let used = text::file_name(Path::new(last.unwrap_or_default()));
        let program = ["micromamba", "mamba"].into_iter().find(|known| *known == used).unwrap_or("conda");
        let place = format!("-y -p {}", runnable(environment, prefix));
        Some(Self { kind: Kind::Conda, program: program.to_owned(), place, project: None })
    }

    fn for_wheel(environment: &Environment, python: &Interpreter, distribution: &Distribution) -> Self {
        let is_uv = (distribution.installer == Installer::Uv || python.made_by_uv)
            && (has_uv(environment, python) || !environment.has_module("pip"));
        if is_uv && let Some(project) = UvProject::locking(environment, python, distribution) {
            let place = format!("--project {}", runnable(environment, &project.folder));
            return Self { kind: Kind::UvProject, program: "uv".to_owned(), place, project: Some(project) };
        }
        let executable = runnable(environment, &python.executable);
        let (kind, program, mut place) = match (is_uv, environment.has_module("pip")) {
            (true, _) => (Kind::Uv, "uv pip".to_owned(), vec![format!("--python {executable}")]),
            (false, true) => (Kind::Pip, format!("{executable} -m pip"), Vec::new()),
            (false, false) => (Kind::Pip, format!("pip --python {executable}"), Vec::new()),
        };
        if let Some(folder) = distribution.metadata.parent()
            && !python.sites.iter().any(|site| site == folder)
        {
            // Without `--upgrade`, pip leaves what is in a target folder as it is.
            let replace = if kind == Kind::Pip { " --upgrade" } else { "" };
            place.push(format!("--target {}{replace}", runnable(environment, folder)));
        } else if is_externally_managed(environment, python) {
            place.push("--break-system-packages".to_owned());
        }
        Self { kind, program, place: place.join(" "), project: None }
    }

    pub fn is_conda(&self) -> bool {
        self.kind == Kind::Conda
    }

    pub fn install(&self, wanted: &[Wanted]) -> Command {
        self.command(self.install_verb(), "", "", wanted)
    }

    /// Installs a release that was just removed. It may have been built from its source, so that is allowed.
    pub fn restore(&self, wanted: Wanted) -> Command {
        self.command(if self.kind == Kind::UvProject { "add" } else { "install" }, "", "", &[wanted])
    }

    /// Wheels only: to build another release from its source runs its code, and seldom works.
    fn install_verb(&self) -> &'static str {
        match self.kind {
            Kind::Pip | Kind::Uv => "install --only-binary :all:",
            Kind::UvProject => "add",
            Kind::Conda => "install",
        }
    }

    pub fn install_from_conda_forge(&self, wanted: &[Wanted]) -> Command {
        self.command("install", "-c conda-forge", "", wanted)
    }

    /// Moves one distribution, and its dependencies only as far as the new release requires.
    pub fn upgrade(&self, distribution: &Distribution) -> Command {
        let name = &distribution.name;
        let wanted = [any(name)];
        if let Some(version) = &distribution.version
            && self.project.as_ref().is_some_and(|project| project.is_capped)
        {
            return self.install(&[(name.clone(), format!(">{version}"))]);
        }
        match self.kind {
            Kind::Pip => self.command(self.install_verb(), "--upgrade", "", &wanted),
            // Its `--upgrade` moves all the dependencies too.
            Kind::Uv => {
                self.command(self.install_verb(), "", &format!("--upgrade-package={} ", shell_word(name)), &wanted)
            }
            Kind::UvProject => self.command("sync", "--inexact", "--upgrade-package ", &wanted),
            Kind::Conda => self.command("update", "", "", &wanted),
        }
    }

    /// `is_fresh` passes over the cache, which may hold a wheel that was built on another system.
    pub fn reinstall(&self, wanted: Wanted, is_fresh: bool) -> Command {
        let (flags, fresh) = match self.kind {
            Kind::Pip => ("--force-reinstall --no-deps", " --no-cache-dir"),
            Kind::Uv => ("--reinstall --no-deps", " --no-cache"),
            Kind::UvProject => ("--inexact", " --no-cache"),
            Kind::Conda => ("--force-reinstall", ""),
        };
        let flags = format!("{flags}{}", if is_fresh { fresh } else { "" });
        match self.kind {
            Kind::UvProject => self.command("sync", &flags, "--reinstall-package ", &[any(&wanted.0)]),
            _ => self.command("install", &flags, "", &[wanted]),
        }
    }

    /// Builds a release from its source, against what is installed.
    pub fn compile(&self, wanted: Wanted) -> Option<Command> {
        let flags = match self.kind {
            Kind::Pip => "--force-reinstall --no-deps --no-cache-dir",
            Kind::Uv => "--reinstall --no-deps --no-cache",
            Kind::UvProject | Kind::Conda => return None,
        };
        Some(self.command("install", &format!("{flags} --no-build-isolation --no-binary :all:"), "", &[wanted]))
    }

    pub fn uninstall(&self, names: &[Wanted]) -> Option<Command> {
        match self.kind {
            // pip cannot uninstall from a target folder.
            Kind::Pip if self.place.contains("--target") => None,
            Kind::Pip => Some(self.command("uninstall", "-y", "", names)),
            Kind::Uv => Some(self.command("uninstall", "", "", names)),
            Kind::UvProject | Kind::Conda => Some(self.command("remove", "", "", names)),
        }
    }

    /// `lead` comes before each operand.
    fn command(&self, verb: &str, flags: &str, lead: &str, wanted: &[Wanted]) -> Command {
        let flags = if self.place.ends_with(flags) { "" } else { flags };
        let section = self.project.as_ref().map(|project| project.section_option(verb)).unwrap_or_default();
        let head = [&self.program, verb, &self.place, &section, flags].into_iter().filter(|part| !part.is_empty());
        let operand = |(name, specifier): &Wanted| {
            let specifier = match specifier.strip_prefix('=').and_then(|rest| rest.strip_suffix(".*")) {
                Some(series) if self.is_conda() && !series.contains(',') => series,
                _ => specifier,
            };
            // A name from damaged metadata must not turn into an option.
            let word = shell_word(format!("{name}{specifier}").trim_start_matches('-'));
            (name.clone(), format!("{lead}{word}"))
        };
        Command::new(head.collect::<Vec<_>>().join(" "), wanted.iter().map(operand))
    }
}

/// Whether uv is where the command will run. An image often has only the environment of the stage that had uv.
fn has_uv(environment: &Environment, python: &Interpreter) -> bool {
    const FOLDERS: [&str; 5] = ["/bin", "/usr/bin", "/usr/local/bin", "/root/.local/bin", "/root/.cargo/bin"];
    let files = &environment.files;
    let is_elsewhere = (files.root().is_some() && !files.has_copies()) || files.image().is_some();
    let mut folders = FOLDERS.iter().map(PathBuf::from).chain([python.prefix.join("bin")]);
    !is_elsewhere || folders.any(|folder| files.is_file(&folder.join("uv")))
}

/// Whether installers refuse to change the interpreter's packages unless they are told to (PEP 668).
fn is_externally_managed(environment: &Environment, python: &Interpreter) -> bool {
    environment.files.is_file(&python.standard_library.join("EXTERNALLY-MANAGED"))
        && !environment.files.is_file(&python.prefix.join("pyvenv.cfg"))
}
