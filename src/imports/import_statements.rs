//! `import` in all its spellings, and the names that each binds.

use ruff_python_ast::{Alias, StmtImportFrom};

use super::evaluator::{Eval, Evaluator};
use super::heap::Lookup;
use super::request::Loader;
use super::value::{OriginKind, Value};
use crate::python::resolve_name;

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn import_statement(&mut self, alias: &'a Alias) -> Eval<()> {
        self.announce(&alias.name);
        let module = self.import_module(&alias.name)?;
        match (&alias.asname, alias.name.split_once('.')) {
            (Some(name), _) => self.bind(name, module),
            (None, None) => self.bind(&alias.name, module),
            (None, Some((top, _))) => {
                let top_module = self.import_module(top)?;
                self.bind(top, top_module);
            }
        }
        Ok(())
    }

    pub(super) fn import_from(&mut self, statement: &'a StmtImportFrom) -> Eval<()> {
        let written = statement.module.as_deref().unwrap_or_default();
        let is_from_target = self.frame.scope.origin.kind == OriginKind::Model && statement.level > 0;
        let package = self.heap.get(self.frame.scope.globals(), "__package__").or(Value::Unknown);
        let name =
            if !is_from_target { resolve_name(written, statement.level as usize, package.as_str()) } else { None };
        let module = match &name {
            Some(name) => {
                self.announce(name);
                self.import_module(name)?
            }
            None => Value::Unknown,
        };
        for alias in &statement.names {
            let value = match &name {
                _ if is_from_target => self.target_name(&alias.name),
                Some(name) if &alias.name == "*" => return self.import_all(&module, name),
                Some(name) => self.import_member(&module, name, &alias.name)?,
                None => Value::Unknown,
            };
            self.bind(alias.asname.as_ref().unwrap_or(&alias.name), value);
        }
        Ok(())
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
            self.imported.get(&*full_name).inspect(|imported| self.heap.branches.imply(imported.branch));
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

    fn import_all(&mut self, module: &Value<'a>, module_name: &str) -> Eval<()> {
        let into = self.frame.scope.space;
        let &Value::Object(from) = module else {
            self.heap.space_mut(into).is_open = true;
            return Ok(());
        };
        let listed = self.heap.items(&self.heap.get(from, "__all__").or(Value::Unknown));
        let is_exact = listed.is_exact && listed.values.iter().all(|name| name.as_str().is_some());
        self.heap.space_mut(into).is_open |= !is_exact && self.heap.space(from).is_open;
        if !is_exact {
            let public = self.heap.entries(from).filter(|(name, _)| !name.starts_with('_'));
            let public: Vec<_> = public.filter_map(|(name, found)| Some((name.clone(), found.value()?))).collect();
            self.steps += public.len() as u64 / 4;
            public.into_iter().for_each(|(name, value)| self.heap.set(into, name, value));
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
            self.heap.set(into, name.to_owned(), value);
        }
        Ok(())
    }
}
