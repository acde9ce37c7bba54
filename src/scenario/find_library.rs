//! `ctypes.util.find_library`, which asks other programs and not the loader.
//!
//! CPython takes any `libNAME.*` that `/sbin/ldconfig -p` lists. Then it asks the C compiler and the linker for
//! `libNAME.so`, and reads that file's SONAME with `objdump`. conda's Python first looks in `sys.prefix`, which in a
//! virtual environment is that environment, and not the conda prefix under it.

use std::path::{Path, PathBuf};

use super::session::Session;
use crate::knowledge;
use crate::loader::{Candidate, Flavor, Found, ObjectId};
use crate::python::Interpreter;

impl Session<'_> {
    /// Each answer that the search may give. `folders` are those that the variables name for the linker.
    pub(super) fn find_library(
        &self,
        name: &str,
        folders: &[PathBuf],
        has_unknown_folders: bool,
    ) -> Vec<Option<String>> {
        let environment = self.simulator.environment;
        let system = &self.run.process.system;
        let files = &environment.files;
        let linked = format!("lib{name}.so");
        let is_condas = |python: &&Interpreter| {
            python.standard_library.ancestors().nth(2).is_some_and(|base| files.is_conda_prefix(base))
        };
        let conda = environment.interpreter.iter().filter(is_condas);
        let in_prefix = conda
            .flat_map(|python| [name, &linked].map(|file| python.prefix.join("lib").join(file)))
            .find(|path| files.is_file(path));
        let cached =
            || if files.is_file("/sbin/ldconfig".as_ref()) { system.cached_name(&format!("lib{name}.")) } else { None };
        let supplied = || cached().filter(|found| !system.withholds(found.as_ref()));
        if let Some(found) = in_prefix.map(|path| path.to_string_lossy().into_owned()).or_else(supplied) {
            return vec![Some(found)];
        }
        if system.settings.supply.as_ref().is_some_and(|supply| supply.own.is_some()) {
            let soname = knowledge::system().holding(&linked).map(|library| library.soname(&linked).to_owned());
            return match soname {
                Some(soname) if system.assumes(soname.as_ref()) => vec![Some(soname)],
                None if system.assumes(linked.as_ref()) => vec![None, Some(linked)],
                _ => vec![None],
            };
        }
        if system.has_unknown_places {
            return Vec::new();
        }
        // The linker is another program, so the search path that is built into Python means nothing to it.
        let mut searched = self.run.process.places(ObjectId::PROGRAM, linked.as_ref());
        searched.retain(|place| !matches!(place.found, Found::Rpath(_) | Found::Runpath(_)));
        let searched = searched.into_iter().map(|place| place.path);
        let folders = folders.iter().map(PathBuf::as_path).chain([Path::new("/usr/local/lib")]);
        let places: Vec<PathBuf> = searched.chain(folders.map(|folder| folder.join(&linked))).collect();
        let soname = |path: &PathBuf| match system.candidate(path) {
            Candidate::Usable(image) => Some(image.file.dynamic.soname.as_ref()?.to_string_lossy().into_owned()),
            _ => None,
        };
        let has_tool = |tool: &str| files.is_file(&Path::new("/usr/bin").join(tool));
        // Alpine's Python looks in the folders itself, where the official image's does not.
        let lead = format!("{linked}.");
        let versioned = |folder: &Path| {
            files
                .list(folder)
                .ok()?
                .into_iter()
                .filter_map(|name| name.into_string().ok())
                .find(|name| name.starts_with(&lead))
        };
        let can_link = has_tool("ld") && has_tool("objdump");
        match places.iter().find_map(soname) {
            Some(found) if can_link => vec![Some(found)],
            None if can_link && has_unknown_folders => Vec::new(),
            found if system.libc.flavor == Flavor::Musl => {
                let found = found.or_else(|| places.iter().find_map(|path| versioned(path.parent()?)));
                if name == "c" || name == "m" { Vec::new() } else { crate::text::distinct([None, found]) }
            }
            _ => vec![None],
        }
    }
}
