//! Finds the files whose keys meet, without comparing every two files.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::claims::{Key, KeyReader};
use super::context::{Context, Home};
use crate::loader::Image;

/// A file with keys, and the parties that bring it.
pub(super) struct KeyedFile<'r> {
    pub image: &'r Image,
    pub home: Home,
    pub reader: &'static dyn KeyReader,
    /// The parties in which the file may do harm by loading first.
    pub firsts: Vec<usize>,
    /// The parties in which it may take harm by loading second.
    pub seconds: Vec<usize>,
}

/// The pairs of files of different homes whose keys meet. The file that does the harm is the first of each pair.
pub(super) fn meeting<'f, 'r>(context: &Context, files: &'f [KeyedFile<'r>]) -> Vec<[&'f KeyedFile<'r>; 2]> {
    let firsts: Vec<usize> = (0..files.len()).filter(|&place| !files[place].firsts.is_empty()).collect();
    if firsts.is_empty() || files.iter().all(|file| file.home == files[0].home) {
        return Vec::new();
    }
    let index = KeyIndex::of(firsts.par_iter().map(|&place| (place, keys_of(context, &files[place]))).collect());
    let has_rival = |second: &&KeyedFile| firsts.iter().any(|&first| files[first].home != second.home);
    let pairs = files.par_iter().filter(has_rival).flat_map_iter(|second| {
        let rivals = rivals_of(context, second, files, &index);
        rivals.into_iter().map(move |first| [&files[first], second])
    });
    pairs.collect()
}

fn keys_of(context: &Context, file: &KeyedFile) -> Vec<Key> {
    let mut keys = Vec::new();
    file.reader.read(context, file.image, &mut |key| keys.push(key));
    keys
}

/// The places of the files of other homes that have enough keys which meet those of `second`.
fn rivals_of(context: &Context, second: &KeyedFile, files: &[KeyedFile], index: &KeyIndex) -> Vec<usize> {
    let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
    second.reader.read(context, second.image, &mut |key| {
        for known in index.named(key.name) {
            let place = known.file as usize;
            if known.variant != key.variant && files[place].home != second.home {
                *counts.entry(place).or_default() += 1;
            }
        }
    });
    counts.into_iter().filter(|&(_, count)| count >= second.reader.least()).map(|(place, _)| place).collect()
}

/// The keys of some files, by name. A file may have a hundred thousand, so the keys of one name are a chain through one list,
/// and not a list of their own.
struct KeyIndex {
    /// For each name, the place of its last key.
    last: FxHashMap<u64, u32>,
    keys: Vec<IndexedKey>,
}

struct IndexedKey {
    variant: u64,
    file: u32,
    /// The place of the key before it that has the same name.
    previous: Option<u32>,
}

impl KeyIndex {
    /// `files` has the place of each file, and its keys.
    fn of(files: Vec<(usize, Vec<Key>)>) -> Self {
        let count = files.iter().map(|(_, keys)| keys.len()).sum();
        let mut index =
            Self { last: FxHashMap::with_capacity_and_hasher(count, FxBuildHasher), keys: Vec::with_capacity(count) };
        for (file, keys) in files {
            for key in keys {
                let previous = index.last.insert(key.name, index.keys.len() as u32);
                index.keys.push(IndexedKey { variant: key.variant, file: file as u32, previous });
            }
        }
        index
    }

    fn named(&self, name: u64) -> impl Iterator<Item = &IndexedKey> {
        let last = self.last.get(&name).map(|&place| &self.keys[place as usize]);
        std::iter::successors(last, |key| Some(&self.keys[key.previous? as usize]))
    }
}
