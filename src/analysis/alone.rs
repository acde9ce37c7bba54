//! Each package in a fresh process. Its roots are screened, and its source is followed if the screens leave a question.

use std::sync::Arc;

use rayon::prelude::*;

use super::basis::{Basis, Scope};
use super::observation::{Observed, Screen, observe};
use super::package;
use crate::checks::{Context, Party};
use crate::files::Gap;
use crate::python::{Focus, Kind, Native, NativeId, PackageId};
use crate::scenario::Run;
use crate::verdict::Reach;

pub(super) fn observe_all(context: &Context, scope: &Scope) -> (Observed, Basis) {
    let packages = context.environment.packages().map(|(id, _)| id).filter(|&id| scope.contains(id));
    let observed: Vec<_> =
        Vec::from_iter(packages).into_par_iter().with_max_len(1).map(|id| (id, observe_package(context, id))).collect();
    let (mut all, mut basis) = (Observed::default(), Basis::default());
    for (id, mut observed) in observed {
        basis.runs.extend(observed.runs.iter().map(|(_, run)| (id, run.clone())));
        basis.parties.append(&mut observed.parties);
        observed.observations.iter().for_each(|seen| basis.add_origin(&seen.fault.causes, id));
        all = all.join(observed);
    }
    (all, basis)
}

/// Extensions come first, as they are what imports load; the standard library's come last.
pub(super) fn processes(context: &Context) -> Vec<Arc<Run>> {
    let environment = context.environment;
    let mut runs = observe_all(context, &Scope::Everything).0.runs;
    runs.retain(|(root, _)| root.is_none_or(|root| environment.native(root).is_in_focus));
    runs.sort_by_key(|(root, _)| {
        root.map(|root| environment.native(root)).map(|native| {
            let is_standard = environment.package(native.package).is_standard_library;
            (is_standard, !native.is_module(), &native.top, native.path.iter().count())
        })
    });
    match context.simulator.interpreter() {
        Some(Ok(start)) if runs.is_empty() => vec![start.clone()],
        _ => runs.into_iter().map(|(_, run)| run).collect(),
    }
}

fn observe_package(context: &Context, id: PackageId) -> Observed {
    let (environment, simulator, package) = (context.environment, context.simulator, context.environment.package(id));
    let roots: Vec<NativeId> =
        package.natives.iter().copied().filter(|&root| simulator.is_root(environment.native(root))).collect();
    let screens: Vec<Result<Screen, Gap>> =
        roots.into_par_iter().with_max_len(16).map(|root| screen(context, root)).collect();
    let (mut observed, mut importable) = (Observed::default(), Vec::new());
    let is_in_focus = match &environment.focus {
        Focus::Everything => true,
        Focus::Wheels => package.is_from_wheel,
        Focus::Under(_) => {
            environment.is_in_focus(id, &package.distribution.metadata)
                || package.natives.iter().any(|&id| environment.native(id).is_in_focus)
        }
    };
    let any_loads = screens
        .iter()
        .flatten()
        .any(|screen| environment.native(screen.root).is_module() && screen.run.has_loaded(screen.root));
    for screen in screens {
        let Some(mut screen) = screen.map_err(|gap| observed.gaps.extend(is_in_focus.then_some(gap))).ok() else {
            continue;
        };
        let native = environment.native(screen.root);
        if simulator.is_for_interpreter(native) && !package.is_standard_library {
            importable.push(screen);
            continue;
        }
        if native.is_in_focus && native.is_module() && !simulator.is_for_interpreter(native) {
            observed.gaps.push(Gap::new(
                &native.path,
                "it is for another interpreter, so its use of Python's C API was not checked",
            ));
            for seen in screen
                .observations
                .iter_mut()
                .filter(|seen| seen.fault.harm.is_failure() && seen.reach == Reach::PublicModule)
            {
                seen.reach = if any_loads { Reach::Uncertain } else { Reach::Essential };
            }
        }
        observed
            .parties
            .extend(screen.run.has_loaded(screen.root).then(|| Party { root: screen.root, run: screen.run.clone() }));
        observed.observations.extend(screen.observations);
        observed.runs.push((Some(screen.root), screen.run));
    }
    let openers = if is_in_focus && !package.is_standard_library { simulator.opening_modules(id) } else { Vec::new() };
    observed.join(package::observe(context, id, importable, &openers))
}

fn screen(context: &Context, root: NativeId) -> Result<Screen, Gap> {
    let native = context.environment.native(root);
    let run = Arc::new(context.simulator.screen(root).map_err(|reason| Gap::new(&native.path, reason))?);
    let observations =
        if native.is_in_focus { observe(context, &run, unfollowed_reach(context, native)) } else { Vec::new() };
    Ok(Screen { root, run, observations })
}

/// The reach of a root as far as its place and kind tell.
fn unfollowed_reach(context: &Context, native: &Native) -> Reach {
    let environment = context.environment;
    match native.kind {
        _ if environment.package(native.package).is_standard_library => Reach::StandardLibrary,
        _ if environment.interpreter.is_none() => Reach::Certain,
        Kind::Extension | Kind::Invisible => Reach::PublicModule,
        Kind::Program => Reach::Certain,
        Kind::Library | Kind::Bundled => Reach::Unreached,
    }
}
