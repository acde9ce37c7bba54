//! A wheel that is not installed yet may get a library from a dependency that is not there either.

use std::path::Path;

use crate::checks::{Context, Fault};
use crate::files::Gap;
use crate::knowledge;
use crate::loader::{Image, LoadError, ObjectId};
use crate::python::{Environment, Native};
use crate::scenario::Run;
use crate::text;

const MOST_NAMED: usize = 8;

/// The gap that stands for a failure, if something leads from the wheel to such a dependency.
pub(super) fn gap(context: &Context, run: &Run, fault: &Fault) -> Option<Gap> {
    let environment = context.environment;
    let load = &run.loads[fault.load?];
    let native = environment.native(load.subject?);
    let failure = load.failure()?;
    let package = environment.package(native.package);
    let process = &failure.process;
    if !package.is_from_wheel || fault.breaks_requirement || !fault.rule.is_loader_error() {
        return None;
    }
    let requirements = package.distribution.requirements.iter();
    let absent = requirements.filter(|wanted| environment.installed(&wanted.name).is_none() && wanted.is_certain());
    let absent = text::distinct(absent.map(|wanted| &wanted.name));
    let reason = match &absent[..] {
        [] => return None,
        [only] => format!("it needs what its dependency {only} may bring, and that is not installed"),
        all => format!(
            "it needs what its dependencies {} may bring, and those are not installed",
            text::list(all, MOST_NAMED)
        ),
    };
    // A distribution that is split in parts, which are named after it, shares its folders with them.
    let has_part = absent.iter().any(|name| name.starts_with(&format!("{}-", package.distribution.name)));
    // Without the wheel's own interpreter, its code cannot be followed.
    let may_import = !context.simulator.is_for_interpreter(native)
        || run.absent.iter().any(|(_, importer)| text::stem(importer) == native.top);
    let could_be_brought = |error: &LoadError| match *error {
        LoadError::MissingLibrary { ref name, requester, .. } => {
            let name = name.to_string_lossy();
            let is_searched =
                requester.is_some_and(|user| searches_outside(environment, native, &process[user].image, has_part));
            knowledge::python().holders.iter().any(|holder| holder.holds(&name))
                || ((may_import || is_searched) && !knowledge::system().is_base(&name))
        }
        LoadError::UndefinedSymbol { object, symbol } => {
            let is_unversioned = process.symbol(object, symbol).is_some_and(|symbol| symbol.version_index() < 2);
            // Once a library of another package is among its own, that is where the symbol should have been.
            let is_foreign = |other: ObjectId| {
                environment.owner(&process[other].image.location).is_some_and(|owner| owner != native.package)
            };
            may_import
                && is_unversioned
                && !process.symbol_name(object, symbol).trim_start_matches('_').starts_with("Py")
                && !process.closure(object).into_iter().any(is_foreign)
        }
        _ => false,
    };
    failure.errors.iter().all(could_be_brought).then(|| Gap::new(&native.path, reason))
}

/// Whether a file's search path leads to a folder that is not there, outside its own package unless that is shared.
fn searches_outside(environment: &Environment, root: &Native, image: &Image, is_shared: bool) -> bool {
    let (Some(list), Some(folder)) = (image.file.dynamic.search_list(), image.location.parent()) else { return false };
    let depth = folder.iter().rev().position(|part| *part == *root.top).unwrap_or(0);
    list.to_string_lossy().split(':').any(|entry| {
        let Some(inner) = entry.strip_prefix("$ORIGIN/").or(entry.strip_prefix("${ORIGIN}/")) else { return false };
        (is_shared || Path::new(inner).iter().take_while(|part| *part == "..").count() > depth)
            && !environment.files.is_folder(&folder.join(inner))
    })
}
