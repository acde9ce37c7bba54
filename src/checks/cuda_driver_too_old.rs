use super::Signature::Message;
use super::{Cause, Change, Context, Cure, Detector, Fault, Harm, Probe, Rule, python_path};
use crate::cuda::Refusal;
use crate::knowledge::{self, Family, Version};
use crate::loader::{Image, ObjectId};
use crate::scenario::Run;
use crate::text;

pub const RULE: Rule = Rule {
    name: "cuda-driver-too-old",
    summary: "The driver is below the CUDA runtime's floor",
    detects: "A CUDA runtime, shared or static, that is loaded where the driver is older than it accepts. From CUDA \
        11.1 the floor is that of the major release, by minor-version compatibility. The driver comes from \
        `--cuda-driver`, from `libcuda.so.1`, or from `/proc`; where it is unknown, nothing is reported. \
        The library of NVIDIA's cuda-compat package counts as the driver where it is found. It is reported itself if \
        it is older than the driver, does not list the driver's branch, or the GPU is a GeForce.",
    harm: "The import works, and the first use of the GPU fails with `CUDA driver version is insufficient`, or the \
        framework sees no GPU.",
    example: "torch for CUDA 13 on a cluster with driver 575. CUDA 13 needs 580.",
    remedy: "Install a build for an older CUDA, or upgrade the driver. On data-centre GPUs, NVIDIA's cuda-compat \
        package also works.",
    signatures: &[
        Message("driver version is insufficient"),
        Message("driver on your system is too old"),
        Message("CUDA error 35"),
        Message("unsupported display driver"),
        Message("forward compatibility was attempted"),
    ],
    detectors: &[Detector::Process(detect)],
};

fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let faults = below_floor(context, run);
    if faults.is_empty() { Vec::from_iter(refused_compat(context, run)) } else { faults }
}

fn refused_compat(context: &Context, run: &Run) -> Option<Fault> {
    let process = &run.process;
    let soname = &knowledge::cuda().driver.soname;
    let (compat, refusal) = context.deployment.refused_compat(process)?;
    let library = compat.library.as_ref()?;
    let loaded = process.named(soname);
    let runtimes = context.simulator.having(process, |traits| traits.cuda_family.is_some_and(Family::is_runtime));
    let holder = || process.ids().find(|&object| context.simulator.holds_cuda_runtime(&process[object].image));
    let user = loaded.or(runtimes.first().copied()).or_else(holder)?;
    let (problem, symptom) = match &refusal {
        Refusal::NewerDriver(version) => (
            format!("is older than the driver, {version}"),
            "CUDA error 803: system has unsupported display driver / cuda driver combination",
        ),
        Refusal::Branch(branch) => (
            format!("does not run over branch {branch}"),
            "CUDA error 803: system has unsupported display driver / cuda driver combination",
        ),
        Refusal::Gpu(gpu) => (
            format!("does not work on {gpu}"),
            "CUDA error 804: forward compatibility was attempted on non supported HW",
        ),
    };
    // A container engine mounts its own driver, which may then come first.
    let is_sure = context.environment.files.is_native() && matches!(refusal, Refusal::NewerDriver(_));
    let message = format!("{} of cuda-compat takes the place of the driver, and {problem}", text::file_name(library));
    let fault = Fault::new(
        &RULE,
        if is_sure { Harm::Rejection } else { Harm::Latent },
        Cause::Release(soname.clone()),
        message,
    );
    let fault = fault.involving(process, loaded).naming([library]).at(run.load_of(user)).symptom(symptom);
    Some(match loaded.and_then(|loaded| context.path_entry(process, loaded)) {
        Some(entry) => fault.trying([Change::DropPath(entry)]),
        None => fault.advice(format!("remove {}, so that the driver's own library is found", context.short(library))),
    })
}

/// The runtimes of a process that refuse the driver.
pub(super) fn below_floor(context: &Context, run: &Run) -> Vec<Fault> {
    let environment = context.environment;
    let process = &run.process;
    let toolkit = &knowledge::cuda().toolkit;
    let Some(driver) = context.deployment.driver(process) else { return Vec::new() };
    let report = |object: ObjectId| {
        let image = &process[object].image;
        let is_shared = context.simulator.traits(image).cuda_family.is_some_and(|family| family.is_runtime());
        let load = run.load_of(object)?;
        let subject = run.loads[load].subject.map(|id| environment.native(id));
        let build = subject.and_then(|native| context.cuda.build(&native.top));
        let release: Version = match build
            .filter(|build| build.framework.static_runtime && environment.owner(&image.location) == Some(build.package))
        {
            _ if is_shared => context.cuda.version(image)?,
            Some(build) => build.cuda.clone(),
            None => context.cuda.static_runtime(image)?,
        };
        let least = toolkit.least_driver(&release).filter(|least| driver.is_older_than(least))?;
        let user = subject
            .map_or_else(|| context.object(process, ObjectId::PROGRAM), |native| context.origin(&native.location));
        let message = format!(
            "{user} uses CUDA {}, which needs driver {least} or later, but the driver is {}",
            short(&release),
            driver.version
        );
        // A user who names the GPU means to use it, and a package that loads the runtime on import is there for that.
        let is_for_gpu = is_shared
            && run.loads[load].is_sure
            && context.deployment.are_gpus_stated
            && !context.deployment.gpus.is_empty();
        let rejects = build.is_some() || environment.interpreter.is_none() || is_for_gpu;
        let package = subject.and_then(|native| context.distribution(&native.location));
        let older = toolkit.newest_major(&driver.version).map(|major| match package {
            // From CUDA 11 on, every release of a major runs on one driver.
            Some(package) if major < release.major() => Cure::ForCuda(package, major),
            _ => Cure::Advice(format!("install builds for a release of CUDA {major} that this driver runs")),
        });
        let fault = Fault::new(
            &RULE,
            if rejects { Harm::Rejection } else { Harm::Latent },
            Cause::Driver(release.major()),
            message,
        )
        .involving(process, [object])
        .naming(&driver.library)
        .at(Some(load))
        .symptom(
            "`CUDA driver version is insufficient for CUDA runtime version` or `The NVIDIA \
                 driver on your system is too old`, at the first use of the GPU",
        )
        .cures(older)
        .advice(format!("upgrade the driver to {least} or later"));
        let loaded_driver =
            if driver.library.is_some() { process.named(&knowledge::cuda().driver.soname) } else { None };
        // Dropping the only driver would hide the finding and cure nothing.
        let has_another = process.copies(object, knowledge::cuda().driver.soname.as_ref()).nth(1).is_some();
        let entry =
            if has_another { loaded_driver.and_then(|loaded| context.path_entry(process, loaded)) } else { None };
        let fault = fault.trying(entry.map(Change::DropPath));
        Some(if is_shared && loaded_driver.is_some() {
            fault.probe(first_call(context, &process[object].image, knowledge::cuda().runtime.too_old_status))
        } else {
            fault
        })
    };
    process.ids().filter_map(report).collect()
}

fn short(release: &Version) -> String {
    Version::from_numbers(&release.numbers()[..release.numbers().len().min(2)])
        .map(|version| version.to_string())
        .unwrap_or_default()
}

/// Python code that starts a CUDA runtime, and fails if that gives this status.
pub(super) fn first_call(context: &Context, runtime: &Image, status: u64) -> Probe {
    let library = python_path(context.environment, &runtime.location);
    let call = &knowledge::cuda().runtime.first_call;
    Probe::Code(format!(
        "import ctypes; assert \
         ctypes.CDLL({library}).{call}(ctypes.byref(ctypes.c_int())) != {status}, \"CUDA \
         error {status}\""
    ))
}
