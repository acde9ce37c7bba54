//! The types of `cuda.toml`, which explains the fields.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Source, Version};
use crate::text;

#[derive(Deserialize)]
pub struct Cuda {
    pub driver: Driver,
    pub compat: Compat,
    pub container: Container,
    pub toolkit: Toolkit,
    pub wheels: Wheels,
    pub runtime: Runtime,
    #[serde(rename = "family")]
    pub families: Vec<Family>,
    pub gpu: Gpus,
    pub jetson: Jetson,
}

impl Cuda {
    /// The family of a library, by its file name or SONAME, hashed or not.
    pub fn family(&self, name: &str) -> Option<&Family> {
        let name = text::family_name(name);
        self.families.iter().find(|family| family.files.iter().any(|pattern| text::matches(pattern, &name)))
    }
}

#[derive(Deserialize)]
pub struct Driver {
    pub soname: String,
    libraries: Vec<String>,
    symbol_prefixes: Vec<String>,
    pub stub_function: String,
    pub stub_status: u64,
    #[serde(rename = "source")]
    _source: Source,
}

impl Driver {
    pub fn provides_library(&self, name: &OsStr) -> bool {
        self.libraries.iter().any(|pattern| text::matches(pattern, &name.to_string_lossy()))
    }

    pub fn provides_symbol(&self, name: &[u8]) -> bool {
        let mut rests = self.symbol_prefixes.iter().filter_map(|prefix| name.strip_prefix(prefix.as_bytes()));
        rests.any(|rest| rest.first().is_some_and(u8::is_ascii_uppercase))
    }
}

#[derive(Deserialize)]
pub struct Compat {
    folders: Vec<String>,
    pub engine_folder: PathBuf,
    pub note: String,
    refused_by: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Compat {
    /// Whether a driver library lies where the package puts its own.
    pub fn holds(&self, library: &Path) -> bool {
        library.ancestors().skip(1).take(2).any(|folder| self.folders.iter().any(|name| folder.ends_with(name)))
    }

    pub fn is_refused_by(&self, model: &str) -> bool {
        self.refused_by.iter().any(|pattern| names_model(pattern, model))
    }
}

#[derive(Deserialize)]
pub struct Container {
    pub default_capabilities: Vec<String>,
    pub consumer_brands: Vec<String>,
    capabilities: BTreeMap<String, Vec<String>>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Container {
    /// The capability for which a library of the driver is mounted.
    pub fn capability_of(&self, library: &str) -> Option<&str> {
        let holds = |patterns: &[String]| patterns.iter().any(|pattern| text::matches(pattern, library));
        self.capabilities.iter().find(|(_, patterns)| holds(patterns)).map(|(name, _)| name.as_str())
    }
}

#[derive(Deserialize)]
pub struct Toolkit {
    branches: BTreeMap<String, Version>,
    floors: BTreeMap<String, Version>,
    ptx: BTreeMap<String, Version>,
    pub zstd: Version,
    #[serde(rename = "source")]
    _source: Source,
}

impl Toolkit {
    /// The oldest driver that a CUDA runtime accepts; `None` beyond the table. A major alone counts as its first release.
    pub fn least_driver(&self, cuda: &Version) -> Option<&Version> {
        let (major, minor) = cuda.release();
        self.floors.get(&format!("{major}.{minor}")).or_else(|| self.floors.get(&major.to_string()))
    }

    /// The oldest driver that compiles PTX of this version.
    pub fn ptx_driver(&self, (major, minor): (u16, u16)) -> Option<&Version> {
        self.ptx.get(&format!("{major}.{minor}"))
    }

    /// The release of CUDA that a driver comes with; `None` beyond the table.
    pub fn release_of(&self, driver: &Version) -> Option<&Version> {
        let branch = driver.major().to_string();
        self.branches.range(branch.clone()..).next()?;
        self.branches.range(..=branch).next_back().filter(|_| driver.major() < 1000).map(|(_, release)| release)
    }

    /// The newest CUDA major that a driver runs.
    pub fn newest_major(&self, driver: &Version) -> Option<u64> {
        let accepted = self.floors.iter().filter(|(_, least)| *least <= driver);
        accepted.filter_map(|(release, _)| Some(Version::parse(release)?.major())).max()
    }
}

#[derive(Deserialize)]
pub struct Wheels {
    pub namespace: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Runtime {
    pub family: String,
    pub first_call: String,
    pub too_old_status: u64,
    pub static_marker: String,
    pub static_import: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    pub name: String,
    pub title: String,
    files: Vec<String>,
    symbols: Vec<String>,
    #[serde(default)]
    sonames: BTreeMap<String, String>,
    #[serde(default)]
    pub parts_must_match: bool,
    pub constant: Option<Constant>,
}

impl Family {
    pub fn owns_symbol(&self, symbol: &str) -> bool {
        self.symbols.iter().any(|prefix| symbol.starts_with(prefix))
    }

    /// The SONAME's suffix under a CUDA major.
    pub fn soname_suffix(&self, cuda_major: u64) -> Option<&str> {
        self.sonames.get(&cuda_major.to_string()).map(String::as_str)
    }

    /// The CUDA major that a SONAME belongs to, if only one has it.
    pub fn only_major_of(&self, soname: &str) -> Option<&str> {
        let (_, suffix) = soname.split_once(".so.")?;
        let mut majors = self.sonames.iter().filter(|(_, own)| *own == suffix).map(|(major, _)| major.as_str());
        match (majors.next(), majors.next()) {
            (only, None) => only,
            _ => None,
        }
    }

    pub fn is_runtime(&self) -> bool {
        self.name == super::cuda().runtime.family
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Constant {
    Bytes(Vec<String>),
    Function { name: String, units: [u64; 2], small_units: Option<[u64; 2]> },
    Runtime,
    Suffix(String),
    String(String),
}

#[derive(Deserialize)]
pub struct Gpus {
    models: BTreeMap<String, Vec<String>>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Gpus {
    /// The compute capability, times ten, of a model such as "NVIDIA A100-SXM4-80GB" or "rtx4090".
    pub fn capability(&self, model: &str) -> Option<u32> {
        let patterns =
            self.models.iter().flat_map(|(capability, patterns)| patterns.iter().map(move |one| (capability, one)));
        let matching = patterns.filter(|(_, pattern)| names_model(pattern, model));
        matching.max_by_key(|(_, pattern)| (pattern.split(' ').count(), pattern.len()))?.0.parse().ok()
    }
}

/// Whether a model's name holds the words of a pattern, one after the other.
fn names_model(pattern: &str, model: &str) -> bool {
    let model = model.to_uppercase().replace("RTX", "RTX ").replace("GTX", "GTX ");
    let words: Vec<&str> = model.split([' ', '-', '_', '(', ')']).filter(|word| !word.is_empty()).collect();
    let wanted: Vec<&str> = pattern.split(' ').collect();
    words
        .windows(wanted.len())
        .any(|window| wanted.iter().zip(window).all(|(wanted, word)| text::matches(wanted, word)))
}

#[derive(Deserialize)]
pub struct Jetson {
    pub capabilities: Vec<u32>,
    pub joins_from: Version,
    pub renamed: [u32; 2],
    #[serde(rename = "source")]
    _source: Source,
}

#[cfg(test)]
mod tests {
    use crate::knowledge::{Version, cuda};

    #[test]
    fn no_pattern_of_a_model_loses_to_one_of_another_capability() {
        for (capability, patterns) in &cuda().gpu.models {
            for pattern in patterns {
                assert_eq!(cuda().gpu.capability(pattern), capability.parse().ok(), "{pattern}");
            }
        }
    }

    #[test]
    fn a_floor_is_that_of_the_release_or_of_its_major_and_none_beyond_the_table() {
        let floor = |release| cuda().toolkit.least_driver(&Version::parse(release).unwrap()).map(Version::to_string);
        let floors = ["10.2.89", "11.0.221", "11.1.74", "12.9", "13.5"].map(|release| floor(release).unwrap());
        assert_eq!(floors, ["440.33", "450.36.06", "450.80.02", "525.60.13", "580"]);
        assert_eq!([floor("8.0"), floor("14.0")], [None, None]);
    }

    #[test]
    fn later_ptx_needs_a_later_driver() {
        let mut rows: Vec<_> = cuda().toolkit.ptx.iter().map(|(ptx, driver)| (Version::parse(ptx), driver)).collect();
        rows.sort();
        assert!(rows.is_sorted_by(|a, b| a.1 < b.1));
    }
}
