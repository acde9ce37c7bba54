//! Works out what a TARGET is, and where its files are.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::root::inside;
use super::{Options, Target, discover, hints, project_files};
use crate::elf::Defect;
use crate::files::{self, Gap, Node, OrGap};
use crate::python::requirement::{MarkerValues, Requirement};
use crate::python::{self, Focus, Interpreter, interpreter};
use crate::{launch, text};

/// The folder in which npm installs packages.
const ADD_ONS: &str = "node_modules";

/// How far a path says what is to be judged.
pub(super) enum Recognised {
    Fully,
    /// It is `/`, and its environments are yet to be found.
    Root,
    /// It is this real folder, which is no environment, and may hold some.
    Folder(PathBuf),
    /// It is this shell script.
    Launcher(PathBuf),
}

impl Target {
    pub(super) fn recognise(&mut self, given: &Path, options: &Options) -> Result<Recognised, String> {
        let path = inside(&self.files, given);
        let is_bare_python = given.iter().count() == 1 && interpreter::is_interpreter_name(&given.to_string_lossy());
        let (real, node) = match self.files.resolve(&path) {
            Err(_) if is_bare_python => {
                let name = given.to_string_lossy();
                self.environment(Interpreter::on_path(&self.files, &self.machine, &self.store, &name)?);
                return Ok(Recognised::Fully);
            }
            Err(_) if self.files.denial(&path).is_some() => {
                return Err(self.files.denial(&path).map(|denial| denial.to_string()).unwrap_or_default());
            }
            found => found.map_err(|error| match hints::instead_of_absent(given) {
                Some(hint) => format!("{}; {hint}", files::cause(&error.into())),
                None => files::cause(&error.into()),
            })?,
        };
        match node {
            Node::Special => return Err("it is a pipe, a socket or a device".to_owned()),
            Node::File(_) if interpreter::is_interpreter_name(&text::file_name(&path)) => {
                self.environment(Interpreter::at(&self.files, &self.machine, &self.store, &path)?);
            }
            Node::File(_) if launch::is_shell_script(&self.files, &path) => return Ok(Recognised::Launcher(path)),
            Node::File(_) => self.file(self.files.entry_path(&path), given, options)?,
            Node::Folder if real == Path::new("/") => return Ok(Recognised::Root),
            Node::Folder => match Interpreter::of_prefix(&self.files, &self.machine, &self.store, &path) {
                Some(python) => self.environment(python?),
                None => match self.site_around(&real) {
                    Some(site) => self.site(site, real, options)?,
                    None => return Ok(Recognised::Folder(real)),
                },
            },
        }
        Ok(Recognised::Fully)
    }

    pub(super) fn environment(&mut self, python: Interpreter) {
        self.description = python.to_string();
        self.layout.interpreter = Some(python);
    }

    /// The site folder that a path is, or lies in.
    fn site_around(&self, path: &Path) -> Option<PathBuf> {
        let named =
            path.ancestors().find(|folder| folder.ends_with("site-packages") || folder.ends_with("dist-packages"));
        named.or_else(|| python::is_site_folder(&self.files, path).then_some(path)).map(Path::to_owned)
    }

    fn site(&mut self, site: PathBuf, focus: PathBuf, options: &Options) -> Result<(), String> {
        match Interpreter::of_site(&self.files, &self.machine, &self.store, &site) {
            Some(python) if options.python.is_none() => self.layout.interpreter = Some(python),
            _ => {
                self.use_python(options)?;
                if options.python.is_none() {
                    self.fit_python_to(&site);
                }
                self.layout.sites = self.layout.interpreter.iter().map(|_| site.clone()).collect();
                // Wheels given with --with go where the target's own packages are.
                self.layout.interpreter.iter_mut().for_each(|python| python.install_folder = site.clone());
            }
        }
        self.description =
            self.layout.interpreter.as_ref().map_or("packages".to_owned(), |python| format!("packages on {python}"));
        self.layout.focus = Focus::Under(vec![focus]);
        Ok(())
    }

    fn file(&mut self, path: PathBuf, given: &Path, options: &Options) -> Result<(), String> {
        let file = self.store.open(&self.files, &path);
        if let Err(rejected) = &file
            && !matches!(rejected.defect, Defect::CutShort { .. } | Defect::LfsPointer | Defect::Malformed(_))
        {
            let is_text = matches!(rejected.defect, Defect::NotElf(_));
            let hint = is_text.then(|| hints::instead_of_file(&self.root(), &path, given)).flatten();
            return Err(hint.unwrap_or_else(|| format!("it {}", rejected.defect)));
        }
        let is_library = text::is_library_name(text::file_name(&path).as_bytes());
        match (&file, self.site_around(&path)) {
            (_, Some(site)) if is_library => self.site(site, path, options),
            (Ok(file), _) if python::is_extension(&path, file) => self.build(vec![path], options),
            _ => {
                self.description =
                    if file.is_ok_and(|file| file.is_program) { "program" } else { "library" }.to_owned();
                self.layout.loose = vec![path];
                Ok(())
            }
        }
    }

    /// The libraries and programs under some folders, less those of the environments in them. There must be one.
    pub(super) fn elf_files(
        &mut self,
        folders: &[PathBuf],
        environments: &[PathBuf],
        options: &Options,
    ) -> Result<Vec<PathBuf>, String> {
        let mut paths = Vec::new();
        // Add-ons are for one program, and come in builds for many systems, so they are judged only in a host.
        let is_entered = |name: &[u8]| project_files::may_hold_output(name) || name == ADD_ONS.as_bytes();
        for folder in folders {
            let walk = self.files.walk(folder, &is_entered, &|_| true);
            self.layout.gaps.extend(walk.gaps);
            for path in walk.paths.into_iter().filter(|path| !environments.iter().any(|home| path.starts_with(home))) {
                let is_add_on = path.strip_prefix(folder).is_ok_and(|inner| inner.iter().any(|part| part == ADD_ONS));
                if !is_add_on || options.host.is_some() {
                    paths.push(path);
                } else if path.extension() == Some("node".as_ref()) {
                    self.layout
                        .gaps
                        .push(Gap::new(&path, "it is an add-on; name the program that opens it with --host"));
                }
            }
        }
        self.other_files.clone_from(&paths);
        self.among(paths).ok_or_else(|| self.why_no_tree(folders))
    }

    /// The files that are programs or shared objects by their content, and those that are named as libraries and so are
    /// expected to be. `None` if no ELF file is among them.
    pub(super) fn among(&self, paths: Vec<PathBuf>) -> Option<Vec<PathBuf>> {
        let defect = |path: &PathBuf| self.store.open(&self.files, path).err().map(|rejected| rejected.defect);
        let is_wanted = |path: &PathBuf| {
            text::is_library_name(text::file_name(path).as_bytes())
                || matches!(defect(path), None | Some(Defect::CutShort { .. }))
        };
        let paths: Vec<PathBuf> = paths.into_par_iter().filter(is_wanted).collect();
        paths.iter().any(|path| !matches!(defect(path), Some(Defect::NotElf(_)))).then_some(paths)
    }

    fn why_no_tree(&self, folders: &[PathBuf]) -> String {
        let is_empty = |folder: &PathBuf| self.files.list(folder).is_ok_and(|names| names.is_empty());
        let rest = "and is not a Python environment or a folder of wheels";
        match self.layout.gaps.first() {
            Some(gap) => format!("it holds no ELF file, {rest}; {}: {}", gap.path.display(), gap.reason),
            None if folders.iter().all(is_empty) => format!("it is empty, {rest}"),
            None => format!("it holds no ELF file, {rest}"),
        }
    }

    pub(super) fn programs_among(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let is_program = |path: &&PathBuf| {
            self.store.open(&self.files, path).is_ok_and(|file| file.is_program && file.interpreter.is_some())
        };
        paths.iter().filter(is_program).cloned().collect()
    }

    /// A folder with no installed packages: a build folder if it has extensions, and else a library tree.
    pub(super) fn tree(
        &mut self,
        folders: &[PathBuf],
        mut paths: Vec<PathBuf>,
        options: &Options,
    ) -> Result<(), String> {
        let files = &self.files;
        let store = &self.store;
        let has_extensions =
            paths.iter().any(|path| store.open(files, path).is_ok_and(|file| python::is_extension(path, &file)));
        // A framework's folder that was copied out for its libraries still has its extension module.
        let is_library_tree = folders
            .iter()
            .any(|folder| files.is_folder(&folder.join("include")) && files.is_folder(&folder.join("lib")));
        if has_extensions && !is_library_tree {
            paths.retain(|path| text::is_library_name(text::file_name(path).as_bytes()));
            return self.build(paths, options);
        }
        self.layout.loose_is_own = folders
            .iter()
            .any(|folder| ["CMakeCache.txt", "build.ninja"].iter().any(|mark| files.is_file(&folder.join(mark))));
        self.library_tree(paths);
        Ok(())
    }

    pub(super) fn library_tree(&mut self, paths: Vec<PathBuf>) {
        self.description = "library tree".to_owned();
        self.layout.loose = paths;
        self.layout.is_tree = true;
    }

    pub(super) fn build(&mut self, files: Vec<PathBuf>, options: &Options) -> Result<(), String> {
        self.use_python(options)?;
        self.description = format!("build for {}", self.python_name());
        self.layout.loose_requirements = files.first().map(|file| self.project_requirements(file)).unwrap_or_default();
        self.layout.focus = Focus::Under(files.clone());
        self.layout.loose_is_own = true;
        self.layout.loose = files;
        Ok(())
    }

    fn project_requirements(&mut self, file: &Path) -> Vec<Requirement> {
        let manifest = file
            .ancestors()
            .skip(1)
            .find_map(|folder| self.files.optional_text(&folder.join("pyproject.toml")).or_gap(&mut self.layout.gaps));
        let manifest: Option<toml::Table> = manifest.and_then(|text| text.parse().ok());
        let listed = manifest.as_ref().and_then(|table| table.get("project")?.get("dependencies")?.as_array());
        let values = self.layout.interpreter.as_ref().map(MarkerValues::of);
        listed.into_iter().flatten().filter_map(|line| Requirement::parse(line.as_str()?, values.as_ref()?)).collect()
    }

    /// The interpreter for a target that does not name one.
    pub(super) fn use_python(&mut self, options: &Options) -> Result<(), String> {
        let files = &self.files;
        let machine = &self.machine;
        let store = &self.store;
        self.layout.interpreter = Some(match &options.python {
            Some(name) if name.iter().count() == 1 && files.resolve(&inside(files, name)).is_err() => {
                Interpreter::on_path(files, machine, store, &name.to_string_lossy())
            }
            Some(path) => Interpreter::of_prefix(files, machine, store, &inside(files, path))
                .unwrap_or_else(|| Interpreter::at(files, machine, store, &inside(files, path))),
            None if files.is_native() => Interpreter::on_path(files, machine, store, "python3"),
            None => discover::default_python(&self.root(), store),
        }?);
        self.uses_named_python = options.python.is_some();
        Ok(())
    }

    pub(super) fn python_name(&self) -> String {
        self.layout.interpreter.as_ref().map(ToString::to_string).unwrap_or_default()
    }
}
