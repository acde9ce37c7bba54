//! Guards the layering that `docs/architecture.md` describes.

use std::collections::BTreeMap;
use std::path::Path;

/// Each module of `lib.rs` in order, with the text of its files, less their tests.
fn layers() -> Vec<(String, Vec<(String, String)>)> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let names = include_str!("lib.rs")
        .split("#[cfg(")
        .next()
        .unwrap()
        .lines()
        .filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let files = |name: &str| {
        let entries = walkdir::WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path());
        let own = entries.filter(|path| {
            path.strip_prefix(&source).unwrap().with_extension("").starts_with(name)
                && path.extension() == Some("rs".as_ref())
        });
        let products = own.filter(|path| !path.ends_with("tests.rs") && !path.ends_with("generated.rs"));
        let read =
            |path: &Path| std::fs::read_to_string(path).unwrap().split("\nmod tests {").next().unwrap().to_owned();
        products.map(|path| (path.display().to_string(), read(&path))).collect()
    };
    names.map(|name| (name.to_owned(), files(name))).collect()
}

#[test]
fn a_layer_uses_only_those_before_it() {
    let layers = layers();
    assert!(layers.len() > 10 && layers.iter().all(|(_, files)| !files.is_empty()));
    for (index, (_, files)) in layers.iter().enumerate() {
        for (path, text) in files {
            for after in text.split("crate::").skip(1) {
                let named = after
                    .strip_prefix('{')
                    .map_or(after.split(|c: char| !c.is_alphanumeric()).next(), |group| group.split('}').next())
                    .unwrap();
                for (later, _) in &layers[index + 1..] {
                    assert!(
                        !named.split(',').any(|name| name.trim().split("::").next() == Some(later)),
                        "{path} uses {later}"
                    );
                }
            }
        }
    }
}

#[test]
fn only_the_outermost_layers_touch_the_outside() {
    let allowed: [(&str, &[&str]); 7] = [
        ("process::{Command", &["repair"]),
        ("std::fs", &["files", "machine", "repair", "cli"]),
        ("env::var", &["machine", "cli"]),
        ("miette", &["report"]),
        ("process::Command", &["repair"]),
        ("std::net", &[]),
        (".unwrap()", &[]),
    ];
    for (layer, files) in layers() {
        for ((path, text), (word, layers)) in files.iter().flat_map(|file| allowed.map(|rule| (file, rule))) {
            assert!(!text.contains(word) || layers.contains(&layer.as_str()), "{path} uses {word}");
        }
    }
}

/// The names that follow each `lead` in a text: the one name, or the first of each path in a group.
fn names_after<'a>(text: &'a str, lead: &str) -> Vec<&'a str> {
    let first = |path: &'a str| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let paths = |after: &'a str| match after.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![after],
    };
    text.split(lead).skip(1).flat_map(paths).map(first).collect()
}

/// A name that `mod.rs` re-exports counts as its file's. What `mod.rs` defines is common to the layer.
#[test]
fn the_files_of_a_layer_form_no_cycle() {
    for (layer, files) in layers() {
        let mut texts: BTreeMap<&str, &str> = files
            .iter()
            .map(|(path, text)| (Path::new(path).file_stem().unwrap().to_str().unwrap(), &**text))
            .collect();
        let exports = texts.remove("mod").unwrap_or_default();
        let mut homes = BTreeMap::new();
        for &file in texts.keys() {
            let names = names_after(exports, &format!("use {file}::"));
            homes.extend(names.into_iter().chain([file]).map(|name| (name, file)));
        }
        let mut uses = BTreeMap::new();
        for (&file, text) in &texts {
            let names = [names_after(text, "super::"), names_after(text, &format!("crate::{layer}::"))].concat();
            uses.insert(file, names.iter().filter_map(|name| homes.get(name).copied()).collect::<Vec<_>>());
        }
        // Taking away the files that use none of the others leaves only cycles, and what leads to them.
        while let Some(free) =
            uses.keys().copied().find(|file| uses[file].iter().all(|used| used == file || !uses.contains_key(used)))
        {
            uses.remove(free);
        }
        assert!(uses.is_empty(), "these files of {layer} use each other: {uses:?}");
    }
}
