//! Packages that hold several builds of one extension, and pick one when they are imported.
//!
//! The builds that are not picked are for other environments, so it is no fault that they cannot load in this one.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::checks::Context;
use crate::python::{Native, NativeId};
use crate::scenario::{Purpose, Run};

/// Whether the file that a load opens is a build that its package has passed over.
pub(super) fn is_spare(context: &Context, run: &Run, index: usize) -> bool {
    let load = &run.loads[index];
    let Some(id) = load.subject.filter(|&id| context.environment.native(id).is_module()) else { return false };
    // Only the package's finder opens a variant such as `core.mpich.abi3.so`, and it may first load what that needs.
    let is_variant = context.environment.finder.is_variant(&context.environment.native(id).name());
    (is_variant && load.purpose == Purpose::Root) || lies_in_spare_folder(context, run, id)
}

/// Whether a file lies in `kit/cu13`, say, and has a namesake in `kit/cu12`, from which alone the package's import loads.
fn lies_in_spare_folder(context: &Context, run: &Run, id: NativeId) -> bool {
    let environment = context.environment;
    let native = environment.native(id);
    let of_import = run.loads[..run.inherited].iter().filter(|load| load.purpose == Purpose::Import);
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
