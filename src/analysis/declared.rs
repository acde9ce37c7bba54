//! The one process that the user says will run.

use std::sync::Arc;

use super::basis::Basis;
use crate::checks::{self, Context, Fault};
use crate::imports::Extent;
use crate::loader::Settings;
use crate::python::{Kind, Native, PackageId};
use crate::scenario::{Declared, Following, Run};
use crate::text;

/// The imports, then the libraries that the imported packages open on use. `None` without an interpreter.
pub(super) fn run(context: &Context, declared: &Declared) -> Option<Arc<Run>> {
    let refuser = |run: &Run, load| checks::refusal(context, run, load);
    let mut following = Following::new(context.simulator, Extent::Everything, &refuser)?;
    following.declare(declared);
    for top in text::distinct(following.run().steps.iter().map(|step| text::stem(step).to_owned())) {
        let libraries = unopened(context, following.run(), &top);
        if !libraries.is_empty() {
            following.use_package(&top, &libraries);
        }
    }
    Some(Arc::new(following.finish()))
}

/// The process of these imports, if a conflict between two packages was confirmed with it under the same settings.
pub(super) fn recalled(declared: &Declared, settings: &Settings, earlier: &Basis) -> Option<Arc<Run>> {
    if declared.script.is_some() || *settings != earlier.settings {
        return None;
    }
    earlier.orders.get(&text::distinct(declared.imports.iter().cloned())).cloned()
}

/// The libraries of a package that its functions may open, and that its import has not.
fn unopened<'a>(context: &Context<'a>, run: &Run, top: &str) -> Vec<&'a Native> {
    let environment = context.environment;
    if environment.is_described(top) {
        return Vec::new();
    }
    let own = environment.importing(top).into_iter().flat_map(|package| &environment.package(package).natives);
    let unopened = own.filter(|&&id| run.own_load(id).is_none()).map(|&id| environment.native(id));
    unopened.filter(|native| native.kind == Kind::Library).collect()
}

/// Whether a fault about files concerns what was imported. The user's own files always do.
pub(super) fn concerns(context: &Context, run: &Run, fault: &Fault) -> bool {
    let environment = context.environment;
    let is_imported = |package: PackageId| {
        let owns = |id| environment.native(id).package == package;
        environment.package(package).is_own
            || run.loads.iter().any(|load| load.subject.is_some_and(owns))
            || run.added_images().any(|image| environment.owner(&image.location) == Some(package))
            || run.steps.iter().any(|step| environment.importing(text::stem(step)) == Some(package))
    };
    text::distinct(fault.objects.iter().filter_map(|path| environment.owner(path))).into_iter().any(is_imported)
}
