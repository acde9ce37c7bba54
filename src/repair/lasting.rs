//! Makes a workaround last, where the environment has a place for a variable.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use serde_json::{Value, json};

use crate::fixes::{Conda, Tool};
use crate::launch::Launch;
use crate::python::Environment;
use crate::verdict::{Command, Effect, Finding, FixKind, Operand};

/// A variable that every process of the environment is to have.
#[derive(Clone)]
pub struct Setting {
    pub name: &'static str,
    pub value: OsString,
    pub place: Keeper,
}

#[derive(Clone)]
pub enum Keeper {
    /// The `kernel.json` of the notebook's kernel.
    Kernelspec(PathBuf),
    Activation(Conda),
}

impl Setting {
    /// The first verified workaround of a finding that sets a variable, and its words.
    pub(super) fn for_finding(environment: &Environment, launch: &Launch, finding: &Finding) -> Option<(Self, String)> {
        let place = match (&launch.kernelspec, Tool::conda(environment)) {
            (Some(path), _) => Keeper::Kernelspec(path.clone()),
            (None, Some(Tool::Conda(conda))) => Keeper::Activation(conda),
            (None, _) => return None,
        };
        for fix in finding.fixes.iter().filter(|fix| fix.verified && fix.kind == FixKind::Workaround) {
            if let Some([call]) = fix.command.as_ref().map(Command::calls)
                && let Effect::Export(name, value) = &call.effect
            {
                return Some((Self { name, value: value.clone(), place }, fix.words.clone()));
            }
        }
        None
    }

    pub fn undo(&self) -> Command {
        match &self.place {
            Keeper::Kernelspec(path) => {
                Command::after_line("mv".to_owned(), vec![Operand::word(backup(path)), Operand::word(path)])
            }
            Keeper::Activation(conda) => conda.unset_variable(self.name),
        }
    }
}

/// Where a kernelspec is kept as it was.
fn backup(kernelspec: &Path) -> PathBuf {
    kernelspec.with_added_extension("before-abilint")
}

/// Adds variables to the `env` of a kernelspec. The file is replaced whole, since it may be a link into uv's cache.
pub(super) fn write_kernelspec(path: &Path, settings: &[Setting]) -> std::io::Result<()> {
    let mut spec: serde_json::Map<String, Value> = serde_json::from_str(&crate::text::decode(&std::fs::read(path)?))?;
    let variables = spec.entry("env").or_insert_with(|| json!({}));
    let variables = variables.as_object_mut().ok_or_else(|| std::io::Error::other("its `env` is not an object"))?;
    for setting in settings {
        variables.insert(setting.name.to_owned(), json!(setting.value.to_string_lossy()));
    }
    std::fs::copy(path, backup(path))?;
    let mut file = AtomicWriteFile::open(path)?;
    writeln!(file, "{:#}", Value::Object(spec))?;
    file.commit()
}
