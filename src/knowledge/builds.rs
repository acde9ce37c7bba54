//! The types of `builds.toml`. That file explains the fields.

use serde::Deserialize;

use super::Source;

#[derive(Deserialize)]
pub struct Builds {
    pub project: Project,
    pub environments: Environments,
    pub finders: Finders,
    #[serde(rename = "system")]
    pub systems: Vec<BuildSystem>,
    pub lines: Lines,
}

#[derive(Deserialize)]
pub struct Project {
    pub manifests: Vec<String>,
    pub build_files: Vec<String>,
    pub relinking_marks: Vec<String>,
    pub tree_marks: Vec<String>,
    pub foreign_folders: Vec<String>,
    pub staging_folders: Vec<String>,
    pub wheel_folders: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Environments {
    pub local: Vec<String>,
    pub variable: String,
    pub hook_name: String,
    pub hook_marks: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Finders {
    pub tables: Vec<String>,
    pub meson_folder: String,
    pub transparent: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuildSystem {
    #[serde(default)]
    pub backends: Vec<String>,
    #[serde(default)]
    pub generators: Vec<String>,
    pub file: String,
    pub words: Vec<String>,
    /// Whether the file alone is no sign of it.
    #[serde(default)]
    pub needs_words: bool,
    #[serde(default)]
    pub adds_link_folders: bool,
    pub lines: Lines,
    pub program_lines: Option<ProgramLines>,
    /// The file, in a build tree, that lists what was last installed from it.
    pub install_log: Option<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lines {
    pub library: String,
    pub link_flag: String,
    pub compile_flag: String,
    pub search_path: String,
    pub no_search_path: String,
    pub no_libpython: String,
    pub limited_api: String,
    pub stable_abi_tag: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProgramLines {
    pub link_folders: String,
    pub export: String,
    pub keep_needed: String,
    pub define: String,
}
