//! Declared orders: `--import` and `--script`.

use serde_json::json;

use crate::sandbox::{Sandbox, strings};

const CLASH: &str = "error soname-clash early late";

#[test]
fn what_the_declared_process_does_not_import_is_a_note() {
    let sandbox = Sandbox::with("venv; package fine ''; broken codec libcodec.so.1");
    sandbox.check("env --import fine").exits(0).finds(&["note missing-library codec"]);
    sandbox.check("env --import fine,codec").exits(1).finds(&["error missing-library codec"]);
}

#[test]
fn a_failed_import_does_not_end_the_process() {
    let sandbox = Sandbox::with("venv; clashing; broken codec libcodec.so.1");
    sandbox.check("env --import codec,early,late").finds(&["error missing-library codec", CLASH]);
}

#[test]
fn a_dotted_name_reaches_a_module_that_its_package_does_not_import() {
    let sandbox =
        Sandbox::with("venv; library absent/libgpu.so ''; extension kit.extra '' absent/libgpu.so; package kit ''");
    sandbox.check("env --import kit").exits(0).finds(&["note missing-library kit"]);
    sandbox.check("env --import kit.extra").exits(1).finds(&["error missing-library kit"]);
}

#[test]
fn an_unknown_name_is_refused_with_the_nearest_one() {
    Sandbox::with("venv; package plotter ''")
        .refuses("env --import ploter", "no module `ploter`; did you mean `plotter`?");
}

#[test]
fn a_script_gives_the_order_and_its_local_modules_are_followed() {
    let sandbox = Sandbox::with(
        "venv; clashing
        write app/good.py 'import json, late' 'import early as e'
        write app/bad.py 'import helper' 'from late import _core'
        write app/helper.py 'import early'
        write app/typed.py 'from typing import TYPE_CHECKING' 'if TYPE_CHECKING:' '    import early' 'import late'",
    );
    for (script, expected) in [("good", &[][..]), ("bad", &[CLASH]), ("typed", &[])] {
        let real = sandbox.run(&format!("env/bin/python app/{script}.py")).status;
        sandbox.check(&format!("env --script app/{script}.py")).finds(expected).exits(real);
    }
}

#[test]
fn a_notebook_starts_with_the_kernels_zmq() {
    let sandbox = Sandbox::with("venv; clashing; package zmq '' $SITE/early/libshared.so.1 $RUNPATH'$ORIGIN/../early'");
    let cells = json!([
        {"cell_type": "markdown", "source": ["import prose"]},
        {"cell_type": "code", "source": ["%matplotlib inline\n", "!pip list\n", "import late\n"]},
        {"cell_type": "code", "source": "import plotter"},
    ]);
    sandbox.write("study.ipynb", json!({"nbformat": 4, "cells": cells}).to_string());
    let ran = sandbox.check("env --script study.ipynb").exits(1).prints("imports plotter").omits("prose");
    assert_eq!(ran.findings()[0]["rule"], "soname-clash");
    assert_eq!(strings(&ran.findings()[0]["order"]), ["zmq", "late"]);
    sandbox.run("env/bin/python -c 'import zmq, late'").exits(1).complains("undefined symbol: second");
}

#[test]
fn scripts_with_a_byte_order_mark_or_another_encoding_are_read() {
    let sandbox = Sandbox::with("venv; clashing");
    sandbox.write("windows.py", "\u{feff}import early\r\nimport late\r\n");
    sandbox.write("latin.py", b"# coding: latin-1\n# caf\xe9\nimport early, late\n");
    sandbox.check("env --script windows.py").finds(&[CLASH]);
    sandbox.check("env --script latin.py").finds(&[CLASH]);
}

#[test]
fn a_script_that_cannot_be_read_is_refused() {
    let sandbox = Sandbox::with("venv; write cut.ipynb '{\"cells\": ['; mkfifo pipe.py");
    for name in ["absent.py", "cut.ipynb", "pipe.py"] {
        sandbox.refuses(&format!("env --script {name}"), name);
    }
}

#[test]
fn an_installed_package_is_suggested_before_the_standard_library() {
    Sandbox::with("venv; package codec ''").refuses("env --import codek", "did you mean `codec`?");
}

#[test]
fn a_variant_that_cannot_load_is_only_a_note_if_another_can() {
    let sandbox =
        Sandbox::with(r#"source "$FIXTURES/rules/missing-library-variants/build.sh"; cp absent/*.2 $SITE/wire"#);
    sandbox.ok("env/bin/python -c 'import wire; wire.load(2)'");
    sandbox.check("env").exits(0).finds(&["note missing-library wire"]);
}

#[test]
fn libraries_that_different_files_lack_are_blamed_on_the_one_that_loads_them_all() {
    let sandbox = Sandbox::with(
        "venv
        for name in a b; do library absent/lib$name.so ''; library $SITE/kit/libuses$name.so '' absent/lib$name.so; done
        package kit '' $SITE/kit/libuses*.so \"$BESIDE\"",
    );
    sandbox.check("env").exits(1).prints("_core.abi3.so (kit 1.0) needs liba.so and libb.so, which are not found");
}

#[test]
fn a_frameworks_first_load_depends_on_its_release() {
    let sandbox = Sandbox::with(
        r#"source "$FIXTURES/rules/cxx-interposition-random-device/build.sh"; rm -r $SITE/captor*
        extension tensorflow.python.platform._pywrap_tf2 '' -lstdc++
        extension tensorflow.python._pywrap_tensorflow_internal "void $init(char *d) { memset(d, 0x41, 32); }" -lstdc++
        write $SITE/tensorflow/__init__.py; record tensorflow 2.16.2 tensorflow"#,
    );
    sandbox.check("env --import tensorflow,victim").finds(&[]);
    sandbox.ok("rm -r $SITE/tensorflow-*; record tensorflow 2.17.1 tensorflow");
    sandbox.check("env --import tensorflow,victim").finds(&["error cxx-interposition tensorflow victim"]);
}

#[test]
fn a_handler_that_raises_through_a_helper_is_no_guard() {
    for (helper, severity) in [("raise ImportError(error)", "error"), ("print(error)", "warning")] {
        let sandbox = Sandbox::with("venv; broken codec libcodec.so.1");
        let source = format!(
            "def report(error):\n {helper}\ntry:\n from . import _core\nexcept ImportError as e:\n report(e)\n"
        );
        sandbox.write("init.py", source);
        sandbox.run("cp init.py env/lib/python3*/site-packages/codec/__init__.py").exits(0);
        let real = sandbox.run("env/bin/python -c 'import codec'").status;
        sandbox.check("env").finds(&[&format!("{severity} missing-library codec")]).exits(real);
    }
}

#[test]
fn a_package_that_imports_its_extension_in_its_own_place_is_followed() {
    let sandbox = Sandbox::with(
        r#"venv; library absent/libview.so.1 ''; extension vision.vision '' absent/libview.so.1; package vision ''
        write $SITE/vision/__init__.py 'import importlib, os, sys' 'from . import _core' \
          'sys.path.insert(0 if hasattr(sys, "ahead") else 1, os.path.dirname(__file__))' \
          'sys.modules.pop("vision")' 'importlib.import_module("vision")'"#,
    );
    sandbox.run("env/bin/python -c 'import vision'").exits(1).complains("libview.so.1");
    sandbox.check("env").exits(1).finds(&["error missing-library vision"]);
}

#[test]
fn what_a_framework_imports_before_its_first_load_comes_first() {
    let sandbox = Sandbox::with(
        r#"venv; clashing
        extension tensorflow.python._pywrap_tensorflow_internal '' $SITE/early/libshared.so.1 $RUNPATH'$ORIGIN/../../early'
        write $SITE/tensorflow/__init__.py 'import late' 'from .python import _pywrap_tensorflow_internal'
        record tensorflow 2.17.1 tensorflow"#,
    );
    sandbox.ok("env/bin/python -c 'import tensorflow'");
    sandbox.check("env --import tensorflow").exits(0).finds(&[]);
}

#[test]
fn a_name_that_unseen_code_sets_does_not_end_the_import() {
    let sandbox = Sandbox::with(
        r#"venv; guarded vision libops.so.1; broken codec libcodec.so.1
        write $SITE/arrays/__init__.py 'import time' 'globals()["int8" + str(time.time())[:0]] = int' \
          'def __getattr__(name):' '    raise AttributeError(name)'
        printf '%s\n' 'import arrays' 'arrays.int8' >>$SITE/vision/__init__.py
        tail -n 4 $SITE/arrays/__init__.py >>$SITE/vision/__init__.py; printf '%s\n' 'import vision' 'vision.int8' >>$SITE/vision/__init__.py
        write app.py 'import arrays' 'arrays.int8' 'import codec'"#,
    );
    sandbox.ok("env/bin/python -c 'import vision'");
    sandbox.check("env --import vision").finds(&["warning missing-library vision", "note missing-library codec"]);
    sandbox.run("env/bin/python app.py").complains("libcodec.so.1");
    sandbox.check("env --script app.py").finds(&["error missing-library codec", "note missing-library vision"]);
}

#[test]
fn what_another_package_raises_is_not_blamed_on_a_swallowed_failure() {
    let sandbox = Sandbox::with(
        r#"venv; guarded vision libops.so.1
        write $SITE/checks.py 'def require(version):' '    raise RuntimeError(version)'
        printf '%s\n' 'import checks' 'checks.require(2)' >>$SITE/vision/__init__.py"#,
    );
    sandbox.run("env/bin/python -c 'import vision'").complains("RuntimeError: 2");
    sandbox.check("env --import vision").finds(&["warning missing-library vision"]);
}

#[test]
fn a_lazy_attribute_that_imports_a_failed_module_again_ends_the_import() {
    let sandbox = Sandbox::with(
        r#"venv; guarded vision libops.so.1
        printf '%s\n' 'def __getattr__(name):' '    if name != "ops": raise AttributeError(name)' '    import vision._core' \
          'import vision' 'vision.ops' >>$SITE/vision/__init__.py"#,
    );
    sandbox.run("env/bin/python -c 'import vision'").complains("libops.so.1");
    sandbox.check("env").finds(&["error missing-library vision"]);
}

#[test]
fn a_sibling_that_begins_with_the_main_package_fails_on_what_it_adds() {
    let sandbox = Sandbox::with(
        r#"venv; library absent/libgpu.so ''; extension kit._gpu '' absent/libgpu.so; package kit ''
        write $SITE/addon/__init__.py '"The add-on."' 'import kit' 'import kit._gpu'; record kit 1.0 kit addon"#,
    );
    sandbox.run("env/bin/python -c 'import kit' && env/bin/python -c 'import addon'").complains("libgpu.so");
    sandbox.run("abilint env").exits(1).prints("-c 'import addon'").prints("│ import addon → _gpu");
}
