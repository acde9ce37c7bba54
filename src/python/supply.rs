//! Where the target ends and the system begins.

use std::path::{Path, PathBuf};

use super::{Environment, StandIn};
use crate::loader::Supply;
use crate::{knowledge, text};

impl Environment {
    /// What the system is taken to supply, if not all of its files are at hand.
    pub fn supply(&self) -> Option<Supply> {
        match (&self.release, self.stand_in) {
            (Some(release), _) => Some(Supply { release: Some(release.clone()), ..self.supply_of_any_system() }),
            (None, Some(_)) => Some(Supply { own: None, ..self.supply_of_any_system() }),
            (None, None) => None,
        }
    }

    /// A system that has whatever library and version the target does not bring itself.
    pub fn supply_of_any_system(&self) -> Supply {
        let mut own = Vec::new();
        let mut stand_ins = Vec::new();
        let mut own_names = Vec::new();
        match &self.interpreter {
            Some(python)
                if self.files.is_conda_prefix(&python.prefix) && python.program.starts_with(&python.prefix) =>
            {
                own.push(python.prefix.clone())
            }
            Some(python) => {
                stand_ins.extend([python.program.clone(), python.extension_folder()]);
                stand_ins.extend(python.shared_library(&self.files).map(|path| self.files.entry_path(&path)));
                own.extend(Some(python.prefix.clone()).filter(|prefix| !python.standard_library.starts_with(prefix)));
            }
            None => {}
        }
        for (_, package) in self.packages().filter(|(_, package)| !package.is_standard_library) {
            for native in package.natives.iter().map(|&id| self.native(id)) {
                let place = if package.is_installed { native.location.parent() } else { own_tree(&native.location) };
                own.push(place.unwrap_or(&native.location).to_owned());
                own_names.push(native.name());
            }
            let recorded = package.distribution.files.iter().map(|file| text::file_name(&file.path).into_owned());
            own_names.extend(recorded.filter(|name| text::is_library_name(name.as_bytes())));
        }
        own.sort();
        own.dedup_by(|inner: &mut PathBuf, outer| inner.starts_with(outer));
        own_names.sort();
        let is_other_python = self.stand_in == Some(StandIn::OtherRelease);
        Supply { stand_ins, own: Some(own), own_names, is_other_python, ..Supply::default() }
    }
}

/// The folder that holds a loose file and its libraries, unless it is one that a package manager fills.
fn own_tree(file: &Path) -> Option<&Path> {
    let places = &knowledge::programs().places;
    places.tree_of(file).filter(|tree| !places.system.iter().any(|system| tree.starts_with(system)))
}
