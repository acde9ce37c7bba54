//! The `fix` command: plans, asks, applies, and checks again.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::args::{Check, FailOn, Fix, Policy};
use super::config::Config;
use super::{Outcome, Stop, check, inputs, inputs_with, output, target_options};
use crate::python::Environment;
use crate::repair::{self, Proposal, Simulation};
use crate::report::{self, Format};
use crate::target::{self, Root, Target};
use crate::verdict::Severity;
use crate::{analysis, fixes};

pub fn run(arguments: Fix) -> Result<Outcome, Stop> {
    let config = Config::load(&arguments.scenario)?;
    let policy = Policy {
        fail_on: arguments.fail_on,
        ignore: arguments.ignore,
        baseline: arguments.baseline,
        ..Policy::default()
    };
    let mut check = Check { scenario: arguments.scenario, policy, format: Some(Format::Full), ..Check::default() };
    config.fill_check(&mut check)?;
    let scenario = &check.scenario;
    if scenario.system.root.is_some() || scenario.pid.is_some() || !scenario.on.is_empty() || !scenario.with.is_empty()
    {
        return Err(Stop::Plain(
            "abilint fix changes an environment of this machine as it is, so it takes no root, on, with or pid, as an \
             option or from the configuration"
                .to_owned(),
        ));
    }
    let root = Root::open(&target_options(scenario))?;
    let given = the_target(arguments.target, &root, &check, &config)?;
    let budget = arguments.max_download.saturating_mul(1_000_000);
    let Some(plan) = make_plan(&root, &given, &check, &config, budget)? else {
        return output::print("There is nothing to fix.\n").map(|()| Outcome::Passed);
    };
    output::print(&report::plan::text(&plan))?;
    if plan.is_empty() || arguments.dry_run || !(arguments.yes || is_confirmed()) {
        return Ok(if check.policy.fail_on == Some(FailOn::Never) { Outcome::Passed } else { Outcome::Failed });
    }
    let outcome = match plan.apply() {
        Ok(()) => check_again(&root, given, check, &plan),
        Err(error) => Err(Stop::Plain(error.to_string())),
    };
    output::print(&report::plan::undo(&plan))?;
    outcome
}

fn the_target(given: Option<PathBuf>, root: &Root, check: &Check, config: &Config) -> Result<PathBuf, Stop> {
    match (given, config.targets(root).as_deref()) {
        (Some(given), _) => Ok(given),
        (None, Some([only])) => Ok(only.clone()),
        (None, Some(_)) => Err(Stop::Plain("name the one of the configured targets that is to be changed".to_owned())),
        (None, None) => Ok(target::default(root, &target_options(&check.scenario))?),
    }
}

/// `None` if the target has no finding to fix.
fn make_plan(root: &Root, given: &Path, check: &Check, config: &Config, budget: u64) -> Result<Option<Proposal>, Stop> {
    let options = target::Options { progress: None, ..target_options(&check.scenario) };
    let mut target = Target::open(root, given, &options)?;
    target.refused.pop().map_or(Ok(()), Err)?;
    let Some(python) = target.layout.interpreter.as_ref().filter(|_| target.is_changeable()) else {
        return Err(Stop::about(given, "only a Python environment of this machine can be fixed, and this is not one"));
    };
    let environment = target.read();
    let own_inputs = inputs(&environment, &check.scenario)?;
    let (verdict, basis) = analysis::judge(&environment, &own_inputs);
    let mut findings = verdict.findings.clone();
    check::filter(config, &check.policy.ignore, check.policy.baseline.as_deref())?.apply(&mut findings);
    let least = if check.policy.fail_on == Some(FailOn::Warning) { Severity::Warning } else { Severity::Error };
    findings.retain(|finding| finding.severity >= least);
    if findings.is_empty() {
        return Ok(None);
    }
    fixes::attach(&environment, &own_inputs, &verdict.findings, &basis, &mut findings);
    let inputs_of = |changed: &Environment| {
        let declared = target::declared(changed, &options).map_err(|error| error.to_string())?;
        Ok(inputs_with(changed, &check.scenario, declared))
    };
    let simulation =
        Simulation { root, given, options: &options, environment: &environment, python, inputs: &inputs_of };
    let plan = repair::plan(&simulation, &target.launch, findings, budget, output::remark);
    plan.map(Some).map_err(|error| Stop::Plain(format!("{error}; nothing was changed")))
}

fn is_confirmed() -> bool {
    if !std::io::stdin().is_terminal() {
        output::remark("Nothing was changed. With no terminal to ask on, only --yes applies the plan.");
        return false;
    }
    let is_yes = matches!(output::ask("Apply it? [y/N] ").trim().to_lowercase().as_str(), "y" | "yes");
    if !is_yes {
        output::remark("Nothing was changed.");
    }
    is_yes
}

fn check_again(root: &Root, given: PathBuf, mut check: Check, plan: &Proposal) -> Result<Outcome, Stop> {
    // A conda environment that is active here gets a new variable only when it is activated again.
    let is_active = root.machine.variable("CONDA_PREFIX").is_some() && plan.kernelspec().is_none();
    for setting in plan.settings.iter().filter(|_| is_active) {
        output::remark(&format!(
            "Activate the environment again for {} to be set. It is checked as if it were.",
            setting.name
        ));
        match setting.name {
            "LD_PRELOAD" => {
                check.scenario.system.preload = std::env::split_paths(&setting.value).map(Into::into).collect()
            }
            _ => check.scenario.system.library_path = Some(setting.value.clone()),
        }
    }
    check.targets = vec![given];
    output::print("\n")?;
    check::run(check)
}
