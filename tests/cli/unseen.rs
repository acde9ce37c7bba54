//! What is not followed is never taken to be fine: the default check follows all that `--import` does, and a bound that
//! remains leaves a gap where a verdict hangs on it.

use crate::sandbox::{Sandbox, list, text};

/// `kit` with a sound extension, and `kit._core`, which needs an absent library. Its `__init__.py` has these lines.
fn kit(lines: &str) -> Sandbox {
    Sandbox::with(&format!(
        "venv; broken kit libgone.so.1; extension kit._other ''
        write $SITE/kit/__init__.py {lines}; record kit 1.0 kit"
    ))
}

/// `import kit` really fails for want of libgone, and the default check says that it has not seen all of it.
#[track_caller]
fn assert_is_gap(sandbox: &Sandbox, reason: &str) {
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    let ran = sandbox.check("env --fail-on-unchecked").exits(1);
    assert!(list(&ran.json()["unchecked"]).iter().any(|gap| text(&gap["reason"]).contains(reason)), "{ran}");
    sandbox.run("abilint env").prints(" in the checked part of env");
}

#[test]
fn a_library_is_found_in_any_spelling_and_any_module() {
    let sandbox = Sandbox::with(
        r#"venv; package kit ''; for n in {1..60}; do write $SITE/kit/part$n.py 'x = 1'; done
        write $SITE/kit/a/b/c/device.py 'from ctypes import CDLL as Library' 'Library ("libgone.so.1")'
        write $SITE/kit/__init__.py 'from .a.b.c import device'; record kit 1.0 kit"#,
    );
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").finds(&["error missing-library kit"]);
}

#[test]
fn the_helper_of_another_distribution_is_followed_also_from_a_package_without_a_record() {
    let sandbox = Sandbox::with(
        r#"venv; write $SITE/helper/__init__.py 'import ctypes' 'def need(name): return ctypes.CDLL(name)'
        record helper 1.0 helper; write $SITE/kit/__init__.py 'import helper' 'helper.need("libgone.so.1")'"#,
    );
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").exits(1).prints("libgone.so.1");
}

#[test]
fn every_top_level_package_and_every_importer_is_tried() {
    let sandbox = kit("''");
    sandbox.ok("for n in {1..9}; do write $SITE/kit_$n/__init__.py 'x = 1'; done
        write $SITE/kit_z/__init__.py 'from kit import _core'
        record kit 1.0 kit kit_{1..9} kit_z");
    sandbox.check("env").finds(&["error missing-library kit"]).prints("import kit_z");

    let sandbox = Sandbox::with(
        "venv; package kit ''; extension kit._fast 'int PyGone_Call(void); int use(void) { return PyGone_Call(); }'
        for n in {1..70}; do write $SITE/kit/a$n.py 'try: from . import _fast' 'except ImportError: pass'; done
        write $SITE/kit/solver.py 'from . import _fast'; record kit 1.0 kit",
    );
    sandbox.check("env").exits(1).prints("import kit.solver");
}

#[test]
fn a_name_that_is_partly_known_is_the_one_file_that_fits() {
    let sandbox = Sandbox::with(
        r#"venv; library $SITE/kit/ops/_split.so 'int lost(void); int use(void) { return lost(); }'
        INIT='import ctypes, inspect, os, sys
from . import _core
ctypes.CDLL(os.path.join(os.path.dirname(inspect.getfile(sys._getframe(0))), "ops", "_split.so"))' package kit ''"#,
    );
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("undefined symbol: lost");
    sandbox.check("env").finds(&["error undefined-symbol kit"]).prints("only partly known");
}

#[test]
fn a_name_that_fits_no_file_is_a_gap() {
    let sandbox = kit(r#"'import ctypes, json' 'ctypes.CDLL(json.loads("\"libgone.so.1\"").strip())'"#);
    assert_is_gap(&sandbox, "opens a library whose name could not be worked out");
}

#[test]
fn calls_past_the_deepest_are_a_gap_only_if_an_extension_fails() {
    let sandbox = kit("'def f(n):' '    if n: return f(n - 1)' '    from . import _core' 'f(41)'");
    assert_is_gap(&sandbox, "nest more deeply");
    sandbox.check("env --library-path absent --fail-on-unchecked").exits(0).finds(&[]);
}

#[test]
fn a_statement_past_its_steps_is_a_gap() {
    let table = "'    [a + b for a in range(100) for b in range(100)]'";
    assert_is_gap(&kit(&format!("'def f(): from . import _core' 'if True:' {table} '    f()'")), "more steps");
}

#[test]
fn an_import_past_its_steps_is_a_gap() {
    let sandbox = kit("'from . import table, last'");
    sandbox.ok(r#"write $SITE/kit/last.py 'from . import _core'
        python3 -c 'print("remark = %r * 16000\n" % chr(35) + "exec(remark)\n" * 10100)' >$SITE/kit/table.py"#);
    assert_is_gap(&sandbox, "takes more steps");
}

#[test]
fn code_past_the_deepest_nesting_is_a_gap() {
    let sandbox = kit("'from . import m0'");
    sandbox.ok(r#"for n in {0..899}; do write $SITE/kit/m$n.py 'if True:' "    from . import m$((n + 1))"; done
        write $SITE/kit/m900.py 'from . import _core'; sed -i '1i import sys; sys.setrecursionlimit(100000)' $SITE/kit/__init__.py"#);
    assert_is_gap(&sandbox, "followed");
}

#[test]
fn a_preload_that_may_have_been_skipped_gives_no_error() {
    let sandbox =
        kit(r#"'import ctypes' 'def f(n):' '    f(n - 1) if n else ctypes.CDLL(__path__[0] + "/libs/libgone.so.1")' \
        'f(41)' 'from . import _core'"#);
    sandbox.ok("mkdir $SITE/kit/libs; mv absent/* $SITE/kit/libs; record kit 1.0 kit; env/bin/python -c 'import kit'");
    sandbox.check("env").exits(0).finds(&["warning missing-library kit"]);
}

#[test]
fn a_preload_by_sitecustomize_counts() {
    let sandbox = kit("'from . import _core'");
    // Debian's standard library has a sitecustomize of its own, which hides one in site-packages.
    sandbox.ok(r#"write custom/sitecustomize.py 'import ctypes' "ctypes.CDLL('$PWD/absent/libgone.so.1')""#);
    sandbox.check("env").exits(1);
    sandbox.ok("PYTHONPATH=$PWD/custom env/bin/python -c 'import kit'");
    sandbox.ok("PYTHONPATH=$PWD/custom abilint env --fail-on warning");
}

#[test]
fn the_path_files_of_an_added_site_folder_are_read() {
    let sandbox = kit("'from . import _core'");
    sandbox.ok(r#"mkdir source; mv $SITE/kit source; rm -r $SITE/kit-*; write lower/kit.pth $PWD/source
        write $SITE/lower.pth "import site; site.addsitedir('$PWD/lower')""#);
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").exits(1).prints("libgone.so.1");
}

#[test]
fn an_extension_that_compiled_code_may_import_is_a_warning() {
    let sandbox = kit("'from . import _first'");
    sandbox.ok(r#"extension kit._first '__attribute__((constructor)) static void first(void) {
          if (!PyImport_ImportModule("kit.glue")) { PyErr_Print(); exit(1); } }'
        write $SITE/kit/glue.py 'from . import _core'; record kit 1.0 kit"#);
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").finds(&["warning missing-library kit"]);
}

#[test]
fn compiled_code_may_reach_an_extension_through_any_number_of_modules() {
    let sandbox = kit("'from . import _first'");
    sandbox.ok(r#"extension kit._first '__attribute__((constructor)) static void first(void) {
          if (!PyImport_ImportModule("kit.near")) { PyErr_Print(); exit(1); } }'
        write $SITE/kit/near.py 'from . import far'; write $SITE/kit/far.py 'from . import _core'; record kit 1.0 kit"#);
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").finds(&["warning missing-library kit"]);
}

#[test]
fn a_swallowed_failure_is_not_hidden_by_a_note_of_the_same_cause() {
    let sandbox = kit("'try: from . import _core' 'except ImportError: pass'");
    sandbox.ok("write $SITE/kit/tool.py 'import ctypes' 'from . import _core' 'ctypes.CDLL(None)'; record kit 1.0 kit");
    sandbox.check("env").finds(&["warning missing-library kit"]);
}

#[test]
fn a_class_that_cannot_be_used_without_its_library_is_a_warning() {
    let sandbox = Sandbox::with(
        r#"venv; write $SITE/codec.py 'import ctypes.util' 'class Codec:' '    def __init__(self, path=None):' \
          '        if not (path or ctypes.util.find_library("gone")): raise RuntimeError("no codec")'
        record codec 1.0 codec.py; env/bin/python -c 'import codec'"#,
    );
    let ran = sandbox.check("env").exits(0).finds(&["warning missing-library codec"]);
    sandbox.run(text(&ran.findings()[0]["reproduce"])).exits(1).complains("AssertionError: gone");
}

#[test]
fn a_rival_with_a_safe_order_hides_no_other() {
    let sandbox = Sandbox::with(
        r#"venv; clashing
        for name in a{1..13}; do
          library $SITE/$name/libshared.so.1 'void first(void) {}'
          INIT='import late; from . import _core' package $name '' $SITE/$name/libshared.so.1 "$BESIDE"
        done"#,
    );
    sandbox.run("env/bin/python -c 'import early, late'").exits(1).complains("undefined symbol: second");
    sandbox.check("env").finds(&["warning soname-clash early late"]);
}

/// `copies COUNT C_SOURCE [NAME]` installs packages `p1` and so on. Each has a library of its own, with its number for `@`.
const COPIES: &str = r#"venv; library libshared.so.1 ''; extension template._core '' libshared.so.1 "$BESIDE"
    copies() {
      for n in $(seq $1); do
        library $SITE/p$n/${3:-libshared.so.1} "${2//@/$n}"; cp $SITE/template/_core* $SITE/p$n
        patchelf --replace-needed libshared.so.1 ${3:-libshared.so.1} $SITE/p$n/_core*
        write $SITE/p$n/__init__.py 'from . import _core'
      done; rm -r $SITE/template
    }"#;

#[test]
fn copies_of_a_library_past_the_most_are_a_gap() {
    let sandbox = Sandbox::with(&format!("{COPIES}; copies 17 'int only@;'"));
    sandbox.check("env --fail-on-unchecked").exits(1).prints("over 16 different libraries");
}

#[test]
fn rivals_past_the_most_are_a_gap() {
    let sandbox = Sandbox::with(&format!("{COPIES}; copies 65 'void __kmpc_fork_call(void) {{}}' libomp.so"));
    sandbox.check("env --fail-on-unchecked").exits(1).prints("over 64 may harm");
}

#[test]
fn orders_that_settle_nothing_past_the_most_are_a_gap() {
    let sandbox = Sandbox::with(
        r#"venv; clashing; mv $SITE/early template; rm -r $SITE/early-*
        for n in {1..130}; do cp -r template $SITE/p$n; write $SITE/p$n/__init__.py 'import late; from . import _core'; done"#,
    );
    sandbox.check("env --fail-on-unchecked").exits(1).prints("256 orders of imports did not settle");
}

#[test]
fn an_extension_that_the_standard_library_lacks_fails_its_importers() {
    let sandbox = Sandbox::with(
        r#"home=$(dirname "$(dirname "$PYTHON")"); library=python/lib/python$PYTHON_VERSION; mkdir -p python/bin $library
        cp $PYTHON python/bin/python3; cp -rs $home/lib/python$PYTHON_VERSION/* $library; rm -rf $library/site-packages
        rm $library/lib-dynload/_lzma.*"#,
    );
    sandbox.run("python/bin/python3 -c 'import lzma'").exits(1).complains("No module named '_lzma'");
    sandbox.check("python --import lzma").exits(1).prints("has no _lzma");
    sandbox.check("python --import shutil").exits(0);
}

#[test]
fn assumed_preloads_past_the_most_are_a_gap() {
    let sandbox = Sandbox::with(
        r#"venv; library libpart000.so ''; mkdir -p $SITE/kit/libs
        for n in {001..513}; do sed "s/libpart000/libpart$n/g" libpart000.so >$SITE/kit/libs/libpart$n.so; done
        INIT='import ctypes, json, os
for name in json.loads(json.dumps(os.listdir(__path__[0] + "/libs"))): ctypes.CDLL(__path__[0] + "/libs/" + name)
from . import _core' package kit '' $SITE/kit/libs/*; env/bin/python -c 'import kit'"#,
    );
    sandbox.check("env").exits(0);
    sandbox.check("env --fail-on-unchecked").exits(1);
}

#[test]
fn a_library_that_was_tried_in_vain_many_times_still_ends_the_import() {
    let sandbox = Sandbox::with(
        r#"venv; write $SITE/kit/__init__.py 'import ctypes' 'def load(): return ctypes.CDLL("libabsent.so.1")'
        for _ in {1..20}; do printf 'try: load()\nexcept OSError: pass\n'; done >>$SITE/kit/__init__.py; record kit 1.0 kit"#,
    );
    sandbox.ok("env/bin/python -c 'import kit'; abilint env --fail-on warning");
    sandbox.run("echo 'load()' >>$SITE/kit/__init__.py; env/bin/python -c 'import kit'").exits(1);
    sandbox.check("env").finds(&["error missing-library kit"]);
}
