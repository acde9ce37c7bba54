//! A name from a scanned file stays text, whatever it holds and wherever it is shown.

use crate::inquiries::rendered;
use crate::sandbox::{Sandbox, list, strings, text};

const LIBRARY: &str = "lib<script>alert(1)\"'`touch ran`\x1b[31m\n::error::forged\\.so";
const DISTRIBUTION: &str = "</script><img id=injected>\"];'\x1b[2J";

fn hostile() -> Sandbox {
    let sandbox = Sandbox::with("venv");
    sandbox.write("library", LIBRARY);
    sandbox.write("metadata", format!("Metadata-Version: 2.1\nName: {DISTRIBUTION}\nVersion: 1.0\n"));
    sandbox.ok("broken codec \"$(<library)\"; cp metadata $SITE/codec-1.0.dist-info/METADATA");
    sandbox
}

#[test]
fn no_text_format_gets_an_escape_code_or_a_forged_line() {
    let sandbox = hostile();
    let commands = [
        "env",
        "env --format concise",
        "env --format github",
        "graph env --import codec",
        "graph env --import codec --format mermaid",
        "why \"$(<library)\" env",
        "trace env/bin/python --dlopen $SITE/codec/_core.abi3.so",
    ];
    for command in commands {
        let ran = sandbox.run(&format!("abilint {command}")).prints("forged").omits("\x1b");
        assert!(!ran.stdout.lines().any(|line| line.trim_start().starts_with("::error::forged")), "{ran}");
    }
    sandbox.ok("abilint graph env --import codec --format mermaid").omits("<script").omits("<img").omits("\"];'");
}

#[test]
fn json_and_sarif_keep_the_name_whole() {
    let sandbox = hostile();
    assert_eq!(strings(&sandbox.check("env").exits(1).findings()[0]["objects"])[1], LIBRARY);
    let log = sandbox.run("abilint env --format sarif").json();
    assert_eq!(log["runs"][0]["results"][0]["locations"][0]["logicalLocations"][1]["fullyQualifiedName"], LIBRARY);
}

#[test]
fn graphviz_and_the_browser_show_it_as_text() {
    let sandbox = hostile();
    let picture = sandbox.ok("abilint graph env --import codec --format dot | dot -Tsvg");
    assert_eq!(picture.prints("lib&lt;script&gt;alert(1)").omits("<script").stderr, "");

    sandbox.ok("abilint graph env --import codec --format html >page.html");
    assert_eq!(sandbox.read("page.html").matches("</script").count(), 2);
    let page = rendered(&sandbox).prints("<b>error[missing-library]</b>").prints("lib&lt;script&gt;alert(1)");
    page.omits("<img id=\"injected\"");
}

#[test]
fn commands_quote_the_paths_that_they_hold() {
    let sandbox = Sandbox::with(
        r#"mkdir "it's \"a\" \`touch ran\` dir"; cd it*; venv
        library $SITE/support/libsupport.so.1 ''; record support 1.0 support
        extension tool '' $SITE/support/libsupport.so.1; record tool 1.0 tool.abi3.so"#,
    );
    let finding = sandbox.check("it*/env").findings().remove(0);
    sandbox.run(text(&finding["reproduce"])).exits(1).complains("libsupport.so.1: cannot open");
    sandbox.ok(text(&list(&finding["fixes"]).iter().find(|fix| fix["verified"] == true).unwrap()["check"]));
    sandbox.ok("test ! -e ran");
}

#[test]
fn no_stream_of_any_format_holds_a_command_for_githubs_runner() {
    let sandbox = Sandbox::with(
        r#"mkdir '##[warning]a'; cd ./#*; venv; broken codec 'lib##[warning].so'
        echo 'from . import _core  ##[warning]' >$SITE/codec/__init__.py
        write ../bad.toml 'gpu = 3  ##[warning]'"#,
    );
    for format in ["full", "concise", "json", "sarif", "github", "markdown"] {
        let ran = sandbox.run(&format!("abilint ./#*/env 'absent##[warning]' --format {format}"));
        ran.exits(2).prints("warning").complains("absent##").omits("##[");
    }
    sandbox.refuses("--config bad.toml", "warning]").omits("##[");
    let finding = sandbox.check("./#*/env").findings().remove(0);
    sandbox.run(text(&finding["reproduce"])).exits(1).complains("lib##[warning].so: cannot open");
}

#[test]
fn a_backslash_does_not_bring_a_bracket_to_life_in_sarif() {
    let sandbox = Sandbox::with(r"venv; broken codec 'lib\[click\](here).so'");
    let log = sandbox.run("abilint env --format sarif").json();
    assert!(text(&log["runs"][0]["results"][0]["message"]["text"]).contains(r"lib\\\[click\\\](here).so"), "{log:#}");
}
