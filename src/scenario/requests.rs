//! Answers the evaluator: each request becomes a load of the simulated process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::run::{Fate, Purpose};
use super::session::{Maker, Session, Unresolved};
use crate::elf::ElfFile;
use crate::imports::{Loader, Refusal, Reply, Request, Requester};
use crate::loader::{LoadError, Mode, ObjectId};
use crate::python::{Native, NativeId, is_identifier};
use crate::{knowledge, text};

/// Extensions with more constant data than this are frameworks, which do not import their siblings from C.
const LARGEST_SEARCHED: u64 = 8 << 20;

impl Loader for Session<'_> {
    fn load(&mut self, request: Request, requester: &Requester) -> Reply {
        let environment = self.simulator.environment;
        let maker = || {
            let package = environment.importer(requester.module);
            Maker { package, site: (requester.site)().map(Arc::new), statement: requester.statement, is_guess: false }
        };
        match &request {
            Request::Library { .. } | Request::Search { .. } | Request::Unresolved(_) => {
                self.enter_if_pending(text::stem(requester.module))
            }
            Request::Extension(path, _) if !self.pending.is_empty() => {
                if let Some(id) = environment.native_at(&environment.files.entry_path(path)) {
                    self.enter_if_pending(&environment.native(id).top);
                }
            }
            _ => {}
        }
        match request {
            Request::Package(top) | Request::PackageEnd(top) if environment.recipe(top).is_none() => Reply::default(),
            Request::Package(top) if self.must_wait(top) => {
                self.pending.push(top.to_owned());
                Reply::default()
            }
            Request::Package(top) | Request::PackageEnd(top) => {
                self.pending.retain(|pending| pending != top);
                let first = self.run.loads.len();
                match self.enter(top) {
                    Ok(loads) => Reply { loads, ..Reply::default() },
                    Err(failed) => self.reply(first.min(failed), failed),
                }
            }
            Request::Extension(path, mode) => {
                self.maker = maker();
                self.import_extension(path, mode)
            }
            Request::Absent(name) => environment.invisible(name).map_or_else(Reply::default, |id| {
                self.maker = maker();
                let index = self.open_native(id, Mode::default(), Purpose::Import);
                self.reply(index, index)
            }),
            // A recipe has made the loads that lead to a package's own files.
            Request::Library { name, .. } | Request::Search { name, .. }
                if self.is_left_to_recipe(requester.module, name) =>
            {
                Reply::default()
            }
            Request::Library { name, mode, through } => {
                self.maker = maker();
                let reply = self.open_library(name, mode, through);
                let opened = reply.loads.clone().last().filter(|_| reply.refusal.is_none());
                self.run.opened_by_name.extend(opened.map(|load| (requester.statement, load)));
                reply
            }
            Request::Search { name, folders, has_unknown_folders } => {
                let (answers, wanted) =
                    (self.find_library(name, folders, has_unknown_folders), format!("lib{name}.so"));
                if answers != [None] {
                    return Reply { answers, ..Reply::default() };
                }
                if knowledge::cuda().driver.provides_library(wanted.as_ref()) {
                    return Reply::default();
                }
                self.maker = maker();
                let failure = self.failure(Some(LoadError::MissingLibrary {
                    requester: None,
                    name: (&wanted).into(),
                    foreign: Vec::new(),
                }));
                let index = self.record(wanted.into(), Mode::default(), Purpose::Library, None, failure);
                self.load_mut(index).fate = Some(Fate::Swallowed);
                Reply { loads: index..index + 1, answers, ..Reply::default() }
            }
            Request::Unresolved(pattern) => {
                if !environment.is_described(text::stem(requester.module)) {
                    self.unresolved.push(Unresolved { pattern, maker: maker(), is_guarded: requester.is_guarded });
                }
                Reply::default()
            }
        }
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
        if self.simulator.environment.has_module(module) && self.run.steps.last().is_none_or(|last| last != module) {
            Session::begin(self, module);
        }
    }
}

impl Session<'_> {
    fn is_left_to_recipe(&self, module: &str, library: &str) -> bool {
        let (environment, top) = (self.simulator.environment, text::stem(module));
        let is_own = || environment.package_folder(top).is_some_and(|folder| Path::new(library).starts_with(folder));
        environment.is_described(top) && !is_own()
    }

    /// Tells of the loads from `first` to `last`, of which the last may raise.
    fn reply(&mut self, first: usize, last: usize) -> Reply {
        let load = &self.run.loads[last];
        let is_import = load.purpose != Purpose::Library
            && load.subject.is_none_or(|id| self.simulator.environment.native(id).is_module());
        let refusal = match load.failure() {
            Some(failure) => Some(match failure.errors.first() {
                Some(error) => Refusal {
                    class: if is_import { "ImportError" } else { "OSError" },
                    message: error.describe(&failure.process),
                },
                None => Refusal { class: "ModuleNotFoundError", message: "No module named".to_owned() },
            }),
            None => (self.refuser)(&self.run, last).map(|class| Refusal { class, message: String::new() }),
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
                    && failure.first_added == self.run.process.ids().len()
                    && load.mode == mode
                    && load.statement == self.maker.statement
            }
            None => (load.mode.global || !mode.global) && (load.purpose == purpose || load.purpose == Purpose::Recipe),
        };
        is_same.then_some(index)
    }

    fn import_extension(&mut self, path: &Path, mode: Mode) -> Reply {
        let (environment, first) = (self.simulator.environment, self.run.loads.len());
        let id = environment.native_at(&environment.files.entry_path(path));
        let index = match (self.repeat_of(path, mode, Purpose::Import), id) {
            (Some(index), _) => index,
            (None, Some(id)) => self.open_native(id, mode, Purpose::Import),
            (None, None) => {
                let outcome = self.dlopen(path, mode);
                self.record(path.to_owned(), mode, Purpose::Import, None, outcome)
            }
        };
        let imports = match id {
            Some(id) if self.reads_extensions => self.imports_of(environment.native(id)),
            _ => Vec::new(),
        };
        Reply { imports, ..self.reply(first.min(index), index) }
    }

    fn open_library(&mut self, name: &str, mode: Mode, through: &str) -> Reply {
        let (environment, first) = (self.simulator.environment, self.run.loads.len());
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
        if is_unknown && outcome.as_ref().is_err_and(|failure| super::run::is_absent(failure)) {
            return Reply::default();
        }
        let subject = outcome.as_ref().ok().and_then(|opened| at(&self.run.process[opened.root].image.location));
        let index = self.record(PathBuf::from(name), mode, Purpose::Library, subject, outcome);
        self.reply(index, index)
    }

    /// The modules of its own package that an extension names among its strings, and so may import when it starts.
    fn imports_of(&self, native: &Native) -> Vec<String> {
        let environment = self.simulator.environment;
        let Ok(file) = &native.file else { return Vec::new() };
        let names =
            self.simulator.facts.module_names.get_or(&file.content.id, || dotted_names(file, &native.top).into());
        let is_other_extension =
            |name: &&String| native.module.as_ref() != Some(name) && environment.extension(name).is_some();
        names.iter().filter(is_other_extension).cloned().collect()
    }
}

/// The strings of a file that are dotted names below `top`.
fn dotted_names(file: &ElfFile, top: &str) -> Vec<String> {
    let is_small = file.section(".rodata").is_some_and(|range| range.end - range.start <= LARGEST_SEARCHED);
    let mut names = Vec::new();
    if is_small && !top.is_empty() {
        file.search(".rodata", format!("{top}.").as_bytes(), |rest| {
            let rest = str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()?;
            names.extend(rest.split('.').all(is_identifier).then(|| format!("{top}.{rest}")));
            None::<()>
        });
    }
    text::distinct(names)
}
