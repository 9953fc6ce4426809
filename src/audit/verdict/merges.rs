//! The groups that bound pairs form. Every two members of a group mostly run together.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::{DiGraphMap, UnGraphMap};

use super::bond::{Bond, rests_on_the_sample};
use crate::audit::graph::Graph;
use crate::audit::report::Pair;
use crate::change::Verdict;
use crate::config::{Config, Thresholds};

/// An agent merges with one of several unrelated partners only if that pair is this many times all the others.
const DOMINANT: u64 = 2;

/// The merges that the pairs call for.
pub struct Merges<'a> {
    /// For each pair, whether it is the reason for a merge.
    pub by_pair: Vec<bool>,
    /// The sets of agents that those pairs connect, each in the order that work flows through it.
    pub groups: Vec<Vec<&'a str>>,
    /// The agents that another sample might have grouped differently.
    pub(super) unsettled: HashSet<&'a str>,
}

/// The pairs, with what decides which of them merge.
pub(super) struct Candidates<'a, 'g> {
    pub pairs: &'a [Pair],
    /// One for each pair.
    pub bonds: &'g [Bond],
    /// The agents that have no verdict of their own.
    pub undecided: &'g HashSet<&'a str>,
    pub graph: &'g Graph<'g>,
    pub thresholds: &'g Thresholds,
}

impl<'a> Candidates<'a, '_> {
    /// For each pair, whether it merges. The most frequent pairs come first, and so have the first choice.
    fn merging(&self) -> Vec<bool> {
        let bound = self.bound_pairs_by_commoner();
        let mut groups = HashMap::<&str, Vec<&str>>::default();
        let mut by_pair = Vec::with_capacity(self.pairs.len());
        for (pair, bond) in self.pairs.iter().zip(self.bonds) {
            let merges = bond.binds()
                && self.are_both_undecided(pair)
                && !self.is_one_of_many(pair, &bound[pair.commoner()])
                && self.join(pair, &mut groups);
            by_pair.push(merges);
        }
        by_pair
    }

    fn are_both_undecided(&self, pair: &Pair) -> bool {
        self.undecided.contains(&*pair.first) && self.undecided.contains(&*pair.then)
    }

    fn run_together(&self, a: &str, b: &str) -> bool {
        a == b || self.graph.share_together(a, b) >= self.thresholds.min_coupling
    }

    fn bound_pairs_by_commoner(&self) -> HashMap<&'a str, Vec<&'a Pair>> {
        let mut bound = HashMap::<_, Vec<_>>::default();
        for pair in self.pairs {
            if Bond::at_any_share(pair, self.graph.conversations(), self.thresholds).binds() {
                bound.entry(pair.commoner()).or_default().push(pair);
            }
        }
        bound
    }

    /// Whether the commoner agent, whose bound pairs are `siblings`, is a step that unrelated specialists share.
    fn is_one_of_many(&self, pair: &Pair, siblings: &[&Pair]) -> bool {
        let unrelated = siblings
            .iter()
            .filter(|other| !self.run_together(&pair.rarer, &other.rarer));
        let elsewhere: u64 = unrelated.map(|other| other.conversations).sum();
        pair.conversations < DOMINANT * elsewhere
    }

    /// Joins the groups of the pair's agents if all their members run together, and says whether they are now one.
    fn join(&self, pair: &'a Pair, groups: &mut HashMap<&'a str, Vec<&'a str>>) -> bool {
        let group_of = |agent: &'a str| groups.get(agent).cloned().unwrap_or_else(|| vec![agent]);
        let first = group_of(&pair.first);
        let then = group_of(&pair.then);
        if first == then {
            return true;
        }
        let fits = |agent: &&str| then.iter().all(|other| self.run_together(agent, other));
        if !first.iter().all(fits) {
            return false;
        }
        let joined = [first, then].concat();
        for &agent in &joined {
            groups.insert(agent, joined.clone());
        }
        true
    }

    /// The agents that could merge with one another, where one of them has a pair that the sample does not settle.
    fn unsettled(&self) -> HashSet<&'a str> {
        let mut with_open_pair = HashSet::default();
        let mut could_merge = UnGraphMap::<&str, ()>::new();
        for (pair, &bond) in self.pairs.iter().zip(self.bonds) {
            let is_open = rests_on_the_sample(pair, self.graph.conversations(), self.thresholds);
            if is_open {
                with_open_pair.insert(pair.commoner());
            }
            if bond != Bond::Loose && (is_open || bond.binds()) && self.are_both_undecided(pair) {
                could_merge.add_edge(&pair.first, &pair.then, ());
            }
        }
        let mut linked = tarjan_scc(&could_merge);
        linked.retain(|agents| agents.iter().any(|agent| with_open_pair.contains(agent)));
        linked.into_iter().flatten().collect()
    }
}

impl<'a> Merges<'a> {
    pub(super) fn of(candidates: &Candidates<'a, '_>, config: &Config) -> Self {
        let Candidates {
            pairs, undecided, ..
        } = *candidates;
        let mut by_pair = candidates.merging();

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
        Merges {
            by_pair,
            groups,
            unsettled: candidates.unsettled(),
        }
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
