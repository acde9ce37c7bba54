use std::collections::BTreeMap;

use super::Signature::{Hint, Message};
use super::{Cause, Context, Detector, Fault, Harm, Rule, cuda_driver_too_old};
use crate::cuda::{Driver, Gpu};
use crate::elf::fatbin::GpuCode;
use crate::knowledge::{self, Version};
use crate::loader::{Image, ObjectId};
use crate::python::PackageId;
use crate::scenario::Run;
use crate::text;

pub const RULE: Rule = Rule {
    name: "cuda-gpu-unsupported",
    summary: "No SASS or PTX fits the GPU",
    detects: "A package whose fat binaries, taken together, hold no machine code for the GPU and no PTX that the \
        driver can compile for it. It is an error for a framework and a GPU named with `--gpu`; otherwise a warning. \
        So is code that is compressed in a way that the driver cannot read, and a Jetson with only other GPUs' \
        machine code. NVIDIA's own libraries are not judged.",
    harm: "The first kernel fails with `no kernel image is available for execution on the device`.",
    example: "torch 2.5.1 from PyPI on an RTX 5090 (`sm_120`), or torch 2.16 on a V100 (`sm_70`). Neither wheel has \
        PTX.",
    remedy: "Install a build that lists the GPU: a newer one for a new GPU, one for an older CUDA for an old GPU. \
        `abilint cuda` shows the lists.",
    signatures: &[
        Message("no kernel image is available"),
        Message("with CUDA capability sm_"),
        Hint("is not compatible with the current"),
        Hint("unsupported toolchain"),
        Hint("kernel image is invalid"),
    ],
    detectors: &[Detector::Process(detect)],
};

fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let gpus = &context.deployment.gpus;
    let mut driver = context.deployment.driver(process);
    if gpus.is_empty() && driver.as_ref().is_none_or(|driver| !driver.is_older_than(&knowledge::cuda().toolkit.zstd)) {
        return Vec::new();
    }
    // A driver that the runtime refuses has a finding of its own.
    if !cuda_driver_too_old::below_floor(context, run).is_empty() {
        driver = None;
    }
    let mut groups: BTreeMap<Option<PackageId>, Vec<ObjectId>> = BTreeMap::new();
    process.ids().for_each(|object| {
        groups.entry(context.environment.owner(&process[object].image.location)).or_default().push(object)
    });
    let mut faults = Vec::new();
    for (package, objects) in groups {
        let images: Vec<&Image> = objects.iter().map(|&object| &*process[object].image).collect();
        let Some((main, code)) = context.cuda.gpu_code(package, &images) else { continue };
        let code: Vec<GpuCode> = code.into_keys().collect();
        let loaded = objects.iter().copied().find(|&object| process[object].image.location == main);
        let load = run.load_of(loaded.unwrap_or(objects[0]));
        let subject = load.and_then(|index| run.loads[index].subject).map(|id| context.environment.native(id));
        let is_framework = subject.is_some_and(|native| context.cuda.build(&native.top).is_some())
            || context.environment.interpreter.is_none();
        let mut lacks: Vec<_> = gpus.iter().map(|gpu| (Some(gpu), lack(gpu, &code, driver.as_ref()))).collect();
        if gpus.is_empty() {
            lacks.push((None, driver.as_ref().and_then(|driver| unreadable(&Vec::from_iter(&code), driver))));
        }
        for (gpu, lack) in lacks {
            let Some(Lack { is_certain, problem, symptom, least_driver }) = lack else { continue };
            let rejects = is_certain && is_framework && context.deployment.are_gpus_stated;
            let owner = context.identity(main);
            let (cause, advice) = match (gpu, least_driver) {
                (Some(gpu), None) => (Cause::Gpu(gpu.capability.into(), owner.clone()), advice(owner, gpu, &code)),
                (Some(gpu), Some(least)) => (Cause::Gpu(gpu.capability.into(), owner), upgrade(least)),
                (None, _) => (Cause::CudaBuild(owner), upgrade(&knowledge::cuda().toolkit.zstd)),
            };
            let harm = if rejects { Harm::Rejection } else { Harm::Latent };
            let targets = text::distinct(code.iter().map(GpuCode::to_string)).join(", ");
            let fault = Fault::new(&RULE, harm, cause, format!("{} {problem}", context.describe(main)));
            let fault = fault.naming([main]).involving(process, loaded).at(load);
            faults.push(fault.detail(format!("It has code for {targets}.")).symptom(symptom).advice(advice));
        }
    }
    faults
}

/// Why some code will not run.
struct Lack {
    is_certain: bool,
    problem: String,
    symptom: &'static str,
    /// The driver with which it would.
    least_driver: Option<&'static Version>,
}

fn lack(gpu: &Gpu, code: &[GpuCode], driver: Option<&Driver>) -> Option<Lack> {
    let (unpromised, fitting): (Vec<&GpuCode>, Vec<&GpuCode>) =
        code.iter().filter(|code| gpu.runs(code)).partition(|code| gpu.is_unpromised(code, driver));
    if fitting.is_empty() {
        let problem = match unpromised.last() {
            None => format!("has no code for {gpu}"),
            Some(code) => {
                format!("has only {code} for {gpu}, and machine code need not run across Jetson and other GPUs")
            }
        };
        let symptom = "CUDA error: no kernel image is available for execution on the device";
        return Some(Lack { is_certain: unpromised.is_empty(), problem, symptom, least_driver: None });
    }
    let driver = driver?;
    // Machine code has no PTX version, and needs no compiler.
    match fitting.iter().map(|code| knowledge::cuda().toolkit.ptx_driver(code.ptx_version)).min().flatten() {
        Some(least) if driver.is_older_than(least) => Some(Lack {
            is_certain: false,
            problem: format!("runs on {gpu} only through PTX, which driver {} cannot compile", driver.version),
            symptom: "CUDA error: the provided PTX was compiled with an unsupported toolchain",
            least_driver: Some(least),
        }),
        _ => unreadable(&fitting, driver),
    }
}

/// The driver takes machine code where there is some. Small pieces stay uncompressed, so any one piece counts.
fn unreadable(code: &[&GpuCode], driver: &Driver) -> Option<Lack> {
    let least = &knowledge::cuda().toolkit.zstd;
    let needs_ptx = code.iter().all(|code| code.is_ptx);
    let is_unreadable = driver.is_older_than(least) && code.iter().any(|code| code.is_zstd && code.is_ptx == needs_ptx);
    is_unreadable.then(|| Lack {
        is_certain: false,
        problem: format!("has GPU code that is compressed with zstd, which driver {} cannot read", driver.version),
        symptom: "CUDA error: device kernel image is invalid",
        least_driver: Some(least),
    })
}

fn upgrade(least: &Version) -> String {
    format!("upgrade the driver to {least} or later")
}

fn advice(package: String, gpu: &Gpu, code: &[GpuCode]) -> String {
    let build = if code.iter().all(|code| code.capability > gpu.capability) { "an older" } else { "a newer" };
    format!(
        "install a build of {package} for {build} CUDA, one that lists sm_{}, or compile \
         it for that GPU",
        gpu.capability
    )
}
