//! The commands that answer questions: `trace`, `why`, `graph`, `cuda` and `needs`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::args::{self, GraphFormat, Plain, Scenario};
use super::config::Config;
use super::{Outcome, Stop, inputs, output, target_options};
use crate::analysis::Inputs;
use crate::checks::Context;
use crate::inquiry::why::Question;
use crate::loader::Settings;
use crate::python::Environment;
use crate::scenario::{Run, Simulator};
use crate::target::{self, Root, Target};
use crate::{analysis, fixes, inquiry, report};

pub fn trace(trace: &args::Trace) -> Result<Outcome, Stop> {
    let root = trace.system.root.clone();
    let platform = trace.system.platform.clone();
    let options = target::Options { root, platform, progress: Some(output::progress), ..Default::default() };
    let Root { files, machine, .. } = Root::open(&options)?;
    let settings = Settings::new(&machine, trace.system.library_path.as_deref(), &trace.system.preload);
    let program = target::inside(&files, &trace.executable);
    let steps = inquiry::trace::trace(&files, &machine, &settings, &program, &trace.dlopen, trace.bindings)
        .map_err(|reason| Stop::about(&trace.executable, reason))?;
    output::print(&match trace.format {
        Plain::Text => report::trace::text(&steps),
        Plain::Json => report::trace::json(&steps),
    })?;
    Ok(if steps.iter().all(|step| step.ok) { Outcome::Passed } else { Outcome::Failed })
}

/// Exit status 1 says that nothing is known by that name.
pub fn why(why: args::Why) -> Result<Outcome, Stop> {
    let mut operands = why.operands.into_iter();
    let question = match why.symbol {
        Some(symbol) => Question::Symbol(symbol),
        None => Question::Pasted(operands.next().unwrap_or_default().to_string_lossy().into_owned()),
    };
    let given = operands.next();
    if operands.next().is_some() {
        return Err(Stop::Plain("--symbol takes the place of NAME; give only the target".to_owned()));
    }
    let subject = Subject::open(given, why.scenario)?;
    let answer = subject.ask(|context, runs| inquiry::why::answer(context, &subject.inputs, runs, &question));
    output::print(&match why.format {
        Plain::Text => report::why::text(&answer),
        Plain::Json => report::why::json(&answer),
    })?;
    Ok(if answer.is_empty() { Outcome::Failed } else { Outcome::Passed })
}

pub fn graph(arguments: args::Graph) -> Result<String, Stop> {
    let subject = Subject::open(arguments.target, arguments.scenario)?;
    let (verdict, basis) = analysis::judge(&subject.environment, &subject.inputs);
    let mut findings = verdict.findings.clone();
    let baseline = arguments.baseline.or(subject.config.baseline());
    super::check::filter(&subject.config, &arguments.ignore, baseline.as_deref())?.apply(&mut findings);
    fixes::attach(&subject.environment, &subject.inputs, &verdict.findings, &basis, &mut findings);
    let graph = subject.ask(|context, runs| inquiry::graph::build(context, runs, &subject.title, findings));
    Ok(match arguments.format {
        GraphFormat::Tree => report::graph::tree(&graph, arguments.verbose),
        GraphFormat::Dot => report::graph::dot(&graph),
        GraphFormat::Mermaid => report::graph::mermaid(&graph),
        GraphFormat::Json => report::graph::json(&graph),
        GraphFormat::Html => report::html::page(&graph),
    })
}

pub fn cuda(arguments: args::Cuda) -> Result<String, Stop> {
    let table = Subject::open(arguments.target, arguments.scenario)?.ask(inquiry::cuda::table);
    Ok(match arguments.format {
        Plain::Text => report::cuda::text(&table),
        Plain::Json => report::cuda::json(&table),
    })
}

pub fn needs(arguments: args::Needs) -> Result<String, Stop> {
    let subject = Subject::open(arguments.target, arguments.scenario)?;
    let needs = inquiry::needs::of(&subject.environment, &subject.inputs);
    Ok(match arguments.format {
        Plain::Text => report::needs::text(&needs, &subject.title, &subject.system),
        Plain::Json => report::needs::json(&needs),
    })
}

/// The one target that a question is about.
struct Subject {
    title: String,
    /// Words for the system that it is on.
    system: String,
    config: Config,
    environment: Environment,
    inputs: Inputs,
}

impl Subject {
    fn open(given: Option<PathBuf>, mut scenario: Scenario) -> Result<Self, Stop> {
        let config = Config::load(&scenario)?;
        config.fill_scenario(&mut scenario)?;
        let options = target_options(&scenario);
        let root = Root::open(&options)?;
        let given = given
            .or_else(|| config.targets(&root).filter(|_| options.pid.is_none())?.into_iter().next())
            .map_or_else(|| target::default(&root, &options), Ok)?;
        let root = match &scenario.on[..] {
            [] => root,
            [system] => Root::on(system, std::slice::from_ref(&given), &options)?,
            _ => return Err(Stop::Plain("this command takes one system; name it with --on".to_owned())),
        };
        let system = match scenario.on.first().filter(|system| *system != Path::new("-")) {
            Some(system) => system.display().to_string(),
            None if root.files.is_native() => "this machine".to_owned(),
            None => "that system".to_owned(),
        };
        let mut target = Target::open(&root, &given, &options)?;
        target.refused.pop().map_or(Ok(()), Err)?;
        let environment = target.read();
        let inputs = inputs(&environment, &scenario)?;
        Ok(Self { title: format!("{} ({})", given.display(), target.description), system, config, environment, inputs })
    }

    fn ask<T>(&self, question: impl FnOnce(&Context, &[Arc<Run>]) -> T) -> T {
        let simulator = Simulator::new(&self.environment, &self.inputs.settings, &self.inputs.facts);
        let context = Context::new(&simulator, &self.inputs.deployment, &self.inputs.limits);
        question(&context, &analysis::processes(&context, self.inputs.declared.as_ref()))
    }
}
