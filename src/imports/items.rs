//! What is known of the items of a list, a set or anything else that can be iterated.
//!
//! `["a", "b"]` has *exact* items. After `if unknown: names.append("c")`, the values are `a`, `b` and `c`, and they are no
//! longer exact: a loop over them runs for each only *perhaps*, and once more for an unknown item.

use super::value::{MOST_ITEMS, Value};

/// The items of something that can be iterated.
#[derive(Clone, Default)]
pub(super) struct Items<'a> {
    pub values: Vec<Value<'a>>,
    /// If not, any of the values may be absent, and there may be others.
    pub is_exact: bool,
    /// Whether they may come in any order, as those of a set do.
    pub is_unordered: bool,
    /// How many of the first values are surely there, in their places, although the items are not exact.
    pub known_places: usize,
}

impl<'a> Items<'a> {
    pub fn exactly(values: impl IntoIterator<Item = Value<'a>>) -> Self {
        Self { values: values.into_iter().collect(), is_exact: true, is_unordered: false, known_places: 0 }
    }

    /// Items of which any may be absent, beside others that are not known.
    pub fn perhaps(values: impl IntoIterator<Item = Value<'a>>) -> Self {
        Self { is_exact: false, ..Self::exactly(values) }
    }

    pub fn extend(&mut self, other: Self) {
        self.is_exact &= other.is_exact && self.values.len() + other.values.len() <= MOST_ITEMS;
        self.is_unordered |= !other.has_order();
        self.values.extend(other.values.into_iter().take(MOST_ITEMS.saturating_sub(self.values.len())));
    }

    pub fn has_order(&self) -> bool {
        !self.is_unordered || self.values.len() < 2
    }

    /// Whether it is known which item is at each place.
    pub fn has_places(&self) -> bool {
        self.is_exact && self.has_order()
    }

    /// The first few items, if those are known.
    pub fn first(&self, count: usize) -> Option<&[Value<'a>]> {
        self.values.get(..count).filter(|_| count <= self.known_places)
    }

    /// All the items, in their order.
    pub fn exact(self) -> Option<Vec<Value<'a>>> {
        self.has_places().then_some(self.values)
    }

    /// All the items, in any order.
    pub fn complete(self) -> Option<Vec<Value<'a>>> {
        self.is_exact.then_some(self.values)
    }
}
