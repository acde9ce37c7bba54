//! A fault that a log shows, on its way to being a finding.

use super::events::Event;
use super::{Log, paths};
use crate::checks::Fault;
use crate::text;
use crate::verdict::{Evidence, Finding, Fix, Order, Reach};

/// How much of a line is quoted. Templates make a frame thousands of characters long.
const LONGEST_QUOTE: usize = 300;

/// A fault of a log, with its fixes.
pub(super) struct Shown {
    pub fault: Fault,
    pub reach: Reach,
    pub fixes: Vec<Fix>,
}

impl Shown {
    pub fn new(fault: Fault) -> Self {
        Self { fault, reach: Reach::Logged, fixes: Vec::new() }
    }

    pub fn advice(mut self, words: impl Into<String>) -> Self {
        self.fixes.push(Fix::cure(words, None));
        self
    }

    pub fn seen_in(self, event: &Event) -> Self {
        Self { reach: if event.is_warning { Reach::Mentioned } else { self.reach }, ..self }.quoting(&event.line)
    }

    pub fn quoting(mut self, line: &str) -> Self {
        let line = line.trim();
        let quote = &line[..line.floor_char_boundary(LONGEST_QUOTE)];
        self.fault.details.insert(0, format!("Seen: {quote}{}", if quote.len() < line.len() { "..." } else { "" }));
        self
    }

    pub fn into_finding(self, log: &Log) -> Finding {
        let evidence = Evidence {
            harm: self.fault.harm,
            reach: self.reach,
            order: Order::Fixed,
            breaks_requirement: false,
            is_soname_clash: false,
            has_python: !log.environments.is_empty(),
        };
        let owners = self.fault.objects.iter().filter_map(|path| paths::package(path.to_str()?));
        let running = log.stack.innermost_package().filter(|_| self.reach == Reach::Logged);
        let packages = text::distinct(owners.chain(running).map(str::to_owned));
        let members = vec![(packages.clone(), self.fault.objects.clone())];
        Finding { packages, members, fixes: self.fixes, ..Finding::new(self.fault, evidence) }
    }
}

/// What a demangled name says of the `std::string` ABI of the code that needs it.
pub(super) fn string_abi_of(spelled: &str) -> Option<String> {
    let (abi, value) = if spelled.contains("cxx11") {
        ("new", 1)
    } else if spelled.contains("std::string") || spelled.contains("std::basic_string<") {
        ("old", 0)
    } else {
        return None;
    };
    Some(format!(
        "Seen: that name is spelled in the {abi} std::string ABI, _GLIBCXX_USE_CXX11_ABI={value}. A library that was \
         built with the other has it under another name."
    ))
}
