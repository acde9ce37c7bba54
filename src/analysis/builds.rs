//! Packages that hold several builds of one extension, and pick one when they are imported.
//!
//! The builds that are not picked are for other environments, so it is no fault that they cannot load in this one.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::checks::Context;
use crate::python::Native;
use crate::scenario::{Purpose, Run};

/// Whether a load opens a build that its package has passed over. Such a file lies in `kit/cu13`, say, and has a namesake in
/// `kit/cu12`, from which alone the package's import loads.
pub(super) fn is_spare(context: &Context, run: &Run, index: usize) -> bool {
    let environment = context.environment;
    let Some(id) = run.loads[index].subject else { return false };
    let native = environment.native(id);
    let of_import = run.loads.iter().take(run.inherited).filter(|load| load.purpose == Purpose::Import);
    let loaded: Vec<&Native> = of_import.filter_map(|load| Some(environment.native(load.subject?))).collect();
    let mut folders = loaded.iter().filter_map(|other| numbered_folders(&native.path, &other.path));
    folders.any(|(own, picked)| {
        let namesake =
            native.path.strip_prefix(&own).ok().map(|inner| environment.files.entry_path(&picked.join(inner)));
        namesake.is_some_and(|namesake| environment.native_at(&namesake).is_some())
            && !loaded.iter().any(|other| other.path.starts_with(&own))
    })
}

/// The folders at which two paths part, if their names differ only in digits.
fn numbered_folders(one: &Path, other: &Path) -> Option<(PathBuf, PathBuf)> {
    let (one, other) = (one.parent()?, other.parent()?);
    let (place, names) = one.iter().zip(other).enumerate().find(|(_, (one, other))| one != other)?;
    let letters = |name: &OsStr| name.to_string_lossy().replace(|character: char| character.is_ascii_digit(), "");
    let folder = |path: &Path| path.iter().take(place + 1).collect();
    (letters(names.0) == letters(names.1)).then(|| (folder(one), folder(other)))
}
