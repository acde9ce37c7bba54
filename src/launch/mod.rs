//! How a process is started: its program, its arguments, its variables and its working folder.
//!
//! A [`Launch`] begins as this shell's, or as an image's settings, and each source then changes it. Take an image whose
//! `ENTRYPOINT` is a script that exports `LD_LIBRARY_PATH` and ends in `exec "$@"`, and whose `CMD` is `gunicorn app:api`.
//! `image` makes the command line. `command` finds the script, and `shell` follows it as far as the `exec`. `command` then
//! finds `gunicorn` on the new `PATH`, and reads from its first line which interpreter runs it.
//!
//! Nothing is ever run. Text that cannot be worked out is [`UNKNOWN`], and a variable that holds it is not known.

mod command;
mod conda;
mod image;
mod kernel;
mod process;
mod shell;
mod shell_builtins;
mod shell_conditions;
mod shell_state;
mod shell_words;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub use command::is_shell_script;
pub use kernel::Kernel;

use crate::files::{Files, Gap};
use crate::knowledge;
use crate::machine::Machine;

/// Stands for any text in a value or a word. No variable and no argument can hold this character.
const UNKNOWN: char = '\0';

#[derive(Clone, Default)]
pub struct Launch {
    /// Where its settings come from, in words and in order.
    pub sources: Vec<String>,
    /// The file that is executed in the end, if that is known. For a script with a `#!` line, it is the interpreter.
    pub program: Option<PathBuf>,
    /// The arguments of that program, from the first on.
    arguments: Vec<String>,
    pub folder: Option<PathBuf>,
    /// The shared objects that a running process has loaded.
    pub loaded: Vec<PathBuf>,
    /// The `kernel.json` that describes it, if it is a Jupyter kernel.
    pub kernelspec: Option<PathBuf>,
    /// Why the process cannot start, if that is sure.
    pub failure: Option<String>,
    pub gaps: Vec<Gap>,
    variables: BTreeMap<String, Variable>,
}

#[derive(Clone, PartialEq)]
struct Variable {
    /// `None` if it has been unset.
    value: Option<String>,
    is_exported: bool,
    /// The file that has last changed it; `None` if it is inherited.
    setter: Option<PathBuf>,
}

impl Launch {
    /// A process that inherits the machine's variables.
    pub fn inherited(files: &Files, machine: &Machine) -> Self {
        let mut launch = Self { folder: Some(files.working_folder().to_owned()), ..Self::default() };
        launch.sources.extend(files.is_native().then(|| "this shell".to_owned()));
        for (name, value) in machine.variables() {
            let variable =
                Variable { value: Some(value.to_string_lossy().into_owned()), is_exported: true, setter: None };
            launch.variables.insert(name.to_string_lossy().into_owned(), variable);
        }
        launch
    }

    /// A machine with its variables. Of a list of paths that is partly unknown, the known entries stay.
    pub fn machine(&self, files: &Files, base: &Machine) -> Machine {
        let mut machine = base.clone();
        for (name, variable) in &self.variables {
            let Some(setter) = &variable.setter else { continue };
            let is_list = name == "PATH" || knowledge::launch().variables.lists.contains(name);
            let value = variable.value.clone().filter(|_| variable.is_exported);
            let value = value.map(|value| if is_list { self.anchored(files, name, value) } else { value });
            match value.as_deref() {
                Some(value) if !is_known(value) => {
                    let known: Vec<&str> =
                        value.split(':').filter(|entry| is_known(entry) && !entry.is_empty()).collect();
                    machine.change(name, is_list.then(|| known.join(":")).as_deref(), setter, false);
                }
                value if base.variables().get(OsStr::new(name)).and_then(|own| own.to_str()) == value => {}
                value => machine.change(name, value, setter, true),
            }
        }
        machine
    }

    /// A list of paths with its relative entries made absolute, if the process has another working folder than `files`.
    fn anchored(&self, files: &Files, name: &str, list: String) -> String {
        if self.folder.as_deref() == Some(files.working_folder()) || list.is_empty() {
            return list;
        }
        let anchor = |entry: &str| {
            // The loader expands `$ORIGIN`, and searches for a preload that has no slash.
            let stays = entry.starts_with(['/', '$', UNKNOWN]) || (name == "LD_PRELOAD" && !entry.contains('/'));
            match self.path(if entry.is_empty() { "." } else { entry }) {
                _ if stays => entry.to_owned(),
                Some(path) => path.to_string_lossy().into_owned(),
                None if entry.is_empty() => String::new(),
                None => UNKNOWN.to_string(),
            }
        };
        list.split(':').map(anchor).collect::<Vec<_>>().join(":")
    }

    /// The same settings, for whatever else is started with them.
    pub fn for_another_command(&self) -> Self {
        Self { arguments: Vec::new(), failure: None, gaps: Vec::new(), ..self.clone() }
    }

    /// The values of the variables that steer the loader or Python. Two launches with the same ones load the same.
    pub fn steering(&self) -> Vec<Option<&str>> {
        let exported =
            |name: &String| self.variables.get(name).filter(|variable| variable.is_exported)?.value.as_deref();
        knowledge::launch().variables.all().map(exported).collect()
    }

    /// Its arguments, as far as they are known.
    pub fn known_arguments(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(String::as_str).take_while(|word| is_known(word))
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.value.as_deref()
    }

    fn export(&mut self, name: &str, value: Option<String>, setter: &Path) {
        self.variables.insert(name.to_owned(), Variable { value, is_exported: true, setter: Some(setter.to_owned()) });
    }

    /// A path as the process would take it. `None` if that is not known.
    pub fn path(&self, spelled: &str) -> Option<PathBuf> {
        match Path::new(spelled) {
            _ if spelled.is_empty() || !is_known(spelled) => None,
            path if path.is_absolute() => Some(path.to_owned()),
            path => Some(self.folder.as_ref()?.join(path).components().collect()),
        }
    }

    /// The file that a command's first word stands for.
    pub fn locate(&self, files: &Files, word: &str) -> Option<PathBuf> {
        const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        if word.contains('/') {
            return self.path(word);
        }
        let folders = self.variable("PATH").unwrap_or(USUAL_PATH).split(':');
        folders.filter_map(|folder| self.path(&format!("{folder}/{word}"))).find(|path| files.is_file(path))
    }

    fn put_first_on_path(&mut self, folder: &Path, setter: &Path) {
        let rest = self.variable("PATH").map(|path| format!(":{path}")).unwrap_or_default();
        self.export("PATH", Some(format!("{}{rest}", folder.display())), setter);
    }
}

fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}
