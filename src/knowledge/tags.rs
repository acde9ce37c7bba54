//! What the tags of a wheel allow: the types of `policies.toml` and `stable_abi.toml`, and of `glibc.toml`.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::{Source, Version};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum PolicyFamily {
    Manylinux,
    Musllinux,
}

#[derive(Deserialize)]
pub struct Policies {
    policy: Vec<Policy>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Policy {
    family: PolicyFamily,
    release: Version,
    #[serde(default)]
    aliases: Vec<String>,
    #[serde(default)]
    libraries: Words,
    #[serde(default)]
    versions: BTreeMap<String, Words>,
    #[serde(default)]
    last_banned: BTreeMap<String, Words>,
}

#[derive(Default, Deserialize)]
#[serde(from = "String")]
struct Words(FxHashSet<String>);

impl From<String> for Words {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(str::to_owned).collect())
    }
}

/// The oldest release of a family's tags that allows something.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Allowed {
    From(Version),
    /// No policy so far allows it.
    Never,
}

impl Policies {
    /// The family and the release of a platform tag without its architecture, such as `manylinux2014`.
    pub fn named(&self, name: &str) -> Option<(PolicyFamily, Version)> {
        if let Some(policy) = self.policy.iter().find(|policy| policy.aliases.iter().any(|alias| alias == name)) {
            return Some((policy.family, policy.release.clone()));
        }
        let (family, number) = match name.split_once('_')? {
            ("manylinux", number) => (PolicyFamily::Manylinux, number),
            ("musllinux", number) => (PolicyFamily::Musllinux, number),
            _ => return None,
        };
        Some((family, Version::parse(&number.replace('_', "."))?))
    }

    /// The release whose policy a tag is held to. A tag between two policies gets the laxer.
    pub fn governing(&self, family: PolicyFamily, release: &Version) -> Option<&Version> {
        self.of(family).map(|policy| &policy.release).find(|own| *own >= release)
    }

    pub fn releases(&self, family: PolicyFamily) -> impl Iterator<Item = &Version> {
        self.of(family).map(|policy| &policy.release)
    }

    pub fn library(&self, family: PolicyFamily, name: &str) -> Allowed {
        Self::first(self.of(family).find(|policy| policy.libraries.0.contains(name)))
    }

    /// `None` for a version of a series that the policies leave alone, such as `OPENSSL_3.0.0`.
    pub fn version(&self, family: PolicyFamily, architecture: &str, name: &str) -> Option<Allowed> {
        let lists = || self.of(family).filter_map(|policy| Some((policy, &policy.versions.get(architecture)?.0)));
        let series = &name[..=name.find('_')?];
        let is_governed = lists().flat_map(|(_, names)| names).any(|other| other.starts_with(series));
        is_governed.then(|| Self::first(lists().find(|(_, names)| names.contains(name)).map(|(policy, _)| policy)))
    }

    /// The symbols of a library that some of the systems of a release lack.
    pub fn banned(&self, family: PolicyFamily, release: &Version, library: &str) -> Vec<&str> {
        let lists = self.of(family).filter(|policy| policy.release >= *release);
        let lists = lists.filter_map(|policy| policy.last_banned.get(library));
        lists.flat_map(|words| &words.0).map(String::as_str).collect()
    }

    fn of(&self, family: PolicyFamily) -> impl Iterator<Item = &Policy> {
        self.policy.iter().filter(move |policy| policy.family == family)
    }

    fn first(policy: Option<&Policy>) -> Allowed {
        policy.map_or(Allowed::Never, |policy| Allowed::From(policy.release.clone()))
    }
}

#[derive(Deserialize)]
pub struct StableAbi {
    added: FxHashMap<String, Words>,
    #[serde(rename = "source")]
    _source: Source,
}

impl StableAbi {
    /// The release of Python that added a symbol to the stable ABI.
    pub fn added(&self, symbol: &str) -> Option<Version> {
        self.added.iter().find(|(_, names)| names.0.contains(symbol)).and_then(|(release, _)| Version::parse(release))
    }
}

#[derive(Deserialize)]
pub struct Glibc {
    markers: BTreeMap<String, Version>,
    libraries: Vec<String>,
    pub parts: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Glibc {
    /// Whether a library is a part of the C library, with any version or none.
    pub fn holds(&self, library: &str) -> bool {
        self.libraries.iter().any(|pattern| crate::text::matches(pattern, library))
    }

    /// The oldest release that defines a version.
    pub fn release(&self, version: &str) -> Option<Version> {
        self.markers.get(version).cloned().or_else(|| Version::parse(version.strip_prefix("GLIBC_")?))
    }
}

#[cfg(test)]
mod tests {
    use super::PolicyFamily::{Manylinux, Musllinux};
    use super::*;
    use crate::knowledge::{policies, stable_abi};

    fn version(text: &str) -> Version {
        Version::parse(text).unwrap()
    }

    /// The expected values are those of PEP 599.
    #[test]
    fn manylinux2014_ends_where_its_pep_says() {
        let (family, release) = policies().named("manylinux2014").unwrap();
        assert_eq!((family, &release), (Manylinux, &version("2.17")));
        let allows = |name| policies().version(family, "x86_64", name).unwrap() <= Allowed::From(release.clone());
        assert_eq!(["CXXABI_1.3.7", "GLIBCXX_3.4.19", "GCC_4.8.0", "CXXABI_TM_1"].map(allows), [true; 4]);
        assert_eq!(["CXXABI_1.3.8", "GLIBCXX_3.4.20", "GCC_7.0.0", "GLIBC_PRIVATE"].map(allows), [false; 4]);
        assert_eq!(policies().version(family, "x86_64", "OPENSSL_3.0.0"), None);
    }

    #[test]
    fn a_tag_between_policies_gets_the_laxer_and_one_beyond_them_gets_none() {
        assert_eq!(policies().governing(Manylinux, &version("2.30")), Some(&version("2.31")));
        assert_eq!(policies().governing(Manylinux, &version("2.99")), None);
        assert_eq!(policies().library(Musllinux, "libstdc++.so.6"), Allowed::Never);
    }

    #[test]
    fn the_stable_abi_has_functions_and_variables_and_nothing_of_windows() {
        let added = ["PyType_GetName", "PyExc_TypeError", "PyUnicode_New", "PyErr_SetFromWindowsErr"]
            .map(|symbol| stable_abi().added(symbol));
        assert_eq!(added, [Some(version("3.11")), Some(version("3.2")), None, None]);
    }
}
