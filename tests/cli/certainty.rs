//! A conflict is an error only if both of its sides are surely there, in the order that does the harm.

use crate::sandbox::Sandbox;

/// Gives a package's `__init__.py` these lines, among which `never` is a test that abilint cannot answer.
fn rewrite(sandbox: &Sandbox, package: &str, lines: &[&str]) {
    let lines = lines.join("\n");
    sandbox.ok(&format!("write $SITE/{package}/__init__.py 'import os' 'never = os.getpid() == 0' '{lines}'"));
}

const OWN: &str = "from . import _core";

#[test]
fn a_copy_that_only_may_come_first_gives_a_warning() {
    let sandbox = Sandbox::with("venv; clashing");
    for lines in [
        &["if never: import early", OWN][..],
        &["if never: import early", OWN, "import early"],
        &["try:", "    if never: import early", "    from . import _core", "except ImportError: raise OSError"],
    ] {
        rewrite(&sandbox, "late", lines);
        sandbox.ok("env/bin/python -c 'import late'");
        for arguments in ["env", "env --import late"] {
            sandbox.check(arguments).exits(0).finds(&["warning soname-clash early late"]);
        }
    }
}

#[test]
fn a_copy_that_comes_first_on_every_way_gives_an_error() {
    let sandbox = Sandbox::with("venv; clashing; write $SITE/late/both.py 'import early' 'from . import _core'");
    for lines in [
        &["if never: import early", "import early", OWN][..],
        &["if never: raise OSError", "else: import early", OWN],
        &["if never: from . import both", "from . import both"],
        &["try:", "    import early", "    from . import _core", "except ImportError: raise OSError"],
    ] {
        rewrite(&sandbox, "late", lines);
        sandbox.run("env/bin/python -c 'import late'").exits(1).complains("undefined symbol: second");
        sandbox.check("env --import late").exits(1).finds(&["error soname-clash early late"]);
    }
}

#[test]
fn a_runtime_that_only_may_be_there_gives_a_warning() {
    let sandbox = Sandbox::with("venv; streams leaky -static-libstdc++; streams plain");
    rewrite(&sandbox, "leaky", &["if never: import plain", OWN]);
    sandbox.ok("env/bin/python -c 'import leaky'");
    sandbox.check("env --import leaky").exits(0).prints("duplicate-libstdcxx");
    sandbox.check("env --import plain,leaky").exits(1);
}

#[test]
fn a_key_that_both_surely_register_is_an_error_in_an_unknown_order() {
    let sandbox = Sandbox::with(r#"source "$FIXTURES/rules/duplicate-registration-gflags/build.sh""#);
    rewrite(&sandbox, "solver", &["if never: import reader", OWN]);
    sandbox.ok("env/bin/python -c 'import solver'");
    sandbox.check("env --import solver").exits(0).finds(&["warning duplicate-registration reader solver"]);
    sandbox.run("env/bin/python -c 'import solver, reader'").complains("defined more than once");
    sandbox.check("env --import solver,reader").finds(&["error duplicate-registration reader solver"]);
}

#[test]
fn an_import_that_an_extension_may_make_does_not_hide_a_failure_in_a_cycle() {
    let sandbox = Sandbox::with(
        r#"venv; library absent/libgone.so.1 ''
        extension kit._core 'const char *on_first_use(void) { return "kit.algebra"; }'
        extension kit._solver '' -Wl,--no-as-needed absent/libgone.so.1
        write $SITE/kit/__init__.py 'from . import _core' 'from . import arrays'
        write $SITE/kit/arrays.py 'import kit.algebra'
        write $SITE/kit/algebra.py 'import kit.arrays' 'from . import _solver'
        record kit 1.0 kit"#,
    );
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").finds(&["error missing-library kit"]);
}
