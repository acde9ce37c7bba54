//! Builds for NumPy 1 under NumPy 2, beyond the one extension of the rule's fixture.

use crate::sandbox::Sandbox;

/// NumPy 2, the package `frames` built for NumPy 1, and `api.c`, which makes a file so.
fn with_frames(script: &str) -> Sandbox {
    Sandbox::with(&format!("source \"$FIXTURES/rules/numpy-abi-mismatch/build.sh\"\n{script}"))
}

/// Moves the use of NumPy from the extension of `frames` into a library.
fn in_library(name: &str) -> Sandbox {
    with_frames(&format!("library $SITE/frames/{name} '' api.c; package frames '' $SITE/frames/{name} \"$BESIDE\""))
}

#[test]
fn all_the_packages_that_one_numpy_breaks_are_one_finding() {
    let sandbox = with_frames("package plots '' api.c; package tables '' api.c");
    let ran = sandbox.check("env").finds(&["error numpy-abi-mismatch frames numpy plots tables"]);
    ran.prints("It breaks 3 packages: frames, plots and tables.")
        .prints("use numpy<2")
        .prints("install --only-binary :all: --upgrade frames plots tables");
}

#[test]
fn a_baseline_holds_while_packages_are_upgraded_and_not_when_another_breaks() {
    let sandbox = with_frames("package plots '' api.c; package tables '' api.c");
    sandbox.ok("abilint env --write-baseline known.json; package frames ''");
    sandbox.check("env --baseline known.json").exits(0);
    sandbox.ok("package waves '' api.c");
    sandbox.check("env --baseline known.json").exits(1);
}

#[test]
fn a_library_that_may_go_on_without_numpy_is_a_warning() {
    in_library("libglue.so").check("env").exits(0).finds(&["warning numpy-abi-mismatch frames numpy"]);
}

#[test]
fn a_library_that_is_known_to_fail_the_import_is_an_error() {
    in_library("libarrow_python.so.1300").check("env").exits(1).finds(&["error numpy-abi-mismatch frames numpy"]);
}
