use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::context::is_system_path;
use super::{Cause, Context, Cure, Detector, Edit, Fault, Harm, Rule};
use crate::elf::ElfFile;
use crate::loader::{Found, Image, ObjectId};
use crate::python::Native;
use crate::scenario::Run;
use crate::{knowledge, text};

pub const RULE: Rule = Rule {
    name: "build-path-in-rpath",
    summary: "Your own build searches a folder of the build machine",
    detects: "An RPATH or RUNPATH entry, in your own build folder, install or wheel, that is an absolute \
        path outside the system's library folders, or is relative to the working folder. An entry that the \
        interpreter's own link flags add is reported only in a wheel, and is a note unless that has a manylinux or \
        musllinux tag. What CMake, Meson or maturin add for an editable install is not reported, nor what they add in \
        the build folder of a program. Also an installed program that loads a library from a build folder, or from \
        outside its tree although the tree has a copy.",
    harm: "The file loads on your machine and nowhere else. Elsewhere the entry also lets whoever can create that \
        folder inject a library.",
    example: "CMake leaves `/home/me/project/build/lib` in the RUNPATH of a file that is copied and not installed.",
    remedy: "Use a path that starts with `$ORIGIN`: set `CMAKE_BUILD_RPATH_USE_ORIGIN`, link with \
        `-Wl,-rpath,'$ORIGIN/lib'`, or repair the wheel.",
    signatures: &[],
    detectors: &[Detector::Files(detect), Detector::Process(loaded_from_outside)],
};

fn detect(context: &Context) -> Vec<Fault> {
    context.own_files().filter_map(|(native, file)| judge(context, native, file)).collect()
}

/// The files of a tree whose search paths bring libraries that are gone with the build folder.
fn loaded_from_outside(context: &Context, run: &Run) -> Vec<Fault> {
    let process = &run.process;
    let mut strays: BTreeMap<ObjectId, Vec<(ObjectId, String)>> = BTreeMap::new();
    for object in process.ids().filter(|_| context.environment.interpreter.is_none()) {
        let (Found::Rpath(user) | Found::Runpath(user)) = process[object].found else { continue };
        let entry = stray_entry(context, &process[user].image, &process[object].image);
        strays.entry(user).or_default().extend(entry.map(|entry| (object, entry)));
    }
    let mut faults = Vec::new();
    for (user, strays) in strays {
        let Some((first, entry)) = strays.first() else { continue };
        let image = &process[user].image;
        let names: Vec<String> = strays.iter().map(|(object, _)| process[*object].image.name()).collect();
        let copies: Vec<PathBuf> = names.iter().filter_map(|name| context.installed_copies(name).pop()).collect();
        let entries = text::distinct(strays.iter().map(|(_, entry)| entry.clone()));
        let place = if copies.is_empty() { "which is a build folder" } else { "and not from its own tree" };
        let message = format!("{} loads {} from {entry}, {place}", image.name(), text::list(&names, 3));
        let fault = Fault::new(&RULE, Harm::Unportable, Cause::SearchPath(context.identity(&image.location)), message)
            .involving(process, [user, *first])
            .naming(&copies)
            .at(run.load_of(*first))
            .symptom(format!("{}: cannot open shared object file, once that folder is gone", names[0]));
        let cure = context.search_within_tree(image, &copies, &entries);
        let advice = format!("install {} in the tree, and search for it from $ORIGIN", text::list(&names, 3));
        let detail = "A build system sets the search path for an install only where it installs the target itself, and \
            not in a copy.";
        faults.push(fault.detail(detail).cures([cure.unwrap_or(Cure::Advice(advice))]));
    }
    faults
}

/// The absolute entry of `user`'s search path that has brought a library which the tree has too, or one from the
/// build folder that `user` has left.
fn stray_entry(context: &Context, user: &Image, library: &Image) -> Option<String> {
    let environment = context.environment;
    let is_outside = environment.native_at(&library.location).is_none() && !is_system_path(&library.location);
    if !is_outside || !environment.is_self_built(&user.location) {
        return None;
    }
    let list = user.file.dynamic.search_list()?.to_string_lossy();
    let entry =
        list.split(':').find(|entry| entry.starts_with('/') && library.path.parent() == Some(entry.as_ref()))?;
    let is_left_behind = |build: &Path| !user.location.starts_with(build) || was_installed(context, build, user);
    let has_copy = !context.installed_copies(&library.name()).is_empty();
    (has_copy || build_folder_around(context, &library.location).is_some_and(is_left_behind)).then(|| entry.to_owned())
}

/// Whether a build folder lists a file as installed from it. A test often installs into the build folder.
fn was_installed(context: &Context, build: &Path, image: &Image) -> bool {
    let files = &context.environment.files;
    let logs = knowledge::builds().systems.iter().filter_map(|system| system.install_log.as_ref());
    let logs = logs.filter_map(|log| files.read_text(&build.join(log)).ok());
    logs.into_iter().any(|log| log.lines().any(|line| files.entry_path(line.as_ref()) == image.location))
}

/// The folder around a file in which a build system gives its output the search paths of the build.
fn build_folder_around<'p>(context: &Context, file: &'p Path) -> Option<&'p Path> {
    let marks = &knowledge::builds().project.relinking_marks;
    file.ancestors()
        .find(|folder| marks.iter().any(|mark| context.environment.files.resolve(&folder.join(mark)).is_ok()))
}

fn judge(context: &Context, native: &Native, file: &ElfFile) -> Option<Fault> {
    let package = context.environment.package(native.package);
    let location = &native.location;
    let list = file.dynamic.search_list()?.to_string_lossy();
    // CMake pads the list with empty entries, to have room for the install path.
    let is_local = |entry: &&str| {
        !entry.is_empty()
            && !entry.starts_with('$')
            && !is_system_path(entry.as_ref())
            && Path::new(entry) != Path::new("/usr/local/lib")
    };
    let (inherited, chosen): (Vec<&str>, Vec<&str>) =
        text::distinct(list.split(':').filter(is_local)).into_iter().partition(|entry| is_interpreters(context, entry));
    let inherited = if package.is_from_wheel { inherited } else { Vec::new() };
    let chosen: Vec<&str> = chosen.into_iter().filter(|entry| !is_for_editing(context, native, entry)).collect();
    let entries = [&chosen[..], &inherited[..]].concat();
    if entries.is_empty() {
        return None;
    }
    let user = context.describe(location);
    let message = format!("{user} searches {}, which other machines will not have", text::list(&entries, 2));
    let is_harmless = chosen.is_empty() && package.platform_tag(file.platform).is_none();
    let harm = if is_harmless { Harm::Unshipped } else { Harm::Unportable };
    let mut fault = Fault::new(&RULE, harm, Cause::SearchPath(context.identity(location)), message).naming([location]);
    if !chosen.is_empty() {
        let needed = file.needed().flat_map(|name| context.installed_copies(&name.to_string_lossy()));
        let folders = text::distinct(needed.filter_map(|copy| context.origin_path(location, &copy)));
        let edit = if folders.is_empty() { Edit::DropSearchPath } else { Edit::SearchPath(folders.join(":")) };
        fault = fault.edits(location, [edit]);
    }
    if !inherited.is_empty() {
        let detail = "comes from the interpreter's own link flags, and not from the project";
        fault = fault.detail(format!("{} {detail}.", text::list(&inherited, 2))).advice(
            "build it in a manylinux image, or without those flags: `LDSHARED='cc -shared' LDCXXSHARED='c++ -shared'`",
        );
    }
    Some(fault)
}

/// Whether the interpreter's link flags add an entry, as those of pyenv and conda do.
fn is_interpreters(context: &Context, entry: &str) -> bool {
    let (files, Some(python)) = (&context.environment.files, &context.environment.interpreter) else { return false };
    let names = files.list(&python.standard_library).unwrap_or_default();
    let mut settings = names.iter().filter(|name| name.as_encoded_bytes().starts_with(b"_sysconfigdata"));
    let has_flag = |text: String| {
        let mut words = text.split([' ', '\'', '"']);
        words.any(|word| {
            ["-Wl,-rpath,", "-Wl,-rpath=", "-Wl,-R"].iter().any(|lead| word.strip_prefix(lead) == Some(entry))
        })
    };
    files.real_path(entry.as_ref()).is_some_and(|folder| Some(&*folder) == python.standard_library.parent())
        || settings.any(|name| files.read_text(&python.standard_library.join(name)).is_ok_and(has_flag))
}

/// Whether the build system adds an entry only for as long as the file is used where it was built.
fn is_for_editing(context: &Context, native: &Native, entry: &str) -> bool {
    let environment = context.environment;
    let files = &environment.files;
    let package = environment.package(native.package);
    let is_in_build_folder = build_folder_around(context, &native.path).is_some();
    if environment.interpreter.is_none() {
        return is_in_build_folder;
    }
    let editable = package.distribution.origin.as_ref().filter(|origin| origin.is_editable);
    let Some(project) = editable.map(|origin| &origin.folder).or(environment.project.as_ref()) else { return false };
    let is_installed_copy = package.distribution.files.iter().any(|file| file.path == native.path);
    if !is_installed_copy && !package.is_from_wheel && is_in_build_folder {
        return true;
    }
    if editable.is_none() || !package.generator().is_some_and(|system| system.adds_link_folders) {
        return false;
    }
    let is_printed = |path: &PathBuf| {
        let is_flag = |line: &str| line.contains("rpath") && line.contains(entry);
        files.read_text(path).is_ok_and(|output| output.lines().any(is_flag))
    };
    let is_entered = |name: &[u8]| ![&b"deps"[..], b"incremental", b".fingerprint", b"out"].contains(&name);
    !files.walk(&project.join("target"), &is_entered, &|name| name == b"output").paths.iter().any(is_printed)
}
