//! What an installer is asked to do, whichever installer it is.

use std::ffi::OsString;

use crate::python::Distribution;
use crate::verdict::{Effect, Operand};

/// A distribution's name, and a specifier such as `>=1.2` that may be empty.
pub type Wanted = (String, String);

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    /// Wheels only: to build another release from its source runs its code, and seldom works.
    Install,
    /// The same from conda-forge.
    InstallFromCondaForge,
    /// Exactly these wheels, and none of their dependencies.
    InstallOnly,
    /// A release that has been installed before. It may have been built from its source, so that is allowed.
    Restore,
    Upgrade,
    Reinstall,
    /// Reinstalls from a wheel only.
    ReinstallWheel,
    /// Reinstalls past the cache, which may hold a wheel that was built on another system.
    Refetch,
    /// Builds from source, against what is installed.
    Compile,
    Uninstall,
}

impl Verb {
    /// What the verb does to wheels.
    pub(super) fn effect(self) -> Effect {
        match self {
            Self::Install | Self::InstallOnly | Self::Restore => Effect::Install,
            Self::Reinstall | Self::ReinstallWheel | Self::Refetch => Effect::Install,
            Self::Upgrade => Effect::Upgrade,
            Self::Uninstall => Effect::Uninstall,
            Self::InstallFromCondaForge | Self::Compile => Effect::Other,
        }
    }
}

/// The release that is installed.
pub fn exact(distribution: &Distribution) -> Wanted {
    let specifier = distribution.version.as_ref().map(|version| format!("=={version}"));
    (distribution.name.clone(), specifier.unwrap_or_default())
}

pub fn any(name: &str) -> Wanted {
    (name.to_owned(), String::new())
}

/// Whether a specifier keeps later releases out.
pub(super) fn has_upper_limit(specifier: &str) -> bool {
    ["<", "==", "~="].iter().any(|operator| specifier.contains(operator))
}

/// The words of a fixed text, such as `install --no-deps`.
pub(super) fn words(text: &str) -> Vec<OsString> {
    text.split_whitespace().map(OsString::from).collect()
}

/// An operand that is spelled `NAME` and then `specifier`, after the words of `lead`.
pub(super) fn operand(wanted: &Wanted, lead: Vec<OsString>, specifier: &str) -> Operand {
    // A name from damaged metadata must not turn into an option.
    let word = format!("{}{specifier}", wanted.0).trim_start_matches('-').into();
    Operand { name: wanted.0.clone(), specifier: wanted.1.clone(), words: [lead, vec![word]].concat() }
}
