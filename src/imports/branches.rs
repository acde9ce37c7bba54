//! Which code surely runs.
//!
//! An unknown test takes both ways, one after the other, each in a branch of its own. What is done on
//! the trunk is sure. A branch joins the one that it left once every other way has turned out to end the import.

/// How far up the branches a question is followed. Beyond that the answer is the one that claims less.
const FARTHEST: usize = 64;

/// Later branches compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Branch(u32);

impl Branch {
    pub const TRUNK: Self = Self(0);
    /// It is never followed, so what is put there is uncertain everywhere.
    pub const UNTAKEN: Self = Self(1);

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone)]
pub(super) struct Branches {
    /// The one that is being followed.
    pub here: Branch,
    parents: Vec<Branch>,
    /// The branch that each has joined, or itself.
    joined: Vec<Branch>,
    /// Whenever the first runs, so does the second.
    implications: Vec<(Branch, Branch)>,
}

impl Default for Branches {
    fn default() -> Self {
        let trunk = Branch::TRUNK;
        Self { here: trunk, parents: vec![trunk; 2], joined: vec![trunk, Branch::UNTAKEN], implications: Vec::new() }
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

    /// Makes all from `start` down to `end` part of `start`, and goes on there.
    pub fn join(&mut self, start: Branch, mut end: Branch) {
        while end > start {
            self.joined[end.index()] = start;
            self.implications.push((start, end));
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
            self.implications.push((branch, other));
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

    /// A test for the branches that run whenever the trunk does.
    pub fn sure(&mut self) -> impl Fn(Branch) -> bool + use<> {
        self.implications.sort_unstable();
        self.implications.dedup();
        let (mut is_sure, mut open) = (vec![false; self.parents.len()], vec![Branch::TRUNK]);
        while let Some(branch) = open.pop() {
            if !std::mem::replace(&mut is_sure[branch.index()], true) {
                let implied = &self.implications[self.implications.partition_point(|(from, _)| *from < branch)..];
                open.extend(implied.iter().take_while(|(from, _)| *from == branch).map(|(_, to)| *to));
            }
        }
        move |branch| is_sure[branch.index()]
    }

    fn resolved(&self, mut branch: Branch) -> Branch {
        while self.joined[branch.index()] != branch {
            branch = self.joined[branch.index()];
        }
        branch
    }
}
