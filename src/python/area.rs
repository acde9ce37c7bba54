//! The folders in which imports find things, and the walk for the shared objects in them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::names::{is_identifier, is_tagged_extension};
use crate::elf::{ElfFile, Rejected, Store};
use crate::files::{Files, Gap, OrGap, Walk};
use crate::text;

/// How many namespace packages deep a source folder is searched: `google.cloud.extras` is three.
const DEEPEST_NAMESPACE: usize = 3;
/// Folders of a project that could be imported as namespaces, and hold copies or caches.
const NO_NAMESPACES: [&str; 7] = ["build", "_build", "_skbuild", "dist", "target", "node_modules", "__pycache__"];
/// What shows a folder to be another environment or a build tree.
const FOREIGN_MARKS: [&str; 5] = ["pyvenv.cfg", "conda-meta", "CMakeCache.txt", "build.ninja", "CACHEDIR.TAG"];

/// A folder in which imports find things.
pub(super) struct Area {
    pub folder: PathBuf,
    /// The package that the folder is; `None` for an entry of `sys.path`.
    pub package: Option<String>,
    pub kind: AreaKind,
    pub added_by: Option<PathBuf>,
}

#[derive(PartialEq)]
pub(super) enum AreaKind {
    Site,
    StandardLibrary,
    /// A source folder, which may also hold build trees and other environments.
    Project,
    /// One shared object that an import hook finds. Its `package` is the one around it, or is empty.
    File,
}

impl Area {
    pub fn site(folder: PathBuf) -> Self {
        Self { folder, package: None, kind: AreaKind::Site, added_by: None }
    }

    pub fn standard_library(folder: PathBuf) -> Self {
        Self { kind: AreaKind::StandardLibrary, ..Self::site(folder) }
    }

    /// A folder that a variable or a path file adds. It is a site folder if something was installed into it.
    pub fn added(files: &Files, folder: PathBuf, package: Option<String>, added_by: Option<PathBuf>) -> Self {
        if package.is_none() && is_site_folder(files, &folder) {
            Self::site(folder)
        } else {
            Self { folder, package, kind: AreaKind::Project, added_by }
        }
    }

    pub fn file(file: PathBuf, package: &str, added_by: PathBuf) -> Self {
        Self { folder: file, package: Some(package.to_owned()), kind: AreaKind::File, added_by: Some(added_by) }
    }

    /// The folder from which its files get their module names.
    fn base(&self) -> &Path {
        if self.kind == AreaKind::File { self.folder.parent().unwrap_or(&self.folder) } else { &self.folder }
    }

    pub fn holds_distributions(&self) -> bool {
        self.kind != AreaKind::StandardLibrary && self.package.is_none() && self.added_by.is_none()
    }

    fn libraries(&self, files: &Files, areas: &[Area]) -> Walk {
        if self.kind == AreaKind::File {
            return Walk { paths: vec![self.folder.clone()], gaps: Vec::new() };
        }
        if self.kind != AreaKind::Project || self.package.is_some() {
            return walk_package(files, &self.folder);
        }
        let mut found = Walk::default();
        // A folder that is on `sys.path` itself is searched under the shorter names that this gives.
        let mut seen: FxHashSet<PathBuf> = areas.iter().map(|area| area.folder.clone()).collect();
        let mut pending = vec![(self.folder.clone(), 0)];
        while let Some((folder, depth)) = pending.pop() {
            let names = files.list(&folder).or_gap(&mut found.gaps);
            if depth > 0 && names.iter().any(|name| FOREIGN_MARKS.iter().any(|mark| name == mark)) {
                continue;
            }
            // Any folder can be imported as a namespace, so its loose libraries count only beside an extension.
            let holds_modules = depth == 0 || names.iter().any(|name| is_tagged_extension(&name.to_string_lossy()));
            for name in names {
                let path = folder.join(&name);
                let name = name.to_string_lossy();
                if text::is_library_name(name.as_bytes()) {
                    found.paths.extend(holds_modules.then_some(path));
                } else if depth > 0 && !is_identifier(&name) && !name.ends_with(".libs") {
                    continue;
                } else if (name.ends_with(".libs") && holds_modules) || files.is_file(&path.join("__init__.py")) {
                    let inner = walk_package(files, &path);
                    found.paths.extend(inner.paths);
                    found.gaps.extend(inner.gaps);
                } else if depth < DEEPEST_NAMESPACE
                    && is_identifier(&name)
                    && !NO_NAMESPACES.contains(&&*name)
                    && files.optional_folder(&path).or_gap(&mut found.gaps).is_some_and(|real| seen.insert(real))
                {
                    pending.push((path, depth + 1));
                }
            }
        }
        found.paths.sort();
        found
    }
}

fn walk_package(files: &Files, folder: &Path) -> Walk {
    files.walk(folder, &|name| name != b"__pycache__" && !name.ends_with(b".dist-info"), &text::is_library_name)
}

pub fn is_site_folder(files: &Files, folder: &Path) -> bool {
    folder.ends_with("site-packages")
        || folder.ends_with("dist-packages")
        || files
            .list(folder)
            .is_ok_and(|names| names.iter().any(|name| name.as_encoded_bytes().ends_with(b".dist-info")))
}

/// A file that the walk turned up.
pub(super) struct WalkedFile {
    pub path: PathBuf,
    pub location: PathBuf,
    /// The entry of `sys.path` that it lies under, or would have to.
    pub base: PathBuf,
    /// Its area; `None` for a loose file.
    pub area: Option<usize>,
    pub file: Result<Arc<ElfFile>, Rejected>,
}

/// Walks the areas, and reads the tables of what is in them.
pub(super) fn find(files: &Files, store: &Store, areas: &[Area], loose: &[PathBuf]) -> (Vec<WalkedFile>, Vec<Gap>) {
    let walks: Vec<Walk> = areas.par_iter().map(|area| area.libraries(files, areas)).collect();
    let mut paths = Vec::new();
    let mut gaps = Vec::new();
    for (index, walk) in walks.into_iter().enumerate() {
        paths.extend(walk.paths.into_iter().map(|path| (path, Some(index))));
        gaps.extend(walk.gaps);
    }
    paths.extend(loose.iter().map(|path| (path.clone(), None)));
    // Where one area lies inside another, its files are modules of the inner one.
    let folders: FxHashSet<&Path> = areas.iter().map(|area| area.folder.as_path()).collect();
    let is_inner = |folder: &&PathBuf| folder.ancestors().skip(1).any(|outer| folders.contains(outer));
    let inner_areas: Vec<&PathBuf> = areas.iter().map(|area| &area.folder).filter(is_inner).collect();
    let is_in_inner = |path: &Path, area: usize| {
        let outer = &areas[area].folder;
        inner_areas.iter().any(|inner| *inner != outer && inner.starts_with(outer) && path.starts_with(inner))
    };
    paths.sort_by_cached_key(|(path, area)| area.is_some_and(|area| is_in_inner(path, area)));
    let mut seen = FxHashSet::default();
    paths.retain(|(path, _)| seen.insert(path.clone()));
    let read = |(path, area): (PathBuf, Option<usize>)| {
        let file = store.open(files, &path);
        if let Ok(file) = &file {
            // Reading the symbols now keeps both cores busy; later they would be read one load at a time.
            let _ = file.symbols();
        }
        let base = area.map_or_else(|| import_base(files, &path), |area| areas[area].base()).to_owned();
        WalkedFile { location: files.entry_path(&path), path, base, area, file }
    };
    (paths.into_par_iter().with_max_len(1).map(read).collect(), gaps)
}

/// The folder that would have to be on `sys.path` for a loose file to be part of its package.
pub fn import_base<'a>(files: &Files, path: &'a Path) -> &'a Path {
    path.ancestors().skip(1).find(|folder| !files.is_file(&folder.join("__init__.py"))).unwrap_or(Path::new("/"))
}
