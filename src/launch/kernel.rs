//! The Jupyter kernel that a notebook names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Launch;
use crate::files::{Files, Gap};
use crate::knowledge;

/// A kernelspec.
pub struct Kernel {
    /// Its `kernel.json`.
    pub path: PathBuf,
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    argv: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
}

impl Kernel {
    /// The first kernelspec of a name, where Jupyter looks. `prefixes` are the environments that Jupyter may run from.
    pub fn find(files: &Files, launch: &Launch, name: &str, prefixes: &[PathBuf]) -> Result<Option<Self>, Gap> {
        let variable = |name: &str| launch.variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let of_user = variable("JUPYTER_DATA_DIR")
            .or_else(|| Some(variable("XDG_DATA_HOME")?.join("jupyter")))
            .or_else(|| Some(variable("HOME")?.join(".local/share/jupyter")));
        let of_server = launch.locate(files, "jupyter").and_then(|path| Some(path.parent()?.parent()?.to_owned()));
        let mut folders: Vec<PathBuf> = variable("JUPYTER_PATH").iter().flat_map(std::env::split_paths).collect();
        folders.extend(prefixes.iter().map(|prefix| prefix.join("share/jupyter")));
        folders.extend(of_user.into_iter().chain(of_server.map(|prefix| prefix.join("share/jupyter"))));
        folders.extend_from_slice(&knowledge::launch().jupyter.system_folders);
        // Jupyter takes a kernel's name in any case.
        for kernels in folders.iter().map(|folder| files.absolute(&folder.join("kernels"))) {
            let names = files.list(&kernels).unwrap_or_default();
            let Some(own) = names.iter().find(|own| own.eq_ignore_ascii_case(name)) else { continue };
            let path = kernels.join(own).join("kernel.json");
            let Some(text) = files.optional_text(&path)? else { continue };
            let spec =
                serde_json::from_str(&text).map_err(|error| Gap::new(&path, format!("it is malformed: {error}")))?;
            return Ok(Some(Self { path, spec }));
        }
        Ok(None)
    }

    /// The process that a server starts, which inherits from `server`.
    pub fn launch(&self, files: &Files, server: &Launch) -> Launch {
        let mut launch = server.clone();
        launch.kernelspec = Some(self.path.clone());
        for (name, value) in &self.spec.env {
            launch.export(name, Some(substituted(value, server)), &self.path);
        }
        launch.sources.push(files.relative(&self.path).unwrap_or(&self.path).display().to_string());
        let folder = self.path.parent().unwrap_or(&self.path).to_string_lossy();
        let mut words: Vec<String> =
            self.spec.argv.iter().map(|word| word.replace("{resource_dir}", &folder)).collect();
        // A bare `python` is the server's own, and so that of the environment which holds the kernelspec.
        if let Some(first) = words.first_mut().filter(|first| first.starts_with("python"))
            && let Some(own) = self.path.ancestors().nth(5).map(|prefix| prefix.join("bin").join(&*first))
            && files.is_file(Path::new(&own))
        {
            *first = own.to_string_lossy().into_owned();
        }
        launch.following(files, words, &self.path)
    }
}

/// Replaces `$NAME` and `${NAME}`, as Python's `Template.safe_substitute` does. A name that is not set stays.
fn substituted(value: &str, launch: &Launch) -> String {
    let mut parts = value.split('$');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let length = part.find(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        let braced = part.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let (name, rest) = braced.unwrap_or_else(|| part.split_at(length.unwrap_or(part.len())));
        text += &launch.variable(name).map_or_else(|| format!("${part}"), |known| format!("{known}{rest}"));
    }
    text
}
