//! A process that is running.

use std::path::{Path, PathBuf};

use super::Launch;
use crate::files::{Files, Gap};
use crate::machine::{Machine, Running};
use crate::text;

/// What the kernel appends to the path of a file that has been removed or replaced since it was mapped.
const DELETED: &str = " (deleted)";

impl Launch {
    /// Its variables are those that it was started with, which are the ones that the loader has read.
    pub fn of_process(files: &Files, machine: &Machine, pid: u32, process: &Running) -> Self {
        let setter = PathBuf::from(format!("/proc/{pid}/environ"));
        let mut launch = Self::inherited(files, machine);
        for name in launch.variables.keys().cloned().collect::<Vec<_>>() {
            launch.export(&name, None, &setter);
        }
        for (name, value) in &process.variables {
            launch.export(name, Some(value.clone()), &setter);
        }
        launch.sources = vec![format!("process {pid}")];
        launch.folder = Some(process.folder.clone());
        launch.arguments = process.arguments.iter().skip(1).cloned().collect();
        for path in code_files(&process.maps) {
            match path.strip_suffix(DELETED) {
                Some(gone) if text::is_library_name(gone.as_bytes()) => {
                    launch
                        .gaps
                        .push(Gap::new(gone.as_ref(), "the process has loaded it, and it has been replaced since"));
                }
                None if Path::new(path) != process.executable => launch.loaded.push(path.into()),
                _ => {}
            }
        }
        launch.program = Some(launch.program_as_started(files, process));
        launch
    }

    /// The kernel tells only the real file. The link through which Python was started decides its environment.
    fn program_as_started(&self, files: &Files, process: &Running) -> PathBuf {
        let named = process.arguments.first().and_then(|word| self.locate(files, word));
        // A server may have rewritten its arguments. Its environment then shows in what it has loaded.
        let sites =
            self.loaded.iter().filter_map(|path| path.ancestors().find(|folder| folder.ends_with("site-packages")));
        let prefixes = sites.filter_map(|site| site.ancestors().nth(3)).map(Path::to_owned);
        let prefixes = prefixes.chain(self.variable("VIRTUAL_ENV").map(PathBuf::from));
        let mut candidates = named.into_iter().chain(prefixes.map(|prefix| prefix.join("bin/python")));
        let is_it = |path: &PathBuf| files.real_path(path).as_ref() == Some(&process.executable);
        candidates.find(is_it).unwrap_or_else(|| process.executable.clone())
    }
}

/// The files that have executable pages. The kernel hands out addresses from the top, so the last was mapped first.
fn code_files(maps: &str) -> Vec<&str> {
    let is_code = |line: &&str| line.split(' ').nth(1).is_some_and(|permissions| permissions.contains('x'));
    let paths = maps.lines().rev().filter(is_code).filter_map(|line| Some(&line[line.find('/')?..]));
    text::distinct(paths.filter(|path| !path.starts_with("/dev/") && !path.starts_with("/memfd:")))
}
