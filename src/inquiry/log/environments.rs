//! The environments whose files a log names.

use std::path::{Path, PathBuf};

use crate::text;

const MOST: usize = 16;
const LONGEST_LINE: usize = 8192;

/// Each prefix is followed by its site folder, which stands for it where it has no interpreter, as `~/.local` has none.
/// A prefix that only lends its standard library comes last, since that is the base of a virtual environment.
pub(super) fn named_in(log: &str) -> Vec<PathBuf> {
    let lines = log.lines().rev().filter(|line| line.len() <= LONGEST_LINE);
    let mut places: Vec<(&str, Option<&str>)> = text::distinct(lines.filter_map(place));
    places.sort_by_key(|(_, site)| site.is_none());
    let paths = places.into_iter().flat_map(|(prefix, site)| [Some(prefix), site]).flatten();
    text::distinct(paths.map(Path::new)).into_iter().take(MOST).map(Path::to_owned).collect()
}

/// The prefix of the first path on a line that leads into a Python's `lib`, and its site folder if it leads that far.
fn place(line: &str) -> Option<(&str, Option<&str>)> {
    let lib = ["/lib/python3", "/lib64/python3", "/lib/pypy3"].iter().find_map(|folder| line.find(folder))?;
    // Only a path in quotes can be told to hold a space.
    let is_quoted = |(at, _): &(usize, &str)| line[..*at].ends_with("File ");
    let quote = line[..lib].rmatch_indices(['"', '“']).find(is_quoted);
    let (at, separator) =
        quote.or(line[..lib].rmatch_indices([' ', '\t', '\'', '"', '(', '`']).next()).unwrap_or((0, ""));
    let start = at + separator.len();
    let mut folders = line[lib + 1..].splitn(4, '/');
    let lib_name = folders.next()?;
    let version = folders.next()?;
    let site = folders.next().unwrap_or_default();
    let end = lib + 3 + lib_name.len() + version.len() + site.len();
    let site = matches!(site, "site-packages" | "dist-packages").then(|| &line[start..end]);
    (start < lib).then_some((&line[start..lib], site))
}

#[cfg(test)]
mod tests {
    use super::place;

    #[test]
    fn a_path_is_found_in_each_kind_of_line() {
        for (line, prefix, has_site) in [
            ("  File \"/my work/.venv/lib/python3.11/site-packages/a/b.py\", line 1", "/my work/.venv", true),
            ("File ~/conda/envs/x/lib/python3.9/site-packages/a.py:3, in f()", "~/conda/envs/x", true),
            ("ImportError: x not found (required by /e/lib64/python3.12/site-packages/a.so)", "/e", true),
            ("/usr/lib/python3/dist-packages/a.py in <module>", "/usr", true),
            ("  File “/usr/local/lib/python3.11/runpy.py”, line 1", "/usr/local", false),
        ] {
            let (found, site) = place(line).unwrap();
            assert_eq!((found, site.is_some_and(|site| site.ends_with("-packages"))), (prefix, has_site), "{line}");
        }
        assert_eq!(place("File \"train.py\", line 3"), None);
    }
}
