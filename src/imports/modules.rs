//! The import system: finding a module by its absolute name, and running it once.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::branches::Branch;
use super::evaluator::{Deed, Eval, Evaluator, Extent, Halt, Imported, Importer, Mark, Outcome};
use super::frame::{Frame, Jump, Raised};
use super::heap::{Lookup, SpaceKind};
use super::hooks::Answer;
use super::items::Items;
use super::request::{CompiledImport, Loader, Pattern, Request};
use super::value::{HOLE, Origin, OriginKind, Scope, SpaceId, Value};
use crate::files::Gap;
use crate::python::Module;
use crate::{knowledge, text};

/// How many of the ways in which a module may raise are tried again when it is imported again. The first import has
/// reported them all.
const MOST_RAISED: usize = 8;
const DEEPEST_NAME: usize = 64;

impl<'a, L: Loader> Evaluator<'a, L> {
    /// `import module`, as the user would write it.
    pub fn import(&mut self, module: &str) -> Outcome {
        self.top_level(|this| this.import_module(module))
    }

    /// Whether a module has been run to its end, or an attempt at that has failed.
    pub fn has_tried(&self, module: &str) -> bool {
        self.imported.contains_key(module)
    }

    /// Makes the imports of an extension that has just been mapped.
    pub(super) fn import_for_extension(&mut self, imports: &[CompiledImport]) -> Eval<()> {
        for CompiledImport { module, is_sure } in imports {
            if *is_sure {
                self.import_module(module)?;
            } else {
                let before = self.heap.branches.newest();
                self.perhaps(|this| {
                    this.import_module(module).inspect_err(|_| this.forget_importers_of_failed(before))
                });
            }
        }
        Ok(())
    }

    /// Takes back the modules that have run since a branch, and that import one which has failed.
    ///
    /// In a cycle, `b` can run to its end while `a`, which it imports, has yet to fail. If `a` was only perhaps imported, the
    /// way on which it was not must still fail when it comes to `b`.
    fn forget_importers_of_failed(&mut self, since: Branch) {
        let new: Vec<_> = self.imported.iter().filter(|(_, imported)| imported.branch > since).collect();
        let mut importers: FxHashMap<&Rc<str>, Vec<&Rc<str>>> = FxHashMap::default();
        for (name, imported) in new.iter().filter(|(_, imported)| imported.module.is_some()) {
            for (deed, _) in imported.trace.iter().filter(|(_, is_sure)| *is_sure) {
                if let Deed::Import(other) = deed {
                    importers.entry(other).or_default().push(name);
                }
            }
        }
        let mut waiting: Vec<_> = new.iter().filter(|(_, one)| one.module.is_none()).map(|(name, _)| *name).collect();
        let mut forgotten = FxHashSet::default();
        while let Some(name) = waiting.pop() {
            let found = importers.remove(name).unwrap_or_default();
            forgotten.extend(found.iter().map(|&importer| importer.clone()));
            waiting.extend(found);
        }
        if !forgotten.is_empty() {
            self.has_forgotten_module = true;
            self.imported.retain(|name, _| !forgotten.contains(name));
            self.heap.retain(self.modules, |name| !forgotten.contains(name));
        }
    }

    /// Imports a module by its absolute name, of which parts may be unknown.
    pub(super) fn import_module(&mut self, name: &str) -> Eval<Value<'a>> {
        if name.contains(HOLE) || name.bytes().filter(|&byte| byte == b'.').count() > DEEPEST_NAME {
            self.request(Request::Unresolved(Pattern::Module(name.to_owned())))?;
            self.may_fail(Some("ModuleNotFoundError"));
            return Ok(Value::Unknown);
        }
        let packages = || name.bytes().enumerate().filter(|&(_, byte)| byte == b'.').map(|(dot, _)| &name[..dot]);
        // Most imports are of a module that has run, and then its package need not be looked up.
        let mut parent = None;
        if !packages().chain([name]).all(|module| self.pass_through(module)) {
            for package in packages() {
                parent = Some(self.import_below(package, parent)?);
            }
        }
        self.import_below(name, parent)
    }

    /// Notes the import of a module that has already run without raising. `false` if the module is not such a one.
    fn pass_through(&mut self, name: &str) -> bool {
        let sound = self.imported.get(name).filter(|imported| imported.module.is_some() && imported.raised.is_empty());
        let Some(branch) = sound.map(|imported| imported.branch) else { return false };
        self.import_again(name, branch);
        true
    }

    /// Imports a module whose package, if it has one, has been imported.
    fn import_below(&mut self, name: &str, parent: Option<Value<'a>>) -> Eval<Value<'a>> {
        if let Some(module) = self.find_and_run(name, parent.as_ref(), "ModuleNotFoundError")? {
            return Ok(module);
        }
        let exception = self.exception("ModuleNotFoundError", Value::text(format!("No module named '{name}'")));
        self.set_attribute(&exception, "name".into(), Value::text(name));
        // A package can make up submodules, so only its own module's handler is taken to expect their absence.
        let first_handler = match name.rsplit_once('.').zip(parent) {
            None => 0,
            Some(((parent_name, _), parent)) if self.folders(parent_name, &parent).is_some() => {
                self.importer.outer_handlers
            }
            Some(_) => self.handlers.len(),
        };
        if self.may_catch(&exception, first_handler) {
            return self.raise(Raised { exception, causes: Vec::new() });
        }
        // A failed load is not swallowed by a handler whose fallback is absent.
        let causes = self.causes_in_hand();
        if !causes.is_empty() && !name.contains('.') {
            return self.raise(Raised { exception, causes });
        }
        if knowledge::python().is_standard_extension(name) {
            self.request(Request::StandardExtension(name.to_string()))?;
        }
        if !name.contains('.') {
            self.absent.push((name.to_owned(), self.importer.module.to_string()));
        }
        // The import would end here. A missing dependency is not abilint's concern, and must not hide what follows.
        Ok(Value::Named(name.into()))
    }

    /// Imports one module, and gives `None` if there is none of that name. If its file is there under the name for another
    /// interpreter, the exception `class` is raised.
    pub(super) fn find_and_run(
        &mut self,
        name: &str,
        parent: Option<&Value<'a>>,
        class: &'static str,
    ) -> Eval<Option<Value<'a>>> {
        if let Some(module) = self.imported_again(name)? {
            return Ok(Some(module));
        }
        if self.is_dormant(name) {
            return self.wake(name).map(Some);
        }
        let found = match (self.locate(name, parent), parent) {
            (Some(found), _) => found,
            (None, None) if self.is_built_in(name) => Module::default(),
            (None, Some(_)) if knowledge::model(name).is_some() => Module::default(),
            (None, _) => match self.pick_variant(name, parent)? {
                Answer::File(file) => Module { file: Some(file), folders: Vec::new() },
                Answer::NotFound => return self.request_absent(name, class).map(|()| None),
                Answer::Unknown => return self.import_unknown_variant(name).map(Some),
            },
        };
        let module = self.step(|this| this.run_once(name, found))?;
        if let Some((parent, (_, last))) = parent.zip(name.rsplit_once('.')) {
            self.set_attribute(parent, last.to_owned().into(), module.clone());
        }
        Ok(Some(module))
    }

    /// Imports an extension for which it is not known which variant is picked. That fails all the same if none loads.
    fn import_unknown_variant(&mut self, name: &str) -> Eval<Value<'a>> {
        self.request(Request::Variants(name.to_owned()))?;
        self.request(Request::Unresolved(Pattern::Module(name.to_owned())))?;
        Ok(Value::Unknown)
    }

    /// Where the interpreter's own table cannot be read, any module that some build compiles in is taken to be.
    fn is_built_in(&self, name: &str) -> bool {
        let facts = knowledge::python();
        match self.loader.is_built_in(name) {
            Some(false) => facts.is_built_in(name) && !facts.is_standard_extension(name),
            Some(true) => true,
            None => facts.is_built_in(name) || facts.is_standard_extension(name),
        }
    }

    pub(super) fn locate(&mut self, name: &str, parent: Option<&Value<'a>>) -> Option<Module> {
        if let Some(module) = self.world.finder.hooked(name) {
            return Some(module);
        }
        let (folders, last) = match name.rsplit_once('.').zip(parent) {
            Some(((parent_name, last), parent)) => (self.folders(parent_name, parent), last),
            None => {
                let path = self.model("sys").map(|sys| self.heap.get(sys, "path").or(Value::Unknown));
                (Some(self.paths(&path.unwrap_or_default(), &self.world.finder.path)), name)
            }
        };
        self.steps += 20;
        self.world.finder.search(&folders?, last).or_else(|| self.world.finder.mapped(name))
    }

    /// Where the submodules of a package are. `None` if it is no package, or one that is not followed.
    pub(super) fn folders(&self, name: &str, package: &Value<'a>) -> Option<Vec<PathBuf>> {
        // Code may have put something else in the package's place, as the `.pth` file of a namespace does.
        let Some(own) = self.imported.get(name).and_then(|imported| imported.module).map(Value::Object) else {
            let found = self.world.finder.module(name).map(|found| found.folders.clone()).unwrap_or_default();
            let folders = self.paths(&self.member(package, "__path__").unwrap_or_default(), &[]);
            return Some([folders, found].concat()).filter(|folders| !folders.is_empty());
        };
        let path = self.member(package, "__path__").or_else(|| self.member(&own, "__path__"))?;
        let first = self.member(&own, "__file__").and_then(|file| Some(Path::new(file.as_str()?).parent()?.to_owned()));
        Some(self.paths(&path, first.as_slice())).filter(|folders| !folders.is_empty())
    }

    /// The known folders of a search path. If it is not known in full, those that it started with count too.
    fn paths(&self, list: &Value<'a>, original: &[PathBuf]) -> Vec<PathBuf> {
        let items = self.heap.items(list);
        let known = items.values.iter().flat_map(Value::alternatives).filter_map(Value::as_str).map(PathBuf::from);
        let unknown_entry = self.world.finder.unknown_entry.as_ref();
        let known = known.filter(|folder| folder.is_absolute() && Some(folder) != unknown_entry);
        known.chain(if items.is_exact { &[] } else { original }.iter().cloned()).collect()
    }

    /// What a second import of a module gives or raises. `None` if the module has yet to run, or must run again.
    fn imported_again(&mut self, name: &str) -> Eval<Option<Value<'a>>> {
        let listed = self.heap.get(self.modules, name);
        // Code can put anything in `sys.modules`. `None` there forbids the import, and all else is taken as the module.
        match &listed {
            Lookup::Found(Value::None) => return self.fail("ModuleNotFoundError").map(Some),
            Lookup::Found(stand_in) if stand_in.is_unknown() => return Ok(Some(stand_in.clone())),
            _ => {}
        }
        let listed = listed.or(Value::Unknown);
        let listed = listed.alternatives().iter().rfind(|module| matches!(module, Value::Object(_))).cloned();
        let Some(imported) = self.imported.get(name).cloned() else { return Ok(listed) };
        if imported.module.is_none() && imported.effects != self.effects {
            return Ok(None);
        }
        self.import_again(name, imported.branch);
        let Some(module) = imported.module else {
            return self.each_way(imported.raised, |this, raised| this.raise(raised)).map(Some);
        };
        imported.raised.into_iter().for_each(|raised| self.perhaps(|this| this.raise::<()>(raised)));
        Ok(Some(listed.unwrap_or(Value::Object(module))))
    }

    /// Runs a module for its first import.
    ///
    /// A module that is first imported in a branch gets a branch of its own. In `if unknown: import a` followed by `import a`,
    /// the second import runs nothing, but it implies that branch, and so makes the loads of `a` sure.
    fn run_once(&mut self, name: &str, found: Module) -> Eval<Value<'a>> {
        let (name, mark): (Rc<str>, _) = (name.into(), self.mark());
        self.record(Deed::Import(name.clone()));
        let first_event = self.trace.len();
        let is_sure = mark.branch == Branch::TRUNK;
        self.deeds += 1;
        let branch = if is_sure { mark.branch } else { self.heap.branches.open(mark.branch) };
        let model = self.model_space(&name);
        let space = model.map_or_else(|| self.heap.new_space(SpaceKind::Module(name.clone())), |(space, _)| space);
        let running = Imported { module: Some(space), branch, raised: Vec::new(), effects: 0, trace: Rc::default() };
        self.imported.insert(name.clone(), running);
        self.heap.set(self.modules, name.to_string(), Value::Object(space));
        let result = self.run_found(&name, space, found, model.is_some());
        let result = result.and_then(|()| self.run_model(&name, space, model.and_then(|(_, code)| code)));

        let raised = self.exceptions_since(mark, result.is_err());
        let listed = self.heap.get(self.modules, &name).value().filter(|listed| matches!(listed, Value::Object(_)));
        let module = result.is_ok().then_some(space);
        let trace = self.take_trace(first_event);
        self.imported.insert(name.clone(), Imported { module, branch, raised, effects: self.effects, trace });
        if !is_sure {
            self.heap.branches.implies(mark.branch, branch);
        }
        if result.is_err() {
            self.heap.remove(self.modules, &name);
            return Err(Halt);
        }
        self.meet(mark, [(listed.unwrap_or(Value::Object(space)), self.here())])
    }

    /// The exceptions that a second import of a module must raise again: all of them if it has failed, and otherwise those that
    /// are about a load.
    fn exceptions_since(&self, mark: Mark, has_failed: bool) -> Vec<Raised<'a>> {
        let mut exceptions = Vec::new();
        for exit in self.exits.iter().skip(mark.exits) {
            if let Jump::Raise(raised, _) = &exit.jump
                && (has_failed || !raised.causes.is_empty())
                && exceptions.len() < MOST_RAISED
            {
                exceptions.push(raised.clone());
            }
        }
        if has_failed && exceptions.is_empty() {
            exceptions.push(Raised::default());
        }
        exceptions
    }

    fn run_found(&mut self, name: &Rc<str>, space: SpaceId, found: Module, is_modelled: bool) -> Eval<()> {
        let python = self.world.python;
        let top = text::stem(name);
        let place = found.file.as_deref().or(found.folders.first().map(PathBuf::as_path));
        // What an administrator has put among the standard library is no part of it.
        let is_standard = top != "sitecustomize" && place.is_none_or(|place| python.is_standard(place));
        let is_followed = !is_standard || self.extent == Extent::Everything;
        if is_standard && top == &**name {
            self.standard_modules.insert(name.clone());
        }
        self.heap.space_mut(space).is_open = is_standard || !is_followed || is_modelled;
        self.describe(space, name, &found, is_followed);
        let is_package = !is_standard && top == &**name;
        if is_package {
            self.request(Request::Package(name.to_string()))?;
        }
        let mark = self.mark();
        let result = match &found.file {
            Some(file) if file.extension() == Some("so".as_ref()) => self.run_extension(space, file),
            Some(file) if is_followed && is_standard && !is_modelled => {
                // What it defines is not used, so importers keep the empty module.
                let hidden = self.heap.new_space(SpaceKind::Module(name.clone()));
                self.describe(hidden, name, &found, true);
                self.run_file(name, hidden, file, OriginKind::StandardLibrary)
            }
            Some(file) if is_followed && !is_modelled => self.run_file(name, space, file, OriginKind::Package),
            _ => Ok(()),
        };
        if is_package { self.end_package(name, mark, result) } else { result }
    }

    /// Tells the loader how a top-level package has ended. The failure of its recipe is raised here, past its handlers.
    fn end_package(&mut self, name: &str, mark: Mark, result: Eval<()>) -> Eval<()> {
        if self.abandoned.take_if(|package| package == name).is_some() {
            self.exits.truncate(mark.exits);
            self.heap.branches.here = mark.branch;
        } else if result.is_err() {
            self.request(Request::PackageFailure(name.to_string()))?;
            return result;
        }
        self.request(Request::PackageEnd(name.to_string())).map(drop)
    }

    /// Sets the attributes that the import system gives every module.
    fn describe(&mut self, space: SpaceId, name: &str, found: &Module, is_followed: bool) {
        let path = |path: &Path| path.to_str().map_or(Value::Unknown, Value::text);
        let package =
            if found.folders.is_empty() { name.rsplit_once('.').map_or("", |(parent, _)| parent) } else { name };
        self.heap.set(space, "__name__", Value::text(name));
        self.heap.set(space, "__package__", Value::text(package));
        self.heap.set(space, "__file__", found.file.as_deref().map_or(Value::None, path));
        // The submodules of a namespace are found whoever they belong to.
        if !found.folders.is_empty() && (is_followed || found.file.is_none()) {
            let folders = self.heap.new_list(Items::exactly(found.folders.iter().map(|folder| path(folder))));
            self.heap.set(space, "__path__", folders);
        }
    }

    pub(super) fn run_file(&mut self, name: &Rc<str>, space: SpaceId, file: &Path, kind: OriginKind) -> Eval<()> {
        let source = match file.extension() {
            _ if self.is_import_spent() => Err("the import takes more steps than are followed".to_owned()),
            Some(extension) if extension == "pyc" => Err("it is bytecode without source".to_owned()),
            _ => {
                self.ahead.iter().for_each(|ahead| ahead.start_at(name, file));
                self.world.sources.file(self.world.files, file)
            }
        };
        let outer = self.enter_module(name.clone());
        let result = match source {
            Ok(source) => {
                self.has_run_opener |= source.names_opener && kind == OriginKind::Package;
                // Most statements of a module bind one name.
                self.heap.reserve(space, source.top.statements().len());
                let origin = Origin { module: name.clone(), file: Some(file.to_owned()), source, kind };
                let frame = Frame { is_shown: true, ..Frame::of(Scope::of(space, origin)) };
                self.in_frame(frame, |this| this.module_body(source.top.statements())).0
            }
            // The standard library is followed only for its order of loads, and is often shipped as bytecode.
            Err(_) if kind == OriginKind::StandardLibrary => Ok(()),
            Err(reason) => {
                self.heap.space_mut(space).is_open = true;
                self.note_gap(Some(file), &reason);
                Ok(())
            }
        };
        self.leave_module(outer);
        result
    }

    /// Makes a module the importer, and gives the one before it.
    pub(super) fn enter_module(&mut self, module: Rc<str>) -> Importer<'a> {
        let outer_handlers = self.handlers.len();
        let outer_handling = self.handling.len();
        let inner = Importer { caller: module.clone(), module, outer_handlers, outer_handling, ..Importer::default() };
        let outer = std::mem::replace(&mut self.importer, inner);
        self.renew_statement();
        outer
    }

    pub(super) fn leave_module(&mut self, outer: Importer<'a>) {
        self.importer = outer;
        self.renew_statement();
    }

    /// Source that is not followed may load anything.
    pub(super) fn note_gap(&mut self, file: Option<&Path>, reason: &str) {
        if let Some(file) = file.filter(|file| self.gaps.last().is_none_or(|last| last.path != *file)) {
            self.gaps.push(Gap::new(file, format!("its imports were not followed: {reason}")));
            let _ = self.request(Request::Unresolved(Pattern::Anything));
        }
    }
}
