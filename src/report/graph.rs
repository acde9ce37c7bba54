//! The load-order graph as a terminal tree, as DOT, as Mermaid and as JSON.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::inquiry::graph::{Edge, EdgeKind, Graph, Node};
use crate::text::printable;
use crate::verdict::Severity;

/// Deeper levels are drawn without more indentation, so that a long chain does not make the output quadratic.
const DEEPEST: usize = 32;

pub fn json(graph: &Graph) -> String {
    super::document(&serde_json::json!({"nodes": graph.nodes, "edges": graph.edges}))
}

pub fn tree(graph: &Graph, shows_routine: bool) -> String {
    let mut children: Vec<Vec<&Edge>> = vec![Vec::new(); graph.nodes.len()];
    let is_shown = |edge: &&Edge| {
        edge.kind != EdgeKind::Conflict && (shows_routine || !graph.nodes[edge.to].is_routine || edge.finding.is_some())
    };
    graph.edges.iter().filter(is_shown).for_each(|edge| children[edge.from].push(edge));
    let mut leads: Vec<(&String, Vec<usize>)> = Vec::new();
    for (index, lead) in graph.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.lead.as_ref()?))) {
        let node = &graph.nodes[index];
        // What a module of the standard library loads matters only in an order that imports it.
        let is_idle = node.findings.is_empty() && (children[index].is_empty() || !graph.is_one_process);
        if !shows_routine && node.is_routine && is_idle {
            continue;
        }
        match leads.iter_mut().find(|(known, _)| *known == lead) {
            Some((_, roots)) => roots.push(index),
            None => leads.push((lead, vec![index])),
        }
    }

    let mut lines = vec![graph.title.clone()];
    let mut is_drawn = vec![false; graph.nodes.len()];
    for (lead, roots) in leads {
        lines.extend([String::new(), lead.clone()]);
        let mut stack: Vec<(usize, Option<&Edge>, String, bool)> =
            roots.iter().rev().map(|root| (*root, None, String::new(), Some(root) == roots.last())).collect();
        while let Some((index, edge, indent, is_last)) = stack.pop() {
            let node = &graph.nodes[index];
            let is_expanded = (edge.is_none_or(|edge| edge.is_first) || node.is_missing)
                && !std::mem::replace(&mut is_drawn[index], true);
            let mut line = format!("{indent}{} {}. {}", if is_last { "└─" } else { "├─" }, index + 1, node.name);
            if is_expanded || node.is_missing {
                let opened =
                    if edge.is_some_and(|edge| edge.kind == EdgeKind::Opens) { "; opened on first use" } else { "" };
                let _ = write!(
                    line,
                    " ({}{}{opened}{})",
                    node.group,
                    node.found_through.as_ref().map(|rule| format!("; {rule}")).unwrap_or_default(),
                    if node.is_assumed { "; assumed" } else { "" }
                );
            }
            line.extend(node.findings.iter().map(|&finding| format!(" ✗ {}", graph.findings[finding].fault.rule.name)));
            lines.push(line);
            if is_expanded {
                let deeper = if indent.chars().count() < 3 * DEEPEST {
                    format!("{indent}{}", if is_last { "   " } else { "│  " })
                } else {
                    indent
                };
                stack.extend(
                    children[index]
                        .iter()
                        .rev()
                        .enumerate()
                        .map(|(position, edge)| (edge.to, Some(*edge), deeper.clone(), position == 0)),
                );
            }
        }
    }
    let findings = graph.findings.iter().filter(|finding| finding.severity > Severity::Note);
    lines.extend(findings.flat_map(|finding| {
        [
            String::new(),
            format!("✗ {}[{}]: {}", finding.severity.name(), finding.fault.rule.name, finding.fault.message),
        ]
    }));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// The nodes that a picture shows, by group, and the edges between them.
fn drawn(graph: &Graph) -> (BTreeMap<&str, Vec<usize>>, Vec<&Edge>) {
    let loaders: Vec<usize> = graph
        .edges
        .iter()
        .filter(|edge| edge.is_first && !graph.nodes[edge.to].is_routine)
        .map(|edge| edge.from)
        .collect();
    let is_shown = |index: usize| {
        !graph.nodes[index].is_routine || !graph.nodes[index].findings.is_empty() || loaders.contains(&index)
    };
    let mut groups: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    (0..graph.nodes.len())
        .filter(|&index| is_shown(index))
        .for_each(|index| groups.entry(&graph.nodes[index].group).or_default().push(index));
    (groups, graph.edges.iter().filter(|edge| is_shown(edge.from) && is_shown(edge.to)).collect())
}

fn label(node: &Node) -> String {
    if node.is_assumed { format!("{} (assumed)", node.name) } else { node.name.clone() }
}

pub fn dot(graph: &Graph) -> String {
    // Graphviz also reads HTML entities in plain strings.
    let quoted = |text: &str| {
        format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
    };
    let (groups, edges) = drawn(graph);
    let mut output =
        format!("digraph abilint {{\n  label={};\n  rankdir=LR;\n  node [shape=box];\n", quoted(&graph.title));
    for (number, (group, members)) in groups.iter().enumerate() {
        let _ = writeln!(output, "  subgraph cluster_{number} {{\n    label={};", quoted(group));
        for &index in members {
            let node = &graph.nodes[index];
            let color = if node.findings.is_empty() { "" } else { ", color=red" };
            let style = if node.is_missing { ", style=dashed" } else { "" };
            let _ = writeln!(
                output,
                "    n{index} [label={}{color}{style}];",
                quoted(&format!("{}. {}", index + 1, label(node)))
            );
        }
        output += "  }\n";
    }
    for edge in edges {
        let style = match edge.kind {
            EdgeKind::Needs => "style=solid",
            EdgeKind::Opens => "style=dashed",
            EdgeKind::Conflict => "style=bold, dir=both, constraint=false",
        };
        let mark = edge
            .finding
            .map(|finding| {
                format!(", color=red, fontcolor=red, label={}", quoted(graph.findings[finding].fault.rule.name))
            })
            .unwrap_or_default();
        let _ = writeln!(output, "  n{} -> n{} [{style}{mark}];", edge.from, edge.to);
    }
    output + "}\n"
}

pub fn mermaid(graph: &Graph) -> String {
    // Labels are Markdown and HTML to Mermaid, so all but the plainest characters become entities.
    let quoted = |text: &str| {
        let plain = printable(text);
        let escaped = plain.chars().map(|c| {
            if c.is_alphanumeric() || " .+-/".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
        });
        format!("\"{}\"", escaped.collect::<String>())
    };
    let (groups, edges) = drawn(graph);
    let mut output = "flowchart LR\n  classDef fault stroke:#c62828,stroke-width:2px\n".to_owned();
    for (number, (group, members)) in groups.iter().enumerate() {
        let _ = writeln!(output, "  subgraph g{number}[{}]", quoted(group));
        for &index in members {
            let node = &graph.nodes[index];
            let _ = writeln!(
                output,
                "    n{index}[{}]{}",
                quoted(&format!("{} {}", index + 1, label(node))),
                if node.findings.is_empty() { "" } else { ":::fault" }
            );
        }
        output += "  end\n";
    }
    for (number, edge) in edges.iter().enumerate() {
        let arrow = match edge.kind {
            EdgeKind::Needs => "-->",
            EdgeKind::Opens => "-.->",
            EdgeKind::Conflict => "<==>",
        };
        let label = edge
            .finding
            .map(|finding| format!("|{}|", quoted(graph.findings[finding].fault.rule.name)))
            .unwrap_or_default();
        let _ = writeln!(output, "  n{} {arrow}{label} n{}", edge.from, edge.to);
        if edge.finding.is_some() {
            let _ = writeln!(output, "  linkStyle {number} stroke:#c62828");
        }
    }
    output
}
