//! What code can change: namespaces, dictionaries and lists.
//!
//! There is one heap for all branches. A write in a branch keeps the earlier value beside the new one, and
//! a read from outside that branch gets either.

use std::borrow::Cow;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::arena::Arena;
use super::branches::{Branch, Branches};
use super::value::{HOLE, ListId, MOST_ITEMS, SpaceId, Value, all, any};

#[derive(Clone, Default)]
pub(super) struct Heap<'a> {
    pub branches: Branches,
    spaces: Arena<Space<'a>>,
    lists: Arena<List<'a>>,
}

/// Names and their values: a scope, a dictionary, or the attributes of an object.
#[derive(Clone)]
pub(super) struct Space<'a> {
    pub kind: Kind,
    /// Whether it may hold names that were not seen to be set.
    pub is_open: bool,
    slots: IndexMap<Cow<'a, str>, Slot<'a>, FxBuildHasher>,
    /// The newest branch when it was made. No older one can leave it in two states.
    made_after: Branch,
}

#[derive(Clone)]
pub(super) enum Kind {
    Plain,
    Module(Rc<str>),
    /// Its known ancestors in the order of lookup, and whether it has others.
    Class(Rc<[SpaceId]>, bool),
    Instance(SpaceId),
}

#[derive(Clone)]
struct Slot<'a> {
    value: Value<'a>,
    written_in: Branch,
    /// What it holds where that branch was not taken.
    otherwise: Option<Box<Value<'a>>>,
    is_always_set: bool,
}

#[derive(Clone)]
pub(super) enum Lookup<'a> {
    Found(Value<'a>),
    /// It has this value, if it is there.
    Perhaps(Value<'a>),
    Missing,
}

impl<'a> Lookup<'a> {
    pub fn value(self) -> Option<Value<'a>> {
        match self {
            Self::Found(value) | Self::Perhaps(value) => Some(value),
            Self::Missing => None,
        }
    }

    pub fn or(self, default: Value<'a>) -> Value<'a> {
        match self {
            Self::Found(value) => value,
            Self::Perhaps(value) => default.or(&value),
            Self::Missing => default,
        }
    }

    pub fn exists(&self) -> Option<bool> {
        (!matches!(self, Self::Perhaps(_))).then_some(matches!(self, Self::Found(_)))
    }
}

/// The items of something that can be iterated.
#[derive(Clone, Default)]
pub(super) struct Items<'a> {
    pub values: Vec<Value<'a>>,
    /// If not, any of the values may be absent, and there may be others.
    pub is_exact: bool,
}

impl<'a> Items<'a> {
    pub fn exactly(values: impl IntoIterator<Item = Value<'a>>) -> Self {
        Self { values: values.into_iter().collect(), is_exact: true }
    }

    pub fn extend(&mut self, other: Self) {
        self.is_exact &= other.is_exact && self.values.len() + other.values.len() <= MOST_ITEMS;
        self.values.extend(other.values.into_iter().take(MOST_ITEMS.saturating_sub(self.values.len())));
    }

    pub fn exact(self) -> Option<Vec<Value<'a>>> {
        self.is_exact.then_some(self.values)
    }
}

#[derive(Clone)]
struct List<'a> {
    items: Items<'a>,
    made_after: Branch,
}

impl<'a> Heap<'a> {
    pub fn new_space(&mut self, kind: Kind) -> SpaceId {
        SpaceId(self.spaces.push(Space {
            kind,
            is_open: false,
            slots: IndexMap::default(),
            made_after: self.branches.newest(),
        }))
    }

    pub fn space(&self, id: SpaceId) -> &Space<'a> {
        &self.spaces[id.0]
    }

    pub fn space_mut(&mut self, id: SpaceId) -> &mut Space<'a> {
        &mut self.spaces[id.0]
    }

    pub fn reserve(&mut self, id: SpaceId, names: usize) {
        self.space_mut(id).slots.reserve_exact(names);
    }

    /// Frees the variables of a call that is over.
    pub fn clear(&mut self, id: SpaceId) {
        self.space_mut(id).slots = IndexMap::default();
    }

    /// What was seen to be set under a name.
    pub fn get(&self, id: SpaceId, name: &str) -> Lookup<'a> {
        self.space(id).slots.get(name).map_or(Lookup::Missing, |slot| self.read(slot))
    }

    /// The same, allowing for what was not seen.
    pub fn entry(&self, id: SpaceId, name: &str) -> Lookup<'a> {
        match self.get(id, name) {
            Lookup::Missing if self.space(id).is_open => Lookup::Perhaps(Value::Unknown),
            found => found,
        }
    }

    pub fn entries(&self, id: SpaceId) -> impl Iterator<Item = (&Cow<'a, str>, Lookup<'a>)> {
        self.space(id).slots.iter().map(|(name, slot)| (name, self.read(slot)))
    }

    pub fn set(&mut self, id: SpaceId, name: impl Into<Cow<'a, str>>, value: Value<'a>) {
        let (branches, space) = (&self.branches, &mut self.spaces[id.0]);
        let is_certain = space.made_after >= branches.here;
        let written_in = if is_certain { Branch::TRUNK } else { branches.here };
        let new = Slot { value, written_in, otherwise: None, is_always_set: is_certain };
        match space.slots.entry(name.into()) {
            indexmap::map::Entry::Vacant(entry) => drop(entry.insert(new)),
            indexmap::map::Entry::Occupied(entry) => match entry.into_mut() {
                slot if is_certain => *slot = new,
                slot if branches.is_here(slot.written_in) => slot.value = new.value,
                slot => {
                    let is_settled = branches.is_settled(slot.written_in);
                    let earlier = if !is_settled { slot.otherwise.as_ref() } else { None };
                    let otherwise =
                        Some(earlier.map_or_else(|| slot.value.clone(), |earlier| earlier.or(&slot.value)).into());
                    *slot = Slot { otherwise, is_always_set: slot.is_always_set || is_settled, ..new };
                }
            },
        }
    }

    pub fn remove(&mut self, id: SpaceId, name: &str) {
        let (branches, space) = (&self.branches, &mut self.spaces[id.0]);
        let Some(slot) = space.slots.get_mut(name) else { return };
        if space.made_after >= branches.here || (slot.otherwise.is_none() && branches.is_here(slot.written_in)) {
            space.slots.swap_remove(name);
        } else {
            let otherwise = Some(std::mem::take(&mut slot.value).into());
            *slot = Slot { value: Value::Unknown, written_in: Branch::UNTAKEN, otherwise, is_always_set: false };
        }
    }

    fn read(&self, slot: &Slot<'a>) -> Lookup<'a> {
        if self.branches.leads_here(slot.written_in) {
            return Lookup::Found(slot.value.clone());
        }
        let value = slot.otherwise.as_ref().map_or_else(|| slot.value.clone(), |other| other.or(&slot.value));
        if slot.is_always_set { Lookup::Found(value) } else { Lookup::Perhaps(value) }
    }

    pub fn new_list(&mut self, items: Items<'a>) -> Value<'a> {
        let mut list = List { items: Items::exactly([]), made_after: self.branches.newest() };
        list.items.extend(items);
        Value::List(ListId(self.lists.push(list)))
    }

    pub fn list(&self, id: ListId) -> &Items<'a> {
        &self.lists[id.0].items
    }

    /// A list's items, to be changed. A change that may not happen leaves them inexact.
    pub fn change_list(&mut self, id: ListId) -> &mut Items<'a> {
        let list = &mut self.lists[id.0];
        list.items.is_exact &= list.made_after >= self.branches.here;
        &mut list.items
    }

    /// Allows for changes by code that is not followed.
    pub fn expose(&mut self, value: &Value<'a>) {
        match *value {
            Value::List(id) => self.change_list(id).is_exact = false,
            Value::Dict(id) | Value::Object(id) => self.space_mut(id).is_open = true,
            _ => {}
        }
    }

    /// The items of a container. Those of anything else are unknown.
    pub fn items(&self, value: &Value<'a>) -> Items<'a> {
        match value {
            Value::Tuple(values) => Items::exactly(values.iter().cloned()),
            Value::List(id) => self.list(*id).clone(),
            Value::Dict(id) => self.dict_items(*id, |key, _| key),
            Value::OneOf(values) => {
                let values = values.iter().flat_map(|value| self.items(value).values).take(MOST_ITEMS);
                Items { values: values.collect(), is_exact: false }
            }
            _ => Items::default(),
        }
    }

    /// One item for each key of a dictionary and its value.
    pub fn dict_items(&self, id: SpaceId, item: impl Fn(Value<'a>, Value<'a>) -> Value<'a>) -> Items<'a> {
        let space = self.space(id);
        let mut items = Items { values: Vec::new(), is_exact: !space.is_open && space.slots.len() <= MOST_ITEMS };
        for (key, found) in self.entries(id).take(MOST_ITEMS) {
            items.is_exact &= found.exists().is_some();
            items.values.push(item(key_value(key), found.value().unwrap_or_default()));
        }
        items
    }

    pub fn truth(&self, value: &Value<'a>) -> Option<bool> {
        match value {
            Value::Unknown | Value::Named(_) => None,
            Value::OneOf(_) => value.agreed(|value| self.truth(value)),
            Value::None => Some(false),
            Value::Bool(_) | Value::Int(_) => Some(value.as_int() != Some(0)),
            Value::Str(text) if text.is_empty() => Some(false),
            Value::Str(text) => text.contains(|character| character != HOLE).then_some(true),
            Value::Tuple(values) => Some(!values.is_empty()),
            Value::List(id) => self.list(*id).is_exact.then(|| !self.list(*id).values.is_empty()),
            Value::Dict(id) => {
                let unseen = (!self.space(*id).is_open).then_some(false);
                any(self.entries(*id).take(16).map(|(_, found)| found.exists()).chain([unseen]))
            }
            Value::Object(id) => match self.space(*id).kind {
                Kind::Instance(class) => {
                    let is_plain = |name| self.inherited(class, 0, name).is_none();
                    (!self.has_unknown_base(class) && is_plain("__bool__") && is_plain("__len__")).then_some(true)
                }
                _ => Some(true),
            },
            Value::Function(_) | Value::Builtin(_) | Value::Method(_) | Value::Super(..) => Some(true),
        }
    }

    /// `==`, without running code.
    pub fn equals(&self, a: &Value<'a>, b: &Value<'a>) -> Option<bool> {
        let compares_itself = |value: &Value| match *value {
            Value::Object(id) => matches!(self.space(id).kind, Kind::Instance(_)),
            Value::List(_) | Value::Dict(_) => true,
            _ => false,
        };
        match (a, b) {
            (Value::None, _) | (_, Value::None) => a.is(b),
            (Value::List(_), Value::List(_)) => {
                let (a, b) = (self.items(a).exact()?, self.items(b).exact()?);
                all(a.iter().zip(&b).map(|(a, b)| a.is(b)).chain([Some(a.len() == b.len())]))
            }
            _ if a.alternatives().iter().chain(b.alternatives()).any(compares_itself) => a.is(b).filter(|&same| same),
            _ => a.is(b),
        }
    }

    /// A class, then its known ancestors.
    pub fn lineage(&self, class: SpaceId) -> impl Iterator<Item = SpaceId> {
        let ancestors = if let Kind::Class(ancestors, _) = &self.space(class).kind { &ancestors[..] } else { &[] };
        [class].into_iter().chain(ancestors.iter().copied())
    }

    pub fn has_unknown_base(&self, class: SpaceId) -> bool {
        matches!(self.space(class).kind, Kind::Class(_, true))
    }

    /// An attribute of a class, passing over the first `skipped` of its lineage.
    pub fn inherited(&self, class: SpaceId, skipped: usize, name: &str) -> Option<Value<'a>> {
        self.lineage(class).skip(skipped).find_map(|class| self.get(class, name).value())
    }

    pub fn class_of(&self, value: &Value) -> Option<SpaceId> {
        let Value::Object(id) = *value else { return None };
        if let Kind::Instance(class) = self.space(id).kind { Some(class) } else { None }
    }

    /// `isinstance`, which is also how a handler matches an exception.
    pub fn is_instance(&self, value: &Value<'a>, class: &Value<'a>) -> Option<bool> {
        let is_of = |value: &Value<'a>, class: &Value<'a>| match (value, class) {
            (_, Value::Builtin("object")) => Some(true),
            (Value::Str(_), Value::Builtin(name)) => Some(*name == "str"),
            (Value::Int(_), Value::Builtin(name)) => Some(*name == "int"),
            (Value::Bool(_), Value::Builtin(name)) => Some(["int", "bool"].contains(name)),
            (Value::Tuple(_), Value::Builtin(name)) => Some(*name == "tuple"),
            (Value::Dict(_), Value::Builtin(name)) => Some(*name == "dict"),
            (Value::List(_), Value::Builtin("list" | "set" | "frozenset")) => None,
            (Value::Object(_), Value::Object(id)) => {
                let own = self.class_of(value)?;
                let is_derived = self.lineage(own).any(|ancestor| ancestor == *id);
                (is_derived || !self.has_unknown_base(own)).then_some(is_derived)
            }
            (Value::Object(_), Value::Builtin(_)) => (!self.has_unknown_base(self.class_of(value)?)).then_some(false),
            (Value::None | Value::Str(_) | Value::Int(_) | Value::List(_), Value::Builtin(_) | Value::Object(_)) => {
                Some(false)
            }
            _ => None,
        };
        let classes = if let Value::Tuple(classes) = class { classes } else { std::slice::from_ref(class) };
        any(classes.iter().map(|class| value.agreed(|value| is_of(value, class))))
    }
}

/// The name under which a dictionary keeps a key. Other keys than strings start with a hole, as no string does.
pub(super) fn key(value: &Value) -> Option<String> {
    let simple = |value: &Value| match value {
        Value::Str(_) => value.as_str().map(str::to_owned),
        Value::None => Some(format!("{HOLE}None")),
        Value::Object(id) => Some(format!("{HOLE}object {}", id.0)),
        _ => Some(format!("{HOLE}{}", value.as_int()?)),
    };
    let Value::Tuple(values) = value else { return simple(value) };
    let parts: Vec<String> = values.iter().take(9).map(simple).collect::<Option<_>>()?;
    (parts.len() < 9).then(|| format!("{HOLE}{parts:?}"))
}

fn key_value<'a>(key: &str) -> Value<'a> {
    key.strip_prefix(HOLE).map_or_else(|| Value::text(key), |other| other.parse().map_or(Value::Unknown, Value::Int))
}
