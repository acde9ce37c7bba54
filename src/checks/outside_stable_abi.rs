use std::cmp::Reverse;

use object::elf::STB_WEAK;

use super::{Cause, Context, Detector, Edit, Fault, Harm, Rule, undefined_symbol};
use crate::elf::ElfFile;
use crate::knowledge::{self, Version};
use crate::python::{Native, Package};
use crate::text;

pub const RULE: Rule = Rule {
    name: "outside-stable-abi",
    summary: "Your own abi3 build uses more of Python than its tag promises",
    detects: "A file in your own abi3 wheel or install, or an `.abi3.so` in your build folder, that takes a symbol \
        from Python which is not in the stable ABI, or joined it after the release in the tag. Also an extension in \
        such a wheel that is named for one release. Macros and inline functions that read Python's structures leave \
        no symbol, and are not seen.",
    harm: "pip installs the wheel on every Python from the tag's on. On one that lacks the symbol the import fails \
        with `undefined symbol`, and on one where it has changed it may crash.",
    example: "A `cp38-abi3` wheel calls `PyType_GetName`, which came with Python 3.11. `py_limited_api=True` in \
        setuptools only names the file, and does not limit what it calls.",
    remedy: "Define `Py_LIMITED_API` as the tag's release, so that the compiler points out the calls, and replace \
        them. Or raise the tag, or build one wheel for each Python.",
    signatures: &[],
    detectors: &[Detector::Files(detect)],
};

fn detect(context: &Context) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (native, file) in context.own_files() {
        let package = context.environment.package(native.package);
        let tagged = package.stable_abi();
        let name = native.name();
        if name.contains(".cpython-") {
            faults.extend(tagged.and_then(|tagged| named_for_one(context, package, native, &tagged)));
        } else if tagged.is_some() || name.contains(".abi3") {
            faults.extend(beyond(context, native, file, tagged.as_ref()));
        }
    }
    // The first file of a package tells its finding, and names the tag that suits them all.
    faults.sort_by_cached_key(|fault| {
        Reverse(fault.symbols.first().map(|name| knowledge::stable_abi().added(name).ok_or(())))
    });
    faults
}

fn beyond(context: &Context, native: &Native, file: &ElfFile, tagged: Option<&Version>) -> Option<Fault> {
    let symbols = file.symbols().ok()?;
    let mut outside = Vec::new();
    let mut newer = Vec::new();
    for (_, symbol, _) in symbols.imports().filter(|(_, symbol, _)| symbol.bind != STB_WEAK) {
        if !symbols.starts_with(symbol, b"Py") && !symbols.starts_with(symbol, b"_Py") {
            continue;
        }
        let name = symbols.text(symbol).into_owned();
        match knowledge::stable_abi().added(&name) {
            Some(added) if tagged.is_some_and(|tagged| added > *tagged) => newer.push((Reverse(added), name)),
            None if is_pythons(context, native, file, &name) => outside.push(name),
            _ => {}
        }
    }
    outside.sort();
    newer.sort();
    let location = &native.location;
    let user = context.describe(&native.location);
    let (message, edit) = match (newer.first(), tagged) {
        _ if !outside.is_empty() => (
            format!("{user} uses {}, outside the stable ABI", undefined_symbol::in_words(&outside)),
            Edit::LimitApi(tagged.cloned()),
        ),
        (Some((Reverse(added), name)), Some(tagged)) => (
            format!("{user} uses `{name}`, which joined the stable ABI in Python {added}, and is tagged for {tagged}"),
            Edit::RaiseStableAbi(added.clone()),
        ),
        _ => return None,
    };
    let mut fault = Fault::new(&RULE, Harm::Unportable, Cause::StableAbi(context.identity(location)), message);
    if outside.len() > 1 {
        fault = fault.detail(format!("Outside it: {}.", text::list(&outside, 8)));
    }
    if newer.len() > usize::from(outside.is_empty()) {
        let dated: Vec<String> = newer.iter().map(|(Reverse(added), name)| format!("{name} ({added})")).collect();
        fault = fault.detail(format!("Newer than the tag: {}.", text::list(&dated, 8)));
    }
    let edits = text::distinct([edit, Edit::LimitApi(tagged.cloned())]);
    let names = outside.into_iter().chain(newer.into_iter().map(|(_, name)| name));
    Some(fault.naming([location]).symbols(names).edits(location, edits))
}

/// Bindings name their own functions like Python's. Such a name is Python's if the interpreter has it, or if all the
/// libraries that could have it are known, and none does.
fn is_pythons(context: &Context, native: &Native, file: &ElfFile, name: &str) -> bool {
    let environment = context.environment;
    if let Some(Ok(start)) = context.simulator.interpreter()
        && start.process.ids().any(|object| start.process[object].image.file.defines(name))
    {
        return true;
    }
    let needed: Vec<_> = file.needed().map(|needed| needed.to_string_lossy()).collect();
    let is_known = |needed: &str| {
        knowledge::system().is_base(needed)
            || ["ld-linux", "libc.", "libpython"].iter().any(|lead| needed.starts_with(lead))
            || !environment.natives_named(needed).is_empty()
    };
    let linked = needed.iter().flat_map(|needed| environment.natives_named(needed));
    let mut others = linked.chain(&environment.package(native.package).natives).map(|&id| environment.native(id));
    needed.iter().all(|needed| is_known(needed))
        && !others.any(|other| other.file.as_ref().is_ok_and(|file| file.defines(name)))
}

/// A wheel may hold a build of a module for each release, or one for a release beside the stable one.
fn named_for_one(context: &Context, package: &Package, native: &Native, tagged: &Version) -> Option<Fault> {
    let siblings = package.natives.iter().map(|&id| context.environment.native(id));
    let builds = siblings.filter(|other| other.module == native.module && other.path.parent() == native.path.parent());
    if !package.is_from_wheel || !native.is_module() || builds.count() > 1 {
        return None;
    }
    let location = &native.location;
    let message = format!(
        "{} is named for one release of Python, in a wheel that is tagged for {tagged} and later",
        context.describe(location)
    );
    let fault = Fault::new(&RULE, Harm::Unportable, Cause::StableAbi(context.identity(location)), message)
        .naming([location])
        .detail("Every other release installs the wheel, and does not find the module.");
    let stable = format!("{}.abi3.so", text::stem(&native.name()));
    Some(fault.advice(format!("build it for the stable ABI, as {stable}, or take abi3 out of the wheel's tag")))
}
