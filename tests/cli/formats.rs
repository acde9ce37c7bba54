//! The forms of the report.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::json;

use crate::sandbox::{Sandbox, list, strings, text};

/// An error, a warning and a note.
const MIXED: &str = "venv; broken codec libcodec.so.1; guarded speedy libfast.so.2
    library absent/libgpu.so ''; extension kit.extra '' absent/libgpu.so; package kit ''
    write requirements.txt '# Pinned.' 'codec==1.0' speedy";

#[test]
fn json_has_the_fields_of_the_contract() {
    let sandbox = Sandbox::with("venv; clashing");
    let report = sandbox.check("$SITE --import early,late").exits(1).json();
    let finding = &report["findings"][0];
    assert_eq!(report["schema"], 1);
    let expected = json!({
        "rule": "soname-clash",
        "also": ["undefined-symbol"],
        "severity": "error",
        "order": ["early", "late"],
        "symbols": ["second"],
        "packages": ["early", "late"],
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&finding[key], value, "{key}"));
    assert_eq!(sandbox.path(text(&finding["target"])), sandbox.path("$SITE"));
    assert!(strings(&finding["objects"]).contains(&&*sandbox.path("$SITE/early/libshared.so.1")));
    assert!(text(&finding["message"]).contains("libshared.so.1") && text(&finding["fingerprint"]).len() == 16);
    assert!(text(&finding["reproduce"]).starts_with("env/bin/python -c 'import early, late"));
    assert!(list(&finding["fixes"]).iter().all(|fix| fix["text"].is_string() && fix["verified"].is_boolean()));
    let counts = ["errors", "warnings", "notes", "unchecked", "ignored"].map(|key| report["summary"][key].as_u64());
    assert_eq!(counts, [1, 0, 0, 0, 0].map(Some));
    assert!(report["summary"]["objects"].as_u64() >= Some(4));
}

#[test]
fn concise_is_a_line_a_finding_and_notes_need_verbose() {
    let sandbox = Sandbox::with(MIXED);
    let heads = |flags: &str| {
        let output = sandbox.run(&format!("abilint $SITE --format concise {flags}")).exits(1).prints("1 note").stdout;
        output
            .lines()
            .filter_map(|line| line.split(": ").nth(1)?.strip_suffix("[missing-library]"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert_eq!(heads(""), ["error", "warning"]);
    assert_eq!(heads("-v"), ["error", "warning", "note"]);
}

#[test]
fn github_annotations_point_at_the_requirement() {
    let ran = Sandbox::with(MIXED).run("abilint $SITE --format github -v").exits(1);
    let commands: Vec<&str> =
        ran.stdout.lines().filter_map(|line| line.strip_prefix("::")?.split("::").next()).collect();
    let expected = [("error", 2), ("warning", 3), ("notice", 1)]
        .map(|(level, line)| format!("{level} title=abilint (missing-library),file=requirements.txt,line={line}"));
    assert_eq!(commands, expected);
    ran.prints("which is not found%0A");
}

#[test]
fn sarif_has_rules_results_and_locations() {
    let sandbox = Sandbox::with(MIXED);
    let log = sandbox.run("abilint env --format sarif").exits(1).json();
    let (run, results) = (&log["runs"][0], list(&log["runs"][0]["results"]));
    assert_eq!((text(&log["version"]), text(&run["tool"]["driver"]["name"])), ("2.1.0", "abilint"));
    let rules: Vec<&str> = list(&run["tool"]["driver"]["rules"]).iter().map(|rule| text(&rule["id"])).collect();
    assert_eq!(BTreeSet::from_iter(rules.iter().map(ToString::to_string)), BTreeSet::from_iter(crate::rules::names()));
    assert_eq!(results.len(), 2);
    for (result, (level, line)) in results.iter().zip([("error", 2), ("warning", 3)]) {
        assert_eq!((text(&result["ruleId"]), text(&result["level"])), ("missing-library", level));
        assert_eq!(rules[result["ruleIndex"].as_u64().unwrap() as usize], "missing-library");
        let place = json!({"artifactLocation": {"uri": "requirements.txt"}, "region": {"startLine": line}});
        assert_eq!(result["locations"][0]["physicalLocation"], place);
        assert!(text(&result["message"]["text"]).contains("which is not found"));
    }
    assert_eq!(results[0]["partialFingerprints"]["abilint/v1"], sandbox.check("env").findings()[0]["fingerprint"]);
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1");
    let on_terminal = "python3 -c 'import pty; pty.spawn([\"abilint\", \"env\"])'";
    sandbox.run("abilint env").prints("missing-library").omits("\x1b");
    sandbox.run("FORCE_COLOR=1 abilint env").prints("\x1b[");
    sandbox.run(&format!("TERM=xterm {on_terminal}")).prints("\x1b[");
    sandbox.run(&format!("TERM=xterm NO_COLOR=1 {on_terminal}")).prints("missing-library").omits("\x1b");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1");
    for (arguments, status) in [(&["env"][..], 1), (&["explain"], 0), (&["completions", "bash"], 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_abilint"));
        command.args(arguments).env_clear().current_dir(&sandbox.folder).stdout(writer);
        let output = command.output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(status), ""));
    }
}

#[test]
fn a_report_that_cannot_be_written_is_a_failure() {
    Sandbox::with("venv").refuses("env >/dev/full", "o space left");
}

#[test]
fn the_report_does_not_depend_on_the_threads() {
    let sandbox = Sandbox::with(&format!("{MIXED}; clashing; broken second libcodec.so.1"));
    let report =
        |threads| sandbox.run(&format!("RAYON_NUM_THREADS={threads} abilint env --format json")).exits(1).stdout;
    let first = report(1);
    [2, 5, 16].into_iter().for_each(|threads| assert_eq!(report(threads), first));
}

#[test]
fn timings_go_to_standard_error() {
    Sandbox::with("venv").check("env --timings").exits(0).complains("ms  reading files").finds(&[]);
}

#[test]
fn github_gets_paths_from_the_repositorys_root_and_a_fingerprint_for_each_result() {
    let sandbox = Sandbox::with(&format!("mkdir -p .git services/api; cd services/api; {MIXED}"));
    sandbox.run("cd services/api; abilint env --format github").prints("file=services/api/requirements.txt,");
    let log = sandbox.run("cd services/api; abilint env env --format sarif").json();
    let results = list(&log["runs"][0]["results"]);
    let uri = &results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
    assert_eq!(uri, "services/api/requirements.txt");
    let hashes = results.iter().map(|result| text(&result["partialFingerprints"]["primaryLocationLineHash"]));
    assert_eq!(BTreeSet::from_iter(hashes).len(), 4);
}

#[test]
fn a_run_that_checks_nothing_gives_sarif_that_says_so_and_the_action_leaves_none() {
    let sandbox = Sandbox::with("venv; mkdir -p abilint/bin; ln -s $(command -v abilint) abilint/bin");
    let log = sandbox.run("abilint nothing --format sarif").exits(2).json();
    assert_eq!(log["runs"][0]["invocations"][0]["executionSuccessful"], false);
    sandbox.write("step", include_str!("../../action.yml").rsplit_once("run: |").unwrap().1);
    let step = "RUNNER_TEMP=. SARIF_FILE=out.sarif bash -eo pipefail step";
    sandbox.ok(&format!("ARGS=env {step}; grep -q '\"executionSuccessful\": true' out.sarif"));
    sandbox.ok(&format!("ARGS=env GITHUB_STEP_SUMMARY=summary.md {step}; grep -q 'No conflicts' summary.md"));
    sandbox.run(&format!("ARGS=nothing {step}")).exits(2).complains("nothing");
    sandbox.ok("[ ! -e out.sarif ]");
}

#[test]
fn markdown_and_json_have_the_facts_of_a_bug_report_and_nothing_private() {
    let sandbox = Sandbox::with("venv; broken codec 'lib```<img>.so'");
    let start = "HOME=$PWD SERVICE_KEY=private LD_LIBRARY_PATH=$PWD/lib:$PWD-not abilint $PWD/env";
    let glibc = sandbox.run("getconf GNU_LIBC_VERSION").stdout;
    let ran = sandbox.run(&format!("{start} --format markdown")).exits(1).omits("private");
    let ran =
        ran.prints(env!("CARGO_PKG_VERSION")).prints(glibc.trim()).prints("Target: ~/env").prints("Packages: codec");
    ran.prints("LD_LIBRARY_PATH=~/lib:/").prints("````text\n_core");
    let report = sandbox.run(&format!("{start} --format json")).omits("private").json();
    assert_eq!(report["targets"][0]["facts"]["libc"], glibc.trim());
}
