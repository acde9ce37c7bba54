use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Signature::{Hint, Message};
use super::claims::{Key, KeyReader, Side};
use super::{Cause, Claim, Context, Detector, Fault, Harm, Rule, Stance};
use crate::knowledge::{self, KeySource, Registry, Releases, Table};
use crate::loader::{Image, ObjectId, Process};
use crate::scenario::Run;
use crate::sharing::{self, Membership, Route};
use crate::text;

pub const RULE: Rule = Rule {
    name: "duplicate-registration",
    summary: "Two objects register one key in one registry",
    detects: "Files of two packages, or of one program, that reach the same registry and put the same key into it: a C++ type in pybind11 \
        or nanobind, a `.proto` file in protobuf, a flag in gflags or Abseil, the options of LLVM, or an operator \
        namespace in torch. Equal keys in private registries are not reported. Files do not always show whether a type \
        is bound for all modules, so those get a warning, unless the pair is known to fail. Flags that are hidden and \
        stripped, the namespaces of a stripped file, and those of torch itself are not seen.",
    harm: "The second import raises `generic_type: type \"X\" is already registered!`, or ends the process with `File \
        already exists in database`, `flag 'x' was defined more than once`, `Option 'x' registered more than once` or \
        `Only a single TORCH_LIBRARY can be used`.",
    example: "`import scipy.optimize, highspy` with SciPy 1.15.0. Or Triton 2.0 after a library that makes libLLVM \
        global.",
    remedy: "Upgrade one of the packages, or keep them in separate processes. Their maintainers can make the \
        registration private: `py::module_local()`, an `NB_DOMAIN`, a hidden static copy, or \
        `TORCH_LIBRARY_FRAGMENT`.",
    signatures: &[
        Message("is already registered!"),
        Message("File already exists in database"),
        Message("wrong with flag"),
        Message("registered more than once"),
        Message("Only a single TORCH_LIBRARY"),
        Hint("is already registered"),
        Hint("was already registered"),
        Hint("defined more than once"),
    ],
    detectors: &[Detector::Claims(claims), Detector::Start(refused), Detector::Process(detect)],
};

/// One instance of a registry in a process.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Instance {
    Named(String),
    In(ObjectId),
}

/// The objects that reach one instance, in mapping order.
struct Meeting {
    registry: &'static Registry,
    instance: Instance,
    members: Vec<ObjectId>,
}

/// Two members, in mapping order, and the keys that both register.
struct Clash<'m> {
    meeting: &'m Meeting,
    objects: [ObjectId; 2],
    keys: Vec<String>,
}

impl KeyReader for Registry {
    fn read(&'static self, context: &Context, image: &Image, each: &mut dyn FnMut(Key)) {
        context.simulator.sharing().candidates(self, image).iter().for_each(|key| each(Key::new(key, image.id())));
    }
}

fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let process = &run.process;
    let mut claims = Vec::new();
    for Meeting { registry, instance, members } in meetings(context, process) {
        for image in members.iter().map(|&member| &*process[member].image) {
            let name = &registry.name;
            let keys = |side| Stance::Keys { image, side, reader: registry };
            match &instance {
                Instance::Named(id) => claims.push(Claim::new((name, id), keys(Side::Both))),
                Instance::In(holder) => {
                    claims.push(Claim::new((name, process[*holder].image.id()), keys(Side::Both)));
                    // A global registry also gets the keys of later objects that bring their own.
                    let is_global = process.global_scope().contains(holder);
                    claims.push(Claim::new(name, keys(if is_global { Side::Both } else { Side::Second })));
                }
            }
        }
    }
    claims
}

fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let report = |clash: Clash| {
        let harm = match (&clash.meeting.registry.doubt, is_known_to_fail(context, &run.process, &clash)) {
            (None, _) => Harm::Crash,
            (Some(_), None) => Harm::Latent,
            (Some(_), Some(_)) => return None,
        };
        Some(fault(context, run, &clash, harm))
    };
    let meetings = meetings(context, &run.process);
    meetings.iter().flat_map(|meeting| clashes(context, &run.process, meeting)).filter_map(report).collect()
}

/// The init function of a module raises, if its pair is known to fail.
fn refused(context: &Context, run: &Run, load: usize) -> Vec<Fault> {
    let (process, Ok(opened)) = (&run.process, &run.loads[load].outcome) else { return Vec::new() };
    let is_listed = |releases| is_of(context, &process[opened.root].image, releases);
    let mut pairs = knowledge::registries().pairs.iter();
    if !pairs.any(|pair| pair.fails && (is_listed(&pair.first) || is_listed(&pair.second))) {
        return Vec::new();
    }
    let meetings = meetings(context, process);
    let clashes = meetings.iter().flat_map(|meeting| clashes(context, process, meeting));
    clashes
        .filter(|clash| opened.added.contains(&clash.objects[1].position()))
        .filter(|clash| is_known_to_fail(context, process, clash) == Some(true))
        .map(|clash| fault(context, run, &clash, Harm::Refusal("ImportError")))
        .collect()
}

fn meetings(context: &Context, process: &Process) -> Vec<Meeting> {
    let mut meetings: BTreeMap<(&str, Instance), Meeting> = BTreeMap::new();
    for object in context.simulator.having(process, |traits| traits.registers) {
        for membership in context.simulator.sharing().memberships(&process[object].image).iter() {
            let (registry, Some(instance)) = (membership.registry, instance(process, object, membership)) else {
                continue;
            };
            let holder = if let Instance::In(holder) = instance { Some(holder) } else { None };
            let key = (registry.name.as_str(), instance.clone());
            let meeting =
                meetings.entry(key).or_insert(Meeting { registry, instance, members: Vec::from_iter(holder) });
            meeting.members.push(object);
        }
    }
    let mut meetings: Vec<Meeting> = meetings.into_values().collect();
    for Meeting { registry, instance, members } in &mut meetings {
        members.sort();
        members.dedup();
        if let (KeySource::Variables(facts), Instance::In(holder)) = (&registry.keys, instance)
            && facts.spares_holder
        {
            members.retain(|&member| member != *holder && may_clash(context, process, member, *holder));
        }
    }
    meetings
}

/// Nobody but their user has loaded the libraries of a tree together, so those may clash although they have one home.
fn may_clash(context: &Context, process: &Process, one: ObjectId, other: ObjectId) -> bool {
    let [one, other] = [one, other].map(|object| &*process[object].image);
    context.are_apart(one, other) || [one, other].iter().any(|image| context.environment.is_self_built(&image.location))
}

fn instance(process: &Process, object: ObjectId, membership: &Membership) -> Option<Instance> {
    match (&membership.route, &membership.registry.table) {
        (Route::Symbol(entry), Table::Symbol { entries }) => {
            // The object that supplies one entry may take the next from a third.
            let later = entries.iter().skip_while(|known| *known != entry).skip(1);
            let first = process.resolves(object, entry)?;
            Some(Instance::In(later.fold(first, |holder, entry| process.provider(holder, entry).unwrap_or(holder))))
        }
        (Route::Id(id) | Route::Symbol(id), _) => Some(Instance::Named(id.clone())),
    }
}

fn clashes<'m>(context: &Context, process: &Process, meeting: &'m Meeting) -> Vec<Clash<'m>> {
    let registry = meeting.registry;
    let sharing = context.simulator.sharing();
    // A package may ship several builds of one module, and load one. And a module that links another uses its types.
    let are_rivals = |first: ObjectId, second: ObjectId| {
        let is_linked = || process.closure(second).contains(&first) || process.closure(first).contains(&second);
        may_clash(context, process, first, second) && !(registry.doubt.is_some() && is_linked())
    };
    let Some((&first, others)) = meeting.members.split_first() else { return Vec::new() };
    if !others.iter().any(|&other| may_clash(context, process, first, other)) {
        return Vec::new();
    }
    let candidates: Vec<_> =
        meeting.members.iter().map(|&member| (member, sharing.candidates(registry, &process[member].image))).collect();
    let mut holders: FxHashMap<&str, Vec<ObjectId>> = FxHashMap::default();
    let mut shared: BTreeMap<[ObjectId; 2], Vec<&String>> = BTreeMap::new();
    for (member, keys) in &candidates {
        for key in keys.iter() {
            let earlier = holders.entry(key).or_default();
            earlier.iter().for_each(|&holder| shared.entry([holder, *member]).or_default().push(key));
            earlier.push(*member);
        }
    }
    let confirm = |(objects, mut keys): ([ObjectId; 2], Vec<&String>)| {
        for object in objects {
            if !keys.is_empty() {
                let own = sharing.keys(registry, &process[object].image);
                keys.retain(|key| own.binary_search(key).is_ok());
            }
            if matches!(registry.keys, KeySource::Descriptors { .. }) {
                let merged = merged_tables(process, object);
                keys.retain(|key| !merged.contains(&sharing::spelled_in_symbols(key)));
            }
        }
        (!keys.is_empty()).then(|| Clash { meeting, objects, keys: keys.into_iter().cloned().collect() })
    };
    shared.into_iter().filter(|([first, second], _)| are_rivals(*first, *second)).filter_map(confirm).collect()
}

/// The names, joined, of the generated tables that an object defines and takes from another. Such a table says that
/// its descriptor has been registered, so that is not done again.
fn merged_tables(process: &Process, object: ObjectId) -> String {
    let Ok(symbols) = process[object].image.file.symbols() else { return String::new() };
    let suffix = sharing::spelled_in_symbols(".proto");
    let names = symbols.exports().map(|symbol| symbols.text(symbol)).filter(|name| name.contains(&suffix));
    names.filter(|name| process.resolves(object, name) != Some(object)).collect::<Vec<_>>().join(" ")
}

/// What `rules/` says happens to the two packages, if anything.
fn is_known_to_fail(context: &Context, process: &Process, clash: &Clash) -> Option<bool> {
    let [one, other] = clash.objects.map(|object| &*process[object].image);
    let mut pairs = knowledge::registries().pairs.iter().filter(|pair| pair.registry == clash.meeting.registry.name);
    let known = pairs.find(|pair| {
        let fits = |first, second| is_of(context, first, &pair.first) && is_of(context, second, &pair.second);
        fits(one, other) || fits(other, one)
    });
    known.map(|pair| pair.fails)
}

fn is_of(context: &Context, image: &Image, releases: &Releases) -> bool {
    let owner = context.distribution(&image.location).map(|id| &context.environment.package(id).distribution);
    owner.is_some_and(|owner| releases.holds(&owner.name, owner.version.as_ref()))
}

fn fault(context: &Context, run: &Run, clash: &Clash, harm: Harm) -> Fault {
    let process = &run.process;
    let registry = clash.meeting.registry;
    let keys = &clash.keys;
    let locations = clash.objects.map(|object| &process[object].image.location);
    let what = match registry.keys {
        KeySource::Copy => format!("their {}s", registry.noun),
        _ => {
            // As the name of a type's `type_info`, a `typeid` name can be demangled.
            let is_type = matches!(registry.keys, KeySource::Types(_));
            let spell = |key: &String| match text::demangled(&format!("_ZTS{key}")).rsplit_once(' ') {
                Some((_, name)) if is_type => format!("`{name}`"),
                _ => format!("`{key}`"),
            };
            let plural = if keys.len() > 1 { "s" } else { "" };
            format!("the {}{plural} {}", registry.noun, text::list(&keys.iter().map(spell).collect::<Vec<_>>(), 3))
        }
    };
    let [first, second] = locations.map(|location| context.describe(location));
    let verb = if harm == Harm::Latent { "may both register" } else { "both register" };
    let message = format!("{first} and {second} {verb} {what} with one {}", registry.name);
    let cause = Cause::contest(&registry.name, locations.map(|location| context.identity(location)));
    // A file of no distribution stays as it was built, so another build of the other side could only break it.
    let are_replaceable = locations.iter().all(|location| context.distribution(location).is_some());
    let mut fault = Fault::new(&RULE, harm, cause, message)
        .involving(process, clash.objects)
        .symbols(keys)
        .at(run.load_of(clash.objects[1]))
        .detail(match &clash.meeting.instance {
            Instance::Named(id) => format!("They share a table of types, because both have the id {id}."),
            Instance::In(holder) => format!("Both reach the registry in {}.", context.object(process, *holder)),
        })
        .symptom(&registry.symptom)
        .cures(if are_replaceable { context.other_builds(locations) } else { Vec::new() })
        .advice(match locations.iter().all(|location| context.environment.is_self_built(location)) {
            true => format!("compile the source that registers {what} into only one of them"),
            false => "keep them in separate processes".to_owned(),
        })
        .rebuild(locations[1], &registry.advice);
    if harm == Harm::Latent {
        fault.details.extend(registry.doubt.clone());
    }
    // The imports show whether a doubtful pair fails.
    fault.probe(super::Probe::Imports)
}
