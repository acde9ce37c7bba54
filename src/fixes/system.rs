//! The commands of the target's own Linux distribution.

use std::path::Path;

use crate::files::OsRelease;
use crate::knowledge;
use crate::python::Environment;
use crate::text::{self, shell_word};
use crate::verdict::{Command, Operand};

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Debian,
    Fedora,
    Suse,
    Alpine,
}

pub struct PackageManager {
    family: Family,
    /// Such as `debian:13`.
    release: Option<String>,
    /// The words before the packages.
    install: String,
}

impl PackageManager {
    /// `None` for a distribution whose packages `rules/` does not name.
    pub fn of(environment: &Environment) -> Option<Self> {
        let files = &environment.files;
        let named = environment.release.as_ref();
        let (tool, release) = match named {
            Some(release) => (release.manager()?, Some(release.name.clone())),
            None => installed_tool(environment)?,
        };
        let is_here = files.is_native() && named.is_none();
        let is_other_user = environment.machine.variable("USER").is_some_and(|user| user != "root");
        let sudo = if is_here && is_other_user { "sudo " } else { "" };
        let (family, install) = match tool {
            "apt-get" => (Family::Debian, apt_line(sudo)),
            "apk" => (Family::Alpine, format!("{sudo}apk add")),
            "zypper" => (Family::Suse, format!("{sudo}zypper install -y")),
            tool => (Family::Fedora, format!("{sudo}{tool} install -y")),
        };
        Some(Self { family, release, install })
    }

    /// apt, for a reader whose system is not at hand.
    pub fn apt() -> Self {
        Self { family: Family::Debian, release: None, install: apt_line("") }
    }

    /// The package that holds a library. All but apt also take the SONAME of one that `rules/` does not know.
    pub fn package(&self, library: &str) -> Option<String> {
        let known = knowledge::system().holding(library);
        let by_soname = |word: String| library.contains(".so.").then_some(word);
        match self.family {
            Family::Debian => knowledge::apt().package(self.release.as_deref(), library).map(str::to_owned),
            Family::Fedora => known.and_then(|row| row.fedora.clone()).or(by_soname(format!("{library}()(64bit)"))),
            Family::Suse => by_soname(format!("{library}()(64bit)")),
            Family::Alpine => known.and_then(|row| row.alpine.clone()).or(by_soname(format!("so:{library}"))),
        }
    }

    pub fn install(&self, packages: Vec<String>) -> Command {
        let operands = packages.iter().map(|name| Operand::word(name.trim_start_matches('-')));
        Command::after_line(self.install.clone(), operands.collect())
    }

    /// A command that looks for the package of a library.
    pub fn search(&self, library: &str) -> String {
        match self.family {
            Family::Debian => format!("apt-file search {}", shell_word(format!("/{library}"))),
            Family::Fedora => format!("dnf provides {}", shell_word(format!("*/{library}"))),
            Family::Suse => format!("zypper search --provides {}", shell_word(library.trim_start_matches('-'))),
            Family::Alpine => format!("apk search {}", shell_word(text::family_name(library).trim_start_matches('-'))),
        }
    }
}

/// Images are shipped without apt's lists, and a machine's may be out of date.
fn apt_line(sudo: &str) -> String {
    format!("{sudo}apt-get update && {sudo}apt-get install -y --no-install-recommends")
}

/// The program that installs a system's packages, and its release, by `os-release`. A system that was cut down to its
/// libraries has none, and is known by where it keeps those.
fn installed_tool(environment: &Environment) -> Option<(&'static str, Option<String>)> {
    let files = &environment.files;
    let Some(release) = OsRelease::read(files) else {
        let names = files.list(Path::new("/lib")).unwrap_or_default();
        let has = |pattern: &str| names.iter().any(|name| text::matches(pattern, &name.to_string_lossy()));
        return if has("ld-musl-*") { Some(("apk", None)) } else { has("*-linux-gnu").then_some(("apt-get", None)) };
    };
    let value = |key| release.value(key);
    let has = |tool: &&str| files.resolve(&Path::new("/usr/bin").join(tool)).is_ok();
    let mut ids = ["ID", "ID_LIKE"].into_iter().filter_map(value).flat_map(|ids| ids.split(' '));
    let tool = ids.find_map(|id| match id {
        "debian" | "ubuntu" => Some("apt-get"),
        "fedora" | "rhel" | "centos" => Some(["dnf", "microdnf", "yum"].into_iter().find(has).unwrap_or("dnf")),
        "suse" => Some("zypper"),
        "alpine" => Some("apk"),
        _ => None,
    })?;
    Some((tool, value("ID").zip(value("VERSION_ID")).map(|(id, version)| format!("{id}:{version}"))))
}
