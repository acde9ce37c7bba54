//! An interpreter whose imports are followed through their source.

use std::sync::Arc;

use super::openers;
use super::run::{Assumption, Fate, Purpose, Run};
use super::session::{Refuser, Session, Unresolved};
use super::simulator::Simulator;
use crate::imports::{Evaluator, Extent, Outcome, Pattern, Script, World};
use crate::loader::Mode;
use crate::python::{Native, NativeId};
use crate::text;

/// The one process that the user says will run.
#[derive(Clone, Default)]
pub struct Declared {
    pub imports: Vec<String>,
    /// It runs after the imports.
    pub script: Option<Arc<Script>>,
}

/// It is cloned to go on from one state in several ways.
#[derive(Clone)]
pub struct Following<'a> {
    evaluator: Evaluator<'a, Session<'a>>,
    /// How many of the unresolved loads have been tried with the files that they may stand for.
    tried_unresolved: usize,
}

impl<'a> Following<'a> {
    /// `None` if there is no interpreter that starts.
    pub fn new(simulator: &'a Simulator<'a>, extent: Extent, refuser: Refuser<'a>) -> Option<Self> {
        let environment = simulator.environment;
        let start = simulator.interpreter()?.as_ref().ok().filter(|start| start.has_started())?;
        let world = World {
            files: &environment.files,
            machine: &environment.machine,
            python: environment.interpreter.as_ref()?,
            finder: &environment.finder,
            sources: &simulator.facts.sources,
        };
        let session =
            Session { refuser, reads_extensions: extent == Extent::Everything, ..Session::fork(simulator, start) };
        Some(Self { evaluator: Evaluator::new(world, extent, session), tried_unresolved: 0 })
    }

    /// The record so far, without the loads that come last.
    pub fn run(&self) -> &Run {
        &self.evaluator.loader.run
    }

    pub fn declare(&mut self, declared: &'a Declared) {
        self.evaluator.loader.run.is_declared = true;
        let first = declared.script.iter().flat_map(|script| script.first_imports());
        let environment = self.evaluator.loader.simulator.environment;
        for module in first.filter(|module| environment.has_module(module)).chain(&declared.imports) {
            self.import(module);
        }
        if let Some(script) = &declared.script {
            self.evaluator.loader.run.gaps.extend_from_slice(&script.gaps);
            let outcomes = self.evaluator.run_script(script);
            self.settle(outcomes);
        }
    }

    /// Makes an import, as a step of its own.
    pub fn import(&mut self, module: &str) {
        self.evaluator.loader.begin(module);
        self.import_within(module);
    }

    /// Makes an import that takes the place of the last step, as `import a.b` does that of `import a`.
    pub fn import_deeper(&mut self, module: &str) {
        self.evaluator.loader.run.steps.last_mut().into_iter().for_each(|step| module.clone_into(step));
        self.import_within(module);
    }

    fn import_within(&mut self, module: &str) {
        let environment = self.evaluator.loader.simulator.environment;
        if let Some(id) = environment.extension(module)
            && !module.contains('.')
        {
            self.evaluator.loader.assume_framework(environment.native(id));
        }
        let outcome = self.evaluator.import(module);
        self.settle([outcome]);
    }

    /// The top-level module that a package imports before it does anything else.
    pub fn first_import(&self, package: &str) -> Option<&'a str> {
        let has_recipe = self.evaluator.loader.simulator.environment.recipe(package).is_some();
        self.evaluator.first_import(package).filter(|first| !has_recipe && *first != text::stem(package))
    }

    pub fn has_imported(&self, module: &str) -> bool {
        self.evaluator.has_tried(module)
    }

    /// Calls the functions of a package that open libraries or mention one of these files, as its user might.
    pub fn use_package(&mut self, top: &str, files: &[&Native]) {
        if self.run().steps.last().is_none_or(|step| text::stem(step) != top) {
            self.evaluator.loader.begin(top);
        }
        let first = self.run().loads.len();
        let names: Vec<String> = files.iter().map(|native| text::stem(&native.name()).to_owned()).collect();
        let is_wanted =
            |body: &str| openers::opens_libraries(body.as_bytes()) || names.iter().any(|name| body.contains(name));
        let outcomes = self.evaluator.use_package(top, &is_wanted);
        self.settle(outcomes);
        let session = &mut self.evaluator.loader;
        (first..session.run.loads.len()).for_each(|index| session.load_mut(index).is_on_use = true);
    }

    /// The record, after a root that no code opened has been opened too.
    pub fn with_root(&self, root: NativeId) -> Run {
        let mut session = self.evaluator.loader.clone();
        session.maker = Default::default();
        session.assume_framework(session.simulator.environment.native(root));
        session.open_root(root);
        session.finish()
    }

    /// Opens a root that the code has not, as part of the last step or as one of its own.
    pub fn open_root(&mut self, root: NativeId, is_step: bool) {
        if is_step {
            let name = self.evaluator.loader.simulator.environment.native(root).name();
            self.evaluator.loader.begin(&name);
        }
        self.evaluator.loader.maker = Default::default();
        self.evaluator.loader.open_root(root);
    }

    pub fn finish(&self) -> Run {
        self.evaluator.loader.clone().finish()
    }

    /// Writes what the evaluator has learnt into the record.
    fn settle(&mut self, outcomes: impl IntoIterator<Item = Outcome>) {
        let (sequence, evaluator) = (self.evaluator.sequence(), &mut self.evaluator);
        let session = &mut evaluator.loader;
        session.run.gaps.append(&mut evaluator.gaps);
        session.run.absent.append(&mut evaluator.absent);
        for index in sequence.sure() {
            if !session.run.loads[index].is_sure {
                let step = session.run.steps.len().checked_sub(1);
                let load = session.load_mut(index);
                (load.is_sure, load.sure_from) = (true, step);
            }
        }
        session.run.sequence = Arc::new(sequence);
        for outcome in outcomes {
            let fate = if outcome.may_complete { Fate::MayEndImport } else { Fate::EndsImport };
            for index in outcome.uncaught {
                let load = session.load_mut(index);
                load.fate = load.fate.max(Some(fate));
            }
        }
        let new = session.unresolved[self.tried_unresolved..].to_vec();
        self.tried_unresolved += new.len();
        new.iter().for_each(|unresolved| session.try_unresolved(unresolved));
    }
}

impl Session<'_> {
    /// Tries the package's roots that an unresolved load may stand for. Where they are variants of one library,
    /// one that loads is enough, and it is not known which the code picks.
    fn try_unresolved(&mut self, Unresolved { pattern, maker, is_guarded }: &Unresolved) {
        let (simulator, environment) = (self.simulator, self.simulator.environment);
        let fits = |native: &Native| {
            let is_of_kind = !matches!(pattern, Pattern::Library(_)) || !native.is_module() || pattern.is_exact();
            simulator.is_root(native) && is_of_kind && pattern.matches(&native.path, native.module.as_deref())
        };
        let own = maker.package.iter().flat_map(|&package| &environment.package(package).natives).copied();
        let roots: Vec<NativeId> = own.filter(|&id| fits(environment.native(id))).collect();
        let loads_here = |&root: &NativeId| {
            self.run
                .process
                .clone()
                .dlopen(environment.native(root).path.as_ref(), Mode::default(), crate::loader::ObjectId::PROGRAM)
                .is_ok()
        };
        if roots.len() > 1 && *pattern != Pattern::Anything && roots.iter().any(loads_here) {
            return;
        }
        self.maker = maker.clone();
        for root in roots.into_iter().filter(|&root| self.run.own_load(root).is_none()).collect::<Vec<_>>() {
            let index = self.open_native(root, Mode::default(), Purpose::Unresolved);
            if self.run.loads[index].outcome.is_err() || (self.refuser)(&self.run, index).is_some() {
                self.load_mut(index).fate = Some(if *is_guarded { Fate::Swallowed } else { Fate::MayEndImport });
            } else {
                let reason = "it is taken as loaded, because code that could not be worked out may load it".to_owned();
                self.run.assumptions.push(Assumption { path: environment.native(root).location.clone(), reason });
            }
        }
    }
}
