//! Iteration, generators and comprehensions.
//!
//! A generator runs nothing when it is made. When something consumes it, the two take turns as they do in Python: the
//! generator's code is followed, and at each `yield` the consumer's code is, in the consumer's own frame. So in
//! `any(try_load(name) for name in names)` no name is tried after the first that loads.

use std::rc::Rc;

use super::evaluator::{Eval, Evaluator};
use super::frame::{Clauses, Consumer, Frame, Jump, Pending, Sink, Yields};
use super::heap::{Collection, SpaceKind};
use super::items::Items;
use super::request::Loader;
use super::value::{ListId, Scope, Value};

impl<'a, L: Loader> Evaluator<'a, L> {
    /// All the items of an iterable. An iterator is used up.
    pub(super) fn iterate(&mut self, iterable: &Value<'a>) -> Eval<Items<'a>> {
        let iterable = self.iterator_of(iterable)?;
        if iterable.alternatives().iter().all(|one| self.generator(one).is_none()) {
            return Ok(self.take_items(&iterable));
        }
        let list = self.heap.new_collection(Collection::List, Items::exactly([]));
        self.feed(&iterable, Sink::Append(list))?;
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
    pub(super) fn feed(&mut self, iterable: &Value<'a>, sink: Sink<'a>) -> Eval<()> {
        let iterable = self.iterator_of(iterable)?;
        if let Some((id, pending)) = self.generator(&iterable) {
            return self.step(|this| this.feed_from_generator(id, &pending, sink));
        }
        if iterable.alternatives().iter().any(|one| self.generator(one).is_some()) {
            let feed_one = |this: &mut Self, one: &Value<'a>| this.feed(one, sink.clone()).map(|()| Value::None);
            return self.step(|this| this.each_alternative(&iterable, feed_one)).map(drop);
        }
        let mut items = self.take_items(&iterable);
        if !items.has_order() && self.note_any_order(&sink) {
            items.is_exact = false;
        }
        let length = self.length_of_list(&iterable);
        self.each_item(items, |this, item| this.act(&sink, item))?;
        // A loop also meets what its own body adds to the list.
        if self.length_of_list(&iterable) > length {
            self.perhaps(|this| this.act(&sink, Value::Unknown));
        }
        Ok(())
    }

    fn length_of_list(&self, value: &Value<'a>) -> usize {
        if let Value::List(id) = *value { self.heap.list(id).values.len() } else { 0 }
    }

    /// Tells a sink that its items come in any order. Gives whether it takes only whichever is first.
    fn note_any_order(&mut self, sink: &Sink<'a>) -> bool {
        let mut sink = sink;
        let outer = if let Yields::To(consumer) = &self.frame.yields { Some(consumer.clone()) } else { None };
        let mut frame_consumer = outer.as_ref();
        loop {
            let next = match sink {
                Sink::Clause(_, next) | Sink::Yield(next) => next,
                Sink::Loop(_) => match frame_consumer {
                    Some(next) => next,
                    None => return false,
                },
                Sink::Append(list) => {
                    self.heap.change_list(*list).is_unordered = true;
                    return false;
                }
                Sink::ReturnFirst => return true,
                Sink::Insert(_) | Sink::ReturnAt(_) => return false,
            };
            sink = &next.sink;
            frame_consumer = if let Yields::To(consumer) = &next.frame.yields { Some(consumer) } else { None };
        }
    }

    fn feed_from_generator(&mut self, id: ListId, pending: &Pending<'a>, sink: Sink<'a>) -> Eval<()> {
        let is_fresh = self.heap.list(id).is_exact;
        self.heap.change_list(id).is_exact = false;
        if is_fresh {
            return self.run_generator(pending, sink);
        }
        // It is not known where the generator stands, so any of its items may still come.
        self.heap.drop_pending(id);
        self.perhaps(|this| this.run_generator(pending, Sink::Append(id)));
        self.feed(&Value::List(id), sink)
    }

    fn run_generator(&mut self, pending: &Pending<'a>, sink: Sink<'a>) -> Eval<()> {
        let first_exit = self.exits.len();
        let consumer = self.consumer(sink);
        let result = match pending {
            Pending::Call(function, arguments) => {
                let (result, yields) = self.call_function(function, arguments.clone(), Yields::To(consumer.clone()));
                match (result, yields) {
                    // The function was not followed, so it may yield anything.
                    (Ok(unknown), Yields::To(_)) => self.feed(&unknown, Sink::Yield(consumer)),
                    (result, _) => result.map(drop),
                }
            }
            Pending::Expression(frame, clauses, iterable) => {
                let yielding = self.consumer(Sink::Yield(consumer));
                self.in_frame(frame.clone(), |this| this.feed(iterable, Sink::Clause(*clauses, yielding))).0
            }
        };
        for exit in self.exits.iter_mut().skip(first_exit) {
            if let Jump::OfConsumer(jump) = &mut exit.jump {
                exit.jump = std::mem::replace(jump, Jump::Break);
            }
        }
        result
    }

    fn consumer(&self, sink: Sink<'a>) -> Rc<Consumer<'a>> {
        let frame = self.frame.clone();
        Rc::new(Consumer { sink, frame, handlers: self.handlers.len(), calls: self.importer.calls })
    }

    /// A `yield`. The consumer's jumps are marked, so that no loop or handler of the generator takes them up.
    pub(super) fn yield_to(&mut self, consumer: &Consumer<'a>, item: Value<'a>) -> Eval<()> {
        let first_exit = self.exits.len();
        let own_handlers = self.handlers.split_off(consumer.handlers.min(self.handlers.len()));
        let own_calls = std::mem::replace(&mut self.importer.calls, consumer.calls);
        let result = self.in_frame(consumer.frame.clone(), |this| this.act(&consumer.sink, item)).0;
        self.importer.calls = own_calls;
        self.handlers.extend(own_handlers);
        for exit in self.exits.iter_mut().skip(first_exit) {
            exit.jump = Jump::OfConsumer(Box::new(std::mem::replace(&mut exit.jump, Jump::Break)));
        }
        result
    }

    fn act(&mut self, sink: &Sink<'a>, item: Value<'a>) -> Eval<()> {
        self.step(|this| match sink {
            Sink::Loop(statement) => {
                this.assign(&statement.target, item)?;
                this.round(&statement.body)
            }
            Sink::Clause(clauses, output) => this.clause(*clauses, output, item),
            Sink::Append(list) => {
                this.heap.change_list(*list).extend(Items::exactly([item]));
                Ok(())
            }
            Sink::Insert(dict) => {
                this.insert_pair(*dict, &item);
                Ok(())
            }
            Sink::ReturnAt(decisive) => {
                let stop = |this: &mut Self, truth| {
                    if truth == *decisive { this.leave(Jump::Return(Value::Bool(truth))) } else { Ok(Value::None) }
                };
                let truth = this.truth(&item)?;
                this.choose(truth, stop).map(drop)
            }
            Sink::ReturnFirst => this.leave(Jump::Return(item)),
            Sink::Yield(consumer) => this.yield_to(consumer, item),
        })
    }

    /// Feeds a sink that may return. If it does not, `otherwise` gives the result.
    pub(super) fn search(
        &mut self,
        iterable: &Value<'a>,
        sink: Sink<'a>,
        otherwise: impl FnOnce(&mut Self) -> Eval<Value<'a>>,
    ) -> Eval<Value<'a>> {
        let mark = self.mark();
        let end = self.feed(iterable, sink).and_then(|()| otherwise(self));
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
            return self.feed(&iterable, Sink::Clause(clauses, output.clone()));
        }
        let key = clauses.key.map(|key| self.expression(key)).transpose()?;
        let element = self.expression(clauses.element)?;
        let item = match key {
            Some(key) => Value::tuple([key, element]),
            None => element,
        };
        self.act(&output.sink, item)
    }

    /// Runs a list, set or dictionary comprehension.
    pub(super) fn comprehension(&mut self, clauses: Clauses<'a>, sink: Sink<'a>) -> Eval<()> {
        let (frame, iterable) = self.begin_comprehension(clauses)?;
        let output = self.consumer(sink);
        self.in_frame(frame, |this| this.feed(&iterable, Sink::Clause(clauses, output))).0
    }

    pub(super) fn generator_expression(&mut self, clauses: Clauses<'a>) -> Eval<Value<'a>> {
        let (frame, iterable) = self.begin_comprehension(clauses)?;
        Ok(self.heap.new_generator(Pending::Expression(frame, clauses, iterable)))
    }

    /// Python evaluates the first iterable at once, in the scope around the comprehension.
    fn begin_comprehension(&mut self, clauses: Clauses<'a>) -> Eval<(Frame<'a>, Value<'a>)> {
        let iterable = clauses.generators.first().map(|first| self.expression(&first.iter)).transpose()?;
        let space = self.heap.new_space(SpaceKind::Plain);
        let frame = self.inner_frame(Scope { is_comprehension: true, ..self.frame.scope.inner(space) });
        Ok((frame, iterable.unwrap_or_default()))
    }
}
