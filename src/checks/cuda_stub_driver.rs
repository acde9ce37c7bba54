use super::Signature::Message;
use super::{Cause, Change, Context, Detector, Fault, Harm, Rule, cuda_driver_too_old};
use crate::loader::ObjectId;
use crate::scenario::Run;
use crate::{cuda, knowledge};

pub const RULE: Rule = Rule {
    name: "cuda-stub-driver",
    summary: "The libcuda that is found is the link-time stub",
    detects: "A `libcuda.so.1` that a scenario loads and that is the toolkit's stub: a small file whose `cuInit` \
        only returns error 34.",
    harm: "The stub hides the real driver. The import works, and CUDA fails with `CUDA driver is a stub library`. It \
        is a warning, since build steps use the stub on purpose.",
    example: "A Dockerfile that puts `/usr/local/cuda/lib64/stubs` on `LD_LIBRARY_PATH` with `ENV`, to link \
        something, and leaves it there.",
    remedy: "Take the stubs folder off the library path of the running container. For linking, `LIBRARY_PATH` is \
        enough.",
    signatures: &[Message("is a stub library"), Message("CUDA error 34")],
    detectors: &[Detector::Process(detect)],
};

fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let Some(stub) = process.named(&knowledge::cuda().driver.soname) else { return Vec::new() };
    let location = &process[stub].image.location;
    if !context.simulator.ask_once(RULE.name, &process[stub].image, |_| cuda::is_stub(&process[stub].image)) {
        return Vec::new();
    }
    let mut fault = Fault::new(
        &RULE,
        Harm::Latent,
        Cause::StubDriver,
        format!("{} is the link-time stub, and is loaded in place of the driver", context.describe(location)),
    )
    .involving(process, [stub])
    .at(run.load_of(stub))
    .symptom("`CUDA driver is a stub library` (error 34), at the first use of the GPU");
    // A static runtime exports no function to call.
    let is_callable = |&runtime: &ObjectId| process[runtime].image.file.defines(&knowledge::cuda().runtime.first_call);
    if let Some(runtime) = process[stub].opener.filter(is_callable) {
        fault = fault.probe(cuda_driver_too_old::first_call(
            context,
            &process[runtime].image,
            knowledge::cuda().driver.stub_status,
        ));
    }
    vec![match context.path_entry(process, stub) {
        Some(entry) => fault.trying([Change::DropPath(entry)]),
        None => fault.advice(format!("remove {} from the image that runs on the GPU", context.short(location))),
    }]
}
