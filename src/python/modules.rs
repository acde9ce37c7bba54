//! The modules of an environment, by the names that users import.

use std::path::{Path, PathBuf};

use super::names::{is_identifier, nearest_public};
use super::natives::is_extension;
use super::{Environment, Focus, Kind, Native, NativeId};
use crate::{knowledge, text};

impl Environment {
    /// Whether `import name` would find something, or should.
    pub fn has_module(&self, name: &str) -> bool {
        self.finder.module(name).is_some()
            || self.extensions.contains_key(name)
            || self.gutted.iter().any(|gutted| gutted.top == text::stem(name))
            || knowledge::python().is_built_in(name)
            || !self.variants(name).is_empty()
    }

    /// The importable name that a wrong one is most likely meant to be. Users also give the name of
    /// the distribution.
    pub fn nearest_module(&self, name: &str) -> Option<String> {
        let of_distribution = || {
            self.package(self.installed(&super::metadata::normalized(name))?)
                .distribution
                .entries
                .iter()
                .min_by_key(|entry| entry.starts_with('_'))
                .cloned()
        };
        let parent =
            name.rmatch_indices('.').map(|(end, _)| &name[..end]).find(|parent| self.finder.module(parent).is_some());
        let wrong = text::stem(&name[parent.map_or(0, |parent| parent.len() + 1)..]);
        let similar = || {
            text::nearest(wrong, self.module_names(parent))
                .map(|near| parent.map_or(near.clone(), |parent| format!("{parent}.{near}")))
        };
        let installed = self.packages().flat_map(|(_, package)| &package.distribution.entries);
        let is_close = |near: &&String| parent.is_none() && strsim::damerau_levenshtein(near, name) == 1;
        of_distribution().or_else(|| text::nearest(name, installed).filter(is_close).cloned()).or_else(similar)
    }

    /// The names that can follow `parent.` in an import, or the top-level names.
    fn module_names(&self, parent: Option<&str>) -> Vec<String> {
        let folders = parent.map_or_else(
            || self.finder.path.clone(),
            |parent| self.finder.module(parent).map(|module| module.folders.clone()).unwrap_or_default(),
        );
        let names = folders
            .iter()
            .flat_map(|folder| self.files.list(folder).unwrap_or_default())
            .map(|name| text::stem(&name.to_string_lossy()).to_owned());
        text::distinct(names.filter(|name| is_identifier(name)))
    }

    /// The folder of a top-level package.
    pub fn package_folder(&self, top: &str) -> Option<PathBuf> {
        self.finder.module(top)?.folders.first().cloned()
    }

    /// The extension that `import name` loads, or would if it had the right file name.
    pub fn extension(&self, name: &str) -> Option<NativeId> {
        match self.finder.module(name).and_then(|module| module.file.clone()) {
            Some(file) if file.extension() == Some("so".as_ref()) => self.native_at(&self.files.entry_path(&file)),
            Some(_) => None,
            None => self.extensions.get(name).copied(),
        }
    }

    /// The folder that must be on `sys.path` for a module's file to be found, if it is not a site folder.
    pub fn extra_path_for(&self, file: &Path) -> Option<&Path> {
        let python = self.interpreter.as_ref()?;
        let base = self.finder.base_of(file)?;
        (!python.sites.contains(base) && !base.starts_with(&python.standard_library)).then_some(base)
    }

    /// The folder that a native file has in a wheel.
    pub fn installed_folder(&self, native: &Native) -> Option<PathBuf> {
        if let Some(module) = &native.module {
            let folder = PathBuf::from(module.replace('.', "/"));
            return if text::stem(&native.name()) == "__init__" {
                Some(folder)
            } else {
                folder.parent().map(Into::into)
            };
        }
        let folder = native.path.parent()?;
        folder.strip_prefix(self.finder.base_of(folder)?).ok().map(Path::to_owned)
    }

    /// The extension of this name that is gone, or that only another interpreter would import.
    pub fn invisible(&self, name: &str) -> Option<NativeId> {
        self.extensions.get(name).copied().filter(|&id| self.native(id).kind == Kind::Invisible)
    }

    /// The outermost module with a file of its own on the way to a module: the first that an import of it runs.
    pub fn outermost(&self, module: &str) -> Option<String> {
        let ends = module.match_indices('.').map(|(end, _)| end).chain([module.len()]);
        let has_file = |outer: &&str| self.finder.module(outer).is_some_and(|found| found.file.is_some());
        ends.map(|end| &module[..end]).find(has_file).map(str::to_owned)
    }

    /// The module that users import for an extension: itself, or the nearest public package around it. One in a
    /// folder that is no package is data, unless nothing around it is a package either.
    pub fn public_module<'n>(&self, native: &'n Native) -> Option<&'n str> {
        if !native.is_module() {
            return None;
        }
        let module = native.module.as_deref()?;
        let is_package = |name: &str| self.finder.module(name).is_some_and(|found| found.file.is_some());
        match module.rsplit_once('.') {
            Some((parent, _)) if !is_package(parent) && self.outermost(parent).is_some() => nearest_public(parent),
            _ => nearest_public(module),
        }
    }

    /// Whether the user named this very file as the target, or the plain folder that it lies in.
    pub fn is_named(&self, id: NativeId) -> bool {
        let native = self.native(id);
        matches!(self.focus, Focus::Under(_)) && native.is_in_focus && !self.package(native.package).is_installed
    }

    /// Whether an extension lies in a top-level folder without any `__init__.py`, while its distribution has packages
    /// elsewhere. Such a folder is data, unless their code imports from it.
    pub fn lies_beside_packages(&self, native: &Native) -> bool {
        let Some((folder, _)) = native.module.as_deref().and_then(|module| module.rsplit_once('.')) else {
            return false;
        };
        if self.outermost(folder).is_some() {
            return false;
        }
        let entries = self.package(native.package).distribution.entries.iter();
        let packages: Vec<&String> = entries.filter(|entry| self.is_regular_package(entry)).collect();
        !packages.is_empty() && packages.iter().all(|package| text::stem(package) != native.top)
    }

    /// Whether a name is that of a folder with an `__init__` file.
    pub fn is_regular_package(&self, name: &str) -> bool {
        self.finder.module(name).is_some_and(|found| !found.folders.is_empty() && found.file.is_some())
    }

    /// Whether a file is one of several builds of an extension, such as `core.mpich.abi3.so`. No search finds it, so it is a
    /// library that its package opens, or that a finder of the package picks for the module.
    pub fn is_variant(&self, native: &Native) -> bool {
        native.kind == Kind::Library
            && self.finder.is_variant(&native.name())
            && native.file.as_ref().is_ok_and(|file| is_extension(&native.path, file))
    }

    pub fn variants(&self, module: &str) -> Vec<NativeId> {
        let namesakes = self.natives().filter(|(_, native)| native.module.as_deref() == Some(module));
        namesakes.filter(|(_, native)| self.is_variant(native)).map(|(id, _)| id).collect()
    }

    /// The outermost module with a file of its own on the way to a native file: the first that an import of it runs.
    pub fn entry_of(&self, native: &Native) -> Option<String> {
        let name = native.module.as_deref().unwrap_or(&native.top);
        let ends = name.match_indices('.').map(|(end, _)| end).chain([name.len()]);
        let mut outer = ends.map(|end| &name[..end]).filter(|outer| outer.split('.').all(is_identifier));
        let is_module = |outer: &&str| match self.finder.module(outer).and_then(|module| module.file.clone()) {
            Some(file) if file == native.path => native.is_module(),
            Some(_) => true,
            None => self.invisible(outer).is_some(),
        };
        outer.find(is_module).map(str::to_owned)
    }
}
