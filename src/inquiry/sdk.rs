//! The release, string ABI and CUDA of each development kit, such as libtorch, that some libraries belong to.

use std::path::Path;

use serde::Serialize;

use crate::checks::{Context, SdkBuild};
use crate::{knowledge, text};

/// What the files do not tell is `None`.
#[derive(Serialize)]
pub struct Sdk {
    pub name: String,
    pub folder: String,
    pub version: Option<String>,
    /// The value of `_GLIBCXX_USE_CXX11_ABI`.
    pub cxx11_abi: Option<bool>,
    pub has_cuda: bool,
    pub cuda: Option<String>,
    /// All of that in words.
    #[serde(skip)]
    pub description: String,
}

/// One for each folder that holds libraries of a kit.
pub(super) fn of_libraries<'p>(context: &Context, libraries: impl Iterator<Item = &'p Path>) -> Vec<Sdk> {
    let mut libraries: Vec<&Path> =
        libraries.filter(|path| knowledge::programs().sdk_of(&text::file_name(path)).is_some()).collect();
    libraries.sort_by_key(|path| path.parent());
    libraries.dedup_by_key(|path| path.parent());
    libraries.into_iter().filter_map(|library| context.sdk_build(library)).map(Sdk::from).collect()
}

impl From<SdkBuild> for Sdk {
    fn from(build: SdkBuild) -> Self {
        Self {
            description: build.to_string(),
            name: build.sdk.name.clone(),
            folder: build.folder.to_string_lossy().into_owned(),
            version: build.release.map(|release| release.to_string()),
            cxx11_abi: build.has_new_string_abi,
            has_cuda: build.is_for_cuda,
            cuda: build.cuda.map(|cuda| cuda.to_string()),
        }
    }
}
