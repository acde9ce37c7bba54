//! The install plan of a Meson build folder, from which the editable install of a project finds its modules.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::origin::module_name;
use crate::files::{self, Files, Gap};
use crate::text;

#[derive(Deserialize)]
struct Installation {
    destination: String,
    #[serde(default)]
    exclude_files: Vec<PathBuf>,
    #[serde(default)]
    exclude_dirs: Vec<PathBuf>,
}

/// The Python files and shared objects that would go to a site folder, each with the module that it would be.
pub(super) fn modules(files: &Files, build: &Path) -> Result<Vec<(String, PathBuf)>, Gap> {
    let path = build.join("meson-info/intro-install_plan.json");
    let text = files.read_text(&path).map_err(|error| Gap::new(&path, files::cause(&error)))?;
    let plan: BTreeMap<String, BTreeMap<PathBuf, Installation>> =
        serde_json::from_str(&text).map_err(|error| Gap::new(&path, error))?;
    let is_wanted = |name: &[u8]| name.ends_with(b".py") || text::is_library_name(name);
    let mut modules = Vec::new();
    for (source, entry) in plan.into_values().flatten() {
        let Some(("{py_platlib}" | "{py_purelib}", place)) = entry.destination.split_once('/') else { continue };
        if !files.is_folder(&source) {
            if is_wanted(place.as_bytes()) {
                modules.extend(module_name(place).map(|name| (name, source)));
            }
            continue;
        }
        for file in files.walk(&source, &|name| name != b"__pycache__", &is_wanted).paths {
            let Ok(inner) = file.strip_prefix(&source) else { continue };
            if !entry.exclude_files.iter().chain(&entry.exclude_dirs).any(|excluded| inner.starts_with(excluded)) {
                let name = module_name(&Path::new(place).join(inner).to_string_lossy());
                modules.extend(name.map(|name| (name, file)));
            }
        }
    }
    // An extension comes before a source file of the same name.
    modules.sort_by_key(|(_, file)| file.extension() == Some("py".as_ref()));
    Ok(modules)
}
