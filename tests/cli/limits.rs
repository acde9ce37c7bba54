//! Input that is small or under a stated limit, and that could cost far more than its size.

use crate::sandbox::Sandbox;

const BROKEN: &str = "venv; broken codec libcodec.so.1";

#[test]
fn a_symbol_that_doubles_with_each_level_is_reported_mangled() {
    let sandbox = Sandbox::with(
        r#"venv; symbol=_Z1f1PIiiE
        for n in {0..9} {A..X}; do symbol+=S_IS${n}_S${n}_E; done
        package kit "int $symbol(void); int use(void) { return $symbol(); }""#,
    );
    let ran = sandbox.run("ulimit -d 600000 -t 30; abilint env --format json");
    ran.finds(&["error undefined-symbol kit"]).prints("needs `_Z1f1PIiiE");
}

#[test]
fn the_outputs_of_a_notebook_cost_no_more_than_their_size() {
    let sandbox = Sandbox::with(&format!("{BROKEN}; write $SITE/zmq.py"));
    let outputs = format!(r#"[{{"data": {{"z": [{}NaN, -Infinity]}}}}]"#, "0,".repeat(4_000_000));
    let cell = format!(r#"{{"cell_type": "code", "outputs": {outputs}, "source": ["import codec"]}}"#);
    sandbox.write("plot.ipynb", format!(r#"{{"cells": [{cell}]}}"#));
    let ran = sandbox.run("ulimit -d 200000; abilint env --script plot.ipynb --format json");
    ran.finds(&["error missing-library codec"]);
}

#[test]
fn a_place_far_into_a_line_is_shown_with_its_surroundings_only() {
    let sandbox = Sandbox::with("venv");
    sandbox.write("abilint.toml", format!("import = [{}3]", r#""abc", "#.repeat(10_000)));
    let ran = sandbox.refuses("env", "abilint.toml:1:70011").complains(r#""abc", 3]"#);
    assert!(ran.stderr.len() < 2000, "{ran}");
}

#[test]
fn a_configuration_past_its_limit_is_refused() {
    let sandbox = Sandbox::with("venv; truncate -s 5M abilint.toml");
    sandbox.refuses("env", "abilint.toml: larger than the limit of 4 MiB");
}

#[test]
fn a_wheel_with_very_deep_members_is_refused() {
    let sandbox = Sandbox::with(
        r#"venv; python3 -c 'import zipfile
with zipfile.ZipFile("kit-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("kit-1.0.dist-info/METADATA", "Name: kit\nVersion: 1.0\n")
    wheel.writestr("a/" * 32000 + "x.py", "")'"#,
    );
    let ran = sandbox.run("ulimit -d 300000 -t 30; abilint env --with kit-1.0-py3-none-any.whl");
    ran.exits(2).complains("past the limit of 4096 bytes or 64 folders");
}

#[test]
fn more_wheels_than_descriptors_are_all_checked() {
    let sandbox = Sandbox::with(
        r#"venv; mkdir wheels; python3 -c 'import zipfile
for n in range(100):
    with zipfile.ZipFile(f"wheels/p{n}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"p{n}-1.0.dist-info/METADATA", f"Name: p{n}\nVersion: 1.0\n")'"#,
    );
    let ran = sandbox.run("ulimit -n 32; RAYON_NUM_THREADS=2 abilint env --with wheels --fail-on-unchecked");
    ran.exits(0).prints("with 100 wheels");
}

#[test]
fn copies_that_code_has_dropped_are_freed_and_one_that_it_holds_is_kept() {
    let sandbox = Sandbox::with(
        r#"venv; broken kit libgone.so.1
        { echo 'held = ["_core"] + ["x"] * 3000; names = ["x"] * 3000; table = dict.fromkeys(range(2000))'
          seq 15000 | sed 's/.*/names = names + ["&"]/'; seq 300 | sed 's/.*/table = {**table, "&": 1}/'
          echo '__import__("kit." + held[0])'; } >$SITE/kit/__init__.py"#,
    );
    sandbox.run("ulimit -d 900000; abilint env --format json").finds(&["error missing-library kit"]);
}

#[test]
fn past_the_bound_on_starred_names_a_module_still_has_those_that_it_uses() {
    let sandbox = Sandbox::with(
        r#"venv; broken kit libgone.so.1; cd $SITE/kit; echo 'from .names import *' >__init__.py
        { seq 3000 | sed 's/.*/name& = 1/'; echo 'def load(): from . import _core'; } >names.py
        for n in $(seq 200); do echo 'from . import *' >m$n.py; echo "from . import m$n" >>__init__.py; done
        echo 'load()' >>m200.py"#,
    );
    sandbox.check("env").finds(&["error missing-library kit"]);
}

#[test]
fn a_cell_on_which_the_parser_panics_prints_nothing_raw() {
    let sandbox = Sandbox::with(r#"venv; write a.ipynb '{"cells": [{"cell_type": "code", "source": "{)\n,"}]}'"#);
    sandbox.run("abilint env --script a.ipynb -v").prints("not valid Python").omits("panicked");
}
