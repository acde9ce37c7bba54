use std::path::{Path, PathBuf};

use super::Signature::{Common, Message};
use super::{Cause, Context, Cure, Detector, Failed, Fault, Harm, Probe, Rule, python_string};
use crate::elf::Defect;
use crate::files::Denial;
use crate::loader::{LoadError, ObjectId};
use crate::python::is_identifier;
use crate::text;

pub const RULE: Rule = Rule {
    name: "permission-denied",
    summary: "An image's user may not read a library or a package",
    detects: "In an image with a `USER` other than root: a library that the loader would find as root, and an installed \
        top-level package, whose mode, or that of a folder above it, shuts that user out.",
    harm: "The loader passes over what it may not read, so the message is `cannot open shared object file`, although \
        the file is there. Python says `PermissionError` or `ModuleNotFoundError`.",
    example: "A library under /root, which has mode 700, or packages that were installed with a umask of 077.",
    remedy: "Install it outside root's home folder, or let every user read it, in a step of the build that runs as root.",
    signatures: &[Message("shared object file: Permission denied"), Common("Permission denied")],
    detectors: &[Detector::Failure(library), Detector::Files(packages)],
};

fn library(context: &Context, failed: &Failed) -> Vec<Fault> {
    let files = &context.environment.files;
    let process = &failed.failure.process;
    if files.user().is_none() {
        return Vec::new();
    }
    let fault = |error: &LoadError| {
        let paths = match error {
            LoadError::Unloadable { path, defect: Defect::Denied, .. } => vec![path.clone()],
            LoadError::MissingLibrary { requester, name, .. } => {
                let searcher = requester.or(failed.load.opener()).unwrap_or(ObjectId::PROGRAM);
                process.places(searcher, name).into_iter().map(|place| place.path).collect()
            }
            _ => return None,
        };
        let (path, denial) = paths.into_iter().find_map(|path| Some((path.clone(), files.denial(&path)?)))?;
        let name = text::file_name(&path).into_owned();
        let fault = denied(&denial, format!("{name} cannot be loaded: {denial}"));
        let symptom = format!("{name}: cannot open shared object file");
        Some(fault.involving(process, error.object()).naming([path]).symptom(symptom))
    };
    failed.failure.errors.iter().filter_map(fault).collect()
}

/// One fault for each site folder. Python takes a package that it may not enter for an empty one, so no load fails.
fn packages(context: &Context) -> Vec<Fault> {
    let files = &context.environment.files;
    let Some(python) = context.environment.interpreter.as_ref().filter(|_| files.user().is_some()) else {
        return Vec::new();
    };
    let privileged = files.as_root();
    let fault = |site: &PathBuf| {
        let source = |name: &str| match name.strip_suffix(".py") {
            Some(module) => (module.to_owned(), site.join(name)),
            None => (name.to_owned(), site.join(name).join("__init__.py")),
        };
        let names = privileged.list(site).unwrap_or_default();
        let modules =
            names.iter().filter_map(|name| name.to_str()).map(source).filter(|(module, _)| is_identifier(module));
        let shut: Vec<(String, PathBuf, Denial)> =
            modules.filter_map(|(module, path)| Some((module, path.clone(), files.denial(&path)?))).collect();
        let (first, path, denial) = shut.first()?;
        let names: Vec<&String> = shut.iter().map(|(module, ..)| module).collect();
        let mut fault = denied(denial, format!("{} cannot be imported: {denial}", text::list(&names, 3)));
        fault.causes = shut.iter().map(|(.., denial)| cause(denial)).collect();
        if shut.len() > 1 && denial.path.starts_with(site) {
            fault.cures = vec![open_up(site)];
        }
        let probe = Probe::Code(format!("open({})", python_string(path.to_str()?)));
        let symptom = format!("PermissionError, ModuleNotFoundError, or a module {first} with nothing in it");
        Some(fault.naming([path]).probe(probe).symptom(symptom))
    };
    text::distinct(python.sites.iter().chain([&python.install_folder])).into_iter().filter_map(fault).collect()
}

fn denied(denial: &Denial, message: String) -> Fault {
    let fault = Fault::new(&RULE, Harm::Absence, cause(denial), message);
    // Opening root's home would show the user whatever else the build has left there.
    match denial.path == Path::new("/root") {
        true => fault.advice("install it outside /root, as in /opt"),
        false => fault.cures([open_up(&denial.path)]),
    }
}

fn cause(denial: &Denial) -> Cause {
    Cause::Denied(text::unhashed(&text::file_name(&denial.path)))
}

fn open_up(path: &Path) -> Cure {
    let words = "let every user read it, in a step that runs as root".to_owned();
    Cure::Run(words, format!("chmod -R a+rX {}", text::shell_word(path)))
}
