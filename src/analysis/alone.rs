//! Each package in processes of its own: runs its plan, and says which faults of those runs are the package's.

use std::sync::Arc;

use rayon::prelude::*;

use super::evidence::{self, Circumstances};
use super::inspected::{Inspected, Judged};
use super::plan::{self, Plan};
use super::subset::Subset;
use super::{batches, limits, suppliers};
use crate::checks::{Context, Fault, Party};
use crate::files::Gap;
use crate::loader::{Mode, ObjectId};
use crate::python::{NativeId, PackageId};
use crate::scenario::{Assumption, Purpose, Refuser, Run, Runner, Scenario, Shared, Sign, Step, Why};
use crate::verdict::{Order, Reach, Severity, grade};

/// The result of judging one package alone.
pub(super) struct Alone {
    pub package: PackageId,
    pub judged: Vec<Judged>,
    /// Every process that counts, with the first root of the package that it tries.
    pub runs: Vec<(Option<NativeId>, Arc<Run>)>,
    /// The parts of the package that may meet another package in one process.
    pub parties: Vec<Party>,
    pub gaps: Vec<Gap>,
    pub assumptions: Vec<Assumption>,
}

/// Beside a declared order, a package alone gives only notes, so its Python code is followed only for a failing screen.
pub(super) fn judge_all(context: &Context, refuser: Refuser, subset: &Subset, is_undeclared: bool) -> Vec<Alone> {
    let environment = context.environment;
    let packages: Vec<PackageId> = environment.packages().map(|(id, _)| id).filter(|&id| subset.contains(id)).collect();
    let screened: Vec<_> = packages.par_iter().with_max_len(1).map(|&id| screen_roots(context, id)).collect();
    let judge_one = |runner: &mut Runner, place: usize| {
        let (screens, gaps) = &screened[place];
        let is_left_out = is_undeclared && !screens.iter().any(|(_, screen)| screen.has_immediate_fault());
        let plan = match is_left_out {
            true => Plan::of_screens(context, packages[place], screens),
            false => plan::make(context, runner, packages[place], screens),
        };
        let mut alone = judge(context, runner, &plan, is_undeclared);
        alone.gaps.extend_from_slice(gaps);
        alone
    };
    let batches = Runner::map(context.simulator, refuser, &batches::deal(context, &packages), |runner, batch| {
        runner.keep_only(batch.base);
        batch.places.iter().map(|&place| judge_one(runner, place)).collect::<Vec<_>>()
    });
    let mut all: Vec<Alone> = batches.into_iter().flatten().collect();
    all.sort_by_key(|alone| alone.package);
    all
}

fn screen_roots(context: &Context, package: PackageId) -> (Vec<(NativeId, Inspected)>, Vec<Gap>) {
    let Context { environment, simulator, .. } = context;
    let mut roots = environment.package(package).natives.clone();
    roots.retain(|&root| simulator.is_root(environment.native(root)));
    let results: Vec<_> = roots.par_iter().with_max_len(16).map(|&root| screen(context, root)).collect();
    let mut screens = Vec::new();
    let mut gaps = Vec::new();
    for (root, result) in roots.into_iter().zip(results) {
        let native = environment.native(root);
        match result {
            Ok(screen) => {
                if native.is_in_focus && native.is_module() && !simulator.is_for_interpreter(native) {
                    let reason = "it is for another interpreter, so its use of Python's C API was not checked";
                    gaps.push(Gap::new(&native.path, reason));
                }
                screens.push((root, screen));
            }
            Err(reason) if environment.is_package_in_focus(package) => gaps.push(Gap::new(&native.path, reason)),
            Err(_) => {}
        }
    }
    (screens, gaps)
}

/// A root that the user does not ask about is loaded only to learn what it claims.
fn screen(context: &Context, root: NativeId) -> Result<Inspected, String> {
    let scenario = context.simulator.screen_of(root);
    let run = context.simulator.screen(&scenario)?;
    let native = context.environment.native(root);
    Ok(match native.is_in_focus || context.environment.host.as_ref() == Some(&native.location) {
        true => Inspected::of(context, run, scenario.why),
        false => Inspected { why: scenario.why, run, faults: Arc::default() },
    })
}

fn judge(context: &Context, runner: &mut Runner, plan: &Plan, is_undeclared: bool) -> Alone {
    let mut alone = Alone {
        package: plan.package,
        judged: Vec::new(),
        runs: Vec::new(),
        parties: parties(context, plan),
        gaps: plan.gaps.clone(),
        assumptions: plan.assumptions.clone(),
    };
    let standing = plan.screens.iter().filter(|(root, _)| !plan.tried.contains(root)).map(|(_, screen)| screen);
    for inspected in plan.followed.iter().chain(standing) {
        let Inspected { why, run, .. } = inspected;
        for fault in inspected.faults.iter().filter(|fault| is_news(inspected, fault)) {
            if follows_failed_import(context, inspected, fault, &alone.judged) {
                continue;
            }
            let supplier = if is_undeclared { None } else { suppliers::find(context, runner, run, fault) };
            let order = if supplier.is_some() { Order::Avoidable } else { Order::Fixed };
            let circumstances = Circumstances {
                why: *why,
                order,
                is_of_no_use: (!plan.is_of_use).then_some(plan.package),
                is_undeclared,
            };
            let evidence = evidence::of(context, run, fault, circumstances);
            let fault = supplier.map_or_else(|| fault.clone(), |supplier| suppliers::told(fault, &supplier));
            let judged = Judged { run: run.clone(), fault, evidence };
            if matches!(why, Why::Screen(_) | Why::PlugIn) || concerns(context, plan.package, &judged) {
                alone.judged.push(judged);
            }
        }
        if *why == Why::Package && !is_undeclared {
            alone.gaps.extend(limits::gaps(context, run, Some(plan.package)));
        }
        let root =
            if let Why::Screen(root) = why { Some(*root) } else { own_roots(context, plan.package, inspected).next() };
        alone.runs.push((root, run.clone()));
    }
    alone
}

/// Whether a fault arises in the part of a run that no shorter scenario has.
fn is_news(Inspected { why, run, .. }: &Inspected, fault: &Fault) -> bool {
    let Some(index) = fault.load else { return matches!(why, Why::Screen(_) | Why::Package) };
    let load = &run.loads[index];
    let origin = load.opener().and_then(|opener| run.load_of(opener)).unwrap_or(index);
    matches!(why, Why::Screen(_) | Why::Package) || origin >= run.inherited
}

/// An import that has failed may have stopped short of what a root needs. So a root that is opened after it counts only
/// if nothing could cure it, or if it fails for the same cause.
fn follows_failed_import(context: &Context, inspected: &Inspected, fault: &Fault, earlier: &[Judged]) -> bool {
    matches!(inspected.why, Why::Unreached(_))
        && inspected.run.has_failed()
        && evidence::is_curable(context, &inspected.run, fault)
        && !earlier.iter().any(|judged| judged.fault.shares_cause(fault))
}

/// Whether a fault is to be reported with this package. A fault in another package's load is, only if this package's import is
/// sure to meet it. What the other package catches, or only may do, is reported when that one is judged.
fn concerns(context: &Context, package: PackageId, judged: &Judged) -> bool {
    let Some(load) = judged.fault.load.map(|index| &judged.run.loads[index]) else { return true };
    match load.subject.map(|id| context.environment.native(id)) {
        Some(native) if native.package == package => native.is_in_focus,
        None if load.importer == Some(package) => true,
        _ => {
            let is_sure = load.is_sure && !load.is_swallowed() && load.opener().is_none();
            let is_error = grade(judged.evidence).0 == Severity::Error && load.is_sure;
            is_error
                || (is_sure && matches!(judged.evidence.reach, Reach::Certain | Reach::PublicModule | Reach::Submodule))
        }
    }
}

/// The roots of a package that a run tries itself, beyond the scenario that it extends.
fn own_roots<'r>(
    context: &'r Context,
    package: PackageId,
    inspected: &'r Inspected,
) -> impl Iterator<Item = NativeId> + 'r {
    let first = if inspected.why == Why::Package { 0 } else { inspected.run.inherited };
    let tried = inspected.run.loads[first..].iter().filter(|load| load.is_direct()).filter_map(|load| load.subject);
    tried.filter(move |&root| context.environment.native(root).package == package)
}

/// A root takes part in pairs as its screen has loaded it. But where the package's code loads its roots otherwise than
/// their screens do, by name, globally or after a preload, what that code loads takes part as one.
fn parties(context: &Context, plan: &Plan) -> Vec<Party> {
    let Context { environment, simulator, .. } = context;
    if environment.interpreter.is_none() {
        return plug_in_parties(context);
    }
    let mut parties = Vec::new();
    let mut covered = rustc_hash::FxHashSet::default();
    for inspected in &plan.followed {
        let roots: Vec<NativeId> = own_roots(context, plan.package, inspected).collect();
        let is_stray = matches!(inspected.why, Why::Unreached(root) if !environment.native(root).is_module());
        let Some(&root) = roots.iter().find(|&&root| inspected.loads_well(root)) else { continue };
        if is_stray || !differs_from_screens(context, plan, &inspected.run, &roots) {
            continue;
        }
        // Another package's loads are its own party's, unless these need them.
        let own =
            Scenario { steps: vec![Step::Repeat(Shared(inspected.run.clone()), Some(plan.package))], why: Why::Pair };
        let own = simulator
            .screen(&own)
            .ok()
            .filter(|own| roots.iter().all(|&root| own.has_loaded(root) == inspected.run.has_loaded(root)));
        parties.push(Party { root, run: own.unwrap_or_else(|| inspected.run.clone()) });
        covered.extend(roots);
    }
    for (root, screen) in plan.screens.iter().filter(|(root, _)| !covered.contains(root)) {
        let native = environment.native(*root);
        let is_opened = native.is_module()
            || environment.is_named(*root)
            || !simulator.is_for_interpreter(native)
            || environment.package(plan.package).is_standard_library;
        if is_opened && screen.run.has_loaded(*root) && (screen.loads_well(*root) || !plan.tried.contains(root)) {
            parties.push(Party { root: *root, run: screen.run.clone() });
        }
    }
    parties
}

/// Libraries that nothing is seen to load together are no pair, so without Python only plug-ins take part. One that
/// merely lies beside a program does only if that program opens anything.
fn plug_in_parties(context: &Context) -> Vec<Party> {
    let mut parties = Vec::new();
    for plug_in in context.simulator.plug_ins().iter() {
        let is_opened =
            plug_in.sign != Sign::OnlyProgram || plug_in.run.process[ObjectId::PROGRAM].image.file.calls_dlopen();
        let root = plug_in.root().filter(|&root| is_opened && plug_in.run.has_loaded(root));
        parties.extend(root.map(|root| Party { root, run: plug_in.run.clone() }));
    }
    parties
}

fn differs_from_screens(context: &Context, plan: &Plan, run: &Run, roots: &[NativeId]) -> bool {
    let mut own = run.loads.iter().filter(|load| load.importer == Some(plan.package) && load.outcome.is_ok());
    let is_unusual = |purpose: Purpose, mode: Mode| match purpose {
        Purpose::Library | Purpose::Unresolved => true,
        Purpose::Import => mode != Mode::default(),
        _ => false,
    };
    own.any(|load| is_unusual(load.purpose, load.mode))
        || roots.iter().any(|&root| run.has_loaded(root) && !context.simulator.loads_alone(root))
}
