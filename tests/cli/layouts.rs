//! Packages that are not plain folders in a site folder.

use crate::sandbox::{Sandbox, text};

#[test]
fn a_link_to_a_folder_is_followed_inside_a_package() {
    let sandbox = Sandbox::with(
        "venv; SITE=store broken native libgone.so.1
        write $SITE/kit/__init__.py 'from . import native'
        ln -s $PWD/store/native $SITE/kit/native; ln -s $PWD/$SITE/kit store/native/back; ln -s . store/native/loop",
    );
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").finds(&["error missing-library"]).prints("native/_core");
}

#[test]
fn a_source_folder_is_searched_for_namespace_packages_but_not_for_build_trees() {
    let sandbox = Sandbox::with(
        "venv; write $SITE/extra.pth $PWD/extra
        SITE=extra/build/lib broken stale libgone.so.1
        SITE=extra/out broken staged libgone.so.1; touch extra/out/CMakeCache.txt",
    );
    sandbox.check("env").exits(0).finds(&[]);
    sandbox.ok("SITE=extra/space broken kit libgone.so.1");
    sandbox.run("env/bin/python -c 'import space.kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").finds(&["error missing-library"]).prints("space.kit");
}

#[test]
fn an_index_into_the_search_path_counts_the_folder_that_python_puts_first() {
    // The package takes its own name off the list of modules, and imports an extension of that name from an inner folder.
    let sandbox = Sandbox::with(
        "venv; library absent/libgone.so.1 ''; SITE=packages/kit extension kit '' -Wl,--no-as-needed absent/libgone.so.1
        write packages/kit/__init__.py 'import importlib, os, sys' 'sys.path.insert(1, os.path.dirname(__file__))' \\
            'del sys.modules[__name__]' 'importlib.import_module(__name__)'
        SITE=packages record kit 1.0 kit",
    );
    sandbox.run("PYTHONPATH=packages env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("packages --python env/bin/python --import kit").finds(&["error missing-library kit"]);

    // A handler gives the failures that may happen on the way somewhere to go, so the rest of the import is not sure.
    sandbox.ok(r#"sed -i '1a if hasattr(sys, "kit_is_loading"): raise ImportError' packages/kit/__init__.py
        write guarded.py 'try: import kit' 'except ImportError as error: print(error)'"#);
    sandbox.ok("PYTHONPATH=packages env/bin/python guarded.py").prints("libgone.so.1");
    sandbox.run("abilint packages --python env/bin/python --script guarded.py -v").prints("import kit → kit.abi3.so");

    sandbox.ok("SITE=packages broken other libgone.so.1
        write packages/kit/__init__.py 'import sys' 'del sys.path[0]' 'import other'; rm packages/kit/*.so");
    sandbox.run("PYTHONPATH=packages env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("packages --python env/bin/python --import kit").exits(1).prints("libgone.so.1");
}

#[test]
fn the_reproducer_finds_a_package_without_extensions_outside_the_site_folder() {
    let sandbox = Sandbox::with(
        "venv; write packages/sense/__init__.py 'import ctypes' 'ctypes.CDLL(\"libsense.so.1\")'
        SITE=packages record sense 1.0 sense",
    );
    let findings = sandbox.check("packages --python env/bin/python").exits(1).findings();
    sandbox.run(text(&findings[0]["reproduce"])).exits(1).complains("libsense.so.1: cannot open");
}

#[test]
fn a_folder_of_extensions_beside_a_package_is_data_until_the_package_imports_from_it() {
    let sandbox = Sandbox::with(
        "venv; library absent/libgone.so.1 ''; extension kit._core ''; write $SITE/kit/__init__.py 'from . import _core'
        extension spares._extra '' -Wl,--no-as-needed absent/libgone.so.1; write $SITE/spares/_settings.py 'a = 1'
        record kit 1.0 kit spares",
    );
    sandbox.ok("env/bin/python -c 'import kit'");
    sandbox.check("env").exits(0).finds(&["note missing-library kit"]);
    sandbox.ok("echo 'import spares._extra' >>$SITE/kit/__init__.py");
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("libgone.so.1");
    sandbox.check("env").finds(&["error missing-library kit"]);
}

#[test]
fn a_build_that_the_package_passes_over_need_not_load() {
    let sandbox = Sandbox::with(
        "venv; extension kit.cu12.core ''; extension kit.cu13.core 'void newer(void); void use(void) { newer(); }' -Wl,-z,now
        write $SITE/kit/cu12/__init__.py; write $SITE/kit/cu13/__init__.py
        write $SITE/kit/__init__.py 'import importlib' 'importlib.import_module(f\"kit.cu{12}.core\")'; record kit 1.0 kit",
    );
    sandbox.ok("env/bin/python -c 'import kit'");
    sandbox.check("env").exits(0).finds(&["note undefined-symbol kit"]);
    sandbox.check("env --import kit.cu13.core").finds(&["error undefined-symbol kit"]);
    sandbox.ok("sed -i s/12/13/ $SITE/kit/__init__.py");
    sandbox.run("env/bin/python -c 'import kit'").exits(1).complains("undefined symbol: newer");
    sandbox.check("env").finds(&["error undefined-symbol kit"]);
}

#[test]
fn the_finder_of_a_package_picks_among_the_variants_of_an_extension() {
    let sandbox = Sandbox::with(
        r#"venv
        for name in one two; do
            library $name/lib$name.so.1 ''; extension kit.core '' -Wl,--no-as-needed $name/lib$name.so.1
            mv $SITE/kit/core.abi3.so $SITE/kit/core.$name.abi3.so
        done
        write $SITE/kit/__init__.py 'import importlib.util, os, sys' 'class Finder:' '    @classmethod' \
            '    def find_spec(cls, name, path, target=None):' '        if name == "kit.core":' \
            '            file = os.path.join(path[0], "core." + os.environ.get("KIND", "one") + ".abi3.so")' \
            '            return importlib.util.spec_from_file_location(name, file)' \
            'if Finder not in sys.meta_path: sys.meta_path.append(Finder)'
        record kit 1.0 kit"#,
    );
    sandbox.run("env/bin/python -c 'from kit import core'").exits(1).complains("libone.so.1");
    sandbox.check("env").exits(1).prints("libone.so.1");
    sandbox.ok("LD_LIBRARY_PATH=one env/bin/python -c 'from kit import core'");
    sandbox.check("env --library-path one").exits(0);
    sandbox.check("env --library-path one --import kit.core").exits(0);
    sandbox.run("LD_LIBRARY_PATH=two env/bin/python -c 'from kit import core'").exits(1).complains("libone.so.1");
    sandbox.check("env --library-path two --import kit.core").exits(1).prints("libone.so.1");

    // Where the choice is unknown, the import is sure to fail only if no variant loads.
    sandbox.ok(r#"sed -i 's/os.environ.get("KIND", "one")/("one" if os.getpid() else "two")/' $SITE/kit/__init__.py"#);
    sandbox.check("env --import kit.core").exits(1).prints("libone.so.1");
    sandbox.check("env --library-path one --import kit.core").exits(0);
}
