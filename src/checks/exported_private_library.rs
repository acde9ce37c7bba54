use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Cause, Context, Detector, Edit, Fault, Harm, Rule};
use crate::elf::{ElfFile, Name, Symbols};
use crate::knowledge;
use crate::python::Native;
use crate::sharing::LEAST_SHARED;
use crate::text;

pub const RULE: Rule = Rule {
    name: "exported-private-library",
    summary: "Your own build exports a third-party library that it linked statically",
    detects: "A shared object in your own build folder, install or wheel whose dynamic symbols include a copy of \
        OpenSSL, zlib, protobuf, LLVM or another well-known library. That library's own shared object is not \
        reported, nor a file that a repair copied into the wheel, nor one from which your other files take the library.",
    harm: "It works in your tests. Beside another copy of the library, some calls go to the one and some to the other: \
        yours, if the interpreter or anything loaded globally has a copy, and those of the libraries that you load. \
        See `symbol-interposition`.",
    example: "An extension linked with `libcrypto.a` and nothing else. `-fvisibility=hidden` does not hide an \
        archive's symbols.",
    remedy: "Link with `-Wl,--exclude-libs,ALL`. If the library's sources are compiled into the file, compile them \
        with `-fvisibility=hidden`, or link with a version script that exports only the module's `PyInit_` function.",
    signatures: &[],
    detectors: &[Detector::Files(detect)],
};

/// Where no mark tells a copy, it takes this many names. Code that extends a library defines a few in its namespace.
const LEAST_UNMARKED: usize = 10;

fn detect(context: &Context) -> Vec<Fault> {
    let is_linked_here =
        |(native, file): &(&Native, &ElfFile)| !file.is_program && text::unhashed(&native.name()) == native.name();
    let files: Vec<_> = context.own_files().filter(is_linked_here).collect();
    files.into_par_iter().flat_map_iter(|(native, file)| exported(context, native, file)).collect()
}

fn exported(context: &Context, native: &Native, file: &ElfFile) -> Vec<Fault> {
    let Ok(symbols) = file.symbols() else { return Vec::new() };
    let mut faults = Vec::new();
    for (library, mut names) in by_library(symbols) {
        let Some(identity) = knowledge::copies().identity(library) else { continue };
        let is_mark = |name: &&[u8]| identity.marks.iter().any(|mark| name.starts_with(mark.as_bytes()));
        let is_copy = match identity.marks.is_empty() {
            true => names.len() >= LEAST_UNMARKED,
            false => names.len() >= LEAST_SHARED && names.iter().any(is_mark),
        };
        let family = text::family_name(&native.name());
        let is_itself = !native.is_module() && identity.files.iter().any(|pattern| text::matches(pattern, &family));
        if !is_copy || is_itself || is_shared_on_purpose(context, native, &names) {
            continue;
        }
        names.sort_by_key(|name| (!is_mark(name), name.len(), *name));
        let location = &native.location;
        let first = text::demangled(&String::from_utf8_lossy(names[0]));
        let message = format!("{} exports a statically linked {library}", context.describe(location));
        let cause = Cause::Copy(library.to_owned(), context.identity(location));
        let fault = Fault::new(&RULE, Harm::Unportable, cause, message)
            .naming([location])
            .detail(format!("It exports {} of it, such as {first}.", text::count(names.len(), "name")))
            .detail(format!("They will mix with those of another {library} that comes first or later in its scope."))
            .symbols(names.iter().map(|name| String::from_utf8_lossy(name)));
        faults.push(fault.edits(location, [Edit::HideArchives, Edit::HideSources]));
    }
    faults
}

fn by_library(symbols: &Symbols) -> BTreeMap<&'static str, Vec<&[u8]>> {
    let mut libraries: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for name in symbols.exports().filter(|symbol| symbol.is_strong()).map(|symbol| symbols.name(symbol)) {
        if let Some(library) = knowledge::copies().library_of(name) {
            libraries.entry(library).or_default().push(name);
        }
    }
    libraries
}

/// Whether another file of the package would fail to load if the names were hidden.
fn is_shared_on_purpose(context: &Context, native: &Native, names: &[&[u8]]) -> bool {
    let environment = context.environment;
    let siblings = environment.package(native.package).natives.iter().map(|&id| environment.native(id));
    let mut tables = siblings.filter_map(|sibling| sibling.file.as_ref().ok()).filter(|file| {
        let mut needed = file.needed().flat_map(|name| environment.natives_named(&name.to_string_lossy()));
        needed.any(|&id| environment.native(id).location == native.location)
    });
    tables.any(|file| {
        let takes =
            |symbols: &Symbols| names.iter().any(|name| symbols.imports_named(Name::new(name)).next().is_some());
        file.symbols().is_ok_and(takes)
    })
}
