//! The way in which an image starts: its command, its user, and NVIDIA's container toolkit.

use crate::sandbox::Sandbox;

const MISSING: [&str; 1] = ["error missing-library codec"];
const DENIED: [&str; 1] = ["error permission-denied codec"];
const GPU: &str = "--cuda-driver 550.144.03 --gpu A100";

/// `start TAG WORD...` sets an image's command, and `as TAG USER` its user.
const WORDS: &str = r#"start() { local word words=(); for word in "${@:2}"; do words+=("--config.cmd=$word"); done; umoci config --image "layout:$1" "${words[@]}"; }
as() { umoci config --image "layout:$1" --config.user "$2"; }
"#;

fn with(script: &str) -> Sandbox {
    Sandbox::with(&format!("{WORDS} python_root; broken codec libcodec.so.1\n{script}"))
}

#[test]
fn the_entrypoint_sets_variables_for_the_command() {
    let sandbox = with(
        r#"install -D absent/libcodec.so.1 root/opt/vendor/libcodec.so.1
        write root/entry.sh '#!/bin/sh' 'set -e' 'export LD_LIBRARY_PATH=/opt/vendor:$LD_LIBRARY_PATH' 'exec "$@"'
        image unusable; start unusable /entry.sh python; chmod +x root/entry.sh
        image plain; image entry; start entry /entry.sh python -m codec
        image inline; start inline /bin/sh -c 'cd /opt && LD_LIBRARY_PATH=vendor python -m codec'"#,
    );
    sandbox.check("layout:plain").finds(&MISSING);
    sandbox.ok("abilint layout:entry").prints("with settings from the image and /entry.sh");
    sandbox.ok("abilint layout:inline");
    sandbox.refuses("layout:unusable", "the mode of /entry.sh does not let it be executed");
}

#[test]
fn an_unknown_library_path_excuses_only_a_library_that_the_image_has() {
    let sandbox = with(
        r#"write root/app/.env LD_LIBRARY_PATH=/opt/vendor; write root/other.sh 'FROM_LD_LIBRARY_PATH=1'
        write root/entry.sh 'export $(xargs </app/.env)' 'exec "$@"'; write root/plain.sh 'export $(xargs </other.sh)' 'exec "$@"'
        image without; install -D absent/libcodec.so.1 root/opt/vendor/libcodec.so.1; image with; image plain
        for tag in with without; do start $tag sh /entry.sh python; done; start plain sh /plain.sh python"#,
    );
    sandbox.check("layout:without").finds(&MISSING);
    sandbox.check("layout:with").finds(&["warning missing-library codec"]).prints(r#""unchecked": 1"#);
    sandbox.check("layout:plain").finds(&MISSING).prints(r#""unchecked": 0"#);
}

#[test]
fn the_command_chooses_the_environment() {
    let sandbox = with(
        "write root/opt/venv/bin/serve '#!/opt/venv/bin/python'; chmod +x root/opt/venv/bin/serve; root_venv /lost; ln -sf /build/python root/lost/bin/python
        for tag in direct script lost; do image $tag PATH=/usr/local/bin; done
        start direct /opt/venv/bin/python; start script /opt/venv/bin/serve; start lost /lost/bin/python",
    );
    sandbox.check("layout:direct --import codec").finds(&MISSING);
    sandbox.check("layout:script --import codec").finds(&MISSING);
    sandbox.refuses("layout:lost", "it cannot start: /lost/bin/python leads to no file");
}

#[test]
fn an_application_that_was_built_in_place_is_judged() {
    let sandbox = Sandbox::with(&format!(
        "{WORDS} python_root; SITE=root/app broken codec libcodec.so.1; rm -r root/app/*.dist-info; write root/app/main.py
        write root/opt/venv/bin/serve '#!/opt/venv/bin/python'; chmod +x root/opt/venv/bin/serve
        for tag in module script server isolated; do image $tag; umoci config --image layout:$tag --config.workingdir /app; done
        start module python -um codec; start script python -X dev /app/main.py; start server serve codec:app
        start isolated python -I -m codec"
    ));
    for tag in ["module", "script", "server"] {
        sandbox.run(&format!("abilint layout:{tag}")).exits(1).prints("libcodec.so.1");
    }
    sandbox.ok("abilint layout:isolated");
}

#[test]
fn the_user_meets_each_owner_and_mode() {
    let sandbox = with(
        "install -D absent/libcodec.so.1 root/opt/vendor/libcodec.so.1; write root/etc/group staff:x:50:app
        write root/etc/passwd root:x:0:0::/root:/bin/sh app:x:4711:4711::/home/app:/bin/sh
        image base LD_LIBRARY_PATH=/opt/vendor",
    );
    let library = "opt/vendor/libcodec.so.1";
    let package = "opt/venv/lib/python3.11/site-packages/codec";
    let cases = [
        (library, "0:0", "600", "0", &[][..]),
        (library, "0:0", "600", "app", &DENIED),
        (library, "4711:0", "600", "app", &[]),
        (library, "4711:0", "044", "app", &DENIED),
        (library, "0:50", "640", "app", &[]),
        (library, "0:50", "640", "1000", &DENIED),
        (library, "0:50", "640", "1000:staff", &[]),
        ("opt/vendor", "0:0", "711", "app", &[]),
        ("opt/vendor", "0:0", "744", "app", &DENIED),
        (package, "0:0", "700", "app", &DENIED),
        (&format!("{package}/__init__.py"), "0:0", "600", "app", &DENIED),
    ];
    for (path, owner, mode, user, expected) in cases {
        let (owner, group) = owner.split_once(':').unwrap();
        sandbox.ok(&format!(
            "{WORDS} tar -C root --no-recursion --owner :{owner} --group :{group} --mode {mode} -cf made {path}
            umoci tag --image layout:base next; layer next chmod made; as next {user}"
        ));
        sandbox.check("layout:next").finds(expected);
    }
    sandbox.ok(&format!("{WORDS} as base nobody"));
    sandbox.refuses("layout:base", "its user nobody is not in /etc/passwd");
}

#[test]
fn an_interpreter_that_the_user_cannot_reach_does_not_pass() {
    let sandbox =
        Sandbox::with(&format!("{WORDS} python_root; chmod 700 root/usr/local; image root; image user; as user 4711"));
    sandbox.ok("abilint layout:root");
    sandbox.refuses("layout:user", "the image's user 4711 may not enter /usr/local");
    sandbox.refuses("--root layout:user /opt/venv", "the image's user 4711 may not enter /usr/local");
}

#[test]
fn a_container_with_a_gpu_starts_with_a_new_cache() {
    let sandbox = with(
        "install -D absent/libcodec.so.1 root/opt/vendor/libcodec.so.1.2; write root/etc/ld.so.conf 'include ld.so.conf.d/*.conf'
        write root/etc/ld.so.conf.d/vendor.conf '/opt/vendor # a comment'; image app",
    );
    sandbox.check("layout:app").finds(&MISSING);
    sandbox.check(&format!("layout:app {GPU}")).finds(&[]);
}

#[test]
fn a_library_of_the_driver_needs_its_capability() {
    let sandbox = Sandbox::with(
        "python_root; broken decoder libnvcuvid.so.1; image unset
        image video NVIDIA_DRIVER_CAPABILITIES=compute,video; image all NVIDIA_DRIVER_CAPABILITIES=all",
    );
    sandbox.check(&format!("layout:unset {GPU}")).finds(&["warning cuda-container-settings decoder"]);
    for arguments in ["layout:unset", &format!("layout:video {GPU}"), &format!("layout:all {GPU}")] {
        sandbox.check(arguments).finds(&[]);
    }
}

#[test]
fn a_requirement_is_reported_only_if_it_surely_fails() {
    let sandbox = Sandbox::with(
        "python_root; required='NVIDIA_REQUIRE_CUDA=cuda>=12.8 brand=tesla,driver>=535,driver<536'
        image app \"$required\"; image free \"$required\" NVIDIA_DISABLE_REQUIRE=1; image legacy CUDA_VERSION=12.8.1",
    );
    let cases = [
        ("app --cuda-driver 570.26", false),
        ("app --cuda-driver 999", false),
        ("app --cuda-driver 535.104.05", false),
        ("app --cuda-driver 535.104.05 --gpu A100", false),
        ("app --cuda-driver 535.104.05 --gpu 'RTX 4090'", true),
        ("app --cuda-driver 565.57.01 --gpu A100", true),
        ("app --gpu 'RTX 4090'", false),
        ("free --cuda-driver 565.57.01", false),
        ("legacy --cuda-driver 565.57.01", true),
    ];
    for (arguments, fails) in cases {
        sandbox.run(&format!("abilint layout:{arguments} --fail-on warning")).exits(fails.into());
    }
}

#[test]
fn cuda_compat_serves_only_the_branches_that_it_lists() {
    let sandbox = Sandbox::with(
        r#"python_root; compat=root/usr/local/cuda/compat
        library $compat/libcuda.so.590.44.01 '__attribute__((section(".note.cuda.fwd_compatibility"), aligned(4), used))
          static const char note[] = "\0\0\0\0\30\0\0\0\0\0\0\0{\"driver\":[535,550,590]}";'
        ln -s libcuda.so.590.44.01 $compat/libcuda.so.1
        library $SITE/kit/libcudart.so.13 'int cudaRuntimeGetVersion(int *version) { *version = 13010; return 0; }' -O2
        package kit '' $SITE/kit/libcudart.so.13 "$BESIDE"; image app"#,
    );
    sandbox.check(&format!("layout:app {GPU}")).finds(&[]);
    sandbox.check("layout:app --cuda-driver 560.35.03 --gpu A100").finds(&["error cuda-driver-too-old kit"]);
}
