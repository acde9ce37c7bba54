//! The provider's side of functions: what a module puts in its `__pyx_capi__` dictionary.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::imports::Import;
use super::lists::{self, Function};
use super::{is_identifier, is_signature, string_table};
use crate::capi::Mismatch;
use crate::elf::{Code, ElfFile, Region, Value};
use crate::text;

/// How many names of one import are looked for in the code.
const MOST_LOOKUPS: usize = 512;
/// How many bytes those searches may cover together.
const LARGEST_SEARCH: usize = 256 << 20;

pub enum Exports {
    /// From Cython 3.2 on: the functions of every list in the string table. Those that the module imports
    /// cannot be told from its own, so they are here too, and can only hide a mismatch.
    Listed(Vec<Function>),
    /// Before that, each function has a call of its own, which is looked for on demand. These are the constants.
    Called(Region),
}

impl Exports {
    /// `None` unless Cython made the module and its dictionary. One that other code fills could hold anything.
    pub fn read(file: &ElfFile) -> Option<Self> {
        const DICTIONARY: &str = "__pyx_capi__";
        if !file.imports("PyTraceBack_Here") {
            return None;
        }
        let constants = file.memory()?.section(".rodata")?;
        let table = string_table::read(file, &constants)?;
        if table.is_empty() {
            return constants.holds(DICTIONARY).then_some(Self::Called(constants));
        }
        let listed: Vec<Function> = lists::find(&table).into_iter().flat_map(|list| list.functions).collect();
        (!listed.is_empty()).then_some(Self::Listed(listed))
    }

    pub fn mismatches(&self, file: &ElfFile, import: &Import) -> Vec<Mismatch> {
        let wanted = import.functions.iter().chain(import.lists.iter().flatten().flatten());
        let called;
        let exported = match self {
            Self::Listed(functions) => functions,
            Self::Called(constants) => {
                let Some(functions) = called_exports(file, constants, wanted) else { return Vec::new() };
                called = functions;
                &called
            }
        };
        let judge = |functions: &[Function]| -> Vec<Mismatch> {
            functions.iter().filter_map(|function| mismatch(&import.module, function, exported)).collect()
        };
        let mut mismatches = judge(&import.functions);
        // Where the code leaves a choice of lists, all of them must fail. The one with the fewest unknown names is shown.
        let is_missing = |mismatch: &&Mismatch| matches!(mismatch, Mismatch::MissingFunction { .. });
        for choices in &import.lists {
            let verdicts = choices.iter().map(|list| (list.len(), judge(list)));
            let likeliest = verdicts.min_by_key(|(length, found)| {
                let missing = found.iter().filter(is_missing).count();
                (!found.is_empty(), missing == *length, missing)
            });
            mismatches.extend(likeliest.into_iter().flat_map(|(_, found)| found));
        }
        mismatches
    }
}

fn mismatch(module: &str, wanted: &Function, exported: &[Function]) -> Option<Mismatch> {
    // Cython 3.3 first tries a fused function under a name with brackets, and goes on if that is absent.
    let is_fused = wanted.name.starts_with("__pyx_fuse");
    let fits = |function: &Function| {
        (function.may_have_name_of(wanted) || (is_fused && function.name.ends_with('[')))
            && function.may_have_signature(&wanted.signature)
    };
    if !is_identifier(&wanted.name) || exported.iter().any(fits) {
        return None;
    }
    let namesakes = exported.iter().filter(|function| {
        function.may_have_name_of(wanted)
            && (function.name.starts_with(&wanted.name) || wanted.name.starts_with(&function.name))
    });
    let module = module.to_owned();
    Some(match namesakes.max_by_key(|function| function.name.len()) {
        None => Mismatch::MissingFunction { module, name: wanted.name.clone() },
        Some(found) => Mismatch::Signature {
            module,
            name: std::cmp::min_by_key(&found.name, &wanted.name, |name| name.len()).clone(),
            expected: wanted.signature.clone(),
            found: Some(found.signature.clone()).filter(|text| !text.is_empty() && !found.has_loose_signature),
        },
    })
}

/// The wanted functions whose names the code refers to. Where the code does not show the signature, the
/// wanted one is assumed if the file holds it at all.
fn called_exports<'a>(
    file: &ElfFile,
    constants: &Region,
    wanted: impl Iterator<Item = &'a Function>,
) -> Option<Vec<Function>> {
    let mut lookups = Vec::new();
    for Function { name, signature, has_loose_name, .. } in wanted {
        let shortest = if *has_loose_name { 1 } else { name.len() };
        lookups.extend((shortest..=name.len()).filter_map(|length| Some((name.get(..length)?, signature))));
        if lookups.len() > MOST_LOOKUPS || lookups.len() * constants.bytes.len() > LARGEST_SEARCH {
            return None;
        }
    }
    let names = text::distinct(lookups.iter().map(|(name, _)| *name));
    let places: Vec<Vec<u64>> = names.iter().map(|name| constants.addresses_of(name)).collect();
    if places.iter().any(|addresses| addresses.len() >= Region::MOST_ADDRESSES) {
        return None;
    }
    let present = places.iter().filter(|addresses| !addresses.is_empty()).count();
    let mut uses: FxHashMap<&str, Option<&str>> = FxHashMap::default();
    Code::new(file.memory()?)?.references(&places.concat(), |code, references| {
        for reference in references {
            if let Some(name) = constants.string(reference.target) {
                let known = uses.entry(name).or_default();
                *known = known.or_else(|| signature_beside(code, constants, reference.at, reference.target));
            }
        }
        if uses.values().flatten().count() == present { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let function = |(name, wanted): (&str, &String)| {
        let assumed = || if constants.addresses_of(wanted).is_empty() { "" } else { wanted.as_str() };
        Some(Function::named(name, uses.get(name)?.unwrap_or_else(assumed)))
    };
    Some(lookups.into_iter().filter_map(function).collect())
}

/// The exporting helper takes the name, the function and the signature. The importing one has the name second.
fn signature_beside<'a>(code: &mut Code, constants: &'a Region, reference: u64, name: u64) -> Option<&'a str> {
    let start = code.lead_in(reference);
    let mut signature = None;
    code.follow(start, (), |_, call, ()| {
        if let [Value::Address(first), _, Value::Address(third), ..] = call.arguments {
            signature = signature.or(constants.string(third).filter(|text| first == name && is_signature(text)));
        }
        ControlFlow::Break(())
    });
    signature
}
