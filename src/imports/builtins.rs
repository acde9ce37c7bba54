//! The built-in functions that cannot be written in Python. `rules/models/builtins.py` has the others.

use std::rc::Rc;

use super::evaluator::{Eval, Evaluator};
use super::frame::{Arguments, Frame, Sink};
use super::heap::{Collection, Lookup, SpaceKind};
use super::items::Items;
use super::request::Loader;
use super::value::{Descriptor, HOLE, MOST_ITEMS, Origin, OriginKind, Scope, SpaceId, Value};
use super::words::Ability;

pub(super) const NAMES: &str = "all any bool bytes callable classmethod compile delattr dict exec frozenset getattr \
    globals hasattr int isinstance issubclass iter len list locals next object print property range reversed set \
    setattr sorted staticmethod str super tuple type vars zip";
/// A longer range has unknown items.
const LONGEST_RANGE: usize = MOST_ITEMS / 16;

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn builtin(&mut self, name: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let first = arguments.at(0);
        Ok(match name {
            "print" | "nothing" => Value::None,
            "dict" => {
                let dict = self.heap.new_dict();
                self.fill_dict(dict, arguments)?;
                Value::Dict(dict)
            }
            "sorted" => {
                let items = self.iterate(&first)?;
                let items = self.sorted(Items { known_places: 0, ..items }, arguments)?;
                self.heap.new_list(items)
            }
            "property" => {
                let part = |place, name| arguments.positional.get(place).or(arguments.keyword(name)).cloned();
                let absent = if arguments.has_unknown { Value::Unknown } else { Value::None };
                let getter = part(0, "fget").unwrap_or_default();
                Value::Descriptor(Rc::new(Descriptor::Property { getter, setter: part(1, "fset").unwrap_or(absent) }))
            }
            "bytes" if matches!(first, Value::Str(_)) && arguments.values().count() > 1 => {
                let encoding = Arguments { positional: arguments.positional[1..].to_vec(), ..arguments.clone() };
                let text = self.text(&first)?;
                self.string_method(&text, "encode", &encoding)?
            }
            "instance" => self.new_object(arguments)?,
            "construct" => match (first, arguments.positional.get(1..)) {
                (Value::Object(class), Some(rest)) => {
                    self.construct(class, Arguments { positional: rest.to_vec(), ..arguments.clone() })?
                }
                _ => self.not_followed(arguments),
            },
            "compile" => first,
            "exec" => self.exec(&first, arguments.positional.get(1..).unwrap_or_default())?,
            _ => match self.positional_builtin(name, arguments)? {
                Some(value) => value,
                None if NAMES.split(' ').any(|known| known == name) => self.unknown_result(arguments),
                None => self.target(name, arguments)?,
            },
        })
    }

    /// The built-ins that are worked out only if their arguments are given by place.
    fn positional_builtin(&mut self, name: &str, arguments: &Arguments<'a>) -> Eval<Option<Value<'a>>> {
        if !arguments.is_positional() {
            return Ok(None);
        }
        Ok(Some(match (name, &arguments.positional[..]) {
            ("object", []) => self.exception("_Object", Value::Unknown),
            ("bool", [value]) => self.truth(value)?.into(),
            ("int", [value]) => return Ok(integer(value).map(Value::Int)),
            ("str", [value]) => self.each_alternative(value, |this, value| this.text(value).map(Value::text))?,
            ("len", [value]) => self.length(value)?,
            ("isinstance", [value, class]) => self.heap.is_instance(value, class).into(),
            ("issubclass", [Value::Object(own), class]) if self.heap.class(*own).is_some() => {
                self.heap.is_subclass(*own, class).into()
            }
            ("callable", [value]) => self.is_callable(value).into(),
            ("type", [value]) => match self.heap.class_of(value) {
                Some(class) => Value::Object(class),
                None => self.heap.type_name(value).map_or(Value::Unknown, Value::Builtin),
            },
            ("type", [name, bases, namespace]) => self.new_class(&Arguments::of([
                Value::Builtin("type"),
                name.clone(),
                bases.clone(),
                namespace.clone(),
            ]))?,
            ("staticmethod", [function]) => Value::Descriptor(Rc::new(Descriptor::StaticMethod(function.clone()))),
            ("classmethod", [function]) => Value::Descriptor(Rc::new(Descriptor::ClassMethod(function.clone()))),
            ("getattr" | "hasattr" | "setattr" | "delattr" | "store", [_, key, ..]) => {
                self.each_alternative(key, |this, key| this.reflect(name, key, arguments))?
            }
            ("globals", []) => Value::Dict(self.frame.scope.globals()),
            ("locals" | "vars", []) => {
                self.heap.space_mut(self.frame.scope.space).is_held = true;
                Value::Dict(self.frame.scope.space)
            }
            ("vars", [object]) => self.attribute(object, "__dict__")?,
            ("list" | "set" | "frozenset" | "tuple", []) => self.of_items(name, Items::exactly([])),
            ("iter", [iterator @ Value::List(id)]) if self.heap.collection(*id) == Collection::Iterator => {
                iterator.clone()
            }
            ("list" | "set" | "frozenset" | "tuple" | "iter" | "reversed", [iterable]) => {
                let items = self.iterate(iterable)?;
                self.of_items(name, items)
            }
            ("any" | "all", [iterable]) => {
                let decisive = name == "any";
                self.search(iterable, Sink::ReturnAt(decisive), |_| Ok(Value::Bool(!decisive)))?
            }
            ("zip", iterables) => self.zip(iterables)?,
            ("range", bounds) => self.range(bounds).unwrap_or_default(),
            ("next", [iterator, default @ ..]) => self.next(iterator, default.first())?,
            ("super", [Value::Object(class), receiver]) => Value::Super(*class, Rc::new(receiver.clone())),
            ("super", []) => match &self.frame.receiver {
                Some((class, receiver)) => Value::Super(*class, Rc::new(receiver.clone())),
                None => Value::Unknown,
            },
            _ => return Ok(None),
        }))
    }

    /// `object.__new__`, or for a metaclass `type.__new__`.
    fn new_object(&mut self, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        match &arguments.positional[..] {
            [_, _, Value::Tuple(_), Value::Dict(_)] => self.new_class(arguments),
            // A metaclass has given something that is not known.
            [_, _, _, _] => Ok(self.unknown_result(arguments)),
            [Value::Object(class), ..] if self.heap.class(*class).is_some() => {
                Ok(Value::Object(self.heap.new_space(SpaceKind::Instance(*class))))
            }
            _ => Ok(Value::Unknown),
        }
    }

    fn length(&mut self, value: &Value<'a>) -> Eval<Value<'a>> {
        let length = match value {
            Value::Str(_) => value.as_str().map(|text| text.chars().count()),
            Value::Bytes(text) => (!text.contains(HOLE)).then_some(text.len()),
            Value::Object(_) => return self.call_method(value, "__len__", Vec::new()),
            Value::None | Value::Int(_) => return self.fail("TypeError"),
            Value::List(id) if self.heap.collection(*id) == Collection::Iterator => return self.fail("TypeError"),
            _ => self.heap.items(value).complete().map(|values| values.len()),
        };
        self.steps += length.unwrap_or(0) as u64 / 64;
        Ok(length.map_or(Value::Unknown, |length| Value::Int(length as i64)))
    }

    fn is_callable(&self, value: &Value<'a>) -> Option<bool> {
        match value {
            Value::Function(_) | Value::Builtin(_) => Some(true),
            Value::Method(method) => matches!(method.0, Value::Function(_)).then_some(true),
            Value::Object(id) => self.heap.class(*id).map(|_| true),
            _ => self.heap.type_name(value).map(|_| false),
        }
    }

    fn reflect(&mut self, function: &str, name: &Value<'a>, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let object = arguments.at(0);
        let Some(name) = name.as_str() else {
            if !matches!(function, "getattr" | "hasattr") {
                self.forget(&object);
            }
            self.may_fail(Some("AttributeError"));
            return Ok(Value::Unknown);
        };
        match (function, arguments.positional.get(2)) {
            ("setattr", _) => {
                self.assign_attribute(&object, name.to_owned().into(), arguments.at(2)).map(|()| Value::None)
            }
            ("store", _) => self.store_attribute(&object, name.to_owned().into(), arguments.at(2)),
            ("delattr", _) => {
                if let Value::Object(id) = object {
                    self.heap.remove(id, name);
                }
                Ok(Value::None)
            }
            ("hasattr", _) => {
                self.each_alternative(&object, |this, object| match this.find_attribute(object, name)? {
                    Lookup::Missing => {
                        let absent = Value::Builtin("absent");
                        let value = this.attribute_or(object, name, absent.clone())?;
                        Ok(value.is(&absent).map(|is_absent| !is_absent).into())
                    }
                    found => Ok(found.exists().into()),
                })
            }
            (_, Some(default)) => self.attribute_or(&object, name, default.clone()),
            (_, None) => self.attribute(&object, name),
        }
    }

    fn of_items(&mut self, function: &str, mut items: Items<'a>) -> Value<'a> {
        match function {
            "list" => self.heap.new_list(items),
            "tuple" => self.heap.new_tuple(items),
            "set" => self.new_set(Collection::Set, items),
            "frozenset" => self.new_set(Collection::FrozenSet, items),
            _ => {
                if function == "reversed" {
                    items.values.reverse();
                    items.known_places = 0;
                }
                Value::List(self.heap.new_collection(Collection::Iterator, items))
            }
        }
    }

    fn zip(&mut self, iterables: &[Value<'a>]) -> Eval<Value<'a>> {
        let mut columns = Vec::new();
        for iterable in iterables {
            let Some(column) = self.iterate(iterable)?.exact() else { return Ok(Value::Unknown) };
            columns.push(column);
        }
        let rows = 0..columns.iter().map(Vec::len).min().unwrap_or(0);
        let rows = rows.map(|row| Value::tuple(columns.iter().map(|column| column[row].clone())));
        Ok(self.of_items("iter", Items::exactly(rows)))
    }

    fn range(&mut self, bounds: &[Value<'a>]) -> Option<Value<'a>> {
        let (start, end, step) = match bounds.iter().map(Value::as_int).collect::<Option<Vec<_>>>()?[..] {
            [end] => (0, end, 1),
            [start, end] => (start, end, 1),
            [start, end, step] if step != 0 => (start, end, step),
            _ => return None,
        };
        let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
        let numbers = numbers.take_while(|&number| if step > 0 { number < end } else { number > end });
        let values: Vec<Value> = numbers.take(LONGEST_RANGE + 1).map(Value::Int).collect();
        if values.len() > LONGEST_RANGE {
            return None;
        }
        Some(Value::List(self.heap.new_collection(Collection::Range, Items::exactly(values))))
    }

    fn next(&mut self, iterator: &Value<'a>, default: Option<&Value<'a>>) -> Eval<Value<'a>> {
        let id = match *iterator {
            Value::List(id) if self.heap.collection(id) == Collection::Iterator => id,
            Value::List(_) | Value::Tuple(_) | Value::Str(_) | Value::Dict(_) => return self.fail("TypeError"),
            _ => return Ok(self.not_followed(&Arguments::of([iterator.clone()]))),
        };
        let items = self.heap.list(id);
        if self.heap.pending(id).is_none() && items.has_places() && !items.values.is_empty() {
            let first = items.values[0].clone();
            let items = self.heap.change_list(id);
            if items.is_exact {
                items.values.remove(0);
            }
            return Ok(first);
        }
        self.search(iterator, Sink::ReturnFirst, |this| match default {
            Some(default) => Ok(default.clone()),
            None => this.fail_for_want("StopIteration"),
        })
    }

    /// Runs code of the target's own that is no module, in a space of its own.
    pub(super) fn run_snippet(&mut self, code: &str, space: SpaceId) -> Eval<()> {
        let Ok(source) = self.world.sources.snippet(code) else { return Ok(()) };
        let origin = Origin { module: "site".into(), file: None, source, kind: OriginKind::Package };
        self.in_frame(Frame::of(Scope::of(space, origin)), |this| this.module_body(source.top.statements())).0
    }

    /// `spaces` are the globals and the locals, as far as they are given.
    pub(super) fn exec(&mut self, code: &Value<'a>, spaces: &[Value<'a>]) -> Eval<Value<'a>> {
        let code = if let Value::Bytes(text) = code { &Value::Str(text.clone()) } else { code };
        let text = if let Value::Str(text) = code { &**text } else { "import" };
        let code = if !self.is_statement_spent() && !self.is_skimming() { code.as_str() } else { None };
        self.heap.space_mut(self.frame.scope.space).is_held = true;
        let Some(source) = code.and_then(|code| self.world.sources.snippet(code).ok()) else {
            let module = self.frame.scope.origin.module.clone();
            self.note_skipped("runs code that could not be worked out", &module, Ability::of_words(text));
            let globals = spaces.first().cloned().unwrap_or(Value::Dict(self.frame.scope.globals()));
            for space in [globals].iter().chain(spaces) {
                if let Value::Dict(id) = *space {
                    self.heap.forget(id);
                }
            }
            return Ok(self.unknown_result(&Arguments::default()));
        };
        self.steps += code.map_or(0, str::len) as u64 / 8;
        let outer = &self.frame.scope;
        let dict = |index| if let Some(&Value::Dict(id)) = spaces.get(index) { Some(id) } else { None };
        let origin = Origin { module: outer.origin.module.clone(), file: None, source, kind: outer.origin.kind };
        let globals = Rc::new(Scope::of(dict(0).unwrap_or(outer.globals()), origin));
        let locals = globals.inner(dict(1).or(dict(0)).unwrap_or(outer.space));
        let frame = Frame { is_shown: false, ..self.inner_frame(locals) };
        self.in_frame(frame, |this| this.block(source.top.statements())).0.map(|()| Value::None)
    }
}

fn integer(value: &Value) -> Option<i64> {
    value.as_int().or_else(|| value.as_str()?.trim().parse().ok())
}
