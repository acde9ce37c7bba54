//! `--project`, which the pre-commit hook runs.

use crate::sandbox::Sandbox;

const PROJECT: &str = "venv; mv env .venv; write pyproject.toml '[project]' 'name = \"fast\"' '[tool.abilint]'";

#[test]
fn a_warning_about_an_extension_built_in_place_fails_until_it_is_cured() {
    let sandbox = Sandbox::with(&format!("{PROJECT}; write src/fast/__init__.py 'from . import _core'"));
    sandbox.ok("SITE=src extension fast._core '' \"$RUNPATH/build/lib\"");
    sandbox.run("abilint --project").exits(1).prints("warning[build-path-in-rpath]");
    sandbox.ok("abilint --project --fail-on error");
    sandbox.ok("SITE=src extension fast._core ''; abilint --project").prints("No conflicts in src");
}

#[test]
fn only_the_newest_wheel_of_the_project_is_judged() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT}
        SITE=../one VERSION=1.0 broken fast libold.so; wheel ../one dist/fast-1.0-cp38-abi3-linux_x86_64.whl
        SITE=../two VERSION=2.0 broken fast libnew.so; wheel ../two dist/fast-2.0-cp38-abi3-linux_x86_64.whl
        rm -r absent"
    ));
    sandbox.check("--project").exits(1).finds(&["error missing-library fast"]).prints("libnew.so").omits("libold.so");
}

#[test]
fn the_build_is_judged_in_the_projects_environment_whose_own_faults_are_not_its_concern() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT}; SITE=.v${{SITE}} broken unrelated libother.so; SITE=.v${{SITE}} streams plain
        SITE=build/lib CC=c++ extension fast '' streams.o -static-libstdc++"
    ));
    sandbox.check("--project").exits(1).prints("duplicate-libstdcxx").prints(".venv/bin/python").omits("libother.so");
    sandbox.ok("SITE=build/lib CC=c++ extension fast '' streams.o -static-libstdc++ -Wl,--exclude-libs,ALL");
    sandbox.check("--project").exits(0).finds(&[]);
}

#[test]
fn nothing_built_does_not_pass_unless_that_is_allowed() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.refuses("--project", "nothing was checked");
    sandbox.run("PRE_COMMIT=1 abilint --project").exits(2).complains("SKIP=abilint");
    sandbox.ok("abilint --project --allow-unbuilt").complains("nothing was checked");
    sandbox.ok("echo 'allow-unbuilt = true' >>pyproject.toml; abilint --project").complains("nothing was checked");
}

#[test]
fn an_extension_that_is_built_in_place_and_in_a_wheel_is_reported_once() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT}; SITE=src package fast '' \"$RUNPATH/build/lib\"
        wheel src dist/fast-1.0-cp38-abi3-linux_x86_64.whl"
    ));
    sandbox.run("abilint --project").exits(1).prints("1 warning in 2 targets");
    sandbox.ok("abilint --project --write-baseline known.json; abilint --project --baseline known.json");
}

#[test]
fn an_install_from_the_projects_folder_is_judged_and_the_copies_on_its_way_there_are_not() {
    let sandbox = Sandbox::with(
        "venv; write pyproject.toml '[build-system]' 'build-backend = \"scikit_build_core.build\"' '[tool.abilint]'
        library build/tag/libinner.so ''; touch build/tag/CMakeCache.txt
        SITE=build/tag extension _core '' build/tag/libinner.so \"$RUNPATH$PWD/build/tag\"
        SITE=build/lib.linux extension fast._core '' build/tag/libinner.so",
    );
    sandbox.ok("mv build/lib.linux .staged");
    sandbox.refuses("--project", "the copies in build/tag are not what is imported");
    sandbox.ok("mv .staged build/lib.linux; package fast '' build/tag/libinner.so; cp build/tag/libinner.so $SITE/fast
        installed_from false fast");
    let line = r#"set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN")"#;
    sandbox.run("abilint --project").exits(1).prints("error[missing-library]").prints(line);
    sandbox.ok("package fast '' build/tag/libinner.so \"$BESIDE\"; env/bin/python -I -c 'import fast'");
    sandbox.check("--project").exits(0).finds(&[]);
}

#[test]
fn a_wheel_that_was_repaired_is_left_out() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT}; SITE=../raw broken fast libold.so; wheel ../raw dist/fast-1.0-cp38-abi3-linux_x86_64.whl
        SITE=../good package fast ''; wheel ../good wheelhouse/fast-1.0-cp38-abi3-manylinux_2_28_x86_64.whl"
    ));
    sandbox.check("--project").exits(0);
    sandbox.ok("touch -d yesterday wheelhouse/*");
    sandbox.check("--project").exits(1).prints("libold.so");
}

#[test]
fn a_build_that_is_older_than_a_build_file_passes_and_says_so() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT}; write native/CMakeLists.txt ''; write examples/other/setup.py ''; SITE=src package fast ''
        touch -d '2 hours ago' pyproject.toml native/*; touch -d '1 hour ago' src/fast/*"
    ));
    sandbox.ok("abilint --project").omits("older");
    sandbox.ok("touch native/*; abilint --project").prints("it is older than native/CMakeLists.txt");
    sandbox.check("--project --fail-on-unchecked").exits(1);
}

#[test]
fn the_environment_of_pre_commit_is_passed_over_for_the_authors() {
    let sandbox = Sandbox::with(
        "write pyproject.toml '[tool.abilint]'
        for name in hook conda; do venv; mv env ../$name; done; touch ../hook/.install_state_v2
        venv; library $SITE/host/libhost.so ''; package host '' $SITE/host/libhost.so \"$BESIDE\"
        host=$SITE/host/libhost.so; SITE=. extension fast._core '' $host
        write fast/__init__.py 'import host' 'from . import _core'; mv env ../own",
    );
    let hook = "outer=$(dirname $PWD); export VIRTUAL_ENV=$outer/hook CONDA_PREFIX=$outer/conda PATH=$outer/hook/bin";
    sandbox.ok("../own/bin/python -c 'import fast'");
    sandbox.ok(&format!("{hook}:$outer/own/bin:$PATH; abilint --project")).prints("/own)");
    sandbox.run(&format!("{hook}:$PATH; abilint --project")).exits(1).prints("/conda)");
}

#[test]
fn an_environment_with_the_project_installed_comes_before_one_without() {
    let sandbox = Sandbox::with(&format!("{PROJECT}; venv; package fast ''; installed_from false fast; mv env ../own"));
    sandbox.ok("VIRTUAL_ENV=$PWD/../own abilint --project").prints("as installed").prints("/own)");
}

#[test]
fn a_fix_is_the_line_for_the_projects_build_system() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT}; SITE=src package fast 'int omp_get_num_procs(void); int use(void) {{ return omp_get_num_procs(); }}'"
    ));
    sandbox.run("abilint --project").exits(1).prints("link with `-lgomp`");
    for (change, line) in [
        ("write setup.py 'Extension()'", r#"`libraries=["gomp"]`"#),
        ("touch Cargo.toml; write setup.py 'import setuptools_rust'", r#"`println!("cargo:rustc-link-lib=gomp");`"#),
        ("touch CMakeLists.txt; write setup.py 'run(\"cmake\")'", "`target_link_libraries(_core PRIVATE gomp)`"),
        ("write pyproject.toml 'build-system.build-backend = \"mesonpy\"' '[tool.abilint]'", "find_library('gomp')"),
    ] {
        sandbox.run(&format!("{change}; abilint --project")).exits(1).prints(line);
    }
}

#[test]
fn the_search_path_of_the_interpreter_matters_only_in_a_wheel_for_other_machines() {
    let sandbox = Sandbox::with(
        "mkdir -p prefix/{bin,lib/python$PYTHON_VERSION}; cp $PYTHON prefix/bin/python3
        touch prefix/lib/python$PYTHON_VERSION/os.py
        write prefix/lib/python$PYTHON_VERSION/_sysconfigdata.py \"v = {'LDSHARED': 'cc -Wl,-rpath,/opt/tools/lib'}\"
        SITE=tree package fast '' \"$RUNPATH/opt/tools/lib\"
        for tag in linux manylinux_2_28; do wheel tree $tag/fast-1.0-cp38-abi3-${tag}_x86_64.whl; done",
    );
    let check = |target| sandbox.check(&format!("{target} --python prefix/bin/python3"));
    check("tree").finds(&[]);
    check("linux").finds(&["note build-path-in-rpath fast"]);
    check("manylinux_2_28").finds(&["warning build-path-in-rpath fast"]).prints("the interpreter's own link flags");
}

#[test]
fn the_same_fault_in_two_projects_of_a_repository_is_told_for_each() {
    let sandbox = Sandbox::with(
        r#"venv; mv env .venv; library absent/libgone.so.1 ''
        for name in one two; do
            write packages/$name/pyproject.toml '[project]' "name = '$name'"
            write packages/$name/$name/__init__.py 'from . import _core'
            SITE=packages/$name extension $name._core '' absent/libgone.so.1
        done; rm -r absent"#,
    );
    sandbox.check("--project").exits(1).prints("one/_core").prints("two/_core");
}
