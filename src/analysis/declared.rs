//! Which faults about files concern the one process that the user says will run.

use crate::checks::{Context, Fault};
use crate::python::PackageId;
use crate::scenario::{Action, Run};
use crate::text;

/// Whether a fault about files concerns what was imported. The user's own files and the host always do.
pub(super) fn concerns(context: &Context, run: &Run, fault: &Fault) -> bool {
    let owners = text::distinct(fault.objects.iter().filter_map(|path| context.environment.owner(path)));
    context.environment.host.as_ref().is_some_and(|host| fault.objects.contains(host))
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
