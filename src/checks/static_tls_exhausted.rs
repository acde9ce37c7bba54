use super::Signature::Message;
use super::{Cause, Change, Claim, Context, Detector, Failed, Fault, Harm, Rule, Stance};
use crate::loader::{Flavor, LoadError};
use crate::scenario::Run;
use crate::text;

pub const RULE: Rule = Rule {
    name: "static-tls-exhausted",
    summary: "A library's thread-local data does not fit in the static TLS surplus",
    detects: "An initial-exec relocation, in a library that is opened after start-up, whose thread-local block does \
        not fit in what is left of glibc's surplus of about 1.6 kB. musl has no surplus at all.",
    harm: "The import fails with `cannot allocate memory in static TLS block`, sometimes only after other imports.",
    example: "An extension that links jemalloc, whose block of 2,632 bytes is larger than the whole surplus.",
    remedy: "Preload the library, so that it is counted at start-up, or raise `glibc.rtld.optional_static_tls` in \
        `GLIBC_TUNABLES`. Authors build with `-ftls-model=global-dynamic`.",
    signatures: &[Message("static TLS block"), Message("initial-exec TLS")],
    detectors: &[Detector::Claims(claims), Detector::Failure(detect)],
};

fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let Some(Ok(start)) = context.simulator.interpreter() else { return Vec::new() };
    let room = start.process.static_tls().1;
    let amount = room.saturating_sub(run.process.static_tls().1);
    Vec::from_iter((amount > 0).then(|| Claim::new("surplus", Stance::Uses { amount, room })))
}

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    let process = &failed.failure.process;
    let Some(&LoadError::StaticTls { object, room }) = failed.failure.errors.first() else { return Vec::new() };
    let image = &process[object].image;
    let Some(block) = image.file.tls else { return Vec::new() };
    let user = context.describe(&image.location);
    let message = match process.system.libc.flavor {
        Flavor::Musl => format!("{user} needs static TLS, which musl gives only to libraries loaded at start-up"),
        Flavor::Glibc if block.size <= room => {
            format!("{user} needs static TLS aligned to {} bytes, more than the process provides", block.align)
        }
        Flavor::Glibc => format!("{user} needs {} bytes of static TLS, and {room} are left", block.size),
    };
    let tenants = process.static_tls().0;
    // A library that cannot fit by itself, such as an allocator, is shipped to be preloaded.
    let is_for_preload = process[object].parent.is_none()
        && failed.load.subject.is_some_and(|id| !context.environment.native(id).is_module());
    let mut fault = Fault::new(
        &RULE,
        if is_for_preload && tenants.is_empty() { Harm::Absence } else { Harm::Mismatch },
        Cause::StaticTls(text::family_name(&image.name())),
        message,
    )
    .involving(
        process,
        [object].into_iter().chain(
            tenants.iter().copied().max_by_key(|&tenant| process[tenant].image.file.tls.map(|block| block.size)),
        ),
    )
    .rebuild(&image.location, format!("rebuild {} with -ftls-model=global-dynamic", image.name()))
    .trying([Change::Preload(vec![image.location.clone()])]);
    if !tenants.is_empty() {
        let names: Vec<String> = tenants.iter().map(|&tenant| context.object(process, tenant)).collect();
        fault = fault.detail(format!("The rest went to {}.", text::list(&names, 4)));
    }
    // Without a program, nothing shows that the library is opened and not linked.
    if process.system.settings.assume_python && context.environment.interpreter.is_none() {
        fault = Fault { harm: Harm::Latent, ..fault }.detail("A program that links it is not affected.");
    }
    vec![fault]
}
