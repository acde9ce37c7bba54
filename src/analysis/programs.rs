//! The reach of what programs load: their own libraries, their plug-ins, and the functions that they bind lazily.

use crate::checks::{Context, Fault, Harm};
use crate::loader::{LoadError, ObjectId};
use crate::python::{Kind, NativeId};
use crate::scenario::{Load, PlugIn, Purpose, Run, Sign};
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
        _ if load.subject.is_none() && is_packaged(context, run) && is_refused(load) => Reach::Unreached,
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
        || is_packaged(context, run)
}

fn is_packaged(context: &Context, run: &Run) -> bool {
    context.environment.is_packaged(&run.process[ObjectId::PROGRAM].image.location)
}

/// Whether the file that is asked for is no library, as a `libc.so` that is tried for another system's sake is not.
fn is_refused(load: &Load) -> bool {
    let errors = load.failure().map(|failure| &failure.errors[..]);
    matches!(errors, Some([LoadError::Unloadable { requester: None, .. }]))
}

/// Whether a library of a tree with programs leaves its symbols open on purpose, so that nothing is known against it.
///
/// Some software comes in layers that do not list each other as needed, and that a library of its own opens in the right
/// order. That is taken to be so if a package manager has installed the library, or if the tree has all the symbols and
/// the program opens nothing by itself. A program that has the library's name overrules both.
pub(super) fn is_layer(context: &Context, run: &Run, fault: &Fault, index: usize) -> bool {
    let Context { environment, simulator, .. } = context;
    let load = &run.loads[index];
    let Some(root) = load.subject.filter(|_| fault.rule.is_undefined_symbol() && environment.interpreter.is_none())
    else {
        return false;
    };
    let opens_by_itself = match (load.purpose, simulator.plug_in_at(run, index)) {
        (Purpose::Root, _) if of_root(context, root) == Reach::Unopened => false,
        (Purpose::PlugIn, Some(plug_in)) if plug_in.sign > Sign::Named => {
            plug_in.sign != Sign::NamedByLibrary && run.process[ObjectId::PROGRAM].image.file.calls_dlopen()
        }
        _ => return false,
    };
    let process = load.failure().map_or(&run.process, |failure| &failure.process);
    // Another copy of a loaded library is no layer.
    let is_in_tree =
        |symbol: &String| environment.libraries_defining(symbol).any(|library| process.named(library.name()).is_none());
    environment.is_packaged(&environment.native(root).location)
        || (!opens_by_itself && fault.lacking.iter().all(is_in_tree))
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
