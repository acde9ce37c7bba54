//! Guesses which large package an import will come to, so that its evaluation can be shared. A wrong guess only costs time.

use super::simulator::Simulator;
use crate::python::{Environment, PackageId, is_public};
use crate::text;

/// A package that has less than this share of another's code is not worth sharing with it.
const LEAST_SHARE: u64 = 8;

impl Simulator<'_> {
    /// The top-level packages whose interpreter the import of another may start from. Each is the base of the one before.
    pub fn bases_of(&self, entry: &str) -> Vec<String> {
        let mut bases: Vec<String> = Vec::new();
        while let Some(base) = self.likeliest_import(bases.last().map_or(entry, String::as_str)) {
            // Packages that lead to each other meet each other half run, so each is followed afresh.
            if base == entry || bases.contains(&base) {
                return Vec::new();
            }
            bases.push(base);
        }
        bases
    }

    /// The main package of an entry's distribution. For that package itself, it is the largest of those that its top level
    /// imports, and of the dependencies that have extensions.
    fn likeliest_import(&self, entry: &str) -> Option<String> {
        self.facts.likeliest_imports.get_or(entry, || {
            let environment = self.environment;
            let package = environment.importer(entry)?;
            let file = environment.finder.module(entry)?.file.clone()?;
            let main = environment.package(package).distribution.entries.first();
            if let Some(main) =
                main.filter(|main| text::stem(main) != text::stem(entry) && is_package(environment, main))
            {
                return Some(main.clone());
            }
            let mut candidates = self.facts.sources.top_level_imports(&environment.files, &file);
            let dependencies = environment.dependencies(package).filter(|&other| has_extension(environment, other));
            for other in dependencies {
                candidates.extend(environment.package(other).distribution.entries.first().cloned());
            }
            candidates.retain(|name| text::stem(name) != text::stem(entry) && is_package(environment, name));
            let size = |package: PackageId| environment.package(package).distribution.code_size;
            let sized = candidates.into_iter().filter_map(|name| {
                let other = environment.importer(&name)?;
                (!environment.package(other).is_standard_library).then(|| (size(other), name))
            });
            let (largest, name) = sized.rev().max_by_key(|(size, _)| *size)?;
            (largest >= size(package) / LEAST_SHARE).then_some(name)
        })
    }
}

fn is_package(environment: &Environment, name: &str) -> bool {
    is_public(name) && environment.is_regular_package(name)
}

fn has_extension(environment: &Environment, package: PackageId) -> bool {
    environment.package(package).natives.iter().any(|&id| environment.native(id).is_module())
}
