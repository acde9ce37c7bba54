//! The evaluation of a large package is shared by those that import it. That must never show in a verdict.

use crate::sandbox::Sandbox;

/// `base`, which opens an absent library if the variable `PLUG_IN` is set. Its extension needs one that only a preload brings.
const BASE: &str = r#"venv; broken base libgone.so.1
    write $SITE/base/__init__.py 'import ctypes, os' 'if os.environ.get("PLUG_IN"): ctypes.CDLL("libplug.so.1")' \
      'try: from . import _core' 'except ImportError: _core = None'
    record base 1.0 base
    user() { write $SITE/$1/__init__.py "${@:2}"; record $1 1.0 $1; }
    user first 'import base'"#;

#[test]
fn a_variable_that_an_importer_sets_is_seen_by_the_shared_package() {
    let sandbox = Sandbox::with(&format!(
        r#"{BASE}; user second 'import os' 'os.environ["PLUG_IN"] = "1"' 'import base'; user third 'import base'"#
    ));
    sandbox.ok("env/bin/python -c 'import first, third'");
    sandbox.run("env/bin/python -c 'import second'").exits(1).complains("libplug.so.1");
    sandbox.check("env").exits(1).prints("libplug.so.1").prints("import second").omits("import third");
}

#[test]
fn a_preload_of_an_importer_changes_what_the_shared_package_defines() {
    let sandbox = Sandbox::with(&format!(
        r#"{BASE}; user second 'import ctypes' "ctypes.CDLL('$PWD/absent/libgone.so.1')" 'import base' \
          'if base._core is None: ctypes.CDLL("libother.so.1")'"#
    ));
    sandbox.ok("env/bin/python -c 'import second'");
    sandbox.check("env").exits(0).omits("libother");
}
