//! Wheels, laid over an environment as an installer would unpack them.

use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::distribution::recorded_path;
use super::{Interpreter, metadata, requirement};
use crate::files::{Content, Files, Gap, LARGEST_TEXT, OrGap, Zip, archive};
use crate::knowledge::Version;
use crate::text;

/// What a wheel's file name says.
#[derive(Clone)]
pub struct WheelName {
    pub path: PathBuf,
    pub distribution: String,
    /// `None`, which is older than any other, for a version that PEP 440 does not allow.
    pub version: Option<pep440_rs::Version>,
    pub(super) build: u64,
    pub(super) tag: String,
}

impl WheelName {
    pub fn parse(path: &Path) -> Result<Self, String> {
        let name = text::file_name(path);
        let parts: Vec<&str> = name.trim_end_matches(".whl").split('-').collect();
        let parsed = match parts[..] {
            [distribution, version, ref build @ .., python, abi, platform] if build.len() < 2 => {
                version.starts_with(|first: char| first.is_ascii_digit()).then(|| Self {
                    path: path.to_owned(),
                    distribution: metadata::normalized(distribution),
                    // Older tools write the `+` of a local version as `_`.
                    version: requirement::pep440(version)
                        .or_else(|| requirement::pep440(&version.replacen('_', "+", 1))),
                    build: build.first().and_then(|build| Version::parse(build)).map_or(0, |build| build.major()),
                    tag: format!("{python}-{abi}-{platform}"),
                })
            }
            _ => None,
        };
        parsed.ok_or_else(|| "it is not named like a wheel: name-version-python-abi-platform.whl".to_owned())
    }

    /// Whether it is the same build as a wheel for one machine, under a tag that an index accepts.
    pub fn is_portable_form_of(&self, local: &Self) -> bool {
        let Some((python, architecture)) = local.tag.split_once("-linux_") else { return false };
        let platforms = self.tag.strip_prefix(python).and_then(|rest| rest.strip_prefix('-'));
        self.version == local.version
            && platforms.is_some_and(|platforms| !platforms.starts_with("linux_") && platforms.ends_with(architecture))
    }
}

/// The distribution and the version in the name of a source archive.
pub fn source_release(name: &str) -> Option<(String, pep440_rs::Version)> {
    const SUFFIXES: [&str; 8] = [".tar.gz", ".tgz", ".zip", ".tar.bz2", ".tbz", ".tar.xz", ".txz", ".tar"];
    let stem = SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix))?;
    let split = |(dash, _)| Some((metadata::normalized(&stem[..dash]), requirement::pep440(&stem[dash + 1..])?));
    stem.match_indices('-').find_map(split)
}

/// A wheel's files, at the paths where they would be installed.
pub struct Wheel {
    pub name: WheelName,
    pub files: Vec<(PathBuf, Content)>,
    pub(super) requires_python: Option<String>,
}

impl Wheel {
    pub fn open(name: WheelName, file: &Content, python: &Interpreter) -> io::Result<Self> {
        let members = archive::members(file)?;
        let is_metadata = |path: &Path| {
            path.iter().count() == 2
                && path.parent().is_some_and(|folder| folder.extension() == Some("dist-info".as_ref()))
        };
        let Some((metadata, fields)) = members.iter().find(|(path, _)| is_metadata(path) && path.ends_with("METADATA"))
        else {
            return Err(io::Error::other("it is not a wheel: it has no .dist-info/METADATA"));
        };
        // Damage to it is reported when the members are verified.
        let fields = text::with_unix_lines(text::decode(&fields.read_all(LARGEST_TEXT).unwrap_or_default()));
        let requires_python = metadata::headers(&fields, "Requires-Python").next().map(str::to_owned);
        let record = metadata.with_file_name("RECORD");
        let listed = members.iter().find(|(path, _)| *path == record).map(|(_, file)| file.read_all(LARGEST_TEXT));
        let installed = installed_record(&text::decode(&listed.transpose()?.unwrap_or_default()), &members, python);
        let members = members.into_iter().filter(|(path, _)| *path != record);
        let members = members.chain([(record.clone(), Content::from_bytes(installed.as_bytes()))]);
        let files = members.filter_map(|(path, content)| Some((destination(&path, python)?, content))).collect();
        Ok(Self { name, files, requires_python })
    }

    /// The files of the installed release that this wheel replaces.
    pub fn replaces(&self, files: &Files, site: &Path) -> (Vec<PathBuf>, Vec<Gap>) {
        let is_same = |name: &&str| {
            (name.ends_with(".dist-info") || name.ends_with(".egg-info"))
                && name.split('-').next().map(metadata::normalized).as_ref() == Some(&self.name.distribution)
        };
        let mut paths = Vec::new();
        let mut gaps = Vec::new();
        for folder in files
            .list(site)
            .or_gap(&mut gaps)
            .iter()
            .filter_map(|name| name.to_str())
            .filter(is_same)
            .map(|name| site.join(name))
        {
            metadata::record(
                &files.optional_text(&folder.join("RECORD")).or_gap(&mut gaps).unwrap_or_default(),
                |path, _, _| {
                    paths.extend(Some(recorded_path(site, path)).filter(|path| files.is_file(path)));
                },
            );
            paths.push(folder);
        }
        (paths, gaps)
    }

    pub fn install(&self, tree: &mut Zip) {
        self.files.iter().for_each(|(path, content)| tree.add(path.clone(), content.clone()));
    }
}

/// Where a member goes. Headers and scripts play no part in loading.
fn destination(member: &Path, python: &Interpreter) -> Option<PathBuf> {
    let mut parts = member.iter();
    if !parts.next()?.as_encoded_bytes().ends_with(b".data") {
        return Some(python.install_folder.join(member));
    }
    match parts.next()?.to_str()? {
        "purelib" | "platlib" => Some(python.install_folder.join(parts.as_path())),
        "data" => {
            // Debian's and Fedora's interpreters in /usr install into /usr/local.
            let local = python.prefix.join("local");
            Some(if python.install_folder.starts_with(&local) { &local } else { &python.prefix }.join(parts.as_path()))
        }
        _ => None,
    }
}

/// RECORD as an installer rewrites it: with the `.data` folders moved, and with the members that it left out.
fn installed_record(record: &str, members: &[(PathBuf, Content)], python: &Interpreter) -> String {
    let mut rewritten = String::new();
    let mut add = |path: &Path, hash: &str, size: Option<u64>| {
        if let Some(path) = destination(path, python) {
            let path =
                path.strip_prefix(&python.install_folder).unwrap_or(&path).to_string_lossy().replace('"', "\"\"");
            rewritten += &format!("\"{path}\",{hash},{}\n", size.map(|size| size.to_string()).unwrap_or_default());
        }
    };
    let mut listed = FxHashSet::default();
    metadata::record(record, |path, hash, size| {
        listed.insert(PathBuf::from(path));
        add(Path::new(path), hash, size);
    });
    for (path, content) in members.iter().filter(|(path, _)| !listed.contains(path)) {
        add(path, "", Some(content.size));
    }
    rewritten
}
