//! Finds the pairs of processes that are worth simulating together, by index and never by trying all.
//!
//! Say that twelve packages bring the same `libgomp.so.1`, and a thirteenth brings another. The claims are sorted by subject,
//! so only those thirteen are looked at. The twelve that may load first and the one that may load second are an *encounter*.
//! Since the twelve bring the same copy, one screen stands for all of them, and the encounter gives one [`Contest`]. The
//! opposite encounter gives twelve, one for each package that may be harmed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::claims::{Claim, Side, Stance};
use super::context::Context;
use super::key_index::{self, KeyedFile};
use super::{Detector, RULES};
use crate::files::Gap;
use crate::loader::Image;
use crate::python::{NativeId, PackageId};
use crate::scenario::Run;

/// How many different copies of one library, and how many different rivals for one claim, each root is tried after. The two
/// bounds keep the work linear for generated environments, and whatever they leave out is a gap.
const MOST_COPIES: usize = 16;
const MOST_RIVALS: usize = 64;

/// A root, and a process in which it loads with no other package's help. For a plug-in, that is its program's.
#[derive(Clone)]
pub struct Party {
    pub root: NativeId,
    pub run: Arc<Run>,
}

/// A party, and those that may harm it by loading first. Each is a place in the list of parties.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Contest {
    pub party: usize,
    /// One from each of some other packages, the likeliest first. They all bring the same of everything that is
    /// contested, so that screening one screens all.
    pub rivals: Vec<usize>,
}

/// The parties that may do harm over one subject by loading first, and those that may take it by loading second.
struct Encounter {
    firsts: Vec<usize>,
    seconds: Vec<usize>,
    /// Whether the firsts all bring the same copy or file.
    are_alike: bool,
}

pub fn contests(context: &Context, parties: &[Party]) -> (Vec<Contest>, Vec<Gap>) {
    let mut index = Index { context, parties, encounters: Vec::new(), gaps: Vec::new() };
    let claims: Vec<_> =
        index.ranked().into_par_iter().map(|party| (party, claims(context, &parties[party].run))).collect();
    let mut subjects: FxHashMap<(usize, u64), Vec<(usize, Stance)>> = FxHashMap::default();
    for (party, claims) in claims {
        for (rule, claim) in claims {
            subjects.entry((rule, claim.subject)).or_default().push((party, claim.stance));
        }
    }
    // The subject with the most claims tells a clash between two packages best.
    let mut subjects: Vec<_> = subjects.into_iter().filter(|(_, claims)| claims.len() > 1).collect();
    subjects.sort_unstable_by_key(|(subject, claims)| (subject.0, Reverse(claims.len()), subject.1));
    for (_, claims) in &subjects {
        index.copies(claims);
        index.offers(claims);
        index.room(claims);
        index.keys(claims);
    }
    let contests = index.contests();
    (crate::text::distinct(contests), index.gaps)
}

/// Each claim of a process, with the place of its rule.
fn claims<'r>(context: &Context, run: &'r Run) -> Vec<(usize, Claim<'r>)> {
    let mut claims = Vec::new();
    for (place, rule) in RULES.iter().enumerate() {
        for detector in rule.detectors {
            if let Detector::Claims(declare) = detector {
                claims.extend(declare(context, run).into_iter().map(|claim| (place, claim)));
            }
        }
    }
    claims
}

/// What comes into a process at once. Its own code decides the order of its parties, so they are no rivals.
#[derive(PartialEq, Eq, Hash)]
enum Unit {
    Package(PackageId),
    StandardModule(NativeId),
    PlugIn { host: NativeId, root: NativeId },
}

struct Index<'a> {
    context: &'a Context<'a>,
    parties: &'a [Party],
    encounters: Vec<Encounter>,
    gaps: Vec<Gap>,
}

impl Index<'_> {
    /// Each copy of a library, before the parties that hold any other copy.
    fn copies(&mut self, claims: &[(usize, Stance)]) {
        let mut held = Vec::new();
        for (party, stance) in claims {
            if let Stance::Holds(image) = stance {
                held.push((*party, *image));
            }
        }
        if held.iter().all(|(_, image)| image.id() == held[0].1.id()) {
            return;
        }
        // The map is sorted by the number of exports. The copies with the fewest are the likeliest to let another package down.
        let mut copies = BTreeMap::new();
        let mut exports_of_file = FxHashMap::default();
        for (party, image) in held {
            let exports = *exports_of_file.entry(image.id()).or_insert_with(|| exports(image));
            let (_, holders) = copies.entry(exports).or_insert((image, Vec::new()));
            holders.push(party);
        }
        for (exports, (_, holders)) in copies.iter().take(MOST_COPIES) {
            let others = copies.iter().filter(|(other, _)| *other != exports).flat_map(|(_, (_, parties))| parties);
            self.add(holders, others.copied(), true);
        }
        for (image, _) in copies.values().skip(MOST_COPIES) {
            let reason = format!(
                "it was not tried before the other packages: over {MOST_COPIES} different libraries have its SONAME"
            );
            self.gaps.push(Gap::new(&image.location, reason));
        }
    }

    /// The parties that offer something, before those that would take it.
    fn offers(&mut self, claims: &[(usize, Stance)]) {
        let givers: Vec<usize> =
            claims.iter().filter(|(_, stance)| matches!(stance, Stance::Offers)).map(|(party, _)| *party).collect();
        if givers.is_empty() {
            return;
        }
        // Within one package, the first root that brings a file speaks for the others.
        let mut seen = FxHashSet::default();
        let mut takers = Vec::new();
        for (party, stance) in claims {
            if let Stance::Takes(file) = stance
                && seen.insert((*file, self.unit(*party)))
            {
                takers.push(*party);
            }
        }
        self.add(&givers, takers, false);
    }

    /// The parties that would not fit beside the one that uses most, before each other.
    fn room(&mut self, claims: &[(usize, Stance)]) {
        let mut uses = Vec::new();
        for (party, stance) in claims {
            if let Stance::Uses { amount, room } = *stance {
                uses.push((amount, room, *party));
            }
        }
        uses.sort_by_key(|&(amount, ..)| Reverse(amount));
        let most = uses.first().map_or(0, |(amount, ..)| *amount);
        let too_large = uses.iter().take_while(|(amount, room, _)| amount + most > *room);
        let parties: Vec<usize> = too_large.map(|(.., party)| *party).collect();
        self.add(&parties, self.one_each(&parties), false);
    }

    /// The parties of each file, before those of the files whose keys it meets.
    fn keys(&mut self, claims: &[(usize, Stance)]) {
        let context = self.context;
        let mut files = IndexMap::<_, _, FxBuildHasher>::default();
        for (party, stance) in claims {
            let &Stance::Keys { image, side, reader } = stance else { continue };
            let file = files.entry(image.id()).or_insert_with(|| KeyedFile {
                image,
                home: context.home(image),
                reader,
                firsts: Vec::new(),
                seconds: Vec::new(),
            });
            if side == Side::Both {
                file.firsts.push(*party);
            }
            file.seconds.push(*party);
        }
        let files: Vec<KeyedFile> = files.into_values().collect();
        for [first, second] in key_index::meeting(context, &files) {
            self.add(&first.firsts, second.seconds.iter().copied(), true);
        }
    }

    fn add(&mut self, firsts: &[usize], seconds: impl IntoIterator<Item = usize>, are_alike: bool) {
        let seconds = crate::text::distinct(seconds);
        if !seconds.is_empty() {
            self.encounters.push(Encounter { firsts: self.one_each(firsts), seconds, are_alike });
        }
    }

    fn contests(&mut self) -> Vec<Contest> {
        let encounters = std::mem::take(&mut self.encounters);
        // Two parties that come first in exactly the same encounters bring the same of all that is contested. They get the same
        // hash here, and one screen then stands for both.
        let mut kinds: FxHashMap<usize, u64> = FxHashMap::default();
        for (place, encounter) in encounters.iter().enumerate() {
            for &party in &encounter.firsts {
                let kind = kinds.entry(party).or_default();
                *kind = FxBuildHasher.hash_one((*kind, place));
            }
        }
        let mut contests = Vec::new();
        for encounter in &encounters {
            let mut groups: IndexMap<u64, Vec<usize>, FxBuildHasher> = IndexMap::default();
            for &party in &encounter.firsts {
                groups.entry(if encounter.are_alike { kinds[&party] } else { party as u64 }).or_default().push(party);
            }
            for (place, group) in groups.values().enumerate() {
                let mut of_group = encounter.seconds.iter().filter_map(|&party| self.contest(party, group));
                if place < MOST_RIVALS {
                    contests.extend(of_group);
                } else if of_group.next().is_some() {
                    let reason = format!(
                        "it was not tried before the other packages: over {MOST_RIVALS} may harm those in the same way"
                    );
                    self.gaps
                        .push(Gap::new(&self.context.environment.native(self.parties[group[0]].root).path, reason));
                }
            }
        }
        contests
    }

    fn contest(&self, party: usize, firsts: &[usize]) -> Option<Contest> {
        let is_in_focus = |party: usize| self.context.environment.native(self.parties[party].root).is_in_focus;
        let mut rivals = firsts.to_vec();
        // Within one package, its own code decides the order.
        rivals.retain(|&rival| self.unit(rival) != self.unit(party) && (is_in_focus(rival) || is_in_focus(party)));
        // Plug-ins meet only in a program that opens both.
        rivals.retain(|&rival| self.parties[rival].run.program() == self.parties[party].run.program());
        (!rivals.is_empty()).then_some(Contest { party, rivals })
    }

    fn unit(&self, party: usize) -> Unit {
        let Party { root, run } = &self.parties[party];
        let package = self.context.environment.native(*root).package;
        match run.program() {
            Some(host) => Unit::PlugIn { host, root: *root },
            None if self.context.environment.package(package).is_standard_library => Unit::StandardModule(*root),
            None => Unit::Package(package),
        }
    }

    /// The first party of each unit.
    fn one_each(&self, parties: &[usize]) -> Vec<usize> {
        let mut seen = FxHashSet::default();
        parties.iter().copied().filter(|&party| seen.insert(self.unit(party))).collect()
    }

    /// All parties, in the order in which a user is likely to meet them: extensions before libraries, those of packages that
    /// many need before others, and those near the top of their package that load little before the rest.
    fn ranked(&self) -> Vec<usize> {
        let environment = self.context.environment;
        let mut dependents: FxHashMap<PackageId, usize> = FxHashMap::default();
        for needed in environment.packages().flat_map(|(id, _)| environment.dependencies(id)) {
            *dependents.entry(needed).or_default() += 1;
        }
        let mut parties = Vec::from_iter(0..self.parties.len());
        parties.sort_by_cached_key(|&party| {
            let Party { root, run } = &self.parties[party];
            let native = environment.native(*root);
            let needed = Reverse(dependents.get(&native.package));
            (!native.is_in_focus, !native.is_module(), needed, native.path.iter().count(), run.added().count(), *root)
        });
        parties
    }
}

/// How many names a file exports, and a hash of those and their versions.
fn exports(image: &Image) -> (usize, u64) {
    let Ok(symbols) = image.file.symbols() else { return (0, 0) };
    let versions: Vec<&str> = image.file.versions.defined.iter().map(|version| version.name.as_str()).collect();
    (symbols.exports().count(), FxBuildHasher.hash_one((symbols.export_digest(), versions)))
}
