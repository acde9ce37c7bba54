//! Libraries that are assumed to have been loaded before a file that cannot load without them.
//!
//! That takes a reason: the code before the load is not known, or opened something that could not be worked out and
//! that may be this library. Each assumption is listed. None ever replaces a library that the loader's search found.

use std::cmp::Reverse;

use super::limit::{Limit, Unseen};
use super::run::{Assumption, Purpose};
use super::session::{Attempt, Session};
use crate::imports::Pattern;
use crate::loader::{Failure, LoadError, Mode};
use crate::python::{Native, NativeId};
use crate::{knowledge, text};

/// For one file, with those that its preloads need in turn.
const MOST_PRELOADS: usize = 512;

impl Session<'_> {
    /// Opens a file, after whatever may be assumed to have come first.
    pub(super) fn open_assuming(&mut self, native: &Native, mode: Mode) -> Attempt {
        self.attempt(native, native, mode, &mut Vec::new())
    }

    fn attempt(&mut self, root: &Native, native: &Native, mode: Mode, tried: &mut Vec<NativeId>) -> Attempt {
        let environment = self.simulator.environment;
        loop {
            let failure = match self.dlopen(&native.path, mode) {
                Err(failure) => failure,
                opened => return opened,
            };
            let Some((id, global, why)) = self.preload_for(root, &failure, tried) else { return Err(failure) };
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
            let (provider, mode) = (environment.native(id), Mode { global, ..Mode::default() });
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
        if *top != native.top && self.entered.iter().all(|(entered, _)| entered != top) {
            let _ = self.enter(top);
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

    /// A file whose load would cure part of a failure, whether it must be global, and why it may be assumed.
    fn preload_for(&self, root: &Native, failure: &Failure, tried: &[NativeId]) -> Option<(NativeId, bool, String)> {
        let (environment, process) = (self.simulator.environment, &failure.process);
        let is_usable = |id: &NativeId| {
            let native = environment.native(*id);
            let is_library =
                native.file.as_ref().is_ok_and(|file| file.platform == process.system.platform && !file.is_program);
            is_library && !tried.contains(id) && native.path != root.path
        };
        // A package may hold several builds side by side, each with its own libraries.
        let nearest = |offers: &mut dyn Iterator<Item = NativeId>, global| {
            let offers = offers
                .filter(is_usable)
                .filter_map(|id| Some((id, global, self.reason_to_assume(root, environment.native(id))?)));
            offers.min_by_key(|(id, ..)| {
                Reverse(environment.native(*id).path.iter().zip(&root.path).take_while(|(a, b)| a == b).count())
            })
        };
        let soname = |id: NativeId| environment.native(id).file.as_ref().ok()?.dynamic.soname.as_ref();
        match *failure.errors.first()? {
            // Loading a file by path helps only if it then answers to the name, which is its SONAME.
            LoadError::MissingLibrary { .. } => failure.errors.iter().find_map(|error| {
                let LoadError::MissingLibrary { name, requester: Some(_), .. } = error else { return None };
                let named = environment.natives_named(&name.to_string_lossy()).iter().copied();
                nearest(&mut named.filter(|&id| soname(id) == Some(name)), false)
            }),
            // A versioned symbol names the library that should have had it, so no other can stand in. Nor can a
            // second copy of a library that is loaded.
            LoadError::UndefinedSymbol { object, symbol } if !self.unresolved.is_empty() || self.maker.is_guess => {
                let version = process[object].image.file.versions.at(process.symbol(object, symbol)?.version_index());
                let supplies = |id: &NativeId| {
                    let file = environment.native(*id).file.as_ref();
                    let loaded = soname(*id).and_then(|soname| process.named(soname));
                    file.is_ok_and(|file| process.would_supply(file, object, symbol))
                        && loaded.is_none_or(|loaded| process.would_supply(&process[loaded].image.file, object, symbol))
                };
                let related = environment.with_dependencies(root.package).into_iter();
                let mut offers =
                    related.flat_map(|package| &environment.package(package).natives).copied().filter(supplies);
                if version.is_some() { None } else { nearest(&mut offers, true) }
            }
            _ => None,
        }
    }
}
