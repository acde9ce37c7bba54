//! The functions on paths and files that the models are built on. `rules/models/target.pyi` describes each.

use std::path::{Path, PathBuf};

use super::evaluator::{Eval, Evaluator};
use super::frame::Arguments;
use super::items::Items;
use super::request::Loader;
use super::target::path_value;
use super::value::{HOLE, MOST_ITEMS, Value};
use crate::files::Node;
use crate::text;

const LARGEST_READ: u64 = 1 << 20;
/// What is in these depends on the running process or on the machine.
const LIVE_FOLDERS: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];
const WILDCARDS: [char; 3] = ['*', '?', '['];
/// How deep `**` is followed. Links can lead in a circle.
const DEEPEST_GLOB: usize = 64;

/// Whose rules a pattern follows.
#[derive(Clone, Copy, PartialEq)]
enum Globbing {
    Plain,
    Recursive,
    /// Wildcards match hidden files too, and `**` does not follow links.
    Pathlib,
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// `os.fspath`.
    fn fspath(&mut self, value: &Value<'a>) -> Eval<Value<'a>> {
        match value {
            Value::Str(_) | Value::Bytes(_) => Ok(value.clone()),
            Value::Object(_) => match self.heap.path_text(value) {
                Some(text) => Ok(text),
                None => self.call_method(value, "__fspath__", Vec::new()),
            },
            _ if self.heap.type_name(value).is_some() => self.fail("TypeError"),
            _ => {
                self.may_fail(Some("TypeError"));
                Ok(value.clone())
            }
        }
    }

    /// `os.fsdecode`, with a hole for what is not known.
    pub(super) fn path_string(&mut self, value: &Value<'a>) -> Eval<String> {
        self.fspath(value).map(|path| string_of(&path))
    }

    pub(super) fn on_paths(&mut self, function: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let mut texts = Vec::new();
        let mut is_bytes = false;
        for value in &arguments.positional {
            let path = self.fspath(value)?;
            is_bytes |= matches!(path, Value::Bytes(_));
            texts.push(string_of(&path));
        }
        texts.extend(arguments.has_unknown.then(|| HOLE.into()));
        self.steps += 4;
        let Some(path) = texts.first() else { return Ok(Value::Unknown) };
        let second = texts.get(1).map_or("", String::as_str);
        let result = match function {
            "fsdecode" => return Ok(Value::text(path)),
            "fsencode" => return Ok(Value::bytes(path)),
            "kind" if self.is_absent_relative_library(path) => return Ok(Value::None),
            "kind" => return Ok(self.kind(path).unwrap_or_default()),
            "is_link" => return Ok(on_disk(path).and_then(|path| self.is_link(path)).into()),
            "read" => return Ok(self.read(path, second).unwrap_or_default()),
            "listdir" | "glob" | "fnmatch" if is_bytes => return Ok(Value::Unknown),
            "listdir" => return Ok(self.listdir(path).unwrap_or_default()),
            "glob" => return Ok(self.glob(path, second, &texts).unwrap_or_default()),
            "fnmatch" => return Ok(fnmatch(path, second).into()),
            "fspath" => path.clone(),
            "join" => joined(&texts),
            "tidy" => tidied(&joined(&texts)),
            "dirname" => dirname(path),
            "basename" => basename(path).to_owned(),
            "normpath" => normalized(path),
            "realpath" => self.real_path(path),
            _ => return Ok(Value::Unknown),
        };
        Ok(if is_bytes { Value::bytes(result) } else { Value::text(result) })
    }

    /// Wrappers try the working folder for their library. Unless the code has changed folder, that is the folder in
    /// which abilint runs, and from which its commands are printed.
    pub(super) fn is_absent_relative_library(&mut self, path: &str) -> bool {
        let is_library = text::is_library_name(path.as_bytes()) || path.ends_with(".dll") || path.ends_with(".dylib");
        if !is_library || path.starts_with('/') || path.contains(HOLE) {
            return false;
        }
        let has_changed_folder = self.model("os").map(|os| self.heap.get(os, "_has_changed_folder").or(Value::Unknown));
        matches!(has_changed_folder, Some(Value::Bool(false)))
            && matches!(self.world.files.optional_node(path.as_ref()), Ok(None))
    }

    fn kind(&self, path: &str) -> Option<Value<'a>> {
        if path.is_empty() {
            return Some(Value::None);
        }
        Some(match self.world.files.optional_node(on_disk(path)?).ok()? {
            Some((_, Node::Folder)) => Value::text("folder"),
            _ if path.ends_with('/') || path.ends_with("/.") => Value::None,
            Some((_, Node::File(_))) => Value::text("file"),
            Some((_, Node::Special)) => Value::text("special"),
            None => Value::None,
        })
    }

    /// Whether a folder has an entry at a path, even if that is a link to nothing.
    fn has_entry(&self, path: &Path) -> Option<bool> {
        if self.world.files.optional_node(path).ok()?.is_some() {
            return Some(true);
        }
        let folder = path.parent().filter(|folder| self.world.files.is_folder(folder));
        let Some((folder, name)) = folder.zip(path.file_name()) else { return Some(false) };
        Some(self.world.files.list_as_stored(folder).ok()?.iter().any(|entry| entry == name))
    }

    fn is_link(&self, path: &Path) -> Option<bool> {
        let files = self.world.files;
        if path.to_str()?.rsplit('/').next().is_some_and(|name| matches!(name, "" | "." | "..")) {
            return Some(false);
        }
        match files.real_path(path) {
            Some(real) => Some(real != files.entry_path(path)),
            None => self.has_entry(path),
        }
    }

    /// Python resolves the links of a path as far as the path exists.
    fn real_path(&self, path: &str) -> String {
        let unknown = if path.starts_with(HOLE) { path.to_owned() } else { format!("{HOLE}{path}") };
        let Some(whole) = on_disk(path) else { return unknown };
        if let Some(real) = self.world.files.real_path(whole) {
            return real.to_str().map_or(unknown, str::to_owned);
        }
        let mut real = PathBuf::from("/");
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." {
                real.pop();
                continue;
            }
            real.push(part);
            match self.world.files.real_path(&real) {
                Some(resolved) => real = resolved,
                None if self.has_entry(&real) == Some(false) => {}
                None => return HOLE.into(),
            }
        }
        real.to_str().map_or(unknown, str::to_owned)
    }

    fn listdir(&mut self, path: &str) -> Option<Value<'a>> {
        let names = self.world.files.list_as_stored(on_disk(path)?).ok()?;
        self.steps += names.len() as u64;
        Some(self.heap.new_list(Items::exactly(names.iter().map(path_value))))
    }

    /// `encoding` is `bytes` for a binary file, and empty for the default.
    fn read(&self, path: &str, encoding: &str) -> Option<Value<'a>> {
        let bytes = self.world.files.file(on_disk(path)?).ok()?.read_all(LARGEST_READ).ok()?;
        let content = String::from_utf8(bytes).ok().filter(|content| !content.contains(HOLE))?;
        match encoding.to_lowercase().replace(['-', '_'], "").as_str() {
            "bytes" => Some(Value::bytes(content)),
            "" | "utf8" => Some(Value::text(text::with_unix_lines(content))),
            "ascii" | "latin1" | "utf8sig" if content.is_ascii() => Some(Value::text(text::with_unix_lines(content))),
            _ => None,
        }
    }

    /// The paths that match a pattern. A relative pattern starts in `root`, and its paths are relative to that.
    fn glob(&mut self, root: &str, pattern: &str, texts: &[String]) -> Option<Value<'a>> {
        let globbing = match texts.get(2)?.as_str() {
            "plain" => Globbing::Plain,
            "recursive" => Globbing::Recursive,
            "pathlib" => Globbing::Pathlib,
            _ => return None,
        };
        let root = if pattern.starts_with('/') { String::new() } else { joined(&[root.to_owned(), String::new()]) };
        on_disk(&format!("{root}{pattern}"))?;
        // Python tidies doubled slashes beside a wildcard, and its releases differ on a `**` at the end.
        let fixed = &pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())];
        let (start, rest) = pattern.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1));
        let is_open_ended = globbing != Globbing::Plain && pattern.trim_end_matches('/').ends_with("**");
        if pattern.is_empty() || start.ends_with("//") || rest.contains("//") || is_open_ended {
            return None;
        }
        let parts: Vec<&str> = rest.split('/').collect();
        let mut found = Items::exactly([]);
        self.glob_below(&format!("{root}{start}"), &parts, globbing, &mut found);
        for value in &mut found.values {
            *value = value.as_str().and_then(|path| path.strip_prefix(&root)).map_or(Value::Unknown, Value::text);
        }
        Some(self.heap.new_list(found))
    }

    /// `folder` ends in a slash.
    fn glob_below(&mut self, folder: &str, parts: &[&str], globbing: Globbing, found: &mut Items<'a>) {
        let files = self.world.files;
        self.steps += 4;
        let Some((&part, rest)) = parts.split_first().filter(|_| files.is_folder(folder.as_ref())) else { return };
        let is_too_much = found.values.len() >= MOST_ITEMS || folder.matches('/').count() > DEEPEST_GLOB;
        if self.is_statement_spent() || is_too_much || on_disk(folder).is_none() {
            return found.is_exact = false;
        }
        if !part.contains(WILDCARDS) {
            let path = format!("{folder}{part}");
            if !rest.is_empty() {
                return self.glob_below(&format!("{path}/"), rest, globbing, found);
            }
            let exists = self.has_entry(path.as_ref());
            // The releases of pathlib differ on a link to nothing.
            let is_doubtful = globbing == Globbing::Pathlib && files.real_path(path.as_ref()).is_none();
            found.is_exact &= exists == Some(false) || (exists.is_some() && !is_doubtful);
            return found.values.extend((exists != Some(false)).then(|| Value::text(path)));
        }
        let (Some(pattern), Ok(names)) = (compiled(part), files.list_as_stored(folder.as_ref())) else {
            return found.is_exact = false;
        };
        let is_recursive = part == "**" && globbing != Globbing::Plain;
        if is_recursive {
            self.glob_below(folder, rest, globbing, found);
        }
        self.steps += names.len() as u64 / 4;
        for name in &names {
            let name = name.to_string_lossy();
            let is_hidden = name.starts_with('.') && !part.starts_with('.') && globbing != Globbing::Pathlib;
            if is_hidden || !pattern.matches(&name) {
                continue;
            }
            let path = format!("{folder}{name}");
            if is_recursive {
                let is_skipped = !files.is_folder(path.as_ref())
                    || (globbing == Globbing::Pathlib && self.is_link(path.as_ref()) == Some(true));
                if !is_skipped {
                    self.glob_below(&format!("{path}/"), parts, globbing, found);
                }
            } else if rest.is_empty() {
                found.extend(Items::exactly([Value::text(path)]));
            } else {
                self.glob_below(&format!("{path}/"), rest, globbing, found);
            }
        }
    }
}

fn string_of(path: &Value) -> String {
    match path {
        Value::Str(text) | Value::Bytes(text) => text.to_string(),
        _ => path.hole(),
    }
}

/// A path that names the same file whenever and wherever Python is started.
fn on_disk(path: &str) -> Option<&Path> {
    let is_live = LIVE_FOLDERS.iter().any(|live| Path::new(path).starts_with(live));
    (path.starts_with('/') && !path.contains(HOLE) && !is_live).then(|| Path::new(path))
}

/// To Python, several stars in a name mean what one does.
fn compiled(pattern: &str) -> Option<glob::Pattern> {
    let mut characters: Vec<char> = pattern.chars().collect();
    characters.dedup_by(|a, b| *a == '*' && *b == '*');
    glob::Pattern::new(&String::from_iter(characters)).ok()
}

fn fnmatch(name: &str, pattern: &str) -> Option<bool> {
    if name.contains(HOLE) || pattern.contains(HOLE) {
        return None;
    }
    Some(compiled(pattern)?.matches(name))
}

/// `os.path.join`.
fn joined(parts: &[String]) -> String {
    let mut path = String::new();
    for part in parts {
        if part.starts_with('/') {
            path.clear();
        } else if !path.is_empty() && !path.ends_with('/') {
            path.push('/');
        }
        // A part whose start is unknown may be absolute, and then the path starts there.
        if part.starts_with(HOLE) && !path.is_empty() && !path.starts_with(HOLE) {
            path.insert(0, HOLE);
        }
        path += part;
    }
    path
}

/// A hole may hold slashes, so the name may begin inside one.
fn basename(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    &name[name.find(HOLE).unwrap_or(0)..]
}

fn dirname(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path);
    let head = &path[..path.len() - name.len()];
    let folder = if head.bytes().all(|byte| byte == b'/') { head } else { head.trim_end_matches('/') };
    if name.contains(HOLE) { format!("{folder}{HOLE}") } else { folder.to_owned() }
}

/// POSIX leaves the meaning of exactly two slashes at the start open, so Python keeps those.
fn root_of(path: &str) -> &str {
    match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    }
}

fn with_root(root: &str, parts: &[&str]) -> String {
    if root.is_empty() && parts.is_empty() { ".".to_owned() } else { [root, &parts.join("/")].concat() }
}

/// A path as `pathlib` keeps it: without single dots and needless slashes.
fn tidied(path: &str) -> String {
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    with_root(root_of(path), &parts)
}

/// `os.path.normpath`, which does not look at links.
fn normalized(path: &str) -> String {
    let root = root_of(path);
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match (part, parts.last()) {
            ("..", Some(last)) if last.contains(HOLE) => {}
            ("..", Some(last)) if *last != ".." => drop(parts.pop()),
            ("..", None) if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    with_root(root, &parts)
}
