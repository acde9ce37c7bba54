//! The types of `cxx.toml`, `python.toml` and `system.toml`. Those files explain the fields.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Source, Version};

#[derive(Deserialize)]
pub struct Cxx {
    pub runtime: Runtime,
    pub regex: Regex,
    #[serde(rename = "family")]
    pub families: Vec<StatefulFamily>,
    pub openmp: OpenMp,
    pub gcc: Gcc,
}

#[derive(Deserialize)]
pub struct Runtime {
    pub soname: String,
    pub libraries: Vec<String>,
    pub marker: String,
    pub merged_id: String,
    pub private_id: String,
    pub dual_abi_id: String,
    pub self_starting: String,
    pub starters: Vec<String>,
    pub classic_locale: String,
    pub facet: String,
    pub facet_lookup: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Regex {
    pub scanner: Vec<String>,
    pub internals: Vec<String>,
    pub last_suspect_gcc: u32,
    pub new_abi: StringAbi,
    pub old_abi: StringAbi,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct StringAbi {
    pub symbols: Vec<String>,
    pub spelling: String,
    pub compiler: String,
}

#[derive(Deserialize)]
pub struct StatefulFamily {
    pub name: String,
    pub captured: String,
    pub used: Vec<String>,
    pub harm: String,
    pub symptom: String,
    pub probe: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct OpenMp {
    pub marker: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Gcc {
    pub releases: BTreeMap<String, Version>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Python {
    pub numpy: NumPy,
    pub notebook: Notebook,
    #[serde(rename = "holder")]
    pub holders: Vec<Holder>,
    built_in: BuiltIn,
    standard_extensions: BuiltIn,
    pub(super) model_aliases: BTreeMap<String, String>,
    #[serde(rename = "stand_in")]
    stand_ins: Vec<StandIn>,
    main_modules: MainModules,
    other_systems: OtherSystems,
}

impl Python {
    /// Whether an interpreter may have a module without a file.
    pub fn is_built_in(&self, module: &str) -> bool {
        self.built_in.modules.split_whitespace().any(|known| known == module)
    }

    /// Whether a module of the standard library is an extension that a build of Python may lack.
    pub fn is_standard_extension(&self, module: &str) -> bool {
        self.standard_extensions.modules.split_whitespace().any(|known| known == module)
    }

    /// The model and the function in it that stand for a function whose source is not followed.
    pub fn stand_in(&self, function: &str) -> Option<(&str, &str)> {
        let stand_in =
            self.stand_ins.iter().find(|stand_in| stand_in.functions.iter().any(|known| known == function))?;
        stand_in.model.rsplit_once('.')
    }

    /// Whether a name that code opens may be that of a library for Linux.
    pub fn is_linux_library(&self, name: &str) -> bool {
        name.contains(".so") && !self.other_systems.patterns.iter().any(|pattern| crate::text::matches(pattern, name))
    }

    pub fn is_main(&self, module: &str) -> bool {
        self.main_modules.modules.iter().any(|main| main == module)
    }
}

#[derive(Deserialize)]
struct BuiltIn {
    modules: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
struct StandIn {
    functions: Vec<String>,
    model: String,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
struct OtherSystems {
    patterns: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
struct MainModules {
    modules: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Holder {
    pub package: String,
    libraries: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Holder {
    pub fn holds(&self, soname: &str) -> bool {
        self.libraries.iter().any(|name| name == soname)
    }
}

#[derive(Deserialize)]
pub struct NumPy {
    pub package: String,
    pub first_new_major: u64,
    pub built_with: Vec<Vec<String>>,
    pub built_with_new: String,
    pub needs_symbol: String,
    pub fetched_at_import: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct Notebook {
    pub kernel_imports: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct SystemPackages {
    library: Vec<SystemLibrary>,
    base: Base,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
struct Base {
    names: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
pub struct SystemLibrary {
    names: Vec<String>,
    pub debian: String,
    pub fedora: Option<String>,
    pub alpine: Option<String>,
    pub conda: Option<String>,
}

impl SystemLibrary {
    /// The SONAME that one of the names for which it answers stands for.
    pub fn soname(&self, name: &str) -> &str {
        let is_it = |soname: &&String| soname.starts_with(name) && soname.contains(".so.");
        let exact = || self.names.iter().find(|soname| *soname == name && !soname.ends_with(".so"));
        exact().or(self.names.iter().find(is_it)).or(self.names.first()).map_or("", String::as_str)
    }
}

impl SystemPackages {
    /// Whether a wheel may expect a library of every system, so that no other wheel brings it.
    pub fn is_base(&self, soname: &str) -> bool {
        self.base.names.iter().any(|name| name == soname)
    }

    /// `name` is a SONAME, or one without its version.
    pub fn holding(&self, name: &str) -> Option<&SystemLibrary> {
        let find =
            |is_it: &dyn Fn(&String) -> bool| self.library.iter().find(|library| library.names.iter().any(is_it));
        let is_release = |soname: &String| soname.strip_prefix(name).is_some_and(|version| version.starts_with('.'));
        find(&|soname| soname == name).or_else(|| name.ends_with(".so").then(|| find(&is_release)).flatten())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_library_is_found_with_its_version_or_with_none() {
        let debian = |name| crate::knowledge::system().holding(name).map(|library| library.debian.as_str());
        assert_eq!([debian("libmagic.so.1"), debian("libmagic.so")], [Some("libmagic1"); 2]);
        assert_eq!([debian("libmagic.so.2"), debian("libmagic"), debian("libpcap.so.0")], [None; 3]);
        assert_eq!(debian("libsox.so"), Some("libsox-dev"));
    }
}
