//! The releases of a distribution, in the order of their distance from the one that is installed.

use super::Setback;
use super::downloads::{Downloads, End};
use crate::fixes::Pip;
use crate::knowledge::Version;
use crate::python::Environment;
use crate::python::requirement::Requirement;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Later,
    Earlier,
}

/// The releases on one side of the installed one. They are looked up only as far as they are asked for.
pub struct Releases {
    pub name: String,
    pub pip: Pip,
    direction: Direction,
    /// What the installed packages require of the distribution, as one specifier.
    allowed: String,
    /// The installed release, and then the others, the nearest first.
    known: Vec<String>,
    is_complete: bool,
}

impl Releases {
    pub fn new(pip: &Pip, name: &str, installed: &Version, allowed: &str, direction: Direction) -> Self {
        Self {
            name: name.to_owned(),
            pip: pip.clone(),
            direction,
            allowed: allowed.to_owned(),
            known: vec![installed.to_string()],
            is_complete: false,
        }
    }

    /// The release that is so many steps away, with that number. If there are fewer, it is the farthest.
    pub fn at(&mut self, downloads: &mut Downloads, distance: usize) -> Result<Option<(usize, String)>, Setback> {
        while self.known.len() <= distance && !self.is_complete {
            // An installer that fails is not asked again.
            self.is_complete = true;
            if let Some(next) = self.look_up_next(downloads)?.filter(|next| !self.known.contains(next)) {
                self.known.push(next);
                self.is_complete = false;
            }
        }
        let distance = distance.min(self.known.len() - 1);
        Ok((distance > 0).then(|| (distance, self.known[distance].clone())))
    }

    fn look_up_next(&self, downloads: &mut Downloads) -> Result<Option<String>, Setback> {
        // A comparison cannot name a local version, such as that of 2.5.1+cpu.
        let last = self.known.last().and_then(|last| last.split('+').next()).unwrap_or_default();
        let (beyond, end) = match self.direction {
            // `>1.0` would leave out 1.0.post1.
            Direction::Later => (format!(">={last},!={last}"), End::Lowest),
            Direction::Earlier => (format!("<{last}"), End::Highest),
        };
        downloads.find(&self.pip, &self.name, &both(&self.allowed, &beyond), end)
    }
}

/// The release that a specifier allows and that is nearest to the installed one. Without that, it is the newest.
pub fn nearest(
    downloads: &mut Downloads,
    pip: &Pip,
    name: &str,
    installed: Option<&Version>,
    specifier: &str,
) -> Result<Option<String>, Setback> {
    let Some(installed) = installed else { return downloads.find(pip, name, specifier, End::Highest) };
    if !Requirement::new(name, specifier).excludes(installed) {
        return downloads.find(pip, name, &format!("=={installed}"), End::Highest);
    }
    for direction in [Direction::Later, Direction::Earlier] {
        if let Some((_, release)) = Releases::new(pip, name, installed, specifier, direction).at(downloads, 1)? {
            return Ok(Some(release));
        }
    }
    Ok(None)
}

/// One specifier for all that the installed packages require of a distribution. `is_leaving` names those that are to be
/// replaced, whose requirements no longer count.
pub fn required(environment: &Environment, name: &str, is_leaving: impl Fn(&str) -> bool) -> String {
    let mut specifier = String::new();
    for (_, package) in environment.packages().filter(|(_, package)| !is_leaving(&package.distribution.name)) {
        for requirement in &package.distribution.requirements {
            if requirement.name == name && requirement.is_certain() {
                specifier = both(&specifier, &requirement.specifier);
            }
        }
    }
    specifier
}

/// The specifier that allows what both of these do.
pub fn both(one: &str, other: &str) -> String {
    let clauses = one.split(',').chain(other.split(',')).filter(|clause| !clause.is_empty());
    crate::text::distinct(clauses).join(",")
}
