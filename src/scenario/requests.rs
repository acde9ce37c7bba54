//! Answers the evaluator: each request becomes a load of the simulated process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::lead::Action;
use super::limit::Unseen;
use super::run::{Assumption, Fate, Load, Purpose};
use super::session::{Maker, Session, Unresolved};
use crate::imports::{Exception, Loader, Reply, Request, Requester};
use crate::loader::{LoadError, Mode, ObjectId};
use crate::python::NativeId;
use crate::{knowledge, text};

impl Loader for Session<'_> {
    fn load(&mut self, request: &Request, requester: &Requester) -> Reply {
        let environment = self.simulator.environment;
        let maker = || {
            let package = environment.importer(requester.module);
            Maker { package, site: (requester.site)().map(Arc::new), statement: requester.statement, is_guess: false }
        };
        if let Some(top) = self.first_load_of(request, requester)
            && self.run_pending_recipe(&top).is_err()
        {
            return Reply { abandoned: Some(top), ..Reply::default() };
        }
        match request {
            Request::Package(top) | Request::PackageEnd(top) if environment.recipe(top).is_none() => Reply::default(),
            // A recipe waits for its package's first load, so that what the package does before that comes first.
            Request::Package(top) if environment.is_described(top) => {
                self.pending.push(top.to_owned());
                Reply::default()
            }
            Request::Package(top) | Request::PackageEnd(top) => {
                self.pending.retain(|pending| pending != top);
                let first = self.run.loads.len();
                match self.run_recipe(top) {
                    Ok(loads) => Reply { loads, ..Reply::default() },
                    Err(failed) => self.reply(first.min(failed), failed),
                }
            }
            Request::PackageFailure(top) => {
                self.pending.retain(|pending| pending != top);
                Reply::default()
            }
            Request::StandardExtension(name) => {
                self.maker = maker();
                self.miss_standard_extension(name)
            }
            Request::Restart => {
                self.note_limit(&maker(), None, "starts another program in its place", Unseen::Restart);
                Reply::default()
            }
            Request::Skipped { .. } if environment.is_described(text::stem(requester.module)) => Reply::default(),
            Request::Skipped { deed, code, may_open } => {
                // The loads of a package that `rules/` describes are known, whatever its functions do.
                let may_open = *may_open && !environment.is_described(text::stem(code));
                let unseen = if may_open { Unseen::Loads } else { Unseen::Imports };
                self.note_limit(&maker(), environment.importer(code), deed, unseen);
                Reply::default()
            }
            Request::Extension(path, mode) => {
                self.maker = maker();
                self.import_extension(path, *mode)
            }
            Request::Absent(name) => self.import_in_vain(environment.invisible(name), maker),
            Request::Variants(name) => self.import_in_vain(self.failing_variant(name), maker),
            // A recipe has made the loads that lead to a package's own files.
            Request::Library { name, .. } | Request::Search { name, .. } if self.is_left_to_recipe(requester, name) => {
                Reply::default()
            }
            Request::Library { name, mode, through } => {
                self.maker = maker();
                let reply = self.open_library(name, *mode, through);
                let opened = reply.loads.clone().last().filter(|_| reply.refusal.is_none());
                let opened = opened.map(|load| (requester.statement, self.run.loads[load].bare_name()));
                self.run.opened_by_name.extend(opened);
                reply
            }
            Request::Search { name, folders, has_unknown_folders } => {
                let answers = self.find_library(name, folders, *has_unknown_folders);
                if answers != [None] {
                    return Reply { answers, ..Reply::default() };
                }
                self.maker = maker();
                self.miss_search(name)
            }
            Request::Match(_) | Request::Unresolved(_) if self.is_recipes_own_code(requester) => Reply::default(),
            Request::Match(pattern) => {
                self.maker = maker();
                let only = self.only_match(pattern, self.maker.package);
                only.map_or_else(Reply::default, |id| self.open_match(id))
            }
            Request::Unresolved(pattern) => {
                self.note_unresolved(Unresolved {
                    pattern: pattern.clone(),
                    maker: maker(),
                    is_guarded: requester.is_guarded,
                });
                Reply::default()
            }
        }
    }

    fn is_built_in(&self, module: &str) -> Option<bool> {
        self.simulator.is_built_in(module)
    }

    fn defines(&self, load: Option<usize>, symbol: &str) -> Option<bool> {
        let process = &self.run.process;
        let scope = match load {
            Some(load) => process.closure(self.run.loads.get(load)?.outcome.as_ref().ok()?.root),
            None => process.global_scope().to_vec(),
        };
        Some(scope.into_iter().any(|object| process[object].image.file.defines(symbol)))
    }

    fn begin(&mut self, module: &str) {
        let is_repeated = self.run.actions.last().is_some_and(|last| last.module() == Some(module));
        if self.simulator.environment.has_module(module) && !is_repeated {
            Session::begin(self, Action::Import(module.to_owned()));
        }
    }
}

impl Session<'_> {
    /// Tries the file that stands for a module which cannot be imported, if there is one.
    fn import_in_vain(&mut self, file: Option<NativeId>, maker: impl FnOnce() -> Maker) -> Reply {
        let Some(file) = file else { return Reply::default() };
        self.maker = maker();
        let index = self.open_native(file, Mode::default(), Purpose::Import);
        self.reply(index, index)
    }

    /// The package whose recipe is waiting for this request: its own code opens something, or its extension is imported.
    fn first_load_of(&self, request: &Request, requester: &Requester) -> Option<String> {
        let environment = self.simulator.environment;
        let top = match request {
            _ if self.pending.is_empty() => return None,
            Request::Library { .. } | Request::Search { .. } | Request::Match(_) => text::stem(requester.caller),
            Request::Extension(path, _) => {
                &environment.native(environment.native_at(&environment.files.entry_path(path))?).top
            }
            _ => return None,
        };
        self.pending.iter().find(|pending| *pending == top).cloned()
    }

    /// Whether the running code is that of a package which `rules/` describes, during its own import.
    fn is_recipes_own_code(&self, requester: &Requester) -> bool {
        let top = text::stem(requester.module);
        self.simulator.environment.is_described(top) && text::stem(requester.caller) == top
    }

    /// Whether a described package's own code opens, during its import, a library from outside its folder.
    fn is_left_to_recipe(&self, requester: &Requester, library: &str) -> bool {
        let environment = self.simulator.environment;
        let top = text::stem(requester.module);
        let is_own = || environment.package_folder(top).is_some_and(|folder| Path::new(library).starts_with(folder));
        self.is_recipes_own_code(requester) && !is_own()
    }

    /// Records a search that has found nothing, as a load of the library that it was meant to find.
    fn miss_search(&mut self, name: &str) -> Reply {
        // Code often passes the name of a file too, which never finds anything.
        let is_file_name = text::is_library_name(name.as_bytes());
        let wanted = if is_file_name { name.to_owned() } else { format!("lib{name}.so") };
        if knowledge::cuda().driver.provides_library(wanted.as_ref()) && !is_file_name {
            return Reply::default();
        }
        if is_file_name && self.run.process.named(name).is_some() {
            return Reply { answers: vec![None], ..Reply::default() };
        }
        let error = LoadError::MissingLibrary { requester: None, name: (&wanted).into(), foreign: Vec::new() };
        let index = self.record(wanted.into(), Mode::default(), Purpose::Library, None, self.failure(Some(error)));
        let load = self.load_mut(index);
        load.fate = Some(Fate::Swallowed);
        load.searched = Some(name.into());
        Reply { loads: index..index + 1, answers: vec![None], ..Reply::default() }
    }

    /// Opens the one file that a name which is only partly known can mean.
    fn open_match(&mut self, id: NativeId) -> Reply {
        let native = self.simulator.environment.native(id);
        let reason = "it is taken as the library that is opened under a name that is only partly known".to_owned();
        self.run.assumptions.push(Assumption { path: native.location.clone(), reason });
        self.open_library(&native.path.to_string_lossy(), Mode::default(), "")
    }

    /// The interpreter was built without one of the standard library's extensions, or has lost it.
    fn miss_standard_extension(&mut self, module: &str) -> Reply {
        let Some(python) = &self.simulator.environment.interpreter else { return Reply::default() };
        let name = format!("{module}{}", python.suffixes.first().map_or(".so", String::as_str));
        let path = python.extension_folder().join(name);
        let error = LoadError::MissingLibrary { requester: None, name: path.clone().into(), foreign: Vec::new() };
        let index = self.record(path, Mode::default(), Purpose::Import, None, self.failure(Some(error)));
        self.load_mut(index).fate = Some(Fate::Swallowed);
        let refusal = Exception { class: "ModuleNotFoundError", message: format!("No module named '{module}'") };
        Reply { loads: index..index + 1, refusal: Some(refusal), ..Reply::default() }
    }

    /// Tells of the loads from `first` to `last`, of which the last may raise.
    fn reply(&mut self, first: usize, last: usize) -> Reply {
        let load = &self.run.loads[last];
        let is_import = load.purpose != Purpose::Library
            && load.subject.is_none_or(|id| self.simulator.environment.native(id).is_module());
        let refusal = match load.failure() {
            Some(failure) => Some(match failure.errors.first() {
                Some(error) => Exception {
                    class: if is_import { "ImportError" } else { "OSError" },
                    message: error.describe(&failure.process),
                },
                None => Exception { class: "ModuleNotFoundError", message: "No module named".to_owned() },
            }),
            None => (self.refuser)(&self.run, last).map(|class| Exception { class, message: String::new() }),
        };
        if refusal.is_some() {
            self.load_mut(last).fate.get_or_insert(Fate::Swallowed);
        }
        Reply { loads: first..last + 1, refusal, ..Reply::default() }
    }

    /// A load that is made again changes nothing, unless it makes the file global or failed in another process.
    fn repeat_of(&self, request: &Path, mode: Mode, purpose: Purpose) -> Option<usize> {
        let index = self.run.loads.iter().rposition(|load| load.request.as_os_str() == request.as_os_str())?;
        let load = &self.run.loads[index];
        let is_same = match load.failure() {
            Some(failure) => {
                load.purpose == purpose
                    && load.searched.is_none()
                    && failure.first_added == self.run.process.ids().len()
                    && load.mode == mode
                    && (load.statement == self.maker.statement || self.is_habit(load))
            }
            None => (load.mode.global || !mode.global) && (load.purpose == purpose || load.purpose == Purpose::Recipe),
        };
        is_same.then_some(index)
    }

    /// Whether a package has tried a library so often, and caught the failure, that one more record would say nothing. Some
    /// go through a list of names for each function that they define. The failure is still raised, and its fate noted.
    fn is_habit(&self, load: &Load) -> bool {
        const MOST_RECORDS: usize = 8;
        let is_same = |other: &&Arc<Load>| {
            other.importer == load.importer && other.request.as_os_str() == load.request.as_os_str()
        };
        load.importer == self.maker.package
            && load.is_swallowed()
            && self.run.loads.iter().filter(is_same).nth(MOST_RECORDS - 1).is_some()
    }

    fn import_extension(&mut self, path: &Path, mode: Mode) -> Reply {
        let environment = self.simulator.environment;
        let first = self.run.loads.len();
        let id = environment.native_at(&environment.files.entry_path(path));
        let index = match (self.repeat_of(path, mode, Purpose::Import), id) {
            (Some(index), _) => index,
            (None, Some(id)) => self.open_native(id, mode, Purpose::Import),
            (None, None) => {
                let outcome = self.dlopen(path, mode);
                self.record(path.to_owned(), mode, Purpose::Import, None, outcome)
            }
        };
        let mut reply = self.reply(first.min(index), index);
        if let Some(id) = id.filter(|_| reply.refusal.is_none()) {
            reply.imports = self.compiled_imports(environment.native(id));
        }
        reply
    }

    fn open_library(&mut self, name: &str, mode: Mode, through: &str) -> Reply {
        let environment = self.simulator.environment;
        let first = self.run.loads.len();
        let at = |path: &Path| environment.native_at(&environment.files.entry_path(path));
        let by_path: Option<NativeId> = name.starts_with('/').then(|| at(name.as_ref())).flatten();
        if let Some(index) =
            self.repeat_of(by_path.map_or(name.as_ref(), |id| &environment.native(id).path), mode, Purpose::Library)
        {
            return self.reply(index, index);
        }
        if let Some(id) = by_path {
            let index = self.open_native(id, mode, Purpose::Library);
            return self.reply(first, index);
        }
        // The search starts from the RPATH of the extension that makes the call.
        let caller = environment.extension(through).and_then(|id| self.run.process.named(&environment.native(id).path));
        let outcome = self.run.process.dlopen(name.as_ref(), mode, caller.unwrap_or(ObjectId::PROGRAM));
        let is_unknown = knowledge::cuda().driver.provides_library(text::file_name(name.as_ref()).as_ref().as_ref());
        let is_assumed = self.run.process.system.assumes(name.as_ref());
        if (is_unknown || is_assumed) && outcome.as_ref().is_err_and(|failure| super::run::is_absent(failure)) {
            self.run.assumed_libraries.extend(is_assumed.then(|| (name.to_owned(), self.maker.package)));
            return Reply::default();
        }
        let subject = outcome.as_ref().ok().and_then(|opened| at(&self.run.process[opened.root].image.location));
        let index = self.record(PathBuf::from(name), mode, Purpose::Library, subject, outcome);
        self.reply(index, index)
    }
}
