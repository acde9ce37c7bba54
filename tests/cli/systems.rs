//! `--on` another system, and what `needs` says that a target takes from one.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, list, text};

const MISSING: [&str; 1] = ["error missing-library kit"];

/// A program that this host's glibc gives a need of GLIBC_2.34, in the tree `app` with a library of its own.
const TREE: &str = r#"library app/lib/libkit.so 'void kit(void) {}' ${KIT-}
program app/bin/serve 'void kit(void); int main(void) { kit(); }' app/lib/libkit.so -Wl,-rpath-link,absent $RUNPATH'$ORIGIN/../lib'
"#;

/// `root` has a stand-in for the host's release of Python. `kit` in `env` needs the host's libgomp.
const BOTH: &str = r#"glibc_root; own=root/usr/local; write $own/lib/python$PYTHON_VERSION/os.py; mkdir root/usr/lib
program $own/bin/python$PYTHON_VERSION 'void PyModuleDef_Init(void) {} void PyModule_Create2(void) {} int main(void) {}' -rdynamic
ln -s python$PYTHON_VERSION $own/bin/python3
venv; package kit 'int omp_get_max_threads(void); int use(void) { return omp_get_max_threads(); }' -fopenmp
"#;
const ADD_LIBGOMP: &str = r#"cp -L "$(cc -print-file-name=libgomp.so.1)" root/lib/x86_64-linux-gnu"#;

#[test]
fn a_tree_gets_the_libraries_of_the_system_that_it_is_copied_to() {
    let sandbox = Sandbox::with(&format!(
        "KIT=-fopenmp; {TREE} glibc_root; mkdir root/usr; ln -s app link; tar -czf app.tgz app"
    ));
    for target in ["app", "app/bin/serve", "link", "$PWD/link/bin/serve", "app.tgz"] {
        sandbox.ok(&format!("abilint {target}"));
        sandbox.run(&format!("abilint {target} --on root")).exits(1).prints("libgomp.so.1").omits("needs libkit");
    }
    sandbox
        .run(&format!(
            "mkdir mine; {}; LD_LIBRARY_PATH=$PWD/mine abilint . --on root",
            ADD_LIBGOMP.replace("root/lib/x86_64-linux-gnu", "mine")
        ))
        .exits(1);
    sandbox.ok(&format!("{ADD_LIBGOMP}; abilint app --on root; [[ ! -e root/tmp ]]"));
    sandbox.refuses("root --on debian:13", "it is a system of its own");
}

#[test]
fn packages_take_the_python_of_the_system() {
    let sandbox = Sandbox::with(&format!(
        "{BOTH} image base; save base oci-archive:base.tar; cp -r $SITE packages; mkdir wheels; wheel $SITE wheels/kit-1.0-cp38-abi3-linux_x86_64.whl"
    ));
    let forms = [
        "env --on root",
        "env/bin/python --on layout",
        "env --on - <base.tar",
        "packages --on root",
        "wheels --on root",
    ];
    for form in forms {
        sandbox.check(form).exits(1).finds(&MISSING);
    }
    sandbox.run("VIRTUAL_ENV=env abilint --on root --import kit").exits(1).prints(", on root").omits("chroot");
    sandbox.ok(&format!("{ADD_LIBGOMP}; abilint env packages wheels --on root --fail-on-unchecked"));
}

#[test]
fn without_that_python_the_packages_are_still_judged() {
    let sandbox = Sandbox::with(&format!("{BOTH} rm -r root/usr/local"));
    sandbox.check("env --on root").finds(&MISSING).prints("so this machine's stood in for it");
    sandbox.ok(ADD_LIBGOMP);
    sandbox.check("env --on root").finds(&[]).prints("the system has no Python 3.");
}

#[test]
fn several_systems_have_one_summary_and_may_be_configured() {
    let sandbox =
        Sandbox::with(&format!("{TREE} write abilint.toml 'on = [\"ubuntu:20.04\", \"debian:trixie-slim\"]'"));
    let report = sandbox.check("app").exits(1).json();
    assert_eq!(report["findings"][0]["system"], "ubuntu:20.04");
    assert_eq!((list(&report["targets"]).len(), list(&report["findings"]).len()), (2, 1));
    sandbox.ok("abilint app --on ubuntu:22.04; write abilint.toml 'on = \"manylinux_2_34\"'; abilint app");
    sandbox.refuses("app --on ubuntu:3.04", "the nearest are ubuntu:18.04, ubuntu:20.04");
    sandbox.refuses("app --on rocky:9", "rockylinux:9");
}

#[test]
fn a_name_gives_the_versions_of_the_runtimes_whatever_this_machine_has() {
    let sandbox = Sandbox::with(
        "venv; needing() { library stub/$2 'void needed(void) {}' $(versions $3); package $1 'void needed(void); void use(void) { needed(); }' stub/$2; }
        needing older libstdc++.so.6 GLIBCXX_3.4.29; needing newer libstdc++.so.6 GLIBCXX_3.4.35",
    );
    let newer = "error missing-version newer";
    sandbox.check("env --on ubuntu:26.04").finds(&[]);
    sandbox
        .check("env --on rockylinux:9")
        .finds(&[newer])
        .prints("needs GLIBCXX_3.4.35 (GCC 16), which is not in rockylinux:9");
    sandbox.check("env --on manylinux_2_28 --import older").exits(1).prints("GLIBCXX_3.4.29");
    // A runtime of its own is not the system's.
    sandbox.ok(r#"cp stub/libstdc++.so.6 $SITE/newer; patchelf --set-rpath '$ORIGIN' $SITE/newer/*.so; abilint env --on rockylinux:9 --import newer"#);
}

#[test]
fn on_a_name_other_libraries_are_needed_and_neither_missing_nor_passed() {
    let sandbox = Sandbox::with(
        "venv; library absent/libvendor.so.1 'void vendor(void) {}'
        package kit 'void vendor(void); void use(void) { vendor(); }' absent/libvendor.so.1 -fopenmp
        write $SITE/scan/__init__.py 'import ctypes, ctypes.util' 'ctypes.CDLL(ctypes.util.find_library(\"zbar\"))'; record scan 1.0 scan",
    );
    let report = sandbox.check("env --on debian:13").exits(0).finds(&[]).json();
    assert_eq!(report["targets"][0]["needed"], json!(["libgomp.so.1", "libvendor.so.1", "libzbar.so.0"]));
    sandbox.run("abilint env --on debian:13 --fail-on-unchecked").exits(1).prints("may need libgomp.so.1");
    // What a wheel has bundled is no library of the system.
    sandbox.ok("broken lost liblost-0a1b2c3d.so.1");
    sandbox.check("env --on debian:13").finds(&["error missing-library lost"]);
}

#[test]
fn a_name_gives_the_behaviour_of_its_loader() {
    let sandbox = Sandbox::with("venv; package kit '' -Wl,-z,execstack");
    sandbox.check("env --on debian:12").finds(&["warning executable-stack kit"]);
    sandbox.check("env --on debian:13").finds(&["error executable-stack kit"]);
}

#[test]
fn packages_for_another_python_are_judged_on_a_name() {
    let sandbox = Sandbox::with(
        "SITE=packages; TAG=cp399-cp399-linux_x86_64 package kit 'void PyLater(void); void use(void) { PyLater(); }' -fopenmp
        mv packages/kit/_core.{abi3,cpython-399-x86_64-linux-gnu}.so; TAG=cp399-cp399-linux_x86_64 record kit 1.0 kit",
    );
    sandbox
        .check("packages --on debian:13")
        .finds(&[])
        .prints("this machine has no Python 3.99")
        .prints("libgomp.so.1");
}

#[test]
fn a_file_for_another_architecture_is_held_to_the_versions_of_a_name() {
    let sandbox = Sandbox::with(
        r#"build() { aarch64-linux-gnu-as -o part.o <<<"$2"; aarch64-linux-gnu-ld -shared -soname "${1##*/}" -o "$1" part.o "${@:3}"; }
        mkdir app; write script 'GLIBC_2.34 { global: *; };'; build libc.so.6 $'.globl needed\nneeded: ret' --version-script script
        build app/libkit.so 'bl needed' libc.so.6"#,
    );
    sandbox.run("abilint app --on ubuntu:20.04").exits(1).prints("needs GLIBC_2.34");
    sandbox.ok("abilint app --on ubuntu:22.04").prints("1 unchecked");
    assert_eq!(sandbox.check("needs app").json()["versions"]["GLIBC"], "2.34");
}

fn libraries(needs: &Value) -> Vec<(&str, bool)> {
    list(&needs["libraries"]).iter().map(|library| (text(&library["name"]), library["required"] == true)).collect()
}

#[test]
fn needs_tells_required_libraries_from_optional_ones() {
    let sandbox = Sandbox::with(
        r#"venv; broken sound libasound.so.2; guarded fast libzstd.so.1
        library absent/libpulse.so.0 ''; extension sound.plug_in '' absent/libpulse.so.0; record sound 1.0 sound
        library $SITE/kit/libkit.so.1 '' -fopenmp; package kit '' $SITE/kit/libkit.so.1 "$BESIDE"
        write $SITE/text/__init__.py 'from ctypes import CDLL, util' 'CDLL(util.find_library("pango-1.0") or "none")' 'CDLL("libvendor.so.3")'
        record text 1.0 text"#,
    );
    let needs = sandbox.check("needs env --on ubuntu:24.04").json();
    let required = ["libasound.so.2", "libgomp.so.1", "libpango-1.0.so.0", "libvendor.so.3"].map(|name| (name, true));
    assert_eq!(libraries(&needs), [&required[..], &[("libpulse.so.0", false), ("libzstd.so.1", false)]].concat());
    assert_eq!(needs["libraries"][1]["packages"], json!(["kit"]));
    let line = "apt-get update && apt-get install -y --no-install-recommends libasound2t64 libgomp1 libpango-1.0-0";
    assert_eq!((&needs["install"], &needs["without_package"]), (&json!(line), &json!(["libvendor.so.3"])));
    sandbox.ok("abilint needs env --on rockylinux:9").prints("dnf install -y alsa-lib");
    assert_eq!(sandbox.check("needs env --on manylinux_2_28").json()["install"], Value::Null);
}

#[test]
fn needs_installs_on_a_root_only_what_that_lacks() {
    let sandbox = Sandbox::with(&format!("{BOTH} write root/etc/os-release ID=debian 'VERSION_ID=\"13\"'"));
    sandbox.ok("abilint needs env --on root").prints("libgomp.so.1  kit (not found)").prints("recommends libgomp1");
    sandbox.ok(&format!("{ADD_LIBGOMP}; abilint needs env --on root")).prints("There is nothing to install on root.");
}

#[test]
fn needs_gives_the_least_versions_and_the_oldest_systems() {
    let sandbox = Sandbox::with(TREE);
    let needs = sandbox.check("needs app").json();
    assert_eq!(needs["versions"], json!({"GLIBC": "2.34"}));
    assert!(text(&needs["set_by"]["GLIBC"]).contains("serve"), "{needs}");
    assert_eq!(list(&needs["oldest"])[..3], ["debian:12", "ubuntu:22.04", "rhel:9"]);
    sandbox.ok("abilint needs app --on debian:11").prints("debian:11 lacks GLIBC_2.34");
    let with_cuda = Sandbox::with("venv; torch 12 4");
    assert_eq!(with_cuda.check("needs env").json()["driver"], "525.60.13");
}
