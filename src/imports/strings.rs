//! Strings: formatting, and the methods with which names and paths are put together.

use super::evaluator::{Eval, Evaluator};
use super::frame::Arguments;
use super::items::Items;
use super::request::Loader;
use super::value::{HOLE, LONGEST_STRING, Value, any};

impl<'a, L: Loader> Evaluator<'a, L> {
    /// `str(value)`, with a hole for what is not known.
    pub(super) fn text(&mut self, value: &Value<'a>) -> Eval<String> {
        Ok(match value {
            Value::Str(text) => text.to_string(),
            Value::Int(number) => number.to_string(),
            Value::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
            Value::None => "None".to_owned(),
            Value::Object(_) if self.heap.is_opaque_instance(value) => value.hole(),
            Value::Object(_) => match self.call_method(value, "__str__", Vec::new())? {
                Value::Str(text) => text.to_string(),
                other => other.hole(),
            },
            _ => value.hole(),
        })
    }

    /// `format(value)`.
    pub(super) fn formatted(&mut self, value: &Value<'a>) -> Eval<String> {
        if self.special_method(value, "__format__").is_some() { Ok(HOLE.into()) } else { self.text(value) }
    }

    pub(super) fn percent_format(&mut self, template: &str, operand: &Value<'a>) -> Eval<Value<'a>> {
        if template.contains(HOLE) {
            return Ok(Value::derived([&Value::text(template), operand]));
        }
        let values = if let Value::Tuple(values) = operand { values } else { std::slice::from_ref(operand) };
        let mut values = values.iter().cloned();
        // An unknown operand may be a tuple of any length, and a dictionary need not be used at all.
        let is_counted = self.heap.type_name(operand).is_some() && !matches!(operand, Value::Dict(_) | Value::List(_));
        let mut text = String::new();
        let mut rest = template;
        while let Some((before, field)) = rest.split_once('%')
            && text.len() <= LONGEST_STRING
        {
            let (name, field) = field.strip_prefix('(').and_then(|named| named.split_once(')')).unwrap_or(("", field));
            let end = field.find(|kind: char| kind.is_ascii_alphabetic() || kind == '%');
            let Some(end) = end.filter(|&end| !field[..=end].contains(['*', 'h', 'l', 'L'])) else {
                return Ok(self.unknown_result(&Arguments::default()));
            };
            let value = match (&field[..=end], operand) {
                ("%", _) => Value::text("%"),
                (_, Value::Dict(id)) if !name.is_empty() => {
                    self.found_or_fail(Some(self.heap.entry(*id, name)), "KeyError")?
                }
                _ if !name.is_empty() => Value::Unknown,
                _ => match values.next() {
                    None if is_counted => return self.fail("TypeError"),
                    value => value.unwrap_or_default(),
                },
            };
            text += before;
            text += &match (&field[..=end], value.as_int()) {
                ("s" | "%", _) => self.text(&value)?,
                ("d" | "i", Some(number)) => number.to_string(),
                _ => {
                    self.may_fail(Some("TypeError"));
                    HOLE.into()
                }
            };
            rest = &field[end + 1..];
        }
        if is_counted && values.len() > 0 {
            return self.fail("TypeError");
        }
        Ok(Value::text(text + rest))
    }

    fn format(&mut self, template: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        let mut text = String::new();
        let mut rest = template;
        let mut next = 0..;
        while let Some(at) = rest.find(['{', '}'])
            && text.len() <= LONGEST_STRING
        {
            text += &rest[..at];
            rest = &rest[at..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                text += &rest[..1];
                rest = &rest[2..];
                continue;
            }
            let field = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
            let Some((field, after)) = field.filter(|(field, _)| !field.contains(['{', '['])) else {
                return Ok(self.unknown_result(arguments));
            };
            let (name, style) = field.split_at(field.find([':', '!']).unwrap_or(field.len()));
            let mut parts = name.split('.');
            let name = parts.next().unwrap_or_default();
            let index = if name.is_empty() { next.next() } else { name.parse().ok() };
            let value = index.map_or_else(|| arguments.keyword(name), |index| arguments.positional.get(index));
            if value.is_none() {
                self.may_fail(None);
            }
            let value =
                parts.try_fold(value.cloned().unwrap_or_default(), |value, part| self.attribute(&value, part))?;
            text += &match (style, &value) {
                ("", _) | (":s", Value::Str(_)) | (":d", Value::Int(_)) => self.formatted(&value)?,
                ("!s", _) => self.text(&value)?,
                _ => value.hole(),
            };
            rest = after;
        }
        Ok(Value::text(text + rest))
    }

    fn join(&mut self, separator: &str, iterable: &Value<'a>) -> Eval<Value<'a>> {
        let Some(values) = self.iterate(iterable)?.exact() else { return Ok(Value::text(iterable.hole())) };
        let mut text = String::new();
        for (place, value) in values.iter().enumerate() {
            text += if place > 0 { separator } else { "" };
            match value {
                _ if text.len() > LONGEST_STRING => break,
                Value::Str(part) => text += part,
                _ if self.heap.type_name(value).or(self.heap.path_text(value).map(|_| "path")).is_some() => {
                    return self.fail("TypeError");
                }
                _ => text += &value.hole(),
            }
        }
        Ok(Value::text(text))
    }

    pub(super) fn string_method(&mut self, text: &str, name: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        self.steps += text.len() as u64 / 64;
        let operands = &arguments.positional[..];
        let known = match (name, operands) {
            ("format", _) if !text.contains(HOLE) => return self.format(text, arguments),
            ("encode", _) => is_utf8(text, arguments).then(|| Value::bytes(text)),
            _ if !arguments.is_positional() => None,
            ("join", [iterable]) => return self.join(text, iterable),
            ("lower", []) => Some(Value::text(text.to_lowercase())),
            ("casefold", []) if text.is_ascii() => Some(Value::text(text.to_lowercase())),
            ("upper", []) => Some(Value::text(text.to_uppercase())),
            ("startswith" | "endswith", [affixes]) => {
                let affixes = if let Value::Tuple(affixes) = affixes { affixes } else { operands };
                any(affixes.iter().map(|affix| has_affix(text, affix.as_str()?, name == "startswith"))).map(Value::Bool)
            }
            ("split" | "rsplit" | "splitlines", _) => self.split(text, name, operands),
            _ if text.contains(HOLE) => None,
            _ => {
                let operands: Option<Vec<&str>> = operands.iter().map(Value::as_str).collect();
                operands.and_then(|operands| on_known(text, name, &operands))
            }
        };
        Ok(known.unwrap_or_else(|| self.unknown_string(text, name, arguments)))
    }

    pub(super) fn bytes_method(&mut self, text: &str, name: &str, arguments: &Arguments<'a>) -> Eval<Value<'a>> {
        if name == "decode" && is_utf8(text, arguments) {
            return Ok(Value::text(text));
        }
        Ok(self.unknown_string(text, name, arguments))
    }

    fn unknown_string(&mut self, text: &str, method: &str, arguments: &Arguments<'a>) -> Value<'a> {
        let has_wrong_type = arguments.values().any(|value| matches!(value, Value::None | Value::Bytes(_)));
        if has_wrong_type || matches!(method, "index" | "rindex" | "format" | "format_map" | "encode" | "decode") {
            self.may_fail(None);
        }
        Value::derived([Value::text(text)].iter().chain(arguments.values()))
    }

    fn split(&mut self, text: &str, method: &str, operands: &[Value<'a>]) -> Option<Value<'a>> {
        let parts = split(text, method, operands)?;
        // A hole may hold separators, so only the parts before it have a known place, and only from the left.
        let known = parts.iter().take_while(|part| !part.contains(HOLE)).count();
        if known == parts.len() {
            return Some(self.heap.new_list(Items::exactly(parts.iter().map(Value::text))));
        }
        if known == 0 || method == "rsplit" {
            return None;
        }
        let values = parts[..known].iter().map(Value::text).collect();
        Some(self.heap.new_list(Items { values, known_places: known, ..Items::default() }))
    }
}

/// Whether the encoding that `encode` or `decode` is given does to a text what UTF-8 does.
fn is_utf8(text: &str, arguments: &Arguments) -> bool {
    let Some(encoding) = arguments.positional.first().or(arguments.keyword("encoding")) else {
        return !arguments.has_unknown;
    };
    match encoding.as_str().map(|name| name.to_lowercase().replace(['-', '_'], "")).as_deref() {
        Some("utf8") => true,
        Some("ascii" | "latin1" | "iso88591") => text.is_ascii(),
        _ => false,
    }
}

/// The known end of a string may be enough to tell.
fn has_affix(text: &str, affix: &str, is_prefix: bool) -> Option<bool> {
    let known = if is_prefix { text.split(HOLE).next() } else { text.rsplit(HOLE).next() }?;
    let has = |long: &str, short: &str| if is_prefix { long.starts_with(short) } else { long.ends_with(short) };
    (known.len() == text.len() || known.len() >= affix.len() || !has(affix, known)).then(|| has(known, affix))
}

fn split<'t>(text: &'t str, method: &str, operands: &[Value]) -> Option<Vec<&'t str>> {
    let most = operands.get(1).map_or(Some(-1), Value::as_int)?;
    let parts = usize::try_from(most).map_or(usize::MAX, |most| most.saturating_add(1));
    // Python takes more characters for white space and for the end of a line than Rust does.
    let is_plain = !text.contains(['\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\x1f', '\u{85}', '\u{2028}', '\u{2029}']);
    Some(match (method, operands.first()) {
        ("splitlines", None) if is_plain && !text.replace("\r\n", "").contains('\r') => text.lines().collect(),
        ("splitlines", _) => return None,
        (_, None | Some(Value::None)) if is_plain => {
            Some(Vec::from_iter(text.split_whitespace())).filter(|words| words.len() < parts)?
        }
        (_, separator) => {
            let separator = separator?.as_str().filter(|separator| !separator.is_empty())?;
            if method == "split" {
                text.splitn(parts, separator).collect()
            } else {
                Vec::from_iter(text.rsplitn(parts, separator)).into_iter().rev().collect()
            }
        }
    })
}

fn on_known<'a>(text: &str, method: &str, operands: &[&str]) -> Option<Value<'a>> {
    let is_stripped = |character: char| match operands.first() {
        Some(stripped) => stripped.contains(character),
        None => character.is_whitespace() || ('\x1c'..='\x1f').contains(&character),
    };
    let position = |at: Option<usize>| Value::Int(at.map_or(-1, |at| text[..at].chars().count() as i64));
    Some(match (method, operands) {
        ("strip", _) => Value::text(text.trim_matches(is_stripped)),
        ("lstrip", _) => Value::text(text.trim_start_matches(is_stripped)),
        ("rstrip", _) => Value::text(text.trim_end_matches(is_stripped)),
        ("replace", [old, new]) if text.len().saturating_mul(new.len()) < 64 * LONGEST_STRING => {
            Value::text(text.replace(old, new))
        }
        ("removeprefix", [prefix]) => Value::text(text.strip_prefix(prefix).unwrap_or(text)),
        ("removesuffix", [suffix]) => Value::text(text.strip_suffix(suffix).unwrap_or(text)),
        ("partition" | "rpartition", [""]) => return None,
        ("partition", [separator]) => {
            Value::tuple(text.split_once(separator).map_or([text, "", ""], |(a, b)| [a, separator, b]).map(Value::text))
        }
        ("rpartition", [separator]) => Value::tuple(
            text.rsplit_once(separator).map_or(["", "", text], |(a, b)| [a, separator, b]).map(Value::text),
        ),
        ("find", [part]) => position(text.find(part)),
        ("rfind", [part]) => position(text.rfind(part)),
        ("count", [part]) => Value::Int(text.matches(part).count() as i64),
        ("index", [part]) => position(Some(text.find(part)?)),
        ("rindex", [part]) => position(Some(text.rfind(part)?)),
        ("isdigit", []) if text.is_ascii() => {
            Value::Bool(!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
        }
        _ => return None,
    })
}
