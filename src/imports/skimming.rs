//! The standard library is followed only for the order in which its modules import each other.

use ruff_python_ast::{ExceptHandler, Expr, Stmt};

use super::evaluator::Evaluator;
use super::request::Loader;
use super::value::{OriginKind, Value};

impl<'a, L: Loader> Evaluator<'a, L> {
    /// Whether the running code is that of a module of the standard library.
    pub(super) fn is_skimming(&self) -> bool {
        self.frame.scope.origin.kind == OriginKind::StandardLibrary
    }

    /// Passes over a statement that neither imports nor can decide an import, and says whether it has.
    pub(super) fn skim(&mut self, statement: &'a Stmt) -> bool {
        match statement {
            Stmt::Assign(assignment) if !is_simple(&assignment.value) => {
                for name in assignment.targets.iter().filter_map(Expr::as_name_expr) {
                    self.bind(&name.id, Value::Unknown);
                }
                true
            }
            Stmt::FunctionDef(_) | Stmt::Expr(_) => true,
            Stmt::ClassDef(_) | Stmt::For(_) | Stmt::While(_) => !has_import(statement),
            _ => false,
        }
    }
}

/// Whether an expression is of the kind from which the flags of a module are made, such as `sys.platform == "win32"`.
fn is_simple(expression: &Expr) -> bool {
    expression.is_literal_expr()
        || matches!(
            expression,
            Expr::Name(_) | Expr::Attribute(_) | Expr::Compare(_) | Expr::BoolOp(_) | Expr::UnaryOp(_)
        )
        || expression
            .as_call_expr()
            .is_some_and(|call| call.arguments.len() <= 2 && call.arguments.args.iter().all(is_simple))
}

fn has_import(statement: &Stmt) -> bool {
    let any = |body: &[Stmt]| body.iter().any(has_import);
    match statement {
        Stmt::Import(_) | Stmt::ImportFrom(_) => true,
        Stmt::ClassDef(class) => any(&class.body),
        Stmt::For(each) => any(&each.body) || any(&each.orelse),
        Stmt::While(each) => any(&each.body) || any(&each.orelse),
        Stmt::With(with) => any(&with.body),
        Stmt::If(test) => any(&test.body) || test.elif_else_clauses.iter().any(|clause| any(&clause.body)),
        Stmt::Try(attempt) => {
            let mut handlers = attempt.handlers.iter();
            any(&attempt.body)
                || any(&attempt.orelse)
                || handlers.any(|ExceptHandler::ExceptHandler(handler)| any(&handler.body))
        }
        _ => false,
    }
}
