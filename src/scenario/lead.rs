//! What a user would say that they did, to bring a load about.

use std::fmt;

/// One line of a user's own: a statement of a script can make several, and a step of a scenario none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Action {
    Import(String),
    /// Opens the library with this file name.
    Load(String),
    /// Starts the program with this file name, or one that is not known.
    Start(Option<String>),
}

impl Action {
    /// The name of the module or the file.
    pub fn name(&self) -> &str {
        match self {
            Self::Import(name) | Self::Load(name) => name,
            Self::Start(name) => name.as_deref().unwrap_or_default(),
        }
    }

    pub fn module(&self) -> Option<&str> {
        if let Self::Import(module) = self { Some(module) } else { None }
    }
}

/// The action at which a chain starts. It is shown as "import zmq".
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Lead {
    pub action: Action,
    /// Whether the action is only taken to make the load.
    pub is_assumed: bool,
}

impl fmt::Display for Lead {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.action {
            Action::Import(module) => write!(formatter, "import {module}")?,
            Action::Load(file) => write!(formatter, "load {file}")?,
            Action::Start(program) => write!(formatter, "start {}", program.as_deref().unwrap_or("a program"))?,
        }
        formatter.write_str(if self.is_assumed { " (assumed)" } else { "" })
    }
}
