//! Finds the pairs of processes that are worth simulating together, by index and never by trying all.
//!
//! A pair rule says what a process, alone, *claims* of the things that a process has only once: a SONAME, a C++
//! runtime, a name in the global scope. Two processes whose claims meet are a contest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::context::{Context, Home};
use super::{Detector, RULES};
use crate::files::{FileId, Gap};
use crate::loader::Image;
use crate::python::{NativeId, PackageId};
use crate::scenario::Run;

/// How many different copies of one library, and how many different rivals for one claim, each root is tried after.
/// These keep the work linear for generated environments. What they cut is a gap.
const MOST_COPIES: usize = 16;
const MOST_RIVALS: usize = 64;

pub struct Claim<'r> {
    /// A hash of what is claimed. Each rule has subjects of its own.
    subject: u64,
    stance: Stance<'r>,
}

pub enum Stance<'r> {
    /// It brings this copy, which serves all that come later. Files with the same exports are one copy.
    Holds(&'r Image),
    /// It puts something where a later load may take it.
    Offers,
    /// This file of it would take what an earlier load offers.
    Takes(FileId),
    /// It uses so much of a limited room.
    Uses { amount: u64, room: u64 },
    /// It brings this file, whose keys may meet those of another package's file. They are read only if there is one.
    Keys { image: &'r Image, side: Side, reader: &'static dyn KeyReader },
}

/// Whether a file does harm by loading first, besides taking harm by loading second.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Both,
    Second,
}

/// Two keys meet if they have one name and different variants.
#[derive(Clone, Copy)]
pub struct Key {
    pub name: u64,
    pub variant: u64,
}

impl Key {
    pub fn new(name: impl std::hash::Hash, variant: impl std::hash::Hash) -> Self {
        Self { name: FxBuildHasher.hash_one(name), variant: FxBuildHasher.hash_one(variant) }
    }
}

pub trait KeyReader: Sync {
    fn read(&'static self, context: &Context, image: &Image, each: &mut dyn FnMut(Key));

    /// How many keys of two files must meet.
    fn least(&self) -> usize {
        1
    }
}

impl<'r> Claim<'r> {
    pub fn new(subject: impl std::hash::Hash, stance: Stance<'r>) -> Self {
        Self { subject: FxBuildHasher.hash_one(subject), stance }
    }
}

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

/// Some parties that may harm others by loading first, over one claim.
struct Meeting {
    firsts: Vec<usize>,
    seconds: Vec<usize>,
    /// Whether the firsts all bring the same copy or file.
    are_alike: bool,
}

pub fn contests(context: &Context, parties: &[Party]) -> (Vec<Contest>, Vec<Gap>) {
    let mut index = Index { context, parties, meetings: Vec::new(), gaps: Vec::new() };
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

/// What comes into a process at once.
#[derive(PartialEq, Eq, Hash)]
enum Unit {
    Package(PackageId),
    StandardModule(NativeId),
    PlugIn { host: NativeId, root: NativeId },
}

/// A file with keys, and the parties that bring it.
struct Holder<'r> {
    image: &'r Image,
    home: Home,
    reader: &'static dyn KeyReader,
    firsts: Vec<usize>,
    seconds: Vec<usize>,
}

struct Index<'a> {
    context: &'a Context<'a>,
    parties: &'a [Party],
    meetings: Vec<Meeting>,
    gaps: Vec<Gap>,
}

impl Index<'_> {
    fn copies(&mut self, claims: &[(usize, Stance)]) {
        let held = || {
            claims.iter().filter_map(
                |(party, stance)| if let Stance::Holds(image) = stance { Some((*party, *image)) } else { None },
            )
        };
        let first = held().next().map(|(_, image)| image.id());
        if held().all(|(_, image)| Some(image.id()) == first) {
            return;
        }
        // The copies with the fewest exports are the likeliest to let another package down.
        let (mut known, mut copies) = (FxHashMap::default(), BTreeMap::new());
        for (party, image) in held() {
            let exports = *known.entry(image.id()).or_insert_with(|| exports(image));
            copies.entry(exports).or_insert((image, Vec::new())).1.push(party);
        }
        for (place, (exports, (image, holders))) in copies.iter().enumerate() {
            if place < MOST_COPIES {
                let others = copies.iter().filter(|(other, _)| *other != exports).flat_map(|(_, (_, parties))| parties);
                self.add(holders, others.copied(), true);
            } else {
                let reason = format!(
                    "it was not tried before the other packages: over {MOST_COPIES} different libraries have its SONAME"
                );
                self.gaps.push(Gap::new(&image.location, reason));
            }
        }
    }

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

    fn room(&mut self, claims: &[(usize, Stance)]) {
        let uses = claims.iter().filter_map(|(party, stance)| {
            if let Stance::Uses { amount, room } = *stance { Some((amount, room, *party)) } else { None }
        });
        let mut uses: Vec<_> = uses.collect();
        uses.sort_by_key(|&(amount, ..)| Reverse(amount));
        let most = uses.first().map_or(0, |(amount, ..)| *amount);
        let parties: Vec<usize> =
            uses.iter().take_while(|(amount, room, _)| amount + most > *room).map(|(.., party)| *party).collect();
        self.add(&parties, self.one_each(&parties), false);
    }

    fn keys(&mut self, claims: &[(usize, Stance)]) {
        let (context, mut holders) = (self.context, IndexMap::<_, _, FxBuildHasher>::default());
        for (party, stance) in claims {
            let &Stance::Keys { image, side, reader } = stance else { continue };
            let new = || Holder { image, home: context.home(image), reader, firsts: Vec::new(), seconds: Vec::new() };
            let holder = holders.entry(image.id()).or_insert_with(new);
            holder.firsts.extend((side == Side::Both).then_some(*party));
            holder.seconds.push(*party);
        }
        let holders: Vec<Holder> = holders.into_values().collect();
        for (first, second) in meeting_keys(context, &holders) {
            self.add(&first.firsts, second.seconds.iter().copied(), true);
        }
    }

    fn add(&mut self, firsts: &[usize], seconds: impl IntoIterator<Item = usize>, are_alike: bool) {
        let seconds = crate::text::distinct(seconds);
        if !seconds.is_empty() {
            self.meetings.push(Meeting { firsts: self.one_each(firsts), seconds, are_alike });
        }
    }

    fn contests(&mut self) -> Vec<Contest> {
        let meetings = std::mem::take(&mut self.meetings);
        // Two parties are of one kind if they come first in the same meetings.
        let mut kinds: FxHashMap<usize, u64> = FxHashMap::default();
        for (place, meeting) in meetings.iter().enumerate() {
            for &party in &meeting.firsts {
                let kind = kinds.entry(party).or_default();
                *kind = FxBuildHasher.hash_one((*kind, place));
            }
        }
        let mut contests = Vec::new();
        for meeting in &meetings {
            let mut groups: IndexMap<u64, Vec<usize>, FxBuildHasher> = IndexMap::default();
            for &party in &meeting.firsts {
                groups.entry(if meeting.are_alike { kinds[&party] } else { party as u64 }).or_default().push(party);
            }
            for (place, group) in groups.values().enumerate() {
                let mut of_group = meeting.seconds.iter().filter_map(|&party| self.contest(party, group));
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

    fn one_each(&self, parties: &[usize]) -> Vec<usize> {
        let mut seen = FxHashSet::default();
        parties.iter().copied().filter(|&party| seen.insert(self.unit(party))).collect()
    }

    /// The likeliest to be imported first: extensions, of packages that many need, near their top, and the
    /// most basic of those.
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

/// The pairs of files of different homes whose keys meet, the one that does the harm first.
fn meeting_keys<'h, 'r>(context: &Context, holders: &'h [Holder<'r>]) -> Vec<(&'h Holder<'r>, &'h Holder<'r>)> {
    let firsts = || holders.iter().enumerate().filter(|(_, holder)| !holder.firsts.is_empty());
    if firsts().next().is_none() || holders.iter().all(|holder| holder.home == holders[0].home) {
        return Vec::new();
    }
    let read = |(place, holder): (usize, &Holder)| {
        let mut keys = Vec::new();
        holder.reader.read(context, holder.image, &mut |key| keys.push(key));
        (place, keys)
    };
    let keys: Vec<_> = firsts().collect::<Vec<_>>().into_par_iter().map(read).collect();
    // For each name its last key, and for each key the one before it of that name.
    let count = keys.iter().map(|(_, keys)| keys.len()).sum();
    let (mut lasts, mut links) = (FxHashMap::with_capacity_and_hasher(count, FxBuildHasher), Vec::with_capacity(count));
    for (place, keys) in keys {
        for key in keys {
            links.push((key.variant, place as u32, lasts.insert(key.name, links.len() as u32)));
        }
    }
    let link = |at: Option<u32>| links.get(at? as usize).copied();
    let rivals = |second: &'h Holder<'r>| {
        let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
        if firsts().any(|(_, first)| first.home != second.home) {
            second.reader.read(context, second.image, &mut |key| {
                let same = std::iter::successors(link(lasts.get(&key.name).copied()), |&(.., before)| link(before));
                for (variant, place) in same.map(|(variant, place, _)| (variant, place as usize)) {
                    if variant != key.variant && holders[place].home != second.home {
                        *counts.entry(place).or_default() += 1;
                    }
                }
            });
        }
        let met = counts.into_iter().filter(|&(_, count)| count >= second.reader.least());
        met.map(move |(place, _)| (&holders[place], second))
    };
    holders.par_iter().flat_map_iter(rivals).collect()
}

/// How many names a file exports, and a hash of those and their versions.
fn exports(image: &Image) -> (usize, u64) {
    let Ok(symbols) = image.file.symbols() else { return (0, 0) };
    let versions: Vec<&str> = image.file.versions.defined.iter().map(|version| version.name.as_str()).collect();
    (symbols.exports().count(), FxBuildHasher.hash_one((symbols.export_digest(), versions)))
}
