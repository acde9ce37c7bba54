//! Python source, read and parsed once for all scenarios and trials. A function is parsed when it is first called.

use std::borrow::Cow;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use elsa::sync::FrozenMap;
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{Stmt, StmtFunctionDef, Suite};
use ruff_python_parser::{Mode, ParseOptions};
use ruff_text_size::{Ranged, TextRange};

use super::outline::{Cut, outline};
use super::words::opens_libraries;
use crate::files::{self, Content, FileId, Files};
use crate::memo::Memo;
use crate::text;

pub const LARGEST_SOURCE: u64 = 32 << 20;
/// Most large files have no function that an import calls, so their text is not kept.
const LARGEST_KEPT: usize = 8 << 10;
/// What is left of a file once its functions are cut out.
const LARGEST_OUTLINE: usize = 8 << 20;
/// A syntax tree is dropped by recursion. Smaller texts cannot nest enough to matter.
const SAFE_SIZE: usize = 32 << 10;
const MOST_NESTING: usize = 8192;
/// Makes a whole function again of what was cut from one.
const FUNCTION_LEAD: &str = "def f";

/// A function that was cut out, and its tree once it has been called.
type Deferred = (Cut, OnceLock<Result<Box<Block>, String>>);

/// The source that has been read, or why it could not be.
#[derive(Default)]
pub struct Sources {
    /// The cell keeps two threads that follow one package from both parsing all of it.
    files: FrozenMap<FileId, Box<OnceLock<Result<Source, String>>>>,
    /// The file at each path, so that a second import asks the system nothing.
    ids: Memo<OsString, FileId>,
    snippets: FrozenMap<String, Box<Result<Source, String>>>,
}

impl Sources {
    pub(super) fn file(&self, files: &Files, path: &Path) -> Result<&Source, String> {
        if let Some(known) = self.known(path) {
            return known.as_ref().map_err(Clone::clone);
        }
        let content = files.file(path).map_err(|error| files::cause(&error))?;
        self.ids.set(path.into(), content.id);
        self.files
            .insert_with(content.id, Box::default)
            .get_or_init(|| Source::read(content))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The top-level names that the outermost statements of a module import.
    pub fn top_level_imports(&self, files: &Files, path: &Path) -> Vec<String> {
        let source = path.extension().filter(|extension| *extension == "py").and_then(|_| self.file(files, path).ok());
        let mut names = Vec::new();
        for statement in source.into_iter().flat_map(|source| source.top.statements()) {
            match statement {
                Stmt::Import(import) => names.extend(import.names.iter().map(|alias| alias.name.as_str())),
                Stmt::ImportFrom(import) if import.level == 0 => names.extend(import.module.as_deref()),
                _ => {}
            }
        }
        text::distinct(names.into_iter().map(|name| text::stem(name).to_owned()))
    }

    /// What came of a file, if it has been parsed.
    pub(super) fn known(&self, path: &Path) -> Option<&Result<Source, String>> {
        self.files.get(&self.ids.get(path.as_os_str())?)?.get()
    }

    /// Code that is no file: a model, a line of a `.pth` file, or the argument of `exec`.
    pub(super) fn snippet(&self, code: &str) -> Result<&Source, String> {
        let parse = || self.snippets.insert(code.to_owned(), Box::new(Source::parse(code.to_owned())));
        self.snippets.get(code).unwrap_or_else(parse).as_ref().map_err(Clone::clone)
    }
}

fn read_text(content: &Content) -> Result<String, String> {
    Ok(decode(content.read_all(LARGEST_SOURCE).map_err(|error| files::cause(&error))?))
}

fn checksum(text: &str) -> u32 {
    crc32fast::hash(text.as_bytes())
}

/// The text of a source file, in the encoding that its first two lines declare (PEP 263).
pub fn decode(bytes: Vec<u8>) -> String {
    let declared = bytes.split(|&byte| byte == b'\n').take(2).find_map(|line| {
        let (_, rest) = str::from_utf8(line).ok()?.trim_start().strip_prefix('#')?.split_once("coding")?;
        let name = rest.strip_prefix([':', '='])?.split_whitespace().next()?;
        let labels = [name.replace('_', "-"), name.replace(['_', '-'], "")];
        labels.iter().find_map(|label| encoding_rs::Encoding::for_label(label.as_bytes()))
    });
    // Nearly all source is its own text already, and a check reads so much that a copy of each file would show.
    let text = match declared.unwrap_or(encoding_rs::UTF_8).decode(&bytes).0 {
        Cow::Borrowed(text) if text.len() == bytes.len() => String::from_utf8(bytes).unwrap_or_default(),
        text => text.into_owned(),
    };
    text::with_unix_lines(text)
}

pub struct Source {
    text: OnceLock<Option<String>>,
    /// Where a text that was not kept is read again, and its checksum.
    origin: Option<(Content, u32)>,
    pub(super) top: Block,
    /// Whether its text names a way to open a library.
    pub(super) names_opener: bool,
}

/// The statements of a module, or the definition of one function.
#[derive(Default)]
pub(super) struct Block {
    statements: Suite,
    /// Where it starts in the source, and how long the lead is that the parser was given before it.
    start: usize,
    lead: usize,
    cuts: Vec<Deferred>,
}

impl Source {
    pub(super) fn empty() -> &'static Self {
        static EMPTY: LazyLock<Source> = LazyLock::new(|| Source::of(Block::default(), String::new()));
        &EMPTY
    }

    pub(super) fn parse(text: String) -> Result<Self, String> {
        Ok(Self::of(Block::parse(&text, 0..text.len(), "")?, text))
    }

    fn read(content: Content) -> Result<Self, String> {
        let source = Self::parse(read_text(&content)?)?;
        Ok(match source.text().filter(|text| text.len() > LARGEST_KEPT) {
            Some(text) => Self { origin: Some((content, checksum(text))), text: OnceLock::new(), ..source },
            None => source,
        })
    }

    fn of(top: Block, text: String) -> Self {
        Self { names_opener: opens_libraries(text.as_bytes()), text: Some(text).into(), origin: None, top }
    }

    /// `None` if the file has changed since it was parsed.
    fn text(&self) -> Option<&str> {
        let read_again = || {
            let (content, sum) = self.origin.as_ref()?;
            read_text(content).ok().filter(|text| checksum(text) == *sum)
        };
        self.text.get_or_init(read_again).as_deref()
    }

    /// A notebook's cell, which may use IPython's syntax.
    pub(super) fn parse_cell(text: String) -> Result<Self, String> {
        let statements = statements(&text, Mode::Ipython).map_err(|(at, reason)| invalid(&text, at, &reason))?;
        Ok(Self::of(Block { statements, ..Block::default() }, text))
    }

    /// A function of `block` with its parameters and body, and the block that those are in.
    pub(super) fn function<'a>(
        &'a self,
        block: &'a Block,
        outlined: &'a StmtFunctionDef,
    ) -> Result<(&'a Block, &'a StmtFunctionDef), &'a str> {
        let Some((cut, parsed)) = block.cut_of(&outlined.body) else { return Ok((block, outlined)) };
        let parse = || {
            let text = self.text().filter(|text| text.get(cut.range.clone()).is_some());
            Block::parse(text.ok_or("it has changed during the check")?, cut.range.clone(), FUNCTION_LEAD).map(Box::new)
        };
        let inner = parsed.get_or_init(parse).as_deref().map_err(String::as_str)?;
        Ok((inner, inner.statements.first().and_then(Stmt::as_function_def_stmt).unwrap_or(outlined)))
    }

    /// The text of the body of a function of `block`, without parsing it.
    pub(super) fn body_text(&self, block: &Block, body: &[Stmt]) -> &str {
        let inline = || Some(block.offset(body.first()?.start().into())..block.offset(body.last()?.end().into()));
        let range = block.cut_of(body).map(|(cut, _)| cut.body..cut.range.end).or_else(inline);
        range.and_then(|range| self.text()?.get(range)).unwrap_or_default()
    }

    /// The text of a part of `block`, with the bodies of its functions.
    pub(super) fn text_at(&self, block: &Block, range: TextRange) -> &str {
        // A statement that ends with a function's body ends just before the line break that the outline has put there.
        let end = usize::from(range.end());
        let last_cut = block.cuts.binary_search_by_key(&end, |(cut, _)| cut.at + 1).ok();
        let end = last_cut.map_or_else(|| block.offset(end), |place| block.cuts[place].0.range.end);
        self.text().and_then(|text| text.get(block.offset(range.start().into())..end)).unwrap_or_default()
    }

    pub(super) fn site(&self, file: &Path, block: &Block, range: TextRange) -> Option<Site> {
        let whole = self.text()?;
        let before = whole.get(..block.offset(range.start().into()))?;
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let text = whole[start..].lines().next()?;
        let column = before.len() - start;
        Some(Site {
            file: file.to_owned(),
            line: 1 + memchr::memchr_iter(b'\n', before.as_bytes()).count(),
            text: text.to_owned(),
            range: column..text.floor_char_boundary(column + usize::from(range.len())),
        })
    }
}

impl Block {
    fn parse(source: &str, range: Range<usize>, lead: &str) -> Result<Self, String> {
        let outline = outline(source, range.clone(), lead);
        let mut block = Self { start: range.start, lead: lead.len(), ..Self::default() };
        if let Some(outline) = outline
            && let Ok(statements) = statements(&outline.text, Mode::Module)
        {
            let cuts = outline.cuts.into_iter().map(|cut| (cut, OnceLock::new())).collect();
            return Ok(Self { statements, cuts, ..block });
        }
        // Only the whole text says where a mistake is.
        block.statements = statements(&[lead, &source[range]].concat(), Mode::Module)
            .map_err(|(at, reason)| invalid(source, block.offset(at), &reason))?;
        Ok(block)
    }

    pub fn statements(&self) -> &[Stmt] {
        &self.statements
    }

    fn cut_of(&self, body: &[Stmt]) -> Option<&Deferred> {
        let at = usize::from(body.first()?.start());
        self.cuts.get(self.cuts.binary_search_by_key(&at, |(cut, _)| cut.at).ok()?)
    }

    /// Where an offset of the parsed text is in the source.
    fn offset(&self, parsed: usize) -> usize {
        match self.cuts[..self.cuts.partition_point(|(cut, _)| cut.resumes <= parsed)].last() {
            Some((cut, _)) => cut.range.end + (parsed - cut.resumes),
            None => self.start + parsed.saturating_sub(self.lead),
        }
    }
}

fn invalid(source: &str, offset: usize, reason: &str) -> String {
    format!("line {} is not valid Python: {reason}", text::line_number(source, offset))
}

/// An error gives the offset and the reason.
fn statements(code: &str, mode: Mode) -> Result<Suite, (usize, String)> {
    if code.len() > LARGEST_OUTLINE || (code.len() > SAFE_SIZE && nests_too_deeply(code)) {
        return Err((0, "it is too large or nests too deeply".to_owned()));
    }
    // Recovering from a mistake in a cell, the parser panics if the next line starts like a rare IPython escape.
    let parsed = std::panic::catch_unwind(|| ruff_python_parser::parse(code, ParseOptions::from(mode)))
        .map_err(|_| (0, "the parser gave up on a mistake in it".to_owned()))?
        .map_err(|error| (error.location.start().to_usize(), error.error.to_string()))?;
    Ok(parsed.try_into_module().map(|module| module.into_suite()).unwrap_or_default())
}

/// Bounds the depth of the syntax tree by the tokens since the last comma, summed over open brackets.
fn nests_too_deeply(code: &str) -> bool {
    let mut lexer = ruff_python_parser::lexer::lex(code, Mode::Module);
    let (mut outer, mut depth) = (Vec::new(), 0);
    while depth < MOST_NESTING {
        match lexer.next_token() {
            TokenKind::EndOfFile => return false,
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace | TokenKind::Indent | TokenKind::Lambda => {
                depth += 1;
                outer.push(depth);
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace | TokenKind::Dedent => {
                depth = outer.pop().unwrap_or(depth)
            }
            TokenKind::Comma => depth = outer.last().copied().unwrap_or(0),
            TokenKind::Newline => (outer, depth) = (Vec::new(), 0),
            TokenKind::String | TokenKind::Comment | TokenKind::NonLogicalNewline => {}
            _ => depth += 1,
        }
    }
    true
}

/// A statement of a file, to show.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub file: PathBuf,
    pub line: usize,
    /// Its first line, and its place in that.
    pub text: String,
    pub range: Range<usize>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absurd_nesting_is_refused_and_no_crash() {
        for piece in ["(", "1+", "not ", "f(a,b).", "lambda a,b:"] {
            let refusal = Source::parse(piece.repeat(200_000)).err().unwrap();
            assert!(refusal.contains("nests too deeply"), "{piece}");
        }
        assert!(Source::parse(format!("x = [{}]", "(1, 2),".repeat(50_000))).is_ok());
    }

    #[test]
    fn a_cell_that_makes_the_parser_panic_is_only_invalid() {
        assert!(Source::parse_cell("{)\n,".to_owned()).err().unwrap().contains("not valid Python"));
    }

    #[test]
    fn a_statement_keeps_its_place_after_cuts_and_inside_them() {
        let text = "def f():\n    def g():\n        pass\n    import inner\nimport outer\n";
        let source = Source::parse(text.to_owned()).unwrap();
        let [Stmt::FunctionDef(function), outer] = source.top.statements() else { panic!("not two statements") };
        let (block, function) = source.function(&source.top, function).unwrap();
        let [inner, outer] = [(block, &function.body[1]), (&source.top, outer)]
            .map(|(block, statement)| source.site("a.py".as_ref(), block, statement.range()).unwrap());
        assert_eq!((inner.line, &inner.text[inner.range]), (4, "import inner"));
        assert_eq!((outer.line, &outer.text[outer.range]), (5, "import outer"));
    }

    #[test]
    fn parameters_are_parsed_with_the_body_in_any_layout() {
        for head in ["def f(a, b=')'):", "def f[T](\n  a: T,  # (\nb,\n) -> T :  # c", "def \\\n f (a, b):"] {
            let source = Source::parse(format!("if x:\n\t{head}\n\t\treturn a\n")).unwrap();
            let outlined = source.top.statements()[0].as_if_stmt().unwrap().body[0].as_function_def_stmt().unwrap();
            let (_, whole) = source.function(&source.top, outlined).unwrap();
            assert_eq!((outlined.name.as_str(), whole.parameters.len(), whole.body.len()), ("f", 2, 1), "{head}");
            assert_eq!(source.body_text(&source.top, &outlined.body), "\t\treturn a\n");
        }
    }

    #[test]
    fn a_large_file_is_read_again_for_a_call_unless_it_has_changed() {
        let (file, files) = (tempfile::NamedTempFile::new().unwrap(), Files::native());
        let write = |name: &str| std::fs::write(&file, format!("def f():\r\n  {name}\r\n{}", "#".repeat(LARGEST_KEPT)));
        for (later, expected) in [("a", Ok(1)), ("b", Err("it has changed during the check"))] {
            write("a").unwrap();
            let source = Source::read(files.file(file.path()).unwrap()).unwrap();
            write(later).unwrap();
            let outlined = source.top.statements()[0].as_function_def_stmt().unwrap();
            assert_eq!(source.function(&source.top, outlined).map(|(_, whole)| whole.body.len()), expected);
        }
    }

    #[test]
    fn a_declared_encoding_and_any_line_ending_are_honoured() {
        assert_eq!(
            decode(b"# -*- coding: latin-1 -*-\r\ndur\xe9e = 1\r".to_vec()),
            "# -*- coding: latin-1 -*-\ndurée = 1\n"
        );
    }
}
