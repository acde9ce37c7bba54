//! Makes a finding of a fault: the chains that lead to it, and the statements that bring it about.

use std::path::{Path, PathBuf};

use crate::checks::{Context, Fault, Probe};
use crate::imports::Site;
use crate::loader::{LoadGraph, ObjectId, Process};
use crate::python::NativeId;
use crate::scenario::{Action, Fate, Load, Purpose, Run};
use crate::text;
use crate::verdict::{Chain, Evidence, Excerpt, Finding, Mapped, Severity, Statement};

/// One more victim of a cause that another finding tells. It is only ever merged into that one.
pub(super) fn further_victim(context: &Context, fault: Fault, root: NativeId, evidence: Evidence) -> Finding {
    let subject = &context.environment.native(root).location;
    let told = finding(context, None, Fault { cures: Vec::new(), ..fault }.naming([subject]), evidence);
    Finding {
        subject: Some(subject.clone()),
        victims: vec![context.identity(subject)],
        files: vec![stable_name(context, subject)],
        ..told
    }
}

pub(super) fn finding(context: &Context, run: Option<&Run>, fault: Fault, evidence: Evidence) -> Finding {
    let environment = context.environment;
    let mut finding = Finding::new(fault, evidence);
    // The objects of a conflict depend on which rival was tried, so only those of one file's own fault count.
    if finding.fault.load.is_none() || finding.fault.involved.len() == 1 {
        let owned = finding.fault.objects.iter().filter(|path| environment.native_at(path).is_some());
        finding.files = owned.map(|path| stable_name(context, path)).collect();
    }
    if let Some((run, index)) = run.zip(finding.fault.load) {
        let run = &*run.up_to_sure(index);
        let load = &*run.loads[index];
        add_chains(context, run, load, &mut finding);
        let actions = run.actions.iter().take(load.action.map_or(0, |place| place + 1));
        finding.order = text::distinct(actions.map(|action| action.name().to_owned()));
        finding.statements = statements(context, run, &finding.fault, load);
        finding.import_path = import_path(context, run);
        if finding.fault.harm.breaks_file() {
            finding.subject = load.subject.map(|id| environment.native(id).location.clone());
            finding.files = finding.subject.iter().map(|path| stable_name(context, path)).collect();
            let importer = || Some(environment.package(load.importer?).distribution.name.clone());
            finding.victims.extend(finding.subject.as_ref().map(|path| context.identity(path)).or_else(importer));
            if finding.severity > Severity::Note {
                finding.excerpt = load.site.as_ref().and_then(|site| excerpt(context, site, load));
            }
        }
    }
    let fault = &mut finding.fault;
    fault.objects = text::distinct(std::mem::take(&mut fault.objects));
    let folder = format!("{}/", environment.files.working_folder().display());
    let first_error = fault.loader_errors.first().map(|error| {
        if folder == "//" || environment.files.image().is_some() { error.clone() } else { error.replace(&folder, "") }
    });
    fault.symptom = fault.symptom.take().or(first_error);
    let owners =
        fault.objects.iter().filter_map(|path| context.distribution(path)).chain(fault.packages.iter().copied());
    finding.packages = text::distinct(owners.map(|id| environment.package(id).distribution.name.clone()));
    finding.members = vec![(finding.packages.clone(), fault.objects.clone())];
    finding
}

/// The folders that a command must put on `PYTHONPATH` to find what a run imports and loads.
fn import_path(context: &Context, run: &Run) -> Vec<PathBuf> {
    let environment = context.environment;
    let natives = run.loads.iter().filter_map(|load| Some(environment.native(load.subject?).path.clone()));
    let modules = run.actions.iter().filter_map(|action| environment.finder.module(action.module()?)?.file.clone());
    text::distinct(natives.chain(modules).filter_map(|file| environment.extra_path_for(&file).map(PathBuf::from)))
}

/// A module's dotted name, or a library's name without hashes and version.
fn stable_name(context: &Context, location: &Path) -> String {
    let native = context.environment.native_at(location).map(|id| context.environment.native(id));
    let module = native.filter(|native| native.is_module()).and_then(|native| native.module.clone());
    module.unwrap_or_else(|| text::family_name(&text::file_name(location)))
}

fn add_chains(context: &Context, run: &Run, load: &Load, finding: &mut Finding) {
    let fault = &mut finding.fault;
    let process = load.failure().map_or(&run.process, |failure| &failure.process);
    let graph = LoadGraph::of(process);
    let mut paths: Vec<Vec<ObjectId>> =
        text::distinct(&fault.involved).into_iter().map(|&object| graph.chain(object)).collect();
    paths.sort_by_key(|path| path.get(1).copied());
    // The file at which a chain starts is the one that the user's import asked for.
    let roots = paths.iter().filter_map(|path| path.get(1)).filter(|root| root.position() >= process.start_up_count);
    fault.objects.extend(roots.map(|&root| process[root].image.location.clone()));
    let is_shown = |object: &ObjectId| {
        paths.iter().any(|path| path.contains(object)) || fault.objects.contains(&process[*object].image.location)
    };
    let mapped = |object: ObjectId| {
        let is_new = load.failure().is_some_and(|failure| object.position() >= failure.first_added);
        let purpose = if is_new { load.purpose } else { run.loads[run.load_of(object).unwrap_or(0)].purpose };
        let is_assumed = matches!(purpose, Purpose::Assumed | Purpose::Unresolved);
        Mapped { path: process[object].image.location.clone(), position: object.position(), is_assumed }
    };
    finding.mapped = process.ids().filter(is_shown).map(mapped).collect();
    let is_longest =
        |path: &&Vec<ObjectId>| !paths.iter().any(|other| other.len() > path.len() && other.starts_with(path));
    finding.chains =
        paths.iter().filter(is_longest).map(|path| chain(context, run, fault.load, process, path)).collect();
}

fn chain(context: &Context, run: &Run, failing: Option<usize>, process: &Process, path: &[ObjectId]) -> Chain {
    const LONGEST: usize = 8;
    let last = path.last().copied().unwrap_or(ObjectId::PROGRAM);
    let is_in_failure = failing
        .and_then(|index| run.loads[index].failure())
        .is_some_and(|failure| last.position() >= failure.first_added);
    let lead = run.lead(if is_in_failure { failing } else { run.load_of(last) });
    let mut links: Vec<String> = path.iter().skip(1).map(|&object| process[object].image.name()).collect();
    // A library that is opened by itself would be named twice.
    links.drain(
        ..usize::from(
            links.first().is_some_and(|first| !lead.is_assumed && lead.action == Action::Load(first.clone())),
        ),
    );
    if links.len() > LONGEST {
        let hidden = links.drain(LONGEST / 2..links.len() - LONGEST / 2).count();
        links.insert(LONGEST / 2, format!("({hidden} more)"));
    }
    let image = &process[last].image;
    let gcc = context
        .gcc_of(&image.file)
        .filter(|_| !image.is_stand_in)
        .map(|gcc| format!(", GCC {gcc}"))
        .unwrap_or_default();
    let route =
        process[last].found.describe(process).map(|route| format!("; found through {route}")).unwrap_or_default();
    let files = path.iter().skip(1).map(|&object| process[object].image.location.clone()).collect();
    Chain { lead, links, files, remark: format!("{}{gcc}{route}", context.origin(&image.location)) }
}

/// What a reproducer must do to bring a fault about, in order.
fn statements(context: &Context, run: &Run, fault: &Fault, failing: &Load) -> Vec<Statement> {
    if failing.purpose == Purpose::StartUp {
        vec![Statement::Run(failing.request.clone())]
    } else if run.program().is_some() {
        statements_of_program(run, fault)
    } else if fault.probe == Probe::File {
        vec![Statement::Open(failing.request.clone(), false)]
    } else {
        statements_of_python(context, run, fault, failing)
    }
}

/// Starts the program, and opens its plug-ins and whatever else it has opened globally, up to the fault.
fn statements_of_program(run: &Run, fault: &Fault) -> Vec<Statement> {
    let mut statements = vec![Statement::Run(run.loads[0].request.clone())];
    for load in run.loads.iter().skip(1).take(fault.load.unwrap_or(0)) {
        if load.purpose == Purpose::PlugIn || (load.mode.global && load.outcome.is_ok()) {
            let path = load.outcome.as_ref().map_or(&load.request, |opened| &run.process[opened.root].image.location);
            statements.push(Statement::Open(path.clone(), load.mode.global));
        }
    }
    statements
}

/// The imports up to the fault, each followed by the loads that it cannot be relied on to make or to fail at.
fn statements_of_python(context: &Context, run: &Run, fault: &Fault, failing: &Load) -> Vec<Statement> {
    let mut statements = Vec::new();
    // A new process lacks what a running one has loaded.
    for load in fault.involved.iter().filter_map(|&object| run.load_of(object)).map(|index| &run.loads[index]) {
        if load.purpose == Purpose::Running {
            statements.push(Statement::Open(load.request.clone(), false));
        }
    }
    for (place, action) in run.actions.iter().enumerate().take(failing.action.map_or(0, |place| place + 1)) {
        let loads: Vec<usize> = (0..run.loads.len()).filter(|&index| run.loads[index].action == Some(place)).collect();
        // An earlier import that fails for a reason of its own would stop the reproducer too early.
        if failing.action != Some(place) && loads.iter().any(|&index| run.loads[index].fate == Some(Fate::EndsImport)) {
            continue;
        }
        if let Some(module) = action.module().filter(|module| context.environment.has_module(module)) {
            statements.push(Statement::Import(module.to_owned()));
        }
        for index in loads.into_iter().filter(|&index| run.loads[index].is_direct()) {
            if needs_own_statement(run, fault, index) {
                statements.push(statement_for(context, &run.loads[index]));
            }
            if fault.load == Some(index) && fault.harm.is_failure() {
                break;
            }
        }
    }
    text::distinct(statements)
}

/// Whether a reproducer must make a load itself, because the import before it would not show the fault.
fn needs_own_statement(run: &Run, fault: &Fault, index: usize) -> bool {
    let load = &run.loads[index];
    let has_fault = fault.load == Some(index);
    if has_fault && fault.harm.raises() {
        let ends_import = load.fate == Some(Fate::EndsImport) && !load.is_on_use;
        return !ends_import && load.purpose != Purpose::Recipe;
    }
    if load.purpose == Purpose::Root {
        return has_fault || load.outcome.is_ok();
    }
    let is_involved =
        !fault.harm.is_failure() && fault.involved.iter().any(|&object| run.load_of(object) == Some(index));
    !load.is_sure && (has_fault || is_involved)
}

fn statement_for(context: &Context, load: &Load) -> Statement {
    if let Some(native) = load.subject.map(|id| context.environment.native(id))
        && let Some(module) = &native.module
        && (native.is_module() || load.purpose == Purpose::Import)
        && load.purpose != Purpose::Library
        && context.simulator.is_for_interpreter(native)
    {
        return Statement::Import(module.clone());
    }
    match &load.searched {
        Some(name) => Statement::Find(name.to_string()),
        None => Statement::Open(load.request.clone(), load.mode.global),
    }
}

fn excerpt(context: &Context, site: &Site, load: &Load) -> Option<Excerpt> {
    const LONGEST_LINE: usize = 200;
    let label = match load.purpose {
        _ if load.is_swallowed() => "the failure of this is swallowed",
        Purpose::Import => "imported here",
        _ => "opened here",
    };
    let Site { file, line, text, range } = site.clone();
    (text.len() <= LONGEST_LINE).then(|| Excerpt { file: context.short(&file), line, text, range, label })
}
