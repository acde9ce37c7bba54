//! What can be told of values without running their code: truth, equality, order, keys and classes.

use std::cmp::Ordering;

use super::heap::{Class, Collection, Heap, SpaceKind};
use super::unknowns::without_hints;
use super::value::{HOLE, ListId, SpaceId, Value, all, any};

/// How many items of two containers are compared, at all depths together, before the answer is unknown.
const MOST_COMPARED: usize = 256;
const LONGEST_TUPLE_KEY: usize = 8;

impl<'a> Heap<'a> {
    pub fn truth(&self, value: &Value<'a>) -> Option<bool> {
        match value {
            Value::Unknown | Value::Named(_) | Value::Derived(_) | Value::Lazy(_) => None,
            Value::OneOf(_) => value.agreed(|value| self.truth(value)),
            Value::None => Some(false),
            Value::Bool(_) | Value::Int(_) => Some(value.as_int() != Some(0)),
            Value::Str(text) | Value::Bytes(text) if text.is_empty() => Some(false),
            Value::Str(text) | Value::Bytes(text) => {
                without_hints(text).contains(|character| character != HOLE).then_some(true)
            }
            Value::Tuple(values) => Some(!values.is_empty()),
            Value::List(id) => match self.collection(*id) {
                Collection::Iterator => Some(true),
                Collection::View => Some(!self.items(value).complete()?.is_empty()),
                _ => self.list(*id).is_exact.then(|| !self.list(*id).values.is_empty()),
            },
            Value::Dict(id) => {
                let unseen = (!self.space(*id).is_open).then_some(false);
                any(self.entries(*id).take(16).map(|(_, found)| found.exists()).chain([unseen]))
            }
            Value::Object(_) => {
                (!self.may_define(value, "__bool__") && !self.may_define(value, "__len__")).then_some(true)
            }
            Value::Function(_) | Value::Builtin(_) | Value::Method(_) | Value::Descriptor(_) | Value::Super(..) => {
                Some(true)
            }
        }
    }

    /// Whether the class of an instance, or the metaclass of a class, may have a special method.
    pub fn may_define(&self, value: &Value<'a>, method: &str) -> bool {
        if let Some(class) = self.class_of(value) {
            return self.has_unknown_base(class) || self.inherited(class, 0, method).is_some();
        }
        let Value::Object(id) = *value else { return false };
        let Some(class) = self.class(id) else { return false };
        class.metaclass.is_some_and(|metaclass| self.inherited(metaclass, 0, method).is_some())
    }

    /// The string of a `pathlib` path.
    pub fn path_text(&self, value: &Value<'a>) -> Option<Value<'a>> {
        let Value::Object(id) = *value else { return None };
        if !self.is_modelled(value) {
            return None;
        }
        self.get(id, "_text").value()
    }

    /// `==`.
    pub fn equals(&self, a: &Value<'a>, b: &Value<'a>) -> Option<bool> {
        let mut allowance = MOST_COMPARED;
        self.equals_within(a, b, &mut allowance)
    }

    fn equals_within(&self, a: &Value<'a>, b: &Value<'a>, allowance: &mut usize) -> Option<bool> {
        *allowance = allowance.checked_sub(1)?;
        match (a, b) {
            (Value::OneOf(values), other) | (other, Value::OneOf(values)) => {
                let answers: Vec<_> = values.iter().map(|value| self.equals_within(value, other, allowance)).collect();
                answers[0].filter(|_| answers.iter().all(|answer| *answer == answers[0]))
            }
            _ if a.is_unknown() || b.is_unknown() => None,
            (Value::Object(_), _) | (_, Value::Object(_)) => match (self.path_text(a), self.path_text(b)) {
                (Some(a), Some(b)) => a.is(&b),
                _ if self.may_define(a, "__eq__") || self.may_define(b, "__eq__") => None,
                _ => a.is(b),
            },
            (Value::Tuple(a), Value::Tuple(b)) => self.all_equal(a, b, allowance),
            (Value::List(a), Value::List(b)) => self.collections_equal(*a, *b, allowance),
            (Value::List(list), Value::Tuple(_)) | (Value::Tuple(_), Value::List(list)) => {
                (self.collection(*list) != Collection::Tuple).then_some(false)
            }
            (Value::Dict(a), Value::Dict(b)) => (a == b).then_some(true),
            _ => a.is(b),
        }
    }

    fn all_equal(&self, a: &[Value<'a>], b: &[Value<'a>], allowance: &mut usize) -> Option<bool> {
        if a.len() != b.len() {
            return Some(false);
        }
        all(a.iter().zip(b).take(MOST_COMPARED + 1).map(|(a, b)| self.equals_within(a, b, allowance)))
    }

    fn collections_equal(&self, a: ListId, b: ListId, allowance: &mut usize) -> Option<bool> {
        match (self.collection(a), self.collection(b)) {
            (Collection::List, Collection::List) if self.list(a).has_places() && self.list(b).has_places() => {
                self.all_equal(&self.list(a).values, &self.list(b).values, allowance)
            }
            (one, other) if one.is_set() && other.is_set() => Some(self.sorted_keys(a)? == self.sorted_keys(b)?),
            (Collection::List, other) | (other, Collection::List) if other != Collection::List => Some(false),
            _ => None,
        }
    }

    fn sorted_keys(&self, set: ListId) -> Option<Vec<String>> {
        let items = Some(self.list(set)).filter(|items| items.is_exact && items.values.len() <= MOST_COMPARED)?;
        let mut keys: Vec<String> = items.values.iter().map(|value| self.key(value)).collect::<Option<_>>()?;
        keys.sort();
        Some(keys)
    }

    /// The order of two strings, numbers, paths or flat tuples.
    pub fn order(&self, a: &Value<'a>, b: &Value<'a>) -> Option<Ordering> {
        match self.path_text(a).zip(self.path_text(b)) {
            Some((a, b)) => Some(a.as_str()?.split('/').cmp(b.as_str()?.split('/'))),
            None => a.compare(b),
        }
    }

    /// The name under which a dictionary keeps a key. Other keys than strings start with a hole, as no string does.
    pub fn key(&self, value: &Value<'a>) -> Option<String> {
        let Value::Tuple(values) = value else { return self.simple_key(value) };
        if values.len() > LONGEST_TUPLE_KEY {
            return None;
        }
        let parts: Vec<String> = values.iter().map(|value| self.simple_key(value)).collect::<Option<_>>()?;
        Some(format!("{HOLE}{parts:?}"))
    }

    fn simple_key(&self, value: &Value<'a>) -> Option<String> {
        match value {
            Value::Str(_) => value.as_str().map(str::to_owned),
            Value::None => Some(format!("{HOLE}None")),
            Value::Builtin(name) => Some(format!("{HOLE}built-in {name}")),
            Value::Function(function) => Some(format!("{HOLE}function {function:p}")),
            Value::Object(id) => match self.path_text(value) {
                Some(text) => Some(format!("{HOLE}path {}", text.as_str()?)),
                None => (!self.may_define(value, "__eq__")).then(|| format!("{HOLE}object {}", id.0)),
            },
            _ => Some(format!("{HOLE}{}", value.as_int()?)),
        }
    }

    pub fn class(&self, id: SpaceId) -> Option<&Class> {
        if let SpaceKind::Class(class) = &self.space(id).kind { Some(class) } else { None }
    }

    /// A class, then its known ancestors.
    pub fn lineage(&self, class: SpaceId) -> impl Iterator<Item = SpaceId> {
        let ancestors = self.class(class).map_or(&[][..], |class| &class.ancestors);
        [class].into_iter().chain(ancestors.iter().copied())
    }

    pub fn has_unknown_base(&self, class: SpaceId) -> bool {
        self.class(class).is_some_and(|class| class.has_unknown_base)
    }

    /// Whether a value is an instance of a model's class.
    pub fn is_modelled(&self, value: &Value<'a>) -> bool {
        self.class_of(value).and_then(|class| self.class(class)).is_some_and(|class| class.is_model)
    }

    pub fn is_opaque_instance(&self, value: &Value<'a>) -> bool {
        self.class_of(value).and_then(|class| self.class(class)).is_some_and(|class| class.is_opaque)
    }

    /// An attribute of a class, passing over the first `skipped` of its lineage.
    pub fn inherited(&self, class: SpaceId, skipped: usize, name: &str) -> Option<Value<'a>> {
        let mut uncertain: Option<Value<'a>> = None;
        for ancestor in self.lineage(class).skip(skipped) {
            let found = self.get(ancestor, name);
            let is_certain = found.exists() == Some(true);
            let Some(value) = found.value() else { continue };
            uncertain = Some(uncertain.map_or(value.clone(), |nearer| nearer.or(&value)));
            if is_certain {
                break;
            }
        }
        uncertain
    }

    pub fn class_of(&self, value: &Value) -> Option<SpaceId> {
        let Value::Object(id) = *value else { return None };
        if let SpaceKind::Instance(class) = self.space(id).kind { Some(class) } else { None }
    }

    /// The name of the built-in type of a value that is plain data.
    pub fn type_name(&self, value: &Value<'a>) -> Option<&'static str> {
        Some(match value {
            Value::None => "NoneType",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Str(_) => "str",
            Value::Bytes(_) => "bytes",
            Value::Tuple(_) => "tuple",
            Value::Dict(_) => "dict",
            Value::List(id) => match self.collection(*id) {
                Collection::List => "list",
                Collection::Set => "set",
                Collection::FrozenSet => "frozenset",
                Collection::Tuple => "tuple",
                Collection::Range => "range",
                Collection::Iterator | Collection::View => return None,
            },
            _ => return None,
        })
    }

    /// `isinstance`, which is also how a handler matches an exception.
    pub fn is_instance(&self, value: &Value<'a>, class: &Value<'a>) -> Option<bool> {
        let classes = if let Value::Tuple(classes) = class { classes } else { std::slice::from_ref(class) };
        any(classes.iter().map(|class| value.agreed(|value| self.is_of_class(value, class))))
    }

    fn is_of_class(&self, value: &Value<'a>, class: &Value<'a>) -> Option<bool> {
        if let Some(own) = self.class_of(value) {
            return self.is_subclass(own, class);
        }
        match (value, class) {
            (_, Value::Builtin("object")) | (Value::Bool(_), Value::Builtin("int")) => Some(true),
            (Value::Object(id), Value::Builtin(name)) => Some(*name == "type" && self.class(*id).is_some()),
            (Value::Function(_) | Value::Method(_), Value::Builtin(_)) => Some(false),
            (_, Value::Builtin(name)) => Some(self.type_name(value)? == *name),
            (Value::Function(_), Value::Object(id)) => self.is_concrete(*id).then_some(false),
            (_, Value::Object(id)) => (self.type_name(value).is_some() && self.is_concrete(*id)).then_some(false),
            _ => None,
        }
    }

    /// `issubclass`.
    pub fn is_subclass(&self, own: SpaceId, class: &Value<'a>) -> Option<bool> {
        match *class {
            Value::Builtin("object") => Some(true),
            Value::Builtin(_) => (!self.has_unknown_base(own)).then_some(false),
            Value::Object(id) if self.lineage(own).any(|ancestor| ancestor == id) => Some(true),
            Value::Object(id) => (!self.has_unknown_base(own) && self.is_concrete(id)).then_some(false),
            _ => None,
        }
    }

    /// Whether only inheritance makes something an instance of a class. A metaclass can accept others.
    fn is_concrete(&self, class: SpaceId) -> bool {
        self.class(class).is_some_and(|class| class.metaclass.is_none() && !class.is_opaque)
    }
}
