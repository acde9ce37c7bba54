//! Decides whether one package's imports are followed, from where and how far, and joins the result with its screens.

use super::observation::{self, Observation, Observed, Screen};
use super::study::{Study, is_final};
use super::{entries, story, suppliers};
use crate::checks::{self, Context, Party};
use crate::imports::Extent;
use crate::python::{Kind, PackageId};
use crate::scenario::{Following, Purpose, Run};
use crate::text;
use crate::verdict::{Reach, Severity, grade};

/// `openers` are the package's modules whose text opens libraries.
pub(super) fn observe(context: &Context, package: PackageId, screens: Vec<Screen>, openers: &[String]) -> Observed {
    let environment = context.environment;
    let is_unexplained = |screen: &&Screen| {
        let native = environment.native(screen.root);
        native.is_in_focus
            && (screen.is_open() || (native.kind == Kind::Library && !environment.is_described(&native.top)))
    };
    let unexplained: Vec<&Screen> = screens.iter().filter(is_unexplained).collect();
    let entries = entries::choose(context, package, &unexplained, openers);
    let follow = |extent| {
        let refuser = |run: &Run, load| checks::refusal(context, run, load);
        let imported = entries::import(&Following::new(context.simulator, extent, &refuser)?, &entries);
        Some(Study::new(context, package, &screens, imported).finish(&unexplained, openers))
    };
    // Other packages' code is followed only if it may change the verdict.
    let own = entries
        .iter()
        .chain(&environment.package(package).distribution.entries)
        .map(|entry| text::stem(entry).to_owned());
    let followed = if entries.is_empty() { None } else { follow(Extent::Only(text::distinct(own).into())) };
    let (mut observed, followed_roots) = match followed {
        Some((observed, _)) if observed.observations.iter().any(|seen| may_be_cured(context, seen)) => {
            follow(Extent::Everything)
        }
        followed => followed,
    }
    .unwrap_or_default();
    observed.observations.iter_mut().for_each(|seen| suppliers::find_safe_order(context, seen));
    for Screen { root, run, mut observations } in
        screens.into_iter().filter(|screen| !followed_roots.contains(&screen.root))
    {
        // A library that the user names, and that lies in no package, is there to be opened.
        if environment.is_named(root) && entries.is_empty() {
            observations = observation::observe(context, &run, Reach::Certain);
        }
        if run.has_loaded(root) && (environment.native(root).is_module() || environment.is_named(root)) {
            observed.parties.push(Party { root, run: run.clone() });
        }
        observed.observations.extend(observations);
        observed.runs.push((Some(root), run));
    }
    observed
}

/// Whether the code of another package, imported earlier, may change what is reported.
fn may_be_cured(context: &Context, seen: &Observation) -> bool {
    let Some(load) = seen.fault.load.map(|load| &seen.run.loads[load]) else { return false };
    let is_note = grade(story::evidence(&seen.fault, seen.reach)).0 == Severity::Note;
    let is_followed = load.opener().is_none() && load.purpose != Purpose::Recipe;
    seen.fault.harm.is_immediate()
        && !is_note
        && is_followed
        && (seen.reach == Reach::Uncertain || !is_final(context, seen))
}
