//! Which code surely runs.
//!
//! An unknown test takes both ways, one after the other, each in a branch of its own. The branches form a tree, whose root is
//! the *trunk*. What is done on the trunk is sure.
//!
//! ```python
//! if unknown:          # Opens branch 2 for the body, and branch 3 for the other way.
//!     load("a")        # In branch 2, so not sure so far.
//! else:
//!     raise OSError    # Branch 3 ends the import.
//! load("b")            # Only branch 2 comes here. It joins the trunk, and both loads are sure.
//! ```
//!
//! "Sure" thus means: made in every run of the import that succeeds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How far up the branches a question is followed. Beyond that the answer is the one that claims less.
const FARTHEST: usize = 64;

/// Later branches compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Branch(u32);

impl Branch {
    pub const TRUNK: Self = Self(0);
    /// A branch that is never followed. A value that is tagged with it is uncertain wherever it is read.
    pub const UNTAKEN: Self = Self(1);

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone)]
pub(super) struct Branches {
    /// The branch that is being followed.
    pub here: Branch,
    parents: Vec<Branch>,
    /// The branch that each has joined, or itself.
    joined: Vec<Branch>,
    /// Pairs of branches of which the second runs whenever the first does, each with the value of `now` when that was learnt.
    implications: Vec<(Branch, Branch, u32)>,
    /// How many loads have been asked for. This serves as the time.
    pub now: u32,
}

impl Default for Branches {
    fn default() -> Self {
        let trunk = Branch::TRUNK;
        Self {
            here: trunk,
            parents: vec![trunk; 2],
            joined: vec![trunk, Branch::UNTAKEN],
            implications: Vec::new(),
            now: 0,
        }
    }
}

impl Branches {
    /// Goes on in a new branch of `parent`.
    pub fn open(&mut self, parent: Branch) -> Branch {
        self.here = Branch(self.parents.len() as u32);
        self.parents.push(parent);
        self.joined.push(self.here);
        self.here
    }

    pub fn newest(&self) -> Branch {
        Branch(self.parents.len() as u32 - 1)
    }

    /// Makes `end`, and each branch between it and its ancestor `start`, part of `start`. The evaluator goes on in `start`.
    pub fn join(&mut self, start: Branch, mut end: Branch) {
        while end > start {
            self.joined[end.index()] = start;
            self.implications.push((start, end, self.now));
            end = self.parents[end.index()];
        }
        self.here = start;
    }

    /// Notes that `other` runs whenever the present branch does, as a module does that is imported again.
    pub fn imply(&mut self, other: Branch) {
        self.implies(self.here, other);
    }

    pub fn implies(&mut self, branch: Branch, other: Branch) {
        if other != Branch::TRUNK && other != branch {
            self.implications.push((branch, other, self.now));
        }
    }

    pub fn is_here(&self, branch: Branch) -> bool {
        self.resolved(branch) == self.here
    }

    /// Whether a branch has become part of the trunk.
    pub fn is_settled(&self, branch: Branch) -> bool {
        self.resolved(branch) == Branch::TRUNK
    }

    /// Whether what was done in a branch has been done on the way here.
    pub fn leads_here(&self, branch: Branch) -> bool {
        let branch = self.resolved(branch);
        let above = std::iter::successors(Some(self.here), |inner| Some(self.parents[inner.index()]));
        branch == Branch::TRUNK || above.take(FARTHEST).find(|&outer| outer <= branch) == Some(branch)
    }

    /// Gives a function that says of a branch whether it runs whenever the trunk does, and if so since when that is known. This
    /// is a search for shortest paths through the implications, where the length of a path is its latest time.
    pub fn sure_from(&mut self) -> impl Fn(Branch) -> Option<u32> + use<> {
        self.implications.sort_unstable();
        self.implications.dedup_by_key(|&mut (from, to, _)| (from, to));
        let mut times = vec![None; self.parents.len()];
        let mut open = BinaryHeap::from([Reverse((0, Branch::TRUNK))]);
        while let Some(Reverse((time, branch))) = open.pop() {
            if times[branch.index()].is_none() {
                times[branch.index()] = Some(time);
                let rest = &self.implications[self.implications.partition_point(|(from, ..)| *from < branch)..];
                let implied = rest.iter().take_while(|(from, ..)| *from == branch);
                open.extend(implied.map(|&(_, to, found)| Reverse((found.max(time), to))));
            }
        }
        move |branch| times[branch.index()]
    }

    fn resolved(&self, mut branch: Branch) -> Branch {
        while self.joined[branch.index()] != branch {
            branch = self.joined[branch.index()];
        }
        branch
    }
}
