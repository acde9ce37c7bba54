//! Configuration files, ignores, and the options that decide the exit status.

use crate::sandbox::Sandbox;

const ERROR: &str = "error missing-library codec";
const WARNING: &str = "warning missing-library speedy";
const BOTH: &str = "venv; broken codec libcodec-0a1b2c3d.so.1; guarded speedy libfast.so.2";

#[test]
fn fail_on_sets_the_least_severity() {
    let sandbox = Sandbox::with(BOTH);
    for (target, statuses) in [("env", [1, 1, 1, 0]), ("$SITE/speedy", [0, 0, 1, 0])] {
        let flags = ["", "--fail-on error", "--fail-on warning", "--fail-on never"];
        assert_eq!(flags.map(|flag| sandbox.check(&format!("{target} {flag}")).status), statuses, "{target}");
    }
}

#[test]
fn an_ignored_rule_is_only_counted_and_also_matches_a_symptom() {
    let sandbox = Sandbox::with("venv; clashing");
    for rule in ["soname-clash", "undefined-symbol"] {
        let ran = sandbox.check(&format!("$SITE --import early,late --ignore {rule}")).exits(0).finds(&[]);
        assert_eq!(ran.json()["summary"]["ignored"], 1);
    }
    sandbox.check("env --import early,late --ignore missing-library").exits(1);
    sandbox.refuses("env --ignore soname-crash", "soname-clash");
}

#[test]
fn the_nearest_file_wins_and_flags_are_above_it() {
    let sandbox = Sandbox::with(&format!(
        r#"{BOTH}
        write abilint.toml 'targets = ["env"]' 'fail-on = "never"' 'format = "concise"'
        write other/pyproject.toml '[project]' 'name = "other"'
        write inner/pyproject.toml '[tool.abilint]' 'targets = ["../env"]' 'format = "json"'"#
    ));
    sandbox.ok("abilint").prints("env: error[missing-library]");
    sandbox.ok("cd other; abilint").prints("env: error[missing-library]");
    sandbox.run("cd inner; abilint").exits(1).finds(&[ERROR, WARNING]);
    sandbox.check("--fail-on error").exits(1).finds(&[ERROR, WARNING]);
    sandbox.run("abilint --config inner/pyproject.toml").exits(1).finds(&[ERROR, WARNING]);
    sandbox.refuses("--no-config", "there is nothing to check");
    sandbox.refuses("--config other/pyproject.toml", "no [tool.abilint]");
}

#[test]
fn an_ignore_matches_only_where_all_of_its_keys_do() {
    let sandbox = Sandbox::with(BOTH);
    let cases = [
        ("package = 'codec'", &[WARNING][..]),
        ("package = 'spee*'", &[ERROR]),
        ("library = 'libcodec.so.1'", &[WARNING]),
        ("rule = 'missing-library'", &[]),
        ("rule = 'undefined-symbol'\npackage = 'codec'", &[ERROR, WARNING]),
    ];
    for (keys, left) in cases {
        sandbox.write("abilint.toml", format!("# Known findings.\n[[ignore]]\n{keys}\nreason = 'It is mounted.'\n"));
        let ran = sandbox.check("$SITE").finds(left);
        assert_eq!(ran.json()["summary"]["ignored"], 2 - left.len());
        let unused = "warning: abilint.toml:2: this ignore matches no finding\n";
        assert_eq!(ran.stderr, if left.len() == 2 { unused } else { "" });
    }
}

#[test]
fn a_file_with_a_byte_order_mark_and_crlf_works() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1");
    sandbox.write("abilint.toml", "\u{feff}targets = [\"env\"]\r\nfail-on = \"never\"\r\n");
    sandbox.check("").exits(0).finds(&[ERROR]);
}

#[test]
fn a_mistake_is_shown_on_its_line() {
    let sandbox = Sandbox::with("");
    let mistakes = [
        ("fail_on = 'never'", "did you mean `fail-on`?"),
        ("fail-on = 'sometimes'", "unknown value `sometimes`"),
        ("targets = 'env'", "expected a list"),
        ("max-glibc = 2.30", "put it in quotes"),
        ("[tool.abilint]", "is for pyproject.toml"),
        ("gpu = ['toaster']", "sm_90"),
        ("ignore = [{ rule = 'soname-crash', reason = 'x' }]", "soname-clash"),
        ("ignore = [{ rule = 'soname-clash' }]", "`reason`"),
        ("targets = [env]", "targets = [env]"),
    ];
    for (line, hint) in mistakes {
        sandbox.write("abilint.toml", format!("# Settings.\nformat = 'json'\n{line}\n"));
        sandbox.refuses("env", hint).complains("abilint.toml:3:");
    }
}

#[test]
fn the_configuration_of_the_first_release_still_works() {
    let sandbox = Sandbox::with(&format!("{BOTH}; cp \"$FIXTURES\"/released/0.1/* ."));
    let ran = sandbox.run("abilint").exits(0).finds(&[]);
    assert_eq!((&ran.json()["summary"]["ignored"], &*ran.stderr), (&2.into(), ""));
}

#[test]
fn a_python_without_a_slash_is_an_environment_beside_the_file_or_else_on_the_path() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1; mkdir inner python3; SITE=vendor package fine ''");
    sandbox.write("abilint.toml", "python = 'env'\nformat = 'json'\n");
    sandbox.run("abilint").finds(&[ERROR]);
    sandbox.run("cd inner; abilint").exits(1).finds(&[ERROR]);
    sandbox.write("abilint.toml", "python = 'python3'\n");
    sandbox.ok("cd inner; abilint ../vendor");
}

#[test]
fn a_pattern_under_a_root_does_not_list_a_folder_of_this_machine() {
    let sandbox = Sandbox::with(
        r#"glibc_root; write outside/secret-name ''; write abilint.toml 'root = "root"' "targets = ['$PWD/outside/*']""#,
    );
    sandbox.refuses("", "no file matches the configured targets").omits("secret-name");
}
