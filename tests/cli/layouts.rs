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
