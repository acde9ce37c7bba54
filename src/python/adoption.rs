//! Gives each native file of an environment its package and its kind.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::area::{Area, AreaKind, WalkedFile};
use super::names::{is_identifier, is_tagged_extension};
use super::{
    Distribution, Environment, Focus, Installer, Kind, Layout, Native, NativeId, Package, PackageId, is_extension,
};
use crate::elf::{Defect, Rejected};
use crate::files::Gap;
use crate::text;

impl Environment {
    /// Turns what the walk found into natives, each with its package and its kind.
    pub(super) fn adopt(&mut self, found: Vec<WalkedFile>, areas: &[Area], layout: &Layout) {
        let mut unowned: FxHashMap<String, PackageId> = FxHashMap::default();
        let mut seen = FxHashSet::default();
        for found in found {
            let area = found.area.map(|index| &areas[index]);
            let (top, module) =
                if self.interpreter.is_some() { place(&found.path, &found.base, area) } else { (String::new(), None) };
            let package = self.package_for(&found.path, &found.base, area, &top, layout, &mut unowned);
            let is_in_focus = self.is_in_focus(package, &found.path);
            let mut native = Native {
                path: found.path,
                location: found.location,
                file: found.file,
                kind: Kind::Bundled,
                package,
                top,
                module,
                is_in_focus,
            };
            if area.is_some_and(|area| area.package.is_none()) && self.finder.is_shadowed(&native.top, &found.base) {
                continue;
            }
            let problem =
                native.file.as_ref().map_err(|rejected| &rejected.defect).and_then(|file| file.symbols()).err();
            if let Some(defect) = problem.filter(|defect| defect.is_inconclusive()) {
                if is_in_focus {
                    self.gaps.push(Gap::new(&native.path, format!("it {defect}")));
                }
                continue;
            }
            let is_first_name = native.file.as_ref().map_or(true, |file| seen.insert((package, file.content.id)));
            native.kind = self.kind_of(&native, area.is_none(), is_first_name);
            self.insert(native);
        }
        self.adopt_unlisted_source(areas, layout, &mut unowned);
        self.adopt_recorded_libraries();
        self.adopt_removed_extensions();
        for index in 0..self.packages.len() {
            self.demote_needed(PackageId(index));
        }
        if let Focus::Under(paths) = &layout.focus {
            // A bundled library that is asked about by name is judged through its package's roots.
            let named = paths
                .iter()
                .filter_map(|path| self.native_at(path))
                .map(|id| self.native(id))
                .filter(|native| native.kind == Kind::Bundled);
            let packages: Vec<PackageId> = named.map(|native| native.package).collect();
            self.natives.iter_mut().for_each(|native| native.is_in_focus |= packages.contains(&native.package));
        }
    }

    fn insert(&mut self, native: Native) {
        let id = NativeId(self.natives.len());
        for name in names(&native) {
            self.by_name.entry(name).or_default().push(id);
        }
        if let Some(module) = native.module.clone()
            && native.is_module()
        {
            self.extensions.entry(module).or_insert(id);
        }
        self.by_location.insert(native.location.clone(), id);
        self.packages[native.package.0].natives.push(id);
        self.natives.push(native);
    }

    /// A top-level package that no record lists can be imported all the same, and may open a library. A single module
    /// counts only in a site folder: in a project's folder, it is as likely to be a script.
    fn adopt_unlisted_source(&mut self, areas: &[Area], layout: &Layout, unowned: &mut FxHashMap<String, PackageId>) {
        let entries = self.packages.iter().flat_map(|package| &package.distribution.entries);
        let mut listed: FxHashSet<String> = entries.map(|entry| text::stem(entry).to_owned()).collect();
        for area in areas.iter().filter(|area| matches!(area.kind, AreaKind::Site | AreaKind::Project)) {
            let listing = self.finder.listing(&area.folder);
            let mut tops: Vec<&str> = match &area.package {
                Some(package) => vec![package],
                None => listing.iter().filter_map(|name| name.to_str()).map(text::stem).collect(),
            };
            tops.sort_unstable();
            for top in tops {
                if !is_identifier(top) || !super::is_public(top) || listed.contains(top) {
                    continue;
                }
                let Some(module) = self.finder.module(top) else { continue };
                let Some(file) = module.file.clone().filter(|file| file.starts_with(&area.folder)) else { continue };
                if file.extension() == Some("so".as_ref()) || (module.folders.is_empty() && area.kind != AreaKind::Site)
                {
                    continue;
                }
                let package = self.package_for(&file, &area.folder, Some(area), top, layout, unowned);
                let distribution = &mut self.packages[package.0].distribution;
                if !distribution.provides(top) {
                    distribution.entries.push(top.to_owned());
                }
                listed.insert(top.to_owned());
            }
        }
    }

    /// A wheel can put libraries outside the site folder, in the prefix's `lib`.
    fn adopt_recorded_libraries(&mut self) {
        let wheels = self.packages().filter(|(_, package)| package.distribution.installer != Installer::Conda);
        let outside = wheels.flat_map(|(id, package)| {
            let site = package.distribution.metadata.parent().unwrap_or(Path::new("/"));
            package
                .distribution
                .files
                .iter()
                .filter(move |file| !file.path.starts_with(site))
                .map(move |file| (id, file.path.clone()))
        });
        for (package, path) in outside.collect::<Vec<_>>() {
            if let file @ Ok(_) = self.store.open(&self.files, &path) {
                let location = self.files.entry_path(&path);
                self.insert(Native {
                    path,
                    location,
                    file,
                    kind: Kind::Bundled,
                    package,
                    top: String::new(),
                    module: None,
                    is_in_focus: false,
                });
            }
        }
    }

    /// An extension that a RECORD lists and that is gone stays a module, so that imports show whether it matters.
    fn adopt_removed_extensions(&mut self) {
        let mut removed = Vec::new();
        for (id, Package { distribution, .. }) in self.packages() {
            // Other installers split and rename files, and leave the RECORD as it was.
            if matches!(distribution.installer, Installer::Pip | Installer::Uv) {
                let unseen = distribution.files.iter().filter(|file| !self.by_location.contains_key(&file.path));
                removed.extend(unseen.filter_map(|file| self.removed_extension(id, &file.path)));
            }
        }
        removed.into_iter().for_each(|native| self.insert(native));
    }

    fn removed_extension(&self, package: PackageId, path: &Path) -> Option<Native> {
        let distribution = &self.package(package).distribution;
        let name = text::file_name(path);
        let site = distribution.metadata.parent()?;
        let suffix = &name[text::stem(&name).len()..];
        let is_named_so = self.interpreter.as_ref()?.suffixes.iter().any(|accepted| accepted == suffix)
            && (is_tagged_extension(&name) || !name.starts_with("lib"));
        if !is_named_so || !path.starts_with(site) || !self.is_gone(path) {
            return None;
        }
        let (top, Some(module)) = place(path, site, None) else { return None };
        // An upgrade that removed too little leaves the RECORD of the old release.
        let is_namesake =
            |(id, other): (PackageId, &Package)| id != package && other.distribution.name == distribution.name;
        if self.has_module(&module)
            || module.split('.').any(super::is_test_folder)
            || self.finder.is_shadowed(&top, site)
            || self.packages().any(is_namesake)
        {
            return None;
        }
        Some(Native {
            path: path.to_owned(),
            location: self.files.entry_path(path),
            file: Err(Rejected { platform: None, defect: Defect::Gone }),
            kind: Kind::Invisible,
            package,
            top,
            module: Some(module),
            is_in_focus: self.is_in_focus(package, path),
        })
    }

    fn package_for(
        &mut self,
        path: &Path,
        base: &Path,
        area: Option<&Area>,
        top: &str,
        layout: &Layout,
        unowned: &mut FxHashMap<String, PackageId>,
    ) -> PackageId {
        if let Some(&owner) = self.owners.get(path).and_then(|owners| owners.first())
            && area.is_none_or(|area| area.kind != AreaKind::StandardLibrary)
        {
            return owner;
        }
        let is_standard_library = area.is_some_and(|area| area.kind == AreaKind::StandardLibrary);
        // A folder of bundled libraries is named after the package that it serves.
        let name = if is_standard_library { "the standard library" } else { top.strip_suffix(".libs").unwrap_or(top) };
        *unowned.entry(name.to_owned()).or_insert_with(|| {
            // An editable install lists only its path file, and an egg only its top-level names.
            let claims = |distribution: &Distribution| match area.and_then(|area| area.added_by.as_ref()) {
                Some(file) => distribution.path_files.contains(file),
                None => {
                    distribution.metadata.parent() == Some(base)
                        && distribution.entries.iter().any(|entry| entry == name)
                }
            };
            let index = self.packages.iter().position(|package| claims(&package.distribution)).unwrap_or_else(|| {
                let requirements = if area.is_none() { layout.loose_requirements.clone() } else { Vec::new() };
                let distribution = Distribution { name: name.to_owned(), requirements, ..Distribution::default() };
                let is_own = area.map_or(layout.loose_is_own, |area| {
                    area.added_by.as_ref().is_some_and(|file| file.ends_with("easy-install.pth"))
                });
                self.packages.push(Package { distribution, is_standard_library, is_own, ..Package::default() });
                self.packages.len() - 1
            });
            let folder = match area {
                Some(area) if area.kind == AreaKind::File => self.package_folder(name).unwrap_or_default(),
                Some(area) if area.package.is_some() => area.folder.clone(),
                _ => base.join(name),
            };
            let distribution = &mut self.packages[index].distribution;
            if is_identifier(name) && self.files.is_folder(&folder) && !distribution.provides(name) {
                distribution.entries.push(name.to_owned());
            }
            distribution.has_code |= self.files.file(&folder.join("__init__.py")).is_ok_and(|file| file.size > 0);
            PackageId(index)
        })
    }

    fn kind_of(&self, native: &Native, is_loose: bool, is_first_name: bool) -> Kind {
        let name = native.name();
        let stem = text::stem(&name);
        let is_extension = match &native.file {
            Ok(file) if file.symbols().is_ok() => is_extension(&native.path, file),
            _ => is_tagged_extension(&name),
        };
        if let Some(python) = self.interpreter.as_ref()
            && is_extension
        {
            let is_accepted = python.suffixes.iter().any(|suffix| *suffix == name[stem.len()..]);
            let winner = native.path.parent().and_then(|folder| self.finder.module_file(folder, stem));
            return match winner {
                Some(winner) if winner == native.path => Kind::Extension,
                None if !is_accepted && is_tagged_extension(&name) => Kind::Invisible,
                // A variant such as `name.variant.so` is picked by the package's own code.
                None if !is_accepted => Kind::Library,
                _ => Kind::Bundled,
            };
        }
        match &native.file {
            Ok(file) if file.is_program && is_loose && file.interpreter.is_some() => Kind::Program,
            Ok(file) if file.is_program => Kind::Bundled,
            // Linker scripts and other systems' libraries are harmless until a search lands on one.
            Err(Rejected { defect: Defect::NotElf(_) | Defect::Refused(_), .. }) => Kind::Bundled,
            _ if is_first_name && (is_loose || self.package(native.package).distribution.has_code) => Kind::Library,
            _ => Kind::Bundled,
        }
    }

    /// A library that a sibling needs is no root. In a cycle that nothing else needs, one stays.
    fn demote_needed(&mut self, package: PackageId) {
        let members = self.package(package).natives.clone();
        if !members.iter().any(|&id| self.native(id).kind == Kind::Library) {
            return;
        }
        let needs = |id: NativeId| -> Vec<NativeId> {
            let needed = self.native(id).file.iter().flat_map(|file| file.needed());
            let named = needed.flat_map(|name| self.natives_named(&text::file_name(Path::new(name))));
            named.copied().filter(|&other| other != id && self.native(other).package == package).collect()
        };
        let needed: FxHashSet<NativeId> = members.iter().flat_map(|&id| needs(id)).collect();
        let mut reached = FxHashSet::default();
        let (free, rest): (Vec<NativeId>, Vec<NativeId>) = members.iter().partition(|id| !needed.contains(id));
        for start in free.into_iter().chain(rest) {
            let mut stack = if reached.contains(&start) { Vec::new() } else { vec![start] };
            while let Some(id) = stack.pop() {
                stack.extend(needs(id).into_iter().filter(|&other| other != start && reached.insert(other)));
            }
        }
        for id in reached {
            if self.natives[id.0].kind == Kind::Library {
                self.natives[id.0].kind = Kind::Bundled;
            }
        }
    }
}

fn names(native: &Native) -> Vec<String> {
    let soname = native.file.as_ref().ok().and_then(|file| file.dynamic.soname.as_ref());
    text::distinct([native.name()].into_iter().chain(soname.map(|soname| soname.to_string_lossy().into_owned())))
}

/// The top-level name and the module name that a file's place gives it.
fn place(path: &Path, base: &Path, area: Option<&Area>) -> (String, Option<String>) {
    let inner = path.strip_prefix(base).unwrap_or(path);
    let lead = area
        .and_then(|area| area.package.as_deref())
        .into_iter()
        .flat_map(|package| package.split_terminator('.'))
        .map(str::to_owned);
    let mut parts: Vec<String> = lead.chain(inner.iter().map(|part| part.to_string_lossy().into_owned())).collect();
    let file = parts.pop().unwrap_or_default();
    parts.extend(Some(text::stem(&file).to_owned()).filter(|stem| stem != "__init__"));
    (parts.first().cloned().unwrap_or_default(), parts.iter().all(|part| is_identifier(part)).then(|| parts.join(".")))
}
