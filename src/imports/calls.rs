//! Calls of functions, methods and classes.

use std::borrow::Cow;
use std::rc::Rc;

use ruff_python_ast::{self as ast, Expr, Parameters, Stmt, helpers};

use super::evaluator::{Eval, Evaluator, Frame, Jump, Yields};
use super::heap::{Items, Kind};
use super::request::Loader;
use super::value::{Definition, Function, OriginKind, Scope, SpaceId, Value};
use crate::{knowledge, text};

/// A function that has taken this many steps in all, and never had an effect, is no longer followed.
const FRUITLESS_STEPS: u64 = 20_000;
const DEEPEST_CALL: usize = 40;
/// Decorators that change how a function is bound, or nothing that matters here.
const TRANSPARENT: [&str; 11] = [
    "staticmethod",
    "classmethod",
    "property",
    "cached_property",
    "lru_cache",
    "cache",
    "wraps",
    "abstractmethod",
    "final",
    "override",
    "no_type_check",
];

#[derive(Clone, Default)]
pub(super) struct Arguments<'a> {
    pub positional: Vec<Value<'a>>,
    pub keywords: Vec<(Cow<'a, str>, Value<'a>)>,
    /// Whether there may be more.
    pub has_unknown: bool,
}

impl<'a> Arguments<'a> {
    pub fn at(&self, index: usize) -> Value<'a> {
        self.positional.get(index).cloned().unwrap_or_default()
    }

    pub fn keyword(&self, name: &str) -> Option<&Value<'a>> {
        self.keywords.iter().find(|(keyword, _)| keyword == name).map(|(_, value)| value)
    }

    fn values(&self) -> impl Iterator<Item = &Value<'a>> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }
}

impl<'a> Function<'a> {
    fn decorators(&self) -> impl DoubleEndedIterator<Item = &'a Expr> + use<'a> {
        let list = if let Definition::Def(definition) = self.definition { &definition.decorator_list[..] } else { &[] };
        list.iter().map(|decorator| &decorator.expression)
    }

    pub fn has_decorator(&self, names: &[&str]) -> bool {
        self.decorators().any(|decorator| names.contains(&last_name(decorator)))
    }

    fn address(&self) -> usize {
        match self.definition {
            Definition::Def(definition) => std::ptr::from_ref(definition).addr(),
            Definition::Lambda(lambda) => std::ptr::from_ref(lambda).addr(),
        }
    }
}

fn last_name(expression: &Expr) -> &str {
    match expression.as_call_expr().map_or(expression, |call| &call.func) {
        Expr::Name(name) => &name.id,
        Expr::Attribute(attribute) => &attribute.attr,
        _ => "",
    }
}

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn call_expression(&mut self, call: &'a ast::ExprCall) -> Eval<Value<'a>> {
        let callee = self.expression(&call.func)?;
        let items = self.elements(&call.arguments.args)?;
        let mut arguments = Arguments { has_unknown: !items.is_exact, positional: items.values, keywords: Vec::new() };
        if let Some(starred) = call.arguments.args.iter().position(Expr::is_starred_expr)
            && !items.is_exact
        {
            arguments.positional.truncate(starred);
        }
        for keyword in &call.arguments.keywords {
            let value = self.expression(&keyword.value)?;
            match &keyword.arg {
                Some(name) => arguments.keywords.push((name.as_str().into(), value)),
                None => self.spread(&value, &mut arguments),
            }
        }
        self.call(&callee, arguments)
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
        self.call(callee, Arguments { positional, ..Arguments::default() })
    }

    pub(super) fn call(&mut self, callee: &Value<'a>, mut arguments: Arguments<'a>) -> Eval<Value<'a>> {
        self.step(|this| match callee {
            Value::OneOf(_) => this.each_alternative(callee, |this, callee| this.call(callee, arguments.clone())),
            Value::Builtin(name) => this.builtin(name, &arguments),
            Value::Function(function) if function.is_decorated && !this.is_passed_over(function) => {
                let decorated = this.decorate(function)?;
                this.call(&decorated, arguments)
            }
            Value::Function(function) => this.call_function(function, arguments, Yields::Nothing).0,
            Value::Method(method) => match &**method {
                (Value::Named(name), Value::Str(text)) => this.string_method(text, name, &arguments),
                (Value::Named(name), Value::List(list)) => this.list_method(*list, name, &arguments),
                (Value::Named(name), Value::Dict(dict)) => Ok(this.dict_method(*dict, name, &arguments)),
                (callable, receiver) => {
                    arguments.positional.insert(0, receiver.clone());
                    this.call(callable, arguments)
                }
            },
            Value::Object(id) => match this.heap.space(*id).kind {
                Kind::Class(..) => this.instantiate(*id, arguments),
                Kind::Instance(class) => {
                    let method = this.heap.inherited(class, 0, "__call__").unwrap_or_default();
                    this.call(&Value::method(method, callee.clone()), arguments)
                }
                _ => Ok(Value::Unknown),
            },
            Value::Named(name) => this.call_named(name, arguments),
            _ => Ok(this.not_followed(&arguments)),
        })
    }

    fn call_named(&mut self, name: &str, arguments: Arguments<'a>) -> Eval<Value<'a>> {
        if let Some((model, function)) = knowledge::python().stand_in(name) {
            let function = self.model(model).map(|model| self.heap.get(model, function).or(Value::Unknown));
            return self.call(&function.unwrap_or_default(), arguments);
        }
        if !self.standard_modules.contains(text::stem(name)) {
            return Ok(self.not_followed(&arguments));
        }
        if !matches!(text::stem(name), "logging" | "warnings" | "typing") {
            self.may_fail(None);
        }
        Ok(Value::Named(name.into()))
    }

    /// Whether a value comes from a module of the standard library that has no model.
    pub(super) fn is_standard(&self, value: &Value) -> bool {
        matches!(value, Value::Named(name) if self.standard_modules.contains(text::stem(name)))
    }

    /// Unknown code may raise, change its arguments, and open a library whose path it is given.
    fn not_followed(&mut self, arguments: &Arguments<'a>) -> Value<'a> {
        for value in arguments.values() {
            self.heap.expose(value);
            self.note_library_path(value);
        }
        self.may_fail(None);
        Value::Unknown
    }

    fn instantiate(&mut self, class: SpaceId, arguments: Arguments<'a>) -> Eval<Value<'a>> {
        let [new, init] = ["__new__", "__init__"].map(|name| self.heap.inherited(class, 0, name));
        let has_unknown_base = self.heap.has_unknown_base(class);
        if has_unknown_base && new.is_none() && init.is_none() {
            return Ok(self.not_followed(&arguments));
        }
        let instance = match new {
            Some(new) => self.call(&Value::method(new, Value::Object(class)), arguments.clone())?,
            None => Value::Object(self.heap.new_space(Kind::Instance(class))),
        };
        if let Some(init) = init
            && instance.alternatives().iter().any(|one| self.heap.class_of(one).is_some())
        {
            self.call(&Value::method(init, instance.clone()), arguments)?;
        }
        Ok(instance)
    }

    fn decorate(&mut self, function: &Function<'a>) -> Eval<Value<'a>> {
        let mut value = Value::Function(Rc::new(Function { is_decorated: false, ..function.clone() }));
        for decorator in function.decorators().rev().filter(|decorator| !TRANSPARENT.contains(&last_name(decorator))) {
            let decorator = self.in_scope(&function.scope, decorator)?;
            value = self.call_with(&decorator, vec![value])?;
        }
        Ok(value)
    }

    /// Evaluates a decorator or a default, which Python would have done when the function was defined.
    fn in_scope(&mut self, scope: &Rc<Scope<'a>>, expression: &'a Expr) -> Eval<Value<'a>> {
        self.in_frame(self.inner_frame(scope.clone()), |this| this.expression(expression)).0
    }

    fn is_passed_over(&self, function: &Function<'a>) -> bool {
        let is_fruitless = || self.fruitless.get(&function.address()).is_some_and(|&steps| steps > FRUITLESS_STEPS);
        self.is_skimming()
            || self.importer.calls > DEEPEST_CALL
            || self.is_statement_spent()
            || (function.scope.origin.kind != OriginKind::Model && is_fruitless())
    }

    /// Calls the generator that a model has put off: a function, its arguments and its keywords.
    pub(super) fn call_generator(&mut self, call: &Value<'a>, yields: Yields<'a>) -> (Eval<Value<'a>>, Yields<'a>) {
        let [Value::Function(function), positional, keywords] = &self.heap.items(call).values[..] else {
            return (Ok(Value::Unknown), yields);
        };
        let items = self.heap.items(positional);
        let mut arguments = Arguments { has_unknown: !items.is_exact, positional: items.values, keywords: Vec::new() };
        self.spread(keywords, &mut arguments);
        self.call_function(function, arguments, yields)
    }

    fn call_function(
        &mut self,
        function: &Function<'a>,
        arguments: Arguments<'a>,
        yields: Yields<'a>,
    ) -> (Eval<Value<'a>>, Yields<'a>) {
        let scope = &function.scope;
        let (block, parameters, body) = match function.definition {
            _ if self.is_passed_over(function) => return (Ok(self.not_followed(&arguments)), yields),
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
        let space = self.heap.new_space(Kind::Plain);
        self.heap.reserve(space, parameters.map_or(0, Parameters::len) + body.len().min(2));
        let frame = Frame {
            first_miss: self.misses.len(),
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
        let (steps, effects, site) = (self.steps, self.effects, self.importer.site.clone());
        self.importer.calls += 1;
        let (result, frame) = self.in_frame(frame, |this| {
            parameters.map_or(Ok(()), |parameters| this.bind_parameters(scope, parameters, arguments))?;
            match function.definition {
                Definition::Lambda(lambda) => this.expression(&lambda.body),
                Definition::Def(definition) => {
                    let may_yield = scope.origin.source.body_text(scope.block, &definition.body).contains("yield");
                    this.function_body(body, may_yield)
                }
            }
        });
        self.importer.calls -= 1;
        self.importer.site = site;
        let fruitless = self.fruitless.entry(function.address()).or_default();
        *fruitless = if self.effects == effects { *fruitless + (self.steps - steps) } else { 0 };
        if Rc::strong_count(&frame.scope) == 1 {
            self.heap.clear(space);
        }
        (result, frame.yields)
    }

    fn function_body(&mut self, body: &'a [Stmt], may_yield: bool) -> Eval<Value<'a>> {
        let mark = self.mark();
        let is_generator = may_yield
            && matches!(self.frame.yields, Yields::Nothing)
            && helpers::any_over_body(body, &|part: &Expr| part.is_yield_expr() || part.is_yield_from_expr());
        let end = if is_generator {
            self.frame.yields = Yields::Items(Items::exactly([]), mark.branch);
            self.ahead_of_use(|this| this.block(body))
        } else {
            self.block(body)
        };
        let end = end.ok().map(|()| (Value::None, self.here()));
        let returns = self.take_exits(mark, |jump| matches!(jump, Jump::Return(_))).into_iter();
        let returns =
            returns.map(|way| (if let Jump::Return(value) = way.jump { value } else { Value::None }, way.branch));
        let result = self.meet(mark, end.into_iter().chain(returns));
        // A function may only seem to raise, for want of code that was not followed. So if its exception is about
        // no load and would end the import, the module goes on. So does the user of a generator, who may stop first.
        let is_doubted =
            result.is_err() && (is_generator || (self.importer.calls == 1 && self.exits.len() == mark.exits));
        if is_doubted {
            self.heap.branches.here = mark.branch;
        }
        match std::mem::take(&mut self.frame.yields) {
            Yields::Items(items, _) => {
                Ok(self.heap.new_list(Items { is_exact: items.is_exact && !is_doubted, ..items }))
            }
            yields => {
                self.frame.yields = yields;
                if is_doubted { Ok(Value::Unknown) } else { result }
            }
        }
    }

    fn bind_parameters(
        &mut self,
        scope: &Rc<Scope<'a>>,
        parameters: &'a Parameters,
        arguments: Arguments<'a>,
    ) -> Eval<()> {
        let Arguments { positional, mut keywords, has_unknown } = arguments;
        let mut positional = positional.into_iter();
        let by_place = parameters.posonlyargs.len() + parameters.args.len();
        for (place, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.name().as_str();
            let given = if place < by_place { positional.next() } else { None };
            let given = given
                .or_else(|| Some(keywords.swap_remove(keywords.iter().position(|(keyword, _)| keyword == name)?).1));
            let value = match (given, parameter.default()) {
                (Some(value), _) => value,
                (None, Some(default)) if !has_unknown => self.in_scope(scope, default)?,
                (None, _) => Value::Unknown,
            };
            self.bind(name, value);
        }
        if let Some(rest) = &parameters.vararg {
            let items = Items { values: positional.collect(), is_exact: !has_unknown };
            let value = if has_unknown { self.heap.new_list(items) } else { Value::tuple(items.values) };
            self.bind(&rest.name, value);
        }
        if let Some(rest) = &parameters.kwarg {
            let dict = self.heap.new_space(Kind::Plain);
            self.fill_dict(dict, &Arguments { positional: Vec::new(), keywords, has_unknown });
            self.bind(&rest.name, Value::Dict(dict));
        }
        Ok(())
    }
}
