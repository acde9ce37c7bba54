//! The commands of conda, mamba and micromamba.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::command::runnable_path;
use super::verbs::{Verb, Wanted, operand, words};
use crate::python::Environment;
use crate::text;
use crate::verdict::{Command, Effect, Operand};

#[derive(Clone)]
pub struct Conda {
    program: &'static str,
    prefix: PathBuf,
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
        Some(Self { program, prefix: runnable_path(environment, prefix) })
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
        Some(Command::new([self.head(&format!("{action} -y")), words(flags)].concat(), operands, effect))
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
