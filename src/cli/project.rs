//! What `--project` checks, and what it says when that is nothing.

use std::path::{Path, PathBuf};

use super::config::Config;
use super::{Stop, output};
use crate::files::{Files, Gap};
use crate::machine::Machine;
use crate::target::project::{self, Built};
use crate::target::{self, Options, Root, Target};
use crate::text;

/// A target that is yet to be opened.
pub enum Wanted {
    Named(PathBuf),
    Built(PathBuf, Built),
}

impl Wanted {
    /// The target as it is shown, and what it holds.
    pub fn open(self, root: &Root, options: &Options) -> (PathBuf, Result<Vec<Target>, target::Error>) {
        let (given, built) = match self {
            Self::Named(given) => (given, None),
            Self::Built(given, built) => (given, Some(built)),
        };
        let opened = match built {
            Some(Built::Installed(target)) => Ok(vec![*target]),
            Some(Built::Tree(_, files)) => Target::own(root, &given, files, options).map(|target| vec![target]),
            Some(Built::Programs(programs)) => {
                Target::programs(root, &given, programs.paths, programs.is_build, options).map(|target| vec![target])
            }
            Some(Built::Wheel(_)) | None => Target::open_all(root, &given, options),
        };
        (given, opened)
    }
}

pub fn folder(config: &Config) -> PathBuf {
    let files = Files::native();
    let folder = config.folder().unwrap_or(files.working_folder());
    files.real_path(folder).unwrap_or_else(|| folder.to_owned())
}

/// The targets, and the doubts about them that the author must hear even when they pass.
pub fn targets(
    root: &Root,
    config: &Config,
    options: &Options,
    allows_unbuilt: bool,
) -> Result<(Vec<Wanted>, Vec<Gap>), Stop> {
    let folder = folder(config);
    let (targets, doubts, looked_for): (Vec<Wanted>, _, _) = match config.targets(root) {
        Some(targets) => {
            let existing = targets.into_iter().filter(|path| root.has(path));
            (existing.map(Wanted::Named).collect(), Vec::new(), "none of the configured targets exists".to_owned())
        }
        None => {
            let outputs = project::outputs(root, &folder, options)?;
            let wanted = |built| match &built {
                Built::Installed(_) => Wanted::Built(shown(&folder), built),
                Built::Tree(path, _) | Built::Wheel(path) => Wanted::Built(shown(path), built),
                Built::Programs(programs) => Wanted::Built(shown(&programs.base), built),
            };
            (outputs.built.into_iter().map(wanted).collect(), outputs.doubts, absence(options, &outputs.left_out))
        }
    };
    if targets.is_empty() {
        if !allows_unbuilt {
            return Err(Stop::Plain(format!("nothing was checked: {looked_for}. {}", ways_on())));
        }
        output::remark(&format!("nothing was checked: {looked_for}"));
    }
    Ok((targets, doubts))
}

fn absence(options: &Options, left_out: &[PathBuf]) -> String {
    let mut text = "the project has no built extension, wheel or program".to_owned();
    if let Some(python) = &options.python {
        text += &format!(", and none is installed for {}", shown(python).display());
    }
    if !left_out.is_empty() {
        let folders: Vec<String> = left_out.iter().map(|folder| shown(folder).display().to_string()).collect();
        text += &format!(" (the copies in {} are not what is imported)", text::list(&folders, 2));
    }
    text
}

fn ways_on() -> &'static str {
    match Machine::native().variable("PRE_COMMIT") {
        Some(_) => {
            "Build it first, or let this one commit pass with `SKIP=abilint,abilint-system git commit`. With \
             `args: [--allow-unbuilt]` the hook passes until something is built"
        }
        None => "Build it first, or pass --allow-unbuilt, or set `allow-unbuilt = true` in the configuration",
    }
}

/// A path from the working folder, if it lies under that.
pub fn shown(path: &Path) -> PathBuf {
    match path.strip_prefix(Files::native().working_folder()) {
        Ok(inner) if inner.as_os_str().is_empty() => ".".into(),
        inner => inner.unwrap_or(path).to_owned(),
    }
}
