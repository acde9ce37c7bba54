//! Lists, sets and dictionaries: making and changing them.

use ruff_python_ast::{self as ast, Expr};
use rustc_hash::FxHashSet;

use super::evaluator::{Eval, Evaluator};
use super::frame::Arguments;
use super::heap::{Collection, Lookup, View};
use super::items::Items;
use super::operators::{place, slice_range};
use super::request::Loader;
use super::value::{ListId, SpaceId, Value};

/// Where a list has an item.
enum Position {
    At(usize),
    Absent,
    Unknown,
}

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn new_set(&mut self, collection: Collection, items: Items<'a>) -> Value<'a> {
        let items = self.without_repeats(items);
        Value::List(self.heap.new_collection(collection, items))
    }

    /// An item that has no key may equal any other, so it is not known how many there are.
    fn without_repeats(&mut self, mut items: Items<'a>) -> Items<'a> {
        self.steps += items.values.len() as u64 / 8;
        let mut seen = FxHashSet::default();
        let mut has_keyless = false;
        items.values.retain(|value| match self.heap.key(value) {
            Some(key) => seen.insert(key),
            None => {
                has_keyless = true;
                true
            }
        });
        items.is_exact &= !has_keyless || items.values.len() < 2;
        items
    }

    /// Gives a list other items. If that may not happen, the list may hold the old ones or the new.
    pub(super) fn replace_items(&mut self, list: ListId, new: Items<'a>) {
        let is_set = self.heap.collection(list).is_set();
        let items = self.heap.change_list(list);
        if items.is_exact {
            *items = Items { is_unordered: is_set, ..Items::exactly([]) };
        }
        let old = items.values.len();
        let is_new = |value: &Value<'a>| !items.values[..old.min(64)].iter().any(|own| own.is(value) == Some(true));
        let values = new.values.into_iter().filter(is_new).collect();
        items.extend(Items { values, ..new });
    }

    /// `container[index] = value`, or without a value `del container[index]`.
    pub(super) fn assign_subscript(&mut self, target: &'a ast::ExprSubscript, value: Option<Value<'a>>) -> Eval<()> {
        let container = self.expression(&target.value)?;
        if let Expr::Slice(slice) = &*target.slice {
            let bounds = self.bounds(slice)?;
            let added = value.map_or(Ok(Items::exactly([])), |value| self.iterate(&value))?;
            let set = |this: &mut Self, container: &Value<'a>| {
                this.set_slice(container, bounds, added.clone());
                Ok(Value::None)
            };
            return self.each_alternative(&container, set).map(drop);
        }
        let index = self.expression(&target.slice)?;
        self.each_alternative(&container, |this, container| this.set_item(container, &index, value.clone())).map(drop)
    }

    fn set_slice(&mut self, container: &Value<'a>, bounds: Option<[Option<i64>; 3]>, added: Items<'a>) {
        let Value::List(list) = *container else { return self.expose(container) };
        let items = self.heap.change_list(list);
        let range = match bounds {
            Some([lower, upper, None]) => slice_range(items.values.len(), lower, upper),
            _ => {
                items.is_exact = false;
                items.values.len()..items.values.len()
            }
        };
        let after = items.values.split_off(if items.is_exact { range.end } else { range.start });
        items.is_exact &= !items.is_unordered || range.is_empty();
        items.values.truncate(range.start);
        items.extend(added);
        items.extend(Items::exactly(after));
    }

    fn set_item(&mut self, container: &Value<'a>, index: &Value<'a>, value: Option<Value<'a>>) -> Eval<Value<'a>> {
        match (container, value) {
            (&Value::Dict(dict), None) => return self.dict_method(dict, "pop", &Arguments::of([index.clone()])),
            (&Value::Dict(dict), value) => self.set_entry(dict, index, value),
            (&Value::List(list), None) => return self.pop(list, index),
            (&Value::List(list), Some(value)) => {
                let items = self.heap.change_list(list);
                match index.as_int().and_then(|index| place(items.values.len(), index)) {
                    Some(at) if items.has_places() => items.values[at] = value,
                    _ => items.extend(Items::perhaps([value])),
                }
            }
            (_, value) => {
                let name = if value.is_some() { "__setitem__" } else { "__delitem__" };
                if self.special_method(container, name).is_some() {
                    return self.call_method(container, name, [index.clone()].into_iter().chain(value).collect());
                }
                self.forget(container);
            }
        }
        Ok(Value::None)
    }

    /// Sets a dictionary's entry, or without a value deletes it.
    pub(super) fn set_entry(&mut self, dict: SpaceId, key: &Value<'a>, value: Option<Value<'a>>) {
        match (self.heap.key(key), value) {
            (Some(name), Some(value)) => self.heap.set_entry(dict, name, key, value),
            (Some(name), None) => {
                self.steps += self.heap.size(dict) as u64 / 256;
                self.heap.remove(dict, &name);
                // Even on a way that only may be taken, the next import must search for the module again.
                if dict == self.modules {
                    self.heap.retain(dict, |listed| listed != name);
                    self.has_forgotten_module |= self.imported.remove(&*name).is_some();
                }
            }
            (None, _) => drop(self.forget(&Value::Dict(dict))),
        }
    }

    pub(super) fn insert_pair(&mut self, dict: SpaceId, pair: &Value<'a>) {
        match self.heap.items(pair).exact().as_deref() {
            Some([key, value]) => self.set_entry(dict, key, Some(value.clone())),
            _ => drop(self.forget(&Value::Dict(dict))),
        }
    }

    /// `dict.update`, from a dictionary or from pairs.
    pub(super) fn update(&mut self, dict: SpaceId, source: &Value<'a>) -> Eval<()> {
        let pairs = match *source {
            Value::Dict(source) => self.heap.dict_items(source, View::Items),
            Value::Object(_) | Value::OneOf(_) => Items::default(),
            _ => self.iterate(source)?,
        };
        self.steps += pairs.values.len() as u64;
        if !pairs.is_exact {
            self.forget(&Value::Dict(dict));
        }
        for pair in &pairs.values {
            if pairs.is_exact {
                self.insert_pair(dict, pair);
                continue;
            }
            self.perhaps(|this| {
                this.insert_pair(dict, pair);
                Ok(())
            });
        }
        Ok(())
    }

    /// `dict(source, **keywords)`.
    pub(super) fn fill_dict(&mut self, dict: SpaceId, arguments: &Arguments<'a>) -> Eval<()> {
        if let Some(source) = arguments.positional.first() {
            self.update(dict, source)?;
        }
        if arguments.has_unknown {
            self.forget(&Value::Dict(dict));
        }
        for (name, value) in &arguments.keywords {
            self.heap.set(dict, name.clone(), value.clone());
        }
        Ok(())
    }

    pub(super) fn dict_method(&mut self, dict: SpaceId, name: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let key = arguments.at(0);
        let found = self.heap.key(&key).map_or(Lookup::Perhaps(Value::Unknown), |key| self.heap.entry(dict, &key));
        // `os.environ.get` takes its default by keyword too.
        let default = arguments.positional.get(1).or(arguments.keyword("default")).cloned();
        let default = default.or(arguments.has_unknown.then_some(Value::Unknown));
        Ok(match (name, default) {
            ("get", default) => found.or(default.unwrap_or(Value::None)),
            ("pop", Some(default)) => {
                self.set_entry(dict, &key, None);
                found.or(default)
            }
            ("pop", None) => {
                let value = self.found_or_fail(Some(found), "KeyError")?;
                self.set_entry(dict, &key, None);
                value
            }
            ("setdefault", default) => {
                let value = found.or(default.unwrap_or(Value::None));
                self.set_entry(dict, &key, Some(value.clone()));
                value
            }
            ("update", _) => self.fill_dict(dict, arguments).map(|()| Value::None)?,
            ("copy", _) => {
                let copy = self.heap.new_dict();
                self.update(copy, &Value::Dict(dict))?;
                Value::Dict(copy)
            }
            ("keys", _) => self.heap.new_view(dict, View::Keys),
            ("values", _) => self.heap.new_view(dict, View::Values),
            ("items", _) => self.heap.new_view(dict, View::Items),
            _ => {
                self.forget(&Value::Dict(dict));
                self.unknown_result(arguments)
            }
        })
    }

    fn position(&self, list: ListId, item: &Value<'a>) -> Position {
        let items = self.heap.list(list);
        let mut answers = items.values.iter().map(|value| self.heap.equals(value, item)).enumerate();
        match answers.find(|(_, is_equal)| *is_equal != Some(false)) {
            _ if !items.is_exact => Position::Unknown,
            Some((at, Some(_))) => Position::At(at),
            Some((_, None)) => Position::Unknown,
            None => Position::Absent,
        }
    }

    pub(super) fn list_method(&mut self, list: ListId, name: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let first = arguments.at(0);
        let collection = self.heap.collection(list);
        self.steps += self.heap.list(list).values.len() as u64 / 64;
        match (collection, name) {
            (Collection::List, "append") => self.heap.change_list(list).extend(Items::exactly([first])),
            (Collection::List, "extend") => {
                let items = self.iterate(&first)?;
                self.heap.change_list(list).extend(items);
            }
            (Collection::Set, "add") => match self.position(list, &first) {
                Position::At(_) => {}
                Position::Absent => self.heap.change_list(list).extend(Items::exactly([first])),
                Position::Unknown => self.heap.change_list(list).extend(Items::perhaps([first])),
            },
            (Collection::Set, "update") => {
                let items = self.union(list, arguments)?;
                self.replace_items(list, items);
            }
            (Collection::Set | Collection::FrozenSet, "union") => {
                let items = self.union(list, arguments)?;
                return Ok(Value::List(self.heap.new_collection(collection, items)));
            }
            (Collection::List, "insert") => self.insert(list, &first, arguments.at(1)),
            (Collection::List | Collection::Set, "remove" | "discard") => self.remove(list, name, &first)?,
            (Collection::List, "pop") if arguments.is_positional() => {
                return self.pop(list, arguments.positional.first().unwrap_or(&Value::Int(-1)));
            }
            (Collection::List | Collection::Set, "clear") => self.replace_items(list, Items::exactly([])),
            (Collection::List, "reverse") => self.heap.change_list(list).values.reverse(),
            (Collection::List, "sort") => {
                let sorted = self.sorted(self.heap.list(list).clone(), arguments)?;
                self.replace_items(list, sorted);
            }
            (Collection::List | Collection::Set | Collection::FrozenSet, "copy") => {
                self.steps += self.heap.list(list).values.len() as u64 / 8;
                return Ok(Value::List(self.heap.new_collection(collection, self.heap.list(list).clone())));
            }
            (Collection::List, "index") if arguments.positional.len() == 1 && self.heap.list(list).has_places() => {
                return match self.position(list, &first) {
                    Position::At(at) => Ok(Value::Int(at as i64)),
                    Position::Absent => self.fail("ValueError"),
                    Position::Unknown => Ok(self.unknown_result(arguments)),
                };
            }
            (_, "count" | "index" | "difference" | "intersection" | "isdisjoint" | "issubset" | "issuperset") => {
                return Ok(self.unknown_result(arguments));
            }
            _ => {
                self.consume_perhaps(&Value::List(list));
                self.forget(&Value::List(list));
                return Ok(self.unknown_result(arguments));
            }
        }
        Ok(Value::None)
    }

    pub(super) fn union(&mut self, set: ListId, others: &Arguments<'a>) -> Eval<Items<'a>> {
        let mut items = self.heap.list(set).clone();
        items.is_exact &= !others.has_unknown;
        for other in &others.positional {
            items.extend(self.iterate(other)?);
        }
        Ok(self.without_repeats(items))
    }

    fn insert(&mut self, list: ListId, index: &Value<'a>, value: Value<'a>) {
        let items = self.heap.change_list(list);
        let length = items.values.len();
        // Of several places that the item may get, the last claims least.
        let places = index.alternatives().iter().map(|at| slice_range(length, at.as_int().or(Some(i64::MAX)), None));
        let at = places.map(|range| range.start).max().unwrap_or(length);
        items.is_exact &= index.as_int().is_some();
        items.extend(Items::exactly([value]));
        if at < items.values.len() {
            items.values[at..].rotate_right(1);
        }
    }

    fn remove(&mut self, list: ListId, method: &str, item: &Value<'a>) -> Eval<()> {
        let class = if self.heap.collection(list).is_set() { "KeyError" } else { "ValueError" };
        match self.position(list, item) {
            Position::At(at) => {
                let items = self.heap.change_list(list);
                if items.is_exact {
                    items.values.remove(at);
                }
            }
            Position::Absent if method == "discard" => {}
            Position::Absent => drop(self.fail(class)?),
            Position::Unknown => {
                self.may_fail(Some(class));
                self.heap.change_list(list).is_exact = false;
            }
        }
        Ok(())
    }

    fn pop(&mut self, list: ListId, index: &Value<'a>) -> Eval<Value<'a>> {
        let value = self.item(&Value::List(list), index)?;
        let items = self.heap.change_list(list);
        match index.as_int().and_then(|index| place(items.values.len(), index)) {
            Some(at) if items.has_places() => drop(items.values.remove(at)),
            _ => items.is_exact = false,
        }
        Ok(value)
    }

    /// Sorts by the keywords `key` and `reverse`. Items whose order cannot be told may come in any.
    pub(super) fn sorted(&mut self, mut items: Items<'a>, arguments: &Arguments<'a>) -> Eval<Items<'a>> {
        let is_reversed = arguments.keyword("reverse").map_or(Some(false), |reverse| self.heap.truth(reverse));
        let function = arguments.keyword("key").filter(|key| !matches!(key, Value::None));
        let mut keys = Vec::new();
        for value in &items.values {
            keys.push(match function {
                Some(_) if !items.is_exact || self.is_statement_spent() => Value::Unknown,
                Some(function) => self.call_with(function, vec![value.clone()])?,
                None => value.clone(),
            });
        }
        // Tuples compare only as far as they differ, so two that each compare with a third may not with each other.
        let is_comparable = |key: &Value<'a>| self.heap.order(key, key).is_some() && is_same_shape(key, &keys[0]);
        let is_sortable = keys.iter().all(|key| is_comparable(key) && self.heap.order(key, &keys[0]).is_some());
        let Some(is_reversed) = is_reversed.filter(|_| is_sortable && !arguments.has_unknown) else {
            items.is_unordered = true;
            return Ok(items);
        };
        let order = |a: &Value<'a>, b: &Value<'a>| self.heap.order(a, b).unwrap_or(std::cmp::Ordering::Equal);
        let mut pairs: Vec<_> = keys.iter().zip(items.values).collect();
        pairs.sort_by(|(a, _), (b, _)| if is_reversed { order(b, a) } else { order(a, b) });
        let has_ties = pairs.windows(2).any(|pair| order(pair[0].0, pair[1].0).is_eq());
        items.is_unordered &= has_ties;
        items.values = pairs.into_iter().map(|(_, value)| value).collect();
        Ok(items)
    }
}

/// Whether two values are no tuples, or tuples of one length that have their strings at the same places.
fn is_same_shape(a: &Value, b: &Value) -> bool {
    let (Value::Tuple(a), Value::Tuple(b)) = (a, b) else { return true };
    a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.as_str().is_some() == b.as_str().is_some())
}
