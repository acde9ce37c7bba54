//! Shell commands that show a finding. Text from scanned files is quoted for Python, then for the shell.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::checks::{Harm, Probe, RULES, python_path, python_string};
use crate::loader::Settings;
use crate::python::Environment;
use crate::text::{self, shell_word};
use crate::verdict::{Finding, Statement};

/// A probe past this length is no longer read, only run.
const LONGEST_PROBE: usize = 80;

/// The reproducer without its probe, if that is long. The imports alone often crash, and no file tells whether they do.
pub(super) fn without_long_probe(environment: &Environment, settings: &Settings, finding: &Finding) -> Option<String> {
    let is_long = matches!(&finding.fault.probe, Probe::Code(code) if code.len() > LONGEST_PROBE);
    if !is_long || finding.statements.is_empty() {
        return None;
    }
    with_probe(environment, settings, finding, &finding.statements, &Probe::Imports)
}

/// `None` if running cannot show it, or if the files exist only in the simulation.
pub(super) fn reproducer(
    environment: &Environment,
    settings: &Settings,
    finding: &Finding,
    statements: &[Statement],
) -> Option<String> {
    with_probe(environment, settings, finding, statements, &finding.fault.probe)
}

fn with_probe(
    environment: &Environment,
    settings: &Settings,
    finding: &Finding,
    statements: &[Statement],
    probe: &Probe,
) -> Option<String> {
    let files = &environment.files;
    let machine = &environment.machine;
    let fault = &finding.fault;
    if *probe == Probe::None || files.is_stacked() || environment.release.is_some() {
        return None;
    }
    let mut variables =
        vec![("LD_LIBRARY_PATH", settings.library_path.clone()), ("LD_PRELOAD", joined(&settings.preload))];
    let mut binds_now = fault.harm == Harm::UnboundCall;
    let (program, arguments) = match (statements, &environment.interpreter) {
        ([Statement::Run(program)], _) => (program.clone(), String::new()),
        // No command makes a host import something.
        _ if environment.host.is_some() && environment.interpreter.is_some() => return None,
        (_, Some(python)) => {
            let changed = |name: &str| machine.changes().get(name).and_then(|_| machine.variable(name));
            let python_path = changed("PYTHONPATH").unwrap_or_default();
            let folders = finding.import_path.iter().cloned().chain(std::env::split_paths(&python_path));
            let folders = text::distinct(folders.filter(|folder| !folder.as_os_str().is_empty()));
            variables.push(("PYTHONPATH", joined(&folders)));
            variables.extend(changed("PYTHONHOME").map(|home| ("PYTHONHOME", home)));
            let mut code = python_code(environment, statements)?;
            if let Probe::Code(probe) = probe {
                let is_repeated = |statement: &&str| {
                    statement.starts_with("import ") && code.iter().any(|earlier| earlier == statement)
                };
                let added: Vec<&str> = probe.split("; ").skip_while(is_repeated).collect();
                code.extend(added.into_iter().map(str::to_owned));
            }
            (python.executable.clone(), format!(" -c {}", shell_word(code.join("; "))))
        }
        // What would be opened is preloaded instead. A preload that is refused only earns a warning, so that would
        // show nothing.
        (_, None) if fault.harm == Harm::Crash || (fault.harm.breaks_file() && is_loader_error(finding)) => {
            let opened = statements.iter().filter_map(|statement| {
                if let Statement::Open(path, _) = statement { Some(path.as_os_str()) } else { None }
            });
            variables[1].1 =
                joined(&settings.preload.iter().map(OsString::as_os_str).chain(opened).collect::<Vec<_>>());
            binds_now = fault.harm != Harm::Crash;
            match statements.first() {
                Some(Statement::Run(program)) => (program.clone(), String::new()),
                _ => ("/bin/true".into(), String::new()),
            }
        }
        _ => return None,
    };
    variables.extend(binds_now.then(|| ("LD_BIND_NOW", "1".into())));
    let (outer, launcher) = without_proc(environment, &program);
    let program = shell_word(runnable_path(environment, &program));
    if let Some(image) = files.image() {
        // The engine sets the image's own variables.
        variables.retain(|(name, value)| match machine.inherited(name) {
            Some(own) => *value != own && (name.starts_with("LD_") || !value.is_empty()),
            None => !value.is_empty(),
        });
        let platform = image.platform.iter().map(|platform| format!("--platform {} ", shell_word(platform)));
        let set = variables.iter().map(|(name, value)| format!("-e {name}={} ", shell_word(value)));
        let flags = platform.chain(set).collect::<String>();
        let name = shell_word(image.reference.as_ref()?);
        // Without `--pull never`, an image that is not loaded would be fetched from whoever owns that name.
        return Some(format!("docker run --rm --pull never {flags}--entrypoint {program} {name}{arguments}"));
    }
    let command = program + &arguments;
    let set: String = variables
        .iter()
        .filter(|(name, value)| !value.is_empty() || (name.starts_with("LD_") && machine.inherited(name).is_some()))
        .map(|(name, value)| format!("{name}={} ", shell_word(value)))
        .collect();
    Some(match files.root() {
        Some(root) if set.is_empty() => format!("{outer}chroot {} {launcher}{command}", shell_word(root)),
        Some(root) => format!("{outer}chroot {} env {set}{launcher}{command}", shell_word(root)),
        None => format!("{set}{command}"),
    })
}

fn is_loader_error(finding: &Finding) -> bool {
    RULES.iter().any(|rule| rule.is_loader_error() && finding.fault.has_rule(rule.name))
}

/// What goes before `chroot`, and what before the program, for its `$ORIGIN` to work there.
///
/// The loader learns the program's folder from /proc, which a bare root lacks. glibc then takes it from a variable.
/// musl has none, but knows the folder if the loader is run as a command.
fn without_proc(environment: &Environment, program: &Path) -> (String, String) {
    let Environment { files, store, .. } = environment;
    let Ok(file) = store.open(files, program) else { return Default::default() };
    if !file.dynamic.search_list().is_some_and(|list| list.to_string_lossy().contains("ORIGIN")) {
        return Default::default();
    }
    match (&file.interpreter, files.real_path(program).as_deref().and_then(Path::parent)) {
        (Some(loader), _) if text::file_name(loader).starts_with("ld-musl") => {
            (String::new(), shell_word(loader) + " ")
        }
        (_, Some(folder)) => (format!("LD_ORIGIN_PATH={} ", shell_word(folder)), String::new()),
        (_, None) => Default::default(),
    }
}

/// A path as a command names it: from the working folder if it lies under that, and never as a bare name.
pub(super) fn runnable_path(environment: &Environment, path: &Path) -> PathBuf {
    let Some(inner) = environment.files.relative(path) else { return path.to_owned() };
    let text = inner.to_string_lossy();
    let is_plain = text.contains('/') && !text.starts_with('-') && !text.contains('=');
    if is_plain { inner.to_owned() } else { Path::new(".").join(inner) }
}

pub(super) fn joined<T: AsRef<OsStr>>(entries: &[T]) -> OsString {
    entries.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(OsStr::new(":"))
}

/// `None` for a path that is not UTF-8, which a Python literal cannot spell portably.
fn python_code(environment: &Environment, statements: &[Statement]) -> Option<Vec<String>> {
    let mut code: Vec<String> = Vec::new();
    let mut is_after_import = false;
    for statement in statements {
        let is_name = |module: &str| {
            module.split('.').all(|part| {
                part.starts_with(|first: char| !first.is_ascii_digit())
                    && part.chars().all(|c| c.is_alphanumeric() || c == '_')
            })
        };
        match (statement, code.last_mut()) {
            (Statement::Import(module), Some(last)) if is_after_import && is_name(module) => {
                *last += &format!(", {module}")
            }
            (Statement::Import(module), _) if is_name(module) => code.push(format!("import {module}")),
            (Statement::Import(module), _) => code.push(format!("__import__({})", python_string(module))),
            (Statement::Open(path, global), _) => {
                code.extend(Some("import ctypes".to_owned()).filter(|import| !code.contains(import)));
                code.push(format!(
                    "ctypes.CDLL({}{})",
                    path.to_str().map(|_| python_path(environment, path))?,
                    if *global { ", ctypes.RTLD_GLOBAL" } else { "" }
                ));
            }
            (Statement::Find(name), _) => {
                let name = python_string(name);
                code.push(format!("import ctypes.util; assert ctypes.util.find_library({name}), {name}"));
            }
            (Statement::Run(_), _) => return None,
        }
        is_after_import = matches!(statement, Statement::Import(module) if is_name(module));
    }
    Some(code)
}
