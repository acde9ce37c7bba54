use super::Signature::{Hint, Template};
use super::{Cause, Change, Claim, Context, Detector, Fault, Harm, Probe, Rule, Stance, python_path, python_string};
use crate::elf::{ElfFile, Name};
use crate::knowledge::{self, StatefulFamily, StringAbi};
use crate::loader::{Image, ObjectId, Process};
use crate::scenario::Run;

pub const RULE: Rule = Rule {
    name: "cxx-interposition",
    summary: "std::regex, random_device or call_once internals bind to an incompatible copy",
    detects: "The scanner of `std::regex` binding to an object with the other string ABI; and libstdc++'s own use of \
        `random_device` or `call_once` being captured by the object that first loads it, while a later object takes \
        the rest from libstdc++. Regex code of GCC 5 that binds to a later GCC's gets a warning, marked as unproven. \
        Other shared C++ symbols are not reported.",
    harm: "A crash far from its cause: in `torch::jit::load`, in `std::random_device::_M_getval`, or in \
        `pthread_once`.",
    example: "A program that uses `std::regex`, linked with the old-ABI libtorch 1.8. Or `import tensorflow, duckdb` \
        with TensorFlow 2.13.",
    remedy: "For regex, build everything with one `_GLIBCXX_USE_CXX11_ABI`, or hide the templates with a version \
        script; `-fvisibility=hidden` does not. For the other two, load libstdc++ earlier: swap the imports, or \
        preload it.",
    signatures: &[
        Template("std::__detail::_Scanner"),
        Template("std::__detail::_Compiler"),
        Template("std::__detail::_Executor"),
        Template("std::__detail::_NFA"),
        Template("std::__detail::_BracketMatcher"),
        Hint("std::__detail::_"),
        Hint("regex_error"),
        Hint("random_device"),
        Hint("__once_proxy"),
        Hint("pthread_once"),
        Hint("double free or corruption"),
        Hint("munmap_chunk()"),
        Hint("free(): invalid"),
        Hint("std::bad_alloc"),
        Hint("stack smashing"),
    ],
    detectors: &[Detector::Claims(claims), Detector::Process(regex), Detector::Process(captured)],
};

fn claims<'r>(context: &Context, run: &'r Run) -> Vec<Claim<'r>> {
    let simulator = context.simulator;
    let process = &run.process;
    let global = run.made_global().filter(|image| simulator.traits(image).has_regex);
    let mut claims: Vec<Claim> = global.map(|_| Claim::new("regex", Stance::Offers)).collect();
    for image in run.added_images() {
        let traits = simulator.traits(image);
        claims.extend(traits.has_regex.then(|| Claim::new("regex", Stance::Takes(image.id()))));
        claims.extend(traits.uses_family.then(|| Claim::new("state", Stance::Takes(image.id()))));
    }
    if let Some(runtime) = process.named(&knowledge::cxx().runtime.soname) {
        let is_captured = |family: &StatefulFamily| {
            process.provider(runtime, &family.captured).is_some_and(|captor| captor != runtime)
        };
        claims.extend(knowledge::cxx().families.iter().any(is_captured).then(|| Claim::new("state", Stance::Offers)));
    }
    claims
}

fn regex(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let facts = &knowledge::cxx().regex;
    let holders = context.simulator.having(process, |traits| traits.has_regex);
    let is_new_abi = |object: ObjectId| {
        let uses =
            |question, abi| context.simulator.ask_once(question, &process[object].image, |file| uses_abi(file, abi));
        let new = uses("regex of the new ABI", &facts.new_abi);
        let old = uses("regex of the old ABI", &facts.old_abi);
        (new != old).then_some(new)
    };
    let report = |&user: &ObjectId| {
        let provider =
            process.scope(user).find(|other| holders.contains(other)).filter(|&provider| provider != user)?;
        let [used, provided] = [user, provider].map(|object| context.object(process, object));
        let cause = Cause::contest("regex", [context.identity(&process[provider].image.location)]);
        let fault = |harm, message| {
            Fault::new(&RULE, harm, cause, message).involving(process, [user, provider]).at(run.load_of(user))
        };
        let crossing: Vec<&String> =
            facts.scanner.iter().filter(|name| process.provider(user, name) == Some(provider)).collect();
        if let Some((own, other)) =
            is_new_abi(user).zip(is_new_abi(provider)).filter(|(own, other)| own != other && !crossing.is_empty())
        {
            let age = |is_new| if is_new { "new" } else { "old" };
            let fault = fault(
                Harm::Corruption,
                format!(
                    "the std::regex code of {used} binds to that of {provided}, which uses the other \
                 std::string ABI"
                ),
            );
            return Some(
                fault
                    .symbols(crossing)
                    .probe(regex_probe(
                        context,
                        &process[user].image,
                        if own { &facts.new_abi } else { &facts.old_abi },
                    ))
                    .detail(format!(
                        "The scanner has the same name under the {} and the {} ABI but another layout, \
                         so its caller reads the wrong offsets.",
                        age(own),
                        age(other)
                    ))
                    .symptom("an abort, a segmentation fault or std::regex_error when a regular expression is compiled")
                    .cures(context.other_builds([provider, user].map(|object| &process[object].image.location)))
                    .rebuild(
                        &process[provider].image.location,
                        format!(
                            "rebuild {} with -D_GLIBCXX_USE_CXX11_ABI={}, or hide its std::__detail symbols \
                         with a version script",
                            process[provider].image.name(),
                            u8::from(own)
                        ),
                    ),
            );
        }
        let is_suspect = |object: ObjectId, question, is_old: bool| {
            context.simulator.ask_once(question, &process[object].image, |file| {
                file.newest_gcc().is_some_and(|gcc| (gcc <= facts.last_suspect_gcc) == is_old)
            })
        };
        let is_mixed = |old, later| {
            is_suspect(old, "built by an old GCC", true) && is_suspect(later, "built by a later GCC", false)
        };
        let name = (is_mixed(user, provider) || is_mixed(provider, user))
            .then(|| crossing_internal(process, user, provider))
            .flatten()?;
        let message = format!(
            "the std::regex code of {used} binds to that of {provided}, and only one of them \
             was built by GCC {} or older",
            facts.last_suspect_gcc
        );
        let fault = fault(Harm::Latent, message)
            .symbols([name])
            .symptom("a segmentation fault in std::__detail::_Executor::_M_dfs");
        Some(
            fault
                .detail(
                    "This is unproven: crashes have been reported for such pairs, but the difference \
             in layout has not been measured.",
                )
                .cures(context.other_builds([provider, user].map(|object| &process[object].image.location)))
                .rebuild(
                    &process[provider].image.location,
                    "build both with one compiler, or hide the std::__detail symbols with a version \
             script",
                ),
        )
    };
    holders.iter().filter_map(report).collect()
}

/// An import rarely compiles a regular expression, so this has the damaged library compile one.
fn regex_probe(context: &Context, user: &Image, abi: &StringAbi) -> Probe {
    if !user.file.defines(&abi.compiler) {
        return if context.environment.interpreter.is_some() { Probe::None } else { Probe::Imports };
    }
    Probe::Code(format!(
        "from ctypes import *; r = CDLL({}); c = r.{}; c.restype = c_void_p; \
         p = create_string_buffer(b\"(a|b)+[0-9]{{2}}\"); \
         r.{}(create_string_buffer(4096), p, byref(p, len(p.value)), c_void_p(c()), 16)",
        python_path(context.environment, &user.location),
        knowledge::cxx().runtime.classic_locale,
        abi.compiler
    ))
}

/// Exact names are tried first. Mentioning `__cxx11` somewhere proves nothing: old-ABI libraries do too.
fn uses_abi(file: &ElfFile, abi: &StringAbi) -> bool {
    let Ok(symbols) = file.symbols() else { return false };
    let facts = &knowledge::cxx().regex;
    let names = |abi: &StringAbi| abi.symbols.iter().any(|name| symbols.references(Name::new(name)).next().is_some());
    let spells =
        || symbols.exports_starting("_ZNSt8__detail").any(|symbol| symbols.text(symbol).contains(&abi.spelling));
    if names(&facts.new_abi) || names(&facts.old_abi) { names(abi) } else { spells() }
}

fn crossing_internal(process: &Process, user: ObjectId, provider: ObjectId) -> Option<String> {
    let symbols = process[user].image.file.symbols().ok()?;
    let mut internals = knowledge::cxx().regex.internals.iter().flat_map(|prefix| symbols.exports_starting(prefix));
    internals
        .find(|symbol| process.provider(user, symbols.name(symbol)) == Some(provider))
        .map(|symbol| symbols.text(symbol).into_owned())
}

fn captured(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let Some(runtime) = process.named(&knowledge::cxx().runtime.soname) else { return Vec::new() };
    let report = |family: &StatefulFamily| {
        let captor = process.provider(runtime, &family.captured).filter(|&captor| captor != runtime)?;
        let users = context.simulator.having(process, |traits| traits.uses_family);
        let victim = users
            .into_iter()
            .find(|&user| family.used.iter().all(|name| process.provider(user, name) == Some(runtime)))?;
        let location = &process[captor].image.location;
        let message = format!(
            "{} captures part of {} from libstdc++.so.6, and {} uses the rest",
            context.describe(location),
            family.name,
            context.object(process, victim)
        );
        let fault =
            Fault::new(&RULE, Harm::Corruption, Cause::Copy(family.name.clone(), context.identity(location)), message)
                .involving(process, [captor, runtime, victim])
                .symbols([&family.captured].into_iter().chain(&family.used))
                .at(run.load_of(victim))
                .detail(format!("It comes before libstdc++ in the load that first brings that in. {}", family.harm))
                .symptom(&family.symptom)
                .probe(Probe::Code(format!(
                    "import ctypes; r = ctypes.CDLL({}); {}",
                    python_string(&knowledge::cxx().runtime.soname),
                    family.probe
                )))
                .cures(context.other_builds([location]))
                .rebuild(location, format!("relink {} with -Wl,--exclude-libs,ALL", process[captor].image.name()));
        Some(fault.trying([Change::Preload(vec![process[runtime].image.location.clone()])]))
    };
    knowledge::cxx().families.iter().filter_map(report).collect()
}
