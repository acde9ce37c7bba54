//! The modules that an extension imports when it starts, as far as its file tells.
//!
//! A name among its strings is a module that it *may* import: the same string can serve a function that nothing calls.
//! What Cython's start-up code imports for a `cimport` is sure. Telling the two apart takes reading machine code, and
//! finding names in Cython's compressed table takes inflating that. Both are done only where they can change a
//! verdict, which is where its package or a dependency has an extension that cannot load.

use std::sync::Arc;

use super::session::Session;
use crate::capi;
use crate::elf::ElfFile;
use crate::imports::CompiledImport;
use crate::python::{Environment, Native, NativeId, PackageId, is_identifier};
use crate::text;

impl Session<'_> {
    pub(super) fn compiled_imports(&self, native: &Native) -> Vec<CompiledImport> {
        let environment = self.simulator.environment;
        let Ok(file) = &native.file else { return Vec::new() };
        if environment.package(native.package).is_standard_library {
            return Vec::new();
        }
        let mut names = self.named_siblings(native, file);
        let mut is_at_stake = false;
        let requirements = environment.package(native.package).distribution.requirements.iter();
        let dependencies = requirements.filter_map(|wanted| environment.installed(&wanted.name));
        for package in text::distinct([native.package].into_iter().chain(dependencies)) {
            let ways = self.ways_to_failing_extensions(package);
            if !ways.is_empty()
                && let Some(strings) = capi::PythonStrings::read(file)
            {
                let mut named = named_among(environment, native, &strings, &ways);
                if package == native.package {
                    named.extend(self.named_own_modules(native, &strings));
                }
                is_at_stake |= !named.is_empty();
                names.extend(named);
            }
        }
        names = text::distinct(names);
        names.retain(|name| native.module.as_ref() != Some(name));
        let sure = if is_at_stake { capi::cimported(file, &names) } else { Vec::new() };
        names.into_iter().map(|module| CompiledImport { is_sure: sure.contains(&module), module }).collect()
    }

    /// The source modules of its package that an extension names. Any of them may lead on to another extension.
    fn named_own_modules(&self, native: &Native, strings: &capi::PythonStrings) -> Vec<String> {
        let modules = self.simulator.modules_of(native.package);
        let mut names = strings.names_starting(&format!("{}.", native.top));
        names.retain(|name| modules.has(name) && !is_around(name, native));
        names.into_iter().map(str::to_owned).collect()
    }

    /// The other extensions of its package that an extension has the full name of.
    fn named_siblings(&self, native: &Native, file: &ElfFile) -> Vec<String> {
        let environment = self.simulator.environment;
        let natives = &environment.package(native.package).natives;
        if natives.iter().filter(|&&id| environment.native(id).is_module()).nth(1).is_none() {
            return Vec::new();
        }
        let search = || {
            let mut names = dotted_names(file, &native.top);
            names.retain(|name| environment.extension(name).is_some());
            names.into()
        };
        self.simulator.facts.module_names.get_or(&file.content.id, search).to_vec()
    }

    /// The extensions of a package that do not load by themselves, and the modules that import those.
    fn ways_to_failing_extensions(&self, package: PackageId) -> Arc<[String]> {
        let simulator = self.simulator;
        simulator.failing_ways.get_or(&package, || {
            let environment = simulator.environment;
            let fails = |&&id: &&NativeId| environment.native(id).is_module() && !simulator.loads_alone(id);
            let failing = environment.package(package).natives.iter().filter(fails);
            let mut ways = Vec::new();
            for module in failing.filter_map(|&id| environment.native(id).module.clone()) {
                let importers = simulator.modules_of(package).importers(&module);
                ways.push(module);
                ways.extend(importers);
            }
            text::distinct(ways).into()
        })
    }
}

/// The modules that an extension names: in full, or as a relative import does an extension beside it.
fn named_among(
    environment: &Environment,
    native: &Native,
    strings: &capi::PythonStrings,
    ways: &[String],
) -> Vec<String> {
    let own = native.module.as_deref().unwrap_or_default();
    let own_package = own.rsplit_once('.').map_or("", |(package, _)| package);
    let mut named = Vec::new();
    for module in ways {
        let (package, last) = module.rsplit_once('.').unwrap_or(("", module));
        let is_beside = package == own_package && environment.extension(module).is_some();
        if !is_around(module, native) && (strings.has(module) || (is_beside && strings.has(last))) {
            named.push(module.clone());
        }
    }
    named
}

/// The packages around an extension are being imported already.
fn is_around(package: &str, native: &Native) -> bool {
    native.module.as_ref().and_then(|own| own.strip_prefix(package)).is_some_and(|rest| rest.starts_with('.'))
}

/// The strings of a file that are dotted names below `top`.
fn dotted_names(file: &ElfFile, top: &str) -> Vec<String> {
    let mut names = Vec::new();
    if !top.is_empty() {
        file.search(".rodata", format!("{top}.").as_bytes(), |rest| {
            let rest = str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()?;
            names.extend(rest.split('.').all(is_identifier).then(|| format!("{top}.{rest}")));
            None::<()>
        });
    }
    text::distinct(names)
}
