//! Where the files on disk are not the ones that a distribution recorded: gone, left from before, or another's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::{Environment, Gutted, Installer, Kind, Native, PackageId, RecordEntry, is_identifier};
use crate::text;

/// The `__init__.py` of a namespace holds a line or two, and at most a licence.
const LONGEST_NAMESPACE_STUB: u64 = 2048;

/// Python files of one distribution that another overwrote, around an extension that stayed.
pub struct Rewrapped<'a> {
    pub extension: &'a Native,
    pub writer: PackageId,
    pub wrappers: Vec<PathBuf>,
}

impl Environment {
    pub(super) fn is_gone(&self, path: &Path) -> bool {
        matches!(self.files.optional_node(path), Ok(None))
    }

    /// Only packages with shared objects count. A record in `conda-meta` does not, since `pip uninstall` leaves it.
    pub(super) fn find_gutted(&self) -> Vec<Gutted> {
        let mut gutted = Vec::new();
        for (id, package) in self.packages() {
            let distribution = &package.distribution;
            if distribution.is_conda_record() || distribution.installer == Installer::System {
                continue;
            }
            let inits = distribution.files.iter().filter(|file| file.size != Some(0) && !file.is_library());
            gutted.extend(inits.filter_map(|init| self.gutted(id, init)));
        }
        gutted
    }

    fn gutted(&self, package: PackageId, init: &RecordEntry) -> Option<Gutted> {
        let folder = init.path.parent()?;
        let top = text::file_name(folder).into_owned();
        if !is_identifier(&top) || !self.is_gone(&init.path) || self.outermost(&top).is_some() {
            return None;
        }
        let files = self.package(package).distribution.files.iter();
        let libraries: Vec<&PathBuf> =
            files.filter(|file| file.is_library() && file.path.starts_with(folder)).map(|file| &file.path).collect();
        let gone: Vec<&PathBuf> = libraries.iter().copied().filter(|path| self.is_gone(path)).collect();
        let had_code = !gone.is_empty() || init.size.is_some_and(|size| size > LONGEST_NAMESPACE_STUB);
        let gone = [&init.path].into_iter().chain(gone).cloned().collect();
        (had_code && !libraries.is_empty() && !super::is_test_folder(&top)).then_some(Gutted { package, top, gone })
    }

    /// The recorded file of a module, if an extension that no distribution lists is imported in its place.
    pub fn shadowed_by(&self, extension: &Native) -> Option<(PackageId, PathBuf)> {
        if extension.kind != Kind::Extension || self.owners.contains_key(&extension.path) {
            return None;
        }
        let name = extension.name();
        let folder = extension.path.parent()?;
        let suffixes = self.interpreter.as_ref()?.suffixes.iter().map(String::as_str).chain([".py"]);
        let names = suffixes.map(|suffix| [text::stem(&name), suffix].concat());
        let listing = self.finder.listing(folder);
        let hidden = names.filter(|other| *other != name && listing.contains(std::ffi::OsStr::new(other)));
        hidden.map(|name| folder.join(name)).find_map(|path| {
            if let Some(owners) = self.owners.get(&path) {
                return Some((*owners.first()?, path));
            }
            let lists = |&id: &PackageId| self.python_files(id).iter().any(|file| file.path == path);
            let mut candidates = [extension.package].into_iter().chain(self.importer(extension.module.as_ref()?));
            Some((candidates.find(lists)?, path))
        })
    }

    /// Only distributions that give users the same name to import are compared.
    pub fn rewrapped(&self) -> Vec<Rewrapped<'_>> {
        let mut givers: BTreeMap<&str, Vec<PackageId>> = BTreeMap::new();
        for (id, package) in self.packages().filter(|(_, package)| !package.distribution.is_conda_record()) {
            package.distribution.entries.iter().for_each(|entry| givers.entry(entry).or_default().push(id));
        }
        let name = |id| &self.package(id).distribution.name;
        let mut pairs = Vec::new();
        for (entry, ids) in givers.iter().filter(|(_, ids)| ids.len() > 1) {
            let is_near =
                |native: &Native| native.top == text::stem(entry) || native.module.as_ref() == Some(&native.top);
            for &loser in ids.iter().filter(|&&id| self.extensions_of(id).any(is_near)) {
                pairs.extend(ids.iter().filter(|&&writer| name(writer) != name(loser)).map(|&writer| (loser, writer)));
            }
        }
        text::distinct(pairs).into_iter().filter_map(|(loser, writer)| self.rewrapping(loser, writer)).collect()
    }

    fn rewrapping(&self, loser: PackageId, writer: PackageId) -> Option<Rewrapped<'_>> {
        let ours = self.python_files(loser);
        let theirs = self.python_files(writer);
        let theirs: FxHashMap<&Path, &RecordEntry> = theirs.iter().map(|file| (file.path.as_path(), file)).collect();
        let is_lost = |file: &&RecordEntry| {
            let is_other = |other: &&RecordEntry| !other.hash.is_empty() && other.hash != file.hash;
            !file.hash.is_empty()
                && file.size != Some(0)
                && theirs.get(file.path.as_path()).is_some_and(|other| is_other(other) && self.is_as_recorded(other))
        };
        let lost: Vec<&RecordEntry> = ours.iter().filter(is_lost).collect();
        self.extensions_of(loser).find_map(|extension| {
            let wrappers: Vec<PathBuf> =
                lost.iter().filter(|file| self.may_wrap(file, extension)).map(|file| file.path.clone()).collect();
            (!wrappers.is_empty()).then_some(Rewrapped { extension, writer, wrappers })
        })
    }

    /// The lost text cannot be read, so its place decides.
    fn may_wrap(&self, file: &RecordEntry, extension: &Native) -> bool {
        let (name, Some(folder)) = (text::file_name(&file.path), file.path.parent()) else { return false };
        let module = text::stem(&extension.name()).to_owned();
        if extension.module.as_ref() == Some(&extension.top)
            || self.finder.base_of(folder).is_some_and(|base| base == folder)
        {
            let wrapper = if name == "__init__.py" { text::file_name(folder) } else { text::stem(&name).into() };
            return module.trim_start_matches('_').starts_with(&*wrapper);
        }
        let is_no_stub = || {
            let code = self.files.read_text(&file.path).unwrap_or_default();
            let is_namespace = ["extend_path", "declare_namespace"].iter().any(|call| code.contains(call));
            file.size.is_some_and(|size| size > LONGEST_NAMESPACE_STUB)
                || code.contains(&module)
                || (extension.path.parent() == Some(folder) && !is_namespace && !code.trim().is_empty())
        };
        extension.path.starts_with(folder) && (name != "__init__.py" || is_no_stub())
    }

    fn extensions_of(&self, package: PackageId) -> impl Iterator<Item = &Native> {
        let natives = self.package(package).natives.iter().map(|&id| self.native(id));
        natives.filter(|native| native.kind == Kind::Extension && self.owners.contains_key(&native.path))
    }

    fn python_files(&self, package: PackageId) -> Vec<RecordEntry> {
        self.package(package).distribution.python_files(&self.files)
    }
}
