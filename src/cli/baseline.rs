//! Reads and writes the file of a baseline.

use std::io::Write;
use std::path::Path;

use super::{Stop, output};
use crate::files::{self, Files};
use crate::report::{self, Report};
use crate::text;
use crate::verdict::Filter;
use crate::verdict::baseline::{self, Baseline};

pub fn read(path: &Path) -> Result<Baseline, Stop> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u64,
    }
    let text = Files::native().read_text(path).map_err(|error| {
        Stop::about(path, format!("{}; write a baseline with --write-baseline", files::cause(&error)))
    })?;
    let malformed = |error| Stop::about(path, format!("it is not a baseline: {error}"));
    match serde_json::from_str(&text).map_err(malformed)? {
        Versioned { version } if version > baseline::VERSION.into() => {
            Err(Stop::about(path, format!("it is a baseline of version {version}, which needs a newer abilint")))
        }
        _ => serde_json::from_str(&text).map_err(malformed),
    }
}

/// Writes the findings to a baseline, after which they are only counted.
pub fn accept(path: &Path, report: &mut Report) -> Result<(), Stop> {
    let baseline = Baseline::of(report.findings().map(|(_, finding)| finding));
    write_atomically(path, &report::to_json(&baseline))
        .map_err(|error| Stop::about(path, format!("it cannot be written: {}", files::cause(&error))))?;
    output::remark(&format!("Wrote {} to {}.", text::count(baseline.entries(), "finding"), path.display()));
    let mut filter = Filter::new(Vec::new(), Some(baseline));
    report.targets.iter_mut().for_each(|target| filter.apply(&mut target.findings));
    report.ignored += filter.held_back;
    Ok(())
}

/// A reader sees the old file or the new one, and never half of either. The new one keeps the old one's mode, and has
/// no name until it is whole, so an interrupted run leaves nothing behind.
fn write_atomically(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if path.metadata().is_ok_and(|old| !old.is_file()) {
        return Err(std::io::Error::other("not a regular file"));
    }
    let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
    file.write_all(text.as_bytes())?;
    file.commit()
}
