//! Arguments and configuration, and the commands that tie the layers together.

mod args;
mod baseline;
mod check;
mod config;
mod fix;
mod inquire;
mod log;
mod output;
mod project;
mod repository;
mod since;

#[cfg(test)]
mod generated;

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZero;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser};
use rustix::process::{Resource, getrlimit};

use crate::analysis::Inputs;
use crate::cuda::Deployment;
use crate::loader::Settings;
use crate::python::Environment;
use crate::scenario::Declared;
use crate::{checks, report, target};
use args::{Cli, Command};

/// Python's syntax tree is built and dropped by recursion. Only the pages that are used cost memory.
const STACK_SIZE: usize = 64 << 20;
const ADDRESS_SPACE_PER_THREAD: u64 = 256 << 20;
const MOST_THREADS: usize = 16;

enum Outcome {
    Passed = 0,
    Failed = 1,
    /// abilint could not do all of its job.
    Incomplete = 2,
}

/// Why abilint cannot do its job.
enum Stop {
    Plain(String),
    /// A mistake at a place in a file that the user wrote.
    Mistake {
        file: String,
        source: String,
        range: Range<usize>,
        message: String,
    },
}

impl From<target::Error> for Stop {
    fn from(error: target::Error) -> Self {
        Self::Plain(error.to_string())
    }
}

impl Stop {
    fn about(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::Plain(format!("{}: {cause}", path.display()))
    }

    fn print(&self) {
        match self {
            Self::Plain(message) => output::remark(&format!("error: {message}")),
            Self::Mistake { file, source, range, message } => {
                let drawn =
                    report::text::mistake(message, file, source, range.clone(), output::has_color(&std::io::stderr()));
                let _ = std::io::stderr().write_all(drawn.as_bytes());
            }
        }
    }
}

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { Outcome::Incomplete } else { Outcome::Passed } as u8);
        }
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(thread_count())
        .stack_size(STACK_SIZE)
        .build()
        .map_err(|error| Stop::Plain(format!("no threads can be started: {error}")));
    let outcome = pool.and_then(|pool| pool.install(|| dispatch(cli)));
    ExitCode::from(outcome.inspect_err(Stop::print).unwrap_or(Outcome::Incomplete) as u8)
}

/// Shared machines often pair many cores with a limit on address space, which stacks and heaps would use up.
fn thread_count() -> usize {
    let limit = [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current).min();
    let affordable = limit.map_or(MOST_THREADS, |bytes| (bytes / ADDRESS_SPACE_PER_THREAD) as usize);
    let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let wanted = asked.map_or(cores, NonZero::<usize>::get);
    wanted.min(affordable).clamp(1, MOST_THREADS)
}

fn dispatch(cli: Cli) -> Result<Outcome, Stop> {
    let text = match cli.command.unwrap_or(Command::Check(Box::new(cli.check))) {
        Command::Check(check) => {
            rayon::spawn(crate::knowledge::parse_common);
            return check::run(*check);
        }
        Command::Fix(fix) => return fix::run(*fix),
        Command::Trace(trace) => return inquire::trace(&trace),
        Command::Why(why) => return inquire::why(why),
        Command::Graph(graph) => inquire::graph(graph)?,
        Command::Cuda(cuda) => inquire::cuda(cuda)?,
        Command::Needs(needs) => inquire::needs(needs)?,
        Command::Explain { rule: Some(name) } => report::rules::page(checks::rule(&name).map_err(Stop::Plain)?),
        Command::Explain { rule: None } => report::rules::list(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "abilint", &mut script);
            String::from_utf8_lossy(&script).into_owned()
        }
    };
    output::print(&text).map(|()| Outcome::Passed)
}

fn target_options(scenario: &args::Scenario) -> target::Options {
    target::Options {
        root: scenario.system.root.clone(),
        pid: scenario.pid,
        platform: scenario.system.platform.clone(),
        python: scenario.python.clone(),
        host: scenario.host.clone(),
        with: scenario.with.clone(),
        imports: scenario.imports.clone(),
        script: scenario.script.clone(),
        progress: Some(output::progress),
        project: None,
    }
}

/// What the options say about the scenarios of an environment.
fn inputs(environment: &Environment, scenario: &args::Scenario) -> Result<Inputs, Stop> {
    Ok(inputs_with(environment, scenario, target::declared(environment, &target_options(scenario))?))
}

fn inputs_with(environment: &Environment, scenario: &args::Scenario, declared: Option<Declared>) -> Inputs {
    let machine = &environment.machine;
    let system = &scenario.system;
    let deployment = Deployment::new(machine, scenario.cuda_driver.clone(), &scenario.gpus);
    let settings = Settings {
        supply: environment.supply().map(Arc::new),
        renews_cache: environment.files.image().is_some() && deployment.has_gpu(),
        ..Settings::new(machine, system.library_path.as_deref(), &system.preload)
    };
    Inputs { settings, deployment, declared, ..Inputs::default() }
}

fn limits(check: &args::Check) -> checks::VersionLimits {
    checks::VersionLimits { glibc: check.policy.max_glibc.clone(), glibcxx: check.policy.max_glibcxx.clone() }
}
