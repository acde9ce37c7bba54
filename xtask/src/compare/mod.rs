//! `cargo xtask compare`: each comparison holds abilint against something that really runs, and fails on a disagreement
//! that it does not list with its reason.

pub mod auditors;
mod bindings;
mod checkout;
mod cures;
mod docker;
mod fatbin;
mod libtorch;
mod parity;
mod projects;
mod reproducers;

use std::path::Path;

use anyhow::Result;

use crate::{corpus, process};

#[derive(clap::Subcommand)]
pub enum Comparison {
    /// Build real environments, and judge the verdict on each
    Corpus(corpus::Args),
    /// Run the reproducers and the verified fixes of the built corpus, and test --log on its crashes
    Reproducers(corpus::Selection),
    /// Apply the first fix, or else `abilint fix`, to a copy of each broken case; needs root
    Cures(corpus::Selection),
    /// Check that each error of `--import PACKAGE` is in the default verdict too, for the built corpus
    Parity(corpus::Selection),
    /// `abilint trace --bindings` beside LD_DEBUG=bindings
    Bindings(bindings::Args),
    /// The GPU code that `abilint cuda` lists beside that of cuobjdump
    Fatbin(fatbin::Args),
    /// Run the printed fixes and `abilint fix` with uv, Poetry, PDM, pixi, micromamba and conda
    Installers { names: Vec<String> },
    /// Import ctypes and cffi wrappers in a slim root; needs root
    Wrappers,
    /// Import deliberately mismatched Cython packages
    CythonPairs,
    /// Use popular packages after each one that loads something globally
    GlobalPairs,
    /// Build a CMake project with libtorch, plant mistakes, and apply the printed fixes
    Libtorch(libtorch::Args),
    /// Trees of C and C++ programs beside `ldd -r`
    Programs {
        /// The trees [default: the system's programs, a JDK and three conda-forge prefixes]
        trees: Vec<String>,
    },
    /// Start a real kernel, an activated conda environment and an image as its user; needs root
    Launches,
    /// --on and `needs` beside real Debian roots and the roots of the built corpus; needs root
    Systems,
    /// Run the recipes of docs/docker.md with buildah; needs root
    Docker(docker::Args),
    /// Build real projects with each back end, plant mistakes, and commit through pre-commit
    Projects(projects::Args),
    /// The verdicts on popular wheels beside auditwheel's and abi3audit's
    Auditors,
}

pub fn run(abilint: &Path, comparison: Comparison) -> Result<()> {
    match comparison {
        Comparison::Corpus(args) => corpus::run(abilint, &args),
        Comparison::Reproducers(selection) => reproducers::run(abilint, &selection),
        Comparison::Cures(selection) => cures::run(abilint, &selection),
        Comparison::Parity(selection) => parity::run(abilint, &selection),
        Comparison::Bindings(args) => bindings::run(abilint, &args),
        Comparison::Fatbin(args) => fatbin::run(abilint, &args),
        Comparison::Installers { names } => script(abilint, "installers.py", &names),
        Comparison::Wrappers => script(abilint, "wrappers/wrappers.py", &[]),
        Comparison::CythonPairs => script(abilint, "cython_pairs.py", &[]),
        Comparison::GlobalPairs => script(abilint, "pairs/pairs.py", &[]),
        Comparison::Libtorch(args) => libtorch::run(abilint, &args),
        Comparison::Programs { trees } => script(abilint, "programs.py", &trees),
        Comparison::Launches => script(abilint, "launches.py", &[]),
        Comparison::Systems => script(abilint, "systems.py", &[]),
        Comparison::Docker(args) => docker::run(abilint, &args),
        Comparison::Projects(args) => projects::run(abilint, &args),
        Comparison::Auditors => auditors::run(abilint),
    }
}

/// Runs a comparison that is written in Python.
fn script(abilint: &Path, script: &str, names: &[String]) -> Result<()> {
    let mut command = process::without_loader_variables("python3");
    command.arg(crate::repository().join("testdata/survey").join(script)).arg("--check").arg(abilint);
    process::run(command.args(names))
}
