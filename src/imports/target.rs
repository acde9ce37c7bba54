//! What the models can ask about the target. `rules/models/target.pyi` describes each name.

use std::path::{Path, PathBuf};

use super::evaluator::{Eval, Evaluator};
use super::frame::Arguments;
use super::heap::SpaceKind;
use super::items::Items;
use super::request::Loader;
use super::value::{HOLE, OriginKind, Value};
use crate::python::{Module, metadata, resolve_name};
use crate::text;

pub(super) fn path_value<'a>(path: impl AsRef<Path>) -> Value<'a> {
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
            "sites" => list(python.listed_sites.iter().map(path_value).collect()),
            "suffixes" => list(python.suffixes.iter().map(Value::text).collect()),
            "search_path" => list(self.world.finder.path.iter().map(path_value).collect()),
            "modules" => Value::Dict(self.modules),
            "variables" => {
                let variables = self.heap.new_space(SpaceKind::Plain);
                // Whatever starts Python sets these, even where the target says nothing of them.
                for name in ["PATH", "HOME"] {
                    self.heap.set(variables, name, Value::text(HOLE.to_string()));
                }
                for (name, value) in self.world.machine.variables() {
                    self.heap.set(variables, name.to_string_lossy().into_owned(), path_value(value));
                }
                for (name, _) in self.world.machine.changes().iter().filter(|(_, change)| !change.is_known) {
                    self.heap.set(variables, name.clone(), Value::Unknown);
                }
                Value::Dict(variables)
            }
            function => Value::Builtin(function),
        }
    }

    pub(super) fn target(&mut self, function: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        if function == "is_sure" {
            return Ok(Value::Bool(self.heap.truth(&arguments.at(0)) == Some(true)));
        }
        if let ("find_library", [name, variables @ ..]) = (function, &arguments.positional[..]) {
            return self.each_alternative(name, |this, name| this.find_library(name, variables));
        }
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
            "defines" => {
                let load = if let Value::None = first {
                    Some(None)
                } else {
                    first.as_int().map(|load| Some(load.wrapping_sub(self.first_handle) as usize))
                };
                Ok(load.zip(second.as_str()).and_then(|(load, symbol)| self.loader.defines(load, symbol)).into())
            }
            "restart" => self.restart(),
            "fail" => self.fail(first.as_str().unwrap_or_default()),
            "declares" => Ok(match (first, second.as_str()) {
                (Value::Object(class), Some(name)) => Value::Bool(self.heap.inherited(class, 0, name).is_some()),
                _ => Value::Unknown,
            }),
            "fail_for_want" => self.fail_for_want(first.as_str().unwrap_or_default()),
            "entry_point_files" => Ok(self.entry_point_files(&first, second.as_str())),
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
                let module = self.heap.new_space(SpaceKind::Module(first.as_str().unwrap_or("module").into()));
                self.heap.space_mut(module).is_open = true;
                self.heap.set(module, "__name__", first);
                Ok(Value::Object(module))
            }
            "run" => self.run_for_model(&first, &second).map(|()| Value::None),
            _ => self.on_paths(function, arguments),
        }
    }

    /// The `entry_points.txt` of each distribution in some folders, or of those that have a given group.
    fn entry_point_files(&mut self, folders: &Value<'a>, group: Option<&str>) -> Value<'a> {
        let folders = self.heap.items(folders);
        let heading = group.map_or_else(String::new, |group| format!("[{group}]"));
        let mut found = Items { is_exact: folders.is_exact, ..Items::default() };
        let mut seen = rustc_hash::FxHashSet::default();
        for folder in &folders.values {
            let Some(folder) = folder.as_str().map(Path::new).filter(|folder| folder.is_absolute()) else {
                found.is_exact = false;
                continue;
            };
            let listing = self.world.finder.listing(folder);
            self.steps += listing.len() as u64 / 8;
            for name in listing.iter().filter_map(|name| name.to_str()) {
                let Some(stem) = name.strip_suffix(".dist-info").or_else(|| name.strip_suffix(".egg-info")) else {
                    continue;
                };
                // Of two distributions with one name, only the first on the path counts.
                if !seen.insert(metadata::normalized(stem.split('-').next().unwrap_or(stem))) {
                    continue;
                }
                let file = folder.join(name).join("entry_points.txt");
                match self.world.files.optional_text(&file) {
                    Ok(Some(text)) if text.contains(&heading) => found.extend(Items::exactly([path_value(file)])),
                    Ok(_) => {}
                    Err(_) => found.is_exact = false,
                }
            }
        }
        // Python takes the distributions of a folder in the order in which the system lists them.
        found.is_unordered = true;
        self.heap.new_list(found)
    }

    /// Whether an item of a list is one of the entries that `sys.path` starts with. The index of such an entry is not
    /// known, since Python may put another before it, depending on how it is started.
    pub(super) fn is_initial_path_entry(&self, list: &Value<'a>, item: &Value<'a>) -> bool {
        let Some(folder) = item.as_str().filter(|folder| folder.starts_with('/')) else { return false };
        let search_path = self.models.get("sys").and_then(|sys| self.heap.get(*sys, "path").value());
        let finder = self.world.finder;
        search_path.is_some_and(|path| path.is(list) == Some(true))
            && finder.path.iter().chain(&finder.unknown_entry).any(|entry| entry == Path::new(folder))
    }

    /// Unknown for a distribution that has metadata of an older kind.
    fn metadata_folder(&mut self, distribution: &str) -> Value<'a> {
        let finder = self.world.finder;
        let wanted = metadata::normalized(distribution);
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
        let path = self.path_string(file)?;
        match *module {
            Value::Object(space) if !path.contains(HOLE) && self.world.files.is_file(path.as_ref()) => {
                if !path.ends_with(".py") {
                    return self.run_extension(space, path.as_ref());
                }
                let name = self.heap.get(space, "__name__").or(Value::Unknown);
                // The module runs on behalf of the package that loads it, whatever it is called.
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
}
