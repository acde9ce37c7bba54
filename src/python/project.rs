//! A project's folder, and the build system that it uses.

use std::path::Path;

use super::Package;
use crate::files::Files;
use crate::knowledge::{self, BuildSystem};

/// The innermost folder above a path that is a Python project.
pub fn project_around<'p>(files: &Files, path: &'p Path) -> Option<&'p Path> {
    let manifests = &knowledge::builds().project.manifests;
    path.ancestors().skip(1).find(|folder| manifests.iter().any(|name| files.is_file(&folder.join(name))))
}

/// Whether an installer can build the project.
pub fn has_back_end(files: &Files, project: &Path) -> bool {
    back_end(files, project).is_some() || files.is_file(&project.join("setup.py"))
}

fn back_end(files: &Files, project: &Path) -> Option<String> {
    let manifest: toml::Table = files.read_text(&project.join("pyproject.toml")).ok()?.parse().ok()?;
    Some(manifest.get("build-system")?.get("build-backend")?.as_str()?.to_owned())
}

pub fn build_system(files: &Files, project: &Path) -> Option<&'static BuildSystem> {
    let facts = knowledge::builds();
    let back_end = back_end(files, project).unwrap_or_default();
    let manifests = facts.project.manifests.iter().filter_map(|name| files.read_text(&project.join(name)).ok());
    let manifests: String = manifests.collect();
    let has_file = |system: &&BuildSystem| files.is_file(&project.join(&system.file));
    let is_named = |system: &&BuildSystem| system.words.iter().any(|word| manifests.contains(word));
    let systems = || facts.systems.iter();
    systems()
        .find(|system| system.backends.iter().any(|name| back_end.starts_with(name)))
        .or_else(|| systems().filter(has_file).find(is_named))
        .or_else(|| systems().filter(has_file).find(|system| !system.needs_words))
}

/// The build system of a folder, if that is one for C and C++ programs.
pub fn program_build_system(files: &Files, project: &Path) -> Option<&'static BuildSystem> {
    let mut systems = knowledge::builds().systems.iter().filter(|system| system.program_lines.is_some());
    systems.find(|system| files.is_file(&project.join(&system.file)))
}

impl Package {
    /// The build system behind the tool that packed it.
    pub fn generator(&self) -> Option<&'static BuildSystem> {
        let is_it = |name: &String| self.distribution.generator.starts_with(name);
        knowledge::builds().systems.iter().find(|system| system.generators.iter().any(is_it))
    }
}
