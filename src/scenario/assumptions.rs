//! Libraries that are assumed to have been loaded before a file that cannot load without them.
//!
//! That takes a reason: the code before the load is not known, or opened something that could not be worked out and
//! that may be this library. Each assumption is listed. None ever replaces a library that the loader's search found.

use std::cmp::Reverse;
use std::ffi::OsString;

use super::limit::{Limit, Unseen};
use super::run::{Assumption, Purpose};
use super::session::{Attempt, Session};
use crate::imports::Pattern;
use crate::loader::{Failure, LoadError, Mode, ObjectId, Process};
use crate::python::{Native, NativeId};
use crate::{knowledge, text};

/// How many libraries may be assumed for one file, counting those that the assumed ones need in turn.
const MOST_PRELOADS: usize = 512;

/// A library that may be assumed to have been loaded.
struct Preload {
    file: NativeId,
    is_global: bool,
    reason: String,
}

impl Session<'_> {
    /// Opens a file, after whatever may be assumed to have come first.
    pub(super) fn open_assuming(&mut self, native: &Native, mode: Mode) -> Attempt {
        self.attempt(native, native, mode, &mut Vec::new())
    }

    /// Opens `native`, which is `root` or a library that is assumed for it. `tried` has the libraries assumed so far.
    fn attempt(&mut self, root: &Native, native: &Native, mode: Mode, tried: &mut Vec<NativeId>) -> Attempt {
        let environment = self.simulator.environment;
        loop {
            let failure = match self.dlopen(&native.path, mode) {
                Err(failure) => failure,
                opened => return opened,
            };
            let Some(Preload { file: id, is_global: global, reason: why }) = self.preload_for(root, &failure, tried)
            else {
                return Err(failure);
            };
            if tried.len() >= MOST_PRELOADS {
                self.run.limits.push(Limit {
                    file: root.location.clone(),
                    reason: format!("over {MOST_PRELOADS} libraries would have to be loaded before it"),
                    packages: vec![root.package],
                    position: self.run.loads.len(),
                    unseen: Unseen::Loads,
                });
                return Err(failure);
            }
            tried.push(id);
            let provider = environment.native(id);
            let mode = Mode { global, ..Mode::default() };
            let opened = self.attempt(root, provider, mode, tried)?;
            self.record(
                provider.path.clone(),
                mode,
                Purpose::Assumed,
                environment.native_at(&root.location),
                Ok(opened),
            );
            let reason = format!("it is taken as loaded before {}, because {why}", native.name());
            self.run.assumptions.push(Assumption { path: provider.location.clone(), reason });
        }
    }

    /// Runs the recipe of a framework that extensions link, if a file that its package does not import needs it.
    /// Whoever uses such a file imports the framework first.
    pub(super) fn assume_framework(&mut self, native: &Native) {
        let environment = self.simulator.environment;
        let needed = native.file.iter().flat_map(|file| file.needed());
        let providers = needed.flat_map(|name| environment.natives_named(&name.to_string_lossy()));
        let is_framework = |top: &&String| environment.recipe(top).is_some_and(|recipe| recipe.is_linked_by_extensions);
        let Some(top) = providers.map(|&id| &environment.native(id).top).find(is_framework) else { return };
        if *top != native.top && self.recipes_run.iter().all(|(package, _)| package != top) {
            let _ = self.run_recipe(top);
            let reason = format!("{top} is taken as imported first, because this file is built against it");
            self.run.assumptions.push(Assumption { path: native.location.clone(), reason });
        }
    }

    /// Why a file may have been loaded without that being seen.
    fn reason_to_assume(&self, root: &Native, provider: &Native) -> Option<String> {
        let environment = self.simulator.environment;
        if !self.simulator.is_for_interpreter(root) && root.package == provider.package {
            return Some("the code that opens that is not known".to_owned());
        }
        let recipe = environment.recipe(&root.top);
        if recipe.is_some_and(|recipe| recipe.finds_cuda) && knowledge::cuda().family(&provider.name()).is_some() {
            return Some(format!("{} looks for CUDA's libraries in the installed wheels", root.top));
        }
        let is_related = |package| environment.with_dependencies(package).contains(&provider.package);
        if self.maker.is_guess && is_related(root.package) {
            return Some(format!("this release of {} is newer than what is known of its loads", root.top));
        }
        let mut unresolved = self.unresolved.iter().filter(|unresolved| {
            let package = unresolved.maker.package.filter(|&own| own == root.package || own == provider.package);
            unresolved.pattern.matches(&provider.path, provider.module.as_deref()) && package.is_some_and(is_related)
        });
        let unresolved = unresolved.next()?;
        let place =
            unresolved.maker.site.as_ref().map(|site| format!("line {} of {}", site.line, text::file_name(&site.file)));
        Some(match (&unresolved.pattern, place) {
            (Pattern::Anything, _) | (_, None) => "some of the code before that could not be followed".to_owned(),
            (_, Some(place)) => format!("{place} loads something that could not be worked out"),
        })
    }

    /// A file whose load would cure part of a failure, if there is a reason to assume that load.
    fn preload_for(&self, root: &Native, failure: &Failure, tried: &[NativeId]) -> Option<Preload> {
        match *failure.errors.first()? {
            LoadError::MissingLibrary { .. } => failure.errors.iter().find_map(|error| {
                let LoadError::MissingLibrary { name, requester: Some(_), .. } = error else { return None };
                self.nearest_preload(root, self.copies_with_soname(name), false, tried)
            }),
            LoadError::UndefinedSymbol { object, symbol } if !self.unresolved.is_empty() || self.maker.is_guess => {
                let definers = self.definers(root, &failure.process, object, symbol)?;
                self.nearest_preload(root, definers, true, tried)
            }
            _ => None,
        }
    }

    /// A file that is loaded by its path answers a later request for a name only if that name is its SONAME.
    fn copies_with_soname(&self, name: &OsString) -> Vec<NativeId> {
        let environment = self.simulator.environment;
        let mut copies = environment.natives_named(&name.to_string_lossy()).to_vec();
        copies.retain(|&id| {
            environment.native(id).file.as_ref().is_ok_and(|file| file.dynamic.soname.as_ref() == Some(name))
        });
        copies
    }

    /// The files of a root's package and of its dependencies that would supply a symbol, if they were in the global scope.
    fn definers(&self, root: &Native, process: &Process, object: ObjectId, symbol: u32) -> Option<Vec<NativeId>> {
        let environment = self.simulator.environment;
        // A versioned symbol names the library that should have had it, so no other can stand in.
        if process[object].image.file.versions.at(process.symbol(object, symbol)?.version_index()).is_some() {
            return None;
        }
        let mut definers = Vec::new();
        for package in environment.with_dependencies(root.package) {
            for &id in &environment.package(package).natives {
                let Ok(file) = &environment.native(id).file else { continue };
                // Nor can a second copy of a library that is loaded and lacks the symbol.
                let loaded = file.dynamic.soname.as_ref().and_then(|soname| process.named(soname));
                let is_shadowed =
                    loaded.is_some_and(|copy| !process.would_supply(&process[copy].image.file, object, symbol));
                if !is_shadowed && process.would_supply(file, object, symbol) {
                    definers.push(id);
                }
            }
        }
        Some(definers)
    }

    /// The candidate whose path has most in common with the root's. A package may hold several builds side by side, each with
    /// its own libraries.
    fn nearest_preload(
        &self,
        root: &Native,
        candidates: Vec<NativeId>,
        is_global: bool,
        tried: &[NativeId],
    ) -> Option<Preload> {
        let environment = self.simulator.environment;
        let platform = self.run.process.system.platform;
        let mut preloads = Vec::new();
        for id in candidates {
            let native = environment.native(id);
            let is_library = native.file.as_ref().is_ok_and(|file| file.platform == platform && !file.is_program);
            if is_library && !tried.contains(&id) && native.path != root.path {
                preloads.extend(self.reason_to_assume(root, native).map(|reason| Preload {
                    file: id,
                    is_global,
                    reason,
                }));
            }
        }
        preloads.into_iter().min_by_key(|preload| {
            let parts = environment.native(preload.file).path.iter().zip(&root.path);
            Reverse(parts.take_while(|(one, other)| one == other).count())
        })
    }
}
