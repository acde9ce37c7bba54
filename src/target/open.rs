//! Turns one TARGET into what is judged, which for an image or a folder may be several environments.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::started_python;
use super::discover::{self, Discovered};
use super::recognise::Recognised;
use super::root::{Packed, Root};
use super::tarball::{self, Unpacked};
use super::{Error, Options, Target, wheels};
use crate::analysis;
use crate::files::Gap;
use crate::python::{Environment, Focus, Interpreter, Layout};
use crate::text;

impl Target {
    /// Everything that a path holds. Options that speak of one environment leave only one.
    pub fn open_all(root: &Root, given: &Path, options: &Options) -> Result<Vec<Self>, Error> {
        let targets = Self::find(root, given, options, options.needs_python())?;
        targets.into_iter().map(|target| target.add_options(given, options)).collect()
    }

    /// The same for an earlier state, which may be a root of its own beside the one of the options.
    pub fn open_earlier(root: &Root, given: &Path, options: &Options) -> Result<Vec<Self>, Error> {
        match Root::of_target(given, options)? {
            Some(packed) => {
                let targets = Self::in_packed(root, given, packed, options, options.needs_python());
                let targets = targets.map_err(|reason| Error::about(given, reason))?;
                let targets = Self::with_embedded(targets, given, options, options.needs_python())?;
                targets.into_iter().map(|target| target.add_options(given, options)).collect()
            }
            None => Self::open_all(root, given, options),
        }
    }

    /// The one thing that a path stands for.
    pub fn open(root: &Root, given: &Path, options: &Options) -> Result<Self, Error> {
        let target = Self::find(root, given, options, true)?.pop();
        target.ok_or_else(|| Error::about(given, "it holds nothing to check"))?.add_options(given, options)
    }

    /// The user's own built files, in an interpreter's environment.
    pub fn own(root: &Root, given: &Path, files: Vec<PathBuf>, options: &Options) -> Result<Self, Error> {
        let mut target = Self::empty(root);
        target.build(files, options).map_err(|reason| Error::about(given, reason))?;
        target.add_options(given, options)
    }

    /// The environment of the interpreter that the options name.
    pub(super) fn of_python(root: &Root, options: &Options) -> Result<Self, String> {
        let mut target = Self::empty(root);
        target.use_python(options)?;
        Ok(target)
    }

    /// Whether it is an environment of this machine as it really is, so that an installer can change it.
    pub fn is_changeable(&self) -> bool {
        let is_here = self.files.is_native() && !self.files.is_stacked() && self.destination.is_none();
        is_here && self.layout.interpreter.is_some()
    }

    pub fn read(&self) -> Environment {
        analysis::read(&self.files, &self.machine, &self.store, &self.layout)
    }

    /// The programs and libraries that a project has built or installed. `is_build` says that they lie where they
    /// were built.
    pub fn programs(
        root: &Root,
        given: &Path,
        files: Vec<PathBuf>,
        is_build: bool,
        options: &Options,
    ) -> Result<Self, Error> {
        let mut target = Self::empty(root);
        target.library_tree(files);
        target.layout.loose_is_own = is_build;
        target.description = if is_build { "build tree" } else { "install tree" }.to_owned();
        target.add_options(given, options)
    }

    fn find(root: &Root, given: &Path, options: &Options, wants_one: bool) -> Result<Vec<Self>, Error> {
        Self::with_embedded(Self::named(root, given, options, wants_one)?, given, options, wants_one)
    }

    /// Adds the environment in each program that embeds Python. It takes that program's place if Python is asked about.
    fn with_embedded(targets: Vec<Self>, given: &Path, options: &Options, wants_one: bool) -> Result<Vec<Self>, Error> {
        let mut all = Vec::new();
        for mut target in targets {
            let mut embedded = target.embedded_environments(options).map_err(|reason| Error::about(given, reason))?;
            // The host that the user names is given to every target, so one of them is enough.
            embedded.truncate(if options.host.is_some() { 1 } else { usize::MAX });
            all.extend((embedded.is_empty() || !wants_one).then_some(target));
            all.append(&mut embedded);
        }
        Ok(all)
    }

    fn named(root: &Root, given: &Path, options: &Options, wants_one: bool) -> Result<Vec<Self>, Error> {
        let about = |reason: String| Error::about(given, reason);
        let mut target = Self::empty(root);
        if wheels::are_at(&root.files, given) {
            if !options.with.is_empty() {
                return Err(Error::about(
                    given,
                    "--with cannot be used with a wheel as the target; name the environment, and pass every wheel \
                     with --with",
                ));
            }
            target.use_python(options).map_err(about)?;
            target.layout.focus = Focus::Wheels;
            wheels::install(&mut target, &[given.to_owned()], options.progress)?;
            target.description =
                format!("{}, on {}", text::count(target.layout.wheels.len(), "wheel"), target.python_name());
        } else if wheels::is_zip(&root.files, given) {
            let folders = wheels::unpack(&mut target, given, options.progress)?;
            let paths = target.elf_files(&folders, &[], options).map_err(about)?;
            target.tree(&folders, paths, options).map_err(about)?;
        } else if (root.files.is_native() || root.files.has_copies())
            && let Some(packed) = Root::of_target(given, options)?
        {
            return Self::in_packed(root, given, packed, options, wants_one).map_err(about);
        } else {
            match target.recognise(given, options).map_err(about)? {
                Recognised::Fully => {}
                Recognised::Launcher(script) => target = Self::of_launcher(root, &script, options).map_err(about)?,
                Recognised::Root => return Self::in_root(root, given, options, wants_one).map_err(about),
                Recognised::Folder(folder) => return Self::in_folder(root, folder, options, wants_one).map_err(about),
            }
        }
        Ok(vec![target])
    }

    fn in_packed(
        root: &Root,
        given: &Path,
        packed: Packed,
        options: &Options,
        wants_one: bool,
    ) -> Result<Vec<Self>, String> {
        let archive = match packed {
            Packed::Root(_) if root.destination.is_some() => {
                return Err("it is a system of its own, and cannot be copied to another with --on".to_owned());
            }
            Packed::Root(own) => return Self::in_root(&own, given, options, wants_one),
            Packed::Archive(archive) => archive,
        };
        let (root, unpacked) = tarball::unpack(root, given, &archive);
        let mut target = Self::empty(&root);
        match unpacked {
            Unpacked::Folder(folder) => match target.recognise(&folder, options)? {
                Recognised::Folder(folder) => return Self::in_folder(&root, folder, options, wants_one),
                Recognised::Fully | Recognised::Root | Recognised::Launcher(_) => {}
            },
            Unpacked::Files(paths) => {
                let paths = target.among(paths).ok_or("it holds no ELF file, and is no container image")?;
                target.tree(&[], paths, options)?;
            }
        }
        Ok(vec![target])
    }

    fn in_root(root: &Root, given: &Path, options: &Options, wants_one: bool) -> Result<Vec<Self>, String> {
        if options.python.is_some() {
            let python = Self::of_python(root, options)?.layout.interpreter;
            return Ok(Vec::from_iter(
                python.map(|python| Self { uses_named_python: true, ..Self::found(root, python) }),
            ));
        }
        // The image's user starts one environment. The others may well be there for root, and are judged as root.
        let privileged = root.privileged();
        let Discovered { mut environments, has_default, homes, gaps, strays, unusable } =
            discover::environments(&privileged, "/".as_ref());
        let mut refused: Vec<String> =
            root.launch.failure.iter().map(|failure| format!("it cannot start: {failure}")).collect();
        refused.extend(unusable.iter().filter(|_| refused.is_empty()).map(described).collect::<Vec<_>>());
        let mut of_command = Self::of_command(root, &homes, options);
        if let Some(mut target) = of_command.take_if(|_| environments.is_empty()) {
            target.refused.extend(refused.iter().map(|reason| Error::about(given, reason)));
            target.layout.gaps.extend(gaps.into_iter().chain(strays));
            return Ok(vec![target]);
        }
        if environments.is_empty() {
            let advice = "name a program or a folder in it with: abilint --root";
            return Err(match unusable.iter().chain(&gaps).chain(&strays).next() {
                _ if root.launch.failure.is_some() => refused.remove(0),
                Some(gap) => format!("it holds no Python that can be judged; {}", described(gap)),
                None if given == Path::new("/") => "it holds no Python; name a program or a folder in it".to_owned(),
                None => format!("it holds no Python; {advice} {} PATH", text::shell_word(given)),
            });
        }
        if wants_one && !has_default && environments.len() > 1 {
            return Err(format!(
                "none of its environments is on its PATH; choose {} with --python",
                choices(&environments)
            ));
        }
        environments.truncate(if wants_one { 1 } else { usize::MAX });
        let mut targets: Vec<Self> =
            environments.iter().map(|python| Self::found(&privileged, python.clone())).collect();
        // An image whose command is another program need not let its user run Python.
        if root.files.user().is_some() && has_default && (of_command.is_none() || wants_one) {
            let python = &environments[0];
            match [&python.executable, &python.standard_library].into_iter().find_map(|path| root.files.denial(path)) {
                Some(denial) if refused.is_empty() => {
                    refused.push(format!("{} cannot start: {denial}", python.executable.display()))
                }
                Some(_) => {}
                None => targets[0] = Self::found(root, python.clone()),
            }
        }
        targets[0].refused.extend(refused.iter().map(|reason| Error::about(given, reason)));
        if !wants_one {
            targets[0].layout.gaps.extend(gaps.into_iter().chain(strays));
            targets.extend(of_command);
        }
        Ok(targets)
    }

    /// The environments in a folder, and its other native files as a build or a library tree.
    fn in_folder(root: &Root, folder: PathBuf, options: &Options, wants_one: bool) -> Result<Vec<Self>, String> {
        let Discovered { environments, homes, gaps, mut strays, .. } = discover::environments(root, &folder);
        let mut rest = Self::empty(root);
        let folders = [folder];
        rest.layout.gaps = gaps;
        let paths = rest.elf_files(&folders, &homes, options);
        strays.retain(|site| !paths.iter().flatten().any(|path| path.starts_with(&site.path)));
        let programs = rest.programs_among(paths.as_deref().unwrap_or_default());
        rest.activate(&folders[0]);
        let may_have_launchers = options.pid.is_none() && (!programs.is_empty() || !environments.is_empty());
        let launchers = if may_have_launchers { rest.launchers() } else { Vec::new() };
        let found = |python: &Interpreter| {
            let mut target = Self { found_in: Some(folders[0].clone()), ..Self::found(root, python.clone()) };
            target.use_launchers(&launchers);
            target
        };
        let mut targets: Vec<Self> = environments.iter().map(found).collect();
        match paths {
            Ok(paths) => {
                rest.tree(&folders, paths, options)?;
                rest.layout.gaps.extend(strays);
                let is_build = rest.layout.interpreter.is_some();
                let launched = if is_build { Vec::new() } else { rest.split_by_launcher(&folders[0], &launchers) };
                if wants_one && (is_build || environments.is_empty()) {
                    return Ok(vec![rest]);
                }
                if !wants_one {
                    targets.extend([rest].into_iter().chain(launched));
                }
                // A build for Python is judged in the interpreter, which leaves out the programs beside it.
                if is_build && !programs.is_empty() {
                    let mut target = Self::empty(root);
                    target.layout.loose = programs;
                    target.description = "programs".to_owned();
                    let launched = target.split_by_launcher(&folders[0], &launchers);
                    targets.extend([target].into_iter().chain(launched));
                }
            }
            Err(reason) if environments.is_empty() => {
                return Err(strays
                    .first()
                    .map_or(reason, |site| format!("it holds no environment; {}", described(site))));
            }
            Err(_) => targets[0].layout.gaps.extend(rest.layout.gaps.into_iter().chain(strays)),
        }
        if wants_one && targets.len() > 1 {
            return Err(format!("it holds several environments; name {}", choices(&environments)));
        }
        Ok(targets)
    }

    fn found(root: &Root, python: Interpreter) -> Self {
        let mut target = Self::empty(root);
        let shown = root.files.relative(&python.prefix).unwrap_or(&python.prefix);
        target.description = format!("{python} in {}", shown.display());
        target.found_at = Some(python.prefix.clone());
        target.layout.interpreter = Some(python);
        target
    }

    pub(super) fn root(&self) -> Root {
        Root {
            files: self.files.clone(),
            machine: self.machine.clone(),
            launch: self.launch.clone(),
            destination: self.destination.clone(),
        }
    }

    pub(super) fn empty(root: &Root) -> Self {
        Self {
            files: root.files.clone(),
            machine: root.machine.clone(),
            launch: root.launch.clone(),
            store: Arc::default(),
            destination: root.destination.clone(),
            layout: Layout {
                release: root.destination.as_ref().and_then(|system| system.release.clone()),
                ..Layout::default()
            },
            description: String::new(),
            found_at: None,
            found_in: None,
            assumptions: Vec::new(),
            refused: Vec::new(),
            replacements: Vec::new(),
            uses_named_python: false,
            other_files: Vec::new(),
        }
    }

    pub(super) fn add_options(mut self, given: &Path, options: &Options) -> Result<Self, Error> {
        if options.needs_python() && self.layout.interpreter.is_none() {
            return Err(Error::about(
                given,
                "--import, --script and --with need a Python environment, and this is not one",
            ));
        }
        // A running program is the host of whatever else is named beside it.
        let running = self.launch.program.clone().filter(|program| {
            let is_other = self.layout.host.is_none() && self.layout.loose != std::slice::from_ref(program);
            options.pid.is_some() && started_python(&self.launch).is_none() && is_other
        });
        if let Some(host) = options.host.as_ref().or(running.as_ref()) {
            self.add_host(host)?;
        }
        self.add_start(options);
        if !options.with.is_empty() {
            wheels::install(&mut self, &options.with, options.progress)?;
            self.description += &format!(" with {}", text::count(self.layout.wheels.len(), "wheel"));
        }
        self.layout.project = options.project.clone();
        self.add_destination();
        Ok(self)
    }
}

fn described(gap: &Gap) -> String {
    format!("{}: {}", gap.path.display(), gap.reason)
}

fn choices(environments: &[Interpreter]) -> String {
    let paths: Vec<_> = environments.iter().map(|python| python.executable.to_string_lossy()).collect();
    format!("one of {}", text::list(&paths, 10))
}
