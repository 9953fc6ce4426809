//! Which pairs of agents are bound closely enough to merge, and the groups that they form.

use std::cmp::Reverse;

use foldhash::HashSet;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::{DiGraphMap, UnGraphMap};

use super::judgement::FEW;
use crate::audit::report::Pair;
use crate::change::Verdict;
use crate::config::{Config, Thresholds};

const SIGNIFICANCE: f64 = 0.05;

/// What a pair's counts say about merging it.
#[derive(Clone, Copy, PartialEq)]
pub enum Bond {
    /// One seldom follows the other.
    Loose,
    /// The commoner agent is nearly as frequent without the rarer one.
    Chance,
    /// Too few conversations to rule chance out.
    Unproven,
    /// Both run in nearly every conversation, so only their order is evidence.
    FixedOrder,
    BeyondChance,
    ValueTravels,
}

impl Bond {
    /// `total` is the number of conversations in the traffic.
    pub fn of(pair: &Pair, total: u64, thresholds: &Thresholds) -> Bond {
        if pair.coupling < thresholds.min_coupling || pair.share < thresholds.min_share {
            return Bond::Loose;
        }
        let carried = pair.values.first().map_or(0, |flow| flow.conversations);
        if carried >= 2 && carried * 2 >= pair.sampled {
            return Bond::ValueTravels;
        }
        let is_in_nearly_all = pair.rarer_conversations * 20 >= total * 19;
        if is_in_nearly_all {
            return Bond::by_order(pair);
        }
        if let Some(without_rarer) = pair.without_rarer
            && pair.with_rarer < thresholds.min_lift * without_rarer
        {
            return Bond::Chance;
        }
        if pair.p_value > SIGNIFICANCE {
            return Bond::Unproven;
        }
        Bond::BeyondChance
    }

    fn by_order(pair: &Pair) -> Bond {
        if pair.conversations < FEW {
            Bond::Unproven
        } else if pair.reversed * 10 <= pair.conversations {
            Bond::FixedOrder
        } else {
            Bond::Chance
        }
    }

    fn binds(self) -> bool {
        matches!(
            self,
            Bond::FixedOrder | Bond::BeyondChance | Bond::ValueTravels
        )
    }
}

/// The merges that the pairs call for.
pub struct Merges<'a> {
    /// For each pair, whether it is the reason for a merge.
    pub by_pair: Vec<bool>,
    /// The sets of agents that those pairs connect, each in the order that work flows through it.
    pub groups: Vec<Vec<&'a str>>,
}

impl<'a> Merges<'a> {
    /// `bonds` has one item for each pair. `undecided` are the agents that have no verdict of their own.
    pub fn of(
        pairs: &'a [Pair],
        bonds: &[Bond],
        undecided: &HashSet<&str>,
        config: &Config,
    ) -> Self {
        let mut by_pair = Vec::with_capacity(pairs.len());
        for (pair, bond) in pairs.iter().zip(bonds) {
            let both_are_undecided =
                undecided.contains(&*pair.first) && undecided.contains(&*pair.then);
            by_pair.push(bond.binds() && both_are_undecided);
        }

        let told_to_merge: HashSet<&str> = config
            .agents
            .iter()
            .filter(|(_, declared)| declared.verdict == Some(Verdict::Merge))
            .map(|(name, _)| name.as_str())
            .collect();
        for agent in &told_to_merge {
            let closest = closest_pair(pairs, agent, &told_to_merge)
                .or_else(|| closest_pair(pairs, agent, undecided));
            if let Some(index) = closest {
                by_pair[index] = true;
            }
        }
        let groups = groups(pairs, &by_pair);
        Merges { by_pair, groups }
    }

    /// The other agents of this one's group, by name.
    pub fn partners_of(&self, agent: &str) -> Vec<String> {
        let group = self.groups.iter().find(|group| group.contains(&agent));
        let others = group.into_iter().flatten().filter(|name| **name != agent);
        let mut partners: Vec<String> = others.map(|name| name.to_string()).collect();
        partners.sort();
        partners
    }
}

/// The index of the most frequent pair that joins the agent to one of the candidates.
fn closest_pair(pairs: &[Pair], agent: &str, candidates: &HashSet<&str>) -> Option<usize> {
    pairs.iter().position(|pair| {
        let partner = pair.partner_of(agent);
        partner.is_some_and(|partner| candidates.contains(partner))
    })
}

fn groups<'a>(pairs: &'a [Pair], merges: &[bool]) -> Vec<Vec<&'a str>> {
    let edges: Vec<(&str, &str)> = pairs
        .iter()
        .zip(merges)
        .filter(|(_, merges)| **merges)
        .map(|(pair, _)| (pair.first.as_str(), pair.then.as_str()))
        .collect();
    let directed = DiGraphMap::<_, ()>::from_edges(edges.iter().copied());
    let downstream_first = tarjan_scc(&directed).concat();
    let mut groups = tarjan_scc(&UnGraphMap::<_, ()>::from_edges(edges));
    for group in &mut groups {
        group
            .sort_by_key(|agent| Reverse(downstream_first.iter().position(|other| other == agent)));
    }
    groups
}
