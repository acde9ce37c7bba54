//! The ways in which a process starts on this machine: launchers, activation, kernels, scripts and running processes.

use crate::sandbox::Sandbox;

const STALE: [&str; 1] = ["error undefined-symbol kit"];
const MISSING: [&str; 1] = ["error missing-library codec"];

/// `kit` works, unless the older library in `old` is found first.
const KIT: &str = r#"venv
library old/libkit.so.1 'void first(void) {}'
library $SITE/kit/libkit.so.1 'void first(void) {} void second(void) {}'
package kit 'void second(void); void use(void) { second(); }' $SITE/kit/libkit.so.1 "$BESIDE"
"#;

/// kernel FOLDER NAME [LIBRARY_PATH] installs a kernelspec for `env`, and notebook NAME writes one that imports `kit`.
const JUPYTER: &str = r#"kernel() {
  write "$1/kernels/$2/kernel.json" "{\"argv\": [\"$PWD/env/bin/python\", \"-m\", \"ipykernel_launcher\"], \"env\": {\"LD_LIBRARY_PATH\": \"${3-}\"}}"
}
notebook() {
  write work.ipynb "{\"cells\": [{\"cell_type\": \"code\", \"source\": \"import kit\"}], \"metadata\": {\"kernelspec\": {\"name\": \"$1\"}}}"
}
"#;

/// A tree whose programs find their library only through a variable.
const TREE: &str = r#"library app/lib/libkit.so 'void kit(void) {}'
for name in serve helper; do program app/bin/$name.bin 'void kit(void); int main(void) { kit(); }' app/lib/libkit.so; done
launcher() { write "app/bin/$1" '#!/bin/sh' "${@:2}"; chmod +x "app/bin/$1"; }
"#;

#[test]
fn a_launcher_gives_its_program_the_variables_that_the_shell_would() {
    let sandbox = Sandbox::with(TREE);
    let launchers = [
        (
            r#"here=$(dirname "$(readlink -f "$0")"); export LD_LIBRARY_PATH="$here/../lib"; exec "$here/serve.bin" "$@""#,
            0,
        ),
        (r#"cd "$(dirname "$0")/.." && LD_LIBRARY_PATH=lib exec bin/serve.bin"#, 0),
        (r#"exec env LD_LIBRARY_PATH="${0%/*}/../lib" "${0%/*}/serve.bin""#, 0),
        (r#"export LD_LIBRARY_PATH="${0%/*}/../lib64"; exec "${0%/*}/serve.bin""#, 1),
        // It is assigned, and not exported.
        (r#"LD_LIBRARY_PATH="${0%/*}/../lib"; exec "${0%/*}/serve.bin""#, 1),
        (r#"[ -d /nowhere ] && export LD_LIBRARY_PATH="${0%/*}/../lib"; exec "${0%/*}/serve.bin""#, 1),
    ];
    for (text, status) in launchers {
        sandbox.write("text", text);
        sandbox.ok("write app/bin/serve '#!/bin/sh' \"$(cat text)\"; chmod +x app/bin/serve");
        assert_eq!(sandbox.run("app/bin/serve").status.min(1), status, "{text}");
        sandbox.run("abilint app/bin/serve").exits(status).prints("with settings from this shell and app/bin/serve");
        sandbox.run("abilint app").exits(status);
    }
}

#[test]
fn each_launcher_of_a_tree_starts_its_own_program() {
    let sandbox = Sandbox::with(&format!(
        r#"{TREE} launcher a-serve 'LD_LIBRARY_PATH="${{0%/*}}/../lib" exec "${{0%/*}}/serve.bin"'"#
    ));
    sandbox.ok("abilint app -v").prints("helper.bin: it is taken to be started with the variables of a-serve");
    sandbox.ok(
        r#"write app/bin/b-help '#!/bin/sh' 'LD_LIBRARY_PATH=/opt exec "${0%/*}/helper.bin"'; ! sh app/bin/b-help"#,
    );
    sandbox.run("abilint app").exits(1).prints("helper.bin").omits("serve.bin");
}

#[test]
fn a_library_path_that_is_computed_is_a_gap_and_raises_no_error() {
    let sandbox = Sandbox::with(&format!(
        r#"{TREE} launcher serve 'export LD_LIBRARY_PATH=$(find "$PWD/app" -name lib)' 'exec "${{0%/*}}/serve.bin"'
        app/bin/serve"#
    ));
    let report = sandbox.ok("abilint app/bin/serve -v");
    report.prints("warning[missing-library]").prints("what it does to LD_LIBRARY_PATH could not be worked out");
    sandbox.run("abilint app/bin/serve --library-path /nowhere").exits(1).omits("unchecked").prints("and the options");
}

#[test]
fn a_launcher_may_start_python_and_its_application() {
    let sandbox = Sandbox::with(&format!(
        r#"{KIT} write run.sh '#!/bin/bash' '. "$(dirname "$0")/env/bin/activate"' 'export LD_LIBRARY_PATH=$PWD/old' 'python -c "import kit"'
        ! bash run.sh"#
    ));
    let finding = sandbox.check("run.sh").finds(&STALE).findings().remove(0);
    sandbox.run(finding["reproduce"].as_str().unwrap()).exits(1).complains("undefined symbol: second");
    assert!(finding["fixes"][0]["text"].as_str().unwrap().contains("run.sh"), "{finding}");
    sandbox.check(".").finds(&STALE);
    sandbox.check("env").finds(&[]);
    sandbox.ok("write idle.sh '#!/bin/sh' 'echo hello'");
    sandbox.refuses("idle.sh", "it is a shell script, and it starts no dynamically linked program");
}

#[test]
fn a_conda_environment_is_judged_as_activated() {
    let sandbox = Sandbox::with(&format!("{KIT} write env/conda-meta/history"));
    sandbox.check("env").finds(&[]);
    sandbox.ok(r#"write env/etc/conda/activate.d/old.sh 'export LD_LIBRARY_PATH=$CONDA_PREFIX/../old'"#);
    sandbox.check("env").finds(&STALE);
    sandbox.check("env --library-path ''").finds(&[]);
    // A shell in which it is active has what the activation has left.
    sandbox.ok("CONDA_PREFIX=$PWD/env abilint");
    sandbox.ok(r#"rm -r env/etc; write env/conda-meta/state "{\"env_vars\": {\"LD_LIBRARY_PATH\": \"$PWD/old\"}}""#);
    sandbox.run("abilint env").exits(1).prints("this shell and its activation");
}

#[test]
fn an_environment_of_pixi_is_found_as_a_venv_is() {
    let sandbox = Sandbox::with(
        "venv; broken codec libcodec.so.1; rm -r absent; mkdir -p .pixi/envs env/conda-meta
        write env/CACHEDIR.TAG; mv env .pixi/envs/default",
    );
    sandbox.check("").finds(&MISSING);
    sandbox.check(".").finds(&MISSING);
}

#[test]
fn a_notebook_is_judged_in_its_kernel() {
    let sandbox =
        Sandbox::with(&format!("{KIT}{JUPYTER} kernel ~/.local/share/jupyter Lab '${{PWD}}/old'; notebook lab"));
    sandbox.check("--script work.ipynb").finds(&STALE);
    sandbox.run("abilint env --script work.ipynb").exits(1).prints("kernels/Lab/kernel.json");
    sandbox.check("env --script work.ipynb --library-path ''").finds(&[]);
    // The kernel of the environment's own server comes before the user's.
    sandbox.ok(&format!("{JUPYTER} kernel env/share/jupyter lab"));
    sandbox.check("env --script work.ipynb").finds(&[]);
    sandbox.ok(&format!("{JUPYTER} notebook other"));
    sandbox.ok("abilint env --script work.ipynb -v").prints("its kernel other is not found");
    sandbox.ok(&format!("{JUPYTER} notebook python3"));
    sandbox.ok("abilint env --script work.ipynb --fail-on-unchecked");
}

/// Runs a command while a Python that has run some code waits, with its number in `$pid`.
fn beside(variables: &str, code: &str, command: &str) -> String {
    format!(
        "rm -f ready; {variables} env/bin/python -c '{code}; open(\"ready\", \"w\"); import time; time.sleep(100)' >/dev/null &
        pid=$!; trap 'kill $pid' EXIT; until [[ -e ready ]]; do sleep 0.05; done; {command}"
    )
}

#[test]
fn a_running_process_gives_its_interpreter_and_variables_and_no_secret() {
    let sandbox = Sandbox::with(KIT);
    let command = "abilint --pid $pid --import kit -v; abilint --pid $pid --format json";
    sandbox.ok(&beside("KEY=secret", "pass", command)).prints("with settings from process ");
    for format in ["full", "json", "sarif"] {
        let command = format!("abilint --pid $pid --import kit -v --format {format}");
        let report = sandbox.run(&beside("KEY=secret LD_LIBRARY_PATH=old", "pass", &command));
        report.exits(1).prints("second").omits("secret");
    }
    sandbox.refuses("--pid 4194305", "no process 4194305 is running");
}

#[test]
fn what_a_running_process_has_loaded_stays_loaded() {
    let sandbox = Sandbox::with("venv; clashing");
    let check = "abilint --pid $pid --import late --format json";
    sandbox.ok(&beside("", "pass", check)).finds(&[]);
    let finding = sandbox.run(&beside("", "import early", check)).exits(1).findings().remove(0);
    assert_eq!(finding["rule"], "soname-clash");
    sandbox.run(finding["reproduce"].as_str().unwrap()).exits(1).complains("undefined symbol: second");
    sandbox.ok(&beside("", "import late", "abilint --pid $pid --import early"));
}

#[test]
fn a_running_program_is_the_host_of_a_plug_in() {
    let sandbox = Sandbox::with(
        "program server 'int pause(void); int creat(); void api(void) {} int main(void) { creat(\"ready\", 0600); pause(); }' -rdynamic
        library fits.so 'void api(void); void use(void) { api(); }'
        library misfit.so 'void other(void); void use(void) { other(); }' -Wl,-z,now",
    );
    let beside =
        "./server >/dev/null & pid=$!; trap 'kill $pid; rm ready' EXIT; until [[ -e ready ]]; do sleep 0.05; done";
    sandbox.ok(&format!("{beside}; abilint --pid $pid; abilint --pid $pid fits.so"));
    sandbox.run(&format!("{beside}; abilint --pid $pid misfit.so")).exits(1).prints("other");
}

#[test]
fn pythonhome_moves_the_standard_library_and_the_packages() {
    let sandbox = Sandbox::with(
        r#"standard=$("$PYTHON" -c 'import os; print(os.path.dirname(os.__file__))'); own=home/lib/python$PYTHON_VERSION
        mkdir -p $own/{site,dist}-packages; for entry in "$standard"/*; do [[ -e $own/${entry##*/} ]] || ln -s "$entry" $own; done
        SITE=$(PYTHONHOME=$PWD/home "$PYTHON" -c 'import site; print(site.getsitepackages()[-1])') broken codec libcodec.so.1"#,
    );
    sandbox.run("PYTHONHOME=$PWD/home $PYTHON -c 'import codec'").exits(1).complains("libcodec.so.1");
    sandbox.run("PYTHONHOME=$PWD/home abilint $PYTHON --import codec --format json").finds(&MISSING);
    sandbox.run("PYTHONHOME=$PWD/absent abilint $PYTHON").exits(2).complains("which is PYTHONHOME");
}

#[test]
fn a_script_inside_its_package_imports_that() {
    let sandbox = Sandbox::with(
        "venv; broken codec libcodec.so.1; write service/__init__.py; write service/codec.py
        write service/app.py 'import codec'",
    );
    for import in ["import service.app", "from . import app", "from .app import codec"] {
        sandbox
            .run(&format!("write service/__main__.py '{import}'; env/bin/python -m service"))
            .exits(1)
            .complains("libcodec");
        sandbox.check("env --script service/__main__.py").finds(&MISSING);
    }
}

#[test]
fn a_console_script_names_its_environment() {
    let sandbox = Sandbox::with(
        r##"venv; broken codec libcodec.so.1; write $SITE/tool.py 'def main():' '    import codec'
        write env/bin/tool "#!$PWD/env/bin/python" 'import sys' 'from tool import main' 'if __name__ == "__main__":' '    sys.exit(main())'"##,
    );
    sandbox.check("--script env/bin/tool").finds(&MISSING);
}

#[test]
fn behind_an_import_that_is_not_followed_errors_stay_as_warnings() {
    let sandbox = Sandbox::with(
        "venv; broken codec libcodec.so.1; write $SITE/frame.py 'import importlib' 'def start(name): importlib.import_module(name)'",
    );
    let scripts = ["import elsewhere", "import frame, sys; frame.start(sys.argv[1])", "import helper"];
    for script in scripts {
        sandbox.ok(&format!("write helper.py 'import elsewhere'; write run.py '{script}'"));
        let report = sandbox.ok("abilint env --script run.py --format concise");
        report.prints("warning[missing-library]").prints("1 unchecked");
    }
    sandbox.ok("write run.py 'import frame, json'; abilint env --script run.py --fail-on warning --fail-on-unchecked");
}

#[test]
fn django_imports_the_applications_that_its_settings_name() {
    let sandbox = Sandbox::with(
        r#"venv; broken codec libcodec.so.1; write $SITE/django/__init__.py; write $SITE/django/core/__init__.py
        write $SITE/django/core/management.py 'def execute_from_command_line(words): pass'
        write manage.py 'import os, sys' 'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")' \
          'from django.core.management import execute_from_command_line' 'execute_from_command_line(sys.argv)'
        write shop/__init__.py; write shop/urls.py; write orders/__init__.py; write orders/apps.py; write orders/models.py
        write shop/settings.py 'INSTALLED_APPS = ["orders.apps.OrdersConfig"]' 'ROOT_URLCONF = "shop.urls"'"#,
    );
    sandbox.ok("abilint env --script manage.py --fail-on warning --fail-on-unchecked");
    sandbox.ok("write shop/urls.py 'import codec'");
    sandbox.check("env --script manage.py").finds(&["warning missing-library codec"]);
    sandbox.ok("write orders/models.py 'import codec'");
    sandbox.check("env --script manage.py").finds(&MISSING);
}

#[test]
fn a_plug_in_for_windows_is_a_note_unless_something_opens_one() {
    let sandbox = Sandbox::with(
        r#"venv; library absent/libdisplay.so.1 ''; library $SITE/cv2/lib/libQt5Gui.so.5 ''
        library $SITE/cv2/plugins/platforms/libqxcb.so '' absent/libdisplay.so.1
        package cv2 '' $SITE/cv2/lib/* "$RUNPATH"'$ORIGIN/lib'; write show.py 'import cv2' 'cv2.imshow("a", 1)'"#,
    );
    sandbox.check("env").finds(&["note missing-library cv2"]);
    sandbox.check("env --script show.py").finds(&["warning missing-library cv2"]);
    sandbox.ok("write $SITE/PyQt5/__init__.py");
    sandbox.check("env").finds(&["warning missing-library cv2"]);
}
