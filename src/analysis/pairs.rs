//! Conflicts between two packages: screened for every contest, and confirmed by following both imports.
//!
//! The screen of a pair makes the loads of both parties in one process. A fault that it has, and neither party alone, is a
//! suspect. The packages' code may never allow that order, so a suspect becomes a finding only once it is confirmed.

use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::basis::Basis;
use super::inspected::Judged;
use super::orders::{self, Entrance, Orders};
use super::subset::Subset;
use super::{evidence, story};
use crate::checks::{self, Cause, Context, Fault, Party};
use crate::files::Gap;
use crate::memo::Memo;
use crate::python::PackageId;
use crate::scenario::{Refuser, Runner, Scenario, Shared, Step, Why};
use crate::verdict::{Evidence, Finding, Order, Verdict, grade};

/// How many orders are followed in vain for one cause. Only generated environments come near this.
const MOST_FRUITLESS_ORDERS: usize = 256;

/// A fault that the screen of a pair has, and neither party alone.
struct Suspect<'c> {
    fault: Fault,
    party: usize,
    /// The parties that may harm `party` by loading first. Only the first was screened, since all bring the same things.
    rivals: &'c [usize],
}

/// The conflicts in which a package of the subset takes part.
pub(super) fn conflicts(context: &Context, refuser: Refuser, subset: &Subset, basis: &mut Basis) -> Verdict {
    let screens = Screens { context, parties: &basis.parties, alone: Memo::default() };
    let (mut contests, gaps) = checks::contests(context, screens.parties);
    contests.retain(|contest| {
        contest.rivals.iter().chain([&contest.party]).any(|&party| subset.contains(screens.package(party)))
    });
    let suspects = contests.par_iter().flat_map_iter(|contest| {
        let faults = screens.new_faults([contest.rivals[0], contest.party]).into_iter();
        faults.map(|fault| Suspect { fault, party: contest.party, rivals: &contest.rivals })
    });
    let groups = by_finding(suspects.collect());
    follow_ahead(&screens, refuser, &groups);
    let outcomes =
        Runner::map(context.simulator, refuser, &groups, |runner, group| confirm_all(&screens, runner, group));
    let mut verdict = Verdict { gaps, scenarios: contests.len(), ..Verdict::default() };
    for Confirmed { findings, gaps, origins } in outcomes {
        verdict.findings.extend(findings);
        verdict.gaps.extend(gaps);
        for (causes, package) in origins {
            basis.add_origin(&causes, package);
        }
    }
    verdict
}

/// What has come of the suspects of one finding.
#[derive(Default)]
struct Confirmed {
    findings: Vec<Finding>,
    gaps: Vec<Gap>,
    /// The causes that were suspected or found, each with the package that they harm.
    origins: Vec<(Vec<Cause>, PackageId)>,
}

fn confirm_all(screens: &Screens, runner: &mut Runner, suspects: &[Suspect]) -> Confirmed {
    let mut confirmation = Confirmation::new(screens, Orders::new(screens.context, runner));
    let mut confirmed = Confirmed::default();
    for suspect in suspects {
        let package = screens.package(suspect.party);
        confirmed.origins.push((suspect.fault.causes.clone(), package));
        if let Some(finding) = confirmation.finding(suspect) {
            confirmed.origins.push((finding.fault.causes.clone(), package));
            confirmed.findings.push(finding);
        }
    }
    Confirmed { gaps: confirmation.gaps, ..confirmed }
}

/// Groups the suspects that would be one finding: those of one cause, and all the clashes over one SONAME or runtime.
fn by_finding(suspects: Vec<Suspect>) -> Vec<Vec<Suspect>> {
    let mut groups: IndexMap<_, Vec<Suspect>, FxBuildHasher> = IndexMap::default();
    let mut by_cause = FxHashMap::default();
    for suspect in suspects {
        let key = suspect.fault.contested.clone().ok_or_else(|| suspect.fault.causes.clone());
        let key = by_cause.entry(suspect.fault.causes.clone()).or_insert(key).clone();
        groups.entry(key).or_default().push(suspect);
    }
    groups.into_values().collect()
}

/// Runs both plain orders of each group's first pair on all threads. That only fills the memory of runs.
fn follow_ahead(screens: &Screens, refuser: Refuser, groups: &[Vec<Suspect>]) {
    let context = screens.context;
    let mut scenarios = Vec::new();
    for suspect in groups.iter().filter_map(|group| group.first()) {
        let pair = [suspect.rivals[0], suspect.party];
        let [rival, party] = pair.map(|party| Entrance::of(context, &screens.parties[party], false));
        scenarios.extend([[&rival, &party], [&party, &rival]].map(|order| orders::scenario(&order).steps));
    }
    if groups.len() < rayon::current_num_threads() {
        Runner::map(context.simulator, refuser, &crate::text::distinct(scenarios), |runner, steps| {
            drop(runner.run(&Scenario { steps: steps.clone(), why: Why::Pair }));
        });
    }
}

struct Screens<'s> {
    context: &'s Context<'s>,
    parties: &'s [Party],
    /// The faults of each party by itself.
    alone: Memo<usize, Arc<[Fault]>>,
}

impl Screens<'_> {
    fn package(&self, party: usize) -> PackageId {
        self.context.environment.native(self.parties[party].root).package
    }

    /// The loads of two parties in one process. `None` if only one of them is for the interpreter.
    fn scenario(&self, pair: [usize; 2]) -> Option<Scenario> {
        let Context { environment, simulator, .. } = self.context;
        let parties = pair.map(|party| &self.parties[party]);
        if parties[0].run.program().is_some() {
            let [first, second] = parties.map(|party| Entrance::of(self.context, party, false));
            return Some(orders::scenario(&[&first, &second]));
        }
        let [first, second] = parties.map(|party| simulator.is_for_interpreter(environment.native(party.root)));
        let steps = parties.map(|party| Step::Repeat(Shared(party.run.clone()), None)).to_vec();
        (first == second).then_some(Scenario { steps, why: Why::Pair })
    }

    /// The faults of a pair that neither party has alone.
    fn new_faults(&self, pair: [usize; 2]) -> Vec<Fault> {
        let run = self.scenario(pair).and_then(|scenario| self.context.simulator.screen(&scenario).ok());
        let mut faults = run.map(|run| checks::inspect(self.context, &run)).unwrap_or_default();
        for party in pair {
            let old = || self.alone.get_or(&party, || checks::inspect(self.context, &self.parties[party].run).into());
            faults.retain(|fault| !old().iter().any(|old| old.shares_cause(fault)));
        }
        faults
    }
}

/// What following imports has shown about the suspects of one finding, so that no more are followed than can change it.
struct Confirmation<'c, 'a> {
    screens: &'c Screens<'c>,
    orders: Orders<'c, 'a>,
    /// The worst evidence for each cause that is confirmed.
    causes: FxHashMap<Vec<Cause>, Evidence>,
    /// The packages that the finding names so far.
    named: FxHashSet<PackageId>,
    fruitless_orders: usize,
    gaps: Vec<Gap>,
}

impl<'c, 'a> Confirmation<'c, 'a> {
    fn new(screens: &'c Screens<'c>, orders: Orders<'c, 'a>) -> Self {
        let causes = FxHashMap::default();
        Self { screens, orders, causes, named: FxHashSet::default(), fruitless_orders: 0, gaps: Vec::new() }
    }

    fn finding(&mut self, suspect: &Suspect) -> Option<Finding> {
        let context = self.screens.context;
        let Suspect { fault, party, .. } = suspect;
        let ceiling = grade(evidence::at_worst(context, fault)).0;
        let is_named = self.named.contains(&self.screens.package(*party));
        if let Some(&known) = self.causes.get(&fault.causes)
            && (grade(known).0 >= ceiling || (is_named && self.has_safe_reverse(suspect, known)))
        {
            // This root only adds to the list of those that the cause hurts.
            let root = self.screens.parties[*party].root;
            return fault.harm.breaks_file().then(|| story::further_victim(context, fault.clone(), root, known));
        }
        let (rival, judged) = self.confirm(suspect)?;
        let worst = self.causes.entry(fault.causes.clone()).or_insert(judged.evidence);
        *worst = std::cmp::max_by_key(judged.evidence, *worst, |evidence| grade(*evidence).0);
        self.named.extend([rival, *party].map(|party| self.screens.package(party)));
        Some(story::finding(context, Some(&judged.run), judged.fault, judged.evidence))
    }

    /// Whether a suspect cannot make its finding worse. A cause that has a safe order gets worse only through a pair that
    /// conflicts in both orders.
    fn has_safe_reverse(&self, suspect: &Suspect, known: Evidence) -> bool {
        known.order == Order::Avoidable
            && !self
                .screens
                .new_faults([suspect.party, suspect.rivals[0]])
                .iter()
                .any(|fault| fault.rule == suspect.fault.rule)
    }

    /// The first rival with which the fault is there when both imports are followed.
    fn confirm(&mut self, suspect: &Suspect) -> Option<(usize, Judged)> {
        let Screens { context, parties, .. } = self.screens;
        for (place, &rival) in suspect.rivals.iter().enumerate() {
            if self.fruitless_orders >= MOST_FRUITLESS_ORDERS {
                let path = &context.environment.native(parties[suspect.party].root).path;
                let reason = format!(
                    "it may conflict with another package, and {MOST_FRUITLESS_ORDERS} orders of imports did not settle that"
                );
                self.gaps.push(Gap::new(path, reason));
                return None;
            }
            // Another rival has its own copy, so its fault has another cause.
            let faults =
                if place == 0 { vec![suspect.fault.clone()] } else { self.screens.new_faults([rival, suspect.party]) };
            let before = self.orders.count();
            for fault in faults.iter().filter(|fault| fault.rule == suspect.fault.rule) {
                for is_deep in [false, true] {
                    let entrances = [rival, suspect.party].map(|party| Entrance::of(context, &parties[party], is_deep));
                    if let Some(judged) = self.orders.confirm(&entrances, fault) {
                        return Some((rival, judged));
                    }
                }
            }
            self.fruitless_orders += self.orders.count() - before;
        }
        None
    }
}
