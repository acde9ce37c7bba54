//! A C API with a version number, such as NumPy's: the one that is installed, and the one that a file needs.

use std::ops::{ControlFlow, Range};

use crate::elf::{Call, Code, ElfFile, Region, Value};
use crate::knowledge::VersionedApi;
use crate::python::{Environment, PackageId};

/// What the check calls. A file that lacks one of them is not searched.
const IMPORTS: [&str; 4] = ["PyCapsule_GetPointer", "PyImport_ImportModule", "PyExc_RuntimeError", "PyErr_Format"];
/// Constants up to this size are searched for the check's message before any code is.
const SMALL_CONSTANTS: u64 = 256 << 10;
/// How much code is searched on each side of the module's entry point, in a file with more constants.
const NEIGHBOURHOOD: u64 = 128 << 10;
/// The check may ask for the number again before it raises.
const MOST_CALLS: u32 = 4;

pub fn installed(environment: &Environment, api: &VersionedApi, package: PackageId) -> Option<u64> {
    let in_header = |header: &String| {
        let text = environment.files.read_text(&environment.package_folder(&api.package)?.join(header)).ok()?;
        text.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["#define", name, number] if name == api.macro_name => {
                u64::from_str_radix(number.strip_prefix("0x")?, 16).ok()
            }
            _ => None,
        })
    };
    let by_release = || api.number_of(environment.package(package).distribution.version.as_ref()?);
    api.headers.iter().find_map(in_header).or_else(by_release)
}

/// The number is taken from the arguments of the error, where it is plain. The comparison itself has
/// many forms, and is off by one in most. `constants` is the file's `.rodata`, if that has been read.
pub fn needed(api: &VersionedApi, file: &ElfFile, constants: Option<&Region>) -> Option<u64> {
    if !IMPORTS.iter().all(|name| file.imports(name)) {
        return None;
    }
    let is_small = file.section(".rodata").is_some_and(|range| range.end - range.start <= SMALL_CONSTANTS);
    let has_check = constants.map(|constants| constants.holds(&api.message));
    let range = match has_check.or_else(|| is_small.then(|| file.has_string(&api.message))) {
        Some(false) => return None,
        Some(true) => 0..u64::MAX,
        None => around_entry_point(file)?,
    };
    let mut needed = None;
    Code::new(file.memory()?)?.table_calls(range, u32::from(api.entry) * 8, |code, start| {
        code.follow(start, 0, |code, call, count| {
            *count += 1;
            needed = needed.or_else(|| number_in_error(api, code, call));
            if needed.is_some() || *count > MOST_CALLS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if needed.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    needed
}

/// The check is a static function of a header, so it lies with the code that starts the module.
fn around_entry_point(file: &ElfFile) -> Option<Range<u64>> {
    let entry = file.symbols().ok()?.exports_starting("PyInit").next()?.value;
    Some(entry.saturating_sub(NEIGHBOURHOOD)..entry.saturating_add(NEIGHBOURHOOD))
}

fn number_in_error(api: &VersionedApi, code: &mut Code, call: &Call) -> Option<u64> {
    let [_, Value::Address(format), Value::Number(needed), ..] = call.arguments else { return None };
    code.memory.string(format)?.contains(&api.message).then_some(needed)
}
