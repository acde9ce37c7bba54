//! The load-order graph of a target: its scenarios laid over each other, one node for each file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::checks::{self, Context};
use crate::loader::{LoadError, LoadGraph, ObjectId};
use crate::scenario::{Purpose, Run};
use crate::text;
use crate::verdict::{Finding, Severity};

pub struct Graph {
    pub title: String,
    /// Whether it shows one process, so that its order is that process's own.
    pub is_one_process: bool,
    /// In the order in which they are first loaded.
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub findings: Vec<Finding>,
    /// One for each error and warning.
    pub stories: Vec<Story>,
}

/// The nodes that a finding is about.
#[derive(Serialize)]
pub struct Story {
    pub objects: Vec<usize>,
    /// How they are loaded in the finding's own process, which may not be how they are first loaded in the graph.
    pub chains: Vec<Chain>,
    /// The nodes that this process loads, in its order. The others are not found, or lose to another copy.
    pub loads: Vec<Load>,
}

#[derive(Serialize)]
pub struct Chain {
    /// What the user does to load the first node.
    pub lead: String,
    pub nodes: Vec<usize>,
}

#[derive(Serialize)]
pub struct Load {
    pub node: usize,
    /// Its place among all that the process loads, from 1.
    pub number: usize,
    pub is_assumed: bool,
}

#[derive(Serialize)]
pub struct Node {
    pub name: String,
    pub path: String,
    /// Its distribution, or where else it comes from.
    pub group: String,
    pub is_missing: bool,
    /// Whether it is there only because a load that nothing showed is assumed.
    pub is_assumed: bool,
    /// In a graph of one process, whether it is loaded on every way through the imports.
    pub is_sure: bool,
    /// Whether it is part of the C library, the compiler's support or Python itself.
    pub is_routine: bool,
    pub found_through: Option<String>,
    /// What the user does to open it, if it is opened directly.
    pub lead: Option<String>,
    /// The indexes of the errors and warnings that name it.
    pub findings: Vec<usize>,
}

#[derive(Serialize)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
    /// Whether it is the edge through which the target was first loaded.
    pub is_first: bool,
    /// The finding whose two sides it joins or leads to.
    pub finding: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EdgeKind {
    Needs,
    Opens,
    /// Not a dependency: the two collide in one process.
    Conflict,
}

const ROUTINE: [&str; 9] =
    ["libc.", "libm.", "libdl.", "libpthread.", "librt.", "libutil.", "libgcc_s.", "ld-linux", "ld-musl"];

pub fn build(context: &Context, runs: &[Arc<Run>], title: &str, findings: Vec<Finding>) -> Graph {
    let graph = Graph {
        title: title.to_owned(),
        is_one_process: runs.len() == 1,
        nodes: Vec::new(),
        edges: Vec::new(),
        stories: Vec::new(),
        findings: Vec::new(),
    };
    let mut builder = Builder { context, graph, nodes: FxHashMap::default(), edges: FxHashMap::default() };
    runs.iter().for_each(|run| builder.add_run(run));
    findings
        .iter()
        .enumerate()
        .filter(|(_, finding)| finding.severity > Severity::Note)
        .for_each(|(index, finding)| builder.mark(index, finding));
    Graph { findings, ..builder.graph }
}

struct Builder<'a> {
    context: &'a Context<'a>,
    graph: Graph,
    nodes: FxHashMap<PathBuf, usize>,
    edges: FxHashMap<(usize, usize), usize>,
}

impl Builder<'_> {
    fn add_run(&mut self, run: &Run) {
        for (index, load) in run.loads.iter().enumerate() {
            let (process, added) = match &load.outcome {
                Ok(opened) => (&run.process, opened.added.clone()),
                Err(failure) => (&failure.process, failure.first_added..failure.process.ids().len()),
            };
            let first_new = self.graph.nodes.len();
            for (id, object) in added.clone().map(ObjectId::at).map(|id| (id, &process[id])) {
                let is_direct = object.parent.is_none() && !matches!(load.purpose, Purpose::Deferred(..));
                let node = self.node(&object.image.location, false, || object.found.describe(process));
                let is_assumed = matches!(load.purpose, Purpose::Assumed | Purpose::Unresolved);
                self.graph.nodes[node].is_assumed =
                    is_assumed && (node >= first_new || self.graph.nodes[node].is_assumed);
                self.graph.nodes[node].is_sure |= self.graph.is_one_process
                    && load.outcome.is_ok()
                    && load.opener().is_none()
                    && run.surely_loads(id);
                if is_direct && (load.purpose != Purpose::StartUp || node == first_new) {
                    self.graph.nodes[node].lead.get_or_insert_with(|| run.lead(Some(index)).to_string());
                }
            }
            // Every scenario repeats the start-up and its package's first loads.
            let graph = (self.graph.nodes.len() > first_new || load.outcome.is_err()).then(|| LoadGraph::of(process));
            for (graph, user) in
                graph.iter().flat_map(|graph| added.clone().map(move |position| (graph, ObjectId::at(position))))
            {
                let at = |builder: &mut Self, object: ObjectId| {
                    builder.node(&process[object].image.location, false, || None)
                };
                let node = at(self, user);
                for (from, edge) in graph
                    .users(user)
                    .into_iter()
                    .filter(|(from, edge)| edge.is_first && !(edge.is_dlopen && *from == ObjectId::PROGRAM))
                {
                    let from = at(self, from);
                    self.edge(
                        from,
                        node,
                        if edge.is_dlopen { EdgeKind::Opens } else { EdgeKind::Needs },
                        node >= first_new,
                    );
                }
                for (_, need) in process.dependencies(user) {
                    let to = at(self, need);
                    self.edge(node, to, EdgeKind::Needs, to >= first_new && process[need].parent == Some(user));
                }
            }
            for error in load.failure().into_iter().flat_map(|failure| &failure.errors) {
                let (requester, path, is_missing) = match error {
                    LoadError::MissingLibrary { requester, name, .. } => (requester, Path::new(name), true),
                    LoadError::Unloadable { requester, path, .. } => (requester, path.as_path(), false),
                    _ => continue,
                };
                let to = self.node(path, is_missing, || None);
                match requester.or(load.opener()) {
                    Some(user) => {
                        let from = self.node(&process[user].image.location, false, || None);
                        self.edge(
                            from,
                            to,
                            if requester.is_some() { EdgeKind::Needs } else { EdgeKind::Opens },
                            to >= first_new,
                        );
                    }
                    None => self.graph.nodes[to].lead = Some(run.lead(Some(index)).to_string()),
                }
            }
        }
    }

    fn node(&mut self, path: &Path, is_missing: bool, found_through: impl FnOnce() -> Option<String>) -> usize {
        if let Some(&index) = self.nodes.get(path) {
            return index;
        }
        let environment = self.context.environment;
        let name = text::file_name(path).into_owned();
        self.graph.nodes.push(Node {
            is_routine: ROUTINE.iter().any(|lead| name.starts_with(lead)) && checks::is_system_path(path)
                || name.starts_with("libpython")
                || environment.owner(path).is_some_and(|owner| environment.package(owner).is_standard_library),
            name,
            path: path.to_string_lossy().into_owned(),
            group: if is_missing { "not found".to_owned() } else { self.context.origin(path) },
            is_missing,
            is_assumed: false,
            is_sure: false,
            found_through: found_through(),
            lead: None,
            findings: Vec::new(),
        });
        *self.nodes.entry(path.to_owned()).or_insert(self.graph.nodes.len() - 1)
    }

    fn edge(&mut self, from: usize, to: usize, kind: EdgeKind, is_first: bool) -> usize {
        *self.edges.entry((from, to)).or_insert_with(|| {
            self.graph.edges.push(Edge { from, to, kind, is_first, finding: None });
            self.graph.edges.len() - 1
        })
    }

    /// Marks a finding's objects, and the edges between its two sides. Where none joins them, one is added.
    fn mark(&mut self, index: usize, finding: &Finding) {
        let objects = &finding.fault.objects;
        let nodes: Vec<usize> = objects.iter().map(|path| self.node(path, path.is_relative(), || None)).collect();
        nodes.iter().for_each(|&node| self.graph.nodes[node].findings.push(index));
        let mut story = Story { objects: nodes.clone(), chains: Vec::new(), loads: Vec::new() };
        story.objects.truncate(finding.members[0].1.len());
        for chain in &finding.chains {
            let nodes = chain.files.iter().map(|path| self.node(path, false, || None)).collect();
            story.chains.push(Chain { lead: chain.lead.to_string(), nodes });
        }
        for mapped in &finding.mapped {
            let load = |&node| Load { node, number: mapped.position + 1, is_assumed: mapped.is_assumed };
            story.loads.extend(self.nodes.get(&mapped.path).map(load));
        }
        self.graph.stories.push(story);
        let [first, second, ..] = nodes[..] else { return };
        let missing: Vec<usize> = nodes.iter().copied().filter(|&node| self.graph.nodes[node].is_missing).collect();
        let mut edges: Vec<usize> =
            (0..self.graph.edges.len()).filter(|&edge| missing.contains(&self.graph.edges[edge].to)).collect();
        if edges.is_empty() && finding.fault.involved.len() != 1 || self.edges.contains_key(&(second, first)) {
            edges.push(
                self.edges
                    .get(&(second, first))
                    .copied()
                    .unwrap_or_else(|| self.edge(first, second, EdgeKind::Conflict, false)),
            );
        }
        for edge in edges {
            self.graph.edges[edge].finding.get_or_insert(index);
        }
    }
}
