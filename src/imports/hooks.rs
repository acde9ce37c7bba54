//! The finders that code puts on `sys.meta_path`.
//!
//! That of an editable install may rebuild the project, and cannot be asked for all that it finds. So a known one is read
//! from its attributes, and any other is only asked for the extensions that its distribution lists. A package's own finder is
//! asked for an extension of which the package has several builds.

use std::path::{Path, PathBuf};

use super::evaluator::{Eval, Evaluator};
use super::items::Items;
use super::request::Loader;
use super::target::path_value;
use super::value::Value;
use crate::knowledge;
use crate::python::{Editable, Importable};

/// What a finder says of a module.
pub(super) enum Answer {
    File(PathBuf),
    NotFound,
    Unknown,
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// The finders that have been seen to be added.
    fn finders(&mut self) -> Vec<Value<'a>> {
        let list = self.model("sys").and_then(|sys| self.heap.get(sys, "meta_path").value());
        self.heap.items(&list.unwrap_or_default()).values
    }

    /// Gives those, and empties `sys.meta_path` for the next line.
    pub(super) fn take_finders(&mut self) -> Vec<Value<'a>> {
        let finders = self.finders();
        if let Some(sys) = self.model("sys") {
            let empty = self.heap.new_list(Items::exactly([]));
            self.heap.set(sys, "meta_path", empty);
        }
        finders
    }

    /// The packages and modules that the finder of setuptools maps to paths. Each is given once.
    pub(super) fn take_mappings(&mut self) -> Vec<Importable> {
        let finders = self.imported.extract_if(|name, _| name.starts_with("__editable__"));
        let finders: Vec<_> = finders.filter_map(|(_, imported)| imported.module).collect();
        let tables = finders.into_iter().filter_map(|module| self.table(&self.heap.get(module, "MAPPING").value()?));
        tables.flatten().map(|(name, path)| Importable::Mapped(name, path)).collect()
    }

    /// All that a finder finds, if it is of a known kind.
    pub(super) fn read_finder(&self, finder: &Value<'a>, site: &Path) -> Option<Vec<Importable>> {
        let facts = &knowledge::builds().finders;
        if let Some(folder) = self.member(finder, &facts.meson_folder) {
            return Some(vec![Importable::InstallPlan(folder.as_str()?.into())]);
        }
        let tables: Vec<Value> = facts.tables.iter().filter_map(|name| self.member(finder, name)).collect();
        if tables.is_empty() {
            return self.member(finder, &facts.transparent).map(|_| Vec::new());
        }
        let tables: Vec<_> = tables.iter().map(|table| self.table(table)).collect::<Option<_>>()?;
        Some(tables.into_iter().flatten().map(|(name, file)| Importable::Module(name, site.join(file))).collect())
    }

    pub(super) fn ask_finder(&mut self, finder: &Value<'a>, editable: &Editable) -> Vec<Importable> {
        let mut places = Vec::new();
        for name in &editable.extensions {
            self.top_level(|this| {
                if let Answer::File(file) = this.find_spec(finder, name, Value::None)? {
                    places.push(Importable::Module(name.clone(), file));
                }
                Ok(())
            });
        }
        places
    }

    /// What the finders say of a module that no search finds. They are asked only if its package has variants of it.
    pub(super) fn pick_variant(&mut self, name: &str, parent: Option<&Value<'a>>) -> Eval<Answer> {
        let folders = name.rsplit_once('.').zip(parent).and_then(|((package, last), parent)| {
            self.folders(package, parent).filter(|folders| self.world.finder.has_variants(folders, last))
        });
        let Some(folders) = folders else { return Ok(Answer::NotFound) };
        // What a finder loads in order to choose is part of the import of that module.
        let outer = self.enter_module(name.into());
        let answer = self.ask_finders(name, &folders);
        self.leave_module(outer);
        answer
    }

    /// A finder that only may have been added is asked like any other, since the import cannot succeed without one.
    fn ask_finders(&mut self, name: &str, folders: &[PathBuf]) -> Eval<Answer> {
        let path = self.heap.new_list(Items::exactly(folders.iter().map(path_value)));
        let mut answer = Answer::NotFound;
        for finder in self.finders() {
            match self.find_spec(&finder, name, path.clone())? {
                Answer::File(file) => return Ok(Answer::File(file)),
                Answer::Unknown => answer = Answer::Unknown,
                Answer::NotFound => {}
            }
        }
        Ok(answer)
    }

    fn find_spec(&mut self, finder: &Value<'a>, name: &str, path: Value<'a>) -> Eval<Answer> {
        let method = self.attribute(finder, "find_spec")?;
        let spec = self.call_with(&method, vec![Value::text(name), path, Value::None])?;
        Ok(match self.member(&spec, "origin").as_ref().and_then(Value::as_str) {
            Some(file) => Answer::File(file.into()),
            None if matches!(spec, Value::None) => Answer::NotFound,
            None => Answer::Unknown,
        })
    }

    /// A dictionary of paths, if all of it is known.
    fn table(&self, table: &Value<'a>) -> Option<Vec<(String, PathBuf)>> {
        let &Value::Dict(table) = table else { return None };
        if self.heap.space(table).is_open {
            return None;
        }
        self.heap.entries(table).map(|(name, path)| Some((name.to_string(), path.value()?.as_str()?.into()))).collect()
    }
}
