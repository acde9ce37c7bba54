//! The limits that the user sets.

use rustc_hash::FxHashSet;

use super::needs::{self, Ceiling};
use crate::checks::{Context, Fault, Harm, is_system_path};
use crate::files::FileId;
use crate::knowledge::{self, Version};

pub(super) fn detect(context: &Context) -> Vec<Fault> {
    let glibc = context.limits.glibc.as_ref();
    let glibcxx = context.limits.glibcxx.as_ref();
    let cxxabi = glibcxx.and_then(newest_cxxabi);
    let limits = [("GLIBC_", glibc, glibc), ("GLIBCXX_", glibcxx, glibcxx), ("CXXABI_", cxxabi.as_ref(), glibcxx)];
    let mut files: Vec<_> = context.own_files().collect();
    if files.is_empty() {
        files = context.files_in_focus().collect();
    }
    let self_sufficient = if glibcxx.is_some() { with_bundled_runtime(context) } else { FxHashSet::default() };
    let mut faults = Vec::new();
    for (series, newest, given) in limits {
        let Some((newest, given)) = newest.zip(given) else { continue };
        let words = match series {
            "CXXABI_" => format!("the limit of GLIBCXX_{given}, whose libstdc++ ends at CXXABI_{newest}"),
            _ => format!("the limit of {given}"),
        };
        for &(native, file) in &files {
            if series != "GLIBC_" && self_sufficient.contains(&file.content.id) {
                continue;
            }
            let needs = file.versions.needed.iter().filter(|need| !need.is_weak).map(|need| need.name.as_str());
            let excess = needs::ranked(needs, |name| number(series, name).filter(|number| number > newest));
            let fault =
                needs::fault(context, native, file, &excess, Ceiling { words: words.clone(), harm: Harm::AboveLimit });
            let advice = "build on the oldest system that you support, such as a manylinux image";
            faults.extend(fault.map(|fault| fault.advice(advice)));
        }
    }
    faults
}

/// The files of a tree that get the tree's own libstdc++ in every process that loads them. The limit describes the
/// system's, which they never meet.
fn with_bundled_runtime(context: &Context) -> FxHashSet<FileId> {
    let Context { environment, simulator, .. } = context;
    if environment.interpreter.is_some() {
        return FxHashSet::default();
    }
    let plug_ins = simulator.plug_ins();
    let mut runs: Vec<_> = plug_ins.iter().map(|plug_in| plug_in.run.clone()).collect();
    for (root, native) in environment.natives() {
        if simulator.is_root(native) && plug_ins.iter().all(|plug_in| plug_in.root() != Some(root)) {
            runs.extend(simulator.screen(&simulator.screen_of(root)).ok());
        }
    }
    let mut bundled = FxHashSet::default();
    let mut of_system = FxHashSet::default();
    for process in runs.iter().map(|run| &run.process) {
        let Some(runtime) = process.named(&knowledge::cxx().runtime.soname) else { continue };
        let location = &process[runtime].image.location;
        let is_bundled = environment.native_at(location).is_some() && !is_system_path(location);
        let files = process.ids().map(|object| process[object].image.id());
        if is_bundled { bundled.extend(files) } else { of_system.extend(files) }
    }
    &bundled - &of_system
}

fn number(series: &str, name: &str) -> Option<Version> {
    let digits = name.strip_prefix(series)?;
    knowledge::glibc().release(name).or_else(|| Version::parse(digits))
}

/// The last CXXABI version of the libstdc++ that ends at a GLIBCXX version. A limit below the table is taken as its
/// first row, and for one above the table the answer is unknown.
fn newest_cxxabi(glibcxx: &Version) -> Option<Version> {
    let releases = &knowledge::cxx().gcc.releases;
    let rows = |series| releases.iter().filter_map(move |(name, gcc)| Some((number(series, name)?, gcc)));
    if rows("GLIBCXX_").all(|(version, _)| version < *glibcxx) {
        return None;
    }
    let (_, gcc) = rows("GLIBCXX_").filter(|(version, _)| version <= glibcxx).max().or(rows("GLIBCXX_").min())?;
    rows("CXXABI_").filter(|(_, first)| *first <= gcc).map(|(version, _)| version).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glibcxx_limit_brings_the_cxxabi_of_its_release() {
        let cxxabi = |limit| newest_cxxabi(&Version::parse(limit).unwrap()).map(|version| version.to_string());
        let expected = [Some("1.3.7"), Some("1.3.11"), Some("1.3.12"), Some("1.3.13"), None];
        assert_eq!(["3.4.13", "3.4.25", "3.4.28", "3.4.29", "3.4.99"].map(cxxabi), expected.map(|v| v.map(Into::into)));
    }
}
