//! What rules can ask about the environment.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rustc_hash::FxBuildHasher;

use crate::cuda::{Deployment, Inventory};
use crate::elf::ElfFile;
use crate::files::FileId;
use crate::knowledge::{self, Version};
use crate::loader::{Image, ObjectId, Process};
use crate::python::requirement::Requirement;
use crate::python::{Environment, Kind, Native, PackageId};
use crate::scenario::{Run, Simulator};
use crate::text;

/// The newest symbol versions that the user's own files may need.
#[derive(Clone, Default)]
pub struct VersionLimits {
    pub glibc: Option<Version>,
    pub glibcxx: Option<Version>,
}

/// Who has made sure that some files work together. Two files of one home are never tried against each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Package(PackageId),
    /// The system's libraries are built to be used together.
    System,
    /// Nobody vouches for the user's own files, for a file that belongs to nothing, or for a program and its plug-ins.
    Alone(FileId),
    /// Libraries that `rules/` says come together, by a hash of their folder.
    Suite(u64),
}

pub struct Context<'a> {
    pub environment: &'a Environment,
    pub simulator: &'a Simulator<'a>,
    pub cuda: &'a Inventory<'a>,
    pub deployment: &'a Deployment,
    pub limits: &'a VersionLimits,
}

impl<'a> Context<'a> {
    pub fn new(simulator: &'a Simulator<'a>, deployment: &'a Deployment, limits: &'a VersionLimits) -> Self {
        Self { environment: simulator.environment, simulator, cuda: &simulator.cuda, deployment, limits }
    }

    /// The installed distribution whose file brought an object into a process.
    pub fn importer(&self, run: &Run, object: ObjectId) -> Option<PackageId> {
        self.distribution(&self.environment.native(run.loads[run.load_of(object)?].subject?).location)
    }

    /// The installed distribution that owns a file.
    pub fn distribution(&self, location: &Path) -> Option<PackageId> {
        self.environment.owner(location).filter(|&id| self.environment.package(id).is_installed)
    }

    pub fn home(&self, image: &Image) -> Home {
        match self.home_by_owner(image) {
            Home::Package(id) if self.environment.interpreter.is_some() => Home::Package(id),
            _ if knowledge::copies().suites.names.iter().any(|pattern| text::matches(pattern, &image.name())) => {
                Home::Suite(FxBuildHasher.hash_one(image.location.parent()))
            }
            home => home,
        }
    }

    fn home_by_owner(&self, image: &Image) -> Home {
        let environment = self.environment;
        let is_root = |id| environment.native(id).kind != Kind::Bundled;
        if environment.interpreter.is_none()
            && environment.native_at(&image.location).is_some_and(is_root)
            && !environment.is_packaged(&image.location)
        {
            return Home::Alone(image.id());
        }
        match environment.owner(&image.location) {
            Some(id) if !environment.package(id).is_own => Home::Package(id),
            None if is_system_path(&image.location) => Home::System,
            _ => Home::Alone(image.id()),
        }
    }

    pub fn are_apart(&self, one: &Image, other: &Image) -> bool {
        self.home(one) != self.home(other)
    }

    /// The GCC release that a libstdc++ comes from, by the newest version that it defines. `None` beyond the table.
    pub fn gcc_of(&self, file: &ElfFile) -> Option<u64> {
        let releases = &knowledge::cxx().gcc.releases;
        let names = || file.versions.defined.iter().map(|version| &version.name);
        let numbered = names().filter_map(|name| Some((Version::parse(name.strip_prefix("GLIBCXX_")?)?, name)));
        releases.get(numbered.max()?.1)?;
        names().filter_map(|name| releases.get(name)).max().map(Version::major)
    }

    /// The copies of a library in the environment, where no search need find them.
    pub fn installed_copies(&self, name: &str) -> Vec<PathBuf> {
        let environment = self.environment;
        let in_prefix = environment
            .interpreter
            .iter()
            .map(|python| python.prefix.join("lib").join(name))
            .filter(|path| environment.files.is_file(path));
        let natives = environment
            .natives_named(name)
            .iter()
            .map(|&id| environment.native(id))
            .filter(|native| native.name() == name && native.file.is_ok());
        text::distinct(in_prefix.chain(natives.map(|native| native.location.clone())))
    }

    /// A requirement of `object`'s package that the installed owner of one of its libraries violates.
    pub fn violation(&self, process: &Process, object: ObjectId) -> Option<(PackageId, &Requirement, PackageId)> {
        let environment = self.environment;
        let user = self.distribution(&process[object].image.location)?;
        let providers: Vec<PackageId> = process
            .scope(object)
            .chain(process.closure(object))
            .flat_map(|other| environment.owners(&process[other].image.location))
            .collect();
        let (requirement, provider) =
            environment.violations(user).find(|(_, provider)| providers.contains(provider))?;
        Some((user, requirement, provider))
    }

    pub fn is_own(&self, location: &Path) -> bool {
        self.environment.owner(location).is_some_and(|id| self.environment.package(id).is_own)
    }

    /// The user's own build output.
    pub fn own_files(&self) -> impl Iterator<Item = (&Native, &ElfFile)> {
        self.files_in_focus().filter(|(native, _)| self.environment.package(native.package).is_own)
    }

    pub fn files_in_focus(&self) -> impl Iterator<Item = (&Native, &ElfFile)> {
        let natives = self.environment.natives().map(|(_, native)| native);
        let judged = natives
            .filter(|native| native.is_in_focus && !self.environment.package(native.package).is_standard_library);
        judged.filter_map(|native| Some((native, &**native.file.as_ref().ok()?)))
    }
}

pub fn is_system_path(path: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|folder| path.starts_with(folder))
}
