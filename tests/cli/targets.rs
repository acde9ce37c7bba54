//! What a TARGET can be, and how its packages are found.

use crate::sandbox::{Sandbox, strings};

const CODEC: &str = "error missing-library codec";

#[test]
fn a_clean_environment_passes_with_one_line() {
    let ran = Sandbox::with("venv; package fine ''").ok("abilint env").prints("No conflicts in env (Python 3.");
    assert_eq!((ran.stdout.lines().count(), &*ran.stderr), (1, ""));
}

#[test]
fn every_spelling_of_an_environment_gives_the_same_finding() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1; ln -s env link");
    let spellings =
        ["env", "check env/", "link", "env/bin/python", "$SITE", "$SITE/codec", "$SITE/codec/_core.abi3.so"];
    let found = spellings.map(|target| sandbox.check(target).exits(1).finds(&[CODEC]).findings().remove(0));
    assert!(found.iter().all(|finding| finding["fingerprint"] == found[0]["fingerprint"]), "{found:#?}");
    assert_eq!(found[3]["target"], "env/bin/python");
    assert_eq!(strings(&found[0]["objects"]), [&sandbox.path("$SITE/codec/_core.abi3.so"), "libcodec.so.1"]);
}

#[test]
fn the_default_is_the_active_environment_and_then_dot_venv() {
    let sandbox = Sandbox::with("venv; cp -a env clean; broken codec libcodec.so.1");
    sandbox.refuses("", "there is nothing to check");
    sandbox.run("cp -a env .venv; abilint").exits(1).prints("1 error in .venv");
    sandbox.ok("CONDA_PREFIX=clean abilint").prints("No conflicts in clean");
    sandbox.run("VIRTUAL_ENV=env CONDA_PREFIX=clean abilint").exits(1).prints("1 error in env");
}

#[test]
fn the_base_and_user_sites_count_only_if_the_environment_sees_them() {
    let sandbox = Sandbox::with(
        r#"write base/lib/python$PYTHON_VERSION/os.py
        install -D "$PYTHON" base/bin/python$PYTHON_VERSION
        SITE=base/lib/python$PYTHON_VERSION/site-packages broken codec libcodec.so.1
        SITE=~/.local/lib/python$PYTHON_VERSION/site-packages broken personal libother.so.1
        mkdir -p env/bin $SITE
        ln -s "$PWD/base/bin/python$PYTHON_VERSION" env/bin/python
        write env/pyvenv.cfg "home = $PWD/base/bin" 'include-system-site-packages = false'"#,
    );
    // A copy of the interpreter may no longer find its libpython.
    let check = "env --library-path \"$(dirname \"$PYTHON\")/../lib\"";
    sandbox.check(check).exits(0).finds(&[]);
    sandbox.ok("sed -i s/false/true/ env/pyvenv.cfg");
    sandbox.check(check).finds(&[CODEC, "error missing-library personal"]);
    sandbox.run(&format!("PYTHONNOUSERSITE=1 abilint {check} --format json")).finds(&[CODEC]);
}

#[test]
fn a_pth_file_adds_its_folder_and_its_code_is_not_run() {
    let sandbox = Sandbox::with(
        r#"venv; SITE=extra broken codec libcodec.so.1
        write $SITE/extra.pth '# A comment.' 'import os; os.mkdir("ran")' "$PWD/extra""#,
    );
    let ran = sandbox.check("env").exits(1).finds(&[CODEC]);
    assert_eq!(strings(&ran.findings()[0]["objects"])[0], sandbox.path("extra/codec/_core.abi3.so"));
    sandbox.ok("test ! -e ran");
    sandbox.run("env/bin/python -c 'import codec'").exits(1).complains("libcodec.so.1");
}

#[test]
fn an_editable_install_is_followed_and_judged_as_the_users_own() {
    let sandbox = Sandbox::with(
        r#"venv; SITE=project extension codec._core '' "$RUNPATH/build/lib"
        write project/codec/__init__.py 'from . import _core'
        write $SITE/__editable___codec_1_0_finder.py "MAPPING: dict[str, str] = {'codec': '$PWD/project/codec'}"
        write $SITE/__editable__.codec-1.0.pth 'import __editable___codec_1_0_finder'
        write $SITE/codec-1.0.dist-info/direct_url.json \
          "{\"dir_info\": {\"editable\": true}, \"url\": \"file://$PWD/project\"}"
        record codec 1.0 __editable___codec_1_0_finder.py __editable__.codec-1.0.pth"#,
    );
    let ran = sandbox.check("env").exits(0).finds(&["warning build-path-in-rpath codec"]);
    assert_eq!(strings(&ran.findings()[0]["objects"]), [sandbox.path("project/codec/_core.abi3.so")]);
}

#[test]
fn lib64_is_read_once_as_a_link_and_also_as_a_folder() {
    // This machine's Python may be Debian's, which never looks in lib64.
    let sandbox = Sandbox::with("python_root; broken codec libcodec.so.1; ln -s lib root/opt/venv/lib64");
    sandbox.check("--root root /opt/venv").finds(&[CODEC]);
    sandbox.ok("rm root/opt/venv/lib64; SITE=root/opt/venv/lib64/python3.11/site-packages broken wide libwide.so.1");
    sandbox.check("--root root /opt/venv").finds(&[CODEC, "error missing-library wide"]);
}

#[test]
fn a_pip_target_folder_takes_the_named_interpreter_or_the_one_on_the_path() {
    let sandbox = Sandbox::with("venv; SITE=vendor broken codec libcodec.so.1");
    let ran = sandbox.check("vendor --python env/bin/python").finds(&[CODEC]);
    sandbox.run(ran.findings()[0]["reproduce"].as_str().unwrap()).exits(1).complains("libcodec.so.1: cannot open");
    sandbox.check("vendor").finds(&[CODEC]);
    sandbox.refuses("vendor --python absent/python", "absent/python");
}

#[test]
fn conda_meta_names_the_owner_of_a_file() {
    let sandbox = Sandbox::with(
        r#"venv; broken codec libcodec.so.1; rm -r $SITE/*.dist-info
        files="\"${SITE#env/}/codec/_core.abi3.so\", \"${SITE#env/}/codec/__init__.py\""
        write env/conda-meta/py-codec-3.2-0.json "{\"name\": \"py-codec\", \"version\": \"3.2\", \"files\": [$files]}""#,
    );
    sandbox.check("env").finds(&["error missing-library py-codec"]).prints("py-codec 3.2");
}

#[test]
fn trees_programs_and_libraries_need_no_interpreter() {
    let sandbox = Sandbox::with(
        r#"library tree/lib/libleaf.so ''
        library tree/lib/libtop.so '' tree/lib/libleaf.so "$BESIDE"
        program tree/bin/tool 'int main(void) {}' tree/lib/libtop.so "$RUNPATH"'$ORIGIN/../lib'"#,
    );
    sandbox.ok("abilint tree").prints("(library tree)");
    sandbox.ok("abilint tree/bin/tool").prints("(program)");
    sandbox.ok("abilint tree/lib/libtop.so").prints("(library)");
    sandbox.ok("rm tree/lib/libleaf.so");
    for target in ["tree", "tree/bin/tool", "tree/lib/libtop.so"] {
        let findings = sandbox.check(target).exits(1).prints("needs libleaf.so").findings();
        assert_eq!(findings.len(), 1, "{findings:#?}");
        let reproducer = findings[0]["reproduce"].as_str().unwrap();
        sandbox.run(reproducer).exits(127).complains("libleaf.so: cannot open");
    }
    sandbox.refuses("tree --import json", "need a Python environment");
}

#[test]
fn what_is_no_target_is_refused_with_its_cause() {
    let sandbox =
        Sandbox::with("mkdir empty; write docs/notes.txt 'Some words.'; mkfifo pipe; write hollow/pyvenv.cfg");
    let causes = [
        ("absent", "o such file"),
        ("empty", "it is empty"),
        ("docs", "it holds no ELF file"),
        ("docs/notes.txt", "text"),
        ("pipe", "it is a pipe"),
        ("hollow", "without bin/python"),
    ];
    for (target, cause) in causes {
        assert_eq!(sandbox.refuses(target, cause).complains(target).stdout, "");
    }
}

#[test]
fn a_refused_target_does_not_hide_the_others() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1");
    sandbox.check("nowhere env").exits(2).complains("nowhere").finds(&[CODEC]);
}

#[test]
fn nothing_in_the_target_is_run() {
    let sandbox = Sandbox::with(
        r#"venv; package eager '__attribute__((constructor)) static void start(void) { fopen("ran", "w"); }'
        write $SITE/sitecustomize.py 'open("ran", "w")'"#,
    );
    sandbox.ok("abilint env --import eager; test ! -e ran; env/bin/python -c 'import eager'; test -e ran");
}

#[test]
fn each_of_two_builds_in_a_tree_is_taken_to_get_its_own_library() {
    let sandbox = Sandbox::with(
        r#"for build in new old; do
          library tree/$build/server/libvm.so "void only_$build(void) {}"
          library tree/$build/libtool.so "void only_$build(void); void use(void) { only_$build(); }" tree/$build/server/libvm.so
        done"#,
    );
    sandbox.check("tree").exits(0).finds(&[]).prints("old/server/libvm.so").prints("new/server/libvm.so");
}

#[test]
fn a_library_too_large_for_static_tls_may_be_meant_for_linking() {
    let sandbox = Sandbox::with(
        "library lib/libheap.so '__thread char block[9000]; char *use(void) { return block; }' -ftls-model=initial-exec
        program app 'int main(void) {}' lib/libheap.so $RUNPATH$PWD/lib; ./app",
    );
    assert_eq!(sandbox.check("lib").exits(0).findings()[0]["severity"], "warning");
}
