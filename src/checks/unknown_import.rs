use super::{Cause, Context, Detector, Fault, Harm, Rule};
use crate::scenario::Run;
use crate::text;

pub const RULE: Rule = Rule {
    name: "unknown-import",
    summary: "The script imports a module that is not installed",
    detects: "An import in the `--script` that nothing on `sys.path` provides. It is a note, and the import is unchecked: \
        the environment's other errors are then warnings. The same name in `--import` is a usage error.",
    harm: "Whatever that import would load is missing from the simulated process, so a conflict with it cannot be \
        seen.",
    example: "A notebook that installs a package in its first cell, or a script that is checked against the wrong \
        environment.",
    remedy: "Install the module, or check the script against the environment in which it runs.",
    signatures: &[],
    detectors: &[Detector::Process(detect)],
};

fn detect(_: &Context, run: &Run) -> Vec<Fault> {
    let unknown = run.absent.iter().filter(|(_, importer)| importer == "__main__").map(|(name, _)| name);
    let fault = |name: &String| {
        let message = format!("the script imports {name}, which is not installed");
        Fault::new(&RULE, Harm::Unknown, Cause::Module(name.clone()), message)
    };
    text::distinct(unknown).into_iter().map(fault).collect()
}
