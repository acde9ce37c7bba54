//! The finders that editable installs put on `sys.meta_path`.
//!
//! A finder's code may rebuild the project, and cannot be asked for all that it finds. So a known one is read from
//! its attributes, and any other is only asked for the extensions that its distribution lists.

use std::path::{Path, PathBuf};

use super::evaluator::Evaluator;
use super::items::Items;
use super::request::Loader;
use super::value::Value;
use crate::knowledge;
use crate::python::{Editable, Importable};

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Gives the finders that have been added, and empties `sys.meta_path` for the next line.
    pub(super) fn take_finders(&mut self) -> Vec<Value<'a>> {
        let Some(sys) = self.model("sys") else { return Vec::new() };
        let finders = self.heap.items(&self.heap.get(sys, "meta_path").or(Value::Unknown)).values;
        let empty = self.heap.new_list(Items::exactly([]));
        self.heap.set(sys, "meta_path", empty);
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
                let method = this.attribute(finder, "find_spec")?;
                let spec = this.call_with(&method, vec![Value::text(name), Value::None, Value::None])?;
                let origin = this.member(&spec, "origin").unwrap_or_default();
                places.extend(origin.as_str().map(|file| Importable::Module(name.clone(), file.into())));
                Ok(())
            });
        }
        places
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
