//! Follows the imports of two packages in one order and the other, to confirm what a screen suspects.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::observation::{Observation, observe};
use crate::checks::{Context, Fault, Party};
use crate::imports::Extent;
use crate::python::NativeId;
use crate::scenario::{Following, Refuser, Run};
use crate::text;
use crate::verdict::{Finding, Order, Reach};

/// What a user does to bring one party into a process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Way {
    module: Option<String>,
    /// A root that is opened afterwards, if the import has not done so.
    root: Option<NativeId>,
    /// Whether a function of the package opens that root, after all the imports.
    is_on_use: bool,
}

impl Way {
    /// A plain import of the package tells the story best. A deep one goes as far as the root.
    pub fn to(context: &Context, party: &Party, is_deep: bool) -> Self {
        let (environment, native) = (context.environment, context.environment.native(party.root));
        let is_on_use = party.run.own_load(party.root).is_some_and(|load| party.run.loads[load].is_on_use);
        let step = party
            .run
            .steps
            .first()
            .filter(|step| environment.finder.module(step).is_some_and(|module| module.file.is_some()));
        let entry = step.and_then(|step| environment.outermost(step)).or_else(|| environment.entry_of(native));
        if !context.simulator.is_for_interpreter(native) || entry.is_none() {
            return Self { module: None, root: Some(party.root), is_on_use: false };
        }
        if !is_deep {
            return Self { module: entry, root: None, is_on_use: false };
        }
        let public = environment.public_module(native).map(str::to_owned);
        Self {
            module: step.filter(|step| Some(*step) != entry.as_ref()).cloned().or(public).or(entry),
            root: Some(party.root),
            is_on_use,
        }
    }
}

type Seen = (Arc<Run>, Vec<Observation>);

/// The orders that have been followed, each once.
pub(super) struct Orders<'a> {
    context: &'a Context<'a>,
    refuser: Refuser<'a>,
    /// The interpreter after one import, from which all the orders that start with it go on.
    starts: FxHashMap<Option<String>, Option<Following<'a>>>,
    seen: FxHashMap<Vec<Way>, Option<Seen>>,
    /// Both orders of the plain imports that have shown a conflict.
    pub confirmed: FxHashMap<Vec<String>, Arc<Run>>,
}

impl<'a> Orders<'a> {
    pub fn new(context: &'a Context<'a>, refuser: Refuser<'a>) -> Self {
        Self {
            context,
            refuser,
            starts: FxHashMap::default(),
            seen: FxHashMap::default(),
            confirmed: FxHashMap::default(),
        }
    }

    /// Follows new pairs in both orders on all threads, before it is known that a conflict needs the reverse. An
    /// interpreter cannot leave its thread, so only the start of the very first way is kept.
    pub fn follow_ahead(&mut self, pairs: &[[Way; 2]]) {
        if rayon::current_num_threads() == 1 {
            return;
        }
        let has_start = |way: &Way| self.starts.contains_key(&way.module) || self.start_around(way).is_some();
        let is_new = |ways: &&[Way; 2]| {
            !self.seen.contains_key(&ways[..]) && ways.iter().all(|way| way.module.is_some() && !has_start(way))
        };
        let orders: Vec<[&Way; 2]> =
            pairs.iter().filter(is_new).flat_map(|[one, other]| [[one, other], [other, one]]).collect();
        let follow_from = |own: &mut Self, first: &Way| {
            own.see(std::slice::from_ref(first));
            for ways in orders.iter().filter(|ways| ways[0] == first) {
                own.see(&ways.map(Way::clone));
            }
        };
        let firsts = text::distinct(orders.iter().map(|ways| ways[0]));
        let Some((kept, others)) = firsts.split_first() else { return };
        let (context, refuser, mut seen) = (self.context, self.refuser, vec![FxHashMap::default(); others.len()]);
        rayon::in_place_scope_fifo(|scope| {
            for (first, seen) in others.iter().zip(&mut seen) {
                scope.spawn_fifo(move |_| {
                    let mut other = Self::new(context, refuser);
                    follow_from(&mut other, first);
                    *seen = other.seen;
                });
            }
            follow_from(self, kept);
        });
        self.seen.extend(seen.into_iter().flatten());
    }

    /// The finding, if the fault that a screen has shown is there when both imports are followed.
    pub fn confirm(&mut self, [first, second]: [Way; 2], suspect: &Fault) -> Option<Finding> {
        self.follow_ahead(&[[first.clone(), second.clone()]]);
        let is_same = |fault: &Fault| fault.shares_cause(suspect);
        let forward = self.worst(&[first.clone(), second.clone()], &is_same)?;
        // If one package imports the other, the order is settled and that package fails alone. One that only may
        // import it tells less than the two imports do.
        let settles = |alone: &Observation| (alone.reach, forward.reach) != (Reach::Uncertain, Reach::Certain);
        let alone = [&second, &first]
            .into_iter()
            .find_map(|way| self.worst(std::slice::from_ref(way), &is_same).filter(settles));
        let (mut seen, order) = match alone {
            Some(alone) => (alone, Order::Fixed),
            None => match self
                .worst(&[second.clone(), first.clone()], &|fault| is_same(fault) || fault.rule == suspect.rule)
            {
                Some(reversed) => {
                    let reach = forward.reach.min(reversed.reach);
                    (
                        Observation { reach, ..std::cmp::max_by_key(reversed, forward, |seen| seen.fault.clarity) },
                        Order::Both,
                    )
                }
                None => (forward, Order::Avoidable),
            },
        };
        self.keep_if_plain(&[first.clone(), second.clone()]);
        self.keep_if_plain(&[second, first]);
        seen.fault
            .details
            .extend((order == Order::Both).then(|| "Swapping the imports only moves the damage.".to_owned()));
        Some(Observation { order, ..seen }.finding(self.context))
    }

    fn worst(&mut self, ways: &[Way], is_wanted: &dyn Fn(&Fault) -> bool) -> Option<Observation> {
        let wanted = self.see(ways).iter().filter(|seen| is_wanted(&seen.fault));
        wanted.min_by_key(|seen| Reverse(seen.reach)).cloned()
    }

    fn see(&mut self, ways: &[Way]) -> &[Observation] {
        if !self.seen.contains_key(ways) {
            let of_root =
                if self.context.environment.interpreter.is_some() { Reach::Uncertain } else { Reach::Certain };
            let run = self.follow(ways).map(Arc::new);
            let seen = run.map(|run| (run.clone(), observe(self.context, &run, of_root)));
            self.seen.insert(ways.to_vec(), seen);
        }
        self.seen[ways].as_ref().map_or(&[], |(_, seen)| seen)
    }

    fn keep_if_plain(&mut self, ways: &[Way]) {
        let imports: Option<Vec<String>> = ways.iter().map(|way| way.module.clone()).collect();
        if let (Some(imports), Some(Some((run, _)))) = (imports, self.seen.get(ways))
            && ways.iter().all(|way| way.root.is_none())
        {
            self.confirmed.insert(imports, run.clone());
        }
    }

    /// The interpreter after the import of the package around a way's module, if that has been followed.
    fn start_around(&self, way: &Way) -> Option<&Following<'a>> {
        self.starts.get(&Some(self.context.environment.outermost(way.module.as_ref()?)?))?.as_ref()
    }

    fn start(&self, way: &Way) -> Option<Following<'a>> {
        let new = || Following::new(self.context.simulator, Extent::Everything, self.refuser);
        let Some(module) = &way.module else { return new() };
        Some(match self.start_around(way) {
            Some(around) if !around.run().has_failed() => {
                let mut following = around.clone();
                following.import_deeper(module);
                following
            }
            _ => {
                let mut following = new()?;
                following.import(module);
                following
            }
        })
    }

    fn follow(&mut self, ways: &[Way]) -> Option<Run> {
        let (environment, simulator, first) = (self.context.environment, self.context.simulator, ways.first()?);
        if ways.iter().all(|way| way.module.is_none()) {
            return simulator.open_in_order(&ways.iter().filter_map(|way| way.root).collect::<Vec<_>>());
        }
        if !self.starts.contains_key(&first.module) {
            self.starts.insert(first.module.clone(), self.start(first));
        }
        let start = &self.starts[&first.module];
        if ways.len() == 1 && first.root.is_none() {
            return start.as_ref().map(Following::finish);
        }
        let mut following = start.clone()?;
        for (place, way) in ways.iter().enumerate() {
            if let Some(module) = way.module.as_ref()
                && place > 0
            {
                following.import(module);
            }
            if let Some(root) = way.root
                && !way.is_on_use
            {
                following.open_root(root, way.module.is_none());
            }
        }
        for (module, root) in
            ways.iter().filter(|way| way.is_on_use).filter_map(|way| way.module.as_ref().zip(way.root))
        {
            following.use_package(text::stem(module), &[environment.native(root)]);
        }
        Some(following.finish())
    }
}
