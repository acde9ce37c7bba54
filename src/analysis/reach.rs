//! What a run shows about the load in which a fault arises: whether it is surely made, and what catches its failure.

use std::ffi::OsString;

use crate::checks::{self, Change, Context, Fault, Harm};
use crate::knowledge::{self, Role};
use crate::python::PackageId;
use crate::scenario::{Fate, Load, Purpose, Run};
use crate::text;
use crate::verdict::Reach;

/// `of_root` is the reach of a root that no code was seen to open.
pub(super) fn of(context: &Context, run: &Run, fault: &Fault, of_root: Reach) -> Reach {
    let Some(index) = fault.load else { return Reach::Certain };
    let (load, environment) = (&*run.loads[index], context.environment);
    let openers = std::iter::successors(Some(load), |load| Some(&*run.loads[run.load_of(load.opener()?)?]));
    let is_root = openers.last().is_some_and(|origin| origin.purpose == Purpose::Root);
    let is_sure = || {
        load.is_sure && fault.involved.iter().all(|&object| run.load_of(object).is_none() || run.surely_loads(object))
    };
    let is_standard =
        load.subject.is_some_and(|id| environment.package(environment.native(id).package).is_standard_library);
    let reach = match (load.purpose, load.fate) {
        _ if is_root && of_root == Reach::Unreached => of_root,
        (Purpose::Deferred(rule, _), _) if fault.harm.is_failure() => match rule.role {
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
        (Purpose::StartUp, _) => Reach::Certain,
        _ if load.is_on_use => on_use(context, run, fault, index),
        (_, Some(Fate::EndsImport)) if fault.harm.raises() => Reach::Certain,
        (_, Some(Fate::MayEndImport)) if fault.harm.raises() && !is_for_another_system(run, index) => Reach::Uncertain,
        (_, Some(_)) if fault.harm.raises() && is_standard => Reach::StandardLibrary,
        (_, Some(_)) if fault.harm.raises() => swallowed(context, run, fault, index),
        _ if load.is_sure && (fault.harm.is_failure() || is_sure()) => Reach::Certain,
        _ => Reach::Uncertain,
    };
    if is_in_doubt(run, fault, load) { reach.min(Reach::Uncertain) } else { reach }
}

/// A failure that the import catches costs the package something if an extension is lost, or a library is damaged.
fn swallowed(context: &Context, run: &Run, fault: &Fault, index: usize) -> Reach {
    let load = &run.loads[index];
    let Some(native) = load.subject.map(|id| context.environment.native(id)) else { return Reach::Probe };
    if load.purpose == Purpose::Library && run.alternatives(index).1 {
        return Reach::Unreached;
    }
    let is_lost = native.is_module() && load.is_sure && !has_working_variant(context, fault, native.package);
    if is_lost || fault.harm != Harm::Absence { Reach::Swallowed } else { Reach::Probe }
}

/// A function is called with unknown arguments, so only what it does to its package's own files counts.
fn on_use(context: &Context, run: &Run, fault: &Fault, index: usize) -> Reach {
    let load = &run.loads[index];
    let Some(native) = load.subject.map(|id| context.environment.native(id)) else { return Reach::Unreached };
    let is_answered = || run.alternatives(index).1 || has_working_variant(context, fault, native.package);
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
            && simulator.screen(id).is_ok_and(|run| run.has_loaded(id))
    })
}

/// Whether a load asks only for names that no Linux system has, as a module for Windows or macOS does.
pub(super) fn is_for_another_system(run: &Run, index: usize) -> bool {
    let is_foreign = |other: usize| run.loads[other].is_absent() && !run.loads[other].names_linux_library();
    run.loads[index].purpose == Purpose::Library && run.alternatives(index).0.into_iter().all(is_foreign)
}

/// Whether the failure itself rests on something that is not known.
fn is_in_doubt(run: &Run, fault: &Fault, load: &Load) -> bool {
    let is_cuda = || fault.objects.iter().any(|path| knowledge::cuda().family(&text::file_name(path)).is_some());
    (fault.harm == Harm::Absence && run.process.system.has_unknown_places)
        || (fault.harm.is_immediate() && load.is_guess && is_cuda())
        || checks::has_unsure_rival(run, fault)
}
