//! Conflicts between two packages: screened for every contest, and confirmed by following both imports.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::basis::{Basis, Scope};
use super::orders::{Orders, Way};
use super::story;
use crate::checks::{self, Cause, Contest, Context, Fault, Party};
use crate::memo::Memo;
use crate::scenario::Run;
use crate::text;
use crate::verdict::{Evidence, Finding, Order, Reach, Verdict, grade};

/// How many pairs of imports are followed for one cause before it is given up.
const MOST_ATTEMPTS: usize = 12;
/// How many pairs of packages are followed for one SONAME or runtime. For the rest, the screen is enough.
const MOST_CLASHES: usize = 8;
/// How many pairs of packages are followed at once, before the suspects are taken in turn.
const MOST_AHEAD: usize = 4;

/// A fault that the screen of a pair has, and neither party alone.
struct Suspect<'c> {
    fault: Fault,
    party: usize,
    /// Each of these may bring it about by loading first.
    rivals: &'c [usize],
}

/// The conflicts in which a package of the scope takes part.
pub(super) fn conflicts(context: &Context, scope: &Scope, basis: &mut Basis) -> Verdict {
    let parties = &basis.parties;
    let package = |party: usize| context.environment.native(parties[party].root).package;
    let (mut contests, gaps) = checks::contests(context, parties);
    contests
        .retain(|contest| contest.rivals.iter().chain([&contest.party]).any(|&party| scope.contains(package(party))));
    let (suspects, scenarios) = screen(context, parties, &contests);
    let refuser = |run: &Run, load| checks::refusal(context, run, load);
    let mut confirmations = Confirmations::new(context, parties, Orders::new(context, &refuser));
    confirmations.orders.follow_ahead(&first_attempts(context, parties, &suspects));
    let (mut findings, mut origins) = (Vec::new(), Vec::new());
    for suspect in suspects {
        let package = package(suspect.party);
        origins.push((suspect.fault.causes.clone(), package));
        if let Some(finding) = confirmations.finding(suspect) {
            origins.push((finding.fault.causes.clone(), package));
            findings.push(finding);
        }
    }
    basis.orders = confirmations.orders.confirmed;
    origins.into_iter().for_each(|(causes, package)| basis.add_origin(&causes, package));
    Verdict { findings, gaps, scenarios, ..Verdict::default() }
}

/// The suspects, and how many pairs were screened.
fn screen<'c>(context: &Context, parties: &[Party], contests: &'c [Contest]) -> (Vec<Suspect<'c>>, usize) {
    let screens = |contest: &'c Contest| {
        let groups = contest.rivals.chunks(if contest.are_alike { usize::MAX } else { 1 });
        groups.map(|rivals| (rivals, contest.party))
    };
    let pairs: Vec<(&[usize], usize)> = contests.iter().flat_map(screens).collect();
    let alone = Memo::default();
    let suspects = pairs.par_iter().flat_map_iter(|&(rivals, party)| {
        let faults = new_faults(context, parties, [rivals[0], party], &alone);
        faults.into_iter().map(move |fault| Suspect { fault, party, rivals })
    });
    (suspects.collect(), pairs.len())
}

/// The plain imports with which the first causes will be tried. Most suspects in the standard library come to nothing.
fn first_attempts(context: &Context, parties: &[Party], suspects: &[Suspect]) -> Vec<[Way; 2]> {
    let environment = context.environment;
    let is_standard =
        |&party: &usize| environment.package(environment.native(parties[party].root).package).is_standard_library;
    let mut causes = FxHashSet::default();
    let firsts = suspects.iter().filter(|suspect| causes.insert(&suspect.fault.causes));
    let pairs = firsts.map(|suspect| [suspect.rivals[0], suspect.party]).filter(|pair| !pair.iter().any(is_standard));
    text::distinct(pairs.take(MOST_AHEAD).map(|pair| pair.map(|party| Way::to(context, &parties[party], false))))
}

/// What following imports has shown so far, so that no more are followed than the verdict needs.
struct Confirmations<'a> {
    context: &'a Context<'a>,
    parties: &'a [Party],
    orders: Orders<'a>,
    causes: FxHashMap<Vec<Cause>, Progress>,
    /// For each SONAME or runtime, how many pairs are confirmed to clash over it, and the evidence of the last.
    clashes: FxHashMap<String, (usize, Evidence)>,
}

#[derive(Default)]
struct Progress {
    attempts: usize,
    worst: Option<Evidence>,
}

impl<'a> Confirmations<'a> {
    fn new(context: &'a Context<'a>, parties: &'a [Party], orders: Orders<'a>) -> Self {
        Self { context, parties, orders, causes: FxHashMap::default(), clashes: FxHashMap::default() }
    }

    fn finding(&mut self, suspect: Suspect) -> Option<Finding> {
        let of_cause = self.causes.get(&suspect.fault.causes).and_then(|progress| progress.worst);
        let ceiling = grade(Evidence { order: Order::Both, ..story::evidence(&suspect.fault, Reach::Certain) }).0;
        match of_cause.or_else(|| self.of_clashes(&suspect.fault)) {
            // The cause is settled, and this root only adds to the list of those that it hurts.
            Some(evidence) if grade(evidence).0 >= ceiling => {
                if suspect.fault.harm.is_failure() {
                    Some(story::further_victim(self.context, suspect.fault, self.parties[suspect.party].root, evidence))
                } else {
                    of_cause.is_none().then(|| story::told(self.context, None, suspect.fault, evidence))
                }
            }
            _ => self.confirm(&suspect),
        }
    }

    /// The evidence that enough other pairs have given for the SONAME or runtime of a fault.
    fn of_clashes(&self, fault: &Fault) -> Option<Evidence> {
        let &(count, evidence) = self.clashes.get(fault.contested.as_ref()?)?;
        (count >= MOST_CLASHES).then_some(evidence)
    }

    fn confirm(&mut self, suspect: &Suspect) -> Option<Finding> {
        let progress = self.causes.entry(suspect.fault.causes.clone()).or_default();
        let finding = suspect.rivals.iter().take(MOST_ATTEMPTS - progress.attempts).find_map(|&rival| {
            progress.attempts += 1;
            [false, true].into_iter().find_map(|is_deep| {
                let ways = [rival, suspect.party].map(|party| Way::to(self.context, &self.parties[party], is_deep));
                self.orders.confirm(ways, &suspect.fault)
            })
        })?;
        if progress.worst.is_none_or(|worst| grade(worst).0 < grade(finding.evidence).0) {
            progress.worst = Some(finding.evidence);
        }
        if let Some(contested) = &finding.fault.contested {
            let count = self.clashes.get(contested).map_or(0, |(count, _)| *count);
            self.clashes.insert(contested.clone(), (count + 1, finding.evidence));
        }
        Some(finding)
    }
}

/// The faults of a pair that neither party has alone. `alone` keeps those of each party.
fn new_faults(context: &Context, parties: &[Party], pair: [usize; 2], alone: &Memo<usize, Arc<[Fault]>>) -> Vec<Fault> {
    let Some(run) = context.simulator.screen_pair(pair.map(|party| (parties[party].root, &*parties[party].run))) else {
        return Vec::new();
    };
    let mut faults = checks::inspect(context, &run);
    for party in pair {
        let old = || alone.get_or(&party, || checks::inspect(context, &parties[party].run).into());
        faults.retain(|fault| !old().iter().any(|old| old.shares_cause(fault)));
    }
    faults
}
