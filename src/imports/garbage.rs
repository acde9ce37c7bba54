//! Empties the large lists and dictionaries that nothing holds any more.
//!
//! The heap never reuses the place of a container, so `names = names + ["x"]`, line after line, would keep every copy.
//! A container is taken to be dropped if no variable and no other container holds it. That misses a few holders, such as
//! an expression that is still being evaluated. So a dropped container is not removed. It becomes one whose contents are
//! unknown, which is never wrong.

use rustc_hash::FxHashSet;

use super::heap::{Container, Heap};
use super::value::Value;

/// A container with fewer items than this is not worth emptying.
const LEAST_ITEMS: usize = 256;
/// Holders are looked for only once the large containers have this many more items than the last search has left.
const LEAST_GROWTH: usize = 200_000;
/// The newest containers are the likeliest to be held by a running expression, and are spared.
const SPARED: usize = 8;

/// `kept` is how many items the last call has left in large containers.
pub(super) fn collect(heap: &mut Heap, kept: &mut usize) {
    let large = heap.containers(LEAST_ITEMS);
    if large.iter().map(|(_, size)| size).sum::<usize>() < *kept + LEAST_GROWTH {
        return;
    }
    let held = held(heap);
    *kept = 0;
    for (place, &(container, size)) in large.iter().enumerate() {
        if held.contains(&container) || place + SPARED >= large.len() {
            *kept += size;
        } else {
            heap.empty(container);
        }
    }
}

fn held(heap: &Heap) -> FxHashSet<Container> {
    let mut held = FxHashSet::default();
    // Tuples and functions can share their parts without limit, so each is looked into once.
    let mut seen = FxHashSet::default();
    let mut pending = Vec::new();
    for stored in heap.stored_values() {
        pending.push(stored);
        while let Some(value) = pending.pop() {
            match value {
                Value::List(id) => drop(held.insert(Container::List(*id))),
                Value::Dict(id) => drop(held.insert(Container::Dict(*id))),
                Value::Tuple(parts) | Value::OneOf(parts) if seen.insert(parts.as_ptr()) => pending.extend(&**parts),
                Value::Method(method) => pending.push(&method.1),
                Value::Function(function) if seen.insert(function.defaults.as_ptr().cast()) => {
                    pending.extend(function.defaults.iter().map(|(_, default)| default));
                }
                _ => {}
            }
        }
    }
    held
}
