//! Iteration, generators and comprehensions.
//!
//! A generator runs nothing when it is made. When something consumes it, the two take turns as they do in Python: the
//! generator's code is followed, and at each `yield` the consumer's code is, in the consumer's own frame. So in
//! `any(try_load(name) for name in names)` no name is tried after the first that loads.

use std::rc::Rc;

use ruff_python_ast::{Comprehension, Expr, StmtFor};

use super::calls::Arguments;
use super::evaluator::{Eval, Evaluator, Frame, Jump, Yields};
use super::heap::{Collection, Items, Kind};
use super::request::Loader;
use super::value::{Function, ListId, Scope, SpaceId, Value};

/// The code of a generator.
pub(super) enum Pending<'a> {
    Call(Rc<Function<'a>>, Arguments<'a>),
    /// A generator expression, with the iterable of its first `for`.
    Expression(Frame<'a>, Clauses<'a>, Value<'a>),
}

/// What is left of a comprehension.
#[derive(Clone, Copy)]
pub(super) struct Clauses<'a> {
    pub generators: &'a [Comprehension],
    /// With a key, each item is a pair for a dictionary.
    pub key: Option<&'a Expr>,
    pub element: &'a Expr,
}

/// What is done with each item.
#[derive(Clone)]
pub(super) enum Action<'a> {
    Loop(&'a StmtFor),
    /// The first of these clauses takes the item, and what the comprehension makes of it goes to the consumer.
    Clause(Clauses<'a>, Rc<Consumer<'a>>),
    Append(ListId),
    Insert(SpaceId),
    /// `any` and `all` return at the first item that has this truth.
    ReturnAt(bool),
    /// `next` returns the first item.
    ReturnFirst,
    /// A generator passes the item on to its own consumer.
    Yield(Rc<Consumer<'a>>),
}

/// An action, and where it stands in the running code.
pub(super) struct Consumer<'a> {
    action: Action<'a>,
    frame: Frame<'a>,
    handlers: usize,
    calls: usize,
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// All the items of an iterable. An iterator is used up.
    pub(super) fn iterate(&mut self, iterable: &Value<'a>) -> Eval<Items<'a>> {
        let iterable = self.iterator_of(iterable)?;
        if iterable.alternatives().iter().all(|one| self.generator(one).is_none()) {
            return Ok(self.take_items(&iterable));
        }
        let list = self.heap.new_collection(Collection::List, Items::exactly([]));
        self.feed(&iterable, Action::Append(list))?;
        Ok(self.heap.list(list).clone())
    }

    fn iterator_of(&mut self, iterable: &Value<'a>) -> Eval<Value<'a>> {
        match iterable {
            Value::Object(_) => self.call_method(iterable, "__iter__", Vec::new()),
            Value::None | Value::Int(_) | Value::Bool(_) => self.fail("TypeError"),
            _ => Ok(iterable.clone()),
        }
    }

    fn generator(&self, value: &Value<'a>) -> Option<(ListId, Rc<Pending<'a>>)> {
        let Value::List(id) = *value else { return None };
        Some((id, self.heap.pending(id)?))
    }

    /// The items of anything but a generator. It is not known afterwards how many an iterator has left.
    fn take_items(&mut self, iterable: &Value<'a>) -> Items<'a> {
        let items = self.heap.items(iterable);
        self.steps += items.values.len() as u64 / 8;
        if let Value::List(id) = *iterable
            && self.heap.collection(id) == Collection::Iterator
        {
            self.heap.change_list(id).is_exact = false;
        }
        items
    }

    /// Code that is not followed may run a generator that it is given.
    pub(super) fn consume_perhaps(&mut self, value: &Value<'a>) {
        if matches!(*value, Value::List(id) if self.heap.collection(id) == Collection::Iterator) {
            self.perhaps(|this| this.iterate(value));
        }
    }

    /// Does something with each item of an iterable.
    pub(super) fn feed(&mut self, iterable: &Value<'a>, action: Action<'a>) -> Eval<()> {
        let iterable = self.iterator_of(iterable)?;
        if let Some((id, pending)) = self.generator(&iterable) {
            return self.step(|this| this.feed_from_generator(id, &pending, action));
        }
        if iterable.alternatives().iter().any(|one| self.generator(one).is_some()) {
            let feed_one = |this: &mut Self, one: &Value<'a>| this.feed(one, action.clone()).map(|()| Value::None);
            return self.step(|this| this.each_alternative(&iterable, feed_one)).map(drop);
        }
        let mut items = self.take_items(&iterable);
        if !items.has_order() && self.note_any_order(&action) {
            items.is_exact = false;
        }
        let length = self.length_of_list(&iterable);
        self.each_item(items, |this, item| this.act(&action, item))?;
        // A loop also meets what its own body adds to the list.
        if self.length_of_list(&iterable) > length {
            self.perhaps(|this| this.act(&action, Value::Unknown));
        }
        Ok(())
    }

    fn length_of_list(&self, value: &Value<'a>) -> usize {
        if let Value::List(id) = *value { self.heap.list(id).values.len() } else { 0 }
    }

    /// Tells an action that its items come in any order. Gives whether it takes only whichever is first.
    fn note_any_order(&mut self, action: &Action<'a>) -> bool {
        let mut action = action;
        let outer = if let Yields::To(consumer) = &self.frame.yields { Some(consumer.clone()) } else { None };
        let mut frame_consumer = outer.as_ref();
        loop {
            let next = match action {
                Action::Clause(_, next) | Action::Yield(next) => next,
                Action::Loop(_) => match frame_consumer {
                    Some(next) => next,
                    None => return false,
                },
                Action::Append(list) => {
                    self.heap.change_list(*list).is_unordered = true;
                    return false;
                }
                Action::ReturnFirst => return true,
                Action::Insert(_) | Action::ReturnAt(_) => return false,
            };
            action = &next.action;
            frame_consumer = if let Yields::To(consumer) = &next.frame.yields { Some(consumer) } else { None };
        }
    }

    fn feed_from_generator(&mut self, id: ListId, pending: &Pending<'a>, action: Action<'a>) -> Eval<()> {
        let is_fresh = self.heap.list(id).is_exact;
        self.heap.change_list(id).is_exact = false;
        if is_fresh {
            return self.run_generator(pending, action);
        }
        // It is not known where the generator stands, so any of its items may still come.
        self.heap.drop_pending(id);
        self.perhaps(|this| this.run_generator(pending, Action::Append(id)));
        self.feed(&Value::List(id), action)
    }

    fn run_generator(&mut self, pending: &Pending<'a>, action: Action<'a>) -> Eval<()> {
        let first_exit = self.exits.len();
        let consumer = self.consumer(action);
        let result = match pending {
            Pending::Call(function, arguments) => {
                let (result, yields) = self.call_function(function, arguments.clone(), Yields::To(consumer.clone()));
                match (result, yields) {
                    // The function was not followed, so it may yield anything.
                    (Ok(unknown), Yields::To(_)) => self.feed(&unknown, Action::Yield(consumer)),
                    (result, _) => result.map(drop),
                }
            }
            Pending::Expression(frame, clauses, iterable) => {
                let yielding = self.consumer(Action::Yield(consumer));
                self.in_frame(frame.clone(), |this| this.feed(iterable, Action::Clause(*clauses, yielding))).0
            }
        };
        for exit in self.exits.iter_mut().skip(first_exit) {
            if let Jump::OfConsumer(jump) = &mut exit.jump {
                exit.jump = std::mem::replace(jump, Jump::Break);
            }
        }
        result
    }

    fn consumer(&self, action: Action<'a>) -> Rc<Consumer<'a>> {
        let frame = self.frame.clone();
        Rc::new(Consumer { action, frame, handlers: self.handlers.len(), calls: self.importer.calls })
    }

    /// A `yield`. The consumer's jumps are marked, so that no loop or handler of the generator takes them up.
    pub(super) fn yield_to(&mut self, consumer: &Consumer<'a>, item: Value<'a>) -> Eval<()> {
        let first_exit = self.exits.len();
        let own_handlers = self.handlers.split_off(consumer.handlers.min(self.handlers.len()));
        let own_calls = std::mem::replace(&mut self.importer.calls, consumer.calls);
        let result = self.in_frame(consumer.frame.clone(), |this| this.act(&consumer.action, item)).0;
        self.importer.calls = own_calls;
        self.handlers.extend(own_handlers);
        for exit in self.exits.iter_mut().skip(first_exit) {
            exit.jump = Jump::OfConsumer(Box::new(std::mem::replace(&mut exit.jump, Jump::Break)));
        }
        result
    }

    fn act(&mut self, action: &Action<'a>, item: Value<'a>) -> Eval<()> {
        self.step(|this| match action {
            Action::Loop(statement) => {
                this.assign(&statement.target, item)?;
                this.round(&statement.body)
            }
            Action::Clause(clauses, output) => this.clause(*clauses, output, item),
            Action::Append(list) => {
                this.heap.change_list(*list).extend(Items::exactly([item]));
                Ok(())
            }
            Action::Insert(dict) => {
                this.insert_pair(*dict, &item);
                Ok(())
            }
            Action::ReturnAt(decisive) => {
                let stop = |this: &mut Self, truth| {
                    if truth == *decisive { this.leave(Jump::Return(Value::Bool(truth))) } else { Ok(Value::None) }
                };
                let truth = this.truth(&item)?;
                this.choose(truth, stop).map(drop)
            }
            Action::ReturnFirst => this.leave(Jump::Return(item)),
            Action::Yield(consumer) => this.yield_to(consumer, item),
        })
    }

    /// Feeds an action that may return. If it does not, `otherwise` gives the result.
    pub(super) fn search(
        &mut self,
        iterable: &Value<'a>,
        action: Action<'a>,
        otherwise: impl FnOnce(&mut Self) -> Eval<Value<'a>>,
    ) -> Eval<Value<'a>> {
        let mark = self.mark();
        let end = self.feed(iterable, action).and_then(|()| otherwise(self));
        self.meet_returns(mark, end)
    }

    fn clause(&mut self, clauses: Clauses<'a>, output: &Rc<Consumer<'a>>, item: Value<'a>) -> Eval<()> {
        let Some((generator, rest)) = clauses.generators.split_first() else { return Ok(()) };
        self.assign(&generator.target, item)?;
        let is_kept = self.test_operands(false, &generator.ifs)?;
        let rest = Clauses { generators: rest, ..clauses };
        let keep = |this: &mut Self, is_kept| if is_kept { this.later_clauses(rest, output) } else { Ok(()) };
        self.choose(is_kept, |this, is_kept| keep(this, is_kept).map(|()| Value::None)).map(drop)
    }

    fn later_clauses(&mut self, clauses: Clauses<'a>, output: &Rc<Consumer<'a>>) -> Eval<()> {
        if let Some(generator) = clauses.generators.first() {
            let iterable = self.expression(&generator.iter)?;
            return self.feed(&iterable, Action::Clause(clauses, output.clone()));
        }
        let key = clauses.key.map(|key| self.expression(key)).transpose()?;
        let element = self.expression(clauses.element)?;
        let item = match key {
            Some(key) => Value::tuple([key, element]),
            None => element,
        };
        self.act(&output.action, item)
    }

    /// Runs a list, set or dictionary comprehension.
    pub(super) fn comprehension(&mut self, clauses: Clauses<'a>, action: Action<'a>) -> Eval<()> {
        let (frame, iterable) = self.begin_comprehension(clauses)?;
        let output = self.consumer(action);
        self.in_frame(frame, |this| this.feed(&iterable, Action::Clause(clauses, output))).0
    }

    pub(super) fn generator_expression(&mut self, clauses: Clauses<'a>) -> Eval<Value<'a>> {
        let (frame, iterable) = self.begin_comprehension(clauses)?;
        Ok(self.heap.new_generator(Pending::Expression(frame, clauses, iterable)))
    }

    /// Python evaluates the first iterable at once, in the scope around the comprehension.
    fn begin_comprehension(&mut self, clauses: Clauses<'a>) -> Eval<(Frame<'a>, Value<'a>)> {
        let iterable = clauses.generators.first().map(|first| self.expression(&first.iter)).transpose()?;
        let space = self.heap.new_space(Kind::Plain);
        let frame = self.inner_frame(Scope { is_comprehension: true, ..self.frame.scope.inner(space) });
        Ok((frame, iterable.unwrap_or_default()))
    }
}
