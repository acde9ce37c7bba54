//! What an expression is known to be.

use std::cmp::Ordering;
use std::path::PathBuf;
use std::rc::Rc;

use ruff_python_ast::{Alias, ExprLambda, StmtFunctionDef};

use super::branches::Branch;
use super::source::{Block, Source};

/// Stands in a string for a part that is not known. No path or name can hold it.
pub(super) const HOLE: char = '\0';
/// Between two holes, this marks text that went into the unknown part and need not be in it.
pub(super) const HINT: char = '\x01';
pub(super) const LONGEST_STRING: usize = 16 << 10;
pub(super) const MOST_ITEMS: usize = 4096;
const MOST_ALTERNATIVES: usize = 6;
/// How deep tuples are compared.
const DEEPEST: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SpaceId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ListId(pub u32);

#[derive(Clone, Default)]
pub(super) enum Value<'a> {
    #[default]
    Unknown,
    /// Unknown too, but reached by this dotted name from a module whose source was not followed.
    Named(Rc<str>),
    /// Unknown too, but made by code that was given these functions, classes and names of libraries.
    Derived(Rc<[Self]>),
    /// One of a few values, depending on something unknown.
    OneOf(Rc<[Self]>),
    None,
    Bool(bool),
    Int(i64),
    Str(Rc<str>),
    /// Bytes that are text in UTF-8, such as an encoded path.
    Bytes(Rc<str>),
    Tuple(Rc<[Self]>),
    /// A list, a set, an iterator or another collection. The heap knows which.
    List(ListId),
    Dict(SpaceId),
    /// A module, a class or an instance.
    Object(SpaceId),
    Function(Rc<Function<'a>>),
    /// A function that the evaluator carries out itself.
    Builtin(&'a str),
    /// A callable and its first argument. For a method of a built-in type, these are the built-in `method` and a pair of
    /// the receiver and the method's name.
    Method(Rc<(Self, Self)>),
    Descriptor(Rc<Descriptor<'a>>),
    /// `super()` in a class, for an instance.
    Super(SpaceId, Rc<Self>),
    /// What a lazy import binds. Reading the name makes the import.
    Lazy(Rc<LazyImport<'a>>),
}

pub(super) enum LazyImport<'a> {
    /// `lazy import a.b`.
    Module(&'a Alias),
    /// `lazy from a import b`.
    Member(String, &'a str),
}

/// What the built-in decorators make of a function in a class.
pub(super) enum Descriptor<'a> {
    StaticMethod(Value<'a>),
    ClassMethod(Value<'a>),
    Property { getter: Value<'a>, setter: Value<'a> },
}

pub(super) struct Function<'a> {
    pub definition: Definition<'a>,
    pub scope: Rc<Scope<'a>>,
    /// The defaults that are no literals, each with the place of its parameter.
    pub defaults: Box<[(usize, Value<'a>)]>,
    /// The newest branch when the function was defined.
    pub made_after: Branch,
}

#[derive(Clone, Copy)]
pub(super) enum Definition<'a> {
    Def(&'a StmtFunctionDef),
    Lambda(&'a ExprLambda),
}

/// Where names are looked up, and the code that does so.
pub(super) struct Scope<'a> {
    pub space: SpaceId,
    /// `None` for the globals.
    pub parent: Option<Rc<Self>>,
    pub is_class: bool,
    pub is_comprehension: bool,
    pub origin: Rc<Origin<'a>>,
    pub block: &'a Block,
}

/// Where code comes from.
pub(super) struct Origin<'a> {
    pub module: Rc<str>,
    /// `None` for a model, and for code that has no place to show.
    pub file: Option<PathBuf>,
    pub source: &'a Source,
    pub kind: OriginKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OriginKind {
    Package,
    Script,
    /// A module of the standard library, which is followed only for its imports.
    StandardLibrary,
    Model,
}

impl<'a> Value<'a> {
    pub fn text(text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        if text.len() > LONGEST_STRING { Self::Unknown } else { Self::Str(text.into()) }
    }

    pub fn bytes(text: impl AsRef<str>) -> Self {
        match Self::text(text) {
            Self::Str(text) => Self::Bytes(text),
            unknown => unknown,
        }
    }

    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Rc<[Self]> = items.into_iter().collect();
        if items.len() > MOST_ITEMS { Self::Unknown } else { Self::Tuple(items) }
    }

    pub fn method(callable: Self, receiver: Self) -> Self {
        Self::Method(Rc::new((callable, receiver)))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown | Self::Named(_) | Self::Derived(_))
    }

    /// Whether the value is plain data, as opposed to code or an object that may hold code.
    pub fn is_data(&self) -> bool {
        let is_scalar = matches!(self, Self::None | Self::Bool(_) | Self::Int(_) | Self::Str(_) | Self::Bytes(_));
        is_scalar || matches!(self, Self::Tuple(_) | Self::List(_) | Self::Dict(_) | Self::OneOf(_))
    }

    /// A string of which every part is known.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) if !text.contains(HOLE) => Some(text),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Int(number) => Some(number),
            Self::Bool(truth) => Some(truth.into()),
            _ => None,
        }
    }

    pub fn alternatives(&self) -> &[Self] {
        if let Self::OneOf(values) = self { values } else { std::slice::from_ref(self) }
    }

    /// What is known of a value that is this or the other.
    pub fn or(&self, other: &Self) -> Self {
        let mut all = self.alternatives().to_vec();
        for value in other.alternatives() {
            match all.iter_mut().find(|known| known.is_interchangeable(value)) {
                Some(known) if matches!(value, Self::Derived(_)) => *known = Self::derived([&*known, value]),
                Some(_) => {}
                None => all.push(value.clone()),
            }
        }
        // A loop over something unknown is followed once, so a number that changes may be any number.
        let numbers = all.iter().filter(|value| matches!(value, Self::Int(_))).count();
        match &all[..] {
            [only] => only.clone(),
            _ if numbers > 1 || all.len() > MOST_ALTERNATIVES => Self::derived(&all),
            _ => Self::OneOf(all.into()),
        }
    }

    fn is_interchangeable(&self, other: &Self) -> bool {
        let is_same_type = std::mem::discriminant(self) == std::mem::discriminant(other);
        (self.is_unknown() && other.is_unknown()) || (is_same_type && self.is(other) == Some(true))
    }

    /// Like [`Self::or`], for the two ways of one expression, where two numbers are no sign of a loop.
    pub fn either(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) if a != b => Self::OneOf([self.clone(), other.clone()].into()),
            _ => self.or(other),
        }
    }

    /// The answer that every alternative gives.
    pub fn agreed<T: PartialEq>(&self, question: impl Fn(&Self) -> Option<T>) -> Option<T> {
        let mut answers = self.alternatives().iter().map(question);
        let first = answers.next()??;
        answers.all(|answer| answer.as_ref() == Some(&first)).then_some(first)
    }

    /// Python's `is`. Whether two equal strings, tuples or large numbers are one object is up to the interpreter.
    pub fn is_identical(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::OneOf(_), _) => self.agreed(|value| value.is_identical(other)),
            (_, Self::OneOf(_)) => other.is_identical(self),
            (Self::Int(_), Self::Bool(_)) | (Self::Bool(_), Self::Int(_)) => Some(false),
            (Self::Int(a), Self::Int(b)) if a == b => (-5..=256).contains(a).then_some(true),
            (Self::Str(a), Self::Str(b)) if Rc::ptr_eq(a, b) && !a.contains(HOLE) => Some(true),
            (Self::Tuple(a), Self::Tuple(b)) if Rc::ptr_eq(a, b) => Some(true),
            (Self::Str(_) | Self::Bytes(_) | Self::Tuple(_), _) => self.is(other).filter(|is_equal| !is_equal),
            _ => self.is(other),
        }
    }

    /// Whether two values are one object, or equal constants.
    pub fn is(&self, other: &Self) -> Option<bool> {
        self.is_within(other, DEEPEST)
    }

    fn is_within(&self, other: &Self, depth: usize) -> Option<bool> {
        match (self, other) {
            (Self::OneOf(_), _) => self.agreed(|value| value.is_within(other, depth)),
            (_, Self::OneOf(_)) => other.is_within(self, depth),
            _ if self.is_unknown() || other.is_unknown() => None,
            (Self::None, Self::None) => Some(true),
            (Self::Int(_) | Self::Bool(_), Self::Int(_) | Self::Bool(_)) => Some(self.as_int() == other.as_int()),
            (Self::Str(a), Self::Str(b)) => are_equal(a, b),
            (Self::Bytes(a), Self::Bytes(b)) => (!a.contains(HOLE) && !b.contains(HOLE)).then(|| a == b),
            (Self::Tuple(a), Self::Tuple(b)) if a.len() != b.len() => Some(false),
            (Self::Tuple(a), Self::Tuple(b)) => {
                if a.len() > 16 {
                    return None;
                }
                let depth = depth.checked_sub(1)?;
                all(a.iter().zip(b.iter()).map(|(a, b)| a.is_within(b, depth)))
            }
            (Self::List(a), Self::List(b)) => Some(a == b),
            (Self::Dict(a), Self::Dict(b)) | (Self::Object(a), Self::Object(b)) => Some(a == b),
            (Self::Function(a), Self::Function(b)) => Some(Rc::ptr_eq(a, b)),
            (Self::Builtin(a), Self::Builtin(b)) => Some(a == b),
            (Self::Descriptor(a), Self::Descriptor(b)) => Some(Rc::ptr_eq(a, b)),
            (Self::Method(_), Self::Method(_)) | (Self::Super(..), Self::Super(..)) => None,
            _ => Some(false),
        }
    }

    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        let simple = |a: &Self, b: &Self| match (a, b) {
            (Self::Str(_), Self::Str(_)) => Some(a.as_str()?.cmp(b.as_str()?)),
            _ => Some(a.as_int()?.cmp(&b.as_int()?)),
        };
        let (Self::Tuple(a), Self::Tuple(b)) = (self, other) else { return simple(self, other) };
        let mut orders = a.iter().zip(b.iter()).map(|(a, b)| simple(a, b));
        orders.find(|order| *order != Some(Ordering::Equal)).unwrap_or(Some(a.len().cmp(&b.len())))
    }
}

/// A string with holes differs from one that lacks any of its known parts.
fn are_equal(a: &str, b: &str) -> Option<bool> {
    let (partial, whole) = match (a.contains(HOLE), b.contains(HOLE)) {
        (false, false) => return Some(a == b),
        (true, true) => return None,
        (true, false) => (a, b),
        (false, true) => (b, a),
    };
    let mut known = partial.split(HOLE).filter(|part| !part.starts_with(HINT));
    known.any(|part| !whole.contains(part)).then_some(false)
}

impl From<Option<bool>> for Value<'_> {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Unknown, Self::Bool)
    }
}

/// `and` over three values: one that is false decides, even beside one that is unknown.
pub(super) fn all(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut answer = Some(true);
    for truth in truths {
        match truth {
            Some(false) => return truth,
            None => answer = None,
            Some(true) => {}
        }
    }
    answer
}

pub(super) fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    all(truths.into_iter().map(|truth| truth.map(|truth| !truth))).map(|truth| !truth)
}

impl<'a> Scope<'a> {
    /// The globals of a module.
    pub fn of(space: SpaceId, origin: Origin<'a>) -> Self {
        Self {
            space,
            parent: None,
            is_class: false,
            is_comprehension: false,
            block: &origin.source.top,
            origin: Rc::new(origin),
        }
    }

    /// A scope in which no code runs.
    pub fn empty(space: SpaceId) -> Self {
        Self::of(space, Origin { module: "".into(), file: None, source: Source::empty(), kind: OriginKind::Model })
    }

    /// A scope inside this one.
    pub fn inner(self: &Rc<Self>, space: SpaceId) -> Self {
        Self {
            space,
            parent: Some(self.clone()),
            is_class: false,
            is_comprehension: false,
            origin: self.origin.clone(),
            block: self.block,
        }
    }

    /// This scope, then those around it whose names it can see.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        let outer = std::iter::successors(self.parent.as_deref(), |scope| scope.parent.as_deref());
        [self].into_iter().chain(outer.filter(|scope| !scope.is_class))
    }

    pub fn globals(&self) -> SpaceId {
        self.chain().last().unwrap_or(self).space
    }
}
