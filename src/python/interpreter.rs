//! Finds an interpreter and its folders from files alone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::sites::Scheme;
use super::suffixes::Build;
use crate::elf::{Defect, ElfFile, Platform, Store};
use crate::files::{Files, Gap, OrGap};
use crate::knowledge::Version;
use crate::machine::Machine;
use crate::text;

#[derive(Clone)]
pub struct Interpreter {
    /// The path to run, which for a virtual environment is its own link.
    pub executable: PathBuf,
    /// The ELF file that ends up running.
    pub program: PathBuf,
    pub prefix: PathBuf,
    pub version: (u64, u64),
    pub is_free_threaded: bool,
    pub is_pypy: bool,
    pub platform: Platform,
    pub is_musl: bool,
    /// Whether uv made the environment, which then has no pip.
    pub made_by_uv: bool,
    /// The file suffixes of extension modules, in the order in which they are tried.
    pub suffixes: Vec<String>,
    pub standard_library: PathBuf,
    /// Where packages are installed, whether or not it exists yet.
    pub install_folder: PathBuf,
    /// The site folders, in the order of `sys.path`.
    pub sites: Vec<PathBuf>,
    /// What `site.getsitepackages` gives. The user's folder is not among these.
    pub listed_sites: Vec<PathBuf>,
    /// What had a say in all this, and could not be read.
    pub gaps: Vec<Gap>,
}

impl Interpreter {
    /// The interpreter of a virtual environment or another prefix, if the folder is one.
    pub fn of_prefix(files: &Files, machine: &Machine, store: &Store, prefix: &Path) -> Option<Result<Self, String>> {
        let bin = prefix.join("bin");
        // A folder whose `bin` cannot be listed is taken for a plain one, and the walk of that finds the gap.
        let mut names: Vec<String> = files
            .list(&bin)
            .unwrap_or_default()
            .iter()
            .map(|name| name.to_string_lossy().into_owned())
            .filter(|name| is_interpreter_name(name))
            .collect();
        names.sort_by_key(|name| (name != "python3", name.starts_with("python2"), name.len()));
        let is_venv = files.is_file(&prefix.join("pyvenv.cfg"));
        let preferred = names.iter().find(|name| is_venv && *name == "python").into_iter().chain(&names);
        let mut attempts = preferred.take(3).map(|name| Self::at(files, machine, store, &bin.join(name)));
        match attempts.next() {
            None => is_venv.then(|| Err("it is a virtual environment without bin/python".to_owned())),
            Some(Err(problem)) => attempts.find(Result::is_ok).or(Some(Err(problem))),
            first => first,
        }
    }

    /// The interpreter that installs into this site folder, if there is one above it.
    pub fn of_site(files: &Files, machine: &Machine, store: &Store, site: &Path) -> Option<Self> {
        let real = files.real_path(site)?;
        let versioned = text::file_name(real.parent()?).into_owned();
        let prefix = real.ancestors().nth(3)?;
        // Debian's interpreter in /usr also reads /usr/local.
        let candidates = [prefix, prefix.parent().unwrap_or(prefix)].map(|prefix| prefix.join("bin").join(&versioned));
        let found = Self::of_prefix(files, machine, store, prefix).and_then(Result::ok).into_iter();
        found
            .chain(candidates.iter().filter_map(|path| Self::at(files, machine, store, path).ok()))
            .find(|python| python.sites.contains(&real))
    }

    /// `python3`, as a shell would find it.
    pub fn on_path(files: &Files, machine: &Machine, store: &Store, name: &str) -> Result<Self, String> {
        let path = machine.variable("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin:/opt/conda/bin".into());
        let mut found =
            std::env::split_paths(&path).map(|folder| folder.join(name)).filter(|path| files.is_file(path)).peekable();
        let first = found
            .peek()
            .cloned()
            .ok_or_else(|| format!("there is no {name} on PATH; name an interpreter with --python"))?;
        // A shim set to "system" hands over to the next one on the path.
        found
            .find_map(|path| Self::at(files, machine, store, &path).ok())
            .map_or_else(|| Self::at(files, machine, store, &first), Ok)
    }

    pub fn at(files: &Files, machine: &Machine, store: &Store, path: &Path) -> Result<Self, String> {
        let (mut python, program) = Self::without_suffixes(files, machine, store, path)?;
        let Self { version, is_free_threaded, is_pypy, is_musl, ref standard_library, .. } = python;
        let build = Build { program: &program, standard_library, version, is_free_threaded, is_pypy, is_musl };
        python.suffixes = build.suffixes(files, store, &mut python.gaps);
        Ok(python)
    }

    /// Only the path to run and the site folders, which is much quicker.
    pub fn sites_at(files: &Files, machine: &Machine, store: &Store, path: &Path) -> Option<(PathBuf, Vec<PathBuf>)> {
        let (python, _) = Self::without_suffixes(files, machine, store, path).ok()?;
        Some((python.executable, python.sites))
    }

    fn without_suffixes(
        files: &Files,
        machine: &Machine,
        store: &Store,
        path: &Path,
    ) -> Result<(Self, Arc<ElfFile>), String> {
        let mut gaps = Vec::new();
        let mut executable = files.absolute(path);
        if let Some(denial) = files.denial(&executable) {
            return Err(format!("the interpreter {} cannot start: {denial}", executable.display()));
        }
        if store.open(files, &executable).is_err_and(|rejected| rejected.defect == Defect::NotElf("text")) {
            executable = shim_target(files, machine, &executable, &mut gaps).ok_or_else(|| {
                format!(
                    "{} is a script, and the interpreter behind it is unknown; name that with --python",
                    path.display()
                )
            })?;
        }
        let home = executable.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned();
        let config = files.optional_text(&home.join("pyvenv.cfg")).or_gap(&mut gaps);
        let setting = |key: &str| {
            let pairs = config.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_once('='));
            pairs.filter(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim()).next_back()
        };
        let program = files.real_path(&executable).ok_or_else(|| {
            let origin = setting("home")
                .map(|home| format!(": the environment was made from a Python in {home}"))
                .unwrap_or_default();
            format!("the interpreter {} does not exist{origin}", executable.display())
        })?;
        let file = store
            .open(files, &program)
            .map_err(|rejected| format!("the interpreter {} {}", executable.display(), rejected.defect))?;

        // A copied interpreter names no base; the configuration or old virtualenv's marker does.
        let libraries = files.list(&home.join("lib")).or_gap(&mut gaps);
        let original = libraries.iter().filter(|name| name.to_str().and_then(parse_name).is_some()).find_map(|name| {
            files.optional_text(&home.join("lib").join(name).join("orig-prefix.txt")).or_gap(&mut gaps)
        });
        let starts = [
            original.map(|text| Path::new(text.trim()).join("bin")),
            program.parent().map(Path::to_owned),
            setting("home").map(PathBuf::from),
        ];
        let names = file
            .needed()
            .map(|name| name.to_string_lossy().replacen("lib", "", 1))
            .chain([text::file_name(&program).into_owned()]);
        let stated = ["version", "version_info"]
            .iter()
            .find_map(|key| Version::parse(setting(key)?))
            .map(|version| (version.release(), None));
        let wanted = names
            .into_iter()
            .find_map(|name| parse_name(&name))
            .map(|(version, threaded)| (version, Some(threaded)))
            .or(stated);
        // PYTHONHOME may name a second prefix after a colon, for compiled modules, which is not followed.
        let python_home = machine.variable("PYTHONHOME").and_then(|value| std::env::split_paths(&value).next());
        let python_home = python_home.map(|prefix| files.absolute(&prefix));
        let bases: Vec<&Path> = match &python_home {
            Some(prefix) => vec![prefix],
            None => starts.iter().flatten().flat_map(|start| start.ancestors().take(3)).collect(),
        };
        let found = bases.iter().find_map(|&base| Some((base, standard_library(files, base, wanted, &mut gaps)?)));
        let (base, standard_library) = found.ok_or_else(|| {
            let place = python_home.as_ref().map(|prefix| format!(" in {}, which is PYTHONHOME", prefix.display()));
            format!("no Python 3 standard library was found for {}{}", executable.display(), place.unwrap_or_default())
        })?;
        let folder_name = text::file_name(&standard_library).into_owned();
        let (version, is_free_threaded) = parse_name(&folder_name).unwrap_or_default();

        let is_old_virtualenv = starts[0].is_some();
        let is_venv = config.is_some() || is_old_virtualenv;
        let prefix = if is_venv { home.as_path() } else { base };
        let prefix = files.real_path(prefix).unwrap_or_else(|| prefix.to_owned());
        let sees_base = setting("include-system-site-packages")
            .map_or(!is_old_virtualenv, |value| value.eq_ignore_ascii_case("true"));
        let scheme = Scheme::read(files, base, &standard_library, is_venv);
        let mut sites = scheme.site_folders(&prefix, &mut gaps);
        let install_folder = scheme.install_folder(&prefix, &sites);
        let mut listed_sites = scheme.listed_folders(&prefix);
        if sees_base {
            listed_sites = text::distinct([listed_sites, scheme.listed_folders(base)].concat());
            let user = machine
                .variable("PYTHONUSERBASE")
                .map(PathBuf::from)
                .or_else(|| Some(Path::new(&machine.variable("HOME")?).join(".local")));
            let user = if machine.variable("PYTHONNOUSERSITE").is_none() { user } else { None };
            let user = user.map(|user| scheme.user_folders(&user)).unwrap_or_default();
            let own = if config.is_some() { sites } else { Vec::new() };
            sites = text::distinct([own, user, scheme.site_folders(base, &mut gaps)].concat());
        }
        let is_pypy = folder_name.starts_with("pypy");
        let is_musl = file.interpreter.as_ref().is_some_and(|loader| text::file_name(loader).starts_with("ld-musl"));
        let python = Self {
            suffixes: Vec::new(),
            executable,
            program,
            prefix,
            version,
            is_free_threaded,
            is_pypy,
            platform: file.platform,
            is_musl,
            made_by_uv: setting("uv").is_some(),
            standard_library,
            install_folder,
            sites,
            listed_sites,
            gaps,
        };
        Ok((python, file))
    }

    /// Whether a file is the interpreter's program or its shared library.
    pub fn is_made_of(&self, path: &Path) -> bool {
        path == self.program
            || (path.parent() == self.standard_library.parent() && text::file_name(path).starts_with("libpython"))
    }

    /// Its shared library, if it was built with one.
    pub fn shared_library(&self, files: &Files) -> Option<PathBuf> {
        let folder = self.standard_library.parent()?;
        let multiarch = folder.join(format!("{}-linux-gnu", self.platform));
        let flag = if self.is_free_threaded { "t" } else { "" };
        let name = format!("libpython{}.{}{flag}.so.1.0", self.version.0, self.version.1);
        [folder.join(&name), multiarch.join(&name)].into_iter().find(|path| files.is_file(path))
    }

    /// Whether a file or a folder belongs to the standard library.
    pub fn is_standard(&self, path: &Path) -> bool {
        let first = path.strip_prefix(&self.standard_library).ok().and_then(|inner| inner.iter().next());
        first.is_some_and(|first| first != "site-packages" && first != "dist-packages")
    }

    pub fn extension_folder(&self) -> PathBuf {
        self.standard_library.join("lib-dynload")
    }
}

impl std::fmt::Display for Interpreter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = if self.is_pypy { "PyPy" } else { "Python" };
        let flag = if self.is_free_threaded { "t" } else { "" };
        write!(formatter, "{name} {}.{}{flag}", self.version.0, self.version.1)
    }
}

/// `python`, `python3`, `python3.13t` or `pypy3`, but not `python3-config`.
pub fn is_interpreter_name(name: &str) -> bool {
    let rest =
        name.strip_prefix("python").or(name.strip_prefix("pypy")).map(|rest| rest.trim_end_matches(['t', 'm', 'd']));
    rest.is_some_and(|rest| rest.chars().all(|character| character.is_ascii_digit() || character == '.'))
}

/// The release of Python that a library such as `libpython3.8.so.1.0` belongs to.
pub fn release_of_library(name: &str) -> Option<(u64, u64)> {
    parse_name(name.strip_prefix("lib")?).map(|(release, _)| release)
}

/// The version in a name such as `python3.13t` or `python3.8.so.1.0`, and whether it is free-threaded.
fn parse_name(name: &str) -> Option<((u64, u64), bool)> {
    let rest = name.strip_prefix("python").or(name.strip_prefix("pypy"))?;
    let version = Version::parse(rest).filter(|version| version.major() == 3 && version.numbers().len() > 1)?;
    Some((
        version.release(),
        rest.trim_start_matches(|character: char| character.is_ascii_digit() || character == '.').starts_with('t'),
    ))
}

fn standard_library(
    files: &Files,
    base: &Path,
    wanted: Option<((u64, u64), Option<bool>)>,
    gaps: &mut Vec<Gap>,
) -> Option<PathBuf> {
    let mut found = Vec::new();
    for lib in ["lib64", "lib"].map(|name| base.join(name)) {
        for name in files.list(&lib).or_gap(gaps) {
            let Some((version, threaded)) = name.to_str().and_then(parse_name) else { continue };
            let folder = lib.join(name);
            if wanted.is_none_or(|wanted| wanted.0 == version)
                && ["os.py", "os.pyc"].iter().any(|mark| files.is_file(&folder.join(mark)))
            {
                found.push((wanted.and_then(|wanted| wanted.1).unwrap_or(false) == threaded, version, folder));
            }
        }
    }
    files.real_path(&found.into_iter().max()?.2)
}

/// Follows a pyenv or asdf shim, as its version files direct.
fn shim_target(files: &Files, machine: &Machine, shim: &Path, gaps: &mut Vec<Gap>) -> Option<PathBuf> {
    let root = shim.parent().filter(|folder| folder.ends_with("shims"))?.parent()?;
    let mut nearest = |name: &str, global: PathBuf| {
        let local = files.working_folder().ancestors().map(|folder| folder.join(name));
        local.chain([global]).find_map(|path| files.optional_text(&path).or_gap(gaps))
    };
    let variable = |name| machine.variable(name).map(|value| value.to_string_lossy().into_owned());
    let (versions, installs) = if files.is_folder(&root.join("installs/python")) {
        let mut tools = || nearest(".tool-versions", root.with_file_name(".tool-versions"));
        let listed = || Some(tools()?.lines().find_map(|line| line.strip_prefix("python "))?.to_owned());
        (variable("ASDF_PYTHON_VERSION").or_else(listed)?, root.join("installs/python"))
    } else {
        let listed = || nearest(".python-version", root.join("version"));
        (variable("PYENV_VERSION").or_else(listed)?, root.join("versions"))
    };
    let installed: Vec<String> =
        files.list(&installs).or_gap(gaps).iter().map(|name| name.to_string_lossy().into_owned()).collect();
    versions.split([':', ' ', '\n']).filter(|wanted| !wanted.is_empty()).find_map(|wanted| {
        // A version such as 3.11 stands for the newest 3.11.x.
        let fitting = installed.iter().filter(|name| *name == wanted || name.starts_with(&format!("{wanted}.")));
        let chosen = fitting.max_by_key(|name| (*name == wanted, Version::parse(name)))?;
        Some(installs.join(chosen).join("bin").join(shim.file_name()?)).filter(|path| files.is_file(path))
    })
}
