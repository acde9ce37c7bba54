//! What a user does, and why that is simulated.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use super::run::Run;
use crate::imports::Script;
use crate::knowledge;
use crate::loader::Mode;
use crate::python::{Environment, NativeId, PackageId};

#[derive(Clone)]
pub struct Scenario {
    pub steps: Vec<Step>,
    /// Why it is simulated. The run does not depend on this, but the severity of its faults does.
    pub why: Why,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Step {
    /// Starts a program. Without this step, the process is the interpreter's, or an empty one for a plain library.
    Start(NativeId),
    Import(String),
    Script(Shared<Script>),
    /// Makes the loads that `rules/` lists for a top-level package, in place of following its import.
    Recipe(String),
    /// Opens a root on behalf of the package that the step before has imported, unless that has tried it.
    Load(NativeId),
    /// Opens a root by itself.
    Open(NativeId),
    /// Has the program that was started open a plug-in, by this name or path.
    PlugIn(PathBuf, Mode),
    /// Opens a file that a crash log names, as whatever code opened it then did.
    Logged(PathBuf),
    /// Calls the functions of an imported package that open libraries or name one of these files.
    Use(String, Vec<NativeId>),
    /// Takes a `Use` step for every imported package that has libraries which nothing has opened.
    UseImported,
    /// Makes the successful loads of another run again: all of them, or those that one package's code makes.
    Repeat(Shared<Run>, Option<PackageId>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Why {
    /// The user has said that this process will run.
    Declared,
    /// To see whether a root loads when no Python code comes before it.
    Screen(NativeId),
    /// The plain import of a top-level package.
    Package,
    /// The import of a public module that the plain import of its package does not reach.
    PublicModule,
    /// To see what the functions of a package open.
    OnUse,
    /// To see whether a root that no code was seen to open loads after its package's import.
    Unreached(NativeId),
    /// A program, and a plug-in that it may open.
    PlugIn,
    /// Two packages in one process, or two plug-ins of one program.
    Pair,
}

/// The one process that the user says will run.
#[derive(Clone, Default)]
pub struct Declared {
    pub imports: Vec<String>,
    /// The script runs after the imports.
    pub script: Option<Arc<Script>>,
}

impl Declared {
    /// The imports, the script, what a framework imports for it, and then the libraries that the imported packages open on use.
    pub fn scenario(&self, environment: &Environment) -> Scenario {
        let of_kernel = self.script.iter().flat_map(|script| script.first_imports());
        let of_kernel = of_kernel.filter(|module| environment.has_module(module));
        let mut steps: Vec<Step> = of_kernel.chain(&self.imports).cloned().map(Step::Import).collect();
        steps.extend(self.script.clone().map(Shared).map(Step::Script));
        for application in knowledge::launch().applications.iter().filter(|_| self.script.is_some()) {
            if environment.has_module(&application.package)
                && let Ok(code) = Script::parse(&application.name, application.code.as_bytes())
            {
                steps.push(Step::Script(Shared(Arc::new(code))));
            }
        }
        steps.push(Step::UseImported);
        Scenario { steps, why: Why::Declared }
    }
}

impl Step {
    pub(super) fn reads_python(&self) -> bool {
        matches!(self, Self::Import(_) | Self::Script(_) | Self::Use(..) | Self::UseImported)
    }
}

/// Something large that a step refers to. Two are equal only if they are the same object.
pub struct Shared<T>(pub Arc<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Shared<T> {}

impl<T> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
