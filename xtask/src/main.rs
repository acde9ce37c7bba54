//! The project's automation: `cargo xtask COMMAND`.
//!
//! Every comparison drives the abilint binary from outside and shares no code with it.

mod abilint;
mod bench;
mod ci;
mod compare;
mod corpus;
mod demo;
mod process;
mod tables;
mod test;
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
    /// Install the Debian packages that the tests need, and run the tests
    Test,
    /// Run what CI runs after the tests: the formatters and linters, the demo and the oracles
    Ci,
    /// Compare abilint with what really happens; docs/accuracy.md has the figures
    #[command(subcommand)]
    Compare(compare::Comparison),
    /// Time abilint; docs/performance.md has the figures
    Bench(bench::Args),
    /// Write the tables of rules/ that follow auditwheel and CPython
    Tables(tables::Args),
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
        Task::Test => test::run(),
        Task::Ci => ci::run(&abilint),
        Task::Compare(comparison) => compare::run(&abilint.optimised()?, comparison),
        Task::Bench(args) => bench::run(&abilint.shipped()?, &args),
        Task::Tables(args) => tables::run(&args),
        Task::Floor { folder } => bench::floor::run(&folder),
    }
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}
