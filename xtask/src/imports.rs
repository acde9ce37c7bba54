//! `cargo xtask imports`: compares the import evaluator with real imports, over built corpus environments.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::corpus::{Case, Corpus};
use crate::{abilint, process};

/// Of the files that imports really open, this many in a hundred must be found.
const LEAST_FOUND: usize = 95;

#[derive(clap::Args)]
pub struct Args {
    /// Cases or groups
    #[arg(default_value = "healthy")]
    names: Vec<String>,
    #[command(flatten)]
    corpus: Corpus,
}

#[derive(Deserialize)]
struct Graph {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    path: PathBuf,
    is_sure: bool,
}

#[derive(Default)]
struct Counts {
    imports: usize,
    opened: usize,
    found: usize,
    sure: usize,
    falsely_sure: usize,
}

pub fn run(abilint: &Path, args: &Args) -> Result<()> {
    let mut counts = Counts::default();
    for case in args.corpus.built_cases(&args.names, |_| true)? {
        if process::capture(python(&case).args(["-c", "import sys; sys.addaudithook"]))?.status.success() {
            for package in process::read(python(&case).arg(probe()))?.lines() {
                compare(abilint, &case, package, &mut counts)?;
            }
        } else {
            println!("{}: left out, since its Python has no audit hooks", case.name);
        }
    }
    let Counts { imports, opened, found, sure, falsely_sure } = counts;
    println!("{imports} imports open {opened} native files, of which {found} are found.");
    println!("{sure} files are claimed as sure, of which {falsely_sure} are not loaded.");
    ensure!(opened > 0 && 100 * found >= LEAST_FOUND * opened && falsely_sure == 0, "the evaluator falls short");
    Ok(())
}

fn compare(abilint: &Path, case: &Case, package: &str, counts: &mut Counts) -> Result<()> {
    let output = tempfile::NamedTempFile::new()?;
    if !process::capture(python(case).arg(probe()).arg(package).arg(output.path()))?.status.success() {
        println!("{}: left out {package}, which does not import", case.name);
        return Ok(());
    }
    let truth = std::fs::read_to_string(output.path())?;
    let listed =
        |kind| truth.lines().filter_map(|line| line.strip_prefix(kind)).map(PathBuf::from).collect::<BTreeSet<_>>();
    // The standard library's extensions would flatter the count.
    let (mut opened, mapped) = (listed("opened "), listed("mapped "));
    opened.retain(|path| path.iter().any(|part| part == "site-packages"));

    let mut command = case.inside(process::without_loader_variables(abilint));
    let graph: Graph = abilint::json(command.args(["graph", "--no-config", "--import", package]).arg(case.target()))?;
    let real = |node: &Node| node.path.canonicalize().ok();
    let found: BTreeSet<PathBuf> = graph.nodes.iter().filter_map(real).collect();
    let sure: BTreeSet<PathBuf> = graph.nodes.iter().filter(|node| node.is_sure).filter_map(real).collect();
    for (kind, paths) in [("missed", &opened - &found), ("falsely sure of", &sure - &mapped)] {
        let names: Vec<_> =
            paths.iter().filter_map(|path| path.file_name()?.to_str()?.split(".cpython").next()).collect();
        if !names.is_empty() {
            println!("{}: import {package}: {kind} {}", case.name, names.join(" "));
        }
    }
    counts.imports += 1;
    counts.opened += opened.len();
    counts.found += opened.intersection(&found).count();
    counts.sure += sure.len();
    counts.falsely_sure += sure.difference(&mapped).count();
    Ok(())
}

fn python(case: &Case) -> std::process::Command {
    case.inside(process::without_loader_variables(case.target().join("bin/python")))
}

fn probe() -> PathBuf {
    crate::repository().join("testdata/oracles/real_loads.py")
}
