//! The specialists' graph: who meets whom, and who directly follows whom.

use foldhash::HashMap;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::{DiGraphMap, UnGraphMap};

use super::chain_tally::Chain;
use super::flow::PairFlows;
use super::report::{Link, Pair};
use super::tally::{PairTally, Tally};
use crate::stats::{chance_of_overlap, share_interval};
use crate::trace::{Agent, Traffic};

const LINKS_LISTED: usize = 1_000;

pub struct Graph<'a> {
    traffic: &'a Traffic,
    tally: &'a Tally,
    together: UnGraphMap<Agent, u64>,
    succession: DiGraphMap<Agent, &'a PairTally>,
}

impl<'a> Graph<'a> {
    pub fn of(traffic: &'a Traffic, tally: &'a Tally, chains: &[Chain]) -> Self {
        // Long chains meet the same pairs again and again, so a matrix counts them first.
        let size = traffic.agents.len();
        let mut met = vec![0u32; size * size];
        for chain in chains {
            let mut agents = chain.stages.concat();
            agents.sort_unstable();
            for (index, a) in agents.iter().enumerate() {
                agents[index + 1..].iter().for_each(|b| {
                    met[*a as usize * size + *b as usize] += chain.conversations as u32
                });
            }
        }
        let met = met.into_iter().enumerate().filter(|(_, count)| *count > 0);
        let together = met
            .map(|(cell, count)| {
                (
                    (cell / size) as Agent,
                    (cell % size) as Agent,
                    u64::from(count),
                )
            })
            .collect();
        Graph {
            traffic,
            tally,
            together,
            succession: tally
                .pairs
                .iter()
                .map(|((first, then), counts)| (*first, *then, counts))
                .collect(),
        }
    }

    /// Most conversations first.
    pub fn pairs(&self, flows: &HashMap<(Agent, Agent), PairFlows>) -> Vec<Pair> {
        let mut pairs: Vec<_> = self
            .succession
            .all_edges()
            .map(|(first, then, counts)| self.pair(first, then, counts, flows.get(&(first, then))))
            .collect();
        pairs.sort_by(|a, b| {
            (b.conversations, &a.first, &a.then).cmp(&(a.conversations, &b.first, &b.then))
        });
        pairs
    }

    fn pair(
        &self,
        first: Agent,
        then: Agent,
        counts: &PairTally,
        flows: Option<&PairFlows>,
    ) -> Pair {
        let conversations_of = |agent: Agent| self.tally.agents[agent as usize].conversations;
        let (rarer, commoner) = if conversations_of(first) <= conversations_of(then) {
            (first, then)
        } else {
            (then, first)
        };
        let both = self.together.edge_weight(first, then).copied().unwrap_or(0);
        let [total, few, many, met, followed] = [
            self.tally.conversations,
            conversations_of(rarer),
            conversations_of(commoner),
            both,
            counts.conversations,
        ]
        .map(|count| count as f64);
        Pair {
            first: self.traffic.name(first).into(),
            then: self.traffic.name(then).into(),
            conversations: counts.conversations,
            rarer: self.traffic.name(rarer).into(),
            rarer_conversations: conversations_of(rarer),
            coupling: followed / few,
            coupling_interval: share_interval(followed, few),
            share: followed / total,
            lift: met * total / (few * many),
            with_rarer: met / few,
            without_rarer: (total > few).then(|| (many - met) / (total - few)),
            p_value: chance_of_overlap(
                self.tally.conversations,
                conversations_of(rarer),
                conversations_of(commoner),
                both,
            ),
            reversed: self
                .succession
                .edge_weight(then, first)
                .map_or(0, |reverse| reverse.conversations),
            occurrences: counts.occurrences,
            handoffs: counts.handoffs,
            mean_gap_seconds: counts.gap.mean_seconds(),
            values: flows.map(PairFlows::flows).unwrap_or_default(),
            sampled: flows.map_or(0, |flows| flows.sampled.len() as u64),
            merges: false,
        }
    }

    pub fn together(&self) -> Vec<Link> {
        self.links(
            self.together
                .all_edges()
                .map(|(a, b, count)| (a, b, *count)),
        )
    }

    pub fn bounces(&self) -> Vec<Link> {
        self.links(
            self.succession
                .all_edges()
                .map(|(a, b, counts)| (a, b, counts.bounces)),
        )
    }

    fn links(&self, edges: impl Iterator<Item = (Agent, Agent, u64)>) -> Vec<Link> {
        let mut edges: Vec<_> = edges
            .filter(|(.., count)| *count > 0)
            .map(|(a, b, count)| (std::cmp::Reverse(count), a, b))
            .collect();
        edges.sort_unstable();
        let link = |(count, a, b): (std::cmp::Reverse<u64>, _, _)| Link {
            agents: [a, b].map(|agent| self.traffic.name(agent).into()),
            conversations: count.0,
        };
        edges.into_iter().take(LINKS_LISTED).map(link).collect()
    }
}

/// The sets of agents that merging pairs connect, each in the order that work flows through it.
pub fn merge_groups(pairs: &[Pair]) -> Vec<Vec<&str>> {
    let edges = || {
        pairs
            .iter()
            .filter(|pair| pair.merges)
            .map(|pair| (pair.first.as_str(), pair.then.as_str()))
    };
    let downstream_first = tarjan_scc(&DiGraphMap::<_, ()>::from_edges(edges())).concat();
    let mut groups = tarjan_scc(&UnGraphMap::<_, ()>::from_edges(edges()));
    for group in &mut groups {
        group.sort_by_key(|agent| {
            std::cmp::Reverse(downstream_first.iter().position(|other| other == agent))
        });
    }
    groups
}
