//! What rules can ask, and the words that they share.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{Change, Cure, Failed};
use crate::cuda::{Deployment, Inventory};
use crate::elf::ElfFile;
use crate::files::FileId;
use crate::knowledge::{self, Version};
use crate::loader::{Found, Image, ObjectId, Process};
use crate::python::requirement::Requirement;
use crate::python::{Environment, Native, PackageId};
use crate::scenario::{Run, Simulator};
use crate::text;

/// The newest symbol versions that the user's own files may need.
#[derive(Clone, Default)]
pub struct Limits {
    pub glibc: Option<Version>,
    pub glibcxx: Option<Version>,
}

/// Who answers for a file fitting the others of the same home.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Package(PackageId),
    /// The system's libraries are built to be used together.
    System,
    /// Nobody vouches for the user's own files, or for a file that belongs to nothing.
    Alone(FileId),
}

pub struct Context<'a> {
    pub environment: &'a Environment,
    pub simulator: &'a Simulator<'a>,
    pub cuda: &'a Inventory<'a>,
    pub deployment: &'a Deployment,
    pub limits: &'a Limits,
}

impl<'a> Context<'a> {
    pub fn new(simulator: &'a Simulator<'a>, deployment: &'a Deployment, limits: &'a Limits) -> Self {
        Self { environment: simulator.environment, simulator, cuda: &simulator.cuda, deployment, limits }
    }

    /// Whose a file is: a package with its version, the system, or failing that its folder.
    pub fn origin(&self, location: &Path) -> String {
        match self.environment.owner(location).map(|id| self.environment.package(id)) {
            Some(package) if package.is_installed || package.is_standard_library => package.distribution.label(),
            _ if is_system_path(location) => "system".to_owned(),
            None if self.environment.interpreter.as_ref().is_some_and(|python| python.is_made_of(location)) => {
                "the interpreter".to_owned()
            }
            Some(package) if !package.distribution.entries.is_empty() => package.distribution.label(),
            _ => self.short(location.parent().unwrap_or(location)),
        }
    }

    /// A path from the working folder, if it lies under that.
    pub fn short(&self, path: &Path) -> String {
        let inner = self.environment.files.relative(path).filter(|inner| !inner.as_os_str().is_empty());
        inner.unwrap_or(path).display().to_string()
    }

    /// "libz.so.1 (system)". A file that belongs to nothing is just its name.
    pub fn describe(&self, location: &Path) -> String {
        let is_stray = self.environment.owner(location).map(|id| self.environment.package(id)).is_some_and(|package| {
            !package.is_installed && package.distribution.entries.is_empty() && !package.is_standard_library
        });
        if is_stray {
            text::file_name(location).into_owned()
        } else {
            format!("{} ({})", text::file_name(location), self.origin(location))
        }
    }

    pub fn object(&self, process: &Process, object: ObjectId) -> String {
        self.describe(&process[object].image.location)
    }

    /// Who brought an object into a process: a package, a module of the standard library, or the program.
    pub fn bringer(&self, run: &Run, object: ObjectId) -> String {
        let load = &run.loads[run.load_of(object).unwrap_or(0)];
        let Some(native) = load.subject.map(|id| self.environment.native(id)) else {
            return load.importer.map_or_else(|| "the interpreter".to_owned(), |package| self.label(package));
        };
        match self.environment.package(native.package) {
            package if package.is_installed => package.distribution.label(),
            _ if native.top.is_empty() => native.name(),
            _ => native.top.clone(),
        }
    }

    /// The installed distribution whose file brought an object into a process.
    pub fn importer(&self, run: &Run, object: ObjectId) -> Option<PackageId> {
        self.distribution(&self.environment.native(run.loads[run.load_of(object)?].subject?).location)
    }

    /// A file as part of a cause: its package's name, or its own name without hashes or tags.
    pub fn identity(&self, location: &Path) -> String {
        let owner = self
            .environment
            .owner(location)
            .map(|id| &self.environment.package(id).distribution.name)
            .filter(|name| !name.is_empty());
        owner.cloned().unwrap_or_else(|| text::stem(&text::unhashed(&text::file_name(location))).to_owned())
    }

    /// The installed distribution that owns a file.
    pub fn distribution(&self, location: &Path) -> Option<PackageId> {
        self.environment.owner(location).filter(|&id| self.environment.package(id).is_installed)
    }

    pub fn home(&self, image: &Image) -> Home {
        match self.environment.owner(&image.location) {
            Some(id) if !self.environment.package(id).is_own => Home::Package(id),
            None if is_system_path(&image.location) => Home::System,
            _ => Home::Alone(image.id()),
        }
    }

    pub fn are_apart(&self, one: &Image, other: &Image) -> bool {
        self.home(one) != self.home(other)
    }

    pub fn label(&self, package: PackageId) -> String {
        self.environment.package(package).distribution.label()
    }

    /// The GCC release that a libstdc++ comes from, by the newest version that it defines. `None` beyond the table.
    pub fn gcc_of(&self, file: &ElfFile) -> Option<u64> {
        let releases = &knowledge::cxx().gcc.releases;
        let names = || file.versions.defined.iter().map(|version| &version.name);
        let numbered = names().filter_map(|name| Some((Version::parse(name.strip_prefix("GLIBCXX_")?)?, name)));
        releases.get(numbered.max()?.1)?;
        names().filter_map(|name| releases.get(name)).max().map(Version::major)
    }

    /// The entry of the library path through which an object was found.
    pub fn path_entry(&self, process: &Process, object: ObjectId) -> Option<OsString> {
        if process[object].found != Found::LibraryPath {
            return None;
        }
        let (files, image) = (&self.environment.files, &process[object].image);
        let holds_it = |entry: &&OsStr| {
            files.real_path(&Path::new(".").join(entry)).is_some_and(|folder| image.location.parent() == Some(&folder))
        };
        process.system.settings.library_path_entries().find(holds_it).map(OsStr::to_owned)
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

    /// Ways to get a copy of `provider` that has what a failed load lacked.
    pub fn replacements(&self, failed: &Failed, user: ObjectId, provider: ObjectId) -> Vec<Change> {
        let (process, Environment { files, store, .. }) = (&failed.failure.process, self.environment);
        let name = process[provider].image.name();
        let searched = process.copies(user, name.as_ref()).map(|(_, image)| image.location.clone());
        let is_cure = |path: &PathBuf| store.open(files, path).is_ok_and(|file| failed.is_cured_by(provider, &file));
        let better = searched.chain(self.installed_copies(&name)).find(is_cure);
        self.path_entry(process, provider)
            .map(Change::DropPath)
            .into_iter()
            .chain(better.map(|path| Change::Preload(vec![path])))
            .collect()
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

    /// The cure for a damaged or wrong file, if an installer put it there.
    pub fn reinstall(&self, location: &Path) -> Option<Cure> {
        self.distribution(location).map(Cure::Reinstall)
    }

    /// The cures for files that clash, in other builds of their distributions.
    pub fn other_builds<P: AsRef<Path>>(&self, locations: impl IntoIterator<Item = P>) -> Vec<Cure> {
        let packages: Vec<PackageId> =
            locations.into_iter().filter_map(|path| self.distribution(path.as_ref())).collect();
        [Cure::FromCondaForge, Cure::Upgrade].iter().flat_map(|cure| packages.iter().copied().map(cure)).collect()
    }

    /// The cure for the distributions of two files that may be released in step.
    pub fn align(&self, one: &Path, other: &Path) -> Option<Cure> {
        Some(Cure::Align([self.distribution(one)?, self.distribution(other)?]))
    }

    pub fn is_own(&self, location: &Path) -> bool {
        self.environment.owner(location).is_some_and(|id| self.environment.package(id).is_own)
    }

    /// The search path by which an installed file of the user's own would find a library of its package or, from a
    /// site folder, of a dependency. It goes by their places in a wheel, since an editable install keeps them apart.
    pub fn origin_path(&self, user: &Path, library: &Path) -> Option<String> {
        let environment = self.environment;
        let [user, library] = [user, library].map(|path| environment.native_at(path).map(|id| environment.native(id)));
        let (user, library) = (user?, library?);
        let package = environment.package(user.package);
        let is_in_site = package.distribution.files.iter().any(|file| file.path == user.path);
        let is_related = library.package == user.package
            || (is_in_site && environment.with_dependencies(user.package).contains(&library.package));
        if !package.is_own || !is_related {
            return None;
        }
        let [from, to] = [user, library].map(|native| environment.installed_folder(native));
        let (from, to) = (from?, to?);
        let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
        let steps = from.iter().skip(shared).map(|_| OsStr::new("..")).chain(to.iter().skip(shared));
        Some(steps.fold("$ORIGIN".to_owned(), |path, step| format!("{path}/{}", step.display())))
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

/// A string as a Python literal. JSON's escapes are Python's too.
pub fn python_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A path as a Python literal for `ctypes`: from the working folder if it lies under that, and with a slash.
pub fn python_path(environment: &Environment, path: &Path) -> String {
    let inner = environment.files.relative(path).filter(|inner| inner.iter().count() > 1);
    python_string(&inner.unwrap_or(path).to_string_lossy())
}
