//! The one place that derives evidence: what leads to the load in which a fault arises, and what becomes of its failure.
//!
//! The facts of the load come first. `import kit` that makes it on every way, and lets its exception pass, is certain to
//! fail. Then the reason for the scenario can only lower that: the same failure in `import kit.extra`, which no user is
//! known to write, is that of a public module. Last, whatever rests on something unknown is at most uncertain.

use std::ffi::OsString;

use super::{builds, programs};
use crate::checks::{self, Change, Context, Fault, Harm};
use crate::knowledge::{self, Role};
use crate::loader::LoadError;
use crate::python::{Kind, Native, NativeId, PackageId};
use crate::scenario::{Fate, Limit, Load, Purpose, Run, Unseen, Why};
use crate::text;
use crate::verdict::{Evidence, Order, Reach, Severity, grade};

/// What the evidence depends on besides the run itself.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    pub why: Why,
    pub order: Order,
    /// The package of the scenario, if none of its modules loads and its own import loads nothing.
    pub is_of_no_use: Option<PackageId>,
    /// Whether the user has declared another process.
    pub is_undeclared: bool,
}

impl Circumstances {
    pub fn of(why: Why) -> Self {
        Self { why, order: Order::Fixed, is_of_no_use: None, is_undeclared: false }
    }
}

pub(super) fn of(context: &Context, run: &Run, fault: &Fault, circumstances: Circumstances) -> Evidence {
    let is_only_tried = matches!(circumstances.why, Why::PublicModule | Why::Unreached(_));
    let reach = match fault.load {
        _ if circumstances.is_undeclared => Reach::Undeclared,
        None => Reach::Certain,
        Some(index) if is_for_windows_only(context, run, fault, index) => Reach::Unreached,
        Some(index) if programs::is_layer(context, run, fault, index) => Reach::Unreached,
        Some(index) if is_only_tried && builds::is_spare(context, run, index) => Reach::Unreached,
        Some(index) => {
            let mut reach = of_load(context, run, fault, index, of_root(context, circumstances.why));
            if is_in_doubt(context, run, fault, index) {
                reach = reach.min(Reach::Uncertain);
            }
            if fault.harm == Harm::UnboundCall {
                reach = reach.min(programs::of_unbound_call(context, run, fault, index));
            }
            let reach = within_scenario(context, run, fault, index, circumstances.why, reach);
            within_package(context, run, fault, index, circumstances, reach)
        }
    };
    let evidence = with_reach(context, fault, reach, circumstances.order);
    if grade(evidence).0 == Severity::Error && rests_on_unknown_variable(run, fault) {
        return Evidence { reach: Reach::Uncertain, ..evidence };
    }
    evidence
}

/// Whether the loader's variables may have an entry that removes a failure. A preload is taken to be no missing library.
fn rests_on_unknown_variable(run: &Run, fault: &Fault) -> bool {
    let settings = &run.process.system.settings;
    let files = &run.process.system.files;
    let is_incurable = |error: &LoadError| match error {
        LoadError::MissingLibrary { name, .. } => {
            !files.is_stacked()
                && files.image().is_some_and(|image| image.lacks(text::file_name(name.as_ref()).as_ref().as_ref()))
        }
        _ => matches!(error, LoadError::Unloadable { .. } | LoadError::ExecutableStack { .. }),
    };
    let failure = fault.load.and_then(|load| run.loads[load].failure());
    match fault.harm {
        _ if failure.is_some_and(|failure| failure.errors.iter().any(is_incurable)) => false,
        Harm::Absence => settings.has_unknown_path,
        Harm::Mismatch | Harm::UnboundCall => settings.has_unknown_path || settings.has_unknown_preloads,
        _ => false,
    }
}

/// Whether a fault needs a library that is opened only for a window or an OpenGL context, in Python that makes neither.
fn is_for_windows_only(context: &Context, run: &Run, fault: &Fault, index: usize) -> bool {
    let environment = context.environment;
    let needs_window = |load: &Load| {
        let Purpose::Deferred(rule, _) = load.purpose else { return false };
        let top = load.subject.map_or("", |root| &environment.native(root).top);
        rule.needs_window.as_ref().is_some_and(|packages| text::matches(packages, top))
    };
    let mut loads = fault.involved.iter().filter_map(|&object| run.load_of(object)).chain([index]);
    loads.any(|load| needs_window(&run.loads[load]))
        && environment.interpreter.is_some()
        && !run.opens_windows
        && !knowledge::launch().windows.packages.iter().any(|package| environment.has_module(package))
}

/// The evidence of a fault about files, which is there whatever loads them.
pub(super) fn of_files(context: &Context, fault: &Fault, is_undeclared: bool) -> Evidence {
    with_reach(context, fault, if is_undeclared { Reach::Undeclared } else { Reach::Certain }, Order::Fixed)
}

/// The evidence of a fault whose message is in a crash log.
pub(super) fn of_log(context: &Context, fault: &Fault) -> Evidence {
    with_reach(context, fault, Reach::Logged, Order::Fixed)
}

/// A conflict that both orders have is as sure as the less sure of them.
pub(super) fn of_both_orders(shown: Evidence, [one, other]: [Evidence; 2]) -> Evidence {
    Evidence { reach: one.reach.min(other.reach), order: Order::Both, ..shown }
}

/// The worst that following the imports of a pair can show.
pub(super) fn at_worst(context: &Context, fault: &Fault) -> Evidence {
    with_reach(context, fault, Reach::Certain, Order::Both)
}

fn with_reach(context: &Context, fault: &Fault, reach: Reach, order: Order) -> Evidence {
    let is_soname_clash = fault.rule.is_soname_clash() || fault.also.iter().any(|rule| rule.is_soname_clash());
    let has_python = context.environment.interpreter.is_some();
    Evidence {
        harm: fault.harm,
        reach,
        order,
        breaks_requirement: fault.breaks_requirement,
        is_soname_clash,
        has_python,
    }
}

/// The reach of a root that the scenario opens, and that no code was seen to open.
fn of_root(context: &Context, why: Why) -> Reach {
    match why {
        Why::Declared => Reach::Certain,
        Why::Pair | Why::PlugIn => Reach::Uncertain,
        Why::Screen(root) => of_screened_root(context, root),
        Why::Package | Why::PublicModule | Why::OnUse | Why::Unreached(_) => Reach::PublicModule,
    }
}

/// The reach of a root as far as its place and kind tell.
fn of_screened_root(context: &Context, root: NativeId) -> Reach {
    let environment = context.environment;
    let native = environment.native(root);
    match native.kind {
        _ if environment.package(native.package).is_standard_library => Reach::StandardLibrary,
        _ if environment.interpreter.is_none() => programs::of_root(context, root),
        // A file that the user names, and that lies in no package, is there to be opened.
        _ if environment.is_named(root) && context.simulator.is_for_interpreter(native) => Reach::Certain,
        Kind::Extension | Kind::Invisible => Reach::PublicModule,
        Kind::Program => Reach::Certain,
        Kind::Library | Kind::Bundled => Reach::Unreached,
    }
}

fn of_load(context: &Context, run: &Run, fault: &Fault, index: usize, of_root: Reach) -> Reach {
    let environment = context.environment;
    let load = &*run.loads[index];
    let openers = std::iter::successors(Some(load), |load| Some(&*run.loads[run.load_of(load.opener()?)?]));
    let is_root = openers.last().is_some_and(|origin| origin.purpose == Purpose::Root);
    let is_standard =
        load.subject.is_some_and(|id| environment.package(environment.native(id).package).is_standard_library);
    match (load.purpose, load.fate) {
        _ if is_root && of_root == Reach::Unreached => of_root,
        (Purpose::Deferred(rule, _), _) if fault.harm.breaks_file() => match rule.role {
            Role::Part => Reach::Part,
            // A user who has installed the library that it lacks wants it.
            Role::Optional
                if fault.changes.iter().any(|change| matches!(change, Change::AddPath(_))) && rule.is_asked_for =>
            {
                Reach::OnUse
            }
            Role::Optional if fault.harm == Harm::Absence => Reach::Probe,
            Role::Optional | Role::Driver | Role::BackEnd | Role::PlugIn => Reach::OnUse,
        },
        _ if is_root => of_root,
        (Purpose::StartUp | Purpose::Running, _) => Reach::Certain,
        _ if run.program().is_some() => programs::of_load(context, run, fault, index),
        _ if load.is_on_use => on_use(context, run, fault, index),
        (_, Some(Fate::EndsImport)) if fault.harm.raises() => Reach::Certain,
        (_, Some(Fate::MayEndImport)) if fault.harm.raises() && !is_for_another_system(run, index) => Reach::Uncertain,
        (_, Some(_)) if fault.harm.raises() && is_standard => Reach::StandardLibrary,
        (_, Some(_)) if fault.harm.raises() => swallowed(context, run, fault, index),
        _ if load.is_sure && (fault.harm.is_failure() || are_all_sure(run, fault)) => Reach::Certain,
        _ => Reach::Uncertain,
    }
}

fn are_all_sure(run: &Run, fault: &Fault) -> bool {
    fault.involved.iter().all(|&object| run.load_of(object).is_none() || run.surely_loads(object))
}

/// Lowers a reach for a scenario that no user is known to run. A failure in `import kit.extra` is at most that of a public
/// module, and one in a file that is only opened to see whether it loads is less.
fn within_scenario(context: &Context, run: &Run, fault: &Fault, index: usize, why: Why, reach: Reach) -> Reach {
    let environment = context.environment;
    match why {
        Why::PublicModule => match (reach, fault.harm) {
            (Reach::Certain | Reach::Uncertain, Harm::Mismatch) if run.loads[index].is_absent() => Reach::Unreached,
            (Reach::Certain, Harm::Absence)
                if run.loads[index].purpose == Purpose::Library && !is_for_another_system(run, index) =>
            {
                Reach::Submodule
            }
            (Reach::Certain, _) | (Reach::Uncertain, Harm::Absence) => Reach::PublicModule,
            _ => reach,
        },
        Why::Unreached(root) => {
            let native = environment.native(root);
            let is_public = native.module.is_some() && environment.public_module(native) == native.module.as_deref();
            let most = if is_public && !run.has_failed() { Reach::PublicModule } else { Reach::Unreached };
            if fault.harm.is_immediate() || !native.is_module() { reach.min(most) } else { reach }
        }
        Why::Declared | Why::Screen(_) | Why::Package | Why::OnUse | Why::PlugIn | Why::Pair => reach,
    }
}

/// Raises the reach of a module that no import reaches, if its package is of no use without it.
fn within_package(
    context: &Context,
    run: &Run,
    fault: &Fault,
    index: usize,
    circumstances: Circumstances,
    reach: Reach,
) -> Reach {
    let load = &run.loads[index];
    let native = load.subject.map(|id| context.environment.native(id));
    let is_module = |native: &&Native| native.is_module() || load.purpose == Purpose::Import;
    let Some(native) = native.filter(is_module).filter(|_| fault.harm.is_failure()) else { return reach };
    let is_needed = circumstances.is_of_no_use == Some(native.package);
    let is_main = native.module.as_ref().is_some_and(|module| knowledge::python().is_main(module));
    match (circumstances.why, reach) {
        // The code around a module for another interpreter is not followed.
        (Why::Screen(_), Reach::PublicModule) if !context.simulator.is_for_interpreter(native) => {
            if is_needed {
                Reach::Essential
            } else {
                Reach::Uncertain
            }
        }
        (Why::Screen(_) | Why::Declared | Why::Pair, _) => reach,
        (_, Reach::PublicModule | Reach::Unreached | Reach::OnUse)
            if load.opener().is_none() && (is_needed || is_main) =>
        {
            // Code that was not followed may be what makes the package work.
            if is_after_limit(context, run, fault, index) { Reach::Uncertain } else { Reach::Essential }
        }
        _ => reach,
    }
}

/// The reach of a failure that the import catches. It costs the package something if an extension is lost, or a library is
/// damaged. Otherwise it is only a probe.
fn swallowed(context: &Context, run: &Run, fault: &Fault, index: usize) -> Reach {
    let load = &run.loads[index];
    let Some(native) = load.subject.map(|id| context.environment.native(id)) else { return Reach::Probe };
    if load.purpose == Purpose::Library && run.alternatives(index).has_working_name {
        return Reach::Unreached;
    }
    let is_lost = native.is_module() && load.is_sure && !has_working_variant(context, fault, native.package);
    if is_lost || fault.harm != Harm::Absence { Reach::Swallowed } else { Reach::Probe }
}

/// The reach of a load that a function makes. The function is called with unknown arguments, so only what it does to its package's own files counts. Another library
/// counts only if a class cannot be used without it.
fn on_use(context: &Context, run: &Run, fault: &Fault, index: usize) -> Reach {
    let load = &run.loads[index];
    let Some(native) = load.subject.map(|id| context.environment.native(id)) else {
        let is_fatal = load.fate == Some(Fate::EndsImport) && !is_for_another_system(run, index);
        return if is_fatal { Reach::OnUse } else { Reach::Unreached };
    };
    let is_answered =
        || run.alternatives(index).has_working_name || has_working_variant(context, fault, native.package);
    match load.fate {
        _ if !fault.harm.raises() => Reach::OnUse,
        _ if is_answered() => Reach::Unreached,
        Some(Fate::Swallowed) if !native.is_module() => Reach::Probe,
        _ => Reach::OnUse,
    }
}

/// Whether another root of the package loads, with another release of the library that is missing.
fn has_working_variant(context: &Context, fault: &Fault, package: PackageId) -> bool {
    let Some((_, library)) = &fault.variant_of else { return false };
    let Context { environment, simulator, .. } = context;
    let is_other_release = |name: &OsString| {
        text::family_name(&name.to_string_lossy()) == *library && !fault.objects.iter().any(|missing| missing == name)
    };
    environment.package(package).natives.iter().any(|&id| {
        let native = environment.native(id);
        native.file.as_ref().is_ok_and(|file| file.needed().any(is_other_release))
            && simulator.is_root(native)
            && simulator.loads_alone(id)
    })
}

/// Whether a load asks only for names that no Linux system has, as a module for Windows or macOS does.
fn is_for_another_system(run: &Run, index: usize) -> bool {
    let is_foreign = |other: usize| run.loads[other].is_absent() && !run.loads[other].names_linux_library();
    run.loads[index].purpose == Purpose::Library && run.alternatives(index).failed.into_iter().all(is_foreign)
}

/// Whether the failure itself rests on something that is not known.
fn is_in_doubt(context: &Context, run: &Run, fault: &Fault, index: usize) -> bool {
    let is_cuda = || fault.objects.iter().any(|path| knowledge::cuda().family(&text::file_name(path)).is_some());
    (fault.harm == Harm::Absence && run.process.system.has_unknown_places)
        || (fault.harm.is_immediate() && run.loads[index].is_guess && is_cuda())
        || checks::has_unsure_rival(run, fault)
        || is_after_limit(context, run, fault, index)
}

/// Whether code that was not followed, earlier in the same package, may have loaded what a failed load lacks.
fn is_after_limit(context: &Context, run: &Run, fault: &Fault, index: usize) -> bool {
    let load: &Load = &run.loads[index];
    let Some(failure) = load.failure().filter(|_| load.purpose != Purpose::Recipe) else { return false };
    let owner = load.subject.map(|id| context.environment.native(id).package);
    let is_related = |limit: &&Limit| [owner, load.importer].iter().flatten().any(|own| limit.packages.contains(own));
    let needed: Vec<&OsString> = failure
        .errors
        .iter()
        .filter_map(|error| match error {
            LoadError::MissingLibrary { name, requester: Some(_), .. } => Some(name),
            _ => None,
        })
        .collect();
    run.limits.iter().filter(|limit| limit.position <= index).filter(is_related).any(|limit| match &limit.unseen {
        Unseen::Restart => true,
        Unseen::Loads => is_curable(context, run, fault),
        Unseen::Library { pattern, .. } => needed.iter().any(|name| pattern.may_name(&name.to_string_lossy())),
        Unseen::Imports => fault.harm == Harm::Absence && is_curable(context, run, fault),
    })
}

/// Whether loading a file of the environment first could remove a fault.
pub(super) fn is_curable(context: &Context, run: &Run, fault: &Fault) -> bool {
    let Some(failure) = fault.load.and_then(|load| run.loads[load].failure()) else {
        return fault.harm == Harm::Corruption;
    };
    !failure.errors.is_empty()
        && failure.errors.iter().all(|error| match error {
            LoadError::MissingLibrary { name, .. } => {
                !context.environment.natives_named(&text::file_name(name.as_ref())).is_empty()
            }
            LoadError::MissingVersion { provider, .. } => {
                !context.environment.natives_named(&failure.process[*provider].image.name()).is_empty()
            }
            LoadError::Unloadable { .. } | LoadError::ExecutableStack { .. } => false,
            _ => true,
        })
}
