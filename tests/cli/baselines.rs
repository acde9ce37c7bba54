//! Baselines: the findings that an environment is known to have.

use serde_json::Value;

use crate::sandbox::{Sandbox, list};

const BROKEN: &str = "venv; broken codec libcodec-0a1b2c3d.so.1";

#[test]
fn a_baseline_outlives_a_move_a_new_hash_and_a_new_release() {
    let first = Sandbox::with(&format!("{BROKEN}; abilint env --write-baseline known.json"));
    let written: Value = serde_json::from_str(&first.read("known.json")).unwrap();
    assert_eq!((&written["version"], list(&written["findings"]).len()), (&2.into(), 1));

    let second = Sandbox::with("venv; VERSION=1.1 broken codec libcodec-99ffee00.so.1; mv env moved");
    second.write("known.json", first.read("known.json"));
    assert_eq!(second.check("moved").exits(1).findings()[0]["fingerprint"], written["findings"][0]["fingerprint"]);
    assert_eq!(second.check("moved --baseline known.json").exits(0).finds(&[]).json()["summary"]["ignored"], 1);
}

#[test]
fn a_new_conflict_still_fails_and_so_does_one_that_spreads() {
    let sandbox =
        Sandbox::with(&format!("{BROKEN}; abilint env --write-baseline known.json; broken other libother.so"));
    sandbox.check("env --baseline known.json").exits(1).finds(&["error missing-library other"]);
    sandbox.ok("broken other libcodec-0a1b2c3d.so.1");
    sandbox.check("env --baseline known.json").exits(1).finds(&["error missing-library codec other"]);
}

#[test]
fn another_symbol_or_another_file_of_a_known_package_is_new() {
    let lacks = |module: &str, symbol: &str| {
        format!("extension kit.{module} 'int {symbol}(void); int use(void) {{ return {symbol}(); }}'")
    };
    let sandbox = Sandbox::with(&format!(
        "venv; package kit ''; {}; abilint env --write-baseline known.json",
        lacks("old", "PyGone")
    ));
    sandbox.check("env --baseline known.json").exits(0).finds(&[]);
    for change in [lacks("old", "PyOther"), [lacks("old", "PyGone"), lacks("new", "PyGone")].join("; ")] {
        sandbox.ok(&change);
        sandbox.check("env --baseline known.json").exits(1).finds(&["error undefined-symbol kit"]);
    }
}

#[test]
fn a_known_warning_that_becomes_an_error_is_new() {
    let sandbox = Sandbox::with("venv; guarded codec libcodec.so.1; abilint env --write-baseline known.json");
    sandbox.check("env --baseline known.json --fail-on warning").exits(0);
    sandbox.ok("broken codec libcodec.so.1");
    sandbox.check("env --baseline known.json").exits(1);
}

#[test]
fn a_baseline_of_version_1_still_opens() {
    let sandbox = Sandbox::with(BROKEN);
    sandbox.check("env --baseline \"$FIXTURES/released/0.1/baseline.json\"").exits(0).finds(&[]);
}

#[test]
fn a_baseline_that_cannot_be_used_is_refused() {
    let sandbox = Sandbox::with(r#"venv; write newer.json '{"version": 99}'; write cut.json '{"version": 1, "fin'"#);
    sandbox.refuses("env --baseline absent.json", "--write-baseline");
    sandbox.refuses("env --baseline newer.json", "needs a newer abilint");
    sandbox.refuses("env --baseline cut.json", "it is not a baseline");
    sandbox.write("typo.json", r#"{"version": 2, "findings": [{"rule": "a", "keys": [], "severity": "Error"}]}"#);
    sandbox.refuses("env --baseline typo.json", "expected `error` or `warning`");
    sandbox.refuses("env --write-baseline absent/known.json", "it cannot be written");
}

#[test]
fn an_incomplete_run_leaves_the_old_baseline() {
    let sandbox = Sandbox::with(&format!("{BROKEN}; write saved/known.json old"));
    sandbox.refuses("env nowhere --write-baseline saved/known.json", "nowhere");
    assert_eq!(sandbox.read("saved/known.json"), "old\n");
    assert_eq!(sandbox.ok("abilint env --write-baseline saved/known.json >&2; ls -A saved").stdout, "known.json\n");
}

#[test]
fn a_rewritten_baseline_keeps_its_mode_and_a_new_one_obeys_the_umask() {
    let sandbox = Sandbox::with("venv");
    let write = "umask 022; abilint env --write-baseline known.json >&2; stat -c %a known.json";
    assert_eq!(sandbox.ok(write).stdout, "644\n");
    assert_eq!(sandbox.ok(&format!("chmod 664 known.json; {write}")).stdout, "664\n");
}

/// With no room for files, the kernel kills the process at its first write to one.
#[test]
fn a_run_that_is_killed_while_it_writes_leaves_only_the_old_baseline() {
    let sandbox = Sandbox::with("venv; write saved/known.json old");
    sandbox.run("(ulimit -f 0; exec abilint env --write-baseline saved/known.json) || exit").exits(128 + 25);
    assert_eq!(sandbox.ok("ls -A saved; cat saved/*").stdout, "known.json\nold\n");
}

#[test]
fn a_baseline_holds_every_symbol_and_one_with_the_first_256_still_holds() {
    let lacking = |count: usize| {
        format!(r#"package kit "$(seq {count} | sed 's/.*/int f&(void); int use&(void) {{ return f&(); }}/')""#)
    };
    let sandbox = Sandbox::with(&format!("venv; {}; abilint env --write-baseline known.json", lacking(300)));
    let mut cut: Value = serde_json::from_str(&sandbox.read("known.json")).unwrap();
    let first =
        sandbox.ok("readelf -W --dyn-syms $SITE/kit/_core* | grep -oE ' f[0-9]+$' | head -n 256 || true").stdout;
    let is_among_first = |key: &Value| match key.as_str().unwrap().strip_prefix("symbol ") {
        Some(symbol) => first.contains(&format!(" {symbol}\n")),
        None => true,
    };
    cut["findings"][0]["keys"].as_array_mut().unwrap().retain(is_among_first);
    cut.as_object_mut().unwrap().remove("has_all_symbols");
    sandbox.write("cut.json", cut.to_string());
    sandbox.check("env --baseline cut.json").exits(0);
    for (count, status) in [(280, 0), (301, 1)] {
        sandbox.ok(&lacking(count));
        sandbox.check("env --baseline known.json").exits(status);
    }
}
