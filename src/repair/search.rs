//! Chooses what to try for each finding, and keeps the smallest change that works.

use super::downloads::Downloads;
use super::lasting::Setting;
use super::plan::{Proposal, Remedy, tool_for};
use super::releases::{self, Direction, Releases};
use super::simulation::{Assessment, Simulation, imports_of};
use super::transaction::Transaction;
use super::{Error, Setback, conda, requirements};
use crate::checks::Cure;
use crate::fixes::Pip;
use crate::launch::Launch;
use crate::verdict::{Call, Command, Effect, Finding, FixKind, Operand};
use crate::{knowledge, text};

/// How many releases away the candidates of each round are. The near ones are all tried, and the far ones sampled.
const DISTANCES: [usize; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128];
/// A release that is further back than this is too old to be what anyone wants.
const FARTHEST_EARLIER: usize = 32;

/// A change that removes a finding and brings no other as severe.
struct Success {
    transaction: Transaction,
    state: Assessment,
    /// The new warnings and gaps.
    doubts: usize,
}

impl Success {
    /// Of two changes, that with the lower cost is the smaller.
    fn cost(&self) -> (usize, usize) {
        (self.doubts, self.transaction.names().len())
    }
}

struct Search<'a> {
    simulation: &'a Simulation<'a>,
    downloads: Downloads,
    progress: fn(&str),
    /// The change for the findings so far, and what is wrong after it.
    transaction: Transaction,
    state: Assessment,
    tried: usize,
    /// Why the search for the present finding has left something out.
    remarks: Vec<String>,
    is_over_budget: bool,
}

/// Plans a change for these findings, which have their fixes. Nothing in the environment is touched. No download is
/// started past `budget` bytes.
pub fn plan(
    simulation: &Simulation,
    launch: &Launch,
    findings: Vec<Finding>,
    budget: u64,
    progress: fn(&str),
) -> Result<Proposal, Error> {
    let environment = simulation.original();
    let state = simulation.judge(environment, &[]).map_err(|_| Error::Failed("it cannot be judged".to_owned()))?;
    let mut search = Search {
        simulation,
        downloads: Downloads::new(budget)?,
        progress,
        transaction: Transaction::default(),
        state,
        tried: 0,
        remarks: Vec::new(),
        is_over_budget: false,
    };
    let mut remedies = Vec::new();
    for finding in &findings {
        remedies.push(search.remedy(finding)?);
    }
    let mut settings: Vec<Setting> = Vec::new();
    for (finding, remedy) in findings.iter().zip(&mut remedies) {
        if !matches!(remedy, Remedy::Left(_)) {
            continue;
        }
        if !search.state.has(finding) {
            *remedy = Remedy::Cured { doubts: 0 };
        } else if let Some((setting, words)) = Setting::for_finding(environment, launch, finding) {
            // Each workaround was verified by itself, so two that want different values are not joined.
            match settings.iter().find(|earlier| earlier.name == setting.name) {
                Some(earlier) if earlier.value != setting.value => continue,
                Some(_) => {}
                None => settings.push(setting),
            }
            *remedy = Remedy::WorkedAround(words);
        }
    }
    search.downloads.scratch.stop_if_interrupted()?;
    let plan = Proposal::new(environment, &search.transaction, settings)
        .ok_or_else(|| Error::Failed("the environment's installer has no command for the change".to_owned()))?;
    let findings = findings.into_iter().zip(remedies).collect();
    Ok(Proposal { findings, tried: search.tried, downloaded: search.downloads.scratch.size(), ..plan })
}

impl Search<'_> {
    fn remedy(&mut self, finding: &Finding) -> Result<Remedy, Error> {
        if !self.state.has(finding) {
            return Ok(Remedy::Cured { doubts: 0 });
        }
        (self.progress)(&format!("Looking for a fix: {}", finding.fault.message));
        self.is_over_budget = false;
        let tried_before = self.tried;
        let mut success = self.try_printed_fixes(finding)?;
        match why_no_release_helps(finding) {
            _ if success.is_some() => {}
            Some(reason) => self.remarks.push(reason.to_owned()),
            None => success = self.try_other_releases(finding)?,
        }
        let mut remarks = text::distinct(std::mem::take(&mut self.remarks));
        if let Some(Success { transaction, state, doubts }) = success {
            self.transaction = transaction;
            self.state = state;
            return Ok(Remedy::Cured { doubts });
        }
        if self.is_over_budget {
            remarks.push("the search stopped at the limit of --max-download".to_owned());
        }
        match self.tried - tried_before {
            0 if remarks.is_empty() && finding.packages.is_empty() => {
                remarks.push("its files belong to no package that an installer could change".to_owned());
            }
            0 if remarks.is_empty() => {
                remarks.push("no other release has a wheel that fits and that the installed packages allow".to_owned());
            }
            0 => {}
            count => remarks.insert(0, format!("{} did not help", text::count(count, "candidate"))),
        }
        Ok(Remedy::Left(remarks))
    }

    /// Tries the commands of the report. These go to the cause, so the first that works is taken.
    fn try_printed_fixes(&mut self, finding: &Finding) -> Result<Option<Success>, Error> {
        let cures = finding.fixes.iter().filter(|fix| fix.kind == FixKind::Cure);
        for (fix, command) in cures.filter_map(|fix| Some((fix, fix.command.as_ref()?))) {
            let is_exact = |call: &Call| {
                matches!(call.effect, Effect::Install | Effect::Uninstall | Effect::Solve | Effect::Download)
            };
            if !command.calls().iter().all(is_exact) {
                continue;
            }
            let outcome = self.carry_out(command).and_then(|(changed, pip)| self.judge(finding, changed, pip.as_ref()));
            if let Some(success) = self.report(&fix.words, outcome)? {
                return Ok(Some(success));
            }
        }
        Ok(None)
    }

    /// The transaction that a command adds up to, and the installer of its wheels.
    fn carry_out(&mut self, command: &Command) -> Result<(Transaction, Option<Pip>), Setback> {
        let mut transaction = self.transaction.clone();
        let mut installer = None;
        let named: Vec<&Operand> = command.calls().iter().flat_map(|call| &call.operands).collect();
        for call in command.calls().iter().filter(|call| call.effect != Effect::Download) {
            if call.effect == Effect::Solve {
                transaction.conda = Some(conda::solve(&self.downloads, &self.with_earlier_solve(call)?)?);
                continue;
            }
            for Operand { name, specifier, .. } in &call.operands {
                let pip = self.installer_of(name)?;
                if call.effect == Effect::Uninstall {
                    transaction.wheels.remove(name);
                    transaction.removed.insert(name.clone());
                } else {
                    let release = self.release_for(&pip, name, specifier, &named)?;
                    transaction.wheels.insert(name.clone(), self.downloads.fetch(&pip, name, &release)?);
                    transaction.removed.remove(name);
                }
                installer = Some(pip);
            }
        }
        Ok((transaction, installer))
    }

    /// A plan has one call of conda, so that what is simulated is one solution.
    fn with_earlier_solve(&self, call: &Call) -> Result<Call, Setback> {
        let earlier = self.transaction.conda.iter().map(|solution| &solution.call);
        match Command::all(earlier.chain([call]).cloned().map(Command::of)).as_ref().map(Command::calls) {
            Some([one]) => Ok(one.clone()),
            _ => Err(Setback::Rejected("it needs a call of conda of its own; run `abilint fix` again".to_owned())),
        }
    }

    fn installer_of(&self, name: &str) -> Result<Pip, Setback> {
        let environment = self.simulation.original();
        let pip = match environment.installed(name) {
            Some(id) => self.simulation.downloader(id),
            None => tool_for(environment, name).and_then(|tool| tool.downloader()).ok_or("no installer can fetch it"),
        };
        pip.map_err(|reason| Setback::Rejected(format!("{name} is left alone: {reason}")))
    }

    /// The release for one operand of a command. `named` are all of its operands, which may move together.
    fn release_for(&mut self, pip: &Pip, name: &str, specifier: &str, named: &[&Operand]) -> Result<String, Setback> {
        let environment = self.simulation.original();
        let installed =
            environment.installed(name).and_then(|id| environment.package(id).distribution.version.as_ref());
        let is_reinstall = installed.is_some_and(|version| specifier == format!("=={version}"));
        let required = releases::required(environment, name, |other| named.iter().any(|one| one.name == other));
        let allowed = if is_reinstall { specifier.to_owned() } else { releases::both(specifier, &required) };
        let release = releases::nearest(&mut self.downloads, pip, name, installed, &allowed)?;
        release.ok_or_else(|| Setback::Rejected(format!("there is no wheel of {name}{allowed}")))
    }

    /// Tries ever more distant releases of the packages that a finding names, until a round has one that works.
    fn try_other_releases(&mut self, finding: &Finding) -> Result<Option<Success>, Error> {
        let mut sides = self.sides(finding);
        let mut previous = 0;
        for distance in DISTANCES {
            let mut best: Option<(Success, usize, usize)> = None;
            for (index, (direction, releases)) in sides.iter_mut().enumerate() {
                let is_too_old = *direction == Direction::Earlier && distance > FARTHEST_EARLIER;
                if is_too_old || best.as_ref().is_some_and(|(best, ..)| self.is_smallest(best)) {
                    continue;
                }
                if let Some((success, reached)) = self.try_release(finding, releases, distance, previous)?
                    && best.as_ref().is_none_or(|(best, ..)| success.cost() < best.cost())
                {
                    best = Some((success, index, reached));
                }
            }
            if let Some((success, index, reached)) = best {
                return self.narrow(finding, &mut sides[index].1, previous..reached, success).map(Some);
            }
            previous = distance;
        }
        Ok(None)
    }

    /// Whether a success adds one package to the change so far, and no doubt.
    fn is_smallest(&self, success: &Success) -> bool {
        success.cost() <= (0, self.transaction.names().len() + 1)
    }

    /// The later releases of each party, and then the earlier ones.
    fn sides(&mut self, finding: &Finding) -> Vec<(Direction, Releases)> {
        let environment = self.simulation.original();
        let mut sides = Vec::new();
        for name in parties(finding) {
            let Some(id) = environment.installed(name).filter(|_| !self.transaction.names().contains(name)) else {
                continue;
            };
            match (self.simulation.downloader(id), &environment.package(id).distribution.version) {
                (Ok(pip), Some(installed)) => {
                    let allowed = releases::required(environment, name, |_| false);
                    for direction in [Direction::Later, Direction::Earlier] {
                        sides.push((direction, Releases::new(&pip, name, installed, &allowed, direction)));
                    }
                }
                (Err(reason), _) => self.remarks.push(format!("{name} is left alone: {reason}")),
                (Ok(_), None) => {}
            }
        }
        sides.sort_by_key(|(direction, _)| *direction == Direction::Earlier);
        sides
    }

    /// Tries the release at a distance, or the farthest if there are fewer, unless that is no further than `tried_up_to`.
    /// A success comes with the release's real distance.
    fn try_release(
        &mut self,
        finding: &Finding,
        releases: &mut Releases,
        distance: usize,
        tried_up_to: usize,
    ) -> Result<Option<(Success, usize)>, Error> {
        if self.is_over_budget {
            return Ok(None);
        }
        let (reached, release) = match releases.at(&mut self.downloads, distance) {
            Ok(Some((reached, release))) if reached > tried_up_to => (reached, release),
            Ok(_) | Err(Setback::OverBudget) => return Ok(None),
            Err(Setback::Rejected(reason)) => {
                self.remarks.push(reason);
                return Ok(None);
            }
            Err(Setback::Fatal(error)) => return Err(error),
        };
        let outcome = self.downloads.fetch(&releases.pip, &releases.name, &release).and_then(|download| {
            let mut transaction = self.transaction.clone();
            transaction.wheels.insert(releases.name.clone(), download);
            self.judge(finding, transaction, Some(&releases.pip))
        });
        let success = self.report(&format!("{} {release}", releases.name), outcome)?;
        Ok(success.map(|success| (success, reached)))
    }

    /// Bisects the releases that a round has jumped over. That at the start of `distances` fails, and that at its end works.
    fn narrow(
        &mut self,
        finding: &Finding,
        releases: &mut Releases,
        mut distances: std::ops::Range<usize>,
        mut best: Success,
    ) -> Result<Success, Error> {
        while distances.len() > 1 {
            let middle = distances.start + distances.len() / 2;
            match self.try_release(finding, releases, middle, 0)? {
                Some((success, _)) if success.cost() <= best.cost() => {
                    best = success;
                    distances.end = middle;
                }
                _ => distances.start = middle,
            }
        }
        Ok(best)
    }

    fn judge(&mut self, finding: &Finding, transaction: Transaction, pip: Option<&Pip>) -> Result<Success, Setback> {
        let simulation = self.simulation;
        self.tried += 1;
        let candidate = requirements::complete(simulation, &mut self.downloads, pip, transaction)?;
        let imports = [imports_of(finding), simulation.imports_at_risk(&candidate.transaction)].concat();
        let state = simulation.judge(&candidate.environment, &text::distinct(imports))?;
        let doubts = state.improves_on(&self.state, finding, simulation)?;
        Ok(Success { transaction: candidate.transaction, state, doubts })
    }

    /// Tells the user what has come of a candidate.
    fn report(&mut self, candidate: &str, outcome: Result<Success, Setback>) -> Result<Option<Success>, Error> {
        self.downloads.scratch.stop_if_interrupted()?;
        let (words, success) = match outcome {
            Ok(success) => ("works".to_owned(), Some(success)),
            Err(Setback::Rejected(reason)) => (reason, None),
            Err(Setback::OverBudget) => {
                self.is_over_budget = true;
                ("not tried, since the downloads have reached their limit".to_owned(), None)
            }
            Err(Setback::Fatal(error)) => return Err(error),
        };
        (self.progress)(&format!("  {candidate}: {words}"));
        Ok(success)
    }
}

/// The distributions that a finding is about, first those that its fixes would upgrade.
fn parties(finding: &Finding) -> Vec<&String> {
    let calls = finding.fixes.iter().filter_map(|fix| fix.command.as_ref()).flat_map(Command::calls);
    let upgraded = calls.filter(|call| call.effect == Effect::Upgrade).flat_map(|call| &call.operands);
    text::distinct(upgraded.map(|operand| &operand.name).chain(&finding.packages))
}

/// Says so if the cause is known to lie outside the packages, so that a release which hides it would be the wrong change.
fn why_no_release_helps(finding: &Finding) -> Option<&'static str> {
    if finding.fixes.iter().any(|fix| fix.verified && fix.kind == FixKind::Cure) {
        return Some("the cause is a variable, and not a package");
    }
    finding.fault.cures.iter().find_map(|cure| match cure {
        Cure::Provide(library) if knowledge::system().holding(library).is_some() => {
            Some("it needs a system package, and abilint installs none")
        }
        Cure::Delete(_) => Some("the cause is a file that no installer knows"),
        _ => None,
    })
}
