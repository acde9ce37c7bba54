//! The folders that imports search: `PYTHONPATH`, the standard library, site folders, and what `.pth` files add.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::area::{Area, AreaKind, import_base};
use super::finder::{Finder, Hooked, Module, StartUpLine};
use super::origin::Editable;
use super::{Interpreter, Layout, install_plan};
use crate::files::{Files, Gap, OrGap};
use crate::machine::Machine;
use crate::text;

pub struct SearchPath<'a> {
    pub(super) files: &'a Arc<Files>,
    pub(super) layout: &'a Layout,
    pub(super) areas: Vec<Area>,
    pub gaps: Vec<Gap>,
    /// Whether Python puts a folder first that the target does not name, such as that of a script.
    starts_with_unknown: bool,
    start_up: Vec<StartUpLine>,
    hooked: FxHashMap<String, Hooked>,
}

/// What the code of a start-up file makes importable.
pub struct Addition {
    pub place: Importable,
    pub added_by: PathBuf,
}

pub enum Importable {
    /// An entry of `sys.path`.
    Entry { folder: PathBuf, comes_first: bool },
    /// A name, and the folder of that package or the file of that module without its suffix. It is tried last.
    Mapped(String, PathBuf),
    /// A module and its file, which an import hook finds first.
    Module(String, PathBuf),
    /// A Meson build folder, in whose install plan an import hook finds modules.
    InstallPlan(PathBuf),
}

impl<'a> SearchPath<'a> {
    /// The path as far as it can be known without following code.
    pub fn read(files: &'a Arc<Files>, machine: &Machine, layout: &'a Layout) -> Self {
        let areas = layout.sites.iter().cloned().map(Area::site).collect();
        let is_safe = layout.has_safe_path || machine.variable("PYTHONSAFEPATH").is_some_and(|value| !value.is_empty());
        let mut path = Self {
            files,
            layout,
            areas,
            gaps: Vec::new(),
            starts_with_unknown: layout.first_on_path.is_none() && layout.host.is_none() && !is_safe,
            start_up: Vec::new(),
            hooked: FxHashMap::default(),
        };
        let Some(python) = &layout.interpreter else { return path };
        for folder in std::env::split_paths(&machine.variable("PYTHONPATH").unwrap_or_default()) {
            let folder = files.optional_folder(&folder).or_gap(&mut path.gaps);
            path.areas.extend(folder.map(|folder| Area::added(files, folder, None, None)));
        }
        path.areas.push(Area::standard_library(python.extension_folder()));
        for site in text::distinct(layout.sites.iter().chain(&python.sites)) {
            path.areas.push(Area::site(site.clone()));
            path.read_path_files(site, python);
        }
        path.areas.extend(layout.application.clone().map(|folder| Area::added(files, folder, None, None)));
        path.drop_repeats();
        path
    }

    pub fn extend(&mut self, additions: Vec<Addition>) {
        additions.into_iter().for_each(|addition| self.add(addition));
        self.drop_repeats();
    }

    pub fn finder(&self) -> Finder {
        let Some(python) = &self.layout.interpreter else { return Finder::new(self.files, Vec::new(), &[]) };
        let mut path: Vec<PathBuf> = self.layout.first_on_path.iter().cloned().collect();
        path.extend(self.layout.loose.iter().map(|file| import_base(self.files, file).to_owned()));
        for area in self.areas.iter().filter(|area| area.package.is_none()) {
            path.extend((area.kind == AreaKind::StandardLibrary).then(|| python.standard_library.clone()));
            path.push(area.folder.clone());
        }
        path.extend(self.layout.last_on_path.clone());
        let mut finder = Finder::new(self.files, text::distinct(path), &python.suffixes);
        let folders = self.areas.iter().filter(|area| area.kind != AreaKind::File);
        finder.mapped = folders.filter_map(|area| Some((area.package.clone()?, area.folder.clone()))).collect();
        // Every `sys.path` has this archive, which installations leave out. So code that tries it finds nothing.
        let (major, minor) = python.version;
        let archive = python.standard_library.with_file_name(format!("python{major}{minor}.zip"));
        finder.unknown_entry = self.starts_with_unknown.then_some(archive);
        finder.hooked = self.hooked.clone();
        finder.start_up = self.start_up.clone();
        // `site` ends by importing these. It leaves out the second where there is no user site, as in most environments.
        let has_user_site = python
            .sites
            .iter()
            .any(|site| !site.starts_with(&python.prefix) && site.iter().any(|part| part == ".local"));
        for module in ["sitecustomize", "usercustomize"].into_iter().take(1 + usize::from(has_user_site)) {
            if let Some(file) = finder.module_file_on_path(module) {
                finder.start_up.push(StartUpLine { file, code: format!("import {module}"), editable: None });
            }
        }
        finder
    }

    fn read_path_files(&mut self, site: &Path, python: &Interpreter) {
        let names = self.files.list(site).or_gap(&mut self.gaps);
        let named = |suffix: &'static str| {
            let names = names.iter().filter_map(|name| name.to_str());
            names.filter(move |name| name.ends_with(suffix) && !name.starts_with('.')).map(|name| site.join(name))
        };
        // From 3.15, a `.start` file lists functions to call, in place of the code of the `.pth` file of its name.
        let start_files: Vec<PathBuf> = if python.version >= (3, 15) { named(".start").collect() } else { Vec::new() };
        let mut lines = Vec::new();
        for file in named(".pth") {
            for line in self.lines(&file) {
                if !line.starts_with("import ") && !line.starts_with("import\t") {
                    self.add_folder(&site.join(line), None, false, &file);
                } else if !start_files.contains(&file.with_extension("start")) {
                    lines.push((file.clone(), line));
                }
            }
        }
        for file in start_files {
            for line in self.lines(&file) {
                let call = |(module, function)| (file.clone(), format!("import {module}; {module}.{function}()"));
                lines.extend(line.trim_start().split_once(':').map(call));
            }
        }
        let editables = if lines.is_empty() { Vec::new() } else { Editable::in_site(self.files, site) };
        let editables: Vec<Arc<Editable>> = editables.into_iter().map(Arc::new).collect();
        for (file, code) in lines {
            let editable = editables.iter().find(|editable| editable.top_files.contains(&file)).cloned();
            self.start_up.push(StartUpLine { file, code, editable });
        }
    }

    fn lines(&mut self, file: &Path) -> Vec<String> {
        let text = self.files.optional_text(file).or_gap(&mut self.gaps).unwrap_or_default();
        text.lines()
            .map(str::trim_end)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(Into::into)
            .collect()
    }

    fn add(&mut self, Addition { place, added_by }: Addition) {
        match place {
            Importable::Entry { folder, comes_first } => self.add_folder(&folder, None, comes_first, &added_by),
            Importable::Mapped(name, path) => {
                let finder = self.finder();
                let file = path.parent().and_then(|folder| finder.module_file(folder, &text::file_name(&path)));
                match file {
                    Some(file) if !self.files.is_file(&path.join("__init__.py")) => {
                        if finder.module(&name).is_none() {
                            self.add_module(name, &file, &added_by);
                        }
                    }
                    _ => self.add_folder(&path, Some(name), false, &added_by),
                }
            }
            Importable::Module(name, file) => self.add_module(name, &file, &added_by),
            Importable::InstallPlan(build) => match install_plan::modules(self.files, &build) {
                Ok(modules) => modules.into_iter().for_each(|(name, file)| self.add_module(name, &file, &added_by)),
                Err(Gap { path, reason }) => {
                    let reason = format!("its import hook was not followed: {}: {reason}", path.display());
                    self.gaps.push(Gap::new(&added_by, reason));
                }
            },
        }
    }

    fn add_folder(&mut self, folder: &Path, package: Option<String>, comes_first: bool, added_by: &Path) {
        if let Some(folder) = self.files.optional_folder(folder).or_gap(&mut self.gaps) {
            let place = if comes_first { 0 } else { self.areas.len() };
            self.areas.insert(place, Area::added(self.files, folder, package, Some(added_by.to_owned())));
        }
    }

    fn add_module(&mut self, name: String, file: &Path, added_by: &Path) {
        let file = self.files.entry_path(file);
        let file_name = text::file_name(&file);
        let site = added_by.parent().unwrap_or(added_by);
        if !self.files.is_file(&file) {
            return;
        }
        let Some(folder) = file.parent() else { return };
        let is_package = text::stem(&file_name) == "__init__";
        let package = if is_package { &name } else { name.rsplit_once('.').map_or("", |(package, _)| package) };
        if text::is_library_name(file_name.as_bytes()) && !file.starts_with(site) {
            self.areas.push(Area::file(file.clone(), package, added_by.to_owned()));
        }
        if ![".py", ".pyc", ".so"].iter().any(|suffix| file_name.ends_with(suffix)) {
            return;
        }
        let hooked = |file, folders| Hooked { module: Module { file, folders }, added_by: added_by.to_owned() };
        // The packages around it are namespaces, unless the hook has files for them.
        let parents = name.rmatch_indices('.').map(|(end, _)| &name[..end]);
        for (parent, folder) in parents.zip(folder.ancestors().skip(usize::from(is_package))) {
            self.hooked.entry(parent.to_owned()).or_insert_with(|| hooked(None, vec![folder.to_owned()]));
        }
        if self.hooked.get(&name).is_none_or(|known| known.module.file.is_none()) {
            let installed = Some(site.join(name.replace('.', "/"))).filter(|folder| self.files.is_folder(folder));
            let folders = text::distinct([folder.to_owned()].into_iter().chain(installed));
            self.hooked.insert(name, hooked(Some(file.clone()), if is_package { folders } else { Vec::new() }));
        }
    }

    fn drop_repeats(&mut self) {
        let mut seen = rustc_hash::FxHashSet::default();
        self.areas.retain(|area| seen.insert(area.folder.clone()));
    }
}
