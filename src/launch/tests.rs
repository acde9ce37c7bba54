//! Follows small launchers, and compares with what bash really does with them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Launch;
use crate::files::Files;
use crate::machine::Machine;

/// Each is followed by `exec "$@"`, or has an `exec` of its own.
const KNOWN: &[&str] = &[
    r#"export LD_LIBRARY_PATH="$(dirname "$(readlink -f "$0")")/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}""#,
    r#"D="$( cd "$( dirname "${BASH_SOURCE[0]}" )/.." >/dev/null 2>&1 && pwd )"; export LD_LIBRARY_PATH=$D/lib:$LD_LIBRARY_PATH"#,
    r#"S=$0; while [ -h "$S" ]; do D=$(cd -P "$(dirname "$S")" && pwd); S=$(readlink "$S"); [[ $S != /* ]] && S=$D/$S; done
       LD_LIBRARY_PATH=${S%/*/*}/lib; export LD_LIBRARY_PATH"#,
    r#"LD_LIBRARY_PATH=`dirname $0`/x exec "$@""#,
    r#"exec env LD_LIBRARY_PATH=/a "$@""#,
    r#"unset LD_LIBRARY_PATH; LD_LIBRARY_PATH=/not/exported"#,
    r#"set -euo pipefail -a; unset LD_LIBRARY_PATH; LD_LIBRARY_PATH=${OTHER:-/default}"#,
    r#"add() { local folder=$1; case ":$LD_LIBRARY_PATH:" in *":$folder:"*) return ;; esac; LD_LIBRARY_PATH+=":$folder"; }
       add /old; add /new; add /new; export LD_LIBRARY_PATH=$LD_LIBRARY_PATH${folder-}"#,
    r#"if [ -d "$ROOT/absent" ]; then A=1; elif [[ -f $ROOT/lib/one.sh && ! -z $ROOT ]]; then A=2; else A=3; fi; export LD_LIBRARY_PATH=/$A"#,
    r#"for file in "$ROOT"/lib/*.sh; do . "$file"; done"#,
    r#"[ $# -gt 5 ] || set -- env LD_LIBRARY_PATH=/set "$@"; (export LD_LIBRARY_PATH=/inner); ls / >/dev/null"#,
    r#"name=LD_LIBRARY_PATH; eval "export $name=/by/eval"; [ "${1:0:1}" = / ] || exit 1"#,
    r#"command -v absent-tool >/dev/null && echo found; parts=("$ROOT"/quiet/*@(.txt|.sh)); for part in "${parts[@]}"; do source "$part"; done"#,
];

const NOT_KNOWN: &[&str] = &[
    "export LD_LIBRARY_PATH=/known:$(uname -m)",
    "if grep -q x /etc/passwd; then export LD_LIBRARY_PATH=/known; fi",
    r#"export LD_LIBRARY_PATH=/known; eval "$(cat /etc/hostname)""#,
    r#"export LD_LIBRARY_PATH=/known; . "$ROOT/lib/$(uname).sh""#,
    "f() { grep -q x /etc/passwd && return; export LD_LIBRARY_PATH=/known; }; f",
    "for i in 1 2; do grep -q x /etc/passwd && break; export LD_LIBRARY_PATH=/known; done",
    "while read -r line; do export LD_LIBRARY_PATH=/known; done </etc/passwd",
    "export LD_LIBRARY_PATH=/known; f() { f; f; }; f",
];

/// Writes a launcher in `root/bin`, and gives a link to it.
fn launcher(root: &Path, body: &str) -> PathBuf {
    for folder in ["bin", "lib", "quiet"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    fs::write(root.join("lib/one.sh"), "export LD_LIBRARY_PATH=/one:$LD_LIBRARY_PATH\nreturn\nexit 1\n").unwrap();
    fs::write(root.join("quiet/greet.sh"), "echo >&2 \"$LD_LIBRARY_PATH\"\n").unwrap();
    fs::write(root.join("bin/run"), format!("#!/bin/bash\nshopt -s extglob\n{body}\nexec \"$@\"\n")).unwrap();
    fs::set_permissions(root.join("bin/run"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("bin/run", root.join("link")).unwrap();
    root.join("link")
}

fn variables(root: &Path) -> [(String, String); 3] {
    [("LD_LIBRARY_PATH", "/old"), ("PATH", "/usr/bin:/bin"), ("ROOT", root.to_str().unwrap())]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
}

fn followed(root: &Path, launcher: &Path) -> (Launch, Machine) {
    let files = Files::native();
    let base = Machine::with_variables(variables(root).into_iter());
    let words = [launcher.to_str().unwrap(), "/usr/bin/printenv", "LD_LIBRARY_PATH"].map(str::to_owned);
    let launch = Launch::inherited(&files, &base).following(&files, words.to_vec(), launcher);
    let machine = launch.machine(&files, &base);
    (launch, machine)
}

#[test]
fn a_launcher_gives_the_variables_that_bash_gives() {
    for body in KNOWN {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let link = launcher(&root, body);
        let mut command = Command::new("bash");
        command.arg(&link).args(["/usr/bin/printenv", "LD_LIBRARY_PATH"]).env_clear().envs(variables(&root));
        let real = String::from_utf8(command.output().unwrap().stdout).unwrap();
        let (launch, machine) = followed(&root, &link);
        assert_eq!(machine.variable("LD_LIBRARY_PATH").unwrap_or_default(), real.trim_end(), "{body}");
        assert!(machine.changes().get("LD_LIBRARY_PATH").is_none_or(|change| change.is_known), "{body}");
        assert_eq!(launch.program.unwrap(), Path::new("/usr/bin/printenv"), "{body}");
    }
}

#[test]
fn what_depends_on_a_program_is_not_known_and_keeps_its_known_entries() {
    for body in NOT_KNOWN {
        let folder = tempfile::tempdir().unwrap();
        let (_, machine) = followed(folder.path(), &launcher(folder.path(), body));
        assert!(!machine.changes()["LD_LIBRARY_PATH"].is_known, "{body}");
        assert_eq!(machine.variable("LD_LIBRARY_PATH").unwrap(), "/known", "{body}");
    }
}

#[test]
fn a_script_that_is_nested_past_the_bound_is_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let body = format!("export LD_LIBRARY_PATH={}x{}", "$(echo ".repeat(13), ")".repeat(13));
    let (launch, machine) = followed(folder.path(), &launcher(folder.path(), &body));
    assert!(!machine.changes()["LD_LIBRARY_PATH"].is_known && launch.program.is_none());
}
