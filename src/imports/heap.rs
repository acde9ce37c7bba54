//! What code can change: namespaces, dictionaries and lists.
//!
//! There is one heap for all branches, so an unknown test copies nothing. Each write is tagged with its branch instead:
//!
//! ```python
//! name = "a"        # Written on the trunk.
//! if unknown:
//!     name = "b"    # Written in a branch. The slot keeps "a" as what it holds otherwise.
//!     use(name)     # Read in that branch: "b".
//! use(name)         # Read outside it: "a" or "b".
//! ```

use std::borrow::Cow;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::arena::Arena;
use super::branches::{Branch, Branches};
use super::frame::Pending;
use super::items::Items;
use super::value::{Function, HOLE, ListId, MOST_ITEMS, SpaceId, Value};

#[derive(Clone, Default)]
pub(super) struct Heap<'a> {
    pub branches: Branches,
    spaces: Arena<Space<'a>>,
    lists: Arena<List<'a>>,
    /// The spaces of calls that are over.
    free: Vec<SpaceId>,
    /// The attributes that code has set on functions, by address. Holding the function keeps its address taken.
    function_attributes: Rc<FxHashMap<usize, (Rc<Function<'a>>, SpaceId)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Container {
    List(ListId),
    Dict(SpaceId),
}

/// Names and their values: a scope, a dictionary, or the attributes of an object.
#[derive(Clone)]
pub(super) struct Space<'a> {
    pub kind: SpaceKind,
    /// Whether the space may hold names that were not seen to be set.
    pub is_open: bool,
    /// Whether `locals` or `exec` has given code a hold on the variables of a call.
    pub is_held: bool,
    /// Whether the space is a dictionary that code has made, and not a scope.
    is_dict: bool,
    /// Whether no value has been set since the last time that all were made uncertain.
    is_forgotten: bool,
    /// The functions that were defined here, and that a decorator has replaced.
    decorated: Vec<Rc<Function<'a>>>,
    slots: IndexMap<Cow<'a, str>, Slot<'a>, FxBuildHasher>,
    /// The newest branch when the space was made. A write in that branch or an older one is certain, since no way that has
    /// the space at all avoids the write.
    made_after: Branch,
}

#[derive(Clone)]
pub(super) enum SpaceKind {
    Plain,
    Module(Rc<str>),
    Class(Rc<Class>),
    Instance(SpaceId),
}

#[derive(Clone, Default)]
pub(super) struct Class {
    pub name: Option<Rc<str>>,
    /// The known ancestors, in the order of lookup.
    pub ancestors: Vec<SpaceId>,
    pub metaclass: Option<SpaceId>,
    /// Whether it also inherits from a class that is built in or unknown.
    pub has_unknown_base: bool,
    /// Whether an unknown metaclass may have replaced the data of its body, as that of an `Enum` does.
    pub is_opaque: bool,
    /// Whether a model defines it. Code that is not followed leaves the instances of such a class as they are.
    pub is_model: bool,
}

#[derive(Clone)]
struct Slot<'a> {
    value: Value<'a>,
    written_in: Branch,
    /// What the slot holds where `written_in` was not taken.
    otherwise: Option<Box<Value<'a>>>,
    is_always_set: bool,
    /// The key of a dictionary's entry, if that is no string.
    key: Option<Box<Value<'a>>>,
}

#[derive(Clone)]
pub(super) enum Lookup<'a> {
    Found(Value<'a>),
    /// The name may be unset. If it is set, it has this value.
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

/// The type of what the heap keeps as a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collection {
    List,
    Set,
    FrozenSet,
    Iterator,
    /// A tuple of which some items are not known.
    Tuple,
    Range,
    /// The keys, values or items of a dictionary.
    View,
}

impl Collection {
    pub fn is_set(self) -> bool {
        matches!(self, Self::Set | Self::FrozenSet)
    }
}

#[derive(Clone)]
struct List<'a> {
    collection: Collection,
    items: Items<'a>,
    /// The code that gives a generator's items.
    pending: Option<Rc<Pending<'a>>>,
    /// The dictionary that a view shows, and the method that made the view.
    viewed: Option<(SpaceId, View)>,
    made_after: Branch,
}

#[derive(Clone, Copy)]
pub(super) enum View {
    Keys,
    Values,
    Items,
}

impl<'a> Heap<'a> {
    pub fn new_space(&mut self, kind: SpaceKind) -> SpaceId {
        SpaceId(self.spaces.push(Space {
            kind,
            is_open: false,
            is_held: false,
            is_dict: false,
            is_forgotten: false,
            decorated: Vec::new(),
            slots: IndexMap::default(),
            made_after: self.branches.newest(),
        }))
    }

    pub fn new_dict(&mut self) -> SpaceId {
        let id = self.new_space(SpaceKind::Plain);
        self.space_mut(id).is_dict = true;
        id
    }

    /// The lists and then the dictionaries that have at least so many items, the oldest first, each with its size.
    pub fn containers(&self, least: usize) -> Vec<(Container, usize)> {
        let lists = self.lists.iter().map(|(id, list)| (Container::List(ListId(id)), list.items.values.len()));
        let dicts = self.spaces.iter().filter(|(_, space)| space.is_dict);
        let dicts = dicts.map(|(id, space)| (Container::Dict(SpaceId(id)), space.slots.len()));
        lists.chain(dicts).filter(|(_, size)| *size >= least).collect()
    }

    /// Every value that a space or a list holds.
    pub fn stored_values(&self) -> impl Iterator<Item = &Value<'a>> {
        let slots = self.spaces.iter().flat_map(|(_, space)| space.slots.values());
        let of_slots = slots.flat_map(|slot| [&slot.value].into_iter().chain(slot.otherwise.as_deref()));
        of_slots.chain(self.lists.iter().flat_map(|(_, list)| &list.items.values))
    }

    /// Frees the contents of a container, which are unknown from then on.
    pub fn empty(&mut self, container: Container) {
        match container {
            Container::List(id) => self.lists[id.0].items = Items::default(),
            Container::Dict(id) => {
                let space = self.space_mut(id);
                space.slots = IndexMap::default();
                space.is_open = true;
            }
        }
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

    /// A space for the variables of a call.
    pub fn begin_call(&mut self) -> SpaceId {
        let Some(id) = self.free.pop() else { return self.new_space(SpaceKind::Plain) };
        self.spaces[id.0].made_after = self.branches.newest();
        id
    }

    /// Empties the space of a call that is over, for the next call. One that code holds as a dictionary stays.
    pub fn end_call(&mut self, id: SpaceId) {
        let space = self.space_mut(id);
        if !space.is_held {
            space.slots.clear();
            space.decorated.clear();
            space.is_open = false;
            space.is_forgotten = false;
            self.free.push(id);
        }
    }

    /// What was seen to be set under a name.
    pub fn get(&self, id: SpaceId, name: &str) -> Lookup<'a> {
        self.space(id).slots.get(name).map_or(Lookup::Missing, |slot| self.read(slot))
    }

    /// What a dictionary has under a name, allowing for entries that were not seen to be set.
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
        let branches = &self.branches;
        let space = &mut self.spaces[id.0];
        let is_certain = space.made_after >= branches.here;
        let written_in = if is_certain { Branch::TRUNK } else { branches.here };
        let new = Slot { value, written_in, otherwise: None, is_always_set: is_certain, key: None };
        space.is_forgotten = false;
        let slot = match space.slots.entry(name.into()) {
            indexmap::map::Entry::Vacant(entry) => {
                entry.insert(new);
                return;
            }
            indexmap::map::Entry::Occupied(entry) => entry.into_mut(),
        };
        if is_certain {
            *slot = new;
        } else if branches.is_here(slot.written_in) {
            slot.value = new.value;
        } else {
            // Where this branch is not taken, the slot holds whatever it may have held so far.
            let is_settled = branches.is_settled(slot.written_in);
            let so_far = match &slot.otherwise {
                Some(earlier) if !is_settled => earlier.or(&slot.value),
                _ => slot.value.clone(),
            };
            *slot = Slot { otherwise: Some(so_far.into()), is_always_set: slot.is_always_set || is_settled, ..new };
        }
    }

    /// Sets a dictionary's entry under the name that `key` has given for its key.
    pub fn set_entry(&mut self, id: SpaceId, name: String, key: &Value<'a>, value: Value<'a>) {
        if let Value::Str(_) = key {
            return self.set(id, name, value);
        }
        let first_key = self.space(id).slots.get(&*name).and_then(|slot| slot.key.clone());
        self.set(id, name.clone(), value);
        if let Some(slot) = self.space_mut(id).slots.get_mut(&*name) {
            slot.key = first_key.or_else(|| Some(key.clone().into()));
        }
    }

    pub fn retain(&mut self, id: SpaceId, is_kept: impl Fn(&str) -> bool) {
        self.space_mut(id).slots.retain(|name, _| is_kept(name));
    }

    pub fn size(&self, id: SpaceId) -> usize {
        self.space(id).slots.len()
    }

    /// Makes the values of a space uncertain, and gives them. Of a module or a class, only the data is affected.
    pub fn forget(&mut self, id: SpaceId) -> Vec<Value<'a>> {
        if self.space(id).is_forgotten {
            return Vec::new();
        }
        let space = self.space_mut(id);
        space.is_open = true;
        space.is_forgotten = true;
        let holds_code = matches!(space.kind, SpaceKind::Module(_) | SpaceKind::Class(_));
        let mut forgotten = Vec::new();
        for (name, slot) in &mut space.slots {
            if holds_code && (name.starts_with("__") || !slot.value.is_data()) {
                continue;
            }
            forgotten.push(slot.value.clone());
            slot.value = slot.value.or(&Value::Unknown);
            if matches!(space.kind, SpaceKind::Plain) {
                slot.written_in = Branch::UNTAKEN;
                slot.is_always_set = false;
            }
        }
        forgotten
    }

    pub fn note_decorated(&mut self, id: SpaceId, function: Rc<Function<'a>>) {
        self.space_mut(id).decorated.push(function);
    }

    /// The values of a space, and the functions that were defined in it before their decorators ran.
    pub fn definitions(&self, id: SpaceId) -> Vec<Value<'a>> {
        let values = self.entries(id).filter_map(|(_, found)| found.value());
        values.chain(self.space(id).decorated.iter().cloned().map(Value::Function)).collect()
    }

    pub fn function_attribute(&self, function: &Rc<Function<'a>>, name: &str) -> Lookup<'a> {
        let attributes = self.function_attributes.get(&Rc::as_ptr(function).addr());
        attributes.map_or(Lookup::Missing, |(_, space)| self.get(*space, name))
    }

    pub fn set_function_attribute(&mut self, function: &Rc<Function<'a>>, name: Cow<'a, str>, value: Value<'a>) {
        let address = Rc::as_ptr(function).addr();
        let space = match self.function_attributes.get(&address) {
            Some((_, space)) => *space,
            None => {
                let space = self.new_space(SpaceKind::Plain);
                self.space_mut(space).made_after = function.made_after;
                Rc::make_mut(&mut self.function_attributes).insert(address, (function.clone(), space));
                space
            }
        };
        self.set(space, name, value);
    }

    pub fn remove(&mut self, id: SpaceId, name: &str) {
        let branches = &self.branches;
        let space = &mut self.spaces[id.0];
        let Some(slot) = space.slots.get_mut(name) else { return };
        if space.made_after >= branches.here || (slot.otherwise.is_none() && branches.is_here(slot.written_in)) {
            // Only a dictionary's order matters, and keeping it takes time by the number of entries.
            if matches!(space.kind, SpaceKind::Plain) {
                space.slots.shift_remove(name);
            } else {
                space.slots.swap_remove(name);
            }
        } else {
            let otherwise = Some(std::mem::take(&mut slot.value).into());
            *slot = Slot {
                value: Value::Unknown,
                written_in: Branch::UNTAKEN,
                otherwise,
                is_always_set: false,
                key: slot.key.take(),
            };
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
        Value::List(self.new_collection(Collection::List, items))
    }

    pub fn new_collection(&mut self, collection: Collection, given: Items<'a>) -> ListId {
        let mut items = Items { is_unordered: collection.is_set(), ..Items::exactly([]) };
        items.known_places = given.known_places.min(MOST_ITEMS);
        items.extend(given);
        let made_after = self.branches.newest();
        ListId(self.lists.push(List { collection, items, pending: None, viewed: None, made_after }))
    }

    pub fn new_tuple(&mut self, items: Items<'a>) -> Value<'a> {
        if items.has_places() {
            return Value::tuple(items.values);
        }
        Value::List(self.new_collection(Collection::Tuple, items))
    }

    pub fn new_view(&mut self, dict: SpaceId, view: View) -> Value<'a> {
        let id = self.new_collection(Collection::View, Items::default());
        self.lists[id.0].viewed = Some((dict, view));
        Value::List(id)
    }

    pub fn new_generator(&mut self, pending: Pending<'a>) -> Value<'a> {
        let id = self.new_collection(Collection::Iterator, Items::exactly([]));
        self.lists[id.0].pending = Some(Rc::new(pending));
        Value::List(id)
    }

    pub fn collection(&self, id: ListId) -> Collection {
        self.lists[id.0].collection
    }

    /// The code of a generator that has not been run to its end.
    pub fn pending(&self, id: ListId) -> Option<Rc<Pending<'a>>> {
        self.lists[id.0].pending.clone()
    }

    pub fn drop_pending(&mut self, id: ListId) {
        self.lists[id.0].pending = None;
    }

    pub fn list(&self, id: ListId) -> &Items<'a> {
        &self.lists[id.0].items
    }

    /// A list's items, to be changed. A change that may not happen leaves them inexact.
    pub fn change_list(&mut self, id: ListId) -> &mut Items<'a> {
        let list = &mut self.lists[id.0];
        list.items.known_places = 0;
        list.items.is_exact &= list.made_after >= self.branches.here;
        &mut list.items
    }

    /// The items of a container. Those of anything else are unknown.
    pub fn items(&self, value: &Value<'a>) -> Items<'a> {
        match value {
            Value::Tuple(values) => Items::exactly(values.iter().cloned()),
            Value::List(id) => match &self.lists[id.0] {
                List { pending: Some(_), .. } => Items::default(),
                List { viewed: Some((dict, view)), .. } => self.dict_items(*dict, *view),
                list => list.items.clone(),
            },
            Value::Dict(id) => self.dict_items(*id, View::Keys),
            Value::Str(text) if !text.contains(HOLE) && text.len() <= MOST_ITEMS => {
                Items::exactly(text.chars().map(|character| Value::text(character.to_string())))
            }
            Value::OneOf(values) => {
                Items::perhaps(values.iter().flat_map(|value| self.items(value).values).take(MOST_ITEMS))
            }
            Value::Derived(_) => Items::perhaps([value.clone()]),
            _ => Items::default(),
        }
    }

    /// One item for each entry of a dictionary.
    pub fn dict_items(&self, id: SpaceId, view: View) -> Items<'a> {
        let space = self.space(id);
        let mut items = Items::exactly([]);
        items.is_exact = !space.is_open && space.slots.len() <= MOST_ITEMS;
        items.is_unordered = matches!(space.kind, SpaceKind::Module(_) | SpaceKind::Class(_));
        for (name, slot) in space.slots.iter().take(MOST_ITEMS) {
            let found = self.read(slot);
            items.is_exact &= found.exists().is_some();
            let key = slot.key.as_deref().cloned().unwrap_or_else(|| Value::text(name));
            let value = found.value().unwrap_or_default();
            items.values.push(match view {
                View::Keys => key,
                View::Values => value,
                View::Items => Value::tuple([key, value]),
            });
        }
        items
    }
}
