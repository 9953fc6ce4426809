//! The edges worth drawing, and the graph as DOT and Mermaid.

use std::fmt::Write;

use super::report::{AgentReport, Audit, Pair};
use crate::escape;
use crate::words::percent;

/// A drawing with more edges than this shows the strongest only.
const EDGES_DRAWN: usize = 120;

/// What an edge stands for.
pub enum EdgeKind {
    Call,
    Pair,
    Merge,
}

/// An edge between two indexes into `Audit::agents`.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
    pub coupling: Option<f64>,
}

/// Who calls whom, and the pairs that matter.
pub fn edges(audit: &Audit, must_show: impl Fn(&Pair) -> bool) -> Vec<Edge> {
    let index = |name: &String| audit.agents.iter().position(|agent| agent.name == *name);
    let mut edges = Vec::new();
    for (to, agent) in audit.agents.iter().enumerate() {
        if let Some(from) = caller_to_draw(audit, agent).and_then(index) {
            edges.push(Edge {
                from,
                to,
                kind: EdgeKind::Call,
                coupling: None,
            });
        }
    }
    let matters =
        |pair: &&Pair| must_show(pair) || pair.merges || pair.share >= 0.01 || pair.coupling >= 0.1;
    for pair in audit.pairs.iter().filter(matters).take(EDGES_DRAWN) {
        let kind = if pair.merges {
            EdgeKind::Merge
        } else {
            EdgeKind::Pair
        };
        if let Some(from) = index(&pair.first)
            && let Some(to) = index(&pair.then)
        {
            edges.push(Edge {
                from,
                to,
                kind,
                coupling: Some(pair.coupling),
            });
        }
    }
    edges
}

/// A specialist's most frequent caller, unless a pair joins the two already.
fn caller_to_draw<'a>(audit: &Audit, agent: &'a AgentReport) -> Option<&'a String> {
    let caller = agent.callers.first()?;
    let joins = |pair: &Pair| pair.first == *caller && pair.then == agent.name;
    if agent.is_entry || audit.pairs.iter().any(joins) {
        return None;
    }
    Some(caller)
}

/// The graph in Graphviz's DOT language.
pub fn dot(audit: &Audit) -> String {
    let mut text = String::from("digraph agents {\n  rankdir=LR;\n  node [shape=box];\n");
    for (index, agent) in audit.agents.iter().enumerate() {
        _ = writeln!(
            text,
            "  n{index} [label=\"{}\\n{}, {}\"];",
            escape::dot(&agent.name),
            agent.verdict,
            percent(agent.share)
        );
    }
    for edge in edges(audit, |_| false) {
        let style = match edge.kind {
            EdgeKind::Call => "style=dotted",
            EdgeKind::Pair => "style=solid",
            EdgeKind::Merge => "penwidth=3",
        };
        let label = edge
            .coupling
            .map(|coupling| format!(", label=\"{coupling:.2}\""))
            .unwrap_or_default();
        _ = writeln!(text, "  n{} -> n{} [{style}{label}];", edge.from, edge.to);
    }
    text + "}\n"
}

/// The graph as a Mermaid flowchart.
pub fn mermaid(audit: &Audit) -> String {
    let mut text = String::from("flowchart LR\n");
    for (index, agent) in audit.agents.iter().enumerate() {
        _ = writeln!(
            text,
            "  n{index}[\"{}<br>{}, {}\"]",
            escape::mermaid(&agent.name),
            agent.verdict,
            escape::mermaid(&percent(agent.share)).replace("#37;", "%")
        );
    }
    for edge in edges(audit, |_| false) {
        let arrow = match edge.kind {
            EdgeKind::Call => "-.->",
            EdgeKind::Pair => "-->",
            EdgeKind::Merge => "==>",
        };
        let label = edge
            .coupling
            .map(|coupling| format!("|{coupling:.2}|"))
            .unwrap_or_default();
        _ = writeln!(text, "  n{} {arrow}{label} n{}", edge.from, edge.to);
    }
    text
}
