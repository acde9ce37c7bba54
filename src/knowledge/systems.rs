//! Systems by name: the types of `systems.toml` and `apt.toml`, and the manylinux policies as systems.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::tags::{Allowed, PolicyFamily};
use super::{Source, Version};
use crate::text;

const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];

#[derive(Deserialize)]
pub struct Systems {
    system: Vec<Measured>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
#[serde(deny_unknown_fields)]
struct Measured {
    name: String,
    code_name: Option<String>,
    manager: String,
    versions: BTreeMap<String, String>,
}

/// A system of which only the symbol versions are known: a release of a distribution, or the oldest that a tag allows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Release {
    pub name: String,
    pub glibc: Version,
    measured: Option<&'static Measured>,
}

impl Release {
    /// `debian:13`, `debian:trixie-slim`, `manylinux_2_28` or `manylinux2014_x86_64`.
    pub fn named(name: &str) -> Option<Self> {
        let plain = name.trim_end_matches("-slim").trim_end_matches("-minimal");
        let is_named = |system: &&Measured| {
            let (family, _) = system.name.split_once(':').unwrap_or_default();
            system.name == plain || system.code_name.as_ref().is_some_and(|code| format!("{family}:{code}") == plain)
        };
        if let Some(system) = super::systems().system.iter().find(is_named) {
            return Self::of(system);
        }
        let tag = ARCHITECTURES.iter().find_map(|own| name.strip_suffix(own)?.strip_suffix('_')).unwrap_or(name);
        let (family, glibc) = super::policies().named(tag)?;
        let is_glibc = family == PolicyFamily::Manylinux && glibc.major() == 2 && glibc.numbers().len() == 2;
        is_glibc.then(|| Self::manylinux(glibc))
    }

    pub fn manylinux(glibc: Version) -> Self {
        Self { name: format!("manylinux_{}_{}", glibc.major(), glibc.minor()), glibc, measured: None }
    }

    /// Each family's releases in the order of their age.
    pub fn all() -> impl Iterator<Item = Self> {
        let tags = super::policies().releases(PolicyFamily::Manylinux).cloned().map(Self::manylinux);
        super::systems().system.iter().filter_map(Self::of).chain(tags)
    }

    fn of(system: &'static Measured) -> Option<Self> {
        let glibc = Version::parse(system.versions.values().next()?.split(' ').next()?.strip_prefix("GLIBC_")?)?;
        Some(Self { name: system.name.clone(), glibc, measured: Some(system) })
    }

    pub fn family(&self) -> &str {
        self.name.split([':', '_']).next().unwrap_or_default()
    }

    /// The program that installs its packages. A tag has none.
    pub fn manager(&self) -> Option<&'static str> {
        self.measured.map(|system| system.manager.as_str())
    }

    /// Whether it is known not to define a symbol version, such as `GLIBCXX_3.4.30`.
    pub fn lacks(&self, architecture: &str, version: &str) -> bool {
        let Some(system) = self.measured else {
            return match super::glibc().release(version) {
                Some(release) => release.release() > self.glibc.release(),
                None => {
                    let policies = super::policies();
                    let limit = policies.governing(PolicyFamily::Manylinux, &self.glibc).cloned().map(Allowed::From);
                    let needed = policies.version(PolicyFamily::Manylinux, architecture, version);
                    limit.zip(needed).is_some_and(|(limit, needed)| needed > limit)
                }
            };
        };
        let Some(known) = system.versions.get(architecture) else { return false };
        match version.split_once('_') {
            _ if known.split(' ').any(|own| own == version) => false,
            Some(("GLIBC", marker)) if marker.starts_with("ABI_") => {
                super::glibc().release(version).is_some_and(|first| first > self.glibc)
            }
            Some((series, number)) => {
                let newest =
                    known.split(' ').find_map(|own| Version::parse(own.strip_prefix(series)?.strip_prefix('_')?));
                newest.zip(Version::parse(number)).is_some_and(|(newest, needed)| needed > newest)
            }
            None => false,
        }
    }

    /// The names that are most like one that is not known: those of its family, or of the one that was probably meant.
    pub fn nearest(name: &str) -> Vec<String> {
        let all: Vec<Self> = Self::all().collect();
        let families = text::distinct(all.iter().map(Self::family));
        let word =
            name.split([':', '_', '-']).next().unwrap_or_default().trim_end_matches(|last: char| last.is_ascii_digit());
        let is_begun = |family: &&str| word.len() > 2 && family.starts_with(word);
        match families.iter().copied().find(is_begun).or_else(|| text::nearest(word, families.iter().copied())) {
            Some(family) => all.iter().filter(|one| one.family() == family).map(|one| one.name.clone()).collect(),
            None => families
                .iter()
                .filter_map(|&family| Some(all.iter().rfind(|one| one.family() == family)?.name.clone()))
                .collect(),
        }
    }
}

#[derive(Deserialize)]
pub struct Apt {
    release: BTreeMap<String, Differences>,
    #[serde(rename = "source")]
    _source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Differences {
    #[serde(default)]
    renamed: BTreeMap<String, String>,
    #[serde(default)]
    succeeded: BTreeMap<String, String>,
    absent: Vec<String>,
}

impl Apt {
    /// The package that holds a library in a release such as `debian:13`. One that is not listed is taken to be like the
    /// newest of its family that is no newer, or else like Debian 12.
    pub fn package(&self, release: Option<&str>, library: &str) -> Option<&str> {
        let row = super::system().holding(library)?;
        let split = |name: &str| {
            name.split_once(':').and_then(|(family, number)| Some((family.to_owned(), Version::parse(number)?)))
        };
        let wanted = release.and_then(split);
        let earlier = self.release.iter().filter_map(|(name, differences)| Some((split(name)?, differences)));
        let earlier =
            earlier.filter(|(own, _)| wanted.as_ref().is_some_and(|wanted| own.0 == wanted.0 && own.1 <= wanted.1));
        let Some((_, differences)) = earlier.max_by(|a, b| a.0.cmp(&b.0)) else { return Some(&row.debian) };
        let soname = row.soname(library);
        match (differences.renamed.get(soname), differences.succeeded.get(soname)) {
            (Some(package), _) => Some(package),
            // Code that asks for no version takes any.
            (_, Some(package)) => (!library.contains(".so.")).then_some(package.as_str()),
            _ => (!differences.absent.iter().any(|absent| absent == soname)).then_some(row.debian.as_str()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Release;

    #[test]
    fn a_release_lacks_what_is_above_its_newest_version_of_a_series() {
        let lacks = |name, version| Release::named(name).unwrap().lacks("x86_64", version);
        assert_eq!(["GLIBC_2.31", "GLIBC_2.32"].map(|version| lacks("ubuntu:focal", version)), [false, true]);
        assert_eq!(["GLIBCXX_3.4.9", "GLIBCXX_3.4.31"].map(|version| lacks("debian:12-slim", version)), [false, true]);
        assert_eq!(["debian:11", "debian:12"].map(|name| lacks(name, "GLIBC_ABI_DT_RELR")), [true, false]);
        assert_eq!(
            ["GLIBCXX_3.4.19", "GLIBCXX_3.4.20"].map(|version| lacks("manylinux2014_x86_64", version)),
            [false, true]
        );
        assert_eq!(["CXXABI_TM_1", "OPENSSL_3.0.0"].map(|version| lacks("rockylinux:8", version)), [false; 2]);
    }

    #[test]
    fn a_package_has_the_name_that_its_release_gives_it() {
        let package = |release, library| crate::knowledge::apt().package(Some(release), library);
        assert_eq!(
            ["debian:12", "ubuntu:24.04"].map(|one| package(one, "libasound.so.2")),
            [Some("libasound2"), Some("libasound2t64")]
        );
        assert_eq!(package("debian:11", "libssl.so.3"), None);
        assert_eq!(package("debian:11", "libssl.so"), Some("libssl1.1"));
    }
}
