//! A temporary folder in which shell commands run, shut off from the host's variables and configuration.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/fixtures");

/// The host's `python3`, behind any shim or virtual environment.
pub struct Python {
    pub executable: PathBuf,
    include: PathBuf,
    pub version: String,
}

pub static PYTHON: LazyLock<Python> = LazyLock::new(|| {
    let code = "import os, sys, sysconfig as c; print(os.path.realpath(sys._base_executable), \
                c.get_config_var('INCLUDEPY'), c.get_python_version(), sep='\\n')";
    let output = Command::new("python3").args(["-I", "-c", code]).output();
    let text = String::from_utf8(output.expect("install the Debian package python3").stdout).unwrap();
    let [executable, include, version] = text.lines().collect::<Vec<_>>()[..] else { panic!("python3 said {text:?}") };
    assert!(Path::new(include).join("Python.h").exists(), "missing Python.h; install the Debian package python3-dev");
    Python { executable: executable.into(), include: include.into(), version: version.to_owned() }
});

pub struct Sandbox {
    /// Holds the working folder, and beside it the home, the temporary files and a fence of configuration.
    outer: TempDir,
    pub folder: PathBuf,
    case: PathBuf,
}

impl Sandbox {
    /// A sandbox in which this script has run.
    #[track_caller]
    pub fn with(script: &str) -> Self {
        Self::for_case(Path::new(FIXTURES), script)
    }

    /// The same, with `$CASE` set to a fixture's folder.
    #[track_caller]
    pub fn for_case(case: &Path, script: &str) -> Self {
        let outer = tempfile::Builder::new().prefix("abilint").tempdir().unwrap();
        for name in ["work", "home", "tmp"] {
            fs::create_dir(outer.path().join(name)).unwrap();
        }
        // This ends the search for a configuration, and hides the host's driver and GPU.
        fs::write(outer.path().join("abilint.toml"), "cuda-driver = \"none\"\ngpu = [\"none\"]\n").unwrap();
        let folder = outer.path().join("work").canonicalize().unwrap();
        let sandbox = Self { outer, folder, case: case.to_owned() };
        sandbox.ok(script);
        sandbox
    }

    /// Runs a bash script that stops at its first failure. `abilint` and the host's `python3` are on its path.
    #[track_caller]
    pub fn run(&self, script: &str) -> Ran {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let own = [Path::new(env!("CARGO_BIN_EXE_abilint")), &PYTHON.executable].map(|file| file.parent().unwrap());
        let path = own.map(Path::to_owned).into_iter().chain(std::env::split_paths(&inherited));
        let path = path.chain(["/usr/sbin".into(), "/sbin".into()]);
        // The limit only turns a hang into a failure.
        let output = Command::new("timeout")
            .args(["300", "bash", "-euo", "pipefail", "-c"])
            .arg(format!("ulimit -c 0; source \"$FIXTURES/lib.sh\"\n{script}\nexit"))
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("HOME", self.outer.path().join("home"))
            .env("TMPDIR", self.outer.path().join("tmp"))
            .envs([("LC_ALL", "C.UTF-8"), ("PYTHONDONTWRITEBYTECODE", "1")])
            .envs([("FIXTURES", FIXTURES), ("PYTHON_VERSION", &PYTHON.version)])
            .envs([("PYTHON", &PYTHON.executable), ("PYTHON_INCLUDE", &PYTHON.include), ("CASE", &self.case)])
            .stdin(Stdio::null())
            .output()
            .expect("install the Debian package coreutils");
        let ran = Ran {
            script: script.to_owned(),
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        };
        assert!(!ran.stderr.contains("missing tool: ") && !ran.stderr.contains("panicked at"), "{ran}");
        assert_ne!(ran.status, 124, "the command hung\n{ran}");
        ran
    }

    /// Runs a script that must succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> Ran {
        self.run(script).exits(0)
    }

    /// Runs `abilint` with these shell words, for a JSON report.
    #[track_caller]
    pub fn check(&self, arguments: &str) -> Ran {
        self.run(&format!("abilint {arguments} --format json"))
    }

    /// Asserts that each error of `--import PACKAGE` is in the default verdict too, for every package of `env`.
    #[track_caller]
    pub fn has_parity(&self, arguments: &str) {
        if !arguments.contains("--import") && !arguments.contains("--script") {
            self.ok(&format!("python3 $FIXTURES/../oracles/parity.py abilint {arguments}"));
        } else if self.folder.join("env").is_dir() {
            self.has_parity("env");
        }
    }

    /// Runs `abilint` with shell words that it must refuse, for a reason that holds this text.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, reason: &str) -> Ran {
        self.run(&format!("abilint {arguments}")).exits(2).complains(reason)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder.join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    /// The absolute form of a path in the working folder, in which `$SITE` stands for the site folder.
    pub fn path(&self, name: &str) -> String {
        let site = format!("env/lib/python{}/site-packages", PYTHON.version);
        format!("{}/{}", self.folder.display(), name.replace("$SITE", &site))
    }
}

/// A finished script. The assertions chain, and show all of it when they fail.
pub struct Ran {
    script: String,
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "the exit status is wrong\n{self}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "standard output lacks {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "the output holds {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "standard error lacks {text:?}\n{self}");
        self
    }

    /// Holds the findings of a JSON report, in any order, against lines such as `error missing-library codec`:
    /// the severity, the rule and the packages.
    #[track_caller]
    pub fn finds(self, expected: &[&str]) -> Self {
        let line = |finding: &Value| {
            let mut packages = strings(&finding["packages"]);
            packages.sort_unstable();
            [vec![text(&finding["severity"]), text(&finding["rule"])], packages].concat().join(" ")
        };
        let (mut found, mut expected) = (self.findings().iter().map(line).collect::<Vec<_>>(), expected.to_vec());
        found.sort();
        expected.sort_unstable();
        assert_eq!(found, expected, "the findings are wrong\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// The findings of a JSON report, less the notes about the host's own standard library.
    #[track_caller]
    pub fn findings(&self) -> Vec<Value> {
        let is_hosts = |finding: &Value| finding["severity"] == "note" && finding.to_string().contains("/lib-dynload/");
        list(&self.json()["findings"]).iter().filter(|finding| !is_hosts(finding)).cloned().collect()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|all| &all[..all.floor_char_boundary(6000)]);
        write!(formatter, "$ {}\nstatus {}\n--- stdout\n{stdout}\n--- stderr\n{stderr}", self.script, self.status)
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn strings(value: &Value) -> Vec<&str> {
    list(value).iter().map(text).collect()
}
