//! The failures that single lines of a log state, in the words of glibc's and musl's loaders and of the linkers.

use super::paths::{libraries, words};
use super::squeezed;
use crate::checks::{Rule, Signature, of_logs};
use crate::text;

/// Whether Python's warnings or a usual logging library mark a line as one after which the program goes on.
fn is_warning(line: &str) -> bool {
    // Jupyter and torch write `[W 12:00:00`, `[W1231` or `[W]`. `[Worker 1]` is none of those.
    let has_level =
        line.split("[W").skip(1).any(|after| !after.starts_with(char::is_alphabetic) || after.starts_with("ARN"));
    has_level || ["Warning:", "WARNING", "warning:", ": W ", "W0000 "].iter().any(|mark| line.contains(mark))
}

pub(super) struct Event {
    pub failure: Failure,
    pub line: String,
    pub is_warning: bool,
}

impl Event {
    pub fn is_of_linker(&self) -> bool {
        matches!(self.failure, Failure::UndefinedReference { .. })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Failure {
    MissingLibrary {
        name: String,
        user: Option<String>,
    },
    MissingVersion {
        version: String,
        provider: Option<String>,
        user: Option<String>,
    },
    UndefinedSymbol {
        symbol: String,
        user: Option<String>,
    },
    /// ctypes has looked a function up in the interpreter, which it opens where a search for a library finds nothing.
    FunctionOfInterpreter {
        function: String,
    },
    /// A linker's. The name is as it was printed, which is mostly demangled.
    UndefinedReference {
        name: String,
        version: Option<String>,
    },
    /// A message that only one rule's faults cause.
    Message {
        rule: &'static Rule,
        file: Option<String>,
    },
}

impl Failure {
    /// The library, version or symbol that the loader lacked.
    pub fn lacking(&self) -> Option<&str> {
        match self {
            Self::MissingLibrary { name, .. } => Some(super::paths::file_name(name)),
            Self::MissingVersion { version, .. } => Some(version),
            Self::UndefinedSymbol { symbol, .. } => Some(symbol),
            _ => None,
        }
    }

    /// The file that could not be loaded or run, where the line names it.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::MissingLibrary { user, .. }
            | Self::MissingVersion { user, .. }
            | Self::UndefinedSymbol { user, .. } => user.as_deref(),
            Self::Message { file, .. } => file.as_deref(),
            Self::FunctionOfInterpreter { .. } | Self::UndefinedReference { .. } => None,
        }
    }
}

/// Each failure once, the last first, and warnings after the rest. `signatures` are those that the whole text has.
pub(super) fn stated_in(log: &str, signatures: &[(&'static Rule, Signature)]) -> Vec<Event> {
    let is_message = |(_, signature): &&(_, Signature)| matches!(signature, Signature::Message(_));
    let messages: Vec<(&Rule, String)> =
        signatures.iter().filter(is_message).map(|(rule, signature)| (*rule, squeezed(signature.phrase()))).collect();
    let mut events = Vec::new();
    for line in log.lines().rev() {
        let failure = of_linker(line).or_else(|| of_rule(line, &messages)).or_else(|| of_loader(line));
        events.extend(failure.map(|failure| Event {
            failure,
            line: line.trim().to_owned(),
            is_warning: is_warning(line),
        }));
    }
    events.sort_by_key(|event| event.is_warning);
    let mut seen = rustc_hash::FxHashSet::default();
    events.retain(|event| seen.insert(event.failure.clone()));
    events
}

fn first_word(text: &str) -> Option<String> {
    words(text).next().map(str::to_owned)
}

/// The path that a text ends with. The name of an exception is none.
fn last_path(text: &str) -> Option<String> {
    let is_path = |word: &&str| word.contains('/') || text::is_library_name(word.as_bytes());
    words(text).next_back().filter(is_path).map(str::to_owned)
}

fn word_after(line: &str, lead: &str) -> Option<String> {
    first_word(line.split_once(lead)?.1)
}

fn of_rule(line: &str, messages: &[(&'static Rule, String)]) -> Option<Failure> {
    if messages.is_empty() {
        return None;
    }
    let plain = squeezed(line);
    // Where several fit, the phrase that comes first in the line says the most.
    let found = messages.iter().filter_map(|(rule, phrase)| Some((plain.find(phrase)?, *rule)));
    let (_, rule) = found.min_by_key(|(position, _)| *position)?;
    if *rule == of_logs::MISSING_LIBRARY {
        return Some(Failure::MissingLibrary { name: libraries(line).next()?.to_owned(), user: None });
    }
    Some(Failure::Message { rule, file: libraries(line).next_back().map(str::to_owned) })
}

fn of_loader(line: &str) -> Option<Failure> {
    missing_library(line).or_else(|| missing_version(line)).or_else(|| undefined_symbol(line))
}

fn missing_library(line: &str) -> Option<Failure> {
    if let Some((before, _)) = line.split_once(": cannot open shared object") {
        let program = before.split_once(": error while loading shared libraries").map(|(program, _)| program);
        let user = program.and_then(|program| words(program).next_back()).map(str::to_owned);
        return Some(Failure::MissingLibrary { name: words(before).next_back()?.to_owned(), user });
    }
    // As `ldd` prints it.
    if let Some((before, _)) = line.split_once(" => not found") {
        return Some(Failure::MissingLibrary { name: libraries(before).next_back()?.to_owned(), user: None });
    }
    let name = word_after(line, "Error loading shared library ")?;
    Some(Failure::MissingLibrary { name, user: word_after(line, "(needed by ") })
}

fn missing_version(line: &str) -> Option<Failure> {
    line.match_indices("version ").find_map(|(at, lead)| {
        let rest = &line[at + lead.len()..];
        let mut after = words(rest);
        let version = after.next().filter(|version| version.contains('_'))?.to_owned();
        if (after.next()?, after.next()?) != ("not", "found") {
            return None;
        }
        let provider = last_path(&line[..at]);
        let user = word_after(rest, "(required by ");
        Some(Failure::MissingVersion { version, provider, user })
    })
}

fn undefined_symbol(line: &str) -> Option<Failure> {
    if let Some((before, after)) = line.split_once("undefined symbol: ") {
        let symbol = first_word(after)?;
        let user = last_path(before);
        if before.contains("AttributeError") && libraries(before).next().is_none() {
            return Some(Failure::FunctionOfInterpreter { function: symbol });
        }
        return Some(Failure::UndefinedSymbol { symbol, user });
    }
    if let Some((before, _)) = line.split_once(": symbol not found") {
        let user = word_after(before, "Error relocating ")?;
        let symbol = words(before).next_back()?.to_owned();
        return Some(Failure::UndefinedSymbol { symbol, user: Some(user) });
    }
    // glibc before 2.30 words a versioned symbol so.
    let (before, after) = line.split_once(" not defined in file ")?.0.rsplit_once(": symbol ")?;
    Some(Failure::UndefinedSymbol { symbol: first_word(after)?, user: last_path(before) })
}

/// GNU ld, gold, lld and mold.
fn of_linker(line: &str) -> Option<Failure> {
    const LEADS: [&str; 6] = [
        "undefined reference to symbol ",
        "undefined reference to ",
        "undefined reference due to --no-allow-shlib-undefined: ",
        "error: undefined reference: ",
        "lld: error: undefined symbol: ",
        "mold: error: undefined symbol: ",
    ];
    let reference = LEADS.iter().find_map(|lead| line.split_once(lead))?.1;
    let unquoted = |text: &str| text.trim().trim_matches(['`', '\'', '‘', '’', '"']).to_owned();
    let reference = reference.trim_end().trim_end_matches(" follow");
    let (name, version) = match reference.split_once(", version ").or(reference.split_once('@')) {
        Some((name, version)) => (name, first_word(version.trim_start_matches('@'))),
        None => (reference, None),
    };
    let name = text::demangled(&unquoted(name));
    (!name.is_empty()).then_some(Failure::UndefinedReference { name, version })
}

#[cfg(test)]
mod tests {
    use super::{Failure, of_linker, of_loader};

    #[test]
    fn each_linker_gives_the_same_reference() {
        for (line, version) in [
            ("main.cpp:(.text+0x3a): undefined reference to `kit::f(int)'", None),
            ("main.o:main.cpp:function main: error: undefined reference to 'kit::f(int)'", None),
            ("ld.lld: error: undefined symbol: kit::f(int)", None),
            ("mold: error: undefined symbol: kit::f(int)", None),
            ("ld: main.o: undefined reference to symbol '_ZN3kit1fEi@@KIT_2'", Some("KIT_2")),
            ("ld: libx.so: undefined reference to `kit::f(int)@KIT_2'", Some("KIT_2")),
            ("libx.so: error: undefined reference to 'kit::f(int)', version 'KIT_2'", Some("KIT_2")),
        ] {
            let expected =
                Failure::UndefinedReference { name: "kit::f(int)".to_owned(), version: version.map(str::to_owned) };
            assert!(of_linker(line) == Some(expected), "{line}");
        }
    }

    #[test]
    fn each_loader_gives_what_it_lacked_and_for_which_file() {
        for (line, lacking, file) in [
            ("OSError: libz.so.9: cannot open shared object file: No such file", "libz.so.9", None),
            (
                "./run: error while loading shared libraries: libz.so.9: cannot open shared object",
                "libz.so.9",
                Some("./run"),
            ),
            ("Error loading shared library libz.so.9: No such file (needed by /a/b.so)", "libz.so.9", Some("/a/b.so")),
            ("/l/libc.so.6: version ‘GLIBC_2.99’ not found (required by /a/b.so)", "GLIBC_2.99", Some("/a/b.so")),
            ("ImportError('/a/b.so: undefined symbol: f, version KIT_2')", "f", Some("/a/b.so")),
            ("Error relocating /a/b.so: f: symbol not found", "f", Some("/a/b.so")),
            ("x: /a/b.so: symbol f version KIT_2 not defined in file libk.so with link time", "f", Some("/a/b.so")),
        ] {
            let failure = of_loader(line).unwrap();
            assert_eq!((failure.lacking(), failure.file()), (Some(lacking), file), "{line}");
        }
    }
}
