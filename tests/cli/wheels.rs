//! Wheels and zip archives, which are judged without being installed.

use crate::sandbox::{Sandbox, strings};

/// `pack NAME VERSION` moves what was built in `stage` into a wheel in `wheels`.
const PACK: &str = r#"venv
    pack() { wheel stage "wheels/$1-$2-${TAG:-cp38-abi3-linux_x86_64}.whl"; rm -r stage; }
    SITE=stage"#;

fn packed(script: &str) -> Sandbox {
    Sandbox::with(&format!("{PACK}\n{script}"))
}

#[test]
fn with_judges_as_a_real_install_would_and_writes_nothing() {
    let sandbox = packed("broken codec libcodec.so.1; pack codec 1.0");
    let listing = || sandbox.ok("find .. -printf '%p %s %T@\\n' | sort").stdout;
    let before = listing();
    let planned = sandbox.check("env --with wheels").exits(1).finds(&["error missing-library codec"]).findings();
    assert_eq!(listing(), before);
    assert!(planned[0]["reproduce"].is_null());

    sandbox.ok("python3 -m zipfile -e wheels/*.whl $SITE");
    let installed = sandbox.check("env").findings();
    for field in ["message", "objects", "fingerprint"] {
        assert_eq!(planned[0][field], installed[0][field]);
    }
}

#[test]
fn data_folders_go_where_pip_puts_them() {
    let sandbox = packed(
        r#"library libcodec.so.1 ''
        package codec '' libcodec.so.1 "$RUNPATH"'$ORIGIN/../../..'
        mkdir -p stage/codec-1.0.data/{platlib,data/lib}
        mv stage/codec stage/codec-1.0.data/platlib
        wheel stage lacking/codec-1.0-cp38-abi3-linux_x86_64.whl
        mv libcodec.so.1 stage/codec-1.0.data/data/lib
        pack codec 1.0"#,
    );
    sandbox.check("env --with wheels").exits(0).finds(&[]);
    let ran = sandbox.check("env --with lacking").finds(&["error missing-library codec"]);
    assert_eq!(strings(&ran.findings()[0]["objects"])[0], sandbox.path("$SITE/codec/_core.abi3.so"));
}

#[test]
fn a_wheel_replaces_the_installed_release_and_its_files() {
    let sandbox = packed("VERSION=2.0 package codec ''; pack codec 2.0; VERSION=2.0 package base ''; pack base 2.0");
    sandbox.ok(r#"broken codec libcodec.so.1
        library $SITE/base/libbase.so ''; package base ''
        package user '' $SITE/base/libbase.so "$RUNPATH"'$ORIGIN/../base'"#);
    sandbox.check("env").finds(&["error missing-library codec"]);
    sandbox.check("env --with wheels/codec*").exits(0).finds(&[]);
    sandbox.check("env --with wheels/codec* --with wheels/base*").finds(&["error missing-library user"]);
}

#[test]
fn wheels_that_overwrite_each_other_are_reported() {
    let sandbox = packed(
        "package vision 'int gui;'; pack vision 1.0
        extension vision._core ''; record vision-headless 1.0 vision; pack vision_headless 1.0",
    );
    let expected = ["warning overwritten-files vision vision-headless"];
    sandbox.check("env --with wheels").finds(&expected);
    sandbox.check("wheels --python env").finds(&expected);
}

#[test]
fn a_folder_gives_the_wheel_that_pip_would_pick() {
    let sandbox = packed(
        "VERSION=1.9 broken codec libold.so; pack codec 1.9
        VERSION=1.10 broken codec libpicked.so; pack codec 1.10
        TAG=cp38-abi3-linux_aarch64; VERSION=2.0 broken codec libforeign.so; pack codec 2.0",
    );
    sandbox.check("wheels").finds(&["error missing-library codec"]).prints("libpicked.so").omits("libold.so");
}

#[test]
fn a_wheel_target_gets_the_rules_for_authors() {
    let sandbox = packed("package codec '' \"$RUNPATH/build/lib\"; pack codec 1.0");
    sandbox.check("wheels/*.whl").exits(0).finds(&["warning build-path-in-rpath codec"]);
    sandbox.refuses("wheels/*.whl --with wheels", "--with cannot be used with a wheel");
}

#[test]
fn a_pure_wheel_passes() {
    let sandbox = packed("TAG=py3-none-any; write stage/pure.py; record pure 1.0 pure.py; pack pure 1.0");
    sandbox.check("wheels/*.whl --python env --fail-on-unchecked").exits(0).finds(&[]);
}

#[test]
fn what_an_absent_dependency_may_bring_is_unchecked() {
    let sandbox = packed("REQUIRES=engine broken addon libengine.so; pack addon 1.0");
    // Nothing leads to the dependency, so it cannot help.
    sandbox.check("wheels/*.whl --python env").exits(1).finds(&["error missing-library addon"]);
    let sandbox =
        packed("REQUIRES=engine INIT='import engine; from . import _core' broken addon libengine.so; pack addon 1.0");
    let report = sandbox.check("wheels/*.whl --python env").exits(0).finds(&[]).prints("dependency engine").json();
    assert_eq!(report["summary"]["unchecked"], 1);
    sandbox.check("wheels/*.whl --python env --fail-on-unchecked").exits(1);
}

#[test]
fn a_wheel_for_another_platform_is_unchecked_and_cannot_be_installed() {
    let sandbox = packed(
        r"TAG=cp38-abi3-linux_aarch64; package codec ''; poke stage/codec/_core.abi3.so 18 '\xb7'; pack codec 1.0",
    );
    let report = sandbox.check("wheels/*.whl --python env").exits(0).finds(&[]).json();
    assert_eq!(report["summary"]["unchecked"], 1, "{report:#}");
    sandbox.check("env --with wheels/*.whl").exits(1).finds(&["error wrong-platform codec"]);
}

#[test]
fn a_bad_archive_is_refused_and_the_other_wheels_are_still_judged() {
    let sandbox = packed("broken codec libcodec.so.1; pack codec 1.0; package bad ''; cp -r stage bad");
    let archive = "wheels/bad-1.0-cp38-abi3-linux_x86_64.whl";
    let append =
        |code: &str| format!("python3 -c 'import zipfile\nwith zipfile.ZipFile(\"{archive}\", \"a\") as z:\n  {code}'");
    let damages = [
        (format!("truncate -s 900 {archive}"), "not a readable zip archive"),
        (format!("poke {archive} 700 garbage"), "_core.abi3.so is damaged"),
        (append(r#"z.writestr("../escaped.so", "")"#), "outside the archive's root"),
        (append(r#"z.writestr("/escaped.so", "")"#), "outside the archive's root"),
        (append(r#"z.writestr("huge.so", ""); z.filelist[-1].file_size = 9 << 30"#), "larger than the limit of 8 GiB"),
    ];
    for (damage, reason) in damages {
        sandbox.ok(&format!("wheel bad {archive}; {damage}"));
        let ran = sandbox.run("ulimit -d 500000 -t 30; abilint env --with wheels --format json");
        ran.exits(2).complains(archive).complains(reason).finds(&["error missing-library codec"]);
    }
    assert_eq!(sandbox.ok("find .. -name escaped.so; ls -A ../tmp").stdout, "");
}

#[test]
fn a_libtorch_zip_is_a_library_tree() {
    let sandbox = Sandbox::with(
        r#"library stage/libtorch/lib/libc10.so ''
        library stage/libtorch/lib/libtorch.so '' stage/libtorch/lib/libc10.so "$BESIDE"
        wheel stage whole.zip; rm stage/libtorch/lib/libc10.so; wheel stage lacking.zip"#,
    );
    sandbox.ok("abilint whole.zip").prints("No conflicts in whole.zip (library tree)");
    let ran = sandbox.check("lacking.zip").exits(1);
    assert_eq!(strings(&ran.findings()[0]["objects"]), [&sandbox.path("libtorch/lib/libtorch.so"), "libc10.so"]);
    sandbox.ok("test ! -e libtorch");
}

#[test]
fn a_wheel_with_paths_too_deep_to_install_is_refused() {
    let sandbox = packed("package deep ''; write stage/$(printf 'a/%.0s' {1..100})x.py; pack deep 1.0");
    sandbox.refuses("env --with wheels", "past the limit of 4096 bytes or 64 folders");
}

#[test]
fn a_wheelhouse_may_hold_more_wheels_than_a_process_has_descriptors() {
    let sandbox = packed(
        r#"mkdir wheels; python3 -c 'import zipfile
for n in range(200):
    with zipfile.ZipFile(f"wheels/p{n}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"p{n}-1.0.dist-info/METADATA", f"Name: p{n}\nVersion: 1.0\n")'"#,
    );
    sandbox.ok("ulimit -n 100; abilint env --with wheels --fail-on-unchecked").prints("with 200 wheels");
}

#[test]
fn wheels_in_a_root_are_read_there_and_others_beside_it() {
    let sandbox = Sandbox::with(
        r#"python_root; SITE=stage
        broken codec libinside.so; wheel stage "root$PWD/wheels/codec-1.0-cp38-abi3-linux_x86_64.whl"; rm -r stage
        broken codec liboutside.so; wheel stage wheels/codec-1.0-cp38-abi3-linux_x86_64.whl
        ln -s "$PWD/wheels" root/opt/wheels; image app"#,
    );
    for arguments in ["root root/opt/wheels", "root /opt/wheels", "layout /opt/wheels", "layout --with /opt/wheels"] {
        sandbox.check(&format!("--root {arguments}")).exits(1).prints("libinside.so").omits("liboutside.so");
    }
    for arguments in ["--root root wheels", "layout --with wheels"] {
        sandbox.check(arguments).exits(1).prints("liboutside.so").omits("libinside.so");
    }
}

#[test]
fn a_wheel_that_pip_would_refuse_is_unchecked_unless_another_release_serves() {
    let sandbox = packed(
        r#"TAG=cp38-abi3-manylinux_2_99_x86_64; package glibc ''; pack glibc 1.0
        TAG=py3-none-win_amd64; write stage/other.py; record other 1.0 other.py; pack other 1.0; unset TAG
        wants() { echo "Requires-Python: $1" >>"$(echo stage/*.dist-info)/METADATA"; }
        package patch ''; wants "~=$PYTHON_VERSION.40"; pack patch 1.0
        VERSION=2.0 package codec ''; wants '>=3.99'; pack codec 2.0"#,
    );
    let ran =
        sandbox.check("env --with wheels").exits(0).prints("asks for a newer glibc than").prints("win_amd64 does not");
    assert_eq!(ran.prints("it requires Python >=3.99").json()["summary"]["unchecked"], 3);
    sandbox.ok("SITE=stage broken codec libolder.so; wheel stage wheels/codec-1.0-cp38-abi3-linux_x86_64.whl");
    sandbox.check("env --with wheels").finds(&["error missing-library codec"]).omits("requires Python");
}

#[test]
fn a_source_archive_that_pip_would_build_is_unchecked() {
    let sandbox =
        packed("package codec ''; pack codec 1.0; touch wheels/{codec-1.0.tar.gz,codec-0.9.zip,notes.tar.gz}");
    sandbox.ok("abilint env --with wheels --fail-on-unchecked; touch wheels/{Codec-1.1,py-kit-2-1.0}.tar.gz");
    for arguments in ["env --with wheels", "wheels"] {
        let report = sandbox.check(arguments).prints("Codec-1.1.tar.gz").prints("it is a source archive").json();
        assert_eq!(report["summary"]["unchecked"], 2);
    }
}

#[test]
fn the_environments_pip_decides_between_a_plain_and_a_manylinux_wheel() {
    let sandbox = packed(
        "broken codec libplain.so; pack codec 1.0; TAG=cp38-abi3-manylinux_2_17_x86_64; package codec ''; pack codec 1.0",
    );
    sandbox.ok("write $SITE/pip.py; record pip 26.2.1 pip.py; abilint env --with wheels");
    sandbox.ok("rm -r $SITE/pip-*; record pip 26.3 pip.py");
    sandbox.check("env --with wheels").finds(&["error missing-library codec"]);
}

#[test]
fn debians_python_installs_packages_and_data_under_usr_local() {
    let sandbox = Sandbox::with(
        r#"python_root; mv root/usr/local/bin root/usr; mv root/usr/local/lib/python3.11 root/usr/lib
        mkdir -p root/usr/lib/python3/dist-packages; SITE=stage
        library stage/codec-1.0.data/data/lib/codec/libcodec.so.1 ''
        package codec '' stage/codec-1.0.data/data/lib/codec/libcodec.so.1 "$RUNPATH/usr/local/lib/codec"
        wheel stage wheels/codec-1.0-cp38-abi3-linux_x86_64.whl"#,
    );
    sandbox.check("--root root /usr --with wheels").exits(0).finds(&[]);
    sandbox.ok("abilint why libcodec /usr --root root --with wheels").prints("/usr/local/lib/codec/libcodec.so.1");
}

#[test]
fn a_member_that_the_record_leaves_out_is_judged_too() {
    let sandbox = Sandbox::with("venv; SITE=tree broken codec libcodec.so.1");
    for change in ["sed -i /_core/d tree/*/RECORD", "rm tree/*/RECORD"] {
        sandbox.ok(&format!("{change}; wheel tree codec-1.0-cp38-abi3-linux_x86_64.whl"));
        sandbox.check("codec-*.whl --python env").finds(&["error missing-library codec"]);
    }
}

#[test]
fn a_tag_with_a_platform_comes_before_any_and_a_debug_wheel_is_passed_over() {
    let sandbox = Sandbox::with(
        r#"venv; own=cp${PYTHON_VERSION/./}; (SITE=taken; broken kit libgone.so.1); (SITE=other; package kit '')
        wheel taken pure/kit-1.0-py3-none-linux_x86_64.whl; wheel other pure/kit-1.0-$own-none-any.whl
        wheel taken debug/kit-1.0-$own-$own-linux_x86_64.whl; wheel other debug/kit-2.0-$own-${own}d-linux_x86_64.whl"#,
    );
    for folder in ["pure", "debug"] {
        sandbox.check(&format!("env --with {folder}")).finds(&["error missing-library kit"]);
    }
}
