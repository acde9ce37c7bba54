//! What all processes of one system share: its loader, its variables, and caches of what is on disk.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use rustix::io::Errno;

use super::Flavor;
use super::SupplierCache;
use super::hwcaps::Hwcaps;
use super::image::{Candidate, Folder, Image, NameId};
use super::ld_cache::LdCache;
use super::ldconfig;
use super::libc::Libc;
use super::supply::Supply;
use crate::elf::{Defect, ElfFile, Platform, Rejected, Store};
use crate::files::{Files, Gap, Node, OrGap};
use crate::machine::Machine;
use crate::memo::Memo;

/// The variables that steer the loader.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    pub library_path: OsString,
    pub preload: Vec<OsString>,
    pub bind_now: bool,
    pub tunables: String,
    /// Take the GPU driver's libraries as present when they are not found.
    pub assume_driver: bool,
    /// Take the Python C API as present, for libraries that are loaded without an interpreter.
    pub assume_python: bool,
    /// Whether `ldconfig` runs before the process starts, as it does in a container with a GPU.
    pub renews_cache: bool,
    /// Whether the library path, and the list of preloads, may have entries that are not known.
    pub has_unknown_path: bool,
    pub has_unknown_preloads: bool,
    pub supply: Option<Arc<Supply>>,
}

impl Settings {
    /// The machine's variables, unless options replace them.
    pub fn new(machine: &Machine, library_path: Option<&OsStr>, preload: &[OsString]) -> Self {
        let lists =
            if preload.is_empty() { machine.variable("LD_PRELOAD").into_iter().collect() } else { preload.to_vec() };
        let is_unknown = |name: &str| machine.changes().get(name).is_some_and(|change| !change.is_known);
        Self {
            has_unknown_path: library_path.is_none() && is_unknown("LD_LIBRARY_PATH"),
            has_unknown_preloads: preload.is_empty() && is_unknown("LD_PRELOAD"),
            library_path: library_path
                .map(OsStr::to_owned)
                .or_else(|| machine.variable("LD_LIBRARY_PATH"))
                .unwrap_or_default(),
            preload: lists
                .iter()
                .flat_map(|list| split(list, b": "))
                .filter(|item| !item.is_empty())
                .map(OsStr::to_owned)
                .collect(),
            bind_now: machine.variable("LD_BIND_NOW").is_some(),
            tunables: machine.variable("GLIBC_TUNABLES").unwrap_or_default().to_string_lossy().into_owned(),
            ..Self::default()
        }
    }

    pub fn library_path_entries(&self) -> impl Iterator<Item = &OsStr> {
        (!self.library_path.is_empty()).then(|| split(&self.library_path, b":;")).into_iter().flatten()
    }

    pub(super) fn tunable(&self, name: &str) -> Option<u64> {
        let value = self.tunables.rsplit(':').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))?;
        value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
    }
}

pub(super) fn split<'a>(list: &'a OsStr, separators: &'a [u8]) -> impl Iterator<Item = &'a OsStr> {
    list.as_bytes().split(|byte| separators.contains(byte)).map(OsStr::from_bytes)
}

pub struct System {
    pub files: Arc<Files>,
    pub store: Arc<Store>,
    pub settings: Settings,
    pub platform: Platform,
    pub libc: Libc,
    /// The loader's own files that exist and cannot be read.
    pub gaps: Vec<Gap>,
    /// Whether `ld.so.cache`, or musl's list of folders, is among the gaps. A library that was asked for by a
    /// name without a slash, and was not found, may then be there after all.
    pub has_unknown_places: bool,
    preload_file: String,
    pub(super) loader_path: PathBuf,
    pub(super) cpu_level: Option<u32>,
    pub(super) hwcaps: Hwcaps,
    pub(super) cache: LdCache,
    /// The folders whose libraries come into the cache at the start.
    pub(super) renewed_folders: Vec<PathBuf>,
    pub(super) cache_answers: Memo<NameId, Option<(PathBuf, Candidate)>>,
    pub(super) folders: Memo<OsString, Arc<Folder>>,
    pub(super) default_folders: OnceLock<Vec<Arc<Folder>>>,
    pub(super) suppliers: SupplierCache,
    candidates: Memo<OsString, Candidate>,
    names: Memo<OsString, NameId>,
    name_count: AtomicU32,
}

impl System {
    /// The system that a program with this loader runs on; without one, the platform's usual loader.
    pub fn new(
        files: &Arc<Files>,
        machine: &Machine,
        store: &Arc<Store>,
        suppliers: &SupplierCache,
        settings: &Settings,
        platform: Platform,
        loader: Option<&Path>,
    ) -> Result<Arc<Self>, String> {
        if !platform.is_simulated() {
            return Err(format!("it is built for {platform}, and only x86_64 and aarch64 are simulated"));
        }
        let [usual, other] = Libc::usual_loaders(platform);
        let loader_path = loader.map_or_else(
            || if !files.is_file(&usual) && files.is_file(&other) { other } else { usual },
            Path::to_owned,
        );
        let file = store
            .open(files, &loader_path)
            .map_err(|rejected| format!("its loader {} {}", loader_path.display(), rejected.defect))?;
        let mut gaps = Vec::new();
        let mut libc = Libc::read(files, &loader_path, &file, &mut gaps);
        let release = settings.supply.as_ref().and_then(|supply| supply.release.as_ref());
        libc.version = release.map(|release| release.glibc.clone()).or(libc.version);
        let is_glibc = libc.flavor == Flavor::Glibc;
        let cache = if is_glibc { LdCache::read(files).or_gap(&mut gaps) } else { LdCache::default() };
        let has_unknown_places = !gaps.is_empty();
        let preload_file = (is_glibc && release.is_none())
            .then(|| files.optional_text("/etc/ld.so.preload".as_ref()).or_gap(&mut gaps));
        let cpu_level = if platform == Platform::X86_64 { machine.cpu_level() } else { None };
        Ok(Arc::new(Self {
            files: files.clone(),
            store: store.clone(),
            settings: settings.clone(),
            platform,
            cpu_level,
            hwcaps: Hwcaps::new(&libc, platform, cpu_level),
            cache,
            renewed_folders: if is_glibc && settings.renews_cache {
                ldconfig::configured_folders(files, &mut gaps)
            } else {
                Vec::new()
            },
            gaps,
            has_unknown_places,
            preload_file: preload_file.flatten().unwrap_or_default(),
            libc,
            loader_path,
            cache_answers: Memo::default(),
            folders: Memo::default(),
            default_folders: OnceLock::new(),
            suppliers: suppliers.clone(),
            candidates: Memo::default(),
            names: Memo::default(),
            name_count: AtomicU32::new(0),
        }))
    }

    /// Whether a library that the target asks for, and that is not found, is taken to be there.
    pub fn assumes(&self, name: &OsStr) -> bool {
        self.settings.supply.as_ref().is_some_and(|supply| supply.assumes(name))
    }

    pub fn withholds(&self, name: &OsStr) -> bool {
        self.settings.supply.as_ref().is_some_and(|supply| supply.withholds(name))
    }

    pub(super) fn is_musl(&self) -> bool {
        self.libc.flavor == Flavor::Musl
    }

    pub(super) fn intern(&self, name: &OsStr) -> NameId {
        self.names.get_or(name, || NameId(self.name_count.fetch_add(1, Ordering::Relaxed)))
    }

    /// What the loader makes of the file at a path.
    pub fn candidate(&self, path: &Path) -> Candidate {
        self.candidates.get_or(path.as_os_str(), || match self.files.resolve(path) {
            Ok((_, Node::File(content))) => match self.store.parse(&content) {
                Ok(file) if file.platform == self.platform => Candidate::Usable(self.image(path, file)),
                Ok(file) => self.foreign(file.platform),
                Err(Rejected { platform: Some(platform), .. }) if platform != self.platform => self.foreign(platform),
                Err(rejected) => Candidate::Unusable(rejected.defect),
            },
            Ok((_, Node::Folder)) => Candidate::Unusable(Defect::Folder),
            Ok((_, Node::Special)) => Candidate::Unusable(Defect::NotElf("a pipe or a device")),
            Err(Errno::LOOP) => Candidate::LinkLoop,
            Err(Errno::ACCESS) if self.files.user().is_some() => Candidate::Unusable(Defect::Denied),
            Err(Errno::ACCESS) => Candidate::Unusable(std::io::Error::from(Errno::ACCESS).into()),
            Err(_) => Candidate::Absent,
        })
    }

    fn foreign(&self, platform: Platform) -> Candidate {
        if platform.is_big_endian && platform.is_64_bit {
            Candidate::Unusable(Defect::Refused("is built for a big-endian machine"))
        } else {
            Candidate::Foreign(platform)
        }
    }

    fn image(&self, path: &Path, file: Arc<ElfFile>) -> Arc<Image> {
        let origin = self.files.working_folder().join(path).parent().unwrap_or(Path::new("/")).to_owned();
        let request = |name: &OsString| {
            let name = self.expand_request(name, &origin);
            (self.intern(&name), name)
        };
        let soname = if self.is_musl() { None } else { file.dynamic.soname.as_deref() };
        let names = [Some(path.as_os_str()), soname];
        let location = self.files.entry_path(path);
        Arc::new(Image {
            path: path.to_owned(),
            is_stand_in: self.settings.supply.as_ref().is_some_and(|supply| supply.stands_in(&location)),
            location,
            names: names.into_iter().flatten().map(|name| self.intern(name)).collect(),
            requests: file.needed().map(request).collect(),
            search_path: OnceLock::new(),
            id: file.content.id,
            origin,
            file,
        })
    }

    /// glibc expands tokens in a requested name only if it has a slash, and musl never does.
    pub(super) fn expand_request(&self, name: &OsStr, origin: &Path) -> OsString {
        if self.is_musl() || !name.as_bytes().contains(&b'/') { name.to_owned() } else { self.expand(name, origin) }
    }

    /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`, with or without braces. Other words stay as they are.
    pub(super) fn expand(&self, entry: &OsStr, origin: &Path) -> OsString {
        let mut parts = entry.as_bytes().split(|&byte| byte == b'$');
        let mut expanded = parts.next().unwrap_or_default().to_vec();
        for part in parts {
            let after = |token: &[u8]| match part.strip_prefix(b"{") {
                Some(braced) => braced.strip_prefix(token)?.strip_prefix(b"}"),
                None => part
                    .strip_prefix(token)
                    .filter(|rest| !rest.first().is_some_and(|&next| next.is_ascii_alphanumeric() || next == b'_')),
            };
            let platform = self.platform.to_string();
            let tokens = [
                ("ORIGIN", origin.as_os_str().as_bytes()),
                ("LIB", self.libc.lib_token.as_bytes()),
                ("PLATFORM", platform.as_bytes()),
            ];
            let (value, rest) = tokens
                .iter()
                .find_map(|(token, value)| Some((*value, after(token.as_bytes())?)))
                .unwrap_or((b"$", part));
            expanded.extend([value, rest].concat());
        }
        OsString::from_vec(expanded)
    }

    /// The items of the variable, and then those of `/etc/ld.so.preload`.
    pub(super) fn preloads(&self) -> Vec<OsString> {
        let lines = self.preload_file.lines().map(|line| line.split('#').next().unwrap_or_default());
        let items = lines.flat_map(|line| line.split([' ', '\t', ':'])).filter(|item| !item.is_empty());
        self.settings.preload.iter().cloned().chain(items.map(OsString::from)).collect()
    }
}
