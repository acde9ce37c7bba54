//! Requirements, as PEP 508 spells them, with their markers evaluated for one interpreter.
//!
//! A marker that depends on what the files do not tell, such as the kernel's release, makes a requirement
//! uncertain. So does one that cannot be parsed. Only a certain requirement can be violated.

use pep440_rs::VersionSpecifier;
use pep508_rs::{MarkerTree, MarkerTreeKind, MarkerValueString, MarkerValueVersion};
use rustc_hash::FxHashSet;

use super::{Interpreter, metadata};
use crate::knowledge::Version;

/// The parser recurses on brackets, and its decision diagram can double with every two comparisons.
const LONGEST_MARKER: usize = 1024;
const MOST_QUOTES: usize = 48;
/// The parsers add one to the numbers of a version, which must not overflow.
const MOST_DIGITS: usize = 18;

/// A `Requires-Dist` line.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub name: String,
    /// As it was written, such as `>=1.2,<2`; empty if any version does.
    pub specifier: String,
    pub extras: Vec<String>,
    is_certain: bool,
}

/// The normalized name that a requirement starts with, and the rest of its line.
pub fn split_name(line: &str) -> (String, &str) {
    let line = line.trim();
    let end = line.find(|character: char| !character.is_ascii_alphanumeric() && !"-_.".contains(character));
    let (name, rest) = line.split_at(end.unwrap_or(line.len()));
    (metadata::normalized(name), rest)
}

impl Requirement {
    /// `None` for a line without a name, and for one whose marker is false, as that of an extra is.
    ///
    /// The parts are parsed one by one. `pep508_rs::Requirement` would refuse the whole line for one
    /// old-style clause, and panics on some malformed names.
    pub fn parse(line: &str, values: &MarkerValues) -> Option<Self> {
        let (wanted, marker) = line.split_once(';').unwrap_or((line, ""));
        let holds = values.evaluate(marker.trim());
        if holds == Some(false) {
            return None;
        }
        let (name, rest) = split_name(wanted);
        let (extras, rest) = rest.split_once(']').unwrap_or(("", rest));
        let extras =
            extras.split([' ', '[', ',']).filter(|extra| !extra.is_empty()).map(metadata::normalized).collect();
        let specifier = if rest.contains('@') { String::new() } else { rest.replace(['(', ')', ' '], "") };
        (!name.is_empty()).then(|| Self { name, specifier, extras, is_certain: holds.is_some() })
    }

    /// A requirement with no marker. An empty specifier allows any version.
    pub fn new(name: &str, specifier: &str) -> Self {
        Self { name: metadata::normalized(name), specifier: specifier.to_owned(), extras: Vec::new(), is_certain: true }
    }

    /// Whether it certainly applies and certainly excludes this version, as that was written.
    pub fn excludes(&self, version: &Version) -> bool {
        let clauses = self.specifier.split(',').filter(|clause| is_tame(clause));
        let mut clauses = clauses.filter_map(|clause| clause.parse::<VersionSpecifier>().ok());
        self.is_certain
            && pep440(&version.to_string()).is_some_and(|version| clauses.any(|clause| !clause.contains(&version)))
    }

    /// Whether it is known to apply to the interpreter.
    pub fn is_certain(&self) -> bool {
        self.is_certain
    }

    /// The version of an exact pin.
    pub fn pin(&self) -> Option<Version> {
        Version::parse(self.specifier.strip_prefix("==")?)
    }
}

/// Whether a `Requires-Python` excludes every patch release of an interpreter, whose own is not known.
pub(super) fn excludes_python(specifiers: &str, (major, minor): (u64, u64)) -> bool {
    let parsed = is_tame(specifiers).then(|| specifiers.parse::<pep440_rs::VersionSpecifiers>().ok()).flatten();
    parsed.is_some_and(|wanted| !(0..100).any(|patch| wanted.contains(&pep440_rs::Version::new([major, minor, patch]))))
}

/// A distribution's version, in the order that installers give it.
pub fn pep440(text: &str) -> Option<pep440_rs::Version> {
    is_tame(text).then(|| text.parse().ok())?
}

/// Whether the parsers can be trusted with a text.
fn is_tame(text: &str) -> bool {
    text.is_ascii() && text.split(|character: char| !character.is_ascii_digit()).all(|run| run.len() <= MOST_DIGITS)
}

/// What markers can ask about an interpreter, beyond its running on Linux.
pub struct MarkerValues {
    pub version: (u64, u64),
    pub is_pypy: bool,
    pub machine: String,
    /// The extras that are asked for.
    pub extras: Vec<String>,
}

impl MarkerValues {
    pub fn of(python: &Interpreter) -> Self {
        Self {
            version: python.version,
            is_pypy: python.is_pypy,
            machine: python.platform.to_string(),
            extras: Vec::new(),
        }
    }

    /// Whether a marker holds; `None` if that is not known.
    fn evaluate(&self, marker: &str) -> Option<bool> {
        if marker.is_empty() {
            return Some(true);
        }
        // Most markers end in the test that build tools append for an extra, and there are hundreds of them.
        let last = marker.rsplit(" and ").next().unwrap_or(marker);
        if self.extras.is_empty() && last.starts_with("extra ==") && !marker.contains(" or ") {
            return Some(false);
        }
        let tree = parse_marker(marker)?;
        let mut pending = vec![tree];
        let mut seen = FxHashSet::default();
        while let Some(tree) = pending.pop() {
            if seen.insert(tree.clone()) {
                pending.extend(self.branches(&tree));
            }
        }
        let may_hold = seen.contains(&MarkerTree::TRUE);
        let may_fail = seen.contains(&MarkerTree::FALSE);
        (may_hold != may_fail).then_some(may_hold)
    }

    /// The branches of a decision that this interpreter may take.
    fn branches(&self, tree: &MarkerTree) -> Vec<MarkerTree> {
        let taken = |answer: Option<bool>, children: &mut dyn Iterator<Item = (bool, MarkerTree)>| {
            children.filter(|(edge, _)| answer.is_none_or(|answer| answer == *edge)).map(|(_, child)| child).collect()
        };
        match tree.kind() {
            MarkerTreeKind::True | MarkerTreeKind::False => Vec::new(),
            MarkerTreeKind::Version(test) => {
                // The patch level is not known, and neither is PyPy's own version.
                let is_known = !self.is_pypy || *test.key() != MarkerValueVersion::ImplementationVersion;
                let release = pep440_rs::Version::new([self.version.0, self.version.1]);
                let own = pep440_rs::release_specifier_to_range(VersionSpecifier::equals_star_version(release));
                test.edges().filter(|(range, _)| !is_known || !range.is_disjoint(&own)).map(|edge| edge.1).collect()
            }
            MarkerTreeKind::String(test) => {
                let own = self.string(test.key()).map(str::to_owned);
                let children = test.children().filter(|(range, _)| own.as_ref().is_none_or(|own| range.contains(own)));
                children.map(|(_, child)| child).collect()
            }
            MarkerTreeKind::In(test) => {
                taken(self.string(test.key()).map(|own| test.value().contains(own)), &mut test.children())
            }
            MarkerTreeKind::Contains(test) => {
                taken(self.string(test.key()).map(|own| own.contains(test.value())), &mut test.children())
            }
            MarkerTreeKind::Extra(test) => vec![test.edge(self.extras.contains(&test.name().to_string()))],
        }
    }

    fn string(&self, key: &MarkerValueString) -> Option<&str> {
        use MarkerValueString::*;
        Some(match key {
            OsName | OsNameDeprecated => "posix",
            SysPlatform | SysPlatformDeprecated => "linux",
            PlatformSystem => "Linux",
            PlatformMachine | PlatformMachineDeprecated => &self.machine,
            ImplementationName if self.is_pypy => "pypy",
            ImplementationName => "cpython",
            PlatformPythonImplementation | PlatformPythonImplementationDeprecated | PythonImplementationDeprecated => {
                if self.is_pypy {
                    "PyPy"
                } else {
                    "CPython"
                }
            }
            PlatformRelease | PlatformVersion | PlatformVersionDeprecated => return None,
        })
    }
}

/// `None` unless every comparison in the marker has a meaning.
fn parse_marker(marker: &str) -> Option<MarkerTree> {
    // The parser panics when a string on the left is compared with `~=`.
    let has_reversed_tilde = marker.match_indices("~=").any(|(at, _)| marker[..at].trim_end().ends_with(['"', '\'']));
    let is_small = marker.len() <= LONGEST_MARKER && marker.matches(['"', '\'']).count() <= MOST_QUOTES;
    if !is_small || !is_tame(marker) || has_reversed_tilde {
        return None;
    }
    let mut is_whole = true;
    let tree = crate::panics::contain(|| MarkerTree::parse_reporter(marker, &mut |_, _| is_whole = false))?.ok()?;
    is_whole.then_some(tree)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Option<Requirement> {
        Requirement::parse(
            line,
            &MarkerValues { version: (3, 11), is_pypy: false, machine: "x86_64".to_owned(), extras: Vec::new() },
        )
    }

    #[test]
    fn specifiers_exclude_what_an_installer_would_refuse() {
        for (line, version, excluded) in [
            ("torch (==1.9.0)", "1.8.0", true),
            ("torch==1.9.0", "1.9.0+cu111", false),
            ("Num_Py[x] >=1.2, <2", "2.1.3", true),
            ("a~=1.4.2", "1.5.0", true),
            ("a~=1.4", "1.5.0", false),
            ("a==1.*", "1.9", false),
            ("a>=2.0.0", "2.0.0rc1", true),
            ("a>=1.0.post10", "1.0.post9", true),
            ("a>=2", "1!1.0", false),
            ("a>=1.8.*,<2", "2.1", true),
            ("a>=2; platform_release >= '5'", "1.0", false),
        ] {
            assert_eq!(parse(line).unwrap().excludes(&Version::parse(version).unwrap()), excluded, "{line}");
        }
        assert_eq!(parse("Num_Py[x] >=1.2").unwrap().name, "num-py");
    }

    #[test]
    fn a_marker_holds_fails_or_is_unknown() {
        for (marker, is_certain) in [
            ("platform_system == \"Linux\"", Some(true)),
            ("platform_machine != 'arm64' or platform_system != 'Darwin'", Some(true)),
            ("'linux' in sys_platform and python_version == '3.11'", Some(true)),
            ("os_name == 'posix' or os_name == 'nt' and extra == 'gpu'", Some(true)),
            ("platform_release >= '5' or python_version > '3.9'", Some(true)),
            ("platform_release >= '5'", Some(false)),
            ("python_full_version >= '3.11.4'", Some(false)),
            ("nonsense", Some(false)),
            ("python_version < '3.9'", None),
            ("sys_platform == 'linux' and platform_machine == 'aarch64'", None),
            ("(os_name == 'posix' or os_name == 'nt') and extra == 'gpu'", None),
            ("extra=='gpu'", None),
        ] {
            assert_eq!(parse(&format!("a; {marker}")).map(|wanted| wanted.is_certain()), is_certain, "{marker}");
        }
    }

    #[test]
    fn no_comparison_panics() {
        let keys = ["python_version", "python_full_version", "implementation_version", "os_name", "extra", "'a'"];
        let values = "|a|é|0|0.0|3|3.0|3.0.0|3.*|3.9.1.*|3.9 3|3.9rc1|3.9.post1|1!3.0|3+a|3.18446744073709551615";
        for operator in ["==", "===", "!=", "~=", "<", "<=", ">", ">=", " in ", " not in "] {
            for value in values.split('|') {
                parse(&format!("a{operator}{value}")).unwrap().excludes(&Version::parse("3.0").unwrap());
                for key in keys {
                    parse(&format!("a; {key}{operator}'{value}'"));
                    parse(&format!("a; '{value}'{operator}{key}"));
                }
            }
        }
    }
}
