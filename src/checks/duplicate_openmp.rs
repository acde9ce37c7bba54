use super::Signature::Message;
use super::{Cause, Change, Claim, Context, Cure, Detector, Fault, Harm, Rule, Stance};
use crate::knowledge;
use crate::scenario::Run;

pub const RULE: Rule = Rule {
    name: "duplicate-openmp",
    summary: "OpenMP runtimes that abort when both are used",
    detects: "Two different files of the Intel and LLVM OpenMP family in one process. Copies of GNU libgomp coexist \
        with each other and with that family, and are not reported.",
    harm: "Once both run a parallel region, the process aborts with `OMP: Error #15`. Loading alone does no harm, \
        and the files do not show whether both are used, so this is a warning.",
    example: "One wheel bundles `libiomp5` for MKL, and another bundles LLVM's `libomp`.",
    remedy: "Install builds that share one runtime, such as conda-forge's, or preload one of the two so that it \
        serves both. `KMP_DUPLICATE_LIB_OK=TRUE` only hides the check.",
    signatures: &[Message("OMP: Error #15")],
    detectors: &[Detector::Claims(claims), Detector::Process(detect)],
};

fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let runtimes = run.added_images().filter(|image| context.simulator.traits(image).is_openmp);
    runtimes
        .flat_map(|image| [Stance::Offers, Stance::Takes(image.id())])
        .map(|stance| Claim::new("runtime", stance))
        .collect()
}

fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let marker = &knowledge::cxx().openmp.marker;
    let runtimes = context.simulator.having(process, |traits| traits.is_openmp);
    let Some((&first, others)) = runtimes.split_first() else { return Vec::new() };
    // A runtime behind a global one is never called: its users bind to the first.
    let is_used = |&&runtime: &&_| process.scope(runtime).find(|&other| runtimes.contains(&other)) == Some(runtime);
    let report = |&second| {
        let owners = [first, second].map(|object| context.identity(&process[object].image.location));
        let message = format!(
            "{} and {} are two OpenMP runtimes that abort when both are used",
            context.object(process, first),
            context.object(process, second)
        );
        let fault = Fault::new(&RULE, Harm::Latent, Cause::contest("OpenMP", owners), message);
        Fault { contested: Some("OpenMP".to_owned()), ..fault }
            .involving(process, [first, second])
            .symbols([marker])
            .at(run.load_of(second))
            .symptom("OMP: Error #15: Initializing libomp.so, but found libiomp5.so already initialized")
            .cures(
                [first, second].iter().filter_map(|&runtime| context.importer(run, runtime)).map(Cure::FromCondaForge),
            )
            .trying([Change::Preload(vec![process[first].image.location.clone()])])
            .advice(
                "install builds of these packages that share one OpenMP runtime, or keep them in \
                 separate processes",
            )
    };
    others.iter().filter(is_used).map(report).collect()
}
