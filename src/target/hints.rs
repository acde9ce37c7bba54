//! What to do instead, for the things that people name as a target and that are none.

use std::path::{Path, PathBuf};

use super::discover;
use super::root::Root;
use crate::elf::Store;
use crate::knowledge::Version;
use crate::text::{self, shell_word};

const LOOKED_AT: u64 = 64 << 10;
const PACKAGES: &str = "abilint-packages";
const EXPORT: &str = "pylock.abilint.toml";
/// The minor releases of glibc that uv's `--python-platform` knows.
const UV_GLIBCS: [u64; 12] = [17, 28, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40];

/// For a text file.
pub fn instead_of_file(root: &Root, path: &Path, given: &Path) -> Option<String> {
    let name = text::file_name(path);
    let word = shell_word(given);
    let content = root.files.file(path).ok()?;
    let start = text::decode(&content.open().ok()?.read(0, content.size.min(LOOKED_AT) as usize).ok()?);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let folder = given.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    // uv only links files from its cache, and takes the releases that it will take in the build.
    let install = format!("uv pip install --quiet --target {PACKAGES}{}", for_system(root, path));
    let (commands, target): (String, PathBuf) = match extension {
        "py" | "ipynb" => return Some(script(&word)),
        _ if start.starts_with("#!") && start.lines().next()?.contains("python") => return Some(script(&word)),
        "lock" if name == "uv.lock" => {
            let export =
                format!("uv export --quiet --project {} --frozen --no-dev --no-emit-workspace", shell_word(folder));
            (format!("{export} --format pylock.toml --output-file {EXPORT} && {install} -r {EXPORT}"), PACKAGES.into())
        }
        "lock" if name == "pixi.lock" => {
            (format!("pixi install --frozen --manifest-path {}", shell_word(folder)), folder.join(".pixi/envs/default"))
        }
        "yml" | "yaml" if start.lines().any(|line| line.starts_with("dependencies:")) => {
            (format!("micromamba create --yes --quiet --prefix ./{PACKAGES} --file {word}"), PACKAGES.into())
        }
        "toml" if name.starts_with("pylock.") || name == "pyproject.toml" => {
            (format!("{install} -r {word}"), PACKAGES.into())
        }
        _ if start.contains("Traceback (most recent call last)") => return Some(log(&word)),
        "txt" | "in" if is_requirements(&name, &start) => (format!("{install} -r {word}"), PACKAGES.into()),
        "log" | "txt" | "out" | "err" => return Some(log(&word)),
        _ => return None,
    };
    let system = root.destination.as_ref().map(|system| format!(" --on {}", shell_word(&system.name)));
    let check = format!("abilint {}{}", shell_word(&target), system.unwrap_or_default());
    Some(format!(
        "it lists packages, and abilint judges their files. Install them in a folder, and check that: {commands} && {check}"
    ))
}

/// The options with which uv chooses wheels for the system of `--on`: its Python, or the project's, and its glibc.
fn for_system(root: &Root, list: &Path) -> String {
    let Some(system) = &root.destination else { return String::new() };
    let python = match &system.release {
        None => discover::default_python(root, &Store::default()).ok().map(|python| python.version),
        Some(_) => {
            let pinned = root.files.read_text(&list.with_file_name(".python-version")).unwrap_or_default();
            Version::parse(pinned.trim()).map(|version| version.release())
        }
    };
    let platform = system
        .release
        .as_ref()
        .and_then(|release| UV_GLIBCS.into_iter().rfind(|&minor| minor <= release.glibc.minor()));
    let python = python.map(|(major, minor)| format!(" --python-version {major}.{minor}"));
    let platform = platform.map(|minor| format!(" --python-platform {}-manylinux_2_{minor}", std::env::consts::ARCH));
    python.unwrap_or_default() + &platform.unwrap_or_default()
}

/// For a path that does not exist, and reads like the name of an image.
pub fn instead_of_absent(given: &Path) -> Option<String> {
    let name = given.to_str().filter(|name| name.starts_with(|first: char| first.is_ascii_alphanumeric()))?;
    let (repository, _) = name.rsplit('/').next()?.split_once(':')?;
    (!repository.contains('.'))
        .then(|| format!("to check an image of that name: docker save {} | abilint -", shell_word(name)))
}

fn script(word: &str) -> String {
    format!("it is a script, not an environment; to judge what it imports: abilint --script {word}")
}

fn log(word: &str) -> String {
    format!("it is text, not an ELF file; if it is the log of a crash: abilint --log {word}")
}

/// Under another name, every line must be an option, or a name with no plain word after it.
fn is_requirements(name: &str, text: &str) -> bool {
    let is_requirement = |line: &str| {
        let rest = line.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
        line.starts_with('-') || rest.trim_start().chars().next().is_none_or(|next| "=<>~![;@#\\".contains(next))
    };
    name.contains("requirements") || text.lines().map(str::trim).all(is_requirement)
}
