//! `--log`: the findings that explain a crash come first.

use crate::sandbox::{Sandbox, strings};

/// The packages of each finding that explains `crash.txt`.
fn explaining(sandbox: &Sandbox) -> Vec<String> {
    let findings = sandbox.check("env --log crash.txt").findings();
    let first = findings.iter().take_while(|finding| finding["explains_log"] == true);
    first.map(|finding| strings(&finding["packages"]).join(" ")).collect()
}

#[test]
fn a_real_traceback_picks_its_own_finding_even_a_note() {
    let sandbox = Sandbox::with(
        "venv; broken codec libcodec.so.1; broken video libvideo.so.1; clashing
        library absent/libgpu.so ''; extension kit.extra '' absent/libgpu.so; package kit ''",
    );
    for (imports, packages) in
        [("video", "video"), ("codec", "codec"), ("early, late", "early late"), ("kit.extra", "kit")]
    {
        sandbox.run(&format!("env/bin/python -c 'import {imports}' 2>crash.txt")).exits(1);
        assert_eq!(explaining(&sandbox), [packages]);
    }
    let ran = sandbox.run("abilint env --log - <crash.txt").prints("The first finding explains the log.");
    assert!(ran.stdout.find("libgpu.so").unwrap() < ran.stdout.find("libcodec.so").unwrap(), "{ran}");
}

#[test]
fn a_real_crash_picks_the_duplicate_runtime() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1; streams leaky -static-libstdc++; streams plain");
    let crash = sandbox.run("env/bin/python -c 'import leaky, plain'");
    assert!(matches!(crash.status, 134 | 139), "{crash}");
    sandbox.write("crash.txt", crash.stderr);
    assert_eq!(explaining(&sandbox), ["leaky plain"]);
}

#[test]
fn a_log_that_went_through_a_forum_is_still_understood() {
    let sandbox = Sandbox::with(
        r#"venv; broken codec libcodec.so.1
        library future/libm.so.6 'void newest(void) {}' "$(versions GLIBC_2.999)"
        package modern 'void newest(void); void use(void) { newest(); }' future/libm.so.6"#,
    );
    let real = sandbox.run("env/bin/python -c 'import modern'").exits(1).stderr;
    let wrapped: Vec<String> = real.chars().collect::<Vec<_>>().chunks(37).map(String::from_iter).collect();
    let pastes = [
        real.replace('`', "‘").replace('\'', "’").replace('"', "”"),
        format!("(env) $ python\r\n>>> import modern\r\n> {}", real.replace('\n', "\r\n> ")),
        format!("\x1b[31m{}\x1b[0m", real.replace("GLIBC", "\x1b[1mGLIBC")),
        real[..real.find(" (required").unwrap()].to_owned(),
        wrapped.join("\n"),
    ];
    for paste in pastes {
        sandbox.write("crash.txt", &paste);
        assert_eq!(explaining(&sandbox), ["modern"], "{paste}");
    }
}

#[test]
fn an_unrelated_log_is_said_to_be_unexplained() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1");
    for code in ["1 / 0", "import ctypes; ctypes.CDLL(\"libelsewhere.so.3\")"] {
        sandbox.run(&format!("env/bin/python -c '{code}' 2>crash.txt")).exits(1);
        sandbox.run("abilint env --log crash.txt").exits(1).prints("No finding explains the log");
    }
    sandbox.run("abilint env --log /bin/true").exits(1).prints("No finding explains the log");
    sandbox.refuses("env --log absent.txt", "absent.txt");
    sandbox.refuses("env --log /dev/zero", "larger than the limit");
}

#[test]
fn a_log_that_only_mentions_the_library_is_not_explained() {
    let sandbox =
        Sandbox::with("venv; broken codec libcodec.so.1; write crash.txt 'copying libcodec.so.1' ZeroDivisionError");
    assert_eq!(explaining(&sandbox), [""; 0]);
}

#[test]
fn a_crash_that_names_nothing_gets_what_can_cause_one_and_a_way_to_learn_more() {
    let sandbox = Sandbox::with("venv; broken codec libcodec.so.1; package plain '' -Wl,-z,execstack");
    let logs = ["Segmentation fault (core dumped)", "The kernel appears to have died. It will restart automatically."];
    for log in logs {
        sandbox.write("crash.txt", log);
        sandbox.run("abilint env --log crash.txt").prints("No finding explains the log").prints("-X faulthandler");
    }
    sandbox.ok("streams leaky -static-libstdc++; streams plain");
    for log in logs {
        sandbox.write("crash.txt", log);
        assert_eq!(explaining(&sandbox), ["leaky plain"]);
        sandbox.run("abilint env --log crash.txt").prints("The first finding can cause one").prints("-X faulthandler");
    }
}

#[test]
fn a_harmless_or_unrelated_finding_does_not_explain_what_faulthandler_prints() {
    let sandbox = Sandbox::with(
        "venv; streams leaky -static-libstdc++; streams plain
        package kit '__attribute__((constructor)) static void crash(void) { *(volatile int *)0 = 1; }' -Wl,-z,execstack",
    );
    sandbox.run("env/bin/python -X faulthandler -c 'import kit' 2>crash.txt").exits(139);
    assert_eq!(explaining(&sandbox), [""; 0]);
    sandbox.run("abilint env --log crash.txt").prints("No finding explains the log").omits("faulthandler");
    sandbox.write("crash.txt", sandbox.read("crash.txt").replace("/kit/", "/plain/"));
    assert_eq!(explaining(&sandbox), ["leaky plain"]);
}

#[test]
fn the_log_gives_the_environment_and_its_finding_comes_before_those_of_other_targets() {
    let sandbox = Sandbox::with(
        "venv; broken codec libcodec.so.1; cp -a env twin; cp -a env other; rm -r other/lib/*/*/codec*
        SITE=other/${SITE#env/} broken video libvideo.so.1",
    );
    sandbox.run("env/bin/python -c 'import codec' 2>crash.txt").exits(1);
    let ran = sandbox.run("VIRTUAL_ENV=other abilint --log crash.txt").exits(1).complains("env, which the log names");
    ran.prints("The first finding explains the log.").omits("libvideo");
    assert_eq!(sandbox.check("other twin env --log crash.txt").findings()[0]["target"], "env");
    let ran = sandbox.run("abilint other env --log crash.txt --format concise");
    assert!(ran.stdout.starts_with("env: error"), "{ran}");
    let ran = sandbox.run("mv env moved; VIRTUAL_ENV=other abilint --log crash.txt").exits(1).omits("libvideo");
    let ran = ran.complains("which is not on this machine").prints("codec needs libcodec.so.1");
    let command = ran.stdout.lines().last().unwrap();
    sandbox.run(&format!("mv moved env; {command}")).exits(1).prints("The first finding explains the log.");
}

#[test]
fn an_error_in_a_packages_own_words_is_explained() {
    let sandbox = Sandbox::with(
        r#"venv; broken video libvideo.so.1
        INIT=$'try:\n    from . import _core\nexcept ImportError:\n    raise OSError("no codec") from None' broken codec libcodec.so.1"#,
    );
    sandbox.run("env/bin/python -c 'import codec' 2>crash.txt").exits(1);
    assert_eq!(explaining(&sandbox), ["codec"]);
}

#[test]
fn a_warning_whose_message_is_in_the_log_is_an_error_unless_the_program_only_warned() {
    let sandbox = Sandbox::with(
        r#"venv
        INIT=$'try:\n    from . import _core\nexcept ImportError as error:\n    import warnings; warnings.warn(str(error))' broken kit libcodec.so.1"#,
    );
    sandbox.run("env/bin/python -c 'import kit; 1 / 0' 2>crash.txt").exits(1);
    sandbox.run("abilint env --log crash.txt").exits(0).prints("warning[missing-library]");
    sandbox.run("env/bin/python -c 'import kit._core' 2>crash.txt").exits(1);
    sandbox.run("abilint env --log crash.txt").exits(1).prints("the log shows that it has happened");
    sandbox.run("abilint env --log crash.txt --ignore missing-library").exits(0).prints("held back");
}

#[test]
fn a_file_that_only_the_log_names_is_opened_and_the_definer_of_its_symbol_is_found() {
    let sandbox = Sandbox::with(
        r#"venv
        library env/lib/libplug.so 'int setting(void); int run(void) { return setting(); }' -Wl,-z,lazy
        library env/lib/libengine.so 'void *dlopen(const char *, int), *dlsym(void *, const char *);
            int setting(void) { return 0; }
            int start(void) { return ((int (*)(void))dlsym(dlopen("libplug.so", 1), "run"))(); }' -Wl,-rpath,'$ORIGIN'
        package kit 'int start(void); __attribute__((constructor)) static void begin(void) { start(); }' \
            env/lib/libengine.so -Wl,-rpath,'$ORIGIN/../../..'"#,
    );
    sandbox.run("env/bin/python -c 'import kit' 2>crash.txt").exits(127);
    sandbox.run("abilint env").exits(0);
    let finding = sandbox.check("env --log crash.txt").exits(1).findings().remove(0);
    assert!(finding["message"].to_string().contains("libengine.so"), "{finding}");
    sandbox.ok(finding["fixes"][0]["check"].as_str().unwrap());
}

#[test]
fn a_package_that_lacks_the_same_symbol_is_not_blamed() {
    let sandbox = Sandbox::with(
        "venv; for name in one two; do package $name 'int gone(void); int use(void) { return gone(); }'; done",
    );
    sandbox.run("env/bin/python -c 'import two' 2>crash.txt").exits(1);
    assert_eq!(explaining(&sandbox), ["two"]);
}

#[test]
fn a_loaders_error_is_a_finding_without_its_environment() {
    let sandbox = Sandbox::with(
        r#"venv; broken codec libGLU.so.9
        library future/libstdc++.so.6 'void newest(void) {}' "$(versions GLIBCXX_3.4.36)"
        package modern 'void newest(void); void use(void) { newest(); }' future/libstdc++.so.6
        package ops 'void _ZN3kit4failERKSs(void); void use(void) { _ZN3kit4failERKSs(); }'"#,
    );
    for module in ["codec", "modern", "ops"] {
        sandbox.run(&format!("env/bin/python -c 'import {module}' 2>{module}.txt")).exits(1);
    }
    sandbox.ok("rm -r env; sed -i s/libGLU.so.9/libgomp.so.1/ codec.txt");
    sandbox.run("abilint --log codec.txt").exits(1).prints("error[missing-library]").prints("libgomp1");
    sandbox.run("abilint --log modern.txt").exits(1).prints("(modern) needs GLIBCXX_3.4.36 (GCC 16)");
    sandbox.run("abilint --log ops.txt").exits(1).prints("kit::fail(std::string const&)").prints("old std::string ABI");
    sandbox.run("echo 'KeyError: 3' | abilint --log -").exits(0).prints("no loader error or crash");
    sandbox.run("echo 'Segmentation fault' | abilint --log -").exits(2).prints("abilint --python python3 --log");
}

#[test]
fn frames_and_a_memory_map_are_findings_without_their_environment() {
    let sandbox = Sandbox::with("");
    let site = "/e/lib/python3.9/site-packages";
    let scanner = format!("#0  0x7f01 in std::__detail::_Scanner<char>::_M_advance() () from {site}/kit/libkit.so");
    let map = |path: &str| format!("7f41c2790000-7f41c2852000 r-xp 00000000 08:01 22 {path}\n");
    let facet = "(_ZNSt6locale5_Impl16_M_install_facetEPKNS_2idEPKNS_5facetE+0x13e)[0x7f41]";
    for (log, expected) in [
        (format!("{site}/kit/libkit.so{facet}"), Some(("duplicate-libstdcxx", "error"))),
        (format!("free(): invalid pointer\n/lib/libstdc++.so.6{facet}"), Some(("duplicate-libstdcxx", "error"))),
        (format!("{scanner}\n#1  0x7f02 in main () at main.cpp:3"), Some(("cxx-interposition", "error"))),
        (format!("{scanner}\n#1  0x7f02 in kit::parse() () from {site}/kit/libkit.so\n#2 0x1 in main ()"), None),
        (
            map("/lib/libstdc++.so.6.0.30") + &map("/e/lib/libstdc++.so.6.0.21"),
            Some(("duplicate-libstdcxx", "warning")),
        ),
        (map("/lib/libgomp.so.1") + &map("/e/libgomp-a34b3233.so.1"), None),
        ("OMP: Error #15: Initializing libiomp5.so".to_owned(), Some(("duplicate-openmp", "error"))),
        (
            "a.py:1: UserWarning: libz.so.9: cannot open shared object file".to_owned(),
            Some(("missing-library", "warning")),
        ),
        ("\tlibz.so.9 => not found".to_owned(), Some(("missing-library", "error"))),
    ] {
        sandbox.write("crash.txt", &log);
        let findings = sandbox.check("--log crash.txt").findings();
        let first = findings.first().map(|one| (one["rule"].as_str().unwrap(), one["severity"].as_str().unwrap()));
        assert_eq!(first, expected, "{log}");
    }
}

#[test]
fn a_linkers_error_is_explained_by_the_libraries_of_the_target() {
    let sandbox = Sandbox::with(
        r#"mkdir lib
        write kit.cpp '#include <string>' 'int measure(const std::string &text) { return text.size(); }'
        write main.cpp '#include <string>' 'int measure(const std::string &); int main() { return measure(""); }'
        g++ -shared -fPIC -D_GLIBCXX_USE_CXX11_ABI=0 kit.cpp -o lib/libkit.so
        g++ -c main.cpp -o new.o; g++ -c -D_GLIBCXX_USE_CXX11_ABI=0 main.cpp -o old.o"#,
    );
    for linker in ["bfd", "gold"] {
        sandbox.run(&format!("g++ -fuse-ld={linker} new.o lib/libkit.so 2>link.txt")).exits(1);
        let ran = sandbox.run("abilint lib --log link.txt").exits(1);
        ran.prints("error[cxx-abi-mismatch]").prints("-D_GLIBCXX_USE_CXX11_ABI=0");
        sandbox.run("abilint --log link.txt").exits(1).prints("new std::string ABI");
        sandbox.run(&format!("g++ -fuse-ld={linker} old.o 2>link.txt")).exits(1);
        sandbox.run("abilint lib --log link.txt").exits(1).prints("which libkit.so defines");
    }
    sandbox.ok("g++ old.o lib/libkit.so");
}

#[test]
fn an_illegal_instruction_points_at_the_processor_and_the_level_that_the_file_states() {
    let sandbox = Sandbox::with(
        "venv; streams leaky -static-libstdc++; streams plain
        package kit '__attribute__((constructor)) static void stop(void) { __builtin_trap(); }' -Wl,-z,x86-64-v2",
    );
    sandbox.run("env/bin/python -X faulthandler -c 'import kit' 2>crash.txt").exits(132);
    assert_eq!(explaining(&sandbox), ["kit"]);
    sandbox.run("abilint env --log crash.txt").prints("points at the processor").prints("needs x86-64-v2");
}

#[test]
fn a_search_that_ends_with_another_spelling_of_its_library_is_explained() {
    let sandbox = Sandbox::with(
        "venv; write $SITE/kit/__init__.py 'import ctypes' 'try:' '    ctypes.CDLL(\"libcodec.so.1\")' \
            'except OSError:' '    ctypes.CDLL(\"codec-1.dll\")'; record kit 1.0 kit",
    );
    sandbox.run("env/bin/python -c 'import kit' 2>whole.txt").exits(1);
    sandbox.ok("sed '1,/During handling/d' whole.txt >crash.txt; grep -q codec-1.dll crash.txt");
    sandbox.run("abilint env --log crash.txt").exits(1).prints("The first finding explains the log.");
}

#[test]
fn a_longer_number_is_no_signal_and_a_workers_name_no_warning() {
    let sandbox = Sandbox::with("write job.txt 'the request failed with code 1321'; write crash.txt 'exit code 132'");
    sandbox.check("--log job.txt").finds(&[]);
    sandbox.check("--log crash.txt").exits(1);
    sandbox.write("pool.txt", "[Worker 1] ImportError: libGL.so.1: cannot open shared object file: No such file");
    sandbox.check("--log pool.txt").finds(&["error missing-library"]);
}
