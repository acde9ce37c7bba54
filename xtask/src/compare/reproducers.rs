//! `cargo xtask compare reproducers`: holds what abilint says about the corpus against what really happens.
//!
//! It prefers a false miss to a false pass: a reproducer that fails for a reason other than the stated one is a miss.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::corpus::{Case, Selection};
use crate::{abilint, process};

const TIME_LIMIT: &str = "120s";

/// Words of a finding's symptom, and what a run must then print or end with.
const SIGNS: [(&str, &str); 32] = [
    ("segmentation fault", "(signal 11)"),
    ("an enum an abort", "(signal 6)"),
    ("size changed", "size changed"),
    ("compiled against API version", "multiarray failed to import"),
    ("library version mismatch", "library version mismatch"),
    ("(unknown location)", "the package is empty"),
    ("the package's own words", "ImportError"),
    ("the package's own words", "OSError"),
    ("the package's own words", "AssertionError"),
    ("SIGBUS", "(signal 7)"),
    ("an abort, ", "(signal 6)"),
    ("std::bad_cast", "std::bad_cast"),
    ("std::regex_error", "std::regex_error"),
    ("free(): invalid pointer", "free(): invalid pointer"),
    ("random_device could not be read", "random_device could not be read"),
    ("invalid ELF header", "invalid ELF header"),
    ("file too short", "file too short"),
    ("static TLS block", "static TLS block"),
    ("cannot enable executable stack", "cannot enable executable stack"),
    ("OMP: Error #15", "OMP: Error #15"),
    ("_ARRAY_API not found", "_ARRAY_API not found"),
    ("numpy.dtype size changed", "numpy.dtype size changed"),
    ("cuDNN version incompatibility", "cuDNN version incompatibility"),
    ("Unable to load any of", "Unable to load any of"),
    ("Could not load library", "Could not load library"),
    ("different CUDA versions", "different CUDA versions"),
    ("stub library", "stub library"),
    ("stub library", "CUDA error 34"),
    ("driver on your system is too old", "driver on your system is too old"),
    ("driver version is insufficient", "CUDA error 35"),
    ("error 302", "Error 302"),
    ("error 302", "CUDA error 302"),
];

/// A log that holds one of these names a library, a symbol or a glibc abort.
const NAMING: [&str; 8] =
    [".so", "symbol", "std::", "free(): ", "double free", "munmap_chunk()", "malloc(): ", "stack smashing"];

/// What a miss is about.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Reproducer,
    Fix,
    LogWithEnvironment,
    LogAlone,
}

const LACKS_TORCH: &str = "the import ends earlier, since the case leaves out torch, which this triton imports";
const ONLY_SYMPTOM: &str = "the log shows an undefined symbol of Python's API, and not why that is hidden";

/// The claims that a case does not confirm, and why. They count as misses, and do not fail the run.
const KNOWN: [(&str, Claim, &str); 7] = [
    (
        "cuda-onnxruntime-after-torch-lacks-nvrtc",
        Claim::Fix,
        "once it loads, the provider crashes in its own constructor; seen on a machine without a driver",
    ),
    ("app-frigate", Claim::Reproducer, "it is a warning, and the imports alone take no harm from the split library"),
    ("nanobind-domains-works", Claim::Reproducer, "it is a warning, since the files do not show the two domains"),
    ("llvm-global-then-triton", Claim::Reproducer, LACKS_TORCH),
    ("llvm-global-then-triton", Claim::Fix, LACKS_TORCH),
    ("embedded-python-in-local-plugin", Claim::LogAlone, ONLY_SYMPTOM),
    ("embedded-static-python-not-exported", Claim::LogAlone, ONLY_SYMPTOM),
];

pub fn run(abilint: &Path, selection: &Selection) -> Result<()> {
    let cases = selection.cases(|_| true)?;
    let mut totals = Totals::default();
    for case in &cases {
        run_commands(abilint, case, &mut totals)?;
        if case.outcome == "fails" {
            feed_log(abilint, case, &mut totals)?;
        }
    }
    println!("Reproducers that show their fault: {}", totals.reproducers);
    println!("Errors and warnings with no reproducer: {}", totals.without_reproducer);
    println!("Verified fixes that cure: {}", totals.fixes);
    println!("Verified fixes with no command to run: {}", totals.without_check);
    println!("Logs that put the right finding first: {}", totals.logs);
    println!("The same logs, with the case's imports: {}", totals.logs_with_imports);
    println!("Logs that name no library, symbol or abort (not required): {}", totals.other_logs);
    println!("Logs that give a finding by themselves: {}", totals.logs_alone);
    println!("Those whose findings are all of the right kind: {}", totals.kinds_alone);
    println!("Misses that are known: {}", totals.known);
    ensure!(totals.unknown == 0, "{} misses are not listed as known", totals.unknown);
    Ok(())
}

/// A command that several findings of a case share is run and counted once.
fn run_commands(abilint: &Path, case: &Case, totals: &mut Totals) -> Result<()> {
    let mut findings = Vec::new();
    for imports in BTreeSet::from([&case.imports[..], &[]]) {
        findings.extend(abilint::json::<Report>(&mut case.lint(abilint, imports))?.findings);
    }
    let mut seen = BTreeSet::new();
    let mut is_new = |kind: &'static str, text: &str| seen.insert((kind, text.to_owned()));
    for finding in findings.iter().filter(|finding| finding.severity != "note") {
        match &finding.reproduce {
            None => totals.without_reproducer += usize::from(is_new("finding", &finding.message)),
            Some(command) if is_new("reproducer", command) => {
                let run = Run::of(case, command)?;
                if !totals.reproducers.count(finding.is_shown_by(&run)) {
                    let stated = finding.symptom.as_deref().unwrap_or("nothing");
                    let miss = format!("the reproducer of {} should show: {stated}\n{run}", finding.rule);
                    totals.miss(case, Claim::Reproducer, &miss);
                }
            }
            Some(_) => {}
        }
        for fix in finding.fixes.iter().filter(|fix| fix.verified) {
            match &fix.check {
                None => totals.without_check += usize::from(is_new("fix", &fix.text)),
                Some(command) if is_new("check", command) => {
                    let run = Run::of(case, command)?;
                    if !totals.fixes.count(run.succeeded) {
                        totals.miss(case, Claim::Fix, &format!("`{}` does not cure {}\n{run}", fix.text, finding.rule));
                    }
                }
                Some(_) => {}
            }
        }
    }
    Ok(())
}

fn feed_log(abilint: &Path, case: &Case, totals: &mut Totals) -> Result<()> {
    let run = Run::of(case, &case.probe)?;
    let first_finding = |imports: &[String]| -> Result<Option<Finding>> {
        let mut log = tempfile::tempfile()?;
        log.write_all(run.output.as_bytes())?;
        log.rewind()?;
        let report: Report = abilint::json(case.lint(abilint, imports).args(["--log", "-"]).stdin(log))?;
        Ok(report.findings.into_iter().next())
    };
    feed_log_alone(abilint, case, &run.output, totals)?;
    if !NAMING.iter().any(|sign| run.output.contains(sign)) {
        totals.other_logs.count(first_finding(&[])?.is_some_and(|first| first.explains(case)));
        return Ok(());
    }
    for imports in BTreeSet::from([&case.imports[..], &[]]) {
        let score = if imports.is_empty() { &mut totals.logs } else { &mut totals.logs_with_imports };
        let first = first_finding(imports)?;
        if !score.count(first.as_ref().is_some_and(|first| first.explains(case))) {
            let first = first.map_or_else(
                || "nothing".to_owned(),
                |first| format!("{} (explains_log: {}): {}", first.rule, first.explains_log, first.message),
            );
            let miss = format!("with the imports {imports:?}, --log puts first {first}\n{run}");
            totals.miss(case, Claim::LogWithEnvironment, &miss);
        }
    }
    Ok(())
}

/// Gives the log as if it came from another machine. A rule is of the right kind if the environment's finding has it too.
fn feed_log_alone(abilint: &Path, case: &Case, output: &str, totals: &mut Totals) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let moved = output.replace(&*case.root.to_string_lossy(), "/elsewhere").replace("/usr/", "/elsewhere/usr/");
    std::fs::write(folder.path().join("crash.txt"), moved)?;
    let mut command = process::without_loader_variables(abilint);
    command.current_dir(&folder).env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
    let alone: Report =
        serde_json::from_slice(&command.args(["--log", "crash.txt", "--format", "json"]).output()?.stdout)?;
    if !totals.logs_alone.count(!alone.findings.is_empty()) {
        return Ok(());
    }
    let judged: Report = abilint::json(&mut case.lint(abilint, &case.imports))?;
    let rules: Vec<&String> = judged.findings.iter().flat_map(|one| one.also.iter().chain([&one.rule])).collect();
    let is_right = |finding: &&Finding| case.rules.contains(&finding.rule) || rules.contains(&&finding.rule);
    let wrong = alone.findings.iter().find(|finding| !is_right(finding));
    totals.kinds_alone.count(wrong.is_none());
    if let Some(wrong) = wrong {
        totals.miss(case, Claim::LogAlone, &format!("the log alone gives {}: {}", wrong.rule, wrong.message));
    }
    Ok(())
}

#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
}

#[derive(Default, Deserialize)]
struct Finding {
    rule: String,
    also: Vec<String>,
    severity: String,
    message: String,
    objects: Vec<String>,
    symbols: Vec<String>,
    packages: Vec<String>,
    symptom: Option<String>,
    reproduce: Option<String>,
    fixes: Vec<Fix>,
    #[serde(default)]
    explains_log: bool,
}

#[derive(Deserialize)]
struct Fix {
    text: String,
    verified: bool,
    check: Option<String>,
}

impl Finding {
    fn is_shown_by(&self, run: &Run) -> bool {
        let symptom = self.symptom.as_deref().unwrap_or_default();
        let shown = format!("{}({})", run.output, run.ending);
        let signs = SIGNS.iter().filter(|(stated, _)| symptom.contains(stated)).map(|(_, sign)| sign.to_string());
        let quoted = symptom.split('`').skip(1).step_by(2).chain((!symptom.is_empty()).then_some(symptom));
        let is_printed = |quote: &str| quote.split("...").all(|piece| shown.contains(piece));
        let has_sign = signs.chain(self.loader_messages(symptom)).any(|sign| shown.contains(&sign));
        !run.succeeded && (has_sign || quoted.into_iter().any(is_printed))
    }

    /// The loader stops at the first thing that it lacks, which may be any of those that the finding lists.
    fn loader_messages(&self, symptom: &str) -> Vec<String> {
        let between = |start: &str, end: char| symptom.split_once(start)?.1.split(end).next();
        let symbols = between("undefined symbol: ", ',').into_iter().chain(self.symbols.iter().map(String::as_str));
        let stated = symptom.split_once(": cannot open").map(|(library, _)| library);
        let libraries = stated.into_iter().chain(self.objects.iter().map(String::as_str));
        let libraries = libraries.filter_map(|path| path.rsplit('/').next());
        (symbols.map(|symbol| format!("undefined symbol: {symbol}")))
            .chain(libraries.map(|library| format!("{library}: cannot open shared object file")))
            .chain(between("version `", '\'').map(|version| format!("version `{version}' not found")))
            .chain(between("No module named '", '\'').map(|module| format!("No module named '{module}'")))
            .collect()
    }

    fn explains(&self, case: &Case) -> bool {
        let root = case.root.to_string_lossy();
        let parts = [&self.message].into_iter().chain(&self.objects).chain(&self.symbols).chain(&self.packages);
        // The name of the case's folder must not count as a culprit.
        let mut parts = parts.map(|part| part.replace(&*root, ""));
        self.explains_log
            && (case.rules.is_empty() || case.rules.contains(&self.rule))
            && parts.any(|part| case.culprits.iter().any(|culprit| part.contains(culprit)))
    }
}

#[derive(Default)]
struct Run {
    command: String,
    output: String,
    ending: String,
    succeeded: bool,
}

impl Run {
    fn of(case: &Case, command: &str) -> Result<Self> {
        // Through `exec`, a fatal signal reaches us and the shell adds nothing to the output.
        let script = format!("ulimit -c 0; exec env {command} 2>&1");
        let mut shell = case.inside(process::without_loader_variables("timeout"));
        let run = process::capture(shell.args([TIME_LIMIT, "bash", "-c", &script]))?;
        let ending = match (run.status.signal(), run.status.code()) {
            (Some(signal), _) => format!("signal {signal}"),
            (None, code) => format!("exit {}", code.unwrap_or_default()),
        };
        let output = String::from_utf8_lossy(&run.stdout).into_owned();
        Ok(Self { command: command.to_owned(), output, ending, succeeded: run.status.success() })
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const LAST_LINES: usize = 6;
        writeln!(formatter, "  $ {}", self.command)?;
        for line in self.output.lines().skip(self.output.lines().count().saturating_sub(LAST_LINES)) {
            writeln!(formatter, "  | {line}")?;
        }
        writeln!(formatter, "  ({})", self.ending)
    }
}

#[derive(Default)]
struct Totals {
    reproducers: Score,
    without_reproducer: usize,
    fixes: Score,
    without_check: usize,
    known: usize,
    unknown: usize,
    logs: Score,
    logs_with_imports: Score,
    other_logs: Score,
    logs_alone: Score,
    kinds_alone: Score,
}

impl Totals {
    fn miss(&mut self, case: &Case, claim: Claim, description: &str) {
        match KNOWN.iter().find(|(name, known, _)| *name == case.name && *known == claim) {
            Some((name, _, reason)) => {
                self.known += 1;
                println!("KNOWN {name}: {reason}");
            }
            None => {
                self.unknown += 1;
                println!("MISS {}: {description}", case.name);
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Score {
    hits: usize,
    total: usize,
}

impl Score {
    fn count(&mut self, is_hit: bool) -> bool {
        self.hits += usize::from(is_hit);
        self.total += 1;
        is_hit
    }
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} of {}", self.hits, self.total)
    }
}

#[cfg(test)]
mod tests {
    use super::{Finding, Run};

    #[test]
    fn only_a_failure_for_the_stated_reason_shows_a_fault() {
        let finding = Finding { symptom: Some("/env/a.so: undefined symbol: frob".into()), ..Finding::default() };
        let shows =
            |output: &str, succeeded| finding.is_shown_by(&Run { output: output.into(), succeeded, ..Run::default() });
        assert!(shows("ImportError: /env/a.so: undefined symbol: frob", false));
        assert!(!shows("warning: /env/a.so: undefined symbol: frob", true));
        assert!(!shows("ImportError: /env/a.so: undefined symbol: other", false));
        assert!(!shows("SyntaxError: invalid syntax", false));
    }
}
