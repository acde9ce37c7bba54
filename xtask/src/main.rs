//! The project's automation: `cargo xtask COMMAND`.
//!
//! Every comparison drives the abilint binary from outside and shares no code with it.

mod abilint;
mod auditors;
mod bench;
mod bindings;
mod checkout;
mod ci;
mod corpus;
mod cures;
mod demo;
mod docker;
mod fatbin;
mod image;
mod imports;
mod libtorch;
mod parity;
mod process;
mod projects;
mod reproducers;
mod tables;
mod venv;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// The automation of abilint
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Cli {
    #[command(flatten)]
    abilint: abilint::Source,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Build a tiny broken environment in target/demo, and lint it
    Demo,
    /// Run what CI runs: the tests, the formatters and linters, the demo and the oracles
    Ci,
    /// Build real environments, and judge abilint's verdict on each
    Corpus(corpus::Args),
    /// Install popular packages, import each one, and compare with abilint
    Survey {
        /// Environments of testdata/survey [default: all]
        names: Vec<String>,
    },
    /// Import ctypes and cffi wrappers in a slim root, and compare with abilint; needs root
    Wrappers,
    /// Import deliberately mismatched Cython packages, and compare with abilint
    CythonPairs,
    /// Use popular packages after each one that loads something globally, and compare with abilint
    GlobalPairs,
    /// Run the reproducers and the verified fixes of the built corpus, and test --log on its crashes
    Reproducers(corpus::Selection),
    /// Run the first fix of each broken case in a copy, and repeat its probe; needs root and the network
    Cures(corpus::Selection),
    /// Check that each error of `--import PACKAGE` is in the default verdict too, for the built corpus
    Parity(corpus::Selection),
    /// Compare the files that the evaluator says an import loads with those that it really loads
    Imports(imports::Args),
    /// Compare `abilint trace --bindings` with LD_DEBUG=bindings
    Bindings(bindings::Args),
    /// Compare the GPU code that `abilint cuda` lists with cuobjdump
    Fatbin(fatbin::Args),
    /// Compare the findings in an image of each root of the built corpus with those in its folder
    Images(corpus::Selection),
    /// Run the recipes of docs/docker.md with buildah; needs root and the network
    Docker(docker::Args),
    /// Build real projects with each back end, plant mistakes, and commit through pre-commit
    Projects(projects::Args),
    /// Build a CMake project with libtorch, plant mistakes, and apply the printed fixes
    Libtorch(libtorch::Args),
    /// Compare the verdicts on trees of C and C++ programs with `ldd -r`
    Programs {
        /// The trees [default: the system's programs, a JDK and three conda-forge prefixes]
        trees: Vec<String>,
    },
    /// Start a real kernel, an activated conda environment and an image as its user, and compare; needs root
    Launches,
    /// Compare --on and `needs` with real Debian roots and the roots of the built corpus; needs root and the network
    Systems,
    /// Compare the verdicts on popular wheels with auditwheel's and abi3audit's, and time all three
    Auditors,
    /// Write the tables of rules/ that follow auditwheel and CPython
    Tables(tables::Args),
    /// Time abilint beside other tools, and on generated environments of two sizes
    Bench(bench::Args),
    /// Walk a folder and read the loader's tables of its libraries, for `bench` to time
    #[command(hide = true)]
    Floor { folder: PathBuf },
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { abilint, task }: Cli) -> Result<()> {
    match task {
        Task::Demo => demo::run(&abilint.unoptimised()?),
        Task::Ci => ci::run(&abilint),
        Task::Bench(args) => bench::run(&abilint.shipped()?, &args),
        Task::Projects(args) => projects::run(&abilint.optimised()?, &args),
        Task::Libtorch(args) => libtorch::run(&abilint.optimised()?, &args),
        Task::Programs { trees } => survey(&abilint.optimised()?, "programs.py", &trees),
        Task::Launches => survey(&abilint.optimised()?, "launches.py", &[]),
        Task::Systems => survey(&abilint.optimised()?, "systems.py", &[]),
        Task::Auditors => auditors::run(&abilint.shipped()?),
        Task::Tables(args) => tables::run(&args),
        Task::Floor { folder } => bench::floor::run(&folder),
        Task::Corpus(args) => corpus::run(&abilint.optimised()?, &args),
        Task::Survey { names } => survey(&abilint.optimised()?, "survey.py", &names),
        Task::Wrappers => survey(&abilint.optimised()?, "wrappers/wrappers.py", &[]),
        Task::CythonPairs => survey(&abilint.optimised()?, "cython_pairs.py", &[]),
        Task::GlobalPairs => survey(&abilint.optimised()?, "pairs/pairs.py", &[]),
        Task::Reproducers(args) => reproducers::run(&abilint.optimised()?, &args),
        Task::Cures(args) => cures::run(&abilint.optimised()?, &args),
        Task::Parity(args) => parity::run(&abilint.optimised()?, &args),
        Task::Imports(args) => imports::run(&abilint.optimised()?, &args),
        Task::Bindings(args) => bindings::run(&abilint.optimised()?, &args),
        Task::Images(args) => image::run(&abilint.optimised()?, &args),
        Task::Docker(args) => docker::run(&abilint.optimised()?, &args),
        Task::Fatbin(args) => fatbin::run(&abilint.optimised()?, &args),
    }
}

/// Runs a script of `testdata/survey`.
fn survey(abilint: &Path, script: &str, names: &[String]) -> Result<()> {
    let mut command = process::without_loader_variables("python3");
    command.arg(repository().join("testdata/survey").join(script)).arg("--check").arg(abilint);
    process::run(command.args(names))
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}
