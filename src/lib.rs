//! abilint finds shared-library ABI conflicts in Python environments and libtorch trees, by simulating
//! the dynamic loader. The command line and its JSON are the interface; this library only runs it.
//!
//! The modules are layers, and each uses only those before it. `docs/architecture.md` describes them.

mod memo;

mod panics;

mod text;

mod timing;

mod files;

mod machine;

mod elf;

mod knowledge;

mod launch;

mod loader;

mod python;

mod imports;

mod capi;

mod cuda;

mod sharing;

mod scenario;

mod checks;

mod verdict;

mod analysis;

mod fixes;

mod inquiry;

mod target;

mod repair;

mod report;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

#[cfg(test)]
mod tidy;

/// Runs the command with these arguments, of which the first is the program's name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<std::ffi::OsString>>) -> std::process::ExitCode {
    cli::run(arguments.into_iter().map(Into::into).collect())
}
