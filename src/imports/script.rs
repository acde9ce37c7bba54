//! Scripts and notebooks, and the functions that are followed although nothing was seen to call them.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::evaluator::{Eval, Evaluator, Outcome};
use super::frame::{Arguments, Frame};
use super::heap::SpaceKind;
use super::notebook;
use super::request::Loader;
use super::source::Source;
use super::source_text::decode;
use super::value::{Definition, Origin, OriginKind, Scope, SpaceId, Value};
use crate::files::Gap;
use crate::{knowledge, text};

/// The magics whose argument, or whose cell, is Python.
const WRAPPING_MAGICS: [&str; 4] = ["time", "timeit", "capture", "prun"];

/// A `.py` or `.ipynb` file whose process is to be judged.
pub struct Script {
    path: PathBuf,
    is_notebook: bool,
    cells: Vec<Source>,
    /// The package that it lies in, and of which it is run as a module.
    pub package: Option<String>,
    /// Whether its text calls a function that opens a window.
    pub opens_windows: bool,
    /// The cells that do not parse.
    pub gaps: Vec<Gap>,
}

impl Script {
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, String> {
        let is_notebook = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"));
        let is_called = |call: &String| memchr::memmem::find(bytes, call.as_bytes()).is_some();
        let opens_windows = knowledge::launch().windows.calls.iter().any(is_called);
        let mut script = Self {
            path: path.to_owned(),
            is_notebook,
            cells: Vec::new(),
            package: None,
            opens_windows,
            gaps: Vec::new(),
        };
        if !is_notebook {
            script.cells.push(Source::parse(decode(bytes.to_vec()))?);
            return Ok(script);
        }
        for (number, cell) in (1..).zip(notebook::code_cells(text::decode(bytes))?) {
            let magic = cell.trim_start().strip_prefix("%%").and_then(|rest| rest.split_whitespace().next());
            if magic.is_none_or(|magic| WRAPPING_MAGICS.contains(&magic)) {
                match Source::parse_cell(textwrap::dedent(&cell)) {
                    Ok(source) => script.cells.push(source),
                    Err(reason) => script.gaps.push(Gap::new(path, format!("code cell {number}, {reason}"))),
                }
            }
        }
        Ok(script)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is imported before its first line runs.
    pub fn first_imports(&self) -> &'static [String] {
        if self.is_notebook { &knowledge::python().notebook.kernel_imports } else { &[] }
    }
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Runs each statement whatever became of the one before, so that one fault does not hide the next.
    pub fn run_script(&mut self, script: &'a Script) -> Vec<Outcome> {
        let main = self.heap.new_space(SpaceKind::Module("__main__".into()));
        self.heap.set(main, "__name__", Value::text("__main__"));
        self.heap.set(main, "__file__", script.path.to_str().map_or(Value::Unknown, Value::text));
        if let Some(package) = &script.package {
            self.heap.set(main, "__package__", Value::text(package));
        }
        if let Some(sys) = self.model("sys") {
            self.heap.set(sys, "argv", Value::Unknown);
        }
        let outer = self.enter_module("__main__".into());
        let mut outcomes = Vec::new();
        for source in &script.cells {
            let file = if !script.is_notebook { Some(script.path.clone()) } else { None };
            let origin = Origin { module: "__main__".into(), file, source, kind: OriginKind::Script };
            let frame = Frame { is_shown: true, ..Frame::of(Scope::of(main, origin)) };
            for statement in source.top.statements() {
                let frame = Frame { first_miss: self.misses.len(), ..frame.clone() };
                outcomes.push(self.top_level(|this| this.in_frame(frame, |this| this.statement(statement)).0));
            }
        }
        outcomes.extend(self.call_functions(main, &|body| body.contains("import")));
        self.leave_module(outer);
        outcomes
    }

    /// A line that starts with `%` or `!`, without that.
    pub(super) fn magic(&mut self, line: &str) -> Eval<()> {
        match line.split_once(' ').filter(|(name, _)| WRAPPING_MAGICS.contains(name)) {
            Some((_, code)) => self.exec(&Value::text(code.trim()), &[]).map(drop),
            None => Ok(()),
        }
    }

    /// Calls the functions of a package's imported modules whose text is `wanted`, as its user might.
    pub fn use_package(&mut self, top: &str, wanted: &dyn Fn(&str) -> bool) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for (name, module) in self.modules_of(top) {
            let outer = self.enter_module(name);
            outcomes.extend(self.call_functions(module, wanted));
            self.leave_module(outer);
        }
        outcomes
    }

    /// Makes an instance of each public class of a package that has a method whose text is `wanted`, with the default
    /// arguments. Unlike a call of every function, this shows what the first use of the class is sure to do.
    pub fn use_classes(&mut self, top: &str, wanted: &dyn Fn(&str) -> bool) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for (name, module) in self.modules_of(top) {
            let outer = self.enter_module(name);
            let public = self.heap.entries(module).filter(|(name, _)| !name.starts_with('_'));
            for value in public.filter_map(|(_, found)| found.value()).collect::<Vec<_>>() {
                let Some(class) = self.as_class(&value) else { continue };
                if self.heap.definitions(class).iter().any(|method| is_wanted(method, module, wanted)) {
                    outcomes.push(self.top_level(|this| this.call(&value, Arguments::default())));
                }
            }
            self.leave_module(outer);
        }
        outcomes
    }

    /// The modules of a top-level package that have been imported, in the order of their names.
    fn modules_of(&self, top: &str) -> Vec<(Rc<str>, SpaceId)> {
        let own = self.imported.iter().filter(|(name, _)| text::stem(name) == top);
        let mut modules: Vec<_> = own.filter_map(|(name, imported)| Some((name.clone(), imported.module?))).collect();
        modules.sort_by(|a, b| a.0.cmp(&b.0));
        modules
    }

    fn as_class(&self, value: &Value) -> Option<SpaceId> {
        match *value {
            Value::Object(id) if matches!(self.heap.space(id).kind, SpaceKind::Class(..)) => Some(id),
            _ => None,
        }
    }

    /// Calls a module's own functions and methods with unknown arguments. None of that is sure to happen.
    fn call_functions(&mut self, module: SpaceId, wanted: &dyn Fn(&str) -> bool) -> Vec<Outcome> {
        let unknown = || Arguments { has_unknown: true, ..Arguments::default() };
        let mut outcomes = Vec::new();
        for value in self.heap.definitions(module) {
            let (class, functions) = match self.as_class(&value) {
                Some(id) => (Some(&value), self.heap.definitions(id)),
                None => (None, vec![value.clone()]),
            };
            for function in functions.into_iter().filter(|function| is_wanted(function, module, wanted)) {
                let call = |this: &mut Self| match class {
                    Some(class) => this
                        .call(class, unknown())
                        .and_then(|instance| this.call(&Value::method(function, instance), unknown())),
                    None => this.call(&function, unknown()),
                };
                let call = |this: &mut Self| call(this).map(|result| this.consume_perhaps(&result));
                outcomes.push(self.top_level(|this| {
                    this.perhaps(call);
                    Ok(())
                }));
            }
        }
        outcomes
    }
}

/// Whether a value is a function that a module defines, and whose text is `wanted`.
fn is_wanted(value: &Value, module: SpaceId, wanted: &dyn Fn(&str) -> bool) -> bool {
    let Value::Function(function) = value else { return false };
    let Definition::Def(definition) = function.definition else { return false };
    let scope = &function.scope;
    scope.globals() == module && wanted(scope.origin.source.body_text(scope.block, definition))
}
