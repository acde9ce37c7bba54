use super::Signature::Message;
use super::{Cause, Context, Cure, Detector, Failed, Fault, Harm, Rule};
use crate::loader::{Flavor, LoadError, ObjectId, Process};
use crate::scenario::Run;

pub const RULE: Rule = Rule {
    name: "executable-stack",
    summary: "A library asks for an executable stack, which glibc 2.41 and later refuse",
    detects: "A library that is opened after start-up and whose `PT_GNU_STACK` header is executable, or on x86-64 \
        absent. It is an error from glibc 2.41, and before that a warning about the next base image.",
    harm: "The import fails with `cannot enable executable stack as shared object requires: Invalid argument`.",
    example: "ctranslate2 4.4.0 on Debian 13. The flag usually comes from an assembly file without a \
        `.note.GNU-stack` section.",
    remedy: "Upgrade the package, or clear the flag with `patchelf --clear-execstack`. Authors link with \
        `-Wl,-z,noexecstack`.",
    signatures: &[Message("cannot enable executable stack")],
    detectors: &[Detector::Failure(refused), Detector::Process(granted)],
};

fn refused(context: &Context, failed: &Failed) -> Vec<Fault> {
    let objects = failed
        .failure
        .errors
        .iter()
        .filter_map(|error| if let LoadError::ExecutableStack { object } = error { Some(*object) } else { None });
    objects
        .map(|object| fault(context, &failed.failure.process, object, Harm::Mismatch, "glibc 2.41 and later refuse"))
        .collect()
}

fn granted(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    // A system library is replaced together with glibc.
    let asks = |object: &ObjectId| {
        process[*object].image.file.wants_executable_stack && !super::is_system_path(&process[*object].image.location)
    };
    if process.system.libc.flavor != Flavor::Glibc || process.has_executable_stack() {
        return Vec::new();
    }
    let objects = run.added().filter(asks);
    objects
        .map(|object| {
            fault(context, process, object, Harm::Unportable, "this glibc grants, and 2.41 and later refuse")
                .at(run.load_of(object))
        })
        .collect()
}

fn fault(context: &Context, process: &Process, object: ObjectId, harm: Harm, outcome: &str) -> Fault {
    let location = &process[object].image.location;
    let message = format!("{} asks for an executable stack, which {outcome}", context.describe(location));
    Fault::new(&RULE, harm, Cause::Stack(context.identity(location)), message)
        .involving(process, [object])
        .cures(context.distribution(location).map(Cure::Upgrade))
        .cures([Cure::ClearExecutableStack(location.clone())])
        .rebuild(location, "link with -Wl,-z,noexecstack")
}
