//! Holds each package's extensions against the C APIs that are installed, reading as few as it can.

use std::ffi::OsStr;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::cython::{self, ModuleNames, Provider};
use super::{Mismatch, Refusal, shared_library, versioned};
use crate::elf::{ElfFile, Region};
use crate::knowledge::{self, VersionedApi};
use crate::memo::Memo;
use crate::python::{Environment, Kind, Native, NativeId, PackageId};
use crate::text;

/// A package is read when one of its extensions is first asked about, and a provider's file once.
pub struct Survey<'a> {
    environment: &'a Environment,
    known: &'a Known,
}

/// What surveys of one environment have read.
#[derive(Default)]
pub struct Known {
    packages: Memo<PackageId, Arc<OnceLock<Refusals>>>,
    providers: Memo<NativeId, Arc<Provider>>,
    names: OnceLock<Option<ModuleNames>>,
    installed: OnceLock<Vec<Installed>>,
}

type Refusals = FxHashMap<NativeId, Vec<Refusal>>;

struct Installed {
    api: &'static VersionedApi,
    package: PackageId,
    number: u64,
}

/// Extensions that were compiled together: against the same headers, and against each other.
#[derive(Default)]
struct Build {
    members: FxHashSet<NativeId>,
    /// The modules whose types, and the packages whose API version, one member has been seen to accept.
    accepted_types: FxHashSet<String>,
    accepted_versions: FxHashSet<PackageId>,
}

impl<'a> Survey<'a> {
    pub fn new(environment: &'a Environment, known: &'a Known) -> Self {
        Self { environment, known }
    }

    /// What an extension will refuse, the first that it meets coming first. `scope` gives its file and then
    /// its libraries.
    pub fn refusals<'f>(&self, id: NativeId, scope: impl Fn() -> Vec<&'f ElfFile>) -> Vec<Refusal> {
        let native = self.environment.native(id);
        let slot = self.known.packages.get_or(&native.package, Arc::default);
        let mut refusals = slot.get_or_init(|| self.package(native.package)).get(&id).cloned().unwrap_or_default();
        let rules = knowledge::capi().shared_library.iter().filter(|rule| native.module.as_ref() == Some(&rule.user));
        refusals.extend(rules.filter_map(|rule| shared_library::refusal(self.environment, rule, &scope())));
        refusals
    }

    /// A file that the package's record does not list may be left from another release, so it stands alone.
    fn package(&self, id: PackageId) -> Refusals {
        let environment = self.environment;
        let package = self.environment.package(id);
        let listed: FxHashSet<&OsStr> = package.distribution.files.iter().map(|file| file.path.as_os_str()).collect();
        let mut extensions: Vec<(NativeId, &ElfFile)> = package
            .natives
            .iter()
            .filter(|&&id| is_third_party_extension(environment, environment.native(id)))
            .filter_map(|&id| Some((id, &**environment.native(id).file.as_ref().ok()?)))
            .collect();
        extensions.sort_by_key(|(_, file)| file.content.size);
        let members = extensions.iter().map(|(id, _)| *id);
        let members = members.filter(|&id| listed.contains(environment.native(id).path.as_os_str())).collect();
        let mut recorded = Build { members, ..Build::default() };
        let mut refusals = Refusals::default();
        for (id, file) in extensions {
            let mut alone = Build::default();
            let build = if recorded.members.contains(&id) { &mut recorded } else { &mut alone };
            refusals.insert(id, self.extension(id, file, build));
        }
        refusals
    }

    fn extension(&self, id: NativeId, file: &ElfFile, build: &mut Build) -> Vec<Refusal> {
        let constants = cython::is_module(file).then(|| file.memory()?.section(".rodata")).flatten();
        let mut refusals =
            constants.as_ref().map_or_else(Vec::new, |constants| self.cimports(id, file, constants, build));
        let others =
            self.installed().iter().filter(|installed| installed.package != self.environment.native(id).package);
        for &Installed { api, package, number: found } in others {
            let is_open = !build.accepted_versions.contains(&package);
            match is_open.then(|| versioned::needed(api, file, constants.as_ref())).flatten() {
                Some(needed) if needed > found => {
                    let mismatch = Mismatch::ApiVersion { api, needed, found };
                    refusals.push(Refusal { provider: package, file: None, mismatch });
                }
                Some(_) => _ = build.accepted_versions.insert(package),
                None => {}
            }
        }
        refusals
    }

    /// Cython imports every type that a `.pxd` declares, so one member of a build speaks for all. It
    /// imports only the functions that a module uses.
    ///
    /// Python code can supply a module or a type that no file has. So the absence of one counts only
    /// where the user's metadata also excludes the installed release.
    fn cimports(&self, user: NativeId, file: &ElfFile, constants: &Region, build: &mut Build) -> Vec<Refusal> {
        let Some(names) = self.known.names.get_or_init(|| ModuleNames::new(self.module_names())) else {
            return Vec::new();
        };
        let violations = self.environment.violations(self.environment.native(user).package);
        let violated: Vec<PackageId> = violations.map(|(_, installed)| installed).collect();
        let is_open = |module: &str| {
            let is_settled = build.accepted_types.contains(module)
                && (facade(module).is_some() || !cython::may_import_functions(file));
            !is_settled && self.extension_behind(module).is_some_and(|id| id != user && !build.members.contains(&id))
        };
        let modules = names.find(constants, |module| {
            if names.is_installed(module) { is_open(module) } else { self.lacking(module, &violated).is_some() }
        });
        let mut refusals = Vec::new();
        for import in cython::imports(file, constants, &modules) {
            let Some(id) = self.extension_behind(&import.module) else {
                let provider = self.lacking(&import.module, &violated);
                let mismatch = Mismatch::MissingModule { module: import.module };
                refusals.extend(provider.map(|provider| Refusal { provider, file: None, mismatch }));
                continue;
            };
            let native = self.environment.native(id);
            let Ok(file) = &native.file else { continue };
            let mut mismatches =
                self.known.providers.get_or(&id, || Arc::new(Provider::new(file.clone()))).mismatches(&import);
            mismatches.retain(|one| !matches!(one, Mismatch::MissingType { .. }) || violated.contains(&native.package));
            if mismatches.is_empty() && !import.types.is_empty() {
                build.accepted_types.insert(import.module);
            }
            let refusal = |mismatch| Refusal { provider: native.package, file: Some(id), mismatch };
            refusals.extend(mismatches.into_iter().map(refusal));
        }
        refusals
    }

    /// The package, among these, that should have a module and does not.
    fn lacking(&self, module: &str, packages: &[PackageId]) -> Option<PackageId> {
        let is_name = || module.split('.').all(cython::is_identifier);
        if packages.is_empty() || !is_name() || self.environment.has_module(module) {
            return None;
        }
        let package = self.environment.importing(text::stem(module)).filter(|package| packages.contains(package))?;
        // A package's own finder may choose among files such as `name.variant.so`.
        let is_variant = |&id: &NativeId| self.environment.native(id).module.as_deref() == Some(module);
        (!self.environment.package(package).natives.iter().any(is_variant)).then_some(package)
    }

    fn extension_behind(&self, module: &str) -> Option<NativeId> {
        let environment = self.environment;
        let found = match facade(module) {
            Some(extensions) => extensions.iter().find_map(|name| environment.extension(name)),
            None => environment.extension(module),
        };
        found.filter(|&id| is_third_party_extension(environment, environment.native(id)))
    }

    /// The modules that may provide types or functions.
    fn module_names(&self) -> impl Iterator<Item = &str> {
        let natives = self.environment.natives().map(|(_, native)| native);
        let extensions = natives.filter(|native| is_third_party_extension(self.environment, native));
        let facades = knowledge::capi().facade.iter().map(|facade| facade.module.as_str());
        extensions.filter_map(|native| native.module.as_deref()).chain(facades)
    }

    fn installed(&self) -> &[Installed] {
        let find = |api: &'static VersionedApi| {
            let package = self.environment.importing(&api.package)?;
            Some(Installed { api, package, number: versioned::installed(self.environment, api, package)? })
        };
        self.known.installed.get_or_init(|| knowledge::capi().versioned.iter().filter_map(find).collect())
    }
}

fn is_third_party_extension(environment: &Environment, native: &Native) -> bool {
    native.kind == Kind::Extension && !environment.package(native.package).is_standard_library
}

fn facade(module: &str) -> Option<&'static [String]> {
    knowledge::capi().facade.iter().find(|facade| facade.module == module).map(|facade| &facade.extensions[..])
}
