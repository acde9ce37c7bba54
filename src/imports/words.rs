//! What a text can do, as far as its words show.

use std::sync::LazyLock;

use aho_corasick::packed::Searcher;

/// Code cannot open a library unless it, or code that it calls, has one of these in its text.
pub const OPENING_WORDS: [&str; 9] =
    ["CDLL", "PyDLL", "cdll", "pydll", "LoadLibrary", "dlopen", "find_library", "load_library", "load_op_library"];

pub fn opens_libraries(source: &[u8]) -> bool {
    // The vectorised searcher is missing only on processors that it does not support.
    static SEARCHER: LazyLock<Option<Searcher>> = LazyLock::new(|| Searcher::new(OPENING_WORDS));
    match &*SEARCHER {
        Some(searcher) => searcher.find(source).is_some(),
        None => OPENING_WORDS.iter().any(|word| memchr::memmem::find(source, word.as_bytes()).is_some()),
    }
}

/// What some text can do, with all that it names. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ability {
    #[default]
    Compute,
    Import,
    Open,
}

impl Ability {
    /// What a text can do by its own words.
    pub fn of_words(text: &str) -> Self {
        match text {
            _ if opens_libraries(text.as_bytes()) => Self::Open,
            _ if text.contains("import") => Self::Import,
            _ => Self::Compute,
        }
    }
}

/// Each run of the characters of a name and of dots, such as `os.path.join`.
pub(super) fn dotted_names(text: &str) -> impl Iterator<Item = &str> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | 0x80..);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text.as_bytes()[end..].iter().position(is_part)?;
        end = start + text.as_bytes()[start..].iter().take_while(|byte| is_part(byte)).count();
        text.get(start..end)
    })
}

/// A function's body without its docstring, which is often most of it and runs nothing.
pub(super) fn without_docstring(body: &str) -> &str {
    let code = body.trim_ascii_start();
    let Some(rest) = code.strip_prefix('r').unwrap_or(code).strip_prefix("\"\"\"") else { return body };
    let end = memchr::memmem::find(rest.as_bytes(), b"\"\"\"");
    // An end that is escaped, or that the statement goes on after, is left for the search.
    let after = end.filter(|&end| !rest[..end].ends_with('\\')).map(|end| &rest[end + 3..]);
    after.filter(|after| after.starts_with('\n')).unwrap_or(body)
}
