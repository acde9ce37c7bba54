//! Finds what a project has built. Git ignores built files, so a pre-commit hook is never handed them.
//!
//! A file is judged where it is imported from: in an install of the project, in place, or in a wheel. The copies that
//! a build leaves on its way there have other search paths and other neighbours.

use std::path::{Path, PathBuf};

use super::project_files::{ProjectFiles, Stage, Tree};
use super::project_programs::{self, Programs};
use super::{Error, Options, Root, Target};
use crate::files::{Files, Gap};
use crate::python::{self, Focus};

pub enum Built {
    /// The project as it is installed in its environment.
    Installed(Box<Target>),
    /// The folder that would be on `sys.path`, and the native files of the packages in it.
    Tree(PathBuf, Vec<PathBuf>),
    Wheel(PathBuf),
    Programs(Programs),
}

#[derive(Default)]
pub struct Outputs {
    pub built: Vec<Built>,
    /// Built files that are older than the build files, and import hooks that were not followed.
    pub doubts: Vec<Gap>,
    /// The folders of the intermediate copies that were left out.
    pub left_out: Vec<PathBuf>,
}

pub fn outputs(root: &Root, folder: &Path, options: &Options) -> Result<Outputs, Error> {
    let files = Files::native();
    let found = ProjectFiles::read(&files, folder);
    let mut outputs = Outputs::default();
    // Without an interpreter nothing is installed, and each other output reports that for itself.
    let installed = Target::of_python(root, options).ok();
    let mut paths = Vec::new();
    let mut edited = Vec::new();
    for install in installed.iter().flat_map(|target| installs(target, folder)) {
        outputs.doubts.extend(install.hooks);
        if !install.paths.is_empty() {
            let written = [&install.paths[..], &[install.record]].concat();
            outputs.doubts.extend(found.staleness(&install.origin.folder, &written));
            edited.extend(install.origin.is_editable.then_some(install.origin.folder));
            paths.extend(install.paths);
        }
    }
    let has_install = !paths.is_empty();
    let has_hook_gap = !has_install && !outputs.doubts.is_empty();

    let mut trees = found.trees();
    let wheels = found.wheels();
    // An editable install shows which files of its project are imported.
    trees.retain(|tree| !edited.iter().any(|project| project == found.project_of(&tree.paths[0])));
    let has_final = has_install || !wheels.is_empty() || trees.iter().any(|tree| tree.stage == Stage::InPlace);
    let is_judged = |tree: &Tree| match tree.stage {
        Stage::InPlace => true,
        Stage::Staged => !has_final,
        // Without a back end nothing installs it, so it is imported from there.
        Stage::Intermediate => !has_final && !python::has_back_end(&files, found.project_of(&tree.paths[0])),
    };
    let (trees, left_out): (Vec<Tree>, Vec<Tree>) = trees.into_iter().partition(is_judged);
    outputs.left_out = left_out.into_iter().map(|tree| tree.base).collect();

    let is_blind = has_hook_gap && trees.is_empty() && wheels.is_empty();
    if let Some(mut target) = installed
        && (has_install || is_blind)
    {
        target.layout.focus = Focus::Under(paths);
        target.description = format!("as installed for {}", target.python_name());
        if is_blind {
            let advice = "name the built files with `targets` in the configuration";
            target.refused.push(Error(format!("nothing was checked: the editable install was not followed; {advice}")));
        }
        outputs.built.push(Built::Installed(Box::new(target.add_options(folder, options)?)));
    }
    for Tree { base, paths, .. } in trees {
        outputs.doubts.extend(found.staleness(found.project_of(&paths[0]), &paths));
        outputs.built.push(Built::Tree(base, paths));
    }
    for wheel in wheels {
        outputs.doubts.extend(found.staleness(folder, std::slice::from_ref(&wheel)));
        outputs.built.push(Built::Wheel(wheel));
    }
    if outputs.built.is_empty() && !python::has_back_end(&files, folder) {
        for programs in project_programs::find(&files, folder) {
            outputs.doubts.extend(found.staleness(folder, &programs.paths).filter(|_| programs.is_build));
            outputs.built.push(Built::Programs(programs));
        }
    }
    Ok(outputs)
}

struct Install {
    origin: python::Origin,
    /// Its native files.
    paths: Vec<PathBuf>,
    /// It is written at each install, also when the linker had nothing to do.
    record: PathBuf,
    hooks: Vec<Gap>,
}

/// The distributions that were installed from the project's folder, or from one inside it.
fn installs(target: &Target, folder: &Path) -> Vec<Install> {
    let Some(python) = &target.layout.interpreter else { return Vec::new() };
    // pip keeps the checkouts of other people's projects in the environment, which may lie in the project.
    let checkouts = python.prefix.join("src");
    let is_project = |origin: &python::Origin| {
        origin.folder.starts_with(folder) && (!origin.folder.starts_with(&checkouts) || folder.starts_with(&checkouts))
    };
    let mut origins = python.sites.iter().flat_map(|site| python::Origin::in_site(&target.files, site));
    if !origins.any(|(_, origin)| is_project(&origin)) {
        return Vec::new();
    }
    let environment = target.read();
    let install = |(_, package): (_, &python::Package)| {
        let distribution = &package.distribution;
        let origin = distribution.origin.clone().filter(is_project)?;
        let hooks = environment.gaps.iter().filter(|gap| distribution.path_files.contains(&gap.path));
        let mut natives: Vec<_> = package.natives.iter().map(|&id| environment.native(id)).collect();
        natives.sort_by_key(|native| !native.is_module());
        Some(Install {
            origin,
            paths: natives.into_iter().map(|native| native.path.clone()).collect(),
            record: distribution.metadata.join("RECORD"),
            hooks: hooks.cloned().collect(),
        })
    };
    environment.packages().filter_map(install).collect()
}
