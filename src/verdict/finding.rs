//! A fault with its severity, and all that is needed to show it without the process that it arose in.

use std::ops::Range;
use std::path::PathBuf;

use super::fix::Fix;
use super::grade::{Evidence, Reach, Severity, grade};
use crate::checks::Fault;
use crate::scenario::Lead;

#[derive(Clone)]
pub struct Finding {
    pub fault: Fault,
    pub evidence: Evidence,
    pub severity: Severity,
    /// Why it has that severity.
    pub reason: &'static str,
    pub order: Vec<String>,
    pub chains: Vec<Chain>,
    /// Its objects and the links of its chains, as its own process maps them.
    pub mapped: Vec<Mapped>,
    pub packages: Vec<String>,
    /// The packages and objects of each fault that was merged into it.
    pub members: Vec<(Vec<String>, Vec<PathBuf>)>,
    /// The file that fails to load.
    pub subject: Option<PathBuf>,
    /// The packages whose files fail to load.
    pub victims: Vec<String>,
    /// The files that are at fault, by names that a move or an upgrade leaves alone.
    pub files: Vec<String>,
    pub excerpt: Option<Excerpt>,
    /// What brings it about, in order.
    pub statements: Vec<Statement>,
    /// Folders that must be on `sys.path` for those statements.
    pub import_path: Vec<PathBuf>,
    pub reproduce: Option<String>,
    /// The same without its probe, if that is too long to read.
    pub reproduce_imports: Option<String>,
    pub fixes: Vec<Fix>,
}

/// How an object came into the process.
#[derive(Clone)]
pub struct Chain {
    pub lead: Lead,
    pub links: Vec<String>,
    /// The files behind the links, none left out.
    pub files: Vec<PathBuf>,
    /// Where the last link is from, and how it was found.
    pub remark: String,
}

#[derive(Clone)]
pub struct Mapped {
    pub path: PathBuf,
    /// Its place in the order of mapping, from 0.
    pub position: usize,
    /// Whether it is there only because a load that nothing showed is assumed.
    pub is_assumed: bool,
}

/// The line of Python that leads to a failing load.
#[derive(Clone)]
pub struct Excerpt {
    pub file: String,
    pub line: usize,
    pub text: String,
    pub range: Range<usize>,
    pub label: &'static str,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Statement {
    Import(String),
    /// Opens a library, globally or not.
    Open(PathBuf, bool),
    /// Asks `ctypes.util.find_library` for a name.
    Find(String),
    Run(PathBuf),
}

impl Finding {
    /// A graded fault, whose story is still to be filled in.
    pub fn new(fault: Fault, evidence: Evidence) -> Self {
        let (severity, reason) = grade(evidence);
        Self {
            fault,
            evidence,
            severity,
            reason,
            order: Vec::new(),
            chains: Vec::new(),
            mapped: Vec::new(),
            packages: Vec::new(),
            members: Vec::new(),
            subject: None,
            victims: Vec::new(),
            files: Vec::new(),
            excerpt: None,
            statements: Vec::new(),
            import_path: Vec::new(),
            reproduce: None,
            reproduce_imports: None,
            fixes: Vec::new(),
        }
    }

    /// Grades it again, now that a log shows it.
    pub fn mark_as_happened(&mut self) {
        if self.severity < Severity::Error {
            self.evidence.reach = Reach::Logged;
            (self.severity, self.reason) = grade(self.evidence);
        }
    }

    pub fn shares_cause(&self, other: &Self) -> bool {
        self.fault.shares_cause(&other.fault)
    }
}
