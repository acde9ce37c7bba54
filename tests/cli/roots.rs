//! `--root`: another system's files, loader, cache and architecture.

use crate::sandbox::{Sandbox, strings};

/// A program whose library only the root's own ld.so.cache can find, through an absolute link.
const CACHED: &str = "glibc_root
    library root/store/libvendor.so.1 ''
    program root/opt/app 'int main(void) {}' root/store/libvendor.so.1
    mkdir root/opt/lib; ln -s /store/libvendor.so.1 root/opt/lib
    write root/etc/ld.so.conf /opt/lib
    ldconfig -X -r root";

#[test]
fn the_roots_own_cache_and_absolute_links_are_used() {
    let sandbox = Sandbox::with(CACHED);
    let trace = sandbox.check("trace --root root /opt/app").exits(0).json();
    let loaded = strings(&trace["steps"][0]["loaded"]);
    assert_eq!(loaded[..3], ["/opt/app", "/opt/lib/libvendor.so.1", "/lib/x86_64-linux-gnu/libc.so.6"]);
    sandbox.ok("rm root/etc/ld.so.cache");
    for target in ["/opt/app", "root/opt/app", "$PWD/root/opt/app"] {
        let finding = sandbox.check(&format!("--root root {target}")).exits(1).findings().remove(0);
        assert_eq!(strings(&finding["objects"]), ["/opt/app", "libvendor.so.1"]);
        assert_eq!(finding["reproduce"], format!("chroot {} /opt/app", sandbox.path("root")));
    }
}

#[test]
fn a_configured_pattern_is_matched_in_the_root() {
    let sandbox = Sandbox::with(&format!("{CACHED}; write abilint.toml 'targets = [\"/opt/ap*\"]'"));
    assert!(sandbox.run("abilint --root root").exits(0).stdout.contains("/opt/app"));
}

#[test]
fn a_damaged_cache_is_no_cache() {
    let sandbox = Sandbox::with(&format!("{CACHED}; cp root/etc/ld.so.cache intact"));
    let damages = [
        "truncate -s 60 $cache",
        r"poke $cache 20 '\xff\xff\xff\xff'",
        "echo text >$cache",
        "rm $cache; mkfifo $cache",
    ];
    for damage in damages {
        sandbox.ok(&format!("cache=root/etc/ld.so.cache; cp intact $cache; {damage}"));
        let ran = sandbox.run("ulimit -d 500000 -t 30; abilint --root root /opt/app --format json").exits(1);
        assert_eq!(strings(&ran.findings()[0]["objects"]), ["/opt/app", "libvendor.so.1"], "{damage}");
    }
}

#[test]
fn no_link_search_path_or_variable_leads_out_of_the_root() {
    let sandbox = Sandbox::with(
        r#"glibc_root; library outside/libhost.so ''
        program root/opt/app 'int main(void) {}' outside/libhost.so \
          "$RUNPATH$PWD/outside:"'$ORIGIN/../../outside:/absolute:/relative'
        ln -s "$PWD/outside" root/absolute; ln -s ../outside root/relative
        root/opt/app"#,
    );
    let ran = sandbox.run("LD_LIBRARY_PATH=$PWD/outside abilint --root root /opt/app --format json").exits(1);
    assert_eq!(strings(&ran.findings()[0]["objects"]), ["/opt/app", "libhost.so"]);
    sandbox.refuses("--root root /relative/libhost.so", "o such file");
    sandbox.refuses("--root absent /opt/app", "it cannot be the root");
    // Inside the root, `..` of the top is the top.
    sandbox.ok("cp -r outside root; abilint --root root /opt/app");
}

#[test]
fn a_library_that_only_the_host_has_is_missing_and_its_package_is_named() {
    let sandbox = Sandbox::with("glibc_root; program root/opt/app 'int main(void) {}' -lgomp; root/opt/app");
    for (id, package) in [("debian", "libgomp1"), ("fedora", "dnf install"), ("alpine", "apk add")] {
        sandbox.write("root/etc/os-release", format!("ID={id}\n"));
        sandbox.run("abilint --root root /opt/app").exits(1).prints("needs libgomp.so.1").prints(package);
    }
}

#[test]
fn a_musl_root_uses_its_path_file_and_refuses_a_glibc_build() {
    let sandbox = Sandbox::with(
        r#"install -D /lib/ld-musl-x86_64.so.1 root/lib/ld-musl-x86_64.so.1 || musl-gcc
        CC=musl-gcc library root/vendor/libvendor.so ''
        CC=musl-gcc program root/opt/app 'int main(void) {}' root/vendor/libvendor.so"#,
    );
    sandbox.check("--root root /opt/app").exits(1).prints("needs libvendor.so");
    sandbox.ok("write root/etc/ld-musl-x86_64.path /lib /vendor; abilint --root root /opt/app");
    sandbox.ok("library root/vendor/libvendor.so 'int __printf_chk(int, char *, ...); void f(void) { __printf_chk(1, \
             0); }'");
    assert_eq!(sandbox.check("--root root /opt/app").exits(1).findings()[0]["rule"], "wrong-platform");
}

/// A Python prefix for AArch64, made of empty stand-ins. `arm FILE ASSEMBLY [FLAG...]` links one.
const AARCH64: &str = r#"
    arm() {
      mkdir -p "$(dirname "root$1")"
      aarch64-linux-gnu-as -o part.o <<<"$2"
      aarch64-linux-gnu-ld -z noexecstack -o "root$1" part.o "${@:3}"
    }
    define() { echo ".globl $1; .type $1, %function; $1: ret;"; }
    arm /lib/ld-linux-aarch64.so.1 '.section .rodata; .byte 0; .asciz "/lib/", "/usr/lib/", "", "release version 2.36."' \
      -shared -soname ld-linux-aarch64.so.1
    arm /usr/bin/python3.12 "$(define _start) $(define PyModuleDef_Init)" -pie -E --dynamic-linker /lib/ld-linux-aarch64.so.1
    write root/usr/lib/python3.12/os.py
    site=/usr/lib/python3.12/site-packages
    arm /usr/lib/libcodec.so.1 "$(define decode)" -shared -soname libcodec.so.1
    arm $site/codec.cpython-312-aarch64-linux-gnu.so "$(define PyInit_codec) bl PyModuleDef_Init; bl decode" \
      -shared root/usr/lib/libcodec.so.1
    SITE=root$site TAG=cp312-cp312-linux_aarch64 record codec 1.0 codec.cpython-312-aarch64-linux-gnu.so
    arm /older/libcodec.so.1 "$(define encode)" -shared -soname libcodec.so.1"#;

#[test]
fn an_aarch64_root_is_checked_from_this_host() {
    let sandbox = Sandbox::with(AARCH64);
    assert_eq!(sandbox.check("--root root /usr").exits(0).finds(&[]).json()["summary"]["unchecked"], 0);
    let ran = sandbox.check("--root root /usr --library-path /older").finds(&["error undefined-symbol codec"]);
    assert_eq!(strings(&ran.findings()[0]["symbols"]), ["decode"]);
}

#[test]
fn an_extension_for_this_host_is_foreign_among_an_aarch64_systems_own_packages() {
    let sandbox = Sandbox::with(&format!("{AARCH64}; SITE=root$site package intel ''"));
    sandbox.check("--root root /usr").exits(1).finds(&["error wrong-platform intel"]).prints("x86_64");
}

#[test]
fn wheels_and_scripts_are_reached_through_the_root_under_every_spelling() {
    let sandbox = Sandbox::with(&format!(
        r#"{AARCH64}; mv root$site/codec* .; mkdir root/opt; ln -s "$PWD/shared" root/opt/link
        for place in "root$PWD/shared:inside" shared:outside; do
          name=${{place#*:}} place=${{place%:*}}
          write $place/run.py "import $name"
          write $name/$name-1.0.dist-info/METADATA "Name: $name" 'Version: 1.0'
          cp codec.*.so $name
          wheel $name $place/$name-1.0-py3-none-any.whl
        done"#
    ));
    for folder in ["root$PWD/shared", "root/opt/link", "/opt/link"] {
        sandbox.check(&format!("--root root /usr --script {folder}/run.py")).prints("inside").omits("outside");
        let ran = sandbox.check(&format!("--root root --python /usr --library-path /older {folder}"));
        ran.prints("(inside 1.0)").omits("outside");
    }
}

#[test]
fn the_commands_of_fixes_act_inside_the_root() {
    let sandbox = Sandbox::with(&format!(
        "{AARCH64}; write root$site/codec-1.0.dist-info/INSTALLER pip; write root/etc/os-release ID=debian
        patchelf --add-needed libgomp.so.1 root$site/codec.*.so"
    ));
    let chroot = format!("chroot {} ", sandbox.path("root"));
    sandbox
        .run("abilint --root root /usr")
        .exits(1)
        .prints(&format!("{chroot}sh -c 'apt-get update && apt-get install -y --no-install-recommends libgomp1'"));
    sandbox.ok("truncate -s 100 root/usr/lib/python3.12/site-packages/codec.*.so");
    sandbox.run("abilint --root root /usr").exits(1).prints(&format!("{chroot}pip --python /usr/bin/python3.12"));
}

#[test]
fn a_library_that_only_some_cpus_find_is_an_assumption_and_yields_to_a_plain_one() {
    let sandbox = Sandbox::with(
        "glibc_root 2.36; library libsdk.so.1 ''; write root/etc/ld.so.conf /cached
        program root/app 'int main(void) {}' libsdk.so.1 $RUNPATH/searched",
    );
    for tuned in ["searched/glibc-hwcaps/x86-64-v2", "cached/glibc-hwcaps/x86-64-v3", "searched/haswell"] {
        sandbox
            .ok(&format!("rm -rf root/{{searched,cached}}; install -Dt root/{tuned} libsdk.so.1; ldconfig -Xr root"));
        let report = sandbox.check("--root root /app").finds(&[]).json();
        assert_eq!(report["assumptions"][0]["path"], format!("/{tuned}/libsdk.so.1"));
        sandbox.ok(&format!("cp libsdk.so.1 root/{}; ldconfig -Xr root", tuned.split('/').next().unwrap()));
        assert_eq!(sandbox.check("--root root /app").finds(&[]).json()["summary"]["assumptions"], 0);
    }
}

/// Until 2.36, ldconfig sets this bit for a folder named x86_64. It is set here, since a later ldconfig does not.
#[test]
fn a_cache_entry_with_the_legacy_bit_of_x86_64_counts_until_glibc_2_36() {
    let sandbox = Sandbox::with(
        r#"glibc_root 2.36; library root/sdk/libsdk.so.1 ''; program root/app 'int main(void) {}' root/sdk/libsdk.so.1
        write root/etc/ld.so.conf /sdk; ldconfig -Xr root -c new; poke root/etc/ld.so.cache 64 '\x02'
        ldconfig -pC root/etc/ld.so.cache | grep 'libsdk.*hwcap'"#,
    );
    assert_eq!(sandbox.check("--root root /app").finds(&[]).json()["summary"]["assumptions"], 0);
    sandbox.ok("LC_ALL=C sed -i 's/release version 2.36/release version 2.37/' root/lib/*/ld-linux-*");
    sandbox.check("--root root /app").finds(&["error missing-library"]);
}
