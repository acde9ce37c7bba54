//! How the process of a target starts, once the target is known: activated, as a kernel, as a script, or running already.

use std::path::{Path, PathBuf};

use super::command::started_python;
use super::root::{Root, inside, locate};
use super::{Error, Options, Target};
use crate::files::{Gap, LARGEST_TEXT};
use crate::launch::{Kernel, Launch};
use crate::python::{Interpreter, Running, import_base};
use crate::scenario::Assumption;
use crate::{imports, knowledge};

/// The environments that a project keeps in its own folder, by the tools that agree on a name.
const LOCAL_ENVIRONMENTS: [&str; 2] = [".venv", ".pixi/envs/default"];

/// What to check when nothing is named or configured.
pub fn default(root: &Root, options: &Options) -> Result<PathBuf, Error> {
    if let Some(python) = &options.python {
        return Ok(python.clone());
    }
    if let Some(program) = root.launch.program.as_ref().filter(|_| options.pid.is_some()) {
        return Ok(program.clone());
    }
    if options.root.is_some() {
        return Ok("/".into());
    }
    let active =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(|name| root.machine.variable(name)).map(PathBuf::from);
    let local = LOCAL_ENVIRONMENTS.into_iter().map(PathBuf::from).filter(|path| root.files.resolve(path).is_ok());
    let usual: Vec<PathBuf> = active.into_iter().chain(local).collect();
    let of_script = options.script.as_ref().and_then(|script| interpreter_of(root, script, &usual));
    let advice = "name a target, activate an environment, or run in a folder with a .venv";
    of_script.or(usual.into_iter().next()).ok_or_else(|| Error(format!("there is nothing to check: {advice}")))
}

/// The interpreter of a notebook's kernel, or the one that a console script was installed for.
fn interpreter_of(root: &Root, script: &Path, usual: &[PathBuf]) -> Option<PathBuf> {
    let files = &root.files;
    let launch = match kernel_name(root, script) {
        // Every environment has the default kernel, so its name does not tell which one is meant.
        Some(name) if name == knowledge::launch().jupyter.default_kernel && !usual.is_empty() => return None,
        Some(name) => Kernel::find(files, &root.launch, &name, usual).ok()??.launch(files, &root.launch),
        None => root.launch.of_script(files, &files.absolute(script)),
    };
    let is_installed =
        |python: &&Path| files.real_path(script).is_some_and(|real| real.parent() == files.entry_path(python).parent());
    started_python(&launch).filter(|python| is_notebook(script) || is_installed(python)).map(Path::to_owned)
}

fn is_notebook(script: &Path) -> bool {
    script.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

fn kernel_name(root: &Root, script: &Path) -> Option<String> {
    let (files, path) = locate(&root.files, script);
    imports::kernel_name(&files.file(&path).ok().filter(|_| is_notebook(script))?.read_all(LARGEST_TEXT).ok()?)
}

impl Target {
    pub(super) fn add_start(&mut self, options: &Options) {
        if options.pid.is_some() {
            let program = self.launch.program.as_ref().and_then(|path| self.files.real_path(path));
            self.layout.running = program.map(|program| Running { program, libraries: self.launch.loaded.clone() });
        }
        if let Some(python) = self.layout.interpreter.clone() {
            let is_started = self.is_started_by(&self.launch);
            let kernel = options
                .script
                .as_ref()
                .filter(|_| options.pid.is_none() && self.destination.is_none())
                .and_then(|script| self.kernel(script, &python));
            // A kernelspec outside the environment is that of a server which runs in another, and activates nothing.
            let is_own_kernel = kernel.as_ref().is_none_or(|kernel| kernel.path.starts_with(&python.prefix));
            if !is_started && is_own_kernel && options.pid.is_none() && !self.is_on_image_path(&python) {
                self.activate(&python.prefix);
            }
            if let Some(kernel) = kernel {
                self.relaunch(kernel.launch(&self.files, &self.launch));
            }
            match &options.script {
                Some(script) => self.add_script(script, &python),
                None if is_started => self.add_application(),
                None => {}
            }
        }
        self.layout.gaps.extend_from_slice(&self.launch.gaps);
    }

    /// Goes on with another launch. Its variables may give the interpreter other folders.
    pub(super) fn relaunch(&mut self, launch: Launch) {
        let Root { machine, launch, .. } = self.root().launched(launch);
        let moves_folders = ["PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE"]
            .iter()
            .any(|name| machine.variable(name) != self.machine.variable(name));
        self.machine = machine;
        self.launch = launch;
        if let Some(python) = self.layout.interpreter.as_mut().filter(|_| moves_folders) {
            match Interpreter::at(&self.files, &self.machine, &self.store, &python.executable) {
                Ok(moved) => *python = Interpreter { install_folder: python.install_folder.clone(), ..moved },
                Err(reason) => self.refused.push(Error(reason)),
            }
        }
    }

    /// Does nothing for a folder that is no conda environment.
    pub(super) fn activate(&mut self, prefix: &Path) {
        if let Some(launch) = self.launch.activated(&self.files, prefix) {
            self.relaunch(launch);
        }
    }

    /// An image that puts a conda environment on its `PATH` does so in place of activating it.
    fn is_on_image_path(&self, python: &Interpreter) -> bool {
        let path = self.machine.variable("PATH").unwrap_or_default();
        self.files.image().is_some() && std::env::split_paths(&path).any(|folder| folder == python.prefix.join("bin"))
    }

    /// The kernel that a notebook names, if that runs this interpreter.
    fn kernel(&mut self, notebook: &Path, python: &Interpreter) -> Option<Kernel> {
        let name = kernel_name(&self.root(), notebook)?;
        let is_default = name == knowledge::launch().jupyter.default_kernel;
        let path = self.files.absolute(notebook);
        match Kernel::find(&self.files, &self.launch, &name, std::slice::from_ref(&python.prefix)) {
            Ok(Some(kernel)) if self.is_started_by(&kernel.launch(&self.files, &self.launch)) => return Some(kernel),
            Ok(_) if is_default => {}
            Ok(Some(_)) => {
                let reason =
                    format!("it is taken to run in the target, although its kernel {name} starts something else");
                self.assumptions.push(Assumption { path, reason });
            }
            Ok(None) => {
                self.layout.gaps.push(Gap::new(&path, format!("its kernel {name} is not found, and may set variables")))
            }
            Err(gap) => self.layout.gaps.push(gap),
        }
        None
    }

    /// A script in a package is run with `python -m`, or is imported by a server. Its own folder then comes last, where it
    /// shadows nothing.
    fn add_script(&mut self, script: &Path, python: &Interpreter) {
        let Some(real) = self.files.real_path(&inside(&self.files, script)) else { return };
        let folder = real.parent().map(Path::to_owned);
        let base = Some(import_base(&self.files, &real).to_owned()).filter(|_| !is_notebook(script)).or(folder.clone());
        self.layout.first_on_path = base.filter(|base| !python.sites.contains(base));
        self.layout.last_on_path = folder;
    }
}
