//! Finds the shortest public imports that bring a finding about, by following each candidate.

use crate::analysis::{self, Basis, Inputs};
use crate::checks::{self, Change, Context, Fault};
use crate::python::{Environment, is_public, is_within};
use crate::scenario::{Action, Declared, Run, Simulator};
use crate::text;
use crate::verdict::{Finding, Order, Severity, Statement};

/// How many orders are followed for one target. A finding that is left over keeps its longer imports.
const MOST_ORDERS: usize = 32;

/// An order that the user has declared is left as it is.
pub(super) fn shorten(environment: &Environment, inputs: &Inputs, basis: &Basis, findings: &mut [Finding]) {
    let is_long = |finding: &Finding| {
        let is_inner = |module: &str| module.contains('.') || !is_public(module);
        let imports_inner = |statement: &Statement| matches!(statement, Statement::Import(module) if is_inner(module));
        finding.severity > Severity::Note && finding.statements.iter().any(imports_inner)
    };
    if inputs.declared.is_none() && findings.iter().any(is_long) {
        let mut simulator = Simulator::new(environment, &inputs.settings, &inputs.facts);
        simulator.remembered = basis.runs_under(&inputs.settings);
        let context = Context::new(&simulator, &inputs.deployment, &inputs.limits);
        let mut budget = MOST_ORDERS;
        findings
            .iter_mut()
            .filter(|finding| is_long(finding))
            .for_each(|finding| search(&context, finding, &mut budget));
    }
    for finding in findings {
        finding.statements = without_implied(&finding.statements);
    }
}

/// Replaces each import in turn with the first candidate that still has the fault.
fn search(context: &Context, finding: &mut Finding, budget: &mut usize) {
    let statements = without_implied(&finding.statements);
    let module = |statement: Statement| if let Statement::Import(module) = statement { Some(module) } else { None };
    let Some(mut imports) = statements.into_iter().map(module).collect::<Option<Vec<String>>>() else { return };
    let mut replaced = Vec::new();
    for index in 0..imports.len() {
        let long = imports[index].clone();
        for outer in candidates(context, &long) {
            let Some(left) = budget.checked_sub(1) else { break };
            *budget = left;
            let mut shorter = imports.clone();
            shorter[index].clone_from(&outer);
            let declared = Declared { imports: shorter, script: None };
            if analysis::run(context, &declared).is_some_and(|run| shows(context, &run, &finding.fault)) {
                imports = declared.imports;
                replaced.push((long.clone(), outer));
                break;
            }
        }
    }
    finding.statements = text::distinct(imports.into_iter().map(Statement::Import));
    for (long, short) in replaced {
        // The public module may itself import the rival first, and then only the inner one gives the safe order.
        if finding.evidence.order == Order::Avoidable && finding.order.last() == Some(&long) {
            finding.fault.changes.push(Change::ImportFirst(long.clone()));
        }
        let is_between = |module: &str| module == long || (is_within(&long, module) && is_within(module, &short));
        finding.order.iter_mut().filter(|module| is_between(module)).for_each(|module| module.clone_from(&short));
        for chain in &mut finding.chains {
            if chain.lead.action.module().is_some_and(is_between) {
                chain.lead.action = Action::Import(short.clone());
            }
        }
    }
    finding.order = text::distinct(finding.order.drain(..));
}

/// The public modules that may stand for one: the packages around it, the outermost first, and for a private one
/// those that may import it, as `ssl` does `_ssl`.
fn candidates(context: &Context, module: &str) -> Vec<String> {
    let environment = context.environment;
    let mut names: Vec<String> = module.match_indices('.').map(|(end, _)| module[..end].to_owned()).collect();
    if !is_public(module) {
        names.push(module.trim_start_matches('_').to_owned());
        if let Some(package) = environment.importer(module).filter(|&id| !environment.package(id).is_standard_library) {
            names.extend_from_slice(&environment.package(package).distribution.entries);
            names.extend(context.simulator.modules_of(package).importers(module));
        }
    }
    names.retain(|name| is_public(name) && environment.has_module(name));
    text::distinct(names)
}

/// Whether a process is sure to have a fault, and nothing in it catches that.
fn shows(context: &Context, run: &Run, wanted: &Fault) -> bool {
    let is_same = |fault: &Fault| fault.rule == wanted.rule && fault.harm == wanted.harm && fault.shares_cause(wanted);
    // A probe, and the story, speak of these very files.
    let has_objects = |fault: &Fault| fault.objects.iter().all(|object| wanted.objects.contains(object));
    // The symptom quotes the loader.
    let has_words = |fault: &Fault| fault.loader_errors.first() == wanted.loader_errors.first();
    checks::inspect(context, run).iter().any(|fault| {
        is_same(fault) && has_objects(fault) && has_words(fault) && analysis::is_certain(context, run, fault)
    })
}

/// `import a.b` imports `a` first, so `import a, a.b` says no more.
fn without_implied(statements: &[Statement]) -> Vec<Statement> {
    let is_implied = |index: usize| match (&statements[index], statements.get(index + 1)) {
        (Statement::Import(outer), Some(Statement::Import(inner))) => is_within(inner, outer),
        _ => false,
    };
    (0..statements.len()).filter(|&index| !is_implied(index)).map(|index| statements[index].clone()).collect()
}
