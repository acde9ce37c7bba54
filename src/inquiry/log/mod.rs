//! Reads a crash log: a Python traceback, a loader's or a linker's error, a glibc abort, faulthandler's output, a
//! debugger's backtrace, or only the news that a process has died.
//!
//! Pasted logs have prompts, curly quotes and lines cut anywhere, so no grammar is assumed. `events` and `stack` take
//! from each line what it holds. Then there are three uses. `plan` makes a scenario of the log, `matching` scores a
//! target's findings by how much of their story is in it, and `alone` reports what no target has explained.

mod alone;
mod clues;
mod conclusion;
mod environments;
mod events;
mod linker;
mod matching;
mod paths;
mod plan;
mod shown;
mod stack;

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use crate::checks::{self, Rule, Signature};
use crate::{knowledge, text};
pub use clues::Clues;
use events::Event;
pub use matching::{Score, is_near_best};
use stack::Stack;

/// Only the end of a longer log is read, where the crash is.
const LONGEST: usize = 4 << 20;

/// How shells, containers, pools of workers and debuggers say that a signal has killed a process.
const SIGNALS: [&str; 18] = [
    "segmentation fault",
    "segfault",
    "sigsegv",
    "sigabrt",
    "core dumped",
    "fatal python error: aborted",
    "signal 11",
    "signal 6",
    "code 139",
    "code 134",
    "code: 139",
    "code: 134",
    "status 139",
    "status 134",
    "exited (139)",
    "exited (134)",
    "code -11",
    "code: -11",
];
/// How Jupyter, JupyterLab, VS Code, Colab and nbclient say so of a kernel. They hide what it printed.
const DEAD_KERNELS: [&str; 7] = [
    "appears to have died",
    "kernel died",
    "kernel has died",
    "kernel crashed",
    "dead kernel",
    "KernelRestarter: restarting kernel",
    "session crashed for an unknown reason",
];
/// How they say that the processor has refused an instruction.
const ILLEGAL_INSTRUCTIONS: [&str; 7] = [
    "illegal instruction",
    "illegal hardware instruction",
    "sigill",
    "invalid opcode",
    "code 132",
    "status 132",
    "exited (132)",
];
/// What a log has if it says where the process was: faulthandler's heading, a frame of gdb, and its library.
const STACKS: [&str; 3] = ["most recent call first", "#0 0x", "() from /"];

pub struct Log {
    /// In lower case, without white space or quotes, so that wrapped lines join up.
    squeezed: String,
    words: FxHashSet<String>,
    /// Names that are only known to have been imported.
    loaded: FxHashSet<String>,
    death: Option<Death>,
    has_stack: bool,
    signatures: Vec<(&'static Rule, Signature)>,
    /// The failures that its lines state, the last first.
    events: Vec<Event>,
    stack: Stack,
    /// The prefixes and the site folders in its paths, the likeliest to have crashed first.
    pub environments: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Death {
    Signal,
    IllegalInstruction,
    Kernel,
}

impl Log {
    pub fn parse(text: &str) -> Self {
        let text = without_colors(&text[text.floor_char_boundary(text.len().saturating_sub(LONGEST))..]);
        let (lists, rest): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| line.contains(stack::LOADED_MODULES));
        let whole = squeezed(&text);
        let has = |phrase: &&str| whole.contains(&squeezed(phrase));
        let lowercase = text.to_lowercase();
        let states = |phrase: &&str| has(phrase) && is_set_apart(&lowercase, phrase);
        let death = if ILLEGAL_INSTRUCTIONS.iter().any(states) {
            Some(Death::IllegalInstruction)
        } else if DEAD_KERNELS.iter().any(has) {
            Some(Death::Kernel)
        } else if SIGNALS.iter().any(states) || text.lines().any(|line| line.trim() == "Aborted") {
            Some(Death::Signal)
        } else {
            None
        };
        let mut loaded = words(&lists.join("\n"));
        if death == Some(Death::Kernel) {
            loaded.extend(knowledge::python().notebook.kernel_imports.iter().cloned());
        }
        let all = checks::RULES.iter().flat_map(|&rule| rule.signatures.iter().map(move |&one| (rule, one)));
        let signatures: Vec<_> = all.filter(|(_, signature)| has(&signature.phrase())).collect();
        Self {
            words: words(&rest.join("\n")),
            loaded,
            death,
            has_stack: STACKS.iter().any(has),
            events: events::stated_in(&text, &signatures),
            signatures,
            stack: Stack::read(&text),
            environments: environments::named_in(&text),
            squeezed: whole,
        }
    }

    /// Whether anything in it points at compiled code.
    pub fn shows_native_failure(&self) -> bool {
        let is_telling = |(_, signature): &(_, Signature)| !matches!(signature, Signature::Common(_));
        self.death.is_some() || self.has_stack || !self.events.is_empty() || self.signatures.iter().any(is_telling)
    }

    fn has(&self, phrase: &str) -> bool {
        self.squeezed.contains(&squeezed(phrase))
    }
}

/// Whether a log has a phrase apart from longer words and numbers: `code 132` is not in `code 1321`, nor `sigill` in
/// `sigillum`. Only words and numbers are held to this. A longer phrase may be wrapped anywhere.
fn is_set_apart(log: &str, phrase: &str) -> bool {
    if phrase.contains(' ') && !phrase.ends_with(|last: char| last.is_ascii_digit()) {
        return true;
    }
    let last_word = phrase.rsplit(' ').next().unwrap_or(phrase);
    let lead = squeezed(&phrase[..phrase.len() - last_word.len()]);
    log.match_indices(last_word).any(|(at, _)| {
        let before = &log[log.floor_char_boundary(at.saturating_sub(4 * phrase.len()))..at];
        let after = &log[at + last_word.len()..];
        let after = ["ed", "ing", "s"].iter().find_map(|ending| after.strip_prefix(ending)).unwrap_or(after);
        let goes_on = after.starts_with(char::is_alphanumeric);
        !goes_on && squeezed(before).ends_with(&lead)
    })
}

fn squeezed(text: &str) -> String {
    text.chars().filter(|&c| !c.is_whitespace() && !"'\"`‘’“”>│".contains(c)).flat_map(char::to_lowercase).collect()
}

/// Each word, also without its hash, and up to its first dot as a module's package is.
fn words(text: &str) -> FxHashSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_.+-".contains(c)).map(|word| word.trim_matches('.'));
    let distinct: FxHashSet<&str> = words.filter(|word| word.len() > 1).collect();
    distinct.into_iter().flat_map(|word| [word.to_owned(), text::unhashed(word), text::stem(word).to_owned()]).collect()
}

fn without_colors(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(parts.map(|part| {
            part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m').unwrap_or(part)
        }))
        .collect()
}
