//! `abilint fix`, with the real pip and a folder of wheels as its index.

use crate::sandbox::Sandbox;

/// `offer NAME VERSION SOURCE` adds a wheel to the index. Importing it leaves the file `imported`. `$BROKEN` is a source
/// that does not load. pip is only unpacked, since installing it is slow.
const INDEX: &str = r#"
    BROKEN='int PyGone(void); int use(void) { return PyGone(); }'
    offer() (
        SITE=tree/$1-$2
        INIT="open('$PWD/imported', 'w'); ${INIT-from . import _core}" VERSION=$2 package "$1" "$3"
        wheel "$SITE" "wheels/$1-$2-cp38-abi3-linux_x86_64.whl"
    )
    venv
    env/bin/python -c 'import ensurepip, glob, os, site
folders = [os.path.dirname(ensurepip.__file__) + "/_bundled", "/usr/share/python-wheels"]
wheel = [path for folder in folders for path in glob.glob(folder + "/pip-*.whl")][0]
__import__("zipfile").ZipFile(wheel).extractall(site.getsitepackages()[0])'
    write env/pip.conf '[global]' 'no-index = true' "find-links = $PWD/wheels" 'disable-pip-version-check = true'
    install() { env/bin/python -m pip install -q --no-deps --no-compile "$@"; }
"#;

fn with_index(script: &str) -> Sandbox {
    Sandbox::with(&format!("{INDEX}\n{script}"))
}

#[track_caller]
fn installed(sandbox: &Sandbox) -> String {
    sandbox.ok("cd $SITE; ls -d *.dist-info | grep -v ^pip- | sed s/.dist-info// | xargs").stdout.trim().to_owned()
}

fn undo_command(output: &str) -> &str {
    output.split_once("To undo the change:\n").expect("there is a command that undoes it").1
}

#[test]
fn the_nearest_release_that_works_is_installed_and_none_is_imported() {
    let sandbox = with_index(
        r#"for release in 1.0 1.1 2.0; do offer kit $release "$BROKEN"; done
        offer kit 1.2 ''; offer kit 1.3 ''; install kit==1.0"#,
    );
    let planned = sandbox.run("abilint fix env --dry-run").exits(1).prints("kit 1.0 -> 1.2");
    planned.prints("Tried 2 candidates").complains("kit 1.1: the error stays");
    sandbox.run("abilint fix env").exits(1).complains("only --yes applies the plan");
    assert_eq!(installed(&sandbox), "kit-1.0");

    let fixed = sandbox.ok("abilint fix env --yes").prints("No conflicts");
    sandbox
        .ok("test ! -e imported; test -z \"$(ls $TMPDIR | grep -e abilint -e pip)\"; env/bin/python -c 'import kit'");
    sandbox.ok("abilint fix env").prints("nothing to fix");
    sandbox.ok(undo_command(&fixed.stdout));
    assert_eq!(installed(&sandbox), "kit-1.0");
}

#[test]
fn it_asks_on_a_terminal() {
    let sandbox = with_index(r#"offer kit 1.0 "$BROKEN"; offer kit 1.1 ''; install kit==1.0"#);
    let on_terminal = "python3 -c 'import pty; pty.spawn([\"abilint\", \"fix\", \"env\"])'";
    sandbox.ok(&format!("echo n | {on_terminal}")).prints("Apply it? [y/N]").prints("Nothing was changed");
    sandbox.ok(&format!("echo y | {on_terminal}"));
    assert_eq!(installed(&sandbox), "kit-1.1");
}

#[test]
fn a_release_is_passed_over_if_it_is_forbidden_or_cannot_be_imported() {
    let sandbox = with_index(
        r#"offer kit 0.9 ''; offer kit 1.0 "$BROKEN"; offer kit 2.0 ''
        INIT='import not_installed' offer kit 1.1 ''
        REQUIRES='kit<2' offer app 1.0 ''; install kit==1.0 app"#,
    );
    let ran = sandbox.run("abilint fix env --dry-run").prints("kit 1.0 -> 0.9").omits("kit 2.0");
    ran.complains("kit 1.1: `import kit` would fail");
}

#[test]
fn what_a_release_requires_comes_with_it_and_is_undone_with_it() {
    let sandbox = with_index(
        r#"offer kit 1.0 "$BROKEN"; REQUIRES='base>=2 helper[more]' offer kit 1.1 ''
        for release in 1.0 2.0 3.0; do offer base $release ''; done
        REQUIRES='addon;extra=="more"' offer helper 1.0 ''; offer addon 1.0 ''; install kit==1.0 base==1.0"#,
    );
    let fixed = sandbox.ok("abilint fix env --yes");
    assert_eq!(installed(&sandbox), "addon-1.0 base-2.0 helper-1.0 kit-1.1");
    sandbox.ok(undo_command(&fixed.stdout));
    assert_eq!(installed(&sandbox), "base-1.0 kit-1.0");
}

#[test]
fn a_damaged_file_is_cured_by_the_same_release() {
    let sandbox = with_index("offer kit 1.0 ''; offer kit 1.1 ''; install kit==1.0; truncate -s 99 $SITE/kit/_core*");
    sandbox.ok("abilint fix env --yes; env/bin/python -c 'import kit'").prints("kit 1.0, installed again");
}

#[test]
fn a_package_from_a_file_and_a_system_library_are_left_alone() {
    let sandbox =
        with_index(r#"offer kit 1.0 "$BROKEN"; offer kit 1.1 ''; install wheels/kit-1.0*; broken codes libzbar.so.0"#);
    let ran =
        sandbox.run("abilint fix env --yes").exits(1).prints("kit is left alone: it was not installed from an index");
    ran.prints("apt-get install -y --no-install-recommends libzbar0").prints("nothing that abilint can change");
    assert_eq!(installed(&sandbox), "codes-1.0 kit-1.0");
}

#[test]
fn the_limit_on_downloads_is_said_and_other_systems_are_refused() {
    let sandbox = with_index(r#"offer kit 1.0 "$BROKEN"; offer kit 1.1 ''; install kit==1.0"#);
    sandbox.run("abilint fix env --yes --max-download 0").exits(1).prints("stopped at the limit of --max-download");
    sandbox.refuses("fix env --on debian:12", "changes an environment of this machine");
}

#[test]
fn an_interruption_removes_the_downloads_and_changes_nothing() {
    let sandbox = with_index(
        r#"offer kit 1.0 "$BROKEN"; offer kit 1.1 ''; install kit==1.0
        write $SITE/pip/__main__.py 'import os, time' 'os.kill(os.getppid(), 15)' 'time.sleep(200)'"#,
    );
    sandbox.refuses("fix env --yes", "interrupted; nothing was changed");
    sandbox.ok("test -z \"$(ls $TMPDIR | grep abilint)\"");
    assert_eq!(installed(&sandbox), "kit-1.0");
}

#[test]
fn a_preload_is_made_to_last_in_the_notebooks_kernelspec() {
    let sandbox = with_index(
        r#"clashing; mkdir wheels; spec=env/share/jupyter/kernels/lab/kernel.json
        write $spec '{"argv": ["python", "-m", "ipykernel_launcher"], "display_name": "Lab"}'; cp $spec original.json
        write book.ipynb '{"metadata": {"kernelspec": {"name": "lab"}}, "nbformat": 4,' \
          '"cells": [{"cell_type": "code", "source": "import early, late"}]}'"#,
    );
    let fixed = sandbox.ok("abilint fix env --script book.ipynb --yes").prints("LD_PRELOAD=");
    sandbox.ok(r#"python3 -c 'import json, subprocess
spec = json.load(open("env/share/jupyter/kernels/lab/kernel.json"))
assert spec["display_name"] == "Lab"
subprocess.run(["env/bin/python", "-c", "import early, late"], env=spec["env"], check=True)'"#);
    sandbox.ok(undo_command(&fixed.stdout));
    sandbox.ok("cmp original.json env/share/jupyter/kernels/lab/kernel.json");
}
