//! The system as it is today and as the worklist leaves it, as two diagrams.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::audit::{self, Audit, EdgeKind};
use crate::change::{Change, MergedAgent, Verdict};
use crate::eval::coverage::{Coverage, Status};
use crate::render::diagram::{Diagram, lay_out};
use crate::words::{count, percent, shortened};

/// The busiest. The table below the picture has them all.
pub const MOST_DRAWN: usize = 80;
/// Merges are always drawn. More gaps or other pairs than these would hide them.
const MOST_GAPS: usize = 6;
const MOST_PAIRS: usize = 10;
const LEAST_COUPLING: f64 = 0.1;
/// With more boxes, the router's arrows are left out: they all say the same, and hide the rest.
const MOST_CALLED: usize = 12;
const WIDTHS: [f64; 2] = [680.0, 440.0];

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

fn sized(
    name: String,
    detail: String,
    verdict: Verdict,
    agent: usize,
    share: f64,
    has_gap: bool,
) -> (Node, [usize; 2]) {
    let (label, detail) = (
        shortened(&crate::escape::terminal(&name), 22),
        format!("{detail}{}", if has_gap { ", no task" } else { "" }),
    );
    let text = textwrap::core::display_width(&label).max(detail.len() * 7 / 8);
    let size = [
        (text * 8 + 30).max(90 + (60.0 * share.sqrt()) as usize),
        40 + (40.0 * share.sqrt()) as usize,
    ];
    (
        Node {
            name,
            label,
            detail,
            verdict,
            agent,
            has_gap,
        },
        size,
    )
}

fn drawn(audit: &Audit) -> Vec<usize> {
    let mut drawn: Vec<_> = (0..audit.agents.len()).collect();
    drawn.sort_by_key(|index| std::cmp::Reverse(audit.agents[*index].conversations));
    drawn.truncate(MOST_DRAWN);
    drawn.sort_unstable();
    drawn
}

pub fn today(audit: &Audit, coverage: Option<&Coverage>) -> Picture {
    let all_gaps = coverage
        .iter()
        .flat_map(|coverage| &coverage.chains)
        .filter(|chain| chain.is_gap())
        .map(|chain| &chain.agents);
    let (alone, chained): (Vec<_>, Vec<_>) = all_gaps.partition(|chain| chain.len() == 1);
    let gaps = || alone.iter().chain(chained.iter().take(MOST_GAPS));
    // After a kept merge, a chain names both of its agents at once.
    let is = |step: &str, agent: usize| MergedAgent::name_includes(step, &audit.agents[agent].name);
    // A step that another chain covers is marked only where it ends the gap, so that every gap has a mark.
    let is_gap = |from: usize, to: usize| {
        let is_step = |two: &[String]| is(&two[0], from) && is(&two[1], to);
        let mut covered = coverage
            .iter()
            .flat_map(|coverage| &coverage.chains)
            .filter(|chain| chain.status > Status::Failing);
        let looked_at = if covered.any(|chain| chain.agents.windows(2).any(is_step)) {
            1
        } else {
            usize::MAX
        };
        gaps().any(|chain| chain.windows(2).rev().take(looked_at).any(is_step))
    };
    let drawn = drawn(audit);
    let node = |&index: &usize| {
        let (agent, has_gap) = (
            &audit.agents[index],
            gaps().any(|chain| chain.len() == 1 && is(&chain[0], index)),
        );
        sized(
            agent.name.clone(),
            format!("{}, {}", agent.verdict, percent(agent.share)),
            agent.verdict,
            index,
            agent.share,
            has_gap,
        )
    };
    let (mut edges, mut pairs) = (Vec::new(), 0);
    for edge in audit::edges(audit, |pair| {
        gaps().any(|chain| {
            chain
                .windows(2)
                .any(|two| two == [&*pair.first, &*pair.then])
        })
    }) {
        let about = Edge {
            coupling: edge.coupling,
            merges: matches!(edge.kind, EdgeKind::Merge),
            has_gap: is_gap(edge.from, edge.to),
        };
        let is_shown = match edge.kind {
            _ if edge.from == edge.to => false,
            _ if about.merges || about.has_gap => true,
            EdgeKind::Call => drawn.len() <= MOST_CALLED || !audit.agents[edge.from].is_entry,
            _ => {
                pairs += 1;
                pairs <= MOST_PAIRS && edge.coupling >= Some(LEAST_COUPLING)
            }
        };
        if let (Ok(from), Ok(to), true) = (
            drawn.binary_search(&edge.from),
            drawn.binary_search(&edge.to),
            is_shown,
        ) {
            edges.push((about, [from, to]));
        }
    }
    lay_out(drawn.iter().map(node).collect(), edges, WIDTHS[0])
}

pub fn after(audit: &Audit, changes: &[&Change]) -> Picture {
    let index_of = |name: &str| audit.agents.iter().position(|agent| agent.name == name);
    let main = audit.agents.iter().position(|agent| agent.is_entry);
    // For each agent, the one whose box it ends up in, and what that box is.
    let mut homes: Vec<_> = audit
        .agents
        .iter()
        .enumerate()
        .map(|(index, agent)| {
            (
                index,
                if agent.is_entry {
                    Verdict::Main
                } else {
                    Verdict::Keep
                },
            )
        })
        .collect();
    for change in changes {
        let members: Vec<_> = change
            .members(|name| index_of(name).is_some())
            .iter()
            .filter_map(|name| index_of(name))
            .collect();
        let Some(&first) = members.first() else {
            continue;
        };
        let home = match change {
            Change::Fold(_) => (
                main.or(homes
                    .iter()
                    .find(|home| home.1 == Verdict::Main)
                    .map(|home| home.0))
                    .unwrap_or(first),
                Verdict::Main,
            ),
            Change::Merge(_) => (first, Verdict::Merge),
            _ => (first, Verdict::AsTool),
        };
        members.into_iter().for_each(|member| homes[member] = home);
    }
    let mut boxes = BTreeMap::<usize, Vec<usize>>::new();
    let drawn = drawn(audit);
    (0..homes.len())
        .filter(|agent| drawn.contains(&homes[*agent].0))
        .for_each(|agent| boxes.entry(homes[agent].0).or_default().push(agent));
    let node = |(&home, members): (&usize, &Vec<usize>)| {
        let (own, verdict) = (&audit.agents[home], homes[home].1);
        let names = members
            .iter()
            .map(|member| &*audit.agents[*member].name)
            .collect::<Vec<_>>()
            .join(" + ");
        let (name, detail) = match verdict {
            Verdict::Main if main.is_none() => (
                "single loop".into(),
                format!("{} folded in", count(members.len() as u64, "agent")),
            ),
            Verdict::Main if members.len() > 1 => (
                own.name.clone(),
                format!("main, {} folded in", members.len() - 1),
            ),
            Verdict::Main => (names, "main".into()),
            Verdict::Merge => (names, "one specialist".into()),
            Verdict::AsTool => (names, "typed tool".into()),
            _ => (names, "as it is".into()),
        };
        sized(
            name,
            detail,
            verdict,
            home,
            members
                .iter()
                .map(|member| audit.agents[*member].share)
                .fold(0.0, f64::max),
            false,
        )
    };
    let place = |agent: usize| boxes.keys().position(|home| *home == homes[agent].0);
    let mut calls = std::collections::BTreeSet::new();
    for (index, agent) in audit
        .agents
        .iter()
        .enumerate()
        .filter(|(_, agent)| !agent.is_entry)
    {
        let ends = agent
            .callers
            .first()
            .and_then(|caller| index_of(caller))
            .or(main)
            .and_then(place)
            .zip(place(index));
        calls.extend(ends.filter(|(from, to)| from != to).map(<[usize; 2]>::from));
    }
    lay_out(
        boxes.iter().map(node).collect(),
        calls
            .into_iter()
            .filter(|_| boxes.len() <= MOST_CALLED)
            .map(|ends| (CALL, ends))
            .collect(),
        WIDTHS[1],
    )
}
