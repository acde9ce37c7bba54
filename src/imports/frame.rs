//! Code that is running or put off: frames, the ways that leave them, arguments and generators.

use std::borrow::Cow;
use std::rc::Rc;

use ruff_python_ast::{Comprehension, Expr, Stmt, StmtFor};

use super::branches::Branch;
use super::value::{Function, ListId, Scope, SpaceId, Value};

/// A module, a class body or a call that is running.
#[derive(Clone)]
pub(super) struct Frame<'a> {
    pub scope: Rc<Scope<'a>>,
    /// The names that `global` and `nonlocal` have put in another space.
    pub declared: Vec<(&'a str, SpaceId)>,
    /// The place in the evaluator's `misses` from which on a `raise` in this frame may be about them.
    pub first_miss: usize,
    pub reason: Guard,
    pub yields: Yields<'a>,
    /// The class of a method, and its first argument.
    pub receiver: Option<(SpaceId, Value<'a>)>,
    /// Whether its statements are the ones to show for a load.
    pub is_shown: bool,
}

#[derive(Clone, Default)]
pub(super) enum Yields<'a> {
    #[default]
    Nothing,
    /// A generator yields to the code that consumes it.
    To(Rc<Consumer<'a>>),
    /// A context manager yields to the rest of a `with` statement.
    Body(Box<Suspended<'a>>),
    /// The context manager has yielded. These ways have left the `with` statement, and the flag says whether any goes on.
    Resumed(Vec<Exit<'a>>, bool),
}

#[derive(Clone)]
pub(super) struct Suspended<'a> {
    pub frame: Frame<'a>,
    pub items: &'a [ruff_python_ast::WithItem],
    pub body: &'a [Stmt],
}

impl<'a> Frame<'a> {
    pub fn of(scope: impl Into<Rc<Scope<'a>>>) -> Self {
        let declared = Vec::new();
        let yields = Yields::Nothing;
        Self {
            scope: scope.into(),
            declared,
            first_miss: 0,
            reason: Guard::Untested,
            yields,
            receiver: None,
            is_shown: false,
        }
    }
}

/// A way that has left the normal order, and has not been taken up again yet.
#[derive(Clone)]
pub(super) struct Exit<'a> {
    pub jump: Jump<'a>,
    pub branch: Branch,
}

#[derive(Clone)]
pub(super) enum Jump<'a> {
    Return(Value<'a>),
    Break,
    Continue,
    /// An exception, and whether a handler may catch it.
    Raise(Raised<'a>, bool),
    /// A jump of the code that consumes a generator, on its way out through the generator's own statements.
    OfConsumer(Box<Self>),
}

#[derive(Clone, Default)]
pub(super) struct Raised<'a> {
    pub exception: Value<'a>,
    /// The failed loads that led to it.
    pub causes: Vec<usize>,
}

/// Whether a failed load has a part in the tests around the running statement. `blame` explains why that matters.
#[derive(Clone, Copy)]
pub(super) enum Guard {
    Untested,
    /// A failed load may have decided one of the tests.
    Failure,
    /// The failed loads before this one decided none of the tests.
    Unrelated(usize),
}

impl Guard {
    /// The guard with which a called function starts.
    pub fn for_callee(self) -> Self {
        if let Self::Failure = self { Self::Untested } else { self }
    }
}

#[derive(Clone, Default)]
pub(super) struct Arguments<'a> {
    pub positional: Vec<Value<'a>>,
    pub keywords: Vec<(Cow<'a, str>, Value<'a>)>,
    /// Whether there may be more.
    pub has_unknown: bool,
}

impl<'a> Arguments<'a> {
    pub fn of(positional: impl Into<Vec<Value<'a>>>) -> Self {
        Self { positional: positional.into(), ..Self::default() }
    }

    /// Whether all the arguments are known to be given by place.
    pub fn is_positional(&self) -> bool {
        self.keywords.is_empty() && !self.has_unknown
    }

    pub fn at(&self, index: usize) -> Value<'a> {
        self.positional.get(index).cloned().unwrap_or_default()
    }

    pub fn keyword(&self, name: &str) -> Option<&Value<'a>> {
        self.keywords.iter().find(|(keyword, _)| keyword == name).map(|(_, value)| value)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value<'a>> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }
}

/// The code of a generator.
pub(super) enum Pending<'a> {
    Call(Rc<Function<'a>>, Arguments<'a>),
    /// A generator expression, with the iterable of its first `for`.
    Expression(Frame<'a>, Clauses<'a>, Value<'a>),
}

/// What is left of a comprehension.
#[derive(Clone, Copy)]
pub(super) struct Clauses<'a> {
    pub generators: &'a [Comprehension],
    /// With a key, each item is a pair for a dictionary.
    pub key: Option<&'a Expr>,
    pub element: &'a Expr,
}

/// What is done with each item.
#[derive(Clone)]
pub(super) enum Sink<'a> {
    Loop(&'a StmtFor),
    /// The first of these clauses takes the item, and what the comprehension makes of it goes to the consumer.
    Clause(Clauses<'a>, Rc<Consumer<'a>>),
    Append(ListId),
    Insert(SpaceId),
    /// `any` and `all` return at the first item that has this truth.
    ReturnAt(bool),
    /// `next` returns the first item.
    ReturnFirst,
    /// A generator passes the item on to its own consumer.
    Yield(Rc<Consumer<'a>>),
}

/// A sink, and where it stands in the running code.
pub(super) struct Consumer<'a> {
    pub sink: Sink<'a>,
    pub frame: Frame<'a>,
    pub handlers: usize,
    pub calls: usize,
}

/// The exception that a handler has caught.
#[derive(Clone)]
pub(super) struct InHand<'a> {
    pub raised: Raised<'a>,
    /// How many loads had failed when the handler began.
    pub first_miss: usize,
}
