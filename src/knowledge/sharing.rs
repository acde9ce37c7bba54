//! The types of `registries.toml` and `copies.toml`. Those files explain the fields.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Anchored, BuildError, Input, MatchKind, StartKind};
use semver::VersionReq;
use serde::Deserialize;

use super::{Source, Version};
use crate::text;

#[derive(Deserialize)]
pub struct Registries {
    #[serde(rename = "registry")]
    pub registries: Vec<Registry>,
    #[serde(rename = "pair")]
    pub pairs: Vec<KnownPair>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub name: String,
    pub noun: String,
    /// Why files cannot show that a key is registered. Without a doubt, a repeated key ends the process.
    pub doubt: Option<String>,
    pub symptom: String,
    pub advice: String,
    pub symptom_of_absence: Option<String>,
    pub table: Table,
    pub keys: KeySource,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
#[serde(tag = "by", rename_all = "lowercase", deny_unknown_fields)]
pub enum Table {
    Id { imports: Vec<String>, sign: String, patterns: Vec<String> },
    Symbol { entries: Vec<String> },
}

#[derive(Deserialize)]
#[serde(tag = "from", rename_all = "lowercase", deny_unknown_fields)]
pub enum KeySource {
    Types(Types),
    Descriptors { sections: Vec<String>, except: String },
    Variables(Variables),
    Copy,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Types {
    pub except: Vec<String>,
    pub marker: Option<String>,
    pub symtab: Option<BindingNames>,
}

#[derive(Deserialize)]
pub struct BindingNames {
    pub scope: String,
    pub bound: [String; 2],
    pub local: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variables {
    pub prefixes: Vec<String>,
    pub within: Option<String>,
    #[serde(default)]
    pub companions: Vec<String>,
    #[serde(default)]
    pub spares_holder: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownPair {
    pub registry: String,
    pub first: Releases,
    pub second: Releases,
    pub fails: bool,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Releases {
    distribution: String,
    #[serde(default)]
    versions: VersionReq,
}

impl Releases {
    pub fn holds(&self, name: &str, version: Option<&Version>) -> bool {
        text::matches(&self.distribution, name) && version.is_some_and(|version| version.is_in(&self.versions))
    }
}

#[derive(Deserialize)]
pub struct Copies {
    pub suites: Suites,
    pub tolerated: Tolerated,
    pub allocator: Allocator,
    libraries: Libraries,
}

#[derive(Deserialize)]
pub struct Suites {
    pub names: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Copies {
    /// The well-known library that a symbol belongs to.
    pub fn library_of(&self, symbol: &[u8]) -> Option<&str> {
        let Owners { prefixes, libraries } = &self.libraries.prefixes;
        Some(&libraries[prefixes.first_of(symbol)?])
    }

    pub fn identity(&self, library: &str) -> Option<&Identity> {
        self.libraries.identities.get(library)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub files: Vec<String>,
    #[serde(default)]
    pub marks: Vec<String>,
}

#[derive(Deserialize)]
pub struct Tolerated {
    files: Vec<String>,
    prefixes: Prefixes,
    suffixes: Vec<String>,
    #[serde(rename = "source")]
    _source: Source,
}

impl Tolerated {
    pub fn has_file(&self, name: &str) -> bool {
        self.files.contains(&text::family_name(name))
    }

    pub fn has_symbol(&self, name: &[u8]) -> bool {
        let is_mangled = name.starts_with(b"_Z");
        self.prefixes.first_of(name).is_some()
            || (!is_mangled && self.suffixes.iter().any(|suffix| name.ends_with(suffix.as_bytes())))
    }
}

#[derive(Deserialize)]
pub struct Allocator {
    pub new: String,
    pub runtime: String,
    pub malloc: String,
    pub operators: BTreeMap<String, Vec<String>>,
    pub forwards: BTreeMap<String, String>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
struct Libraries {
    prefixes: Owners,
    identities: BTreeMap<String, Identity>,
    #[serde(rename = "source")]
    _source: Source,
}

/// The starts of names. A large library has a hundred thousand names to try.
#[derive(Deserialize)]
#[serde(try_from = "Vec<String>")]
struct Prefixes(AhoCorasick);

impl Prefixes {
    /// The place of the first that a name starts with.
    fn first_of(&self, name: &[u8]) -> Option<usize> {
        Some(self.0.find(Input::new(name).anchored(Anchored::Yes))?.pattern().as_usize())
    }
}

impl TryFrom<Vec<String>> for Prefixes {
    type Error = BuildError;

    fn try_from(prefixes: Vec<String>) -> Result<Self, BuildError> {
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::ContiguousNFA)).start_kind(StartKind::Anchored).prefilter(false);
        builder.match_kind(MatchKind::LeftmostFirst).build(prefixes).map(Self)
    }
}

/// Prefixes, and the library of each.
#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, Vec<String>>")]
struct Owners {
    prefixes: Prefixes,
    libraries: Vec<String>,
}

impl TryFrom<BTreeMap<String, Vec<String>>> for Owners {
    type Error = BuildError;

    fn try_from(table: BTreeMap<String, Vec<String>>) -> Result<Self, BuildError> {
        let rows = table.into_iter().flat_map(|(library, all)| all.into_iter().map(move |one| (one, library.clone())));
        let (prefixes, libraries): (Vec<String>, _) = rows.unzip();
        Ok(Self { prefixes: prefixes.try_into()?, libraries })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_known_library_has_an_identity_whose_marks_are_its_own_names() {
        let copies = crate::knowledge::copies();
        for library in &copies.libraries.prefixes.libraries {
            for mark in &copies.identity(library).unwrap().marks {
                assert_eq!(copies.library_of(mark.as_bytes()), Some(library.as_str()));
            }
        }
    }

    #[test]
    fn a_prefix_counts_only_at_the_start_of_a_name() {
        let prefixes = super::Prefixes::try_from(["_ZN4absl", "png_", "N4"].map(str::to_owned).to_vec()).unwrap();
        let places = ["png_read", "_ZN4absl3Foo", "my_png_read", "_ZN4mine", "png", ""];
        assert_eq!(places.map(|name| prefixes.first_of(name.as_bytes())), [Some(1), Some(0), None, None, None, None]);
    }
}
