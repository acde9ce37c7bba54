//! The one function that runs a scenario.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::lead::Action;
use super::python_session::PythonSession;
use super::run::Run;
use super::session::{Refuser, Session};
use super::simulator::Simulator;
use super::steps::{Scenario, Step, Why};
use crate::memo::lock;
use crate::python::{Kind, NativeId, PackageId};

/// How many interpreters a runner keeps to go on from. This number only weighs time against memory.
const KEPT_INTERPRETERS: usize = 4;

/// Whether an import may replay what a large package has done in an earlier one. `imports::replay` explains how.
#[derive(Clone, Copy, PartialEq)]
enum Reuse {
    FromBase,
    Never,
}

/// Runs scenarios on one thread, since an interpreter cannot leave its thread. All the runners of a simulator share
/// their finished runs.
pub struct Runner<'a> {
    simulator: &'a Simulator<'a>,
    refuser: Refuser<'a>,
    /// The interpreter after its start-up.
    started: Option<PythonSession<'a>>,
    /// Interpreters after their first import, the one that was used last at the front.
    kept: VecDeque<(String, Reuse, PythonSession<'a>)>,
}

impl<'a> Runner<'a> {
    pub fn new(simulator: &'a Simulator<'a>, refuser: Refuser<'a>) -> Self {
        Self { simulator, refuser, started: None, kept: VecDeque::new() }
    }

    /// Does some work for each item, with one runner for each thread. The results are in the order of the items.
    pub fn map<T: Sync, R: Send>(
        simulator: &'a Simulator<'a>,
        refuser: Refuser<'a>,
        items: &[T],
        work: impl Fn(&mut Self, &T) -> R + Sync,
    ) -> Vec<R> {
        let next = AtomicUsize::new(0);
        let results = Mutex::new(Vec::new());
        rayon::scope(|scope| {
            for _ in 0..rayon::current_num_threads().min(items.len()) {
                scope.spawn(|_| {
                    let mut runner = Self::new(simulator, refuser);
                    loop {
                        let place = next.fetch_add(1, Ordering::Relaxed);
                        let Some(item) = items.get(place) else { break };
                        let result = work(&mut runner, item);
                        lock(&results).push((place, result));
                    }
                });
            }
        });
        let mut results = std::mem::take(&mut *lock(&results));
        results.sort_by_key(|(place, _)| *place);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Frees the interpreters that were kept, except those of the base that the coming work goes on from.
    pub fn keep_only(&mut self, base: Option<PackageId>) {
        let environment = self.simulator.environment;
        self.kept.retain(|(module, ..)| base.is_some() && environment.importer(module) == base);
    }

    /// The record of a scenario's process. An error says why that cannot be simulated.
    pub fn run(&mut self, scenario: &Scenario) -> Result<Arc<Run>, String> {
        let steps = &scenario.steps[..];
        // Each pair of runs is repeated once, and there are too many pairs to keep.
        if matches!(steps, [Step::Repeat(..), Step::Repeat(..)]) {
            return self.without_python(steps);
        }
        let simulator = self.simulator;
        simulator.remembered.0.get_or(steps, || match steps.iter().any(Step::reads_python) {
            true => self.with_python(steps),
            false => self.without_python(steps),
        })
    }

    fn without_python(&self, steps: &[Step]) -> Result<Arc<Run>, String> {
        let (mut session, rest) = match steps {
            [Step::Start(program)] => (Session::of_program(self.simulator, *program)?, &[][..]),
            [Step::Start(program), rest @ ..] => (Session::after_start(self.simulator, *program)?, rest),
            [Step::Recipe(top), rest @ ..] if !rest.is_empty() => {
                let recipe = Scenario { steps: vec![Step::Recipe(top.clone())], why: Why::Package };
                (Session::fork(self.simulator, &*Runner::new(self.simulator, self.refuser).run(&recipe)?), rest)
            }
            [Step::Open(root), ..] => {
                let start = self.simulator.start_for(self.simulator.environment.native(*root))?;
                (Session::fork(self.simulator, start), steps)
            }
            [Step::Repeat(run, _), ..] => (Session::fork(self.simulator, self.simulator.start_of(&run.0)?), steps),
            _ => (Session::fork(self.simulator, self.simulator.start_of_interpreter()?), steps),
        };
        for step in rest {
            session.take(step);
        }
        // A recipe alone is only the beginning of screens, and the loads that come last follow their roots.
        let is_beginning = matches!(steps, [Step::Recipe(_)]);
        Ok(Arc::new(if is_beginning { session.run } else { session.finish() }))
    }

    fn with_python(&mut self, steps: &[Step]) -> Result<Arc<Run>, String> {
        // A declared process is the only one of its check, so it has nothing to share.
        let sharing = if steps.contains(&Step::UseImported) { Reuse::Never } else { Reuse::FromBase };
        let mut interpreter = self.follow(steps, sharing)?;
        if interpreter.has_diverged() {
            interpreter = self.follow(steps, Reuse::Never)?;
        }
        Ok(Arc::new(interpreter.finish()))
    }

    fn follow(&mut self, steps: &[Step], sharing: Reuse) -> Result<PythonSession<'a>, String> {
        let (mut interpreter, rest) = match steps {
            [Step::Import(module), rest @ ..] => (self.after_import(module, sharing)?, rest),
            _ => (self.started()?, steps),
        };
        for step in rest {
            interpreter.take(step);
        }
        Ok(interpreter)
    }

    fn started(&mut self) -> Result<PythonSession<'a>, String> {
        if let Some(started) = &self.started {
            return Ok(started.clone());
        }
        let started = PythonSession::new(self.simulator, self.refuser)?;
        Ok(self.started.insert(started).clone())
    }

    /// An interpreter after one import. The import of a submodule goes on from that of the package around it.
    fn after_import(&mut self, module: &str, sharing: Reuse) -> Result<PythonSession<'a>, String> {
        if let Some(interpreter) = self.recall(module, sharing) {
            return Ok(interpreter);
        }
        let interpreter = match self.simulator.environment.outermost(module).filter(|package| package != module) {
            Some(package) => self.after_submodule(&package, module, sharing)?,
            None => self.after_package(module, sharing)?,
        };
        self.kept.truncate(KEPT_INTERPRETERS - 1);
        self.kept.push_front((module.to_owned(), sharing, interpreter.clone()));
        Ok(interpreter)
    }

    fn after_submodule(&mut self, package: &str, module: &str, sharing: Reuse) -> Result<PythonSession<'a>, String> {
        let mut interpreter = self.after_import(package, sharing)?;
        interpreter.import_first(module, true);
        Ok(interpreter)
    }

    fn after_package(&mut self, package: &str, sharing: Reuse) -> Result<PythonSession<'a>, String> {
        let mut fresh = self.started()?;
        let bases = if sharing == Reuse::FromBase { self.simulator.bases_of(package) } else { Vec::new() };
        for base in bases {
            let imported = Some(self.after_import(&base, sharing)?).filter(|base| !base.has_imported(package));
            let Some(mut shared) = imported.and_then(|base| base.rewound(&fresh)) else {
                continue;
            };
            shared.import_first(package, false);
            // What a base has left in the modules of others is there too early, unless the base is imported as well.
            if !shared.has_diverged() && shared.has_imported(&base) {
                return Ok(shared);
            }
        }
        fresh.import_first(package, false);
        Ok(fresh)
    }

    fn recall(&mut self, module: &str, sharing: Reuse) -> Option<PythonSession<'a>> {
        let place = self.kept.iter().position(|(known, how, _)| known == module && *how == sharing)?;
        let entry = self.kept.remove(place)?;
        let interpreter = entry.2.clone();
        self.kept.push_front(entry);
        Some(interpreter)
    }
}

impl Simulator<'_> {
    /// The scenario that opens one root in a fresh process, after nothing but what `rules/` says comes first.
    pub fn screen_of(&self, root: NativeId) -> Scenario {
        let native = self.environment.native(root);
        let steps = if native.kind == Kind::Program {
            vec![Step::Start(root)]
        } else if self.is_for_interpreter(native) {
            vec![Step::Recipe(native.top.clone()), Step::Load(root)]
        } else {
            vec![Step::Open(root)]
        };
        Scenario { steps, why: Why::Screen(root) }
    }

    /// Runs a scenario that reads no Python, which any thread can do.
    pub fn screen(&self, scenario: &Scenario) -> Result<Arc<Run>, String> {
        Runner::new(self, &|_, _| None).run(scenario)
    }

    pub fn loads_alone(&self, root: NativeId) -> bool {
        self.screen(&self.screen_of(root)).is_ok_and(|run| run.has_loaded(root))
    }
}

impl<'a> Session<'a> {
    fn of_program(simulator: &'a Simulator<'a>, program: NativeId) -> Result<Self, String> {
        let native = simulator.environment.native(program);
        let mut session = Self::fork(simulator, &*simulator.start_program(&native.path)?);
        session.begin(Action::Start(Some(native.name())));
        let start = session.load_mut(0);
        start.action = Some(0);
        start.subject = Some(program);
        Ok(session)
    }

    /// A program that has started and made its deferred loads, as `java` has loaded its JVM before any plug-in.
    fn after_start(simulator: &'a Simulator<'a>, program: NativeId) -> Result<Self, String> {
        let started = simulator.screen(&simulator.screen_of(program))?;
        let mut session = Self::fork(simulator, &started);
        session.done_deferring = started.process.ids().len();
        session.run.inherited = started.loads.len();
        Ok(session)
    }
}
