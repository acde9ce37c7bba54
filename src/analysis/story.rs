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
    let (environment, mut finding) = (context.environment, Finding::new(fault, evidence));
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
        let subjects = run.loads.iter().filter_map(|load| load.subject);
        finding.import_path = text::distinct(
            subjects.filter_map(|id| environment.extra_path_for(environment.native(id))).map(PathBuf::from),
        );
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

/// A module's dotted name, or a library's name without hashes and version.
fn stable_name(context: &Context, location: &Path) -> String {
    let native = context.environment.native_at(location).map(|id| context.environment.native(id));
    let module = native.filter(|native| native.is_module()).and_then(|native| native.module.clone());
    module.unwrap_or_else(|| text::family_name(&text::file_name(location)))
}

fn add_chains(context: &Context, run: &Run, load: &Load, finding: &mut Finding) {
    let (fault, process) = (&mut finding.fault, load.failure().map_or(&run.process, |failure| &failure.process));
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

/// The imports up to the fault. A load that they may not make, or whose failure they catch, is made directly.
fn statements(context: &Context, run: &Run, fault: &Fault, failing: &Load) -> Vec<Statement> {
    let environment = context.environment;
    if failing.purpose == Purpose::StartUp {
        return vec![Statement::Run(failing.request.clone())];
    }
    if run.program().is_some() {
        let earlier = run.loads.iter().skip(1).take(fault.load.unwrap_or(0));
        let opened =
            earlier.filter(|load| load.purpose == Purpose::PlugIn || (load.mode.global && load.outcome.is_ok()));
        let opened = opened.map(|load| match &load.outcome {
            Ok(opened) => Statement::Open(run.process[opened.root].image.location.clone(), load.mode.global),
            Err(_) => Statement::Open(load.request.clone(), load.mode.global),
        });
        return [Statement::Run(run.loads[0].request.clone())].into_iter().chain(opened).collect();
    }
    if fault.probe == Probe::File {
        return vec![Statement::Open(failing.request.clone(), false)];
    }
    let objects = if fault.harm.is_failure() { &[] } else { &fault.involved[..] };
    let involved: Vec<usize> = objects.iter().filter_map(|&object| run.load_of(object)).collect();
    // A new process lacks what a running one has loaded.
    let running = fault.involved.iter().filter_map(|&object| run.load_of(object)).map(|load| &run.loads[load]);
    let running = running.filter(|load| load.purpose == Purpose::Running);
    let mut statements: Vec<Statement> = running.map(|load| Statement::Open(load.request.clone(), false)).collect();
    for (place, action) in run.actions.iter().enumerate().take(failing.action.map_or(0, |place| place + 1)) {
        let loads = || run.loads.iter().enumerate().filter(|(_, load)| load.action == Some(place));
        if failing.action != Some(place) && loads().any(|(_, load)| load.fate == Some(Fate::EndsImport)) {
            continue;
        }
        let module = action.module().filter(|module| environment.has_module(module));
        statements.extend(module.map(|module| Statement::Import(module.to_owned())));
        for (index, load) in loads().filter(|(_, load)| load.is_direct()) {
            let is_direct = match fault.load == Some(index) && fault.harm.raises() {
                true => (load.fate != Some(Fate::EndsImport) || load.is_on_use) && load.purpose != Purpose::Recipe,
                false if load.purpose == Purpose::Root => load.outcome.is_ok() || fault.load == Some(index),
                false => !load.is_sure && (fault.load == Some(index) || involved.contains(&index)),
            };
            let native = load.subject.map(|id| environment.native(id));
            let module = native.filter(|native| {
                native.is_module() && load.purpose != Purpose::Library && context.simulator.is_for_interpreter(native)
            });
            statements.extend(is_direct.then(|| match module.and_then(|native| native.module.clone()) {
                Some(module) => Statement::Import(module),
                None => match &load.searched {
                    Some(name) => Statement::Find(name.to_string()),
                    None => Statement::Open(load.request.clone(), load.mode.global),
                },
            }));
            if fault.load == Some(index) && fault.harm.is_failure() {
                break;
            }
        }
    }
    text::distinct(statements)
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
