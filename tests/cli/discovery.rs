//! The environments in a root or a folder, and the files that are no target.

use crate::sandbox::{Sandbox, list, text};

fn environments(report: &serde_json::Value) -> Vec<&str> {
    list(&report["targets"]).iter().map(|target| target["environment"].as_str().unwrap_or("none")).collect()
}

#[test]
fn every_environment_of_a_root_is_judged_once_and_named() {
    let sandbox = Sandbox::with(
        "python_root; root_venv /srv/api/.venv; broken codec libcodec.so.1; write root/srv/api/.venv/CACHEDIR.TAG
        ln -s usr/local/bin root/bin; ln -s ../srv/api root/opt/api
        mkdir -p root/opt/tools/bin; ln -s /usr/local/bin/python3 root/opt/tools/bin",
    );
    let report = sandbox.check("--root root").exits(1).finds(&["error missing-library codec"]).json();
    assert_eq!(environments(&report), ["/usr/local", "/srv/api/.venv", "/opt/venv"]);
    assert_eq!(report["findings"][0]["environment"], "/srv/api/.venv");
    assert_eq!(report["summary"]["unchecked"], 0);
    let ran = sandbox.run("abilint root").prints("root (Python 3.11 in /opt/venv): No conflicts\n");
    ran.prints("root (Python 3.11 in /srv/api/.venv): 1 error\n").prints("1 error in 3 targets");
    sandbox.ok("abilint --root root /opt/venv; abilint root --python /opt/venv");
}

#[test]
fn caches_are_passed_over_and_what_cannot_be_judged_is_unchecked() {
    let sandbox = Sandbox::with(
        "python_root
        root_venv /root/.cache/uv/environments/1; broken cached libcached.so; write root/root/.cache/uv/CACHEDIR.TAG
        SITE=root/opt/conda/pkgs/kit-1/site-packages broken kit libkit.so; write root/opt/conda/pkgs/kit-1/info/index.json
        SITE=root/var/task broken task libtask.so
        root_venv /app/.venv; broken copied libcopied.so; ln -sf /home/dev/python root/app/.venv/bin/python",
    );
    let report = sandbox.check("root").exits(0).finds(&[]).json();
    let unchecked: Vec<&str> = list(&report["unchecked"]).iter().map(|gap| text(&gap["path"])).collect();
    assert_eq!(unchecked, ["/app/.venv", "/var/task"]);
    sandbox.check("root --fail-on-unchecked").exits(1);
    // The shell would pass over this one in silence, and start another Python.
    sandbox.ok("image app PATH=/app/.venv/bin:/usr/local/bin");
    sandbox.refuses("layout", "/app/.venv/bin/python does not exist").prints("Python 3.11 in /usr/local");
}

#[test]
fn a_root_without_python_is_no_pass() {
    let sandbox = Sandbox::with("glibc_root; mkdir root/usr; program root/app 'int main(void) {}'; image app");
    sandbox.refuses("layout", "it holds no Python; name a program or a folder in it with: abilint --root layout PATH");
    sandbox.ok("abilint --root layout /app");
}

#[test]
fn a_folder_gives_its_environments_and_its_other_files() {
    let sandbox = Sandbox::with(
        "mkdir -p services/{api,worker}; (cd services/api; venv; package sound '')
        (cd services/worker; venv; broken codec libcodec.so.1; rm -r absent)",
    );
    let (api, worker) = (sandbox.path("services/api/env"), sandbox.path("services/worker/env"));
    let report = sandbox.check("services").exits(1).finds(&["error missing-library codec"]).json();
    assert_eq!(environments(&report), [&api, &worker]);
    sandbox.refuses("services --import codec", "it holds several environments; name one of");
    sandbox.check("services/worker --import codec").finds(&["error missing-library codec"]);
    sandbox.ok("library services/lib/libvendor.so ''");
    assert_eq!(environments(&sandbox.check("services").exits(1).json()), [&api, &worker, "none"]);
}

#[test]
fn a_list_a_script_or_a_log_gets_the_command_to_use() {
    let sandbox = Sandbox::with(
        "write requirements.txt numpy; write pins.txt '# pinned' 'torch[extra] >=2' '-r base.txt'; write api/uv.lock 'version = 1'
        write pylock.toml 'lock-version = \"1.0\"'; write 'my train.py' 'import torch'; write run '#!/usr/bin/env python3'
        write crash.txt 'ImportError: libGL.so.1: cannot open'; write output 'Traceback (most recent call last):'; write notes text
        write api/.python-version 3.13.1; write pixi.lock 'version: 6'; write environment.yml dependencies: '  - numpy'",
    );
    for (target, advice) in [
        ("requirements.txt", "--target abilint-packages -r requirements.txt && abilint abilint-packages"),
        ("api/uv.lock --on debian:12", "--python-version 3.13 --python-platform x86_64-manylinux_2_36 -r"),
        (
            "pixi.lock --on debian:12",
            "pixi install --frozen --manifest-path . && abilint ./.pixi/envs/default --on debian:12",
        ),
        ("environment.yml", "--file environment.yml && abilint abilint-packages"),
        ("pins.txt", "-r pins.txt"),
        ("api/uv.lock", "uv export --quiet --project api --frozen"),
        ("pylock.toml", "-r pylock.toml"),
        ("'my train.py'", "abilint --script 'my train.py'"),
        ("run", "abilint --script run"),
        ("crash.txt", "abilint --log crash.txt"),
        ("output", "abilint --log output"),
        ("notes", "text, not an ELF file"),
    ] {
        sandbox.refuses(target, advice);
    }
}
