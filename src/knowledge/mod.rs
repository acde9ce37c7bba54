//! The facts in `rules/`, typed. They are embedded in the binary, and each file is parsed on first use.

mod builds;
mod capi;
mod cuda;
mod frameworks;
mod launch;
mod models;
mod programs;
mod releases;
mod runtimes;
mod sharing;
mod systems;
mod tags;
mod version;

use std::sync::LazyLock;

use serde::Deserialize;

pub use builds::{BuildSystem, Builds};
pub use capi::{CApi, SharedLibrary, VersionedApi};
pub use cuda::{Constant, Cuda, Family};
pub use frameworks::{Companion, Deferred, Demand, Framework, Frameworks, Recipe, RecipeStep, Role, Stated};
#[cfg(test)]
pub use models::MODELS;
pub use models::model;
pub use programs::{Programs, Sdk};
pub use releases::{Catalog, Series};
pub use runtimes::{Cxx, Python, Runtime, StatefulFamily, StringAbi, SystemPackages};
pub use sharing::{Copies, KeySource, Registries, Registry, Releases, Table, Types, Variables};
pub use systems::Release;
pub use tags::{Allowed, Glibc, Policies, PolicyFamily, StableAbi};
pub use version::Version;

/// Where a fact comes from. It is there for readers of `rules/`, and loading fails without it.
#[derive(Deserialize)]
struct Source(#[expect(dead_code, reason = "required, but only people read it")] String);

macro_rules! embedded {
    ($($name:ident: $kind:ty = $file:literal;)*) => {
        $(pub fn $name() -> &'static $kind {
            static FACTS: LazyLock<$kind> = LazyLock::new(|| {
                toml::from_str(include_str!(concat!("../../rules/", $file))).expect("a test parses every embedded file")
            });
            &FACTS
        })*

        #[test]
        fn every_embedded_file_parses() {
            $(assert_eq!(toml::from_str::<$kind>(include_str!(concat!("../../rules/", $file))).err(), None);)*
        }
    };
}

embedded! {
    apt: systems::Apt = "apt.toml";
    builds: Builds = "builds.toml";
    capi: CApi = "capi.toml";
    copies: Copies = "copies.toml";
    cuda: Cuda = "cuda.toml";
    cxx: Cxx = "cxx.toml";
    frameworks: Frameworks = "frameworks.toml";
    glibc: Glibc = "glibc.toml";
    launch: launch::Launching = "launch.toml";
    policies: Policies = "policies.toml";
    programs: Programs = "programs.toml";
    python: Python = "python.toml";
    registries: Registries = "registries.toml";
    releases: Catalog = "releases.toml";
    stable_abi: StableAbi = "stable_abi.toml";
    system: SystemPackages = "system.toml";
    systems: systems::Systems = "systems.toml";
}

/// Whether a library is one of the C and C++ runtimes, which the name of a system says all about.
pub fn is_runtime(library: &str) -> bool {
    glibc().holds(library) || cxx().runtime.libraries.iter().any(|own| own == library)
}

/// Parses the files that every check needs. An idle thread can do that while the target is being recognised.
pub fn parse_common() {
    let _ = (python(), frameworks(), cxx(), cuda(), copies(), registries(), capi());
}
