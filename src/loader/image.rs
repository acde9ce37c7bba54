//! What a search meets: folders, the files in them, and the folders that those name in turn.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::elf::{Defect, ElfFile, Platform};
use crate::files::FileId;
use crate::memo::Memo;
use crate::text;

/// A library name or path, interned.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NameId(pub u32);

/// A file as opened by one path. `$ORIGIN`, and so all that it searches, depends on that path.
pub struct Image {
    /// The path as the loader opened it.
    pub path: PathBuf,
    /// The path to show: the real folder, and the name as opened.
    pub location: PathBuf,
    pub file: Arc<ElfFile>,
    /// Whether it only stands in for a file of the system that is judged.
    pub is_stand_in: bool,
    /// The file's, kept here because every load compares it with that of every loaded object.
    pub(super) id: FileId,
    pub(super) origin: PathBuf,
    /// The names that it answers to once loaded.
    pub(super) names: Vec<NameId>,
    /// Its dependencies' names, with tokens expanded.
    pub(super) requests: Vec<(NameId, OsString)>,
    pub(super) search_path: OnceLock<Vec<Arc<Folder>>>,
}

impl Image {
    pub fn id(&self) -> FileId {
        self.id
    }

    pub fn name(&self) -> String {
        text::file_name(&self.location).into_owned()
    }
}

/// What is at one place where the loader looks.
#[derive(Clone)]
pub enum Candidate {
    Usable(Arc<Image>),
    Absent,
    /// A file for another platform, which glibc passes over.
    Foreign(Platform),
    /// A file that ends the search with an error.
    Unusable(Defect),
    /// A lookup error that makes glibc abandon the rest of the list.
    LinkLoop,
}

/// One entry of a search list.
pub(super) struct Folder {
    pub path: PathBuf,
    /// The subfolders for this CPU that exist, best first.
    pub tuned: Vec<PathBuf>,
    /// Those that it may search.
    pub possibly_tuned: Vec<PathBuf>,
    pub state: FolderState,
    pub candidates: Memo<NameId, Candidate>,
}

#[derive(PartialEq)]
pub(super) enum FolderState {
    Present,
    Absent,
    EndsList,
}
