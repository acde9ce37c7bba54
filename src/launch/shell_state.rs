//! A shell under way: what it knows, and what it takes to be so where it cannot tell which way a script goes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use brush_parser::ast::FunctionBody;

use super::{Launch, UNKNOWN, Variable};
use crate::files::{Files, Gap};
use crate::knowledge;

/// A larger one is not read. Launchers and activation scripts are far below this.
pub const LARGEST_SCRIPT: u64 = 256 << 10;

/// Whether a command has succeeded, if that is known.
pub(super) type Status = Option<bool>;

/// What follows a command.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Next(Status),
    Break,
    Continue,
    Return(Status),
    /// The shell has ended, or has been replaced.
    Exit,
}

/// All that a subshell gets a copy of.
#[derive(Clone)]
pub(super) struct ShellState {
    /// Its variables and its working folder.
    pub launch: Launch,
    /// `$1` and those after it.
    pub arguments: Vec<String>,
    pub exports_all: bool,
}

pub(super) struct Script {
    pub path: PathBuf,
    pub text: String,
}

/// A program that a script starts, and what that inherits.
pub(super) struct Start {
    pub words: Vec<String>,
    pub launch: Launch,
    pub is_exec: bool,
}

pub(super) struct Shell<'f> {
    pub files: &'f Files,
    pub state: ShellState,
    /// `$0`.
    pub name: String,
    /// The file whose text is being followed.
    pub script: Rc<Script>,
    pub functions: BTreeMap<String, (Rc<FunctionBody>, Rc<Script>)>,
    /// The variables that the running functions have made local, with what they were before.
    pub locals: Vec<(String, Option<Variable>)>,
    pub starts: Vec<Start>,
    /// What has been printed, for a command substitution.
    pub output: String,
    /// The states of the ways that have left the running function or file early, and of those that have left a loop.
    pub returned: Vec<ShellState>,
    pub broken: Vec<ShellState>,
    pub steps: usize,
    pub depth: usize,
    pub gaps: Vec<Gap>,
}

impl<'f> Shell<'f> {
    pub fn new(files: &'f Files, launch: &Launch, name: &Path, arguments: &[String]) -> Self {
        Self {
            files,
            state: ShellState { launch: launch.clone(), arguments: arguments.to_vec(), exports_all: false },
            name: name.to_string_lossy().into_owned(),
            script: Rc::new(Script { path: name.to_owned(), text: String::new() }),
            functions: BTreeMap::new(),
            locals: Vec::new(),
            starts: Vec::new(),
            output: String::new(),
            returned: Vec::new(),
            broken: Vec::new(),
            steps: 0,
            depth: 0,
            gaps: Vec::new(),
        }
    }

    /// A value that grows past this length is not a path or a list of them, and is taken as unknown.
    pub fn assign(&mut self, name: &str, value: Option<String>) {
        const LONGEST_VALUE: usize = 64 << 10;
        let value = value.map(|value| if value.len() > LONGEST_VALUE { UNKNOWN.to_string() } else { value });
        let variables = &mut self.state.launch.variables;
        let was_exported = variables.get(name).is_some_and(|variable| variable.is_exported);
        let is_exported = value.is_some() && (was_exported || self.state.exports_all);
        variables.insert(name.to_owned(), Variable { value, is_exported, setter: Some(self.script.path.clone()) });
    }

    /// Goes one way or the other by a status, and both ways if that is unknown.
    pub fn branch(
        &mut self,
        status: Status,
        on_success: impl FnOnce(&mut Self) -> Flow,
        on_failure: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        match status {
            Some(true) => return on_success(self),
            Some(false) => return on_failure(self),
            None => {}
        }
        let before = self.state.clone();
        let printed = self.output.len();
        let one = on_success(self);
        let one = (one, std::mem::replace(&mut self.state, before));
        let other = (on_failure(self), self.state.clone());
        if self.output.len() > printed {
            self.output.push(UNKNOWN);
        }
        let mut going_on = Vec::new();
        for (flow, state) in [one.clone(), other.clone()] {
            match flow {
                Flow::Next(_) => going_on.push(state),
                Flow::Return(_) => self.returned.push(state),
                Flow::Break | Flow::Continue => self.broken.push(state),
                Flow::Exit => {}
            }
        }
        match going_on.pop() {
            Some(state) => {
                self.state = state;
                self.join(going_on);
                if one.0 == other.0 { one.0 } else { Flow::Next(None) }
            }
            None if one.0 == Flow::Exit => other.0,
            None => {
                self.state = one.1;
                one.0
            }
        }
    }

    /// Makes the state one that holds after any of these ways too.
    pub fn join(&mut self, others: Vec<ShellState>) {
        for other in others {
            self.state.launch.join(&other.launch);
            if self.state.arguments != other.arguments {
                self.state.arguments = vec![UNKNOWN.to_string()];
            }
        }
    }

    /// Takes code that is not followed to have done what its text can do to the variables that steer the loader.
    pub fn skip(&mut self, text: &str) {
        for name in knowledge::launch().variables.all() {
            let is_whole =
                |(at, _): (usize, &str)| !text[..at].ends_with(|last: char| last.is_alphanumeric() || last == '_');
            if text.match_indices(&format!("{name}=")).any(is_whole) || text.contains(&format!("unset {name}")) {
                self.forget(name);
            }
        }
    }

    /// The same for assignments that a script reads from somewhere, which is its own text or a file that it names.
    pub fn skip_read_assignments(&mut self) {
        let script = self.script.clone();
        self.skip(&script.text);
        let words = script.text.split(|character: char| character.is_whitespace() || "\"'`()<|;".contains(character));
        for word in crate::text::distinct(words) {
            if let Some(path) = self.state.launch.path(word) {
                self.skip_file(&path);
            }
        }
    }

    /// The same for a file that may be read as a script. A program or a library is not one.
    pub fn skip_file(&mut self, path: &Path) {
        let Ok(file) = self.files.file(path) else { return };
        let start = file.open().and_then(|mut reader| reader.read(0, file.size.min(4096) as usize));
        if start.is_ok_and(|start| start.contains(&0)) {
            return;
        }
        match self.files.read_text(path) {
            Ok(text) => self.skip(&text),
            Err(_) => self.skip_unknown_code(),
        }
    }

    /// The same for code whose text is not known.
    pub fn skip_unknown_code(&mut self) {
        knowledge::launch().variables.lists.iter().for_each(|name| self.forget(name));
    }

    fn forget(&mut self, name: &str) {
        let known = self.state.launch.variable(name).unwrap_or_default();
        let value = format!("{known}:{UNKNOWN}");
        self.state.launch.export(name, Some(value), &self.script.path);
    }
}

impl Launch {
    /// A variable that differs keeps the longer value, which for a list of paths has the most entries, and is unknown.
    pub(super) fn join(&mut self, other: &Self) {
        if self.folder != other.folder {
            self.folder = None;
        }
        let names: Vec<String> = self.variables.keys().chain(other.variables.keys()).cloned().collect();
        for name in crate::text::distinct(names) {
            let both = [self.variables.get(&name), other.variables.get(&name)];
            let values = both.map(|variable| variable.and_then(|variable| variable.value.as_deref()));
            let is_exported = both.iter().flatten().any(|variable| variable.is_exported);
            let setter = both.iter().flatten().find_map(|variable| variable.setter.clone());
            let value = match values.iter().flatten().max_by_key(|value| value.len()) {
                Some(longer) if values[0] != values[1] && !longer.ends_with(UNKNOWN) => {
                    Some(format!("{longer}:{UNKNOWN}"))
                }
                longer => longer.map(|longer| (*longer).to_owned()),
            };
            self.variables.insert(name, Variable { value, is_exported, setter });
        }
    }
}
