//! The text that stands for a finding in baselines and fingerprints. Users have stored it, so none of it may change.

use std::collections::BTreeSet;

use sha2::Digest;

use super::Finding;
use crate::checks::Cause;
use crate::text;

impl Finding {
    pub(super) fn cause_keys(&self) -> BTreeSet<String> {
        self.fault.causes.iter().filter_map(key).collect()
    }

    /// Its causes and the packages that it breaks: the keys of format 1.
    pub(super) fn coarse_keys(&self) -> BTreeSet<String> {
        let packages = self.victims.iter().map(|package| format!("package {package}"));
        self.cause_keys().into_iter().chain(packages).collect()
    }

    /// Those, with each file that it breaks and each of these symbols: the keys of format 2.
    pub(super) fn keys(&self, lacking: &[String]) -> BTreeSet<String> {
        let mut keys = self.coarse_keys();
        keys.extend(self.files.iter().map(|file| format!("object {file}")));
        keys.extend(lacking.iter().map(|symbol| format!("symbol {symbol}")));
        keys
    }

    pub fn fingerprint(&self) -> String {
        let keys: Vec<String> = self.coarse_keys().into_iter().collect();
        let digest = sha2::Sha256::digest(format!("{}\0{}", self.fault.rule.name, keys.join("\0")));
        text::hexadecimal(&digest[..8])
    }
}

/// `None` for a cause that only joins others.
fn key(cause: &Cause) -> Option<String> {
    Some(match cause {
        Cause::NewerSystem(_) | Cause::OtherBuild(_) => return None,
        Cause::Library(name) => format!("library {name}"),
        Cause::OpenedBy(library) => format!("opened by {library}"),
        Cause::Provider(library, owner) => format!("{library} of {owner}"),
        Cause::Symbols(owner) => format!("symbols of {owner}"),
        Cause::File(name) => format!("file {name}"),
        Cause::Platform(owner) => format!("platform of {owner}"),
        Cause::Stack(owner) => format!("stack of {owner}"),
        Cause::StaticTls(library) => format!("static TLS of {library}"),
        Cause::Module(name) => format!("module {name}"),
        Cause::Copy(library, owner) => format!("{library} in {owner}"),
        Cause::Contest(subject, owners) => format!("{subject} of {}", owners.join(" and ")),
        Cause::NumpyAbi(owner) => format!("NumPy ABI of {owner}"),
        Cause::NumpyMajor => "NumPy 2".to_owned(),
        Cause::CApi(provider, owner) => format!("C API of {provider} in {owner}"),
        Cause::ApiVersion(provider) => format!("C API version of {provider}"),
        Cause::Removed(owner) => format!("removed files of {owner}"),
        Cause::Stale(owner) => format!("stale files in {owner}"),
        Cause::Release(family) => format!("release of {family}"),
        Cause::CudaBuild(owner) => format!("CUDA build of {owner}"),
        Cause::Forwarders(package) => format!("CUDA forwarders of {package}"),
        Cause::Driver(major) => format!("driver for CUDA {major}"),
        Cause::StubDriver => "stub driver".to_owned(),
        Cause::Gpu(capability, owner) => format!("sm_{capability} for {owner}"),
        Cause::SearchPath(owner) => format!("search path of {owner}"),
        Cause::Limit(series, owner) => format!("{series}limit of {owner}"),
        Cause::StableAbi(owner) => format!("stable ABI of {owner}"),
        Cause::PythonApi(owner) => format!("Python API of {owner}"),
        Cause::Unlinked(library) => format!("unlinked {library}"),
        Cause::Denied(name) => format!("mode of {name}"),
        Cause::Variable(name) => format!("variable {name}"),
    })
}
