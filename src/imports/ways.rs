//! How the ways through unknown tests part and meet.
//!
//! A construct begins by taking a [`Mark`]. Each way through it then either *arrives* at its end, or leaves by a jump, which is
//! kept among the exits. A way that leaves is *diverted* if it goes on elsewhere, as after a `return`, and not if it ends the
//! import. [`Evaluator::meet`] works out from those two things in which branch the code after the construct runs.

use super::branches::Branch;
use super::evaluator::{Arrival, Eval, Evaluator, Halt, Mark};
use super::frame::{Exit, Jump};
use super::request::Loader;
use super::value::Value;

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn here(&self) -> Branch {
        self.heap.branches.here
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { exits: self.exits.len(), branch: self.here() }
    }

    pub(super) fn leave<T>(&mut self, jump: Jump<'a>) -> Eval<T> {
        self.exits.push(Exit { jump, branch: self.here() });
        Err(Halt)
    }

    /// Takes up the ways since a mark that left by a wanted jump.
    pub(super) fn take_exits(&mut self, mark: Mark, wanted: impl Fn(&Jump) -> bool) -> Vec<Exit<'a>> {
        self.exits.extract_if(mark.exits.min(self.exits.len()).., |exit| wanted(&exit.jump)).collect()
    }

    /// Follows each of several ways, of which it is not known which is taken.
    pub(super) fn each_way<T>(
        &mut self,
        ways: impl IntoIterator<Item = T>,
        mut follow: impl FnMut(&mut Self, T) -> Eval<Value<'a>>,
    ) -> Eval<Value<'a>> {
        let mark = self.mark();
        let mut arrivals = Vec::new();
        for way in ways {
            self.heap.branches.open(mark.branch);
            arrivals.extend(follow(self, way).ok().map(|value| (value, self.here())));
        }
        self.meet(mark, arrivals)
    }

    /// Follows the way that a test selects, or both.
    pub(super) fn choose(
        &mut self,
        test: Option<bool>,
        mut follow: impl FnMut(&mut Self, bool) -> Eval<Value<'a>>,
    ) -> Eval<Value<'a>> {
        match test {
            Some(truth) => follow(self, truth),
            None => self.each_way([true, false], follow),
        }
    }

    /// Follows something that may not happen.
    pub(super) fn perhaps<T>(&mut self, run: impl FnOnce(&mut Self) -> Eval<T>) {
        let mark = self.mark();
        self.heap.branches.open(mark.branch);
        let _ = run(self);
        self.heap.branches.here = mark.branch;
        if self.has_diverted(mark) {
            self.heap.branches.open(mark.branch);
        }
    }

    /// Follows each alternative of a value.
    pub(super) fn each_alternative(
        &mut self,
        value: &Value<'a>,
        mut follow: impl FnMut(&mut Self, &Value<'a>) -> Eval<Value<'a>>,
    ) -> Eval<Value<'a>> {
        match value {
            Value::OneOf(_) if self.is_statement_spent() => Ok(Value::Unknown),
            Value::OneOf(values) => self.each_way(values.iter(), follow),
            value => follow(self, value),
        }
    }

    /// Goes on after a construct, with the ways that came to its end.
    pub(super) fn meet(&mut self, mark: Mark, arrivals: impl IntoIterator<Item = Arrival<'a>>) -> Eval<Value<'a>> {
        let mut arrivals = arrivals.into_iter().peekable();
        let (first, branch) = arrivals.next().ok_or(Halt)?;
        let is_only_arrival = arrivals.peek().is_none();
        match (is_only_arrival, self.has_diverted(mark)) {
            // What follows runs only on this way.
            (true, true) => self.heap.branches.here = branch,
            // Every run that goes on has taken this way, so it is as sure as the construct itself.
            (true, false) => self.heap.branches.join(mark.branch, branch),
            // What follows runs on several ways, but not on all.
            (false, true) => drop(self.heap.branches.open(mark.branch)),
            (false, false) => self.heap.branches.here = mark.branch,
        }
        Ok(arrivals.fold(first, |known, (value, _)| known.or(&value)))
    }

    /// Goes on after a call, with the way that came to its end and those that returned.
    pub(super) fn meet_returns(&mut self, mark: Mark, end: Eval<Value<'a>>) -> Eval<Value<'a>> {
        let end = end.ok().map(|value| (value, self.here()));
        let returns = self.take_exits(mark, |jump| matches!(jump, Jump::Return(_))).into_iter();
        let returns =
            returns.map(|way| (if let Jump::Return(value) = way.jump { value } else { Value::None }, way.branch));
        self.meet(mark, end.into_iter().chain(returns))
    }

    /// Whether a way has left since the mark, and will go on elsewhere. One that ends the import will not.
    fn has_diverted(&self, mark: Mark) -> bool {
        self.exits.iter().skip(mark.exits).any(|exit| !ends_import(&exit.jump))
    }
}

fn ends_import(mut jump: &Jump) -> bool {
    while let Jump::OfConsumer(inner) = jump {
        jump = inner;
    }
    matches!(jump, Jump::Raise(_, false))
}
