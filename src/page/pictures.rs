//! The system as it is today and as the worklist leaves it, as two diagrams.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use textwrap::core::display_width;

use super::gaps::{Gap, Gaps};
use super::labels::{USUAL_WIDTH, labels};
use crate::audit::{self, Audit, EdgeKind, Pair};
use crate::change::{Change, Verdict};
use crate::eval::coverage::Coverage;
use crate::render::diagram::{Diagram, lay_out, lay_out_in_column};
use crate::words::{count, percent};

/// The number of agents that are drawn, busiest first. The table below the picture has them all.
const MOST_DRAWN: usize = 80;
/// Merges and gaps are always drawn. More other pairs than these would hide them.
const MOST_PAIRS: usize = 10;
const LEAST_COUPLING: f64 = 0.1;
/// With more boxes, the router's arrows are left out: they all say the same, and hide the rest.
const MOST_CALLED: usize = 12;
/// The pixels that rows of boxes fill.
const TODAY_WIDTH: f64 = 680.0;
const AFTER_WIDTH: f64 = 440.0;
const PHONE_WIDTH: f64 = 310.0;
/// A wider drawing would have to shrink too far for the page, whose width `style.css` sets.
const MOST_WIDTH: f64 = 1_450.0;

#[derive(Clone, Serialize)]
pub struct Node {
    name: String,
    label: String,
    detail: String,
    verdict: Verdict,
    /// Whose box it is, as an index into the audit's agents.
    agent: usize,
    /// All the agents in it.
    members: Vec<usize>,
    gap: Option<Gap>,
}

#[derive(Clone, Serialize)]
pub struct Edge {
    coupling: Option<f64>,
    merges: bool,
    gap: Option<Gap>,
}

/// One graph in two layouts. The page shows the one that fits the screen.
#[derive(Serialize)]
pub struct Picture {
    wide: Diagram<Node, Edge>,
    narrow: Diagram<Node, Edge>,
}

impl Picture {
    fn of(nodes: Vec<(Node, [usize; 2])>, edges: Vec<(Edge, [usize; 2])>, width: f64) -> Self {
        let mut wide = lay_out(nodes.clone(), edges.clone(), width);
        if wide.width > MOST_WIDTH {
            wide = lay_out_in_column(nodes.clone(), edges.clone(), width);
        }
        let narrow = lay_out_in_column(nodes, edges, PHONE_WIDTH);
        Picture { wide, narrow }
    }
}

const CALL: Edge = Edge {
    coupling: None,
    merges: false,
    gap: None,
};

impl Node {
    /// The node with its width and height, which grow with its share of the traffic.
    fn sized(self, share: f64) -> (Node, [usize; 2]) {
        let text = display_width(&self.label).max(self.detail.len() * 7 / 8);
        let width = (text * 8 + 30).max(90 + (60.0 * share.sqrt()) as usize);
        let height = 40 + (40.0 * share.sqrt()) as usize;
        (self, [width, height])
    }
}

/// The indexes of the agents that are drawn, in order.
fn drawn(audit: &Audit) -> Vec<usize> {
    let mut drawn: Vec<_> = (0..audit.agents.len()).collect();
    drawn.sort_by_key(|index| std::cmp::Reverse(audit.agents[*index].conversations));
    drawn.truncate(MOST_DRAWN);
    drawn.sort_unstable();
    drawn
}

/// The label of each drawn agent, by its index.
fn labels_of(audit: &Audit, drawn: &[usize]) -> BTreeMap<usize, String> {
    let names = drawn.iter().map(|index| &*audit.agents[*index].name);
    drawn.iter().copied().zip(labels(names)).collect()
}

pub fn today(audit: &Audit, coverage: Option<&Coverage>) -> Picture {
    let gaps = Gaps::of(coverage);
    let drawn = drawn(audit);
    let mut nodes = Vec::new();
    for (index, label) in labels_of(audit, &drawn) {
        let agent = &audit.agents[index];
        let gap = gaps.on_agent(&agent.name);
        let mut detail = format!("{}, {}", agent.verdict, percent(agent.share));
        if let Some(gap) = gap {
            detail += &format!(", {gap}");
        }
        let node = Node {
            name: agent.name.clone(),
            label,
            detail,
            verdict: agent.verdict,
            agent: index,
            members: vec![index],
            gap,
        };
        nodes.push(node.sized(agent.share));
    }

    let is_in_gap = |pair: &Pair| gaps.has_step(&pair.first, &pair.then);
    let mut edges = Vec::new();
    let mut pairs = 0;
    for edge in audit::edges(audit, is_in_gap) {
        if edge.from == edge.to {
            continue;
        }
        let caller = &audit.agents[edge.from];
        let arrow = Edge {
            coupling: edge.coupling,
            merges: matches!(edge.kind, EdgeKind::Merge),
            gap: gaps.on_step(&caller.name, &audit.agents[edge.to].name),
        };
        let is_shown = if arrow.merges || arrow.gap.is_some() {
            true
        } else if matches!(edge.kind, EdgeKind::Call) {
            drawn.len() <= MOST_CALLED || !caller.is_entry
        } else {
            pairs += 1;
            pairs <= MOST_PAIRS && edge.coupling >= Some(LEAST_COUPLING)
        };
        if is_shown
            && let Ok(from) = drawn.binary_search(&edge.from)
            && let Ok(to) = drawn.binary_search(&edge.to)
        {
            edges.push((arrow, [from, to]));
        }
    }
    Picture::of(nodes, edges, TODAY_WIDTH)
}

/// The box that an agent ends up in.
#[derive(Clone, Copy)]
struct Home {
    /// The index of the agent whose box it is.
    owner: usize,
    kind: Verdict,
}

fn index_of(audit: &Audit, name: &str) -> Option<usize> {
    audit.agents.iter().position(|agent| agent.name == name)
}

fn main_agent(audit: &Audit) -> Option<usize> {
    audit.agents.iter().position(|agent| agent.is_entry)
}

/// Each agent's home once the changes are made.
fn homes(audit: &Audit, changes: &[&Change]) -> Vec<Home> {
    let mut homes = Vec::new();
    for (owner, agent) in audit.agents.iter().enumerate() {
        let kind = if agent.is_entry {
            Verdict::Main
        } else {
            Verdict::Keep
        };
        homes.push(Home { owner, kind });
    }
    for change in changes {
        let names = change.members(|name| audit.agent(name).is_some());
        let members: Vec<_> = names
            .iter()
            .filter_map(|name| index_of(audit, name))
            .collect();
        let Some(&first) = members.first() else {
            continue;
        };
        let (owner, kind) = match change {
            Change::Fold(_) => {
                let earlier_fold = homes.iter().find(|home| home.kind == Verdict::Main);
                let main = main_agent(audit).or(earlier_fold.map(|home| home.owner));
                (main.unwrap_or(first), Verdict::Main)
            }
            Change::Merge(_) => (first, Verdict::Merge),
            Change::AsTool(_) | Change::Other(_) => (first, Verdict::AsTool),
        };
        for member in members {
            homes[member] = Home { owner, kind };
        }
    }
    homes
}

/// `label` is the owner's.
fn shared_box(audit: &Audit, home: Home, members: &[usize], label: &str) -> Node {
    let names = Vec::from_iter(members.iter().map(|index| &*audit.agents[*index].name));
    let mut node = Node {
        name: names.join(" + "),
        label: label.into(),
        detail: match home.kind {
            Verdict::Main => "main".into(),
            Verdict::Merge => "one specialist".into(),
            Verdict::AsTool => "typed tool".into(),
            Verdict::Fold | Verdict::Keep => "as it is".into(),
        },
        verdict: home.kind,
        agent: home.owner,
        members: members.to_vec(),
        gap: None,
    };
    let others = members.len() - 1;
    if home.kind == Verdict::Main && main_agent(audit).is_none() {
        node.label = "single loop".into();
        node.detail = format!("{} folded in", count(members.len() as u64, "agent"));
    } else if home.kind == Verdict::Main && others > 0 {
        node.detail += &format!(", {others} folded in");
    } else if others > 0 && display_width(&node.name) <= USUAL_WIDTH {
        node.label.clone_from(&node.name);
    } else if others > 0 {
        node.detail += &format!(", with {others} more");
    }
    node
}

pub fn after(audit: &Audit, changes: &[&Change]) -> Picture {
    let homes = homes(audit, changes);
    let labels = labels_of(audit, &drawn(audit));
    let mut boxes = BTreeMap::<usize, Vec<usize>>::new();
    for (agent, home) in homes.iter().enumerate() {
        if labels.contains_key(&home.owner) {
            boxes.entry(home.owner).or_default().push(agent);
        }
    }
    let mut nodes = Vec::new();
    for (&owner, members) in &boxes {
        let shares = members.iter().map(|index| audit.agents[*index].share);
        let home = Home {
            owner,
            ..homes[owner]
        };
        let node = shared_box(audit, home, members, &labels[&owner]);
        nodes.push(node.sized(shares.fold(0.0, f64::max)));
    }

    let box_of = |agent: usize| boxes.keys().position(|owner| *owner == homes[agent].owner);
    let mut calls = BTreeSet::new();
    for (index, agent) in audit.agents.iter().enumerate() {
        let caller = || agent.callers.first().and_then(|name| index_of(audit, name));
        if !agent.is_entry
            && boxes.len() <= MOST_CALLED
            && let Some(from) = caller().or(main_agent(audit)).and_then(box_of)
            && let Some(to) = box_of(index)
            && from != to
        {
            calls.insert([from, to]);
        }
    }
    let edges = calls.into_iter().map(|ends| (CALL, ends)).collect();
    Picture::of(nodes, edges, AFTER_WIDTH)
}
