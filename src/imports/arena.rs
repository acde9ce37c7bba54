//! A growing list whose copies share all that neither has changed.
//!
//! An interpreter is copied to go on from one import in several ways, and each way changes little of its heap.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

const CHUNK: usize = 32;

#[derive(Clone)]
pub(super) struct Arena<T> {
    /// All but the last are full.
    chunks: Vec<Rc<Vec<T>>>,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { chunks: Vec::new() }
    }
}

impl<T: Clone> Arena<T> {
    /// Adds an item, and gives its index.
    pub fn push(&mut self, item: T) -> u32 {
        if self.chunks.last().is_none_or(|last| last.len() == CHUNK) {
            self.chunks.push(Rc::new(Vec::with_capacity(CHUNK)));
        }
        let last = self.chunks.len() - 1;
        let chunk = Rc::make_mut(&mut self.chunks[last]);
        chunk.push(item);
        (last * CHUNK + chunk.len() - 1) as u32
    }
}

impl<T> Arena<T> {
    /// Each item with its index.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(self.chunks.iter().flat_map(|chunk| chunk.iter()))
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    fn index(&self, index: u32) -> &T {
        &self.chunks[index as usize / CHUNK][index as usize % CHUNK]
    }
}

impl<T: Clone> IndexMut<u32> for Arena<T> {
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut Rc::make_mut(&mut self.chunks[index as usize / CHUNK])[index as usize % CHUNK]
    }
}

#[cfg(test)]
mod tests {
    use super::Arena;

    #[test]
    fn a_copy_and_its_original_change_apart() {
        let mut original = Arena::default();
        (0..100).for_each(|number| assert_eq!(original.push(number), number));
        let mut copy = original.clone();
        copy[40] = 0;
        assert_eq!([original.push(1), copy.push(2)], [100, 100]);
        assert_eq!([original[40], original[100], copy[40], copy[41], copy[100]], [40, 1, 0, 41, 2]);
    }
}
