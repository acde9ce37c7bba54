//! Shares the evaluation of a large package between the packages that import it.
//!
//! Following `import torch` takes long, and comes to the same each time. So each module leaves a *trace*: the imports and
//! the requests that it made, and how the loader answered. An interpreter that has imported torch can be *rewound*. It
//! keeps what torch's modules have defined, but is in a fresh process, and has imported none of them. When its own code
//! comes to import one, the trace is replayed in place of the source, with each load in its right place.
//!
//! A replay stands for the source only if the source would have done the same. So the variables, `sys.path` and the flags
//! for `dlopen` must be as they were, and the loader must answer as it did. Otherwise the interpreter has *diverged*: it
//! stops, and its user starts again with a fresh one.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHasher};

use super::branches::Branch;
use super::evaluator::{Asker, Deed, Eval, Evaluator, Halt, Imported};
use super::heap::Lookup;
use super::request::{Loader, Reply, Request};
use super::value::Value;

/// The handles of each rewinding are this far apart, so that none is taken for a load of the new process.
const HANDLES: i64 = 1 << 32;

impl<'a, L: Loader + Clone> Evaluator<'a, L> {
    /// This interpreter, back in the process of `start`, from which it descends. `None` if its imports cannot be replayed.
    pub fn rewound(mut self, start: &Self) -> Option<Self> {
        let surroundings = start.clone().surroundings(false);
        let may_raise = |imported: &Imported| imported.module.is_some() && !imported.raised.is_empty();
        if self.has_forgotten_module
            || self.imported.values().any(may_raise)
            || self.surroundings(false) != surroundings
        {
            return None;
        }
        let mut dormant = FxHashMap::default();
        for (name, imported) in self.imported.extract_if(|name, _| !start.imported.contains_key(name)) {
            let listed = self.heap.get(self.modules, &name).value();
            dormant.insert(name, (imported, listed));
        }
        self.heap.retain(self.modules, |name| !dormant.contains_key(name));
        for (name, module) in self.dormant.iter() {
            dormant.entry(name.clone()).or_insert_with(|| module.clone());
        }
        self.dormant = Rc::new(dormant);
        // A variable that the import only may have set is unknown too early, which can only make a load less sure.
        self.expected_surroundings = self.surroundings(true);
        self.loader = start.loader.clone();
        self.sequence = start.sequence.clone();
        self.misses = start.misses.clone();
        self.first_handle += HANDLES;
        Some(self)
    }
}

impl<'a, L: Loader> Evaluator<'a, L> {
    pub fn has_diverged(&self) -> bool {
        self.has_diverged
    }

    /// Whether a module is defined already, and waits to be imported.
    pub(super) fn is_dormant(&self, name: &str) -> bool {
        self.dormant.get(name).is_some_and(|(known, _)| known.module.is_some()) && !self.imported.contains_key(name)
    }

    /// Imports a dormant module for running code, and gives it.
    pub(super) fn wake(&mut self, name: &str) -> Eval<Value<'a>> {
        if self.surroundings(true) != self.expected_surroundings {
            return self.diverge();
        }
        self.deeds += 1;
        self.replay_import(name)?;
        self.renew_statement();
        Ok(self.heap.get(self.modules, name).value().unwrap_or_default())
    }

    /// Notes that the running module imports another, which has run in `branch`.
    pub(super) fn import_again(&mut self, name: &str, branch: Branch) {
        self.heap.branches.imply(branch);
        if let Some((name, _)) = self.imported.get_key_value(name) {
            let event = Deed::Import(name.clone());
            self.record(event);
        }
    }

    pub(super) fn record(&mut self, event: Deed<'a>) {
        let here = self.here();
        let is_repeated = matches!((&event, self.trace.last()), (Deed::Import(new), Some((Deed::Import(last), branch))) if new == last && *branch == here);
        if !is_repeated {
            self.trace.push((event, here));
        }
    }

    pub(super) fn record_request(&mut self, request: Request, asker: Asker<'a>, reply: &Reply) {
        self.record(Deed::Request(Rc::new((request, asker, reply.gist()))));
    }

    /// The trace of the module that has just run, from the given event on. Each event says whether it is sure to happen.
    pub(super) fn take_trace(&mut self, first: usize) -> Rc<[(Deed<'a>, bool)]> {
        let branches = &self.heap.branches;
        self.trace.drain(first..).map(|(event, branch)| (event, branches.leads_here(branch))).collect()
    }

    fn replay_import(&mut self, name: &str) -> Eval<()> {
        if let Some(imported) = self.imported.get(name) {
            self.import_again(name, imported.branch);
            return Ok(());
        }
        let dormant = self.dormant.clone();
        let Some((name, (known, listed))) = dormant.get_key_value(name) else { return Ok(()) };
        self.record(Deed::Import(name.clone()));
        let outer = self.here();
        let branch = if outer == Branch::TRUNK { outer } else { self.heap.branches.open(outer) };
        self.imported.insert(name.clone(), Imported { branch, ..known.clone() });
        if let Some(listed) = listed {
            self.heap.set(self.modules, name.to_string(), listed.clone());
        }
        let recorded = self.trace.len();
        self.step(|this| this.replay_trace(&known.trace))?;
        self.trace.truncate(recorded);
        self.heap.branches.join(outer, branch);
        // Python runs a module that has failed again, whenever it is imported.
        if known.module.is_none() {
            self.imported.remove(name);
            return Ok(());
        }
        if let Some((package, last)) = name.rsplit_once('.')
            && let Some(Imported { module: Some(package), .. }) = self.imported.get(package)
            && let Lookup::Perhaps(value) = self.heap.get(*package, last)
        {
            self.heap.set(*package, last.to_owned(), value);
        }
        Ok(())
    }

    fn replay_trace(&mut self, trace: &[(Deed<'a>, bool)]) -> Eval<()> {
        if self.is_import_spent() {
            return self.diverge();
        }
        for (event, is_sure) in trace {
            let outer = self.here();
            if !is_sure {
                self.heap.branches.open(outer);
            }
            match event {
                Deed::Import(name) => self.replay_import(name)?,
                Deed::Request(recorded) => {
                    let (request, asker, gist) = &**recorded;
                    let reply = self.ask(request, asker);
                    if reply.gist() != *gist || reply.abandoned.is_some() {
                        return self.diverge();
                    }
                    self.effects += u64::from(!reply.loads.is_empty() && reply.refusal.is_none());
                }
            }
            self.heap.branches.here = outer;
        }
        Ok(())
    }

    fn diverge<T>(&mut self) -> Eval<T> {
        self.has_diverged = true;
        Err(Halt)
    }

    /// A digest of what any module can read and change, and what decides loads: the variables, the path and the flags.
    fn surroundings(&mut self, with_unsure: bool) -> u64 {
        let mut hasher = FxHasher::default();
        let mut values = Vec::new();
        if let Some(sys) = self.model("sys") {
            let path = self.heap.items(&self.heap.get(sys, "path").or(Value::Unknown));
            path.is_exact.hash(&mut hasher);
            values.extend(path.values);
            values.push(self.heap.get(sys, "_dlopen_flags").or(Value::Unknown));
        }
        if let Some(Value::Dict(variables)) = self.model("os").and_then(|os| self.heap.get(os, "environ").value()) {
            for (name, found) in self.heap.entries(variables) {
                if with_unsure || found.exists() == Some(true) {
                    name.hash(&mut hasher);
                    values.push(found.or(Value::Unknown));
                }
            }
        }
        for value in &values {
            (value.as_str(), value.as_int()).hash(&mut hasher);
        }
        hasher.finish()
    }
}
