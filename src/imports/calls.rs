//! Calls of functions, methods and classes.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Expr, Parameters, Stmt, helpers};

use super::definitions::is_constant;
use super::evaluator::{Eval, Evaluator};
use super::frame::{Arguments, Frame, Pending, Yields};
use super::items::Items;
use super::request::Loader;
use super::value::{Definition, Descriptor, Function, OriginKind, Scope, Value};
use crate::text;

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn call_expression(&mut self, call: &'a ast::ExprCall) -> Eval<Value<'a>> {
        let callee = self.expression(&call.func)?;
        let arguments = self.arguments(&call.arguments)?;
        self.call(&callee, arguments)
    }

    pub(super) fn arguments(&mut self, written: &'a ast::Arguments) -> Eval<Arguments<'a>> {
        let items = self.elements(&written.args)?;
        let has_unknown = !items.has_places();
        let mut arguments = Arguments { has_unknown, positional: items.values, keywords: Vec::new() };
        if let Some(starred) = written.args.iter().position(Expr::is_starred_expr)
            && has_unknown
        {
            arguments.positional.truncate(starred);
        }
        for keyword in &written.keywords {
            let value = self.expression(&keyword.value)?;
            match &keyword.arg {
                Some(name) => arguments.keywords.push((name.as_str().into(), value)),
                None => self.spread(&value, &mut arguments),
            }
        }
        Ok(arguments)
    }

    /// `**keywords`.
    fn spread(&mut self, keywords: &Value<'a>, arguments: &mut Arguments<'a>) {
        let Value::Dict(id) = *keywords else { return arguments.has_unknown = true };
        arguments.has_unknown |= self.heap.space(id).is_open;
        for (name, found) in self.heap.entries(id) {
            self.steps += 1;
            arguments.keywords.push((name.clone(), found.or(Value::Unknown)));
        }
    }

    pub(super) fn call_with(&mut self, callee: &Value<'a>, positional: Vec<Value<'a>>) -> Eval<Value<'a>> {
        self.call(callee, Arguments::of(positional))
    }

    pub(super) fn call(&mut self, callee: &Value<'a>, mut arguments: Arguments<'a>) -> Eval<Value<'a>> {
        self.step(|this| match callee {
            Value::OneOf(callees) => this.each_way(callees.iter(), |this, callee| this.call(callee, arguments.clone())),
            Value::Builtin(name) => this.builtin(name, &arguments),
            Value::Function(function) => match this.stand_in_for(function) {
                Some(model) => this.call(&model, arguments),
                None => this.call_function(function, arguments, Yields::Nothing).0,
            },
            Value::Method(method) => match &**method {
                (Value::Builtin("method"), Value::Tuple(parts)) => this.builtin_method(parts, &arguments),
                (callable, receiver) => {
                    arguments.positional.insert(0, receiver.clone());
                    this.call(callable, arguments)
                }
            },
            Value::Descriptor(descriptor) => match &**descriptor {
                Descriptor::StaticMethod(function) | Descriptor::ClassMethod(function) => {
                    this.call(function, arguments)
                }
                Descriptor::Property { getter, .. } => this.call(getter, arguments),
            },
            Value::Object(id) if this.heap.class(*id).is_some() => this.instantiate(*id, arguments),
            Value::Object(_) => {
                let method = this.bound_special_method(callee, "__call__")?;
                this.call(&method.unwrap_or_default(), arguments)
            }
            Value::Named(name) => this.call_named(name, arguments),
            Value::Derived(sources) => Ok(this.call_derived(sources, &arguments)),
            Value::None => this.fail("TypeError"),
            _ => Ok(this.not_followed(&arguments)),
        })
    }

    /// Calls a method of a built-in type, given as its receiver and its name.
    fn builtin_method(&mut self, parts: &[Value<'a>], arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let [receiver, Value::Str(name)] = parts else { return Ok(Value::Unknown) };
        match receiver {
            Value::Str(text) => self.string_method(text, name, arguments),
            Value::Bytes(text) => self.bytes_method(text, name, arguments),
            Value::List(list) => self.list_method(*list, name, arguments),
            Value::Dict(dict) => self.dict_method(*dict, name, arguments),
            Value::Descriptor(descriptor) => Ok(super::attributes::changed_property(descriptor, name, arguments.at(0))),
            _ => Ok(self.unknown_result(arguments)),
        }
    }

    fn stand_in_for(&mut self, function: &Function<'a>) -> Option<Value<'a>> {
        let Definition::Def(definition) = function.definition else { return None };
        let scope = &function.scope;
        if scope.parent.is_some() || scope.origin.kind != OriginKind::Package || !scope.origin.source.names_opener {
            return None;
        }
        self.stand_in(&[&scope.origin.module, ".", definition.name.as_str()].concat())
    }

    /// Calls the generator that a model has put off: a function, its arguments and its keywords.
    pub(super) fn call_generator(&mut self, call: &Value<'a>, yields: Yields<'a>) -> (Eval<Value<'a>>, Yields<'a>) {
        let [function, positional, keywords] = &self.heap.items(call).values[..] else {
            return (Ok(Value::Unknown), yields);
        };
        let items = self.heap.items(positional);
        let mut arguments = Arguments { has_unknown: !items.is_exact, positional: items.values, keywords: Vec::new() };
        self.spread(keywords, &mut arguments);
        let generator = match self.call(function, arguments) {
            Ok(Value::List(generator)) => self.heap.pending(generator),
            other => return (other, yields),
        };
        match generator.as_deref() {
            Some(Pending::Call(function, arguments)) => self.call_function(function, arguments.clone(), yields),
            _ => (Ok(Value::Unknown), yields),
        }
    }

    /// Without somewhere to yield to, a generator is only made. `Yields::To` comes back if no code was followed.
    pub(super) fn call_function(
        &mut self,
        function: &Rc<Function<'a>>,
        arguments: Arguments<'a>,
        yields: Yields<'a>,
    ) -> (Eval<Value<'a>>, Yields<'a>) {
        let scope = &function.scope;
        if self.is_skimming() {
            return (Ok(self.not_followed(&arguments)), yields);
        }
        if let Some(deed) = self.reason_to_pass_over(function) {
            return (Ok(self.pass_over(function, &arguments, deed)), yields);
        }
        let (block, parameters, body) = match function.definition {
            Definition::Def(definition) if definition.is_async => return (Ok(Value::Unknown), yields),
            Definition::Def(definition) => match scope.origin.source.function(scope.block, definition) {
                Ok((block, whole)) => (block, Some(&*whole.parameters), &whole.body[..]),
                Err(reason) => {
                    self.note_gap(scope.origin.file.as_deref(), reason);
                    return (Ok(self.not_followed(&arguments)), yields);
                }
            },
            Definition::Lambda(lambda) => (scope.block, lambda.parameters.as_deref(), &[][..]),
        };
        if matches!(yields, Yields::Nothing) && !block.lacks_yield && yields_in(body) {
            return (Ok(self.heap.new_generator(Pending::Call(function.clone(), arguments))), yields);
        }
        let space = self.heap.begin_call();
        let frame = Frame {
            first_miss: self.misses.len(),
            reason: self.frame.reason.for_callee(),
            yields,
            receiver: scope.is_class.then(|| (scope.space, arguments.at(0))),
            is_shown: scope.origin.file.is_some()
                && text::stem(&scope.origin.module) == text::stem(&self.importer.module),
            ..Frame::of(Scope { block, ..scope.inner(space) })
        };
        // A model acts for its caller, so a failed load in it is about the same as one in the caller.
        let frame = if scope.origin.kind == OriginKind::Model {
            Frame { first_miss: self.frame.first_miss, ..frame }
        } else {
            frame
        };
        let steps = self.steps;
        let deeds = self.deeds;
        let site = self.importer.site.clone();
        let caller = self.importer.caller.clone();
        if scope.origin.kind != OriginKind::Model {
            self.importer.caller = scope.origin.module.clone();
        }
        self.importer.calls += 1;
        let (result, frame) = self.in_frame(frame, |this| {
            parameters.map_or(Ok(()), |parameters| this.bind_parameters(function, parameters, arguments))?;
            match function.definition {
                Definition::Lambda(lambda) => this.expression(&lambda.body),
                Definition::Def(_) => this.function_body(body),
            }
        });
        self.importer.calls -= 1;
        self.importer.site = site;
        self.importer.caller = caller;
        if scope.origin.kind != OriginKind::Model {
            let fruitless = self.fruitless.entry(function.address()).or_insert(Some(0));
            *fruitless = fruitless.filter(|_| self.deeds == deeds).map(|before| before + (self.steps - steps));
        }
        if Rc::strong_count(&frame.scope) == 1 {
            self.heap.end_call(space);
        }
        (result, if let Yields::To(_) = frame.yields { Yields::Nothing } else { frame.yields })
    }

    fn function_body(&mut self, body: &'a [Stmt]) -> Eval<Value<'a>> {
        let mark = self.mark();
        let end = self.block(body).map(|()| Value::None);
        let result = self.meet_returns(mark, end);
        // A function may only seem to raise, for want of code that was not followed. So if its exception is about
        // no load and would end the import, the module goes on.
        let is_doubted = result.is_err() && self.importer.calls == 1 && self.exits.len() == mark.exits;
        if is_doubted {
            self.heap.branches.here = mark.branch;
            return Ok(Value::Unknown);
        }
        result
    }

    fn bind_parameters(
        &mut self,
        function: &Function<'a>,
        parameters: &'a Parameters,
        arguments: Arguments<'a>,
    ) -> Eval<()> {
        let Arguments { positional, mut keywords, has_unknown } = arguments;
        let mut positional = positional.into_iter();
        let by_place = parameters.posonlyargs.len() + parameters.args.len();
        for (place, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.name().as_str();
            let given = if place < by_place { positional.next() } else { None };
            let named = keywords.iter().position(|(keyword, _)| keyword == name);
            let named = named.filter(|_| given.is_none() && place >= parameters.posonlyargs.len());
            let given = given.or_else(|| Some(keywords.remove(named?).1));
            let value = match (given, parameter.default()) {
                (Some(value), _) => value,
                (None, _) if has_unknown => Value::Unknown,
                (None, Some(default)) if is_constant(default) => self.expression(default)?,
                (None, Some(_)) => {
                    let bound = function.defaults.iter().find(|(own, _)| *own == place);
                    bound.map(|(_, value)| value.clone()).unwrap_or_default()
                }
                (None, None) => self.fail("TypeError")?,
            };
            self.bind(name, value);
        }
        let has_extra = (parameters.vararg.is_none() && positional.len() > 0)
            || (parameters.kwarg.is_none() && !keywords.is_empty());
        if has_extra {
            self.may_fail(Some("TypeError"));
        }
        if let Some(rest) = &parameters.vararg {
            let value = self.heap.new_tuple(Items { is_exact: !has_unknown, ..Items::exactly(positional) });
            self.bind(&rest.name, value);
        }
        if let Some(rest) = &parameters.kwarg {
            let dict = self.heap.new_dict();
            self.fill_dict(dict, &Arguments { positional: Vec::new(), keywords, has_unknown })?;
            self.bind(&rest.name, Value::Dict(dict));
        }
        Ok(())
    }
}

/// Whether some statements have a `yield`, other than in a function that they define.
fn yields_in(body: &[Stmt]) -> bool {
    let is_yield = |part: &Expr| part.is_yield_expr() || part.is_yield_from_expr();
    let mut own = body.iter().filter(|statement| !statement.is_function_def_stmt());
    own.any(|statement| helpers::any_over_body(std::slice::from_ref(statement), &is_yield))
}
