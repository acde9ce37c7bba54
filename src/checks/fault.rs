//! What a rule reports: plain data, with the evidence from which `verdict` grades it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Rule;
use super::cause::Cause;
use crate::files::Gap;
use crate::knowledge::Version;
use crate::loader::{ObjectId, Process};
use crate::python::PackageId;

/// How many symbols, and how many of the loader's errors, a fault keeps.
pub const MOST_SYMBOLS: usize = 10;
pub const MOST_ERRORS: usize = 256;

/// What happens where the fault arises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// A load fails for want of something, as optional plug-ins do in working environments.
    Absence,
    /// A load fails although everything is there.
    Mismatch,
    /// An extension loads, and its init function raises this exception.
    Refusal(&'static str),
    /// A load kills the process.
    Crash,
    /// A load succeeds, and the first call of a function that it binds lazily kills the process.
    UnboundCall,
    /// The loads succeed, and the process is damaged.
    Corruption,
    /// A framework checks its CUDA libraries, the driver or the GPU, and raises.
    Rejection,
    /// A framework makes such a check, and goes on without the GPU.
    LostBackEnd,
    /// The loads succeed. Whether harm follows depends on use, or on a machine, that cannot be seen.
    Latent,
    /// An image's settings make it fail, and the command that starts the container may override them.
    Overridable,
    /// The user's own file works here, and is likely to fail elsewhere.
    Unportable,
    /// The user's own file would fail elsewhere, but its wheel is not meant for other machines.
    Unshipped,
    /// The user's own file needs more than the user allows.
    AboveLimit,
    /// Something could not be inspected.
    Unknown,
}

/// How to show a fault by running something.
#[derive(Clone, PartialEq)]
pub enum Probe {
    /// The imports show it.
    Imports,
    /// Opening the file by itself shows it. Its package may stop earlier, for another reason.
    File,
    /// This Python code shows it, after the imports.
    Code(String),
    /// Nothing shows it without hardware, or without use that cannot be seen.
    None,
}

/// A lasting remedy. It is worded later, for the environment's installer. Cures of different kinds are alternatives,
/// the likeliest first, and those of one kind are carried out together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cure {
    /// What the user can do, and no command does.
    Advice(String),
    /// What the user can do, and the command for it, which is quoted already.
    Run(String, String),
    /// How a file should be built. That is for its maintainers, unless it is the user's own.
    Rebuild(PathBuf, String),
    Reinstall(PackageId),
    /// Reinstall it past the installer's cache, which may hold a build from another system.
    Refetch(PackageId),
    /// Build it from its source, against what is installed.
    Compile(PackageId),
    Upgrade(PackageId),
    /// Install a distribution at versions such as `==1.9.0`.
    Pin(PackageId, String),
    /// Install releases that go together, if `rules/` knows those of the two.
    Align([PackageId; 2]),
    /// Install its build for a CUDA major.
    ForCuda(PackageId, u64),
    /// Swap a wheel for conda-forge's build, in a conda environment.
    FromCondaForge(PackageId),
    /// Swap it for its build without a user interface, if `rules/` knows one.
    Headless(PackageId),
    /// Remove all of these builds of one thing, and install one again, by default the first.
    KeepOne(Vec<PackageId>),
    /// Install whatever holds this library.
    Provide(String),
    Delete(PathBuf),
    ClearExecutableStack(PathBuf),
    /// Change how this file of the user's own is built.
    Build(PathBuf, Edit),
}

/// A change to a build. It is worded later, for the project's build system.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Edit {
    /// Link the system library that defines these symbols, if there is one.
    Link(Vec<String>),
    HideArchives,
    HideSources,
    /// Search these folders, beside those that it finds from `$ORIGIN` already.
    SearchPath(String),
    DropSearchPath,
    /// Search the folders from which the linker took its libraries.
    SearchLinkFolders,
    /// Export a program's symbols to the libraries that it opens.
    Export,
    /// Link the library with this file name, although nothing in it is called.
    KeepNeeded(String),
    /// Define a macro, as in `NAME=1`.
    Define(String),
    UnlinkPython,
    RaiseStableAbi(Version),
    /// Keep to the limited API of a release; by default the interpreter's.
    LimitApi(Option<Version>),
}

/// A change that the simulator can try.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Change {
    DropPath(OsString),
    AddPath(Vec<PathBuf>),
    Preload(Vec<PathBuf>),
    ImportFirst(String),
}

impl Harm {
    /// Whether it is an exception, which Python code can catch.
    pub fn raises(self) -> bool {
        matches!(self, Self::Absence | Self::Mismatch | Self::Refusal(_))
    }

    /// Whether the file that is opened does not come into use.
    pub fn is_failure(self) -> bool {
        self.raises() || self == Self::Crash
    }

    /// Whether the file that is opened cannot do its work, at once or from a call on.
    pub fn breaks_file(self) -> bool {
        self.is_failure() || self == Self::UnboundCall
    }

    /// Whether it arises during the loads, so that what code does before them can change it.
    pub fn is_immediate(self) -> bool {
        self.is_failure() || self == Self::Corruption
    }
}

#[derive(Clone)]
pub struct Fault {
    pub rule: &'static Rule,
    pub also: Vec<&'static Rule>,
    pub harm: Harm,
    /// One sentence.
    pub message: String,
    pub causes: Vec<Cause>,
    /// A package and a library, if the package may hold one file for each release of that library. Such
    /// variants fail for different names, and are still one finding.
    pub variant_of: Option<(String, String)>,
    /// A SONAME or a runtime of which two packages bring different copies. All the clashes over one are one finding.
    pub contested: Option<String>,
    /// A file that takes calls meant for others. All that it may do to them on use is one finding.
    pub captor: Option<PathBuf>,
    /// Paths, and the names of libraries that were not found.
    pub objects: Vec<PathBuf>,
    /// In a conflict, the file whose package is the one to do without.
    pub culprit: Option<PathBuf>,
    /// A sample, to show.
    pub symbols: Vec<String>,
    /// The symbols and versions that the loader did not find.
    pub lacking: Vec<String>,
    /// The symbols and versions in the first [`MOST_ERRORS`] errors, which are all that a baseline without `has_all_symbols` holds.
    pub first_lacking: Vec<String>,
    /// Packages that are at fault besides the owners of the objects.
    pub packages: Vec<PackageId>,
    /// The load in which it arises.
    pub load: Option<usize>,
    /// The objects whose way into the process is worth showing.
    pub involved: Vec<ObjectId>,
    pub details: Vec<String>,
    /// What the user would see; by default the loader's first error.
    pub symptom: Option<String>,
    pub loader_errors: Vec<String>,
    pub probe: Probe,
    /// Where several orders have the fault, the clearest is shown.
    pub clarity: u8,
    pub cures: Vec<Cure>,
    pub changes: Vec<Change>,
    /// Whether an installed version violates the requirement of the package that fails.
    pub breaks_requirement: bool,
    /// What could not be inspected because of it.
    pub gap: Option<Gap>,
}

impl Fault {
    pub fn new(rule: &'static Rule, harm: Harm, cause: Cause, message: String) -> Self {
        Self {
            rule,
            also: Vec::new(),
            harm,
            message,
            causes: vec![cause],
            variant_of: None,
            contested: None,
            captor: None,
            objects: Vec::new(),
            culprit: None,
            symbols: Vec::new(),
            lacking: Vec::new(),
            first_lacking: Vec::new(),
            packages: Vec::new(),
            load: None,
            involved: Vec::new(),
            details: Vec::new(),
            symptom: None,
            loader_errors: Vec::new(),
            probe: if harm.is_immediate() { Probe::Imports } else { Probe::None },
            clarity: 0,
            cures: Vec::new(),
            changes: Vec::new(),
            breaks_requirement: false,
            gap: None,
        }
    }

    pub fn has_rule(&self, name: &str) -> bool {
        [&self.rule].into_iter().chain(&self.also).any(|rule| rule.name == name)
    }

    pub fn shares_cause(&self, other: &Self) -> bool {
        self.causes.iter().any(|cause| other.causes.contains(cause))
    }

    /// Names loaded objects, and has their chains shown. The first is the culprit, unless another is blamed.
    pub fn involving(mut self, process: &Process, objects: impl IntoIterator<Item = ObjectId>) -> Self {
        for object in objects {
            self.culprit.get_or_insert_with(|| process[object].image.location.clone());
            self.involved.push(object);
            self.objects.push(process[object].image.location.clone());
        }
        self
    }

    pub fn naming<P: AsRef<Path>>(mut self, objects: impl IntoIterator<Item = P>) -> Self {
        self.objects.extend(objects.into_iter().map(|path| path.as_ref().to_owned()));
        self
    }

    pub fn symbols<T: Into<String>>(mut self, symbols: impl IntoIterator<Item = T>) -> Self {
        self.symbols.extend(symbols.into_iter().take(MOST_SYMBOLS).map(Into::into));
        self
    }

    pub fn blaming(self, process: &Process, object: ObjectId) -> Self {
        Self { culprit: Some(process[object].image.location.clone()), ..self }
    }

    pub fn at(self, load: Option<usize>) -> Self {
        Self { load, ..self }
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub fn symptom(self, symptom: impl Into<String>) -> Self {
        Self { symptom: Some(symptom.into()), ..self }
    }

    pub fn probe(self, probe: Probe) -> Self {
        Self { probe, ..self }
    }

    pub fn advice(self, advice: impl Into<String>) -> Self {
        self.cures([Cure::Advice(advice.into())])
    }

    pub fn rebuild(self, file: &Path, how: impl Into<String>) -> Self {
        self.cures([Cure::Rebuild(file.to_owned(), how.into())])
    }

    pub fn cures(mut self, cures: impl IntoIterator<Item = Cure>) -> Self {
        self.cures.extend(cures);
        self
    }

    pub fn edits(self, file: &Path, edits: impl IntoIterator<Item = Edit>) -> Self {
        self.cures(edits.into_iter().map(|edit| Cure::Build(file.to_owned(), edit)))
    }

    pub fn trying(mut self, changes: impl IntoIterator<Item = Change>) -> Self {
        self.changes.extend(changes);
        self
    }
}
