//! What a CMake or Meson project has built outside Python: its build trees, and what was installed from each.

use std::path::{Path, PathBuf};

use super::project_files::may_hold_output;
use crate::elf::Store;
use crate::files::Files;
use crate::{knowledge, python, text};

pub struct Programs {
    /// The folder that holds all the files.
    pub base: PathBuf,
    pub paths: Vec<PathBuf>,
    /// Whether they lie where they were built. If not, they are installed, and have other search paths.
    pub is_build: bool,
}

pub(super) fn find(files: &Files, project: &Path) -> Vec<Programs> {
    let facts = &knowledge::builds().project;
    let Some(system) = python::program_build_system(files, project) else { return Vec::new() };
    let is_entered =
        |name: &[u8]| may_hold_output(name) && !facts.foreign_folders.iter().any(|own| own.as_bytes() == name);
    let is_mark = |name: &[u8]| facts.tree_marks.iter().any(|mark| mark.as_bytes() == name);
    let marks = files.walk(project, &is_entered, &is_mark).paths;
    let is_relinked = |tree: &&Path| facts.relinking_marks.iter().any(|mark| files.resolve(&tree.join(mark)).is_ok());
    let trees = text::distinct(marks.iter().filter_map(|mark| mark.parent()).filter(is_relinked));
    let mut found = Vec::new();
    for tree in trees.iter().filter(|tree| !trees.iter().any(|outer| outer != *tree && tree.starts_with(outer))) {
        let log = system.install_log.as_ref().and_then(|log| files.read_text(&tree.join(log)).ok()).unwrap_or_default();
        let installed = elf_files(files, log.lines().filter(|line| line.starts_with('/')).map(PathBuf::from));
        let walked = files.walk(tree, &is_entered, &|_| true).paths.into_iter();
        let built = elf_files(files, walked.filter(|path| !installed.contains(path)));
        if let Some(base) = common_folder(&installed) {
            found.push(Programs { base, paths: installed, is_build: false });
        }
        if !built.is_empty() {
            found.push(Programs { base: tree.to_path_buf(), paths: built, is_build: true });
        }
    }
    found
}

fn elf_files(files: &Files, paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let store = Store::default();
    paths.filter(|path| store.open(files, path).is_ok()).collect()
}

fn common_folder(paths: &[PathBuf]) -> Option<PathBuf> {
    let mut folders = paths.first()?.ancestors().skip(1);
    folders.find(|folder| paths.iter().all(|path| path.starts_with(folder))).map(Path::to_owned)
}
