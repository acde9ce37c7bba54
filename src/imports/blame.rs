//! Which failed loads a `raise` is about.
//!
//! Code that has tried a library and caught the failure often raises later: under `if library is None`, or after a
//! loop over names. Such a `raise` is blamed on the recent failures. One under a test that no failure can have
//! decided, such as `if os.cpu_count() < 1`, is not, however near it stands.

use ruff_python_ast::{Expr, helpers};

use super::evaluator::{Eval, Evaluator, Mark};
use super::frame::{Guard, InHand, Jump, Raised};
use super::request::Loader;
use super::value::{OriginKind, Value};
use super::words::Ability;
use crate::text;

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Evaluates a test, and gives the reason for the code under it.
    pub(super) fn test_with_reason(&mut self, test: &'a Expr) -> Eval<(Option<bool>, Guard)> {
        let misses = self.misses.len();
        let truth = self.test(test)?;
        let is_settled =
            matches!(self.frame.reason, Guard::Failure) || self.frame.scope.origin.kind == OriginKind::Model;
        if self.misses.is_empty() || is_settled {
            return Ok((truth, self.frame.reason));
        }
        let has_failed = self.misses.len() > misses;
        let reads_outcome = helpers::any_over_expr(test, &|part: &Expr| self.may_hold_outcome(part, truth.is_some()));
        Ok((truth, if has_failed || reads_outcome { Guard::Failure } else { Guard::Unrelated(misses) }))
    }

    /// Whether a part of a test may tell how a load went. If the test's result is unknown, the part must be a flag,
    /// a handle, a list of those or a function, since a failure leaves nothing else that is known.
    fn may_hold_outcome(&self, part: &Expr, is_decided: bool) -> bool {
        let Some(value) = self.peek(part) else { return false };
        match value {
            Value::Object(id) if self.models.values().any(|model| *model == id) => false,
            Value::Builtin("globals" | "locals" | "vars") => true,
            Value::Unknown | Value::Named(_) | Value::Derived(_) | Value::Builtin(_) => false,
            Value::Function(function) => function.scope.origin.kind != OriginKind::Model,
            Value::Int(_) | Value::Str(_) | Value::Bytes(_) | Value::Tuple(_) => is_decided,
            Value::Object(_) => is_decided || self.heap.class_of(&value).is_some(),
            _ => true,
        }
    }

    /// The value of a variable, or of an attribute of one that is no model, without running any code.
    fn peek(&self, part: &Expr) -> Option<Value<'a>> {
        let Some(attribute) = part.as_attribute_expr() else {
            return self.look_up(&part.as_name_expr()?.id).value();
        };
        let owner = self.look_up(&attribute.value.as_name_expr()?.id).value()?;
        let is_model = matches!(owner, Value::Object(id) if self.models.values().any(|model| *model == id));
        if is_model { None } else { self.member(&owner, &attribute.attr) }
    }

    /// If every way through a statement raises, its tests only chose the exception, and the statement as a whole is
    /// about what a plain `raise` in its place would be about.
    pub(super) fn blame_all_ways(&mut self, mark: Mark) {
        let is_blameless = |jump: &Jump| matches!(jump, Jump::Raise(raised, _) if raised.causes.is_empty());
        if self.misses.is_empty() || !self.exits.iter().skip(mark.exits).all(|exit| is_blameless(&exit.jump)) {
            return;
        }
        let end = std::mem::replace(&mut self.heap.branches.here, mark.branch);
        let causes = self.recent_misses();
        for exit in self.exits.iter_mut().skip(mark.exits) {
            if let Jump::Raise(raised, _) = &mut exit.jump {
                raised.causes.clone_from(&causes);
            }
        }
        if self.exits.len() == mark.exits && !causes.is_empty() {
            let _ = self.leave::<()>(Jump::Raise(Raised { exception: Value::Unknown, causes }, false));
        }
        self.heap.branches.here = end;
    }

    /// A wrapper that looks for its library in listings of folders gives up without any load having failed.
    pub(super) fn note_sure_raise(&mut self) {
        let is_sure = self.heap.branches.is_settled(self.here()) && self.importer.top_statement.is_some();
        if is_sure && self.is_opening_statement() {
            let module = self.importer.module.clone();
            self.note_skipped("seems sure to raise, perhaps for want of a library", &module, Ability::Open);
        }
    }

    /// The failed loads that the running module is handling. If a fallback fails too, the first failure is to blame.
    pub(super) fn causes_in_hand(&self) -> Vec<usize> {
        let mut in_hand = self.handling.iter().skip(self.importer.outer_handling).map(|in_hand| &in_hand.raised.causes);
        in_hand.rfind(|causes| !causes.is_empty()).cloned().unwrap_or_default()
    }

    /// A `raise` in a handler is about the exceptions in hand. If those have nothing to do with a load, it may be about
    /// the loads that the handler itself has tried.
    pub(super) fn causes_in_handler(&self, in_hand: &InHand) -> Vec<usize> {
        let causes = self.causes_in_hand();
        if !causes.is_empty() {
            return causes;
        }
        let tried = self.misses.get(in_hand.first_miss..).unwrap_or_default();
        let mut causes = self.recent_misses();
        causes.retain(|&load| tried.iter().any(|miss| miss.load == load));
        causes
    }

    /// The failed loads that a `raise` here is about: those since this function began, or in the statement
    /// before. Failing those it is the package's last ones, unless something unknown has been tested since, or
    /// another package's code raises.
    pub(super) fn recent_misses(&self) -> Vec<usize> {
        let first_related = if let Guard::Unrelated(first) = self.frame.reason { first } else { 0 };
        let near = self.misses.iter().skip(self.frame.first_miss.max(first_related));
        let near: Vec<usize> = near.filter(|miss| miss.module == self.importer.module).map(|miss| miss.load).collect();
        let package = text::stem(&self.importer.module);
        let last = self.misses.iter().skip(first_related).rfind(|miss| text::stem(&miss.module) == package);
        let origin = &self.frame.scope.origin;
        let is_own = origin.kind != OriginKind::Package || text::stem(&origin.module) == package;
        match last.filter(|last| is_own && near.is_empty() && self.here() <= last.branch) {
            Some(last) => {
                let alike = self.misses.iter().filter(|miss| miss.module == last.module && miss.site == last.site);
                alike.map(|miss| miss.load).collect()
            }
            None => near,
        }
    }
}
