//! The tests of a shell script: `test`, `[` and `[[`, on strings, numbers and the target's files.

use brush_parser::ast::{BinaryPredicate, ExtendedTestExpr};

use super::shell_state::{Shell, Status};
use super::{UNKNOWN, is_known};
use crate::files::Node;

impl Shell<'_> {
    /// The arguments of `test`.
    pub fn test(&self, words: &[&str]) -> Status {
        match *words {
            [] => Some(false),
            [text] => self.unary("-n", text),
            ["!", text] => self.unary("-z", text),
            [operator, operand] => self.unary(operator, operand),
            [left, operator, right] if left != "!" || operator.ends_with('=') => binary(left, operator, right),
            ["!", ref rest @ ..] if rest.len() <= 3 => self.test(rest).map(|holds| !holds),
            _ => None,
        }
    }

    pub fn extended_test(&mut self, test: &ExtendedTestExpr) -> Status {
        match test {
            ExtendedTestExpr::And(left, right) => match (self.extended_test(left), self.extended_test(right)) {
                (Some(false), _) | (_, Some(false)) => Some(false),
                (left, right) => left.and(right),
            },
            ExtendedTestExpr::Or(left, right) => match (self.extended_test(left), self.extended_test(right)) {
                (Some(true), _) | (_, Some(true)) => Some(true),
                (left, right) => left.and(right),
            },
            ExtendedTestExpr::Not(inner) => self.extended_test(inner).map(|holds| !holds),
            ExtendedTestExpr::Parenthesized(inner) => self.extended_test(inner),
            ExtendedTestExpr::UnaryTest(predicate, operand) => {
                let operand = self.text(&operand.value);
                self.unary(&predicate.to_string(), &operand)
            }
            ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                let left = self.text(&left.value);
                match predicate {
                    BinaryPredicate::StringExactlyMatchesPattern => self.matches(&left, &right.value),
                    BinaryPredicate::StringDoesNotExactlyMatchPattern => {
                        self.matches(&left, &right.value).map(|fits| !fits)
                    }
                    _ => binary(&left, &predicate.to_string(), &self.text(&right.value)),
                }
            }
        }
    }

    fn unary(&self, operator: &str, operand: &str) -> Status {
        // Where two ways meet, a variable that only one has set keeps that value before the unknown part.
        let is_filled = if operand.ends_with(UNKNOWN) { None } else { Some(!operand.is_empty()) };
        match operator {
            "-n" => return is_filled,
            "-z" => return is_filled.map(|is_filled| !is_filled),
            _ if operand.is_empty() => return Some(false),
            _ => {}
        }
        let path = self.state.launch.path(operand)?;
        // The devices and the kernel's files of a container are not in its image.
        if ["/dev", "/proc", "/sys", "/run"].iter().any(|mount| path.starts_with(mount)) {
            return None;
        }
        let found = self.files.optional_node(&path).ok()?;
        match (operator, &found) {
            ("-h" | "-L", Some((real, _))) => Some(*real != self.files.entry_path(&path)),
            ("-e" | "-f" | "-d" | "-r" | "-s" | "-x" | "-h" | "-L", None) => Some(false),
            ("-e" | "-r" | "-x", Some(_)) => Some(true),
            ("-f", Some((_, node))) => Some(matches!(node, Node::File(_))),
            ("-d", Some((_, node))) => Some(matches!(node, Node::Folder)),
            ("-s", Some((_, node))) => Some(!matches!(node, Node::File(content) if content.size == 0)),
            _ => None,
        }
    }
}

fn binary(left: &str, operator: &str, right: &str) -> Status {
    if !is_known(left) || !is_known(right) {
        return None;
    }
    let order = || Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
    Some(match operator {
        "=" | "==" => left == right,
        "!=" => left != right,
        "-eq" => order()?.is_eq(),
        "-ne" => order()?.is_ne(),
        "-lt" => order()?.is_lt(),
        "-le" => order()?.is_le(),
        "-gt" => order()?.is_gt(),
        "-ge" => order()?.is_ge(),
        _ => return None,
    })
}
