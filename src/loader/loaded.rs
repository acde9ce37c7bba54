//! An object in a process.

use std::sync::Arc;

use super::Image;

/// An object's position in mapping order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(u32);

impl ObjectId {
    pub const PROGRAM: Self = Self(0);

    pub fn at(position: usize) -> Self {
        Self(position as u32)
    }

    pub fn position(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone)]
pub struct Object {
    pub image: Arc<Image>,
    /// The object whose dependency it first was. What `dlopen` asked for has none.
    pub parent: Option<ObjectId>,
    /// The object that called `dlopen` for it.
    pub opener: Option<ObjectId>,
    pub found: Found,
    /// What each of its dependencies resolved to, in the file's order.
    pub needs: Vec<Option<ObjectId>>,
    /// Whether it needs a driver library that was only assumed to exist.
    pub assumes_driver: bool,
    /// The same for any other library of the system.
    pub(super) assumes_library: bool,
    /// Where its symbols are looked up, as things stood when it was relocated.
    pub(super) scope: Option<Arc<[ObjectId]>>,
    pub(super) looks_in_itself_first: bool,
    /// The indexes of the functions that it binds lazily, and that nothing defined when it was relocated.
    pub(super) lazy_calls: Vec<u32>,
}

/// How an object came to be loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Found {
    /// It is the program or its loader.
    AtStart,
    ByPath,
    /// Through the DT_RPATH of this object.
    Rpath(ObjectId),
    LibraryPath,
    /// Through the DT_RUNPATH of this object.
    Runpath(ObjectId),
    Cache,
    DefaultFolder,
}
