//! Small pieces of text handling that every layer needs.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

/// Decodes UTF-8, or UTF-16 with a byte order mark. Bytes that fit no character are replaced.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Makes every line ending `\n`, as Python does when it reads text.
pub fn with_unix_lines(text: String) -> String {
    let is_unix = memchr::memchr(b'\r', text.as_bytes()).is_none();
    if is_unix { text } else { text.replace("\r\n", "\n").replace('\r', "\n") }
}

/// The number of the line that holds a byte offset, from 1.
pub fn line_number(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// The last component of a path.
pub fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()
}

/// A file name up to its first dot.
pub fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// Whether a file is named like a shared object: `x.so` or `x.so.1.2`.
pub fn is_library_name(name: &[u8]) -> bool {
    name.ends_with(b".so")
        || name.windows(4).position(|window| window == b".so.").is_some_and(|at| {
            let last = name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
            name.get(at + 4).is_some_and(u8::is_ascii_digit) && last.first().is_some_and(u8::is_ascii_digit)
        })
}

/// Whether a symbol is one of Python's C API.
pub fn is_python_api(symbol: &[u8]) -> bool {
    symbol.starts_with(b"Py") || symbol.starts_with(b"_Py")
}

/// A library's name without the hashes that wheel builders add: `libgomp-a34b3233.so.1` becomes
/// `libgomp.so.1`.
pub fn unhashed(name: &str) -> String {
    let mut kept = String::new();
    let mut start = 0;
    for end in name.match_indices(['-', '.']).map(|(at, _)| at).chain([name.len()]) {
        let part = &name[start..end];
        let is_hash = start > 0 && part.len() == 9 && part.bytes().skip(1).all(|byte| byte.is_ascii_hexdigit());
        if !is_hash || !name[end..].contains(".so") {
            kept.push_str(part);
        }
        start = end;
    }
    kept
}

/// A library's name without hashes, `.so` and version: `libgomp`.
pub fn family_name(name: &str) -> String {
    let name = unhashed(name);
    name.split(".so").next().unwrap_or(&name).to_owned()
}

/// Matches text against a pattern in which `*` stands for any run of characters.
pub fn matches(pattern: &str, text: &str) -> bool {
    // Most texts differ from a pattern at its start, and those are turned away without compiling it.
    let head = pattern.split('*').next().unwrap_or_default();
    // No name holds a NUL, so making that the wildcard for one character leaves `?` plain.
    text.starts_with(head) && wildmatch::WildMatchPattern::<'*', '\0'>::new(pattern).matches(text)
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// "1 file", "2 files", "2 libraries".
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(root)) => format!("{number} {root}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

/// "a", "a and b", or "a, b and 3 more" when there are over `most` items.
pub fn list<T: AsRef<str>>(items: &[T], most: usize) -> String {
    let mut shown: Vec<String> = items.iter().take(most).map(|item| item.as_ref().to_owned()).collect();
    if items.len() > most {
        shown.push(format!("{} more", items.len() - most));
    }
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}

/// The items in their order, each once.
pub fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = rustc_hash::FxHashSet::default();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().map(|name| (strsim::jaro(&word, &name.as_ref().to_lowercase()), name));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0).then_with(|| b.1.as_ref().cmp(a.1.as_ref())));
    best.filter(|(score, _)| *score > 0.7).map(|(_, name)| name)
}

/// "; did you mean `x`?" or nothing, to end an error message with.
pub fn suggestion<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> String {
    nearest(word, candidates).map(|name| format!("; did you mean `{}`?", name.as_ref())).unwrap_or_default()
}

/// Whether a character can move the cursor, end a line or reorder the text around it.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// GitHub's runner takes this for the start of a command, anywhere in a line of a job's output.
pub const WORKFLOW_COMMAND: &str = "##[";

/// Spells out the characters that a terminal or a CI runner would act on.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown.replace(WORKFLOW_COMMAND, r"##\[")
}

/// Adds spaces up to a number of characters. The width of `format!` panics above 65,535.
pub fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.chars().count())))
}

/// Quotes one word for a shell, on one line. Unprintable and non-UTF-8 bytes use `$'...'`.
pub fn shell_word(word: impl AsRef<std::ffi::OsStr>) -> String {
    let bytes = word.as_ref().as_encoded_bytes();
    match str::from_utf8(bytes) {
        Ok(text) if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c)) => {
            text.to_owned()
        }
        Ok(text) if !text.contains(is_unprintable) => {
            format!("'{}'", text.replace('\'', r"'\''").replace(WORKFLOW_COMMAND, "##''["))
        }
        _ => format!("$'{}'", bytes.escape_ascii()).replace(WORKFLOW_COMMAND, r"##\x5b"),
    }
}

/// A C++ symbol as its source spells it; any other name unchanged.
///
/// A mangled name refers back to its own parts, so its text can double with every few bytes. One that grows past
/// a multiple of its length stays mangled too.
pub fn demangled(symbol: &str) -> String {
    const MOST_GROWTH: usize = 64;
    let mut spelled = Bounded { text: String::new(), limit: MOST_GROWTH * symbol.len() };
    let is_whole = symbol.starts_with("_Z")
        && cpp_demangle::Symbol::new(symbol)
            .is_ok_and(|parsed| parsed.structured_demangle(&mut spelled, &Default::default()).is_ok());
    if is_whole { spelled.text } else { symbol.to_owned() }
}

/// A demangled name without spaces, in a spelling that both `std::string` ABIs share.
pub fn without_string_abi(name: &str) -> String {
    let plain = name.replace("[abi:cxx11]", "").replace("__cxx11::", "").replace(' ', "");
    plain.replace("std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string")
}

/// Whether two demangled names are those of one function, as it is built under the two `std::string` ABIs.
pub fn differ_in_string_abi(one: &str, other: &str) -> bool {
    one.contains("cxx11") != other.contains("cxx11") && without_string_abi(one) == without_string_abi(other)
}

/// Text that refuses to grow past a limit.
struct Bounded {
    text: String,
    limit: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.text.len() + more.len() > self.limit {
            return Err(fmt::Error);
        }
        self.text.push_str(more);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_stripped_in_both_spellings() {
        assert_eq!(unhashed("libcudart-80664282.so.10.2"), "libcudart.so.10.2");
        assert_eq!(unhashed("libcudart.41118559.so.12"), "libcudart.so.12");
        assert_eq!(unhashed("libgfortran-040039e1-0352e75f.so.5"), "libgfortran.so.5");
        assert_eq!(unhashed("libx.so.20240101"), "libx.so.20240101");
        assert_eq!(family_name("libcudnn-74a4c495.so.9.1.0"), "libcudnn");
    }

    #[test]
    fn library_names() {
        for name in ["a.so", "libz.so.1", "libx.so.1.2.3", "libblas.so.3gf"] {
            assert!(is_library_name(name.as_bytes()), "{name}");
        }
        for name in ["a.so.bak", "libx.so.1.hmac", "libstdc++.so.6.0.30-gdb.py", "also", "a.so."] {
            assert!(!is_library_name(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn a_symbol_that_doubles_with_each_level_stays_mangled() {
        let nested = |levels| {
            let digits = ('0'..='9').chain('A'..='Z').take(levels);
            digits.fold("_Z1f1PIiiE".to_owned(), |symbol, digit| format!("{symbol}S_IS{digit}_S{digit}_E"))
        };
        assert_eq!(demangled(&nested(1)), "f(P<int, int>, P<P<int, int>, P<int, int> >)");
        assert_eq!(demangled(&nested(34)), nested(34));
    }

    #[test]
    fn patterns() {
        assert!(matches("lib*_nvidia.so*", "libGLX_nvidia.so.0"));
        assert!(!matches("libcuda.so*", "libcudart.so.12"));
        assert!(!matches("a*a", "a"));
        assert!(matches("a?[b]*", "a?[b]") && !matches("a?", "ab") && matches("*", ""));
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let wide: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["é\nb".as_bytes(), "\u{feff}é\r\nb".as_bytes(), "é\rb".as_bytes(), &wide] {
            assert_eq!(with_unix_lines(decode(bytes)), "é\nb");
        }
    }

    #[test]
    fn a_shell_reads_back_every_quoted_word() {
        use std::os::unix::ffi::OsStrExt;
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"a '\"\\$`\n\x1b\xff;*!~";
        let mut words: Vec<Vec<u8>> =
            (0..200).map(|n| (0..n % 7).map(|_| alphabet[random.usize(..alphabet.len())]).collect()).collect();
        words.extend([b"##[a]".to_vec(), b"\n##[a]".to_vec()]);
        let quoted: Vec<String> = words.iter().map(|word| shell_word(std::ffi::OsStr::from_bytes(word))).collect();
        assert_eq!(printable(&quoted.concat()), quoted.concat());
        let script = format!("printf '%s\\0' {}", quoted.join(" "));
        let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
        assert_eq!(output.stdout, [words.join(&0), vec![0]].concat());
    }
}
