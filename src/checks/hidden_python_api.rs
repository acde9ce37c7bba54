use super::Signature::Hint;
use super::{Cause, Change, Context, Detector, Edit, Failed, Fault, Harm, Probe, Rule};
use crate::loader::{Mode, ObjectId, Process};
use crate::python::embedding;
use crate::scenario::{Purpose, Run};
use crate::text;

pub const RULE: Rule = Rule {
    name: "hidden-python-api",
    summary: "An embedded Python's C API is not in the global scope",
    detects: "A program or a library that holds a static Python and does not export its C API; and a plug-in that \
        starts Python, and that its program opens without `RTLD_GLOBAL`. That is a warning, unless the environment is \
        named and an import surely fails.",
    harm: "Python starts, and no extension module can be imported: each fails with `undefined symbol: PyExc_...` or the \
        like. Extensions do not link libpython, and take its symbols from the global scope.",
    example: "A Node.js add-on that links libpython, and then imports NumPy. Or a Rust program with `libpython3.8.a`.",
    remedy: "Link the program with `-Wl,--export-dynamic`. Open the plug-in with `RTLD_GLOBAL`, or have it call \
        `dlopen` on libpython with that flag before it starts Python.",
    signatures: &[Hint("undefined symbol: Py"), Hint("undefined symbol: _Py")],
    detectors: &[Detector::Failure(failed_import), Detector::Process(detect)],
};

const SYMPTOM: &str = "`undefined symbol: Py...`, when Python first imports an extension module";

/// The import of an extension, in the program that `--host` names.
fn failed_import(context: &Context, failed: &Failed) -> Vec<Fault> {
    let process = &failed.failure.process;
    let Some((object, symbols)) = failed.undefined().filter(|_| context.environment.host.is_some()) else {
        return Vec::new();
    };
    let names = failed.symbol_names(object, &symbols);
    if !names.iter().all(|name| text::is_python_api(name.as_bytes())) || has_global_api(process) {
        return Vec::new();
    }
    let Some(holder) = process.global_scope().iter().copied().find(|&id| holds_interpreter(context, process, id))
    else {
        return Vec::new();
    };
    vec![not_exported(context, process, holder, Harm::Mismatch).involving(process, [object]).symbols(names)]
}

fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    if run.program().is_none() || has_global_api(process) {
        return Vec::new();
    }
    let mut faults = Vec::new();
    for object in process.ids() {
        let image = &process[object].image;
        let Some(index) = run.load_of(object) else { continue };
        let may_hide = object == ObjectId::PROGRAM || context.environment.is_self_built(&image.location);
        if embedding::exports_api(&image.file) {
            faults.extend(opened_locally(context, run, index, object));
        } else if may_hide && holds_interpreter(context, process, object) {
            faults.push(not_exported(context, process, object, Harm::Latent).symptom(SYMPTOM).at(Some(index)));
        }
    }
    faults
}

fn has_global_api(process: &Process) -> bool {
    process.global_scope().iter().any(|&object| embedding::exports_api(&process[object].image.file))
}

fn holds_interpreter(context: &Context, process: &Process, object: ObjectId) -> bool {
    context.simulator.ask_once("holds an interpreter", &process[object].image, embedding::holds_interpreter)
}

fn not_exported(context: &Context, process: &Process, holder: ObjectId, harm: Harm) -> Fault {
    let location = &process[holder].image.location;
    let message = format!("{} holds a static Python, and does not export its C API", context.describe(location));
    let fault =
        Fault::new(&RULE, harm, Cause::PythonApi(context.identity(location)), message).involving(process, [holder]);
    match holder {
        ObjectId::PROGRAM => fault.edits(location, [Edit::Export]),
        _ => fault.rebuild(location, "link it with the shared libpython, or export the symbols of the static one"),
    }
}

/// `holder` is libpython, which a load has brought into a local scope.
fn opened_locally(context: &Context, run: &Run, index: usize, holder: ObjectId) -> Option<Fault> {
    let process = &run.process;
    let load = &run.loads[index];
    let opened = load.outcome.as_ref().ok().filter(|_| load.purpose == Purpose::PlugIn)?;
    let added = || opened.added.clone().map(|position| &*process[ObjectId::at(position)].image);
    let is_static = holder == opened.root && context.environment.is_self_built(&process[holder].image.location);
    if !is_static && !added().any(|image| embedding::starts_interpreter(&image.file)) {
        return None;
    }
    // The usual cure is for the plug-in to open libpython once more, globally.
    let users = added().filter(|image| embedding::uses_api(&image.file));
    let calls: Vec<_> = users.flat_map(|image| context.simulator.dlopen_calls(image).to_vec()).collect();
    if calls.iter().any(|call| call.flags.is_none_or(|flags| Mode::from_flags(flags).global)) {
        return None;
    }
    let [program, plug_in, library] = [ObjectId::PROGRAM, opened.root, holder].map(|object| &process[object].image);
    let is_known = context.simulator.plug_in_at(run, index)?.mode.is_some();
    let how = if is_known { "opens it without RTLD_GLOBAL" } else { "is not seen to open it with RTLD_GLOBAL" };
    let message = format!(
        "{} embeds Python, but {} {how}, so that extensions do not see {}",
        plug_in.name(),
        program.name(),
        library.name()
    );
    let reopen = format!("dlopen(\"{}\", RTLD_NOW | RTLD_GLOBAL)", library.name());
    let fault = Fault::new(&RULE, Harm::Latent, Cause::PythonApi(context.identity(&plug_in.location)), message)
        .involving(process, [opened.root, holder])
        .at(Some(index))
        .symptom(SYMPTOM)
        .probe(Probe::None)
        .rebuild(&plug_in.location, format!("have {} call `{reopen}` before it starts Python", plug_in.name()))
        .rebuild(&program.location, format!("have {} open {} with RTLD_GLOBAL", program.name(), plug_in.name()));
    Some(fault.trying([Change::Preload(vec![library.location.clone()])]))
}
