//! The crash log of `--log`.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Stop, output};
use crate::files::{self, Files, LARGEST_TEXT};
use crate::inquiry::log::{Clues, Log, Score, is_near_best};
use crate::machine::Machine;
use crate::report::{Checked, Report};
use crate::text;
use crate::verdict::{Filter, Finding};

pub(super) fn read(path: &Path) -> Result<Log, Stop> {
    let mut bytes = Vec::new();
    let source: std::io::Result<Box<dyn Read>> = if path == Path::new("-") {
        Ok(Box::new(std::io::stdin()))
    } else {
        std::fs::File::open(path).map(|file| Box::new(file) as _)
    };
    source
        .and_then(|source| source.take(LARGEST_TEXT + 1).read_to_end(&mut bytes))
        .map_err(|error| Stop::about(path, files::cause(&error)))?;
    if bytes.len() as u64 > LARGEST_TEXT {
        return Err(Stop::about(
            path,
            format!("it is larger than the limit of {} MiB; pass its last lines", LARGEST_TEXT >> 20),
        ));
    }
    Ok(Log::parse(&text::with_unix_lines(text::decode(&bytes))))
}

/// The first environment of the log that is on this machine.
pub(super) fn environment(log: &Log) -> Option<PathBuf> {
    let files = Files::native();
    let home = Machine::native().variable("HOME").map(PathBuf::from);
    // IPython writes the home folder as `~`.
    let expanded = |path: &PathBuf| match (path.strip_prefix("~"), &home) {
        (Ok(inner), Some(home)) => home.join(inner),
        _ => path.clone(),
    };
    let is_here = |path: &PathBuf| {
        let is_site = path.ends_with("site-packages") || path.ends_with("dist-packages");
        if is_site { files.is_folder(path) } else { files.is_file(&path.join("bin/python3")) }
    };
    let first = log.environments.first()?;
    // Only the environment itself stands for the crash, and not a base whose standard library it shares.
    let own = log.environments.iter().filter(|path| path.starts_with(first));
    let found = own.map(expanded).find(is_here);
    output::remark(&match &found {
        Some(path) => format!("Checking {}, which the log names.", path.display()),
        None => format!("The log names {}, which is not on this machine.", first.display()),
    });
    found
}

/// Keeps the explanations that stand up to the best of all the targets, adds the findings that only the log shows, and says what
/// all that amounts to.
pub(super) fn conclude(
    log: &Log,
    path: &Path,
    clues: &Clues,
    mut findings: Vec<Finding>,
    filter: &mut Filter,
    report: &mut Report,
) {
    let best = report.targets.iter().flat_map(|target| &target.explaining).copied().max().unwrap_or(0);
    for target in &mut report.targets {
        target.explaining.retain(|&score| is_near_best(score, best));
    }
    let explaining = report.targets.iter().map(|target| target.explaining.len()).sum();
    report.log = Some(log.conclusion(clues, explaining, findings.len()));
    report.next_command = log.command(clues, path);
    filter.apply(&mut findings);
    if !findings.is_empty() || report.targets.is_empty() {
        report.targets.push(Checked {
            given: path.to_string_lossy().into_owned(),
            description: "a log".to_owned(),
            explaining: vec![Score::MAX; findings.len()],
            findings,
            is_log: true,
            ..Checked::default()
        });
    }
}
