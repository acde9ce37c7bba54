//! Explains a linker's undefined references: by the other string ABI, a later version, or a library that was left out.

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::Log;
use super::events::{Event, Failure};
use super::shown::{Shown, string_abi_of};
use crate::checks::{self, Cause, Fault, Harm, of_logs};
use crate::python::{Environment, Kind};
use crate::text::{self, shell_word};
use crate::verdict::Fix;

/// A library of a target that has what a reference asks for.
pub(super) struct Definition {
    reference: String,
    file: PathBuf,
    /// Whether it has it only with the other spelling of `std::string`.
    is_other_abi: bool,
}

/// A function's own name, without its namespaces, template arguments and parameters.
fn last_name(spelled: &str) -> &str {
    let qualified = spelled.split(['(', '<', '[']).next().unwrap_or_default();
    qualified.rsplit([':', ' ', '~']).next().unwrap_or_default()
}

pub(super) fn definitions(log: &Log, environment: &Environment) -> Vec<Definition> {
    let mut wanted: FxHashMap<String, &str> = FxHashMap::default();
    for event in &log.events {
        if let Failure::UndefinedReference { name, .. } = &event.failure {
            wanted.insert(text::without_string_abi(name), name);
        }
    }
    // Demangling all symbols would be slow, and a mangled name holds the function's own name as it is.
    let names =
        wanted.values().map(|name| last_name(name)).map(|name| if name.starts_with("operator") { "_Z" } else { name });
    let Some(search) = aho_corasick::AhoCorasick::new(names).ok().filter(|_| !wanted.is_empty()) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for (_, native) in environment.natives().filter(|(_, native)| native.kind != Kind::Program && native.is_in_focus) {
        let Some(symbols) = native.file.as_ref().ok().and_then(|file| file.symbols().ok()) else { continue };
        for symbol in symbols.exports().filter(|symbol| search.is_match(symbols.name(symbol))) {
            let spelled = text::demangled(&symbols.text(symbol));
            if let Some(&reference) = wanted.get(&text::without_string_abi(&spelled)) {
                let is_other_abi = text::differ_in_string_abi(&spelled, reference);
                found.push(Definition { reference: reference.to_owned(), file: native.location.clone(), is_other_abi });
            }
        }
    }
    found
}

/// What is known of a reference. Those that have the same are one finding.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Explanation<'a> {
    NotLinked(&'a PathBuf),
    OtherAbi { file: &'a PathBuf, wants_new: bool },
    Version(&'a str),
    Nothing,
}

pub(super) fn findings<'a>(log: &'a Log, definitions: &'a [Definition]) -> Vec<Shown> {
    let mut best: FxHashMap<&str, &Definition> = FxHashMap::default();
    for definition in definitions {
        let known = best.entry(&definition.reference).or_insert(definition);
        if known.is_other_abi && !definition.is_other_abi {
            *known = definition;
        }
    }
    let mut groups: indexmap::IndexMap<Explanation, (&Event, Vec<String>)> = indexmap::IndexMap::new();
    for event in &log.events {
        let Failure::UndefinedReference { name, version } = &event.failure else { continue };
        // ld prints the version also of a symbol that it has found, in a library that the command does not name.
        let lacking_version = version.as_deref().filter(|_| !event.line.contains("reference to symbol"));
        let explanation = match (best.get(name.as_str()), lacking_version) {
            (Some(Definition { file, is_other_abi: true, .. }), _) => {
                Explanation::OtherAbi { file, wants_new: name.contains("cxx11") }
            }
            (Some(Definition { file, .. }), _) => Explanation::NotLinked(file),
            (None, Some(version)) => Explanation::Version(version),
            (None, None) => Explanation::Nothing,
        };
        groups.entry(explanation).or_insert((event, Vec::new())).1.push(name.clone());
    }
    groups
        .into_iter()
        .map(|(explanation, (event, names))| explained(log, &explanation, &names).seen_in(event))
        .collect()
}

fn explained(log: &Log, explanation: &Explanation, names: &[String]) -> Shown {
    let what = checks::symbols_in_words(names);
    let fault = |rule, cause, message| Fault::new(rule, Harm::Mismatch, cause, message).symbols(names);
    let cause_of = |file: &PathBuf| Cause::Symbols(text::family_name(&text::file_name(file)));
    match *explanation {
        Explanation::OtherAbi { file, wants_new } => {
            let (own, other, value) = if wants_new { ("new", "old", 0) } else { ("old", "new", 1) };
            let library = text::file_name(file);
            let message =
                format!("the code that is linked uses the {own} std::string ABI, but {library} uses the {other} one");
            let fault = fault(&of_logs::CXX_ABI_MISMATCH, cause_of(file), message)
                .naming([file])
                .detail(format!("It needs {what}, defined only with the other spelling of std::string."));
            Shown::new(fault)
                .advice(format!("compile all of it with -D_GLIBCXX_USE_CXX11_ABI={value}"))
                .advice(format!("use a build of {library} for the {own} ABI"))
        }
        Explanation::NotLinked(file) => {
            let message = format!("the link lacks {what}, which {} defines", text::file_name(file));
            let fault = fault(&of_logs::UNDEFINED_SYMBOL, cause_of(file), message)
                .naming([file])
                .detail("Inferred: the linker was not given that library, or got it before the files that call it.");
            Shown::new(fault).advice(format!("add {} to the end of the linker's command", shell_word(file)))
        }
        Explanation::Version(version) => {
            let message = format!("the link lacks {what} of version {}", checks::version_in_words(version));
            let fault = fault(&of_logs::MISSING_VERSION, Cause::Provider(version.to_owned(), String::new()), message)
                .detail("Inferred: the library that the linker found is older than the one that its user was built with, or it found none.");
            Shown::new(fault).advice("link with a compiler and a sysroot that are at least that new, or use libraries that were built for this one")
        }
        Explanation::Nothing => {
            let mut fault =
                fault(&of_logs::UNDEFINED_SYMBOL, Cause::Symbols(String::new()), format!("the link lacks {what}"));
            fault.details.extend(names.iter().find_map(|name| string_abi_of(name)));
            let mut shown = Shown::new(fault);
            if log.has("DSO missing from command line") {
                shown.fixes.push(Fix::cure("add the library that the linker's next line names to its command", None));
            }
            shown.advice("link the library that defines it, in the release whose headers were used")
        }
    }
}
