//! What to do about a finding.

use super::command::Command;

/// The fixes of a finding are alternatives: any one of them is meant to be enough.
#[derive(Clone)]
pub struct Fix {
    pub kind: FixKind,
    /// What to do, without the command.
    pub words: String,
    pub command: Option<Command>,
    /// Whether the simulation was repeated with it: the finding went, and no other came.
    pub verified: bool,
    /// The reproducer with the fix applied, which then succeeds.
    pub check: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum FixKind {
    /// It removes the cause.
    Cure,
    /// It leaves the cause, and must be repeated for each process.
    Workaround,
    /// It removes a package.
    LastResort,
    /// Only the maintainers of this distribution can carry it out.
    Maintainers(String),
}

impl FixKind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Cure => "cure",
            Self::Workaround => "workaround",
            Self::LastResort => "last-resort",
            Self::Maintainers(_) => "maintainers",
        }
    }
}

impl Fix {
    pub fn cure(words: impl Into<String>, command: Option<Command>) -> Self {
        Self { kind: FixKind::Cure, words: words.into(), command, verified: false, check: None }
    }

    /// All of it as one sentence.
    pub fn text(&self) -> String {
        let label = match &self.kind {
            FixKind::Cure | FixKind::Workaround => String::new(),
            FixKind::LastResort => "as a last resort, ".to_owned(),
            FixKind::Maintainers(name) => format!("for the maintainers of {name}: "),
        };
        let command = self.command.as_ref().map(|command| format!(": {command}")).unwrap_or_default();
        format!("{label}{}{command}", self.words)
    }
}
