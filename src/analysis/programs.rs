//! The reach of what programs load: their own libraries, their plug-ins, and the functions that they bind lazily.

use crate::checks::{Context, Fault, Harm};
use crate::loader::ObjectId;
use crate::python::{Kind, NativeId};
use crate::scenario::{PlugIn, Purpose, Run, Sign};
use crate::verdict::Reach;
use crate::{knowledge, text};

/// The reach of a root of a target without Python, loaded by itself.
///
/// A tree without programs is there for its libraries. In one with programs, a library that none is seen to open may be
/// the plug-in of one, and get from it what it lacks alone.
pub(super) fn of_root(context: &Context, root: NativeId) -> Reach {
    let Context { environment, simulator, .. } = context;
    if environment.native(root).kind == Kind::Program
        || simulator.is_for_linking(root)
        || simulator.programs().is_empty()
    {
        Reach::Certain
    } else {
        Reach::Unopened
    }
}

/// The reach of a load that a program makes after its start-up.
pub(super) fn of_load(context: &Context, run: &Run, fault: &Fault, index: usize) -> Reach {
    let load = &run.loads[index];
    if let Some(origin) = load.opener().and_then(|opener| run.load_of(opener)) {
        return if origin == 0 { Reach::Certain } else { of_load(context, run, fault, origin) };
    }
    match context.simulator.plug_in_at(run, index) {
        _ if load.subject.is_none() && fault.harm == Harm::Absence && is_optional(context, run, index) => Reach::Probe,
        Some(plug_in) if plug_in.sign == Sign::Declared && may_use_sibling(context, &plug_in, fault) => {
            Reach::Uncertain
        }
        Some(plug_in) if plug_in.sign == Sign::Declared => Reach::Certain,
        _ => Reach::PlugIn,
    }
}

/// Programs open the system's libraries by name in order to run without them. And a package manager installs whatever
/// a program of its own cannot do without.
fn is_optional(context: &Context, run: &Run, index: usize) -> bool {
    let name = text::file_name(&run.loads[index].request);
    knowledge::system().holding(&name).is_some()
        || knowledge::cuda().family(&name).is_some()
        || context.environment.is_packaged(&run.process[ObjectId::PROGRAM].image.location)
}

/// Whether a host whose flags are unknown may first open another plug-in globally, which has the symbols.
fn may_use_sibling(context: &Context, plug_in: &PlugIn, fault: &Fault) -> bool {
    plug_in.mode.is_none() && has_global_supplier(context, plug_in.host, fault)
}

/// The most reach that a function can have which is bound lazily and is not defined.
///
/// A program is taken to call what it and its libraries import. A library that Python opens, or that a variable
/// preloads, is often used only in part.
pub(super) fn of_unbound_call(context: &Context, run: &Run, fault: &Fault, index: usize) -> Reach {
    let needed = run.process.closure(ObjectId::PROGRAM);
    match run.loads[index].purpose {
        Purpose::PlugIn => Reach::Certain,
        Purpose::StartUp if fault.involved.iter().any(|object| !needed.contains(object)) => Reach::OnUse,
        Purpose::StartUp if run.program().is_some_and(|host| has_global_supplier(context, host, fault)) => {
            Reach::Uncertain
        }
        Purpose::StartUp => Reach::Certain,
        _ => Reach::OnUse,
    }
}

/// Whether a program may open a library globally that defines what a fault lacks.
fn has_global_supplier(context: &Context, host: NativeId, fault: &Fault) -> bool {
    let opens_anything = context.environment.native(host).file.as_ref().is_ok_and(|file| file.calls_dlopen());
    let may_be_global = |plug_in: &&PlugIn| match plug_in.mode {
        Some(mode) => mode.global,
        None => opens_anything || plug_in.is_named || plug_in.sign == Sign::Declared,
    };
    let plug_ins = context.simulator.plug_ins();
    let global: Vec<&PlugIn> = plug_ins.iter().filter(|plug_in| plug_in.host == host).filter(may_be_global).collect();
    let is_defined = |symbol: &String| {
        global.iter().any(|plug_in| plug_in.run.added_images().any(|image| image.file.defines(symbol)))
    };
    !fault.lacking.is_empty() && fault.lacking.iter().all(is_defined)
}
