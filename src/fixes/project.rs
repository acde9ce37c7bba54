//! The project that manages an environment. Its manager would undo, at its next run, what another installer has done.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::verbs::has_upper_limit;
use crate::files::{Files, LARGEST_TOML};
use crate::python::metadata::normalized;
use crate::python::requirement::split_name;
use crate::python::{Distribution, Environment, Installer, Interpreter};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manager {
    Uv,
    Poetry,
    Pdm,
    Pixi,
}

/// A project, and how it declares one distribution.
#[derive(Clone)]
pub(super) struct Project {
    pub manager: Manager,
    pub folder: PathBuf,
    pub section: Section,
    /// Whether the project's own requirement keeps later releases out.
    pub is_capped: bool,
    /// Whether it names indexes of its own, which only its manager reads.
    pub has_own_sources: bool,
}

#[derive(Clone)]
pub(super) enum Section {
    /// The main dependencies, or none: another package requires the distribution.
    Main,
    Extra(String),
    /// A dependency group, or one of pixi's features.
    Group(String),
}

impl Project {
    /// The project whose environment this is, if its lock file has the distribution.
    pub fn locking(environment: &Environment, python: &Interpreter, distribution: &Distribution) -> Option<Self> {
        let files = &environment.files;
        if let Some(folder) = pixi_folder(&python.prefix) {
            return Some(Self::read(files, Manager::Pixi, folder, &distribution.name));
        }
        let (manager, lock_name) = match distribution.installer {
            Installer::Poetry => (Manager::Poetry, "poetry.lock"),
            Installer::Pdm => (Manager::Pdm, "pdm.lock"),
            Installer::Uv => (Manager::Uv, "uv.lock"),
            Installer::Pip if python.made_by_uv => (Manager::Uv, "uv.lock"),
            Installer::Pip | Installer::Conda | Installer::System => return None,
        };
        let folder = match python.prefix.parent() {
            Some(folder) if python.prefix.ends_with(".venv") => folder,
            _ if manager == Manager::Uv => return None,
            _ => project_of_cached(files, &python.prefix, lock_name)?,
        };
        let lock = files.read_text(&folder.join(lock_name)).ok()?;
        let mut locked = lock.lines().filter_map(|line| line.strip_prefix("name = \"")?.strip_suffix('"'));
        let is_locked = locked.any(|name| normalized(name) == distribution.name);
        is_locked.then(|| Self::read(files, manager, folder, &distribution.name))
    }

    /// The pixi workspace around an environment, for a package that it does not declare yet.
    pub fn of_pixi(files: &Files, prefix: &Path) -> Option<Self> {
        Some(Self::read(files, Manager::Pixi, pixi_folder(prefix)?, ""))
    }

    fn read(files: &Files, manager: Manager, folder: &Path, name: &str) -> Self {
        let pyproject = manifest(files, &folder.join("pyproject.toml"));
        let declared = match manager {
            Manager::Pixi => in_pixi_tables(&manifest(files, &folder.join("pixi.toml")), name)
                .or_else(|| in_pixi_tables(at(&pyproject, &["tool", "pixi"])?, name)),
            Manager::Poetry => in_poetry_tables(&pyproject, name),
            Manager::Uv | Manager::Pdm => None,
        };
        let declared = declared.or_else(|| in_standard_lists(&pyproject, name));
        let (section, is_capped) = declared.unwrap_or((Section::Main, false));
        let has_own_sources = match manager {
            Manager::Uv => at(&pyproject, &["tool", "uv", "sources"]).is_some_and(names_an_index),
            Manager::Poetry => at(&pyproject, &["tool", "poetry", "source"]).is_some(),
            Manager::Pdm => at(&pyproject, &["tool", "pdm", "source"]).is_some(),
            Manager::Pixi => true,
        };
        Self { manager, folder: folder.to_owned(), section, is_capped, has_own_sources }
    }
}

/// pixi keeps each environment in `.pixi/envs/NAME`.
fn pixi_folder(prefix: &Path) -> Option<&Path> {
    prefix.parent().filter(|folder| folder.ends_with(".pixi/envs"))?.parent()?.parent()
}

/// Poetry and PDM may keep an environment in a cache, under a name that starts with that of the project or its folder.
fn project_of_cached<'a>(files: &'a Files, prefix: &Path, lock_name: &str) -> Option<&'a Path> {
    let folder = files.working_folder().ancestors().find(|folder| files.is_file(&folder.join(lock_name)))?;
    let pyproject = manifest(files, &folder.join("pyproject.toml"));
    let stated = [at(&pyproject, &["project", "name"]), at(&pyproject, &["tool", "poetry", "name"])];
    let mut names = stated.into_iter().flatten().filter_map(Value::as_str).chain(folder.file_name()?.to_str());
    let own = normalized(prefix.file_name()?.to_str()?);
    names.any(|name| own.starts_with(&normalized(name))).then_some(folder)
}

/// A manifest that cannot be read declares nothing.
fn manifest(files: &Files, path: &Path) -> Value {
    let text = files.read_text_within(path, LARGEST_TOML).unwrap_or_default();
    Value::Table(text.parse::<Table>().unwrap_or_default())
}

fn at<'a>(value: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(value, |value, key| value.get(key))
}

fn members<'a>(value: &'a Value, keys: &[&str]) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    at(value, keys).and_then(Value::as_table).into_iter().flatten()
}

fn names_an_index(sources: &Value) -> bool {
    members(sources, &[]).any(|(_, source)| source.get("index").is_some() || source.is_array())
}

/// The section that declares a distribution in one of the lists of PEP 621 and PEP 735, and whether that caps it.
fn in_standard_lists(pyproject: &Value, name: &str) -> Option<(Section, bool)> {
    let mut lists = Vec::from_iter(at(pyproject, &["project", "dependencies"]).map(|list| (Section::Main, list)));
    for (extra, list) in members(pyproject, &["project", "optional-dependencies"]) {
        lists.push((Section::Extra(extra.clone()), list));
    }
    let of_pdm = members(pyproject, &["tool", "pdm", "dev-dependencies"]);
    for (group, list) in members(pyproject, &["dependency-groups"]).chain(of_pdm) {
        lists.push((Section::Group(group.clone()), list));
    }
    for (section, list) in lists {
        let mut lines = list.as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(line) = lines.find(|line| split_name(line).0 == name) {
            let specifier = line.split(';').next().unwrap_or_default();
            return Some((section, has_upper_limit(specifier)));
        }
    }
    None
}

fn in_poetry_tables(pyproject: &Value, name: &str) -> Option<(Section, bool)> {
    let poetry = at(pyproject, &["tool", "poetry"])?;
    in_tables(poetry, "group", &["dependencies"], name)
}

fn in_pixi_tables(workspace: &Value, name: &str) -> Option<(Section, bool)> {
    in_tables(workspace, "feature", &["dependencies", "pypi-dependencies"], name)
}

/// Looks through tables of the form `name = "constraint"`, at the top of `tool` and in each of its groups.
fn in_tables(tool: &Value, groups: &str, tables: &[&str], name: &str) -> Option<(Section, bool)> {
    let groups = members(tool, &[groups]).map(|(group, value)| (Section::Group(group.clone()), value));
    for (section, value) in [(Section::Main, tool)].into_iter().chain(groups) {
        let mut declared = tables.iter().flat_map(|table| members(value, &[table]));
        if let Some((_, wanted)) = declared.find(|(key, _)| normalized(key) == name) {
            let constraint = wanted.get("version").unwrap_or(wanted).as_str().unwrap_or("*");
            let is_open = constraint == "*" || (constraint.starts_with('>') && !constraint.contains('<'));
            return Some((section, !is_open));
        }
    }
    None
}
