//! Memory that one package's allocator hands out, and that the C++ runtime gives to libc's `free`.

use super::RULE;
use crate::checks::{Cause, Change, Claim, Context, Fault, Harm, Stance};
use crate::knowledge;
use crate::loader::{ObjectId, Process};
use crate::scenario::Run;
use crate::sharing::Route;
use crate::text;

pub(super) fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let offers = run.made_global().filter(|image| context.simulator.traits(image).is_allocator).map(|_| Stance::Offers);
    let users = run.added_images().filter(|image| context.simulator.traits(image).calls_new);
    offers.chain(users.map(|image| Stance::Takes(image.id()))).map(|stance| Claim::new("allocator", stance)).collect()
}

pub(super) fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let facts = &knowledge::copies().allocator;
    let mut allocators = context.simulator.having(process, |traits| traits.is_allocator);
    // One that also serves `malloc` gets all memory back through `free`.
    let is_whole = |allocator| {
        process.scope(ObjectId::PROGRAM).find(|&other| process[other].image.file.defines(&facts.malloc))
            == Some(allocator)
    };
    allocators.retain(|&allocator| !is_whole(allocator));
    if allocators.is_empty() {
        return Vec::new();
    }
    let judge = |user: ObjectId| {
        facts.operators.iter().find_map(|(new, deletes)| {
            let allocator = server(process, &allocators, user, new).filter(|server| allocators.contains(server))?;
            let is_lost =
                |delete: &&String| server(process, &allocators, user, delete).is_some_and(|to| to != allocator);
            let delete = deletes.iter().find(is_lost)?;
            let is_apart = context.are_apart(&process[user].image, &process[allocator].image);
            is_apart.then(|| fault(context, run, allocator, user, [new, delete]))
        })
    };
    let users = context.simulator.having(process, |traits| traits.calls_new);
    let mut faults: Vec<Fault> = users.into_iter().filter_map(judge).collect();
    faults.sort_by_key(|fault| fault.harm == Harm::Latent);
    faults
}

/// The object whose heap an operator ends in. The runtime's operators call each other.
fn server(process: &Process, allocators: &[ObjectId], user: ObjectId, operator: &str) -> Option<ObjectId> {
    let provider = process.provider(user, operator)?;
    let next = if allocators.contains(&provider) { None } else { knowledge::copies().allocator.forwards.get(operator) };
    next.and_then(|next| server(process, allocators, provider, next)).or(Some(provider))
}

fn fault(context: &Context, run: &Run, allocator: ObjectId, user: ObjectId, operators: [&String; 2]) -> Fault {
    let process = &run.process;
    let location = &run.process[allocator].image.location;
    // The init function of a module that is written with a binding library allocates and frees.
    let memberships = context.simulator.sharing().memberships(&process[user].image);
    let frees_at_once = memberships.iter().any(|membership| matches!(membership.route, Route::Id(_)));
    let [new, delete] = operators.map(|operator| text::demangled(operator));
    let message = format!(
        "{} captures {new} from {}, but not {delete}",
        context.describe(location),
        context.object(process, user)
    );
    let harm = if frees_at_once { Harm::Corruption } else { Harm::Latent };
    Fault::new(&RULE, harm, Cause::Copy("allocator".to_owned(), context.identity(location)), message)
        .involving(process, [allocator, user])
        .symbols(operators)
        .at(run.load_of(user))
        .detail("Memory from its heap goes to the C++ runtime, which hands it to libc's free.")
        .symptom("an abort with `free(): invalid pointer`, or a segmentation fault")
        .cures(context.other_builds([location]))
        // An allocator that comes first in the process also serves `malloc` and `free`.
        .trying([Change::Preload(vec![location.clone()])])
        .advice("keep them in separate processes")
        .rebuild(location, format!("keep the allocator in {} local", process[allocator].image.name()))
}
