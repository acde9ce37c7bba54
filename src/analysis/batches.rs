//! Deals the packages out to threads. This changes only how long a check takes.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rayon::prelude::*;

use crate::checks::Context;
use crate::python::PackageId;

/// Packages that one thread judges in turn.
pub(super) struct Batch {
    /// The base that their imports start from.
    pub base: Option<PackageId>,
    /// Their places in the list of all packages.
    pub places: Vec<usize>,
}

/// Divides packages into batches, the longest first.
///
/// Packages whose imports start from one base go together, after that base, so that it is followed once. A batch ends
/// when it holds as much other code as the base has, since following the base again then costs no more than the batch.
pub(super) fn deal(context: &Context, packages: &[PackageId]) -> Vec<Batch> {
    let environment = context.environment;
    let size = |package: PackageId| environment.package(package).distribution.code_size;
    let bases: Vec<Option<PackageId>> = packages.par_iter().map(|&package| base(context, package)).collect();
    let mut families: IndexMap<PackageId, Vec<usize>> =
        bases.iter().flatten().map(|&base| (base, Vec::new())).collect();
    let mut batches = Vec::new();
    for (place, (package, base)) in packages.iter().zip(&bases).enumerate() {
        if let Some(family) = families.get_mut(package) {
            family.insert(0, place);
        } else if let Some(base) = base {
            families[base].push(place);
        } else {
            batches.push(Batch { base: None, places: vec![place] });
        }
    }
    for (base, family) in families {
        let mut batch = Vec::new();
        let mut code = 0;
        for place in family {
            batch.push(place);
            if packages[place] != base {
                code = size(packages[place]).saturating_add(code);
                if code >= size(base) {
                    batches.push(Batch { base: Some(base), places: std::mem::take(&mut batch) });
                    code = 0;
                }
            }
        }
        batches.push(Batch { base: Some(base), places: batch });
    }
    batches.sort_by_cached_key(|batch| {
        Reverse(batch.places.iter().map(|&place| size(packages[place])).fold(0, u64::saturating_add))
    });
    batches
}

fn base(context: &Context, package: PackageId) -> Option<PackageId> {
    let environment = context.environment;
    let entry = environment
        .package(package)
        .distribution
        .entries
        .first()
        .filter(|_| environment.is_package_in_focus(package))?;
    environment.importer(context.simulator.bases_of(entry).first()?).filter(|&base| base != package)
}
