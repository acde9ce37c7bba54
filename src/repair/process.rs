//! Runs installers. No shell is involved, and none of them can ask a question.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

use super::Error;
use crate::{files, text};

/// A temporary folder for downloads. While it exists, a signal only stops the work, so that the folder is still removed.
pub struct Scratch {
    folder: Option<TempDir>,
    path: PathBuf,
    folders_made: usize,
    is_interrupted: Arc<AtomicBool>,
    is_removed: Arc<AtomicBool>,
}

/// What a program has printed, and its exit status.
pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    stderr: String,
}

impl Output {
    pub fn is_success(&self) -> bool {
        self.status == Some(0)
    }

    /// The last line of standard error, where installers say why they have failed.
    pub fn complaint(&self) -> &str {
        self.stderr.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or("it gives no reason")
    }
}

impl Scratch {
    pub fn new() -> Result<Self, Error> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        let is_removed = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register_conditional_default(signal, is_removed.clone())?;
            signal_hook::flag::register(signal, is_interrupted.clone())?;
        }
        let folder = tempfile::Builder::new().prefix("abilint-fix-").tempdir()?;
        let path = folder.path().canonicalize()?;
        Ok(Self { folder: Some(folder), path, folders_made: 0, is_interrupted, is_removed })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn new_folder(&mut self) -> Result<PathBuf, Error> {
        self.folders_made += 1;
        let folder = self.path.join(self.folders_made.to_string());
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// How many bytes the folder holds.
    pub fn size(&self) -> u64 {
        let entries = walkdir::WalkDir::new(&self.path).into_iter().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).filter(|file| file.is_file()).map(|file| file.len()).sum()
    }

    pub fn stop_if_interrupted(&self) -> Result<(), Error> {
        if self.is_interrupted.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs an installer that leaves the environment alone. Its own temporary files and conda's packages go in here.
    pub fn capture(&self, arguments: &[OsString]) -> Result<Output, Error> {
        let stdout = self.path.join("stdout");
        let stderr = self.path.join("stderr");
        let mut command = command(arguments)?;
        command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        command.env("TMPDIR", &self.path).env("CONDA_PKGS_DIRS", self.path.join("conda"));
        // Starting the interpreter would otherwise leave compiled files in the environment.
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        let mut child = command.spawn().map_err(|error| cannot_start(arguments, &error))?;
        let status = loop {
            let status = child.try_wait()?;
            if let Err(interrupted) = self.stop_if_interrupted() {
                let _ = child.kill().and_then(|()| child.wait());
                return Err(interrupted);
            }
            match status {
                Some(status) => break status.code(),
                None => std::thread::sleep(Duration::from_millis(10)),
            }
        };
        Ok(Output { status, stdout: text::decode(&fs::read(stdout)?), stderr: text::decode(&fs::read(stderr)?) })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(self.folder.take());
        self.is_removed.store(true, Ordering::Relaxed);
    }
}

/// Runs an installer that changes the environment. The user sees what it prints, on standard error.
pub fn run(arguments: &[OsString]) -> Result<(), Error> {
    let status = command(arguments)?.stdout(std::io::stderr()).status();
    match status.map_err(|error| cannot_start(arguments, &error))? {
        status if status.success() => Ok(()),
        status => Err(Error::Failed(format!("the installer has failed ({status})"))),
    }
}

fn command(arguments: &[OsString]) -> Result<Command, Error> {
    let (program, rest) = arguments.split_first().ok_or_else(|| Error::Failed("a command is empty".to_owned()))?;
    let mut command = Command::new(program);
    command.args(rest).stdin(Stdio::null());
    Ok(command)
}

fn cannot_start(arguments: &[OsString], error: &std::io::Error) -> Error {
    let program = arguments.first().map(text::shell_word).unwrap_or_default();
    Error::Failed(format!("the environment's installer, {program}, cannot be started: {}", files::cause(error)))
}
