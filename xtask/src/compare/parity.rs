//! `cargo xtask compare parity`: checks that each error of `--import PACKAGE` is in the default verdict too, over the built corpus.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::corpus::Selection;
use crate::process;

/// What `testdata/oracles/parity.py` prints for one environment.
#[derive(Default, Deserialize)]
struct Counts {
    imports: usize,
    errors: usize,
    missed: usize,
}

pub fn run(abilint: &Path, selection: &Selection) -> Result<()> {
    let mut all = Counts::default();
    for case in selection.cases(|_| true)? {
        let lint = case.lint(abilint, &[]);
        let mut command = case.inside(process::without_loader_variables("python3"));
        command
            .arg(crate::repository().join("testdata/oracles/parity.py"))
            .arg(lint.get_program())
            .args(lint.get_args());
        let output = process::capture(&mut command)?;
        let complaints = String::from_utf8_lossy(&output.stderr);
        let counts: Counts =
            serde_json::from_slice(&output.stdout).with_context(|| format!("{}: {complaints}", case.name))?;
        for line in complaints.lines() {
            println!("{}: {line}", case.name);
        }
        all.imports += counts.imports;
        all.errors += counts.errors;
        all.missed += counts.missed;
    }
    println!("{} imports give {} errors, of which the default verdict lacks {}.", all.imports, all.errors, all.missed);
    ensure!(all.imports > 0 && all.missed == 0, "the default verdict falls short");
    Ok(())
}
