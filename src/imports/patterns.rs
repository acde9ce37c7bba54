//! The `match` statement.

use ruff_python_ast::{self as ast, Pattern};

use super::evaluator::{Eval, Evaluator};
use super::request::Loader;
use super::value::{Value, all, any};

impl<'a, L: Loader> Evaluator<'a, L> {
    pub(super) fn cases(&mut self, subject: &Value<'a>, cases: &'a [ast::MatchCase]) -> Eval<()> {
        let Some((case, rest)) = cases.split_first() else { return Ok(()) };
        let fits = match (self.fits(subject, &case.pattern)?, &case.guard) {
            (Some(false), _) => Some(false),
            (fits, Some(guard)) => all([fits, self.test(guard)?]),
            (fits, None) => fits,
        };
        let follow = |this: &mut Self, fits| {
            if fits { this.block(&case.body) } else { this.step(|this| this.cases(subject, rest)) }
        };
        self.choose(fits, |this, fits| follow(this, fits).map(|()| Value::None)).map(drop)
    }

    fn fits(&mut self, subject: &Value<'a>, pattern: &'a Pattern) -> Eval<Option<bool>> {
        self.step(|this| match pattern {
            Pattern::MatchValue(pattern) => {
                this.expression(&pattern.value).map(|value| this.heap.equals(subject, &value))
            }
            Pattern::MatchSingleton(pattern) => Ok(subject.is_identical(&match pattern.value {
                ast::Singleton::None => Value::None,
                ast::Singleton::True => Value::Bool(true),
                ast::Singleton::False => Value::Bool(false),
            })),
            Pattern::MatchOr(pattern) => {
                let mut fits = Some(false);
                for pattern in &pattern.patterns {
                    if fits != Some(true) {
                        fits = any([fits, this.fits(subject, pattern)?]);
                    }
                }
                Ok(fits)
            }
            Pattern::MatchAs(pattern) => {
                let fits = pattern.pattern.as_ref().map_or(Ok(Some(true)), |pattern| this.fits(subject, pattern))?;
                if let Some(name) = &pattern.name {
                    this.bind_if(fits, name, subject.clone());
                }
                Ok(fits)
            }
            Pattern::MatchSequence(pattern) => this.fits_sequence(subject, &pattern.patterns),
            Pattern::MatchStar(pattern) => this.fits_unknown(&[], pattern.name.as_ref()),
            Pattern::MatchMapping(pattern) => this.fits_unknown(&pattern.patterns, pattern.rest.as_ref()),
            Pattern::MatchClass(pattern) => {
                for keyword in &pattern.arguments.keywords {
                    this.fits_unknown(std::slice::from_ref(&keyword.pattern), None)?;
                }
                this.fits_unknown(&pattern.arguments.patterns, None)
            }
        })
    }

    fn fits_sequence(&mut self, subject: &Value<'a>, patterns: &'a [Pattern]) -> Eval<Option<bool>> {
        let is_sequence = matches!(self.heap.type_name(subject), Some("list" | "tuple"));
        let values = self.heap.items(subject).exact().filter(|_| is_sequence);
        let Some(values) = values.filter(|_| !patterns.iter().any(Pattern::is_match_star)) else {
            return self.fits_unknown(patterns, None);
        };
        let mut fits = Some(values.len() == patterns.len());
        for (value, pattern) in values.iter().zip(patterns) {
            if fits != Some(false) {
                fits = all([fits, self.fits(value, pattern)?]);
            }
        }
        Ok(fits)
    }

    /// A pattern that is not worked out may match, and then binds its names to unknown values.
    fn fits_unknown(&mut self, parts: &'a [Pattern], rest: Option<&'a ast::Identifier>) -> Eval<Option<bool>> {
        for part in parts {
            self.fits(&Value::Unknown, part)?;
        }
        if let Some(name) = rest {
            self.bind(name, Value::Unknown);
        }
        Ok(None)
    }

    fn bind_if(&mut self, condition: Option<bool>, name: &'a str, value: Value<'a>) {
        let _ = self.choose(condition, |this, is_bound| {
            if is_bound {
                this.bind(name, value.clone());
            }
            Ok(Value::None)
        });
    }
}
