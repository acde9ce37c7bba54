//! One cause is one finding.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::{Finding, Reach, Severity};
use crate::checks::{Cause, Cure, RULES};
use crate::text;

/// Merges findings that share a cause into the one that tells it best, and sorts the result.
pub(super) fn by_cause(mut findings: Vec<Finding>) -> Vec<Finding> {
    let priority = |finding: &Finding| RULES.iter().position(|rule| *rule == finding.fault.rule);
    // The sort is stable, and its input does not depend on timing.
    findings.sort_by_key(|finding| {
        (
            Reverse(finding.severity),
            finding.chains.is_empty(),
            priority(finding),
            Reverse((finding.evidence.reach, finding.excerpt.is_some())),
        )
    });
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    let mut group_of: FxHashMap<Cause, usize> = FxHashMap::default();
    let mut variants: FxHashMap<(String, String), usize> = FxHashMap::default();
    let mut clashes: FxHashMap<String, usize> = FxHashMap::default();
    let mut submodules: FxHashMap<Vec<String>, usize> = FxHashMap::default();
    let mut captors: FxHashMap<PathBuf, usize> = FxHashMap::default();
    for finding in findings {
        // A package with a module for each back end lacks a library for most, and that is one thing to say about it.
        let of_submodule = (finding.evidence.reach == Reach::Submodule).then(|| finding.victims.clone());
        let back_end = of_submodule.as_ref().and_then(|package| submodules.get(package));
        let causes = &finding.fault.causes;
        // A lesser finding with a cause of its own stays apart, so that the cause is not blamed for an error.
        let is_covered = causes
            .iter()
            .all(|cause| group_of.get(cause).is_some_and(|&index| groups[index][0].severity > finding.severity));
        let sibling = finding.fault.variant_of.as_ref().and_then(|key| variants.get(key));
        let clash = finding.fault.contested.as_ref().and_then(|contested| clashes.get(contested));
        let capture = finding.fault.captor.as_ref().and_then(|captor| captors.get(captor));
        let akin = [sibling, clash, back_end, capture].map(Option::<&usize>::copied).into_iter().flatten();
        let mut homes = causes.iter().filter_map(|cause| group_of.get(cause).copied()).chain(akin);
        let index =
            homes.find(|&index| is_covered || groups[index][0].severity == finding.severity).unwrap_or(groups.len());
        for cause in causes {
            group_of.entry(cause.clone()).or_insert(index);
        }
        variants.extend(finding.fault.variant_of.clone().map(|key| (key, index)));
        clashes.extend(finding.fault.contested.clone().map(|contested| (contested, index)));
        captors.extend(finding.fault.captor.clone().map(|captor| (captor, index)));
        submodules.extend(of_submodule.map(|package| (package, index)));
        match groups.get_mut(index) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let mut merged: Vec<Finding> = groups.into_iter().filter_map(combine).collect();
    merged.sort_by_cached_key(|finding| (Reverse(finding.severity), priority(finding), finding.fault.message.clone()));
    merged
}

fn combine(group: Vec<Finding>) -> Option<Finding> {
    let mut group = group.into_iter();
    let mut lead = group.next()?;
    let mut others = Vec::new();
    let mut has_variants = false;
    for other in group {
        if other.severity == Severity::Note && lead.severity > Severity::Note {
            // The other files of a broken package fail too, whatever loads them. Those of another are its own affair.
            if other.victims.iter().all(|victim| lead.victims.contains(victim)) {
                lead.fault.objects.extend(other.subject.clone());
                others.extend(other.subject.filter(|subject| Some(subject) != lead.subject.as_ref()));
            }
            continue;
        }
        let is_variant = other.fault.variant_of == lead.fault.variant_of
            && other.fault.variant_of.is_some()
            && other.fault.causes[0] != lead.fault.causes[0];
        has_variants |= is_variant;
        if other.evidence.reach == Reach::Submodule && !is_variant && !other.shares_cause(&lead) {
            let module = other.order.last().map_or("another module", String::as_str);
            lead.fault.details.push(format!("In {module}, {}.", other.fault.message));
        }
        if other.fault.captor.is_some() && !other.shares_cause(&lead) {
            lead.fault.details.push(format!("Also, {}.", other.fault.message));
        }
        let fault = &mut lead.fault;
        let theirs = other.fault;
        fault.also.extend([theirs.rule].into_iter().chain(theirs.also));
        fault.causes.extend(theirs.causes);
        fault.objects.extend(theirs.objects);
        fault.lacking.extend(theirs.lacking);
        fault.first_lacking.extend(theirs.first_lacking);
        fault.loader_errors.extend(theirs.loader_errors);
        let is_peer = theirs.rule == fault.rule && !is_variant;
        fault.cures.extend(theirs.cures.into_iter().filter(|cure| match cure {
            // One command can serve the lesser victims too.
            Cure::Delete(_) => true,
            Cure::Upgrade(_) => is_peer,
            Cure::Advice(_) | Cure::Rebuild(..) => false,
            _ => is_peer && other.severity == lead.severity,
        }));
        lead.packages.extend(other.packages);
        lead.victims.extend(other.victims);
        lead.files.extend(other.files);
        lead.members.extend(other.members);
        others.extend(other.subject.filter(|subject| Some(subject) != lead.subject.as_ref()));
    }
    let fault = &mut lead.fault;
    fault.also = text::distinct(fault.also.iter().copied().filter(|rule| *rule != fault.rule));
    fault.causes = text::distinct(fault.causes.drain(..));
    fault.objects = text::distinct(fault.objects.drain(..));
    fault.cures = text::distinct(fault.cures.drain(..));
    fault.changes = text::distinct(fault.changes.drain(..));
    fault.loader_errors = text::distinct(fault.loader_errors.drain(..));
    lead.packages = text::distinct(lead.packages.drain(..));
    let others: Vec<String> = text::distinct(others).iter().map(|path| untagged(path)).collect();
    if !others.is_empty() {
        fault.details.push(format!(
            "The same cause affects {}: {}.",
            text::count(others.len(), "more file"),
            text::list(&others, 4)
        ));
    }
    let victims = text::distinct(&lead.victims);
    if victims.len() > 2 && lead.evidence.has_python {
        fault.details.push(format!("It breaks {} packages: {}.", victims.len(), text::list(&victims, 40)));
    } else if fault.contested.is_some() && lead.packages.len() > 2 {
        let count = lead.packages.len();
        let names = text::list(&lead.packages, 40);
        fault.details.push(format!("It concerns {count} packages: {names}."));
    }
    if let Some((_, library)) = fault.variant_of.as_ref()
        && has_variants
    {
        fault
            .details
            .push(format!("They are built for different releases of {library}, and one of those may be enough."));
    }
    Some(lead)
}

/// A file's name without the suffixes that it shares with all of its kind.
fn untagged(path: &Path) -> String {
    let name = text::file_name(path);
    let end = [".cpython-", ".abi3", ".pypy", ".so"].iter().filter_map(|suffix| name.find(suffix)).min();
    name[..end.unwrap_or(name.len())].to_owned()
}
