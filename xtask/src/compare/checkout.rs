//! An author's checkout of a project of `testdata/projects`, with pre-commit installed and an environment outside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;
use tempfile::TempDir;

use crate::{process, venv};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Unbuilt,
    Editable,
    Installed,
    Wheel,
}

/// A repository with this project's hooks, whose package installs a binary that is already built.
pub struct Hook {
    folder: TempDir,
    tools: PathBuf,
}

const PUBLISH: &str = r#"
mkdir hook && cd hook
cp "$REPOSITORY/.pre-commit-hooks.yaml" . && ln -s "$ABILINT" abilint
echo 'import setuptools; setuptools.setup(name="abilint", packages=[], data_files=[("bin", ["abilint"])])' >setup.py
git init -q && git add . && git commit -qm hook && git tag published
"#;

const CLONE: &str = r#"
mkdir "$PROJECT" && cd "$PROJECT"
cp -r "$REPOSITORY"/testdata/projects/{common,"$PROJECT"}/. . && mv gitignore .gitignore
echo "repos: [{repo: '$OLDPWD/hook', rev: published, hooks: [{id: abilint}]}]" >.pre-commit-config.yaml
git init -q && git add . && git commit -qm project && git tag correct
"$TOOLS/bin/pre-commit" install --install-hooks
"#;

impl Hook {
    pub fn publish(abilint: &Path) -> Result<Self> {
        let hook = Self { folder: tempfile::tempdir()?, tools: venv::authors_tools()? };
        process::read(hook.shell(PUBLISH).env("ABILINT", abilint))?;
        Ok(hook)
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = process::without_loader_variables("bash");
        command.args(["-euo", "pipefail", "-c", script]).current_dir(&self.folder);
        command.env("REPOSITORY", crate::repository()).env("TOOLS", &self.tools);
        command.env("PRE_COMMIT_HOME", self.folder.path().join("cache")).env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "author")
                .env(format!("GIT_{role}_EMAIL"), "author@example.invalid");
        }
        command.env_remove("CARGO_TARGET_DIR");
        command
    }
}

pub struct Checkout<'a> {
    hook: &'a Hook,
    folder: PathBuf,
    pub environment: PathBuf,
}

/// The back ends come from the tools, so that the author's environment holds only the project.
const PIP: &str = r#"pip() { PATH=$PATH:$TOOLS/bin PYTHONPATH=$(echo "$TOOLS"/lib/python*/site-packages) python -m pip -q "$@" \
  --no-build-isolation --no-index --no-deps --no-cache-dir; }"#;

impl<'a> Checkout<'a> {
    pub fn new(hook: &'a Hook, project: &str) -> Result<Self> {
        let outer = hook.folder.path().canonicalize()?;
        let environment = outer.join(format!("{project}-environment"));
        venv::create(&environment)?;
        process::read(hook.shell(CLONE).env("PROJECT", project))?;
        Ok(Self { hook, folder: outer.join(project), environment })
    }

    /// The correct sources, with nothing built but the objects that a compiler can use again.
    pub fn reset(&self) -> Result<()> {
        self.run("git reset -q --hard correct; rm -rf dist wheelhouse src/sample/*.so \"$VIRTUAL_ENV\"/lib/*/site-packages/*")
    }

    pub fn replace(&self, file: &str, old: &str, new: &str) -> Result<()> {
        let text = fs::read_to_string(self.folder.join(file))?;
        ensure!(text.contains(old), "{file} does not hold {old}");
        Ok(fs::write(self.folder.join(file), text.replace(old, new))?)
    }

    /// Adds a line to a file, if the project has it.
    pub fn append(&self, file: &str, line: &str) -> Result<()> {
        let path = self.folder.join(file);
        if path.exists() {
            fs::write(&path, format!("{}{line}\n", fs::read_to_string(&path)?))?;
        }
        Ok(())
    }

    /// `variables` are assignments of a shell.
    pub fn build(&self, form: Form, variables: &str, tag: Option<&str>) -> Result<()> {
        let build = match form {
            Form::Unbuilt => return Ok(()),
            Form::Editable => "install --editable .",
            Form::Installed => "install .",
            Form::Wheel => "wheel --wheel-dir dist .",
        };
        // setuptools does not link again when only the flags have changed, nor does the build script run again.
        self.run(&format!(
            "{PIP}; rm -rf dist build/lib.*; [ ! -e build.rs ] || touch inner.c; {variables} pip {build}"
        ))?;
        let retag = |tag| format!("\"$TOOLS/bin/wheel\" tags --remove --platform-tag {tag}_$(uname -m) dist/*.whl");
        tag.map_or(Ok(()), |tag| self.run(&retag(tag)))
    }

    /// Runs a command of the tools on the wheel. One that it writes to `wheelhouse` takes the place of the old one.
    pub fn rework_wheel(&self, command: &str) -> Result<()> {
        self.run(&format!("PATH=$TOOLS/bin:$PATH; {command}; [ ! -d wheelhouse ] || rm -r dist"))
    }

    /// Whether the package really imports and works.
    pub fn imports(&self, form: Form) -> Result<bool> {
        let unpack =
            "export PYTHONPATH=$(mktemp -d -p \"$VIRTUAL_ENV\"); python -m zipfile -e */*.whl \"$PYTHONPATH\";";
        let unpack = if form == Form::Wheel { unpack } else { "" };
        let script = format!("{unpack} cd /; python -c 'import sample; assert sample.answer() == 42'");
        Ok(process::capture(&mut self.shell(&script))?.status.success())
    }

    pub fn link_flags(&self) -> Result<String> {
        process::read(&mut self.shell("python -c 'import sysconfig; print(sysconfig.get_config_var(\"LDSHARED\"))'"))
    }

    /// What a commit of everything prints, as an error if it is refused.
    pub fn commit(&self, variables: &str) -> Result<Result<String, String>> {
        let script = format!("git add --all; {variables} git commit --allow-empty --message change 2>&1");
        let output = process::capture(&mut self.shell(&script))?;
        let said = String::from_utf8_lossy(&output.stdout).into_owned();
        Ok(if output.status.success() { Ok(said) } else { Err(said) })
    }

    /// Changes to the hook that runs the abilint on `PATH`, and gives the variables that put one there.
    pub fn use_system_hook(&self) -> Result<String> {
        self.replace(".pre-commit-config.yaml", "id: abilint", "id: abilint-system")?;
        Ok(format!("PATH=$PATH:'{}'", self.hook.folder.path().join("hook").display()))
    }

    fn run(&self, script: &str) -> Result<()> {
        process::read(&mut self.shell(script)).map(drop)
    }

    /// A shell in the checkout, with the environment active.
    fn shell(&self, script: &str) -> Command {
        let mut command = self.hook.shell(&format!("source \"$ENVIRONMENT/bin/activate\"\n{script}"));
        command.current_dir(&self.folder).env("ENVIRONMENT", &self.environment);
        command
    }
}
