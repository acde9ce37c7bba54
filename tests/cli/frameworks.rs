//! The framework fixtures: each folder of `testdata/fixtures/frameworks` tests some rows of `rules/`.
//!
//! `build.sh` installs stand-ins with the real names and layout, and `case.toml` is a [`Case`]. They show that a row
//! has its effect, within its range and not beyond. That the row is true is for its `source` and the corpus to show.

use std::collections::BTreeSet;
use std::fs;

use serde::Deserialize;

use crate::fixtures;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// The rows that it tests, as [`rows`] spells them.
    covers: Vec<String>,
    #[serde(rename = "step")]
    steps: Vec<Step>,
}

/// The steps of a case run in order, in one sandbox.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    /// A script that runs first.
    change: String,
    /// The shell words after `abilint`. The default is `env`.
    arguments: Option<String>,
    /// All the findings, as for `Ran::finds`. With this key the output is JSON.
    finds: Option<Vec<String>>,
    prints: Vec<String>,
    omits: Vec<String>,
}

#[test]
fn every_row_has_its_effect() {
    fixtures::check_all("frameworks", |fixture| {
        let (case, sandbox) = (fixture.case::<Case>(), fixture.build());
        for Step { change, arguments, finds, prints, omits } in case.steps {
            assert!(finds.is_some() || !prints.is_empty(), "a step must expect something");
            let format = if finds.is_some() { "--format json" } else { "" };
            let mut ran = sandbox.run(&format!("{change}\nabilint {} {format}", arguments.as_deref().unwrap_or("env")));
            if let Some(finds) = finds {
                ran = ran.finds(&finds.iter().map(String::as_str).collect::<Vec<_>>());
            }
            let ran = prints.iter().fold(ran, |ran, text| ran.prints(text));
            omits.iter().fold(ran, |ran, text| ran.omits(text));
            if sandbox.folder.join("env").is_dir() {
                sandbox.has_parity("env");
            }
        }
    });
}

#[test]
fn every_row_about_a_framework_has_a_fixture() {
    let named = [rows("frameworks"), rows("python")].concat();
    let covered: BTreeSet<String> =
        fixtures::all("frameworks").iter().flat_map(|fixture| fixture.case::<Case>().covers).collect();
    let untested: Vec<&String> = named.iter().filter(|row| !covered.contains(*row)).collect();
    assert!(untested.is_empty(), "no case in testdata/fixtures/frameworks covers {untested:#?}");
    let unknown: Vec<&String> = covered.iter().filter(|row| !named.contains(row)).collect();
    assert!(unknown.is_empty(), "rules/ has no such rows: {unknown:#?}");
}

#[test]
fn every_registry_and_stateful_family_has_a_rule_fixture() {
    let folders: Vec<String> = fixtures::all("rules").into_iter().map(|fixture| fixture.name).collect();
    for (file, lead, rule) in
        [("registries", "registry ", "duplicate-registration"), ("cxx", "family std::", "cxx-interposition")]
    {
        let rows = rows(file);
        let names: Vec<&str> = rows.iter().filter_map(|row| row.strip_prefix(lead)).collect();
        assert!(!names.is_empty(), "rules/{file}.toml was not understood");
        for name in names {
            let folder = format!("{rule}-{}", name.to_lowercase().replace('_', "-"));
            assert!(folders.contains(&folder), "add the folder testdata/fixtures/rules/{folder}");
        }
    }
}

/// Each `[[table]]` of a file of `rules/`, as the table's name and the values that tell it from the others.
fn rows(file: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("{}/rules/{file}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut rows = Vec::new();
    for (table, value) in text.parse::<toml::Table>().unwrap() {
        for row in value.as_array().into_iter().flatten() {
            let keys = ["name", "package", "opener", "family", "versions", "functions"];
            let first = |key| row.get(key).and_then(|value| value.as_str().or_else(|| value.get(0)?.as_str()));
            rows.push(
                [table.as_str()].into_iter().chain(keys.into_iter().filter_map(first)).collect::<Vec<_>>().join(" "),
            );
        }
    }
    rows
}
