//! The rule fixtures: each folder of `testdata/fixtures/rules` holds one fault and its harmless twin.
//!
//! A folder is named after its rule, with or without a suffix. `build.sh` builds the fault, `case.toml`
//! is a [`Case`], and `report.txt` is the snapshot of the full report.

use serde::Deserialize;
use serde_json::Value;

use crate::fixtures::{self, Fixture};
use crate::sandbox::{Sandbox, list, strings, text};
use crate::snapshot;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Case {
    /// The shell words after `abilint`.
    arguments: String,
    /// The severity of the one finding.
    severity: String,
    #[serde(default)]
    also: Vec<String>,
    /// File names that must be among the finding's objects.
    #[serde(default)]
    objects: Vec<String>,
    /// Names that must be among its symbols.
    #[serde(default)]
    symbols: Vec<String>,
    /// The reproducer must fail and print this. A signal is spelled `status 139`, and ` | ` separates alternatives.
    shows: Option<String>,
    /// For a fault that only use brings out: a script that succeeds if the real process has it.
    by_use: Option<String>,
    /// Why nothing is run, for a case with neither of those.
    unconfirmed: Option<String>,
    /// Words of a fix that must be offered as verified.
    verified: Option<String>,
    twin: Twin,
}

/// The nearest thing to the fault that is harmless. It must have no finding at all.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Twin {
    /// A script that turns the fault into its twin.
    #[serde(default)]
    change: String,
    /// Replaces the arguments of the case.
    arguments: Option<String>,
    /// A command that really loads the twin, and must succeed.
    run: String,
}

#[test]
fn every_fault_is_found_and_every_twin_passes() {
    fixtures::check_all("rules", |fixture| {
        let (case, sandbox) = (fixture.case::<Case>(), fixture.build());
        let finding = the_finding(fixture, &case, &sandbox);
        confirm(&case, &finding, &sandbox);
        sandbox.has_parity(&case.arguments);
        let verbose = if case.severity == "note" { "--verbose" } else { "" };
        let report = sandbox.run(&format!("abilint {} {verbose}", case.arguments)).stdout;

        sandbox.ok(&case.twin.change);
        sandbox.ok(&case.twin.run);
        sandbox.check(case.twin.arguments.as_ref().unwrap_or(&case.arguments)).finds(&[]).exits(0);
        snapshot::assert_matches(&sandbox, &report, &fixture.folder.join("report.txt"));
    });
}

#[test]
fn every_rule_has_a_fixture() {
    let fixtures = fixtures::all("rules");
    for rule in names() {
        let is_covered = fixtures.iter().any(|fixture| is_named_after(fixture, &rule));
        assert!(is_covered, "add the folder testdata/fixtures/rules/{rule}");
    }
}

/// The rules that `abilint explain` lists.
pub fn names() -> Vec<String> {
    let listing = Sandbox::with("").ok("abilint explain").stdout;
    let first_words = listing.lines().filter_map(|line| line.split_whitespace().next());
    let names: Vec<String> = first_words.filter(|word| word.contains('-')).map(str::to_owned).collect();
    assert!(names.len() >= 23, "the list of rules was not understood:\n{listing}");
    names
}

fn is_named_after(fixture: &Fixture, rule: &str) -> bool {
    format!("{}-", fixture.name).starts_with(&format!("{rule}-"))
}

fn the_finding(fixture: &Fixture, case: &Case, sandbox: &Sandbox) -> Value {
    let ran = sandbox.check(&case.arguments);
    let [finding] = &ran.findings()[..] else { panic!("there must be one finding\n{ran}") };
    assert!(is_named_after(fixture, text(&finding["rule"])), "the rule is wrong\n{ran}");
    assert_eq!(finding["severity"], *case.severity, "{ran}");
    assert_eq!(strings(&finding["also"]), case.also, "{ran}");
    for name in &case.objects {
        let is_named = |path: &&str| path.rsplit('/').next() == Some(name);
        assert!(strings(&finding["objects"]).iter().any(is_named), "the objects lack {name}\n{ran}");
    }
    for name in &case.symbols {
        assert!(strings(&finding["symbols"]).contains(&name.as_str()), "the symbols lack {name}\n{ran}");
    }
    ran.exits(i32::from(case.severity == "error"));
    finding.clone()
}

/// Holds the finding against the real loader: its reproducer fails, and each verified fix works.
fn confirm(case: &Case, finding: &Value, sandbox: &Sandbox) {
    let verified: Vec<&Value> = list(&finding["fixes"]).iter().filter(|fix| fix["verified"] == true).collect();
    if let Some(words) = &case.verified {
        let is_offered = verified.iter().any(|fix| text(&fix["text"]).contains(words));
        assert!(is_offered, "no verified fix says {words:?}: {finding:#}");
    }
    let ways = [&case.shows, &case.by_use, &case.unconfirmed].into_iter().flatten().count();
    assert_eq!(ways, 1, "give one of `shows`, `by-use` and `unconfirmed`: {finding:#}");
    if let Some(script) = &case.by_use {
        sandbox.ok(script);
    }
    let Some(symptom) = &case.shows else { return };
    let ran = sandbox.run(finding["reproduce"].as_str().unwrap_or_else(|| panic!("no reproducer: {finding:#}")));
    let output = format!("status {}\n{}{}", ran.status, ran.stdout, ran.stderr);
    assert!(
        ran.status != 0 && symptom.split(" | ").any(|one| output.contains(one)),
        "the reproducer must fail with {symptom:?}\n{ran}"
    );
    for command in verified.iter().filter_map(|fix| fix["check"].as_str()) {
        sandbox.ok(command);
    }
}
