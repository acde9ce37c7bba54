//! Where Python reaches the loader: extensions, `dlopen` and `find_library`.

use std::path::{Path, PathBuf};

use super::evaluator::{Asker, Eval, Evaluator, Halt, Miss};
use super::frame::{Jump, Raised};
use super::request::{Loader, Pattern, Reply, Request, Requester};
use super::unknowns::{library_part, without_hints};
use super::value::{HOLE, SpaceId, Value};
use crate::loader::Mode;
use crate::text;

const RTLD_LAZY: i64 = 1;
const RTLD_NOW: i64 = 2;
const RTLD_NOLOAD: i64 = 4;

fn mode(flags: i64) -> Mode {
    Mode::from_flags(flags.cast_unsigned())
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Asks the loader, and raises if it refuses.
    pub(super) fn request(&mut self, request: Request) -> Eval<Reply> {
        self.request_as(request, None)
    }

    /// Raises `class` if a module that was not found is there for another interpreter.
    pub(super) fn request_absent(&mut self, name: &str, class: &'static str) -> Eval<()> {
        self.request_as(Request::Absent(name.into()), Some(class)).map(drop)
    }

    fn request_as(&mut self, request: Request, class: Option<&'static str>) -> Eval<Reply> {
        let importer = &self.importer;
        let asker = Asker {
            module: importer.module.clone(),
            caller: importer.caller.clone(),
            site: importer.site.clone(),
            statement: importer.statement,
            is_guarded: self.handlers.len() > importer.outer_handlers,
        };
        let is_by_name = matches!(request, Request::Library { .. } | Request::Search { .. });
        let mut reply = self.ask(&request, &asker);
        self.record_request(request, asker, &reply);
        if let Some(package) = reply.abandoned.take() {
            self.abandoned = Some(package);
            return Err(Halt);
        }
        let Some(last) = reply.loads.clone().last() else { return Ok(reply) };
        self.deeds += 1;
        let site = self.importer.site.as_ref().map(|(_, range)| *range);
        let miss = Miss { load: last, module: self.importer.module.clone(), site, branch: self.here() };
        let Some(refusal) = reply.refusal.take() else {
            if reply.answers == [None] {
                self.misses.push(miss);
            } else {
                // What one statement tried before it succeeded were only other names for the same thing.
                self.misses.retain(|earlier| earlier.module != miss.module || earlier.site != miss.site);
                self.effects += 1;
                self.renew_statement();
            }
            return Ok(reply);
        };
        self.misses.push(miss);
        // A function that tries a list of names often lets only the last, or the first again, raise.
        let causes = if is_by_name && self.is_in_function() { self.recent_misses() } else { vec![last] };
        let exception = self.exception(class.unwrap_or(refusal.class), Value::text(refusal.message));
        self.raise(Raised { exception, causes })
    }

    /// Asks the loader, and puts its loads in the sequence.
    pub(super) fn ask(&mut self, request: &Request, asker: &Asker<'a>) -> Reply {
        let site = || {
            let (scope, range) = asker.site.as_ref()?;
            scope.origin.source.site(scope.origin.file.as_deref()?, scope.block, *range)
        };
        let Asker { module, caller, statement, is_guarded, .. } = asker;
        let requester = Requester { module, caller, site: &site, statement: *statement, is_guarded: *is_guarded };
        let reply = self.loader.load(request, &requester);
        let branch = self.here();
        for load in reply.loads.clone() {
            // A library that is not found brings nothing, so nothing depends on whether it is sure to be tried.
            let is_in_vain = reply.refusal.is_some() && matches!(request, Request::Library { .. });
            if !(is_in_vain && self.sequence.is_full_of(load)) {
                self.sequence.push(&mut self.heap.branches, load, branch);
            }
        }
        reply
    }

    /// `os.execv` and its kin. What the new process loads depends on variables that the old one may have changed.
    pub(super) fn restart(&mut self) -> Eval<Value<'a>> {
        self.request(Request::Restart)?;
        self.leave(Jump::Raise(Raised::default(), false))
    }

    fn is_in_function(&self) -> bool {
        self.importer.site.as_ref().is_some_and(|(scope, _)| scope.parent.is_some())
    }

    pub(super) fn run_extension(&mut self, module: SpaceId, file: &Path) -> Eval<()> {
        self.heap.space_mut(module).is_open = true;
        let flags = self.model("sys").and_then(|sys| self.heap.get(sys, "_dlopen_flags").value()?.as_int());
        // With flags that are not known, the load that claims least is a lazy one that may also have been global.
        let reply = self.request(Request::Extension(file.into(), mode(flags.unwrap_or(RTLD_LAZY))))?;
        if flags.is_none() {
            self.request(Request::Unresolved(Pattern::Library(file.to_string_lossy().into_owned())))?;
        }
        self.import_for_extension(&reply.imports)
    }

    /// Gives the load's number as a handle, `None` for the program itself, or unknown.
    pub(super) fn dlopen(&mut self, name: &Value<'a>, flags: Option<i64>, through: &str) -> Eval<Value<'a>> {
        if matches!(name, Value::None) {
            return Ok(Value::None);
        }
        let name = self.path_string(name)?;
        // A relative path depends on the working folder.
        let is_placed = name.starts_with('/') || !name.contains('/') || self.is_absent_relative_library(&name);
        let is_known = is_placed && !name.contains(HOLE) && !name.is_empty();
        let is_probe = flags.is_some_and(|flags| flags & RTLD_NOLOAD != 0);
        let mut load = None;
        if (!is_known || flags.is_none()) && !is_probe {
            load = self.open_unresolved(&name)?;
        }
        if is_known && !is_probe {
            let mode = mode(flags.unwrap_or(RTLD_NOW));
            load = self.request(Request::Library { name: name.clone(), mode, through: through.into() })?.loads.last();
        }
        if load.is_none() {
            self.may_fail(Some("OSError"));
        }
        Ok(load.map_or(Value::Unknown, |load| Value::Int(self.first_handle + load as i64)))
    }

    /// Opens a library whose name or flags are not fully known. Gives the load if just one file of the package fits.
    fn open_unresolved(&mut self, name: &str) -> Eval<Option<usize>> {
        let is_relative = !name.contains(HOLE) && !name.starts_with('/');
        let known = if is_relative { text::file_name(name.as_ref()) } else { without_hints(name) };
        // A string that went into the unknown part may tell which file is meant, or have nothing to do with it.
        let hint = library_part(name).filter(|_| name.contains(HOLE) && library_part(&known).is_none());
        let likely = hint.map_or_else(|| known.to_string(), |hint| format!("{HOLE}{hint}{HOLE}"));
        let load = self.request(Request::Match(Pattern::Library(likely)))?.loads.last();
        if load.is_none() {
            self.request(Request::Unresolved(Pattern::Library(known.into_owned())))?;
        }
        Ok(load)
    }

    /// `variables` are the values of the variables that name folders for the linker. Each string that a variable may
    /// be counts. That unseen code might have set a variable does not, or it would put every later search in doubt.
    pub(super) fn find_library(&mut self, name: &Value<'a>, variables: &[Value<'a>]) -> Eval<Value<'a>> {
        let Some(name) = name.as_str() else { return Ok(Value::derived([name])) };
        let mut folders = Vec::new();
        let mut has_unknown_folders = variables.iter().any(Value::is_unknown);
        for variable in variables.iter().flat_map(Value::alternatives) {
            let Value::Str(list) = variable else { continue };
            has_unknown_folders |= list.contains(HOLE);
            let known = list.split(':').filter(|folder| folder.starts_with('/') && !folder.contains(HOLE));
            folders.extend(known.map(PathBuf::from));
        }
        let answers = self.request(Request::Search { name: name.into(), folders, has_unknown_folders })?.answers;
        let answers = answers.into_iter().map(|answer| answer.map_or(Value::None, Value::text));
        Ok(answers.reduce(|a, b| a.or(&b)).unwrap_or_default())
    }

    /// Code that is not followed may open a library whose path it is given. It may as well not, so nothing is raised.
    pub(super) fn note_library_path(&mut self, value: &Value<'a>) {
        let (Value::Str(path) | Value::Bytes(path)) = self.heap.path_text(value).unwrap_or_else(|| value.clone())
        else {
            return;
        };
        let path = without_hints(&path);
        let is_path = path.starts_with('/') || (path.starts_with(HOLE) && library_part(&path).is_some());
        let file_name = path.rsplit('/').next().unwrap_or_default();
        if is_path && text::is_library_name(file_name.as_bytes()) {
            let _ = self.request(Request::Unresolved(Pattern::Mention(path.into_owned())));
        }
    }
}
