//! Expands the words of a shell script: quotes, parameters, command substitutions, fields and patterns.

use std::path::Path;

use brush_parser::ParserOptions;
use brush_parser::word::{
    self, Parameter, ParameterExpr, ParameterTestType, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource,
};
use glob::Pattern;

use super::shell_state::{Shell, Status};
use super::{UNKNOWN, is_known};

/// A part of an expanded word.
enum Part {
    /// It was quoted, so it is taken as it stands.
    Quoted(String),
    /// It was written bare, so it may be a pattern.
    Bare(String),
    /// It comes from a bare expansion, so it is split into fields too.
    Expanded(String),
    /// The end of one of the fields of `"$@"`.
    Boundary,
}

/// A field as its text, and as a pattern in which what was quoted is escaped.
#[derive(Default)]
struct Field {
    text: String,
    pattern: String,
    is_pattern: bool,
}

impl Field {
    fn push(&mut self, text: &str, is_quoted: bool) {
        self.text += text;
        self.pattern += &if is_quoted { Pattern::escape(text) } else { text.to_owned() };
        self.is_pattern |= !is_quoted && text.contains(['*', '?']);
    }
}

impl Shell<'_> {
    /// A word that is not split, as on the right of an assignment.
    pub fn text(&mut self, word: &str) -> String {
        self.whole(word).text
    }

    /// The arguments that a word stands for.
    pub fn fields(&mut self, word: &str) -> Vec<String> {
        let mut fields: Vec<Field> = Vec::new();
        let mut open: Option<Field> = None;
        for part in self.parts(word, false) {
            match part {
                Part::Quoted(text) => open.get_or_insert_default().push(&text, true),
                Part::Bare(text) => open.get_or_insert_default().push(&text, false),
                Part::Boundary => fields.extend(open.take()),
                Part::Expanded(text) => {
                    for (place, piece) in text.split(char::is_whitespace).enumerate() {
                        fields.extend(open.take_if(|_| place > 0));
                        if !piece.is_empty() {
                            open.get_or_insert_default().push(piece, false);
                        }
                    }
                }
            }
        }
        fields.into_iter().chain(open).flat_map(|field| self.file_names(field)).collect()
    }

    /// Whether text fits a pattern, as in `case`.
    pub fn matches(&mut self, text: &str, pattern: &str) -> Status {
        match self.whole(pattern).pattern {
            pattern if pattern == "*" => Some(true),
            pattern => Some(plain_pattern(&pattern).filter(|_| is_known(text))?.matches(text)),
        }
    }

    fn whole(&mut self, word: &str) -> Field {
        let mut field = Field::default();
        for part in self.parts(word, false) {
            match part {
                Part::Quoted(text) => field.push(&text, true),
                Part::Bare(text) | Part::Expanded(text) => field.push(&text, false),
                Part::Boundary => field.push(" ", true),
            }
        }
        field
    }

    /// The files that a field matches, if only its last component is a plain pattern. Of any other pattern, the folder
    /// before it stays known.
    fn file_names(&self, field: Field) -> Vec<String> {
        if !field.is_pattern {
            return vec![field.text];
        }
        let fixed = field.text.split(['*', '?', '[']).next().unwrap_or_default();
        let folder = &fixed[..fixed.rfind('/').map_or(0, |slash| slash + 1)];
        let pattern = field.pattern.rsplit('/').next().and_then(plain_pattern);
        let pattern = pattern.filter(|_| !field.text[folder.len()..].contains('/'));
        let listed = self.state.launch.path(if folder.is_empty() { "." } else { folder });
        let Some((pattern, Ok(names))) = pattern.zip(listed.map(|path| self.files.list(&path))) else {
            return vec![format!("{folder}{UNKNOWN}")];
        };
        let names = names.iter().filter_map(|name| name.to_str()).filter(|name| !name.starts_with('.'));
        let found: Vec<String> =
            names.filter(|name| pattern.matches(name)).map(|name| format!("{folder}{name}")).collect();
        if found.is_empty() { vec![field.text] } else { found }
    }

    fn parts(&mut self, word: &str, is_quoted: bool) -> Vec<Part> {
        match crate::panics::contain(|| word::parse(word, &ParserOptions::default()).ok()).flatten() {
            Some(pieces) => self.pieces(&pieces, is_quoted),
            None => vec![Part::Quoted(UNKNOWN.to_string())],
        }
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource], is_quoted: bool) -> Vec<Part> {
        let expanded = |text: String| if is_quoted { Part::Quoted(text) } else { Part::Expanded(text) };
        let mut parts = Vec::new();
        for piece in pieces {
            match &piece.piece {
                WordPiece::Text(text) if is_quoted => parts.push(Part::Quoted(text.clone())),
                WordPiece::Text(text) => parts.push(Part::Bare(text.clone())),
                WordPiece::SingleQuotedText(text) => parts.push(Part::Quoted(text.clone())),
                WordPiece::EscapeSequence(text) => {
                    parts.push(Part::Quoted(text.strip_prefix('\\').unwrap_or(text).to_owned()));
                }
                WordPiece::DoubleQuotedSequence(inner) if inner.is_empty() => parts.push(Part::Quoted(String::new())),
                WordPiece::DoubleQuotedSequence(inner) => parts.extend(self.pieces(inner, true)),
                WordPiece::TildeExpansion(TildeExpr::Home) => {
                    parts.push(Part::Quoted(self.named("HOME").unwrap_or_else(|| UNKNOWN.to_string())));
                }
                WordPiece::ParameterExpansion(expression) if is_all_arguments(expression) => {
                    for (place, argument) in self.state.arguments.iter().enumerate() {
                        parts.extend((place > 0).then_some(Part::Boundary));
                        parts.push(expanded(argument.clone()));
                    }
                }
                WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                    parameter: Parameter::NamedWithAllIndices { name, .. },
                    ..
                }) => parts.push(Part::Expanded(self.named(name).unwrap_or_default())),
                WordPiece::ParameterExpansion(expression) => {
                    parts.push(expanded(self.parameter_expression(expression).unwrap_or_else(|| UNKNOWN.to_string())));
                }
                WordPiece::CommandSubstitution(code) | WordPiece::BackquotedCommandSubstitution(code) => {
                    let (_, output) = self.subshell(|shell| shell.run_text(code));
                    parts.push(expanded(output.trim_end_matches('\n').to_owned()));
                }
                _ => parts.push(Part::Quoted(UNKNOWN.to_string())),
            }
        }
        parts
    }

    /// `None` for a form that is not followed.
    fn parameter_expression(&mut self, expression: &ParameterExpr) -> Option<String> {
        use ParameterExpr::*;
        match expression {
            Parameter { parameter, indirect: false }
            | IndicateErrorIfNullOrUnset { parameter, indirect: false, .. } => {
                Some(self.parameter(parameter).unwrap_or_default())
            }
            UseDefaultValues { parameter, indirect: false, test_type, default_value } => {
                let value = self.parameter(parameter).filter(|value| is_set(value, test_type));
                Some(value.unwrap_or_else(|| self.text(default_value.as_deref().unwrap_or_default())))
            }
            AssignDefaultValues {
                parameter: word::Parameter::Named(name),
                indirect: false,
                test_type,
                default_value,
            } => {
                if !self.named(name).is_some_and(|value| is_set(&value, test_type)) {
                    let value = self.text(default_value.as_deref().unwrap_or_default());
                    self.assign(name, Some(value));
                }
                self.named(name)
            }
            UseAlternativeValue { parameter, indirect: false, test_type, alternative_value } => {
                match self.parameter(parameter).filter(|value| is_set(value, test_type)) {
                    // This keeps an entry of a list apart from what may follow it.
                    Some(value) if value.chars().all(|character| character == UNKNOWN) && !value.is_empty() => {
                        Some(format!(":{UNKNOWN}:"))
                    }
                    Some(_) => Some(self.text(alternative_value.as_deref().unwrap_or_default())),
                    None => Some(String::new()),
                }
            }
            RemoveSmallestSuffixPattern { parameter, indirect: false, pattern } => {
                self.trimmed(parameter, pattern, true, false)
            }
            RemoveLargestSuffixPattern { parameter, indirect: false, pattern } => {
                self.trimmed(parameter, pattern, true, true)
            }
            RemoveSmallestPrefixPattern { parameter, indirect: false, pattern } => {
                self.trimmed(parameter, pattern, false, false)
            }
            RemoveLargestPrefixPattern { parameter, indirect: false, pattern } => {
                self.trimmed(parameter, pattern, false, true)
            }
            Substring { parameter, indirect: false, offset, length } => {
                let value = self.parameter(parameter).unwrap_or_default();
                let length = length.as_ref().map_or(Some(usize::MAX), |length| length.value.trim().parse().ok())?;
                let rest = value.chars().skip(offset.value.trim().parse().ok()?);
                (is_known(&value) && matches!(parameter, word::Parameter::Named(_) | word::Parameter::Positional(_)))
                    .then(|| rest.take(length).collect())
            }
            _ => None,
        }
    }

    /// `${name%pattern}` and its like.
    fn trimmed(
        &mut self,
        parameter: &Parameter,
        pattern: &Option<String>,
        is_suffix: bool,
        is_largest: bool,
    ) -> Option<String> {
        const LONGEST: usize = 4096;
        let value = Some(self.parameter(parameter).unwrap_or_default())
            .filter(|value| is_known(value) && value.len() < LONGEST)?;
        let pattern = plain_pattern(&self.whole(pattern.as_deref().unwrap_or_default()).pattern)?;
        let cuts = (0..=value.len()).filter(|&at| value.is_char_boundary(at)).map(|at| value.split_at(at));
        let kept = cuts.filter_map(|(head, tail)| match is_suffix {
            true => pattern.matches(tail).then_some(head),
            false => pattern.matches(head).then_some(tail),
        });
        let kept = if is_largest { kept.min_by_key(|kept| kept.len()) } else { kept.max_by_key(|kept| kept.len()) };
        Some(kept.unwrap_or(&value).to_owned())
    }

    /// `None` if it is not set.
    fn parameter(&self, parameter: &Parameter) -> Option<String> {
        let arguments = &self.state.arguments;
        let are_known = arguments.iter().all(|argument| is_known(argument));
        match parameter {
            Parameter::Named(name) => self.named(name),
            Parameter::NamedWithIndex { name, index } if name == "BASH_SOURCE" && index == "0" => self.named(name),
            Parameter::Positional(0) | Parameter::Special(SpecialParameter::ShellName) => Some(self.name.clone()),
            Parameter::Positional(place) if are_known || *place as usize <= arguments.len() => {
                arguments.get(*place as usize - 1).cloned()
            }
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => Some(arguments.join(" ")),
            Parameter::Special(SpecialParameter::PositionalParameterCount) if are_known => {
                Some(arguments.len().to_string())
            }
            // The shell is not interactive.
            Parameter::Special(SpecialParameter::CurrentOptionFlags) => Some("hB".to_owned()),
            _ => Some(UNKNOWN.to_string()),
        }
    }

    pub fn named(&self, name: &str) -> Option<String> {
        const OF_THE_SHELL: [&str; 8] = ["UID", "EUID", "PPID", "RANDOM", "HOSTNAME", "OSTYPE", "BASH", "BASH_VERSION"];
        let spelled = |path: &Path| path.to_string_lossy().into_owned();
        match name {
            "BASH_SOURCE" => Some(spelled(&self.script.path)),
            "PWD" => Some(self.state.launch.folder.as_deref().map_or_else(|| UNKNOWN.to_string(), spelled)),
            _ if OF_THE_SHELL.contains(&name) => Some(UNKNOWN.to_string()),
            _ => self.state.launch.variable(name).map(str::to_owned),
        }
    }
}

fn is_all_arguments(expression: &ParameterExpr) -> bool {
    let ParameterExpr::Parameter { parameter: Parameter::Special(special), .. } = expression else { return false };
    matches!(special, SpecialParameter::AllPositionalParameters { concatenate: false })
}

fn is_set(value: &str, test: &ParameterTestType) -> bool {
    matches!(test, ParameterTestType::Unset) || !value.is_empty()
}

/// `None` for bash's extended patterns, and for one with so many stars that matching it could take very long.
fn plain_pattern(pattern: &str) -> Option<Pattern> {
    let is_plain = is_known(pattern) && !pattern.contains('(') && pattern.matches('*').count() <= 3;
    Pattern::new(pattern).ok().filter(|_| is_plain)
}
