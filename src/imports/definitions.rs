//! Definitions of functions, with what runs when they are made: decorators and default arguments.

use std::rc::Rc;

use ruff_python_ast::{Decorator, Expr, Parameters, StmtFunctionDef};

use super::evaluator::{Eval, Evaluator};
use super::request::Loader;
use super::value::{Definition, Function, Value};

/// Whether a default gives the same whenever it is evaluated, so that this can wait for a call.
pub(super) fn is_constant(default: &Expr) -> bool {
    match default {
        Expr::UnaryOp(operation) => operation.operand.is_literal_expr(),
        Expr::Tuple(tuple) => tuple.elts.iter().all(Expr::is_literal_expr),
        _ => default.is_literal_expr(),
    }
}

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn define_function(&mut self, definition: &'a StmtFunctionDef) -> Eval<()> {
        let decorators = self.decorators(&definition.decorator_list)?;
        let function = self.new_function(Definition::Def(definition), Some(&definition.parameters))?;
        let value = self.decorate(Value::Function(function.clone()), decorators)?;
        if !matches!(&value, Value::Function(same) if Rc::ptr_eq(same, &function)) {
            self.heap.note_decorated(self.frame.scope.space, function);
        }
        self.bind(&definition.name, value);
        Ok(())
    }

    pub(super) fn new_function(
        &mut self,
        definition: Definition<'a>,
        parameters: Option<&'a Parameters>,
    ) -> Eval<Rc<Function<'a>>> {
        let mut defaults = Vec::new();
        let parameters = parameters.filter(|_| !self.is_skimming());
        for (place, parameter) in parameters.into_iter().flat_map(Parameters::iter_non_variadic_params).enumerate() {
            if let Some(default) = parameter.default().filter(|default| !is_constant(default)) {
                defaults.push((place, self.expression(default)?));
            }
        }
        let scope = self.frame.scope.clone();
        Ok(Rc::new(Function { definition, scope, defaults: defaults.into(), made_after: self.heap.branches.newest() }))
    }

    /// Python evaluates the decorators from the top, before the definition itself.
    pub(super) fn decorators(&mut self, decorators: &'a [Decorator]) -> Eval<Vec<Value<'a>>> {
        if self.is_skimming() {
            return Ok(Vec::new());
        }
        decorators.iter().map(|decorator| self.expression(&decorator.expression)).collect()
    }

    /// Python applies the decorators from the bottom.
    pub(super) fn decorate(&mut self, mut value: Value<'a>, decorators: Vec<Value<'a>>) -> Eval<Value<'a>> {
        for decorator in decorators.iter().rev() {
            // In `@overload(function)`, the unknown decorator has been given a function, but not in order to call it.
            let decorator = if let Value::Derived(_) = decorator { &Value::Unknown } else { decorator };
            let was_decorating = std::mem::replace(&mut self.importer.is_decorating, true);
            let decorated = self.call_with(decorator, vec![value.clone()]);
            self.importer.is_decorating = was_decorating;
            let decorated = decorated?;
            // A decorator may lose sight of its argument on the way, as by storing it in something unknown.
            value = if decorated.is_unknown() { Value::derived([&value, &decorated]) } else { decorated };
        }
        Ok(value)
    }
}
