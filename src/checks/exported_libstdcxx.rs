use super::{Cause, Context, Detector, Edit, Fault, Harm, Rule};
use crate::knowledge;
use crate::text;

pub const RULE: Rule = Rule {
    name: "exported-libstdcxx",
    summary: "Your own build exports a statically linked libstdc++",
    detects: "A shared object in your own build folder, install or wheel whose dynamic symbols include \
        libstdc++'s locale machinery, or its `random_device` or `call_once` state. Exported templates alone are not \
        reported.",
    harm: "It works in your tests, and corrupts the process of any user who also imports something that uses the \
        system's libstdc++. See `duplicate-libstdcxx` and `cxx-interposition`.",
    example: "An extension linked with `-static-libstdc++` and nothing else. `-fvisibility=hidden` does not hide an \
        archive's symbols.",
    remedy: "Link with `-Wl,--exclude-libs,ALL`, or with a version script that exports only the module's `PyInit_` \
        function.",
    signatures: &[],
    detectors: &[Detector::Files(detect)],
};

fn detect(context: &Context) -> Vec<Fault> {
    let facts = knowledge::cxx();
    let markers = || [&facts.runtime.marker].into_iter().chain(facts.families.iter().map(|family| &family.captured));
    let mut faults = Vec::new();
    for (native, file) in context.own_files() {
        let leaked: Vec<&String> = markers().filter(|name| file.defines(name)).collect();
        let is_shared_runtime = text::unhashed(&native.name()).starts_with(text::stem(&facts.runtime.soname));
        if !leaked.is_empty() && !is_shared_runtime && !file.is_program {
            let extent = if file.defines(&facts.runtime.marker) {
                "a statically linked libstdc++"
            } else {
                "part of libstdc++'s state"
            };
            let fault = Fault::new(
                &RULE,
                Harm::Unportable,
                Cause::Copy("libstdc++".to_owned(), context.identity(&native.location)),
                format!("{} exports {extent}", context.describe(&native.location)),
            );
            let fault = fault
                .naming([&native.location])
                .symbols(leaked)
                .detail("It will collide with the system's libstdc++ in any process that loads both.");
            faults.push(fault.edits(&native.location, [Edit::HideArchives]));
        }
    }
    faults
}
