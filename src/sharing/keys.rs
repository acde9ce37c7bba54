//! The keys that a file puts into a registry.

use std::collections::BTreeSet;

use memchr::memmem::Finder;

use super::{is_word, types};
use crate::elf::{ElfFile, Name, Relocations};
use crate::knowledge::{KeySource, Registry, Table, Variables};
use crate::text;

pub(super) fn read(registry: &Registry, file: &ElfFile) -> Vec<String> {
    let keys = match (&registry.keys, &registry.table) {
        (KeySource::Types(facts), _) => types::named(facts, file),
        (KeySource::Descriptors { sections, except }, _) => descriptors(file, sections, except),
        (KeySource::Variables(facts), _) => variables(file, facts),
        (KeySource::Copy, Table::Symbol { entries }) => {
            entries.iter().filter(|entry| file.defines(entry)).cloned().collect()
        }
        (KeySource::Copy, Table::Id { .. }) => BTreeSet::new(),
    };
    keys.into_iter().collect()
}

fn descriptors(file: &ElfFile, sections: &[String], except: &str) -> BTreeSet<String> {
    const SUFFIX: &str = ".proto";
    let finder = Finder::new(SUFFIX);
    let mut names = BTreeSet::new();
    let Some(section) = sections.iter().find(|section| file.section(section).is_some()) else { return names };
    file.find_in_strings(section, |_, piece| {
        let found = finder.find_iter(piece).filter_map(|at| descriptor_name(piece, at + SUFFIX.len()));
        names.extend(found.filter(|name| !name.starts_with(except)).map(str::to_owned));
        None::<()>
    });
    names
}

/// The name that ends at `end`, if it is the first field of a serialised `FileDescriptorProto`.
fn descriptor_name(bytes: &[u8], end: usize) -> Option<&str> {
    // The tags of the package, a dependency, a message, an enum, a service, an extension, the options and the syntax.
    const NEXT_FIELDS: &[u8] = b"\x12\x1a\x22\x2a\x32\x3a\x42\x62";
    const LONGEST: usize = 255;
    if !NEXT_FIELDS.contains(bytes.get(end)?) {
        return None;
    }
    let is_path = |byte: &&u8| is_word(**byte) || b"/.-+".contains(byte);
    let most = bytes[..end].iter().rev().take(LONGEST).take_while(is_path).count();
    // The length is a varint, whose byte may look like a letter of the name.
    let has_header = |&length: &usize| match (u8::try_from(length), &bytes[..end - length]) {
        (Ok(length @ ..0x80), before) => before.ends_with(&[b'\n', length]),
        (Ok(length), before) => before.ends_with(&[b'\n', length, 1]),
        _ => false,
    };
    str::from_utf8(&bytes[end - (1..=most).rev().find(has_header)?..end]).ok()
}

/// The name of a .proto file as protoc spells it in the symbols that it generates.
pub fn spelled_in_symbols(descriptor: &str) -> String {
    let spell = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("_{byte:x}") };
    descriptor.bytes().map(spell).collect()
}

fn variables(file: &ElfFile, facts: &Variables) -> BTreeSet<String> {
    let Ok(symbols) = file.symbols() else { return BTreeSet::new() };
    let finders: Vec<Finder> = facts.prefixes.iter().map(Finder::new).collect();
    let is_wanted = |name: &[u8]| finders.iter().any(|finder| finder.find(name).is_some());
    let exported = symbols.exports().filter(|symbol| symbol.is_variable() && is_wanted(symbols.name(symbol)));
    let exported = exported.map(|symbol| symbols.text(symbol).into_owned());
    // A program holds a copy of each variable that it only declares.
    let is_copy =
        |name: &String| file.export(Name::new(name)).is_some_and(|own| own.relocations.has(Relocations::COPY));
    let names = exported.chain(file.static_names(&facts.prefixes)).filter(|name| !is_copy(name));
    let keys: BTreeSet<String> = names.filter_map(|name| variable_key(&name, facts)).collect();
    let is_companion = |key: &str| {
        facts.companions.iter().any(|prefix| key.strip_prefix(prefix.as_str()).is_some_and(|rest| keys.contains(rest)))
    };
    keys.iter().filter(|key| !is_companion(key)).cloned().collect()
}

fn variable_key(symbol: &str, facts: &Variables) -> Option<String> {
    // Link-time optimisation appends such suffixes as `.lto_priv.0`, and an ABI tag demangles to `[abi:cxx11]`.
    let name = text::demangled(text::stem(symbol));
    let own = name.split('[').next()?.rsplit("::").next()?;
    let key = facts.prefixes.iter().find_map(|prefix| own.strip_prefix(prefix.as_str()))?;
    let fits = facts.within.as_ref().is_none_or(|pattern| text::matches(pattern, &name));
    (fits && !key.is_empty() && key.bytes().all(is_word)).then(|| key.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge;

    fn key(registry: &str, symbol: &str) -> Option<String> {
        let row = knowledge::registries().registries.iter().find(|row| row.name == registry).unwrap();
        let KeySource::Variables(facts) = &row.keys else { panic!("{registry} has no variables") };
        variable_key(symbol, facts)
    }

    #[test]
    fn a_variable_gives_its_key_however_it_is_nested_or_tagged() {
        assert_eq!(key("gflags", "_ZN3fLI20FLAGS_worker_threadsE").unwrap(), "worker_threads");
        assert_eq!(key("gflags", "_ZN3app3fLS10FLAGS_pathB5cxx11E").unwrap(), "path");
        assert_eq!(key("gflags", "FLAGS_path"), None);
        assert_eq!(key("torch", "_ZN6visionL29TORCH_LIBRARY_static_init_opsE").unwrap(), "ops");
        assert_eq!(key("torch", "_ZL29TORCH_LIBRARY_static_init_ops.lto_priv.0").unwrap(), "ops");
        assert_eq!(key("torch", "_ZL40TORCH_LIBRARY_FRAGMENT_static_init_ops_2"), None);
    }

    #[test]
    fn a_descriptor_is_told_from_a_dependency_and_from_text() {
        let name = |before: &[u8], name: &str, after: &[u8]| {
            descriptor_name(&[before, name.as_bytes(), after].concat(), before.len() + name.len()).map(str::to_owned)
        };
        assert_eq!(name(b"\n\x07", "a.proto", b"\x12").unwrap(), "a.proto");
        assert_eq!(name(b"\x1a\x07", "a.proto", b"\x22"), None);
        assert_eq!(name(b"\n\x07", "a.proto", b"\0"), None);
        for (length, header) in [(65, &b"\nA"[..]), (130, b"\n\x82\x01")] {
            let long = format!("{}.proto", "x".repeat(length - 6));
            assert_eq!(name(header, &long, b"\x22").unwrap(), long);
        }
        assert_eq!(spelled_in_symbols("onnx/onnx-ml_x.proto"), "onnx_2fonnx_2dml_5fx_2eproto");
    }
}
