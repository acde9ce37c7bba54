//! What a verdict rests on, so that a change is judged only where it can make a difference.

use std::ffi::{OsStr, OsString};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::alone::Alone;
use super::subset::Subset;
use crate::checks::{Cause, Party};
use crate::loader::Settings;
use crate::python::PackageId;
use crate::scenario::{Remembered, Run};
use crate::text;
use crate::verdict::Finding;

#[derive(Default)]
pub struct Basis {
    /// The loader's settings under which the runs were made. They hold under no others.
    settings: Settings,
    /// The processes that were made for each package alone.
    runs: Vec<(PackageId, Arc<Run>)>,
    pub(super) parties: Vec<Party>,
    remembered: Remembered,
    /// The packages in whose processes each cause has arisen.
    origins: FxHashMap<Cause, Vec<PackageId>>,
    /// The packages whose processes ask for a library, by the family of its name.
    askers: OnceLock<FxHashMap<String, Vec<PackageId>>>,
}

impl Basis {
    pub(super) fn of(alone: &[Alone], settings: &Settings, remembered: &Remembered) -> Self {
        let mut basis = Self { settings: settings.clone(), remembered: remembered.clone(), ..Self::default() };
        for Alone { package, judged, runs, parties, .. } in alone {
            basis.runs.extend(runs.iter().map(|(_, run)| (*package, run.clone())));
            basis.parties.extend_from_slice(parties);
            for one in judged {
                basis.add_origin(&one.fault.causes, *package);
            }
        }
        basis
    }

    /// The runs so far, if they hold under some settings.
    pub fn runs_under(&self, settings: &Settings) -> Remembered {
        if *settings == self.settings { self.remembered.clone() } else { Remembered::default() }
    }

    pub(super) fn add_origin(&mut self, causes: &[Cause], package: PackageId) {
        for cause in causes {
            let packages = self.origins.entry(cause.clone()).or_default();
            packages.extend((packages.last() != Some(&package)).then_some(package));
        }
    }

    /// The packages in which a finding has arisen, and those whose processes ask for one of these libraries.
    pub fn subset(&self, finding: &Finding, libraries: &[OsString]) -> Subset {
        if self.runs.is_empty() {
            return Subset::Everything;
        }
        let origins = finding.fault.causes.iter().filter_map(|cause| self.origins.get(cause));
        let askers = libraries.iter().filter_map(|name| self.askers().get(&family(name)));
        let mut packages: Vec<PackageId> = origins.chain(askers).flatten().copied().collect();
        packages.sort_unstable();
        packages.dedup();
        Subset::Only(packages)
    }

    fn askers(&self) -> &FxHashMap<String, Vec<PackageId>> {
        self.askers.get_or_init(|| {
            let mut askers: FxHashMap<String, Vec<PackageId>> = FxHashMap::default();
            for runs in self.runs.chunk_by(|a, b| a.0 == b.0) {
                let requested = text::distinct(runs.iter().flat_map(|(_, run)| requests(run)));
                for name in text::distinct(requested.into_iter().map(family)) {
                    askers.entry(name).or_default().push(runs[0].0);
                }
            }
            askers
        })
    }
}

/// What a process has opened or needed, found or not.
fn requests(run: &Run) -> impl Iterator<Item = &OsStr> {
    let failed =
        run.loads.iter().filter_map(|load| load.failure()).map(|failure| (&failure.process, failure.first_added));
    let objects = [(&run.process, 0)]
        .into_iter()
        .chain(failed)
        .flat_map(|(process, first)| process.ids().skip(first).map(|id| &process[id]));
    let needed = objects.flat_map(|object| object.image.file.needed()).map(|name| name.as_os_str());
    needed.chain(run.loads.iter().map(|load| load.request.as_os_str()))
}

/// `find_library` answers one request with any release of a library.
fn family(request: &OsStr) -> String {
    text::family_name(&text::file_name(request.as_ref()))
}
