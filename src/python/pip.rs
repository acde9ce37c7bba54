//! Which wheel pip would pick for an interpreter, and which it would refuse.

use super::metadata::TagRank;
use super::wheel::{Wheel, WheelName};
use super::{Interpreter, metadata, requirement};
use crate::files::Files;
use crate::knowledge::Version;

/// From this release on, a `linux_*` wheel ranks above every manylinux one, and no longer below.
const PLAIN_LINUX_FIRST: (u64, u64) = (26, 3);

pub struct WheelPicker<'a> {
    python: &'a Interpreter,
    glibc: Option<Version>,
    prefers_plain_linux: bool,
}

impl<'a> WheelPicker<'a> {
    /// The pip that is installed for an interpreter. Without one, wheels rank as for older releases and for uv.
    pub fn of(files: &Files, python: &'a Interpreter, glibc: Option<Version>) -> Self {
        // A site folder that cannot be listed becomes a gap when the environment is read.
        let mut names = python.sites.iter().flat_map(|site| files.list(site).unwrap_or_default());
        let release =
            names.find_map(|name| Version::parse(name.to_str()?.strip_prefix("pip-")?.strip_suffix(".dist-info")?));
        Self { python, glibc, prefers_plain_linux: release.is_some_and(|pip| pip.release() >= PLAIN_LINUX_FIRST) }
    }

    /// Sorts wheels by distribution, and those of each in the order in which pip tries them. The ones whose tags
    /// do not suit come last, the newest first.
    pub fn sort(&self, wheels: &mut [WheelName]) {
        wheels.sort_by_cached_key(|wheel| {
            let rank = self.rank(wheel);
            let is_final = wheel.version.as_ref().is_some_and(|version| !version.any_prerelease());
            let preference = (rank.is_some(), is_final, wheel.version.clone(), rank, wheel.build);
            (wheel.distribution.clone(), std::cmp::Reverse(preference))
        });
    }

    pub fn suits(&self, wheel: &WheelName) -> bool {
        self.rank(wheel).is_some()
    }

    /// Whether a wheel's tags name another interpreter, architecture or kind of system.
    pub fn is_foreign(&self, wheel: &WheelName) -> bool {
        metadata::tag_rank(&wheel.tag, self.python, None).is_none()
    }

    /// Why it would not install a wheel.
    pub fn refusal(&self, wheel: &Wheel) -> Option<String> {
        let python = self.python;
        let tag = &wheel.name.tag;
        if self.is_foreign(&wheel.name) {
            return Some(format!("its tag {tag} does not suit {python} on this system"));
        }
        if let Some(glibc) = &self.glibc
            && !self.suits(&wheel.name)
        {
            return Some(format!("its tag {tag} asks for a newer glibc than {glibc}"));
        }
        let wanted = wheel.requires_python.as_ref()?;
        requirement::excludes_python(wanted, python.version)
            .then(|| format!("it requires Python {wanted}, and this is {python}"))
    }

    fn rank(&self, wheel: &WheelName) -> Option<TagRank> {
        let mut rank = metadata::tag_rank(&wheel.tag, self.python, self.glibc.as_ref())?;
        let plain = format!("linux_{}", self.python.platform);
        if self.prefers_plain_linux && wheel.tag.split(['-', '.']).any(|part| part == plain) {
            rank.platform = u64::MAX;
        }
        Some(rank)
    }
}
