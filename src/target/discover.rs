//! Finds the Python environments in a root, or in a folder that is not one itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::command::started_python;
use super::root::Root;
use crate::elf::Store;
use crate::files::{Files, Gap, OrGap, Walk};
use crate::python::{Interpreter, interpreter};
use crate::text;

/// What a running system mounts at its top. None of it is installed there.
const MOUNTS: [&str; 4] = ["proc", "sys", "dev", "run"];
const NEVER_ENTERED: [&[u8]; 3] = [b"__pycache__", b".git", b"node_modules"];
const MARKS: [&[u8]; 4] = [b"pyvenv.cfg", b"CACHEDIR.TAG", b"index.json", b"RECORD"];

#[derive(Default)]
pub struct Discovered {
    /// Each environment once. In a root, the one that its variables choose comes first.
    pub environments: Vec<Interpreter>,
    /// Whether there is such a first one.
    pub has_default: bool,
    /// The folders of all environments, usable or not, as they were reached.
    pub homes: Vec<PathBuf>,
    /// The environments that cannot be judged, and the folders that could not be searched.
    pub gaps: Vec<Gap>,
    /// Folders of installed packages with native files, which no interpreter here has on its path.
    pub strays: Vec<Gap>,
    /// The virtual environments that the root's variables choose, and that cannot start.
    pub unusable: Vec<Gap>,
}

/// The interpreter that a root starts, or else the one that its variables choose: that of the active environment, or the
/// first on `PATH`.
pub fn default_python(root: &Root, store: &Store) -> Result<Interpreter, String> {
    let files = &*root.files;
    let machine = &*root.machine;
    if let Some(python) =
        started_python(&root.launch).and_then(|path| Interpreter::at(files, machine, store, path).ok())
    {
        return Ok(python);
    }
    let mut active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(|name| machine.variable(name));
    if let Some(python) = active.find_map(|prefix| Interpreter::of_prefix(files, machine, store, prefix.as_ref())?.ok())
    {
        return Ok(python);
    }
    let mut names = ["python3", "python"];
    let path = search_path(root);
    names.sort_by_key(|name| path.iter().position(|folder| files.is_file(&folder.join(name))).unwrap_or(usize::MAX));
    let on_path = |name| Interpreter::on_path(files, machine, store, name);
    on_path(names[0]).or_else(|error| on_path(names[1]).map_err(|_| error))
}

/// `folder` is a real path.
pub fn environments(root: &Root, folder: &Path) -> Discovered {
    let files = &*root.files;
    let store = Store::default();
    let is_whole = folder == Path::new("/");
    let Walk { mut paths, gaps } = search(files, folder);
    let caches = caches(files, folder, &paths);
    paths.retain(|path| !path.ancestors().any(|above| caches.contains(above)));

    let mut found = Discovered { gaps, ..Discovered::default() };
    found.environments.extend(is_whole.then(|| default_python(root, &store).ok()).flatten());
    found.has_default = !found.environments.is_empty();
    for (home, programs) in candidates(&paths) {
        let is_venv = files.is_file(&home.join("pyvenv.cfg"));
        let attempts = match is_venv {
            true => Vec::from_iter(Interpreter::of_prefix(files, &root.machine, &store, home).map(|one| (home, one))),
            false => {
                programs.into_iter().map(|path| (path, Interpreter::at(files, &root.machine, &store, path))).collect()
            }
        };
        for (path, attempt) in attempts {
            match attempt {
                // A link to an interpreter elsewhere is no environment of this folder.
                Ok(python) if !is_venv && !python.prefix.starts_with(folder) => continue,
                Ok(python) => found.environments.push(python),
                Err(reason) if is_venv && is_whole && is_chosen(root, home) => {
                    found.unusable.push(Gap::new(path, reason))
                }
                Err(reason) => found.gaps.push(Gap::new(path, format!("this Python cannot be judged: {reason}"))),
            }
            found.homes.push(home.to_owned());
        }
    }
    let mut seen = FxHashSet::default();
    found.environments.retain(|python| seen.insert((python.prefix.clone(), python.standard_library.clone())));
    found.strays = strays(root, &paths, &found);
    found
}

/// The interpreters, the libraries and the marks under a folder.
fn search(files: &Files, folder: &Path) -> Walk {
    let enter = |name: &[u8]| !NEVER_ENTERED.contains(&name);
    let wanted = |name: &[u8]| {
        MARKS.contains(&name)
            || text::is_library_name(name)
            || str::from_utf8(name).is_ok_and(interpreter::is_interpreter_name)
    };
    if folder != Path::new("/") {
        return files.walk(folder, &enter, &wanted);
    }
    let mut all = Walk::default();
    for name in files.list(folder).or_gap(&mut all.gaps) {
        let top = folder.join(&name);
        if !MOUNTS.iter().any(|mount| name == *mount) && files.real_path(&top).as_ref() == Some(&top) {
            let walk = files.walk(&top, &enter, &wanted);
            all.paths.extend(walk.paths);
            all.gaps.extend(walk.gaps);
        }
    }
    all
}

/// The caches of uv and the like, and conda's extracted packages. Nothing runs from them.
fn caches(files: &Files, folder: &Path, paths: &[PathBuf]) -> FxHashSet<PathBuf> {
    let cache = |path: &PathBuf| match path.parent()? {
        // uv, virtualenv and pixi tag their environments too.
        tagged if path.ends_with("CACHEDIR.TAG") && !files.is_environment(tagged) => Some(tagged.to_owned()),
        info if path.ends_with("info/index.json") => info.parent().map(Path::to_owned),
        _ => None,
    };
    paths.iter().filter_map(cache).filter(|cache| cache != folder).collect()
}

/// Each folder that may be an environment, with the interpreters in its `bin`, the usual names first.
fn candidates(paths: &[PathBuf]) -> BTreeMap<&Path, Vec<&Path>> {
    let mut homes: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    // What lies inside an installed package is its data.
    for path in paths.iter().filter(|path| named_site(path).is_none()) {
        let Some(folder) = path.parent() else { continue };
        if path.ends_with("pyvenv.cfg") {
            homes.entry(folder).or_default();
        } else if folder.ends_with("bin") && interpreter::is_interpreter_name(&text::file_name(path)) {
            homes.entry(folder.parent().unwrap_or(folder)).or_default().push(path);
        }
    }
    for programs in homes.values_mut() {
        programs.sort_by_key(|path| (!path.ends_with("python3"), path.as_os_str().len()));
    }
    homes
}

fn strays(root: &Root, paths: &[PathBuf], found: &Discovered) -> Vec<Gap> {
    let files = &root.files;
    let records = paths.iter().filter(|path| path.ends_with("RECORD")).filter_map(|path| path.parent());
    let sites: FxHashSet<&Path> =
        records.filter(|folder| folder.extension() == Some("dist-info".as_ref())).filter_map(Path::parent).collect();
    let libraries = paths.iter().filter(|path| text::is_library_name(text::file_name(path).as_bytes()));
    let with_libraries: BTreeSet<&Path> = libraries
        .filter_map(|path| named_site(path).or_else(|| path.ancestors().find(|above| sites.contains(above))))
        .collect();

    let variable = root.machine.variable("PYTHONPATH").unwrap_or_default();
    let own = found.environments.iter().flat_map(|python| python.sites.iter().cloned());
    let reported = found.gaps.iter().chain(&found.unusable).map(|gap| gap.path.clone());
    let covered: FxHashSet<PathBuf> =
        own.chain(reported).chain(std::env::split_paths(&variable)).filter_map(|path| files.real_path(&path)).collect();
    let is_stray =
        |site: &&Path| files.real_path(site).is_some_and(|real| !real.ancestors().any(|above| covered.contains(above)));
    let reason = "these packages are on the path of no Python that was found; name the folder as a target";
    with_libraries.into_iter().filter(is_stray).map(|site| Gap::new(site, reason)).collect()
}

/// The outermost `site-packages` or `dist-packages` folder that a path lies in.
fn named_site(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|above| above.ends_with("site-packages") || above.ends_with("dist-packages")).last()
}

fn is_chosen(root: &Root, home: &Path) -> bool {
    let active = root.machine.variable("VIRTUAL_ENV").map(|prefix| Path::new(&prefix).join("bin"));
    let bin = root.files.real_path(&home.join("bin"));
    bin.is_some() && search_path(root).into_iter().chain(active).any(|folder| root.files.real_path(&folder) == bin)
}

fn search_path(root: &Root) -> Vec<PathBuf> {
    std::env::split_paths(&root.machine.variable("PATH").unwrap_or_default()).collect()
}
