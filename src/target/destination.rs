//! `--on`: the system that this machine's targets are taken to be copied to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::tree_of;
use super::root::{Destination, Root};
use super::{Error, Options, Target, discover};
use crate::elf::Store;
use crate::files::{Files, Gap, Links};
use crate::knowledge::{self, Release, Version};
use crate::launch::Launch;
use crate::machine::Machine;
use crate::python::{Interpreter, Origin, StandIn, import_base, interpreter, is_tagged_extension};
use crate::text;

impl Root {
    /// A system, with the paths that the user has named copied to it from this machine.
    pub fn on(given: &Path, named: &[PathBuf], options: &Options) -> Result<Self, Error> {
        let native = Self::open(&Options::default())?.with_only_search_path();
        let name = given.to_string_lossy().into_owned();
        let mut destination = Destination { name, release: None, stand_ins: Vec::new() };
        // A folder or a file of that name comes first, as `debian:13` may be the tag 13 of a layout called `debian`.
        let system = match Self::open(&Options { root: Some(given.to_owned()), pid: None, ..options.clone() }) {
            Ok(system) => system,
            Err(error) if given == Path::new("-") || Self::names_a_file(given) => return Err(error),
            Err(_) => {
                destination.release =
                    Some(Release::named(&destination.name).ok_or_else(|| unknown(&destination.name))?);
                return Ok(Self { destination: Some(Arc::new(destination)), ..native });
            }
        };
        let script_folder = options
            .script
            .iter()
            .filter_map(|script| Some(import_base(&native.files, &native.files.real_path(script)?).to_owned()));
        let mut copies = Copies {
            native: &native,
            paths: script_folder.filter(|folder| !is_shared(folder)).collect(),
            environments: Vec::new(),
        };
        for path in named.iter().chain(&options.python).chain(&options.host).chain(&options.project) {
            copies.add(path);
        }
        let Copies { mut paths, environments, .. } = copies;
        let mut links = Vec::new();
        for python in environments.iter().filter(|python| !python.standard_library.starts_with(&python.prefix)) {
            match same_release(&system, python) {
                Some(other) => {
                    links.extend(interpreters_of(&native.files, python).map(|link| (link, other.program.clone())))
                }
                None => {
                    // Its own interpreter comes along, and is judged no further.
                    links.extend(interpreters_of(&native.files, python).map(|link| (link, python.program.clone())));
                    paths.extend([python.program.clone(), python.standard_library.clone()]);
                    paths.extend(python.shared_library(&native.files).map(|path| native.files.entry_path(&path)));
                    destination.stand_ins.push(python.prefix.clone());
                }
            }
        }
        links.retain(|(link, target)| link != target);
        let files = Arc::new(system.files.with_copies(&native.files, paths).stacked([], Links(links)));
        let launch = Arc::new(system.launch.for_another_command());
        Ok(Self { files, machine: system.machine, launch, destination: Some(Arc::new(destination)) })
    }

    /// This machine without its hardware, and with no variable that steers the loader or Python.
    fn with_only_search_path(self) -> Self {
        let variables = ["PATH", "PYENV_VERSION", "ASDF_PYTHON_VERSION"].into_iter();
        let variables =
            variables.filter_map(|name| Some((name.to_owned(), self.machine.variable(name)?.into_string().ok()?)));
        let machine = Machine::with_variables(variables);
        let mut launch = Launch::inherited(&self.files, &machine);
        launch.sources.clear();
        Self { machine: Arc::new(machine), launch: Arc::new(launch), ..self }
    }
}

fn unknown(name: &str) -> Error {
    let nearest = Release::nearest(name);
    let word = text::shell_word(name);
    Error(format!(
        "--on: {name} is no folder or saved image, and no system that is known by name; the nearest are {}. For any image: \
         docker save {word} | abilint --on -",
        text::list(&nearest, 20)
    ))
}

/// What is copied from this machine. All paths have real folders.
struct Copies<'a> {
    native: &'a Root,
    paths: Vec<PathBuf>,
    environments: Vec<Interpreter>,
}

impl Copies<'_> {
    /// Adds what a path is a part of: an environment, a folder of packages, or an install tree.
    fn add(&mut self, given: &Path) {
        let Root { files, machine, .. } = self.native;
        let spelled = files.absolute(given);
        let entry = files.entry_path(given);
        let Some(real) = files.real_path(given) else { return };
        let is_site = |folder: &&Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
        let whole = match entry.ancestors().chain(real.ancestors()).find(|folder| files.is_environment(folder)) {
            Some(prefix) => {
                self.environments
                    .extend(Interpreter::of_prefix(files, machine, &Store::default(), prefix).and_then(Result::ok));
                files.real_path(prefix).unwrap_or_else(|| prefix.to_owned())
            }
            None => match real.ancestors().find(is_site) {
                Some(site) => site.to_owned(),
                // These name the system's own.
                None if is_shared(&real) || interpreter::is_interpreter_name(&text::file_name(&real)) => return,
                None if files.is_folder(&real) => {
                    self.environments.extend(discover::environments(self.native, &real).environments);
                    real.clone()
                }
                None => tree_of(files, &real).unwrap_or(&real).to_owned(),
            },
        };
        let links = spelled
            .ancestors()
            .map(|path| files.entry_path(path))
            .filter(|path| files.real_path(path).as_ref() != Some(path));
        self.paths.extend(links.filter(|link| !is_shared(link)).chain([whole]));
        self.add_editable_sources();
    }

    /// The source folders that the environments have on their paths are as much a part of them as their packages.
    fn add_editable_sources(&mut self) {
        for python in &self.environments {
            let origins = python.sites.iter().flat_map(|site| Origin::in_site(&self.native.files, site));
            let sources = origins
                .filter(|(_, origin)| origin.is_editable)
                .filter_map(|(_, origin)| self.native.files.real_path(&origin.folder));
            self.paths.extend(sources.filter(|folder| !is_shared(folder)));
        }
    }
}

fn is_shared(path: &Path) -> bool {
    knowledge::programs().places.is_shared(path)
}

/// The files in a virtual environment's `bin` that lead to its interpreter.
fn interpreters_of(files: &Files, python: &Interpreter) -> impl Iterator<Item = PathBuf> {
    let bin = python.prefix.join("bin");
    let names = files.list(&bin).unwrap_or_default().into_iter();
    names.filter(|name| interpreter::is_interpreter_name(&name.to_string_lossy())).map(move |name| bin.join(name))
}

fn same_release(system: &Root, python: &Interpreter) -> Option<Interpreter> {
    let is_same = |other: &Interpreter| {
        (other.version, other.is_free_threaded, other.is_pypy)
            == (python.version, python.is_free_threaded, python.is_pypy)
    };
    let searched = || discover::environments(&system.privileged(), "/".as_ref()).environments.into_iter().find(is_same);
    discover::default_python(system, &Store::default()).ok().filter(is_same).or_else(searched)
}

impl Target {
    /// Gives a target the system that it is judged on.
    pub(super) fn add_destination(&mut self) {
        let Some(destination) = self.destination.clone() else { return };
        self.description +=
            &format!(", on {}", if destination.name == "-" { "the piped image" } else { &destination.name });
        if let Some(python) =
            self.layout.interpreter.as_ref().filter(|python| destination.stand_ins.contains(&python.prefix))
        {
            let reason = format!("the system has no {python}, so this machine's stood in for it; install one there");
            self.layout.gaps.push(Gap::new(&python.executable, reason));
            self.layout.stand_in = Some(StandIn::SameRelease);
        }
    }

    /// Packages for a named system may be built for another Python than this machine has. One that is here then stands in.
    pub(super) fn fit_python_to(&mut self, site: &Path) {
        let Some(python) = self.layout.interpreter.clone().filter(|_| self.layout.release.is_some()) else { return };
        let paths = self.files.walk(site, &|_| true, &|name| is_tagged_extension(&String::from_utf8_lossy(name))).paths;
        let suffix =
            |path: &PathBuf| text::file_name(path).find(".cpython-3").map(|at| text::file_name(path)[at..].to_owned());
        let suffixes: Vec<String> = paths.iter().filter_map(suffix).collect();
        let Some(wanted) = suffixes.first().filter(|_| !suffixes.iter().any(|suffix| python.suffixes.contains(suffix)))
        else {
            return;
        };
        let Some(minor) = Version::parse(&wanted[".cpython-3".len()..]).map(|version| version.major()) else { return };
        if let Ok(other) = Interpreter::on_path(&self.files, &self.machine, &self.store, &format!("python3.{minor}"))
            && other.suffixes.contains(wanted)
        {
            self.layout.interpreter = Some(other);
        } else if wanted.contains(&python.platform.to_string()) {
            let reason =
                format!("this machine has no Python 3.{minor}, so the packages' use of its C API was not checked");
            self.layout.gaps.push(Gap::new(site, reason));
            let suffixes = [wanted.clone()].into_iter().chain(python.suffixes.clone()).collect();
            let is_free_threaded = wanted.starts_with(&format!(".cpython-3{minor}t"));
            self.layout.interpreter = Some(Interpreter { version: (3, minor), is_free_threaded, suffixes, ..python });
            self.layout.stand_in = Some(StandIn::OtherRelease);
        } else {
            // No interpreter of this machine can load files for another architecture.
            self.layout.interpreter = None;
            self.layout.loose = self.files.walk(site, &|_| true, &text::is_library_name).paths;
        }
    }
}
