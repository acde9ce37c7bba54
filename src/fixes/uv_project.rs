//! Where a uv project declares a distribution. Its next `uv run` would undo a `uv pip install`.

use std::path::PathBuf;

use crate::python::metadata::normalized;
use crate::python::{Distribution, Environment, Interpreter};
use crate::text::shell_word;

pub(super) struct UvProject {
    pub folder: PathBuf,
    section: Section,
    /// Whether the project's own requirement keeps later releases out.
    pub is_capped: bool,
}

enum Section {
    /// The main dependencies, or none: another package requires it.
    Main,
    Extra(String),
    Group(String),
}

impl UvProject {
    /// The project whose environment this is, if its lock file has the distribution.
    pub fn locking(environment: &Environment, python: &Interpreter, distribution: &Distribution) -> Option<Self> {
        let folder = python.prefix.parent().filter(|_| python.prefix.ends_with(".venv"))?;
        let lock = environment.files.read_text(&folder.join("uv.lock")).ok()?;
        let entry = format!("name = \"{}\"", distribution.name);
        lock.lines().find(|line| *line == entry)?;
        let manifest = environment.files.read_text(&folder.join("pyproject.toml")).unwrap_or_default();
        let declared = manifest.parse().ok().and_then(|manifest| declaration(&manifest, &distribution.name));
        let (section, is_capped) = declared.unwrap_or((Section::Main, false));
        Some(Self { folder: folder.to_owned(), section, is_capped })
    }

    /// The option by which one of uv's commands takes in its section.
    pub fn section_option(&self, verb: &str) -> String {
        match &self.section {
            Section::Main => String::new(),
            Section::Extra(name) if verb == "sync" => format!("--extra={}", shell_word(name)),
            Section::Extra(name) => format!("--optional={}", shell_word(name)),
            Section::Group(name) => format!("--group={}", shell_word(name)),
        }
    }
}

fn declaration(manifest: &toml::Table, name: &str) -> Option<(Section, bool)> {
    let project = manifest.get("project");
    let main = project.and_then(|project| project.get("dependencies")).map(|list| (Section::Main, list));
    let extras = project.and_then(|project| project.get("optional-dependencies")?.as_table()).into_iter().flatten();
    let groups = manifest.get("dependency-groups").and_then(toml::Value::as_table).into_iter().flatten();
    let mut sections = main
        .into_iter()
        .chain(extras.map(|(extra, list)| (Section::Extra(extra.clone()), list)))
        .chain(groups.map(|(group, list)| (Section::Group(group.clone()), list)));
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    let is_it = |line: &&str| {
        line.trim().split(|character| !is_in_name(character)).next().is_some_and(|own| normalized(own) == name)
    };
    sections.find_map(|(section, list)| {
        let line = list.as_array()?.iter().filter_map(toml::Value::as_str).find(is_it)?;
        let specifier = line.split(';').next().unwrap_or_default();
        Some((section, ["==", "<", "~="].iter().any(|operator| specifier.contains(operator))))
    })
}
