//! `cargo xtask test`: installs the Debian packages that the tests lack, and runs the tests.

use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

const PACKAGES: [&str; 14] = [
    "gcc",
    "g++",
    "binutils",
    "binutils-aarch64-linux-gnu",
    "python3-dev",
    "python3-venv",
    "patchelf",
    "musl-tools",
    "graphviz",
    "chromium",
    "umoci",
    "skopeo",
    "zstd",
    "git",
];

pub fn run() -> Result<()> {
    if Command::new("dpkg-query").arg("--version").output().is_ok() {
        install(&Vec::from_iter(PACKAGES.into_iter().filter(|package| !is_installed(package))))?;
    } else {
        eprintln!("This is not Debian. The tests need what it has in: {}", PACKAGES.join(" "));
    }
    process::run(process::cargo().args(["test", "--workspace", "--locked"]))
}

fn is_installed(package: &str) -> bool {
    let status = process::read(Command::new("dpkg-query").args(["-W", "-f", "${db:Status-Status}", package]));
    status.is_ok_and(|status| status == "installed")
}

fn install(packages: &[&str]) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    eprintln!("Installing what the tests need: {}", packages.join(" "));
    let is_root = process::read(Command::new("id").arg("-u"))? == "0";
    let install = [&["install", "-y", "--no-install-recommends"], packages].concat();
    for arguments in [&["update"][..], &install] {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]).args(arguments);
        process::run(&mut command).context("the packages cannot be installed")?;
    }
    Ok(())
}
