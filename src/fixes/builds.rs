//! Words a change to the user's own build as the line for its build system.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::checks::Edit;
use crate::elf::{ElfFile, Store};
use crate::knowledge::{self, BuildSystem, Version};
use crate::python::{self, Environment, Kind};
use crate::text;

pub(super) fn word(environment: &Environment, file: &Path, edit: &Edit) -> Option<String> {
    let system = build_system(environment, file);
    let lines = system.map_or(&knowledge::builds().lines, |system| &system.lines);
    let program_lines = system.and_then(|system| system.program_lines.as_ref()).or(cmake()?.program_lines.as_ref())?;
    let name = text::file_name(file);
    let is_library = environment
        .native_at(file)
        .is_some_and(|id| matches!(environment.native(id).kind, Kind::Library | Kind::Bundled));
    let target = if is_library { target_of_library(&name) } else { text::stem(&name) };
    let fill = |line: &str, value: &str| line.replace("{target}", target).replace("{value}", value);
    let for_release = |line: &str, release: &Version| {
        let (major, minor) = release.release();
        fill(line, &release.to_string())
            .replace("{digits}", &format!("{major}{minor}"))
            .replace("{hex}", &format!("0x{major:02X}{minor:02X}0000"))
    };
    Some(match edit {
        Edit::Link(symbols) => {
            let library = text::file_name(&definer(environment, file, symbols)?).into_owned();
            let linked = text::family_name(library.strip_prefix("lib")?);
            format!(
                "link it with -l{linked}, since the system's {library} defines that: {}",
                fill(&lines.library, &linked)
            )
        }
        Edit::HideArchives => {
            format!("hide what comes from archives: {}", fill(&lines.link_flag, "-Wl,--exclude-libs,ALL"))
        }
        Edit::HideSources => {
            format!("if the library is compiled in from source: {}", fill(&lines.compile_flag, "-fvisibility=hidden"))
        }
        Edit::SearchPath(added) => {
            let built = environment.store.open(&environment.files, file).ok()?;
            let present = built.dynamic.search_list().map(|list| list.to_string_lossy()).unwrap_or_default();
            let kept = present.split(':').filter(|entry| entry.starts_with("$ORIGIN"));
            let path = text::distinct(kept.map(|entry| entry.trim_end_matches('/')).chain(added.split(':'))).join(":");
            let whose = if environment.interpreter.is_some() { "its".to_owned() } else { format!("{name}'s") };
            format!("make {whose} search path {path}: {}", fill(&lines.search_path, &path))
        }
        Edit::SearchLinkFolders => {
            format!("have {name} search where the linker found that: {}", fill(&program_lines.link_folders, ""))
        }
        Edit::Export => format!("link {name} with -rdynamic: {}", fill(&program_lines.export, "")),
        Edit::KeepNeeded(library) => format!(
            "link {name} with -Wl,--no-as-needed before {library}: {}",
            fill(&program_lines.keep_needed, target_of_library(library))
        ),
        Edit::Define(definition) => {
            format!("rebuild {name} with -D{definition}: {}", fill(&program_lines.define, definition))
        }
        Edit::DropSearchPath => {
            format!(
                "drop the entry, and bundle what it leads to or import the package that has it first: {}",
                fill(&lines.no_search_path, "")
            )
        }
        Edit::UnlinkPython => format!("leave Python's symbols to the interpreter: {}", fill(&lines.no_libpython, "")),
        Edit::RaiseStableAbi(release) => format!("raise the tag: {}", for_release(&lines.stable_abi_tag, release)),
        Edit::LimitApi(release) => {
            let own = environment.interpreter.as_ref().map(|python| python.version);
            let release = release.clone().or_else(|| Version::from_numbers(&[own?.0, own?.1]))?;
            format!(
                "replace those calls, and have the compiler find them: {}",
                for_release(&lines.limited_api, &release)
            )
        }
    })
}

/// The name that a build system gives `libkit.so.1`.
fn target_of_library(file_name: &str) -> &str {
    text::stem(file_name.strip_prefix("lib").unwrap_or(file_name))
}

fn cmake() -> Option<&'static BuildSystem> {
    knowledge::builds().systems.iter().find(|system| system.program_lines.is_some())
}

fn build_system(environment: &Environment, file: &Path) -> Option<&'static BuildSystem> {
    let files = &environment.files;
    let package = environment.owner(file).map(|id| environment.package(id));
    if environment.interpreter.is_none() {
        let folders = environment.project.as_deref().into_iter().chain(file.ancestors());
        return folders.into_iter().find_map(|folder| python::program_build_system(files, folder)).or_else(cmake);
    }
    let project = match package {
        Some(package) if package.is_from_wheel => environment.project.as_deref(),
        Some(package) if package.is_installed => package.distribution.origin.as_ref().map(|origin| &*origin.folder),
        _ => python::project_around(files, file).or(environment.project.as_deref()),
    };
    project.and_then(|project| python::build_system(files, project)).or_else(|| package?.generator())
}

/// The system library that defines most of these symbols. Many libraries export a copy of another, so those that
/// every system has come first, and then the smallest.
fn definer(environment: &Environment, user: &Path, symbols: &[String]) -> Option<PathBuf> {
    // These files are no part of the target, and must not count among its objects.
    let files = &environment.files;
    let store = Store::default();
    let platform = store.open(files, user).ok()?.platform;
    let multiarch = format!("/usr/lib/{platform}-linux-gnu");
    let folders = [&multiarch, "/usr/lib64", "/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/lib"].map(Path::new);
    let folders = text::distinct(folders.iter().filter_map(|folder| files.real_path(folder)));
    let listed =
        |folder: PathBuf| files.list(&folder).unwrap_or_default().into_iter().map(move |name| folder.join(name));
    let paths =
        folders.into_iter().flat_map(listed).filter(|path| text::is_library_name(text::file_name(path).as_bytes()));
    let (common, rest): (Vec<PathBuf>, Vec<PathBuf>) =
        paths.partition(|path| knowledge::system().is_base(&text::file_name(path)));
    let defined = |file: &ElfFile| symbols.iter().filter(|symbol| file.defines(symbol)).count();
    let best = |paths: Vec<PathBuf>| {
        let rank = |path: PathBuf| {
            // Each library is read once, under its SONAME, and is not kept.
            let file = Store::default().open(files, &path).ok()?;
            let is_candidate = file.platform == platform && file.dynamic.soname.as_deref() == path.file_name();
            let count = if is_candidate { defined(&file) } else { 0 };
            (count > 0).then(|| (count, std::cmp::Reverse((file.content.size, path))))
        };
        paths.into_par_iter().filter_map(rank).max().map(|(_, std::cmp::Reverse((_, path)))| path)
    };
    best(common).or_else(|| best(rest))
}
