//! Frees the parts of a syntax tree that the evaluator never reads. The trees are the largest part of a check's memory.

use ruff_python_ast::{ExceptHandler, Expr, Stmt, StmtFunctionDef};

/// `is_cut` says whether the statement at an offset is the `0` that stands for a function's body. Such a function is left
/// with no body at all, by which it is known from then on.
pub(super) fn prune(statements: &mut [Stmt], is_cut: &impl Fn(usize) -> bool) {
    for statement in statements {
        match statement {
            Stmt::FunctionDef(function) => prune_function(function, is_cut),
            // Of an annotation such as `ClassVar[int]`, only the outer name matters.
            Stmt::AnnAssign(assignment) => {
                if let Expr::Subscript(subscript) = &*assignment.annotation {
                    assignment.annotation = subscript.value.clone();
                }
            }
            Stmt::ClassDef(class) => prune(&mut class.body, is_cut),
            Stmt::If(test) => {
                prune(&mut test.body, is_cut);
                test.elif_else_clauses.iter_mut().for_each(|clause| prune(&mut clause.body, is_cut));
            }
            Stmt::For(each) => [&mut each.body, &mut each.orelse].into_iter().for_each(|body| prune(body, is_cut)),
            Stmt::While(each) => [&mut each.body, &mut each.orelse].into_iter().for_each(|body| prune(body, is_cut)),
            Stmt::With(with) => prune(&mut with.body, is_cut),
            Stmt::Match(choice) => choice.cases.iter_mut().for_each(|case| prune(&mut case.body, is_cut)),
            Stmt::Try(attempt) => {
                for body in [&mut attempt.body, &mut attempt.orelse, &mut attempt.finalbody] {
                    prune(body, is_cut);
                }
                for ExceptHandler::ExceptHandler(handler) in &mut attempt.handlers {
                    prune(&mut handler.body, is_cut);
                }
            }
            _ => {}
        }
    }
}

fn prune_function(function: &mut StmtFunctionDef, is_cut: &impl Fn(usize) -> bool) {
    function.returns = None;
    let parameters = &mut *function.parameters;
    for parameter in parameters.posonlyargs.iter_mut().chain(&mut parameters.args).chain(&mut parameters.kwonlyargs) {
        parameter.parameter.annotation = None;
    }
    match &function.body[..] {
        [Stmt::Expr(only)] if is_cut(only.range.start().into()) => function.body = Default::default(),
        _ => prune(&mut function.body, is_cut),
    }
}
