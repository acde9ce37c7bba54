//! The part of an environment that is judged.

use crate::python::PackageId;

/// The packages that are judged again.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subset {
    Everything,
    /// Sorted.
    Only(Vec<PackageId>),
}

impl Subset {
    pub(super) fn contains(&self, package: PackageId) -> bool {
        match self {
            Self::Everything => true,
            Self::Only(packages) => packages.binary_search(&package).is_ok(),
        }
    }
}
