//! Code that is passed over for want of time, and what its text shows that it may have done.
//!
//! Import-time code can compute for as long as it likes, and an unknown test doubles the ways through it. So calls have
//! budgets. A call that is passed over is never taken to have done nothing. Its text is searched instead, with the text of
//! every function that it names:
//!
//! ```python
//! def setup():          # It names `register`, so it may import. It names no way to open a library.
//!     register(TABLE)   # TABLE may have changed, and is no longer known in full.
//! def register(table):
//!     from . import plug_in
//! ```
//!
//! If the text can import or open anything, the loader is told, and the run has a limit there.

use std::rc::Rc;

use ruff_python_ast::Stmt;
use ruff_python_ast::helpers::StoredNameFinder;
use ruff_python_ast::visitor::Visitor;
use ruff_text_size::Ranged;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::evaluator::Evaluator;
use super::frame::Arguments;
use super::heap::SpaceKind;
use super::request::{Loader, Request};
use super::value::{Definition, Descriptor, Function, OriginKind, Scope, SpaceId, Value};
use super::words::{Ability, OPENING_WORDS, dotted_names, opens_libraries, without_docstring};

/// A function that has taken this many steps in all, and has never imported or opened anything, is no longer followed.
const FRUITLESS_STEPS: u64 = 2_000;
const FRUITLESS_STEPS_BESIDE_OPENER: u64 = 20_000;
const DEEPEST_CALL: usize = 40;
const IMPORTING_WORDS: [&str; 4] = ["import_module", "__import__", "exec_module", "load_module"];
/// What runs when a class, or an instance of one, is called.
const CALLED_METHODS: [&str; 4] = ["__new__", "__init__", "__post_init__", "__call__"];

/// What the text of one function or statement names, without looking into the functions that it names.
#[derive(Default)]
struct Footprint<'a> {
    ability: Ability,
    functions: Vec<Rc<Function<'a>>>,
    /// The lists and dictionaries that it names, and the global variables that it declares.
    containers: Vec<Value<'a>>,
    globals: Vec<(SpaceId, &'a str)>,
    /// The containers of the standard library, such as `os.environ` and `sys.path`, that it spells out a change to.
    changed: Vec<Value<'a>>,
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Why a call is not followed, in words that follow "line 12". `None` if it is followed.
    pub(super) fn reason_to_pass_over(&mut self, function: &Rc<Function<'a>>) -> Option<&'static str> {
        if self.importer.calls > DEEPEST_CALL {
            return Some("makes calls that nest more deeply than is followed");
        }
        if self.is_statement_spent() {
            return Some("takes more steps than are followed");
        }
        let steps = self.fruitless.get(&function.address()).copied().flatten()?;
        // Where a library is opened, even a function that only computes may be computing its name.
        let is_beside_opener = function.scope.origin.source.names_opener || self.frame.scope.origin.source.names_opener;
        let allowed = if is_beside_opener { FRUITLESS_STEPS_BESIDE_OPENER } else { FRUITLESS_STEPS };
        let is_fruitless = steps > allowed && !(is_beside_opener && opens_libraries(function.text().as_bytes()));
        is_fruitless.then_some("calls a function more often than is followed")
    }

    /// Allows for all that a call may have done, and gives its result.
    pub(super) fn pass_over(
        &mut self,
        function: &Rc<Function<'a>>,
        arguments: &Arguments<'a>,
        deed: &'static str,
    ) -> Value<'a> {
        let mut called = Footprint::default();
        called.functions.push(function.clone());
        // A decorator that is passed over is taken only to wrap or store its function, which its result remembers.
        if !self.importer.is_decorating {
            arguments.values().for_each(|value| self.add_callable(value, &mut called));
        }
        let abilities: Vec<Ability> = called.functions.iter().map(|function| self.skip(function)).collect();
        self.note_skipped(deed, &function.scope.origin.module, abilities.into_iter().max().unwrap_or_default());
        self.not_followed(arguments)
    }

    /// Tells the loader of skipped code, once for each module and ability.
    pub(super) fn note_skipped(&mut self, deed: &'static str, code: &str, ability: Ability) {
        if ability > self.importer.skipped {
            self.importer.skipped = ability;
            let _ = self.request(Request::Skipped { deed, code: code.into(), may_open: ability == Ability::Open });
        }
    }

    /// Whether the text of the running statement, or of a function that it names, opens a library.
    pub(super) fn is_opening_statement(&self) -> bool {
        let Some((scope, range)) = &self.importer.top_statement else { return true };
        let own = self.footprint(scope.origin.source.text_at(scope.block, *range), scope);
        own.ability == Ability::Open
            || own
                .functions
                .iter()
                .any(|function| self.footprint(function.text(), &function.scope).ability == Ability::Open)
    }

    /// Further rounds of a loop may have given any value to the variables that its body sets.
    pub(super) fn forget_assigned(&mut self, body: &'a [Stmt]) {
        let mut finder = StoredNameFinder::default();
        finder.visit_body(body);
        for name in finder.names.into_keys() {
            self.forget_variable(self.space_for(name), name);
        }
    }

    fn forget_variable(&mut self, space: SpaceId, name: &'a str) {
        if let Some(value) = self.heap.get(space, name).value() {
            self.heap.set(space, name, value.or(&Value::Unknown));
        }
    }

    /// What a function can do, with all that it names. The data that those can reach by name is no longer known in full.
    fn skip(&mut self, first: &Rc<Function<'a>>) -> Ability {
        let mut waiting = vec![first.clone()];
        let mut callers: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        while let Some(function) = waiting.pop() {
            if self.abilities.contains_key(&function.address()) {
                continue;
            }
            let footprint = self.footprint(function.text(), &function.scope);
            self.abilities.insert(function.address(), footprint.ability);
            // Among all that a large package can reach, something always sets a variable. Allowing for that would leave none
            // known, so only the first function is taken to change what the whole process shares.
            let changed = if Rc::ptr_eq(&function, first) { &footprint.changed[..] } else { &[] };
            for container in footprint.containers.iter().chain(changed) {
                self.forget(container);
            }
            for (space, name) in footprint.globals {
                self.forget_variable(space, name);
            }
            for callee in footprint.functions {
                callers.entry(callee.address()).or_default().push(function.address());
                waiting.push(callee);
            }
        }
        // A function can do all that the functions which it names can.
        let mut changed: Vec<usize> = callers.keys().copied().collect();
        while let Some(callee) = changed.pop() {
            let ability = self.abilities[&callee];
            for &caller in callers.get(&callee).into_iter().flatten() {
                if self.abilities[&caller] < ability {
                    self.abilities.insert(caller, ability);
                    changed.push(caller);
                }
            }
        }
        self.abilities[&first.address()]
    }

    fn footprint(&self, text: &'a str, scope: &Scope<'a>) -> Footprint<'a> {
        let mut footprint = Footprint::default();
        let text = without_docstring(text);
        let mut seen = FxHashSet::with_capacity_and_hasher(text.len().min(1 << 12) / 16, FxBuildHasher);
        for line in text.lines().map(str::trim_ascii_start).filter(|line| !line.starts_with('#')) {
            if let Some(names) = line.strip_prefix("global ") {
                footprint.globals.extend(names.split(',').map(|name| (scope.globals(), name.trim())));
            }
            for name in dotted_names(line) {
                if name == "import" {
                    let is_statement = line.starts_with("import ") || line.starts_with("from ");
                    if is_statement || line.contains(": import ") {
                        footprint.ability = footprint.ability.max(Ability::Import);
                    }
                } else if seen.insert(name) {
                    self.add_name(name, text, scope, &mut footprint);
                }
            }
        }
        footprint
    }

    /// Follows a dotted name as far as its parts are known. After a local variable, they may be those of the own class.
    fn add_name(&self, dotted: &str, text: &str, scope: &Scope<'a>, footprint: &mut Footprint<'a>) {
        let mut holder = None;
        for (place, part) in dotted.split('.').enumerate() {
            if OPENING_WORDS.contains(&part) {
                footprint.ability = Ability::Open;
            } else if IMPORTING_WORDS.contains(&part) {
                footprint.ability = footprint.ability.max(Ability::Import);
            }
            let value = match (place, holder) {
                (0, _) => scope.chain().find_map(|scope| self.heap.get(scope.space, part).value()),
                (_, Some(Value::Object(id))) => self.member_or_inherited(id, part),
                _ if scope.is_class => self.member_or_inherited(scope.space, part),
                _ => None,
            };
            if let Some(value) = &value {
                self.add_callable(value, footprint);
                if matches!(value, Value::List(_) | Value::Dict(_)) && scope.origin.kind != OriginKind::Model {
                    if !self.is_shared_by_process(value) {
                        self.add_contents(value, footprint);
                    } else if is_changed(dotted, text) {
                        footprint.changed.push(value.clone());
                    }
                }
            }
            holder = value;
        }
    }

    fn is_shared_by_process(&self, container: &Value<'a>) -> bool {
        let shared = [("os", "environ"), ("sys", "path")]
            .map(|(model, name)| self.heap.get(*self.models.get(model)?, name).value());
        shared.iter().flatten().any(|shared| shared.is(container) == Some(true))
    }

    fn member_or_inherited(&self, id: SpaceId, name: &str) -> Option<Value<'a>> {
        match self.heap.space(id).kind {
            SpaceKind::Class(_) => self.heap.inherited(id, 0, name),
            SpaceKind::Instance(class) => {
                self.heap.get(id, name).value().or_else(|| self.heap.inherited(class, 0, name))
            }
            SpaceKind::Module(_) | SpaceKind::Plain => self.heap.get(id, name).value(),
        }
    }

    /// A list or a dictionary that text names may be changed by it, and may hold functions for it to call.
    fn add_contents(&self, container: &Value<'a>, footprint: &mut Footprint<'a>) {
        let held = match *container {
            Value::List(id) => self.heap.list(id).values.clone(),
            Value::Dict(id) if id != self.modules => {
                self.heap.entries(id).filter_map(|(_, found)| found.value()).collect()
            }
            _ => return,
        };
        footprint.containers.push(container.clone());
        for value in &held {
            self.add_callable(value, footprint);
        }
    }

    /// Adds the functions that run when a value is called.
    fn add_callable(&self, value: &Value<'a>, footprint: &mut Footprint<'a>) {
        let parts = match value {
            Value::OneOf(values) | Value::Derived(values) => values,
            _ => std::slice::from_ref(value),
        };
        for part in parts {
            let code = match part {
                Value::Method(method) => vec![method.0.clone()],
                Value::Descriptor(descriptor) => match &**descriptor {
                    Descriptor::StaticMethod(code) | Descriptor::ClassMethod(code) => vec![code.clone()],
                    Descriptor::Property { getter, setter } => vec![getter.clone(), setter.clone()],
                },
                Value::Object(id) => {
                    CALLED_METHODS.iter().filter_map(|name| self.member_or_inherited(*id, name)).collect()
                }
                _ => Vec::new(),
            };
            for function in code.iter().chain([part]) {
                if let Value::Function(function) = function {
                    footprint.functions.push(function.clone());
                }
            }
        }
    }
}

/// Whether a dotted name ends in a method that changes a container, or a text assigns to an item of it.
fn is_changed(dotted: &str, text: &str) -> bool {
    const CHANGING: [&str; 8] = ["append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"];
    let is_assignment = |line: &str| line.trim_start().trim_start_matches("del ").starts_with(dotted);
    CHANGING.contains(&dotted.rsplit('.').next().unwrap_or_default()) || text.lines().any(is_assignment)
}

impl<'a> Function<'a> {
    /// What tells its definition from all others.
    pub fn address(&self) -> usize {
        match self.definition {
            Definition::Def(definition) => std::ptr::from_ref(definition).addr(),
            Definition::Lambda(lambda) => std::ptr::from_ref(lambda).addr(),
        }
    }

    /// The text of its body.
    pub fn text(&self) -> &'a str {
        let source = self.scope.origin.source;
        match self.definition {
            Definition::Def(definition) => source.body_text(self.scope.block, definition),
            Definition::Lambda(lambda) => source.text_at(self.scope.block, lambda.range()),
        }
    }
}
