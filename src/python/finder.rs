//! Finds modules by name, as the import system would.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::is_identifier;
use super::origin::Editable;
use crate::files::{Files, Gap};
use crate::memo::Memo;
use crate::text;

#[derive(Clone, Default)]
pub struct Module {
    /// Its source or extension file. A namespace package has none.
    pub file: Option<PathBuf>,
    /// Where its submodules are; empty unless it is a package.
    pub folders: Vec<PathBuf>,
}

/// A line of code in a `.pth` file.
#[derive(Clone)]
pub struct StartUpLine {
    pub file: PathBuf,
    pub code: String,
    /// The editable install that the file is part of.
    pub editable: Option<Arc<Editable>>,
}

/// A module that the import hook of an editable install finds before `sys.path` is searched.
#[derive(Clone)]
pub(super) struct Hooked {
    pub module: Module,
    pub added_by: PathBuf,
}

pub struct Finder {
    /// `sys.path`.
    pub path: Vec<PathBuf>,
    /// What stands for the folder that Python puts first on `sys.path`, where that folder is not known. Code such as
    /// `sys.path.insert(1, folder)` counts on there being one. It is a path in which nothing is searched.
    pub unknown_entry: Option<PathBuf>,
    pub start_up: Vec<StartUpLine>,
    /// Packages that an editable install maps to a folder.
    pub(super) mapped: Vec<(String, PathBuf)>,
    pub(super) hooked: FxHashMap<String, Hooked>,
    files: Arc<Files>,
    suffixes: Vec<String>,
    listings: Memo<OsString, Result<Arc<FxHashSet<OsString>>, Gap>>,
    found: Memo<String, Option<Arc<Module>>>,
    /// Each editable install adds to `sys.path`, so it is indexed: its entries, and those that hold a name.
    entries: FxHashSet<PathBuf>,
    holders: OnceLock<FxHashMap<String, Vec<usize>>>,
}

impl Finder {
    /// `suffixes` are those of extension modules.
    pub(super) fn new(files: &Arc<Files>, path: Vec<PathBuf>, suffixes: &[String]) -> Self {
        Self {
            entries: path.iter().cloned().collect(),
            holders: OnceLock::new(),
            path,
            unknown_entry: None,
            start_up: Vec::new(),
            mapped: Vec::new(),
            hooked: FxHashMap::default(),
            files: files.clone(),
            suffixes: suffixes.iter().cloned().chain([".py", ".pyc"].map(str::to_owned)).collect(),
            listings: Memo::default(),
            found: Memo::default(),
        }
    }

    /// The folders that the searches so far could not list.
    pub fn gaps(&self) -> Vec<Gap> {
        self.listings.values().into_iter().filter_map(Result::err).collect()
    }

    /// What `import name` finds, if no code changes where it looks.
    pub fn module(&self, name: &str) -> Option<Arc<Module>> {
        const DEEPEST: usize = 64;
        self.found.get_or(name, || {
            let found = match name.rsplit_once('.') {
                _ if self.hooked(name).is_some() => self.hooked(name),
                Some(_) if name.matches('.').count() > DEEPEST => None,
                Some((parent, last)) => self.module(parent).and_then(|parent| self.search(&parent.folders, last)),
                None => self.search(&self.path, name),
            };
            found.or_else(|| self.mapped(name)).map(Arc::new)
        })
    }

    /// The module of an undotted name in these folders.
    pub fn search(&self, folders: &[PathBuf], name: &str) -> Option<Module> {
        if folders == self.path {
            let holders = self.holders().get(text::stem(name))?;
            return self.search_each(holders.iter().map(|&place| &self.path[place]), name);
        }
        self.search_each(folders.iter(), name)
    }

    /// Whether these folders have builds of an extension under names such as `name.variant.abi3.so`, which no search finds.
    pub fn has_variants(&self, folders: &[PathBuf], name: &str) -> bool {
        let is_variant = |file: &str| text::stem(file) == name && self.is_variant(file);
        folders.iter().any(|folder| self.listing(folder).iter().filter_map(|file| file.to_str()).any(is_variant))
    }

    /// Whether a file's name has a word of its own between a module's name and one of this interpreter's tags.
    pub(super) fn is_variant(&self, file: &str) -> bool {
        let mut tags = self.suffixes.iter().filter(|suffix| suffix.ends_with(".so") && *suffix != ".so");
        tags.any(|tag| file.strip_suffix(tag.as_str()).is_some_and(|rest| rest.contains('.')))
    }

    /// The innermost entry of `sys.path` that a file or folder lies in, or is.
    pub(super) fn base_of(&self, path: &Path) -> Option<&PathBuf> {
        path.ancestors().find_map(|folder| self.entries.get(folder))
    }

    fn holders(&self) -> &FxHashMap<String, Vec<usize>> {
        self.holders.get_or_init(|| {
            let mut holders: FxHashMap<String, Vec<usize>> = FxHashMap::default();
            for (place, folder) in self.path.iter().enumerate() {
                for stem in text::distinct(self.listing(folder).iter().filter_map(|name| name.to_str()).map(text::stem))
                {
                    holders.entry(stem.to_owned()).or_default().push(place);
                }
            }
            holders
        })
    }

    fn search_each<'f>(&self, folders: impl Iterator<Item = &'f PathBuf>, name: &str) -> Option<Module> {
        let mut portions = Vec::new();
        for folder in folders {
            let listing = self.listing(folder);
            let inner = listing.contains(OsStr::new(name)).then(|| folder.join(name));
            let package = inner.filter(|inner| self.files.is_folder(inner)).map(|inner| self.package_at(inner));
            match (package, self.file_in(&listing, folder, name)) {
                (Some(package), _) if package.file.is_some() => return Some(package),
                (_, Some(file)) => return Some(Module { file: Some(file), folders: Vec::new() }),
                (portion, None) => portions.extend(portion.into_iter().flat_map(|portion| portion.folders)),
            }
        }
        (!portions.is_empty()).then_some(Module { file: None, folders: portions })
    }

    /// What an import hook finds before the search.
    pub fn hooked(&self, name: &str) -> Option<Module> {
        self.hooked.get(name).filter(|hooked| hooked.module.file.is_some()).map(|hooked| hooked.module.clone())
    }

    /// What an import hook finds where the search finds nothing.
    pub fn mapped(&self, name: &str) -> Option<Module> {
        let package = self.mapped.iter().find(|(package, _)| package == name);
        let namespace = || Some(self.hooked.get(name)?.module.clone());
        package.map(|(_, folder)| self.package_at(folder.clone())).or_else(namespace)
    }

    /// The top-level names of the modules that the hook of a start-up file finds, sorted.
    pub(super) fn hooked_by(&self, file: &Path) -> Vec<String> {
        let own = self.hooked.iter().filter(|(_, hooked)| hooked.added_by == file);
        let mut tops = text::distinct(own.map(|(name, _)| text::stem(name).to_owned()));
        tops.sort();
        tops
    }

    /// The source file of a top-level module. Unlike `module`, this lists no folder.
    pub(super) fn module_file_on_path(&self, name: &str) -> Option<PathBuf> {
        let files = self
            .path
            .iter()
            .flat_map(|folder| [folder.join(name).join("__init__.py"), folder.join(format!("{name}.py"))]);
        files.into_iter().find(|file| self.files.is_file(file))
    }

    /// The file that a module of this name in this folder would be read from.
    pub(super) fn module_file(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        self.file_in(&self.listing(folder), folder, name)
    }

    /// Whether an earlier entry of `sys.path` holds a package of this name, which hides the one under `base`.
    pub(super) fn is_shadowed(&self, top: &str, base: &Path) -> bool {
        is_identifier(top)
            && !self.hooked.contains_key(top)
            && self.module(top).is_some_and(|module| module.file.as_ref().is_some_and(|file| !file.starts_with(base)))
    }

    /// The names in a folder.
    pub fn listing(&self, folder: &Path) -> Arc<FxHashSet<OsString>> {
        let list = || Ok(Arc::new(self.files.list(folder)?.into_iter().collect()));
        self.listings.get_or(folder.as_os_str(), list).unwrap_or_default()
    }

    fn file_in(&self, listing: &FxHashSet<OsString>, folder: &Path, name: &str) -> Option<PathBuf> {
        let mut names = self.suffixes.iter().map(|suffix| [name, suffix].concat());
        names.find(|file| listing.contains(OsStr::new(file))).map(|file| folder.join(file))
    }

    fn package_at(&self, folder: PathBuf) -> Module {
        Module { file: self.module_file(&folder, "__init__"), folders: vec![folder] }
    }
}
