//! `cargo xtask cures`: runs the first fix of each broken case of the corpus, and repeats the case's probe.
//!
//! A fix installs and removes packages, so it runs in a throwaway copy of the whole system, which `cures.sh` makes.
//! A case counts as cured only if its probe stops showing the recorded fault, and fails for no other reason than the
//! want of a GPU or a display.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::corpus::{Case, Selection};
use crate::{abilint, process};

const TIME_LIMIT: &str = "15m";
/// `cures.sh` prints this between the output of the fix and that of the probe.
const DIVIDER: &str = "=== probe ===\n";

/// How a working environment fails on a machine without the hardware that a probe asks for.
const NO_HARDWARE: [&str; 3] = ["Found no NVIDIA driver", "No CUDA GPUs are available", "could not connect to display"];

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Cured,
    NotCured,
    CommandFailed,
    NoCommand,
}

pub fn run(abilint: &Path, selection: &Selection) -> Result<()> {
    let cases = selection.cases(|case| case.outcome != "works")?;
    let outcomes = cases.iter().map(|case| try_case(abilint, case)).collect::<Result<Vec<_>>>()?;
    let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
    println!("Whose first fix is a command: {}", cases.len() - count(Outcome::NoCommand));
    println!("Whose command fails: {}", count(Outcome::CommandFailed));
    println!("Cured: {} ({}% of all)", count(Outcome::Cured), 100 * count(Outcome::Cured) / cases.len());
    Ok(())
}

/// Where a report has several findings of its worst severity, the reader is taken to run the first fix of each.
fn try_case(abilint: &Path, case: &Case) -> Result<Outcome> {
    let Report { findings } = abilint::json(&mut case.lint(abilint, &case.imports))?;
    let Some(first) = findings.first().filter(|first| first.command().is_some()) else {
        let advice = findings.first().and_then(|first| first.fixes.first()).map_or("nothing", |fix| &fix.text);
        println!("NO COMMAND {}: {advice}", case.name);
        return Ok(Outcome::NoCommand);
    };
    let mut commands: Vec<&str> = Vec::new();
    for command in findings.iter().filter(|other| other.severity == first.severity).filter_map(Finding::command) {
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    let fix = commands.join(" && ");
    // The recorded probe of some latent faults succeeds with the fault in place. The finding's own is run for those.
    let own_probe =
        if case.evidence.ends_with("exit 0") && case.outcome == "latent" { &first.reproduce } else { &None };
    let mut shell = case.inside(process::without_loader_variables("timeout"));
    shell.args([TIME_LIMIT, "unshare", "--mount", "bash", "-c", include_str!("cures.sh"), "cures.sh"]);
    shell.arg(&fix).arg(own_probe.as_ref().unwrap_or(&case.probe)).arg(case.sysroot().unwrap_or_default());
    let run = process::capture(shell.stdin(Stdio::null()))?;
    ensure!(run.stderr.is_empty(), "{}: no copy can be made: {}", case.name, String::from_utf8_lossy(&run.stderr));
    let output = String::from_utf8_lossy(&run.stdout);
    let ending = match run.status.code() {
        Some(code @ 0..=128) => format!("exit {code}"),
        code => format!("signal {}", code.map_or(0, |code| code - 128)),
    };
    let (outcome, label) = match output.split_once(DIVIDER) {
        None => (Outcome::CommandFailed, "COMMAND FAILED"),
        Some((_, probed)) => {
            let has_worked = run.status.success() || NO_HARDWARE.iter().any(|sign| probed.contains(sign));
            if has_worked && (own_probe.is_some() || !shows_evidence(case, &format!("{probed}\n{ending}"))?) {
                (Outcome::Cured, "CURED")
            } else {
                (Outcome::NotCured, "NOT CURED")
            }
        }
    };
    println!("{label} {}: {fix}", case.name);
    if outcome != Outcome::Cured {
        const LAST_LINES: usize = 8;
        output.lines().skip(output.lines().count().saturating_sub(LAST_LINES)).for_each(|line| println!("  | {line}"));
        println!("  ({ending})");
    }
    Ok(outcome)
}

/// The patterns are written for Python, as `corpus.py` is.
fn shows_evidence(case: &Case, output: &str) -> Result<bool> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, output)?;
    let code = "import re, sys; print(bool(re.search(sys.argv[1], open(sys.argv[2]).read())))";
    let mut python = process::without_loader_variables("python3");
    Ok(process::read(python.args(["-c", code, &case.evidence]).arg(file.path()))? == "True")
}

#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    severity: String,
    reproduce: Option<String>,
    fixes: Vec<Fix>,
}

#[derive(Deserialize)]
struct Fix {
    text: String,
    command: Option<String>,
}

impl Finding {
    fn command(&self) -> Option<&str> {
        self.fixes.first()?.command.as_deref()
    }
}
