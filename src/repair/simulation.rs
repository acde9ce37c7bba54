//! Judges an environment as it would be after a transaction.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::transaction::{Payload, Transaction};
use super::{Setback, conda};
use crate::analysis::{self, Basis, FailingImport, Inputs};
use crate::files::{Files, Gap, Zip};
use crate::fixes::{self, Pip, Tool};
use crate::python::{Environment, Interpreter, PackageId, is_public};
use crate::target::{Options, Root, Target};
use crate::text;
use crate::verdict::{self, Finding, Severity, Statement};

/// The target, and all that is needed to open and judge it again.
pub struct Simulation<'a> {
    pub root: &'a Root,
    pub given: &'a Path,
    pub options: &'a Options,
    pub environment: &'a Environment,
    pub python: &'a Interpreter,
    /// What the user's options say about the processes of an environment.
    pub inputs: &'a dyn Fn(&Environment) -> Result<Inputs, String>,
}

/// An environment after a transaction.
pub struct Changed {
    pub transaction: Transaction,
    pub environment: Environment,
}

/// What is wrong with an environment.
pub struct Assessment {
    /// The findings as the user's options give them.
    findings: Vec<Finding>,
    /// With a declared order, those without it. They are notes beside that order, and still must not grow.
    undeclared: Vec<Finding>,
    gaps: Vec<Gap>,
    /// What stops the imports that were asked about.
    failing_imports: Vec<FailingImport>,
}

impl Simulation<'_> {
    pub(super) fn original(&self) -> &Environment {
        self.environment
    }

    /// The installer that can fetch other releases of a package, or why there is none.
    pub(super) fn downloader(&self, id: PackageId) -> Result<Pip, &'static str> {
        let distribution = &self.environment.package(id).distribution;
        let tool = Tool::of(self.environment, id).filter(|tool| tool.is_conda() || !distribution.is_direct);
        let pip = match tool.ok_or("it was not installed from an index")? {
            tool if tool.is_conda() => return Err("it is a conda package, whose releases only the solver chooses"),
            tool => tool.downloader().ok_or("only its project's manager can reach the project's indexes")?,
        };
        let files = &self.environment.files;
        let site = distribution.metadata.parent().and_then(|site| files.real_path(site));
        if site != files.real_path(&self.python.install_folder) {
            return Err("it lies outside the folder that the installer writes to");
        }
        if distribution.version.as_ref().is_none_or(|version| version.to_string().contains('+')) {
            return Err("its version is one of a special index, and could not be put back");
        }
        Ok(pip)
    }

    /// Lays a transaction over the real files, and reads the result.
    pub(super) fn apply(&self, transaction: &Transaction) -> Result<Changed, Setback> {
        let mut files = self.root.files.stacked(self.removed_paths(transaction), Zip::default());
        let mut options = self.options.clone();
        let (major, minor) = self.python.version;
        for download in transaction.wheels.values() {
            match &download.files {
                Payload::Wheel(path) => options.with.push(path.clone()),
                Payload::Prefix(folder) => {
                    files = self.lay_over(files, folder, &format!("lib/python{major}.{minor}/site-packages"))?;
                }
            }
        }
        for package in transaction.conda.iter().flat_map(|solution| &solution.linked) {
            let site = self.python.install_folder.strip_prefix(&self.python.prefix).unwrap_or(Path::new(""));
            conda::write_record(package, site)?;
            files = self.lay_over(files, &package.folder, "site-packages")?;
        }
        let root = Root { files: Arc::new(files), ..self.root.clone() };
        let mut target =
            Target::open(&root, self.given, &options).map_err(|error| Setback::Rejected(error.to_string()))?;
        match target.refused.pop() {
            Some(error) => Err(Setback::Rejected(error.to_string())),
            None => Ok(Changed { transaction: transaction.clone(), environment: target.read() }),
        }
    }

    /// Lays a folder over the environment's prefix, and its subfolder `site` over the folder for packages.
    fn lay_over(&self, files: Files, folder: &Path, site: &str) -> std::io::Result<Files> {
        let prefix = files.real_path(&self.python.prefix).unwrap_or_else(|| self.python.prefix.clone());
        let install_folder = files.entry_path(&self.python.install_folder);
        let files = files.mounted([], &prefix, &Files::under(folder)?);
        if prefix.join(site) == install_folder || !folder.join(site).is_dir() {
            return Ok(files);
        }
        Ok(files.mounted([], &install_folder, &Files::under(&folder.join(site))?))
    }

    fn removed_paths(&self, transaction: &Transaction) -> Vec<PathBuf> {
        let files = &self.environment.files;
        let mut paths = Vec::new();
        for (_, package) in self.environment.packages() {
            let distribution = &package.distribution;
            let name = &distribution.name;
            let is_removed = match distribution.is_conda_record() {
                true => transaction.conda.as_ref().is_some_and(|solution| solution.unlinked.contains(name)),
                false => {
                    let is_leaving = transaction.removed.contains(name) || transaction.wheels.contains_key(name);
                    is_leaving && package.is_installed
                }
            };
            if is_removed {
                paths.extend(distribution.installed_paths(files).iter().map(|path| files.entry_path(path)));
            }
        }
        paths
    }

    /// The imports that a transaction could break: those of the packages that it changes, and of the packages
    /// on either side of those.
    pub(super) fn imports_at_risk(&self, transaction: &Transaction) -> Vec<String> {
        let environment = self.environment;
        let changed = transaction.names().into_iter().filter_map(|name| environment.installed(name));
        let packages = changed.flat_map(|id| {
            [id].into_iter().chain(fixes::dependents(environment, id)).chain(environment.dependencies(id))
        });
        let entries = packages.filter_map(|id| environment.package(id).distribution.entries.first());
        text::distinct(entries.cloned())
    }

    /// Whether an import is stopped in the same way in the real environment.
    fn has_failed_before(&self, failing: &FailingImport) -> bool {
        let modules = std::slice::from_ref(&failing.module);
        (self.inputs)(self.environment).is_ok_and(|inputs| {
            analysis::failing_imports(self.environment, &inputs, &Basis::default(), modules).contains(failing)
        })
    }

    /// Judges an environment, and follows these imports in it.
    pub(super) fn judge(&self, environment: &Environment, imports: &[String]) -> Result<Assessment, Setback> {
        let mut inputs = (self.inputs)(environment).map_err(Setback::Rejected)?;
        let (verdict, basis) = analysis::judge(environment, &inputs);
        let failing_imports = analysis::failing_imports(environment, &inputs, &basis, imports);
        let undeclared = match inputs.declared.take() {
            Some(_) => analysis::judge(environment, &inputs).0.findings,
            None => Vec::new(),
        };
        Ok(Assessment { findings: verdict.findings, undeclared, gaps: verdict.gaps, failing_imports })
    }
}

impl Assessment {
    /// Whether a finding is still there. A warning that is left of an error counts only if it still breaks a file.
    pub(super) fn has(&self, finding: &Finding) -> bool {
        self.with_cause_of(finding).any(|own| own.severity >= finding.severity || own.fault.harm.breaks_file())
    }

    fn with_cause_of(&self, finding: &Finding) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|own| own.severity > Severity::Note && own.shares_cause(finding))
    }

    /// Whether the state after a change is rid of a finding, and no worse than `before`. If so, it gives the number of new
    /// warnings and gaps.
    pub(super) fn improves_on(
        &self,
        before: &Self,
        finding: &Finding,
        simulation: &Simulation,
    ) -> Result<usize, Setback> {
        if self.has(finding) {
            return Err(Setback::Rejected(format!("the {} stays", finding.severity.name())));
        }
        let mut added = verdict::compare(&before.findings, &self.findings).added;
        // A declared order that gets further can meet a fault that has been there all along.
        added.retain(|new| !before.undeclared.iter().any(|old| old.shares_cause(new)));
        added.extend(verdict::compare(&before.undeclared, &self.undeclared).added);
        if let Some(new) = added.iter().find(|new| new.severity >= finding.severity) {
            return Err(Setback::Rejected(format!("it brings another {}: {}", new.severity.name(), new.fault.message)));
        }
        let wanted = imports_of(finding);
        for failing in &self.failing_imports {
            let FailingImport { module, absent } = failing;
            if (wanted.contains(module) && absent.is_none()) || !simulation.has_failed_before(failing) {
                let cause = absent.as_ref().map(|absent| format!(" for want of {absent}")).unwrap_or_default();
                return Err(Setback::Rejected(format!("`import {module}` would fail{cause}")));
            }
        }
        Ok(added.len() + self.with_cause_of(finding).count() + self.gaps.len().saturating_sub(before.gaps.len()))
    }
}

/// The imports that must work once a finding is gone. A release that lacks them has no error either.
pub(super) fn imports_of(finding: &Finding) -> Vec<String> {
    let mut imports = Vec::new();
    for statement in &finding.statements {
        if let Statement::Import(module) = statement {
            imports.push(if is_public(module) { module.clone() } else { text::stem(module).to_owned() });
        }
    }
    imports
}
