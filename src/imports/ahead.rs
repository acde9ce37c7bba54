//! Parses the modules that an import will come to, on threads that have nothing else to do.
//!
//! An evaluator runs on one thread, and spends much of a package's first import in the parser. What is parsed here is
//! a guess from the text. It only fills the cache, and so cannot change a result.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ruff_python_ast::Stmt;
use rustc_hash::FxHashSet;

use super::source::Sources;
use crate::files::Files;
use crate::memo::lock;
use crate::python::resolve_name;
use crate::text;

/// Links that lead back into a package give it modules without end.
const MOST_MODULES: usize = 50_000;
const LONGEST_NAME: usize = 255;

/// The parsing ahead of one import. When this is dropped, the modules that are still waiting are not parsed.
pub(super) struct Ahead {
    files: Arc<Files>,
    sources: Arc<Sources>,
    seen: Mutex<FxHashSet<String>>,
}

impl Ahead {
    /// `None` if there is no other thread.
    pub fn new(files: &Arc<Files>, sources: &Arc<Sources>) -> Option<Arc<Self>> {
        let new = || Self { files: files.clone(), sources: sources.clone(), seen: Mutex::default() };
        (rayon::current_num_threads() > 1).then(|| Arc::new(new()))
    }

    /// Goes on from a module that is about to run, through what it imports of its own top-level package.
    pub fn start_at(self: &Arc<Self>, module: &str, file: &Path) {
        if self.sources.known(file).is_none() && self.is_new(module) {
            let place = if file.ends_with("__init__.py") { file.parent().unwrap_or(file) } else { file };
            let base = place.ancestors().nth(module.split('.').count());
            base.into_iter().for_each(|base| self.spawn(base.into(), module.to_owned()));
        }
    }

    fn is_new(&self, module: &str) -> bool {
        let mut seen = lock(&self.seen);
        module.len() <= LONGEST_NAME && seen.len() < MOST_MODULES && seen.insert(module.to_owned())
    }

    /// `base` is the folder that holds the module's top-level package.
    fn spawn(self: &Arc<Self>, base: Arc<Path>, module: String) {
        let this = Arc::downgrade(self);
        rayon::spawn(move || {
            let Some(this) = this.upgrade() else { return };
            for import in this.imports(&base, &module) {
                let around = std::iter::successors(Some(&*import), |name| Some(name.rsplit_once('.')?.0));
                let new = around.take_while(|name| text::stem(name) == text::stem(&module) && this.is_new(name));
                new.for_each(|name| this.spawn(base.clone(), name.to_owned()));
            }
        });
    }

    /// Parses a module, and gives the names that it imports without a test. Some are not those of modules.
    fn imports(&self, base: &Path, module: &str) -> Vec<String> {
        let place = |module: &str| base.join(module.replace('.', "/"));
        let source = |file: PathBuf| self.sources.file(&self.files, &file).ok();
        let parent = module.rsplit_once('.').map_or("", |(parent, _)| parent);
        let found = source(place(module).with_extension("py")).map(|source| (source, parent));
        let Some((source, package)) = found.or_else(|| Some((source(place(module).join("__init__.py"))?, module)))
        else {
            return Vec::new();
        };
        let statements = source.top.statements();
        let mut names = Vec::new();
        let tried = statements.iter().filter_map(Stmt::as_try_stmt).flat_map(|statement| &statement.body);
        for statement in statements.iter().chain(tried) {
            match statement {
                Stmt::Import(import) => names.extend(import.names.iter().map(|alias| alias.name.to_string())),
                Stmt::ImportFrom(import) => {
                    let written = import.module.as_deref().unwrap_or_default();
                    let Some(from) = resolve_name(written, import.level as usize, Some(package)) else { continue };
                    if from.len() <= LONGEST_NAME && self.files.is_folder(&place(&from)) {
                        names.extend(import.names.iter().map(|alias| [&from, ".", &alias.name].concat()));
                    }
                    names.push(from);
                }
                _ => {}
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Which of a package's files are parsed ahead of its `__init__.py`, once nothing is left to do.
    fn parsed(folder: &Path, files: &[(&'static str, &str)]) -> Vec<&'static str> {
        for (name, code) in files {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), code).unwrap();
        }
        let sources = Arc::default();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        pool.install(|| {
            let ahead = Ahead::new(&Arc::new(Files::native()), &sources).unwrap();
            ahead.start_at("a", &folder.join("a/__init__.py"));
            while Arc::weak_count(&ahead) > 0 {
                rayon::yield_now();
            }
        });
        files.iter().map(|(name, _)| *name).filter(|name| sources.known(&folder.join(name)).is_some()).collect()
    }

    #[test]
    fn only_the_unconditional_imports_within_a_package_are_parsed() {
        let files = [
            ("a/__init__.py", "import other, a.b.c\ntry:\n    from . import d, name\nfinally:\n    pass"),
            ("a/b/__init__.py", ""),
            ("a/b/c.py", "from ..e import name\nif name:\n    import a.unsure"),
            ("a/d.py", "import a"),
            ("a/e.py", "not Python at all"),
            ("a/unsure.py", ""),
            ("other.py", ""),
        ];
        let expected = ["a/__init__.py", "a/b/__init__.py", "a/b/c.py", "a/d.py", "a/e.py"];
        assert_eq!(parsed(tempfile::tempdir().unwrap().path(), &files), expected);
    }

    #[test]
    fn links_back_into_a_package_come_to_an_end() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("a")).unwrap();
        for link in ["a/b", "a/c"] {
            std::os::unix::fs::symlink(".", folder.path().join(link)).unwrap();
        }
        assert_eq!(parsed(folder.path(), &[("a/__init__.py", "from . import b, c")]), ["a/__init__.py"]);
    }
}
