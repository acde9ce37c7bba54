//! The types of `frameworks.toml`, which explains the fields.

use semver::VersionReq;
use serde::Deserialize;

use super::{Source, Version};
use crate::text;

#[derive(Deserialize)]
pub struct Frameworks {
    load: Vec<Recipe>,
    pub deferred: Vec<Deferred>,
    #[serde(rename = "framework")]
    pub frameworks: Vec<Framework>,
    #[serde(rename = "companion")]
    pub companions: Vec<Companion>,
    #[serde(rename = "demand")]
    pub demands: Vec<Demand>,
}

impl Frameworks {
    /// How a package loads. `version` is only asked for if there is a recipe; an unknown one gets the newest.
    pub fn recipe(&self, package: &str, version: impl FnOnce() -> Option<Version>) -> Option<&Recipe> {
        let mut recipes = self.load.iter().filter(|recipe| text::matches(&recipe.package, package)).peekable();
        recipes.peek()?;
        match version() {
            Some(version) => recipes.find(|recipe| version.is_in(&recipe.versions)),
            None => recipes.next_back(),
        }
    }

    /// What a release of a package asks of a family of libraries.
    pub fn demand(&self, package: &str, family: &str, release: &Version) -> Option<&Demand> {
        let mut own = self.demands.iter().filter(|demand| demand.package == package && demand.family == family);
        own.find(|demand| release.is_in(&demand.versions))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    package: String,
    #[serde(default)]
    versions: VersionReq,
    known_until: Option<Version>,
    #[serde(default)]
    pub imports: Vec<String>,
    #[serde(default)]
    pub steps: Vec<RecipeStep>,
    #[serde(default)]
    pub finds_cuda: bool,
    pub sets: Option<(String, String)>,
    #[serde(default)]
    pub is_linked_by_extensions: bool,
    #[serde(rename = "source")]
    _source: Source,
}

impl Recipe {
    /// Whether the recipe is only carried forward to this release, or the release is unknown.
    pub fn is_guess_for(&self, version: Option<&Version>) -> bool {
        self.known_until.as_ref().is_some_and(|known| version.is_none_or(|version| version.release() > known.release()))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecipeStep {
    pub open: Option<String>,
    pub module: Option<String>,
    pub global: bool,
    pub global_if: Option<String>,
    pub lazy: bool,
    pub optional: bool,
    pub rescue: Vec<String>,
    pub rescue_if: Option<String>,
    pub preload: Vec<String>,
    pub when_loaded: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deferred {
    pub opener: String,
    pub package: Option<String>,
    pub versions: Option<VersionReq>,
    #[serde(default)]
    pub majors: Vec<u64>,
    pub variable: Option<(String, String)>,
    pub unless: Option<(String, String)>,
    #[serde(default)]
    pub is_asked_for: bool,
    pub needs_window: Option<String>,
    pub opens: Vec<String>,
    #[serde(default)]
    pub suffixes: Vec<String>,
    #[serde(default)]
    pub lazy: bool,
    #[serde(default)]
    pub global: bool,
    pub role: Role,
    pub symptom: Option<String>,
    pub probe: Option<String>,
    pub probe_call: Option<String>,
    pub advice: Option<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Driver,
    Part,
    BackEnd,
    PlugIn,
    Optional,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Framework {
    pub package: String,
    pub cuda: Vec<Stated>,
    #[serde(default)]
    pub cudnn: Vec<Stated>,
    #[serde(default)]
    pub falls_back: bool,
    #[serde(default)]
    pub static_runtime: bool,
    #[serde(rename = "source")]
    _source: Source,
}

/// Where a framework states a version that it was built for.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stated {
    Text { file: String, key: String },
    Local(String),
    Returned { file: String, function: String },
    Rodata { file: String, key: String },
    Needed(String),
    Requirement(String),
    Name,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Companion {
    pub package: String,
    pub versions: VersionReq,
    pub of: String,
    #[serde(default)]
    pub same_minor: bool,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Demand {
    pub package: String,
    pub versions: VersionReq,
    pub family: String,
    pub least: Option<Version>,
    #[serde(default)]
    pub is_fatal: bool,
    pub probe: Option<String>,
    pub symptom: String,
    #[serde(rename = "source")]
    _source: Source,
}
