//! The commands of conda, mamba and micromamba.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::runnable_path;
use super::verbs::{Verb, Wanted, operand, words};
use crate::python::Environment;
use crate::text;
use crate::verdict::{Command, Effect, Operand};

#[derive(Clone)]
pub struct Conda {
    program: &'static str,
    prefix: PathBuf,
    /// The text of `conda-meta/history`.
    history: Arc<str>,
}

impl Conda {
    /// The tool that manages a conda environment, by the last command in its history.
    pub(super) fn of(environment: &Environment) -> Option<Self> {
        let prefix = &environment.interpreter.as_ref()?.prefix;
        if !environment.files.is_conda_prefix(prefix) {
            return None;
        }
        let history = environment.files.read_text(&prefix.join("conda-meta/history")).unwrap_or_default();
        let last = history.lines().rev().find_map(|line| line.strip_prefix("# cmd: ")?.split_whitespace().next());
        let used = text::file_name(Path::new(last.unwrap_or_default()));
        let program = ["micromamba", "mamba"].into_iter().find(|known| *known == used).unwrap_or("conda");
        Some(Self { program, prefix: runnable_path(environment, prefix), history: history.into() })
    }

    pub(super) fn command(&self, verb: Verb, wanted: &[Wanted]) -> Option<Command> {
        let (action, flags, effect) = match verb {
            Verb::Install | Verb::Restore => ("install", "", Effect::Solve),
            Verb::InstallFromCondaForge => ("install", "-c conda-forge", Effect::Solve),
            Verb::Upgrade => ("update", "", Effect::Solve),
            Verb::Reinstall | Verb::Refetch => ("install", "--force-reinstall", Effect::Solve),
            Verb::Uninstall => ("remove", "", Effect::Other),
            Verb::InstallOnly | Verb::ReinstallWheel | Verb::Compile => return None,
        };
        let operands = wanted.iter().map(|one| operand(one, Vec::new(), match_spec(&one.1))).collect();
        let mut head = [self.head(&format!("{action} -y")), words(flags)].concat();
        if !matches!(verb, Verb::InstallFromCondaForge | Verb::Uninstall) {
            for channel in text::distinct(wanted.iter().filter_map(|one| self.channel_of(&one.0))) {
                head.extend(["-c".into(), channel.into()]);
            }
        }
        Self::with_downloads(&Command::new(head, operands, effect))
    }

    /// Puts a download before each reinstall by mamba or micromamba. Where a package is no longer in the cache,
    /// micromamba 2.9 removes it, fails to find the copy that it has just fetched, and leaves the environment without it.
    pub fn with_downloads(command: &Command) -> Option<Command> {
        let mut calls = Vec::new();
        for call in command.calls() {
            let arguments = call.arguments().unwrap_or_default();
            let is_mamba = arguments.first().is_some_and(|program| program != "conda");
            if is_mamba && arguments.contains(&"--force-reinstall".into()) {
                calls.push(call.with_option("--download-only", Effect::Download));
            }
            calls.push(call.clone());
        }
        Command::all(calls.into_iter().map(Command::of))
    }

    /// The name of the channel that a package came from. conda does not remember a `-c`, so each command needs it again.
    ///
    /// The history has lines such as `+conda-forge/linux-64::zlib-1.3.1-h1_2`, with a URL in place of the name if micromamba
    /// wrote them. A channel on another server is left to the user's settings, which hold its credentials.
    fn channel_of(&self, package: &str) -> Option<&str> {
        let mut added = self.history.lines().rev().filter_map(|line| line.strip_prefix('+')?.split_once("::"));
        let (place, _) = added.find(|(_, build)| build.rsplitn(3, '-').nth(2) == Some(package))?;
        let channel = place.trim_start_matches("https://conda.anaconda.org/").split('/').next()?;
        let is_name = channel.starts_with(char::is_alphanumeric) && !channel.contains(':') && channel != "t";
        is_name.then_some(channel)
    }

    /// Installs packages from their URLs, with no solving.
    pub fn install_files(&self, urls: &[String]) -> Command {
        Command::new(self.head("install -y"), urls.iter().map(Operand::word).collect(), Effect::Other)
    }

    /// Removes packages, and nothing that needs them or that they need.
    pub fn remove_only(&self, names: &[String]) -> Command {
        Command::new(self.head("remove -y --force"), names.iter().map(Operand::word).collect(), Effect::Other)
    }

    /// Has every activation of the environment set a variable.
    pub fn set_variable(&self, name: &str, value: &OsString) -> Command {
        let mut assignment = OsString::from(format!("{name}="));
        assignment.push(value);
        Command::new(self.head("env config vars set"), vec![Operand::word(assignment)], Effect::Other)
    }

    pub fn unset_variable(&self, name: &str) -> Command {
        Command::new(self.head("env config vars unset"), vec![Operand::word(name)], Effect::Other)
    }

    fn head(&self, action: &str) -> Vec<OsString> {
        [vec![self.program.into()], words(action), vec!["-p".into(), self.prefix.clone().into()]].concat()
    }
}

/// conda writes the series `==1.2.*` as `=1.2`.
pub(super) fn match_spec(specifier: &str) -> &str {
    let series = specifier.strip_prefix('=').and_then(|rest| rest.strip_suffix(".*"));
    series.filter(|series| !series.contains(',')).unwrap_or(specifier)
}
