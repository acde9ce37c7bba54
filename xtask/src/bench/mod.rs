//! `cargo xtask bench`: prints the tables of `docs/performance.md`.

mod broken;
mod elf;
pub mod floor;
mod generate;
mod image;
pub mod measure;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::Value;
use walkdir::WalkDir;

use self::measure::{Cost, briefly, by_turns, cold, warm};
use crate::corpus::{Case, Corpus};
use crate::{abilint, demo, process, venv};

/// At ten times this, a generated environment has 5,000 objects and 250,000 files.
const PACKAGES_AT_1X: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// The case of the corpus that `warm`, `cold`, `image` and `corpus` use
    #[arg(long, default_value = "healthy-ml-cuda")]
    case: String,
    /// Keep the generated environments in this folder, and reuse those that are there
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    #[command(flatten)]
    corpus: Corpus,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// abilint beside other tools, on a real environment in the page cache
    Warm,
    /// The same, with the environment's files evicted before each run
    Cold,
    /// An image of that environment, beside unpacking its layers
    Image,
    /// A project with one extension, as in a pre-commit run
    Project,
    /// Generated environments at 1x and 10x
    Scale,
    /// Generated broken environments of several shapes, at 1x and 10x
    Broken,
    /// Every built case of the corpus, beside that one
    Corpus,
    /// Popular wheels, beside auditwheel and abi3audit
    Wheels,
}

pub fn run(abilint: &Path, args: &Args) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let generated = std::path::absolute(args.keep.as_deref().unwrap_or(temporary.path()))?;
    let cores = std::thread::available_parallelism()?;
    println!("{cores} cores. Times are medians; memory is the peak resident set of the largest process.");
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        match part {
            Part::Warm => compare(abilint, args, "warm", |command, _| warm(command))?,
            Part::Cold => compare(abilint, args, "cold", cold)?,
            Part::Image => image::run(abilint, &args.corpus.built_case(&args.case)?)?,
            Part::Project => project(abilint, &generated.join("project"))?,
            Part::Wheels => crate::compare::auditors::run(abilint)?,
            Part::Scale => scale(abilint, &generated)?,
            Part::Broken => broken(abilint, &generated)?,
            Part::Corpus => corpus(abilint, args)?,
        }
    }
    Ok(())
}

fn compare(abilint: &Path, args: &Args, cache: &str, measure: fn(&Command, &Path) -> Result<Cost>) -> Result<()> {
    let case = args.corpus.built_case(&args.case)?;
    let environment = case.target();
    let mut check = case.lint(abilint, &[]);
    let files = elf_libraries(&environment)?;
    let over_files = |words: &[&str]| {
        let mut command = case.inside(process::without_loader_variables(words[0]));
        command.args(&words[1..]).args(&files);
        command
    };
    let mut imports = case.inside(process::without_loader_variables("bash"));
    // An environment in use has its bytecode, which spares the imports most of their time.
    imports.args(["-c", &case.probe]).env_remove("PYTHONDONTWRITEBYTECODE");
    process::read(&mut imports)?;
    // `cargo xtask` itself is not optimised.
    let mut floor = Command::new(process::cargo_build("xtask", "release")?);
    let floor_summary = process::read(floor.arg("floor").arg(&environment))?;

    println!("\n### {}, {cache} cache\n\n{floor_summary}\n", case.name);
    heading("Command", "Wall time over abilint's");
    let own = measure(&check, &environment)?;
    println!("| abilint | {own} | 1.00 |");
    for (name, command) in [
        ("`ldd -r`", over_files(&["ldd", "-r"])),
        ("libtree", over_files(&["libtree"])),
        ("Importing the packages", imports),
        ("Floor: walking and reading the tables, on one thread", floor),
    ] {
        let cost = measure(&command, &environment)?;
        println!("| {name} | {cost} | {:.2} |", cost.wall / own.wall);
    }
    summary(&mut check).map(drop)
}

fn project(abilint: &Path, folder: &Path) -> Result<()> {
    build_once(folder, || {
        venv::create(&folder.join(".venv"))?;
        let package = folder.join("src/sample");
        fs::create_dir_all(&package)?;
        fs::write(folder.join("pyproject.toml"), "[project]\nname = \"sample\"\nversion = \"1.0\"\n")?;
        fs::write(package.join("__init__.py"), "from . import matcher\n")?;
        demo::compile("matcher", &["-O2"], &package).map(drop)
    })?;
    let mut command = process::without_loader_variables(abilint);
    command.arg("--project").current_dir(folder);
    println!("\n### A project with one extension\n");
    heading("Command", "Result");
    println!("| `abilint --project` | {} | {} |", warm(&command)?, summary(&mut command)?);
    Ok(())
}

fn scale(abilint: &Path, generated: &Path) -> Result<()> {
    println!("\n### Generated environments\n");
    heading("Size", "Result");
    let measure = |factor: usize| -> Result<Cost> {
        let folder = generated.join(format!("{factor}x"));
        let packages = factor * PACKAGES_AT_1X;
        build_once(&folder, || generate::environment(&folder, packages))?;
        let mut command = abilint::check(abilint);
        let cost = warm(command.arg(&folder))?;
        let files = packages * generate::FILES;
        println!("| {factor}x: {packages} packages, {files} files | {cost} | {} |", summary(&mut command)?);
        Ok(cost)
    };
    let small = measure(1)?;
    let large = measure(10)?;
    let time = large.wall / small.wall;
    let memory = large.peak_mb / small.peak_mb;
    println!("\nAt ten times the size, wall time grows {time:.1} times and memory {memory:.1} times.");
    Ok(())
}

fn broken(abilint: &Path, generated: &Path) -> Result<()> {
    println!("\n### Generated broken environments\n");
    println!("| Shape | Count | CPU time | Ten times as many | Growth | Result of those |");
    println!("| --- | --: | --: | --: | --: | --- |");
    for (place, shape) in broken::SHAPES.iter().enumerate() {
        let measure = |count: usize| -> Result<(f64, String)> {
            let folder = generated.join(format!("shape{place}-{count}"));
            let mut command = abilint::check(abilint);
            build_once(&folder, || shape.build(&folder, count))?;
            Ok((briefly(command.arg(&folder))?.cpu, summary(&mut command)?))
        };
        let (small, _) = measure(shape.count)?;
        let (large, result) = measure(10 * shape.count)?;
        println!(
            "| {} | {} | {small:.2} s | {large:.2} s | {:.1} | {result} |",
            shape.name,
            shape.count,
            large / small
        );
    }
    Ok(())
}

fn corpus(abilint: &Path, args: &Args) -> Result<()> {
    const SHOWN: usize = 8;
    let measure = |case: &Case| briefly(&case.lint(abilint, &[]));
    let cases = args.corpus.built_cases(&[], |_| true)?.into_iter();
    let mut ranked = cases.map(|case| Ok((measure(&case)?, case))).collect::<Result<Vec<_>>>()?;
    ranked.sort_by(|a, b| b.0.wall.total_cmp(&a.0.wall));
    let own = args.corpus.built_case(&args.case)?;
    let shown = Vec::from_iter([&own].into_iter().chain(ranked.iter().take(SHOWN).map(|(_, case)| case)));
    let costs = by_turns(&Vec::from_iter(shown.iter().map(|case| case.lint(abilint, &[]))))?;
    println!("\n### The slowest of {} built cases\n", ranked.len());
    heading("Case", &format!("Wall time over that of {}", args.case));
    for (case, cost) in shown.iter().zip(&costs) {
        println!("| {} | {cost} | {:.2} |", case.name, cost.wall / costs[0].wall);
    }
    Ok(())
}

fn heading(first: &str, last: &str) {
    println!("| {first} | {} | {last} |\n| --- | --: | --: | --: | --: | --: |", Cost::HEADING);
}

/// What a timed check found. A check that inspected nothing would be fast for no good reason.
fn summary(check: &mut Command) -> Result<String> {
    let report: Value = abilint::json(check)?;
    let count = |key: &str| report["summary"][key].as_u64().with_context(|| format!("the report counts no {key}"));
    ensure!(count("objects")? > 0, "abilint inspected nothing");
    Ok(format!("objects: {}, errors: {}, warnings: {}", count("objects")?, count("errors")?, count("warnings")?))
}

fn build_once(folder: &Path, build: impl FnOnce() -> Result<()>) -> Result<()> {
    let mark = folder.join(".built");
    if !mark.exists() {
        build()?;
        fs::write(mark, "")?;
    }
    Ok(())
}

/// The regular ELF files under a folder that are named like libraries.
fn elf_libraries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        let mut magic = [0; 4];
        let name = entry.file_name().to_string_lossy();
        if entry.file_type().is_file()
            && (name.ends_with(".so") || name.contains(".so."))
            && fs::File::open(entry.path())?.read_exact(&mut magic).is_ok()
            && magic == *b"\x7fELF"
        {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
