//! What files would share with others in one process: keys in a registry, and names that both export.
//!
//! These are facts about one file or two, whatever loads them. A cheap test on the dynamic symbols comes before
//! each one that reads a section.

mod keys;
mod membership;
mod overlap;
mod split;
mod types;

use std::sync::{Arc, OnceLock};

pub use keys::spelled_in_symbols;
pub use membership::{Membership, Route};
pub use overlap::{LEAST_SHARED, Overlap, unique_variables};
pub use split::Split;

use crate::files::FileId;
use crate::knowledge::{KeySource, Registry};
use crate::loader::Image;
use crate::memo::Memo;

/// Sorted, each once.
pub type Keys = Arc<[String]>;

/// A registry's name, and a file. The cell keeps two threads from reading one large section.
type KeyMemo = Memo<(&'static str, FileId), Arc<OnceLock<Keys>>>;

#[derive(Default)]
pub struct Sharing {
    memberships: Memo<FileId, Arc<[Membership]>>,
    candidates: KeyMemo,
    bound: KeyMemo,
    overlaps: Memo<[FileId; 2], Arc<Overlap>>,
    meetings: Memo<[FileId; 2], bool>,
    splits: Memo<Vec<Vec<FileId>>, Option<Arc<Split>>>,
}

impl Sharing {
    /// The registries that a file may put keys into.
    pub fn memberships(&self, image: &Image) -> Arc<[Membership]> {
        self.memberships.get_or(&image.id(), || membership::read(&image.file).into())
    }

    /// The keys that a file may register.
    pub fn candidates(&self, registry: &'static Registry, image: &Image) -> Keys {
        let cell = self.candidates.get_or(&(registry.name.as_str(), image.id()), Arc::default);
        cell.get_or_init(|| keys::read(registry, &image.file).into()).clone()
    }

    /// Those of them that stand up to a closer and costlier look.
    pub fn keys(&self, registry: &'static Registry, image: &Image) -> Keys {
        let candidates = self.candidates(registry, image);
        let KeySource::Types(facts) = &registry.keys else { return candidates };
        let cell = self.bound.get_or(&(registry.name.as_str(), image.id()), Arc::default);
        cell.get_or_init(|| types::bound(facts, &image.file, &candidates).into()).clone()
    }

    /// `scopes` are all that the split depends on.
    pub fn split(&self, scopes: &[Vec<FileId>], work_out: impl FnOnce() -> Option<Split>) -> Option<Arc<Split>> {
        self.splits.get_or(scopes, || work_out().map(Arc::new))
    }

    /// Whether a lookup for one of a file's strong definitions may end in another file.
    pub fn meets(&self, own: &Image, other: &Image) -> bool {
        self.meetings.get_or(&[own.id(), other.id()], || match (own.file.symbols(), other.file.symbols()) {
            (Ok(own), Ok(other)) => own.has_strong_in(other),
            _ => false,
        })
    }

    /// What a file exports that another exports too.
    pub fn overlap(&self, own: &Image, other: &Image) -> Arc<Overlap> {
        self.overlaps.get_or(&[own.id(), other.id()], || Arc::new(Overlap::of(&own.file, &other.file)))
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
