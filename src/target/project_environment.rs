//! Finds the environment in which the author of a project works. A hook does not see it directly: pre-commit puts an
//! environment of its own in `VIRTUAL_ENV` and first on `PATH`, which leaves the author's next on `PATH`.

use std::path::{Path, PathBuf};

use crate::elf::Store;
use crate::files::Files;
use crate::knowledge;
use crate::machine::Machine;
use crate::python::{Interpreter, Origin};
use crate::text;

/// The interpreter of the first environment that has the project installed, or else of the first of all.
pub fn environment(project: &Path) -> Option<PathBuf> {
    let files = Files::native();
    let machine = Machine::native();
    let store = Store::default();
    let facts = &knowledge::builds().environments;
    let variable = |name: &str| machine.variable(name).map(|value| project.join(value));
    let interpreter = |prefix: PathBuf| prefix.join("bin/python");
    let path = machine.variable("PATH").unwrap_or_default();
    let on_path: Vec<PathBuf> = std::env::split_paths(&path).map(|folder| folder.join("python3")).collect();
    let is_for_hook = |python: &PathBuf| {
        prefix(python).is_some_and(|prefix| {
            text::matches(&facts.hook_name, &text::file_name(prefix))
                || facts.hook_marks.iter().any(|mark| files.is_file(&prefix.join(mark)))
        })
    };
    let is_virtual = |python: &&PathBuf| prefix(python).is_some_and(|prefix| files.is_file(&prefix.join("pyvenv.cfg")));
    let mut active = variable("VIRTUAL_ENV").map(interpreter);
    if active.as_ref().is_some_and(is_for_hook) {
        let next = on_path.iter().find(|python| files.is_file(python) && !is_for_hook(python));
        active = next.filter(is_virtual).cloned();
    }
    let local = variable(&facts.variable).into_iter().chain(facts.local.iter().map(|name| project.join(name)));
    let candidates = local.map(interpreter).chain(active).chain(variable("CONDA_PREFIX").map(interpreter));
    let candidates = candidates.chain(on_path).filter(|python| files.is_file(python) && !is_for_hook(python));
    let mut usable =
        candidates.filter_map(|python| Interpreter::sites_at(&files, &machine, &store, &python)).peekable();
    let first = usable.peek()?.0.clone();
    let has_project =
        |site: &PathBuf| Origin::in_site(&files, site).iter().any(|(_, origin)| origin.folder.starts_with(project));
    Some(usable.find(|(_, sites)| sites.iter().any(has_project)).map_or(first, |(executable, _)| executable))
}

fn prefix(python: &Path) -> Option<&Path> {
    python.ancestors().nth(2)
}
