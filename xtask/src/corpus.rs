//! `cargo xtask compare corpus`, and the built cases as the other commands see them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// Cases or groups [default: all]
    names: Vec<String>,
    #[command(flatten)]
    corpus: Corpus,
    /// Leave out the cases that are larger than this
    #[arg(long, value_name = "MB")]
    max_mb: Option<u32>,
    /// Delete each environment after use
    #[arg(long)]
    discard: bool,
}

pub fn run(abilint: &Path, args: &Args) -> Result<()> {
    let mut command = process::without_loader_variables("python3");
    command.arg(sources().join("corpus.py")).arg("--check").arg(abilint).arg("--work").arg(args.corpus.work()?);
    command.args(args.max_mb.map(|limit| format!("--max-mb={limit}"))).args(args.discard.then_some("--discard"));
    process::run(command.args(&args.names))
}

fn sources() -> PathBuf {
    crate::repository().join("testdata/corpus")
}

#[derive(clap::Args)]
pub struct Corpus {
    /// The folder of the built environments [default: abilint-corpus in the temporary folder]
    #[arg(long, value_name = "DIR")]
    work: Option<PathBuf>,
}

impl Corpus {
    fn work(&self) -> Result<PathBuf> {
        Ok(std::path::absolute(self.work.clone().unwrap_or_else(|| std::env::temp_dir().join("abilint-corpus")))?)
    }

    /// The cases that have one of these names or lie in such a group; all of them if there is no name.
    fn cases(&self, names: &[String]) -> Result<Vec<Case>> {
        let files = WalkDir::new(sources().join("cases")).sort_by_file_name().into_iter();
        let mut files = files.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
        files.retain(|file| file.ends_with("case.toml"));
        let is_named = |file: &Path, name: &String| file.iter().rev().skip(1).take(2).any(|part| part == name.as_str());
        for name in names {
            ensure!(files.iter().any(|file| is_named(file, name)), "there is no case or group `{name}`");
        }
        files.retain(|file| names.is_empty() || names.iter().any(|name| is_named(file, name)));
        files.iter().map(|file| Case::read(file, &self.work()?)).collect()
    }

    /// Those of them that are wanted and built. It says how many are not built.
    pub fn built_cases(&self, names: &[String], is_wanted: impl Fn(&Case) -> bool) -> Result<Vec<Case>> {
        let (built, unbuilt): (Vec<_>, Vec<_>) =
            self.cases(names)?.into_iter().filter(is_wanted).partition(Case::is_confirmed);
        ensure!(!built.is_empty(), "no such case is built; run `cargo xtask compare corpus` first");
        println!("{} cases; {} more are not built", built.len(), unbuilt.len());
        Ok(built)
    }

    pub fn built_case(&self, name: &str) -> Result<Case> {
        let case = self.cases(&[name.to_owned()])?.remove(0);
        ensure!(case.is_confirmed(), "{name} is not built; run `cargo xtask compare corpus {name}`");
        Ok(case)
    }
}

/// The built cases that a command is run on.
#[derive(clap::Args)]
pub struct Selection {
    /// Cases or groups [default: all that are built]
    names: Vec<String>,
    #[command(flatten)]
    corpus: Corpus,
}

impl Selection {
    pub fn cases(&self, is_wanted: impl Fn(&Case) -> bool) -> Result<Vec<Case>> {
        self.corpus.built_cases(&self.names, is_wanted)
    }
}

/// A `case.toml`, and the folder that it is built in. `testdata/corpus/README.md` explains the keys.
#[derive(Deserialize)]
pub struct Case {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub root: PathBuf,
    target: PathBuf,
    sysroot: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    pub imports: Vec<String>,
    pub probe: String,
    pub evidence: String,
    pub outcome: String,
    #[serde(default)]
    pub rules: Vec<String>,
    #[serde(default)]
    pub culprits: Vec<String>,
}

impl Case {
    fn read(file: &Path, work: &Path) -> Result<Self> {
        let case: Self = toml::from_str(&std::fs::read_to_string(file)?).with_context(|| file.display().to_string())?;
        let name = file.parent().and_then(Path::file_name).context("a case has a folder")?;
        Ok(Self { name: name.to_string_lossy().into_owned(), root: work.join(name), ..case })
    }

    /// Whether it is built, and behaves on this host as recorded.
    fn is_confirmed(&self) -> bool {
        self.root.join(".confirmed").exists()
    }

    pub fn target(&self) -> PathBuf {
        self.root.join(&self.target)
    }

    pub fn sysroot(&self) -> Option<PathBuf> {
        self.sysroot.as_ref().map(|sysroot| self.root.join(sysroot))
    }

    /// `abilint check` on this case.
    pub fn lint(&self, abilint: &Path, imports: &[String]) -> Command {
        let mut command = self.inside(crate::abilint::check(abilint));
        command.arg(self.target());
        if let Some(sysroot) = self.sysroot() {
            command.arg("--root").arg(sysroot);
        }
        if !imports.is_empty() {
            command.arg("--import").arg(imports.join(","));
        }
        command
    }

    /// Gives a command the case's folder and variables.
    pub fn inside(&self, mut command: Command) -> Command {
        let root = self.root.to_string_lossy();
        command.current_dir(&self.root).env("PYTHONDONTWRITEBYTECODE", "1");
        command.envs(self.env.iter().map(|(name, value)| (name, value.replace("$ROOT", &root))));
        command
    }
}
