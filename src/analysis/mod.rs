//! The pipeline: an environment in, a verdict out.
//!
//! # An example
//!
//! An environment has two packages. `early` and `late` each bundle a `libshared.so.1`, and only the copy of `late` has all
//! that `late` needs. `late` also has an extension, `late._gpu`, that needs a library which is not installed.
//!
//! 1. **Each package alone** (`alone`, `plan`). Every root is screened, and `import early` and `import late` are followed.
//!    Both work. The screen of `late._gpu` fails, and `import late` has not loaded that, so the plan goes on: it opens the
//!    file after `import late`. `checks` finds a `missing-library` fault in that run.
//! 2. **Pairs** (`pairs`, `orders`). Both packages claim one SONAME with different files, so they are a contest. The screen
//!    of the pair fails with `early` first. That is only a suspect, since the packages' code may never allow the order. So
//!    `import early, late` is followed, and fails too. `import late, early` works.
//! 3. **Evidence** (`evidence`). For each fault, one function says what leads to its load. No code was seen to load
//!    `late._gpu`. The clash is certain in its order, and the other order avoids it.
//! 4. **The verdict.** `verdict::grade` makes a note of the first fault, and a warning of the second. `story` adds the chains
//!    and the imports that show each.
//!
//! # Options that change this
//!
//! With `--import` or `--script`, the declared process takes the place of the pairs, and all else is a note. `--import
//! early,late` thus makes the clash an error. If a script imports what cannot be found or named, the errors of the steps above
//! stay as warnings (`declared`). With `--log`, `logged` runs the process that the log shows beside all that.
//!
//! To verify a fix, [`judge_again`] repeats the pipeline for the packages that the fix can touch, which [`Basis`] knows.

mod alone;
mod basis;
mod batches;
mod builds;
mod declared;
mod dependencies;
mod evidence;
mod inspected;
mod limits;
mod logged;
mod orders;
mod pairs;
mod plan;
mod programs;
mod story;
mod subset;
mod suppliers;

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::checks::{self, Context, Fault, VersionLimits};
use crate::cuda::Deployment;
use crate::elf::Store;
use crate::files::{Files, Gap};
use crate::imports::{self, Script, World};
use crate::loader::Settings;
use crate::machine::Machine;
use crate::python::{Environment, Layout, SearchPath};
use crate::scenario::{Assumption, Declared, FileFacts, Refuser, Run, Runner, Scenario, Simulator, Step, Taken, Why};
use crate::verdict::{Finding, Reach, Verdict, grade};
use crate::{knowledge, text, timing};
pub use basis::Basis;
use evidence::Circumstances;
use inspected::{Inspected, Judged};
pub use logged::{Ending, Logged};
pub use subset::Subset;

/// What a verdict depends on besides the files, and what earlier verdicts have learnt about those.
#[derive(Clone, Default)]
pub struct Inputs {
    pub settings: Settings,
    pub deployment: Deployment,
    pub limits: VersionLimits,
    pub declared: Option<Declared>,
    pub logged: Option<Logged>,
    pub facts: Arc<FileFacts>,
}

/// Follows the interpreter's start-up, and indexes the search path that it leaves.
pub fn read(files: &Arc<Files>, machine: &Arc<Machine>, store: &Arc<Store>, layout: &Layout) -> Environment {
    let mut path = SearchPath::read(files, machine, layout);
    if let Some(python) = &layout.interpreter {
        let finder = path.finder();
        let sources = Arc::default();
        let (additions, gaps) =
            imports::added_folders(World { files, machine, python, finder: &finder, sources: &sources });
        path.extend(additions);
        path.gaps.extend(gaps);
    }
    Environment::read(path, machine, store)
}

/// The verdict, and what it rests on.
pub fn judge(environment: &Environment, inputs: &Inputs) -> (Verdict, Basis) {
    judge_within(environment, inputs, &Subset::Everything, None)
}

/// The errors and warnings that arise in some packages with other inputs, alone or beside the rest as `earlier` saw it.
pub fn judge_again(environment: &Environment, inputs: &Inputs, subset: &Subset, earlier: &Basis) -> Vec<Finding> {
    judge_within(environment, inputs, subset, Some(earlier)).0.findings
}

fn judge_within(
    environment: &Environment,
    inputs: &Inputs,
    subset: &Subset,
    earlier: Option<&Basis>,
) -> (Verdict, Basis) {
    let mut simulator = Simulator::new(environment, &inputs.settings, &inputs.facts);
    if let Some(earlier) = earlier {
        simulator.remembered = earlier.runs_under(&inputs.settings);
    }
    let context = &Context::new(&simulator, &inputs.deployment, &inputs.limits);
    let refuser = &|run: &Run, load| checks::refusal(context, run, load);
    let mut gaps = [environment.gaps.clone(), unknown_variables(environment, &inputs.settings)].concat();
    match (simulator.interpreter(), &environment.interpreter) {
        // If the interpreter does not start, nothing else is worth saying.
        (Some(Ok(start)), _) if !start.has_started() => {
            let verdict = Verdict::of([judge_declared(context, start), Verdict { gaps, ..Verdict::default() }]);
            return (verdict, Basis::default());
        }
        (Some(Ok(start)), _) => gaps.extend_from_slice(&start.gaps),
        (Some(Err(reason)), Some(python)) => gaps.push(Gap::new(&python.executable, reason)),
        _ => {}
    }
    let declared = inputs.declared.as_ref().and_then(|order| timing::phase("declared order", || run(context, order)));
    let whole_subset = subset;
    // Beside a declared order, the packages alone give only notes, and a trial has no use for those.
    let subset = if declared.is_some() && earlier.is_some() { &Subset::Only(Vec::new()) } else { subset };
    let alone = timing::phase("each package alone", || alone::judge_all(context, refuser, subset, declared.is_some()));
    let mut basis = Basis::of(&alone, &inputs.settings, &simulator.remembered);
    let together = match &declared {
        Some(run) => match inputs.declared.as_ref().and_then(|declared| declared.script.as_ref()) {
            Some(script) => judge_script(context, refuser, whole_subset, &inputs.settings, script, run),
            None => judge_declared(context, run),
        },
        None => {
            let kept = earlier.iter().flat_map(|earlier| &earlier.parties);
            basis
                .parties
                .extend(kept.filter(|party| !subset.contains(environment.native(party.root).package)).cloned());
            timing::phase("pairs", || pairs::conflicts(context, refuser, subset, &mut basis))
        }
    };
    let logged =
        inputs.logged.as_ref().map(|logged| logged::judge(context, refuser, logged, &alone)).unwrap_or_default();
    let alone = conclude_alone(context, alone, declared.is_some());
    let findings = timing::phase("files", || judge_files(context, declared.as_deref()));
    gaps.extend(environment.finder.gaps().into_iter().chain(simulator.cuda.gaps()));
    (Verdict::of([together, alone, logged, Verdict { findings, gaps, ..Verdict::default() }]), basis)
}

/// The findings of the rules that need no process.
fn judge_files(context: &Context, declared: Option<&Run>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for fault in checks::inspect_files(context) {
        let is_undeclared = declared.is_some_and(|run| !declared::concerns(context, run, &fault));
        let evidence = evidence::of_files(context, &fault, is_undeclared);
        findings.push(story::finding(context, None, fault, evidence));
    }
    findings
}

/// The process that a user declares. `None` without an interpreter.
pub fn run(context: &Context, declared: &Declared) -> Option<Arc<Run>> {
    let refuser = |run: &Run, load| checks::refusal(context, run, load);
    Runner::new(context.simulator, &refuser).run(&declared.scenario(context.environment)).ok()
}

/// An import that does not come to its end.
#[derive(PartialEq)]
pub struct FailingImport {
    pub module: String,
    /// The module that it needs and that is not installed. `None` if it raises for any other reason.
    pub absent: Option<String>,
}

/// What stops the import of each of these modules in a fresh interpreter. The reason may be Python's alone.
pub fn failing_imports(
    environment: &Environment,
    inputs: &Inputs,
    basis: &Basis,
    modules: &[String],
) -> Vec<FailingImport> {
    let mut simulator = Simulator::new(environment, &inputs.settings, &inputs.facts);
    simulator.remembered = basis.runs_under(&inputs.settings);
    let context = &Context::new(&simulator, &inputs.deployment, &inputs.limits);
    let refuser = |run: &Run, load| checks::refusal(context, run, load);
    let mut runner = Runner::new(&simulator, &refuser);
    let mut failing = Vec::new();
    for module in modules {
        let scenario = Scenario { steps: vec![Step::Import(module.clone())], why: Why::Package };
        let Ok(run) = runner.run(&scenario) else { continue };
        if run.has_raised || !environment.has_module(module) {
            failing.push(FailingImport { module: module.clone(), absent: None });
        }
        for (absent, _) in &run.absent {
            failing.push(FailingImport { module: module.clone(), absent: Some(absent.clone()) });
        }
    }
    failing
}

/// Whether a process that a user declares is sure to have a fault, with nothing in it to catch that.
pub fn is_certain(context: &Context, run: &Run, fault: &Fault) -> bool {
    evidence::of(context, run, fault, Circumstances::of(Why::Declared)).reach == Reach::Certain
}

/// The processes that a question is about: the declared one, or else those of each package alone. Extensions come
/// first, as they are what imports load, and the standard library's last.
pub fn processes(context: &Context, declared: Option<&Declared>) -> Vec<Arc<Run>> {
    if let Some(run) = declared.and_then(|declared| run(context, declared)) {
        return vec![run];
    }
    let environment = context.environment;
    let refuser = |run: &Run, load| checks::refusal(context, run, load);
    let mut runs = Vec::new();
    for alone in alone::judge_all(context, &refuser, &Subset::Everything, false) {
        for (root, run) in alone.runs {
            let native = root.map(|root| environment.native(root));
            let opens_by_name = || run.loads.iter().any(|load| load.is_by_name_from(alone.package));
            if native.map_or_else(opens_by_name, |native| native.is_in_focus) {
                runs.push((native, run));
            }
        }
    }
    runs.sort_by_key(|(native, _)| {
        native.map(|native| {
            let is_standard = environment.package(native.package).is_standard_library;
            (is_standard, !native.is_module(), &native.top, native.path.iter().count())
        })
    });
    match context.simulator.interpreter() {
        Some(Ok(start)) if runs.is_empty() => vec![start.clone()],
        _ => runs.into_iter().map(|(_, run)| run).collect(),
    }
}

/// The verdict on one process that is sure to run.
fn judge_declared(context: &Context, run: &Arc<Run>) -> Verdict {
    let inspected = Inspected::of(context, run.clone(), Why::Declared);
    let judged = inspected.faults.iter().map(|fault| Judged {
        run: run.clone(),
        evidence: evidence::of(context, run, fault, Circumstances::of(Why::Declared)),
        fault: fault.clone(),
    });
    let mut verdict = conclude(context, judged.collect(), &[run]);
    verdict.gaps.extend(limits::gaps(context, run, None));
    verdict
}

/// The verdict on a script. If it imports something unknown, that may be any package, so all are judged as well.
fn judge_script(
    context: &Context,
    refuser: Refuser,
    subset: &Subset,
    settings: &Settings,
    script: &Script,
    run: &Arc<Run>,
) -> Verdict {
    let mut verdict = judge_declared(context, run);
    let absent = declared::absent_imports(context, script, run);
    if absent.is_empty() && run.open_imports.is_empty() {
        return verdict;
    }
    let alone = alone::judge_all(context, refuser, subset, false);
    let mut basis = Basis::of(&alone, settings, &context.simulator.remembered);
    let all =
        Verdict::of([pairs::conflicts(context, refuser, subset, &mut basis), conclude_alone(context, alone, false)]);
    let behind = declared::behind_unknown_imports(context, run, &verdict, all);
    verdict.gaps.extend(absent);
    Verdict::of([verdict, behind])
}

/// The variables that steer the loader or Python, and that a script sets to something unknown. An option replaces one.
fn unknown_variables(environment: &Environment, settings: &Settings) -> Vec<Gap> {
    let gap = |name: &String| {
        let change = environment.machine.changes().get(name)?;
        let is_unknown = match name.as_str() {
            "LD_LIBRARY_PATH" => settings.has_unknown_path,
            "LD_PRELOAD" => settings.has_unknown_preloads,
            _ => !change.is_known && environment.interpreter.is_some(),
        };
        is_unknown.then(|| Gap::new(&change.setter, format!("what it does to {name} could not be worked out")))
    };
    knowledge::launch().variables.all().filter_map(gap).collect()
}

/// The verdict on the packages alone. Beside a declared order their assumptions are left out, since that rests on none.
fn conclude_alone(context: &Context, mut alone: Vec<alone::Alone>, is_undeclared: bool) -> Verdict {
    let judged = alone.iter_mut().flat_map(|alone| std::mem::take(&mut alone.judged)).collect();
    let runs: Vec<&Arc<Run>> = alone.iter().flat_map(|alone| &alone.runs).map(|(_, run)| run).collect();
    let mut verdict = conclude(context, judged, &runs);
    verdict.gaps.extend(alone.iter().flat_map(|alone| alone.gaps.iter().cloned()));
    verdict.assumptions.extend(alone.iter().flat_map(|alone| alone.assumptions.iter().cloned()));
    if is_undeclared {
        verdict.assumptions.clear();
    }
    verdict
}

/// Makes findings of judged faults, and gathers the gaps and the assumptions of their runs.
fn conclude(context: &Context, mut judged: Vec<Judged>, runs: &[&Arc<Run>]) -> Verdict {
    let mut verdict = Verdict { scenarios: runs.len(), ..Verdict::default() };
    for run in runs {
        verdict.gaps.extend_from_slice(&run.gaps);
        verdict.assumptions.extend_from_slice(&run.assumptions);
        verdict.assumptions.extend(run.process.needing_cpu.iter().map(|&object| Assumption {
            path: run.process[object].image.location.clone(),
            reason: "the CPU is taken to be one for which the loader searches this subfolder".to_owned(),
        }));
    }
    if let Some(release) = &context.environment.release {
        let mut taken: Vec<Taken> = runs.iter().flat_map(|run| run.taken_from_system(context.environment)).collect();
        taken.retain(|one| {
            !knowledge::is_runtime(&one.name)
                && one.package.is_none_or(|id| context.environment.is_package_in_focus(id))
        });
        verdict.needed = text::distinct(taken.into_iter().map(|one| one.name));
        let reason = format!("it must be installed on {}, whose name does not say whether it is", release.name);
        verdict.gaps.extend(verdict.needed.iter().map(|name| Gap::new(name.as_ref(), &reason)));
    }
    // Packages that import one another repeat each other's faults. Each is kept once, as its own package shows it.
    judged.sort_by_cached_key(|judged| {
        (Reverse((grade(judged.evidence).0, judged.evidence.reach)), is_met_through_another(context, judged))
    });
    let mut known = FxHashSet::default();
    for one in judged {
        let importer = one.fault.load.and_then(|load| one.run.loads[load].importer);
        if !known.insert((one.fault.rule, one.fault.causes.clone(), one.subject().ok_or(importer))) {
            continue;
        }
        verdict.gaps.extend(one.fault.gap.clone());
        match dependencies::gap(context, &one.run, &one.fault) {
            Some(gap) => verdict.gaps.push(gap),
            None => verdict.findings.push(story::finding(context, Some(&one.run), one.fault, one.evidence)),
        }
    }
    verdict
}

/// Whether the import of one package has met a fault in a load that another makes.
fn is_met_through_another(context: &Context, judged: &Judged) -> bool {
    let environment = context.environment;
    let Some(imported) = judged.run.actions.first().and_then(|action| action.module()) else { return false };
    match judged.subject() {
        Some(root) => environment.native(root).top != text::stem(imported),
        None => judged.fault.load.is_some_and(|load| judged.run.loads[load].importer != environment.importer(imported)),
    }
}
