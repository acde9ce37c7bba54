//! The text of a source file, of which only the parts that are needed stay in memory.
//!
//! An import defines many functions and calls few. So once a large file has been outlined, its text is released, and the
//! text of a function is read again when that is called or searched.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::SystemTime;

use elsa::sync::FrozenMap;

use crate::files::{self, Content};
use crate::text;

pub const LARGEST_SOURCE: u64 = 32 << 20;
/// The text of a file up to this size is never released.
const LARGEST_KEPT: usize = 4 << 10;

pub(super) struct SourceText {
    /// `None` inside if the file can no longer be read as it was.
    whole: OnceLock<Option<String>>,
    released: Option<Box<Released>>,
    /// The lines that have been asked for, by an offset in each.
    lines: FrozenMap<usize, Box<NumberedLine>>,
}

/// The number of a line from 1, the place of an offset in it, and its text.
type NumberedLine = (usize, usize, String);

struct Released {
    file: SourceFile,
    parts: FrozenMap<Range<usize>, Box<str>>,
}

/// What is needed to read a file again.
pub(super) struct SourceFile {
    content: Content,
    /// `None` for a file in an archive, which cannot change.
    modified: Option<SystemTime>,
    /// Whether decoding has left every byte in its place, so that a range of the text is a range of the file.
    is_verbatim: bool,
}

impl SourceFile {
    pub fn read(content: Content) -> Result<(String, Self), String> {
        let modified = content.modified();
        let bytes = content.read_all(LARGEST_SOURCE).map_err(|error| files::cause(&error))?;
        let has_unix_lines = memchr::memchr(b'\r', &bytes).is_none();
        let text = decode(bytes);
        let is_verbatim = has_unix_lines && text.len() as u64 == content.size;
        Ok((text, Self { content, modified, is_verbatim }))
    }

    fn is_unchanged(&self) -> bool {
        self.content.modified() == self.modified
    }

    fn whole(&self) -> Option<String> {
        self.content.read_all(LARGEST_SOURCE).ok().filter(|_| self.is_unchanged()).map(decode)
    }

    fn part(&self, range: &Range<usize>) -> Option<String> {
        let bytes = self.content.open().ok()?.read(range.start as u64, range.len()).ok()?;
        String::from_utf8(bytes).ok().filter(|_| self.is_unchanged())
    }
}

impl SourceText {
    pub fn kept(text: String) -> Self {
        Self { whole: Some(text).into(), released: None, lines: FrozenMap::new() }
    }

    /// Frees the text, if it is large. `file` is where it came from.
    pub fn release(&mut self, file: SourceFile) {
        if self.whole().is_some_and(|text| text.len() > LARGEST_KEPT) {
            self.whole = OnceLock::new();
            self.released = Some(Box::new(Released { file, parts: FrozenMap::new() }));
        }
    }

    /// `None` if the file has changed since it was parsed.
    pub fn whole(&self) -> Option<&str> {
        self.whole.get_or_init(|| self.released.as_ref()?.file.whole()).as_deref()
    }

    /// The line that holds an offset. A text that was released is read for this, and not kept.
    pub fn line_at(&self, offset: usize) -> Option<&NumberedLine> {
        if let Some(line) = self.lines.get(&offset) {
            return Some(line);
        }
        let whole = match (self.whole.get(), &self.released) {
            (None, Some(released)) if released.file.modified.is_some() => Cow::Owned(released.file.whole()?),
            _ => Cow::Borrowed(self.whole()?),
        };
        let before = whole.get(..offset)?;
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let number = 1 + memchr::memchr_iter(b'\n', before.as_bytes()).count();
        Some(self.lines.insert(offset, Box::new((number, offset - start, whole[start..].lines().next()?.to_owned()))))
    }

    /// A range of the text.
    pub fn part(&self, range: Range<usize>) -> Option<&str> {
        // A part of a file in an archive may cost as much to inflate as all of it.
        let on_disk = self.released.as_ref().filter(|text| text.file.is_verbatim && text.file.modified.is_some());
        let Some(Released { file, parts }) = on_disk.filter(|_| self.whole.get().is_none()).map(Box::as_ref) else {
            return self.whole()?.get(range);
        };
        match parts.get(&range) {
            Some(part) => Some(part),
            None => Some(parts.insert(range.clone(), file.part(&range)?.into())),
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Files;

    #[test]
    fn a_released_text_is_read_again_unless_the_file_has_changed() {
        for (ending, is_changed) in [("\n", false), ("\r\n", false), ("\n", true), ("\r\n", true)] {
            let temporary = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&temporary, format!("a{ending}b = 1{ending}{}", "#".repeat(LARGEST_KEPT))).unwrap();
            let (whole, file) = SourceFile::read(Files::native().file(temporary.path()).unwrap()).unwrap();
            let mut text = SourceText::kept(whole);
            text.release(file);
            if is_changed {
                temporary.as_file().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            }
            assert_eq!(text.part(2..8), (!is_changed).then_some("b = 1\n"));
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
