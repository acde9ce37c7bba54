//! A library that a program may open, and what shows that.

use std::sync::Arc;

use super::run::{Load, Run};
use super::steps::Step;
use crate::loader::Mode;
use crate::python::NativeId;

#[derive(Clone)]
pub struct PlugIn {
    pub host: NativeId,
    pub sign: Sign,
    /// Whether the host, or a library of its start-up, holds the name.
    pub is_named: bool,
    /// The flags of the `dlopen` call, if the code or `rules/` shows them.
    pub mode: Option<Mode>,
    /// What the host does after its start. The last step opens this plug-in, and any before it open others that it needs.
    pub steps: Vec<Step>,
    pub run: Arc<Run>,
}

/// Why a program is taken to open a library. An earlier one is the stronger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// The user has named the program with `--host`.
    Declared,
    /// The program passes the name to `dlopen`.
    Called,
    /// The program holds the name among its strings.
    Named,
    /// The library lacks a symbol or a library that the program's process has.
    Supplied,
    /// A library of the program's start-up holds the name.
    NamedByLibrary,
    /// The tree has no other program.
    OnlyProgram,
}

impl PlugIn {
    /// The load that opens it.
    pub fn load(&self) -> Option<&Load> {
        self.run.loads.get(self.run.inherited + self.steps.len().checked_sub(1)?).map(AsRef::as_ref)
    }

    /// The file, if it is one of the target's.
    pub fn root(&self) -> Option<NativeId> {
        self.load()?.subject
    }

    /// Whether it loads, and every function that it may call is defined.
    pub fn works(&self) -> bool {
        let process = &self.run.process;
        let Some(Ok(opened)) = self.load().map(|load| &load.outcome) else { return false };
        process.ids().skip(opened.added.start).all(|object| process.unbound_calls(object).is_empty())
    }
}
