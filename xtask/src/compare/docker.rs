//! `cargo xtask compare docker`: runs the recipes of `docs/docker.md`, with buildah in place of an engine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::process;

/// It needs libgomp, which a slim image lacks.
const REQUIREMENT: &str = "lightgbm==4.5.0";
const IMPORT: &str = "--entrypoint python $image -c 'import lightgbm'";
const MISSING: &str = "needs libgomp.so.1, which is not found";
/// The line of each Dockerfile after which its reader adds system packages.
const SYSTEM_PACKAGES: &str = "# Install system packages first";
const CERTIFICATES: &str = "etc/ssl/certs/ca-certificates.crt";

#[derive(clap::Args)]
pub struct Args {
    /// Keep the Debian root in this folder, and reuse it if it is there
    #[arg(long, value_name = "DIR")]
    base: Option<PathBuf>,
}

pub fn run(abilint: &Path, args: &Args) -> Result<()> {
    let page = fs::read_to_string(crate::repository().join("docs/docker.md"))?;
    let [pip, uv] = blocks(&page, "dockerfile")[..] else { bail!("expected two Dockerfiles in docs/docker.md") };
    let temporary = tempfile::tempdir()?;
    let shell = Shell { folder: temporary.path() };
    fs::create_dir(shell.folder.join("bin"))?;
    fs::copy(abilint, shell.folder.join("bin/abilint"))?;
    base_image(&shell, &std::path::absolute(args.base.clone().unwrap_or_else(|| shell.folder.join("base")))?)?;
    shell.expect(0, "python3 -m venv tools && tools/bin/pip install --quiet --upgrade pip uv")?;

    dockerfile(&shell, "api", pip)?;
    dockerfile(&shell, "worker", uv)?;
    shell.expect(0, "docker save -o released.tar api")?;
    for block in blocks(&page, "sh") {
        shell.expect(0, block)?;
    }
    removed_library(&shell)?;
    lock_files(&shell)?;
    println!("Every recipe works.");
    Ok(())
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn base_image(shell: &Shell, root: &Path) -> Result<()> {
    if !root.join("usr/bin/python3").exists() {
        let flags = ["--variant=minbase", "--include=python3,python3-venv", "bookworm"];
        process::run(Command::new("debootstrap").args(flags).arg(root))?;
    }
    let certificates = root.join(CERTIFICATES);
    fs::create_dir_all(certificates.parent().context("the certificates have a folder")?)?;
    fs::copy(Path::new("/").join(CERTIFICATES), certificates)?;
    fs::copy(sources().join("base.Dockerfile"), shell.folder.join("base.Dockerfile"))?;
    std::os::unix::fs::symlink(root, shell.folder.join("context"))?;
    shell.expect(0, "docker build -t python:3.11-slim -f base.Dockerfile \"$(realpath context)\"").map(drop)
}

/// The build must stop as documented, and succeed once the fix is applied.
fn dockerfile(shell: &Shell, service: &str, text: &str) -> Result<()> {
    let context = shell.folder.join(service);
    fs::create_dir(&context)?;
    fs::copy(shell.folder.join("bin/abilint"), context.join("abilint"))?;
    fs::write(context.join("requirements.txt"), REQUIREMENT)?;
    let project =
        format!("name = '{service}'\nversion = '1'\nrequires-python = '==3.11.*'\ndependencies = ['{REQUIREMENT}']");
    fs::write(context.join("pyproject.toml"), format!("[project]\n{project}\n"))?;
    shell.expect(0, &format!("uv lock --quiet --project {service}"))?;

    let build = format!("docker build -t {service} {service}");
    fs::write(context.join("Dockerfile"), text)?;
    let output = shell.expect(1, &build)?;
    ensure!(
        output.contains(MISSING) && output.contains("apt-get install -y --no-install-recommends libgomp1"),
        "it stopped otherwise:\n{output}"
    );
    let fixed = format!("RUN apt-get update && apt-get install -y libgomp1\n{SYSTEM_PACKAGES}");
    fs::write(context.join("Dockerfile"), text.replace(SYSTEM_PACKAGES, &fixed))?;
    shell.expect(0, &build)?;
    shell.expect(0, &format!("image={service}; docker run --rm {IMPORT}")).map(drop)
}

/// A later layer removes the library. The finding must name that layer, and its reproducer must fail.
fn removed_library(shell: &Shell) -> Result<()> {
    shell.expect(0, r"mkdir trimmed; printf 'FROM api\nRUN apt-get purge -y libgomp1\n' >trimmed/Dockerfile")?;
    shell.expect(0, "docker build -t trimmed trimmed && docker save -o trimmed.tar trimmed")?;
    print!("{}", shell.expect(1, "abilint trimmed.tar --since api.tar")?);
    let report: Value = serde_json::from_str(&shell.expect(1, "abilint trimmed.tar --format json")?)?;
    let finding = &report["findings"][0];
    ensure!(finding["details"].to_string().contains("(RUN apt-get purge -y libgomp1)"), "no layer is named: {finding}");
    let output = shell.expect(1, finding["reproduce"].as_str().context("there is no reproducer")?)?;
    ensure!(output.contains("libgomp.so.1: cannot open shared object file"), "it failed otherwise:\n{output}");
    Ok(())
}

/// The commands that abilint gives for a list of packages must install them in a folder, and check that.
fn lock_files(shell: &Shell) -> Result<()> {
    shell.expect(0, "cd worker; uv export --quiet --frozen --no-emit-workspace --output-file pylock.toml")?;
    for list in ["api/requirements.txt", "worker/uv.lock", "worker/pylock.toml"] {
        let advice = shell.expect(2, &format!("abilint {list}"))?;
        let (_, commands) = advice.split_once("check that: ").with_context(|| format!("no commands in: {advice}"))?;
        shell.expect(
            0,
            &format!(
                "rm -rf abilint-packages; {} --fail-on never; ls -d abilint-packages/lightgbm-4.5.0.*",
                commands.trim()
            ),
        )?;
    }
    Ok(())
}

fn sources() -> PathBuf {
    crate::repository().join("testdata/docker")
}

struct Shell<'a> {
    folder: &'a Path,
}

impl Shell<'_> {
    /// Runs a script that must end with this status, and gives all that it printed.
    fn expect(&self, status: i32, script: &str) -> Result<String> {
        println!("$ {}", script.trim_end());
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let own = [self.folder.join("bin"), sources(), self.folder.join("tools/bin")];
        let path = std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited)))?;
        let mut command = process::without_loader_variables("bash");
        command.args(["-euo", "pipefail", "-c", script]).current_dir(self.folder);
        let output = process::capture(command.env("PATH", path).env("STORAGE", self.folder))?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.code() == Some(status), "expected status {status}, and got {}:\n{text}", output.status);
        Ok(text)
    }
}
