//! The system as it is today and as the worklist leaves it, as two diagrams.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::audit::{self, AgentReport, Audit, EdgeKind, Pair};
use crate::change::{Change, MergedAgent, Verdict};
use crate::eval::coverage::{Coverage, Status};
use crate::render::diagram::{Diagram, lay_out};
use crate::words::{count, percent, shortened};

/// The number of agents that are drawn, busiest first. The table below the picture has them all.
pub const MOST_DRAWN: usize = 80;
/// Merges are always drawn. More gaps or other pairs than these would hide them.
const MOST_GAPS: usize = 6;
const MOST_PAIRS: usize = 10;
const LEAST_COUPLING: f64 = 0.1;
/// With more boxes, the router's arrows are left out: they all say the same, and hide the rest.
const MOST_CALLED: usize = 12;
const TODAY_WIDTH: f64 = 680.0;
const AFTER_WIDTH: f64 = 440.0;

#[derive(Serialize)]
pub struct Node {
    name: String,
    label: String,
    detail: String,
    verdict: Verdict,
    /// An index into the audit's agents.
    agent: usize,
    has_gap: bool,
}

#[derive(Clone, Serialize)]
pub struct Edge {
    coupling: Option<f64>,
    merges: bool,
    has_gap: bool,
}

pub type Picture = Diagram<Node, Edge>;

const CALL: Edge = Edge {
    coupling: None,
    merges: false,
    has_gap: false,
};

impl Node {
    fn new(name: String, detail: String, verdict: Verdict, agent: usize) -> Self {
        let label = shortened(&crate::escape::terminal(&name), 22);
        Node {
            name,
            label,
            detail,
            verdict,
            agent,
            has_gap: false,
        }
    }

    /// The node with its width and height, which grow with its share of the traffic.
    fn sized(self, share: f64) -> (Node, [usize; 2]) {
        let text = textwrap::core::display_width(&self.label).max(self.detail.len() * 7 / 8);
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

/// The chains that decide which boxes and arrows are marked as having no task.
#[derive(Default)]
struct Gaps<'a> {
    lone_agents: Vec<&'a str>,
    chains: Vec<&'a [String]>,
    covered: Vec<&'a [String]>,
}

impl<'a> Gaps<'a> {
    fn of(coverage: Option<&'a Coverage>) -> Self {
        let mut gaps = Gaps::default();
        for chain in coverage.iter().flat_map(|coverage| &coverage.chains) {
            if chain.status > Status::Failing {
                gaps.covered.push(&chain.agents);
            } else if chain.is_gap() {
                match &chain.agents[..] {
                    [agent] => gaps.lone_agents.push(agent),
                    agents => gaps.chains.push(agents),
                }
            }
        }
        gaps.chains.truncate(MOST_GAPS);
        gaps
    }

    fn steps(&self) -> impl Iterator<Item = &[String]> {
        self.chains.iter().flat_map(|chain| chain.windows(2))
    }

    fn marks_agent(&self, agent: &str) -> bool {
        self.lone_agents
            .iter()
            .any(|name| MergedAgent::name_includes(name, agent))
    }

    fn marks_step(&self, from: &str, to: &str) -> bool {
        let is_step = |two: &[String]| {
            MergedAgent::name_includes(&two[0], from) && MergedAgent::name_includes(&two[1], to)
        };
        let mut covered = self.covered.iter().flat_map(|chain| chain.windows(2));
        if covered.any(is_step) {
            // A covered step is marked only where it ends a gap, so that every gap has a mark.
            let mut last_steps = self
                .chains
                .iter()
                .filter_map(|chain| chain.windows(2).last());
            last_steps.any(is_step)
        } else {
            self.steps().any(is_step)
        }
    }
}

pub fn today(audit: &Audit, coverage: Option<&Coverage>) -> Picture {
    let gaps = Gaps::of(coverage);
    let drawn = drawn(audit);
    let mut nodes = Vec::new();
    for &index in &drawn {
        let agent = &audit.agents[index];
        let detail = format!("{}, {}", agent.verdict, percent(agent.share));
        let mut node = Node::new(agent.name.clone(), detail, agent.verdict, index);
        if gaps.marks_agent(&agent.name) {
            node.has_gap = true;
            node.detail += ", no task";
        }
        nodes.push(node.sized(agent.share));
    }

    let is_in_gap = |pair: &Pair| gaps.steps().any(|two| two == [&*pair.first, &*pair.then]);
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
            has_gap: gaps.marks_step(&caller.name, &audit.agents[edge.to].name),
        };
        let is_shown = if arrow.merges || arrow.has_gap {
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
    lay_out(nodes, edges, TODAY_WIDTH)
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

fn shared_box(audit: &Audit, owner: usize, kind: Verdict, members: &[&AgentReport]) -> Node {
    let names: Vec<_> = members.iter().map(|member| &*member.name).collect();
    let names = names.join(" + ");
    let (name, detail) = match kind {
        Verdict::Main if main_agent(audit).is_none() => (
            "single loop".into(),
            format!("{} folded in", count(members.len() as u64, "agent")),
        ),
        Verdict::Main if members.len() > 1 => (
            audit.agents[owner].name.clone(),
            format!("main, {} folded in", members.len() - 1),
        ),
        Verdict::Main => (names, "main".into()),
        Verdict::Merge => (names, "one specialist".into()),
        Verdict::AsTool => (names, "typed tool".into()),
        Verdict::Fold | Verdict::Keep => (names, "as it is".into()),
    };
    Node::new(name, detail, kind, owner)
}

pub fn after(audit: &Audit, changes: &[&Change]) -> Picture {
    let homes = homes(audit, changes);
    let drawn = drawn(audit);
    let mut boxes = BTreeMap::<usize, Vec<&AgentReport>>::new();
    for (agent, home) in audit.agents.iter().zip(&homes) {
        if drawn.contains(&home.owner) {
            boxes.entry(home.owner).or_default().push(agent);
        }
    }
    let mut nodes = Vec::new();
    for (&owner, members) in &boxes {
        let share = members.iter().map(|agent| agent.share).fold(0.0, f64::max);
        nodes.push(shared_box(audit, owner, homes[owner].kind, members).sized(share));
    }

    let box_of = |agent: usize| boxes.keys().position(|owner| *owner == homes[agent].owner);
    let mut calls = BTreeSet::new();
    for (index, agent) in audit.agents.iter().enumerate() {
        let caller = agent.callers.first().and_then(|name| index_of(audit, name));
        if !agent.is_entry
            && boxes.len() <= MOST_CALLED
            && let Some(from) = caller.or(main_agent(audit)).and_then(box_of)
            && let Some(to) = box_of(index)
            && from != to
        {
            calls.insert([from, to]);
        }
    }
    let edges = calls.into_iter().map(|ends| (CALL, ends)).collect();
    lay_out(nodes, edges, AFTER_WIDTH)
}
