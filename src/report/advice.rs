//! What the reader would see and can do, for the formats that people read.

use super::Report;
use crate::verdict::{Command, Effect, Finding, Fix, FixKind, Severity};

#[derive(serde::Serialize)]
pub(super) struct Paragraph {
    pub heading: String,
    /// A command has a line of its own, so that it can be copied.
    pub lines: Vec<String>,
    /// Whether its text starts in the same column as that of the others.
    #[serde(skip)]
    pub is_aligned: bool,
}

impl Paragraph {
    fn new(heading: &str, lines: impl IntoIterator<Item = String>) -> Self {
        Self { heading: heading.to_owned(), lines: lines.into_iter().collect(), is_aligned: true }
    }
}

pub(super) fn entries(finding: &Finding, shows_long_probe: bool) -> Vec<Paragraph> {
    let symptom = finding.fault.symptom.clone().map(|symptom| Paragraph::new("You would see", [symptom]));
    let reason = Paragraph::new(reason_heading(finding.severity), [finding.reason.to_owned()]);
    let reproducer = match &finding.reproduce_imports {
        Some(imports) if !shows_long_probe => {
            let hint = "(if that runs through, `abilint -v` prints a probe that shows the fault)";
            Some(Paragraph::new("Reproduce", [imports.clone(), hint.to_owned()]))
        }
        _ => finding.reproduce.clone().map(|command| Paragraph::new("Reproduce", [command])),
    };
    let fixes = finding.fixes.iter().enumerate().map(|(index, one)| fix(one, index == 0));
    symptom.into_iter().chain([reason]).chain(reproducer).chain(fixes).collect()
}

fn reason_heading(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "Why an error",
        Severity::Warning => "Why a warning",
        Severity::Note => "Why a note",
    }
}

fn fix(fix: &Fix, is_first: bool) -> Paragraph {
    let lines = match &fix.command {
        Some(command) => vec![format!("{}:", fix.words), command.to_string()],
        None => vec![fix.words.clone()],
    };
    match (&fix.kind, is_first, fix.verified) {
        (FixKind::Maintainers(name), ..) => {
            Paragraph { is_aligned: false, ..Paragraph::new(&format!("For the maintainers of {name}"), lines) }
        }
        (FixKind::LastResort, ..) => Paragraph::new("Last resort", lines),
        (_, true, true) => Paragraph::new("Fix (verified)", lines),
        (_, true, false) => Paragraph::new("Fix", lines),
        (_, false, true) => Paragraph::new("Or (verified)", lines),
        (_, false, false) => Paragraph::new("Or", lines),
    }
}

/// The commands that carry out the first fixes of several errors and warnings at once, each with those findings.
pub(super) fn shared(findings: &[Finding]) -> Vec<(Command, Vec<&Finding>)> {
    let mut groups: Vec<(Command, Vec<&Finding>)> = Vec::new();
    for finding in findings.iter().filter(|finding| finding.severity > Severity::Note) {
        let first = finding.fixes.first().filter(|fix| fix.kind != FixKind::LastResort);
        let Some(command) = first.and_then(|fix| fix.command.as_ref()) else { continue };
        match groups.iter_mut().find_map(|(shared, served)| shared.absorb(command).then_some(served)) {
            Some(served) => served.push(finding),
            None => groups.push((command.clone(), vec![finding])),
        }
    }
    groups.retain(|(_, served)| served.len() > 1);
    groups
}

/// The lines that end a report, if several findings have one cure.
pub(super) fn closing(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for target in &report.targets {
        let place = if report.targets.len() > 1 { format!(" in {}", target.title()) } else { String::new() };
        for (command, served) in shared(&target.findings) {
            lines.extend([format!("One command for {}{place}:", report.tally(served)), format!("  {command}")]);
        }
    }
    let mut changeable = report.targets.iter().filter(|target| target.is_changeable);
    if changeable.any(|target| target.findings.iter().any(needs_another_release)) {
        lines.push(
            "`abilint fix` looks for other releases that work, and tries them before it installs any.".to_owned(),
        );
    }
    lines
}

/// Whether a finding is an error whose fixes can only guess at a release.
fn needs_another_release(finding: &Finding) -> bool {
    let mut calls = finding.fixes.iter().filter_map(|fix| fix.command.as_ref()).flat_map(Command::calls);
    finding.severity == Severity::Error && calls.any(|call| call.effect == Effect::Upgrade)
}
