//! Classes: how they are made, with their metaclasses and hooks, and how they make instances.

use std::rc::Rc;

use ruff_python_ast::{Expr, Stmt, StmtClassDef};

use super::evaluator::{Eval, Evaluator};
use super::frame::Arguments;
use super::heap::{Class, SpaceKind};
use super::request::Loader;
use super::value::{OriginKind, Scope, SpaceId, Value};

/// A class with more ancestors than this is taken to have unknown ones.
const MOST_ANCESTORS: usize = 64;

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn define_class(&mut self, definition: &'a StmtClassDef) -> Eval<()> {
        let decorators = self.decorators(&definition.decorator_list)?;
        let mut arguments = match &definition.arguments {
            Some(arguments) => self.arguments(arguments)?,
            None => Arguments::default(),
        };
        let metaclass = arguments.keywords.iter().position(|(keyword, _)| keyword == "metaclass");
        let metaclass = metaclass.map(|at| arguments.keywords.remove(at).1);
        let mut class = self.describe_class(&arguments, metaclass.as_ref());
        class.name = Some(definition.name.as_str().into());
        class.is_model = self.frame.scope.origin.kind == OriginKind::Model;
        let metaclass = class.metaclass;

        let id = self.heap.new_space(SpaceKind::Class(Rc::new(class)));
        self.heap.reserve(id, definition.body.len());
        let frame = self.inner_frame(Scope { is_class: true, ..self.frame.scope.inner(id) });
        self.in_frame(frame, |this| this.block(&definition.body)).0?;
        if !decorators.is_empty() {
            self.heap.set(id, "__annotated__", annotated_names(&definition.body));
        }

        let value = match metaclass {
            _ if self.is_skimming() => Value::Object(id),
            Some(metaclass) => {
                let bases = Value::tuple(arguments.positional);
                arguments.positional = vec![Value::text(&definition.name), bases, Value::Dict(id)];
                self.call_metaclass(metaclass, id, arguments)?
            }
            None => self.finish_class(id, &arguments)?,
        };
        let value = self.decorate(value, decorators)?;
        self.bind(&definition.name, value);
        Ok(())
    }

    /// What follows for a class from its bases.
    fn describe_class(&self, bases: &Arguments<'a>, metaclass: Option<&Value<'a>>) -> Class {
        let mut class = Class { is_opaque: bases.has_unknown, ..Class::default() };
        let mut lineages = Vec::new();
        for base in &bases.positional {
            let known = self.class_in(base);
            match (base, known) {
                (_, Some((id, known))) => {
                    lineages.push(self.heap.lineage(id).collect::<Vec<_>>());
                    class.has_unknown_base |= known.has_unknown_base;
                    class.is_opaque |= known.is_opaque || base.is_unknown();
                    class.metaclass = self.most_derived(class.metaclass, known.metaclass);
                }
                (Value::Builtin("object"), _) => {}
                (Value::Builtin(_), _) => class.has_unknown_base = true,
                _ => class.is_opaque = true,
            }
        }
        match metaclass {
            None | Some(Value::Builtin("type")) => {}
            Some(&Value::Object(id)) if self.heap.class(id).is_some() => {
                class.metaclass = self.most_derived(Some(id), class.metaclass);
                class.is_opaque |= self.heap.class(id).is_some_and(|metaclass| metaclass.is_opaque);
            }
            Some(_) => class.is_opaque = true,
        }
        match linearized(lineages) {
            Some(ancestors) => class.ancestors = ancestors,
            None => class.is_opaque = true,
        }
        class.has_unknown_base |= class.is_opaque;
        class
    }

    /// The class that a base is, or that an unknown decorator has made the base from.
    fn class_in(&self, base: &Value<'a>) -> Option<(SpaceId, &Class)> {
        let candidate = if let Value::Derived(sources) = base { sources.first()? } else { base };
        let Value::Object(id) = *candidate else { return None };
        Some((id, self.heap.class(id)?))
    }

    fn most_derived(&self, one: Option<SpaceId>, other: Option<SpaceId>) -> Option<SpaceId> {
        let is_other_derived = other.is_some_and(|other| self.heap.lineage(other).any(|base| Some(base) == one));
        if is_other_derived { other } else { one.or(other) }
    }

    /// The namespace that a metaclass is given is the class's own, so that what it puts there is in the class.
    fn call_metaclass(&mut self, metaclass: SpaceId, id: SpaceId, arguments: Arguments<'a>) -> Eval<Value<'a>> {
        let made = match self.heap.inherited(metaclass, 0, "__new__") {
            Some(new) => self.call(&Value::method(new, Value::Object(metaclass)), arguments.clone())?,
            None => self.finish_class(id, &arguments)?,
        };
        // A metaclass that could not be followed to its end has most likely made the class, with any changes.
        let made = if made.alternatives().iter().any(Value::is_unknown) { self.make_opaque(id) } else { made };
        if let Some(init) = self.heap.inherited(metaclass, 0, "__init__") {
            self.call(&Value::method(init, made.clone()), arguments)?;
        }
        Ok(made)
    }

    fn make_opaque(&mut self, id: SpaceId) -> Value<'a> {
        if let SpaceKind::Class(class) = &mut self.heap.space_mut(id).kind {
            let class = Rc::make_mut(class);
            class.is_opaque = true;
            class.has_unknown_base = true;
        }
        Value::Object(id)
    }

    /// `type.__new__(metaclass, name, bases, namespace)`.
    pub(super) fn new_class(&mut self, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let [metaclass, name, Value::Tuple(bases), Value::Dict(namespace)] = &arguments.positional[..] else {
            return Ok(Value::Unknown);
        };
        let bases = Arguments { positional: bases.to_vec(), ..Arguments::default() };
        let class = Class { name: name.as_str().map(Rc::from), ..self.describe_class(&bases, Some(metaclass)) };
        let is_own_namespace = self.heap.class(*namespace).is_some_and(|own| own.ancestors == class.ancestors);
        if is_own_namespace {
            return self.finish_class(*namespace, arguments);
        }
        let id = self.heap.new_space(SpaceKind::Class(Rc::new(class)));
        self.update(id, &Value::Dict(*namespace))?;
        self.finish_class(id, arguments)
    }

    /// Calls the hooks that Python calls for a new class. `__init_subclass__` gets the keywords among `arguments`.
    fn finish_class(&mut self, id: SpaceId, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let mut named = Vec::new();
        for (name, found) in self.heap.entries(id) {
            let instance = found.value().filter(|member| self.heap.class_of(member).is_some());
            named.extend(instance.map(|instance| (Value::text(name), instance)));
        }
        for (name, instance) in named {
            if self.special_method(&instance, "__set_name__").is_some() {
                self.call_method(&instance, "__set_name__", vec![Value::Object(id), name])?;
            }
        }
        if let Some(hook) = self.heap.inherited(id, 1, "__init_subclass__") {
            let hook = self.bound_to_class(hook, id)?;
            self.call(&hook, Arguments { positional: Vec::new(), ..arguments.clone() })?;
        }
        Ok(Value::Object(id))
    }

    /// Calls a class.
    pub(super) fn instantiate(&mut self, class: SpaceId, arguments: Arguments<'a>) -> Eval<Value<'a>> {
        let metaclass = self.heap.class(class).and_then(|class| class.metaclass);
        match metaclass.and_then(|metaclass| self.heap.inherited(metaclass, 0, "__call__")) {
            Some(call) => self.call(&Value::method(call, Value::Object(class)), arguments),
            None => self.construct(class, arguments),
        }
    }

    /// `type.__call__`.
    pub(super) fn construct(&mut self, class: SpaceId, arguments: Arguments<'a>) -> Eval<Value<'a>> {
        let instance = match self.heap.inherited(class, 0, "__new__") {
            Some(new) => self.call(&Value::method(new, Value::Object(class)), arguments.clone())?,
            None => Value::Object(self.heap.new_space(SpaceKind::Instance(class))),
        };
        let is_own = |one: &Value<'a>| self.heap.is_instance(one, &Value::Object(class)) != Some(false);
        if !instance.alternatives().iter().any(is_own) {
            return Ok(instance);
        }
        match self.heap.inherited(class, 0, "__init__") {
            Some(init) => {
                let init = self.bound(init, class, Some(&instance))?;
                self.call(&init, arguments)?;
            }
            None if self.heap.has_unknown_base(class) => drop(self.not_followed(&arguments)),
            None => {}
        }
        Ok(instance)
    }
}

/// The order in which the ancestors are searched (C3), given the lineage of each base.
fn linearized(mut lineages: Vec<Vec<SpaceId>>) -> Option<Vec<SpaceId>> {
    if lineages.len() > MOST_ANCESTORS {
        return None;
    }
    if lineages.len() < 2 {
        return Some(lineages.pop().unwrap_or_default()).filter(|order| order.len() <= MOST_ANCESTORS);
    }
    lineages.push(lineages.iter().filter_map(|lineage| lineage.first().copied()).collect());
    let mut order = Vec::new();
    while !lineages.is_empty() && order.len() <= MOST_ANCESTORS {
        let mut heads = lineages.iter().map(|lineage| lineage[0]);
        let next = heads.find(|head| lineages.iter().all(|lineage| !lineage[1..].contains(head)))?;
        order.push(next);
        for lineage in &mut lineages {
            lineage.retain(|class| *class != next);
        }
        lineages.retain(|lineage| !lineage.is_empty());
    }
    lineages.is_empty().then_some(order)
}

/// The names that are the fields of a class, should it be a dataclass. Unknown if some are of a special kind.
fn annotated_names<'a>(body: &[Stmt]) -> Value<'a> {
    let mut names = Vec::new();
    for statement in body.iter().filter_map(Stmt::as_ann_assign_stmt) {
        let annotation = statement.annotation.as_subscript_expr().map_or(&*statement.annotation, |outer| &outer.value);
        let kind = match annotation {
            Expr::Name(name) => name.id.as_str(),
            Expr::Attribute(attribute) => attribute.attr.as_str(),
            Expr::StringLiteral(text) => text.value.to_str(),
            _ => "",
        };
        if kind.contains("InitVar") || kind.contains("KW_ONLY") {
            return Value::Unknown;
        }
        if !kind.contains("ClassVar") {
            names.extend(statement.target.as_name_expr().map(|name| Value::text(&name.id)));
        }
    }
    Value::tuple(names)
}
