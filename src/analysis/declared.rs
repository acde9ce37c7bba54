//! What concerns the one process that the user says will run, beyond the faults that it is seen to have.

use std::path::Path;

use crate::checks::{Context, Fault, Harm};
use crate::files::Gap;
use crate::imports::Script;
use crate::python::PackageId;
use crate::scenario::{Action, Run};
use crate::text;
use crate::verdict::{Finding, Reach, Severity, Verdict, grade};

/// The imports of a script, and of the application's own modules, that were not found.
pub(super) fn absent_imports(context: &Context, script: &Script, run: &Run) -> Vec<Gap> {
    let environment = context.environment;
    let gap = |(name, importer): &(String, String)| {
        let file = match environment.finder.module(importer).and_then(|module| module.file.clone()) {
            _ if importer == "__main__" => script.path().to_owned(),
            Some(file) if is_of_application(context, &file) => file,
            _ => return None,
        };
        Some(Gap::new(&file, format!("it imports {name}, which is not found")))
    };
    run.absent.iter().filter_map(gap).collect()
}

fn is_of_application(context: &Context, file: &Path) -> bool {
    let python = context.environment.interpreter.as_ref();
    python.is_some_and(|python| !python.is_standard(file) && !python.sites.iter().any(|site| file.starts_with(site)))
}

/// What remains of the environment's own verdict where a script may import anything: its errors, as warnings. If there is
/// one, the first of the imports whose name is unknown is a gap. So is any that the application makes itself.
pub(super) fn behind_unknown_imports(context: &Context, run: &Run, seen: &Verdict, environment: Verdict) -> Verdict {
    let is_new = |finding: &Finding| {
        finding.severity == Severity::Error
            && !seen.findings.iter().any(|known| known.severity == Severity::Error && known.shares_cause(finding))
    };
    let mut findings: Vec<Finding> = environment.findings.into_iter().filter(is_new).collect();
    for finding in &mut findings {
        finding.evidence.reach = Reach::Unfollowed;
        (finding.severity, finding.reason) = grade(finding.evidence);
    }
    let own = run.open_imports.iter().filter(|gap| is_of_application(context, &gap.path));
    let gaps = own.chain(run.open_imports.first().filter(|_| !findings.is_empty())).cloned().collect();
    Verdict { findings, gaps, ..Verdict::default() }
}

/// Whether a fault about files concerns what was imported. The user's own files, the host and an image's
/// settings always do.
pub(super) fn concerns(context: &Context, run: &Run, fault: &Fault) -> bool {
    let owners = text::distinct(fault.objects.iter().filter_map(|path| context.environment.owner(path)));
    fault.harm == Harm::Overridable
        || context.environment.host.as_ref().is_some_and(|host| fault.objects.contains(host))
        || owners.into_iter().any(|package| is_imported(context, run, package))
}

fn is_imported(context: &Context, run: &Run, package: PackageId) -> bool {
    let environment = context.environment;
    let mut modules = run.actions.iter().filter_map(Action::module);
    environment.package(package).is_own
        || run.loads.iter().filter_map(|load| load.subject).any(|id| environment.native(id).package == package)
        || run.added_images().any(|image| environment.owner(&image.location) == Some(package))
        || modules.any(|module| environment.importing(text::stem(module)) == Some(package))
}
