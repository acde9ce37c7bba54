//! `cargo xtask demo`: a broken environment for a newcomer who has none.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{abilint, process, venv};

const FOLDER: &str = "target/demo";

pub fn run(abilint: &Path) -> Result<()> {
    eprintln!("Building {FOLDER}, with two extensions that each import cleanly alone.");
    let site_packages = venv::create(&crate::repository().join(FOLDER))?;
    for (name, flags) in [("fastlog", &["-static-libstdc++"][..]), ("matcher", &[])] {
        let file = compile(name, flags, &site_packages)?;
        venv::record(&site_packages, name, &[file])?;
        // No fix may send the reader to whatever has this name on an index.
        let origin = format!(r#"{{"url": "file:///{name}-1.0.whl", "archive_info": {{}}}}"#);
        std::fs::write(site_packages.join(format!("{name}-1.0.dist-info/direct_url.json")), origin)?;
    }
    eprintln!("\n$ abilint {FOLDER}");
    let status = abilint::check(abilint).arg(FOLDER).current_dir(crate::repository()).status()?;
    ensure!(status.code() == Some(1), "abilint should have found the conflict ({status})");
    Ok(())
}

/// Builds an extension of `testdata/demo` in a folder, and returns its file name.
pub fn compile(name: &str, flags: &[&str], folder: &Path) -> Result<String> {
    let file = format!("{name}.abi3.so");
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or_else(|| "c++".into()));
    compiler
        .args(["-std=c++14", "-fPIC", "-shared"])
        .arg(crate::repository().join(format!("testdata/demo/{name}.cpp")));
    process::run(compiler.args(flags).arg("-o").arg(folder.join(&file)))?;
    Ok(file)
}
