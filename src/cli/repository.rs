//! Where in the user's repository an annotation is placed.

use std::path::{Path, PathBuf};

use super::config::Config;
use crate::files::Files;
use crate::report::Anchor;

/// The file in the working folder that best stands for the project's dependencies.
pub fn anchor(config: &Config) -> Option<Anchor> {
    let files = Files::native();
    let configured =
        config.file.as_ref().and_then(|file| file.strip_prefix(files.working_folder()).ok()).map(Path::to_owned);
    let manifests =
        ["pyproject.toml", "requirements.txt", "environment.yml", "setup.py", "Dockerfile", "CMakeLists.txt"]
            .map(PathBuf::from);
    manifests.into_iter().chain(configured).find_map(|path| Some(Anchor { text: files.read_text(&path).ok()?, path }))
}

/// The working folder from the root of its repository, from which GitHub takes every relative path.
pub fn working_folder() -> PathBuf {
    let files = Files::native();
    let here = files.working_folder();
    let checkout = here.ancestors().find(|folder| files.resolve(&folder.join(".git")).is_ok()).map(Path::to_owned);
    // Without git on the runner, a checkout is an unpacked archive.
    let root = checkout.or_else(|| files.real_path(std::env::var_os("GITHUB_WORKSPACE")?.as_ref()));
    root.and_then(|root| here.strip_prefix(root).ok()).map(Path::to_owned).unwrap_or_default()
}
