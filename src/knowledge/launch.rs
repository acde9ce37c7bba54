//! The types of `launch.toml`, which explains the fields.

use std::path::PathBuf;

use serde::Deserialize;

use super::Source;

#[derive(Deserialize)]
pub struct Launching {
    pub commands: Commands,
    pub variables: Variables,
    pub jupyter: Jupyter,
    #[serde(rename = "application")]
    pub applications: Vec<Application>,
    pub windows: Windows,
}

#[derive(Deserialize)]
pub struct Commands {
    pub shells: Vec<String>,
    pub wrappers: Vec<String>,
    pub user_switchers: Vec<String>,
    pub project_runners: Vec<String>,
    pub conda: Vec<String>,
    pub conda_roots: Vec<PathBuf>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Variables {
    pub lists: Vec<String>,
    others: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Variables {
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.lists.iter().chain(&self.others)
    }
}

#[derive(Deserialize)]
pub struct Jupyter {
    pub default_kernel: String,
    pub system_folders: Vec<PathBuf>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Application {
    pub package: String,
    pub name: PathBuf,
    pub code: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Windows {
    pub packages: Vec<String>,
    pub calls: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}
