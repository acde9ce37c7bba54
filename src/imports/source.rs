//! Python source, read and parsed once for all scenarios and trials. A function is parsed when it is first called.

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
use super::pruning::prune;
use super::source_text::{SourceFile, SourceText};
use super::words::opens_libraries;
use crate::files::{self, Content, FileId, Files};
use crate::memo::Memo;
use crate::{panics, text};

/// What is left of a file once its functions are cut out.
const LARGEST_OUTLINE: usize = 8 << 20;
/// A syntax tree is dropped by recursion. Smaller texts cannot nest enough to matter.
const SAFE_SIZE: usize = 32 << 10;
const MOST_NESTING: usize = 8192;
/// Makes a whole function again of what was cut from one.
const FUNCTION_LEAD: &str = "def f";

/// A function that was cut out, and its tree once it has been called.
type CutFunction = (Cut, OnceLock<Box<Result<Block, String>>>);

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

    /// Whether a file's text names a way to open a library, if the file has been parsed.
    pub fn names_opener(&self, path: &Path) -> Option<bool> {
        Some(self.known(path)?.as_ref().ok()?.names_opener)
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

pub struct Source {
    text: SourceText,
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
    cuts: Vec<CutFunction>,
    /// Whether its text lacks the word `yield`, so that none of its functions is a generator.
    pub lacks_yield: bool,
}

impl Source {
    pub(super) fn empty() -> &'static Self {
        static EMPTY: LazyLock<Source> = LazyLock::new(|| Source::of(Block::default(), String::new()));
        &EMPTY
    }

    pub(super) fn parse(text: String) -> Result<Self, String> {
        let top = Block::parse(&text, 0, "").map_err(|mistake| invalid(&text, mistake))?;
        Ok(Self::of(top, text))
    }

    fn read(content: Content) -> Result<Self, String> {
        let (text, file) = SourceFile::read(content)?;
        let mut source = Self::parse(text)?;
        source.text.release(file);
        Ok(source)
    }

    fn of(top: Block, text: String) -> Self {
        Self { names_opener: opens_libraries(text.as_bytes()), text: SourceText::kept(text), top }
    }

    /// A notebook's cell, which may use IPython's syntax.
    pub(super) fn parse_cell(text: String) -> Result<Self, String> {
        let statements = statements(&text, Mode::Ipython).map_err(|mistake| invalid(&text, mistake))?;
        Ok(Self::of(Block { statements, ..Block::default() }, text))
    }

    /// A function of `block` with its parameters and body, and the block that those are in.
    pub(super) fn function<'a>(
        &'a self,
        block: &'a Block,
        outlined: &'a StmtFunctionDef,
    ) -> Result<(&'a Block, &'a StmtFunctionDef), &'a str> {
        let Some((cut, parsed)) = block.cut_of(outlined) else { return Ok((block, outlined)) };
        let parsed = parsed.get_or_init(|| Box::new(self.parse_function(cut)));
        let inner = parsed.as_ref().as_ref().map_err(String::as_str)?;
        Ok((inner, inner.statements.first().and_then(Stmt::as_function_def_stmt).unwrap_or(outlined)))
    }

    fn parse_function(&self, cut: &Cut) -> Result<Block, String> {
        let text = self.text.part(cut.range.clone()).ok_or("it has changed during the check")?;
        Block::parse(text, cut.range.start, FUNCTION_LEAD)
            .map_err(|mistake| invalid(self.text.whole().unwrap_or_default(), mistake))
    }

    /// `None` if the file has changed since it was parsed.
    pub(super) fn whole_text(&self) -> Option<&str> {
        self.text.whole()
    }

    /// The text of the body of a function of `block`, without parsing it.
    pub(super) fn body_text(&self, block: &Block, function: &StmtFunctionDef) -> &str {
        let text = match (block.cut_of(function), function.body.first().zip(function.body.last())) {
            // All of the cut is asked for, since a call of the function needs that too.
            (Some((cut, _)), _) => {
                self.text.part(cut.range.clone()).and_then(|text| text.get(cut.body - cut.range.start..))
            }
            (None, Some((first, last))) => {
                self.text.part(block.offset(first.start().into())..block.offset(last.end().into()))
            }
            (None, None) => None,
        };
        text.unwrap_or_default()
    }

    /// The text of a part of `block`, with the bodies of its functions.
    pub(super) fn text_at(&self, block: &Block, range: TextRange) -> &str {
        // A statement that ends with a function's body ends just before the line break that the outline has put there.
        let end = usize::from(range.end());
        let last_cut = block.cuts.binary_search_by_key(&end, |(cut, _)| cut.at + 1).ok();
        let end = last_cut.map_or_else(|| block.offset(end), |place| block.cuts[place].0.range.end);
        self.text.part(block.offset(range.start().into())..end).unwrap_or_default()
    }

    pub(super) fn site(&self, file: &Path, block: &Block, range: TextRange) -> Option<Site> {
        let (number, column, text) = self.text.line_at(block.offset(range.start().into()))?;
        let range = *column..text.floor_char_boundary(column + usize::from(range.len()));
        Some(Site { file: file.to_owned(), line: *number, text: text.clone(), range })
    }
}

impl Block {
    /// Parses `lead` and then `text`, which is the part of the source from `start` on.
    fn parse(text: &str, start: usize, lead: &str) -> Result<Self, Mistake> {
        // A module's own text is not searched: nearly all of it is in functions, each of which is a block of its own.
        let lacks_yield = !lead.is_empty() && memchr::memmem::find(text.as_bytes(), b"yield").is_none();
        let mut block = Self { start, lead: lead.len(), lacks_yield, ..Self::default() };
        if let Some(outline) = outline(text, lead)
            && let Ok(mut statements) = statements(&outline.text, Mode::Module)
        {
            prune(&mut statements, &|at| outline.is_function_body(at));
            let mut cuts = Vec::with_capacity(outline.cuts.len());
            cuts.extend(outline.cuts.into_iter().map(|cut| (cut.moved(start), OnceLock::new())));
            return Ok(Self { statements, cuts, ..block });
        }
        // Only the whole text says where a mistake is.
        block.statements =
            statements(&[lead, text].concat(), Mode::Module).map_err(|(at, reason)| (block.offset(at), reason))?;
        Ok(block)
    }

    pub fn statements(&self) -> &[Stmt] {
        &self.statements
    }

    /// What was cut from a function, if anything was. The function then ends with the `0` that stood for its body.
    fn cut_of(&self, function: &StmtFunctionDef) -> Option<&CutFunction> {
        let at = usize::from(function.end()).checked_sub(1).filter(|_| function.body.is_empty())?;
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

/// Where a text is not valid Python, and why.
type Mistake = (usize, String);

fn invalid(source: &str, (offset, reason): Mistake) -> String {
    format!("line {} is not valid Python: {reason}", text::line_number(source, offset))
}

fn statements(code: &str, mode: Mode) -> Result<Suite, Mistake> {
    if code.len() > LARGEST_OUTLINE || (code.len() > SAFE_SIZE && nests_too_deeply(code)) {
        return Err((0, "it is too large or nests too deeply".to_owned()));
    }
    // Recovering from a mistake in a cell, the parser panics if the next line starts like a rare IPython escape.
    let parsed = panics::contain(|| ruff_python_parser::parse(code, ParseOptions::from(mode)))
        .ok_or_else(|| (0, "the parser gave up on a mistake in it".to_owned()))?
        .map_err(|error| (error.location.start().to_usize(), error.error.to_string()))?;
    Ok(parsed.try_into_module().map(|module| module.into_suite()).unwrap_or_default())
}

/// Bounds the depth of the syntax tree by the tokens since the last comma, summed over open brackets.
fn nests_too_deeply(code: &str) -> bool {
    let mut lexer = ruff_python_parser::lexer::lex(code, Mode::Module);
    let mut outer = Vec::new();
    let mut depth = 0;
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
    /// The first line of the statement, and the bytes of that line which the statement takes.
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
            assert_eq!(source.body_text(&source.top, outlined), "\t\treturn a\n");
        }
    }
}
