//! Which build of a development kit, such as libtorch, a library belongs to.

use std::fmt;
use std::path::{Path, PathBuf};

use super::context::Context;
use crate::knowledge::{self, Sdk, Version};
use crate::{cuda, text};

pub struct SdkBuild {
    pub sdk: &'static Sdk,
    /// The folder of its libraries.
    pub folder: PathBuf,
    pub release: Option<Version>,
    /// The value of `_GLIBCXX_USE_CXX11_ABI` that it was built with.
    pub has_new_string_abi: Option<bool>,
    pub is_for_cuda: bool,
    pub cuda: Option<Version>,
}

impl Context<'_> {
    /// `None` for a library of no kit that `rules/` knows.
    pub fn sdk_build(&self, library: &Path) -> Option<SdkBuild> {
        let environment = self.environment;
        let sdk = knowledge::programs().sdk_of(&text::file_name(library))?;
        let folder = library.parent()?;
        let is_for_cuda = environment.files.is_file(&folder.join(&sdk.gpu));
        Some(SdkBuild {
            sdk,
            folder: folder.to_owned(),
            release: cuda::stated_version(environment, folder, &sdk.release),
            has_new_string_abi: self.has_new_string_abi(sdk, &folder.join(&sdk.core)),
            is_for_cuda,
            cuda: if is_for_cuda { cuda::stated_version(environment, folder, &sdk.cuda) } else { None },
        })
    }

    /// Only the kit's own functions count. A build for the old ABI may hold parts of libstdc++ that have the new one.
    fn has_new_string_abi(&self, sdk: &Sdk, library: &Path) -> Option<bool> {
        let file = self.environment.store.open(&self.environment.files, library).ok()?;
        let symbols = file.symbols().ok()?;
        let own = || symbols.exports().map(|symbol| symbols.text(symbol)).filter(|name| sdk.declares(name));
        if own().any(|name| name.contains("cxx11")) {
            return Some(true);
        }
        own().any(|name| name.contains("Ss")).then_some(false)
    }
}

impl SdkBuild {
    /// "libtorch 2.5.1", or only the name.
    pub fn label(&self) -> String {
        match &self.release {
            Some(release) => format!("{} {release}", self.sdk.name),
            None => self.sdk.name.clone(),
        }
    }
}

/// "libtorch 2.5.1, with the old std::string ABI, for CUDA 12.4".
impl fmt::Display for SdkBuild {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.label())?;
        if self.release.is_none() {
            formatter.write_str(" of an unknown release")?;
        }
        if let Some(is_new) = self.has_new_string_abi {
            write!(formatter, ", with the {} std::string ABI", if is_new { "new" } else { "old" })?;
        }
        match (&self.cuda, self.is_for_cuda) {
            (Some(cuda), _) => write!(formatter, ", for CUDA {cuda}"),
            (None, true) => formatter.write_str(", for CUDA"),
            (None, false) => formatter.write_str(", without CUDA"),
        }
    }
}
