//! Cuts the bodies of functions, and long docstrings, out of Python source before it is parsed.
//!
//! An import runs few of the functions that it defines, and those are most of the text. Where a body ends depends only on
//! indentation, brackets, comments and strings. Of those, only an f-string can hold code, and with it any of the others.
//! So the parser's own lexer says where each f-string ends. It cannot do the rest too, since it does not tell where its
//! tokens are. A test holds the outline against the parser, on the standard library.

use std::ops::Range;

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::Mode;

/// How many quotes are tried as the end of one f-string. Past this the source is parsed whole.
const MOST_QUOTES: usize = 64;
/// A docstring is worth cutting from this length on.
const LONG_DOCSTRING: usize = 120;
/// What each byte does to the depth of brackets. Those that end or continue a line, or hide text, have no entry.
static DEPTH_CHANGES: [Option<i8>; 256] = {
    let mut changes = [None; 256];
    let mut byte = 0;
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

impl Cut {
    /// The same cut, in a source in which the outlined text begins at `start`.
    pub fn moved(self, start: usize) -> Self {
        Self { range: start + self.range.start..start + self.range.end, body: start + self.body, ..self }
    }
}

/// The outline of a text, after `lead`. `None` if an f-string has no end.
pub(super) fn outline(source: &str, lead: &str) -> Option<Outline> {
    let mut lines = Lines { source, has_failed: false };
    let mut outline = Outline { text: lead.to_owned(), cuts: Vec::new() };
    let mut copied = 0;
    let mut next = lines.first_from(0);
    while let Some(line) = next {
        next = lines.first_from(line.end);
        if let Some(start) = function_name_end(source.as_bytes(), &line) {
            let mut end = line.end;
            while let Some(inner) = next.take_if(|inner| inner.indent > line.indent) {
                end = inner.end;
                next = lines.first_from(end);
            }
            outline.text.push_str(&source[copied..start]);
            // The parameters wait for a call too, unless a default must be evaluated with the definition.
            if has_computed_default(&source[start..line.end]) {
                let margin = &source[source[..line.code].rfind('\n').map_or(0, |newline| newline + 1)..line.code];
                outline.text.extend([&source[start..line.end], margin, " "]);
            } else {
                outline.text.push_str("():");
            }
            outline.cut(start..end, line.end, "\n");
            copied = end;
        } else if let Some(end) = docstring_end(source.as_bytes(), &line) {
            outline.text.push_str(&source[copied..line.code]);
            outline.cut(line.code..end, line.code, "");
            copied = end;
        }
    }
    outline.text.push_str(&source[copied..]);
    (!lines.has_failed).then_some(outline)
}

impl Outline {
    /// Whether the `0` at an offset stands for the body of a function, and not for a docstring.
    pub fn is_function_body(&self, at: usize) -> bool {
        let place = self.cuts.binary_search_by_key(&at, |cut| cut.at);
        place.is_ok_and(|place| self.cuts[place].body > self.cuts[place].range.start)
    }

    fn cut(&mut self, range: Range<usize>, body: usize, ending: &str) {
        let at = self.text.len();
        self.text.extend(["0", ending]);
        self.cuts.push(Cut { at, resumes: self.text.len(), range, body });
    }
}

/// Whether some `=` among parameters may be followed by more than a plain constant.
fn has_computed_default(parameters: &str) -> bool {
    parameters.split('=').skip(1).any(|rest| {
        let default = rest.split([',', ')']).next().unwrap_or_default().trim();
        let is_number = default.trim_start_matches('-').parse::<f64>().is_ok()
            && default.ends_with(|last: char| last.is_ascii_digit());
        let is_string = ['"', '\''].iter().any(|&quote| {
            let inner = default.strip_prefix(quote).and_then(|inner| inner.strip_suffix(quote));
            inner.is_some_and(|inner| !inner.contains([quote, '\\']))
        });
        !(matches!(default, "None" | "True" | "False" | "...") || is_number || is_string)
    })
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

struct Lines<'a> {
    source: &'a str,
    has_failed: bool,
}

impl Lines<'_> {
    /// The first line from `start` on that holds a token.
    fn first_from(&mut self, start: usize) -> Option<Line> {
        let bytes = self.source.as_bytes();
        let mut at = start;
        let mut indent = 0;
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
        let code = at;
        let mut depth = 0isize;
        let mut last = 0;
        while at < bytes.len() {
            let plain = at;
            // Brackets are counted without a branch, which the processor would mispredict.
            while let Some(change) = bytes.get(at).and_then(|&byte| DEPTH_CHANGES[usize::from(byte)]) {
                depth += isize::from(change);
                at += 1;
            }
            last = bytes[plain..at].trim_ascii_end().last().map_or(last, |&byte| byte);
            let Some(&byte) = bytes.get(at) else { break };
            at += 1;
            match byte {
                b'\n' if depth <= 0 => break,
                b'#' => at += memchr::memchr(b'\n', &bytes[at..]).unwrap_or(bytes.len() - at),
                b'\\' => (at, last) = (at + 1, byte),
                b'"' | b'\'' => (at, last) = (self.literal_end(at - 1), byte),
                _ => {}
            }
        }
        Some(Line { code, end: at.min(bytes.len()), indent, last })
    }

    /// Where the literal ends whose first quote is at `quote`.
    fn literal_end(&mut self, quote: usize) -> usize {
        let bytes = self.source.as_bytes();
        let end = string_end(bytes, quote);
        let letters = bytes[..quote].iter().rev().take(3).take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let prefix = bytes[quote - letters..quote].to_ascii_lowercase();
        if !matches!(&prefix[..], b"f" | b"t" | b"rf" | b"fr" | b"rt" | b"tr") || !bytes[quote..end].contains(&b'{') {
            return end;
        }
        let later = memchr::memchr_iter(bytes[quote], &bytes[end..]).map(|at| end + at + 1);
        let mut ends = [end].into_iter().chain(later).take(MOST_QUOTES);
        ends.find(|&end| self.source.get(quote - letters..end).is_some_and(is_whole_string)).unwrap_or_else(|| {
            self.has_failed = true;
            bytes.len()
        })
    }
}

/// Whether the lexer finds the end of an f-string in a text that starts with one.
fn is_whole_string(text: &str) -> bool {
    let mut lexer = ruff_python_parser::lexer::lex(text, Mode::Module);
    let mut open = 0usize;
    loop {
        match lexer.next_token() {
            TokenKind::FStringStart | TokenKind::TStringStart => open += 1,
            TokenKind::FStringEnd | TokenKind::TStringEnd if open <= 1 => return true,
            TokenKind::FStringEnd | TokenKind::TStringEnd => open -= 1,
            TokenKind::Unknown | TokenKind::EndOfFile => return false,
            _ => {}
        }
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
    use ruff_python_ast::Stmt;
    use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};

    use super::outline;

    /// The statements of some source, less those inside functions, each by its kind or its name.
    fn skeleton(source: &str) -> Option<Vec<String>> {
        struct Skeleton(Vec<String>);
        impl StatementVisitor<'_> for Skeleton {
            fn visit_stmt(&mut self, statement: &Stmt) {
                match statement {
                    Stmt::FunctionDef(function) => self.0.push(function.name.to_string()),
                    _ => {
                        self.0.push(format!("{:?}", std::mem::discriminant(statement)));
                        walk_stmt(self, statement);
                    }
                }
            }
        }
        let mut skeleton = Skeleton(Vec::new());
        skeleton.visit_body(ruff_python_parser::parse_module(source).ok()?.suite());
        Some(skeleton.0)
    }

    fn assert_same_skeleton(source: &str, name: &str) {
        let outline = outline(source, "").expect(name);
        assert_eq!(skeleton(&outline.text), skeleton(source), "{name}");
    }

    #[test]
    fn code_inside_an_f_string_hides_nothing_after_it() {
        let fields = [r#"s.split("(")[0]"#, r##"s["#"]"##, r#"f"{"]"}""#, "s # (\"\n", r#"s:{"("}"#, r#"'"' + "'""#];
        for field in fields {
            for prefix in ["f", "rF", "t"] {
                let source = format!("def f(s):\n    return {prefix}\"{{{field}}}\"\nimport after\n");
                assert_eq!(skeleton(&source).unwrap().len(), 2, "{source}");
                assert_same_skeleton(&source, &source);
            }
        }
    }

    #[test]
    fn an_f_string_with_too_many_quotes_is_left_to_the_parser() {
        let source = format!("def f(s):\n    return f\"{}\"\nimport after\n", r#"{s["("]}"#.repeat(40));
        assert!(outline(&source, "").is_none());
        assert_eq!(super::super::source::Source::parse(source).unwrap().top.statements().len(), 2);
    }

    #[test]
    fn the_outline_agrees_with_the_parser_on_the_standard_library() {
        let is_python = |name: &std::ffi::OsStr| name.to_string_lossy().starts_with("python3");
        let folders =
            std::fs::read_dir("/usr/lib").unwrap().map(Result::unwrap).filter(|entry| is_python(&entry.file_name()));
        let mut count = 0;
        for entry in folders.flat_map(|folder| walkdir::WalkDir::new(folder.path()).max_depth(1)).map(Result::unwrap) {
            if entry.path().extension() == Some("py".as_ref()) {
                let source = super::super::source_text::decode(std::fs::read(entry.path()).unwrap());
                assert_same_skeleton(&source, &entry.path().to_string_lossy());
                count += 1;
            }
        }
        assert!(count > 100, "install the Debian package python3");
    }

    #[test]
    fn parameters_stay_only_where_a_default_must_be_evaluated() {
        for (parameters, stay) in [("a=1, b='x', c=None", false), ("a=b", true), ("a=[]", true), ("a='' + b", true)] {
            let source = format!("def f({parameters}):\n  pass\n");
            assert_eq!(outline(&source, "").unwrap().text.contains(parameters), stay);
        }
    }

    #[test]
    fn a_body_ends_at_the_first_token_that_is_not_indented() {
        let body = "  s = '''\nimport no\n'''\n# a remark\n  t = (\n1, '\\'#', \"(\")\n\n  u = \\\n2\n";
        let source = format!("class C:\n def f(a,\n  b):  # why:\n{body} def g(): return 1\nimport yes\n");
        let outline = outline(&source, "").unwrap();
        assert_eq!(outline.text, "class C:\n def f():0\n def g(): return 1\nimport yes\n");
        let cut = &outline.cuts[0];
        assert_eq!(
            [&source[cut.range.start..cut.body], &source[cut.body..cut.range.end]],
            ["(a,\n  b):  # why:\n", body]
        );
    }
}
