//! The built-in functions that cannot be written in Python. `rules/models/builtins.py` has the others.

use std::rc::Rc;

use super::calls::Arguments;
use super::containers::sorted;
use super::evaluator::{Eval, Evaluator, Frame};
use super::heap::{Items, Kind, Lookup};
use super::request::Loader;
use super::value::{MOST_ITEMS, Origin, OriginKind, Scope, SpaceId, Value, all, any};

pub(super) const NAMES: &str = "all any bool bytes callable compile dict exec frozenset getattr globals hasattr int \
    isinstance iter len list locals next object print range reversed set setattr sorted str super tuple type vars zip";

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn builtin(&mut self, name: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let (first, second, count) = (arguments.at(0), arguments.at(1), arguments.positional.len());
        Ok(match name {
            "print" => Value::None,
            "object" => self.exception("_Object", Value::Unknown),
            "bool" => self.heap.truth(&first).into(),
            "int" if count == 1 => {
                let number = first.as_int().or_else(|| first.as_str()?.trim().parse().ok());
                number.map_or_else(|| self.unknown_call(), Value::Int)
            }
            "str" if count == 1 => self.each_alternative(&first, |this, value| this.text(value).map(Value::text))?,
            "len" => {
                let length = first
                    .as_str()
                    .map(|text| text.chars().count())
                    .or_else(|| Some(self.heap.items(&first).exact()?.len()));
                length.map_or(Value::Unknown, |length| Value::Int(length as i64))
            }
            "isinstance" => self.heap.is_instance(&first, &second).into(),
            "callable" => matches!(first, Value::Function(_) | Value::Method(_)).then_some(true).into(),
            "type" if count == 1 => self.heap.class_of(&first).map_or(Value::Unknown, Value::Object),
            "getattr" | "hasattr" | "setattr" => {
                self.each_alternative(&second, |this, key| this.reflect(name, key, arguments))?
            }
            "globals" => Value::Dict(self.frame.scope.globals()),
            "locals" | "vars" if count == 0 => Value::Dict(self.frame.scope.space),
            "vars" => self.attribute(&first, "__dict__")?,
            "dict" => {
                let dict = self.heap.new_space(Kind::Plain);
                self.fill_dict(dict, arguments);
                Value::Dict(dict)
            }
            "list" | "set" | "frozenset" | "tuple" | "iter" | "sorted" | "reversed" | "any" | "all" => {
                let items =
                    if count == 0 && !arguments.has_unknown { Items::exactly([]) } else { self.iterate(&first)? };
                self.of_items(name, items, arguments)
            }
            "zip" => self.zip(&arguments.positional)?,
            "range" => self.range(&arguments.positional).unwrap_or_default(),
            "next" => self.next(&first, arguments.positional.get(1))?,
            "super" => match (&first, &self.frame.receiver) {
                (&Value::Object(class), _) => Value::Super(class, Rc::new(second)),
                (_, Some((class, receiver))) if count == 0 => Value::Super(*class, Rc::new(receiver.clone())),
                _ => Value::Unknown,
            },
            "instance" => match first {
                Value::Object(class) => Value::Object(self.heap.new_space(Kind::Instance(class))),
                _ => Value::Unknown,
            },
            "compile" => first,
            "exec" => self.exec(&first, arguments.positional.get(1..).unwrap_or_default())?,
            _ => self.target(name, arguments)?,
        })
    }

    fn unknown_call(&mut self) -> Value<'a> {
        self.may_fail(None);
        Value::Unknown
    }

    fn reflect(&mut self, function: &str, name: &Value<'a>, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let object = arguments.at(0);
        let Some(name) = name.as_str() else {
            if function == "setattr" {
                self.heap.expose(&object);
            }
            return Ok(Value::Unknown);
        };
        match (function, arguments.positional.get(2)) {
            ("setattr", _) => {
                self.set_attribute(&object, name.to_owned().into(), arguments.at(2));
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

    fn of_items(&mut self, function: &str, mut items: Items<'a>, arguments: &Arguments<'a>) -> Value<'a> {
        let truths = || items.values.iter().map(|value| self.heap.truth(value));
        match function {
            "any" | "all" if !items.is_exact => return Value::Unknown,
            "any" => return any(truths()).into(),
            "all" => return all(truths()).into(),
            "tuple" if items.is_exact => return Value::tuple(items.values),
            "sorted" => items = sorted(items, arguments),
            "reversed" => items.values.reverse(),
            "set" | "frozenset" => {
                let mut seen = rustc_hash::FxHashSet::default();
                items.values.retain(|value| super::heap::key(value).is_none_or(|key| seen.insert(key)));
            }
            _ => {}
        }
        self.heap.new_list(items)
    }

    fn zip(&mut self, iterables: &[Value<'a>]) -> Eval<Value<'a>> {
        let mut columns = Vec::new();
        for iterable in iterables {
            let Some(column) = self.iterate(iterable)?.exact() else { return Ok(Value::Unknown) };
            columns.push(column);
        }
        let rows = 0..columns.iter().map(Vec::len).min().unwrap_or(0);
        Ok(self
            .heap
            .new_list(Items::exactly(rows.map(|row| Value::tuple(columns.iter().map(|column| column[row].clone()))))))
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
        let values: Vec<Value> = numbers.take(MOST_ITEMS / 16 + 1).map(Value::Int).collect();
        (values.len() <= MOST_ITEMS / 16).then(|| self.heap.new_list(Items::exactly(values)))
    }

    fn next(&mut self, iterator: &Value<'a>, default: Option<&Value<'a>>) -> Eval<Value<'a>> {
        let Value::List(list) = *iterator else { return Ok(self.unknown_call()) };
        let items = self.heap.change_list(list);
        match (items.is_exact, items.values.is_empty(), default) {
            (true, false, _) => Ok(items.values.remove(0)),
            (true, true, Some(default)) => Ok(default.clone()),
            (true, true, None) => self.fail_for_want("StopIteration"),
            (false, ..) => {
                Ok(items.values.iter().take(8).chain(default).fold(Value::Unknown, |known, value| known.or(value)))
            }
        }
    }

    /// Runs code of the target's own that is no module, in a space of its own.
    pub(super) fn run_snippet(&mut self, code: &str, space: SpaceId) -> Eval<()> {
        let Ok(source) = self.world.sources.snippet(code) else { return Ok(()) };
        let origin = Origin { module: "site".into(), file: None, source, kind: OriginKind::Package };
        self.in_frame(Frame::of(Scope::of(space, origin)), |this| this.module_body(source.top.statements())).0
    }

    /// `spaces` are the globals and the locals, as far as they are given.
    pub(super) fn exec(&mut self, code: &Value<'a>, spaces: &[Value<'a>]) -> Eval<Value<'a>> {
        let code = if !self.is_statement_spent() && !self.is_skimming() { code.as_str() } else { None };
        let Some(source) = code.and_then(|code| self.world.sources.snippet(code).ok()) else {
            let globals = spaces.first().cloned().unwrap_or(Value::Dict(self.frame.scope.globals()));
            [globals].iter().chain(spaces).for_each(|space| self.heap.expose(space));
            return Ok(self.unknown_call());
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
