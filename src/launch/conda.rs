//! What `conda activate` does, and what pixi adds to that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Launch;
use super::shell_state::{Flow, Shell};
use crate::files::{Files, Gap, OrGap};
use crate::knowledge;

/// What `conda env config vars unset` leaves in place of a value.
const UNSET: &str = "***unset***";

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateFile {
    env_vars: BTreeMap<String, String>,
}

/// The table `activation` of a pixi project.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Activation {
    scripts: Vec<PathBuf>,
    env: BTreeMap<String, String>,
}

impl Launch {
    /// The same launch from a shell in which a conda environment has been activated. `None` if the prefix is no such
    /// environment, or is active already.
    pub fn activated(&self, files: &Files, prefix: &Path) -> Option<Self> {
        let mut shell = Shell::new(files, self, "sh".as_ref(), &[]);
        let active = self.variable("CONDA_PREFIX").and_then(|active| files.real_path(active.as_ref()));
        if !files.is_conda_prefix(prefix) || active.as_deref() == Some(prefix) {
            return None;
        }
        shell.activate(prefix);
        let mut launch = shell.state.launch;
        launch.gaps.append(&mut shell.gaps);
        launch.sources.push("its activation".to_owned());
        Some(launch)
    }
}

impl Shell<'_> {
    /// `conda activate`, with a name, a path or nothing.
    pub fn conda_activate(&mut self, environment: Option<&str>) -> Flow {
        match self.conda_prefix(environment.unwrap_or("base")) {
            Some(prefix) => self.activate(&prefix),
            None => self.skip_unknown_code(),
        }
        Flow::Next(Some(true))
    }

    fn conda_prefix(&self, environment: &str) -> Option<PathBuf> {
        let launch = &self.state.launch;
        if environment.contains('/') {
            return launch.path(environment).filter(|prefix| self.files.is_conda_prefix(prefix));
        }
        let commands = &knowledge::launch().commands;
        let programs = commands.conda.iter().filter_map(|name| launch.locate(self.files, name));
        let programs = programs.chain(launch.variable("CONDA_EXE").and_then(|path| launch.path(path)));
        let stated =
            ["MAMBA_ROOT_PREFIX", "CONDA_DIR"].into_iter().filter_map(|name| launch.path(launch.variable(name)?));
        let roots = stated.chain(programs.filter_map(|program| Some(program.parent()?.parent()?.to_owned())));
        let prefixes = roots.chain(commands.conda_roots.iter().cloned()).map(|root| match environment {
            "base" => root,
            name => root.join("envs").join(name),
        });
        let of_user = launch.variable("HOME").map(|home| Path::new(home).join(".conda/envs").join(environment));
        prefixes.chain(of_user).find(|prefix| self.files.is_conda_prefix(prefix))
    }

    fn activate(&mut self, prefix: &Path) {
        let meta = prefix.join("conda-meta");
        self.state.launch.export("CONDA_PREFIX", Some(prefix.to_string_lossy().into_owned()), &meta);
        self.state.launch.put_first_on_path(&prefix.join("bin"), &meta);
        for path in self.files_in(&prefix.join("etc/conda/env_vars.d"), "json") {
            let variables = self.document(&path, |text| serde_json::from_str(text));
            self.export_all(variables, &path);
        }
        let state: StateFile = self.document(&meta.join("state"), |text| serde_json::from_str(text));
        self.export_all(state.env_vars, &meta.join("state"));
        for script in self.files_in(&prefix.join("etc/conda/activate.d"), "sh") {
            self.source(&script);
        }
        if let Some(project) =
            prefix.ancestors().nth(3).filter(|project| prefix.starts_with(project.join(".pixi/envs")))
        {
            self.activate_pixi(project);
        }
    }

    /// The activation that a project gives all its environments. That of its features and platforms is not followed.
    fn activate_pixi(&mut self, project: &Path) {
        self.state.launch.export("PIXI_PROJECT_ROOT", Some(project.to_string_lossy().into_owned()), project);
        for (name, keys) in [("pixi.toml", &[][..]), ("pyproject.toml", &["tool", "pixi"][..])] {
            let path = project.join(name);
            let whole = toml::Value::Table(self.document(&path, |text| text.parse::<toml::Table>()));
            let Some(table) = keys.iter().try_fold(&whole, |table, key| table.get(key)) else { continue };
            let activation: Activation =
                table.get("activation").and_then(|own| own.clone().try_into().ok()).unwrap_or_default();
            for script in activation.scripts {
                self.source(&project.join(script));
            }
            for (name, value) in activation.env {
                let value = self.text(&format!("\"{value}\""));
                self.state.launch.export(&name, Some(value), &path);
            }
            for others in ["feature", "target"].iter().filter_map(|key| table.get(key)) {
                self.skip(&others.to_string().replace(" =", "="));
            }
        }
    }

    fn files_in(&mut self, folder: &Path, extension: &str) -> Vec<PathBuf> {
        let paths = self.files.list(folder).or_gap(&mut self.gaps).into_iter().map(|name| folder.join(name));
        paths.filter(|path| path.extension() == Some(extension.as_ref())).collect()
    }

    /// A file that need not exist.
    fn document<T: Default, E: ToString>(&mut self, path: &Path, parse: impl Fn(&str) -> Result<T, E>) -> T {
        let Some(text) = self.files.optional_text(path).or_gap(&mut self.gaps) else { return T::default() };
        parse(&text)
            .map_err(|error| Gap::new(path, format!("it is malformed: {}", error.to_string())))
            .or_gap(&mut self.gaps)
    }

    fn export_all(&mut self, variables: BTreeMap<String, String>, setter: &Path) {
        for (name, value) in variables.into_iter().filter(|(_, value)| value != UNSET) {
            self.state.launch.export(&name, Some(value), setter);
        }
    }
}
