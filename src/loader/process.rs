//! The state of a process, and the first phase of a load: mapping its objects.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::ops::Index;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::image::{Folder, NameId};
use super::loaded::Object;
use super::{Candidate, Failure, Found, Image, LoadError, Mode, ObjectId, Opened, System};
use crate::elf::Defect;
use crate::knowledge;

/// The names that musl's loader answers to itself.
const MUSL_RESERVED: [&str; 8] =
    ["libc.", "libpthread.", "librt.", "libm.", "libdl.", "libutil.", "libxnet.", "ld-musl-"];

#[derive(Clone)]
pub struct Process {
    pub system: Arc<System>,
    pub(super) objects: Vec<Arc<Object>>,
    /// The paths, SONAMEs and aliases of the objects. The first entry of a name counts.
    names: Vec<(NameId, ObjectId)>,
    pub(super) global: Vec<ObjectId>,
    pub(super) relocation_order: Vec<ObjectId>,
    pub(super) library_path: Arc<[Arc<Folder>]>,
    pub(super) tls: StaticTls,
    /// How many objects start-up mapped; 0 while it is under way.
    pub start_up_count: usize,
    /// The objects that were found in a subfolder for a kind of CPU that this one is not known to be.
    pub needing_cpu: Vec<ObjectId>,
    loader: ObjectId,
}

/// What is left of the static TLS surplus.
#[derive(Clone, Default)]
pub(super) struct StaticTls {
    pub room: u64,
    pub optional_room: u64,
    pub alignment: u64,
    /// The objects that took from the surplus.
    pub tenants: Vec<ObjectId>,
}

impl Index<ObjectId> for Process {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.objects[id.position()]
    }
}

impl Process {
    /// Starts a program. Without one, the process holds only libc, for libraries to be opened in.
    pub fn start(system: &Arc<System>, program: Option<&Path>) -> Result<Self, Box<Failure>> {
        let mut process = Self {
            system: system.clone(),
            objects: Vec::new(),
            names: Vec::new(),
            global: Vec::new(),
            relocation_order: Vec::new(),
            library_path: Arc::new([]),
            tls: StaticTls::default(),
            start_up_count: 0,
            needing_cpu: Vec::new(),
            loader: ObjectId::PROGRAM,
        };
        match process.start_up(program) {
            Ok(()) => Ok(process),
            Err(errors) => Err(Box::new(Failure { process, first_added: 0, errors })),
        }
    }

    /// Opens a library as `caller` would. A failure leaves the process as it was.
    pub fn dlopen(&mut self, request: &OsStr, mode: Mode, caller: ObjectId) -> Result<Opened, Box<Failure>> {
        let mut next = self.clone();
        let first_added = self.objects.len();
        match next.open(request, mode, caller) {
            Ok(root) => {
                *self = next;
                Ok(Opened { root, added: first_added..self.objects.len() })
            }
            Err(errors) => Err(Box::new(Failure { process: next, first_added, errors })),
        }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ObjectId> + ExactSizeIterator + Clone + use<> {
        (0..self.objects.len()).map(ObjectId::at)
    }

    pub fn global_scope(&self) -> &[ObjectId] {
        &self.global
    }

    /// The loaded object that a request for this name would get.
    pub fn named(&self, name: impl AsRef<OsStr>) -> Option<ObjectId> {
        self.answering_to(self.system.intern(name.as_ref()))
    }

    /// An object's dependencies: the name asked for, and what it resolved to.
    pub fn dependencies(&self, object: ObjectId) -> impl Iterator<Item = (&OsString, ObjectId)> {
        let requests = self[object].image.requests.iter().zip(&self[object].needs);
        requests.filter_map(|((_, name), target)| Some((name, (*target)?)))
    }

    /// An object and all that it depends on, breadth first.
    pub fn closure(&self, root: ObjectId) -> Vec<ObjectId> {
        let mut list = vec![root];
        let mut seen = vec![false; self.objects.len()];
        seen[root.position()] = true;
        let mut next = 0;
        while let Some(&object) = list.get(next) {
            list.extend(
                self[object].needs.iter().flatten().filter(|need| !std::mem::replace(&mut seen[need.position()], true)),
            );
            next += 1;
        }
        list
    }

    pub(super) fn object_mut(&mut self, id: ObjectId) -> &mut Object {
        Arc::make_mut(&mut self.objects[id.position()])
    }

    fn answering_to(&self, name: NameId) -> Option<ObjectId> {
        self.names.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    fn start_up(&mut self, program: Option<&Path>) -> Result<(), Vec<LoadError>> {
        let system = self.system.clone();
        // The program's `$ORIGIN` is that of its real file.
        let real = program.map(|path| system.files.real_path(path).unwrap_or_else(|| path.to_owned()));
        for path in real.iter().chain([&system.loader_path]) {
            match system.candidate(path) {
                Candidate::Usable(image) => self.loader = self.add(image, None, Found::AtStart),
                Candidate::Unusable(defect) => {
                    return Err(vec![LoadError::Unloadable { requester: None, path: path.clone(), defect }]);
                }
                _ => {
                    return Err(vec![LoadError::MissingLibrary {
                        requester: None,
                        name: path.into(),
                        foreign: Vec::new(),
                    }]);
                }
            }
        }
        self.library_path = system.library_path(&self[ObjectId::PROGRAM].image);
        let mut roots = vec![ObjectId::PROGRAM];
        for request in system.preloads().into_iter().chain(program.is_none().then(|| "libc.so.6".into())) {
            let request = system.expand_request(&request, &self[ObjectId::PROGRAM].image.origin);
            // A preload that cannot be loaded only earns a warning.
            let object = self.map(system.intern(&request), &request, ObjectId::PROGRAM, Some(ObjectId::PROGRAM));
            roots.extend(object.ok().filter(|object| !roots.contains(object)));
        }
        self.global = self.map_closure(roots, 0)?;
        if system.is_musl() && !self.global.contains(&self.loader) {
            self.global.push(self.loader);
        }
        self.link(ObjectId::PROGRAM, &self.global.clone(), 0, Mode { lazy: !system.is_musl(), ..Mode::default() })?;
        self.start_up_count = self.objects.len();
        Ok(())
    }

    fn open(&mut self, request: &OsStr, mode: Mode, caller: ObjectId) -> Result<ObjectId, Vec<LoadError>> {
        let first_added = self.objects.len();
        let searcher = if self.system.is_musl() { ObjectId::PROGRAM } else { caller };
        let request = self.system.expand_request(request, &self[caller].image.origin);
        let root = self.map(self.system.intern(&request), &request, searcher, None).map_err(|error| vec![error])?;
        if root.position() >= first_added {
            self.object_mut(root).opener = Some(caller);
        } else if !mode.global {
            return Ok(root);
        }
        let closure = self.map_closure(vec![root], first_added)?;
        self.link(root, &closure, first_added, mode)?;
        if mode.global {
            let promoted: Vec<ObjectId> = closure.into_iter().filter(|object| !self.global.contains(object)).collect();
            self.global.extend(promoted);
        }
        Ok(root)
    }

    /// Maps all that `roots` depend on, and gives their search order.
    fn map_closure(&mut self, roots: Vec<ObjectId>, first_added: usize) -> Result<Vec<ObjectId>, Vec<LoadError>> {
        let mut seen: rustc_hash::FxHashSet<ObjectId> = roots.iter().copied().collect();
        let mut queue = VecDeque::from(roots.clone());
        let mut order = roots;
        let mut errors = Vec::new();
        while let Some(object) = queue.pop_front() {
            if object.position() >= first_added {
                self.map_dependencies(object, &mut errors);
            }
            for (dependency, target) in self[object].image.file.dynamic.dependencies.iter().zip(&self[object].needs) {
                let Some(target) = *target else { continue };
                let is_new = seen.insert(target);
                if dependency.is_filter && !self.system.is_musl() {
                    let position = |wanted| order.iter().position(|&listed| listed == wanted);
                    let own = position(object).unwrap_or(0);
                    let listed = position(target);
                    if listed.is_none_or(|listed| listed > own) {
                        order.retain(|&listed| listed != target);
                        order.insert(own, target);
                    }
                    if is_new {
                        queue.push_front(target);
                    }
                } else if is_new {
                    order.push(target);
                    queue.push_back(target);
                }
            }
        }
        if errors.is_empty() { Ok(order) } else { Err(errors) }
    }

    fn map_dependencies(&mut self, object: ObjectId, errors: &mut Vec<LoadError>) {
        let image = self[object].image.clone();
        let mut needs = Vec::with_capacity(image.requests.len());
        for ((id, name), dependency) in image.requests.iter().zip(&image.file.dynamic.dependencies) {
            let target = self.map(*id, name, object, Some(object));
            needs.push(target.as_ref().ok().copied());
            match target {
                Err(LoadError::MissingLibrary { .. })
                    if self.system.settings.assume_driver && knowledge::cuda().driver.provides_library(name) =>
                {
                    self.object_mut(object).assumes_driver = true;
                }
                Err(_) if image.is_stand_in => {}
                Err(LoadError::MissingLibrary { .. }) if self.system.assumes(name) => {
                    self.object_mut(object).assumes_library = true;
                }
                Err(error) if !dependency.is_optional => errors.push(error),
                _ => {}
            }
        }
        self.object_mut(object).needs = needs;
    }

    /// Gives the object for one request, mapping it unless it is loaded.
    fn map(
        &mut self,
        id: NameId,
        name: &OsStr,
        searcher: ObjectId,
        parent: Option<ObjectId>,
    ) -> Result<ObjectId, LoadError> {
        let is_musl = self.system.is_musl();
        if is_musl && MUSL_RESERVED.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes())) {
            return Ok(self.loader);
        }
        let is_withheld = parent.is_none_or(|parent| !self[parent].image.is_stand_in) && self.system.withholds(name);
        if let Some(object) = self.answering_to(id).filter(|&object| !(is_withheld && self[object].image.is_stand_in)) {
            return Ok(object);
        }
        let mut foreign = Vec::new();
        let mut denied = None;
        let answer = self.search(searcher, id, name, |found, path, candidate| match candidate {
            Candidate::Usable(image) if is_withheld && image.is_stand_in => None,
            Candidate::Usable(image) => Some(Ok((image, found))),
            // A file that may not be read is passed over, and is the error only if no other is found.
            Candidate::Unusable(defect) if self.system.is_denied(&defect) => {
                denied.get_or_insert(Err((path(), defect)));
                None
            }
            Candidate::Unusable(defect) => Some(Err((path(), defect))),
            Candidate::Foreign(platform) if is_musl => Some(Err((path(), Defect::OtherPlatform(platform)))),
            Candidate::Foreign(platform) => {
                foreign.push((path(), platform));
                None
            }
            Candidate::Absent | Candidate::LinkLoop => None,
        });
        let unloadable = |path: &Path, defect| LoadError::Unloadable {
            requester: parent,
            path: self.system.files.entry_path(path),
            defect,
        };
        let (image, found) = match answer.or(denied) {
            Some(Ok(answer)) => answer,
            Some(Err((path, defect))) => return Err(unloadable(&path, defect)),
            None => return Err(LoadError::MissingLibrary { requester: parent, name: name.to_owned(), foreign }),
        };
        let same_file = self.ids().skip(1).find(|&object| self[object].image.id() == image.id());
        let object = match same_file {
            Some(object) => object,
            None => {
                self.refusal(&image).map_or(Ok(()), |defect| Err(unloadable(&image.path, defect)))?;
                if found != Found::ByPath && self.system.hwcaps.is_in_doubt(&image.path) {
                    self.needing_cpu.push(ObjectId::at(self.objects.len()));
                }
                self.add(image, parent, found)
            }
        };
        self.names.push((id, object));
        Ok(object)
    }

    fn refusal(&self, image: &Image) -> Option<Defect> {
        let file = &image.file;
        if self.system.is_musl() {
            file.symbols().err().cloned()
        } else if file.is_program {
            Some(Defect::Refused("is an executable, which cannot be loaded as a library"))
        } else if file.dynamic.forbids_dlopen && self.start_up_count > 0 {
            Some(Defect::Refused("was linked with -z nodlopen"))
        } else if self.system.libc.is_glibc_from(33)
            && self.system.cpu_level.is_some_and(|level| level < file.cpu_level)
        {
            Some(Defect::Refused("needs a newer x86-64 level than this CPU has"))
        } else {
            file.symbols().err().cloned()
        }
    }

    fn add(&mut self, image: Arc<Image>, parent: Option<ObjectId>, found: Found) -> ObjectId {
        let id = ObjectId::at(self.objects.len());
        self.names.extend(image.names.iter().map(|&name| (name, id)));
        let needs = Vec::new();
        self.objects.push(Arc::new(Object {
            image,
            parent,
            opener: None,
            found,
            needs,
            assumes_driver: false,
            assumes_library: false,
            scope: None,
            looks_in_itself_first: false,
            lazy_calls: Vec::new(),
        }));
        id
    }
}
