//! Attributes of modules, classes and instances.

use std::borrow::Cow;
use std::rc::Rc;

use super::evaluator::{Eval, Evaluator};
use super::frame::{Exit, Jump};
use super::heap::{Lookup, SpaceKind};
use super::request::Loader;
use super::value::{Definition, Descriptor, Function, SpaceId, Value};

const LONGEST_NAME: usize = 200;
/// The fields of `sys.version_info`, the one named tuple that decides loads.
const VERSION_FIELDS: [&str; 5] = ["major", "minor", "micro", "releaselevel", "serial"];
/// Attributes that every module has, and that every instance has. `__getattr__` is never asked for these.
const OF_MODULES: [&str; 6] = ["__doc__", "__spec__", "__loader__", "__class__", "__builtins__", "__cached__"];
const OF_INSTANCES: [&str; 8] =
    ["__doc__", "__module__", "__init__", "__repr__", "__str__", "__eq__", "__hash__", "__setattr__"];
/// The public methods of the built-in types.
const STRING_METHODS: &str = "capitalize casefold center count decode encode endswith expandtabs find format \
    format_map hex index isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace \
    istitle isupper join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust \
    rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill";
const LIST_METHODS: &str = "append clear copy count extend index insert pop remove reverse sort";
const SET_METHODS: &str = "add clear copy difference difference_update discard intersection intersection_update \
    isdisjoint issubset issuperset pop remove symmetric_difference symmetric_difference_update union update";
const DICT_METHODS: &str = "clear copy fromkeys get items keys pop popitem setdefault update values";

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn attribute(&mut self, object: &Value<'a>, name: &str) -> Eval<Value<'a>> {
        self.each_alternative(object, |this, object| match this.find_attribute(object, name)? {
            Lookup::Found(value) => Ok(value),
            Lookup::Perhaps(Value::Named(path)) if is_logging_function(&path) => Ok(Value::Named(path)),
            Lookup::Perhaps(value) => {
                this.may_fail(Some("AttributeError"));
                Ok(value)
            }
            Lookup::Missing if matches!(object, Value::None) => this.fail_for_want("AttributeError"),
            Lookup::Missing => match this.fallback(object) {
                Some(fallback) if this.heap.is_modelled(object) => this.call_with(&fallback, vec![Value::text(name)]),
                Some(fallback) => this.ask_fallback(&fallback, name),
                None => this.fail("AttributeError"),
            },
        })
    }

    /// Calls `__getattr__`. Code that was not followed may have set the name, and then it is never asked. So its
    /// refusal counts only where a handler expects it, or a load has failed inside it.
    fn ask_fallback(&mut self, fallback: &Value<'a>, name: &str) -> Eval<Value<'a>> {
        let mark = self.mark();
        let misses = self.misses.len();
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
            Value::Str(_) | Value::Bytes(_) | Value::List(_) | Value::Dict(_) => self.find_builtin_method(object, name),
            Value::Descriptor(descriptor) => match (&**descriptor, name) {
                (Descriptor::Property { .. }, "getter" | "setter" | "deleter") => {
                    Lookup::Found(builtin_method(object, name))
                }
                (Descriptor::StaticMethod(function) | Descriptor::ClassMethod(function), "__func__")
                | (Descriptor::Property { getter: function, .. }, "fget") => Lookup::Found(function.clone()),
                _ => Lookup::Perhaps(Value::Unknown),
            },
            Value::Builtin(class) => match (*class, name) {
                ("object" | "type", "__new__") => Lookup::Found(Value::Builtin("instance")),
                ("object" | "type", "__setattr__") => Lookup::Found(Value::Builtin("store")),
                ("object" | "type", "__init__") => Lookup::Found(Value::Builtin("nothing")),
                ("type", "__call__") => Lookup::Found(Value::Builtin("construct")),
                ("dict", "fromkeys") => Lookup::Found(self.heap.get(self.builtins, "_fromkeys").or(Value::Unknown)),
                _ => Lookup::Perhaps(Value::Unknown),
            },
            Value::Function(function) => self.find_in_function(function, name),
            Value::Derived(sources) => Lookup::Perhaps(self.attribute_of_derived(sources, name)),
            Value::Super(class, receiver) => Lookup::Found(self.find_in_ancestors(*class, receiver, name)?),
            Value::Object(id) if name == "__dict__" => Lookup::Found(Value::Dict(*id)),
            Value::Object(id) => match self.heap.space(*id).kind.clone() {
                SpaceKind::Module(module) => self.find_in_module(*id, &module, name),
                SpaceKind::Class(_) => self.find_in_class(*id, name)?,
                SpaceKind::Instance(class) => self.find_in_instance(*id, class, name)?,
                SpaceKind::Plain => Lookup::Perhaps(Value::Unknown),
            },
            _ => Lookup::Perhaps(Value::Unknown),
        })
    }

    fn find_builtin_method(&self, object: &Value<'a>, name: &str) -> Lookup<'a> {
        let methods = match self.heap.type_name(object) {
            Some("str") if !matches!(name, "decode" | "hex") => STRING_METHODS,
            Some("bytes") if !matches!(name, "encode" | "format") => STRING_METHODS,
            Some("str" | "bytes") => return Lookup::Missing,
            Some("list") => LIST_METHODS,
            Some("set") => SET_METHODS,
            Some("dict") => DICT_METHODS,
            _ => "",
        };
        let method = builtin_method(object, name);
        if methods.split(' ').any(|known| known == name) {
            return Lookup::Found(method);
        }
        // Calling what may be a method that changes its receiver must still be seen to do so.
        Lookup::Perhaps(if matches!(object, Value::List(_) | Value::Dict(_)) { method } else { Value::Unknown })
    }

    fn find_in_function(&self, function: &Rc<Function<'a>>, name: &str) -> Lookup<'a> {
        let own = self.heap.function_attribute(function, name);
        let usual = match (name, function.definition) {
            ("__name__", Definition::Def(definition)) => Value::text(&definition.name),
            ("__name__" | "__qualname__" | "__module__" | "__doc__", _) => Value::Unknown,
            _ if own.exists() == Some(true) => return own,
            _ => return Lookup::Perhaps(own.or(Value::Unknown)),
        };
        Lookup::Found(own.or(usual))
    }

    /// An attribute of `super()`.
    fn find_in_ancestors(&mut self, class: SpaceId, receiver: &Value<'a>, name: &str) -> Eval<Value<'a>> {
        let Value::Object(id) = *receiver else { return Ok(Value::Unknown) };
        let is_subclass = self.heap.lineage(id).any(|ancestor| ancestor == class);
        let metaclass = self.heap.class(id).and_then(|own| own.metaclass).filter(|_| !is_subclass);
        let own = self.heap.class_of(receiver).or(metaclass).unwrap_or(id);
        let Some(place) = self.heap.lineage(own).position(|ancestor| ancestor == class) else {
            return Ok(Value::Unknown);
        };
        let is_opaque = self.heap.class(own).is_none_or(|own| own.is_opaque);
        let is_plain = !self.heap.has_unknown_base(own) || (metaclass.is_some() && !is_opaque);
        Ok(match (self.heap.inherited(own, place + 1, name), name) {
            (Some(member), "__init_subclass__") => self.bound_to_class(member, own)?,
            (Some(member), _) => self.bound(member, own, (name != "__new__" && own != id).then_some(receiver))?,
            (None, "__new__") => Value::Builtin("instance"),
            (None, "__init_subclass__") => Value::Builtin("nothing"),
            (None, "__init__") if is_plain => Value::Builtin("nothing"),
            (None, "__setattr__") if is_plain => Value::method(Value::Builtin("store"), receiver.clone()),
            (None, "__call__") if metaclass.is_some() => Value::method(Value::Builtin("construct"), receiver.clone()),
            (None, "__setattr__") => Value::method(Value::Unknown, receiver.clone()),
            (None, _) => Value::Unknown,
        })
    }

    /// Code that is not followed can set a module's names, so only a model can say that one is absent.
    fn find_in_module(&self, id: SpaceId, module: &str, name: &str) -> Lookup<'a> {
        let own = self.heap.get(id, name);
        if own.exists() != Some(false) {
            return own;
        }
        if OF_MODULES.contains(&name) {
            return Lookup::Found(Value::Unknown);
        }
        let absent = self.heap.items(&self.heap.get(id, "__absent__").or(Value::Unknown)).values;
        let is_absent = absent.iter().any(|absent| absent.as_str() == Some(name));
        let is_asked = is_absent || self.fallback(&Value::Object(id)).is_some();
        if is_asked { Lookup::Missing } else { Lookup::Perhaps(named(module, name)) }
    }

    fn find_in_class(&mut self, id: SpaceId, name: &str) -> Eval<Lookup<'a>> {
        let Some(class) = self.heap.class(id) else { return Ok(Lookup::Missing) };
        let metaclass = class.metaclass;
        if let Some(member) = self.heap.inherited(id, 0, name) {
            return Ok(Lookup::Found(self.bound(member, id, None)?));
        }
        if name == "__name__" {
            return Ok(Lookup::Found(class.name.clone().map_or(Value::Unknown, Value::Str)));
        }
        if let Some(metaclass) = metaclass
            && let Some(member) = self.heap.inherited(metaclass, 0, name)
        {
            return Ok(Lookup::Found(self.bound(member, metaclass, Some(&Value::Object(id)))?));
        }
        if name == "__new__" {
            return Ok(Lookup::Found(Value::Builtin("instance")));
        }
        let is_open =
            self.is_open(id, name) || name == "mro" || self.heap.may_define(&Value::Object(id), "__getattr__");
        Ok(if is_open { Lookup::Perhaps(Value::Unknown) } else { Lookup::Missing })
    }

    fn find_in_instance(&mut self, id: SpaceId, class: SpaceId, name: &str) -> Eval<Lookup<'a>> {
        let instance = Value::Object(id);
        if name == "__class__" {
            return Ok(Lookup::Found(Value::Object(class)));
        }
        let own = self.heap.get(id, name);
        let member = self.heap.inherited(class, 0, name);
        let found = match member {
            Some(member) if own.exists() != Some(true) || self.is_data_descriptor(&member) => {
                // Code that was not followed may have given the instance a value of its own.
                let may_be_hidden = self.heap.space(id).is_open && member.is_data();
                let value = self.bound(member, class, Some(&instance))?;
                let value = if may_be_hidden { value.or(&Value::Unknown) } else { value };
                Lookup::Found(if own.exists().is_none() { own.or(value) } else { value })
            }
            _ if own.exists() != Some(false) => own,
            _ if OF_INSTANCES.contains(&name) => Lookup::Found(Value::Unknown),
            _ if self.fallback(&instance).is_some() => Lookup::Missing,
            _ if self.heap.has_unknown_base(class) => Lookup::Perhaps(Value::Unknown),
            _ if self.heap.space(id).is_open || self.is_open(class, name) => Lookup::Perhaps(Value::Unknown),
            _ => Lookup::Missing,
        };
        if self.heap.inherited(class, 0, "__getattribute__").is_some() {
            return Ok(Lookup::Perhaps(found.value().map_or(Value::Unknown, |value| value.or(&Value::Unknown))));
        }
        Ok(found)
    }

    /// Whether a class may have an attribute that was not seen to be set.
    fn is_open(&self, class: SpaceId, name: &str) -> bool {
        name.starts_with("__")
            || self.heap.has_unknown_base(class)
            || self.heap.lineage(class).any(|ancestor| self.is_partly_known(ancestor))
    }

    /// A model leaves out the members that do not matter, but an empty one, such as `abc.ABC`, has none.
    fn is_partly_known(&self, class: SpaceId) -> bool {
        let is_model = self.heap.class(class).is_some_and(|class| class.is_model);
        self.heap.space(class).is_open || (is_model && self.heap.size(class) > 0)
    }

    fn is_data_descriptor(&self, member: &Value<'a>) -> bool {
        let is_property = matches!(member, Value::Descriptor(own) if matches!(**own, Descriptor::Property { .. }));
        is_property || self.special_method(member, "__set__").is_some()
    }

    /// The `__getattr__` of a module or an instance.
    fn fallback(&self, object: &Value<'a>) -> Option<Value<'a>> {
        let Value::Object(id) = *object else { return None };
        match self.heap.space(id).kind {
            SpaceKind::Module(_) => self.heap.get(id, "__getattr__").value(),
            SpaceKind::Instance(class) => {
                Some(Value::method(self.heap.inherited(class, 0, "__getattr__")?, object.clone()))
            }
            _ => None,
        }
    }

    /// What a member of a class is, when it is reached through the class or an instance.
    pub(super) fn bound(&mut self, member: Value<'a>, class: SpaceId, instance: Option<&Value<'a>>) -> Eval<Value<'a>> {
        Ok(match (&member, instance) {
            (Value::Function(_), Some(instance)) => Value::method(member, instance.clone()),
            (Value::Descriptor(descriptor), _) => match (&**descriptor, instance) {
                (Descriptor::StaticMethod(function), _) => function.clone(),
                (Descriptor::ClassMethod(function), _) => Value::method(function.clone(), Value::Object(class)),
                (Descriptor::Property { getter, .. }, Some(instance)) => {
                    self.call_with(getter, vec![instance.clone()])?
                }
                (Descriptor::Property { .. }, None) => member,
            },
            (Value::OneOf(_), _) => {
                self.each_alternative(&member, |this, one| this.bound(one.clone(), class, instance))?
            }
            (Value::Derived(sources), _) => {
                let mut bound = Vec::new();
                for source in sources.iter() {
                    self.perhaps(|this| this.bound(source.clone(), class, instance).map(|one| bound.push(one)));
                }
                Value::derived(&bound)
            }
            (Value::Object(_), _) if self.special_method(&member, "__get__").is_some() => {
                let instance = instance.cloned().unwrap_or(Value::None);
                self.call_method(&member, "__get__", vec![instance, Value::Object(class)])?
            }
            _ if member.is_data() && self.heap.class(class).is_some_and(|class| class.is_opaque) => {
                // The value may as well be the one that was written, and then the caller may change it.
                self.forget(&member);
                Value::derived([&member])
            }
            _ => member,
        })
    }

    /// A hook that is a class method whether or not it is decorated as one.
    pub(super) fn bound_to_class(&mut self, hook: Value<'a>, class: SpaceId) -> Eval<Value<'a>> {
        self.bound(hook, class, Some(&Value::Object(class)))
    }

    /// What an object holds itself under a name.
    pub(super) fn member(&self, object: &Value<'a>, name: &str) -> Option<Value<'a>> {
        if let Value::Object(id) = *object { self.heap.get(id, name).value() } else { None }
    }

    /// A special method of an instance, as its class has it.
    pub(super) fn special_method(&self, object: &Value<'a>, name: &str) -> Option<Value<'a>> {
        self.heap.inherited(self.heap.class_of(object)?, 0, name)
    }

    pub(super) fn bound_special_method(&mut self, object: &Value<'a>, name: &str) -> Eval<Option<Value<'a>>> {
        let Some((class, method)) = self.heap.class_of(object).zip(self.special_method(object, name)) else {
            return Ok(None);
        };
        self.step(|this| this.bound(method, class, Some(object))).map(Some)
    }

    /// Calls a special method of an instance. Without one, the result is unknown.
    pub(super) fn call_method(&mut self, object: &Value<'a>, name: &str, arguments: Vec<Value<'a>>) -> Eval<Value<'a>> {
        match self.bound_special_method(object, name)? {
            Some(method) => self.call_with(&method, arguments),
            None => Ok(Value::Unknown),
        }
    }

    /// `object.name = value`.
    pub(super) fn assign_attribute(&mut self, object: &Value<'a>, name: Cow<'a, str>, value: Value<'a>) -> Eval<()> {
        let assign = |this: &mut Self, object: &Value<'a>| match this.special_method(object, "__setattr__") {
            Some(_) => this.call_method(object, "__setattr__", vec![Value::text(&name), value.clone()]),
            None => this.store_attribute(object, name.clone(), value.clone()),
        };
        self.each_alternative(object, assign).map(drop)
    }

    /// `object.__setattr__`, which gives the value to a property or another descriptor if the class has one.
    pub(super) fn store_attribute(
        &mut self,
        object: &Value<'a>,
        name: Cow<'a, str>,
        value: Value<'a>,
    ) -> Eval<Value<'a>> {
        match self.special_method(object, &name).filter(|member| self.is_data_descriptor(member)) {
            Some(Value::Descriptor(descriptor)) => match &*descriptor {
                Descriptor::Property { setter: Value::None, .. } => self.fail("AttributeError"),
                Descriptor::Property { setter, .. } => self.call_with(setter, vec![object.clone(), value]),
                _ => Ok(Value::None),
            },
            Some(descriptor) => self.call_method(&descriptor, "__set__", vec![object.clone(), value]),
            None => {
                self.set_attribute(object, name, value);
                Ok(Value::None)
            }
        }
    }

    /// Puts a value in an object, without running any of its code.
    pub(super) fn set_attribute(&mut self, object: &Value<'a>, name: Cow<'a, str>, value: Value<'a>) {
        match object {
            Value::Object(id) => self.heap.set(*id, name, value),
            Value::Function(function) => self.heap.set_function_attribute(function, name, value),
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

/// A method of a built-in type, bound to its receiver.
fn builtin_method<'a>(receiver: &Value<'a>, name: &str) -> Value<'a> {
    Value::method(Value::Builtin("method"), Value::tuple([receiver.clone(), Value::text(name)]))
}

/// What `getter`, `setter` or `deleter` makes of a property.
pub(super) fn changed_property<'a>(property: &Descriptor<'a>, method: &str, function: Value<'a>) -> Value<'a> {
    let Descriptor::Property { getter, setter } = property else { return Value::Unknown };
    let getter = if method == "getter" { &function } else { getter };
    let setter = if method == "setter" { &function } else { setter };
    Value::Descriptor(Rc::new(Descriptor::Property { getter: getter.clone(), setter: setter.clone() }))
}

/// Every release has these, on the module and on each logger. Code often calls one between a load and its `return`.
fn is_logging_function(path: &str) -> bool {
    let name = path.strip_prefix("logging.").map(|rest| rest.trim_start_matches("getLogger."));
    matches!(name, Some("getLogger" | "debug" | "info" | "warning" | "error" | "exception" | "critical" | "log"))
}

fn named<'a>(path: &str, name: &str) -> Value<'a> {
    if path.len() > LONGEST_NAME { Value::Unknown } else { Value::Named([path, ".", name].concat().into()) }
}
