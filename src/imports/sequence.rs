//! Which loads are surely made, and which surely come before others.
//!
//! The simulated process makes every load of every way. So a load can meet a library there that, in a real run, comes
//! later or never.

use rustc_hash::FxHashSet;

use super::branches::{Branch, Branches};

/// Each time that code has asked for a load, in order. It may ask for one load in several places.
#[derive(Clone, Default)]
pub struct Sequence(Vec<Asking>);

#[derive(Clone)]
struct Asking {
    load: usize,
    branch: Branch,
    /// The place in the sequence of the last asking that is on the way to this one.
    after: Option<usize>,
    /// How many askings there had been when this one became known to be sure. `None` if it is not sure.
    sure_from: Option<u32>,
}

impl Sequence {
    /// Notes a load that is made if `branch` is taken.
    pub(super) fn push(&mut self, branches: &mut Branches, load: usize, branch: Branch) {
        let after = self.0.iter().rposition(|earlier| branches.leads_here(earlier.branch));
        self.0.push(Asking { load, branch, after, sure_from: None });
        branches.now = self.0.len() as u32;
    }

    /// Whether a load has been asked for so often of late that to note it again would only cost time.
    pub(super) fn is_full_of(&self, load: usize) -> bool {
        const RECENT: usize = 512;
        const OFTEN: usize = 4;
        self.0.iter().rev().take(RECENT).filter(|asking| asking.load == load).nth(OFTEN - 1).is_some()
    }

    /// Marks the askings whose branches have turned out to be sure.
    pub(super) fn settle(&mut self, branches: &mut Branches) {
        let times = branches.sure_from();
        self.0.iter_mut().for_each(|asking| asking.sure_from = times(asking.branch));
    }

    /// The loads that are made on every way through all that has been followed, if that succeeds.
    pub fn sure(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter(|asking| asking.sure_from.is_some()).map(|asking| asking.load)
    }

    /// The loads that are recorded before `load`, although a real run can come to `load` without having made them. There are
    /// none if no code has asked for `load`.
    pub fn unsure_before(&self, load: usize) -> FxHashSet<usize> {
        let Some(place) = self.0.iter().position(|asking| asking.load == load) else { return FxHashSet::default() };
        let on_the_way = std::iter::successors(self.0[place].after, |&earlier| self.0[earlier].after);
        let is_past = |asking: &&Asking| asking.sure_from.is_some_and(|from| from as usize <= place);
        let mut unsure: FxHashSet<usize> = self.0[..place].iter().map(|asking| asking.load).collect();
        for asking in on_the_way.map(|earlier| &self.0[earlier]).chain(self.0[..place].iter().filter(is_past)) {
            unsure.remove(&asking.load);
        }
        unsure
    }
}
