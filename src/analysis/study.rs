//! Follows the imports of one package, to learn what its screens cannot tell: what it loads first, which of its
//! roots it loads at all, and what it does when one fails.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::observation::{self, Observation, Observed, Screen};
use super::reach::is_for_another_system;
use crate::checks::{Context, Harm, Party};
use crate::loader::LoadError;
use crate::python::{Native, NativeId, PackageId, is_public};
use crate::scenario::{Assumption, Following, Purpose, Run};
use crate::verdict::Reach;
use crate::{knowledge, text};

/// How many modules of one distribution are imported, besides its top-level packages.
const MOST_MODULES: usize = 64;

/// Whether a fault is there whatever has been loaded before.
pub(super) fn is_final(context: &Context, seen: &Observation) -> bool {
    let is_final = |error: &LoadError| match error {
        LoadError::MissingLibrary { name, .. } => {
            context.environment.natives_named(&text::file_name(name.as_ref())).is_empty()
        }
        LoadError::Unloadable { .. } | LoadError::ExecutableStack { .. } => true,
        _ => false,
    };
    let failure = seen.fault.load.and_then(|load| seen.run.loads[load].failure());
    failure.map_or(seen.fault.harm != Harm::Corruption, |failure| failure.errors.iter().all(is_final))
}

pub(super) struct Study<'a> {
    context: &'a Context<'a>,
    package: PackageId,
    screens: &'a [Screen],
    /// The interpreter after the import of each top-level package.
    entries: Vec<(&'a str, Following<'a>)>,
    /// The other modules that have been imported.
    modules: FxHashSet<String>,
    /// The roots whose screens these processes replace.
    followed: FxHashSet<NativeId>,
    /// Whether a module of the package loads, or its own import loads anything or catches a failure.
    is_of_use: bool,
    observed: Observed,
}

impl<'a> Study<'a> {
    pub fn new(
        context: &'a Context<'a>,
        package: PackageId,
        screens: &'a [Screen],
        entries: Vec<(&'a str, Following<'a>)>,
    ) -> Self {
        let loads = |screen: &Screen| {
            context.environment.native(screen.root).is_module()
                && screen.run.has_loaded(screen.root)
                && !screen.is_open()
        };
        let (modules, followed, observed) = Default::default();
        let mut study = Self {
            context,
            package,
            screens,
            entries: Vec::new(),
            modules,
            followed,
            is_of_use: screens.iter().any(loads),
            observed,
        };
        for (entry, following) in entries {
            // A top-level extension that its package has loaded is left to the package.
            if let Some(root) = context.environment.extension(entry).filter(|root| study.followed.contains(root)) {
                study.assume_package_first(root);
                continue;
            }
            study.is_of_use |= following.run().loads.iter().any(|load| load.subject.is_some_and(|id| study.is_own(id)));
            study.keep(following.finish(), 0, |_, reach| reach);
            study.entries.push((entry, following));
        }
        study
    }

    pub fn finish(mut self, unexplained: &[&Screen], openers: &[String]) -> (Observed, FxHashSet<NativeId>) {
        let environment = self.context.environment;
        let (modules, libraries): (Vec<&Screen>, Vec<&Screen>) =
            unexplained.iter().partition(|screen| environment.native(screen.root).is_module());
        for screen in &modules {
            self.find_importer(screen);
        }
        for module in openers {
            self.import_opener(module);
        }
        let has_failing = |screen: &Screen| screen.is_open() && !self.followed.contains(&screen.root);
        let unopened = libraries.iter().chain(modules.iter().filter(|screen| has_failing(screen) && !self.is_of_use));
        let unopened = unopened
            .filter(|screen| !self.followed.contains(&screen.root))
            .map(|screen| environment.native(screen.root));
        self.use_package(&unopened.collect::<Vec<_>>());
        for screen in unexplained.iter().filter(|screen| screen.is_open()) {
            self.open_unreached(screen.root);
        }
        for seen in self.observed.observations.iter_mut().filter(|seen| seen.is_failure_of_subject()) {
            let native = seen.subject().map(|id| environment.native(id));
            let Some(module) = native
                .filter(|native| native.package == self.package && native.is_module())
                .and_then(|native| native.module.as_ref())
            else {
                continue;
            };
            if matches!(seen.reach, Reach::PublicModule | Reach::Unreached | Reach::OnUse)
                && (!self.is_of_use || knowledge::python().is_main(module))
            {
                seen.reach = Reach::Essential;
            }
        }
        (self.observed, self.followed)
    }

    fn is_own(&self, id: NativeId) -> bool {
        self.context.environment.native(id).package == self.package
    }

    /// Keeps a run, with the faults of its loads from `first` on. `adjust` says how far its imports count.
    fn keep(&mut self, run: Run, first: usize, adjust: impl Fn(&Observation, Reach) -> Reach) {
        let (environment, run) = (self.context.environment, Arc::new(run));
        let tried = run.loads.iter().skip(first).filter(|load| load.is_direct()).filter_map(|load| load.subject);
        let tried: Vec<NativeId> = tried.filter(|&id| self.is_own(id)).collect();
        for mut seen in observation::observe(self.context, &run, Reach::PublicModule) {
            let Some((index, load)) = seen.fault.load.map(|index| (index, &run.loads[index])) else { continue };
            let index = load.opener().and_then(|opener| run.load_of(opener)).unwrap_or(index);
            let is_own = load.subject.map_or(load.importer == Some(self.package), |id| self.is_own(id));
            let is_in_focus = load.subject.is_none_or(|id| environment.native(id).is_in_focus);
            // What another package catches or only may do is judged with that package.
            if index >= first && ((is_own && is_in_focus) || (!is_own && seen.reach == Reach::Certain)) {
                seen.reach = adjust(&seen, seen.reach);
                self.observed.observations.push(seen);
            }
        }
        let is_refused = |root| {
            self.observed.observations.iter().any(|seen| seen.subject() == Some(root) && seen.is_failure_of_subject())
        };
        let loaded: Vec<NativeId> =
            tried.iter().copied().filter(|&root| run.has_loaded(root) && !is_refused(root)).collect();
        self.is_of_use |= loaded.iter().any(|&root| environment.native(root).is_module());
        self.observed.parties.extend(loaded.first().map(|&root| Party { root, run: run.clone() }));
        self.followed.extend(&tried);
        self.observed.runs.push((tried.first().copied(), run));
    }

    fn assume_package_first(&mut self, root: NativeId) {
        let fails_alone = self.screens.iter().any(|screen| screen.root == root && screen.is_open());
        if let Some((_, run)) = self.observed.runs.iter_mut().find(|(_, run)| fails_alone && run.has_loaded(root)) {
            let reason =
                format!("it is taken as imported through {}, since it does not load by itself", run.steps.concat());
            Arc::make_mut(run)
                .assumptions
                .push(Assumption { path: self.context.environment.native(root).location.clone(), reason });
        }
    }

    /// The interpreter after the import of the package that a module or a file lies in.
    fn entry(&self, module: &str) -> Option<&Following<'a>> {
        let is_around =
            |entry: &str| module.strip_prefix(entry).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        self.entries.iter().find(|(entry, _)| is_around(entry)).or(self.entries.first()).map(|(_, following)| following)
    }

    /// Imports a module that a plain import of the package does not reach.
    fn import_module(&mut self, module: &str) {
        let Some(entry) = self.entry(module).filter(|entry| !entry.has_imported(module) && !entry.run().has_failed())
        else {
            return;
        };
        if self.modules.len() >= MOST_MODULES || self.modules.contains(module) {
            return;
        }
        let (mut following, first) = (entry.clone(), entry.run().loads.len());
        self.modules.insert(module.to_owned());
        following.import_deeper(module);
        self.is_of_use |= following.run().loads[first..]
            .iter()
            .any(|load| load.is_swallowed() && load.subject.is_some_and(|id| self.is_own(id)));
        self.keep(following.finish(), first, |seen, reach| {
            let index = seen.fault.load.unwrap_or(0);
            match (reach, seen.fault.harm) {
                (Reach::Certain, Harm::Absence)
                    if seen.run.loads[index].purpose == Purpose::Library
                        && !is_for_another_system(&seen.run, index) =>
                {
                    Reach::Submodule
                }
                (Reach::Certain, _) | (Reach::Uncertain, Harm::Absence) => Reach::PublicModule,
                _ => reach,
            }
        });
    }

    /// Looks for a public module that loads an extension. One that only lacks a library is a note wherever it is
    /// loaded, in a package that is of use without it.
    fn find_importer(&mut self, screen: &Screen) {
        let native = self.context.environment.native(screen.root);
        let Some(module) = &native.module else { return };
        let is_absent = |seen: &Observation| seen.fault.harm == Harm::Absence;
        if self.is_of_use && screen.observations.iter().all(is_absent) && !knowledge::python().is_main(module) {
            return;
        }
        if let Some(public) = self.context.environment.public_module(native)
            && !self.followed.contains(&screen.root)
        {
            self.import_module(public);
        }
        if !self.followed.contains(&screen.root) && self.modules.len() < MOST_MODULES {
            for importer in self.context.simulator.importers(module) {
                if !self.followed.contains(&screen.root) {
                    self.import_module(&importer);
                }
            }
        }
    }

    /// A module whose text opens libraries may do so when it is imported, or only define how.
    fn import_opener(&mut self, module: &str) {
        if self.entry(module).is_none_or(|entry| entry.has_imported(module) && opens_by_name(entry.run())) {
            return;
        }
        let before = self.observed.runs.len();
        if is_public(module) {
            self.import_module(module);
        }
        if !self.observed.runs[before..].iter().any(|(_, run)| opens_by_name(run)) {
            self.context.simulator.importers(module).iter().for_each(|importer| self.import_module(importer));
        }
    }

    /// Calls the functions that may open these files.
    fn use_package(&mut self, files: &[&Native]) {
        for place in 0..if files.is_empty() { 0 } else { self.entries.len() } {
            let (entry, following) = &self.entries[place];
            let (mut following, first) = (following.clone(), following.run().loads.len());
            if !following.run().has_failed() {
                following.use_package(text::stem(entry), files);
            }
            if following.run().loads[first..].iter().any(|load| load.subject.is_some_and(|id| self.is_own(id))) {
                self.is_of_use |= following.run().loads[first..].iter().any(|load| load.is_swallowed());
                self.keep(following.finish(), first, |_, reach| reach);
            }
        }
    }

    /// Opens a root that nothing was seen to load, after its package's import.
    fn open_unreached(&mut self, root: NativeId) {
        let native = self.context.environment.native(root);
        if self.followed.contains(&root) {
            return;
        }
        let Some(entry) = self.entry(native.module.as_ref().unwrap_or(&native.top)) else {
            return;
        };
        let (run, first, has_failed) = (entry.with_root(root), entry.run().loads.len(), entry.run().has_failed());
        let is_importable = !has_failed
            && native.module.is_some()
            && self.context.environment.public_module(native) == native.module.as_deref();
        let most = if is_importable { Reach::PublicModule } else { Reach::Unreached };
        let (known, parties) = (self.observed.observations.len(), self.observed.parties.len());
        self.keep(run, first, |seen, reach| {
            if seen.fault.harm.is_immediate() || !native.is_module() { reach.min(most) } else { reach }
        });
        if !native.is_module() {
            self.observed.parties.truncate(parties);
        }
        // An import that has failed may have stopped short of what the root needs.
        let new = self.observed.observations.split_off(known);
        let is_known =
            |seen: &Observation| self.observed.observations.iter().any(|old| old.fault.shares_cause(&seen.fault));
        let kept: Vec<Observation> =
            new.into_iter().filter(|seen| !has_failed || is_final(self.context, seen) || is_known(seen)).collect();
        self.observed.observations.extend(kept);
    }
}

fn opens_by_name(run: &Run) -> bool {
    run.loads.iter().any(|load| load.purpose == Purpose::Library)
}
