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
