//! Libraries that Python or compiled code opens by name.

use crate::sandbox::{Sandbox, text};

/// A distribution with no ELF file, whose module has these lines.
fn wrapper(module: &str, lines: &str) -> Sandbox {
    Sandbox::with(&format!(
        "venv; library absent/libsense.so.1 'void sense(void) {{}}'
        write $SITE/sense/__init__.py
        write $SITE/sense/{module}.py 'import ctypes, ctypes.util, os' {lines}
        record sense 1.0 sense"
    ))
}

#[test]
fn a_wrapper_fails_without_its_library_and_passes_with_it() {
    let sandbox = wrapper("__init__", r#"'ctypes.CDLL("libsense.so.1")'"#);
    sandbox.run("env/bin/python -c 'import sense'").exits(1).complains("libsense.so.1: cannot open");
    sandbox.check("env").exits(1).finds(&["error missing-library sense"]);
    sandbox.ok("LD_LIBRARY_PATH=absent env/bin/python -c 'import sense'");
    sandbox.check("env --library-path absent").finds(&[]);
}

#[test]
fn names_for_other_systems_are_left_out_of_the_story() {
    let names = r#"("sense", "libsense.so.2", "bin/sense.dll", "lib/libsense.dylib")"#;
    let sandbox = wrapper(
        "__init__",
        &format!(r#"'if not any([ctypes.util.find_library(name) for name in {names}]): raise OSError'"#),
    );
    sandbox.run("env/bin/python -c 'import sense'").complains("OSError");
    sandbox
        .run("abilint env")
        .exits(1)
        .prints("You would see: libsense.so: cannot open")
        .omits("liblib")
        .prints("It also tries libsense.so.2.\n");
}

#[test]
fn a_search_that_finds_nothing_ends_in_the_words_of_the_package() {
    let sandbox = wrapper("__init__", r#"'if not ctypes.util.find_library("sense"): raise OSError("no sense")'"#);
    sandbox.run("env/bin/python -c 'import sense'").complains("OSError: no sense");
    sandbox.run("abilint env").exits(1).prints("or the package's own words for that");
}

#[test]
fn a_folder_with_a_name_that_is_only_tried_is_no_damaged_library() {
    let sandbox = wrapper("__init__", r#"'try: ctypes.CDLL("sense")' 'except OSError: pass'"#);
    sandbox.ok("mkdir -p lib/sense; LD_LIBRARY_PATH=lib env/bin/python -c 'import sense'");
    sandbox.check("env --library-path lib").finds(&[]);
    sandbox.ok("write $SITE/sense/__init__.py 'import ctypes' 'ctypes.CDLL(\"sense\")'");
    sandbox.run("LD_LIBRARY_PATH=lib env/bin/python -c 'import sense'").complains("sense: cannot read file data");
    sandbox.run("abilint env --library-path lib").exits(1).prints("sense: cannot read file data");
}

#[test]
fn other_names_for_a_library_that_has_loaded_are_not_missing() {
    let sandbox = wrapper(
        "__init__",
        r#"'def load(first):' '    for name in (first, "sense"):' '        try: return ctypes.CDLL(name)' \
           '        except OSError: ctypes.util.find_library(name)' '    raise ImportError("no sense")' \
           'first = "libsense.so.1" if os.getpid() else os.ctermid()' 'load(first)' 'load(first)'"#,
    );
    sandbox.ok("LD_LIBRARY_PATH=absent env/bin/python -c 'import sense'");
    sandbox.check("env --library-path absent").finds(&[]);
    sandbox.run("env/bin/python -c 'import sense'").complains("no sense");
    sandbox.check("env").finds(&["warning missing-library sense"]).prints("libsense.so.1");
}

#[test]
fn a_folder_does_not_hide_the_library_that_is_tried_beside_it() {
    let sandbox = wrapper(
        "__init__",
        r#"'for name in ("libsense.so.1", "sense"):' '    try: ctypes.CDLL(name); break' '    except OSError: pass' \
           'else: raise ImportError("no sense")'"#,
    );
    sandbox.run("mkdir -p lib/sense; LD_LIBRARY_PATH=lib env/bin/python -c 'import sense'").complains("no sense");
    sandbox.check("env --library-path lib").finds(&["error missing-library sense"]).prints("libsense.so.1");
}

#[test]
fn a_wrapper_in_a_folder_of_packages_is_judged() {
    let sandbox = wrapper("__init__", r#"'ctypes.CDLL("libsense.so.1")'"#);
    sandbox.ok("mkdir vendor; mv $SITE/sense* vendor");
    sandbox.run("PYTHONPATH=vendor env/bin/python -c 'import sense'").exits(1).complains("libsense.so.1");
    sandbox.check("vendor --python env/bin/python").exits(1).finds(&["error missing-library sense"]);
}

#[test]
fn a_wrapper_may_extend_a_path_that_the_check_was_not_given() {
    let sandbox = wrapper("__init__", r#"'os.environ["HOME"] += "/x"' 'ctypes.CDLL("libsense.so.1")'"#);
    sandbox.run("HOME=/ env/bin/python -c 'import sense'").exits(1).complains("libsense.so.1: cannot open");
    sandbox.run("env -u HOME abilint env").exits(1).prints("libsense.so.1");
}

#[test]
fn a_name_that_ends_in_32_need_not_be_for_windows() {
    let sandbox = wrapper("__init__", r#"'if os.getpid() > 0: ctypes.CDLL("libsense-32.so")'"#);
    sandbox.run("env/bin/python -c 'import sense'").exits(1).complains("libsense-32.so: cannot open");
    sandbox.check("env").finds(&["warning missing-library sense"]);
}

#[test]
fn a_search_that_finds_nothing_is_blamed_for_what_the_wrapper_raises() {
    let sandbox = wrapper("__init__", r#"'if not ctypes.util.find_library("sense"): raise ImportError("no sense")'"#);
    sandbox.run("env/bin/python -c 'import sense'").exits(1).complains("no sense");
    sandbox.check("env").exits(1).finds(&["error missing-library sense"]).prints("libsense.so");
}

#[test]
fn a_bundled_copy_counts_as_a_fallback_and_is_loaded() {
    let lines = r#"'try: ctypes.CDLL("libsense.so.1")' 'except OSError: ctypes.CDLL(__path__[0] + "/libsense.so.1")'"#;
    let sandbox = wrapper("__init__", lines);
    sandbox.ok("cp absent/libsense.so.1 $SITE/sense; env/bin/python -c 'import sense'");
    sandbox.check("env").finds(&[]);
    sandbox.ok("library absent/libinner.so.2 ''; library $SITE/sense/libsense.so.1 '' absent/libinner.so.2");
    sandbox.run("env/bin/python -c 'import sense'").exits(1).complains("libinner.so.2");
    sandbox.check("env").exits(1).finds(&["error missing-library sense"]).prints("libinner.so.2");
}

#[test]
fn a_public_module_that_the_package_does_not_import_is_a_warning_until_it_is_declared() {
    let sandbox = wrapper("scanner", r#"'ctypes.CDLL("libsense.so.1")'"#);
    sandbox.ok("env/bin/python -c 'import sense'");
    let ran = sandbox.check("env").exits(0).finds(&["warning missing-library sense"]);
    sandbox.run(text(&ran.findings()[0]["reproduce"])).exits(1).complains("libsense.so.1");
    sandbox.check("env --import sense.scanner").exits(1).finds(&["error missing-library sense"]);
}

#[test]
fn a_package_that_supplies_the_library_when_imported_first_makes_it_a_warning() {
    let sandbox = wrapper("__init__", r#"'ctypes.CDLL("libsense.so.1")'"#);
    sandbox.ok(r#"write $SITE/supplier/__init__.py 'import ctypes' 'ctypes.CDLL(__path__[0] + "/libsense.so.1")'
        cp absent/libsense.so.1 $SITE/supplier; record supplier 1.0 supplier
        env/bin/python -c 'import supplier, sense'"#);
    sandbox.check("env").exits(0).finds(&["warning missing-library sense"]).prints("import supplier before sense");
}

#[test]
fn a_platform_plug_in_that_cannot_load_is_one_warning() {
    let sandbox = Sandbox::with(
        r#"venv; library absent/libxcb-absent.so.0 ''
        library $SITE/toolkit/Qt6/lib/libQt6Gui.so.6 ''
        library $SITE/toolkit/Qt6/plugins/platforms/libqxcb.so '' absent/libxcb-absent.so.0
        package toolkit '' $SITE/toolkit/Qt6/lib/libQt6Gui.so.6 $RUNPATH'$ORIGIN/Qt6/lib'"#,
    );
    sandbox.ok("env/bin/python -c 'import toolkit'");
    sandbox.check("env").exits(0).finds(&["warning missing-library toolkit"]).prints("Qt platform plugin");
    sandbox.check("env --import toolkit").exits(0).finds(&["warning missing-library toolkit"]);
    sandbox.check("env --library-path absent").finds(&[]);
}

#[test]
fn a_venv_over_conda_searches_its_own_prefix_and_not_that_of_conda() {
    let sandbox = Sandbox::with(
        r#"python_root; mkdir root/usr/local/conda-meta; library root/usr/local/lib/libsense.so 'void sense(void) {}'
        write root/usr/local/lib/python3.11/ctypes/__init__.py; write root/usr/local/lib/python3.11/ctypes/util.py
        write $SITE/sense.py 'import ctypes.util' 'if not ctypes.util.find_library("sense"): raise ImportError("no sense")'
        record sense 1.0 sense.py"#,
    );
    sandbox.check("--root root /opt/venv").finds(&["error missing-library sense"]);
    sandbox.ok("mv root/usr/local/lib/libsense.so root/opt/venv/lib");
    sandbox.check("--root root /opt/venv").finds(&[]);
}
