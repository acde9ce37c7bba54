//! A complete search of a package's text, for the modules that open libraries and those that import a given one.
//!
//! The plain import of a package is always followed. This search only says which of its *other* modules are worth
//! importing too: a module cannot open a library, or import an extension, unless it or one that it imports says so.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::files::Files;
use crate::imports::{LARGEST_SOURCE, OPENING_WORDS, Sources, opens_libraries};
use crate::python::{Environment, PackageId, is_identifier, is_public, is_test_folder};
use crate::text;

/// The source files of one package, each with the name of its module. Tests are left out: no user imports those.
pub struct Modules {
    tree: Arc<Files>,
    sources: Arc<Sources>,
    files: Vec<(String, PathBuf)>,
    /// For each file, whether its text names a way to open a library.
    is_opener: Vec<OnceLock<bool>>,
    imports: OnceLock<Imports>,
}

/// Each number is a place in the list of files.
#[derive(Default)]
struct Imports {
    /// The modules that have a word in one of their imports.
    by_word: FxHashMap<String, Vec<usize>>,
    /// The modules that call a function to import, and so may put a name together.
    computed: Vec<usize>,
}

impl Modules {
    pub(super) fn list(environment: &Environment, package: PackageId, sources: &Arc<Sources>) -> Self {
        let mut files = Vec::new();
        let mut folders = Vec::new();
        for entry in &environment.package(package).distribution.entries {
            let Some(found) = environment.finder.module(entry) else { continue };
            folders.extend(found.folders.iter().map(|folder| (entry.clone(), folder.clone())));
            if found.folders.is_empty() {
                files.extend(found.file.clone().filter(|file| is_source(file)).map(|file| (entry.clone(), file)));
            }
        }
        // A link may lead back into the package.
        let mut seen = FxHashSet::default();
        while let Some((module, folder)) = folders.pop() {
            if !seen.insert(environment.files.real_path(&folder)) {
                continue;
            }
            for name in environment.finder.listing(&folder).iter().filter_map(|name| name.to_str()) {
                let stem = text::stem(name);
                if !is_identifier(stem) || stem == "__pycache__" {
                    continue;
                }
                if stem == "__init__" && is_source(name.as_ref()) {
                    files.push((module.clone(), folder.join(name)));
                } else if matches!(&name[stem.len()..], ".py" | ".pyc") {
                    files.push((format!("{module}.{stem}"), folder.join(name)));
                } else if stem == name && !is_test_folder(name) && environment.files.is_folder(&folder.join(name)) {
                    folders.push((format!("{module}.{name}"), folder.join(name)));
                }
            }
        }
        files.sort();
        let is_opener = files.iter().map(|_| OnceLock::new()).collect();
        Self { tree: environment.files.clone(), sources: sources.clone(), files, is_opener, imports: OnceLock::new() }
    }

    pub fn has(&self, module: &str) -> bool {
        self.files.binary_search_by(|(name, _)| name.as_str().cmp(module)).is_ok()
    }

    /// The wanted modules whose text names a way to open a library.
    pub fn openers(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let mut openers = Vec::new();
        for ((module, file), is_opener) in self.files.iter().zip(&self.is_opener) {
            let search = || self.sources.names_opener(file).unwrap_or_else(|| opens_libraries(&read(&self.tree, file)));
            if is_wanted(module) && *is_opener.get_or_init(search) {
                openers.push(module.clone());
            }
        }
        openers
    }

    /// The modules that name a module in an import, directly or through private modules.
    pub fn importers(&self, module: &str) -> Vec<String> {
        let mut seen = FxHashSet::default();
        let mut found = vec![module];
        let mut next = 0;
        while let Some(&imported) = found.get(next) {
            let last = imported.rsplit('.').next().unwrap_or(imported);
            let places = self.imports().by_word.get(last).filter(|_| next == 0 || !is_public(imported));
            let new = places.into_iter().flatten().filter(|&&place| seen.insert(place));
            found.extend(new.map(|&place| self.files[place].0.as_str()));
            next += 1;
        }
        found.into_iter().filter(|importer| *importer != module).map(str::to_owned).collect()
    }

    /// The modules that may import any module, by a name that they put together.
    pub fn computing_importers(&self) -> Vec<String> {
        self.imports().computed.iter().map(|&place| self.files[place].0.clone()).collect()
    }

    fn imports(&self) -> &Imports {
        self.imports.get_or_init(|| Imports::read(&self.tree, &self.files))
    }
}

impl Imports {
    fn read(files: &Files, modules: &[(String, PathBuf)]) -> Self {
        let mut imports = Self::default();
        for (place, (_, file)) in modules.iter().enumerate() {
            let bytes = read(files, file);
            let source = text::decode(&bytes);
            let words = import_lines(&source).into_iter().flat_map(|line| line.split(is_separator));
            for word in text::distinct(words) {
                if matches!(word, "import_module" | "__import__") {
                    imports.computed.push(place);
                }
                imports.by_word.entry(word.to_owned()).or_default().push(place);
            }
        }
        imports
    }
}

fn is_separator(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

/// Each line that has `import` in it, with the lines that a bracket or a backslash joins to it.
fn import_lines(source: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut end = 0;
    for at in memchr::memmem::find_iter(source.as_bytes(), "import") {
        if at < end {
            continue;
        }
        let start = source[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let mut depth = 0isize;
        end = start;
        for line in source[start..].split_inclusive('\n') {
            end += line.len();
            depth += line.matches('(').count() as isize - line.matches(')').count() as isize;
            if depth <= 0 && !line.trim_end().ends_with('\\') {
                break;
            }
        }
        lines.push(&source[start..end]);
    }
    lines
}

fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "py" || extension == "pyc")
}

/// A file that cannot be read stands for one that opens libraries. It is then imported, which makes it a gap.
fn read(files: &Files, file: &Path) -> Vec<u8> {
    files.file(file).and_then(|file| file.read_all(LARGEST_SOURCE)).unwrap_or_else(|_| OPENING_WORDS[0].into())
}

#[cfg(test)]
mod tests {
    use super::import_lines;

    #[test]
    fn an_import_goes_on_over_brackets_and_backslashes() {
        let source = "a = 1\nfrom . import (\n  b,\n)\nc = 2\nimport d, \\\n  e\nf = 3\n";
        assert_eq!(import_lines(source), ["from . import (\n  b,\n)\n", "import d, \\\n  e\n"]);
    }
}
