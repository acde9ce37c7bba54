//! One file a format. Nothing here touches the file system.
//!
//! All text may come from scanned files, so each format escapes all of it.

mod advice;
mod changes;
mod concise;
pub mod cuda;
mod github;
pub mod graph;
pub mod html;
mod json;
mod markdown;
pub mod needs;
pub mod plan;
pub mod rules;
mod sarif;
pub mod text;
pub mod trace;
pub mod why;

use std::path::PathBuf;

pub use changes::{Difference, Resolved};

use crate::files::Gap;
use crate::inquiry::facts::Facts;
use crate::inquiry::log::Score;
use crate::scenario::Assumption;
use crate::target::Replacement;
use crate::text::count;
use crate::verdict::Finding;
use crate::verdict::Severity;

/// The version of every JSON document.
const SCHEMA: u32 = 1;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Each finding with its chain, reproducer and fixes.
    #[default]
    Full,
    /// One line a finding.
    Concise,
    /// JSON, for programs.
    Json,
    /// SARIF 2.1.0, for code scanning.
    Sarif,
    /// Annotations for GitHub Actions.
    Github,
    /// Markdown with the facts of the machine, for a bug report.
    Markdown,
}

#[derive(Default)]
pub struct Report {
    pub targets: Vec<Checked>,
    pub ignored: usize,
    /// A file of the project on which annotations can be placed, since built files are not in it.
    pub anchor: Option<Anchor>,
    /// The working folder, from the root of its repository.
    pub folder: PathBuf,
    /// What was not inspected of a project. It is shown even when it passes.
    pub doubts: Vec<Gap>,
    /// Whether something that was asked for could not be checked.
    pub is_incomplete: bool,
    /// With `--log`, a sentence on whether the findings explain it.
    pub log: Option<String>,
    /// With a log alone, the command to run on the machine that crashed.
    pub next_command: Option<String>,
    /// The user's home folder, which a report that is made to be shared does not show.
    pub home: Option<String>,
    /// Only with `--since`.
    pub change: Option<Difference>,
}

#[derive(Default)]
pub struct Checked {
    /// The target as it was given.
    pub given: String,
    /// What it turned out to be.
    pub description: String,
    /// Its prefix, if it is an environment that was found in the target.
    pub found_at: Option<PathBuf>,
    /// Where the settings of its process came from, in words and in order.
    pub launch: Vec<String>,
    /// The system of `--on`, as it was given.
    pub system: Option<String>,
    /// The libraries that it must have, if it is only named.
    pub needed: Vec<String>,
    pub replacements: Vec<Replacement>,
    /// Whether it is an environment of this machine, which `abilint fix` can change.
    pub is_changeable: bool,
    pub findings: Vec<Finding>,
    /// How well each of the first findings explains the crash log. The others do not.
    pub explaining: Vec<Score>,
    /// Whether it is the crash log itself.
    pub is_log: bool,
    /// Only for the formats that show them.
    pub facts: Option<Facts>,
    pub objects: usize,
    pub scenarios: usize,
    pub unchecked: Vec<Gap>,
    pub assumptions: Vec<Assumption>,
}

impl Checked {
    fn title(&self) -> String {
        format!("{} ({})", self.given, self.description)
    }
}

pub struct Anchor {
    /// Relative to the working folder.
    pub path: PathBuf,
    pub text: String,
}

impl Anchor {
    /// The first line that mentions one of a finding's packages, or else the first line.
    fn line(&self, finding: &Finding) -> usize {
        let is_mention = |line: &str| {
            let mut words = line.split(|character: char| !character.is_alphanumeric() && !"-_.".contains(character));
            words.any(|word| finding.packages.contains(&crate::python::metadata::normalized(word)))
        };
        self.text.lines().position(is_mention).unwrap_or(0) + 1
    }
}

#[derive(Clone, Copy)]
pub struct Style {
    pub is_verbose: bool,
    pub has_color: bool,
}

impl Report {
    pub fn render(&self, format: Format, style: Style) -> String {
        match format {
            Format::Full => text::render(self, style),
            Format::Concise => concise::render(self, style),
            Format::Json => json::render(self),
            Format::Sarif => sarif::render(self, style),
            Format::Github => github::render(self, style),
            Format::Markdown => markdown::render(self, style),
        }
    }

    pub fn findings(&self) -> impl Iterator<Item = (&Checked, &Finding)> {
        self.targets.iter().flat_map(|target| target.findings.iter().map(move |finding| (target, finding)))
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings().filter(|(_, finding)| finding.severity == severity).count()
    }

    pub fn unchecked(&self) -> impl Iterator<Item = &Gap> {
        let of_targets = self.targets.iter().flat_map(|target| &target.unchecked);
        crate::text::distinct(self.doubts.iter().chain(of_targets)).into_iter()
    }

    /// Writes `~` for the home folder, where a path starts with it.
    fn without_home(&self, text: &str) -> String {
        let Some(home) =
            self.home.as_deref().map(|home| home.trim_end_matches('/')).filter(|home| home.starts_with('/'))
        else {
            return text.to_owned();
        };
        let is_in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
        let mut shortened = String::new();
        let mut done = 0;
        for (at, _) in text.match_indices(home) {
            if !text[..at].ends_with(is_in_name) && !text[at + home.len()..].starts_with(is_in_name) {
                shortened += &text[done..at];
                shortened.push('~');
                done = at + home.len();
            }
        }
        shortened + &text[done..]
    }

    fn assumptions(&self) -> impl Iterator<Item = &Assumption> {
        self.targets.iter().flat_map(|target| &target.assumptions)
    }

    fn objects(&self) -> usize {
        self.targets.iter().map(|target| target.objects).sum()
    }

    /// The findings with whether each explains the log. Those that do come first, whichever target they belong to.
    fn ranked(&self) -> impl Iterator<Item = (&Checked, &Finding, bool)> {
        let mut ranked = Vec::new();
        for target in &self.targets {
            let findings = target.findings.iter().enumerate();
            ranked.extend(findings.map(|(index, finding)| (target, finding, target.explaining.get(index))));
        }
        ranked.sort_by_key(|(.., score)| std::cmp::Reverse(*score));
        ranked.into_iter().map(|(target, finding, score)| (target, finding, score.is_some()))
    }

    /// Notes are shown when asked for, or when they explain the log.
    fn shown(&self, style: Style) -> impl Iterator<Item = (&Checked, &Finding)> {
        let shown = self
            .ranked()
            .filter(move |(_, finding, explains)| style.is_verbose || finding.severity > Severity::Note || *explains);
        shown.map(|(target, finding, _)| (target, finding))
    }

    /// The lines that end a report for people: what could not be inspected or was assumed, and one line of summary.
    fn closing(&self, style: Style) -> String {
        let unchecked = self.unchecked().map(|gap| format!("unchecked: {}: {}", gap.path.display(), gap.reason));
        let assumed = self.assumptions().map(|one| format!("assumed: {}: {}", one.path.display(), one.reason));
        let mut listed = if style.is_verbose {
            unchecked.chain(assumed).collect()
        } else {
            unchecked.take(self.doubts.len()).collect::<Vec<_>>()
        };
        listed.extend(self.targets.iter().filter_map(|target| changes::replacements(&target.replacements)));
        for target in self.targets.iter().filter(|target| !target.needed.is_empty()) {
            let names = crate::text::list(&target.needed, 12);
            let system = target.system.as_deref().unwrap_or_default();
            listed.push(format!(
                "{} may need {names} on {system}; `abilint needs` says which are required.",
                target.given
            ));
        }
        listed.extend(self.change.iter().flat_map(Difference::lines));
        // The user did not name these, so each is named here, even if it passed.
        if self.targets.len() > 1
            && self.targets.iter().any(|target| target.found_at.is_some() || target.system.is_some())
        {
            listed.extend(self.targets.iter().map(|target| {
                let part = if target.unchecked.is_empty() { "" } else { " in the checked part" };
                format!("{}: {}{part}", target.title(), self.tally(&target.findings))
            }));
        }
        listed
            .into_iter()
            .chain(self.log.clone())
            .chain([self.summary(style)])
            .chain(self.next_command.iter().flat_map(|command| {
                ["To find the cause, run this on the machine that crashed:".to_owned(), format!("  {command}")]
            }))
            .map(|line| crate::text::printable(&line) + "\n")
            .collect()
    }

    fn summary(&self, style: Style) -> String {
        let counts = |pairs: &[(usize, &str)]| {
            pairs
                .iter()
                .filter(|(number, _)| *number > 0)
                .map(|(number, noun)| count(*number, noun))
                .collect::<Vec<_>>()
        };
        let (logs, targets): (Vec<&Checked>, Vec<&Checked>) = self.targets.iter().partition(|target| target.is_log);
        let mut place = match &targets[..] {
            [only] => only.title(),
            many => count(many.len(), "target"),
        };
        match logs.first() {
            Some(log) if targets.is_empty() && log.findings.is_empty() => {
                return format!("No finding in {}; no environment was checked.", log.title());
            }
            Some(log) if targets.is_empty() => {
                return format!("{} in {}; no environment was checked.", self.tally(&log.findings), log.title());
            }
            Some(log) => place += &format!(" and {}", log.title()),
            None => {}
        }
        let scenarios = count(self.targets.iter().map(|target| target.scenarios).sum(), "scenario");
        let verdict = self.tally(self.findings().map(|(_, finding)| finding));
        let mut rest = counts(&[(self.count(Severity::Note), "note"), (self.assumptions().count(), "assumption")]);
        rest.extend(
            Some(self.unchecked().count()).filter(|&number| number > 0).map(|number| format!("{number} unchecked")),
        );
        let hint = if style.is_verbose || rest.is_empty() { "" } else { " (-v lists them)" };
        let rest = if rest.is_empty() { String::new() } else { format!("; {}{hint}", rest.join(", ")) };
        let change = self.change.as_ref().map(Difference::clause).unwrap_or_default();
        let ignored = if self.ignored == 0 { String::new() } else { format!("; {} ignored", self.ignored) };
        let part = if self.unchecked().next().is_some() { "the checked part of " } else { "" };
        let sources = crate::text::distinct(self.targets.iter().flat_map(|target| &target.launch));
        let settings = match &sources[..] {
            [] if self.targets.is_empty() => String::new(),
            [] => ", with no variables set".to_owned(),
            sources => format!(", with settings from {}", crate::text::list(sources, 4)),
        };
        format!(
            "{verdict} in {part}{place}: {} in {scenarios}{settings}{change}{rest}{ignored}.",
            count(self.objects(), "ELF object")
        )
    }

    /// Such as "2 errors, 1 warning".
    fn tally<'a>(&self, findings: impl IntoIterator<Item = &'a Finding>) -> String {
        let new = if self.change.is_some() { "new " } else { "" };
        let severities: Vec<Severity> = findings.into_iter().map(|finding| finding.severity).collect();
        let counted = |severity: Severity| match severities.iter().filter(|&&other| other == severity).count() {
            0 => None,
            number => Some(count(number, &format!("{new}{}", severity.name()))),
        };
        let found: Vec<String> = [Severity::Error, Severity::Warning].into_iter().filter_map(counted).collect();
        if found.is_empty() { format!("No {new}conflicts") } else { found.join(", ") }
    }
}

/// A finding's story below its message, as plain lines.
fn story(finding: &Finding) -> Vec<String> {
    let width = finding.chains.iter().map(|chain| chain.lead.to_string().chars().count()).max().unwrap_or(0);
    let chains = finding.chains.iter().map(|chain| {
        let links: String = chain.links.iter().map(|link| format!(" → {link}")).collect();
        format!("{}{links} ({})", crate::text::padded(&chain.lead.to_string(), width), chain.remark)
    });
    chains.chain(finding.fault.details.iter().cloned()).collect()
}

/// The story and the advice, for formats that take one block of text.
fn body(finding: &Finding) -> String {
    let advice = advice::entries(finding, false)
        .into_iter()
        .map(|entry| format!("{}: {}", entry.heading, entry.lines.join(" ")));
    let lines = [finding.fault.message.clone()].into_iter().chain(story(finding)).chain(advice);
    lines.map(|line| crate::text::printable(&line)).collect::<Vec<_>>().join("\n")
}

/// A JSON document with its schema number.
fn document(content: &impl serde::Serialize) -> String {
    #[derive(serde::Serialize)]
    struct Document<'a, T> {
        schema: u32,
        #[serde(flatten)]
        content: &'a T,
    }
    to_json(&Document { schema: SCHEMA, content })
}

/// JSON that is also safe to print: the control characters that JSON allows raw are escaped too, and so is
/// what a CI runner would act on.
pub fn to_json(value: &impl serde::Serialize) -> String {
    let text = serde_json::to_string_pretty(value).unwrap_or_default();
    let mut safe = String::with_capacity(text.len() + 1);
    for character in text.chars() {
        match character {
            '\u{7f}'.. if crate::text::is_unprintable(character) => safe += &format!("\\u{:04x}", u32::from(character)),
            _ => safe.push(character),
        }
    }
    safe.replace(crate::text::WORKFLOW_COMMAND, r"##\u005b") + "\n"
}
