//! Arithmetic, comparisons and subscripts.

use std::ops::Range;

use ruff_python_ast::{self as ast, CmpOp, Expr, Operator};

use super::evaluator::{Eval, Evaluator};
use super::frame::Arguments;
use super::heap::{Collection, Lookup};
use super::items::Items;
use super::request::Loader;
use super::unknowns::without_hints;
use super::value::{HOLE, LONGEST_STRING, MOST_ITEMS, Value, all, any};

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn binary(&mut self, operator: Operator, left: &Value<'a>, right: &Value<'a>) -> Eval<Value<'a>> {
        if let Some((a, b)) = left.as_int().zip(right.as_int()) {
            let is_logical = matches!(operator, Operator::BitOr | Operator::BitAnd | Operator::BitXor);
            return match (arithmetic(operator, a, b), left, right) {
                (Some(bit), Value::Bool(_), Value::Bool(_)) if is_logical => Ok(Value::Bool(bit != 0)),
                (Some(number), ..) => Ok(Value::Int(number)),
                (None, ..) => Ok(self.unknown_result(&Arguments::default())),
            };
        }
        Ok(match (operator, left, right) {
            (_, Value::OneOf(_), _) => self.each_alternative(left, |this, left| this.binary(operator, left, right))?,
            (_, _, Value::OneOf(_)) => {
                self.each_alternative(right, |this, right| this.binary(operator, left, right))?
            }
            (Operator::Mod, Value::Str(template), _) => self.percent_format(template, right)?,
            (Operator::Div, Value::Object(_), _) => self.call_method(left, "__truediv__", vec![right.clone()])?,
            (Operator::Div, _, Value::Object(_)) => self.call_method(right, "__rtruediv__", vec![left.clone()])?,
            (Operator::Add, Value::Object(_), _) if self.special_method(left, "__add__").is_some() => {
                self.call_method(left, "__add__", vec![right.clone()])?
            }
            (Operator::Add, _, Value::Object(_)) if self.special_method(right, "__radd__").is_some() => {
                self.call_method(right, "__radd__", vec![left.clone()])?
            }
            (Operator::Add, ..) => self.add(left, right)?,
            (Operator::Mult, repeated, &Value::Int(times)) | (Operator::Mult, &Value::Int(times), repeated) => {
                self.repeat(repeated, usize::try_from(times).unwrap_or(0)).unwrap_or_default()
            }
            (Operator::BitOr, Value::Dict(_), Value::Dict(_)) => {
                let dict = self.heap.new_dict();
                self.update(dict, left)?;
                self.update(dict, right)?;
                Value::Dict(dict)
            }
            (Operator::BitOr, &Value::List(set), Value::List(_)) if self.heap.collection(set).is_set() => {
                self.list_method(set, "union", &Arguments::of([right.clone()]))?
            }
            // A union of types, which is common and of no use.
            (Operator::BitOr, ..) => Value::Unknown,
            _ => {
                self.may_fail(Some("TypeError"));
                self.result_of(&Arguments::of([left.clone(), right.clone()]))
            }
        })
    }

    fn add(&mut self, left: &Value<'a>, right: &Value<'a>) -> Eval<Value<'a>> {
        let types = [left, right].map(|value| self.heap.type_name(value));
        let has_path = [left, right].iter().any(|value| self.heap.path_text(value).is_some());
        let piece = |value: &Value| match value {
            Value::Str(text) | Value::Bytes(text) => text.to_string(),
            _ => value.hole(),
        };
        let kind = match types {
            [Some(one), Some(other)] if one != other => return self.fail("TypeError"),
            [Some(kind), _] | [_, Some(kind)] if has_path || kind == "NoneType" => return self.fail("TypeError"),
            [Some(kind), Some(_)] => kind,
            [one, other] => {
                self.may_fail(Some("TypeError"));
                one.or(other).unwrap_or_default()
            }
        };
        Ok(match kind {
            "str" => Value::text(piece(left) + &piece(right)),
            "bytes" => Value::bytes(piece(left) + &piece(right)),
            "list" | "tuple" => {
                let mut items = self.heap.items(left);
                items.is_unordered = !items.has_order();
                items.extend(self.heap.items(right));
                self.steps += items.values.len() as u64 / 8;
                if kind == "list" { self.heap.new_list(items) } else { self.heap.new_tuple(items) }
            }
            _ => Value::derived([left, right]),
        })
    }

    fn repeat(&mut self, value: &Value<'a>, times: usize) -> Option<Value<'a>> {
        if let Value::Str(text) = value {
            return (text.len().checked_mul(times)? <= LONGEST_STRING).then(|| Value::text(text.repeat(times)));
        }
        let kind = self.heap.type_name(value).filter(|kind| matches!(*kind, "list" | "tuple"))?;
        let values = self.heap.items(value).exact()?;
        let length = values.len().checked_mul(times).filter(|length| *length <= MOST_ITEMS)?;
        self.steps += length as u64 / 8;
        let items = Items::exactly(values.into_iter().cycle().take(length));
        Some(if kind == "list" { self.heap.new_list(items) } else { self.heap.new_tuple(items) })
    }

    pub(super) fn comparison(&mut self, comparison: &'a ast::ExprCompare) -> Eval<Option<bool>> {
        let mut left = self.expression(&comparison.left)?;
        let mut answer = Some(true);
        for (operator, right) in comparison.ops.iter().zip(&comparison.comparators) {
            if answer == Some(false) {
                break;
            }
            let right = self.expression(right)?;
            answer = all([answer, self.compare(*operator, &left, &right)?]);
            left = right;
        }
        Ok(answer)
    }

    fn compare(&mut self, operator: CmpOp, left: &Value<'a>, right: &Value<'a>) -> Eval<Option<bool>> {
        let is_wanted = match operator {
            CmpOp::Eq => return Ok(self.heap.equals(left, right)),
            CmpOp::NotEq if self.heap.may_define(left, "__ne__") || self.heap.may_define(right, "__ne__") => {
                return Ok(None);
            }
            CmpOp::NotEq => return Ok(not(self.heap.equals(left, right))),
            CmpOp::Is => return Ok(left.is_identical(right)),
            CmpOp::IsNot => return Ok(not(left.is_identical(right))),
            CmpOp::In => return self.contains(right, left),
            CmpOp::NotIn => return self.contains(right, left).map(not),
            CmpOp::Lt => std::cmp::Ordering::is_lt,
            CmpOp::LtE => std::cmp::Ordering::is_le,
            CmpOp::Gt => std::cmp::Ordering::is_gt,
            CmpOp::GtE => std::cmp::Ordering::is_ge,
        };
        let truth = left.agreed(|left| self.heap.order(left, right).map(is_wanted));
        if truth.is_none() {
            self.may_fail(Some("TypeError"));
        }
        Ok(truth)
    }

    fn contains(&mut self, container: &Value<'a>, item: &Value<'a>) -> Eval<Option<bool>> {
        Ok(match container {
            Value::Str(text) if !matches!(item, Value::None | Value::Int(_) | Value::Bytes(_)) => item.agreed(|item| {
                let is_in = without_hints(text).contains(item.as_str()?);
                (is_in || !text.contains(HOLE)).then_some(is_in)
            }),
            Value::Str(_) | Value::None | Value::Int(_) => self.fail("TypeError").map(|_| None)?,
            Value::Dict(id) => item.agreed(|item| self.heap.entry(*id, &self.heap.key(item)?).exists()),
            Value::Object(_) => {
                let answer = self.call_method(container, "__contains__", vec![item.clone()])?;
                self.heap.truth(&answer)
            }
            _ => {
                let Some(values) = self.iterate(container)?.complete() else { return Ok(None) };
                item.agreed(|item| any(values.iter().map(|value| self.heap.equals(value, item))))
            }
        })
    }

    /// The bounds and the step of a slice, if all that are given are known.
    pub(super) fn bounds(&mut self, slice: &'a ast::ExprSlice) -> Eval<Option<[Option<i64>; 3]>> {
        let mut bounds = [None; 3];
        let mut are_known = true;
        for (bound, operand) in bounds.iter_mut().zip([&slice.lower, &slice.upper, &slice.step]) {
            match operand.as_ref().map(|operand| self.expression(operand)).transpose()? {
                None | Some(Value::None) => {}
                Some(Value::Int(number)) => *bound = Some(number),
                Some(_) => are_known = false,
            }
        }
        Ok(are_known.then_some(bounds))
    }

    pub(super) fn subscript(&mut self, subscript: &'a ast::ExprSubscript) -> Eval<Value<'a>> {
        let container = self.expression(&subscript.value)?;
        if let Expr::Slice(slice) = &*subscript.slice {
            let bounds = self.bounds(slice)?;
            return self.each_alternative(&container, |this, container| match container {
                Value::None => this.fail("TypeError"),
                _ => Ok(bounds.and_then(|bounds| this.slice(container, bounds)).unwrap_or(Value::derived([container]))),
            });
        }
        // Most subscripts of classes and of unknown things are type hints, whose index is of no use.
        let is_class = matches!(container, Value::Object(id) if self.heap.class(id).is_some());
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

    pub(super) fn item(&mut self, container: &Value<'a>, index: &Value<'a>) -> Eval<Value<'a>> {
        let found = match container {
            Value::Dict(id) => {
                let found = self.heap.key(index).map(|key| self.heap.entry(*id, &key));
                return self.found_or_fail(found, "KeyError");
            }
            Value::Object(id) => {
                let Some(class) = self.heap.class(*id) else {
                    return self.call_method(container, "__getitem__", vec![index.clone()]);
                };
                // A generic class with its parameters serves as the class itself.
                let has_own_meaning = class.is_opaque
                    || self.heap.may_define(container, "__getitem__")
                    || self.heap.inherited(*id, 0, "__class_getitem__").is_some();
                return Ok(if has_own_meaning { Value::derived([container]) } else { container.clone() });
            }
            Value::None | Value::Int(_) => return self.fail("TypeError"),
            Value::Tuple(values) => at(values, index),
            Value::Str(_) => self.heap.items(container).exact().and_then(|characters| at(&characters, index)),
            Value::List(id) => match self.heap.collection(*id) {
                Collection::List | Collection::Tuple | Collection::Range => {
                    let items = self.heap.list(*id);
                    let count = index.as_int().and_then(|index| usize::try_from(index).ok()?.checked_add(1));
                    let known = if items.has_places() {
                        Some(&items.values[..])
                    } else {
                        count.and_then(|count| items.first(count))
                    };
                    known.and_then(|values| at(values, index))
                }
                _ => return self.fail("TypeError"),
            },
            _ => {
                self.may_fail(Some("KeyError"));
                None
            }
        };
        match found {
            Some(Lookup::Found(item)) if index.as_int() >= Some(0) && self.is_initial_path_entry(container, &item) => {
                Ok(Value::Unknown)
            }
            Some(_) => self.found_or_fail(found, "IndexError"),
            None => {
                self.may_fail(Some("IndexError"));
                let values = self.heap.items(container).values;
                self.steps += values.len() as u64 / 8;
                Ok(self.result_of(&Arguments::of(values)))
            }
        }
    }

    /// `found` is `None` if the index or the key is not known.
    pub(super) fn found_or_fail(&mut self, found: Option<Lookup<'a>>, class: &str) -> Eval<Value<'a>> {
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
        let is_reversed = match (lower, upper, step) {
            (_, _, None | Some(1)) => false,
            (None, None, Some(-1)) => true,
            _ => return None,
        };
        if let Value::Str(text) = container {
            let known: Vec<char> = text.chars().take_while(|&character| character != HOLE).collect();
            let is_within =
                lower.unwrap_or(0) >= 0 && upper.is_some_and(|upper| (0..=known.len() as i64).contains(&upper));
            let characters = (is_within || !text.contains(HOLE)).then(|| cut(known, lower, upper, is_reversed))?;
            return Some(Value::text(String::from_iter(characters)));
        }
        let kind = self.heap.type_name(container).filter(|kind| matches!(*kind, "list" | "tuple"))?;
        let mut items = self.heap.items(container);
        self.steps += items.values.len() as u64 / 8;
        let count = upper.and_then(|upper| usize::try_from(upper).ok()).filter(|_| lower.unwrap_or(0) >= 0);
        if let Some(first) = count.and_then(|count| items.first(count)) {
            items = Items::exactly(first.to_vec());
        }
        items.known_places = 0;
        if items.has_places() {
            items.values = cut(items.values, lower, upper, is_reversed);
        } else {
            items.values = cut(items.values, None, None, is_reversed);
            items.is_exact &= lower.is_none() && upper.is_none();
        }
        Some(if kind == "list" { self.heap.new_list(items) } else { self.heap.new_tuple(items) })
    }
}

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

/// The places that a slice takes of a sequence of some length.
pub(super) fn slice_range(length: usize, lower: Option<i64>, upper: Option<i64>) -> Range<usize> {
    let from_start = |bound: i64| if bound < 0 { bound.saturating_add(length as i64) } else { bound };
    let [start, end] =
        [lower, upper].map(|bound| bound.map(|bound| from_start(bound).clamp(0, length as i64) as usize));
    let start = start.unwrap_or(0);
    start..end.unwrap_or(length).max(start)
}

fn cut<T>(mut all: Vec<T>, lower: Option<i64>, upper: Option<i64>, is_reversed: bool) -> Vec<T> {
    let mut part: Vec<T> = all.drain(slice_range(all.len(), lower, upper)).collect();
    if is_reversed {
        part.reverse();
    }
    part
}

/// The place that an index names in a sequence of some length.
pub(super) fn place(length: usize, index: i64) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|place| *place < length)
}

/// `None` if the index is not known.
fn at<'a>(values: &[Value<'a>], index: &Value) -> Option<Lookup<'a>> {
    Some(place(values.len(), index.as_int()?).map_or(Lookup::Missing, |place| Lookup::Found(values[place].clone())))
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
