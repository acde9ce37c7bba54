//! What an interpreter does before the first import: its built-ins, and the code lines of `.pth` files.

use std::path::{Path, PathBuf};

use super::builtins;
use super::evaluator::{Evaluator, Extent, World};
use super::heap::SpaceKind;
use super::request::{Loader, Reply, Request, Requester};
use super::target::path_value;
use super::value::Value;
use crate::files::Gap;
use crate::python::{Addition, Importable, StartUpLine};

impl<'a, L: Loader> Evaluator<'a, L> {
    /// An interpreter that has started.
    pub fn new(world: World<'a>, extent: Extent, loader: L) -> Self {
        let mut evaluator = Self::with_builtins(world, extent, loader);
        world.finder.start_up.iter().for_each(|line| evaluator.run_line(line));
        evaluator.add_unknown_entry();
        evaluator
    }

    /// Python puts its first folder on `sys.path` after the start-up files have run.
    fn add_unknown_entry(&mut self) {
        let path = self.model("sys").and_then(|sys| self.heap.get(sys, "path").value());
        if let (Some(Value::List(path)), Some(entry)) = (path, &self.world.finder.unknown_entry) {
            self.heap.change_list(path).values.insert(0, path_value(entry));
        }
    }

    fn with_builtins(world: World<'a>, extent: Extent, loader: L) -> Self {
        let mut evaluator = Self::empty(world, extent, loader);
        for name in builtins::NAMES.split(' ') {
            evaluator.heap.set(evaluator.builtins, name, Value::Builtin(name));
        }
        evaluator.model("builtins");
        evaluator
    }

    /// Python reports an exception from such a line, and starts all the same.
    fn run_line(&mut self, line: &StartUpLine) {
        let names = self.heap.new_space(SpaceKind::Plain);
        let site = line.file.parent().and_then(Path::to_str);
        self.heap.set(names, "sitedir", site.map_or(Value::Unknown, Value::text));
        self.top_level(|this| this.run_snippet(&line.code, names));
    }

    /// The known entries of `sys.path`.
    fn search_path(&mut self) -> Vec<PathBuf> {
        let path = self.model("sys").and_then(|sys| self.heap.get(sys, "path").value()).unwrap_or_default();
        self.heap.items(&path).values.iter().filter_map(Value::as_str).map(PathBuf::from).collect()
    }
}

/// What code makes importable at start-up, and the source and the import hooks that could not be followed.
pub fn added_folders(world: World) -> (Vec<Addition>, Vec<Gap>) {
    if world.finder.start_up.is_empty() {
        return Default::default();
    }
    let mut evaluator = Evaluator::with_builtins(world, Extent::Packages, NoProcess);
    let mut additions = Vec::new();
    let mut gaps = Vec::new();
    let mut known = world.finder.path.clone();
    evaluator.take_finders();
    for lines in world.finder.start_up.chunk_by(|a, b| a.file == b.file) {
        let StartUpLine { file, editable, .. } = &lines[0];
        lines.iter().for_each(|line| evaluator.run_line(line));
        let path = evaluator.search_path();
        let finders = evaluator.take_finders();
        let mut places = evaluator.take_mappings();
        // The one finder of a file with mappings is known by those.
        let finders = if places.is_empty() { finders } else { Vec::new() };
        let first_old = path.iter().position(|folder| known.contains(folder)).unwrap_or(0);
        for (index, folder) in path.into_iter().enumerate() {
            if folder.is_absolute() && !known.contains(&folder) {
                known.push(folder.clone());
                places.push(Importable::Entry { folder, comes_first: index < first_old });
            }
        }
        if let Some(editable) = editable {
            let declares_namespace = file.as_os_str().as_encoded_bytes().ends_with(b"-nspkg.pth");
            let mut is_followed = declares_namespace || !places.is_empty() || !finders.is_empty();
            for finder in &finders {
                let found = evaluator.read_finder(finder, file.parent().unwrap_or(file));
                is_followed &= found.is_some();
                places.extend(found.unwrap_or_else(|| evaluator.ask_finder(finder, editable)));
            }
            let reason =
                "its import hook was not followed, so the editable install may have modules that were not checked";
            gaps.extend((!is_followed).then(|| Gap::new(file, reason)));
        }
        additions.extend(places.into_iter().map(|place| Addition { place, added_by: file.clone() }));
    }
    (additions, [evaluator.gaps, gaps].concat())
}

/// The search path is needed before any process can be simulated, so loads are taken to do nothing.
struct NoProcess;

impl Loader for NoProcess {
    fn load(&mut self, _: &Request, _: &Requester) -> Reply {
        Reply::default()
    }

    fn defines(&self, _: Option<usize>, _: &str) -> Option<bool> {
        None
    }

    fn is_built_in(&self, _: &str) -> Option<bool> {
        None
    }

    fn begin(&mut self, _: &str) {}
}
