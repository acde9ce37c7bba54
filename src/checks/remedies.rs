//! The changes and cures that several rules propose.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{Change, Context, Cure, Edit, Failed};
use crate::loader::{Found, Image, ObjectId, Process};
use crate::python::{Environment, PackageId};
use crate::text;

impl Context<'_> {
    /// The entry of the library path through which an object was found.
    pub fn path_entry(&self, process: &Process, object: ObjectId) -> Option<OsString> {
        if process[object].found != Found::LibraryPath {
            return None;
        }
        let files = &self.environment.files;
        let image = &process[object].image;
        let holds_it = |entry: &&OsStr| {
            files.real_path(&Path::new(".").join(entry)).is_some_and(|folder| image.location.parent() == Some(&folder))
        };
        process.system.settings.library_path_entries().find(holds_it).map(OsStr::to_owned)
    }

    /// Ways to get a copy of `provider` that has what a failed load lacked.
    pub fn replacements(&self, failed: &Failed, user: ObjectId, provider: ObjectId) -> Vec<Change> {
        let process = &failed.failure.process;
        let Environment { files, store, .. } = self.environment;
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

    /// The search path by which an installed file of the user's own would find a library of its package or, from a
    /// site folder, of a dependency. It goes by their places in a wheel, since an editable install keeps them apart.
    pub fn origin_path(&self, user: &Path, library: &Path) -> Option<String> {
        let environment = self.environment;
        let [user, library] = [user, library].map(|path| environment.native_at(path).map(|id| environment.native(id)));
        let user = user?;
        let library = library?;
        let package = environment.package(user.package);
        let is_in_site = package.distribution.files.iter().any(|file| file.path == user.path);
        let is_related = library.package == user.package
            || (is_in_site && environment.with_dependencies(user.package).contains(&library.package));
        if !package.is_own || !is_related {
            return None;
        }
        let [from, to] = [user, library].map(|native| environment.installed_folder(native));
        Some(from_origin(&from?, &to?))
    }

    /// The edit by which a file of a tree finds these libraries of the tree. Its other entries stay, except `dropped`.
    pub fn search_within_tree(&self, user: &Image, libraries: &[PathBuf], dropped: &[String]) -> Option<Cure> {
        let folder = user.location.parent()?;
        let added = libraries.iter().filter_map(|library| Some(from_origin(folder, library.parent()?)));
        let list = user.file.dynamic.search_list().map(|list| list.to_string_lossy()).unwrap_or_default();
        let kept = list.split(':').filter(|entry| entry.starts_with('/')).map(str::to_owned);
        let entries = text::distinct(added.chain(kept.filter(|entry| !dropped.contains(entry))));
        (!libraries.is_empty()).then(|| Cure::Build(user.location.clone(), Edit::SearchPath(entries.join(":"))))
    }
}

/// The way from one folder to another, as an entry of a search path.
fn from_origin(from: &Path, to: &Path) -> String {
    let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
    let steps = from.iter().skip(shared).map(|_| OsStr::new("..")).chain(to.iter().skip(shared));
    steps.fold("$ORIGIN".to_owned(), |path, step| format!("{path}/{}", step.display()))
}
