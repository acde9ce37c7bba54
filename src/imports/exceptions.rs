//! Raising and catching: `raise` and `try`.
//!
//! An exception is a way that leaves: it is pushed on the evaluator's exits, and a `try` around it takes it up. Each exception
//! remembers the failed loads that it is about, so the loads of one that leaves the import are known to be fatal.

use ruff_python_ast::{ExceptHandler, Expr, Stmt, StmtRaise, StmtTry};

use super::evaluator::{Arrival, Eval, Evaluator, Halt, Handler, Mark};
use super::frame::{Exit, InHand, Jump, Raised};
use super::heap::SpaceKind;
use super::request::Loader;
use super::value::{Value, any};

impl<'a, L: Loader> Evaluator<'a, L> {
    /// An instance of a built-in exception.
    pub(super) fn exception(&mut self, class: &str, message: Value<'a>) -> Value<'a> {
        let Some(Value::Object(class)) = self.heap.get(self.builtins, class).value() else { return Value::Unknown };
        let instance = self.heap.new_space(SpaceKind::Instance(class));
        self.heap.space_mut(instance).is_open = true;
        let arguments = if message.is_unknown() { Value::Unknown } else { Value::tuple([message.clone()]) };
        self.heap.set(instance, "args", arguments);
        self.heap.set(instance, "msg", message);
        Value::Object(instance)
    }

    /// Raises an exception. One that no handler can catch, and that is about no load, only ends the way.
    pub(super) fn raise<T>(&mut self, raised: Raised<'a>) -> Eval<T> {
        let is_caught = self.may_catch(&raised.exception, 0);
        if is_caught || !raised.causes.is_empty() { self.leave(Jump::Raise(raised, is_caught)) } else { Err(Halt) }
    }

    /// An error of Python's own, such as a missing attribute. It may only seem so for want of code that was not
    /// followed, so it is raised only where a handler of this module expects it. Elsewhere the value is unknown.
    pub(super) fn fail(&mut self, class: &str) -> Eval<Value<'a>> {
        if self.handlers.len() == self.importer.outer_handlers {
            return Ok(Value::Unknown);
        }
        let exception = self.exception(class, Value::Unknown);
        if !self.may_catch(&exception, self.importer.outer_handlers) {
            return Ok(Value::Unknown);
        }
        self.raise(Raised { exception, causes: Vec::new() })
    }

    /// Like [`Self::fail`], for the use of a library that is not there, as in `None.function`. If a load has just failed, the
    /// error is real, and is raised wherever it stands.
    pub(super) fn fail_for_want(&mut self, class: &str) -> Eval<Value<'a>> {
        let causes = self.recent_misses();
        if causes.is_empty() {
            return self.fail(class);
        }
        let exception = self.exception(class, Value::Unknown);
        self.raise(Raised { exception, causes })
    }

    /// Opens a way on which something unknown raises, if a handler of this module may be waiting for that. Without `class`,
    /// the exception may be any.
    pub(super) fn may_fail(&mut self, class: Option<&str>) {
        let own = &self.handlers[self.importer.outer_handlers.min(self.handlers.len())..];
        let is_pending = |exit: &Exit| matches!(&exit.jump, Jump::Raise(raised, _) if raised.exception.is_unknown());
        let is_expected = !own.is_empty() && !self.exits.last().is_some_and(is_pending);
        match class {
            Some(class) if is_expected => self.perhaps(|this| this.fail(class)),
            None if is_expected && !own.iter().all(|handler| handler.guards_import) => {
                self.perhaps(|this| this.leave::<()>(Jump::Raise(Raised::default(), true)))
            }
            _ => {}
        }
    }

    /// Whether a handler, from the given one on, may catch an exception.
    pub(super) fn may_catch(&self, exception: &Value<'a>, first: usize) -> bool {
        any(self.handlers.iter().skip(first).map(|handler| self.catches(handler, exception))) != Some(false)
    }

    fn catches(&self, handler: &Handler<'a>, exception: &Value<'a>) -> Option<bool> {
        match handler.class {
            Value::None => Some(true),
            _ => self.heap.is_instance(exception, &handler.class),
        }
    }

    pub(super) fn raise_statement(&mut self, statement: &'a StmtRaise) -> Eval<()> {
        let in_hand = self.handling.get(self.importer.outer_handling..).and_then(<[_]>::last).cloned();
        let causes = in_hand.as_ref().map_or_else(|| self.recent_misses(), |in_hand| self.causes_in_handler(in_hand));
        let Some(operand) = &statement.exc else {
            return self.raise(in_hand.map_or_else(Raised::default, |in_hand| Raised { causes, ..in_hand.raised }));
        };
        if causes.is_empty() && self.handlers.is_empty() {
            self.note_sure_raise();
            return Err(Halt);
        }
        let exception = match self.expression(operand)? {
            class @ Value::Object(id) if self.heap.class(id).is_some() => self.call_with(&class, Vec::new())?,
            other => other,
        };
        self.raise(Raised { exception, causes })
    }

    pub(super) fn try_statement(&mut self, statement: &'a StmtTry) -> Eval<()> {
        let mark = self.mark();
        let result = self.try_and_handle(statement);
        if statement.finalbody.is_empty() {
            return result;
        }
        // Every way passes through `finally`, so it is followed once, as surely as the `try` itself.
        let end = self.here();
        let ways = self.take_exits(mark, |_| true);
        if result.is_err() || !ways.is_empty() {
            self.heap.branches.here = mark.branch;
        }
        self.block(&statement.finalbody)?;
        if !ways.is_empty() {
            self.heap.branches.here = end;
        }
        self.exits.extend(ways);
        result
    }

    fn try_and_handle(&mut self, statement: &'a StmtTry) -> Eval<()> {
        let has_import = statement.body.iter().any(|inner| matches!(inner, Stmt::Import(_) | Stmt::ImportFrom(_)));
        let mut handlers = Vec::new();
        for ExceptHandler::ExceptHandler(handler) in &statement.handlers {
            let class = handler.type_.as_ref().map_or(Ok(Value::None), |class| self.unguarded(class))?;
            let is_for_imports = |name: &Expr| {
                name.as_name_expr().is_some_and(|name| matches!(&*name.id, "ImportError" | "ModuleNotFoundError"))
            };
            handlers.push(Handler {
                class,
                guards_import: has_import && handler.type_.as_deref().is_some_and(is_for_imports),
            });
        }
        let mark = self.mark();
        let (result, caught) = self.guarded(&handlers, |this| this.block(&statement.body));
        let mut arrivals: Vec<Arrival> = Vec::new();
        if result.and_then(|()| self.block(&statement.orelse)).is_ok() {
            arrivals.push((Value::None, self.here()));
        }
        for (ExceptHandler::ExceptHandler(handler), ways) in statement.handlers.iter().zip(caught) {
            let Some(raised) = self.take_up(mark, ways) else { continue };
            if let Some(name) = &handler.name {
                self.bind(name.as_str(), raised.exception.clone());
            }
            self.handling.push(InHand { raised, first_miss: self.misses.len() });
            arrivals.extend(self.block(&handler.body).ok().map(|()| (Value::None, self.here())));
            self.handling.pop();
        }
        self.meet(mark, arrivals).map(drop)
    }

    /// Python evaluates a handler's class only when it is needed, so doing so earlier must not raise.
    fn unguarded(&mut self, class: &'a Expr) -> Eval<Value<'a>> {
        let outer = std::mem::replace(&mut self.importer.outer_handlers, self.handlers.len());
        let value = self.expression(class);
        self.importer.outer_handlers = outer;
        value
    }

    /// Runs code under handlers, and gives each the ways that come to it. Other exceptions go on outwards.
    fn guarded<T>(
        &mut self,
        handlers: &[Handler<'a>],
        run: impl FnOnce(&mut Self) -> Eval<T>,
    ) -> (Eval<T>, Vec<Vec<Exit<'a>>>) {
        let mark = self.mark();
        let outer = self.handlers.len();
        self.handlers.extend_from_slice(handlers);
        let result = run(self);
        self.handlers.truncate(outer);
        let end = self.here();
        let mut caught = vec![Vec::new(); handlers.len()];
        'ways: for way in self.take_exits(mark, |jump| matches!(jump, Jump::Raise(..))) {
            let Jump::Raise(raised, _) = &way.jump else { continue };
            let mut branch = way.branch;
            for (handler, ways) in handlers.iter().zip(&mut caught) {
                match self.catches(handler, &raised.exception) {
                    Some(true) => {
                        ways.push(Exit { branch, ..way });
                        continue 'ways;
                    }
                    None if raised.exception.is_unknown() && raised.causes.is_empty() && handler.guards_import => {}
                    None => {
                        ways.push(Exit { branch: self.heap.branches.open(way.branch), ..way.clone() });
                        branch = self.heap.branches.open(way.branch);
                    }
                    Some(false) => {}
                }
            }
            let is_imagined = raised.exception.is_unknown() && raised.causes.is_empty();
            if !is_imagined || outer > self.importer.outer_handlers {
                self.heap.branches.here = branch;
                let _ = self.raise::<()>(raised.clone());
            }
        }
        self.heap.branches.here = end;
        (result, caught)
    }

    /// Begins a handler: moves to the branch in which the ways that it catches meet, and gives their exception.
    pub(super) fn take_up(&mut self, mark: Mark, ways: Vec<Exit<'a>>) -> Option<Raised<'a>> {
        match &ways[..] {
            [] => return None,
            [only] => self.heap.branches.here = only.branch,
            _ => drop(self.heap.branches.open(mark.branch)),
        }
        let all =
            ways.into_iter().filter_map(|way| if let Jump::Raise(raised, _) = way.jump { Some(raised) } else { None });
        all.reduce(|a, b| Raised { exception: a.exception.or(&b.exception), causes: [a.causes, b.causes].concat() })
    }

    /// Runs code for which one class of exception only means that there is no answer.
    pub(super) fn unless_raised(
        &mut self,
        class: &str,
        default: Value<'a>,
        run: impl FnOnce(&mut Self) -> Eval<Value<'a>>,
    ) -> Eval<Value<'a>> {
        let class = self.heap.get(self.builtins, class).or(Value::Unknown);
        self.swallowing(class, default, run)
    }

    /// Runs code under a handler for `class` that only gives `default`.
    pub(super) fn swallowing(
        &mut self,
        class: Value<'a>,
        default: Value<'a>,
        run: impl FnOnce(&mut Self) -> Eval<Value<'a>>,
    ) -> Eval<Value<'a>> {
        let mark = self.mark();
        let (result, caught) = self.guarded(&[Handler { class, guards_import: false }], run);
        let swallowed = caught.into_iter().flatten().map(|way| (default.clone(), way.branch));
        self.meet(mark, result.ok().map(|value| (value, self.here())).into_iter().chain(swallowed))
    }
}
