//! Everything that is installed in one target.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::area::{self, Area};
use super::finder::Finder;
use super::natives::{Native, NativeId, PackageId};
use super::requirement::{MarkerValues, Requirement};
use super::search_path::SearchPath;
use super::wheel::WheelName;
use super::{Distribution, Focus, Installer, Interpreter, RecordEntry, Running, StandIn, metadata};
use crate::elf::{ElfFile, Name, Store};
use crate::files::{Files, Gap};
use crate::knowledge::{self, Recipe, Release, Version};
use crate::machine::Machine;
use crate::memo::Memo;
use crate::text;

/// Files that are installed and judged together: a distribution, or a top-level name without one.
#[derive(Default)]
pub struct Package {
    pub distribution: Distribution,
    /// Whether a distribution is behind it. If not, only the name and the entries are filled in.
    pub is_installed: bool,
    pub is_standard_library: bool,
    /// Whether it is the user's own build output.
    pub is_own: bool,
    pub is_from_wheel: bool,
    /// That wheel.
    pub wheel: Option<WheelName>,
    /// Whether it has wheel tags, and none of them suits the interpreter.
    pub has_wrong_tags: bool,
    pub natives: Vec<NativeId>,
}

/// A top-level package whose `__init__.py` is gone, while its distribution counts as installed.
pub struct Gutted {
    pub package: PackageId,
    pub top: String,
    /// That file, and then the shared objects that are gone with it.
    pub gone: Vec<PathBuf>,
}

pub struct Environment {
    pub files: Arc<Files>,
    pub machine: Arc<Machine>,
    pub store: Arc<Store>,
    pub interpreter: Option<Interpreter>,
    /// The real path of the program that the user says opens the plug-ins, or embeds the interpreter.
    pub host: Option<PathBuf>,
    /// Whether the target is a whole tree of programs and libraries, and not a single one.
    pub is_tree: bool,
    pub running: Option<Running>,
    /// The system that is only named, on which it is judged.
    pub release: Option<Release>,
    pub(super) stand_in: Option<StandIn>,
    pub finder: Finder,
    pub focus: Focus,
    /// The folder of the project that is being checked.
    pub project: Option<PathBuf>,
    /// What could not be read, sorted, each path once.
    pub gaps: Vec<Gap>,
    pub gutted: Vec<Gutted>,
    pub(super) packages: Vec<Package>,
    pub(super) natives: Vec<Native>,
    /// The packages that list a path; the first is taken as its owner.
    pub(super) owners: FxHashMap<PathBuf, Vec<PackageId>>,
    /// Natives by location, and by file name and SONAME.
    pub(super) by_location: FxHashMap<PathBuf, NativeId>,
    pub(super) by_name: FxHashMap<String, Vec<NativeId>>,
    /// Extensions by module name, with those that the interpreter cannot see.
    pub(super) extensions: FxHashMap<String, NativeId>,
    recipes: Memo<String, Option<&'static Recipe>>,
    by_distribution: FxHashMap<String, PackageId>,
    by_recorded_name: OnceLock<FxHashMap<String, Vec<(PackageId, PathBuf)>>>,
}

impl Environment {
    pub fn read(path: SearchPath, machine: &Arc<Machine>, store: &Arc<Store>) -> Self {
        let finder = path.finder();
        let SearchPath { files, layout, areas, mut gaps, .. } = path;
        let python = layout.interpreter.as_ref();
        gaps.extend(layout.gaps.iter().chain(python.iter().flat_map(|python| &python.gaps)).cloned());
        let ((distributions, unread), (found, unwalked)) =
            rayon::join(|| distributions(files, &areas, python), || area::find(files, store, &areas, &layout.loose));
        let mut environment = Self {
            files: files.clone(),
            machine: machine.clone(),
            gaps: [gaps, unread, unwalked].concat(),
            store: store.clone(),
            interpreter: layout.interpreter.clone(),
            host: layout.host.clone(),
            is_tree: layout.is_tree,
            running: layout.running.clone(),
            release: layout.release.clone(),
            stand_in: layout.stand_in,
            focus: layout.focus.clone(),
            project: layout.project.clone(),
            gutted: Vec::new(),
            packages: Vec::new(),
            natives: Vec::new(),
            owners: FxHashMap::default(),
            by_location: FxHashMap::default(),
            by_name: FxHashMap::default(),
            finder,
            extensions: FxHashMap::default(),
            recipes: Memo::default(),
            by_distribution: FxHashMap::default(),
            by_recorded_name: OnceLock::new(),
        };
        for mut distribution in distributions {
            distribution.files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
            let id = PackageId(environment.packages.len());
            let wheel = layout.wheels.iter().find(|wheel| wheel.distribution == distribution.name);
            let is_from_wheel = wheel.is_some() && !environment.by_distribution.contains_key(&distribution.name);
            let is_only_wheel = is_from_wheel && matches!(layout.focus, Focus::Wheels) && layout.wheels.len() == 1;
            environment.by_distribution.entry(distribution.name.clone()).or_insert(id);
            for file in &distribution.files {
                environment.owners.entry(file.path.clone()).or_default().push(id);
            }
            let has_wrong_tags = python.is_some_and(|python| {
                !distribution.tags.is_empty()
                    && distribution.tags.iter().all(|tag| metadata::tag_rank(tag, python, None).is_none())
            });
            let is_projects =
                |folder: &Path| layout.project.as_ref().is_some_and(|project| folder.starts_with(project));
            let origin = distribution.origin.as_ref();
            let is_own =
                is_only_wheel || origin.is_some_and(|origin| origin.is_editable || is_projects(&origin.folder));
            let hooked = distribution.path_files.iter().flat_map(|file| environment.finder.hooked_by(file));
            distribution.entries = text::distinct(hooked.chain(std::mem::take(&mut distribution.entries)));
            distribution.entries.sort_by_cached_key(|entry| metadata::normalized(entry) != distribution.name);
            environment.packages.push(Package {
                distribution,
                is_installed: true,
                is_own,
                is_from_wheel,
                wheel: if is_from_wheel { wheel.cloned() } else { None },
                has_wrong_tags,
                ..Package::default()
            });
        }
        environment.settle_owners();
        environment.gutted = environment.find_gutted();
        environment.adopt(found, &areas, layout);
        environment.gaps = Gap::sorted(std::mem::take(&mut environment.gaps));
        environment
    }

    pub fn package(&self, id: PackageId) -> &Package {
        &self.packages[id.0]
    }

    pub fn packages(&self) -> impl Iterator<Item = (PackageId, &Package)> {
        self.packages.iter().enumerate().map(|(index, package)| (PackageId(index), package))
    }

    pub fn native(&self, id: NativeId) -> &Native {
        &self.natives[id.0]
    }

    pub fn natives(&self) -> impl Iterator<Item = (NativeId, &Native)> {
        self.natives.iter().enumerate().map(|(index, native)| (NativeId(index), native))
    }

    /// Whether a file of a package is among those that the user asks about.
    pub fn is_in_focus(&self, package: PackageId, path: &Path) -> bool {
        match &self.focus {
            Focus::Everything => true,
            Focus::Under(paths) => paths.iter().any(|outer| path.starts_with(outer)),
            Focus::Wheels => self.package(package).is_from_wheel,
        }
    }

    /// Whether the user asks about any file of a package.
    pub fn is_package_in_focus(&self, id: PackageId) -> bool {
        self.is_whole_in_focus(id) || self.package(id).natives.iter().any(|&native| self.native(native).is_in_focus)
    }

    /// Whether the user asks about a package as such, and not only about some of its native files.
    pub fn is_whole_in_focus(&self, id: PackageId) -> bool {
        self.is_in_focus(id, &self.package(id).distribution.metadata)
    }

    /// Whether a package manager has installed a file outside Python, so that its user does not build it.
    pub fn is_packaged(&self, location: &Path) -> bool {
        let places = &knowledge::programs().places;
        places.system.iter().any(|folder| location.starts_with(folder))
            || location.ancestors().skip(1).any(|folder| self.files.is_conda_prefix(folder))
    }

    /// Whether a file is a program or a library of a target without Python, and is taken to be built by its user.
    pub fn is_self_built(&self, location: &Path) -> bool {
        self.interpreter.is_none()
            && self.native_at(location).is_some_and(|id| self.native(id).is_in_focus)
            && !self.is_packaged(location)
            && knowledge::programs().sdk_of(&text::file_name(location)).is_none()
    }

    /// The package of the installed distribution with this normalized name.
    pub fn installed(&self, name: &str) -> Option<PackageId> {
        self.by_distribution.get(name).copied()
    }

    /// The native file at a location: its real folder, then its name.
    pub fn native_at(&self, location: &Path) -> Option<NativeId> {
        self.by_location.get(location).copied()
    }

    /// The native files with this file name or SONAME.
    pub fn natives_named(&self, name: &str) -> &[NativeId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The libraries that export a symbol.
    pub fn libraries_defining<'e>(&'e self, symbol: &'e str) -> impl Iterator<Item = &'e Native> {
        let name = Name::new(symbol);
        let defines = move |file: &Arc<ElfFile>| !file.is_program && file.export(name).is_some();
        self.natives.iter().filter(move |native| native.file.as_ref().is_ok_and(defines))
    }

    pub fn owner(&self, location: &Path) -> Option<PackageId> {
        self.native_at(location)
            .map(|native| self.native(native).package)
            .or_else(|| self.owners.get(location)?.first().copied())
    }

    /// The owner, and the packages whose file at that path it overwrote.
    pub fn owners(&self, location: &Path) -> impl Iterator<Item = PackageId> {
        self.owner(location).into_iter().chain(self.owners.get(location).into_iter().flatten().copied())
    }

    /// The packages that list a path, with what each recorded for it; the one on disk comes first.
    pub fn claims(&self, path: &Path) -> Vec<(PackageId, &RecordEntry)> {
        let owners = self.owners.get(path).into_iter().flatten();
        let claim = |&id: &PackageId| {
            let files = &self.package(id).distribution.files;
            Some((id, &files[files.binary_search_by_key(&path.as_os_str(), |file| file.path.as_os_str()).ok()?]))
        };
        owners.filter_map(claim).collect()
    }

    /// The paths with this file name that packages list, whether they exist or not.
    pub fn recorded_as(&self, name: &str) -> &[(PackageId, PathBuf)] {
        let index = self.by_recorded_name.get_or_init(|| {
            let mut index: FxHashMap<String, Vec<_>> = FxHashMap::default();
            for (id, package) in self.packages() {
                for file in &package.distribution.files {
                    index.entry(text::file_name(&file.path).into_owned()).or_default().push((id, file.path.clone()));
                }
            }
            index
        });
        index.get(name).map_or(&[], Vec::as_slice)
    }

    /// The paths that several packages list, sorted.
    pub fn shared_paths(&self) -> Vec<&Path> {
        let mut paths: Vec<&Path> =
            self.owners.iter().filter(|(_, owners)| owners.len() > 1).map(|(path, _)| path.as_path()).collect();
        paths.sort();
        paths
    }

    /// The installed packages that one declares that it needs.
    pub fn dependencies(&self, id: PackageId) -> impl Iterator<Item = PackageId> {
        self.package(id).distribution.requirements.iter().filter_map(|requirement| self.installed(&requirement.name))
    }

    /// The requirements of a package that an installed release does not meet, with that release.
    pub fn violations(&self, id: PackageId) -> impl Iterator<Item = (&Requirement, PackageId)> {
        self.package(id).distribution.requirements.iter().filter_map(|requirement| {
            let installed = self.installed(&requirement.name)?;
            let version = self.package(installed).distribution.version.as_ref()?;
            requirement.excludes(version).then_some((requirement, installed))
        })
    }

    /// A package, and all that it declares that it needs, directly or not; the nearest first.
    pub fn with_dependencies(&self, id: PackageId) -> Vec<PackageId> {
        let mut all = vec![id];
        let mut next = 0;
        while let Some(&package) = all.get(next) {
            let new: Vec<PackageId> = self.dependencies(package).filter(|needed| !all.contains(needed)).collect();
            all.extend(text::distinct(new));
            next += 1;
        }
        all
    }

    /// The package behind a top-level import name.
    pub fn importing(&self, top: &str) -> Option<PackageId> {
        let listed =
            self.finder.module(top).and_then(|module| self.owner(&module.folders.first()?.join("__init__.py")));
        listed.or_else(|| self.packages().find(|(_, package)| package.distribution.provides(top)).map(|(id, _)| id))
    }

    /// The package that a module belongs to. In a namespace, each may have another.
    pub fn importer(&self, module: &str) -> Option<PackageId> {
        let top = text::stem(module);
        let file = self.finder.module(top).and_then(|found| found.file.clone());
        let is_within = |entry: &String| super::is_within(module, entry);
        let listed = || {
            self.packages().find(|(_, package)| package.distribution.entries.iter().any(is_within)).map(|(id, _)| id)
        };
        match file {
            Some(file) => self.owner(&self.files.entry_path(&file)).or_else(listed),
            None => listed(),
        }
    }

    pub fn version_of(&self, top: &str) -> Option<&Version> {
        self.package(self.importing(top)?).distribution.version.as_ref()
    }

    /// What `rules/` knows about how a top-level package loads.
    pub fn recipe(&self, top: &str) -> Option<&'static Recipe> {
        self.recipes.get_or(top, || knowledge::frameworks().recipe(top, || self.version_of(top).cloned()))
    }

    /// Whether `rules/` lists a package's loads, so that they are not taken from its source.
    pub fn is_described(&self, top: &str) -> bool {
        self.recipe(top).is_some_and(|recipe| !recipe.steps.is_empty())
    }

    /// Whether the file on disk is the one that a RECORD describes. Size decides, and the hash only
    /// for a small file.
    pub fn is_as_recorded(&self, entry: &RecordEntry) -> bool {
        use base64::Engine;
        use sha2::Digest;
        self.files.file(&entry.path).is_ok_and(|file| {
            let digest = |bytes| base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(sha2::Sha256::digest(bytes));
            let same_hash = || {
                entry
                    .hash
                    .strip_prefix("sha256=")
                    .zip(file.read_all(1 << 20).ok())
                    .is_none_or(|(hash, bytes)| hash == digest(bytes))
            };
            entry.size.is_none_or(|size| size == file.size) && same_hash()
        })
    }

    /// Where several distributions list one path, the one whose file is on disk becomes its owner.
    fn settle_owners(&mut self) {
        let settle = |path: &Path| {
            let mut claims = self.claims(path);
            claims.dedup_by_key(|claim| claim.0);
            let differ = claims.iter().any(|(_, entry)| !entry.hash.is_empty() && entry.hash != claims[0].1.hash);
            claims.sort_by_cached_key(|(id, entry)| {
                (
                    differ && !self.is_as_recorded(entry),
                    self.package(*id).distribution.installer == Installer::Conda && entry.hash.is_empty(),
                )
            });
            (path.to_owned(), claims.into_iter().map(|(id, _)| id).collect())
        };
        let settled: Vec<_> = self.shared_paths().into_iter().map(settle).collect();
        self.owners.extend(settled);
    }
}

fn distributions(files: &Files, areas: &[Area], python: Option<&Interpreter>) -> (Vec<Distribution>, Vec<Gap>) {
    let Some(python) = python else { return Default::default() };
    let values = MarkerValues::of(python);
    let sites = areas.par_iter().filter(|area| area.holds_distributions());
    let conda =
        rayon::iter::once(python).map(|python| Distribution::in_conda_prefix(files, &python.prefix, &python.sites));
    let (found, gaps): (Vec<_>, Vec<_>) =
        sites.map(|area| Distribution::in_site(files, &area.folder, &values)).chain(conda).unzip();
    (found.into_iter().flatten().collect(), gaps.concat())
}
