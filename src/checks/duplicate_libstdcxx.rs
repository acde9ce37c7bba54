use super::Signature::{Hint, RuntimeCode};
use super::{Cause, Change, Claim, Context, Detector, Fault, Harm, Probe, Rule, Stance, python_path, python_string};
use crate::knowledge::{self, Runtime};
use crate::loader::{Image, ObjectId, Process};
use crate::scenario::Run;
use crate::text;

pub const RULE: Rule = Rule {
    name: "duplicate-libstdcxx",
    summary: "Two C++ runtimes, one of them statically linked or renamed, share part of their state",
    detects: "Two loaded objects that each export a whole libstdc++, where the loader merges their `STB_GNU_UNIQUE` \
        facet ids and keeps their other ids apart, and where both get set up. A static copy that is hidden, or that \
        binds to a global runtime, is not reported.",
    harm: "The second runtime to start installs its facets over each other. Numbers vanish from streams, \
        `std::regex` throws `bad_cast`, or the import aborts with `free(): invalid pointer`. Swapping the imports \
        only moves the damage.",
    example: "A wheel linked with `-static-libstdc++`, imported in Jupyter, where zmq has already loaded the \
        system's libstdc++.",
    remedy: "Upgrade the package that has the static copy. Until then, preloading `libstdc++.so.6` makes that serve \
        both, unless the file was linked with `-Bsymbolic`. Its maintainers link it with `-Wl,--exclude-libs,ALL`.",
    signatures: &[
        RuntimeCode("_M_install_facet"),
        RuntimeCode("std::locale::_Impl"),
        Hint("free(): invalid pointer"),
        Hint("std::bad_cast"),
    ],
    detectors: &[Detector::Claims(claims), Detector::Process(detect)],
};

/// Every runtime that a process sets up meets each private one, in both orders.
fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let process = &run.process;
    let mut claims = Vec::new();
    for runtime in context.simulator.having(process, |traits| traits.is_runtime) {
        let image = &process[runtime].image;
        if starter(context, process, runtime).is_some_and(|starter| starter.position() >= process.start_up_count) {
            claims.extend([
                Claim::new("any first", Stance::Offers),
                Claim::new("private first", Stance::Takes(image.id())),
            ]);
            if !context.simulator.traits(image).is_shared_runtime {
                claims.extend([
                    Claim::new("private first", Stance::Offers),
                    Claim::new("any first", Stance::Takes(image.id())),
                ]);
            }
        }
    }
    claims
}

fn detect(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let facts = &knowledge::cxx().runtime;
    let runtimes = context.simulator.having(process, |traits| traits.is_runtime);
    if runtimes.len() < 2 {
        return Vec::new();
    }
    let mut started: Vec<(ObjectId, ObjectId)> =
        runtimes.iter().filter_map(|&runtime| Some((starter(context, process, runtime)?, runtime))).collect();
    started.sort();
    let collide = |a, b| {
        let [merged, private] =
            [&facts.merged_id, &facts.private_id].map(|name| [a, b].map(|runtime| process.resolves(runtime, name)));
        merged[0].is_some() && merged[0] == merged[1] && private[0] != private[1] && !private.contains(&None)
    };
    let pairs = started.iter().enumerate().filter_map(|(index, &(starter, second))| {
        Some((started[..index].iter().find(|(_, first)| collide(*first, second))?.1, second, starter))
    });
    pairs
        .map(|(first, second, starter)| fault(context, run, first, second).at(run.load_of(starter.max(second))))
        .collect()
}

/// The object whose load makes a runtime set up its locale. Loaded is not the same as set up.
fn starter(context: &Context, process: &Process, runtime: ObjectId) -> Option<ObjectId> {
    let facts = &knowledge::cxx().runtime;
    let image = &process[runtime].image;
    if !context.simulator.traits(image).is_shared_runtime || image.file.defines(&facts.self_starting) {
        return Some(runtime);
    }
    let users = context.simulator.having(process, |traits| traits.starts_runtime);
    users
        .into_iter()
        .find(|&user| facts.starters.iter().any(|name| process.provider(user, name) == Some(runtime)))
        .map(|user| user.max(runtime))
}

fn fault(context: &Context, run: &Run, first: ObjectId, second: ObjectId) -> Fault {
    let process = &run.process;
    let facts = &knowledge::cxx().runtime;
    let is_shared = |object: ObjectId| context.simulator.traits(&process[object].image).is_shared_runtime;
    let (leaker, other) = if is_shared(second) { (first, second) } else { (second, first) };
    let image = &process[leaker].image;
    let message = format!(
        "{} exports its own libstdc++, which collides with {}",
        context.describe(&image.location),
        match is_shared(other) {
            true => format!("the {} that {} loads", context.object(process, other), context.bringer(run, other)),
            false => format!("the one in {}", context.object(process, other)),
        }
    );
    let advice = match text::unhashed(&image.name()).starts_with(text::stem(&facts.soname)) {
        true => format!("do not bundle libstdc++: rebuild the wheel against the system's {}", facts.soname),
        false => format!("relink {} with -Wl,--exclude-libs,ALL, or against the shared libstdc++", image.name()),
    };
    let damaged = &process[second].image;
    let shared_ids = damaged.file.symbols().map_or(0, |symbols| {
        let objects = symbols.exports_starting("_ZNSt").filter(|symbol| symbols.name(symbol).ends_with(b"2idE"));
        let ids = objects.map(|symbol| symbols.text(symbol));
        ids.filter(|name| process.resolves(second, name) == process.resolves(first, name)).count()
    });
    let mut fault = Fault::new(
        &RULE,
        Harm::Corruption,
        Cause::Copy("libstdc++".to_owned(), context.identity(&image.location)),
        message,
    )
    .involving(process, [first, second])
    .blaming(process, leaker)
    .symbols([&facts.marker, &facts.merged_id, &facts.private_id])
    .detail(format!(
        "They share {} but keep separate tables, so the second to start, {}, corrupts \
             its own.",
        text::count(shared_ids, "locale facet id"),
        damaged.name()
    ))
    .cures(context.other_builds(
        [leaker, other].into_iter().filter(|&object| !is_shared(object)).map(|object| &process[object].image.location),
    ))
    .rebuild(&image.location, advice);
    if !damaged.file.defines(&facts.dual_abi_id) && process[first].image.file.defines(&facts.dual_abi_id) {
        fault =
            Fault { clarity: 2, ..fault.symptom("free(): invalid pointer, in std::locale::_Impl::_M_install_facet") };
    } else {
        // Damage to the shared runtime hurts every other package, so that order is the one to show.
        let symptom = "numbers missing from C++ streams, an abort with std::bad_cast, or a segmentation fault";
        fault =
            Fault { clarity: is_shared(second).into(), ..fault.symptom(symptom).probe(facet_probe(context, damaged)) };
    }
    let shared = [first, second]
        .into_iter()
        .find(|&object| is_shared(object))
        .map(|object| process[object].image.location.clone());
    let findable =
        || process.copies(ObjectId::PROGRAM, facts.soname.as_ref()).next().map(|(_, image)| image.location.clone());
    fault.trying(shared.or_else(findable).map(|path| Change::Preload(vec![path])))
}

/// Python code that looks up the facet that formats numbers, and checks the name in its type information.
fn facet_probe(context: &Context, runtime: &Image) -> Probe {
    let Runtime { classic_locale, facet, facet_lookup, soname, .. } = &knowledge::cxx().runtime;
    if !runtime.file.defines(classic_locale) || !runtime.file.defines(facet_lookup) {
        return Probe::None;
    }
    let library = if context.simulator.traits(runtime).is_shared_runtime {
        python_string(soname)
    } else {
        python_path(context.environment, &runtime.location)
    };
    Probe::Code(format!(
        "from ctypes import *; r = CDLL({library}); c = r.{classic_locale}; f = \
             r.{facet_lookup}; c.restype = f.restype = c_void_p; at = lambda a: \
             c_void_p.from_address(a).value; t = string_at(at(at(at(f(c_void_p(c()))) - 8) + \
             8)); assert b\"{facet}\" in t, t"
    ))
}
