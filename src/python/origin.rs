//! Distributions that were installed from a project's folder, as `direct_url.json` tells.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::metadata;
use super::names::is_identifier;
use crate::files::Files;
use crate::text;

#[derive(Clone)]
pub struct Origin {
    /// The real path of the project's folder.
    pub folder: PathBuf,
    pub is_editable: bool,
}

impl Origin {
    pub(super) fn parse(files: &Files, direct_url: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct DirectUrl {
            url: String,
            #[serde(default)]
            subdirectory: String,
            dir_info: Folder,
        }
        #[derive(Deserialize)]
        struct Folder {
            #[serde(default)]
            editable: bool,
        }
        let origin: DirectUrl = serde_json::from_str(direct_url).ok()?;
        let mut parts = origin.url.strip_prefix("file://")?.split('%');
        let mut path = parts.next()?.as_bytes().to_vec();
        for part in parts {
            path.push(u8::from_str_radix(part.get(..2)?, 16).ok()?);
            path.extend(part[2..].bytes());
        }
        let folder = Path::new(&String::from_utf8(path).ok()?).join(origin.subdirectory);
        Some(Self { folder: files.real_path(&folder).unwrap_or(folder), is_editable: origin.dir_info.editable })
    }

    /// The `.dist-info` folders of a site folder that have an origin. What cannot be read is a gap of the environment.
    pub fn in_site(files: &Files, site: &Path) -> Vec<(PathBuf, Self)> {
        let names = files.list(site).unwrap_or_default();
        let folders = names.iter().filter(|name| name.as_encoded_bytes().ends_with(b".dist-info"));
        let read = |folder: PathBuf| {
            let origin = Self::parse(files, &files.read_text(&folder.join("direct_url.json")).ok()?)?;
            Some((folder, origin))
        };
        folders.map(|name| site.join(name)).filter_map(read).collect()
    }
}

/// What an editable install has put in a site folder.
pub struct Editable {
    /// Its files at the top of that folder, among which are those that run at start-up.
    pub(super) top_files: Vec<PathBuf>,
    /// The module names that the places of its shared objects give them.
    pub extensions: Vec<String>,
}

impl Editable {
    pub(super) fn in_site(files: &Files, site: &Path) -> Vec<Self> {
        let read = |(folder, _): (PathBuf, Origin)| {
            let mut editable = Self { top_files: Vec::new(), extensions: Vec::new() };
            metadata::record(&files.read_text(&folder.join("RECORD")).unwrap_or_default(), |path, _, _| {
                editable.top_files.extend((!path.contains('/')).then(|| site.join(path)));
                if path.ends_with(".so") {
                    editable.extensions.extend(module_name(path));
                }
            });
            editable
        };
        Origin::in_site(files, site).into_iter().filter(|(_, origin)| origin.is_editable).map(read).collect()
    }
}

/// The module that a file would be, at this path from a site folder.
pub(super) fn module_name(path: &str) -> Option<String> {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let parts = folders.split_terminator('/').chain(Some(text::stem(name)).filter(|stem| *stem != "__init__"));
    let parts: Vec<&str> = parts.collect();
    (!parts.is_empty() && parts.iter().all(|part| is_identifier(part))).then(|| parts.join("."))
}
