//! Cuts the parameters and bodies of functions, and long docstrings, out of Python source before it is parsed.
//!
//! An import runs few of the functions that it defines, and those are most of the text. Finding
//! where a body ends takes only strings, brackets and indentation, and is many times quicker than parsing it.

use std::ops::Range;

/// A docstring is worth cutting from this length on.
const LONG_DOCSTRING: usize = 120;
/// What each byte does to the depth of brackets. Those that end or continue a line, or hide text, have no entry.
static DEPTH_CHANGES: [Option<i8>; 256] = {
    let (mut changes, mut byte) = ([None; 256], 0);
    while byte < changes.len() {
        changes[byte] = match byte as u8 {
            b'(' | b'[' | b'{' => Some(1),
            b')' | b']' | b'}' => Some(-1),
            b'\n' | b'#' | b'\\' | b'"' | b'\'' => None,
            _ => Some(0),
        };
        byte += 1;
    }
    changes
};

/// Source in which each function's body and each long docstring has become the statement `0`.
pub(super) struct Outline {
    pub text: String,
    pub cuts: Vec<Cut>,
}

pub(super) struct Cut {
    /// Where its `0` is in the outline.
    pub at: usize,
    /// Where the outline goes on with what follows the cut.
    pub resumes: usize,
    /// What was cut from the source. Of a function, that is all after its name.
    pub range: Range<usize>,
    /// Where in the source the statements start that the `0` stands for.
    pub body: usize,
}

/// The outline of the whole lines in `range`, after `lead`.
pub(super) fn outline(source: &str, range: Range<usize>, lead: &str) -> Outline {
    let bytes = &source.as_bytes()[..range.end];
    let mut outline = Outline { text: lead.to_owned(), cuts: Vec::new() };
    let (mut copied, mut next) = (range.start, range.start);
    while let Some(line) = Line::from(bytes, next) {
        next = line.end;
        let (cut, body, [head, margin, space, tail]) = if let Some(start) = function_name_end(bytes, &line) {
            while let Some(inner) = Line::from(bytes, next).filter(|inner| inner.indent > line.indent) {
                next = inner.end;
            }
            let margin = &source[source[..line.code].rfind('\n').map_or(0, |end| end + 1)..line.code];
            (start..next, line.end, [&source[start..line.end], margin, " ", "\n"])
        } else if let Some(end) = docstring_end(bytes, &line) {
            (line.code..end, line.code, [""; 4])
        } else {
            continue;
        };
        outline.text.extend([&source[copied..cut.start], head, margin, space]);
        let at = outline.text.len();
        outline.text.extend(["0", tail]);
        copied = cut.end;
        outline.cuts.push(Cut { at, resumes: outline.text.len(), range: cut, body });
    }
    outline.text.push_str(&source[copied..range.end]);
    outline
}

/// A logical line.
struct Line {
    /// Where its first token is.
    code: usize,
    end: usize,
    indent: usize,
    /// The last byte of its last token.
    last: u8,
}

impl Line {
    /// The first line from `start` on that holds a token.
    fn from(bytes: &[u8], start: usize) -> Option<Self> {
        let (mut at, mut indent) = (start, 0);
        loop {
            match *bytes.get(at)? {
                b' ' => indent += 1,
                b'\t' => indent += 8 - indent % 8,
                b'\x0c' | b'\n' => indent = 0,
                b'#' => at += memchr::memchr(b'\n', &bytes[at..])? - 1,
                _ => break,
            }
            at += 1;
        }
        let (code, mut depth, mut last) = (at, 0isize, 0);
        while at < bytes.len() {
            let plain = at;
            // Brackets are counted without a branch, which the processor would mispredict.
            while let Some(change) = bytes.get(at).and_then(|&byte| DEPTH_CHANGES[usize::from(byte)]) {
                (depth, at) = (depth + isize::from(change), at + 1);
            }
            last = bytes[plain..at].trim_ascii_end().last().map_or(last, |&byte| byte);
            let Some(&byte) = bytes.get(at) else { break };
            at += 1;
            match byte {
                b'\n' if depth <= 0 => break,
                b'#' => at += memchr::memchr(b'\n', &bytes[at..]).unwrap_or(bytes.len() - at),
                b'\\' => (at, last) = (at + 1, byte),
                b'"' | b'\'' => (at, last) = (string_end(bytes, at - 1), byte),
                _ => {}
            }
        }
        Some(Self { code, end: at.min(bytes.len()), indent, last })
    }
}

/// Where the string that opens at `start` ends.
fn string_end(bytes: &[u8], start: usize) -> usize {
    let quote = bytes[start];
    let width = if bytes[start..].starts_with(&[quote; 3]) { 3 } else { 1 };
    let mut at = start + width;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
        at += found;
        if bytes[at..].starts_with(&[quote; 3][..width]) {
            return at + width;
        }
        at += if bytes[at] == quote { 1 } else { 2 };
    }
    bytes.len()
}

/// Where the name ends, if the line defines a function whose body follows it.
fn function_name_end(bytes: &[u8], line: &Line) -> Option<usize> {
    let code = &bytes[line.code..line.end];
    if line.last != b':' || !(code.starts_with(b"def ") || code.starts_with(b"async def ")) {
        return None;
    }
    Some(line.code + memchr::memchr2(b'(', b'[', code)?)
}

/// Where a line's string ends, if the line is one long string and nothing else.
fn docstring_end(bytes: &[u8], line: &Line) -> Option<usize> {
    let start = line.code + usize::from(bytes[line.code] == b'r');
    if line.end - line.code < LONG_DOCSTRING || !bytes[start..].starts_with(b"\"\"\"") {
        return None;
    }
    Some(string_end(bytes, start)).filter(|end| end + 1 == line.end)
}

#[cfg(test)]
mod tests {
    use super::outline;

    #[test]
    fn a_body_ends_at_the_first_token_that_is_not_indented() {
        let body = "  s = '''\nimport no\n'''\n# a remark\n  t = (\n1, '\\'#', \"(\")\n\n  u = \\\n2\n";
        let source = format!("class C:\n def f(a,\n  b):  # why:\n{body} def g(): return 1\nimport yes\n");
        let outline = outline(&source, 0..source.len(), "");
        assert_eq!(outline.text, "class C:\n def f(a,\n  b):  # why:\n  0\n def g(): return 1\nimport yes\n");
        let cut = &outline.cuts[0];
        assert_eq!(
            [&source[cut.range.start..cut.body], &source[cut.body..cut.range.end]],
            ["(a,\n  b):  # why:\n", body]
        );
    }
}
