//! The record of one simulated process.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::lead::{Action, Lead};
use super::limit::Limit;
use crate::elf::Defect;
use crate::files::Gap;
use crate::imports::{Sequence, Site};
use crate::knowledge::{self, Deferred};
use crate::loader::{Failure, Image, LoadError, Mode, ObjectId, Opened, Process, System};
use crate::python::{Kind, Native, NativeId, PackageId};
use crate::text;

#[derive(Clone)]
pub struct Run {
    pub process: Process,
    /// What the user does, in order.
    pub actions: Vec<Action>,
    /// Every attempt, in order, the failed ones too. The first is the start-up.
    pub loads: Vec<Arc<Load>>,
    pub(super) sequence: Arc<Sequence>,
    /// Each statement that has opened a library, with the bare name of that.
    pub(super) opened_by_name: FxHashSet<(u64, String)>,
    /// How many of its loads come from a shorter scenario that this one extends.
    pub inherited: usize,
    pub limits: Vec<Limit>,
    pub gaps: Vec<Gap>,
    pub assumptions: Vec<Assumption>,
    /// The top-level modules that were not found, each with the module that asked for it.
    pub absent: Vec<(String, String)>,
    /// The places that import a module which may be of any package, since its name could not be worked out.
    pub open_imports: Vec<Gap>,
    /// The libraries that were opened by name and taken to be the system's, each with the package that asked.
    pub(super) assumed_libraries: Vec<(String, Option<PackageId>)>,
    /// Whether one of its imports raises on every way through the code, for whatever reason.
    pub has_raised: bool,
    /// Whether its script opens windows.
    pub opens_windows: bool,
    /// The variables that `rules/` says its packages have set.
    pub variables: Vec<(&'static str, PathBuf)>,
}

/// Something that a run takes to be so, although nothing showed it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assumption {
    pub path: PathBuf,
    pub reason: String,
}

#[derive(Clone)]
pub struct Load {
    /// The place of the action that it belongs to; `None` for the interpreter's start-up.
    pub action: Option<usize>,
    pub request: PathBuf,
    pub mode: Mode,
    pub purpose: Purpose,
    /// The file of the environment that it opens, or on whose behalf it is made.
    pub subject: Option<NativeId>,
    /// The package whose code makes it.
    pub importer: Option<PackageId>,
    pub site: Option<Arc<Site>>,
    /// A number for the top-level statement that makes it. One statement often tries several names for a library.
    pub statement: u64,
    /// Whether it is made on every way through the code.
    pub is_sure: bool,
    /// The first action after which the load has surely been made. An earlier one may make it already.
    pub sure_from: Option<usize>,
    /// Whether it is made by a function that nothing was seen to call.
    pub is_on_use: bool,
    /// What became of its exception, if it raised one in code that was followed.
    pub fate: Option<Fate>,
    /// The first action that its exception has ended, or if there is none, the first that it may have.
    pub ends: Option<usize>,
    /// The name that `find_library` was asked for, if this is a search that found nothing.
    pub searched: Option<Arc<str>>,
    /// Whether it follows a recipe that was examined only for older releases.
    pub is_guess: bool,
    pub outcome: Result<Opened, Box<Failure>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Swallowed,
    MayEndImport,
    EndsImport,
}

#[derive(Clone, Copy)]
pub enum Purpose {
    StartUp,
    /// A root that is opened to see whether it loads. No code was seen to open it here.
    Root,
    /// An `import` of an extension module.
    Import,
    /// A `dlopen` from Python, or a search for a library that found nothing.
    Library,
    /// One of the files that an unresolved load may stand for.
    Unresolved,
    /// A load that `rules/` says the package makes.
    Recipe,
    /// A library that the same says the package loads first, if it can.
    Preload,
    /// A library that is assumed to have been loaded first.
    Assumed,
    /// A library that a loaded object opens by name on first use.
    Deferred(&'static Deferred, ObjectId),
    /// A library that a program may open.
    PlugIn,
    /// A library that a running process has.
    Running,
    /// A file whose load has failed in a crash log.
    Logged,
}

impl PartialEq for Purpose {
    fn eq(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

impl Load {
    pub(super) fn new(request: PathBuf, purpose: Purpose, outcome: Result<Opened, Box<Failure>>) -> Self {
        Self {
            action: None,
            request,
            mode: Mode::default(),
            purpose,
            subject: None,
            importer: None,
            site: None,
            statement: 0,
            is_sure: false,
            sure_from: None,
            is_on_use: false,
            fate: None,
            ends: None,
            searched: None,
            is_guess: false,
            outcome,
        }
    }

    /// The object that makes a deferred load.
    pub fn opener(&self) -> Option<ObjectId> {
        if let Purpose::Deferred(_, opener) = self.purpose { Some(opener) } else { None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.outcome.as_ref().err().map(AsRef::as_ref)
    }

    /// Whether it asks for a name that a library for Linux may have.
    pub fn names_linux_library(&self) -> bool {
        knowledge::python().is_linux_library(&text::file_name(&self.request))
    }

    /// Whether the Python code of a package opens it by name.
    pub fn is_by_name_from(&self, package: PackageId) -> bool {
        self.purpose == Purpose::Library && self.importer == Some(package)
    }

    pub fn is_swallowed(&self) -> bool {
        self.fate == Some(Fate::Swallowed)
    }

    /// Whether the requested file itself was not found. Code that tries `X11` meets the folder /usr/lib/X11, which is
    /// no damaged library.
    pub fn is_absent(&self) -> bool {
        let is_folder = |failure: &Failure| {
            matches!(failure.errors[..], [LoadError::Unloadable { requester: None, defect: Defect::Folder, .. }])
        };
        let is_odd_name = || self.purpose == Purpose::Library && !self.names_linux_library();
        self.failure().is_some_and(|failure| is_absent(failure) || (is_folder(failure) && is_odd_name()))
    }

    /// Whether it imports a file as an extension, so that the file's init function runs.
    pub fn starts(&self, native: &Native) -> bool {
        native.kind == Kind::Extension && self.is_direct() && self.purpose != Purpose::Library
    }

    /// Whether it opens its subject itself.
    pub fn is_direct(&self) -> bool {
        !matches!(self.purpose, Purpose::Preload | Purpose::Assumed | Purpose::Deferred(..))
    }
}

pub(super) fn is_absent(failure: &Failure) -> bool {
    matches!(failure.errors[..], [LoadError::MissingLibrary { requester: None, .. }])
}

impl Run {
    pub(super) fn start(system: &Arc<System>, program: Option<&Path>) -> Self {
        let (process, outcome) = match Process::start(system, program) {
            Ok(process) => {
                let added = 0..process.start_up_count;
                (process, Ok(Opened { root: ObjectId::PROGRAM, added }))
            }
            Err(failure) => (failure.process.clone(), Err(failure)),
        };
        let load = Load::new(program.map(Path::to_owned).unwrap_or_default(), Purpose::StartUp, outcome);
        Self {
            process,
            actions: Vec::new(),
            loads: vec![Arc::new(Load { is_sure: true, ..load })],
            sequence: Arc::default(),
            opened_by_name: FxHashSet::default(),
            inherited: 0,
            limits: Vec::new(),
            gaps: system.gaps.clone(),
            assumptions: Vec::new(),
            absent: Vec::new(),
            open_imports: Vec::new(),
            assumed_libraries: Vec::new(),
            has_raised: false,
            opens_windows: false,
            variables: Vec::new(),
        }
    }

    pub fn has_started(&self) -> bool {
        self.process.start_up_count > 0
    }

    /// The program of the target that it has started. The interpreter is none, nor is a host that embeds it.
    pub fn program(&self) -> Option<NativeId> {
        self.loads[0].subject
    }

    /// The index of the load that mapped an object.
    pub fn load_of(&self, object: ObjectId) -> Option<usize> {
        self.loads
            .iter()
            .position(|load| load.outcome.as_ref().is_ok_and(|opened| opened.added.contains(&object.position())))
    }

    /// Whether a load that is sure to be made brings an object, even if another has mapped it first.
    pub fn surely_loads(&self, object: ObjectId) -> bool {
        let brings = |load: &Arc<Load>| {
            load.is_sure
                && load.opener().is_none()
                && load.outcome.as_ref().is_ok_and(|opened| self.process.closure(opened.root).contains(&object))
        };
        self.load_of(object).is_some_and(|first| self.loads[first].is_sure || self.loads[first..].iter().any(brings))
    }

    /// Whether an object that is there before a load is there on every way to that load.
    pub fn surely_has(&self, object: ObjectId, before: usize) -> bool {
        let unsure = self.sequence.unsure_before(before);
        let brings = |(index, load): (usize, &Arc<Load>)| {
            !unsure.contains(&index)
                && load.purpose != Purpose::Unresolved
                && load.outcome.as_ref().is_ok_and(|opened| {
                    opened.added.contains(&object.position()) || self.process.closure(opened.root).contains(&object)
                })
        };
        self.loads[..before].iter().enumerate().any(brings)
    }

    /// The record from which a finding is told. Say that `import a` may make this load, and a later `import b` surely does. A
    /// reproducer then needs `import b`, so the copy that is given puts the load down to that.
    pub fn up_to_sure(&self, index: usize) -> Cow<'_, Self> {
        let Load { action, sure_from: last, .. } = *self.loads[index];
        let mut run = Cow::Borrowed(self);
        if last > action {
            for load in &mut run.to_mut().loads {
                if load.action < load.sure_from && load.sure_from <= last {
                    Arc::make_mut(load).action = load.sure_from;
                }
            }
        }
        run
    }

    /// What the user did to bring a load about.
    pub fn lead(&self, load: Option<usize>) -> Lead {
        let load = &self.loads[load.unwrap_or(0)];
        let action = load.action.filter(|_| load.purpose != Purpose::StartUp).and_then(|place| self.actions.get(place));
        let Some(action) = action else {
            let has_program = !self.process.system.settings.assume_python;
            let program = has_program.then(|| text::file_name(&self.loads[0].request).into_owned());
            return Lead { action: Action::Start(program), is_assumed: false };
        };
        Lead { action: action.clone(), is_assumed: matches!(load.purpose, Purpose::Assumed | Purpose::Unresolved) }
    }

    /// Whether the user imports a top-level package, or a module of it.
    pub fn imports(&self, top: &str) -> bool {
        self.actions.iter().filter_map(Action::module).any(|module| text::stem(module) == top)
    }

    pub fn has_loaded(&self, root: NativeId) -> bool {
        self.own_load(root).is_some_and(|index| self.loads[index].outcome.is_ok())
    }

    /// The index of the last load of a root itself.
    pub fn own_load(&self, root: NativeId) -> Option<usize> {
        self.loads.iter().rposition(|load| load.subject == Some(root) && load.is_direct())
    }

    /// Whether a failed load surely ends one of its imports.
    pub fn has_failed(&self) -> bool {
        self.loads.iter().any(|load| load.fate == Some(Fate::EndsImport))
    }

    /// The objects that came after start-up.
    pub fn added(&self) -> impl Iterator<Item = ObjectId> + use<> {
        self.process.ids().skip(self.process.start_up_count)
    }

    pub fn added_images(&self) -> impl Iterator<Item = &Image> {
        self.added().map(|object| &*self.process[object].image)
    }

    /// The objects that came after start-up and are in the global scope.
    pub fn made_global(&self) -> impl Iterator<Item = &Image> {
        let added =
            self.process.global_scope().iter().filter(|object| object.position() >= self.process.start_up_count);
        added.map(|&object| &*self.process[object].image)
    }
}
