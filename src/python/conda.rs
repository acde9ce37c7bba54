//! The packages of a conda prefix, from `conda-meta`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::distribution::{Distribution, EntryFinder, Installer, read_each, recorded_path};
use super::metadata;
use super::requirement::Requirement;
use crate::files::{Files, Gap, OrGap};
use crate::knowledge::Version;
use crate::text;

impl Distribution {
    pub(super) fn in_conda_prefix(files: &Files, prefix: &Path, sites: &[PathBuf]) -> (Vec<Self>, Vec<Gap>) {
        #[derive(Deserialize)]
        struct Record {
            name: String,
            version: String,
            #[serde(default)]
            files: Vec<String>,
            #[serde(default)]
            depends: Vec<String>,
        }
        let folder = prefix.join("conda-meta");
        let read = |path: PathBuf, gaps: &mut Vec<Gap>| {
            let record: Record = serde_json::from_str(&files.optional_text(&path).or_gap(gaps)?)
                .map_err(|error| gaps.push(Gap::new(&path, error)))
                .ok()?;
            let mut distribution = Self {
                name: record.name,
                version: Version::parse(&record.version),
                installer: Installer::Conda,
                metadata: path,
                requirements: record
                    .depends
                    .iter()
                    .filter_map(|line| line.split([' ', '<', '>', '=', '!', '~', '[']).next())
                    .map(|name| Requirement::new(name, ""))
                    .collect(),
                depends: record.depends,
                ..Self::default()
            };
            let site =
                sites.iter().find_map(|site| Some((site, format!("{}/", site.strip_prefix(prefix).ok()?.to_str()?))));
            let mut modules = EntryFinder::default();
            for file in &record.files {
                match site.as_ref().and_then(|(site, lead)| Some((site, file.strip_prefix(lead)?))) {
                    Some((site, inner)) => distribution.add(site, inner, "", None, &mut modules),
                    None if text::is_library_name(file.as_bytes()) => {
                        distribution.add(prefix, file, "", None, &mut modules)
                    }
                    None => {}
                }
            }
            distribution.entries = modules.entries();
            Some(distribution)
        };
        let (mut packages, gaps) =
            read_each(files, &folder, |name, gaps| name.ends_with(".json").then(|| read(folder.join(name), gaps))?);
        let mut listed = FxHashSet::default();
        let libraries = packages.iter().flat_map(|package| &package.files).filter(|file| file.is_library());
        let shared: FxHashSet<OsString> =
            libraries.map(|file| file.path.as_os_str()).filter(|path| !listed.insert(*path)).map(Into::into).collect();
        for package in &mut packages {
            if package.files.iter().any(|file| shared.contains(file.path.as_os_str())) {
                package.read_conda_hashes(files, prefix, &shared);
            }
        }
        (packages, gaps)
    }

    /// All the files that a conda record lists.
    pub(super) fn conda_paths(&self, files: &Files) -> Vec<PathBuf> {
        #[derive(Default, Deserialize)]
        struct Record {
            files: Vec<String>,
        }
        let Some(prefix) = self.metadata.ancestors().nth(2) else { return Vec::new() };
        let record: Record =
            serde_json::from_str(&files.read_text(&self.metadata).unwrap_or_default()).unwrap_or_default();
        record.files.iter().map(|file| recorded_path(prefix, file)).collect()
    }

    /// The hashes are most of a record, so they are read only for the paths that several packages list.
    fn read_conda_hashes(&mut self, files: &Files, prefix: &Path, wanted: &FxHashSet<OsString>) -> Option<()> {
        #[derive(Deserialize)]
        struct Record {
            paths_data: Paths,
        }
        #[derive(Deserialize)]
        struct Paths {
            paths: Vec<PathData>,
        }
        #[derive(Deserialize)]
        struct PathData {
            _path: String,
            sha256: Option<String>,
            sha256_in_prefix: Option<String>,
            size_in_bytes: Option<u64>,
        }
        let record: Record = serde_json::from_str(&files.read_text(&self.metadata).ok()?).ok()?;
        let entries: FxHashMap<PathBuf, &PathData> =
            record.paths_data.paths.iter().map(|entry| (recorded_path(prefix, &entry._path), entry)).collect();
        for file in self.files.iter_mut().filter(|file| wanted.contains(file.path.as_os_str())) {
            let Some(entry) = entries.get(&file.path) else { continue };
            let hex = entry.sha256_in_prefix.as_deref().or(entry.sha256.as_deref());
            file.hash = hex.and_then(metadata::record_hash).unwrap_or_default();
            file.size = entry.size_in_bytes;
        }
        Some(())
    }
}
