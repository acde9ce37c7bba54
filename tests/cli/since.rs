//! `--since`: what a change breaks and cures.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, list, strings};

fn resolved(report: &Value) -> Vec<&str> {
    list(&report["resolved"]).iter().flat_map(|finding| strings(&finding["packages"])).collect()
}

const UPGRADE: &str = "venv; broken old libold.so; broken cured libcured.so; guarded worse libworse.so
    SITE=stage; pack() { wheel stage wheels/$1-$2-cp38-abi3-linux_x86_64.whl; rm -r stage; }
    VERSION=2.0 package cured ''; pack cured 2.0
    VERSION=1.1 broken worse libworse.so; pack worse 1.1
    broken fresh libfresh.so; pack fresh 1.0";

#[test]
fn an_upgrade_shows_what_it_breaks_cures_and_replaces() {
    let sandbox = Sandbox::with(UPGRADE);
    let ran = sandbox.check("env --with wheels --since env").exits(1);
    let report = ran.finds(&["error missing-library fresh", "error missing-library worse"]).json();
    assert_eq!(resolved(&report), ["cured"]);
    assert_eq!((&report["summary"]["resolved"], &report["summary"]["unchanged"]), (&json!(1), &json!(1)));
    assert_eq!(report["replaced"][0], json!({"target": "env", "package": "cured", "from": "1.0", "to": "2.0"}));
    let ran = sandbox.run("abilint env --with wheels --since env").prints("2 new errors in env");
    ran.prints("The wheels replace cured 1.0 with 2.0 and worse 1.0 with 1.1.")
        .prints("resolved: error[missing-library]");
}

#[test]
fn a_state_has_nothing_new_against_itself_or_a_copy() {
    let sandbox = Sandbox::with(&format!("{UPGRADE}; cp -a env copy"));
    for target in ["env", "copy"] {
        let report = sandbox.check(&format!("{target} --since env")).exits(0).json();
        assert_eq!((&report["findings"], &report["resolved"]), (&json!([]), &json!([])));
    }
    // What is ignored now has not been cured.
    assert_eq!(sandbox.check("env --since env --ignore missing-library").json()["resolved"], json!([]));
    sandbox.refuses("env --since nowhere", "nowhere: no such file");
    sandbox.refuses("- --since -", "standard input can be read only once");
}

#[test]
fn a_declared_module_may_be_new() {
    let sandbox = Sandbox::with(UPGRADE);
    let report = sandbox.check("env --with wheels --since env --import fresh").exits(1).json();
    assert_eq!((&report["summary"]["errors"], &report["resolved"]), (&json!(1), &json!([])));
}

#[test]
fn each_environment_of_an_image_is_compared_with_its_own_past() {
    let sandbox = Sandbox::with(
        "python_root; broken codec libcodec.so.1; root_venv /srv/gone; broken gone libgone.so; image old
        rm -r root/srv/gone; root_venv /srv/worker; broken codec libcodec.so.1; image spread
        rm -r root/srv/worker; mv root/opt/venv root/opt/moved; image moved PATH=/opt/moved/bin",
    );
    let report = sandbox.check("layout:spread --since layout:old").finds(&["error missing-library codec"]).json();
    assert_eq!(report["findings"][0]["environment"], "/srv/worker");
    assert_eq!((resolved(&report), &report["resolved"][0]["environment"]), (vec!["gone"], &json!("/srv/gone")));
    sandbox.check("layout:moved --since layout:old").exits(0).finds(&[]);
    let report = sandbox.check("--root layout:spread /opt/venv --since layout:old").exits(0).json();
    assert_eq!(report["resolved"], json!([]));
}

#[test]
fn a_copy_of_a_folder_of_environments_has_nothing_new() {
    let sandbox = Sandbox::with(
        "mkdir old; venv; mv env old/api; venv; broken codec libcodec.so.1; mv env old/worker; cp -a old new",
    );
    let report = sandbox.check("new --since old").exits(0).json();
    assert_eq!([&report["summary"]["resolved"], &report["summary"]["unchanged"]], [0, 1]);
}
