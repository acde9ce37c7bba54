//! What could not be inspected, and why.

use std::io;
use std::path::{Path, PathBuf};

/// Something that could not be inspected.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Gap {
    pub path: PathBuf,
    pub reason: String,
}

impl Gap {
    pub fn new(path: &Path, reason: impl ToString) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string() }
    }

    /// The gap that a failed read leaves. What is not there leaves none.
    pub fn unless_absent(path: &Path, error: &io::Error) -> Option<Self> {
        let is_absent = matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
        (!is_absent).then(|| Self::new(path, cause(error)))
    }

    /// The gaps in the order of their paths, each path once.
    pub fn sorted(gaps: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut gaps = Vec::from_iter(gaps);
        gaps.sort();
        gaps.dedup_by(|a, b| a.path == b.path);
        gaps
    }
}

/// Lets a reader go on past what it cannot read.
pub trait OrGap<T> {
    /// The value, or else an empty one, with the gap added to `gaps`.
    fn or_gap(self, gaps: &mut Vec<Gap>) -> T;
}

impl<T: Default> OrGap<T> for Result<T, Gap> {
    fn or_gap(self, gaps: &mut Vec<Gap>) -> T {
        self.map_err(|gap| gaps.push(gap)).unwrap_or_default()
    }
}

/// An I/O error as a clause, without the error number.
pub fn cause(error: &io::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((message, _)) => message.to_lowercase(),
        None => text,
    }
}
