//! What `abilint fix` proposes, the commands that do and undo it, and their running.

use serde::Deserialize;

use super::lasting::{self, Keeper, Setting};
use super::transaction::{Solution, Transaction};
use super::{Error, process};
use crate::files;
use crate::fixes::{Conda, Tool, Verb, Wanted, any, exact};
use crate::python::Environment;
use crate::verdict::{Command, Finding};

pub struct Proposal {
    /// Each finding that was to be fixed, with what becomes of it.
    pub findings: Vec<(Finding, Remedy)>,
    /// One line for each package that changes.
    pub changes: Vec<String>,
    /// What carries it out, in order.
    pub commands: Vec<Command>,
    pub settings: Vec<Setting>,
    /// `None` if it only installs again what is there.
    pub undo: Option<Command>,
    /// How many candidates were fetched and tried.
    pub tried: usize,
    /// The size of the downloads, in bytes.
    pub downloaded: u64,
}

pub enum Remedy {
    /// The plan's packages remove the finding. They bring so many warnings, or files that cannot be inspected.
    Cured { doubts: usize },
    /// A variable avoids the finding, as these words say.
    WorkedAround(String),
    /// The plan does nothing about the finding, for these reasons.
    Left(Vec<String>),
}

impl Proposal {
    pub(super) fn new(environment: &Environment, transaction: &Transaction, settings: Vec<Setting>) -> Option<Self> {
        let (mut commands, mut undo) = wheel_commands(environment, transaction)?;
        if let Some(solution) = &transaction.conda {
            commands.extend(Conda::with_downloads(&Command::of(solution.call.clone())));
            undo.splice(..0, undo_solution(environment, solution)?);
        }
        for setting in &settings {
            if let Keeper::Activation(conda) = &setting.place {
                commands.push(conda.set_variable(setting.name, &setting.value));
            }
            undo.push(setting.undo());
        }
        let changes = transaction.changes(environment);
        Some(Self {
            findings: Vec::new(),
            changes,
            commands,
            settings,
            undo: Command::all(undo),
            tried: 0,
            downloaded: 0,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.settings.is_empty()
    }

    /// The kernelspec that takes its variables, if they go there.
    pub fn kernelspec(&self) -> Option<&std::path::Path> {
        match &self.settings.first()?.place {
            Keeper::Kernelspec(path) => Some(path),
            Keeper::Activation(_) => None,
        }
    }

    /// Changes the environment. It stops at the first command that fails.
    pub fn apply(&self) -> Result<(), Error> {
        for call in self.commands.iter().flat_map(Command::calls) {
            process::run(&call.arguments().unwrap_or_default())?;
        }
        let Some(path) = self.kernelspec() else { return Ok(()) };
        lasting::write_kernelspec(path, &self.settings)
            .map_err(|error| Error::Failed(format!("{}: {}", path.display(), files::cause(&error))))
    }
}

/// The commands that do and that undo the part of a transaction which is about wheels. Each names exact releases and
/// takes no dependencies, so that what is installed is what was simulated.
fn wheel_commands(environment: &Environment, transaction: &Transaction) -> Option<(Vec<Command>, Vec<Command>)> {
    let mut forward = Vec::new();
    let mut removals = Vec::new();
    let mut restores = Vec::new();
    for name in &transaction.removed {
        let tool = tool_for(environment, name)?;
        forward.push(tool.command(Verb::Uninstall, &[any(name)])?);
        restores.push(tool.command(Verb::Restore, &[installed_release(environment, name)?])?);
    }
    for (name, download) in &transaction.wheels {
        let tool = tool_for(environment, name)?;
        let new: Wanted = (name.clone(), format!("=={}", download.version));
        match installed_release(environment, name) {
            Some(old) if old == new => {
                forward.push(tool.command(Verb::ReinstallWheel, &[new])?);
                continue;
            }
            Some(old) => restores.push(tool.command(Verb::Restore, &[old])?),
            None => removals.push(tool.command(Verb::Uninstall, &[any(name)])?),
        }
        forward.push(tool.command(Verb::InstallOnly, &[new])?);
    }
    let calls = Command::all(forward).map(|all| all.calls().to_vec()).unwrap_or_default();
    Some((calls.into_iter().map(Command::of).collect(), [removals, restores].concat()))
}

fn installed_release(environment: &Environment, name: &str) -> Option<Wanted> {
    environment.installed(name).map(|id| exact(&environment.package(id).distribution))
}

/// The tool that installed a distribution. A new one takes that of the first wheel that came from an index.
pub(super) fn tool_for(environment: &Environment, name: &str) -> Option<Tool> {
    if let Some(id) = environment.installed(name) {
        return Tool::of(environment, id);
    }
    // A new environment has pip and setuptools from `ensurepip`, whatever manages it afterwards.
    let mut tools: Vec<Tool> = environment.packages().filter_map(|(id, _)| Tool::of(environment, id)).collect();
    tools.retain(|tool| !tool.is_conda());
    let managed = tools.iter().find_map(Tool::for_new_package);
    let uv = tools.iter().find(|tool| tool.downloader().is_some_and(|pip| pip.is_uv));
    managed.or(uv.or(tools.first()).cloned())
}

/// Removes what a solution adds, and installs what it unlinks from the files that those came from.
fn undo_solution(environment: &Environment, solution: &Solution) -> Option<Vec<Command>> {
    #[derive(Deserialize)]
    struct Record {
        url: String,
    }
    let Tool::Conda(conda) = Tool::conda(environment)? else { return None };
    let mut added: Vec<String> = solution.linked.iter().map(|package| package.name.clone()).collect();
    added.retain(|name| !solution.unlinked.contains(name));
    let mut urls = Vec::new();
    for (_, package) in environment.packages() {
        let distribution = &package.distribution;
        if distribution.is_conda_record() && solution.unlinked.contains(&distribution.name) {
            let text = environment.files.read_text(&distribution.metadata).ok()?;
            urls.push(without_credentials(&serde_json::from_str::<Record>(&text).ok()?.url));
        }
    }
    let removal = (!added.is_empty()).then(|| conda.remove_only(&added));
    Some(removal.into_iter().chain((!urls.is_empty()).then(|| conda.install_files(&urls))).collect())
}

/// A channel's URL may hold `user:password@` or `/t/TOKEN`, which must not reach a log. conda finds them in its settings.
fn without_credentials(url: &str) -> String {
    let mut parts: Vec<&str> = url.split('/').collect();
    if let Some(host) = parts.get_mut(2) {
        *host = host.rsplit('@').next().unwrap_or_default();
    }
    if let Some(place) = parts.iter().position(|part| *part == "t") {
        parts.drain(place..parts.len().min(place + 2));
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_is_shown_without_its_password_and_its_token() {
        let shown = super::without_credentials("https://me:secret@channel.example/t/secret/main/noarch/a-1-0.conda");
        assert_eq!(shown, "https://channel.example/main/noarch/a-1-0.conda");
    }
}
