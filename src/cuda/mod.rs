//! Which CUDA the files are: each library's release, what each framework was built for, and the
//! machine that they are meant to run on. Nothing here needs a GPU.

mod build;
pub mod container;
mod deployment;
mod driver;
mod identity;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use build::{Build, stated_version};
pub use deployment::{Deployment, DriverChoice, Gpu, GpuChoice, Refusal};
pub use driver::Driver;
pub use identity::{family_of, is_stub, links_runtime};

use crate::elf::ElfFile;
use crate::elf::fatbin::GpuCode;
use crate::files::{FileId, Gap};
use crate::knowledge::{self, Version};
use crate::loader::Image;
use crate::memo::Memo;
use crate::python::{Environment, PackageId};

/// How many pieces of each GPU code a file holds.
type Code = Arc<BTreeMap<GpuCode, usize>>;

/// The CUDA facts of an environment, each worked out when first needed.
pub struct Inventory<'a> {
    environment: &'a Environment,
    known: &'a Known,
}

/// What inventories of one environment have worked out.
#[derive(Default)]
pub struct Known {
    builds: OnceLock<(Vec<Build>, Vec<Gap>)>,
    versions: Memo<FileId, Option<Version>>,
    runtime_markers: Memo<FileId, bool>,
    static_runtimes: Memo<FileId, Option<Version>>,
    code: Memo<FileId, Result<Code, Gap>>,
}

impl<'a> Inventory<'a> {
    pub fn new(environment: &'a Environment, known: &'a Known) -> Self {
        Self { environment, known }
    }

    /// The installed frameworks that were built for CUDA.
    pub fn builds(&self) -> &[Build] {
        &self.known.builds.get_or_init(|| build::find(self.environment)).0
    }

    /// The files that the questions so far needed, and that could not be read.
    pub fn gaps(&self) -> Vec<Gap> {
        let stated = self.known.builds.get().into_iter().flat_map(|(_, gaps)| gaps).cloned();
        stated.chain(self.known.code.values().into_iter().filter_map(Result::err)).collect()
    }

    pub fn build(&self, top: &str) -> Option<&Build> {
        self.builds().iter().find(|build| build.top == top)
    }

    /// The release of a CUDA library, to as many numbers as its file reveals.
    pub fn version(&self, image: &Image) -> Option<Version> {
        self.known.versions.get_or(&image.id(), || identity::version(self.environment, image))
    }

    /// The release of the CUDA runtime that is linked into a file with GPU code.
    pub fn static_runtime(&self, image: &Image) -> Option<Version> {
        self.known.static_runtimes.get_or(&image.id(), || identity::static_runtime(self, image))
    }

    /// Whether a file holds the string that every CUDA runtime has.
    pub fn has_runtime_marker(&self, image: &Image) -> bool {
        let marker = &knowledge::cuda().runtime.static_marker;
        self.known.runtime_markers.get_or(&image.id(), || image.file.has_string(marker))
    }

    /// How many pieces of each GPU code are in a package's own files and in some loaded ones, and the largest file.
    /// NVIDIA's libraries are left out, since they keep their code where it cannot be listed.
    pub fn gpu_code<'b>(
        &'b self,
        package: Option<PackageId>,
        loaded: &[&'b Image],
    ) -> Option<(&'b Path, BTreeMap<GpuCode, usize>)> {
        let natives =
            package.iter().flat_map(|&id| &self.environment.package(id).natives).map(|&id| self.environment.native(id));
        let files = natives.filter_map(|native| Some((&*native.location, &**native.file.as_ref().ok()?)));
        let files = files.chain(loaded.iter().map(|image| (&*image.location, &*image.file)));
        let found: Vec<_> = files
            .map(|(path, file)| (path, file, self.code_of(path, file)))
            .filter(|(_, _, code)| !code.is_empty())
            .collect();
        let largest = found.iter().max_by_key(|(_, file, _)| file.content.size)?.0;
        let mut total = BTreeMap::new();
        let mut counted = rustc_hash::FxHashSet::default();
        for (code, count) in
            found.iter().filter(|(_, file, _)| counted.insert(file.content.id)).flat_map(|(_, _, code)| code.iter())
        {
            *total.entry(*code).or_default() += count;
        }
        Some((largest, total))
    }

    /// The folders above a target say nothing about its files. Outside it, only the path can tell.
    fn is_in_nvidias_wheel(&self, path: &Path) -> bool {
        let namespace = knowledge::cuda().wheels.namespace.as_str();
        match self.environment.native_at(path) {
            Some(id) => self.environment.native(id).top == namespace,
            None => path.iter().any(|folder| folder == namespace),
        }
    }

    fn code_of(&self, path: &Path, file: &ElfFile) -> Code {
        let code = self.known.code.get_or(&file.content.id, || {
            if family_of(path, file).is_some() || self.is_in_nvidias_wheel(path) {
                return Ok(Arc::default());
            }
            file.gpu_code().map(Arc::new).map_err(|defect| Gap::new(path, format!("it {defect}")))
        });
        code.unwrap_or_default()
    }
}
