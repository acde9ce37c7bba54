//! One short method for each kind of statement.

use std::rc::Rc;

use ruff_python_ast::{self as ast, ElifElseClause, Expr, Stmt};
use ruff_text_size::Ranged;

use super::evaluator::{Arrival, Eval, Evaluator, Mark};
use super::frame::{Frame, Jump, Raised, Sink};
use super::heap::Collection;
use super::items::Items;
use super::request::Loader;
use super::value::{Scope, SpaceId, Value};

impl<'a, L: Loader> Evaluator<'a, L> {
    /// The top level of a module, where each statement has a budget of its own.
    pub(super) fn module_body(&mut self, statements: &'a [Stmt]) -> Eval<()> {
        let mut before = self.misses.len();
        for statement in statements {
            self.frame.first_miss = std::mem::replace(&mut before, self.misses.len());
            self.begin_statement();
            self.importer.top_statement = Some((self.frame.scope.clone(), statement.range()));
            self.statement(statement)?;
        }
        Ok(())
    }

    pub(super) fn block(&mut self, statements: &'a [Stmt]) -> Eval<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    pub(super) fn statement(&mut self, statement: &'a Stmt) -> Eval<()> {
        if self.is_skimming() && self.skim(statement) {
            return Ok(());
        }
        if self.frame.is_shown {
            self.importer.site = Some((self.frame.scope.clone(), statement.range()));
        }
        self.step(|this| this.dispatch(statement))
    }

    fn dispatch(&mut self, statement: &'a Stmt) -> Eval<()> {
        match statement {
            Stmt::Expr(statement) => self.expression(&statement.value).map(drop),
            Stmt::Assign(statement) => {
                let value = self.expression(&statement.value)?;
                statement.targets.iter().try_for_each(|target| self.assign(target, value.clone()))
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                let value = self.expression(value)?;
                self.assign(target, value)
            }
            Stmt::AugAssign(statement) => self.augmented(statement),
            Stmt::Delete(statement) => statement.targets.iter().try_for_each(|target| self.delete(target)),
            Stmt::FunctionDef(definition) => self.define_function(definition),
            Stmt::ClassDef(definition) => self.define_class(definition),
            Stmt::Import(statement) => self.import_statement(statement),
            Stmt::ImportFrom(statement) => self.import_from(statement),
            Stmt::If(statement) => {
                let mark = self.mark();
                let result = self.conditional(Some(&statement.test), &statement.body, &statement.elif_else_clauses);
                if result.is_err() && self.here() != mark.branch {
                    self.blame_all_ways(mark);
                }
                result
            }
            Stmt::Match(statement) => {
                let subject = self.expression(&statement.subject)?;
                self.cases(&subject, &statement.cases)
            }
            Stmt::For(statement) => self.for_loop(statement),
            Stmt::While(statement) => self.while_loop(statement),
            Stmt::Try(statement) => self.try_statement(statement),
            Stmt::With(statement) => self.with_statement(&statement.items, &statement.body),
            Stmt::Raise(statement) => self.raise_statement(statement),
            Stmt::Assert(statement) => self.assertion(&statement.test),
            Stmt::Return(statement) => {
                let value = statement.value.as_ref().map_or(Ok(Value::None), |value| self.expression(value))?;
                self.leave(Jump::Return(value))
            }
            Stmt::Break(_) => self.leave(Jump::Break),
            Stmt::Continue(_) => self.leave(Jump::Continue),
            Stmt::Global(statement) => {
                let globals = self.frame.scope.globals();
                self.frame.declared.extend(statement.names.iter().map(|name| (name.as_str(), globals)));
                Ok(())
            }
            Stmt::Nonlocal(statement) => {
                for name in &statement.names {
                    let mut outer = self.frame.scope.chain().skip(1).map(|scope| scope.space);
                    let space = outer.find(|&space| self.heap.get(space, name).value().is_some());
                    let space = space.or(self.frame.scope.chain().nth(1).map(|scope| scope.space));
                    drop(outer);
                    self.frame.declared.extend(space.map(|space| (name.as_str(), space)));
                }
                Ok(())
            }
            Stmt::IpyEscapeCommand(command) => self.magic(&command.value),
            Stmt::AnnAssign(_) | Stmt::TypeAlias(_) | Stmt::Pass(_) => Ok(()),
        }
    }

    pub(super) fn bind(&mut self, name: &'a str, value: Value<'a>) {
        self.heap.set(self.space_for(name), name, value);
    }

    pub(super) fn space_for(&self, name: &str) -> SpaceId {
        self.frame
            .declared
            .iter()
            .find(|(declared, _)| *declared == name)
            .map_or(self.frame.scope.space, |found| found.1)
    }

    pub(super) fn assign(&mut self, target: &'a Expr, value: Value<'a>) -> Eval<()> {
        match target {
            Expr::Name(name) => self.bind(&name.id, value),
            Expr::Attribute(target) => {
                let object = self.expression(&target.value)?;
                self.assign_attribute(&object, target.attr.as_str().into(), value)?;
            }
            Expr::Subscript(target) => self.assign_subscript(target, Some(value))?,
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                let values = self.unpack(elts, &value)?;
                elts.iter().zip(values).try_for_each(|(target, value)| self.step(|this| this.assign(target, value)))?;
            }
            Expr::Starred(starred) => self.step(|this| this.assign(&starred.value, value))?,
            _ => {}
        }
        Ok(())
    }

    /// One value for each target.
    fn unpack(&mut self, targets: &[Expr], value: &Value<'a>) -> Eval<Vec<Value<'a>>> {
        let Some(mut values) = self.iterate(value)?.exact() else {
            self.may_fail(Some("ValueError"));
            return Ok(vec![Value::derived([value]); targets.len()]);
        };
        let starred = targets.iter().position(Expr::is_starred_expr);
        if let Some((at, extra)) = starred.zip((values.len() + 1).checked_sub(targets.len())) {
            let rest = self.heap.new_list(Items::exactly(values.drain(at..at + extra)));
            values.insert(at, rest);
        }
        if values.len() != targets.len() {
            return Ok(vec![self.fail("ValueError")?; targets.len()]);
        }
        Ok(values)
    }

    fn augmented(&mut self, statement: &'a ast::StmtAugAssign) -> Eval<()> {
        let left = self.expression(&statement.target)?;
        let right = self.expression(&statement.value)?;
        let value = self.each_alternative(&left, |this, left| this.in_place(statement.op, left, &right))?;
        self.assign(&statement.target, value)
    }

    /// `left += right` and its kin, which change a list, a set or a dictionary for all who hold it.
    fn in_place(&mut self, operator: ast::Operator, left: &Value<'a>, right: &Value<'a>) -> Eval<Value<'a>> {
        match *left {
            Value::List(list) if operator == ast::Operator::Add && self.heap.collection(list) == Collection::List => {
                let items = self.iterate(right)?;
                self.heap.change_list(list).extend(items);
            }
            Value::List(list) if matches!(self.heap.collection(list), Collection::List | Collection::Set) => {
                let result = self.binary(operator, left, right)?;
                self.replace_items(list, self.heap.items(&result));
            }
            Value::Dict(dict) if operator == ast::Operator::BitOr => self.update(dict, right)?,
            Value::Object(_) if self.heap.path_text(left).is_none() => {
                self.expose(left);
                return Ok(Value::Unknown);
            }
            _ => return self.binary(operator, left, right),
        }
        Ok(left.clone())
    }

    fn delete(&mut self, target: &'a Expr) -> Eval<()> {
        match target {
            Expr::Name(name) => self.heap.remove(self.space_for(&name.id), &name.id),
            Expr::Attribute(target) => {
                if let Value::Object(object) = self.expression(&target.value)? {
                    self.heap.remove(object, &target.attr);
                }
            }
            Expr::Subscript(target) => self.assign_subscript(target, None)?,
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                elts.iter().try_for_each(|target| self.step(|this| this.delete(target)))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A frame for a class body or a comprehension.
    pub(super) fn inner_frame(&self, scope: impl Into<Rc<Scope<'a>>>) -> Frame<'a> {
        let Frame { first_miss, reason, is_shown, .. } = self.frame;
        Frame { first_miss, reason, is_shown, receiver: self.frame.receiver.clone(), ..Frame::of(scope) }
    }

    fn conditional(&mut self, test: Option<&'a Expr>, body: &'a [Stmt], rest: &'a [ElifElseClause]) -> Eval<()> {
        let Some(test) = test else { return self.block(body) };
        let (truth, reason) = self.test_with_reason(test)?;
        let outer_reason = std::mem::replace(&mut self.frame.reason, reason);
        let follow = |this: &mut Self, truth| match rest.split_first() {
            _ if truth => this.block(body),
            Some((next, rest)) => this.step(|this| this.conditional(next.test.as_ref(), &next.body, rest)),
            None => Ok(()),
        };
        let result = self.choose(truth, |this, truth| follow(this, truth).map(|()| Value::None));
        self.frame.reason = outer_reason;
        result.map(drop)
    }

    fn assertion(&mut self, test: &'a Expr) -> Eval<()> {
        let (holds, reason) = self.test_with_reason(test)?;
        let outer_reason = std::mem::replace(&mut self.frame.reason, reason);
        let causes = if holds == Some(false) { self.recent_misses() } else { Vec::new() };
        self.frame.reason = outer_reason;
        match holds {
            Some(false) if causes.is_empty() => self.fail("AssertionError").map(drop),
            Some(false) => {
                let exception = self.exception("AssertionError", Value::Unknown);
                self.raise(Raised { exception, causes })
            }
            None => {
                self.may_fail(Some("AssertionError"));
                Ok(())
            }
            Some(true) => Ok(()),
        }
    }

    fn for_loop(&mut self, statement: &'a ast::StmtFor) -> Eval<()> {
        let iterable = self.expression(&statement.iter)?;
        let mark = self.mark();
        let end = self.feed(&iterable, Sink::Loop(statement));
        if self.is_statement_spent() {
            self.forget_assigned(&statement.body);
        }
        self.after_loop(mark, end, &statement.orelse)
    }

    /// Runs code for each item. What is not known of the items is one more that may be there.
    pub(super) fn each_item(
        &mut self,
        items: Items<'a>,
        mut run: impl FnMut(&mut Self, Value<'a>) -> Eval<()>,
    ) -> Eval<()> {
        let mut has_more = !items.is_exact;
        for item in items.values {
            if self.is_statement_spent() {
                has_more = true;
                break;
            } else if items.is_exact {
                run(self, item)?;
            } else {
                self.perhaps(|this| run(this, item));
            }
        }
        if has_more {
            self.perhaps(|this| run(this, Value::Unknown));
        }
        Ok(())
    }

    fn while_loop(&mut self, statement: &'a ast::StmtWhile) -> Eval<()> {
        let mark = self.mark();
        let end = self.rounds(statement);
        self.after_loop(mark, end, &statement.orelse)
    }

    /// Follows a loop for as long as its test is known, and then once more for all the rounds that may come.
    fn rounds(&mut self, statement: &'a ast::StmtWhile) -> Eval<()> {
        loop {
            let start = self.here();
            match self.test(&statement.test)? {
                Some(false) => return Ok(()),
                Some(true) if !self.is_statement_spent() => self.round(&statement.body)?,
                _ => break,
            }
            // Once a round may have been the last, further ones tell nothing new.
            if self.here() != start {
                break;
            }
        }
        self.forget_assigned(&statement.body);
        self.perhaps(|this| this.round(&statement.body));
        Ok(())
    }

    pub(super) fn round(&mut self, body: &'a [Stmt]) -> Eval<()> {
        let mark = self.mark();
        let end = self.block(body);
        self.meet_jumps(mark, end, |jump| matches!(jump, Jump::Continue))
    }

    fn after_loop(&mut self, mark: Mark, end: Eval<()>, orelse: &'a [Stmt]) -> Eval<()> {
        // A `break` in the `else` clause belongs to an outer loop.
        let breaks = self.take_exits(mark, |jump| matches!(jump, Jump::Break));
        let end = end.and_then(|()| self.block(orelse)).ok().map(|()| self.here());
        let arrivals = end.into_iter().chain(breaks.into_iter().map(|way| way.branch));
        self.meet(mark, arrivals.map(|branch| (Value::None, branch))).map(drop)
    }

    fn meet_jumps(&mut self, mark: Mark, end: Eval<()>, wanted: fn(&Jump) -> bool) -> Eval<()> {
        let end: Option<Arrival> = end.ok().map(|()| (Value::None, self.here()));
        let jumps = self.take_exits(mark, wanted).into_iter().map(|way| (Value::None, way.branch));
        self.meet(mark, end.into_iter().chain(jumps)).map(drop)
    }
}
