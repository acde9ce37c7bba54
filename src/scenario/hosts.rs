//! Finds which program of a tree may open which library, and opens each there.
//!
//! A plug-in cannot be judged alone. It may take symbols from its program, and it gets that program's copy of any library
//! that both need. No file says which plug-ins a program opens, so this goes by [`Sign`]s.
//!
//! Take a tree with `bin/serve`, `bin/admin` and `plugins/libresize.so`. If `serve` has the string `libresize.so`, the
//! plug-in is judged in `serve`, whatever comes of that. If neither has, each program with a weaker sign is tried. One
//! in which the plug-in works is taken as its host. If there is none, the host is the one with the strongest sign.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::openings::NameSearch;
use super::plug_in::{PlugIn, Sign};
use super::run::{Purpose, Run};
use super::simulator::Simulator;
use super::steps::{Scenario, Step, Why};
use crate::loader::{LoadError, ObjectId, Process};
use crate::python::{Kind, NativeId, embedding};
use crate::{knowledge, text};

/// A program that starts, and its process.
struct Program {
    id: NativeId,
    run: Arc<Run>,
}

/// What a library does not find when it is loaded by itself.
#[derive(Default)]
struct Lacks {
    libraries: Vec<OsString>,
    symbols: Vec<String>,
}

struct HostSearch<'s> {
    simulator: &'s Simulator<'s>,
    programs: Vec<Program>,
    /// The libraries of the tree that nothing needs.
    libraries: Vec<NativeId>,
    names: NameSearch,
}

impl Simulator<'_> {
    /// Each plug-in in each of its hosts. A target with Python has none.
    pub fn plug_ins(&self) -> Arc<[PlugIn]> {
        if self.environment.interpreter.is_some() {
            return Arc::default();
        }
        self.plug_ins.get_or(&(), || HostSearch::new(self).all().into())
    }

    /// The plug-in that a load of a program's run opens.
    pub fn plug_in_at(&self, run: &Run, load: usize) -> Option<PlugIn> {
        let request = &run.loads.get(load)?.request;
        let is_it = |plug_in: &&PlugIn| plug_in.load().is_some_and(|own| own.request == *request);
        self.plug_ins().iter().filter(|plug_in| Some(plug_in.host) == run.program()).find(is_it).cloned()
    }

    /// The programs of the target, each once however many names it has.
    pub fn programs(&self) -> Vec<NativeId> {
        let mut seen = FxHashSet::default();
        let programs = self.environment.natives().filter(|(_, native)| native.kind == Kind::Program);
        let distinct =
            programs.filter(|(_, native)| native.file.as_ref().is_ok_and(|file| seen.insert(file.content.id)));
        distinct.map(|(id, _)| id).collect()
    }

    /// Whether a library belongs to a development kit that is there whole, and so is there to be linked.
    pub fn is_for_linking(&self, library: NativeId) -> bool {
        let native = self.environment.native(library);
        let sdk = knowledge::programs().sdk_of(&native.name());
        sdk.is_some_and(|sdk| self.environment.files.is_file(&native.location.with_file_name(&sdk.package)))
    }
}

impl<'s> HostSearch<'s> {
    fn new(simulator: &'s Simulator<'s>) -> Self {
        let environment = simulator.environment;
        let ids = match &environment.host {
            Some(host) => Vec::from_iter(environment.native_at(host)),
            None => simulator.programs(),
        };
        let start = |id: NativeId| {
            let run = simulator.screen(&simulator.screen_of(id)).ok()?;
            run.has_started().then_some(Program { id, run })
        };
        let programs: Vec<Program> = ids.into_par_iter().filter_map(start).collect();
        let libraries = environment.natives().filter(|(_, native)| native.kind == Kind::Library && native.is_in_focus);
        let libraries: Vec<NativeId> = libraries.map(|(id, _)| id).collect();
        Self { simulator, programs, names: NameSearch::new(simulator, &libraries), libraries }
    }

    fn all(&self) -> Vec<PlugIn> {
        let mut all: Vec<PlugIn> = self.programs.par_iter().flat_map_iter(|program| self.named_by(program)).collect();
        let is_placed = |library: NativeId| all.iter().any(|plug_in| plug_in.root() == Some(library));
        let rest: Vec<NativeId> = self.libraries.iter().copied().filter(|&library| !is_placed(library)).collect();
        let program_count = self.simulator.programs().len();
        all.par_extend(rest.into_par_iter().filter_map(|library| self.in_likeliest_host(library, program_count)));
        all
    }

    /// The plug-ins whose names a program has in its code or its strings, whether or not they are there.
    fn named_by(&self, program: &Program) -> Vec<PlugIn> {
        let HostSearch { simulator, .. } = self;
        let environment = simulator.environment;
        if !environment.native(program.id).is_in_focus {
            return Vec::new();
        }
        let image = &program.run.process[ObjectId::PROGRAM].image;
        let calls = simulator.dlopen_calls(image);
        let called = text::distinct(calls.iter().filter_map(|call| call.name.as_ref()).map(PathBuf::from));
        let mut plug_ins: Vec<PlugIn> = called.iter().filter_map(|name| self.called(program, name)).collect();
        let is_called = |name: &str| called.iter().any(|path| text::file_name(path) == name);
        for &library in self.names.named_by(simulator, image).iter() {
            let native = environment.native(library);
            let is_opened = plug_ins.iter().any(|plug_in| plug_in.root() == Some(library)) || is_called(&native.name());
            let Ok(alone) = simulator.screen(&simulator.screen_of(library)) else { continue };
            if !is_opened && can_host(program, &alone, needs_python(&alone, library)) {
                plug_ins.extend(self.open(program, ObjectId::PROGRAM, &native.path, Sign::Named));
            }
        }
        if calls.iter().any(|call| call.name.is_none()) {
            for name in image.file.library_names() {
                let file_name = text::file_name(Path::new(&name));
                if !is_called(&file_name) && environment.natives_named(&file_name).is_empty() {
                    plug_ins.extend(self.outside_tree(program, Path::new(&name)));
                }
            }
        }
        // Code often tries several names for one library.
        let family = |plug_in: &PlugIn| plug_in.load().map(|load| text::family_name(&text::file_name(&load.request)));
        let is_absent = |plug_in: &PlugIn| plug_in.load().is_some_and(|load| load.is_absent());
        let found: Vec<_> = plug_ins.iter().filter(|plug_in| !is_absent(plug_in)).map(family).collect();
        plug_ins.retain(|plug_in| !is_absent(plug_in) || !found.contains(&family(plug_in)));
        plug_ins
    }

    /// A constant name is opened as it stands. A relative path depends on the working folder, which is unknown, so it
    /// is taken to lead to the tree's file of that name.
    fn called(&self, program: &Program, name: &Path) -> Option<PlugIn> {
        let environment = self.simulator.environment;
        let file_name = text::file_name(name);
        if knowledge::cuda().driver.provides_library(file_name.as_ref().as_ref()) {
            return None;
        }
        let spelled = name.to_string_lossy();
        if !spelled.contains('/') || spelled.starts_with(['/', '$']) {
            return self.open(program, ObjectId::PROGRAM, name, Sign::Called);
        }
        let copies = environment.natives_named(&file_name).iter().map(|&id| &environment.native(id).path);
        let ending: PathBuf = name.iter().skip_while(|part| *part == "." || *part == "..").collect();
        match copies.max_by_key(|path| path.ends_with(&ending)) {
            Some(path) => self.open(program, ObjectId::PROGRAM, path, Sign::Named),
            None => self.outside_tree(program, name),
        }
    }

    /// A name that the tree does not have may be part of a path that the program computes. It is opened if it leads
    /// somewhere from the program's folder, and it is absent if the loader's search does not find it either.
    fn outside_tree(&self, program: &Program, name: &Path) -> Option<PlugIn> {
        let files = &self.simulator.environment.files;
        let process = &program.run.process;
        let folder = process[ObjectId::PROGRAM].image.location.parent()?;
        let beside = folder.join(name.strip_prefix("/").unwrap_or(name));
        if let Some(path) = [&beside, &folder.join(name)].into_iter().find(|path| files.is_file(path)) {
            return self.open(program, ObjectId::PROGRAM, path, Sign::Named);
        }
        let file_name = name.file_name()?;
        // A name with a version is a SONAME, such as programs print or compare. A plug-in has no need of one.
        let is_absent = name.extension() == Some("so".as_ref())
            && process.named(file_name).is_none()
            && process.copies(ObjectId::PROGRAM, file_name).next().is_none();
        self.open(program, ObjectId::PROGRAM, Some(file_name.as_ref()).filter(|_| is_absent)?, Sign::Named)
    }

    fn in_likeliest_host(&self, library: NativeId, program_count: usize) -> Option<PlugIn> {
        let environment = self.simulator.environment;
        if self.programs.is_empty() {
            return None;
        }
        // A library for another platform has no screen, and is counted as unchecked.
        let alone = self.simulator.screen(&self.simulator.screen_of(library)).ok()?;
        let path = &environment.native(library).path;
        if environment.host.is_some() {
            return self.open(&self.programs[0], ObjectId::PROGRAM, path, Sign::Declared);
        }
        if self.simulator.is_for_linking(library) {
            return None;
        }
        let lacks = Lacks::of(&alone, library);
        let mut outside_tree = lacks.symbols.clone();
        outside_tree.retain(|symbol| environment.libraries_defining(symbol).next().is_none());
        let needs_python = needs_python(&alone, library);
        let mut hosts = Vec::new();
        for program in self.programs.iter().filter(|program| can_host(program, &alone, needs_python)) {
            let supply = supply(program, &lacks, &outside_tree);
            let (sign, opener) = match self.library_that_names(program, library) {
                opener if supply > 0 => (Sign::Supplied, opener),
                opener @ Some(_) => (Sign::NamedByLibrary, opener),
                None if program_count == 1 => (Sign::OnlyProgram, None),
                None => continue,
            };
            hosts.push((sign, std::cmp::Reverse(supply), opener.unwrap_or(ObjectId::PROGRAM), program));
        }
        hosts.sort_by_key(|(sign, supply, ..)| (*sign, *supply));
        // Where only a library has the name, one program that loads that library stands for all.
        let mut openers = FxHashSet::default();
        hosts.retain(|(sign, _, opener, program)| {
            *sign != Sign::NamedByLibrary || openers.insert(program.run.process[*opener].image.id())
        });
        let mut tried =
            hosts.into_iter().filter_map(|(sign, _, opener, program)| self.open(program, opener, path, sign));
        let likeliest = tried.next()?;
        if likeliest.works() { Some(likeliest) } else { tried.find(PlugIn::works).or(Some(likeliest)) }
    }

    /// A library of the tree, in a program's process, that has the name of another among its strings.
    fn library_that_names(&self, program: &Program, library: NativeId) -> Option<ObjectId> {
        let process = &program.run.process;
        process.ids().skip(1).find(|&object| {
            let image = &process[object].image;
            image.file.calls_dlopen()
                && self.simulator.environment.native_at(&image.location).is_some()
                && self.names.named_by(self.simulator, image).contains(&library)
        })
    }

    /// Where the flags are unknown, the plug-in is opened with `RTLD_NOW`, which shows all that it lacks.
    fn open(&self, program: &Program, opener: ObjectId, request: &Path, sign: Sign) -> Option<PlugIn> {
        let mode = self.simulator.mode_of(&program.run.process, opener, &text::file_name(request));
        let step = Step::PlugIn(request.to_owned(), mode.unwrap_or_default());
        let is_named = opener != ObjectId::PROGRAM || matches!(sign, Sign::Called | Sign::Named);
        let mut plug_in =
            PlugIn { host: program.id, sign, is_named, mode, steps: vec![step], run: program.run.clone() };
        plug_in.run = self.run(&plug_in)?;
        let is_declared = self.simulator.environment.host.is_some() && plug_in.root().is_some();
        plug_in.sign = if is_declared { Sign::Declared } else { sign };
        Some(self.after_suppliers(plug_in))
    }

    /// A host that opens its plug-ins with `RTLD_GLOBAL` lets one use another, as a web server's modules do. Its
    /// configuration is then taken to open those first.
    fn after_suppliers(&self, plug_in: PlugIn) -> PlugIn {
        let environment = self.simulator.environment;
        let Some(mode) = plug_in.mode.filter(|mode| mode.global) else { return plug_in };
        let mut longer = plug_in.clone();
        while !longer.works() {
            let lacking = Lacks::in_run(&longer.run, longer.run.inherited).symbols;
            let supplies = |id: &&NativeId| {
                environment.native(**id).file.as_ref().is_ok_and(|file| lacking.iter().any(|name| file.defines(name)))
            };
            let steps = self.libraries.iter().filter(supplies);
            let mut steps = steps.map(|&id| Step::PlugIn(environment.native(id).path.clone(), mode));
            let Some(first) = steps.find(|step| !longer.steps.contains(step)) else { return plug_in };
            longer.steps.insert(0, first);
            let Some(run) = self.run(&longer) else { return plug_in };
            longer.run = run;
        }
        longer
    }

    fn run(&self, plug_in: &PlugIn) -> Option<Arc<Run>> {
        let steps = [&[Step::Start(plug_in.host)], &plug_in.steps[..]].concat();
        self.simulator.screen(&Scenario { steps, why: Why::PlugIn }).ok()
    }
}

/// Whether a library uses Python's C API and brings no libpython. `alone` is its screen.
fn needs_python(alone: &Run, library: NativeId) -> bool {
    let failure = alone.own_load(library).and_then(|index| alone.loads[index].failure());
    let process = failure.map_or(&alone.process, |failure| &failure.process);
    let mut added = process.ids().skip(process.start_up_count);
    added.any(|object| embedding::uses_api(&process[object].image.file)) && !has_python(process)
}

fn has_python(process: &Process) -> bool {
    process.ids().any(|object| embedding::exports_api(&process[object].image.file))
}

fn can_host(program: &Program, alone: &Run, needs_python: bool) -> bool {
    let process = &program.run.process;
    alone.process.system.platform == process.system.platform && (!needs_python || has_python(process))
}

/// How much a program has of what a library lacks. Symbols of its libraries count only if none is left over, since
/// unrelated libraries share names. The program's own count even if it does not export them, which is the commonest
/// mistake of a host. That is worth a look only for those that no library of the tree has.
fn supply(program: &Program, lacks: &Lacks, outside_tree: &[String]) -> usize {
    let process = &program.run.process;
    let file = &process[ObjectId::PROGRAM].image.file;
    let is_global = |name: &String| process.global_scope().iter().any(|&id| process[id].image.file.defines(name));
    let libraries = lacks.libraries.iter().filter(|name| process.named(name).is_some()).count();
    let symbols = match lacks.symbols.iter().filter(|name| file.defines(name)).count() {
        _ if lacks.symbols.iter().all(is_global) => lacks.symbols.len(),
        0 => file.unexported(outside_tree).len(),
        exported => exported,
    };
    libraries + symbols
}

impl Lacks {
    fn of(alone: &Run, library: NativeId) -> Self {
        let mut lacks = alone.own_load(library).map(|index| Self::in_run(alone, index)).unwrap_or_default();
        // A screen takes a library of the tree as loaded first, if no search finds it.
        let assumed = alone.loads.iter().filter(|load| load.purpose == Purpose::Assumed);
        let roots = assumed.filter_map(|load| Some(load.outcome.as_ref().ok()?.root));
        lacks.libraries.extend(roots.filter_map(|root| alone.process[root].image.file.dynamic.soname.clone()));
        lacks
    }

    /// What the loads from one on have not found.
    fn in_run(run: &Run, first: usize) -> Self {
        let mut lacks = Self::default();
        for load in run.loads[first..].iter().filter(|load| load.is_direct()) {
            match &load.outcome {
                Ok(opened) => {
                    for object in opened.added.clone().map(ObjectId::at) {
                        let calls = run.process.unbound_calls(object).into_iter();
                        lacks.symbols.extend(calls.map(|call| run.process.symbol_name(object, call)));
                    }
                }
                Err(failure) => failure.errors.iter().for_each(|error| lacks.add(&failure.process, error)),
            }
        }
        lacks
    }

    fn add(&mut self, process: &Process, error: &LoadError) {
        match error {
            LoadError::MissingLibrary { name, .. } => self.libraries.push(name.clone()),
            LoadError::UndefinedSymbol { object, symbol } => self.symbols.push(process.symbol_name(*object, *symbol)),
            _ => {}
        }
    }
}
