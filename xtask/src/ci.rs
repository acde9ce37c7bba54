//! `cargo xtask ci`: the linters, the demo and the oracles. `.ci/run` installs their tools first.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{abilint, demo, process};

const CHECKS: [&[&str]; 5] = [
    &["cargo", "fmt", "--all", "--check"],
    &["cargo", "clippy", "--workspace", "--all-targets", "--locked", "--", "-D", "warnings"],
    &["ruff", "check"],
    &["ruff", "format", "--check"],
    &["mypy"],
];

pub fn run(abilint: &abilint::Source) -> Result<()> {
    for words in CHECKS {
        eprintln!("\n$ {}", words.join(" "));
        process::run(Command::new(words[0]).args(&words[1..]).current_dir(crate::repository()))?;
    }
    eprintln!("\n$ cargo xtask demo");
    let abilint = abilint.unoptimised()?;
    demo::run(&abilint)?;
    std::thread::scope(|scope| {
        let others = scope.spawn(|| {
            generated(&abilint, "loader_oracle.py", &[])?;
            oracle(&abilint, "value_oracle.py", &[])?;
            breakage(&abilint)
        });
        let imports = generated(&abilint, "import_oracle.py", &[]);
        let imports = imports.and_then(|()| generated(&abilint, "import_oracle.py", &["--preloads"]));
        others.join().expect("running a script does not panic").and(imports)
    })
}

/// Compares abilint with the real loader or interpreter on generated inputs, which are the same in every run.
fn generated(abilint: &Path, script: &str, options: &[&str]) -> Result<()> {
    let inputs = tempfile::tempdir()?;
    let folder = inputs.path().to_string_lossy();
    oracle(abilint, script, &[options, &["--seed", "1", "--count", "120", "--out", &folder]].concat())
}

/// Breaks the files of a few real packages, one at a time.
fn breakage(abilint: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let environment = folder.path().join("env");
    process::run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    let pins = crate::repository().join("testdata/oracles/breakage.txt");
    process::run(
        Command::new(environment.join("bin/pip"))
            .args(["install", "-q", "--disable-pip-version-check", "--only-binary=:all:", "-r"])
            .arg(pins),
    )?;
    oracle(abilint, "breakage_oracle.py", &[&environment.to_string_lossy()])
}

fn oracle(abilint: &Path, script: &str, options: &[&str]) -> Result<()> {
    let script = format!("testdata/oracles/{script}");
    eprintln!("\n$ python3 {script} {}", options.join(" "));
    let mut command = process::without_loader_variables("python3");
    command.arg(script).args(options).arg("--check").arg(abilint);
    process::run(command.current_dir(crate::repository()))
}
