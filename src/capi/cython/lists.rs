//! The lists of functions that Cython 3.2 and later keep in the string table.
//!
//! A list is its signatures and then as many names, with a NUL between any two. An empty signature repeats
//! the one before it. The table puts nothing between a list and its neighbours, so the first signature
//! may begin with other text, and the last name may end with some.

use super::{is_name_byte, is_signature};

const MOST_LISTS: usize = 256;
const MOST_FUNCTIONS: usize = 8192;
const LONGEST_ENTRY: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: String,
    pub signature: String,
    /// Whether other text may follow the name, and whether some may come before the signature.
    pub has_loose_name: bool,
    pub has_loose_signature: bool,
}

impl Function {
    pub fn named(name: &str, signature: &str) -> Self {
        Self {
            name: name.to_owned(),
            signature: signature.to_owned(),
            has_loose_name: false,
            has_loose_signature: false,
        }
    }

    pub fn may_have_name_of(&self, other: &Self) -> bool {
        match (self.has_loose_name, other.has_loose_name) {
            (false, false) => self.name == other.name,
            (true, false) => self.name.starts_with(&other.name),
            (false, true) => other.name.starts_with(&self.name),
            (true, true) => self.name.bytes().next() == other.name.bytes().next(),
        }
    }

    pub fn may_have_signature(&self, signature: &str) -> bool {
        signature.len() >= LONGEST_ENTRY
            || self.signature == signature
            || (self.has_loose_signature && self.signature.ends_with(signature))
    }
}

pub struct List {
    pub functions: Vec<Function>,
    /// How many bytes lie between the end of the first signature and the first name.
    gap: usize,
}

impl List {
    /// The functions with their exact signatures, if the list can have its names at this offset from its start.
    pub fn with_names_at(&self, offset: usize) -> Option<Vec<Function>> {
        let loose = &self.functions.first()?.signature;
        let first =
            loose.get(loose.len().checked_sub(offset.checked_sub(self.gap)?)?..).filter(|text| is_signature(text))?;
        let exact = |function: &Function| {
            let signature = if function.has_loose_signature { first } else { &function.signature };
            Function { signature: signature.to_owned(), has_loose_signature: false, ..function.clone() }
        };
        Some(self.functions.iter().map(exact).collect())
    }
}

/// There are none past the limits, since a part of the lists would make functions look absent.
pub fn find(table: &[u8]) -> Vec<List> {
    let mut lists = Vec::new();
    let mut room = MOST_FUNCTIONS;
    let mut next = 0;
    for end in memchr::memmem::find_iter(table, b")\0").map(|at| at + 1) {
        if end < next {
            continue;
        }
        let length = table[..end].iter().rev().take(LONGEST_ENTRY).take_while(|byte| is_printable(byte)).count();
        let entries = || table[end - length..].split(|&byte| byte == 0);
        let may_be_signature =
            |entry: &&[u8]| entry.is_empty() || (entry.ends_with(b")") && entry.iter().all(is_printable));
        let run: Vec<&[u8]> = entries().take(room).take_while(may_be_signature).collect();
        if run.len() == room || lists.len() == MOST_LISTS {
            return Vec::new();
        }
        let gap = |signatures: &[&[u8]]| 1 + signatures.iter().skip(1).map(|entry| entry.len() + 1).sum::<usize>();
        // The one name of a list may run on into the first signature of the next, and so look like a signature.
        let whole = [run.len(), run.len().min(1)].into_iter().find_map(|count| {
            let names = names(entries().skip(count), count);
            (count > 0 && names.len() == count).then(|| (&run[..count], names))
        });
        next = end + gap(whole.as_ref().map_or(&run, |(signatures, _)| signatures));
        if let Some((signatures, names)) = whole {
            room -= names.len();
            lists.push(List { functions: functions(signatures, &names), gap: gap(signatures) });
        }
    }
    lists
}

/// Up to `count` names. The specialisation of a fused function has its types in brackets.
fn names<'a>(entries: impl Iterator<Item = &'a [u8]>, count: usize) -> Vec<&'a [u8]> {
    let mut names = Vec::new();
    for entry in entries.take(count) {
        let length = entry.iter().take(LONGEST_ENTRY).take_while(|&&byte| is_name_byte(byte)).count();
        let is_fused = entry.get(length) == Some(&b'[');
        let is_whole = length == entry.len() || (is_fused && entry.ends_with(b"]"));
        if length == 0 || !(is_whole || names.len() + 1 == count) {
            break;
        }
        names.push(&entry[..length + usize::from(is_fused)]);
    }
    names
}

fn functions(signatures: &[&[u8]], names: &[&[u8]]) -> Vec<Function> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_ENTRY)]).into_owned();
    let mut current = 0;
    let function = |(index, name): (usize, &&[u8])| {
        current = if signatures[index].is_empty() { current } else { index };
        Function {
            name: text(name),
            signature: text(signatures[current]),
            has_loose_name: index + 1 == names.len(),
            has_loose_signature: current == 0,
        }
    };
    names.iter().enumerate().map(function).collect()
}

fn is_printable(byte: &u8) -> bool {
    matches!(byte, b' '..=b'~')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(table: &str, offset: usize) -> Vec<Vec<String>> {
        let spell =
            |functions: Vec<Function>| functions.iter().map(|f| format!("{}: {}", f.name, f.signature)).collect();
        find(table.as_bytes()).iter().filter_map(|list| list.with_names_at(offset)).map(spell).collect()
    }

    #[test]
    fn an_empty_signature_repeats_the_last() {
        let table = "zerosint (int)\0\0void (void)\0up\0down\0stop\u{1}";
        assert_eq!(exact(table, 23), [["up: int (int)", "down: int (int)", "stop: void (void)"]]);
    }

    #[test]
    fn a_list_may_run_on_into_the_next() {
        let table = "int (int)\0upvoid (char)\0void (void)\0put\0stop\u{1}";
        assert_eq!(exact(table, 10), [["upvoid: int (int)"]]);
        assert_eq!(exact(table, 24), [["put: void (char)", "stop: void (void)"]]);
    }
}
