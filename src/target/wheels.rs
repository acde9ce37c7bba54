//! Lays wheels and zip archives over a target. Nothing is written to disk, so nothing is left behind.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::root::locate;
use super::{Error, Replacement, Target, wheelhouse};
use crate::files::{self, Content, Files, Gap, Meter, Progress, Zip, archive};
use crate::loader::{Settings, SupplierCache, System};
use crate::python::Focus;
use crate::python::pip::WheelPicker;
use crate::python::wheel::Wheel;
use crate::{text, timing};

/// Whether a target is a wheel or a folder of wheels.
pub fn are_at(root: &Arc<Files>, given: &Path) -> bool {
    let (files, path) = locate(root, given);
    match files.is_folder(&path) {
        true => {
            wheelhouse::wheels_in(&files, &path).is_ok_and(|wheels| !wheels.is_empty())
                && !files.is_folder(&path.join("bin"))
        }
        false => path.extension() == Some("whl".as_ref()),
    }
}

pub fn is_zip(root: &Arc<Files>, given: &Path) -> bool {
    let (files, path) = locate(root, given);
    path.extension() == Some("zip".as_ref()) && !files.is_folder(&path)
}

/// Installs wheels, and the pick of each folder of wheels, in order.
pub fn install(target: &mut Target, sources: &[PathBuf], progress: Option<Progress>) -> Result<(), Error> {
    let Some(python) = target.layout.interpreter.clone() else { return Ok(()) };
    let program = target.store.open(&target.files, &python.program).ok();
    let system = System::new(
        &target.files,
        &target.machine,
        &target.store,
        &SupplierCache::default(),
        &Settings::default(),
        python.platform,
        program.as_ref().and_then(|file| file.interpreter.as_deref()),
    );
    let named = target.layout.release.as_ref().map(|release| release.glibc.clone());
    let pip = WheelPicker::of(&target.files, &python, named.or_else(|| system.ok()?.libc.version.clone()));
    let mut wheels = Vec::new();
    let mut refused = Vec::new();
    for source in sources {
        let (files, place) = locate(&target.files, source);
        let picks = wheelhouse::pick(&files, &place, source, &python, &pip)?;
        // A wheel target for another platform is not meant for this pip, and its files are counted one by one.
        let is_meant = |wheel: &&Wheel| !matches!(target.layout.focus, Focus::Wheels) || !pip.is_foreign(&wheel.name);
        let refusal = |wheel: &Wheel| {
            Some(Gap::new(&files.absolute(&wheel.name.path), format!("pip would refuse it: {}", pip.refusal(wheel)?)))
        };
        let refusals: Vec<Gap> = picks.wheels.iter().filter(is_meant).filter_map(refusal).collect();
        target.layout.gaps.extend(refusals.into_iter().chain(picks.gaps));
        wheels.extend(picks.wheels);
        refused.extend(picks.refused);
    }
    let damaged = verify(wheels.iter().map(|wheel| (&*wheel.name.path, &wheel.files[..])), progress);
    wheels.retain(|wheel| !damaged.iter().any(|(path, _)| *path == wheel.name.path));
    refused.extend(damaged.into_iter().map(|(path, reason)| Error::about(&path, reason)));
    if wheels.is_empty() && !refused.is_empty() {
        return Err(refused.remove(0));
    }

    // Of two wheels of one distribution, the later is what ends up installed.
    let is_last = |index: usize| {
        !wheels[index + 1..].iter().any(|later| later.name.distribution == wheels[index].name.distribution)
    };
    let wheels: Vec<&Wheel> = (0..wheels.len()).filter(|&index| is_last(index)).map(|index| &wheels[index]).collect();
    let (replaced, gaps): (Vec<_>, Vec<_>) =
        wheels.par_iter().map(|wheel| wheel.replaces(&target.files, &python.install_folder)).unzip();
    let mut installed = Zip::default();
    for (wheel, replaced) in wheels.iter().zip(&replaced) {
        replaced.iter().for_each(|path| installed.remove(path));
        wheel.install(&mut installed);
        if !matches!(target.layout.focus, Focus::Wheels) {
            target
                .replacements
                .extend(replaced.iter().filter_map(|path| replacement(wheel, path, &python.install_folder)));
        }
    }
    target.files = Arc::new(target.files.stacked(replaced.into_iter().flatten(), installed));
    target.layout.gaps.extend(gaps.into_iter().flatten());
    if !python.sites.contains(&python.install_folder) {
        target.layout.sites.push(python.install_folder);
    }
    target.layout.wheels = wheels.iter().map(|wheel| wheel.name.clone()).collect();
    target.refused.extend(refused);
    Ok(())
}

/// What a wheel replaces, if this path of it is the installed release's metadata.
fn replacement(wheel: &Wheel, replaced: &Path, site: &Path) -> Option<Replacement> {
    let version = |path: &Path| Some(path.file_stem()?.to_str()?.split('-').nth(1)?.to_owned());
    let extension = replaced.extension()?;
    if replaced.parent() != Some(site) || (extension != "dist-info" && extension != "egg-info") {
        return None;
    }
    let distribution = wheel.name.distribution.clone();
    Some(Replacement { distribution, installed: version(replaced)?, wheel: version(&wheel.name.path)? })
}

/// Lays an archive's files beside it, as unzip would, and gives its top-level folders.
pub fn unpack(target: &mut Target, path: &Path, progress: Option<Progress>) -> Result<Vec<PathBuf>, Error> {
    let (files, file) = locate(&target.files, path);
    let members = files
        .file(&file)
        .and_then(|file| archive::members(&file))
        .map_err(|error| Error::about(path, files::cause(&error)))?;
    if let Some((_, reason)) = verify([(path, &members[..])].into_iter(), progress).pop() {
        return Err(Error::about(path, reason));
    }
    let place = target.files.entry_path(&file);
    let is_flat = members.iter().any(|(member, _)| member.iter().count() == 1);
    let base = if is_flat { place.with_extension("") } else { place.parent().unwrap_or(&place).to_owned() };
    let folders = if is_flat {
        vec![base.clone()]
    } else {
        text::distinct(members.iter().filter_map(|(member, _)| Some(base.join(member.iter().next()?))))
    };
    let mut unpacked = Zip::default();
    members.into_iter().for_each(|(member, content)| unpacked.add(base.join(member), content));
    target.files = Arc::new(target.files.stacked(folders.iter().cloned(), unpacked));
    Ok(folders)
}

/// Inflates the members that a verdict needs, in parallel, and gives the archives that are damaged.
fn verify<'a>(
    archives: impl Iterator<Item = (&'a Path, &'a [(PathBuf, Content)])>,
    progress: Option<Progress>,
) -> Vec<(PathBuf, String)> {
    let is_needed = |member: &Path| {
        text::is_library_name(text::file_name(member).as_bytes())
            || ["METADATA", "WHEEL"].iter().any(|name| member.ends_with(name))
    };
    let mut members: Vec<_> = archives
        .flat_map(|(archive, files)| files.iter().map(move |(member, content)| (archive, member, content)))
        .filter(|(_, member, _)| is_needed(member))
        .collect();
    // The largest go first, so that no core is left with one of them at the end.
    members.sort_by_key(|(_, _, content)| std::cmp::Reverse(content.size));
    let meter = Meter::new(progress, Some(members.iter().map(|(_, _, content)| content.size).sum()));
    let check = |(archive, member, content): (&Path, &PathBuf, &Content)| {
        let error = content.verify(&|bytes| meter.advance(bytes)).err()?;
        Some((
            archive.to_owned(),
            format!("its member {} is damaged: {}", text::file_name(member), files::cause(&error)),
        ))
    };
    let mut damaged: Vec<_> =
        timing::phase("inflating", || members.into_iter().par_bridge().filter_map(check).collect());
    damaged.sort();
    damaged.dedup_by(|a, b| a.0 == b.0);
    damaged
}
