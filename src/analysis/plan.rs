//! Chooses the scenarios of one package. It evaluates nothing itself, and grades nothing.
//!
//! Every root has been screened, and each top-level package is imported as `--import` would. What else is run depends on
//! what those leave open. Say that `kit._fast` fails its screen, and `import kit` does not load it. Then the public
//! modules that may import it are imported, one by one. If none does, the file is opened after `import kit`.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::inspected::Inspected;
use crate::checks::{Context, Harm};
use crate::files::Gap;
use crate::python::{Kind, NativeId, PackageId, is_public};
use crate::scenario::{Assumption, Fate, Purpose, Run, Runner, Scenario, Step, Why};
use crate::{knowledge, text};

/// All that has been run for one package.
pub(super) struct Plan {
    pub package: PackageId,
    /// Each root by itself.
    pub screens: Vec<(NativeId, Inspected)>,
    /// The scenarios in which its Python code was followed, or in which a program opens a plug-in.
    pub followed: Vec<Inspected>,
    /// The roots that those have tried. The screen of such a root no longer counts.
    pub tried: FxHashSet<NativeId>,
    /// Whether one of its modules loads, or its code loads anything or catches a failure.
    pub is_of_use: bool,
    pub assumptions: Vec<Assumption>,
    /// The source of its other modules that could not be followed.
    pub gaps: Vec<Gap>,
}

impl Plan {
    /// A plan that follows no Python code.
    pub fn of_screens(context: &Context, package: PackageId, screens: &[(NativeId, Inspected)]) -> Self {
        let mut modules = screens.iter().filter(|(root, _)| context.environment.native(*root).is_module());
        Self {
            package,
            screens: screens.to_vec(),
            followed: Vec::new(),
            tried: FxHashSet::default(),
            is_of_use: modules.any(|(root, screen)| screen.loads_well(*root)),
            assumptions: Vec::new(),
            gaps: Vec::new(),
        }
    }

    /// All the files of a target without Python are one package. A plug-in's screen gives way to its run in its host.
    fn add_plug_ins(&mut self, context: &Context) {
        let plug_ins = context.simulator.plug_ins();
        self.followed =
            plug_ins.par_iter().map(|plug_in| Inspected::of(context, plug_in.run.clone(), Why::PlugIn)).collect();
        for plug_in in plug_ins.iter() {
            let Some(root) = plug_in.root() else { continue };
            self.tried.insert(root);
            if plug_in.steps.len() > 1 {
                let host = context.environment.native(plug_in.host).name();
                let reason = format!("{host} is taken to open the plug-ins that define its symbols before it");
                self.assumptions.push(Assumption { path: context.environment.native(root).location.clone(), reason });
            }
        }
    }
}

pub(super) fn make(
    context: &Context,
    runner: &mut Runner,
    package: PackageId,
    screens: &[(NativeId, Inspected)],
) -> Plan {
    let environment = context.environment;
    let mut plan = Plan::of_screens(context, package, screens);
    if environment.interpreter.is_none() {
        plan.add_plug_ins(context);
        return plan;
    }
    if environment.package(package).is_standard_library || !environment.is_package_in_focus(package) {
        return plan;
    }
    let importable = screens.iter().filter(|(root, _)| {
        let native = environment.native(*root);
        native.is_in_focus && context.simulator.is_for_interpreter(native)
    });
    let importable: Vec<&(NativeId, Inspected)> = importable.collect();
    let mut planner = Planner {
        context,
        runner,
        plan: &mut plan,
        entries: Vec::new(),
        modules: FxHashSet::default(),
        importers: Vec::new(),
    };
    planner.import_entries(&importable);
    for (root, screen) in &importable {
        let native = environment.native(*root);
        if screen.has_immediate_fault() && native.is_module() {
            planner.find_importer(*root, screen);
        } else if screen.has_immediate_fault() && environment.is_variant(native) {
            // Only its import shows whether the package picks this variant.
            if let Some(module) = native.module.as_deref().filter(|module| is_public(module)) {
                planner.import_module(module);
            }
        }
    }
    planner.find_openers();
    planner.import_those_that_load();
    planner.use_functions(&importable);
    for (root, screen) in &importable {
        if screen.has_immediate_fault() {
            planner.open_unreached(*root, screen);
        }
    }
    plan
}

struct Planner<'p, 'a> {
    context: &'p Context<'p>,
    runner: &'p mut Runner<'a>,
    plan: &'p mut Plan,
    /// The top-level packages that have been imported, each with its run.
    entries: Vec<(String, Arc<Run>)>,
    /// The other modules that have been imported.
    modules: FxHashSet<String>,
    /// The modules that may lead to a failing extension or to a library that is opened by name.
    importers: Vec<String>,
}

impl Planner<'_, '_> {
    /// Imports each public top-level name, and each private one that holds a root of which the screen leaves a question.
    fn import_entries(&mut self, screens: &[&(NativeId, Inspected)]) {
        let environment = self.context.environment;
        let mut entries = environment.package(self.plan.package).distribution.entries.clone();
        entries.retain(|entry| is_public(entry) && environment.has_module(entry));
        // A build for another interpreter or platform is checked as far as its own files allow.
        let mut natives = environment.package(self.plan.package).natives.iter().map(|&id| environment.native(id));
        if natives.any(|native| native.kind != Kind::Program && !self.context.simulator.is_for_interpreter(native)) {
            entries.clear();
        }
        // A file that the user names is all that is asked about, with what its package loads on the way to it.
        if !environment.is_whole_in_focus(self.plan.package)
            && !screens.iter().any(|(_, screen)| screen.has_immediate_fault())
        {
            entries.clear();
        }
        for (root, screen) in screens {
            let native = environment.native(*root);
            let is_open = screen.has_immediate_fault() || native.kind == Kind::Library;
            let entry = environment.entry_of(native).filter(|_| !environment.lies_beside_packages(native));
            entries.extend(entry.filter(|entry| is_open || is_public(entry)));
        }
        for entry in text::distinct(entries) {
            if let Some(root) = environment.extension(&entry).filter(|root| self.plan.tried.contains(root)) {
                self.leave_to_package(root);
            } else if let Some(run) = self.follow(vec![Step::Import(entry.clone())], Why::Package) {
                self.entries.push((entry, run));
            }
        }
    }

    /// A top-level extension that its distribution's own package loads is not imported by itself.
    fn leave_to_package(&mut self, root: NativeId) {
        let fails_alone =
            self.plan.screens.iter().any(|(other, screen)| *other == root && screen.has_immediate_fault());
        if let Some((entry, _)) = self.entries.iter().find(|(_, run)| fails_alone && run.has_loaded(root)) {
            let reason = format!("it is taken as imported through {entry}, since it does not load by itself");
            self.plan
                .assumptions
                .push(Assumption { path: self.context.environment.native(root).location.clone(), reason });
        }
    }

    /// Looks for a public module that fails with an extension which the plain imports do not load.
    fn find_importer(&mut self, root: NativeId, screen: &Inspected) {
        let environment = self.context.environment;
        let native = environment.native(root);
        let Some(module) = &native.module else { return };
        // An extension that only lacks a library is a note whichever module loads it, if the package is of use.
        let only_lacks = screen.faults.iter().all(|fault| fault.harm == Harm::Absence);
        let is_note = only_lacks && self.plan.is_of_use && !knowledge::python().is_main(module);
        if is_note || self.plan.tried.contains(&root) {
            return;
        }
        if let Some(public) = environment.public_module(native)
            && self.import_module(public).is_some_and(|run| run.own_load(root).is_some())
        {
            return;
        }
        let modules = self.context.simulator.modules_of(self.plan.package);
        self.importers.extend(modules.importers(module));
        self.importers.extend(modules.computing_importers());
    }

    /// A module whose text opens libraries may do so when it is imported, or only say how for the modules that import it.
    fn find_openers(&mut self) {
        let environment = self.context.environment;
        // `rules/` has the loads of a package that it describes.
        if self.entries.iter().all(|(entry, _)| environment.is_described(text::stem(entry))) {
            return;
        }
        let modules = self.context.simulator.modules_of(self.plan.package);
        for opener in &modules.openers(|module| !environment.is_described(text::stem(module))) {
            let file = environment.finder.module(opener).and_then(|found| found.file.clone());
            if !self.entries.iter().any(|(_, run)| opens_by_name_in(run, file.as_deref())) {
                self.importers.push(opener.clone());
                self.importers.extend(modules.importers(opener));
            }
        }
    }

    /// Imports each public one of the importers by itself, if it has a part in a load of the package's own.
    ///
    /// To learn which have, all are first imported in one process, so that what they share is followed once.
    fn import_those_that_load(&mut self) {
        let mut modules = std::mem::take(&mut self.importers);
        modules.retain(|module| is_public(module) && !self.modules.contains(module));
        // A module near the top tells a failure best.
        modules.sort_by_key(|module| module.matches('.').count());
        let modules = text::distinct(modules);
        for (entry, run) in self.entries.clone() {
            let mut own = modules.clone();
            own.retain(|module| {
                *module != entry && self.entry_around(module).is_some_and(|(around, _)| *around == entry)
            });
            if own.is_empty() || run.has_failed() {
                continue;
            }
            let steps = [entry].into_iter().chain(own).map(Step::Import).collect();
            let Ok(all) = self.runner.run(&Scenario { steps, why: Why::PublicModule }) else { continue };
            self.plan.gaps.extend_from_slice(&all.gaps);
            for place in self.telling_actions(&all) {
                self.import_module(all.actions[place].name());
            }
        }
    }

    /// Of a run that imports many modules, the places of the imports that are worth repeating alone: those in which the package
    /// opens a library by name or one of its loads fails, and those that such a failure is the first to end.
    fn telling_actions(&self, run: &Run) -> Vec<usize> {
        let environment = self.context.environment;
        let mut places = Vec::new();
        for load in run.loads.iter().filter(|load| load.opener().is_none()) {
            let root = load.subject.filter(|&root| environment.native(root).package == self.plan.package);
            let is_own = root.is_some() || load.importer == Some(self.plan.package);
            let fails_alone = root.is_some_and(|root| !self.context.simulator.loads_alone(root));
            if is_own && (load.purpose == Purpose::Library || load.fate.is_some() || fails_alone) {
                places.extend([load.action, load.sure_from, load.ends].into_iter().flatten());
            }
        }
        places.retain(|&place| place > 0);
        places.sort_unstable();
        places.dedup();
        places
    }

    /// Calls the functions that may open the files which no import has. A wrapper that has no files, and has opened
    /// nothing so far, may open its library when one of its classes is first used.
    fn use_functions(&mut self, screens: &[&(NativeId, Inspected)]) {
        let environment = self.context.environment;
        let mut files = Vec::new();
        for (root, screen) in screens.iter().filter(|(root, _)| !self.plan.tried.contains(root)) {
            let native = environment.native(*root);
            let is_wanted = match native.is_module() {
                true => screen.has_immediate_fault() && !self.plan.is_of_use,
                false => screen.has_immediate_fault() || !environment.is_described(&native.top),
            };
            files.extend(is_wanted.then_some(*root));
        }
        if files.is_empty() && !self.is_idle_wrapper() {
            return;
        }
        for (entry, run) in self.entries.clone() {
            if !run.has_failed() {
                let using = Step::Use(text::stem(&entry).to_owned(), files.clone());
                self.follow(vec![Step::Import(entry), using], Why::OnUse);
            }
        }
    }

    fn is_idle_wrapper(&self) -> bool {
        let package = self.plan.package;
        let mut loads = self.plan.followed.iter().flat_map(|inspected| &inspected.run.loads);
        self.context.environment.package(package).natives.is_empty()
            && !self.entries.is_empty()
            && !loads.any(|load| load.is_by_name_from(package))
            && !self.context.simulator.modules_of(package).openers(|_| true).is_empty()
    }

    /// Opens a root that nothing was seen to load, after its package's import.
    fn open_unreached(&mut self, root: NativeId, screen: &Inspected) {
        let native = self.context.environment.native(root);
        let Some((entry, run)) = self.entry_around(native.module.as_ref().unwrap_or(&native.top)) else { return };
        // Where the package's recipe fails, the screen has said all that there is to say.
        let is_said = screen.run.has_failed() && run.has_failed();
        if !self.plan.tried.contains(&root) && !is_said {
            self.follow(vec![Step::Import(entry.clone()), Step::Load(root)], Why::Unreached(root));
        }
    }

    /// Imports a module other than a top-level package, once.
    fn import_module(&mut self, module: &str) -> Option<Arc<Run>> {
        let (entry, run) = self.entry_around(module)?;
        if entry == module || run.has_failed() || !self.modules.insert(module.to_owned()) {
            return None;
        }
        self.follow(vec![Step::Import(module.to_owned())], Why::PublicModule)
    }

    /// The top-level package that a module lies in, or else the distribution's main one.
    fn entry_around(&self, module: &str) -> Option<&(String, Arc<Run>)> {
        self.entries.iter().find(|(entry, _)| crate::python::is_within(module, entry)).or(self.entries.first())
    }

    /// Runs a scenario, and keeps it if it has loaded something more than the import that it extends.
    fn follow(&mut self, steps: Vec<Step>, why: Why) -> Option<Arc<Run>> {
        let environment = self.context.environment;
        let run = self.runner.run(&Scenario { steps, why }).ok()?;
        let first = if why == Why::Package { 0 } else { run.inherited };
        let new = || run.loads[first..].iter().filter(|load| load.opener().is_none());
        let own = |id: &NativeId| environment.native(*id).package == self.plan.package;
        let is_news = match why {
            Why::Package => true,
            Why::OnUse => {
                new().any(|load| load.subject.as_ref().is_some_and(own) || load.fate == Some(Fate::EndsImport))
            }
            _ => new().next().is_some(),
        };
        if !is_news {
            return Some(run);
        }
        let inspected = Inspected::of(self.context, run.clone(), why);
        for load in new() {
            let Some(root) = load.subject.filter(own) else { continue };
            let native = environment.native(root);
            let is_working_module = native.is_module() && load.is_direct() && inspected.loads_well(root);
            self.plan.is_of_use |= why == Why::Package || load.is_swallowed() || is_working_module;
            self.plan.tried.extend(load.is_direct().then_some(root));
        }
        self.plan.followed.push(inspected);
        Some(run)
    }
}

/// Whether a statement of a file has opened a library by name, and that has worked.
fn opens_by_name_in(run: &Run, file: Option<&Path>) -> bool {
    let by_name = run.loads.iter().filter(|load| load.purpose == Purpose::Library && load.failure().is_none());
    by_name.flat_map(|load| &load.site).any(|site| Some(&*site.file) == file)
}
