//! The names that one statement tries for a library.

use super::run::{Fate, Load, Purpose, Run};
use crate::text;

/// How far apart two loads may be, and count as names for one library.
const MOST_ALTERNATIVES: usize = 256;

impl Run {
    /// The failed loads by name that one statement makes in a row with this one, and whether another serves.
    pub fn alternatives(&self, index: usize) -> (Vec<usize>, bool) {
        let is_alike = |other: &usize| {
            let load = &self.loads[*other];
            load.statement == self.loads[index].statement
                && matches!(load.purpose, Purpose::Library | Purpose::Unresolved)
        };
        let has_failed = |other: &usize| self.loads[*other].outcome.is_err();
        let near = index.saturating_sub(MOST_ALTERNATIVES)..self.loads.len().min(index + MOST_ALTERNATIVES);
        let mut all: Vec<usize> = (near.start..index).rev().filter(is_alike).take_while(has_failed).collect();
        all.reverse();
        all.extend((index..near.end).filter(is_alike).take_while(has_failed));
        let next = (index..near.end).filter(is_alike).find(|other| !has_failed(other));
        // Where the failure may end the import, only a load that could not be worked out may have come before it.
        let is_answer = |next: usize| match self.loads[index].fate {
            Some(Fate::EndsImport) => false,
            Some(Fate::MayEndImport) => self.loads[next].purpose == Purpose::Unresolved,
            _ => true,
        };
        (all, next.is_some_and(is_answer) || self.is_spare_name(index))
    }

    /// Whether a failed load guesses at the name of a library that its statement has loaded on another way.
    fn is_spare_name(&self, index: usize) -> bool {
        let library = |load: &Load| text::stem(&text::file_name(&load.request)).trim_start_matches("lib").to_owned();
        let load = &self.loads[index];
        let has_version = load.request.extension().is_some_and(|last| last.to_string_lossy().parse::<u32>().is_ok());
        let opened = self.opened_by_name.iter().filter(|(statement, _)| *statement == load.statement);
        load.fate != Some(Fate::EndsImport)
            && (!has_version || load.is_swallowed())
            && opened.take(MOST_ALTERNATIVES).any(|&(_, other)| library(&self.loads[other]) == library(load))
    }
}
