//! Editable installs whose modules an import hook finds. `cargo xtask compare projects` has the real back ends.

use crate::sandbox::Sandbox;

const SOURCES: &str = "venv; write pyproject.toml '[tool.abilint]'; write src/fast/__init__.py 'from . import _core'
    library absent/libgone.so ''";

/// The import fails until the library is put beside the extension, and abilint agrees both times.
#[track_caller]
fn follows(sandbox: &Sandbox, folder: &str) {
    sandbox.run("env/bin/python -I -c 'import fast'").exits(1).complains("libgone.so");
    for arguments in ["env", "--project"] {
        sandbox.check(arguments).exits(1).finds(&["error missing-library fast"]).prints("\"unchecked\": []");
    }
    sandbox.ok(&format!("cp absent/libgone.so {folder}; env/bin/python -I -c 'import fast'"));
    sandbox.check("--project").exits(0).finds(&[]);
}

#[test]
fn tables_join_the_sources_with_an_extension_in_the_site_folder() {
    let sandbox = Sandbox::with(&format!(
        r#"{SOURCES}; extension fast._core '' absent/libgone.so "$BESIDE"
        source="\"fast\":\"$PWD/src/fast/__init__.py\"" built='"fast._core":"fast/_core.abi3.so"'
        import_hook "known_source_files={{$source}} known_wheel_files={{$built}}" "{{$source,$built}}" fast"#
    ));
    follows(&sandbox, "$SITE/fast");
}

#[test]
fn an_install_plan_leads_to_an_extension_in_a_build_tree_whose_search_path_never_ships() {
    let sandbox = Sandbox::with(&format!(
        r#"{SOURCES}; SITE=build extension _core '' absent/libgone.so "$RUNPATH$PWD/build"
        write build/meson-info/intro-install_plan.json "{{
            \"targets\": {{\"$PWD/build/_core.abi3.so\": {{\"destination\": \"{{py_platlib}}/fast/_core.abi3.so\"}}}},
            \"install_subdirs\": {{\"$PWD/src/fast\": {{\"destination\": \"{{py_purelib}}/fast\"}}}}}}"
        import_hook "_build_path='$PWD/build'" \
            "{{\"fast\": \"$PWD/src/fast/__init__.py\", \"fast._core\": \"$PWD/build/_core.abi3.so\"}}""#
    ));
    follows(&sandbox, "build");
    sandbox.ok("rm -r build");
    sandbox.check("--project").exits(2).prints("intro-install_plan.json");
}

#[test]
fn a_mapping_names_a_top_level_extension_without_its_suffix() {
    let sandbox = Sandbox::with(&format!(
        r#"{SOURCES}; SITE=. extension fast '' absent/libgone.so "$BESIDE"
        import_hook '' "{{\"fast\": \"$PWD/fast.abi3.so\"}}"
        (cat $SITE/_fast_hook.py; echo "MAPPING = {{'fast': '$PWD/fast'}}") >$SITE/__editable___fast_finder.py
        write $SITE/fast.pth 'import __editable___fast_finder'"#
    ));
    follows(&sandbox, ".");
}

#[test]
fn a_hook_that_cannot_be_followed_is_a_gap_and_never_a_pass() {
    let sandbox = Sandbox::with(&format!(
        r#"{SOURCES}; SITE=.hidden extension fast '' absent/libgone.so
        import_hook '' "{{\"fast\": \"$PWD/.hidden/fast.abi3.so\"}}""#
    ));
    sandbox.run("env/bin/python -I -c 'import fast'").exits(1).complains("libgone.so");
    sandbox.check("env --fail-on-unchecked").exits(1).prints("its import hook was not followed");
    sandbox.run("abilint --project --allow-unbuilt").exits(2).prints("fast.pth").complains("nothing was checked");
}

#[test]
fn an_unknown_hook_is_asked_for_the_extensions_that_its_install_lists() {
    let sandbox = Sandbox::with(&format!(
        r#"{SOURCES}; extension fast._core '' absent/libgone.so
        write $SITE/_fast_hook.py 'import importlib.util, sys' 'class Finder:' '    @classmethod' \
            '    def find_spec(cls, name, path, target=None):' '        if name == "fast._core":' \
            "            return importlib.util.spec_from_file_location(name, '$PWD/$SITE/fast/_core.abi3.so')" \
            'sys.meta_path.append(Finder)'
        write $SITE/fast.pth 'import _fast_hook' "$PWD/src"
        installed_from true _fast_hook.py fast.pth fast"#
    ));
    sandbox.run("env/bin/python -I -c 'import fast'").exits(1).complains("libgone.so");
    sandbox.check("env").exits(1).finds(&["error missing-library fast"]).prints("was not followed");
}
