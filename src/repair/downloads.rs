//! Asks pip or uv which releases there are, and has it fetch their wheels.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;

use super::process::{Output, Scratch};
use super::transaction::{Download, Payload};
use super::{Error, Setback};
use crate::fixes::Pip;
use crate::knowledge::Version;
use crate::python::requirement::{Requirement, pep440};

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Lowest,
    Highest,
}

pub struct Downloads {
    pub scratch: Scratch,
    /// How many bytes the temporary folder may hold before no further download is started.
    budget: u64,
    /// The releases that pip has listed, the lowest first.
    listed: BTreeMap<String, Vec<String>>,
    fetched: BTreeMap<(String, String), Download>,
}

impl Downloads {
    pub fn new(budget: u64) -> Result<Self, Error> {
        Ok(Self { scratch: Scratch::new()?, budget, listed: BTreeMap::new(), fetched: BTreeMap::new() })
    }

    /// Fails unless so many more bytes fit in the budget.
    pub fn make_room(&self, bytes: u64) -> Result<(), Setback> {
        if self.scratch.size().saturating_add(bytes) < self.budget { Ok(()) } else { Err(Setback::OverBudget) }
    }

    /// The lowest or highest release that a specifier allows, of those that have a wheel for the interpreter.
    pub fn find(&mut self, pip: &Pip, name: &str, specifier: &str, end: End) -> Result<Option<String>, Setback> {
        // The name comes from a file, and must not be read as an option, a path or a URL.
        let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '-');
        if !is_name || specifier.contains(char::is_whitespace) {
            return Err(Setback::Rejected(format!("`{name}{specifier}` is not a requirement")));
        }
        if pip.is_uv {
            return self.resolve_with_uv(pip, name, specifier, end);
        }
        let requirement = Requirement::new(name, specifier);
        let mut allowed = self
            .list_with_pip(pip, name)?
            .into_iter()
            .filter(|release| Version::parse(release).is_some_and(|version| !requirement.excludes(&version)));
        Ok(if end == End::Lowest { allowed.next() } else { allowed.next_back() })
    }

    /// uv lists no releases, but it resolves a requirement to either end of its range.
    fn resolve_with_uv(&self, uv: &Pip, name: &str, specifier: &str, end: End) -> Result<Option<String>, Setback> {
        const NO_SOLUTION: i32 = 1;
        let input = self.scratch.path().join("requirements.in");
        fs::write(&input, format!("{name}{specifier}\n"))?;
        let resolution = if end == End::Lowest { "lowest" } else { "highest" };
        let flags = format!("--quiet --no-deps --no-header --no-annotate --color never --resolution {resolution}");
        let output = self.ask(uv, "compile", &flags, [input.into()])?;
        if !output.is_success() && output.status != Some(NO_SOLUTION) {
            return Err(Error::Failed(format!("uv cannot look for releases of {name}: {}", output.complaint())).into());
        }
        let pinned = output.stdout.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix("=="));
        Ok(pinned.and_then(|rest| rest.split_whitespace().next()).and_then(pep440).map(|version| version.to_string()))
    }

    fn list_with_pip(&mut self, pip: &Pip, name: &str) -> Result<Vec<String>, Setback> {
        if let Some(releases) = self.listed.get(name) {
            return Ok(releases.clone());
        }
        let output = self.ask(pip, "index", "versions", [name.into()])?;
        let Some(line) = output.stdout.lines().find_map(|line| line.strip_prefix("Available versions: ")) else {
            return Err(Setback::Rejected(format!("pip lists no wheel of {name}: {}", output.complaint())));
        };
        let mut versions: Vec<_> = line.split(',').filter_map(|release| pep440(release.trim())).collect();
        versions.sort();
        let releases: Vec<String> = versions.iter().map(ToString::to_string).collect();
        self.listed.insert(name.to_owned(), releases.clone());
        Ok(releases)
    }

    /// Fetches a release that [`Self::find`] has given, without its dependencies.
    pub fn fetch(&mut self, pip: &Pip, name: &str, version: &str) -> Result<Download, Setback> {
        let key = (name.to_owned(), version.to_owned());
        if let Some(download) = self.fetched.get(&key) {
            return Ok(download.clone());
        }
        self.make_room(0)?;
        let folder = self.scratch.new_folder()?;
        let operands = [folder.clone().into(), format!("{name}=={version}").into()];
        let output = match pip.is_uv {
            true => self.ask(pip, "install", "--quiet --no-deps --prefix", operands)?,
            false => self.ask(pip, "download", "--quiet --no-deps --dest", operands)?,
        };
        let first = fs::read_dir(&folder)?.next().transpose()?;
        let files = match first {
            Some(_) if output.is_success() && pip.is_uv => Payload::Prefix(folder),
            Some(wheel) if output.is_success() => Payload::Wheel(wheel.path()),
            _ => return Err(Setback::Rejected(format!("{name} {version} cannot be fetched: {}", output.complaint()))),
        };
        let download = Download { version: version.to_owned(), files };
        self.fetched.insert(key, download.clone());
        Ok(download)
    }

    /// Runs the installer for wheels only, so that it builds nothing.
    fn ask<const N: usize>(&self, pip: &Pip, verb: &str, flags: &str, rest: [OsString; N]) -> Result<Output, Error> {
        let mut arguments = pip.program.clone();
        arguments.push(verb.into());
        arguments.extend(pip.options.iter().cloned());
        arguments.extend(["--only-binary", ":all:"].into_iter().chain(flags.split(' ')).map(OsString::from));
        arguments.extend(rest);
        self.scratch.capture(&arguments)
    }
}
