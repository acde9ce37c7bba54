//! Finds the file for a library name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use super::hwcaps::Subfolders;
use super::image::{Folder, FolderState, NameId};
use super::system::split;
use super::{Candidate, Found, Image, ObjectId, Process, System};
use crate::elf::{Defect, Platform};
use crate::memo::Memo;

impl Found {
    /// The search rule in words; `None` if there was no search.
    pub fn describe(self, process: &Process) -> Option<String> {
        let name = |object: ObjectId| process[object].image.name();
        Some(match self {
            Self::AtStart | Self::ByPath => return None,
            Self::Rpath(object) => format!("the RPATH of {}", name(object)),
            Self::Runpath(object) => format!("the RUNPATH of {}", name(object)),
            Self::LibraryPath => "LD_LIBRARY_PATH".to_owned(),
            Self::Cache => "ld.so.cache".to_owned(),
            Self::DefaultFolder => "the default folders".to_owned(),
        })
    }
}

/// One step of a search.
pub struct Place {
    pub found: Found,
    pub path: PathBuf,
    pub candidate: Candidate,
}

impl System {
    pub(super) fn folder(&self, entry: &OsStr) -> Arc<Folder> {
        self.folders.get_or(entry, || {
            let bytes = entry.as_bytes();
            let kept = bytes.iter().rposition(|&byte| byte != b'/').map_or(bytes.len().min(1), |last| last + 1);
            let path = PathBuf::from(if kept == 0 { OsStr::new(".") } else { OsStr::from_bytes(&bytes[..kept]) });
            let state = match self.files.is_folder(&path) {
                true => FolderState::Present,
                false
                    if path.is_relative()
                        && !self.is_musl()
                        && !self.libc.is_glibc_from(39)
                        && self.files.is_file(&path) =>
                {
                    FolderState::EndsList
                }
                false => FolderState::Absent,
            };
            let [tuned, possibly_tuned] = [&self.hwcaps.sure, &self.hwcaps.possible].map(|subfolders| {
                if state == FolderState::Present { self.existing(&path, subfolders) } else { Vec::new() }
            });
            Arc::new(Folder { path, tuned, possibly_tuned, state, candidates: Memo::default() })
        })
    }

    fn existing(&self, folder: &Path, subfolders: &Subfolders) -> Vec<PathBuf> {
        // Spellings of one folder share their lookups once they are resolved.
        let real = self.files.real_path(folder).unwrap_or_default();
        subfolders.paths().filter(|name| self.files.is_folder(&real.join(name))).map(|name| folder.join(name)).collect()
    }

    /// Whether the loader would be refused a file: as an image's user, or on this machine as abilint is.
    pub(super) fn is_denied(&self, defect: &Defect) -> bool {
        *defect == Defect::Denied || (self.files.is_native() && *defect == std::io::Error::from(Errno::ACCESS).into())
    }

    /// What a search meets at a path. In a folder that the user may not enter, it meets nothing.
    fn searched(&self, path: &Path) -> Candidate {
        match self.candidate(path) {
            Candidate::Unusable(defect) if self.is_denied(&defect) && !self.files.is_file(path) => Candidate::Absent,
            candidate => candidate,
        }
    }

    /// The folders of an image's DT_RUNPATH or DT_RPATH.
    fn search_path<'a>(&self, image: &'a Image) -> &'a [Arc<Folder>] {
        image.search_path.get_or_init(|| {
            let Some(list) = image.file.dynamic.search_list().filter(|list| !list.is_empty()) else {
                return Vec::new();
            };
            let mut tokens = list.as_bytes().split(|&byte| byte == b'$').skip(1);
            if self.is_musl() && tokens.any(|token| !token.starts_with(b"ORIGIN") && !token.starts_with(b"{ORIGIN}")) {
                return Vec::new();
            }
            let entries = split(list, b":").filter(|entry| !(self.is_musl() && entry.is_empty()));
            entries.map(|entry| self.folder(&self.expand(entry, &image.origin))).collect()
        })
    }

    pub(super) fn library_path(&self, program: &Image) -> Arc<[Arc<Folder>]> {
        if self.is_musl() {
            return split(&self.settings.library_path, b":\n")
                .filter(|entry| !entry.is_empty())
                .map(|entry| self.folder(entry))
                .collect();
        }
        self.settings.library_path_entries().map(|entry| self.folder(&self.expand(entry, &program.origin))).collect()
    }

    /// The first library of `ld.so.cache` whose name starts with `lead`.
    pub fn cached_name(&self, lead: &str) -> Option<String> {
        let listed = self.cache.name_starting(lead, self.cache_flags()).map(OsStr::to_owned);
        Some(listed.or_else(|| self.renewed_name(lead))?.to_string_lossy().into_owned())
    }

    /// The library of a name in the configured folders. `ldconfig` makes the link for a SONAME that has none.
    fn renewed(&self, name: &OsStr) -> Option<PathBuf> {
        let answers = |path: &PathBuf| match self.candidate(path) {
            Candidate::Usable(image) => path.ends_with(name) || image.file.dynamic.soname.as_deref() == Some(name),
            _ => false,
        };
        self.renewed_files(name).find(answers)
    }

    fn renewed_name(&self, lead: &str) -> Option<OsString> {
        self.renewed_files(lead.as_ref()).find_map(|path| match self.candidate(&path) {
            Candidate::Usable(image) => image.file.dynamic.soname.clone(),
            _ => None,
        })
    }

    fn renewed_files(&self, lead: &OsStr) -> impl Iterator<Item = PathBuf> {
        self.renewed_folders.iter().flat_map(move |folder| {
            let names = self.files.list(folder).unwrap_or_default().into_iter();
            names.filter(move |name| name.as_bytes().starts_with(lead.as_bytes())).map(|name| folder.join(name))
        })
    }

    fn cache_flags(&self) -> usize {
        if self.platform == Platform::AARCH64 { 0xa03 } else { 0x303 }
    }

    fn cached(&self, id: NameId, name: &OsStr) -> Option<(PathBuf, Candidate)> {
        self.cache_answers.get_or(&id, || {
            let listed = || self.cache.find(name, self.cache_flags(), &self.hwcaps).map(Path::to_owned);
            let path = self.renewed(name).or_else(listed)?;
            let candidate = self.searched(&path);
            Some((path, candidate))
        })
    }
}

impl Process {
    /// Every place where `requester` would look for a name, in order, whether or not an earlier one
    /// ends the search, and as if nothing of that name were loaded.
    pub fn places(&self, requester: ObjectId, name: &OsStr) -> Vec<Place> {
        let mut places = Vec::new();
        self.search(requester, self.system.intern(name), name, |found, path, candidate| {
            places.push(Place { found, path: path(), candidate });
            None::<()>
        });
        places
    }

    /// The library that the process has under a name, or else the one that its program would find.
    pub fn loaded_or_found(&self, name: &str) -> Option<Arc<Image>> {
        let loaded = self.named(name).map(|object| self[object].image.clone());
        loaded.or_else(|| Some(self.copies(ObjectId::PROGRAM, name.as_ref()).next()?.1))
    }

    /// The copies of a library that `requester` could find, best first.
    pub fn copies(&self, requester: ObjectId, name: &OsStr) -> impl Iterator<Item = (Found, Arc<Image>)> + use<> {
        self.places(requester, name).into_iter().filter_map(|place| match place.candidate {
            Candidate::Usable(image) => Some((place.found, image)),
            _ => None,
        })
    }

    /// Shows `visit` each place in turn, until it gives an answer.
    pub(super) fn search<T>(
        &self,
        requester: ObjectId,
        id: NameId,
        name: &OsStr,
        mut visit: impl FnMut(Found, &dyn Fn() -> PathBuf, Candidate) -> Option<T>,
    ) -> Option<T> {
        let system = &self.system;
        if name.as_bytes().contains(&b'/') {
            return visit(Found::ByPath, &|| name.into(), system.candidate(name.as_ref()));
        }
        let uses_defaults = system.is_musl() || !self[requester].image.file.dynamic.skips_default_folders;
        let defaults = system
            .default_folders
            .get_or_init(|| system.libc.default_folders.iter().map(|path| system.folder(path.as_os_str())).collect());
        let lists = self.lists(requester).chain([(Found::Cache, &[][..])]);
        for (found, folders) in lists.chain(uses_defaults.then_some((Found::DefaultFolder, &defaults[..]))) {
            if found == Found::Cache
                && let Some((path, candidate)) = system.cached(id, name)
                && (uses_defaults || !defaults.iter().any(|folder| path.starts_with(&folder.path)))
                && let Some(answer) = visit(found, &|| path.clone(), candidate)
            {
                return Some(answer);
            }
            for folder in folders.iter().take_while(|folder| folder.state != FolderState::EndsList) {
                if let Some(answer) = self.search_subfolders(found, &folder.tuned, name, &mut visit) {
                    return Some(answer);
                }
                let candidate = match folder.state {
                    FolderState::Present => folder.candidates.get_or(&id, || system.searched(&folder.path.join(name))),
                    _ => Candidate::Absent,
                };
                let ends_list = matches!(candidate, Candidate::LinkLoop);
                if let Some(answer) = visit(found, &|| folder.path.join(name), candidate) {
                    return Some(answer);
                }
                if ends_list {
                    break;
                }
                if let Some(answer) = self.search_subfolders(found, &folder.possibly_tuned, name, &mut visit) {
                    return Some(answer);
                }
            }
        }
        None
    }

    fn search_subfolders<T>(
        &self,
        found: Found,
        subfolders: &[PathBuf],
        name: &OsStr,
        visit: &mut impl FnMut(Found, &dyn Fn() -> PathBuf, Candidate) -> Option<T>,
    ) -> Option<T> {
        let mut paths = subfolders.iter().map(|subfolder| subfolder.join(name));
        paths.find_map(|path| visit(found, &|| path.clone(), self.system.searched(&path)))
    }

    /// The search lists that come before the system's own.
    fn lists(&self, requester: ObjectId) -> impl Iterator<Item = (Found, &[Arc<Folder>])> {
        let is_musl = self.system.is_musl();
        let has_runpath = |object: ObjectId| self[object].image.file.dynamic.runpath.is_some();
        let own = move |object: ObjectId| {
            let found = if has_runpath(object) { Found::Runpath(object) } else { Found::Rpath(object) };
            (found, self.system.search_path(&self[object].image))
        };
        // The requester, its ancestors, and last the program, whether or not it is one of them.
        let line = move || {
            let ancestors = std::iter::successors(Some(requester), |&object| self[object].parent);
            ancestors.filter(|&object| object != ObjectId::PROGRAM).chain([ObjectId::PROGRAM])
        };
        let inherited =
            (!is_musl && !has_runpath(requester)).then(|| line().filter(move |&object| !has_runpath(object)));
        let runpath = (!is_musl && has_runpath(requester)).then_some(requester);
        let late = is_musl.then(line).into_iter().flatten().chain(runpath);
        inherited
            .into_iter()
            .flatten()
            .map(own)
            .chain([(Found::LibraryPath, &self.library_path[..])])
            .chain(late.map(own))
    }
}
