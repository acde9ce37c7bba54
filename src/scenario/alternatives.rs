//! The names that one statement tries for a library.
//!
//! ```python
//! for name in ["zbar.dll", "libzbar.so", "libzbar.so.0"]:
//!     try:
//!         library = CDLL(name)
//!         break
//!     except OSError:
//!         pass
//! ```
//!
//! This makes up to three loads, and they are one search. If any of them works, the failures before it say nothing. If none
//! does, they are one fault.

use super::run::{Fate, Load, Purpose, Run};
use crate::text;

/// How far apart two loads may be, and count as names for one library.
const MOST_ALTERNATIVES: usize = 256;

pub struct Alternatives {
    /// The loads that the statement has made in a row and in vain, in order.
    pub failed: Vec<usize>,
    /// Whether the statement has loaded the library under another name.
    pub has_working_name: bool,
}

impl Run {
    /// The search that a failed load is part of.
    pub fn alternatives(&self, index: usize) -> Alternatives {
        let before = (index.saturating_sub(MOST_ALTERNATIVES)..index).rev();
        let earlier = before.filter(|&other| self.is_by_same_statement(index, other));
        let mut failed: Vec<usize> = earlier.take_while(|&other| self.loads[other].outcome.is_err()).collect();
        failed.reverse();
        let mut is_answered = false;
        for later in index..self.loads.len().min(index + MOST_ALTERNATIVES) {
            if !self.is_by_same_statement(index, later) {
                continue;
            }
            if self.loads[later].outcome.is_ok() {
                is_answered = self.answers(later, index);
                break;
            }
            failed.push(later);
        }
        Alternatives { failed, has_working_name: is_answered || self.is_spare_name(index) }
    }

    /// Whether `other` opens a library by name, in the statement that has made the load at `index`.
    fn is_by_same_statement(&self, index: usize, other: usize) -> bool {
        let load = &self.loads[other];
        load.statement == self.loads[index].statement && matches!(load.purpose, Purpose::Library | Purpose::Unresolved)
    }

    /// Whether a later load that works makes up for a failed one.
    fn answers(&self, later: usize, failed: usize) -> bool {
        match self.loads[failed].fate {
            Some(Fate::EndsImport) => false,
            // An unresolved load is recorded after the import, so it may really have come before the failure.
            Some(Fate::MayEndImport) => self.loads[later].purpose == Purpose::Unresolved,
            _ => true,
        }
    }

    /// Whether a failed load guesses at the name of a library that its statement has loaded on another way.
    fn is_spare_name(&self, index: usize) -> bool {
        let load = &self.loads[index];
        let has_version = load.request.extension().is_some_and(|last| last.to_string_lossy().parse::<u32>().is_ok());
        load.fate != Some(Fate::EndsImport)
            && (!has_version || load.is_swallowed())
            && self.opened_by_name.contains(&(load.statement, load.bare_name()))
    }
}

impl Load {
    /// `zbar`, for both `zbar.dll` and `libzbar.so.0`.
    pub(super) fn bare_name(&self) -> String {
        text::stem(&text::file_name(&self.request)).trim_start_matches("lib").to_owned()
    }
}
