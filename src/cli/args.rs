//! The command line. Every name here is part of the contract.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};

use crate::checks;
use crate::cuda::{DriverChoice, GpuChoice};
use crate::knowledge::Version;
use crate::loader::Mode;
use crate::report::Format;

const EXAMPLES: &str = "\
Examples:
  abilint ~/.venv                            check an environment
  abilint --import zmq,torch                 check one order of imports
  abilint --script analysis.ipynb            check what a notebook imports
  abilint --pid 4711 --import torch          check an import in a running kernel
  abilint /opt/venv --with wheelhouse/       check it as it would be after an install
  docker save app | abilint -                check every environment in an image
  abilint --root app.tar /opt/venv           check one path of an image, saved or unpacked
  abilint .venv --on ubuntu:22.04            check it as if it were copied to that system
  abilint needs .venv --on debian:13         list the system packages that it needs there
  abilint new.tar --since old.tar            see what a change breaks and cures
  abilint --cuda-driver 535.104.05 --gpu A100
  abilint dist/*.whl --max-glibc 2.28        check your own wheels
  abilint install/                           check a program with its libraries and plug-ins
  abilint addon/ --host node                 check plug-ins in the program that opens them
  abilint --log crash.txt                    find what explains a crash
  abilint fix .venv                          find releases that work, and install them
  abilint why libstdc++.so.6                 see which copy is loaded, and by whom

Exit status: 0 passed; 1 a finding at or above --fail-on; 2 abilint could not do its job.";

/// Finds shared-library ABI conflicts in Python environments and libtorch trees, without running them.
#[derive(Parser)]
#[command(name = "abilint", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
#[command(max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub check: Check,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check targets for conflicts (the default command)
    #[command(after_help = EXAMPLES)]
    Check(Box<Check>),
    /// Find releases that remove an environment's errors, and install them with its own installer
    Fix(Box<Fix>),
    /// Show what the loader does for a program and a list of dlopen calls
    Trace(Trace),
    /// Show who loads, needs or defines a library, a symbol, a version or a package, and which copy wins
    Why(Why),
    /// Show the load-order graph
    Graph(Graph),
    /// Show what each framework was built for, and which CUDA libraries it will load
    Cuda(Cuda),
    /// List what a target takes from the system, and the line that installs it
    Needs(Needs),
    /// Explain a rule, or list them all
    Explain {
        /// A rule's name, such as duplicate-libstdcxx
        rule: Option<String>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Default)]
pub struct Check {
    /// A venv, a conda or other prefix, an interpreter, a site-packages folder, a library tree or its zip or tar
    /// archive, an ELF file, a launcher script, a wheel, a folder of wheels or of environments, or a saved container image
    /// (PATH:NAME for one of several, - for standard input) [default: the configured targets, the kernel of a notebook,
    /// $VIRTUAL_ENV, $CONDA_PREFIX, then .venv or .pixi/envs/default]
    #[arg(value_name = "TARGET", value_hint = ValueHint::AnyPath)]
    pub targets: Vec<PathBuf>,
    /// Check what this project has built or installed (extensions and wheels, or programs), failing on warnings
    #[arg(long, conflicts_with = "targets")]
    pub project: bool,
    /// Let --project pass when nothing is built
    #[arg(long, requires = "project")]
    pub allow_unbuilt: bool,
    /// Report only what is new against this earlier state, and what is resolved
    #[arg(long, value_name = "TARGET", value_hint = ValueHint::AnyPath, conflicts_with = "write_baseline")]
    pub since: Option<PathBuf>,
    /// Explain this crash log or linker output; - is standard input. It needs no target
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// The form of the report [default: full]
    #[arg(long)]
    pub format: Option<Format>,
    /// Show notes, long probes, and what could not be inspected
    #[arg(short, long)]
    pub verbose: bool,
    /// Print the time that each phase took, on standard error
    #[arg(long)]
    pub timings: bool,
    #[command(flatten)]
    pub scenario: Scenario,
    #[command(flatten)]
    pub policy: Policy,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Scenario")]
pub struct Scenario {
    /// Judge one process that makes these imports, in this order
    #[arg(long = "import", value_name = "MODULES", value_delimiter = ',', conflicts_with = "script")]
    pub imports: Vec<String>,
    /// Judge the process of this .py or .ipynb file
    #[arg(long, value_name = "FILE")]
    pub script: Option<PathBuf>,
    /// Judge the target as if these wheels were installed into it; repeatable
    #[arg(long, value_name = "WHEEL_OR_FOLDER")]
    pub with: Vec<PathBuf>,
    /// The interpreter, for a target that does not name one [default: python3 on PATH]
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// The program that opens the target's plug-ins, or embeds its Python: a path, or a name on PATH
    #[arg(long, value_name = "PROGRAM", value_hint = ValueHint::AnyPath)]
    pub host: Option<PathBuf>,
    /// Take the interpreter or program, its variables and what it has loaded from this running process
    #[arg(long, value_name = "N", conflicts_with = "root")]
    pub pid: Option<u32>,
    /// Judge the target as if it were copied to this system: a root folder, a saved image, - for one on standard input,
    /// or a name such as ubuntu:22.04 or manylinux_2_28; repeatable
    #[arg(long, value_name = "SYSTEM", value_hint = ValueHint::AnyPath, conflicts_with_all = ["root", "pid"])]
    pub on: Vec<PathBuf>,
    #[command(flatten)]
    pub system: System,
    /// The NVIDIA driver of the machine that will run it, such as 535.104.05, or none [default: this machine's]
    #[arg(long, value_name = "VERSION")]
    pub cuda_driver: Option<DriverChoice>,
    /// A GPU of that machine: sm_90, 9.0, H100, or none; repeatable [default: this machine's]
    #[arg(long = "gpu", value_name = "GPU", value_delimiter = ',')]
    pub gpus: Vec<GpuChoice>,
    /// Read this configuration file, and not the nearest one
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Read no configuration file
    #[arg(long, conflicts_with = "config")]
    pub no_config: bool,
}

#[derive(Args, Clone, Default)]
pub struct System {
    /// The folder or the saved image that is the system's /
    #[arg(long, value_name = "DIR_OR_IMAGE", value_hint = ValueHint::AnyPath)]
    pub root: Option<PathBuf>,
    /// The platform to take from an image that has several, such as linux/arm64
    #[arg(long, value_name = "OS/ARCH")]
    pub platform: Option<String>,
    /// The library path [default: $LD_LIBRARY_PATH]
    #[arg(long, value_name = "A:B")]
    pub library_path: Option<OsString>,
    /// A library to preload; repeatable [default: $LD_PRELOAD]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub preload: Vec<OsString>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Policy")]
pub struct Policy {
    /// The least severity that gives exit status 1 [default: error]
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<FailOn>,
    /// Give exit status 1 if anything could not be inspected
    #[arg(long)]
    pub fail_on_unchecked: bool,
    /// Only count the findings of this rule; repeatable
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_name)]
    pub ignore: Vec<&'static str>,
    /// Only count the findings that this file holds
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Accept the present findings by writing them to this file
    #[arg(long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,
    /// The newest glibc that your own files may need, such as 2.28
    #[arg(long, value_name = "VERSION", value_parser = glibc_limit)]
    pub max_glibc: Option<Version>,
    /// The newest GLIBCXX version that your own files may need, such as 3.4.25
    #[arg(long, value_name = "VERSION", value_parser = glibcxx_limit)]
    pub max_glibcxx: Option<Version>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, serde::Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    Error,
    Warning,
    Never,
}

#[derive(Args)]
#[command(mut_args(hide_other_systems))]
pub struct Fix {
    /// A virtual environment, a conda prefix or an interpreter [default: as for the check command]
    #[arg(value_hint = ValueHint::AnyPath)]
    pub target: Option<PathBuf>,
    /// Print the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Apply the plan without asking
    #[arg(short, long, conflicts_with = "dry_run")]
    pub yes: bool,
    /// Start no further download past this many megabytes
    #[arg(long, value_name = "MB", default_value_t = 4000)]
    pub max_download: u64,
    /// The least severity to fix, and to give exit status 1 if it stays [default: error]
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<FailOn>,
    /// Leave the findings of this rule; repeatable
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_name)]
    pub ignore: Vec<&'static str>,
    /// Leave the findings that this file holds
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub scenario: Scenario,
}

/// `fix` changes an environment as it is here, and refuses the options that judge another.
fn hide_other_systems(option: clap::Arg) -> clap::Arg {
    let is_refused = ["with", "on", "root", "platform", "pid"].contains(&option.get_id().as_str());
    option.hide(is_refused)
}

#[derive(Args)]
pub struct Trace {
    /// A dynamically linked program
    pub executable: PathBuf,
    /// A library to open with RTLD_NOW; add :global, :lazy or :deepbind for those flags; repeatable
    #[arg(long, value_name = "PATH[:global]", value_parser = OsStringValueParser::new().map(request))]
    pub dlopen: Vec<(OsString, Mode)>,
    /// List the provider of every relocated symbol
    #[arg(long)]
    pub bindings: bool,
    #[arg(long, default_value = "text")]
    pub format: Plain,
    #[command(flatten)]
    pub system: System,
}

#[derive(Args)]
pub struct Why {
    /// A library or the start of its name, a symbol, a version such as CXXABI_1.3.15, a module, a distribution, or the
    /// line of an error that names one; then the target. With --symbol, only the target
    #[arg(value_names = ["NAME", "TARGET"], num_args = 0..=2, required_unless_present = "symbol")]
    pub operands: Vec<PathBuf>,
    /// Ask about a symbol, by its name in .dynsym
    #[arg(long, value_name = "NAME")]
    pub symbol: Option<String>,
    #[arg(long, default_value = "text")]
    pub format: Plain,
    #[command(flatten)]
    pub scenario: Scenario,
}

#[derive(Args)]
pub struct Graph {
    /// What to show; as for the check command
    pub target: Option<PathBuf>,
    #[arg(long, default_value = "tree")]
    pub format: GraphFormat,
    /// In the tree, also show the C library and Python's own modules
    #[arg(short, long)]
    pub verbose: bool,
    /// Leave out the findings of this rule; repeatable
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_name)]
    pub ignore: Vec<&'static str>,
    /// Leave out the findings that this file holds
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub scenario: Scenario,
}

#[derive(Args)]
pub struct Cuda {
    /// What to show; as for the check command
    pub target: Option<PathBuf>,
    #[arg(long, default_value = "text")]
    pub format: Plain,
    #[command(flatten)]
    pub scenario: Scenario,
}

#[derive(Args)]
pub struct Needs {
    /// What to ask about; as for the check command
    pub target: Option<PathBuf>,
    #[arg(long, default_value = "text")]
    pub format: Plain,
    #[command(flatten)]
    pub scenario: Scenario,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Plain {
    #[value(alias = "full")]
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GraphFormat {
    Tree,
    Dot,
    Mermaid,
    Html,
    Json,
}

fn rule_name(name: &str) -> Result<&'static str, String> {
    checks::rule(name).map(|rule| rule.name)
}

pub fn glibc_limit(text: &str) -> Result<Version, String> {
    limit(text.trim_start_matches("GLIBC_"), "2.").ok_or_else(|| "expected a glibc release, such as 2.28".to_owned())
}

pub fn glibcxx_limit(text: &str) -> Result<Version, String> {
    limit(text.trim_start_matches("GLIBCXX_"), "3.4")
        .ok_or_else(|| "expected a GLIBCXX version, such as 3.4.25".to_owned())
}

fn limit(text: &str, lead: &str) -> Option<Version> {
    let is_numbers = text.split('.').all(|part| part.parse::<u32>().is_ok());
    if is_numbers && text.starts_with(lead) { Version::parse(text) } else { None }
}

fn request(text: OsString) -> (OsString, Mode) {
    let mut name = text.as_bytes();
    let mut mode = Mode::default();
    loop {
        let flags = [(":global", &mut mode.global), (":lazy", &mut mode.lazy), (":deepbind", &mut mode.deep)];
        let Some((rest, flag)) =
            flags.into_iter().find_map(|(suffix, flag)| Some((name.strip_suffix(suffix.as_bytes())?, flag)))
        else {
            return (OsString::from_vec(name.to_vec()), mode);
        };
        name = rest;
        *flag = true;
    }
}
