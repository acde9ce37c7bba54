//! What the name of a module, a file or a folder says about importing it.

use crate::text;

pub fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || character == '_')
}

/// Whether a file name carries an interpreter's tag, as only an extension module's does.
pub fn is_tagged_extension(name: &str) -> bool {
    name.ends_with(".so")
        && [".cpython-", ".abi3", ".pypy"].iter().any(|tag| name[text::stem(name).len()..].starts_with(tag))
}

/// Whether users are meant to import a module, by the conventions of naming.
pub fn is_public(module: &str) -> bool {
    module.split('.').all(|part| !part.starts_with('_') && !is_test_folder(part))
}

/// Whether a part of a dotted name is that of a package's own tests.
pub fn is_test_folder(part: &str) -> bool {
    matches!(part, "test" | "tests")
}

/// Whether a module is a package, or lies inside it.
pub fn is_within(module: &str, package: &str) -> bool {
    module.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A module if it is public, or else the nearest public package around it.
pub fn nearest_public(module: &str) -> Option<&str> {
    let ends = [module.len()].into_iter().chain(module.rmatch_indices('.').map(|(end, _)| end));
    ends.map(|end| &module[..end]).find(|outer| is_public(outer))
}

/// The absolute name of an import with this many leading dots.
pub fn resolve_name(name: &str, level: usize, package: Option<&str>) -> Option<String> {
    if level == 0 {
        return Some(name.to_owned());
    }
    let base = package?.rsplitn(level, '.').nth(level - 1).filter(|base| !base.is_empty())?;
    Some(if name.is_empty() { base.to_owned() } else { format!("{base}.{name}") })
}
