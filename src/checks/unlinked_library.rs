use std::sync::Arc;

use super::Signature::Hint;
use super::{Cause, Context, Detector, Edit, Fault, Harm, Rule};
use crate::knowledge::{self, Registry};
use crate::loader::{Image, ObjectId, Process};
use crate::python::{Kind, NativeId, embedding};
use crate::scenario::{PlugIn, Run};
use crate::sharing::Route;

pub const RULE: Rule = Rule {
    name: "unlinked-library",
    summary: "A library that registers operators lies in the tree, and no program loads it",
    detects: "A library of a tree that registers operators with libtorch, where a program of that tree uses the same \
        libtorch, and no file needs the library or holds its name. With `--host`, the program is taken to open it.",
    harm: "A program calls nothing in such a library, so `--as-needed` leaves it out, as it does by default on Ubuntu and \
        with conda's compilers. The program then fails with `Could not find schema` or `Unknown builtin op`.",
    example: "A program is linked with `-ltorchvision`, and cannot load a model that uses `torchvision::nms`.",
    remedy: "Put `-Wl,--no-as-needed` before the library, or open it with `dlopen`. If the program finds it by a name \
        that is in no file of the tree, name that program with `--host`.",
    signatures: &[Hint("Could not find schema for"), Hint("Unknown builtin op"), Hint("Unknown op:")],
    detectors: &[Detector::Files(detect)],
};

/// A file that puts keys into a registry which another holds.
struct Registration {
    registry: &'static Registry,
    user: Arc<Image>,
    holder: Arc<Image>,
}

fn detect(context: &Context) -> Vec<Fault> {
    let Context { environment, simulator, .. } = context;
    if environment.interpreter.is_some() || environment.host.is_some() {
        return Vec::new();
    }
    let start = |program| simulator.screen(&simulator.screen_of(program)).ok();
    let programs: Vec<Arc<Run>> = simulator.programs().into_iter().filter_map(start).collect();
    let plug_ins = simulator.plug_ins();
    let mut faults = Vec::new();
    for (library, native) in environment.natives().filter(|(_, native)| native.kind == Kind::Library) {
        let plug_in = plug_ins.iter().find(|plug_in| plug_in.root() == Some(library));
        let is_spare = environment.is_packaged(&native.location)
            || simulator.is_for_linking(library)
            || knowledge::programs().is_sample(&native.name());
        if is_spare || programs.is_empty() || plug_in.is_some_and(is_meant_to_be_opened) {
            continue;
        }
        let run =
            plug_in.map(|plug_in| plug_in.run.clone()).or_else(|| simulator.screen(&simulator.screen_of(library)).ok());
        let registrations = run.map(|run| registrations(context, &run, library)).unwrap_or_default();
        faults.extend(registrations.iter().find_map(|registration| fault(context, library, registration, &programs)));
    }
    faults
}

/// Whether a file has its name, or it calls something that only its program has.
fn is_meant_to_be_opened(plug_in: &PlugIn) -> bool {
    let process = &plug_in.run.process;
    let Some(Ok(opened)) = plug_in.load().map(|load| &load.outcome) else { return plug_in.is_named };
    let Ok(symbols) = process[opened.root].image.file.symbols() else { return plug_in.is_named };
    let definers = |name| process.ids().filter(move |&object| process[object].image.file.export(name).is_some());
    plug_in.is_named || symbols.imports().any(|(_, _, name)| definers(name).eq([ObjectId::PROGRAM]))
}

/// What a library and its dependencies register. One that uses Python is for Python to load.
fn registrations(context: &Context, run: &Run, library: NativeId) -> Vec<Registration> {
    let process = &run.process;
    let Some(Ok(opened)) = run.own_load(library).map(|index| &run.loads[index].outcome) else { return Vec::new() };
    let added = || opened.added.clone().map(ObjectId::at);
    if added().any(|object| embedding::uses_api(&process[object].image.file)) {
        return Vec::new();
    }
    let mut registrations = Vec::new();
    for object in added() {
        for membership in context.simulator.sharing().memberships(&process[object].image).iter() {
            if let Route::Symbol(entry) = &membership.route
                && membership.registry.symptom_of_absence.is_some()
                && let Some(holder) = process.provider(object, entry).filter(|&holder| holder != object)
            {
                let [user, holder] = [object, holder].map(|object| process[object].image.clone());
                registrations.push(Registration { registry: membership.registry, user, holder });
            }
        }
    }
    registrations
}

fn fault(context: &Context, library: NativeId, registration: &Registration, programs: &[Arc<Run>]) -> Option<Fault> {
    let Registration { registry, user, holder } = registration;
    if programs.iter().any(|run| has(&run.process, user)) {
        return None;
    }
    let users = programs.iter().filter(|run| run.has_started() && has(&run.process, holder));
    let program =
        users.map(|run| &run.process[ObjectId::PROGRAM].image).max_by_key(|image| taken_from(image, holder))?;
    let native = context.environment.native(library);
    let through = if user.location == native.location { String::new() } else { format!(", through {},", user.name()) };
    let message = format!(
        "{}{through} registers itself with {}, but {} neither links it nor holds its name",
        native.name(),
        registry.name,
        program.name()
    );
    let fault = Fault::new(&RULE, Harm::Latent, Cause::Unlinked(context.identity(&native.location)), message)
        .naming([&native.location, &program.location])
        .detail("With --as-needed, the linker leaves out a library of which the program calls nothing.")
        .edits(&program.location, [Edit::KeepNeeded(native.name())])
        .advice(format!("if {} opens it by a name from elsewhere, check the tree with --host", program.name()));
    Some(Fault { symptom: registry.symptom_of_absence.clone(), ..fault })
}

fn has(process: &Process, image: &Image) -> bool {
    process.ids().any(|object| process[object].image.id() == image.id())
}

/// How many of a program's imports a library defines.
fn taken_from(program: &Image, library: &Image) -> usize {
    let imports = program.file.symbols().into_iter().flat_map(|symbols| symbols.imports());
    imports.filter(|(_, _, name)| library.file.export(*name).is_some()).count()
}
