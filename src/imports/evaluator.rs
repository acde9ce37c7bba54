//! The state of one interpreter, and its budget of steps.

use std::rc::Rc;
use std::sync::Arc;

use ruff_text_size::TextRange;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ahead::Ahead;
use super::branches::Branch;
use super::frame::{Exit, Frame, InHand, Jump, Raised};
use super::garbage;
use super::heap::{Heap, SpaceKind};
use super::request::{Gist, Loader, Request};
use super::sequence::Sequence;
use super::source::Sources;
use super::value::{Scope, SpaceId, Value};
use super::words::Ability;
use crate::files::{Files, Gap};
use crate::machine::Machine;
use crate::python::{Finder, Interpreter};

/// How many statements and expressions are followed for one import.
const STEPS_FOR_IMPORT: u64 = 20_000_000;
/// How many are followed for one statement of a module, since that last loaded or imported something. A statement gets the
/// larger number if its text can open a library.
const STEPS_FOR_STATEMENT: u64 = 8_000;
const STEPS_FOR_OPENING_STATEMENT: u64 = 300_000;
/// How many steps lie between two looks for dropped containers. Copying an item takes an eighth of a step or more.
const STEPS_BETWEEN_COLLECTIONS: u64 = 250_000;
/// How deep statements, expressions, calls and imports may nest together.
const DEEPEST: usize = 2500;

/// All that an interpreter can see of the target.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub files: &'a Arc<Files>,
    pub machine: &'a Machine,
    pub python: &'a Interpreter,
    pub finder: &'a Finder,
    pub sources: &'a Arc<Sources>,
}

/// Whose source is followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Everything,
    /// All but the standard library.
    Packages,
}

/// What became of an import, or of a statement of a script.
#[derive(Default)]
pub struct Outcome {
    /// Whether some way leads to its end.
    pub may_complete: bool,
    /// The failed loads whose exceptions nothing catches.
    pub uncaught: Vec<usize>,
}

/// No way leads past this point. The evaluator's exits say where the ways went.
pub(super) struct Halt;

pub(super) type Eval<T> = Result<T, Halt>;

/// A way that has come to the end of a construct, with its value.
pub(super) type Arrival<'a> = (Value<'a>, Branch);

/// The number of exits and the branch at the start of a construct, such as an `if` or a call.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub exits: usize,
    pub branch: Branch,
}

/// The module whose top level is running.
#[derive(Clone, Default)]
pub(super) struct Importer<'a> {
    pub module: Rc<str>,
    pub site: Option<(Rc<Scope<'a>>, TextRange)>,
    /// The module whose function is running. A model runs for its caller.
    pub caller: Rc<str>,
    pub top_statement: Option<(Rc<Scope<'a>>, TextRange)>,
    /// Whether that statement's budget has been looked at, once the smaller one ran out.
    pub is_reviewed: bool,
    /// The most that code which was skipped in this module can do.
    pub skipped: Ability,
    pub is_decorating: bool,
    /// How many handlers and exceptions in hand belong to the modules that import it.
    pub outer_handlers: usize,
    pub outer_handling: usize,
    pub calls: usize,
    /// The count of steps when the running statement began, and the count at which its budget is spent.
    pub statement: u64,
    pub statement_limit: u64,
}

/// A load that failed, or a search that found nothing.
#[derive(Clone)]
pub(super) struct Miss {
    pub load: usize,
    pub module: Rc<str>,
    pub site: Option<TextRange>,
    pub branch: Branch,
}

/// A module that has been run.
#[derive(Clone)]
pub(super) struct Imported<'a> {
    /// `None` if every way through it raises.
    pub module: Option<SpaceId>,
    pub branch: Branch,
    pub raised: Vec<Raised<'a>>,
    /// The count of effects after it ran. It is run again only if something has changed since.
    pub effects: u64,
    /// What the module did, in order. Each deed comes with whether it is sure to happen when the module runs.
    pub trace: Rc<[(Deed<'a>, bool)]>,
}

/// What a module does that outlasts it in the process.
#[derive(Clone)]
pub(super) enum Deed<'a> {
    Import(Rc<str>),
    Request(Rc<(Request, Asker<'a>, Gist)>),
}

/// The code that makes a request. `Requester` explains the fields.
pub(super) struct Asker<'a> {
    pub module: Rc<str>,
    pub caller: Rc<str>,
    pub site: Option<(Rc<Scope<'a>>, TextRange)>,
    pub statement: u64,
    pub is_guarded: bool,
}

/// The modules of a rewound interpreter that wait to be imported, each with its entry of `sys.modules`.
pub(super) type Dormant<'a> = FxHashMap<Rc<str>, (Imported<'a>, Option<Value<'a>>)>;

/// What a `try` or a `with` around the running code catches.
#[derive(Clone)]
pub(super) struct Handler<'a> {
    pub class: Value<'a>,
    /// Whether the guarded code has an import statement, which is then what an ImportError is expected from.
    pub guards_import: bool,
}

/// An interpreter. It is cloned to go on from one state in several ways.
#[derive(Clone)]
pub struct Evaluator<'a, L> {
    pub loader: L,
    /// The source that could not be followed.
    pub gaps: Vec<Gap>,
    /// The top-level modules that were not found, each with the module that needed it.
    pub absent: Vec<(String, String)>,
    pub(super) world: World<'a>,
    pub(super) extent: Extent,
    pub(super) heap: Heap<'a>,
    pub(super) frame: Frame<'a>,
    pub(super) importer: Importer<'a>,
    pub(super) exits: Vec<Exit<'a>>,
    pub(super) handlers: Vec<Handler<'a>>,
    /// The exceptions whose handlers are running.
    pub(super) handling: Vec<InHand<'a>>,
    pub(super) builtins: SpaceId,
    /// `sys.modules`.
    pub(super) modules: SpaceId,
    pub(super) imported: FxHashMap<Rc<str>, Imported<'a>>,
    pub(super) models: FxHashMap<&'static str, SpaceId>,
    pub(super) standard_modules: FxHashSet<Rc<str>>,
    pub(super) sequence: Sequence,
    pub(super) misses: Vec<Miss>,
    /// How many loads have succeeded. An import that has failed is run again only if this has changed, since a library that was
    /// loaded in between may let it succeed.
    pub(super) effects: u64,
    /// Counts the modules that have been run and the loads that have been asked for.
    pub(super) deeds: u64,
    /// For each function, by its address, the steps that all of its calls have taken. `None` once a call has imported or
    /// opened something, after which the function is always followed.
    pub(super) fruitless: FxHashMap<usize, Option<u64>>,
    /// What the text of each function that has been skipped can do.
    pub(super) abilities: FxHashMap<usize, Ability>,
    pub(super) steps: u64,
    /// The package whose import is ending because its recipe has failed. No step is taken until then.
    pub(super) abandoned: Option<String>,
    /// The deeds of the modules that are running, each with its branch.
    pub(super) trace: Vec<(Deed<'a>, Branch)>,
    pub(super) dormant: Rc<Dormant<'a>>,
    pub(super) expected_surroundings: u64,
    pub(super) has_diverged: bool,
    /// Whether code has taken a module out of `sys.modules`, so that its trace is lost.
    pub(super) has_forgotten_module: bool,
    /// The handle that `dlopen` gives for the first load of this process.
    pub(super) first_handle: i64,
    pub(super) ahead: Option<Arc<Ahead>>,
    /// How many names `import *` has copied.
    pub(super) starred_names: usize,
    /// Whether a module has run whose text names a way to open a library.
    pub(super) has_run_opener: bool,
    /// The step at which `garbage` looks next, and how many items it has kept.
    next_collection: u64,
    kept_items: usize,
    import_limit: u64,
    depth: usize,
}

impl<'a, L: Loader> Evaluator<'a, L> {
    /// An interpreter in which nothing has run, not even the model of its built-ins.
    pub(super) fn empty(world: World<'a>, extent: Extent, loader: L) -> Self {
        let mut heap = Heap::default();
        let [builtins, modules] =
            [SpaceKind::Module("builtins".into()), SpaceKind::Plain].map(|kind| heap.new_space(kind));
        heap.space_mut(modules).is_open = true;
        Self {
            loader,
            gaps: Vec::new(),
            absent: Vec::new(),
            world,
            extent,
            heap,
            frame: Frame::of(Scope::empty(builtins)),
            importer: Importer::default(),
            exits: Vec::new(),
            handlers: Vec::new(),
            handling: Vec::new(),
            builtins,
            modules,
            imported: FxHashMap::default(),
            models: FxHashMap::default(),
            standard_modules: FxHashSet::default(),
            sequence: Sequence::default(),
            misses: Vec::new(),
            effects: 0,
            deeds: 0,
            fruitless: FxHashMap::default(),
            abilities: FxHashMap::default(),
            steps: 0,
            abandoned: None,
            trace: Vec::new(),
            dormant: Rc::default(),
            expected_surroundings: 0,
            has_diverged: false,
            has_forgotten_module: false,
            first_handle: 0,
            ahead: None,
            starred_names: 0,
            has_run_opener: false,
            next_collection: STEPS_BETWEEN_COLLECTIONS,
            kept_items: 0,
            import_limit: STEPS_FOR_IMPORT,
            depth: 0,
        }
    }

    /// The loads of all that has been followed.
    pub fn sequence(&mut self) -> Sequence {
        self.sequence.settle(&mut self.heap.branches);
        self.sequence.clone()
    }

    /// Runs something that the user asks for. However it ends, the interpreter goes on from the trunk.
    pub(super) fn top_level<T>(&mut self, run: impl FnOnce(&mut Self) -> Eval<T>) -> Outcome {
        self.import_limit = self.steps + STEPS_FOR_IMPORT;
        self.begin_statement();
        self.ahead = Ahead::new(self.world.files, self.world.sources);
        let may_complete = run(self).is_ok();
        self.ahead = None;
        self.abandoned = None;
        self.trace.clear();
        self.heap.branches.here = Branch::TRUNK;
        let causes = |exit: Exit| if let Jump::Raise(raised, _) = exit.jump { raised.causes } else { Vec::new() };
        Outcome { may_complete, uncaught: crate::text::distinct(self.exits.drain(..).flat_map(causes)) }
    }

    pub(super) fn begin_statement(&mut self) {
        if self.steps > self.next_collection {
            self.next_collection = self.steps + STEPS_BETWEEN_COLLECTIONS;
            garbage::collect(&mut self.heap, &mut self.kept_items);
        }
        self.importer.statement = self.steps;
        self.renew_statement();
    }

    pub(super) fn renew_statement(&mut self) {
        self.importer.statement_limit = self.steps + STEPS_FOR_STATEMENT;
        self.importer.is_reviewed = false;
    }

    /// The running statement has used up the smaller budget. It gets the larger one if a library may hang on it.
    #[cold]
    fn review_statement(&mut self) {
        self.importer.is_reviewed = true;
        if self.is_opening_statement() {
            self.importer.statement_limit += STEPS_FOR_OPENING_STATEMENT;
        }
    }

    /// Whether calls and loops are no longer followed. What is left then takes time only by its length.
    pub(super) fn is_statement_spent(&self) -> bool {
        self.steps > self.importer.statement_limit || self.is_import_spent()
    }

    pub(super) fn is_import_spent(&self) -> bool {
        self.steps > self.import_limit || self.depth > DEEPEST - 100
    }

    /// Takes one step, a level deeper. Past the limit of depth the result is unknown.
    pub(super) fn step<T: Default>(&mut self, run: impl FnOnce(&mut Self) -> Eval<T>) -> Eval<T> {
        self.steps += 1;
        if self.abandoned.is_some() || self.has_diverged {
            return Err(Halt);
        }
        if self.steps > self.importer.statement_limit && !self.importer.is_reviewed {
            self.review_statement();
        }
        if self.depth > DEEPEST {
            self.note_skipped("nests more deeply than is followed", "", Ability::Open);
            return Ok(T::default());
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    pub(super) fn in_frame<T>(&mut self, frame: Frame<'a>, run: impl FnOnce(&mut Self) -> T) -> (T, Frame<'a>) {
        let outer = std::mem::replace(&mut self.frame, frame);
        (run(self), std::mem::replace(&mut self.frame, outer))
    }
}
