//! `import` in all its spellings, and the names that each binds.

use std::borrow::Cow;
use std::rc::Rc;

use ruff_python_ast::{Alias, StmtImport, StmtImportFrom};
use rustc_hash::FxHashSet;

use super::evaluator::{Eval, Evaluator};
use super::heap::Lookup;
use super::request::Loader;
use super::value::{LazyImport, OriginKind, Value};
use super::words::{Ability, dotted_names};
use crate::python::resolve_name;
use crate::text;

/// Once `import *` has copied this many names in one interpreter, it copies fewer. Real packages stay far below it.
const MOST_STARRED_NAMES: usize = 500_000;
/// An `import *` of fewer names than this always copies them all.
const LEAST_STARRED_NAMES: usize = 256;

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn import_statement(&mut self, statement: &'a StmtImport) -> Eval<()> {
        for alias in &statement.names {
            let value = match self.is_lazy(statement.is_lazy, &alias.name) {
                true => Value::Lazy(Rc::new(LazyImport::Module(alias))),
                false => self.import_alias(alias)?,
            };
            self.bind(alias.asname.as_deref().unwrap_or(text::stem(&alias.name)), value);
        }
        Ok(())
    }

    /// Imports a module, and gives what is bound: the module under another name, or else its top-level package.
    fn import_alias(&mut self, alias: &Alias) -> Eval<Value<'a>> {
        self.announce(&alias.name);
        let module = self.import_module(&alias.name)?;
        match (&alias.asname, alias.name.split_once('.')) {
            (None, Some((top, _))) => self.import_module(top),
            _ => Ok(module),
        }
    }

    pub(super) fn import_from(&mut self, statement: &'a StmtImportFrom) -> Eval<()> {
        let bound_name = |alias: &'a Alias| alias.asname.as_ref().unwrap_or(&alias.name).as_str();
        if self.frame.scope.origin.kind == OriginKind::Model && statement.level > 0 {
            for alias in &statement.names {
                let value = self.target_name(&alias.name);
                self.bind(bound_name(alias), value);
            }
            return Ok(());
        }
        let written = statement.module.as_deref().unwrap_or_default();
        let package = self.heap.get(self.frame.scope.globals(), "__package__").or(Value::Unknown);
        let Some(name) = resolve_name(written, statement.level as usize, package.as_str()) else {
            statement.names.iter().for_each(|alias| self.bind(bound_name(alias), Value::Unknown));
            return Ok(());
        };
        let takes_all = statement.names.iter().any(|alias| &alias.name == "*");
        if !takes_all && name != "__future__" && self.is_lazy(statement.is_lazy, &name) {
            for alias in &statement.names {
                self.bind(bound_name(alias), Value::Lazy(Rc::new(LazyImport::Member(name.clone(), &alias.name))));
            }
            return Ok(());
        }
        self.announce(&name);
        let module = self.import_module(&name)?;
        if takes_all {
            return self.import_all(&module, &name);
        }
        for alias in &statement.names {
            let value = self.import_member(&module, &name, &alias.name)?;
            let value = self.resolve_lazy(value)?;
            self.bind(bound_name(alias), value);
        }
        Ok(())
    }

    /// Whether an import is put off until its name is used (PEP 810). A module can list such imports for older parsers.
    fn is_lazy(&self, has_keyword: bool, module: &str) -> bool {
        if has_keyword || self.world.python.version < (3, 15) {
            return has_keyword;
        }
        let is_in_try = self.handlers.len() > self.importer.outer_handlers;
        let listed = self.heap.get(self.frame.scope.space, "__lazy_modules__").or(Value::None);
        self.frame.scope.parent.is_none()
            && !is_in_try
            && self.heap.items(&listed).values.iter().any(|name| name.as_str() == Some(module))
    }

    /// Makes the import that a value stands for, if it was put off.
    pub(super) fn resolve_lazy(&mut self, value: Value<'a>) -> Eval<Value<'a>> {
        if !value.alternatives().iter().any(|one| matches!(one, Value::Lazy(_))) {
            return Ok(value);
        }
        self.each_alternative(&value, |this, value| match value {
            Value::Lazy(lazy) => match &**lazy {
                LazyImport::Module(alias) => this.import_alias(alias),
                LazyImport::Member(name, member) => {
                    let module = this.import_module(name)?;
                    match this.import_member(&module, name, member)? {
                        // A package that lazily imports its own submodule finds that promise under the name.
                        Value::Lazy(own) if Rc::ptr_eq(&own, lazy) => this.import_module(&format!("{name}.{member}")),
                        other => this.step(|this| this.resolve_lazy(other)),
                    }
                }
            },
            _ => Ok(value.clone()),
        })
    }

    fn announce(&mut self, module: &str) {
        if self.frame.scope.origin.kind == OriginKind::Script {
            self.loader.begin(module);
        }
    }

    pub(super) fn import_member(&mut self, module: &Value<'a>, module_name: &str, name: &str) -> Eval<Value<'a>> {
        let full_name = [module_name, ".", name].concat();
        let own = self.find_attribute(module, name)?;
        if let Lookup::Found(value) = &own {
            if let Some(imported) = self.imported.get(&*full_name) {
                self.import_again(&full_name, imported.branch);
            } else if self.is_dormant(&full_name) {
                self.wake(&full_name)?;
            }
            return Ok(value.clone());
        }
        if self.frame.scope.origin.kind == OriginKind::Script
            && self
                .folders(module_name, module)
                .is_some_and(|folders| self.world.finder.search(&folders, name).is_some())
        {
            self.loader.begin(&full_name);
        }
        // Python turns the absence of a submodule into a plain ImportError here.
        if let Some(submodule) = self.find_and_run(&full_name, Some(module), "ImportError")? {
            return Ok(submodule);
        }
        match (own, module) {
            (Lookup::Missing, _) if self.member(module, "__getattr__").is_none() => self.fail("ImportError"),
            (Lookup::Missing, _) => self.attribute_or(module, name, Value::Unknown),
            (own, &Value::Object(id)) => {
                if !self.heap.space(id).is_open {
                    self.may_fail(Some("ImportError"));
                }
                Ok(own.value().unwrap_or_default())
            }
            (own, _) => Ok(own.value().unwrap_or_default()),
        }
    }

    /// `from module import *`.
    fn import_all(&mut self, module: &Value<'a>, module_name: &str) -> Eval<()> {
        let into = self.frame.scope.space;
        let &Value::Object(from) = module else {
            self.heap.space_mut(into).is_open = true;
            return Ok(());
        };
        let listed = self.heap.items(&self.heap.get(from, "__all__").or(Value::Unknown));
        let is_exact = listed.is_exact && listed.values.iter().all(|name| name.as_str().is_some());
        self.heap.space_mut(into).is_open |= !is_exact && self.heap.space(from).is_open;
        let count = if is_exact { listed.values.len() } else { self.heap.size(from) };
        let used = self.names_to_copy(count);
        let is_copied = |name: &str| used.as_ref().is_none_or(|used| used.contains(name));
        if !is_exact {
            let names: Vec<Cow<'a, str>> = match &used {
                Some(used) => used.iter().map(|&name| name.into()).collect(),
                None => self.heap.entries(from).map(|(name, _)| name.clone()).collect(),
            };
            self.steps += names.len() as u64 / 4;
            for name in names.into_iter().filter(|name| !name.starts_with('_')) {
                if let Some(value) = self.heap.get(from, &name).value() {
                    self.heap.set(into, name, value);
                }
            }
        }
        for name in listed.values.iter().filter_map(Value::as_str) {
            self.steps += 1;
            let value = match self.heap.get(from, name).value() {
                Some(value) => value,
                None if is_exact => self
                    .find_and_run(&format!("{module_name}.{name}"), Some(module), "ImportError")?
                    .unwrap_or_default(),
                None => continue,
            };
            if is_copied(name) {
                self.heap.set(into, name.to_owned(), value);
            }
        }
        Ok(())
    }

    /// Which of so many names an `import *` copies: all of them (`None`), or only the words of the running module's text.
    ///
    /// Where each of many modules takes all the names of the others, the copies grow with the square of their number. So past
    /// a bound, a module gets only what it can use itself. What others would take from it is unknown, which is a limit.
    fn names_to_copy(&mut self, count: usize) -> Option<FxHashSet<&'a str>> {
        if count < LEAST_STARRED_NAMES || self.starred_names < MOST_STARRED_NAMES {
            self.starred_names += count;
            return None;
        }
        let words = dotted_names(self.frame.scope.origin.source.whole_text()?).flat_map(|name| name.split('.'));
        self.heap.space_mut(self.frame.scope.space).is_open = true;
        let ability = if self.has_run_opener { Ability::Open } else { Ability::Import };
        let module = self.importer.module.clone();
        self.note_skipped("copies more names with `import *` than are followed", &module, ability);
        Some(words.collect())
    }
}
