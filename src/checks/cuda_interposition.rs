use super::Signature::Hint;
use super::{Cause, Claim, Context, Cure, Detector, Fault, Harm, Rule, Stance};
use crate::knowledge;
use crate::loader::ObjectId;
use crate::scenario::Run;

pub const RULE: Rule = Rule {
    name: "cuda-interposition",
    summary: "Another package's forwarders capture CUDA calls meant for a different major",
    detects: "Calls into the CUDA runtime that bind to unversioned forwarders, which another framework has put in \
        the global scope, where that framework was built for another CUDA major. With the same major the calls reach \
        the same library, and nothing is reported.",
    harm: "CUDA fails to start, with error 302, or silently runs through the other major's runtime.",
    example: "`import tensorflow, torch` with TensorFlow 2.21 (CUDA 12) and torch for CUDA 13.",
    remedy: "Import the package that exports the forwarders last, or install builds for one CUDA major.",
    signatures: &[Hint("Error 302"), Hint("shared object initialization failed")],
    detectors: &[Detector::Claims(claims), Detector::Process(detect)],
};

fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let simulator = context.simulator;
    let first_call = &knowledge::cuda().runtime.first_call;
    let forwarders = run
        .made_global()
        .filter(|image| simulator.traits(image).cuda_family.is_none() && image.file.defines(first_call));
    let callers = run.added_images().filter(|image| simulator.traits(image).calls_cuda);
    let stances = forwarders.map(|_| Stance::Offers).chain(callers.map(|image| Stance::Takes(image.id())));
    stances.map(|stance| Claim::new("forwarders", stance)).collect()
}

fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let environment = context.environment;
    let process = &run.process;
    let facts = knowledge::cuda();
    let report = |user: ObjectId| {
        let traits = |object: ObjectId| context.simulator.traits(&process[object].image);
        let runtime = process
            .dependencies(user)
            .map(|(_, library)| library)
            .find(|&library| traits(library).cuda_family.is_some_and(|family| family.is_runtime()))?;
        let captor = process
            .scope(user)
            .find(|&other| process[other].image.file.defines(&facts.runtime.first_call))
            .filter(|&captor| traits(captor).cuda_family.is_none())?;
        let forwarder =
            context.cuda.build(&environment.native(environment.native_at(&process[captor].image.location)?).top)?;
        let wanted =
            context.cuda.version(&process[runtime].image).filter(|wanted| wanted.major() != forwarder.cuda.major())?;
        let symbols = process[user].image.file.symbols().ok()?;
        let calls = symbols.imports().filter(|(_, _, name)| {
            process[runtime].image.file.export(*name).is_some() && process.provider(user, name.bytes) == Some(captor)
        });
        let mut names: Vec<String> = calls.map(|(_, symbol, _)| symbols.text(symbol).into_owned()).collect();
        names.sort();
        let [used, capturing] = [user, captor].map(|object| context.object(process, object));
        let message = format!(
            "{capturing} captures the calls that {used} means for {}, and forwards them to \
             CUDA {}",
            process[runtime].image.name(),
            forwarder.cuda.major()
        );
        let importer = context.importer(run, user);
        let fault = Fault::new(&RULE, Harm::Latent, Cause::Forwarders(forwarder.top.clone()), message)
            .involving(process, [captor, user])
            .naming([&process[runtime].image.location])
            .at(run.load_of(user))
            .detail("It is loaded globally, and its unversioned exports satisfy even versioned references.")
            .symptom("CUDA error 302 (shared object initialization failed), or no GPU, when CUDA starts")
            .cures(importer.map(|package| Cure::ForCuda(package, forwarder.cuda.major())))
            .cures([Cure::ForCuda(forwarder.package, wanted.major())]);
        (!names.is_empty()).then(|| fault.symbols(names))
    };
    context.simulator.having(process, |traits| traits.calls_cuda).into_iter().filter_map(report).collect()
}
