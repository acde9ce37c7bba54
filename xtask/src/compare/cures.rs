//! Applies the first fix to each broken case of the corpus, or else `abilint fix --yes`, and repeats the case's probe.
//!
//! A fix installs and removes packages, so it runs in a throwaway copy of the whole system, which `cures.sh` makes. Its
//! text is run as printed, with standard input closed. A case counts as cured only if its probe stops showing the recorded
//! fault, and fails for no other reason than the want of a GPU or a display.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::corpus::{Case, Selection};
use crate::{abilint, process};

const TIME_LIMIT: &str = "15m";
/// `cures.sh` prints these between the outputs of its three commands.
const BEFORE_IMPORTS: &str = "=== imports ===\n";
const BEFORE_PROBE: &str = "=== probe ===\n";
/// Of the cases that a release or a package can cure, this many in a hundred must be cured.
const LEAST_CURED: usize = 90;

/// How a working environment fails on a machine without the hardware that a probe asks for.
const NO_HARDWARE: [&str; 3] = ["Found no NVIDIA driver", "No CUDA GPUs are available", "could not connect to display"];

/// What has come of one command.
struct Attempt {
    is_cured: bool,
    /// The modules that could be imported before it, and cannot after it.
    broken: Vec<String>,
}

/// `testdata/corpus/cures.toml`. Each table has the reason for a case, by its name.
#[derive(Deserialize)]
struct Known {
    incurable: BTreeMap<String, String>,
    /// By the case's name, a colon and the module.
    lost_modules: BTreeMap<String, String>,
}

pub fn run(abilint: &Path, selection: &Selection) -> Result<()> {
    let listed = std::fs::read_to_string(crate::repository().join("testdata/corpus/cures.toml"))?;
    let known: Known = toml::from_str(&listed)?;
    let cases = selection.cases(|case| case.outcome != "works")?;
    let mut by_first_fix = 0;
    let mut by_search = 0;
    let mut uncurable = 0;
    let mut harmed = 0;
    for case in &cases {
        let attempts = try_case(abilint, case)?;
        for module in attempts.iter().flat_map(|attempt| &attempt.broken) {
            match known.lost_modules.get(&format!("{}:{module}", case.name)) {
                Some(reason) => println!("KNOWN {}: {module}: {reason}", case.name),
                None => harmed += 1,
            }
        }
        match (attempts.iter().position(|attempt| attempt.is_cured), known.incurable.get(&case.name)) {
            (Some(0), _) => by_first_fix += 1,
            (Some(_), _) => by_search += 1,
            (None, Some(reason)) => {
                println!("KNOWN {}: {reason}", case.name);
                uncurable += 1;
            }
            (None, None) => println!("MISS {}", case.name),
        }
    }
    let cured = by_first_fix + by_search;
    let curable = cases.len() - uncurable;
    println!("Broken cases: {}, of which no release or package can cure {uncurable}", cases.len());
    println!("Cured: {cured} of {curable}; {by_first_fix} by the first fix, and {by_search} by `abilint fix`");
    println!("Imports that worked before and are broken after, beside the known ones: {harmed}");
    ensure!(100 * cured >= LEAST_CURED * curable && harmed == 0, "the fixes fall short");
    Ok(())
}

/// The attempt with the first fix, and if that does not cure, the one with `abilint fix`. Where a report has several
/// findings of its worst severity, the reader is taken to run the first fix of each.
fn try_case(abilint: &Path, case: &Case) -> Result<Vec<Attempt>> {
    let Report { findings } = abilint::json(&mut case.lint(abilint, &case.imports))?;
    let Some(first) = findings.first() else { return Ok(Vec::new()) };
    let mut commands: Vec<&str> = Vec::new();
    for command in findings.iter().filter(|other| other.severity == first.severity).filter_map(Finding::command) {
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    // The recorded probe of some latent faults succeeds with the fault in place. The finding's own is run for those.
    let is_silent = case.evidence.ends_with("exit 0") && case.outcome == "latent";
    let own_probe = first.reproduce.as_deref().filter(|_| is_silent);
    let printed = match first.command() {
        Some(_) => attempt(case, &commands.join(" && "), own_probe)?,
        None => Attempt { is_cured: false, broken: Vec::new() },
    };
    if printed.is_cured || case.sysroot().is_some() {
        return Ok(vec![printed]);
    }
    let mut search = format!("'{}' fix '{}' --yes --no-config", abilint.display(), case.target().display());
    if !case.imports.is_empty() {
        search += &format!(" --import {}", case.imports.join(","));
    }
    if first.severity == "warning" {
        search += " --fail-on warning";
    }
    Ok(vec![printed, attempt(case, &search, own_probe)?])
}

fn attempt(case: &Case, fix: &str, own_probe: Option<&str>) -> Result<Attempt> {
    let mut shell = case.inside(process::without_loader_variables("timeout"));
    shell.args([TIME_LIMIT, "unshare", "--mount", "bash", "-c", include_str!("cures.sh"), "cures.sh"]);
    shell.args([fix, &import_command(case, &modules(case)?), own_probe.unwrap_or(&case.probe)]);
    // The copy is thrown away, and bytecode spares the probe the work that the imports have done.
    shell.arg(case.sysroot().unwrap_or_default()).env_remove("PYTHONDONTWRITEBYTECODE");
    let run = process::capture(shell.stdin(Stdio::null()))?;
    ensure!(run.stderr.is_empty(), "{}: no copy can be made: {}", case.name, String::from_utf8_lossy(&run.stderr));
    let output = String::from_utf8_lossy(&run.stdout);
    let ending = match run.status.code() {
        Some(code @ 0..=128) => format!("exit {code}"),
        code => format!("signal {}", code.map_or(0, |code| code - 128)),
    };
    let mut attempt = Attempt { is_cured: false, broken: Vec::new() };
    if let Some((failing, probed)) =
        output.split_once(BEFORE_IMPORTS).and_then(|(_, rest)| rest.split_once(BEFORE_PROBE))
    {
        let has_worked = run.status.success() || NO_HARDWARE.iter().any(|sign| probed.contains(sign));
        attempt.is_cured =
            has_worked && (own_probe.is_some() || !shows_evidence(case, &format!("{probed}\n{ending}"))?);
        attempt.broken = worked_before(case, failing.split_whitespace().map(str::to_owned).collect())?;
    }
    println!("{} {}: {fix}", if attempt.is_cured { "CURED" } else { "NOT CURED" }, case.name);
    if !attempt.is_cured {
        const LAST_LINES: usize = 10;
        output.lines().skip(output.lines().count().saturating_sub(LAST_LINES)).for_each(|line| println!("  | {line}"));
        println!("  ({ending})");
    }
    if !attempt.broken.is_empty() {
        println!("BROKE {}: {}", case.name, attempt.broken.join(" "));
    }
    Ok(attempt)
}

/// The public top-level packages and modules of a case's environment.
fn modules(case: &Case) -> Result<Vec<String>> {
    if case.sysroot().is_some() || !python(case).exists() {
        return Ok(Vec::new());
    }
    let mut names = Vec::new();
    for entry in std::fs::read_dir(crate::venv::site_packages(&case.target())?)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.split('.').next().unwrap_or_default();
        let is_module =
            path.join("__init__.py").exists() || path.extension().is_some_and(|end| end == "py" || end == "so");
        if is_module && name.starts_with(char::is_alphabetic) && !name.contains('-') {
            names.push(name.to_owned());
        }
    }
    names.sort();
    Ok(names)
}

fn python(case: &Case) -> PathBuf {
    case.target().join("bin/python")
}

/// The command that prints those of some modules which cannot be imported. It is empty if there are none to try.
fn import_command(case: &Case, modules: &[String]) -> String {
    if modules.is_empty() {
        return String::new();
    }
    let script = crate::repository().join("testdata/oracles/failing_imports.py");
    format!("'{}' '{}' {} 2>/dev/null", python(case).display(), script.display(), modules.join(" "))
}

/// Those of these modules that the case can import as it is.
fn worked_before(case: &Case, mut modules: Vec<String>) -> Result<Vec<String>> {
    let mut shell = case.inside(process::without_loader_variables("bash"));
    let failing = process::read(shell.arg("-c").arg(import_command(case, &modules)))?;
    modules.retain(|module| !failing.split_whitespace().any(|name| name == module));
    Ok(modules)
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
    command: Option<String>,
}

impl Finding {
    fn command(&self) -> Option<&str> {
        self.fixes.first()?.command.as_deref()
    }
}
