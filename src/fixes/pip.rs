//! The commands of pip, and of `uv pip`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::command::runnable_path;
use super::verbs::{Verb, Wanted, operand, words};
use crate::python::{Distribution, Environment, Installer, Interpreter};
use crate::verdict::Command;

#[derive(Clone)]
pub struct Pip {
    pub is_uv: bool,
    /// The words before the verb, such as `env/bin/python -m pip`.
    pub program: Vec<OsString>,
    /// The options after the verb that choose the interpreter and the configuration.
    pub options: Vec<OsString>,
    /// The folder of a `pip install --target`.
    target: Option<PathBuf>,
    is_externally_managed: bool,
}

impl Pip {
    pub(super) fn for_distribution(
        environment: &Environment,
        python: &Interpreter,
        distribution: &Distribution,
    ) -> Self {
        let has_pip = environment.has_module("pip");
        let was_uv = distribution.installer == Installer::Uv || python.made_by_uv;
        let has_outside_pip = has_program(environment, python, "pip");
        let bundled = bundled_pip(environment, python).filter(|_| !has_outside_pip);
        let has_any_pip = has_pip || has_outside_pip || bundled.is_some();
        let is_uv = was_uv && (has_program(environment, python, "uv") || !has_any_pip);
        let executable = OsString::from(runnable_path(environment, &python.executable));
        let (program, options) = match bundled {
            _ if is_uv => (words("uv pip"), vec!["--python".into(), executable]),
            _ if has_pip => ([vec![executable], words("-m pip")].concat(), Vec::new()),
            Some(wheel) => (vec![executable, runnable_path(environment, &wheel).join("pip").into()], Vec::new()),
            None => ([words("pip --python"), vec![executable]].concat(), Vec::new()),
        };
        let folder = distribution.metadata.parent().filter(|folder| !python.sites.iter().any(|site| site == folder));
        let target = folder.map(|folder| runnable_path(environment, folder));
        Self { is_uv, program, options, target, is_externally_managed: is_externally_managed(environment, python) }
    }

    pub(super) fn command(&self, verb: Verb, wanted: &[Wanted]) -> Option<Command> {
        let reinstall = if self.is_uv { "--reinstall --no-deps" } else { "--force-reinstall --no-deps" };
        let no_cache = if self.is_uv { "--no-cache" } else { "--no-cache-dir" };
        let (action, flags) = match verb {
            Verb::Install => ("install --only-binary :all:", String::new()),
            Verb::InstallOnly => ("install --only-binary :all:", "--no-deps".to_owned()),
            Verb::Restore => ("install", "--no-deps".to_owned()),
            Verb::Upgrade if self.is_uv => ("install --only-binary :all:", String::new()),
            Verb::Upgrade => ("install --only-binary :all:", "--upgrade".to_owned()),
            Verb::Reinstall => ("install", reinstall.to_owned()),
            Verb::ReinstallWheel => ("install --only-binary :all:", reinstall.to_owned()),
            Verb::Refetch => ("install", format!("{reinstall} {no_cache}")),
            Verb::Compile => ("install", format!("{reinstall} {no_cache} --no-build-isolation --no-binary :all:")),
            Verb::Uninstall if self.is_uv => ("uninstall", String::new()),
            // pip cannot uninstall from a target folder.
            Verb::Uninstall if self.target.is_some() => return None,
            Verb::Uninstall => ("uninstall", "-y".to_owned()),
            Verb::InstallFromCondaForge => return None,
        };
        let head = [self.program.clone(), words(action), self.place(verb), words(&flags)].concat();
        let mut operands = Vec::new();
        for one in wanted {
            // uv's `--upgrade` would move all the dependencies too.
            let is_named_twice = self.is_uv && verb == Verb::Upgrade;
            let lead = is_named_twice.then(|| format!("--upgrade-package={}", one.0).into());
            operands.push(operand(one, Vec::from_iter(lead), &one.1));
        }
        Some(Command::new(head, operands, verb.effect()))
    }

    /// The options that say where to install.
    fn place(&self, verb: Verb) -> Vec<OsString> {
        let mut place = self.options.clone();
        if let Some(folder) = &self.target {
            place.extend(["--target".into(), folder.into()]);
            // Without `--upgrade`, pip leaves what is in a target folder as it is.
            if !self.is_uv && verb != Verb::Upgrade {
                place.push("--upgrade".into());
            }
        } else if self.is_externally_managed {
            place.push("--break-system-packages".into());
        }
        place
    }
}

/// The wheel that `ensurepip` installs. Python can run pip from inside it.
fn bundled_pip(environment: &Environment, python: &Interpreter) -> Option<PathBuf> {
    let folder = python.standard_library.join("ensurepip/_bundled");
    let names = environment.files.list(&folder).ok()?;
    names.iter().find(|name| name.to_string_lossy().starts_with("pip-")).map(|name| folder.join(name))
}

/// Whether a program is where the command will run. An image often has only the environment of the stage that had uv.
/// This machine's own programs may be anywhere on the reader's PATH, and are taken to be there.
fn has_program(environment: &Environment, python: &Interpreter, name: &str) -> bool {
    const FOLDERS: [&str; 5] = ["/bin", "/usr/bin", "/usr/local/bin", "/root/.local/bin", "/root/.cargo/bin"];
    let files = &environment.files;
    let is_elsewhere = (files.root().is_some() && !files.has_copies()) || files.image().is_some();
    let mut folders = FOLDERS.iter().map(PathBuf::from).chain([python.prefix.join("bin")]);
    !is_elsewhere || folders.any(|folder| files.is_file(&folder.join(name)))
}

/// Whether installers refuse to change the interpreter's packages unless they are told to (PEP 668).
fn is_externally_managed(environment: &Environment, python: &Interpreter) -> bool {
    environment.files.is_file(&python.standard_library.join("EXTERNALLY-MANAGED"))
        && !environment.files.is_file(&python.prefix.join("pyvenv.cfg"))
}
