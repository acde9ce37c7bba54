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
use rustc_hash::FxHashSet;

use super::calls::Arguments;
use super::evaluator::Evaluator;
use super::heap::Kind;
use super::request::{Loader, OPENING_WORDS, Request, opens_libraries};
use super::value::{Definition, Descriptor, Function, OriginKind, Scope, SpaceId, Value};

/// A function that has taken this many steps in all, and has never imported or opened anything, is no longer followed.
const FRUITLESS_STEPS: u64 = 2_000;
const FRUITLESS_STEPS_BESIDE_OPENER: u64 = 20_000;
const DEEPEST_CALL: usize = 40;
const IMPORTING_WORDS: [&str; 4] = ["import_module", "__import__", "exec_module", "load_module"];
/// What runs when a class, or an instance of one, is called.
const CALLED_METHODS: [&str; 4] = ["__new__", "__init__", "__post_init__", "__call__"];

/// What some text can do, with all that it names. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ability {
    #[default]
    Compute,
    Import,
    Open,
}

impl Ability {
    /// What a text can do by its own words.
    pub fn of_words(text: &str) -> Self {
        match text {
            _ if opens_libraries(text.as_bytes()) => Self::Open,
            _ if text.contains("import") => Self::Import,
            _ => Self::Compute,
        }
    }
}

/// A search through text and the functions that it names.
#[derive(Default)]
struct Search<'a> {
    ability: Ability,
    waiting: Vec<Rc<Function<'a>>>,
    functions: FxHashSet<usize>,
    containers: FxHashSet<(bool, u32)>,
    /// The lists and dictionaries that the text names, and the global variables that it declares.
    named: Vec<Value<'a>>,
    globals: Vec<(SpaceId, &'a str)>,
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Why a call is not followed, to stand after the number of its line.
    pub(super) fn reason_to_pass_over(&mut self, function: &Rc<Function<'a>>) -> Option<&'static str> {
        if self.importer.calls > DEEPEST_CALL {
            return Some("makes calls that nest more deeply than is followed");
        }
        if self.is_statement_spent() {
            return Some("takes more steps than are followed");
        }
        let origin = &function.scope.origin;
        // Where a library is opened, even a function that only computes may be computing its name.
        let is_beside_opener = origin.source.names_opener || self.frame.scope.origin.source.names_opener;
        let allowed = if is_beside_opener { FRUITLESS_STEPS_BESIDE_OPENER } else { FRUITLESS_STEPS };
        let is_fruitless = origin.kind != OriginKind::Model
            && self.fruitless.get(&function.address()).is_some_and(|&steps| steps > Some(allowed));
        (is_fruitless && self.ability_of(function, false) != Ability::Open)
            .then_some("calls a function more often than is followed")
    }

    /// Allows for all that a call may have done, and gives its result.
    pub(super) fn pass_over(
        &mut self,
        function: &Rc<Function<'a>>,
        arguments: &Arguments<'a>,
        deed: &str,
    ) -> Value<'a> {
        let mut ability = self.ability_of(function, true);
        // A decorator that is passed over is taken only to wrap or store its function, which its result remembers.
        if !self.importer.is_decorating {
            let mut given = Search::default();
            arguments.values().for_each(|value| self.add_callable(value, &mut given));
            for callback in given.waiting {
                ability = ability.max(self.ability_of(&callback, true));
            }
        }
        self.note_skipped(deed, &function.scope.origin.module, ability);
        self.not_followed(arguments)
    }

    /// Tells the loader of skipped code, once for each module and ability.
    pub(super) fn note_skipped(&mut self, deed: &str, code: &str, ability: Ability) {
        if ability > self.importer.skipped {
            self.importer.skipped = ability;
            let _ = self.request(Request::Skipped { deed, code, may_open: ability == Ability::Open });
        }
    }

    /// What the statement at the top level of the running module can do.
    pub(super) fn ability_of_statement(&mut self) -> Ability {
        let Some((scope, range)) = self.importer.top_statement.clone() else { return Ability::Open };
        self.ability_of_text(scope.origin.source.text_at(scope.block, range), &scope)
    }

    fn ability_of_text(&mut self, text: &'a str, scope: &Scope<'a>) -> Ability {
        let mut search = Search::default();
        self.search_text(text, scope, &mut search);
        self.finish_search(&mut search, false);
        search.ability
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

    /// What a function can do. If it `is_skipped`, the data that it can reach by name is no longer known in full.
    fn ability_of(&mut self, function: &Rc<Function<'a>>, is_skipped: bool) -> Ability {
        if let Some(&(ability, was_skipped)) = self.abilities.get(&function.address())
            && (was_skipped || !is_skipped)
        {
            return ability;
        }
        let mut search = Search::default();
        search.add(function);
        self.finish_search(&mut search, is_skipped);
        // No function that was met can do more than the first. Saying that all can open libraries would say too much.
        let known =
            if search.ability == Ability::Open { vec![function.address()] } else { Vec::from_iter(search.functions) };
        self.abilities.extend(known.into_iter().map(|address| (address, (search.ability, is_skipped))));
        search.ability
    }

    fn finish_search(&mut self, search: &mut Search<'a>, is_skipped: bool) {
        while let Some(function) = search.waiting.pop() {
            match self.abilities.get(&function.address()) {
                Some(&(ability, was_skipped)) if was_skipped || !is_skipped => {
                    search.ability = search.ability.max(ability)
                }
                _ => self.search_text(function.text(), &function.scope, search),
            }
        }
        if is_skipped {
            for value in std::mem::take(&mut search.named) {
                self.forget(&value);
            }
            for (space, name) in std::mem::take(&mut search.globals) {
                self.forget_variable(space, name);
            }
        }
    }

    fn search_text(&self, text: &'a str, scope: &Scope<'a>, search: &mut Search<'a>) {
        for line in text.lines().map(str::trim_start) {
            if line.starts_with("import ")
                || (line.starts_with("from ") && line.contains(" import"))
                || line.contains(": import ")
            {
                search.ability = search.ability.max(Ability::Import);
            } else if let Some(names) = line.strip_prefix("global ") {
                search.globals.extend(names.split(',').map(|name| (scope.globals(), name.trim())));
            }
        }
        let is_part_of_name = |character: char| character.is_alphanumeric() || character == '_' || character == '.';
        let mut seen = FxHashSet::default();
        for name in text.split(|character| !is_part_of_name(character)).filter(|name| !name.is_empty()) {
            if seen.insert(name) {
                self.search_name(name, scope, search);
            }
        }
    }

    /// Follows a dotted name as far as its parts are known. After a local variable, they may be those of the own class.
    fn search_name(&self, dotted: &str, scope: &Scope<'a>, search: &mut Search<'a>) {
        let mut holder = None;
        for (place, part) in dotted.split('.').enumerate() {
            if OPENING_WORDS.contains(&part) {
                search.ability = Ability::Open;
            } else if IMPORTING_WORDS.contains(&part) {
                search.ability = search.ability.max(Ability::Import);
            }
            let value = match (place, holder) {
                (0, _) => scope.chain().find_map(|scope| self.heap.get(scope.space, part).value()),
                (_, Some(Value::Object(id))) => self.member_or_inherited(id, part),
                _ if scope.is_class => self.member_or_inherited(scope.space, part),
                _ => None,
            };
            if let Some(value) = &value {
                self.add_callable(value, search);
                if matches!(value, Value::List(_) | Value::Dict(_)) && scope.origin.kind != OriginKind::Model {
                    self.add_contents(value, search);
                }
            }
            holder = value;
        }
    }

    fn member_or_inherited(&self, id: SpaceId, name: &str) -> Option<Value<'a>> {
        match self.heap.space(id).kind {
            Kind::Class(_) => self.heap.inherited(id, 0, name),
            Kind::Instance(class) => self.heap.get(id, name).value().or_else(|| self.heap.inherited(class, 0, name)),
            Kind::Module(_) | Kind::Plain => self.heap.get(id, name).value(),
        }
    }

    /// A list or a dictionary that text names may be changed by it, and may hold functions for it to call.
    fn add_contents(&self, container: &Value<'a>, search: &mut Search<'a>) {
        let held = match *container {
            Value::List(id) if search.containers.insert((true, id.0)) => self.heap.list(id).values.clone(),
            Value::Dict(id) if id != self.modules && search.containers.insert((false, id.0)) => {
                self.heap.entries(id).filter_map(|(_, found)| found.value()).collect()
            }
            _ => return,
        };
        search.named.push(container.clone());
        for value in &held {
            self.add_callable(value, search);
        }
    }

    /// Adds the functions that run when a value is called.
    fn add_callable(&self, value: &Value<'a>, search: &mut Search<'a>) {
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
                    search.add(function);
                }
            }
        }
    }
}

impl<'a> Search<'a> {
    fn add(&mut self, function: &Rc<Function<'a>>) {
        if self.functions.insert(function.address()) {
            self.waiting.push(function.clone());
        }
    }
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
            Definition::Def(definition) => source.body_text(self.scope.block, &definition.body),
            Definition::Lambda(lambda) => source.text_at(self.scope.block, lambda.range()),
        }
    }
}
