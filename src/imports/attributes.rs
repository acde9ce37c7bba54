//! Attributes of modules, classes and instances.

use std::borrow::Cow;

use super::evaluator::{Eval, Evaluator, Exit, Jump};
use super::heap::{Kind, Lookup};
use super::request::Loader;
use super::value::{Definition, SpaceId, Value};

const LONGEST_NAME: usize = 200;
/// The fields of `sys.version_info`, the one named tuple that decides loads.
const VERSION_FIELDS: [&str; 5] = ["major", "minor", "micro", "releaselevel", "serial"];

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn attribute(&mut self, object: &Value<'a>, name: &str) -> Eval<Value<'a>> {
        self.each_alternative(object, |this, object| match this.find_attribute(object, name)? {
            Lookup::Found(value) => Ok(value),
            Lookup::Perhaps(value) => {
                this.may_fail(Some("AttributeError"));
                Ok(value)
            }
            Lookup::Missing if matches!(object, Value::None) => this.fail_for_want("AttributeError"),
            Lookup::Missing => match this.fallback(object) {
                Some(fallback) => this.ask_fallback(&fallback, name),
                None => this.fail("AttributeError"),
            },
        })
    }

    /// Calls `__getattr__`. Code that was not followed may have set the name, and then it is never asked. So its
    /// refusal counts only where a handler expects it, or a load has failed inside it.
    fn ask_fallback(&mut self, fallback: &Value<'a>, name: &str) -> Eval<Value<'a>> {
        let (mark, misses) = (self.mark(), self.misses.len());
        let result = self.call_with(fallback, vec![Value::text(name)]);
        let refusal = self.heap.get(self.builtins, "AttributeError").or(Value::Unknown);
        let is_refusal = |exit: &Exit<'a>| matches!(&exit.jump, Jump::Raise(raised, false) if self.heap.is_instance(&raised.exception, &refusal) == Some(true));
        if self.misses.len() > misses || !self.exits.iter().skip(mark.exits).all(is_refusal) {
            return result;
        }
        self.exits.truncate(mark.exits);
        if result.is_err() {
            self.heap.branches.here = mark.branch;
        }
        Ok(result.unwrap_or_default())
    }

    /// `getattr` with a default.
    pub(super) fn attribute_or(&mut self, object: &Value<'a>, name: &str, default: Value<'a>) -> Eval<Value<'a>> {
        self.each_alternative(object, |this, object| {
            match (this.find_attribute(object, name)?, this.fallback(object)) {
                (Lookup::Missing, Some(fallback)) => {
                    let get = |this: &mut Self| this.call_with(&fallback, vec![Value::text(name)]);
                    this.unless_raised("AttributeError", default.clone(), get)
                }
                (found, _) => Ok(found.or(default.clone())),
            }
        })
    }

    /// An attribute as far as `__getattr__`, which is asked for what is missing.
    pub(super) fn find_attribute(&mut self, object: &Value<'a>, name: &str) -> Eval<Lookup<'a>> {
        Ok(match object {
            Value::Named(path) => Lookup::Perhaps(named(path, name)),
            Value::None if !name.starts_with("__") => Lookup::Missing,
            Value::Tuple(values) if values.len() == VERSION_FIELDS.len() && VERSION_FIELDS.contains(&name) => {
                let field = VERSION_FIELDS.iter().zip(values.iter()).find(|(field, _)| **field == name);
                Lookup::Found(field.map(|(_, value)| value.clone()).unwrap_or_default())
            }
            Value::Str(_) | Value::List(_) | Value::Dict(_) if !name.starts_with("__") => {
                Lookup::Found(Value::method(Value::Named(name.into()), object.clone()))
            }
            Value::Builtin("object") if name == "__new__" => Lookup::Found(Value::Builtin("instance")),
            Value::Function(function) if name == "__name__" => match function.definition {
                Definition::Def(definition) if !function.is_decorated => Lookup::Found(Value::text(&definition.name)),
                _ => Lookup::Found(Value::Unknown),
            },
            Value::Super(class, receiver) => {
                let Value::Object(id) = **receiver else { return Ok(Lookup::Perhaps(Value::Unknown)) };
                let own = self.heap.class_of(receiver).unwrap_or(id);
                let skipped =
                    self.heap.lineage(own).position(|ancestor| ancestor == *class).map_or(usize::MAX, |at| at + 1);
                Lookup::Found(match self.heap.inherited(own, skipped, name) {
                    Some(member) => self.bound(member, own, (name != "__new__").then_some(receiver.as_ref()))?,
                    None if name == "__new__" => Value::Builtin("instance"),
                    None if name == "__init__" && !self.heap.has_unknown_base(own) => Value::Builtin("print"),
                    None => Value::Unknown,
                })
            }
            Value::Object(id) if name == "__dict__" => Lookup::Found(Value::Dict(*id)),
            Value::Object(id) => self.find_in_object(*id, name)?,
            _ => Lookup::Perhaps(Value::Unknown),
        })
    }

    fn find_in_object(&mut self, id: SpaceId, name: &str) -> Eval<Lookup<'a>> {
        let (object, own) = (Value::Object(id), self.heap.get(id, name));
        let class = match self.heap.space(id).kind.clone() {
            Kind::Class(..) => id,
            Kind::Instance(class) if name == "__class__" => return Ok(Lookup::Found(Value::Object(class))),
            _ if own.exists() != Some(false) => return Ok(own),
            Kind::Instance(class) => class,
            // Code that is not followed can set a module's names, so only a model can say that one is absent.
            Kind::Module(module) => {
                let absent = self.heap.items(&self.heap.get(id, "__absent__").or(Value::Unknown)).values;
                let is_absent = absent.iter().any(|absent| absent.as_str() == Some(name));
                let is_asked = is_absent || self.fallback(&object).is_some();
                return Ok(if is_asked { Lookup::Missing } else { Lookup::Perhaps(named(&module, name)) });
            }
            Kind::Plain => return Ok(Lookup::Perhaps(Value::Unknown)),
        };
        let is_open = name.starts_with("__")
            || self.heap.has_unknown_base(class)
            || [id].into_iter().chain(self.heap.lineage(class)).any(|space| self.heap.space(space).is_open);
        Ok(match self.heap.inherited(class, 0, name) {
            Some(member) => Lookup::Found(self.bound(member, class, (class != id).then_some(&object))?),
            None if is_open && self.fallback(&object).is_none() => Lookup::Perhaps(Value::Unknown),
            None => Lookup::Missing,
        })
    }

    /// The `__getattr__` of a module or an instance.
    fn fallback(&self, object: &Value<'a>) -> Option<Value<'a>> {
        let Value::Object(id) = *object else { return None };
        match self.heap.space(id).kind {
            Kind::Module(_) => self.heap.get(id, "__getattr__").value(),
            Kind::Instance(class) => Some(Value::method(self.heap.inherited(class, 0, "__getattr__")?, object.clone())),
            _ => None,
        }
    }

    /// What a member of a class is, when it is reached through the class or an instance.
    fn bound(&mut self, member: Value<'a>, class: SpaceId, instance: Option<&Value<'a>>) -> Eval<Value<'a>> {
        let Value::Function(function) = &member else {
            // An instance in a class may be a descriptor, whose `__get__` is not followed.
            let class = self.heap.class_of(&member);
            let is_descriptor = class.is_some_and(|class| self.heap.inherited(class, 0, "__get__").is_some());
            return Ok(if is_descriptor { Value::Unknown } else { member });
        };
        Ok(match instance {
            _ if function.has_decorator(&["staticmethod"]) => member,
            _ if function.has_decorator(&["classmethod"]) => Value::method(member, Value::Object(class)),
            Some(instance) if function.has_decorator(&["property", "cached_property"]) => {
                self.call_with(&member, vec![instance.clone()])?
            }
            Some(instance) => Value::method(member, instance.clone()),
            None => member,
        })
    }

    /// What an object holds itself under a name.
    pub(super) fn member(&self, object: &Value<'a>, name: &str) -> Option<Value<'a>> {
        if let Value::Object(id) = *object { self.heap.get(id, name).value() } else { None }
    }

    /// Calls a special method of an instance. Without one, the result is unknown.
    pub(super) fn call_method(&mut self, object: &Value<'a>, name: &str, arguments: Vec<Value<'a>>) -> Eval<Value<'a>> {
        match self.heap.class_of(object).and_then(|class| self.heap.inherited(class, 0, name)) {
            Some(method) => self.call_with(&Value::method(method, object.clone()), arguments),
            None => Ok(Value::Unknown),
        }
    }

    pub(super) fn set_attribute(&mut self, object: &Value<'a>, name: Cow<'a, str>, value: Value<'a>) {
        match object {
            Value::Object(id) => self.heap.set(*id, name, value),
            Value::OneOf(objects) => {
                for object in objects.iter() {
                    self.perhaps(|this| {
                        this.set_attribute(object, name.clone(), value.clone());
                        Ok(())
                    });
                }
            }
            _ => {}
        }
    }
}

fn named<'a>(path: &str, name: &str) -> Value<'a> {
    if path.len() > LONGEST_NAME { Value::Unknown } else { Value::Named([path, ".", name].concat().into()) }
}
