//! One short method for each kind of expression.

use ruff_python_ast::{self as ast, BoolOp, Expr, InterpolatedStringElement, UnaryOp};

use super::evaluator::{Eval, Evaluator};
use super::frame::{Clauses, Sink, Yields};
use super::heap::{Collection, Lookup};
use super::items::Items;
use super::request::Loader;
use super::value::{Definition, HOLE, LONGEST_STRING, ListId, MOST_ITEMS, Value};

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn expression(&mut self, expression: &'a Expr) -> Eval<Value<'a>> {
        self.step(|this| this.evaluate(expression))
    }

    fn evaluate(&mut self, expression: &'a Expr) -> Eval<Value<'a>> {
        Ok(match expression {
            Expr::Name(name) => {
                let value = self.variable(&name.id);
                self.resolve_lazy(value)?
            }
            Expr::Attribute(attribute) => {
                let object = self.expression(&attribute.value)?;
                let value = self.attribute(&object, &attribute.attr)?;
                self.resolve_lazy(value)?
            }
            Expr::Call(call) => self.call_expression(call)?,
            Expr::Subscript(subscript) => self.subscript(subscript)?,
            Expr::StringLiteral(literal) => Value::text(literal.value.to_str()),
            Expr::BytesLiteral(literal) => {
                String::from_utf8(literal.value.bytes().collect()).map_or(Value::Unknown, Value::bytes)
            }
            Expr::FString(string) => self.f_string(string)?,
            Expr::NumberLiteral(number) => {
                number.value.as_int().and_then(ast::Int::as_i64).map_or(Value::Unknown, Value::Int)
            }
            Expr::BooleanLiteral(literal) => Value::Bool(literal.value),
            Expr::NoneLiteral(_) => Value::None,
            Expr::Tuple(tuple) => {
                let items = self.elements(&tuple.elts)?;
                self.heap.new_tuple(items)
            }
            Expr::List(list) => {
                let items = self.elements(&list.elts)?;
                self.heap.new_list(items)
            }
            Expr::Set(set) => {
                let items = self.elements(&set.elts)?;
                self.new_set(Collection::Set, items)
            }
            Expr::Dict(dict) => self.dict(&dict.items)?,
            Expr::ListComp(list) => Value::List(self.collect(&list.elt, &list.generators)?),
            Expr::SetComp(set) => {
                let list = self.collect(&set.elt, &set.generators)?;
                self.new_set(Collection::Set, self.heap.list(list).clone())
            }
            Expr::Generator(ast::ExprGenerator { elt, generators, .. }) => {
                self.generator_expression(Clauses { generators, key: None, element: elt })?
            }
            Expr::DictComp(ast::ExprDictComp { key, value, generators, .. }) => {
                let dict = self.heap.new_dict();
                self.comprehension(Clauses { generators, key: key.as_deref(), element: value }, Sink::Insert(dict))?;
                Value::Dict(dict)
            }
            Expr::BinOp(operation) => {
                let left = self.expression(&operation.left)?;
                let right = self.expression(&operation.right)?;
                self.binary(operation.op, &left, &right)?
            }
            Expr::UnaryOp(operation) if operation.op == UnaryOp::Not => self.test(expression)?.into(),
            Expr::UnaryOp(operation) => match (operation.op, self.expression(&operation.operand)?.as_int()) {
                (UnaryOp::USub, Some(number)) => number.checked_neg().map_or(Value::Unknown, Value::Int),
                (UnaryOp::Invert, Some(number)) => Value::Int(!number),
                _ => Value::Unknown,
            },
            Expr::BoolOp(operation) => self.operands(operation.op, &operation.values)?,
            Expr::Compare(comparison) => self.comparison(comparison)?.into(),
            Expr::If(choice) => {
                let truth = self.test(&choice.test)?;
                let mut values = Vec::new();
                let value = self.choose(truth, |this, truth| {
                    this.expression(if truth { &choice.body } else { &choice.orelse })
                        .inspect(|value| values.push(value.clone()))
                })?;
                if let [one, other] = &values[..] { one.either(other) } else { value }
            }
            Expr::Named(named) => {
                let value = self.expression(&named.value)?;
                self.assign_outside_comprehension(&named.target, value.clone())?;
                value
            }
            Expr::Lambda(lambda) => {
                Value::Function(self.new_function(Definition::Lambda(lambda), lambda.parameters.as_deref())?)
            }
            Expr::Yield(operand) => {
                let value = operand.value.as_ref().map_or(Ok(Value::None), |value| self.expression(value))?;
                self.give(value)?
            }
            Expr::YieldFrom(operand) => {
                let iterable = self.expression(&operand.value)?;
                self.give_all(&iterable)?
            }
            _ => Value::Unknown,
        })
    }

    /// `:=` binds its name in the scope around any comprehensions.
    fn assign_outside_comprehension(&mut self, target: &'a Expr, value: Value<'a>) -> Eval<()> {
        let outer = self.frame.scope.chain().find(|scope| !scope.is_comprehension).map(|scope| scope.space);
        match (target, outer) {
            (Expr::Name(name), Some(outer)) if self.frame.scope.is_comprehension => {
                self.heap.set(outer, name.id.as_str(), value);
                Ok(())
            }
            _ => self.assign(target, value),
        }
    }

    pub(super) fn look_up(&self, name: &str) -> Lookup<'a> {
        let declared = self.space_for(name);
        if declared != self.frame.scope.space {
            return self.heap.get(declared, name);
        }
        let spaces = self.frame.scope.chain().map(|scope| scope.space).chain([self.builtins]);
        let mut found = spaces.map(|space| self.heap.get(space, name));
        found.find(|found| found.exists() != Some(false)).unwrap_or(Lookup::Missing)
    }

    fn variable(&mut self, name: &str) -> Value<'a> {
        let found = self.look_up(name);
        if !matches!(found, Lookup::Found(_)) {
            self.may_fail(Some("NameError"));
        }
        found.value().unwrap_or_default()
    }

    /// `bool(value)`, asking an instance that has its own answer.
    pub(super) fn truth(&mut self, value: &Value<'a>) -> Eval<Option<bool>> {
        if self.special_method(value, "__bool__").is_none() {
            return Ok(self.heap.truth(value));
        }
        let answer = self.call_method(value, "__bool__", Vec::new())?;
        Ok(self.heap.truth(&answer))
    }

    /// Whether an expression is true. One operand of `and` or `or` can decide that beside one that is unknown.
    pub(super) fn test(&mut self, expression: &'a Expr) -> Eval<Option<bool>> {
        self.step(|this| match expression {
            Expr::UnaryOp(not) if not.op == UnaryOp::Not => Ok(this.test(&not.operand)?.map(|truth| !truth)),
            Expr::BoolOp(operation) => this.test_operands(operation.op == BoolOp::Or, &operation.values),
            _ => this.evaluate(expression).and_then(|value| this.truth(&value)),
        })
    }

    pub(super) fn test_operands(&mut self, decisive: bool, operands: &'a [Expr]) -> Eval<Option<bool>> {
        let Some((first, rest)) = operands.split_first() else { return Ok(Some(!decisive)) };
        let truth = self.test(first)?;
        let value = self.choose(truth, |this, truth| {
            if truth == decisive {
                Ok(Value::Bool(truth))
            } else {
                this.step(|this| this.test_operands(decisive, rest)).map(Value::from)
            }
        })?;
        Ok(self.heap.truth(&value))
    }

    fn operands(&mut self, operator: BoolOp, operands: &'a [Expr]) -> Eval<Value<'a>> {
        let Some((first, rest)) = operands.split_first() else { return Ok(Value::Unknown) };
        let value = self.expression(first)?;
        if rest.is_empty() {
            return Ok(value);
        }
        let decisive = operator == BoolOp::Or;
        self.choose(self.heap.truth(&value), |this, truth| {
            if truth != decisive {
                return this.step(|this| this.operands(operator, rest));
            }
            let fitting = value.alternatives().iter().filter(|value| this.heap.truth(value) != Some(!decisive));
            Ok(fitting.cloned().reduce(|a, b| a.or(&b)).unwrap_or_default())
        })
    }

    pub(super) fn elements(&mut self, elements: &'a [Expr]) -> Eval<Items<'a>> {
        let mut items = Items {
            values: Vec::with_capacity(elements.len().min(MOST_ITEMS)),
            is_exact: elements.len() <= MOST_ITEMS,
            ..Items::default()
        };
        for element in elements.iter().take(MOST_ITEMS) {
            if let Expr::Starred(starred) = element {
                let iterable = self.expression(&starred.value)?;
                items.extend(self.iterate(&iterable)?);
            } else {
                items.values.push(self.expression(element)?);
            }
        }
        // The values of the rest are not kept, but what they do is followed.
        for element in elements.iter().skip(MOST_ITEMS) {
            self.expression(element.as_starred_expr().map_or(element, |starred| &starred.value))?;
        }
        Ok(items)
    }

    fn dict(&mut self, items: &'a [ast::DictItem]) -> Eval<Value<'a>> {
        let id = self.heap.new_dict();
        self.heap.space_mut(id).is_open = items.len() > MOST_ITEMS;
        for item in items.iter().take(MOST_ITEMS) {
            let key = item.key.as_ref().map(|key| self.expression(key)).transpose()?;
            let value = self.expression(&item.value)?;
            match key {
                Some(key) => self.set_entry(id, &key, Some(value)),
                None => self.update(id, &value)?,
            }
        }
        for item in items.iter().skip(MOST_ITEMS) {
            self.expression(&item.value)?;
        }
        Ok(Value::Dict(id))
    }

    fn collect(&mut self, element: &'a Expr, generators: &'a [ast::Comprehension]) -> Eval<ListId> {
        let list = self.heap.new_collection(Collection::List, Items::exactly([]));
        self.comprehension(Clauses { generators, key: None, element }, Sink::Append(list))?;
        Ok(list)
    }

    /// `yield`.
    fn give(&mut self, value: Value<'a>) -> Eval<Value<'a>> {
        if let Yields::To(consumer) = &self.frame.yields {
            return self.yield_to(&consumer.clone(), value).map(|()| Value::Unknown);
        }
        match std::mem::take(&mut self.frame.yields) {
            Yields::Body(suspended) => self.resume(*suspended, value)?,
            other => self.frame.yields = other,
        }
        Ok(Value::Unknown)
    }

    /// `yield from`.
    fn give_all(&mut self, iterable: &Value<'a>) -> Eval<Value<'a>> {
        if let Yields::To(consumer) = &self.frame.yields {
            return self.feed(iterable, Sink::Yield(consumer.clone())).map(|()| Value::Unknown);
        }
        let items = self.iterate(iterable)?;
        self.give(items.values.into_iter().next().unwrap_or_default())
    }

    fn f_string(&mut self, string: &'a ast::ExprFString) -> Eval<Value<'a>> {
        let mut text = String::new();
        for part in string.value.iter() {
            let elements = match part {
                ast::FStringPart::FString(inner) => &inner.elements[..],
                ast::FStringPart::Literal(literal) => {
                    text.push_str(literal);
                    continue;
                }
            };
            for element in elements {
                match element {
                    InterpolatedStringElement::Literal(literal) => text.push_str(&literal.value),
                    InterpolatedStringElement::Interpolation(field) => {
                        let value = self.expression(&field.expression)?;
                        let is_plain = field.format_spec.is_none()
                            && field.debug_text.is_none()
                            && matches!(field.conversion, ast::ConversionFlag::None | ast::ConversionFlag::Str);
                        text += &if is_plain && text.len() < LONGEST_STRING {
                            self.formatted(&value)?
                        } else {
                            HOLE.into()
                        };
                    }
                }
            }
        }
        Ok(Value::text(text))
    }
}
