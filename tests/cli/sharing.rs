//! Registries and private copies: what the rule fixtures, with one twin each, leave out.

use crate::sandbox::Sandbox;

const BOTH_ORDERS: &str = "env/bin/python -c 'import reader, solver'; env/bin/python -c 'import solver, reader'";

#[test]
fn a_module_of_the_standard_library_can_be_the_victim() {
    let sandbox = Sandbox::with(
        r#"venv; global storage "$(printf 'int sqlite3_%s(void) { return 1; }' open_v2 prepare_v2 prepare_v3 step finalize)""#,
    );
    let query = "sqlite3.connect(\":memory:\").execute(\"select 1\")";
    sandbox.ok(&format!("env/bin/python -c 'import sqlite3, storage; {query}'"));
    assert_ne!(sandbox.run(&format!("env/bin/python -c 'import storage, sqlite3; {query}'")).status, 0);
    let ran = sandbox.check("env").finds(&["warning symbol-interposition storage"]);
    ran.prints("captures part of the SQLite").prints("libsqlite3.so.0").prints("sqlite3 before storage");
    sandbox.check("env --import sqlite3,storage").finds(&[]);
}

#[test]
fn an_import_that_a_package_only_may_make_is_not_the_story() {
    let sandbox = Sandbox::with(
        r#"venv; global storage "$(printf 'int sqlite3_%s(void) { return 1; }' open_v2 prepare_v2 prepare_v3 step finalize)"
        printf '%s\n' 'import time' 'if time.time() < 1:' '    import sqlite3' >>$SITE/storage/__init__.py"#,
    );
    sandbox.ok("env/bin/python -c 'import storage, sys; assert \"sqlite3\" not in sys.modules'");
    sandbox.check("env").finds(&["warning symbol-interposition storage"]).prints("sqlite3 before storage");
    sandbox.run("abilint env").prints("│ import sqlite3");
}

#[test]
fn a_story_imports_a_distribution_by_its_own_name() {
    let sandbox = Sandbox::with(
        r#"venv; global video "$(codec 11)"
        library $SITE/image/libcodec.so.2 "$(codec 12)"; package image "$(codec_user 12)" $SITE/image/libcodec.so.2 "$BESIDE"
        library absent/libextra.so ''; extension image._extra '' absent/libextra.so
        write $SITE/filters/__init__.py 'import image'; record image 1.0 image filters"#,
    );
    sandbox.run("abilint env").prints("│ import image").prints("import image before video");
}

#[test]
fn a_few_common_names_are_not_taken_for_a_library() {
    let sandbox = Sandbox::with(
        r#"venv; global video 'int open_log(void) { return 1; } int close_log(void) { return 1; } int debug(void) { return 1; }'
        library $SITE/image/libcodec.so.1 "$(codec 12) int open_log(void) { return 1; } int debug(void) { return open_log(); }"
        package image "$(codec_user 12)" $SITE/image/libcodec.so.1 "$BESIDE"
        works 'video, image' image"#,
    );
    sandbox.check("env").finds(&[]);
}

#[test]
fn an_authors_code_in_two_files_of_one_wheel_is_one_build() {
    let sandbox = Sandbox::with(
        r#"venv; library $SITE/image/libcodec.so.1 "$(codec 12)"; library $SITE/image/libviewer.so.1 "$(codec 11)"
        library $SITE/image/libreader.so.1 "$(codec_user 12)" $SITE/image/libcodec.so.1 "$BESIDE"
        package image '' -Wl,--no-as-needed $SITE/image/lib{viewer,reader}.so.1 "$BESIDE"
        wheel $SITE image-1.0-cp38-abi3-linux_$(uname -m).whl"#,
    );
    sandbox.check("env").finds(&[]);
    sandbox.check("image-*.whl").finds(&[]);
}

#[test]
fn versions_on_both_sides_keep_two_copies_apart() {
    let sandbox = Sandbox::with(
        r#"venv; global video "$(codec 11)" "$(versions CODEC_1)"
        library $SITE/image/libcodec.so.2 "$(codec 12)" "$(versions CODEC_2)"
        package image "$(codec_user 12)" $SITE/image/libcodec.so.2 "$BESIDE"
        works 'video, image' image"#,
    );
    sandbox.check("env").finds(&[]);
}

#[test]
fn one_flag_in_two_private_registries_is_harmless_until_one_is_global() {
    let sandbox = Sandbox::with(
        r#"venv; entry=_ZN6google14FlagRegistererC1IiEEPKcS3_S3_PT_S5_
        for name in reader solver; do
          package $name "int _ZN3fLI13FLAGS_threadsE; $(registers $entry threads)" \
            $SOURCES/registry.c -DENTRY=$entry -DMESSAGE='"defined more than once"'
        done"#,
    );
    sandbox.ok(BOTH_ORDERS);
    sandbox.check("env").finds(&[]);
    sandbox.ok("write $SITE/reader/__init__.py 'import ctypes' \
        'ctypes.CDLL(__path__[0] + \"/_core.abi3.so\", ctypes.RTLD_GLOBAL)'");
    sandbox.run("env/bin/python -c 'import reader, solver'").exits(134).complains("defined more than once");
    sandbox.check("env").finds(&["warning duplicate-registration reader solver"]);
    sandbox.check("env --import reader,solver").finds(&["error duplicate-registration reader solver"]);
    sandbox.check("env --import solver,reader").finds(&[]);
}

#[test]
fn a_pair_that_is_known_to_work_is_cleared() {
    let sandbox = Sandbox::with("venv; VERSION=0.10.5 pybind11 floret gcc -s -DLOCAL; pybind11 fasttext gcc -s");
    sandbox.ok("env/bin/python -c 'import fasttext, floret'");
    sandbox.check("env").finds(&[]);
}

#[test]
fn a_unique_variable_of_one_size_is_shared_without_a_finding() {
    let sandbox = Sandbox::with(
        r#"source "$FIXTURES/rules/symbol-interposition-unique/build.sh"; CC=c++ package solver '' logger.cpp -DSINKS=2"#,
    );
    sandbox.ok(BOTH_ORDERS);
    sandbox.check("env").finds(&[]);
}

#[test]
fn an_allocator_that_is_preloaded_with_malloc_is_whole() {
    let sandbox = Sandbox::with(
        r#"source "$FIXTURES/rules/symbol-interposition-allocator/build.sh"; rm -r $SITE/render*
        library libheap.so 'void *__libc_malloc(unsigned long); void *malloc(unsigned long size) { return __libc_malloc(size); }
          void *_Znwm(unsigned long size) { return __libc_malloc(size); }'
        LD_PRELOAD=$PWD/libheap.so works mesh mesh"#,
    );
    sandbox.check("env --preload $PWD/libheap.so").finds(&[]);
}
