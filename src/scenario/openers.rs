//! A quick search of text for the modules that open libraries by name, or that mention a file.
//!
//! Reading all the source of an environment would take longer than the rest of the check. So a small distribution is
//! searched whole, and of a large one the files near its top and those whose names suggest such code.

use std::path::PathBuf;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::simulator::Simulator;
use crate::python::{PackageId, is_identifier, is_public};
use crate::text;

const OPENERS: [&str; 7] = ["CDLL(", "PyDLL(", "cdll[", "LoadLibrary", "dlopen", "find_library", ".load_library("];
const TELLING_NAMES: [&str; 9] = ["ffi", "ctypes", "lib", "load", "dll", "native", "bind", "capi", "c_api"];
/// How many files of one distribution are searched.
const MOST_FILES: usize = 48;
const LARGEST_FILE: u64 = 4 << 20;
const MOST_MENTIONS: usize = 4;

pub(super) fn opens_libraries(source: &[u8]) -> bool {
    // Only a leftmost search is vectorised.
    static SEARCH: LazyLock<Option<AhoCorasick>> =
        LazyLock::new(|| AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(OPENERS).ok());
    SEARCH.as_ref().is_some_and(|search| search.is_match(source))
}

impl Simulator<'_> {
    /// The modules of a package whose text opens libraries or sets the flags for that.
    pub fn opening_modules(&self, package: PackageId) -> Vec<String> {
        let (environment, package) = (self.environment, self.environment.package(package));
        let distribution = &package.distribution;
        // A package with extensions reaches its libraries through those, as a rule.
        let has_extensions = package.natives.iter().any(|&id| environment.native(id).is_module());
        let is_small = distribution.modules.len() <= if has_extensions { MOST_FILES / 3 } else { MOST_FILES };
        let rank = |module: &&String| {
            let (depth, last) = (module.matches('.').count(), module.rsplit('.').next().unwrap_or_default());
            let is_telling = TELLING_NAMES.iter().any(|word| last.contains(word));
            match depth {
                _ if distribution.entries.contains(module) => Some(0),
                _ if is_telling && (depth < 2 || !has_extensions) => Some(1 + depth),
                _ => (is_small || (depth < 2 && !has_extensions)).then_some(4 + depth),
            }
        };
        let mut ranked: Vec<(usize, &String)> =
            distribution.modules.iter().filter_map(|module| Some((rank(&module)?, module))).collect();
        ranked.sort();
        let opens = |module: &&String| {
            let file =
                environment.finder.module(module).and_then(|found| environment.files.file(found.file.as_ref()?).ok());
            file.is_some_and(|file| {
                self.facts
                    .opens_libraries
                    .get_or(&file.id, || file.read_all(LARGEST_FILE).is_ok_and(|bytes| opens_libraries(&bytes)))
            })
        };
        let modules =
            ranked.into_iter().map(|(_, module)| module).filter(|module| !environment.is_described(text::stem(module)));
        modules.take(MOST_FILES).filter(opens).cloned().collect()
    }

    /// Public modules that may import a module: those near it whose text has its name, or that of a private one that does.
    pub fn importers(&self, module: &str) -> Vec<String> {
        let (mut found, mut next) = (vec![module.to_owned()], 0);
        while next < MOST_MENTIONS
            && let Some(module) = found.get(next).cloned()
        {
            if next == 0 || !is_public(&module) {
                found = text::distinct(found.into_iter().chain(self.mentioning(&module)));
            }
            next += 1;
        }
        found.into_iter().skip(1).filter(|module| is_public(module)).take(MOST_MENTIONS).collect()
    }

    /// The modules beside one, and in the package above, whose text has its name.
    fn mentioning(&self, module: &str) -> Vec<String> {
        let (files, finder) = (&self.environment.files, &self.environment.finder);
        let Some((package, name)) = module.rsplit_once('.') else { return Vec::new() };
        let mentions = |file: &PathBuf| {
            let bytes = files.file(file).and_then(|file| file.read_all(LARGEST_FILE));
            bytes.is_ok_and(|bytes| memchr::memmem::find(&bytes, name.as_bytes()).is_some())
        };
        let in_package = |package: &str| {
            let Some(folder) = finder.module(package).and_then(|found| found.folders.first().cloned()) else {
                return Vec::new();
            };
            let listing = finder.listing(&folder);
            let mut stems: Vec<&str> = listing.iter().filter_map(|file| file.to_str()?.strip_suffix(".py")).collect();
            stems.retain(|stem| is_identifier(stem) && !stem.starts_with("__"));
            stems.sort_unstable();
            stems.into_iter().map(|stem| (format!("{package}.{stem}"), folder.join(format!("{stem}.py")))).collect()
        };
        let packages = [Some(package), package.rsplit_once('.').map(|(outer, _)| outer)].into_iter().flatten();
        let modules = packages.flat_map(in_package).take(4 * MOST_FILES);
        modules.filter(|(_, file)| mentions(file)).map(|(module, _)| module).collect()
    }
}
