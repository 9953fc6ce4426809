//! The edges worth drawing, and the graph as DOT and Mermaid.

use std::fmt::Write;

use super::report::{Audit, Pair};
use crate::escape;
use crate::words::percent;

/// A drawing with more edges than this shows the strongest only.
const EDGES_DRAWN: usize = 120;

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
    let calls = audit
        .agents
        .iter()
        .enumerate()
        .filter(|(_, agent)| !agent.is_entry)
        .filter_map(|(to, agent)| {
            let is_pair = |caller: &&String| {
                audit
                    .pairs
                    .iter()
                    .any(|pair| pair.first == **caller && pair.then == agent.name)
            };
            Some(Edge {
                from: index(agent.callers.first().filter(|caller| !is_pair(caller))?)?,
                to,
                kind: EdgeKind::Call,
                coupling: None,
            })
        });
    let matters =
        |pair: &&Pair| must_show(pair) || pair.merges || pair.share >= 0.01 || pair.coupling >= 0.1;
    let pairs = audit
        .pairs
        .iter()
        .filter(matters)
        .take(EDGES_DRAWN)
        .filter_map(|pair| {
            let kind = if pair.merges {
                EdgeKind::Merge
            } else {
                EdgeKind::Pair
            };
            Some(Edge {
                from: index(&pair.first)?,
                to: index(&pair.then)?,
                kind,
                coupling: Some(pair.coupling),
            })
        });
    calls.chain(pairs).collect()
}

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
