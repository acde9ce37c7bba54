//! The `check` command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::args::{Check, FailOn};
use super::config::Config;
use super::project::{self, Wanted};
use super::since::Earlier;
use super::{Outcome, Stop, baseline, inputs, limits, output, repository, target_options};
use crate::analysis::{self, Inputs};
use crate::checks::Harm;
use crate::inquiry::facts::Facts;
use crate::inquiry::log::{Clues, Log};
use crate::machine::Machine;
use crate::report::{Checked, Format, Report, Style};
use crate::target::{self, Root, Target};
use crate::verdict::{Filter, Finding, Ignore, Severity};
use crate::{fixes, text, timing};

pub fn run(mut check: Check) -> Result<Outcome, Stop> {
    let config = Config::load(&check.scenario)?;
    // Without a target, the interpreter is the target. One that is configured may be meant for other targets.
    let names_python = check.scenario.python.is_some() && !check.targets.is_empty();
    config.fill_check(&mut check)?;
    let mut is_reported = false;
    let outcome = report_on(&mut check, &config, names_python, &mut is_reported);
    // A file of no bytes is no SARIF, and fails its upload with no word of the cause.
    if !is_reported && check.format == Some(Format::Sarif) {
        let report = Report { is_incomplete: true, ..Report::default() };
        output::print(&report.render(Format::Sarif, Style { is_verbose: false, has_color: false }))?;
    }
    outcome
}

fn report_on(check: &mut Check, config: &Config, names_python: bool, is_reported: &mut bool) -> Result<Outcome, Stop> {
    let accepted = if check.policy.write_baseline.is_none() { check.policy.baseline.as_deref() } else { None };
    let mut filter = filter(config, &check.policy.ignore, accepted)?;
    let piped = check
        .targets
        .iter()
        .chain(&check.log)
        .chain(&check.since)
        .chain(&check.scenario.system.root)
        .chain(&check.scenario.on);
    if piped.filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(Stop::Plain("standard input can be read only once, and - is given twice".to_owned()));
    }
    let log = check.log.as_deref().map(super::log::read).transpose()?;
    let scenario = &check.scenario;
    let names_target = !check.targets.is_empty()
        || check.project
        || scenario.python.is_some()
        || scenario.pid.is_some()
        || scenario.system.root.is_some();
    let leading_log = log.as_ref().filter(|_| !names_target);
    check.targets.extend(leading_log.and_then(super::log::environment));
    let uses_own_targets = check.targets.is_empty();

    let mut report = Report {
        anchor: repository::anchor(config),
        folder: repository::working_folder(),
        home: Machine::native().variable("HOME").map(|home| home.to_string_lossy().into_owned()),
        ..Report::default()
    };
    let project = check.project.then(|| project::folder(config));
    if let Some(folder) = &project {
        check.scenario.python = check.scenario.python.take().or_else(|| target::project_environment(folder));
    }
    let (check, options) = (&*check, target::Options { project, ..target_options(&check.scenario) });
    let root = Root::open(&options)?;
    let named = match leading_log {
        // The environment that happens to be at hand says nothing of a crash in another.
        Some(log) if !log.environments.is_empty() => check.targets.clone(),
        Some(_) => targets(&root, check, config).unwrap_or_default(),
        None if check.project => config.targets(&root).unwrap_or_default(),
        None => targets(&root, check, config)?,
    };
    let copied: Vec<PathBuf> = named.iter().chain(&check.since).cloned().collect();
    let mut judging = Judging {
        check,
        options: &options,
        log: log.as_ref(),
        clues: Clues::default(),
        filter: &mut filter,
        report: &mut report,
        is_complete: true,
        has_unused_python: names_python,
        remains: None,
    };
    let mut doubts = Vec::new();
    let systems = check.scenario.on.iter().map(|system| Root::on(system, &copied, &options));
    for root in systems.chain(check.scenario.on.is_empty().then_some(Ok(root))) {
        let Ok(root) = root.map_err(Stop::from).inspect_err(Stop::print) else {
            judging.is_complete = false;
            continue;
        };
        let wanted;
        (wanted, doubts) = match check.project {
            true => project::targets(&root, config, &options, check.allow_unbuilt)?,
            false => (named.iter().cloned().map(Wanted::Named).collect(), Vec::new()),
        };
        judging.judge_all(&root, wanted)?;
    }
    let Judging { mut is_complete, has_unused_python, clues, remains, .. } = judging;
    // Freeing the syntax trees takes a while, and the report need not wait for that.
    rayon::spawn(move || drop(remains));
    if let Some((log, path)) = log.as_ref().zip(check.log.as_ref()) {
        let own = log.own_findings(&clues);
        // With nothing to check, a crash of which the log does not tell the cause is no pass.
        is_complete &= !report.targets.is_empty() || !log.shows_native_failure() || !own.is_empty();
        super::log::conclude(log, path, &clues, own, &mut filter, &mut report);
    }
    if !is_complete && report.targets.is_empty() {
        return Ok(Outcome::Incomplete);
    }
    report.ignored = filter.held_back;
    if let Some(path) = check.policy.write_baseline.as_ref()
        && is_complete
    {
        baseline::accept(path, &mut report)?;
    }
    if check.project {
        drop_repeats(&mut report);
        report.doubts = doubts;
    }
    report.is_incomplete = !is_complete;
    *is_reported = true;
    let style = Style { is_verbose: check.verbose, has_color: output::has_color(&std::io::stdout()) };
    output::print(&timing::phase("report", || report.render(check.format.unwrap_or_default(), style)))?;
    // An ignore may well be meant for another target than the one that was named.
    if is_complete && !report.targets.is_empty() && (uses_own_targets || !config.has_targets()) {
        filter.unused().for_each(|place| output::remark(&format!("warning: {place}: this ignore matches no finding")));
    }
    if has_unused_python {
        output::remark("warning: --python was used by no target: each has its own interpreter, or embeds none");
    }
    if check.timings {
        timing::take()
            .iter()
            .for_each(|(name, time)| output::remark(&format!("{:8.1} ms  {name}", time.as_secs_f64() * 1e3)));
    }
    Ok(if is_complete { outcome(check, &report) } else { Outcome::Incomplete })
}

/// Adds the targets of each system to one report.
struct Judging<'a> {
    check: &'a Check,
    options: &'a target::Options,
    log: Option<&'a Log>,
    clues: Clues,
    filter: &'a mut Filter,
    report: &'a mut Report,
    is_complete: bool,
    has_unused_python: bool,
    remains: Remains,
}

/// What the last target has left in memory. It is freed before the next is read, so memory does not grow with their number.
type Remains = Option<Box<dyn Send>>;

impl Judging<'_> {
    fn judge_all(&mut self, root: &Root, wanted: Vec<Wanted>) -> Result<(), Stop> {
        let judge_earlier = |given| timing::phase("the earlier state", || Earlier::judge(given, root, self.check));
        let earlier = self.check.since.as_deref().map(judge_earlier).transpose()?;
        if earlier.is_some() {
            self.report.change.get_or_insert_default();
        }
        for wanted in wanted {
            let (given, opened) = wanted.open(root, self.options);
            match opened {
                Ok(opened) => self.judge(&given, opened, earlier.as_ref()),
                Err(error) => {
                    Stop::from(error).print();
                    self.is_complete = false;
                    self.has_unused_python = false;
                }
            }
        }
        Ok(())
    }

    /// Judges all that one path holds.
    fn judge(&mut self, given: &Path, opened: Vec<Target>, earlier: Option<&Earlier>) {
        self.has_unused_python &= !opened.is_empty() && !opened.iter().any(|target| target.uses_named_python);
        let counterparts = earlier.map(|earlier| earlier.counterparts(&opened)).unwrap_or_default();
        if let Some((earlier, change)) = earlier.zip(self.report.change.as_mut())
            && opened.iter().any(|target| target.found_at.is_some())
        {
            change.resolved.extend(earlier.gone(&counterparts));
        }
        for (index, mut target) in opened.into_iter().enumerate() {
            self.is_complete &= target.refused.drain(..).map(Stop::from).inspect(Stop::print).count() == 0;
            let hold_back = |all: &[Finding], findings: &mut Vec<Finding>| {
                // What an image's own settings cause is told with its first environment.
                findings.retain(|finding| {
                    index == 0 || finding.fault.harm != Harm::Overridable || finding.fault.load.is_some()
                });
                self.filter.apply(findings);
                if let Some((earlier, change)) = earlier.zip(self.report.change.as_mut()) {
                    change.add(earlier.subtract(counterparts[index], all, findings));
                }
            };
            let checked =
                check_one(given, &target, self.check, hold_back, self.log, &mut self.clues, &mut self.remains);
            self.is_complete &=
                checked.map(|checked| self.report.targets.push(checked)).inspect_err(Stop::print).is_ok();
        }
    }
}

/// A project often holds one extension several times: installed, in place and in a wheel. In place it has no
/// distribution, and then the same fault has a cause of another name.
fn drop_repeats(report: &mut Report) {
    let names =
        |finding: &Finding| Vec::from_iter(finding.fault.objects.iter().map(|path| text::file_name(path).into_owned()));
    let is_repeat = |new: &Finding, old: &Finding| {
        let is_same =
            new.fault.causes == old.fault.causes || (!new.fault.objects.is_empty() && names(new) == names(old));
        let has_same_files = new.files.iter().all(|file| old.files.contains(file));
        new.fault.rule == old.fault.rule && new.severity == old.severity && is_same && has_same_files
    };
    let mut seen_on: BTreeMap<Option<String>, Vec<Finding>> = BTreeMap::new();
    for target in &mut report.targets {
        let seen = seen_on.entry(target.system.clone()).or_default();
        target.findings.retain(|new| !seen.iter().any(|old| is_repeat(new, old)));
        seen.extend_from_slice(&target.findings);
    }
}

fn targets(root: &Root, check: &Check, config: &Config) -> Result<Vec<PathBuf>, Stop> {
    Ok(match config.targets(root).filter(|_| check.scenario.pid.is_none()) {
        _ if !check.targets.is_empty() => check.targets.clone(),
        Some(targets) if targets.is_empty() => {
            return Err(Stop::Plain("no file matches the configured targets".to_owned()));
        }
        Some(targets) => targets,
        None => vec![target::default(root, &target_options(&check.scenario))?],
    })
}

fn check_one(
    given: &Path,
    target: &Target,
    check: &Check,
    hold_back: impl FnOnce(&[Finding], &mut Vec<Finding>),
    log: Option<&Log>,
    clues: &mut Clues,
    remains: &mut Remains,
) -> Result<Checked, Stop> {
    *remains = None;
    let environment = timing::phase("reading files", || target.read());
    let logged = log.and_then(|log| log.scenario(&environment));
    let inputs = Inputs { limits: limits(check), logged, ..inputs(&environment, &check.scenario)? };
    let (verdict, basis) = analysis::judge(&environment, &inputs);
    let objects = target.store.count();
    if let Some(log) = log {
        clues.gather(log, &environment, &verdict.findings);
    }
    let mut findings = verdict.findings.clone();
    hold_back(&verdict.findings, &mut findings);
    let explaining = log.map(|log| log.put_first(&mut findings)).unwrap_or_default();
    timing::phase("trying fixes", || fixes::attach(&environment, &inputs, &verdict.findings, &basis, &mut findings));
    let shows_facts = matches!(check.format, Some(Format::Json | Format::Markdown));
    let facts = shows_facts.then(|| Facts::of(&environment, &inputs, &findings));
    *remains = Some(Box::new((environment, inputs, basis)));
    let mut description = target.description.clone();
    let mut found_at = target.found_at.clone();
    // The user of a hook has not named the environment.
    if let Some(python) = target.layout.interpreter.as_ref()
        && check.project
        && found_at.is_none()
    {
        description += &format!(" in {}", project::shown(&python.prefix).display());
        found_at = Some(python.prefix.clone());
    }
    let system = &check.scenario.system;
    let mut launch = target.launch.sources.clone();
    launch.extend((system.library_path.is_some() || !system.preload.is_empty()).then(|| "the options".to_owned()));
    Ok(Checked {
        launch,
        system: target.destination.as_ref().map(|system| system.name.clone()),
        needed: verdict.needed,
        given: given.to_string_lossy().into_owned(),
        description,
        found_at,
        replacements: target.replacements.clone(),
        is_changeable: target.is_changeable(),
        findings,
        explaining,
        is_log: false,
        facts,
        objects,
        scenarios: verdict.scenarios,
        unchecked: verdict.gaps,
        assumptions: [target.assumptions.clone(), verdict.assumptions].concat(),
    })
}

fn outcome(check: &Check, report: &Report) -> Outcome {
    let least = match check.policy.fail_on.unwrap_or(if check.project { FailOn::Warning } else { FailOn::Error }) {
        FailOn::Error => Some(Severity::Error),
        FailOn::Warning => Some(Severity::Warning),
        FailOn::Never => None,
    };
    let has_finding = least.is_some_and(|least| report.findings().any(|(_, finding)| finding.severity >= least));
    if has_finding || (check.policy.fail_on_unchecked && report.unchecked().next().is_some()) {
        Outcome::Failed
    } else {
        Outcome::Passed
    }
}

/// What holds back the findings that the user has accepted.
pub(super) fn filter(config: &Config, rules: &[&str], accepted: Option<&Path>) -> Result<Filter, Stop> {
    let flagged = rules.iter().map(|rule| Ignore { rule: Some((*rule).to_owned()), ..Ignore::default() });
    Ok(Filter::new(config.ignores()?.into_iter().chain(flagged).collect(), accepted.map(baseline::read).transpose()?))
}
