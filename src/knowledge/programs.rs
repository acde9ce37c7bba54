//! The types of `programs.toml`, which explains the fields.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Source, Stated};
use crate::text;

#[derive(Deserialize)]
pub struct Programs {
    #[serde(rename = "host")]
    pub hosts: Vec<Host>,
    pub embedding: Embedding,
    pub places: Places,
    #[serde(rename = "sdk")]
    sdks: Vec<Sdk>,
}

impl Programs {
    /// The development kit that a library of this name belongs to.
    pub fn sdk_of(&self, library: &str) -> Option<&Sdk> {
        self.sdks.iter().find(|sdk| sdk.libraries.iter().any(|pattern| text::matches(pattern, library)))
    }

    pub fn is_sample(&self, library: &str) -> bool {
        self.sdks.iter().flat_map(|sdk| &sdk.samples).any(|pattern| text::matches(pattern, library))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    pub opener: String,
    pub lazy: bool,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Embedding {
    pub starters: Vec<String>,
    pub marker: String,
    pub api: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Places {
    pub system: Vec<PathBuf>,
    pub shared: Vec<PathBuf>,
    pub top: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Places {
    /// Whether software of many makers lies directly in a folder.
    pub fn is_shared(&self, folder: &Path) -> bool {
        self.shared.iter().chain(&self.system).any(|shared| shared == folder)
    }

    /// The folder in which a program or a library was installed with the rest of its software, unless others share that.
    pub fn tree_of<'p>(&self, file: &'p Path) -> Option<&'p Path> {
        let folder = file.parent()?;
        let is_inner = ["bin", "sbin", "lib", "lib64"].iter().any(|name| folder.ends_with(name));
        let tree = if is_inner { folder.parent()? } else { folder };
        (!self.is_shared(tree)).then_some(tree)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sdk {
    pub name: String,
    libraries: Vec<String>,
    namespaces: Vec<String>,
    pub release: Vec<Stated>,
    pub cuda: Vec<Stated>,
    pub core: String,
    pub gpu: String,
    pub package: String,
    samples: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Sdk {
    /// Whether a mangled name lies in one of its namespaces: a function, a variable, or a class's tables.
    pub fn declares(&self, symbol: &str) -> bool {
        let nested = ["_ZNK", "_ZN", "_ZTVN", "_ZTIN"].iter().find_map(|lead| symbol.strip_prefix(lead));
        nested.is_some_and(|nested| self.namespaces.iter().any(|namespace| nested.starts_with(namespace)))
    }
}
