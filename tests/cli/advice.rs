//! Whom a finding blames for a load that fails, and what its fix says.

use serde_json::json;

use crate::sandbox::{Sandbox, list, strings, text};

#[test]
fn a_frameworks_library_names_the_framework() {
    let sandbox = Sandbox::with("venv; broken kernels libc10_cuda.so");
    sandbox.check("env").prints("install torch, which has libc10_cuda.so").omits("what provides");
    sandbox.ok("write $SITE/torch/__init__.py");
    sandbox.check("env").prints("use the build of torch that this was built for").omits("install torch");
}

#[test]
fn the_reproducer_passes_over_the_import_of_an_absent_framework() {
    let sandbox = Sandbox::with("venv; INIT='import torch; from . import _core' broken kernels libc10.so");
    sandbox.run("env/bin/python -c 'import kernels'").exits(1).complains("ModuleNotFoundError");
    let ran = sandbox.check("env").exits(1).prints("torch is not installed");
    sandbox.run(text(&ran.findings()[0]["reproduce"])).exits(1).complains("libc10.so: cannot open");
}

#[test]
fn a_cuda_library_names_its_cuda_major_only_if_one_has_that_soname() {
    Sandbox::with("venv; broken waves libcufft.so.11").check("env").prints("install NVIDIA's cuFFT for CUDA 12, so");
    Sandbox::with("venv; broken dice libcurand.so.10").check("env").prints("install NVIDIA's cuRAND, so");
}

#[test]
fn a_dependency_with_another_release_of_the_library_is_pinned() {
    let sandbox = Sandbox::with(
        "venv; library $SITE/base/libbase.so.3 ''; VERSION=3.0 package base ''
        REQUIRES='base==2.0' broken addon libbase.so.2",
    );
    let ran = sandbox.check("env").finds(&["error missing-library addon base"]);
    ran.prints("requires base==2.0, but base 3.0 is installed").prints("use base==2.0").omits("what provides");
}

#[test]
fn a_dependency_that_lacks_a_version_is_pinned_to_the_requirement() {
    let sandbox = Sandbox::with(
        r#"venv; library $SITE/base/libbase.so 'void f(void) {}' "$(versions BASE_2)"
        REQUIRES='base==2.0' package addon 'void f(void); void use(void) { f(); }' $SITE/base/libbase.so \
          "$RUNPATH"'$ORIGIN/../base'
        library $SITE/base/libbase.so 'void f(void) {}' "$(versions BASE_1)"; record base 1.0 base"#,
    );
    sandbox.check("env").finds(&["error missing-version addon base"]).prints("use base==2.0").omits("a newer base");
}

#[test]
fn an_overwrite_is_not_blamed_if_the_lost_file_was_of_the_wrong_release_too() {
    let sandbox = Sandbox::with(
        r#"source "$FIXTURES/rules/overwritten-files-broken-load/build.sh"
        REQUIRES='comm-new>=3' record trainer 1.0 trainer"#,
    );
    let ran = sandbox.check("env").prints("was built for comm-new>=3, but comm-new 2.21 is installed");
    ran.finds(&["error undefined-symbol comm-new trainer", "warning overwritten-files comm-new comm-old"]);
}

#[test]
fn a_conda_environment_is_offered_the_package_of_conda_forge() {
    let sandbox = Sandbox::with("venv; broken codes libzbar.so.0");
    assert_eq!(commands(&sandbox, "env"), ["apt-get update && apt-get install -y --no-install-recommends libzbar0"]);
    sandbox.ok("mkdir env/conda-meta");
    assert_eq!(
        commands(&sandbox, "env"),
        [
            "conda install -y -p ./env -c conda-forge zbar",
            "apt-get update && apt-get install -y --no-install-recommends libzbar0"
        ]
    );
    sandbox.ok("write env/conda-meta/history '# cmd: conda create' '# cmd: /opt/bin/micromamba install numpy'");
    assert_eq!(commands(&sandbox, "env")[0], "micromamba install -y -p ./env -c conda-forge zbar");
}

#[test]
fn a_conda_package_is_taken_from_the_channel_that_it_came_from() {
    let sandbox = Sandbox::with(
        r#"venv; package kit ''; truncate -s 99 $SITE/kit/_core*; write $SITE/kit-1.0.dist-info/INSTALLER conda
        write env/conda-meta/history '# cmd: conda env create' '+science/linux-64::kit-1.0-h1_0' '+other/noarch::kit-data-1-0'"#,
    );
    assert_eq!(commands(&sandbox, "env"), ["conda install -y -p ./env --force-reinstall -c science kit==1.0"]);
    sandbox.ok("echo '# cmd: micromamba install' >>env/conda-meta/history");
    let reinstall = "micromamba install -y -p ./env --force-reinstall -c science";
    assert_eq!(commands(&sandbox, "env"), [format!("{reinstall} --download-only kit==1.0 && {reinstall} kit==1.0")]);
}

/// The commands among the fixes of the one finding, in their order.
fn commands(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let ran = sandbox.check(arguments);
    let [finding] = &ran.findings()[..] else { panic!("there must be one finding\n{ran}") };
    list(&finding["fixes"]).iter().filter_map(|fix| fix["command"].as_str()).map(str::to_owned).collect()
}

#[test]
fn a_system_package_is_for_the_targets_own_distribution() {
    let sandbox = Sandbox::with(
        "glibc_root; library absent/libzbar.so.0 ''; library absent/librare.so.3 ''
        program root/known 'int main(void) {}' absent/libzbar.so.0; program root/rare 'int main(void) {}' absent/librare.so.3",
    );
    let inside = |command: &str| [format!("chroot {} {command}", sandbox.path("root"))];
    assert_eq!(
        commands(&sandbox, "/known --root root"),
        inside("sh -c 'apt-get update && apt-get install -y --no-install-recommends libzbar0'")
    );
    sandbox.check("/rare --root root").prints("apt-file search /librare.so.3");
    for (release, known, rare) in [
        (
            "'ID=\"rocky\"' 'ID_LIKE=\"rhel centos\"'",
            "dnf install -y zbar-libs",
            "dnf install -y 'librare.so.3()(64bit)'",
        ),
        ("ID=alpine", "apk add libzbar", "apk add so:librare.so.3"),
    ] {
        sandbox.ok(&format!("write root/etc/os-release {release}"));
        assert_eq!(
            [commands(&sandbox, "/known --root root"), commands(&sandbox, "/rare --root root")],
            [inside(known), inside(rare)]
        );
    }
    sandbox.ok("write root/etc/os-release ID=gentoo");
    sandbox.check("/known --root root").prints("Debian 12 has that in libzbar0").omits("apt-get");
}

#[test]
fn findings_with_one_cure_end_the_report_with_one_command() {
    let sandbox =
        Sandbox::with("venv; broken codes libzbar.so.0; broken sound libportaudio.so.2; broken odd libodd.so.1");
    let report = sandbox.run("USER=ada abilint env").exits(1).stdout;
    assert!(
        report.contains(
            "One command for 2 errors:\n  sudo apt-get update && sudo apt-get install -y --no-install-recommends libzbar0 libportaudio2\n"
        ),
        "{report}"
    );
    let shared = &sandbox.check("env").json()["shared_fixes"][0];
    assert_eq!(
        (text(&shared["command"]), list(&shared["fingerprints"]).len()),
        ("apt-get update && apt-get install -y --no-install-recommends libzbar0 libportaudio2", 2)
    );
}

#[test]
fn the_command_is_that_of_the_tool_that_installed_the_package() {
    let sandbox = Sandbox::with("venv; package kit ''; truncate -s 100 $SITE/kit/_core.abi3.so");
    let pip = "pip --python env/bin/python install --force-reinstall --no-deps kit==1.0";
    assert_eq!(commands(&sandbox, "env"), [pip]);
    sandbox.ok("write $SITE/kit-1.0.dist-info/INSTALLER uv");
    assert_eq!(commands(&sandbox, "env"), ["uv pip install --python env/bin/python --reinstall --no-deps kit==1.0"]);
    sandbox.ok("mkdir app; cp -a env app/.venv; write app/uv.lock '[[package]]' 'name = \"kit\"'");
    assert_eq!(commands(&sandbox, "app/.venv"), ["uv sync --project ./app --inexact --reinstall-package kit"]);
    sandbox.ok("mkdir layer; mv $SITE/kit* layer");
    let into_folder = "uv pip install --python env/bin/python --target ./layer --reinstall --no-deps kit==1.0";
    assert_eq!(commands(&sandbox, "layer --python env/bin/python"), [into_folder]);
}

#[test]
fn commands_come_first_and_advice_for_maintainers_last() {
    let sandbox = Sandbox::with("venv; streams leaky -static-libstdc++; streams plain");
    let finding = &sandbox.check("env").findings()[0];
    let kinds: Vec<&str> = list(&finding["fixes"]).iter().map(|fix| text(&fix["kind"])).collect();
    assert_eq!(kinds, ["cure", "workaround", "last-resort", "maintainers"]);
    assert!(text(&finding["fixes"][3]["text"]).starts_with("for the maintainers of leaky: relink"));
    sandbox.ok("mkdir env/conda-meta");
    let swap = "pip --python env/bin/python uninstall -y leaky && conda install -y -p ./env -c conda-forge leaky";
    assert_eq!(commands(&sandbox, "env")[0], swap);
}

#[test]
fn a_verified_workaround_comes_before_an_upgrade_that_may_move_other_packages() {
    let sandbox = Sandbox::with("venv; streams leaky -static-libstdc++; streams plain");
    sandbox.ok("REQUIRES='plain>=1' record leaky 1.0 leaky");
    assert!(commands(&sandbox, "env")[0].ends_with("--upgrade leaky"));
    sandbox.ok("REQUIRES='plain<2' record leaky 1.0 leaky");
    assert!(commands(&sandbox, "env")[0].starts_with("export LD_PRELOAD="));
}

#[test]
fn a_root_without_uv_is_given_the_pip_that_it_has() {
    let sandbox = Sandbox::with(
        "python_root; package kit ''; truncate -s 99 $SITE/kit/_core*; write $SITE/kit-1.0.dist-info/INSTALLER uv
        write root/usr/local/lib/python3.11/ensurepip/_bundled/pip-24.0-py3-none-any.whl",
    );
    let command = || commands(&sandbox, "--root root /opt/venv").remove(0);
    assert!(
        command().contains("python /usr/local/lib/python3.11/ensurepip/_bundled/pip-24.0-py3-none-any.whl/pip install")
    );
    sandbox.ok("write root/usr/local/bin/pip");
    assert!(command().contains(" pip --python /opt/venv/bin/python install"));
    sandbox.ok("write root/usr/local/bin/uv");
    assert!(command().contains(" uv pip install"));
}

#[test]
fn a_removal_is_never_verified_and_spares_what_another_package_requires() {
    let sandbox = Sandbox::with("venv; clashing");
    let removals = || {
        let fixes = sandbox.check("env").findings()[0]["fixes"].clone();
        let removals = list(&fixes).iter().filter(|fix| text(&fix["text"]).contains("uninstall"));
        removals.map(|fix| format!("{} {}", fix["verified"], text(&fix["command"]))).collect::<Vec<_>>()
    };
    assert_eq!(removals(), ["false pip --python env/bin/python uninstall -y late"]);
    sandbox.ok("write $SITE/app.py; REQUIRES=late record app 1.0 app.py");
    assert_eq!(removals(), ["false pip --python env/bin/python uninstall -y early"]);
    sandbox.ok("REQUIRES='late early' record app 1.0 app.py");
    assert_eq!(removals(), [""; 0]);
}

#[test]
fn of_two_builds_of_one_thing_neither_the_required_one_nor_the_one_in_use_is_removed() {
    let sandbox = Sandbox::with(
        "venv; package cv ''; mv $SITE/cv-1.0.dist-info .; record cv-full 1.0 cv
        extension cv._core 'int lean;'; record cv-lean 1.0 cv
        write $SITE/app.py; REQUIRES=cv-lean record app 1.0 app.py",
    );
    let [keep] = &commands(&sandbox, "env")[..] else { panic!("only one may be kept") };
    assert!(keep.contains("uninstall -y") && keep.ends_with("install --no-deps cv-lean==1.0"), "{keep}");
    sandbox.ok("REQUIRES=cv-full record app 1.0 app.py");
    assert_eq!(commands(&sandbox, "env"), [""; 0], "the other is in use");
    sandbox.ok("REQUIRES='cv-full cv-lean' record app 1.0 app.py");
    assert_eq!(commands(&sandbox, "env"), [""; 0], "to swap their files would go round in a circle");
    sandbox.ok("REQUIRES=cv-lean record app 1.0 app.py; sed -i '/_core/s/[0-9]*$/999999/' $SITE/cv*full*/RECORD");
    sandbox.check("env").prints("put back the files of cv-full").omits("uninstall -y");
}

#[test]
fn a_pin_comes_from_a_series_of_releases_or_from_a_requirement() {
    let sandbox = Sandbox::with(
        r#"venv; library $SITE/torch/libtorch_cpu.so 'void newer(void) {}'
        VERSION=0.21.0 REQUIRES=torch==2.6.0 package torchvision 'void newer(void); void use(void) { newer(); }' \
          $SITE/torch/libtorch_cpu.so "$RUNPATH"'$ORIGIN/../torch'
        library $SITE/torch/libtorch_cpu.so ''; write $SITE/torch/__init__.py; record torch 2.5.1 torch"#,
    );
    let install = "pip --python env/bin/python install --only-binary :all:";
    let expected = [format!("{install} 'torchvision==0.20.*' torch==2.5.1"), format!("{install} torch==2.6.0")];
    assert_eq!(commands(&sandbox, "env"), expected);
    sandbox.ok("rm -r $SITE/torch*2.5.1* $SITE/torch");
    assert_eq!(commands(&sandbox, "env"), expected[1..]);
}

#[test]
fn a_file_from_a_newer_system_is_one_finding_that_an_older_baseline_still_holds() {
    let sandbox = Sandbox::with(
        r#"venv
        library newer/libc.so.6 'void c(void) {}' -nostdlib "$(versions GLIBC_2.99)"
        library newer/libm.so.6 'void m(void) {}' -nostdlib "$(versions GLIBC_2.98)"
        library newer/libstdc++.so.6 'void x(void) {}' -nostdlib "$(versions GLIBCXX_3.4.99)"
        extension kit.other 'void x(void); void use(void) { x(); }' -nostdlib newer/libstdc++.so.6
        package kit 'void c(void), m(void), x(void); void use(void) { c(); m(); x(); }' -nostdlib newer/*"#,
    );
    sandbox.run("env/bin/python -c 'import kit'").exits(1);
    let ran = sandbox.check("env").finds(&["error missing-version kit"]).prints("GLIBC_2.98").prints("GLIBCXX_3.4.99");
    assert!(text(&ran.findings()[0]["message"]).contains("GLIBC_2.99"), "{ran}");
    let baseline = |libraries: &[&str]| {
        let entry = |name| json!({"rule": "missing-version", "severity": "error", "keys": [format!("{name} of {name}"), "package kit"]});
        sandbox.write(
            "known.json",
            json!({"version": 1, "findings": libraries.iter().map(entry).collect::<Vec<_>>()}).to_string(),
        );
        sandbox.check("env --baseline known.json")
    };
    baseline(&["libc", "libm", "libstdc++"]).exits(0);
    baseline(&["libc", "libm"]).exits(1);
}

#[test]
fn an_order_has_the_shortest_public_imports() {
    let sandbox = Sandbox::with(
        r#"venv; clashing; rm $SITE/late/_core.abi3.so
        extension late.solve.deep._impl 'void second(void); void use(void) { second(); }' $SITE/late/libshared.so.1 \
          "$RUNPATH"'$ORIGIN/../..'
        write $SITE/late/__init__.py; write $SITE/late/solve/__init__.py 'from . import deep'
        write $SITE/late/solve/deep/__init__.py 'from . import _impl'; record late 1.0 late"#,
    );
    let finding = &sandbox.check("env").omits("import late.solve.deep").findings()[0];
    assert_eq!(strings(&finding["order"]), ["early", "late.solve"]);
    assert_eq!(finding["reproduce"], "env/bin/python -c 'import early, late.solve'");
    sandbox.run(text(&finding["reproduce"])).exits(1).complains("undefined symbol: second");
}

#[test]
fn a_long_probe_is_behind_verbose_and_stays_in_json() {
    let sandbox = Sandbox::with("venv; streams leaky -static-libstdc++; streams plain");
    sandbox.run("abilint env").prints("env/bin/python -c 'import leaky, plain'\n").omits("ctypes");
    sandbox.run("abilint env --verbose").prints("from ctypes import");
    let finding = &sandbox.check("env").findings()[0];
    assert!(text(&finding["reproduce"]).contains("from ctypes import"));
    assert!(matches!(sandbox.run(text(&finding["reproduce_imports"])).status, 134 | 139));
}

#[test]
fn a_module_that_opens_several_libraries_gets_one_command_for_all() {
    let sandbox = Sandbox::with(
        r#"venv; write $SITE/player.py 'import ctypes' 'for name in "libzbar.so.0", "libc.so.6", "libportaudio.so.2": ctypes.CDLL(name)'
        record player 1.0 player.py"#,
    );
    assert_eq!(
        commands(&sandbox, "env"),
        ["apt-get update && apt-get install -y --no-install-recommends libzbar0 libportaudio2"]
    );
}

#[test]
fn a_private_top_level_module_is_reached_through_its_public_one() {
    let sandbox = Sandbox::with(
        "venv; extension _store 'void PyGone(void); void use(void) { PyGone(); }'
        write $SITE/store.py 'import _store'; record store 1.0 store.py _store.abi3.so",
    );
    assert_eq!(sandbox.check("env").findings()[0]["reproduce"], "env/bin/python -c 'import store'");
}

#[test]
fn a_change_that_uncovers_a_warning_is_offered_and_not_verified() {
    let sandbox = Sandbox::with(
        r#"venv; library $SITE/ui/libcore.so 'void f(void) {}' "$(versions CORE_2)" -Wl,-z,execstack
        package ui 'void f(void); void use(void) { f(); }' $SITE/ui/libcore.so "$BESIDE"
        library tool/libcore.so 'void f(void) {}' "$(versions CORE_1)""#,
    );
    let fix = &sandbox.check("env --library-path tool").findings()[0]["fixes"][0];
    assert_eq!((text(&fix["command"]), &fix["verified"]), ("unset LD_LIBRARY_PATH", &json!(false)));
    sandbox.check("env").finds(&["warning executable-stack ui"]);
}

#[test]
fn wheels_of_one_qt_are_pinned_to_the_older_release() {
    let sandbox = Sandbox::with(
        r#"venv; library $SITE/qt/libQt6Core.so.6 'void old(void) {}' "$(versions Qt_6)"
        package binding 'void old(void); void use(void) { old(); }' $SITE/qt/libQt6Core.so.6 "$RUNPATH"'$ORIGIN/../qt'
        library $SITE/qt/libQt6Core.so.6 '' "$(versions Qt_6)"
        rm -r $SITE/*.dist-info; record PyQt6 6.6.1 binding; record PyQt6-Qt6 6.7.0 qt"#,
    );
    assert_eq!(
        commands(&sandbox, "env")[0],
        "pip --python env/bin/python install --only-binary :all: 'pyqt6-qt6==6.6.*'"
    );
}

#[test]
fn a_runtime_of_conda_is_pinned_to_the_gcc_that_has_the_version() {
    let sandbox = Sandbox::with(
        r#"venv; library env/lib/libgomp.so.1 'void f(void) {}' "$(versions GOMP_5.0)"
        package loops 'void f(void); void use(void) { f(); }' env/lib/libgomp.so.1 "$RUNPATH"'$ORIGIN/../../..'
        library env/lib/libgomp.so.1 'void f(void) {}' "$(versions GOMP_4.5)"
        write env/conda-meta/libgomp-7.5.0-0.json '{"name": "libgomp", "version": "7.5.0", "files": ["lib/libgomp.so.1"]}'"#,
    );
    assert_eq!(commands(&sandbox, "env")[0], "conda install -y -p ./env 'libgomp>=9'");
}

#[test]
fn a_headless_build_is_offered_unless_another_package_requires_the_full_one() {
    let sandbox =
        Sandbox::with("venv; broken cv2 libzbar.so.0; rm -r $SITE/*.dist-info; record opencv-python 4.10 cv2");
    assert!(commands(&sandbox, "env")[1].ends_with(":all: opencv-python-headless==4.10"));
    sandbox.ok("write $SITE/app.py; REQUIRES=opencv-python record app 1.0 app.py");
    assert_eq!(commands(&sandbox, "env"), ["apt-get update && apt-get install -y --no-install-recommends libzbar0"]);
}

/// A package whose extension needs a function that no Python has.
const UNPORTED: &str = "venv; package kit 'int PyGone(void); int use(void) { return PyGone(); }'";

#[test]
fn a_package_that_came_from_no_index_is_never_fetched_by_name() {
    let sandbox = Sandbox::with(&format!("{UNPORTED}; mkdir env/conda-meta"));
    assert_ne!(commands(&sandbox, "env"), [""; 0]);
    sandbox.ok(r#"write $SITE/kit-1.0.dist-info/direct_url.json '{"archive_info": {}, "url": "file:///kit.whl"}'"#);
    assert_eq!(commands(&sandbox, "env"), [""; 0]);
}

#[test]
fn an_upgrade_with_uv_moves_one_package_where_its_project_declares_it() {
    let sandbox = Sandbox::with(&format!("{UNPORTED}; write $SITE/kit-1.0.dist-info/INSTALLER uv"));
    let alone = "uv pip install --only-binary :all: --python env/bin/python --upgrade-package=kit kit";
    assert_eq!(commands(&sandbox, "env"), [alone]);
    sandbox.ok("mkdir app; cp -a env app/.venv; write app/uv.lock '[[package]]' 'name = \"kit\"'");
    for (manifest, command) in [
        ("[project]\ndependencies = ['Kit==1.0']", "uv add --project ./app --no-build-package=kit 'kit>1.0'"),
        (
            "[project.optional-dependencies]\ngpu = ['kit<2']",
            "uv add --project ./app --optional=gpu --no-build-package=kit 'kit>1.0'",
        ),
        (
            "[dependency-groups]\ntest = ['kit']",
            "uv sync --project ./app --group=test --inexact --no-build-package=kit --upgrade-package kit",
        ),
    ] {
        sandbox.write("app/pyproject.toml", manifest);
        assert_eq!(commands(&sandbox, "app/.venv"), [command]);
    }
}

#[test]
fn a_part_of_glibc_that_was_not_linked_is_named_and_preloaded() {
    let sandbox = Sandbox::with("venv; package kit 'void _ZGVbN2v_cos(void); void use(void) { _ZGVbN2v_cos(); }'");
    sandbox.run("env/bin/python -c 'import kit'").exits(1);
    let finding = sandbox.check("env").exits(1).prints("which is in libmvec.so.1").findings().remove(0);
    let check = list(&finding["fixes"]).iter().find_map(|fix| fix["check"].as_str()).unwrap();
    sandbox.ok(check);
}

#[test]
fn a_libstdcxx_that_is_too_old_for_an_unversioned_symbol_is_named() {
    let sandbox = Sandbox::with(
        r#"venv; library env/lib/libstdc++.so.6 'void _ZSt9terminatev(void) {}' "$(versions GLIBCXX_3.4)"
        package kit 'void _ZSt9terminatev(void), _ZSt28__throw_bad_array_new_lengthv(void);
            void use(void) { _ZSt9terminatev(); _ZSt28__throw_bad_array_new_lengthv(); }' \
            env/lib/libstdc++.so.6 -Wl,-rpath,'$ORIGIN/../../..'"#,
    );
    sandbox.run("env/bin/python -c 'import kit'").exits(1);
    let finding = sandbox.check("env").exits(1).prints("is too old to have").omits("not linked").findings().remove(0);
    sandbox.ok(list(&finding["fixes"]).iter().find_map(|fix| fix["check"].as_str()).unwrap());
}

#[test]
fn poetry_pdm_and_pixi_projects_get_their_own_commands() {
    let sandbox = Sandbox::with("venv; package kit 'int PyGone(void); int use(void) { return PyGone(); }'");
    let in_project = |place: &str, installer: &str, lock: &str, manifest: &str| {
        sandbox.ok(&format!(
            r#"rm -rf app; mkdir -p "$(dirname app/{place})"; write $SITE/kit-1.0.dist-info/INSTALLER '{installer}'
            cp -a env app/{place}; write app/{lock} 'name = "Kit"'; write app/pyproject.toml "{manifest}""#
        ));
        commands(&sandbox, &format!("app/{place}")).remove(0)
    };
    assert_eq!(
        in_project(".venv", "Poetry 2.1.0", "poetry.lock", "[tool.poetry.group.gpu.dependencies]\nkit = '^1.0'"),
        "env POETRY_INSTALLER_ONLY_BINARY=kit poetry add -n -C ./app --group=gpu 'kit>1.0'"
    );
    assert_eq!(
        in_project(".venv", "pdm", "pdm.lock", "[project]\ndependencies = ['kit>=1']"),
        "env PDM_ONLY_BINARY=kit pdm update -p ./app kit"
    );
    assert_eq!(
        in_project(
            ".pixi/envs/gpu",
            "uv-pixi",
            "pixi.lock",
            "[tool.pixi.feature.gpu.pypi-dependencies]\nkit = '==1.0'"
        ),
        "pixi add --manifest-path ./app --feature=gpu --pypi 'kit>1.0'"
    );
}
