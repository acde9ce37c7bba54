//! Installed distributions, from `.dist-info` and `.egg-info`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use rayon::prelude::*;

use super::interpreter::Interpreter;
use super::metadata;
use super::origin::Origin;
use super::requirement::{MarkerValues, Requirement};
use crate::files::{Files, Gap, OrGap};
use crate::knowledge::Version;
use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Installer {
    #[default]
    Pip,
    Uv,
    Poetry,
    Pdm,
    Conda,
    /// The operating system's package manager.
    System,
}

#[derive(Default)]
pub struct Distribution {
    /// In the form that installers compare.
    pub name: String,
    pub version: Option<Version>,
    pub installer: Installer,
    /// Its `.dist-info` or `.egg-info` folder, or its file in `conda-meta`.
    pub metadata: PathBuf,
    pub requirements: Vec<Requirement>,
    pub tags: Vec<String>,
    /// Its shared objects, and the `__init__.py` of its top-level packages.
    pub files: Vec<RecordEntry>,
    /// What a user imports: its top-level packages and modules, or those inside a namespace. Its namesake is first.
    pub entries: Vec<String>,
    /// How many bytes of Python it has, as far as its record tells.
    pub code_size: u64,
    pub has_code: bool,
    /// The tool that packed its wheel.
    pub generator: String,
    pub origin: Option<Origin>,
    /// Whether it was installed from a folder, a file or a URL, and so not from an index.
    pub is_direct: bool,
    /// The `depends` lines of a conda record, such as `libzlib >=1.3,<2`.
    pub depends: Vec<String>,
    /// The files through which an editable install extends `sys.path`.
    pub path_files: Vec<PathBuf>,
}

pub struct RecordEntry {
    pub path: PathBuf,
    /// As RECORD spells it; empty if unknown.
    pub hash: String,
    pub size: Option<u64>,
}

impl RecordEntry {
    pub fn is_library(&self) -> bool {
        text::is_library_name(self.path.as_os_str().as_encoded_bytes())
    }
}

impl Distribution {
    pub fn label(&self) -> String {
        self.version.as_ref().map_or_else(|| self.name.clone(), |version| format!("{} {version}", self.name))
    }

    /// Whether it is read from `conda-meta`. A Python package of conda has a `.dist-info` too.
    pub fn is_conda_record(&self) -> bool {
        self.metadata.extension() == Some("json".as_ref())
    }

    /// The Python files of its RECORD. They are too many to keep, and are read again for each question.
    pub(super) fn python_files(&self, files: &Files) -> Vec<RecordEntry> {
        self.recorded(files, |path| path.ends_with(".py"))
    }

    /// The entries of its RECORD whose paths, as they are written there, are wanted.
    fn recorded(&self, files: &Files, is_wanted: impl Fn(&str) -> bool) -> Vec<RecordEntry> {
        let mut entries = Vec::new();
        let site = self.metadata.parent().unwrap_or(&self.metadata);
        metadata::record(&files.read_text(&self.metadata.join("RECORD")).unwrap_or_default(), |path, hash, size| {
            if is_wanted(path) {
                entries.push(RecordEntry { path: recorded_path(site, path), hash: hash.to_owned(), size });
            }
        });
        entries
    }

    /// What uninstalling it removes: the files that it lists, and its metadata.
    pub fn installed_paths(&self, files: &Files) -> Vec<PathBuf> {
        let mut paths = vec![self.metadata.clone()];
        if self.is_conda_record() {
            paths.extend(self.conda_paths(files));
            return paths;
        }
        let recorded = self.recorded(files, |_| true).into_iter().map(|entry| entry.path);
        paths.extend(recorded.filter(|path| !files.is_folder(path)));
        paths
    }

    /// What it requires when it is installed with these extras.
    pub fn requirements_with(&self, files: &Files, python: &Interpreter, extras: &[String]) -> Vec<Requirement> {
        let values = MarkerValues { extras: extras.to_vec(), ..MarkerValues::of(python) };
        let description = files.read_text(&self.metadata.join("METADATA")).unwrap_or_default();
        metadata::headers(&description, "Requires-Dist").filter_map(|line| Requirement::parse(line, &values)).collect()
    }

    /// Whether one of its entries is this top-level name, or lies inside it.
    pub(super) fn provides(&self, top: &str) -> bool {
        self.entries.iter().any(|entry| text::stem(entry) == top)
    }

    /// The distributions of a site folder.
    pub(super) fn in_site(files: &Files, site: &Path, values: &MarkerValues) -> (Vec<Self>, Vec<Gap>) {
        read_each(files, site, |name, gaps| Self::read(files, site, name, values, gaps))
    }

    fn read(files: &Files, site: &Path, folder_name: &str, values: &MarkerValues, gaps: &mut Vec<Gap>) -> Option<Self> {
        let (stem, description) = match folder_name.rsplit_once('.')? {
            (stem, "dist-info") => (stem, "METADATA"),
            (stem, "egg-info") => (stem, "PKG-INFO"),
            _ => return None,
        };
        let folder = site.join(folder_name);
        let mut read = |name| files.optional_text(&folder.join(name)).or_gap(gaps).unwrap_or_default();
        let description = read(description);
        let wheel = read("WHEEL");
        let header = |name| metadata::headers(&description, name).next().filter(|value| !value.is_empty());
        let mut named = stem.split('-');
        let name = named.next()?;
        let version = named.next();
        let direct_url = read("direct_url.json");
        let mut distribution = Self {
            name: metadata::normalized(header("Name").unwrap_or(name)),
            version: header("Version").or(version).and_then(Version::parse),
            installer: match read("INSTALLER").trim() {
                "uv" => Installer::Uv,
                "pdm" => Installer::Pdm,
                name if name.starts_with("Poetry") => Installer::Poetry,
                "conda" => Installer::Conda,
                "rpm" | "debian" => Installer::System,
                "" if site.starts_with("/usr/lib") => Installer::System,
                _ => Installer::Pip,
            },
            requirements: metadata::headers(&description, "Requires-Dist")
                .filter_map(|line| Requirement::parse(line, values))
                .collect(),
            tags: metadata::headers(&wheel, "Tag").map(str::to_owned).collect(),
            generator: metadata::headers(&wheel, "Generator").next().unwrap_or_default().to_owned(),
            origin: Origin::parse(files, &direct_url),
            is_direct: !direct_url.is_empty(),
            metadata: folder.clone(),
            ..Self::default()
        };
        let mut modules = EntryFinder::default();
        metadata::record(&read("RECORD"), |path, hash, size| distribution.add(site, path, hash, size, &mut modules));
        distribution.entries = modules.entries();
        if distribution.entries.is_empty() {
            distribution.entries = read("top_level.txt").split_whitespace().map(str::to_owned).collect();
        }
        Some(distribution)
    }

    pub(super) fn add(&mut self, base: &Path, path: &str, hash: &str, size: Option<u64>, modules: &mut EntryFinder) {
        let mut is_kept = text::is_library_name(path.as_bytes());
        let sourceless = || path.strip_suffix(".pyc").filter(|module| !module.contains("__pycache__/"));
        if let Some(module) = path.strip_suffix(".py").or_else(sourceless).filter(|module| !module.starts_with('.')) {
            self.has_code |= size != Some(0);
            is_kept = module.split_once('/').is_some_and(|(_, inner)| inner == "__init__");
            modules.add(module, size == Some(0));
            self.code_size = self.code_size.saturating_add(size.unwrap_or(0));
        }
        if !path.contains('/')
            && (path.ends_with(".pth") || path.ends_with(".start") || path.starts_with("__editable__"))
        {
            self.path_files.push(base.join(path));
        }
        if is_kept {
            self.files.push(RecordEntry { path: recorded_path(base, path), hash: hash.to_owned(), size });
        }
    }
}

/// Reads the entries of a folder in parallel.
pub(super) fn read_each(
    files: &Files,
    folder: &Path,
    read: impl Fn(&str, &mut Vec<Gap>) -> Option<Distribution> + Sync,
) -> (Vec<Distribution>, Vec<Gap>) {
    let names = match files.list(folder) {
        Ok(names) => names,
        Err(gap) => return (Vec::new(), vec![gap]),
    };
    let one = |name: &OsString| {
        let mut gaps = Vec::new();
        (name.to_str().and_then(|name| read(name, &mut gaps)), gaps)
    };
    let (found, gaps): (Vec<_>, Vec<_>) = names.par_iter().map(one).unzip();
    (found.into_iter().flatten().collect(), gaps.concat())
}

/// Where a path of a RECORD leads. Installers write `..` to mean the textual parent.
pub(super) fn recorded_path(base: &Path, relative: &str) -> PathBuf {
    let mut path = base.to_owned();
    for component in Path::new(relative).components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            other => path.push(other),
        }
    }
    path
}

/// Collects the Python files near the top of a distribution, to learn what users import.
#[derive(Default)]
pub(super) struct EntryFinder {
    /// Packages with code in their `__init__.py`, and top-level modules.
    with_code: BTreeSet<String>,
    /// Folders that hold some other module directly.
    with_modules: BTreeSet<String>,
}

impl EntryFinder {
    fn add(&mut self, module: &str, is_empty: bool) {
        let (set, name) = match module.rsplit_once('/') {
            Some((_, "__init__")) if is_empty => return,
            Some((package, "__init__")) => (&mut self.with_code, package),
            Some((folder, _)) => (&mut self.with_modules, folder),
            None => (&mut self.with_code, module),
        };
        if name.bytes().filter(|&byte| byte == b'/').count() < 2 && !set.contains(name) {
            set.insert(name.to_owned());
        }
    }

    /// A folder with no code of its own is a namespace, like `google`, and stands for the packages in it.
    pub fn entries(self) -> Vec<String> {
        let all: BTreeSet<&String> = self.with_code.iter().chain(&self.with_modules).collect();
        let is_outermost = |name: &&&String| {
            name.split_once('/')
                .is_none_or(|(top, _)| !self.with_code.contains(top) && !self.with_modules.contains(top))
        };
        let is_importable =
            |name: &&&String| name.split('/').all(super::names::is_identifier) && !name.starts_with("__editable__");
        all.iter().filter(is_outermost).filter(is_importable).map(|name| name.replace('/', ".")).collect()
    }
}
