//! What the models can ask about the target. `rules/models/target.pyi` describes each name.

use std::path::{Component, Path, PathBuf};

use super::calls::Arguments;
use super::evaluator::{Eval, Evaluator};
use super::heap::{Items, Kind};
use super::request::Loader;
use super::value::{HOLE, MOST_ITEMS, OriginKind, Value};
use crate::files::Node;
use crate::python::{Module, metadata, resolve_name};
use crate::text;

const LARGEST_READ: u64 = 1 << 20;
/// What is in these depends on the running process or on the machine.
const LIVE_FOLDERS: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];

fn path_value<'a>(path: impl AsRef<Path>) -> Value<'a> {
    path.as_ref().to_str().map_or(Value::Unknown, Value::text)
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// What `from .target import name` gives.
    pub(super) fn target_name(&mut self, name: &'a str) -> Value<'a> {
        let python = self.world.python;
        let mut list = |values: Vec<Value<'a>>| self.heap.new_list(Items::exactly(values));
        match name {
            "unknown" => Value::Unknown,
            "hole" => Value::text(HOLE.to_string()),
            "major" => Value::Int(python.version.0 as i64),
            "minor" => Value::Int(python.version.1 as i64),
            "is_pypy" => Value::Bool(python.is_pypy),
            "is_musl" => Value::Bool(python.is_musl),
            "architecture" => Value::text(python.platform.to_string()),
            "executable" => path_value(&python.executable),
            "prefix" => path_value(&python.prefix),
            "standard_library" => path_value(&python.standard_library),
            "install_folder" => path_value(&python.install_folder),
            "sites" => list(python.sites.iter().map(path_value).collect()),
            "suffixes" => list(python.suffixes.iter().map(Value::text).collect()),
            "search_path" => list(self.world.finder.path.iter().map(path_value).collect()),
            "modules" => Value::Dict(self.modules),
            "variables" => {
                let variables = self.heap.new_space(Kind::Plain);
                // Whatever starts Python sets these, even where the target says nothing of them.
                for name in ["PATH", "HOME"] {
                    self.heap.set(variables, name, Value::text(HOLE.to_string()));
                }
                for (name, value) in self.world.machine.variables() {
                    self.heap.set(variables, name.to_string_lossy().into_owned(), path_value(value));
                }
                Value::Dict(variables)
            }
            function => Value::Builtin(function),
        }
    }

    pub(super) fn target(&mut self, function: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        if let Some(at) = arguments.positional.iter().position(|value| matches!(value, Value::OneOf(_))) {
            return self.each_alternative(&arguments.positional[at], |this, value| {
                let mut arguments = arguments.clone();
                arguments.positional[at] = value.clone();
                this.target(function, &arguments)
            });
        }
        let [first, second, third] = [0, 1, 2].map(|index| arguments.at(index));
        match function {
            "dlopen" => self.dlopen(&first, second.as_int(), third.as_str().unwrap_or_default()),
            "find_library" => self.find_library(&first),
            "defines" => {
                let load =
                    if let Value::None = first { Some(None) } else { first.as_int().map(|load| Some(load as usize)) };
                Ok(load.zip(second.as_str()).and_then(|(load, symbol)| self.loader.defines(load, symbol)).into())
            }
            "fail" => self.fail(first.as_str().unwrap_or_default()),
            "import_module" => {
                let name = self.text(&first)?;
                let relative = name.trim_start_matches('.');
                let name = resolve_name(relative, name.len() - relative.len(), second.as_str());
                self.import_module(&name.unwrap_or_else(|| format!("{HOLE}.{relative}")))
            }
            "import_member" => match second.as_str().zip(third.as_str()) {
                Some((module, name)) => self.import_member(&first, module, name),
                None => Ok(Value::Unknown),
            },
            "locate" => self.locate_for_model(&first, &second),
            "metadata_folder" => Ok(first.as_str().map_or(Value::Unknown, |name| self.metadata_folder(name))),
            "new_module" => {
                let module = self.heap.new_space(Kind::Module(first.as_str().unwrap_or("module").into()));
                self.heap.space_mut(module).is_open = true;
                self.heap.set(module, "__name__", first);
                Ok(Value::Object(module))
            }
            "run" => self.run_for_model(&first, &second).map(|()| Value::None),
            _ => {
                let mut texts = Vec::new();
                for value in &arguments.positional {
                    texts.push(if let Value::None = value { HOLE.into() } else { self.text(value)? });
                }
                texts.extend(arguments.has_unknown.then(|| HOLE.into()));
                Ok(self.on_paths(function, &texts).unwrap_or_default())
            }
        }
    }

    /// Unknown for a distribution that has metadata of an older kind.
    fn metadata_folder(&mut self, distribution: &str) -> Value<'a> {
        let (finder, wanted) = (self.world.finder, metadata::normalized(distribution));
        self.steps += 100;
        for folder in &finder.path {
            let listing = finder.listing(folder);
            let mut names = listing.iter().filter_map(|name| name.to_str()).filter(|name| name.ends_with("-info"));
            let is_wanted = |name: &&str| {
                name.split(['-', '.']).next().is_some_and(|lead| wanted.starts_with(&metadata::normalized(lead)))
            };
            let is_exact = |name: &&str| {
                name.strip_suffix(".dist-info")
                    .and_then(|stem| stem.split('-').next())
                    .is_some_and(|own| metadata::normalized(own) == wanted)
            };
            match names.clone().find(is_exact) {
                Some(name) => return path_value(folder.join(name)),
                None if names.any(|name| name.ends_with(".egg-info") && is_wanted(&name)) => return Value::Unknown,
                None => {}
            }
        }
        Value::None
    }

    fn locate_for_model(&mut self, name: &Value<'a>, folders: &Value<'a>) -> Eval<Value<'a>> {
        let Some(name) = name.as_str() else { return Ok(Value::Unknown) };
        let (parent, last) = name.rsplit_once('.').unwrap_or(("", name));
        let found = match folders {
            Value::None if parent.is_empty() => self.locate(name, None),
            Value::None => {
                self.import_module(parent)?;
                self.world.finder.module(name).map(|module| Module::clone(&module))
            }
            _ => {
                let items = self.heap.items(folders).exact().unwrap_or_else(|| vec![Value::Unknown]);
                let folders: Option<Vec<PathBuf>> =
                    items.iter().map(|folder| folder.as_str().map(PathBuf::from)).collect();
                let Some(folders) = folders else { return Ok(Value::Unknown) };
                self.world.finder.search(&folders, last)
            }
        };
        Ok(match found {
            Some(found) => {
                let folders = self.heap.new_list(Items::exactly(found.folders.iter().map(path_value)));
                Value::tuple([found.file.map_or(Value::None, path_value), folders])
            }
            None if crate::knowledge::python().is_built_in(name) => Value::Unknown,
            None => Value::None,
        })
    }

    fn run_for_model(&mut self, module: &Value<'a>, file: &Value<'a>) -> Eval<()> {
        let path = self.text(file)?;
        match *module {
            Value::Object(space) if !path.contains(HOLE) && self.world.files.is_file(path.as_ref()) => {
                if !path.ends_with(".py") {
                    return self.run_extension(space, path.as_ref());
                }
                let name = self.heap.get(space, "__name__").or(Value::Unknown);
                // It runs on behalf of the package that loads it, whatever it is called.
                let name = name.as_str().filter(|name| text::stem(name) == text::stem(&self.importer.module));
                let name = name.map_or_else(|| self.importer.module.clone(), Into::into);
                self.heap.set(space, "__file__", Value::text(&path));
                self.run_file(&name, space, path.as_ref(), OriginKind::Package)
            }
            _ => self
                .dlopen(&Value::text(if path.contains(HOLE) { path } else { format!("{path}{HOLE}") }), None, "")
                .map(drop),
        }
    }

    fn on_paths(&mut self, function: &str, texts: &[String]) -> Option<Value<'a>> {
        let (files, path) = (self.world.files, texts.first()?.as_str());
        let split = || {
            path.rsplit_once('/')
                .map_or(("", path), |(folder, name)| (if folder.is_empty() { "/" } else { folder }, name))
        };
        let is_fixed = path.starts_with('/')
            && !path.contains(HOLE)
            && !LIVE_FOLDERS.iter().any(|live| Path::new(path).starts_with(live));
        let on_disk = is_fixed.then(|| Path::new(path));
        self.steps += 4;
        Some(match function {
            "fspath" => Value::text(path),
            "join" => path_value(texts.iter().collect::<PathBuf>()),
            // A hole may hold slashes.
            "dirname" => Value::text(if split().1.contains(HOLE) { path } else { split().0 }),
            "basename" => Value::text(if split().1.contains(HOLE) { &path[path.rfind(HOLE)?..] } else { split().1 }),
            "normpath" if path.contains(HOLE) => Value::text(path),
            "normpath" => path_value(normalized(path.as_ref())),
            "realpath" if !is_fixed => {
                Value::text(if path.contains(HOLE) { path.to_owned() } else { format!("{HOLE}/{path}") })
            }
            "realpath" => path_value(files.real_path(on_disk?).unwrap_or_else(|| normalized(path.as_ref()))),
            "fnmatch" if texts.concat().contains(HOLE) => return None,
            "fnmatch" => Value::Bool(glob::Pattern::new(texts.get(1)?).ok()?.matches(path)),
            "kind" if path.is_empty() => Value::None,
            "kind" => match files.optional_node(on_disk?).ok()? {
                Some((_, Node::Folder)) => Value::text("folder"),
                Some(_) => Value::text("file"),
                None => Value::None,
            },
            "listdir" => {
                let names = files.list_as_stored(on_disk?).ok()?;
                self.steps += names.len() as u64;
                self.heap.new_list(Items::exactly(names.iter().map(path_value)))
            }
            "glob" => {
                let parts: Vec<&str> = on_disk?.iter().skip(1).filter_map(|part| part.to_str()).collect();
                let mut found = Items::exactly([]);
                self.glob("/".as_ref(), &parts, &mut found);
                self.heap.new_list(found)
            }
            "read" => Value::text(super::source::decode(&files.file(on_disk?).ok()?.read_all(LARGEST_READ).ok()?)),
            _ => return None,
        })
    }

    fn glob(&mut self, folder: &Path, parts: &[&str], found: &mut Items<'a>) {
        let files = self.world.files;
        self.steps += 4;
        if self.is_statement_spent() || found.values.len() >= MOST_ITEMS {
            return found.is_exact = false;
        }
        let Some((&part, rest)) = parts.split_first() else {
            return found.values.extend(files.resolve(folder).is_ok().then(|| path_value(folder)));
        };
        if !part.contains(['*', '?', '[']) {
            return self.glob(&folder.join(part), rest, found);
        }
        let (Ok(pattern), Ok(names)) = (glob::Pattern::new(part), files.list_as_stored(folder)) else {
            return found.is_exact = false;
        };
        if part == "**" {
            self.glob(folder, rest, found);
        }
        self.steps += names.len() as u64 / 4;
        for name in
            names.iter().filter_map(|name| name.to_str()).filter(|name| !name.starts_with('.') || part.starts_with('.'))
        {
            match part {
                "**" if files.is_folder(&folder.join(name)) => self.glob(&folder.join(name), parts, found),
                "**" => {}
                _ if pattern.matches(name) => self.glob(&folder.join(name), rest, found),
                _ => {}
            }
        }
    }
}

/// `os.path.normpath`, which does not look at links.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            Component::ParentDir if normal.has_root() => {}
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}
