//! Programs: their lazily bound calls, their plug-ins, and the Python that they embed.

use crate::sandbox::{Sandbox, text};

/// `app/bin/serve` opens what its first argument names, so that no file holds the name of a plug-in.
const BY_ARGUMENT: &str = r#"host app/bin/serve 'words[1]' RTLD_NOW "$IN_TREE" -rdynamic"#;
const SECOND_PROGRAM: &str = r#"program app/bin/admin "$(defines main)""#;

#[test]
fn a_lazy_call_of_a_start_up_library_is_an_error_that_trace_does_not_show() {
    let sandbox = Sandbox::with(
        r#"library app/lib/libkit.so "$(calls gone kit)" -Wl,-z,lazy
        program app/bin/serve "$(calls kit main)" app/lib/libkit.so -Wl,--allow-shlib-undefined "$IN_TREE""#,
    );
    sandbox.run("app/bin/serve").exits(127).complains("symbol lookup error");
    sandbox.check("app").finds(&["error undefined-symbol"]).prints("gone");
    sandbox.ok("abilint trace app/bin/serve");
}

#[test]
fn a_lazy_call_that_a_global_plug_in_defines_is_no_error() {
    let build = |mode: &str| {
        Sandbox::with(&format!(
            r#"library app/lib/libkit.so "$(calls late kit)" -Wl,-z,lazy
            library app/lib/plugins/liblate.so "$(defines late) $(calls kit)"
            host app/bin/serve '"liblate.so"' '{mode}' app/lib/libkit.so -Wl,--allow-shlib-undefined "$IN_TREE""#
        ))
    };
    let global = build("RTLD_NOW | RTLD_GLOBAL");
    global.ok("app/bin/serve");
    global.check("app").finds(&["warning undefined-symbol"]);
    let local = build("RTLD_NOW");
    local.run("app/bin/serve").exits(127);
    local.check("app").finds(&["error undefined-symbol"]);
}

#[test]
fn a_lazy_call_of_a_library_that_python_opens_is_a_warning_until_a_later_load_defines_it() {
    let sandbox = Sandbox::with(
        r#"venv; LAZY=$'import os, sys\nsys.setdlopenflags(os.RTLD_LAZY)\nfrom . import _core'
        INIT=$LAZY package codec "$(calls decode use)" -Wl,-z,lazy
        global supplier "$(defines decode)""#,
    );
    let found = sandbox.check("env").finds(&["warning undefined-symbol codec"]).findings();
    sandbox.run(text(&found[0]["reproduce"])).exits(1).complains("undefined symbol: decode");
    sandbox.ok("env/bin/python -c 'import codec, supplier, ctypes; ctypes.CDLL(codec._core.__file__).use()'");
    sandbox.check("env --import codec,supplier").finds(&["note undefined-symbol codec"]);
}

#[test]
fn the_flags_of_dlopen_are_read_however_the_program_is_compiled() {
    let sandbox = Sandbox::with(r#"library app/lib/plugins/libresize.so "$(calls gone)" -Wl,-z,lazy"#);
    for flags in ["-O0", "-O2", "-O2 -fno-plt", "-Os -fcf-protection -Wl,-z,ibtplt,-z,now", "-O2 -fno-pic -no-pie"] {
        for (mode, symptom) in [("RTLD_LAZY", true), ("RTLD_NOW", false)] {
            sandbox.ok(&format!(r#"host app/bin/serve '"libresize.so"' {mode} "$IN_TREE" {flags}"#));
            let really = sandbox.run("app/bin/serve");
            assert_eq!(really.stderr.contains("symbol lookup error"), symptom, "{really}");
            let report = sandbox.ok("abilint app").prints("warning[undefined-symbol]");
            assert_eq!(report.stdout.contains("symbol lookup error"), symptom, "{flags} {mode}\n{report}");
        }
    }
}

#[test]
fn a_named_host_makes_a_plug_ins_failure_an_error() {
    let sandbox = Sandbox::with(&format!(
        r#"{BY_ARGUMENT}; host bare 'words[1]' RTLD_NOW
        library addon/addon.node "$(calls host_log)"; chmod 644 addon/addon.node"#
    ));
    sandbox.ok("app/bin/serve addon/addon.node");
    sandbox.check("addon").finds(&["warning undefined-symbol"]);
    sandbox.check("addon --host app/bin/serve").finds(&[]);
    sandbox.run("PATH=$PWD/app/bin:$PATH abilint addon/addon.node --host serve --format json").finds(&[]);
    let found = sandbox.check("addon --host ./bare").finds(&["error undefined-symbol"]).findings();
    sandbox.run(text(&found[0]["reproduce"])).exits(127).complains("undefined symbol: host_log");
    sandbox.ok("write abilint.toml 'host = \"bare\"'");
    sandbox.check("addon").finds(&["error undefined-symbol"]);
    sandbox.refuses("addon --host nothing", "--host: nothing: it cannot be read");
    sandbox.refuses("addon --host addon/addon.node", "it is not a dynamically linked program");
}

#[test]
fn a_host_that_does_not_start_is_an_error() {
    let sandbox = Sandbox::with(
        r#"library absent/libgone.so ''; host broken 'words[1]' RTLD_NOW absent/libgone.so
        library addon/libaddon.so "$(defines run)""#,
    );
    sandbox.check("addon --host ./broken").finds(&["error missing-library"]);
}

#[test]
fn add_ons_in_node_modules_are_unchecked_without_a_host() {
    let sandbox = Sandbox::with(&format!(r#"{BY_ARGUMENT}; library app/node_modules/kit/kit.node "$(calls gone)""#));
    sandbox.check("app").finds(&[]).prints("name the program that opens it with --host");
    sandbox.check("app --host app/bin/serve").finds(&["error undefined-symbol"]);
}

#[test]
fn among_several_programs_a_plug_in_is_judged_in_the_one_that_has_its_symbols() {
    let sandbox = Sandbox::with(&format!(
        r#"{BY_ARGUMENT}; {SECOND_PROGRAM}; library app/lib/plugins/libresize.so "$(calls host_log)""#
    ));
    sandbox.check("app").finds(&[]);
    sandbox.ok(r#"host app/bin/serve 'words[1]' RTLD_NOW "$IN_TREE""#);
    sandbox.check("app").finds(&["warning undefined-symbol"]).prints("which serve defines but does not export");
}

#[test]
fn a_library_that_no_program_loads_is_an_error_only_in_a_tree_without_programs() {
    let sandbox = Sandbox::with("library absent/libgone.so ''; library app/lib/libspare.so '' absent/libgone.so");
    sandbox.check("app").finds(&["error missing-library"]);
    sandbox.ok(BY_ARGUMENT);
    sandbox.check("app").finds(&["warning missing-library"]).prints("the program may never open it");
    sandbox.ok(SECOND_PROGRAM);
    sandbox.check("app").finds(&["warning missing-library"]).prints("no program of the tree is seen to load it");
}

#[test]
fn layers_that_do_not_list_each_other_are_notes() {
    let sandbox = Sandbox::with(&format!(
        r#"{SECOND_PROGRAM}; library app/lib/libcore.so "$(calls threads core)"
        library app/lib/libthreads.so "$(defines threads)"; library app/lib/libcluster.so "$(calls MPI_Send)""#
    ));
    sandbox.check("app").finds(&["note undefined-symbol", "warning undefined-symbol"]);
    sandbox.ok("mkdir app/conda-meta");
    sandbox.check("app").finds(&["note undefined-symbol", "note undefined-symbol"]);
}

#[test]
fn a_plug_in_may_use_another_if_the_host_opens_them_globally() {
    let sandbox = Sandbox::with(
        r#"library modules/proxy.so "$(defines proxy)"; library modules/http.so "$(calls proxy)"
        host global 'words[1]' 'RTLD_NOW | RTLD_GLOBAL'; host local 'words[1]' RTLD_NOW; host unknown 'words[1]' count"#,
    );
    sandbox.check("modules --host ./global").finds(&[]).prints("is taken to open the plug-ins that define its symbols");
    sandbox.check("modules --host ./unknown").finds(&["warning undefined-symbol"]);
    sandbox.check("modules --host ./local").finds(&["error undefined-symbol"]);
}

#[test]
fn two_libraries_are_a_pair_only_as_plug_ins_of_one_program() {
    let sandbox = Sandbox::with(
        r#"library app/old/libkit.so "$(defines kit_old)"; library app/new/libkit.so "$(defines kit_old kit_new)"
        library app/old/libone.so "$(calls kit_old)" app/old/libkit.so "$BESIDE"
        library app/new/libtwo.so "$(calls kit_new)" app/new/libkit.so "$BESIDE""#,
    );
    sandbox.check("app").finds(&[]);
    sandbox.ok(BY_ARGUMENT);
    let found = sandbox.check("app").finds(&["warning soname-clash"]).omits(" import").findings();
    sandbox.run(text(&found[0]["reproduce"])).exits(127).complains("undefined symbol: kit_new");
}

#[test]
fn a_plug_in_that_a_program_names_must_be_there() {
    let sandbox = Sandbox::with(r#"host app/bin/serve '"libresize.so"' RTLD_NOW "$BESIDE""#);
    sandbox.run("app/bin/serve").exits(1);
    sandbox.check("app").finds(&["warning missing-library"]).prints("serve opens libresize.so, which is not found");
    sandbox.ok(r#"library app/lib/plugins/libresize.so "$(defines run)""#);
    sandbox
        .check("app")
        .finds(&["warning missing-library"])
        .prints(r#"INSTALL_RPATH \"$ORIGIN:$ORIGIN/../lib/plugins\""#);

    sandbox.ok(r#"host app/bin/serve '({ static char path[999]; snprintf(path, 999, "%s%s", words[1], "/libresize.so"); path; })' RTLD_NOW"#);
    sandbox.check("app").finds(&[]);
    sandbox.check("app/bin/serve").finds(&["note missing-library"]).prints("name the whole tree");
    sandbox.ok("rm app/lib/plugins/libresize.so");
    sandbox.check("app").finds(&["warning missing-library"]).prints("serve names libresize.so");
}

#[test]
fn a_tree_is_told_of_its_files_and_of_cmake() {
    let sandbox = Sandbox::with(
        r#"libtorch sdk 2.0.1 _ZN2at5zerosEv; library app/lib/libkit.so ''
        for name in one two three; do program app/bin/$name "$(defines main)" app/lib/libkit.so sdk/lib/libtorch_cpu.so; done"#,
    );
    sandbox
        .run("abilint app")
        .exits(1)
        .prints("set_target_properties(two PROPERTIES INSTALL_RPATH \"$ORIGIN/../lib\")")
        .prints("ship libtorch's libtorch_cpu.so in the tree")
        .prints("INSTALL_RPATH_USE_LINK_PATH ON")
        .omits("package")
        .omits("import");
    sandbox.run("touch meson.build; abilint app").prints("give two `install_rpath: '$ORIGIN/../lib'`");
}

#[test]
fn another_release_of_libtorch_is_named_even_if_it_has_every_symbol() {
    let sandbox = Sandbox::with(
        r#"libtorch sdk 2.0.1 _ZN2at5zerosEv; libtorch later 2.1.0 _ZN2at5zerosEv; libtorch app 1.12.0 _ZN2at4onesEv
        program example "$(calls _ZN2at5zerosEv main)" sdk/lib/libtorch_cpu.so "$RUNPATH$PWD/sdk/lib"
        program app/bin/serve "$(calls _ZN2at5zerosEv main)" sdk/lib/libtorch_cpu.so "$IN_TREE""#,
    );
    sandbox
        .check("example --library-path later/lib")
        .finds(&["warning soname-clash"])
        .prints("was built against libtorch 2.0.1 in sdk/lib, but runs with libtorch 2.1.0 in later/lib");
    sandbox
        .check("app")
        .finds(&["error undefined-symbol"])
        .prints("was built against another libtorch than it runs with, which is libtorch 1.12.0 in app/lib");
}

#[test]
fn why_and_cuda_describe_a_libtorch_and_why_knows_both_string_abis() {
    let sandbox = Sandbox::with(
        r#"libtorch sdk 2.0.1 _ZN2at5zerosEv; library sdk/lib/libc10.so "$(defines _ZN3c104nameB5cxx11Ev)""#,
    );
    let build = "libtorch 2.0.1, with the new std::string ABI, without CUDA";
    sandbox.ok("abilint why libc10 sdk").prints(build);
    sandbox.ok("abilint cuda sdk").prints(build);
    for name in ["'c10::name()'", "_ZN3c104nameEv"] {
        sandbox.ok(&format!("abilint why {name} sdk")).prints("as c10::name[abi:cxx11]()").prints("CXX11_ABI=1");
    }
    sandbox.ok("library absent/libcudart.so.12 ''; library sdk/lib/libc10_cuda.so '' absent/libcudart.so.12");
    sandbox.ok("abilint cuda sdk").prints("libtorch 2.0.1, with the new std::string ABI, for CUDA 12");
}

#[test]
fn a_limit_on_libstdcxx_spares_only_what_gets_the_trees_own() {
    let sandbox = Sandbox::with(
        r#"c++ -fPIC -c "$SOURCES/streams.cpp"; CC=c++ program app/bin/serve "$(defines main)" -xnone streams.o "$IN_TREE""#,
    );
    sandbox.check("app --max-glibcxx 3.4").exits(1);
    sandbox.ok("mkdir app/lib; cp -L $(c++ -print-file-name=libstdc++.so.6) app/lib");
    sandbox.check("app --max-glibcxx 3.4").finds(&[]);
}

#[test]
fn a_program_that_embeds_python_is_that_pythons_process() {
    let sandbox = Sandbox::with(
        r#"venv; clashing; config() { "$PYTHON" -c "import sysconfig; print(sysconfig.get_config_var('$1'))"; }
        source='#include <Python.h>
int main(int count, char **words) { Py_Initialize(); return PyRun_SimpleString(words[1]) != 0; }'
        python=(-I"$PYTHON_INCLUDE" -L"$(config LIBDIR)" -lpython"$(config LDVERSION)" "$RUNPATH$(config LIBDIR)")
        program plain "$source" "${python[@]}"
        program loaded "$source" "${python[@]}" "$SITE/early/libshared.so.1" "$RUNPATH$PWD/$SITE/early""#,
    );
    sandbox.ok("PYTHONPATH=$SITE ./plain 'import late'");
    sandbox.run("PYTHONPATH=$SITE ./loaded 'import late'").exits(1).complains("undefined symbol: second");
    for arguments in ["env --host ./HOST", "./HOST --python env/bin/python"] {
        let check = |host| sandbox.check(&format!("{} --import late", arguments.replace("HOST", host)));
        check("plain").finds(&[]).omits("--python was used");
        check("loaded").finds(&["error soname-clash early late"]).prints("that loaded loaded first");
    }
    sandbox.check("./loaded").finds(&[]).prints("name their environment with --python");
    sandbox.ok("abilint /bin/true --python env/bin/python").complains("--python was used by no target");
}

#[test]
fn a_host_must_export_its_python_and_have_the_environments_release() {
    let sandbox = Sandbox::with(
        r#"venv; package codec ''; python_stand_in >python.c; program hidden "$(defines main)" python.c -ldl
        library other/libpython3.1.so.1.0 '' python.c -ldl
        program older "$(defines main)" other/libpython3.1.so.1.0 "$RUNPATH$PWD/other""#,
    );
    sandbox.check("env --host ./hidden --import codec").exits(1).prints("hidden-python-api").prints("ENABLE_EXPORTS");
    sandbox.check("env --host ./older --import codec").exits(1).prints("older embeds Python 3.1, but the environment");
}

#[test]
fn a_tar_archive_is_judged_as_its_tree() {
    let sandbox = Sandbox::with(
        r#"library app/lib/libkit.so.1.0 "$(defines kit)" -Wl,-soname,libkit.so.1; ln -s libkit.so.1.0 app/lib/libkit.so.1
        program app/bin/serve "$(calls kit main)" app/lib/libkit.so.1 "$IN_TREE"
        tar czf named.tar.gz app; tar cf flat.tar -C app .; tar czf broken.tgz app/bin
        mkdir -p stage/opt stage/etc; cp -a app stage/opt/abilint-test
        program stage/opt/abilint-test/bin/serve "$(calls kit main)" app/lib/libkit.so.1 "$RUNPATH/opt/abilint-test/lib"
        tar cf staged.tar -C stage ."#,
    );
    for archive in ["named.tar.gz", "flat.tar", "staged.tar", "- <named.tar.gz"] {
        sandbox.check(archive).finds(&[]).exits(0);
    }
    sandbox.check("broken.tgz").finds(&["error missing-library"]);
}

#[test]
fn an_image_is_judged_by_the_program_that_it_starts() {
    let sandbox = Sandbox::with(
        r#"glibc_root; library absent/libgone.so ''; library root/opt/app/lib/libkit.so '' absent/libgone.so
        program root/opt/app/bin/serve "$(defines main)" root/opt/app/lib/libkit.so -Wl,-rpath-link,absent "$IN_TREE"
        image app PATH=/opt/app/bin; umoci config --image layout:app --config.cmd serve --config.cmd --port=80"#,
    );
    sandbox.check("layout").finds(&["error missing-library"]).prints("--entrypoint /opt/app/bin/serve");
    sandbox.check("--root root /opt/app").prints("LD_ORIGIN_PATH=/opt/app/bin chroot ");
}

#[test]
fn a_project_without_python_is_checked_where_it_is_built_and_installed() {
    let sandbox = Sandbox::with(
        r#"touch CMakeLists.txt abilint.toml; write build/CMakeCache.txt; library build/libkit.so "$(defines kit)"
        library absent/libgone.so ''; library build/_deps/other/libother.so '' absent/libgone.so
        program build/serve "$(calls kit main)" build/libkit.so "$RUNPATH$PWD/build""#,
    );
    sandbox.check("--project").finds(&[]).exits(0);
    sandbox
        .ok(r#"library app/lib/libkit.so "$(defines kit)"; program app/bin/serve "$(calls kit main)" build/libkit.so
        write build/install_manifest.txt "$PWD/app/bin/serve" "$PWD/app/lib/libkit.so""#);
    sandbox.check("--project").finds(&["error missing-library"]).prints("INSTALL_RPATH");
}

#[test]
fn programs_beside_an_extension_are_checked_too() {
    let sandbox = Sandbox::with(
        r#"SITE=out; extension core ''; library absent/libgone.so ''; program out/serve "$(defines main)" absent/libgone.so"#,
    );
    sandbox.check("out").finds(&["error missing-library"]);
}
