//! A package may ship a library for another's use, and arrange in its own import for that one to find it.

use crate::checks::{Change, Context, Fault};
use crate::python::is_public;
use crate::scenario::{Action, Fate, Run, Runner, Scenario, Step, Why};
use crate::text;

/// If an import fails for a library that it opens by name, a package whose import, made first, cures that.
pub(super) fn find(context: &Context, runner: &mut Runner, run: &Run, fault: &Fault) -> Option<String> {
    let environment = context.environment;
    let load = &run.loads[fault.load?];
    let [Action::Import(module)] = &run.actions[..] else { return None };
    if load.fate != Some(Fate::EndsImport) || load.is_on_use || !load.is_absent() {
        return None;
    }
    let names = fault.objects.iter().map(|name| format!("{}.so", text::family_name(&text::file_name(name))));
    let names: Vec<String> = names.collect();
    let holders = environment.natives().filter(|(_, native)| names.iter().any(|name| native.name().starts_with(name)));
    let packages = text::distinct(holders.map(|(_, native)| native.package));
    for package in packages.into_iter().filter(|&package| Some(package) != load.importer) {
        for supplier in environment.package(package).distribution.entries.iter().filter(|entry| is_public(entry)) {
            let steps = vec![Step::Import(supplier.clone()), Step::Import(module.clone())];
            let both = runner.run(&Scenario { steps, why: Why::Pair }).ok()?;
            if both.loads.iter().all(|load| load.fate.is_none() || load.is_swallowed()) {
                return Some(supplier.clone());
            }
        }
    }
    None
}

pub(super) fn told(fault: &Fault, supplier: &str) -> Fault {
    let detail = format!("{supplier} has the library, and supplies it if it is imported first.");
    fault.clone().detail(detail).trying([Change::ImportFirst(supplier.to_owned())])
}
