//! The command of a fix, as data: reports print it for a shell, and `abilint fix` reads what it would do.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::text::{self, shell_word};

/// One line for a shell: calls that are joined by `&&`.
#[derive(Clone, PartialEq)]
pub struct Command {
    calls: Vec<Call>,
    /// The folder of the system that it acts on, if that is not this one.
    root: Option<PathBuf>,
}

/// One run of one program. In `pip install -q a b`, the head is `pip install -q`, and `a` and `b` are operands.
#[derive(Clone, PartialEq)]
pub struct Call {
    head: Head,
    pub operands: Vec<Operand>,
    pub effect: Effect,
}

#[derive(Clone, PartialEq)]
enum Head {
    /// Shell text that is quoted already.
    Line(String),
    Words(Vec<OsString>),
}

/// A package or a file that a call acts on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Operand {
    pub name: String,
    /// For a package, the releases that are wanted, such as `>=1.2`. It is empty if any will do.
    pub specifier: String,
    /// How the call spells the operand.
    pub words: Vec<OsString>,
}

/// What a call does to its operands, as far as `abilint fix` can simulate that.
#[derive(Clone, PartialEq)]
pub enum Effect {
    /// Installs a wheel of each, in a release that its specifier allows.
    Install,
    /// Installs a later release of each, without knowing whether that helps.
    Upgrade,
    Uninstall,
    /// Has conda's solver install or update them.
    Solve,
    /// Fills the installer's cache, and leaves the environment as it is.
    Download,
    /// Sets a variable in the shell, or unsets it if the value is empty.
    Export(&'static str, OsString),
    /// Anything else. It is only ever printed.
    Other,
}

impl Operand {
    pub fn word(word: impl Into<OsString>) -> Self {
        let word = word.into();
        Self { name: word.to_string_lossy().into_owned(), specifier: String::new(), words: vec![word] }
    }
}

impl Call {
    /// The program and its arguments. `None` for a call that only a shell can run.
    pub fn arguments(&self) -> Option<Vec<OsString>> {
        let Head::Words(head) = &self.head else { return None };
        let operands = self.operands.iter().flat_map(|operand| &operand.words);
        Some(head.iter().chain(operands).cloned().collect())
    }

    /// The same call with one more option before its operands.
    pub fn with_option(&self, option: &str, effect: Effect) -> Self {
        let head = match &self.head {
            Head::Line(line) => Head::Line(format!("{line} {option}")),
            Head::Words(words) => Head::Words([words, &[option.into()][..]].concat()),
        };
        Self { head, operands: self.operands.clone(), effect }
    }

    /// Takes on the operands of another call, if one run can do the work of both.
    fn absorb(&mut self, other: &Self) -> bool {
        let is_at_odds = other
            .operands
            .iter()
            .any(|theirs| self.operands.iter().any(|own| own.name == theirs.name && own.words != theirs.words));
        if self.head != other.head || is_at_odds {
            return false;
        }
        self.operands = text::distinct(self.operands.iter().chain(&other.operands).cloned());
        true
    }
}

impl Command {
    /// Shell text that is quoted already.
    pub fn plain(line: impl Into<String>) -> Self {
        Self::after_line(line.into(), Vec::new())
    }

    /// Shell text that is quoted already, followed by operands.
    pub fn after_line(line: String, operands: Vec<Operand>) -> Self {
        Self::of(Call { head: Head::Line(line), operands: text::distinct(operands), effect: Effect::Other })
    }

    pub fn new(head: Vec<OsString>, operands: Vec<Operand>, effect: Effect) -> Self {
        Self::of(Call { head: Head::Words(head), operands: text::distinct(operands), effect })
    }

    /// Sets a variable, or unsets it if the value is empty.
    pub fn export(name: &'static str, value: OsString) -> Self {
        let line =
            if value.is_empty() { format!("unset {name}") } else { format!("export {name}={}", shell_word(&value)) };
        Self::of(Call { head: Head::Line(line), operands: Vec::new(), effect: Effect::Export(name, value) })
    }

    pub fn of(call: Call) -> Self {
        Self { calls: vec![call], root: None }
    }

    /// One line that does all of these in turn, with as few calls as it takes. `None` if there are none.
    pub fn all(commands: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut joined: Vec<Self> = Vec::new();
        for command in commands {
            if !joined.iter_mut().any(|earlier| earlier.absorb(&command)) {
                joined.push(command);
            }
        }
        let calls: Vec<Call> = joined.into_iter().flat_map(|command| command.calls).collect();
        (!calls.is_empty()).then_some(Self { calls, root: None })
    }

    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The same command for a fix that costs its user something, so that `abilint fix` leaves the choice to them.
    pub fn only_printed(mut self) -> Self {
        for call in &mut self.calls {
            call.effect = Effect::Other;
        }
        self
    }

    /// Makes it act on the system in a folder. A variable is still set for the shell that it is pasted into.
    pub fn confine(&mut self, root: &Path) {
        if !self.calls.iter().any(|call| matches!(call.effect, Effect::Export(..))) {
            self.root = Some(root.to_owned());
        }
    }

    /// Takes on the work of another command, if one run can do that of both.
    pub fn absorb(&mut self, other: &Self) -> bool {
        match (&mut self.calls[..], &other.calls[..]) {
            _ if self.root != other.root => false,
            ([own], [theirs]) => own.absorb(theirs),
            (own, theirs) => own == theirs,
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut words = match &self.head {
            Head::Line(line) => vec![line.clone()],
            Head::Words(words) => words.iter().map(shell_word).collect(),
        };
        words.extend(self.operands.iter().flat_map(|operand| &operand.words).map(shell_word));
        formatter.write_str(&words.join(" "))
    }
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let line = self.calls.iter().map(Call::to_string).collect::<Vec<_>>().join(" && ");
        match &self.root {
            None => formatter.write_str(&line),
            Some(root) if line.contains("&&") => {
                write!(formatter, "chroot {} sh -c {}", shell_word(root), shell_word(line))
            }
            Some(root) => write!(formatter, "chroot {} {line}", shell_word(root)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(name: &str, word: &str) -> Command {
        let operand = Operand { name: name.to_owned(), ..Operand::word(word) };
        Command::new(vec!["install".into()], vec![operand], Effect::Install)
    }

    #[test]
    fn commands_join_unless_they_want_different_things_of_one_package() {
        let all = [install("a", "a==1"), Command::plain("other"), install("b", "b"), install("a", "a>2")];
        assert_eq!(Command::all(all).unwrap().to_string(), "install a==1 b && other && install 'a>2'");
    }
}
