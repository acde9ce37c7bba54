//! The shell scripts of a tree that start its programs, or the environments in it, with other variables.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Target;
use crate::launch::{self, Launch};
use crate::scenario::Assumption;
use crate::{knowledge, text};

pub(super) struct Launcher {
    script: PathBuf,
    launch: Launch,
}

impl Target {
    /// The scripts among the files of this target that start something, and change what it loads.
    pub(super) fn launchers(&mut self) -> Vec<Launcher> {
        let paths = std::mem::take(&mut self.other_files);
        let scripts = paths.into_par_iter().filter(|path| launch::is_shell_script(&self.files, path));
        let launchers = scripts.map(|script| Launcher { launch: self.launch.of_script(&self.files, &script), script });
        let starts_something = |launch: &Launch| launch.program.is_some() || launch.gaps.len() > self.launch.gaps.len();
        launchers
            .filter(|one| starts_something(&one.launch) && one.launch.steering() != self.launch.steering())
            .collect()
    }

    /// Starts an environment as its launchers do, if they all agree.
    pub(super) fn use_launchers(&mut self, launchers: &[Launcher]) {
        let own: Vec<&Launch> =
            launchers.iter().map(|one| &one.launch).filter(|launch| self.is_started_by(launch)).collect();
        if let Some(&first) = own.first().filter(|first| own.iter().all(|other| other.steering() == first.steering())) {
            self.relaunch(first.clone());
        }
    }

    /// Starts each program of a tree as its launcher does. Those with other variables than the tree's become targets.
    ///
    /// The tree takes those of its first launcher, since a program that has none is mostly a helper of one that has. That
    /// does not hold where a package manager has put many programs together.
    pub(super) fn split_by_launcher(&mut self, folder: &Path, launchers: &[Launcher]) -> Vec<Self> {
        let programs = self.programs_among(&self.layout.loose);
        let program_of = |launcher: &Launcher| {
            let real = self.files.real_path(launcher.launch.program.as_ref()?)?;
            programs.iter().find(|path| self.files.real_path(path).as_ref() == Some(&real))
        };
        let started: Vec<(&Launcher, &PathBuf)> =
            launchers.iter().filter_map(|one| Some((one, program_of(one)?))).collect();
        let places = &knowledge::programs().places;
        let is_packaged = places.system.iter().any(|system| system.starts_with(folder) || folder.starts_with(system))
            || self.files.is_conda_prefix(folder);
        let undecided = || launchers.iter().find(|one| one.launch.program.is_none());
        let main =
            started.first().map(|(one, _)| *one).or_else(undecided).filter(|_| !is_packaged && !programs.is_empty());

        let root = self.root();
        let mut others: Vec<Self> = Vec::new();
        let is_main = |one: &Launcher| main.is_some_and(|main| main.launch.steering() == one.launch.steering());
        for (launcher, program) in started.iter().filter(|(one, _)| !is_main(one)) {
            let mut target = Self::empty(&root.launched(launcher.launch.clone()));
            target.description = format!("the launcher {}", text::file_name(&launcher.script));
            target.layout.loose = vec![(*program).clone()];
            others.push(target);
            if !started.iter().any(|(one, other)| other == program && is_main(one)) {
                self.layout.loose.retain(|path| path != *program);
            }
        }
        if let Some(main) = main {
            self.relaunch(main.launch.clone());
            for program in programs.iter().filter(|program| !started.iter().any(|(_, other)| other == program)) {
                let reason =
                    format!("it is taken to be started with the variables of {}", text::file_name(&main.script));
                self.assumptions.push(Assumption { path: program.clone(), reason });
            }
        }
        others
    }
}
