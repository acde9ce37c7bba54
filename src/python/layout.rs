//! What is to be read of a target, and which part of it is judged.

use std::path::PathBuf;

use super::Interpreter;
use super::requirement::Requirement;
use super::wheel::WheelName;
use crate::files::Gap;
use crate::knowledge::Release;

/// Where a target's files are.
#[derive(Clone, Default)]
pub struct Layout {
    pub interpreter: Option<Interpreter>,
    /// Site folders that come before the interpreter's own.
    pub sites: Vec<PathBuf>,
    /// Files outside any site folder: a library tree, a build folder, a single program.
    pub loose: Vec<PathBuf>,
    /// Whether the loose files are the user's own build output.
    pub loose_is_own: bool,
    /// What the project of the loose files declares that it needs.
    pub loose_requirements: Vec<Requirement>,
    /// The real path of the program that opens the loose files, or that embeds the interpreter.
    pub host: Option<PathBuf>,
    /// Whether the loose files are a whole tree, so that a library which is not among them is not in it.
    pub is_tree: bool,
    /// The folder that Python searches first: that of the script, or the working folder.
    pub first_on_path: Option<PathBuf>,
    /// Whether Python is started with `-I` or `-P`, and so puts no folder first.
    pub has_safe_path: bool,
    /// A folder that it may search, and that is therefore tried last.
    pub last_on_path: Option<PathBuf>,
    /// The folder of the application that is started, which may hold extensions that were built in place.
    pub application: Option<PathBuf>,
    pub running: Option<Running>,
    /// The system that is only named, on which it is judged.
    pub release: Option<Release>,
    pub stand_in: Option<StandIn>,
    pub focus: Focus,
    /// Distributions that come from wheels, and are not really installed.
    pub wheels: Vec<WheelName>,
    /// The folder of the project that is being checked. What was installed from it is the user's own.
    pub project: Option<PathBuf>,
    /// What could not be read while the target was recognised.
    pub gaps: Vec<Gap>,
}

/// Why this machine's interpreter stands in for the system's.
#[derive(Clone, Copy, PartialEq)]
pub enum StandIn {
    /// The system has none of that release.
    SameRelease,
    /// Neither has one, so this machine's is given the release and the suffixes that the packages are built for.
    OtherRelease,
}

/// What a running process has loaded. All paths are real.
#[derive(Clone)]
pub struct Running {
    pub program: PathBuf,
    pub libraries: Vec<PathBuf>,
}

/// The part of an environment that is judged. The rest only takes part in its scenarios.
#[derive(Clone, Default)]
pub enum Focus {
    #[default]
    Everything,
    Under(Vec<PathBuf>),
    Wheels,
}
