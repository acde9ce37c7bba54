//! Arithmetic, comparisons and subscripts.

use ruff_python_ast::{self as ast, CmpOp, Expr, Operator};

use super::evaluator::{Eval, Evaluator};
use super::heap::{self, Items, Kind, Lookup};
use super::request::Loader;
use super::value::{HOLE, Value, all, any};

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn binary(&mut self, operator: Operator, left: &Value<'a>, right: &Value<'a>) -> Eval<Value<'a>> {
        if let Some((a, b)) = left.as_int().zip(right.as_int()) {
            return Ok(arithmetic(operator, a, b).map_or(Value::Unknown, Value::Int));
        }
        Ok(match (operator, left, right) {
            (_, Value::OneOf(_), _) => self.each_alternative(left, |this, left| this.binary(operator, left, right))?,
            (_, _, Value::OneOf(_)) => {
                self.each_alternative(right, |this, right| this.binary(operator, left, right))?
            }
            (Operator::Add, Value::Str(_), _) | (Operator::Add, _, Value::Str(_)) => {
                let part = |value: &Value| if let Value::Str(text) = value { text.to_string() } else { HOLE.into() };
                Value::text(part(left) + &part(right))
            }
            (Operator::Mod, Value::Str(template), _) => self.percent_format(template, right)?,
            (Operator::Add, Value::Tuple(a), Value::Tuple(b)) => Value::tuple(a.iter().chain(b.iter()).cloned()),
            (Operator::Add, Value::List(_) | Value::Tuple(_), _)
            | (Operator::Add, _, Value::List(_) | Value::Tuple(_)) => {
                let mut items = self.heap.items(left);
                items.extend(self.heap.items(right));
                self.steps += items.values.len() as u64 / 8;
                self.heap.new_list(items)
            }
            (Operator::Div, Value::Object(_), _) => self.call_method(left, "__truediv__", vec![right.clone()])?,
            (Operator::Div, _, Value::Object(_)) => self.call_method(right, "__rtruediv__", vec![left.clone()])?,
            _ => Value::Unknown,
        })
    }

    pub(super) fn comparison(&mut self, comparison: &'a ast::ExprCompare) -> Eval<Option<bool>> {
        let (mut left, mut answer) = (self.expression(&comparison.left)?, Some(true));
        for (operator, right) in comparison.ops.iter().zip(&comparison.comparators) {
            let right = self.expression(right)?;
            let order = || left.agreed(|left| left.compare(&right));
            let not = |truth: Option<bool>| truth.map(|truth| !truth);
            let truth = match operator {
                CmpOp::Eq => self.heap.equals(&left, &right),
                CmpOp::NotEq => not(self.heap.equals(&left, &right)),
                CmpOp::Is => left.is(&right),
                CmpOp::IsNot => not(left.is(&right)),
                CmpOp::Lt => order().map(|order| order.is_lt()),
                CmpOp::LtE => order().map(|order| order.is_le()),
                CmpOp::Gt => order().map(|order| order.is_gt()),
                CmpOp::GtE => order().map(|order| order.is_ge()),
                CmpOp::In => self.contains(&right, &left),
                CmpOp::NotIn => not(self.contains(&right, &left)),
            };
            (left, answer) = (right, all([answer, truth]));
        }
        Ok(answer)
    }

    fn contains(&mut self, container: &Value<'a>, item: &Value<'a>) -> Option<bool> {
        match container {
            Value::Str(text) => item.agreed(|item| {
                let is_in = text.contains(item.as_str()?);
                (is_in || !text.contains(HOLE)).then_some(is_in)
            }),
            Value::Dict(id) => item.agreed(|item| self.heap.entry(*id, &heap::key(item)?).exists()),
            _ => {
                let values = self.heap.items(container).exact()?;
                self.steps += values.len() as u64 / 8;
                item.agreed(|item| any(values.iter().map(|value| self.heap.equals(value, item))))
            }
        }
    }

    pub(super) fn subscript(&mut self, subscript: &'a ast::ExprSubscript) -> Eval<Value<'a>> {
        let container = self.expression(&subscript.value)?;
        if let Expr::Slice(slice) = &*subscript.slice {
            let mut bounds = [None; 3];
            for (bound, operand) in bounds.iter_mut().zip([&slice.lower, &slice.upper, &slice.step]) {
                match operand.as_ref().map(|operand| self.expression(operand)).transpose()? {
                    None | Some(Value::None) => {}
                    Some(Value::Int(number)) => *bound = Some(number),
                    Some(_) => return Ok(Value::Unknown),
                }
            }
            return self
                .each_alternative(&container, |this, container| Ok(this.slice(container, bounds).unwrap_or_default()));
        }
        // Most subscripts of classes and of unknown things are type hints, whose index is of no use.
        let is_class = matches!(container, Value::Object(id) if matches!(self.heap.space(id).kind, Kind::Class(..)));
        let is_hint = container.is_unknown() || is_class || matches!(container, Value::Builtin(_));
        let index = if is_hint && !subscript.slice.is_call_expr() {
            Value::Unknown
        } else {
            self.expression(&subscript.slice)?
        };
        self.each_alternative(&container, |this, container| {
            this.each_alternative(&index, |this, index| this.item(container, index))
        })
    }

    fn item(&mut self, container: &Value<'a>, index: &Value<'a>) -> Eval<Value<'a>> {
        let (found, class) = match container {
            Value::Dict(id) => (heap::key(index).map(|key| self.heap.entry(*id, &key)), "KeyError"),
            Value::Object(_) if self.heap.class_of(container).is_some() => {
                return self.call_method(container, "__getitem__", vec![index.clone()]);
            }
            Value::Str(_) => {
                let characters: Option<Vec<Value>> =
                    container.as_str().map(|text| text.chars().take(256).map(|c| Value::text(c.to_string())).collect());
                (characters.filter(|all| all.len() < 256).and_then(|all| at(&all, index)), "IndexError")
            }
            Value::Tuple(values) => (at(values, index), "IndexError"),
            Value::List(id) if self.heap.list(*id).is_exact => (at(&self.heap.list(*id).values, index), "IndexError"),
            Value::List(_) => (None, "IndexError"),
            _ => (None, "KeyError"),
        };
        match found {
            Some(Lookup::Found(value)) => Ok(value),
            Some(Lookup::Missing) => self.fail(class),
            other => {
                self.may_fail(Some(class));
                Ok(other.and_then(Lookup::value).unwrap_or_default())
            }
        }
    }

    fn slice(&mut self, container: &Value<'a>, [lower, upper, step]: [Option<i64>; 3]) -> Option<Value<'a>> {
        fn cut<T>(mut all: Vec<T>, [lower, upper]: [Option<i64>; 2], is_reversed: bool) -> Vec<T> {
            let length = all.len() as i64;
            let place =
                |bound: i64| if bound < 0 { bound.saturating_add(length) } else { bound }.clamp(0, length) as usize;
            all.truncate(upper.map_or(usize::MAX, place));
            all.drain(..lower.map_or(0, place).min(all.len()));
            if is_reversed {
                all.reverse();
            }
            all
        }
        let is_reversed = match (lower, upper, step) {
            (_, _, None | Some(1)) => false,
            (None, None, Some(-1)) => true,
            _ => return None,
        };
        if let Value::Str(text) = container {
            let known: Vec<char> = text.chars().take_while(|&character| character != HOLE).collect();
            let is_within =
                lower.unwrap_or(0) >= 0 && upper.is_some_and(|upper| (0..=known.len() as i64).contains(&upper));
            let characters = (is_within || !text.contains(HOLE)).then(|| cut(known, [lower, upper], is_reversed))?;
            return Some(Value::text(String::from_iter(characters)));
        }
        let items = self.heap.items(container);
        self.steps += items.values.len() as u64 / 8;
        let bounds = if items.is_exact { [lower, upper] } else { [None; 2] };
        let items = Items { values: cut(items.values, bounds, is_reversed), ..items };
        match container {
            Value::Tuple(_) => Some(Value::tuple(items.values)),
            Value::List(_) => Some(self.heap.new_list(items)),
            _ => None,
        }
    }
}

/// `None` if the index is not known.
fn at<'a>(values: &[Value<'a>], index: &Value) -> Option<Lookup<'a>> {
    let index = index.as_int()?;
    let place = usize::try_from(if index < 0 { index + values.len() as i64 } else { index }).ok();
    Some(place.and_then(|place| values.get(place)).cloned().map_or(Lookup::Missing, Lookup::Found))
}

fn arithmetic(operator: Operator, a: i64, b: i64) -> Option<i64> {
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv if b > 0 => Some(a.div_euclid(b)),
        Operator::Mod if b > 0 => Some(a.rem_euclid(b)),
        Operator::Pow => a.checked_pow(b.try_into().ok()?),
        Operator::LShift => a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?),
        Operator::RShift => a.checked_shr(b.try_into().ok()?),
        Operator::BitOr => Some(a | b),
        Operator::BitAnd => Some(a & b),
        Operator::BitXor => Some(a ^ b),
        _ => None,
    }
}
