//! Code that is not followed: what it may do to its arguments, and what its result remembers of them.
//!
//! In `CDLL(beside_caller("_ops.so"))`, the result of a compiled `beside_caller` is unknown, but keeps `_ops.so`.
//! A function behind an unknown decorator is kept in the same way, so calling the result may call the function.
//!
//! Inside a string, a remembered name is a *hint*: a hole, `HINT`, the name, and another hole. A hint passes through
//! `os.path.join` and the like as any text does, and nothing may be concluded from it but which file is meant.

use std::borrow::Cow;

use super::evaluator::{Eval, Evaluator};
use super::frame::Arguments;
use super::heap::{Collection, SpaceKind};
use super::request::Loader;
use super::value::{HINT, HOLE, Value};
use crate::{knowledge, text};

/// How many of its sources an unknown value keeps.
const MOST_SOURCES: usize = 4;
/// Standard modules whose functions raise nothing which a handler at import would be waiting for.
const QUIET: [&str; 3] = ["logging", "warnings", "typing"];
/// Standard modules whose functions change none of their arguments.
const HARMLESS: [&str; 24] = [
    "atexit",
    "collections",
    "copy",
    "copyreg",
    "ctypes",
    "enum",
    "fnmatch",
    "glob",
    "inspect",
    "json",
    "logging",
    "math",
    "os",
    "pathlib",
    "platform",
    "pprint",
    "re",
    "shlex",
    "shutil",
    "subprocess",
    "textwrap",
    "typing",
    "warnings",
    "weakref",
];

impl<'a> Value<'a> {
    /// An unknown value that was made from these.
    pub fn derived<'v>(given: impl IntoIterator<Item = &'v Self>) -> Self
    where
        'a: 'v,
    {
        let mut sources = Vec::new();
        for value in given.into_iter().flat_map(Self::alternatives) {
            match value {
                Self::Derived(earlier) => sources.extend(earlier.iter().cloned()),
                Self::Function(_) | Self::Object(_) | Self::Descriptor(_) => sources.push(value.clone()),
                Self::Method(method) if matches!(method.0, Self::Function(_)) => sources.push(value.clone()),
                Self::Str(text) | Self::Bytes(text) => sources.extend(library_part(text).map(Self::text)),
                _ => {}
            }
        }
        let mut kept: Vec<Self> = Vec::new();
        for source in sources {
            if kept.len() < MOST_SOURCES && !kept.iter().any(|known| known.is(&source) == Some(true)) {
                kept.push(source);
            }
        }
        if kept.is_empty() { Self::Unknown } else { Self::Derived(kept.into()) }
    }

    /// The text that stands for this value in a string, when the value's own text is not known.
    pub fn hole(&self) -> String {
        let derived = Self::derived([self]);
        let Self::Derived(sources) = &derived else { return HOLE.into() };
        let names: Vec<&str> = sources.iter().filter_map(Self::as_str).collect();
        match names[..] {
            [name] => format!("{HOLE}{HINT}{name}{HOLE}"),
            _ => HOLE.into(),
        }
    }
}

/// A string with holes, less its hints.
pub(super) fn without_hints(text: &str) -> Cow<'_, str> {
    if !text.contains(HINT) || !text.contains(HOLE) {
        return text.into();
    }
    let known: Vec<&str> = text.split(HOLE).filter(|part| !part.starts_with(HINT)).collect();
    known.join(&HOLE.to_string()).into()
}

/// The last piece of a path's file name, be it known or a hint, that looks like a part of a library's name.
pub(super) fn library_part(path: &str) -> Option<&str> {
    let name = path.rsplit('/').next()?;
    name.rsplit(HOLE).map(|part| part.trim_start_matches(HINT)).find(|part| looks_like_library(part))
}

fn looks_like_library(part: &str) -> bool {
    let is_word = ["lib", "libs", "lib32", "lib64", "libexec", "library", "libraries"].contains(&part);
    let is_named = (part.starts_with("lib") && !is_word) || (!part.starts_with(".so") && has_library_suffix(part));
    is_named && !part.contains(|character: char| character.is_whitespace() || "*?%{".contains(character))
}

fn has_library_suffix(part: &str) -> bool {
    part.ends_with(".so") || part.contains(".so.")
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Calls a function that is known only by its dotted name.
    pub(super) fn call_named(&mut self, name: &str, arguments: Arguments<'a>) -> Eval<Value<'a>> {
        if let Some(model) = self.stand_in(name) {
            return self.call(&model, arguments);
        }
        let module = text::stem(name);
        if !self.standard_modules.contains(module) {
            return Ok(self.not_followed(&arguments));
        }
        if !QUIET.contains(&module) {
            self.may_fail(None);
        }
        for value in arguments.values() {
            if HARMLESS.contains(&module) { self.consume_perhaps(value) } else { self.expose(value) }
        }
        Ok(match self.result_of(&arguments) {
            Value::Unknown => Value::Named(name.into()),
            derived => derived,
        })
    }

    /// The model that `rules/python.toml` puts in the place of a function.
    pub(super) fn stand_in(&mut self, name: &str) -> Option<Value<'a>> {
        let (model, function) = knowledge::python().stand_in(name)?;
        let model = self.model(model)?;
        self.heap.get(model, function).value()
    }

    /// Whether a value comes from a module of the standard library that has no model.
    pub(super) fn is_standard(&self, value: &Value) -> bool {
        matches!(value, Value::Named(name) if self.standard_modules.contains(text::stem(name)))
    }

    /// Unknown code may raise, change its arguments, and open a library whose path it is given.
    pub(super) fn not_followed(&mut self, arguments: &Arguments<'a>) -> Value<'a> {
        for value in arguments.values() {
            self.expose(value);
            self.note_library_path(value);
        }
        self.unknown_result(arguments)
    }

    /// The result of an operation that changes nothing, and that could not be worked out.
    pub(super) fn unknown_result(&mut self, arguments: &Arguments<'a>) -> Value<'a> {
        self.may_fail(None);
        self.result_of(arguments)
    }

    /// An unknown value that remembers the functions, classes and names of libraries among some arguments.
    pub(super) fn result_of(&self, arguments: &Arguments<'a>) -> Value<'a> {
        let mut sources = Vec::new();
        for value in arguments.values().flat_map(Value::alternatives) {
            match value {
                Value::Object(id) if self.heap.class(*id).is_none() => sources.extend(self.heap.path_text(value)),
                _ => sources.push(value.clone()),
            }
        }
        Value::derived(&sources)
    }

    /// Calls an unknown value, which may call the functions and classes that went into it.
    pub(super) fn call_derived(&mut self, sources: &[Value<'a>], arguments: &Arguments<'a>) -> Value<'a> {
        let mut results = Vec::new();
        for source in sources.iter().filter(|source| !source.is_data()) {
            self.perhaps(|this| this.call(source, arguments.clone()).map(|result| results.push(result)));
        }
        results.push(self.not_followed(arguments));
        results.extend(sources.iter().filter(|source| source.is_data()).cloned());
        Value::derived(&results)
    }

    /// An attribute of an unknown value. It may be that of a class or an instance that went into the value.
    pub(super) fn attribute_of_derived(&mut self, sources: &[Value<'a>], name: &str) -> Value<'a> {
        let mut results = Vec::new();
        for source in sources {
            match source {
                Value::Object(_) => self.perhaps(|this| {
                    results.extend(this.find_attribute(source, name)?.value());
                    Ok(())
                }),
                Value::Str(_) => results.push(source.clone()),
                _ => {}
            }
        }
        Value::derived(&results)
    }

    /// Allows for changes to a value, and to what it holds, by code that is not followed.
    pub(super) fn expose(&mut self, value: &Value<'a>) {
        self.consume_perhaps(value);
        let mut open = self.forget(value);
        let mut tuples_left = super::value::MOST_ITEMS;
        while let Some(inner) = open.pop() {
            // A list or a dictionary gives its contents only once, but tuples can share their parts without limit.
            if let Value::Tuple(_) = inner {
                let Some(left) = tuples_left.checked_sub(1) else { continue };
                tuples_left = left;
            }
            if inner.is_data() || self.heap.class_of(&inner).is_some() {
                open.extend(self.forget(&inner));
            }
        }
    }

    /// Makes what one value holds uncertain, and gives what was known of that.
    pub(super) fn forget(&mut self, value: &Value<'a>) -> Vec<Value<'a>> {
        let held = match *value {
            Value::Tuple(ref values) | Value::OneOf(ref values) => values.to_vec(),
            Value::List(id) if !self.heap.list(id).is_exact => {
                self.heap.change_list(id).known_places = 0;
                Vec::new()
            }
            Value::List(id) if matches!(self.heap.collection(id), Collection::FrozenSet | Collection::Range) => {
                Vec::new()
            }
            Value::List(id) => {
                let items = self.heap.change_list(id);
                items.is_exact = false;
                items.values.clone()
            }
            Value::Object(_) if self.heap.is_modelled(value) => Vec::new(),
            Value::Object(id) if self.heap.class(id).is_some_and(|class| class.is_model) => Vec::new(),
            // Code that is given a module, or `sys.modules`, nearly always adds names or only reads them.
            Value::Dict(id) | Value::Object(id)
                if id == self.modules || matches!(self.heap.space(id).kind, SpaceKind::Module(_)) =>
            {
                self.heap.space_mut(id).is_open = true;
                Vec::new()
            }
            Value::Dict(id) | Value::Object(id) => self.heap.forget(id),
            _ => Vec::new(),
        };
        self.steps += held.len() as u64 / 8;
        held
    }
}
