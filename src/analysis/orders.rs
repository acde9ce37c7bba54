//! Follows the imports of two packages in one order and the other, to confirm what the screen of a pair suspects.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::evidence::{self, Circumstances};
use super::inspected::{Inspected, Judged};
use crate::checks::{Context, Fault, Party};
use crate::python::NativeId;
use crate::scenario::{Action, Purpose, Runner, Scenario, Step, Why};
use crate::text;
use crate::verdict::{Order, Reach};

/// What a user does to bring one party into a process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Entrance {
    /// The program that opens it, if it is a plug-in.
    host: Option<NativeId>,
    steps: Vec<Step>,
    /// The use of a function that opens the party's root. Use comes after all the imports.
    on_use: Option<Step>,
}

impl Entrance {
    /// A plain import of the package tells the story best. A deep entrance goes as far as the root.
    pub fn of(context: &Context, party: &Party, is_deep: bool) -> Self {
        if let host @ Some(_) = party.run.program() {
            let opened = party.run.loads.iter().filter(|load| load.purpose == Purpose::PlugIn);
            let steps = opened.map(|load| Step::PlugIn(load.request.clone(), load.mode)).collect();
            return Self { host, steps, on_use: None };
        }
        let environment = context.environment;
        let native = environment.native(party.root);
        let imported = party.run.actions.first().and_then(Action::module);
        let imported =
            imported.filter(|module| environment.finder.module(module).is_some_and(|found| found.file.is_some()));
        let entry = imported.and_then(|module| environment.outermost(module)).or_else(|| environment.entry_of(native));
        let Some(entry) = entry.filter(|_| context.simulator.is_for_interpreter(native)) else {
            return Self { host: None, steps: vec![Step::Open(party.root)], on_use: None };
        };
        if !is_deep {
            return Self { host: None, steps: vec![Step::Import(entry)], on_use: None };
        }
        let inner = imported.filter(|module| *module != entry).or(environment.public_module(native));
        Self::deep(party, inner.map_or(entry, str::to_owned))
    }

    fn deep(party: &Party, module: String) -> Self {
        let root = party.root;
        if party.run.own_load(root).is_some_and(|load| party.run.loads[load].is_on_use) {
            let on_use = Step::Use(text::stem(&module).to_owned(), vec![root]);
            return Self { host: None, steps: vec![Step::Import(module)], on_use: Some(on_use) };
        }
        Self { host: None, steps: vec![Step::Import(module), Step::Load(root)], on_use: None }
    }
}

/// The scenario in which some parties come in, one after the other.
pub(super) fn scenario(entrances: &[&Entrance]) -> Scenario {
    let imports = entrances.iter().flat_map(|entrance| &entrance.steps);
    let uses = entrances.iter().flat_map(|entrance| &entrance.on_use);
    let start = entrances.first().and_then(|entrance| entrance.host).map(Step::Start);
    Scenario { steps: start.into_iter().chain(imports.chain(uses).cloned()).collect(), why: Why::Pair }
}

/// The orders that have been followed for one cause, each inspected once.
pub(super) struct Orders<'o, 'a> {
    context: &'o Context<'o>,
    runner: &'o mut Runner<'a>,
    inspected: FxHashMap<Vec<Step>, Option<Inspected>>,
}

impl<'o, 'a> Orders<'o, 'a> {
    pub fn new(context: &'o Context<'o>, runner: &'o mut Runner<'a>) -> Self {
        Self { context, runner, inspected: FxHashMap::default() }
    }

    pub fn count(&self) -> usize {
        self.inspected.len()
    }

    /// The suspected fault as it is when both imports are followed, if it is there.
    pub fn confirm(&mut self, [first, second]: &[Entrance; 2], suspect: &Fault) -> Option<Judged> {
        let is_same = |fault: &Fault| fault.shares_cause(suspect);
        let forward = self.worst(&[first, second], Order::Avoidable, &is_same)?;
        // If one package imports the other, the order is settled and that package fails alone. One that only may
        // import it tells less than the two imports do.
        for entrance in [second, first] {
            let Some(alone) = self.worst(&[entrance], Order::Fixed, &is_same) else { continue };
            if (alone.evidence.reach, forward.evidence.reach) != (Reach::Uncertain, Reach::Certain) {
                return Some(alone);
            }
        }
        let is_alike = |fault: &Fault| is_same(fault) || fault.rule == suspect.rule;
        let Some(reversed) = self.worst(&[second, first], Order::Avoidable, &is_alike) else { return Some(forward) };
        let both = [forward.evidence, reversed.evidence];
        let clearer = std::cmp::max_by_key(reversed, forward, |judged| judged.fault.clarity);
        let evidence = evidence::of_both_orders(clearer.evidence, both);
        let detail = match first.host {
            Some(_) => "Opening them in the other order only moves the damage.",
            None => "Swapping the imports only moves the damage.",
        };
        Some(Judged { evidence, fault: clearer.fault.detail(detail), ..clearer })
    }

    fn worst(&mut self, entrances: &[&Entrance], order: Order, is_wanted: &dyn Fn(&Fault) -> bool) -> Option<Judged> {
        let context = self.context;
        let scenario = scenario(entrances);
        let inspected = self.inspected.entry(scenario.steps.clone()).or_insert_with(|| {
            let run = self.runner.run(&scenario).ok()?;
            Some(Inspected::of(context, run, scenario.why))
        });
        let Inspected { run, faults, .. } = inspected.as_ref()?;
        let circumstances = Circumstances { order, ..Circumstances::of(Why::Pair) };
        let wanted = faults.iter().filter(|fault| is_wanted(fault));
        let judged = wanted.map(|fault| (fault, evidence::of(context, run, fault, circumstances)));
        let (fault, evidence) = judged.min_by_key(|(_, evidence)| Reverse(evidence.reach))?;
        Some(Judged { run: run.clone(), fault: fault.clone(), evidence })
    }
}
