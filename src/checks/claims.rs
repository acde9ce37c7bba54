//! What a process, alone, *claims* of the things that a process has only once: a SONAME, a C++ runtime, a name in the
//! global scope. A rule about two packages declares claims, and `contests` finds the processes whose claims meet.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::context::Context;
use crate::files::FileId;
use crate::loader::Image;

pub struct Claim<'r> {
    /// A hash of what is claimed, such as a SONAME. Each rule has subjects of its own.
    pub(super) subject: u64,
    pub(super) stance: Stance<'r>,
}

/// What a process does with the subject of its claim.
pub enum Stance<'r> {
    /// The process brings this copy of a library, and whatever asks for that library later gets the same copy. Two such claims
    /// meet if their copies have different exports.
    Holds(&'r Image),
    /// The process puts something where a later load may take it, as a symbol in the global scope. This meets `Takes`.
    Offers,
    /// The process has this file, which would take what an earlier load offers.
    Takes(FileId),
    /// The process uses so much of a limited room, such as static TLS. Two such claims meet if they do not fit together.
    Uses { amount: u64, room: u64 },
    /// The process brings this file, which has keys such as registered names. Two such claims meet if their keys do. The keys
    /// are read only once another package's file has the same subject.
    Keys { image: &'r Image, side: Side, reader: &'static dyn KeyReader },
}

/// In which place of an order a file can have a part in the harm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The file does harm by loading first, and takes harm by loading second.
    Both,
    /// The file only takes harm, by loading second.
    Second,
}

/// Two keys meet if they have one name and different variants.
#[derive(Clone, Copy)]
pub struct Key {
    pub name: u64,
    pub variant: u64,
}

impl Key {
    pub fn new(name: impl Hash, variant: impl Hash) -> Self {
        Self { name: FxBuildHasher.hash_one(name), variant: FxBuildHasher.hash_one(variant) }
    }
}

pub trait KeyReader: Sync {
    fn read(&'static self, context: &Context, image: &Image, each: &mut dyn FnMut(Key));

    /// How many keys of two files must meet.
    fn least(&self) -> usize {
        1
    }
}

impl<'r> Claim<'r> {
    pub fn new(subject: impl Hash, stance: Stance<'r>) -> Self {
        Self { subject: FxBuildHasher.hash_one(subject), stance }
    }
}
