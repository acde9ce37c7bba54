//! An interpreter under way: it takes the steps that read Python, and writes what the evaluator learns into the record.

use std::sync::Arc;

use super::lead::Action;
use super::run::{Fate, Run};
use super::session::{Refuser, Session};
use super::simulator::Simulator;
use super::steps::Step;
use crate::imports::{Evaluator, Extent, Outcome, World, opens_libraries};
use crate::python::{Kind, NativeId};
use crate::text;

/// An interpreter is cloned to go on from one state in several ways.
#[derive(Clone)]
pub(super) struct PythonSession<'a> {
    evaluator: Evaluator<'a, Session<'a>>,
}

impl<'a> PythonSession<'a> {
    /// An interpreter that has run its start-up files.
    pub fn new(simulator: &'a Simulator<'a>, refuser: Refuser<'a>) -> Result<Self, String> {
        let environment = simulator.environment;
        let start = simulator.start_of_interpreter()?;
        let python = environment.interpreter.as_ref().filter(|_| start.has_started());
        let world = World {
            files: &environment.files,
            machine: &environment.machine,
            python: python.ok_or("the interpreter does not start")?,
            finder: &environment.finder,
            sources: &simulator.facts.sources,
        };
        let session = Session { refuser, ..Session::fork(simulator, start) };
        Ok(Self { evaluator: Evaluator::new(world, Extent::Everything, session) })
    }

    /// The record so far, without the loads that come last.
    pub fn run(&self) -> &Run {
        &self.evaluator.loader.run
    }

    pub fn finish(self) -> Run {
        self.evaluator.loader.finish()
    }

    pub fn has_imported(&self, module: &str) -> bool {
        self.evaluator.has_tried(module)
    }

    /// This interpreter, back at `start`, with what it has imported kept for replay. `None` if that cannot be done.
    pub fn rewound(self, start: &Self) -> Option<Self> {
        let may_have_failed = self.run().loads.iter().any(|load| load.fate > Some(Fate::Swallowed));
        if may_have_failed || self.has_diverged() {
            return None;
        }
        Some(Self { evaluator: self.evaluator.rewound(&start.evaluator)? })
    }

    pub fn has_diverged(&self) -> bool {
        self.evaluator.has_diverged()
    }

    /// Makes an import the first action. `extends_package` says that the package around the module has been
    /// imported, whose loads are judged in a scenario of their own.
    pub fn import_first(&mut self, module: &str, extends_package: bool) {
        let run = &mut self.evaluator.loader.run;
        run.actions = vec![Action::Import(module.to_owned())];
        run.inherited = if extends_package { run.loads.len() } else { 0 };
        self.import(module);
    }

    pub fn take(&mut self, step: &Step) {
        let session = &mut self.evaluator.loader;
        session.run.inherited = session.run.loads.len();
        match step {
            Step::Import(module) => {
                session.begin(Action::Import(module.clone()));
                self.import(module);
            }
            Step::Script(script) => {
                session.run.gaps.extend_from_slice(&script.0.gaps);
                session.run.opens_windows |= script.0.opens_windows;
                let script = session.simulator.facts.scripts.push_get(script.0.clone());
                let outcomes = self.evaluator.run_script(script);
                self.settle(outcomes);
            }
            Step::Use(top, files) => self.use_package(top, files),
            Step::UseImported => self.use_imported(),
            Step::Load(root) => {
                session.maker = Default::default();
                session.assume_framework(session.simulator.environment.native(*root));
                session.open_root(*root);
            }
            Step::Start(_)
            | Step::Recipe(_)
            | Step::Open(_)
            | Step::PlugIn(..)
            | Step::Logged(_)
            | Step::Repeat(..) => session.take(step),
        }
    }

    fn import(&mut self, module: &str) {
        let environment = self.evaluator.loader.simulator.environment;
        if let Some(id) = environment.extension(module)
            && !module.contains('.')
        {
            self.evaluator.loader.assume_framework(environment.native(id));
        }
        let outcome = self.evaluator.import(module);
        self.evaluator.loader.run.has_raised |= !outcome.may_complete;
        self.settle([outcome]);
    }

    fn use_imported(&mut self) {
        let environment = self.evaluator.loader.simulator.environment;
        let modules = self.run().actions.iter().filter_map(Action::module);
        for top in text::distinct(modules.map(|module| text::stem(module).to_owned())) {
            let Some(package) = environment.importing(&top).filter(|_| !environment.is_described(&top)) else {
                continue;
            };
            let mut unopened = environment.package(package).natives.clone();
            unopened.retain(|&id| environment.native(id).kind == Kind::Library && self.run().own_load(id).is_none());
            if !unopened.is_empty() {
                self.use_package(&top, &unopened);
            }
        }
    }

    /// Calls the functions of a package that open libraries or mention one of these files, as its user might.
    fn use_package(&mut self, top: &str, files: &[NativeId]) {
        let session = &mut self.evaluator.loader;
        if session.run.actions.last().is_none_or(|action| text::stem(action.name()) != top) {
            session.begin(Action::Import(top.to_owned()));
        }
        let environment = session.simulator.environment;
        let first = session.run.loads.len();
        let limits = session.run.limits.len();
        let names: Vec<String> = files.iter().map(|&id| text::stem(&environment.native(id).name()).into()).collect();
        let outcomes = match files {
            [] => self.evaluator.use_classes(top, &|body| opens_libraries(body.as_bytes())),
            _ => self.evaluator.use_package(top, &|body| {
                opens_libraries(body.as_bytes()) || names.iter().any(|name| body.contains(name))
            }),
        };
        self.settle(outcomes);
        let session = &mut self.evaluator.loader;
        for index in first..session.run.loads.len() {
            session.load_mut(index).is_on_use = true;
        }
        // The arguments of these calls were made up, so what they left unknown says nothing about the package.
        session.run.limits.truncate(limits);
    }

    /// Writes what the evaluator has learnt into the record.
    fn settle(&mut self, outcomes: impl IntoIterator<Item = Outcome>) {
        let sequence = self.evaluator.sequence();
        let session = &mut self.evaluator.loader;
        session.run.gaps.append(&mut self.evaluator.gaps);
        session.run.absent.append(&mut self.evaluator.absent);
        let action = session.run.actions.len().checked_sub(1);
        for index in sequence.sure() {
            if !session.run.loads[index].is_sure {
                let load = session.load_mut(index);
                load.is_sure = true;
                load.sure_from = action;
            }
        }
        session.run.sequence = Arc::new(sequence);
        for outcome in outcomes {
            let fate = if outcome.may_complete { Fate::MayEndImport } else { Fate::EndsImport };
            for index in outcome.uncaught {
                let load = session.load_mut(index);
                if load.fate < Some(fate) {
                    load.fate = Some(fate);
                    load.ends = action;
                }
            }
        }
        session.try_unresolved();
    }
}
