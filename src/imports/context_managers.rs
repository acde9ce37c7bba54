//! `with` statements. A context manager matters here because it may swallow the exception of a failed load.

use ruff_python_ast::{Stmt, WithItem};

use super::evaluator::{Arrival, Eval, Evaluator, Handler};
use super::frame::{Exit, Jump, Suspended, Yields};
use super::request::Loader;
use super::value::{Definition, Value};

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Enters the first context manager of a `with` statement, and runs the rest inside it.
    pub(super) fn with_statement(&mut self, items: &'a [WithItem], body: &'a [Stmt]) -> Eval<()> {
        let Some(item) = items.first() else { return self.block(body) };
        let manager = self.expression(&item.context_expr)?;
        let Some(class) = self.heap.class_of(&manager) else {
            // The standard library's managers that swallow exceptions are all modelled.
            if self.is_standard(&manager) {
                return self.inside(items, body, Value::Unknown);
            }
            return self.exit_unknown(|this| this.inside(items, body, Value::Unknown));
        };
        if let Some(call) = self.member(&manager, "__generator__") {
            return self.through_generator(&call, items, body);
        }
        if let Some(class) = self.member(&manager, "__suppressed__") {
            let run = |this: &mut Self| this.inside(items, body, Value::None).map(|()| Value::None);
            return self.swallowing(class, Value::None, run).map(drop);
        }
        self.enter_and_exit(&manager, self.heap.has_unknown_base(class), items, body)
    }

    /// Calls `__enter__`, runs the rest of the statement, and calls `__exit__` for the ways that raise and for those that do not.
    fn enter_and_exit(
        &mut self,
        manager: &Value<'a>,
        has_unknown_base: bool,
        items: &'a [WithItem],
        body: &'a [Stmt],
    ) -> Eval<()> {
        let entered = self.call_method(manager, "__enter__", Vec::new())?;
        let mark = self.mark();
        let result = self.inside_manager(manager, |this| this.inside(items, body, entered));
        let mut arrivals: Vec<Arrival> = Vec::new();
        let mut left = self.take_exits(mark, |jump| !matches!(jump, Jump::Raise(..)));
        let raised = self.take_exits(mark, |_| true);
        if result.is_ok() || !left.is_empty() {
            let end = std::mem::replace(&mut self.heap.branches.here, mark.branch);
            self.call_method(manager, "__exit__", vec![Value::None; 3])?;
            arrivals.extend(result.ok().map(|()| (Value::None, end)));
        }
        if let Some(raised) = self.take_up(mark, raised) {
            let kind = self.heap.class_of(&raised.exception).map_or(Value::Unknown, Value::Object);
            let answer = self.call_method(manager, "__exit__", vec![kind, raised.exception.clone(), Value::Unknown]);
            let swallows = answer.map(|answer| if has_unknown_base { None } else { self.heap.truth(&answer) });
            let go_on = |this: &mut Self, swallows| if swallows { Ok(Value::None) } else { this.raise(raised.clone()) };
            arrivals.extend(
                swallows.and_then(|swallows| self.choose(swallows, go_on)).ok().map(|value| (value, self.here())),
            );
        }
        self.exits.append(&mut left);
        self.meet(mark, arrivals).map(drop)
    }

    /// Runs the body of a `with` statement. Where `__exit__` may swallow an exception, a `raise` must get that far.
    fn inside_manager(&mut self, manager: &Value<'a>, run: impl FnOnce(&mut Self) -> Eval<()>) -> Eval<()> {
        let may_swallow = match self.special_method(manager, "__exit__") {
            Some(Value::Function(exit)) => match exit.definition {
                Definition::Def(own) => exit.scope.origin.source.body_text(exit.scope.block, own).contains("return"),
                Definition::Lambda(_) => true,
            },
            _ => false,
        };
        if !may_swallow {
            return self.step(run);
        }
        // The manager expects no particular error, so it does not count among the module's own handlers.
        let handlers = self.handlers.len();
        let outer_handlers = self.importer.outer_handlers;
        self.handlers.push(Handler { class: Value::None, guards_import: true });
        self.importer.outer_handlers += usize::from(handlers == outer_handlers);
        let result = self.step(run);
        self.importer.outer_handlers = outer_handlers;
        self.handlers.truncate(handlers);
        result
    }

    /// An unknown context manager may swallow the failure of a load.
    fn exit_unknown(&mut self, run: impl FnOnce(&mut Self) -> Eval<()>) -> Eval<()> {
        let mark = self.mark();
        let result = run(self);
        let is_about_load = |exit: &Exit| matches!(&exit.jump, Jump::Raise(raised, _) if !raised.causes.is_empty());
        if result.is_err() && self.exits.iter().skip(mark.exits).any(is_about_load) {
            self.heap.branches.open(mark.branch);
            return Ok(());
        }
        result
    }

    fn inside(&mut self, items: &'a [WithItem], body: &'a [Stmt], entered: Value<'a>) -> Eval<()> {
        if let Some(target) = items.first().and_then(|item| item.optional_vars.as_deref()) {
            self.assign(target, entered)?;
        }
        self.step(|this| this.with_statement(items.get(1..).unwrap_or_default(), body))
    }

    /// Runs the generator behind `contextmanager`. Where it yields, the rest of the statement runs.
    fn through_generator(&mut self, call: &Value<'a>, items: &'a [WithItem], body: &'a [Stmt]) -> Eval<()> {
        let mark = self.mark();
        let suspended = Suspended { frame: self.frame.clone(), items, body };
        let (result, yields) = self.call_generator(call, Yields::Body(Box::new(suspended)));
        let Yields::Resumed(left, goes_on) = yields else {
            // The generator was not followed as far as its `yield`.
            return result.and_then(|_| self.exit_unknown(|this| this.inside(items, body, Value::Unknown)));
        };
        self.exits.extend(left);
        let end = if goes_on { result.ok() } else { None };
        self.meet(mark, end.map(|value| (value, self.here()))).map(drop)
    }

    /// The `yield` of a context manager.
    pub(super) fn resume(&mut self, suspended: Suspended<'a>, value: Value<'a>) -> Eval<()> {
        let mark = self.mark();
        let (result, _) = self.in_frame(suspended.frame, |this| this.inside(suspended.items, suspended.body, value));
        // A `return` or a `break` lets the generator finish first, and is none of its own.
        let left = self.take_exits(mark, |jump| !matches!(jump, Jump::Raise(..)));
        let arrivals = result.is_ok().then(|| self.here()).into_iter().chain(left.iter().map(|way| way.branch));
        let arrivals: Vec<Arrival> = arrivals.map(|branch| (Value::None, branch)).collect();
        let goes_on = result.is_ok() || left.is_empty();
        self.frame.yields = Yields::Resumed(left, goes_on);
        self.meet(mark, arrivals).map(drop)
    }
}
