//! The paths and names in a line of a log.

use crate::text;

/// What stands around a path or a symbol. A path with a space is cut there, and is found again by its end.
fn is_separator(character: char) -> bool {
    character.is_whitespace() || "'\"`‘’“”()[]{},;\\<>".contains(character)
}

pub(super) fn words(line: &str) -> impl DoubleEndedIterator<Item = &str> {
    line.split(is_separator).map(|word| word.trim_end_matches([':', '.'])).filter(|word| !word.is_empty())
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The shared objects that a line names. A sanitizer writes an offset after the path.
pub(super) fn libraries(line: &str) -> impl DoubleEndedIterator<Item = &str> {
    let paths = words(line).map(|word| word.split("+0x").next().unwrap_or(word));
    paths.filter(|path| text::is_library_name(file_name(path).as_bytes()))
}

/// The part of a path below its site folder.
pub(super) fn in_site(path: &str) -> Option<&str> {
    path.rsplit_once("site-packages/").or(path.rsplit_once("dist-packages/")).map(|(_, inner)| inner)
}

/// The top-level package of a path. The loader prints a path as it searched it, as in `kit/../kit.libs/libz.so`.
pub(super) fn package(path: &str) -> Option<&str> {
    let mut parts = Vec::new();
    for part in in_site(path)?.split('/') {
        match part {
            ".." => drop(parts.pop()?),
            "." | "" => {}
            name => parts.push(name),
        }
    }
    parts.first().map(|top| text::stem(top)).filter(|top| !top.is_empty())
}

/// "libz.so (kit)", or the whole path of a file that is in no package.
pub(super) fn described(path: &str) -> String {
    match package(path) {
        Some(package) => format!("{} ({package})", file_name(path)),
        None => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_package_is_where_its_path_ends_up() {
        for (inner, package) in [
            ("kit/_core.so", Some("kit")),
            ("_fast.cpython-311-x86_64-linux-gnu.so", Some("_fast")),
            ("kit/ops/../../wire.libs/libz.so.1", Some("wire")),
            ("kit/../../../libstdc++.so.6", None),
        ] {
            assert_eq!(super::package(&format!("/e/lib/python3.11/site-packages/{inner}")), package, "{inner}");
        }
    }
}
