use super::Signature::Message;
use super::{Cause, Context, Detector, Fault, Harm, Rule};
use crate::cuda::container::{self, CAPABILITIES, DISABLE_REQUIRE};
use crate::knowledge;
use crate::loader::ObjectId;
use crate::scenario::Run;

pub const RULE: Rule = Rule {
    name: "cuda-container-settings",
    summary: "An image's NVIDIA variables do not fit the GPU machine, or what it loads",
    detects: "In an image, with `--cuda-driver` or `--gpu`: a `NVIDIA_REQUIRE_CUDA` of which no alternative holds, and a \
        needed library of the driver whose capability is not in `NVIDIA_DRIVER_CAPABILITIES`. Both are warnings, since \
        the command that starts the container can override them.",
    harm: "The container does not start, with `requirement error: unsatisfied condition`, or the library is not \
        mounted, and the import fails with `cannot open shared object file`.",
    example: "An image made from nvidia/cuda 12.8 on a GeForce with driver 550. Or one that decodes video through \
        `libnvcuvid.so.1`, and asks only for `compute,utility`.",
    remedy: "Build on a base image for the driver's CUDA release, or upgrade the driver. Add the capability to \
        `NVIDIA_DRIVER_CAPABILITIES`.",
    signatures: &[Message("unsatisfied condition: cuda")],
    detectors: &[Detector::Files(requirement), Detector::Process(capabilities)],
};

fn starts_with_gpu(context: &Context) -> bool {
    context.environment.files.image().is_some_and(|image| image.reference.is_some()) && context.deployment.has_gpu()
}

fn requirement(context: &Context) -> Vec<Fault> {
    let unmet = container::unmet_requirement(&context.environment.machine, context.deployment);
    let Some(container::Unmet { variable, condition }) = unmet.filter(|_| starts_with_gpu(context)) else {
        return Vec::new();
    };
    let driver = context.deployment.installed_driver();
    let machine = driver.map_or_else(|| "this GPU".to_owned(), |driver| format!("driver {}", driver.version));
    let message = format!("the image's {variable} asks for {condition}, which does not hold with {machine}");
    let fault = Fault::new(&RULE, Harm::Overridable, Cause::Variable(variable), message)
        .symptom(format!("nvidia-container-cli: requirement error: unsatisfied condition: {condition}"))
        .advice("build on a base image for the CUDA release that nvidia-smi prints there, or upgrade the driver")
        .advice(format!(
            "set {DISABLE_REQUIRE}=true in the image, if its CUDA libraries are of the driver's major release"
        ));
    vec![fault]
}

fn capabilities(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let withheld = |object: ObjectId| {
        let mut absent = process[object].image.file.needed().filter(|name| process.named(name).is_none());
        absent.find_map(|name| {
            let library = name.to_str()?;
            let capability = knowledge::cuda().container.capability_of(library)?;
            let asked = container::capabilities_without(&context.environment.machine, capability)?;
            let user = context.object(process, object);
            let message = format!("{user} needs {library}, which is mounted only if {CAPABILITIES} has {capability}");
            let fault = Fault::new(&RULE, Harm::Overridable, Cause::Variable(CAPABILITIES.to_owned()), message)
                .involving(process, [object])
                .naming([library])
                .at(run.load_of(object))
                .symptom(format!("{library}: cannot open shared object file: No such file or directory"))
                .advice(format!("set {CAPABILITIES}={asked},{capability} in the image"));
            Some(fault)
        })
    };
    let needing = process.ids().filter(|&object| process[object].assumes_driver && starts_with_gpu(context));
    needing.filter_map(withheld).collect()
}
