//! Asks conda's solver what a call would do, and has it fetch the packages without linking them.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::Setback;
use super::downloads::Downloads;
use super::transaction::{CondaPackage, Solution};
use crate::verdict::Call;

/// The parts of `--dry-run --json` that conda, mamba and micromamba agree on.
#[derive(Default, Deserialize)]
#[serde(default)]
struct DryRun {
    actions: Actions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "UPPERCASE")]
struct Actions {
    fetch: Vec<Record>,
    link: Vec<Record>,
    unlink: Vec<Record>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    name: String,
    version: String,
    build_string: String,
    size: u64,
}

pub fn solve(downloads: &Downloads, call: &Call) -> Result<Solution, Setback> {
    let arguments = call.arguments().unwrap_or_default();
    let scratch = &downloads.scratch;
    let output = scratch.capture(&[&arguments[..], &["--dry-run".into(), "--json".into()]].concat())?;
    let parsed = serde_json::from_str::<DryRun>(&output.stdout).ok().filter(|_| output.is_success());
    let actions = parsed.ok_or_else(|| Setback::Rejected("the solver finds no way to do it".to_owned()))?.actions;
    if actions.link.is_empty() {
        return Err(Setback::Rejected("the solver would change nothing".to_owned()));
    }
    downloads.make_room(actions.fetch.iter().fold(0, |sum, record| record.size.saturating_add(sum)))?;
    let output = scratch.capture(&[&arguments[..], &["--download-only".into(), "--quiet".into()]].concat())?;
    let mut linked = Vec::new();
    for Record { name, version, build_string, .. } in actions.link {
        let Some(folder) = unpacked(&scratch.path().join("conda"), &format!("{name}-{version}-{build_string}")) else {
            return Err(Setback::Rejected(format!("{name} {version} cannot be fetched: {}", output.complaint())));
        };
        linked.push(CondaPackage { name, version, folder });
    }
    let unlinked = actions.unlink.into_iter().map(|record| record.name).collect();
    Ok(Solution { call: call.clone(), unlinked, linked })
}

/// conda unpacks a package at the top of its cache, and micromamba under the parts of the channel's URL.
fn unpacked(cache: &Path, name: &str) -> Option<PathBuf> {
    let entries = walkdir::WalkDir::new(cache).into_iter();
    let outside_packages = entries.filter_entry(|entry| !entry.path().with_file_name("info/index.json").exists());
    let mut paths = outside_packages.flatten().map(walkdir::DirEntry::into_path);
    paths.find(|path| path.ends_with(name) && path.join("info/index.json").exists())
}

/// Writes into an unpacked package the file of `conda-meta` that linking it would make. `site` is the path from the
/// prefix to the folder that takes the `site-packages` of a package for any Python.
pub fn write_record(package: &CondaPackage, site: &Path) -> std::io::Result<()> {
    let info = package.folder.join("info");
    let mut record: Value = serde_json::from_slice(&fs::read(info.join("index.json"))?)?;
    let paths: Value = serde_json::from_slice(&fs::read(info.join("paths.json"))?)?;
    let mut files = Vec::new();
    for path in paths["paths"].as_array().into_iter().flatten().filter_map(|entry| entry["_path"].as_str()) {
        files.push(path.strip_prefix("site-packages/").map_or_else(|| path.into(), |inner| site.join(inner)));
    }
    if let Some(fields) = record.as_object_mut() {
        fields.extend([("files".to_owned(), json!(files)), ("paths_data".to_owned(), paths)]);
    }
    let folder = package.folder.join("conda-meta");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(format!("{}.json", crate::text::file_name(&package.folder))), record.to_string())
}
