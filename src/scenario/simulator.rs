//! What all scenarios of one environment share.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use elsa::sync::FrozenVec;

use super::mentions::Modules;
use super::plug_in::PlugIn;
use super::run::{Assumption, Load, Purpose, Run};
use super::running;
use super::steps::Step;
use super::traits::Traits;
use crate::capi::{self, Survey};
use crate::cuda::{self, Inventory};
use crate::elf::{DlopenCall, ElfFile, Platform};
use crate::files::FileId;
use crate::imports::{Script, Sources};
use crate::loader::{Flavor, Image, Mode, ObjectId, Process, Settings, SupplierCache, System};
use crate::memo::Memo;
use crate::python::{Environment, Focus, Interpreter, Kind, Native, NativeId, PackageId, embedding};
use crate::sharing::Sharing;
use crate::text;

/// A process that has just started, or why none can be simulated.
pub(super) type Start = Result<Arc<Run>, String>;

/// Facts about the files of one environment. They outlast a simulator, since trying a fix takes a new one.
#[derive(Default)]
pub struct FileFacts {
    pub sources: Arc<Sources>,
    cuda: cuda::Known,
    capi: capi::Known,
    suppliers: SupplierCache,
    sharing: Sharing,
    traits: Memo<FileId, Traits>,
    answers: Memo<(&'static str, FileId), bool>,
    /// The extensions that an extension names among its strings.
    pub(super) module_names: Memo<FileId, Arc<[String]>>,
    pub(super) dlopen_calls: Memo<FileId, Arc<[DlopenCall]>>,
    /// The libraries of the tree whose names a file holds.
    pub(super) named_libraries: Memo<FileId, Arc<[NativeId]>>,
    pub(super) modules: Memo<PackageId, Arc<Modules>>,
    pub(super) likeliest_imports: Memo<String, Option<String>>,
    /// An interpreter borrows from the script that it runs, so each is kept here.
    pub(super) scripts: FrozenVec<Arc<Script>>,
}

/// The runs of the scenarios so far. They hold for any simulator of the same environment and settings.
#[derive(Clone, Default)]
pub struct Remembered(pub(super) Arc<Memo<Vec<Step>, Start>>);

pub struct Simulator<'a> {
    pub environment: &'a Environment,
    pub cuda: Inventory<'a>,
    pub capi: Survey<'a>,
    pub(super) facts: &'a FileFacts,
    pub remembered: Remembered,
    /// For a package, the modules whose import may end at an extension that cannot load.
    pub(super) failing_ways: Memo<PackageId, Arc<[String]>>,
    pub(super) built_in: OnceLock<Option<Vec<String>>>,
    /// The plug-ins of the target. This is a `Memo` with one key, and not a `OnceLock`, because finding them uses the thread pool,
    /// and a thread that blocks on the lock could deadlock that.
    pub(super) plug_ins: Memo<(), Arc<[PlugIn]>>,
    settings: Settings,
    interpreter: Option<Start>,
    bare: OnceLock<Start>,
}

impl<'a> Simulator<'a> {
    pub fn new(environment: &'a Environment, settings: &Settings, facts: &'a FileFacts) -> Self {
        let mut simulator = Self {
            environment,
            cuda: Inventory::new(environment, &facts.cuda),
            capi: Survey::new(environment, &facts.capi),
            facts,
            remembered: Remembered::default(),
            failing_ways: Memo::default(),
            built_in: OnceLock::new(),
            plug_ins: Memo::default(),
            settings: Settings { assume_driver: true, ..settings.clone() },
            interpreter: None,
            bare: OnceLock::new(),
        };
        simulator.interpreter = environment.interpreter.as_ref().map(|python| match &environment.host {
            Some(host) => simulator.start_embedded(host, python),
            None => simulator.start_program(&python.program),
        });
        simulator
    }

    /// The process of a program that embeds the interpreter. One that starts without Python is taken to open
    /// libpython as the manual says to, with `RTLD_GLOBAL`.
    fn start_embedded(&self, host: &Path, python: &Interpreter) -> Start {
        let started = self.start_program(host)?;
        let process = &started.process;
        if !started.has_started() || process.ids().any(|id| embedding::holds_interpreter(&process[id].image.file)) {
            return Ok(started);
        }
        let name = text::file_name(host);
        let library = python.shared_library(&self.environment.files);
        let library = library.ok_or_else(|| format!("{name} does not embed Python, and this one has no libpython"))?;
        let mut run = Run::clone(&started);
        let mode = Mode { global: true, ..Mode::default() };
        let outcome = run.process.dlopen(library.as_os_str(), mode, ObjectId::PROGRAM);
        let reason = format!("{name} is taken to open it with RTLD_GLOBAL, since it starts without Python");
        run.assumptions.push(Assumption { path: library.clone(), reason });
        run.loads.push(Arc::new(Load { mode, is_sure: true, ..Load::new(library, Purpose::Assumed, outcome) }));
        Ok(Arc::new(run))
    }

    /// The interpreter before any import.
    pub fn interpreter(&self) -> Option<&Start> {
        self.interpreter.as_ref()
    }

    pub fn traits(&self, image: &Image) -> Traits {
        self.facts.traits.get_or(&image.id(), || Traits::of(image, self.sharing()))
    }

    pub fn modules_of(&self, package: PackageId) -> Arc<Modules> {
        self.facts.modules.get_or(&package, || Arc::new(Modules::list(self.environment, package, &self.facts.sources)))
    }

    pub fn sharing(&self) -> &Sharing {
        &self.facts.sharing
    }

    /// The objects of a process that have a trait, in mapping order.
    pub fn having(&self, process: &Process, wanted: impl Fn(Traits) -> bool) -> Vec<ObjectId> {
        process.ids().filter(|&object| wanted(self.traits(&process[object].image))).collect()
    }

    /// Answers a costly question about a file once, however many scenarios load it.
    pub fn ask_once(&self, question: &'static str, image: &Image, answer: impl FnOnce(&ElfFile) -> bool) -> bool {
        self.facts.answers.get_or(&(question, image.id()), || answer(&image.file))
    }

    /// Whether a CUDA runtime is linked into a file.
    pub fn holds_cuda_runtime(&self, image: &Image) -> bool {
        self.traits(image).may_hold_cuda_runtime && self.cuda.has_runtime_marker(image)
    }

    /// Whether a file is screened. A library for another machine, beside one for this, is not.
    pub fn is_root(&self, native: &Native) -> bool {
        let environment = self.environment;
        let platform = |native: &Native| native.file.as_ref().ok().map(|file| file.platform);
        let own = environment.interpreter.as_ref().map(|python| python.platform);
        let is_foreign = own.is_some() && platform(native).is_some_and(|platform| Some(platform) != own);
        match native.kind {
            Kind::Bundled => false,
            Kind::Library if is_foreign => {
                !environment.package(native.package).natives.iter().any(|&id| platform(environment.native(id)) == own)
            }
            _ => true,
        }
    }

    /// Whether a root is loaded into the interpreter. A wheel or a build for another interpreter is not:
    /// it is checked as far as its own files allow.
    pub fn is_for_interpreter(&self, native: &Native) -> bool {
        let package = self.environment.package(native.package);
        let is_foreign_wheel =
            package.has_wrong_tags && matches!(self.environment.focus, Focus::Wheels) && package.is_from_wheel;
        let is_foreign_build = package.is_own && !package.is_installed && native.kind == Kind::Invisible;
        self.interpreter.is_some() && native.kind != Kind::Program && !is_foreign_wheel && !is_foreign_build
    }

    pub(super) fn start_of_interpreter(&self) -> Result<&Arc<Run>, String> {
        self.interpreter.as_ref().ok_or("there is no interpreter")?.as_ref().map_err(Clone::clone)
    }

    /// The process that a run began with, unless that was a program's.
    pub(super) fn start_of(&self, run: &Run) -> Result<&Arc<Run>, String> {
        let mut starts = self.interpreter.iter().chain(self.bare.get()).flatten();
        let start = starts.find(|start| start.loads[0].request == run.loads[0].request);
        start.ok_or_else(|| "it is a program of its own".to_owned())
    }

    /// The process into which a root is loaded.
    pub(super) fn start_for(&self, native: &Native) -> Result<&Arc<Run>, String> {
        if let Some(start) = self.interpreter.as_ref()
            && self.is_for_interpreter(native)
        {
            return start.as_ref().map_err(Clone::clone);
        }
        let start = self.bare.get_or_init(|| self.start_bare()).as_ref().map_err(Clone::clone)?;
        let system = &start.process.system;
        let Ok(file) = &native.file else { return Ok(start) };
        let needs_musl =
            file.needed().any(|name| name.as_encoded_bytes().starts_with(b"libc.musl") || name == "libc.so");
        match system.libc.flavor {
            _ if file.platform != system.platform => {
                Err(format!("it is built for {}, and this system is {}", file.platform, system.platform))
            }
            Flavor::Glibc if needs_musl => Err("it is built for musl, and this system has glibc".to_owned()),
            Flavor::Musl if file.versions.needs_glibc() => {
                Err("it is built for glibc, and this system has musl".to_owned())
            }
            _ => Ok(start),
        }
    }

    /// The interpreter's process after its start, or else one with nothing but libc.
    pub fn any_start(&self) -> Option<&Arc<Run>> {
        self.interpreter.as_ref().unwrap_or_else(|| self.bare.get_or_init(|| self.start_bare())).as_ref().ok()
    }

    /// A process with nothing but libc, for libraries whose program is unknown.
    fn start_bare(&self) -> Start {
        let Environment { files, machine, store, .. } = self.environment;
        let settings = Settings { assume_python: true, ..self.settings.clone() };
        let [usual, other] = [Platform::X86_64, Platform::AARCH64]
            .map(|platform| System::new(files, machine, store, &self.facts.suppliers, &settings, platform, None));
        let (first, second) = if cfg!(target_arch = "aarch64") { (other, usual) } else { (usual, other) };
        let system = first.or_else(|reason| second.map_err(|_| reason))?;
        Ok(Arc::new(Run::start(&system, None)))
    }

    pub(super) fn start_program(&self, program: &Path) -> Start {
        let Environment { files, machine, store, .. } = self.environment;
        let file = store.open(files, program).map_err(|rejected| format!("it {}", rejected.defect))?;
        let loader = file.interpreter.as_deref().ok_or("it is statically linked, and loads nothing")?;
        let system =
            System::new(files, machine, store, &self.facts.suppliers, &self.settings, file.platform, Some(loader))?;
        let mut run = Run::start(&system, Some(program));
        if let Some(running) = &self.environment.running
            && run.has_started()
            && files.real_path(program).as_ref() == Some(&running.program)
        {
            running::restore(&mut run, files, &running.libraries);
        }
        Ok(Arc::new(run))
    }
}
