//! A simulated process under way: it opens files, and keeps the record.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::lead::Action;
use super::run::{Fate, Load, Purpose, Run};
use super::simulator::Simulator;
use super::steps::Step;
use crate::imports::{Pattern, Site};
use crate::loader::{Failure, LoadError, Mode, ObjectId, Opened};
use crate::python::{Kind, NativeId, PackageId};
use crate::text;

/// Says which exception an extension's init function raises, given the load that has just mapped it.
pub type Refuser<'a> = &'a (dyn Fn(&Run, usize) -> Option<&'static str> + Sync);

pub(super) type Attempt = Result<Opened, Box<Failure>>;

#[derive(Clone)]
pub(super) struct Session<'a> {
    pub simulator: &'a Simulator<'a>,
    pub run: Run,
    /// The package and the statement that make the loads which are recorded next.
    pub maker: Maker,
    /// The packages whose recipe has run, each with its loads or the one at which it failed.
    pub recipes_run: Vec<(String, Result<Range<usize>, usize>)>,
    /// The packages whose import has begun, and has not come to their recipe yet.
    pub pending: Vec<String>,
    pub unresolved: Vec<Unresolved>,
    /// How many of those have been tried with the files that they may stand for.
    pub tried_unresolved: usize,
    /// How many objects, from the first, have made their deferred loads.
    pub done_deferring: usize,
    pub refuser: Refuser<'a>,
}

#[derive(Clone, Default)]
pub(super) struct Maker {
    pub package: Option<PackageId>,
    pub site: Option<Arc<Site>>,
    pub statement: u64,
    pub is_guess: bool,
}

/// A place where code loads something that could not be worked out.
#[derive(Clone)]
pub(super) struct Unresolved {
    pub pattern: Pattern,
    pub maker: Maker,
    pub is_guarded: bool,
}

impl<'a> Session<'a> {
    pub fn fork(simulator: &'a Simulator<'a>, run: &Run) -> Self {
        Self {
            simulator,
            run: run.clone(),
            maker: Maker::default(),
            recipes_run: Vec::new(),
            pending: Vec::new(),
            unresolved: Vec::new(),
            tried_unresolved: 0,
            done_deferring: 0,
            refuser: &|_, _| None,
        }
    }

    pub fn begin(&mut self, action: Action) {
        self.run.actions.push(action);
        self.maker = Maker::default();
    }

    /// Takes a step for which no Python is read. A process that has failed takes no more of those.
    pub fn take(&mut self, step: &Step) {
        if !self.run.has_started() {
            return;
        }
        match step {
            Step::Recipe(top) => self.take_recipe(top),
            Step::Load(root) if !self.run.has_failed() => self.open_root(*root),
            Step::Open(root) => {
                self.begin(Action::Load(self.simulator.environment.native(*root).name()));
                self.open_root(*root);
            }
            Step::PlugIn(request, mode) => self.open_by_request(request, *mode, Purpose::PlugIn),
            Step::Logged(file) => self.open_by_request(file, Mode::default(), Purpose::Logged),
            Step::Repeat(run, package) => self.repeat(&run.0, *package),
            _ => {}
        }
    }

    /// The record, after the loads that come last.
    pub fn finish(mut self) -> Run {
        if self.run.has_started() {
            self.open_deferred();
        }
        self.run
    }

    fn take_recipe(&mut self, top: &str) {
        self.begin(Action::Import(top.to_owned()));
        if let Err(failed) = self.run_recipe(top) {
            self.load_mut(failed).fate = Some(Fate::EndsImport);
        }
        for index in 0..self.run.loads.len() {
            self.load_mut(index).is_sure = true;
        }
    }

    fn repeat(&mut self, run: &Run, package: Option<PackageId>) {
        let Some(action) = run.actions.last() else { return };
        self.begin(action.clone());
        self.run.variables.extend_from_slice(&run.variables);
        for load in run.loads.iter().skip(1).filter(|load| load.opener().is_none()) {
            let Ok(opened) = &load.outcome else { continue };
            let is_by_code = matches!(load.purpose, Purpose::Import | Purpose::Library | Purpose::Unresolved);
            if is_by_code && package.is_some() && load.importer != package {
                continue;
            }
            // A name is asked for again, since another library may answer to it now.
            let is_taken = self.run.process.named(&load.request).is_some();
            let path = if is_taken { &load.request } else { &run.process[opened.root].image.path };
            let outcome = self.dlopen(path, load.mode);
            let has_failed = outcome.is_err();
            self.maker.package = load.importer;
            let index = self.record(load.request.clone(), load.mode, load.purpose, load.subject, outcome);
            self.load_mut(index).is_on_use = load.is_on_use;
            if has_failed {
                break;
            }
        }
    }

    fn open_by_request(&mut self, request: &Path, mode: Mode, purpose: Purpose) {
        let environment = self.simulator.environment;
        self.begin(Action::Load(text::file_name(request).into_owned()));
        let first = self.run.process.ids().len();
        let outcome = self.dlopen(request, mode);
        let process = outcome.as_ref().err().map_or(&self.run.process, |failure| &failure.process);
        let root = outcome.as_ref().map_or(ObjectId::at(first), |opened| opened.root);
        let location = match process.ids().any(|object| object == root) {
            true => process[root].image.location.clone(),
            false => environment.files.entry_path(request),
        };
        let index = self.record(request.to_owned(), mode, purpose, environment.native_at(&location), outcome);
        self.load_mut(index).is_sure = true;
    }

    /// Opens a root that no code was seen to open, unless it has been tried.
    pub fn open_root(&mut self, root: NativeId) {
        if self.run.own_load(root).is_none() {
            self.open_native(root, Mode::default(), Purpose::Root);
        }
    }

    pub fn open_native(&mut self, id: NativeId, mode: Mode, purpose: Purpose) -> usize {
        let environment = self.simulator.environment;
        let native = environment.native(id);
        let recipe = environment.recipe(&native.top);
        self.maker.is_guess = recipe.is_some_and(|recipe| recipe.is_guess_for(environment.version_of(&native.top)));
        // The loader never sees an extension that has another interpreter's name.
        let is_invisible =
            native.kind == Kind::Invisible && purpose != Purpose::Library && self.simulator.is_for_interpreter(native);
        let outcome = if is_invisible { self.failure(None) } else { self.open_assuming(native, mode) };
        self.record(native.path.clone(), mode, purpose, Some(id), outcome)
    }

    pub fn dlopen(&mut self, path: &Path, mode: Mode) -> Attempt {
        self.run.process.dlopen(path.as_os_str(), mode, ObjectId::PROGRAM)
    }

    /// A failure in which the loader has no part.
    pub fn failure(&self, error: Option<LoadError>) -> Attempt {
        let process = self.run.process.clone();
        let errors = Vec::from_iter(error);
        Err(Box::new(Failure { first_added: process.ids().len(), process, errors }))
    }

    /// Adds a load to the record, and gives its index.
    pub fn record(
        &mut self,
        request: PathBuf,
        mode: Mode,
        purpose: Purpose,
        subject: Option<NativeId>,
        outcome: Attempt,
    ) -> usize {
        let Maker { package, site, statement, is_guess } = self.maker.clone();
        self.run.loads.push(Arc::new(Load {
            action: self.run.actions.len().checked_sub(1),
            mode,
            subject,
            importer: package,
            site,
            statement,
            is_guess,
            ..Load::new(request, purpose, outcome)
        }));
        self.run.loads.len() - 1
    }

    pub fn load_mut(&mut self, index: usize) -> &mut Load {
        Arc::make_mut(&mut self.run.loads[index])
    }
}
