//! The specialists' graph: who meets whom, and who directly follows whom.

use std::cmp::Reverse;

use foldhash::HashMap;
use petgraph::graphmap::{DiGraphMap, UnGraphMap};

use super::chain_tally::Chain;
use super::flow::PairFlows;
use super::report::{Link, Pair};
use super::tally::{PairTally, Tally};
use crate::stats::{chance_of_overlap, share_interval};
use crate::trace::{Agent, Traffic};

const LINKS_LISTED: usize = 1_000;

/// The counts of the tally, by pair of agents.
pub struct Graph<'a> {
    traffic: &'a Traffic,
    tally: &'a Tally,
    by_name: HashMap<&'a str, Agent>,
    /// The number of conversations that hold both agents.
    together: UnGraphMap<Agent, u64>,
    succession: DiGraphMap<Agent, &'a PairTally>,
}

impl<'a> Graph<'a> {
    pub fn of(traffic: &'a Traffic, tally: &'a Tally, chains: &[Chain]) -> Self {
        let edges = tally.pairs.iter();
        Graph {
            traffic,
            tally,
            by_name: traffic.agents.iter().map(String::as_str).zip(0..).collect(),
            together: meetings(chains, traffic.agents.len()),
            succession: edges
                .map(|(&(first, then), counts)| (first, then, counts))
                .collect(),
        }
    }

    /// The number of conversations in the traffic.
    pub fn conversations(&self) -> u64 {
        self.tally.conversations
    }

    /// The share of the rarer agent's conversations that hold the other too, in any order.
    pub fn share_together(&self, a: &str, b: &str) -> f64 {
        let [a, b] = [a, b].map(|name| self.by_name[name]);
        let of_rarer = self.conversations_of(a).min(self.conversations_of(b));
        self.conversations_of_both(a, b) as f64 / of_rarer.max(1) as f64
    }

    fn conversations_of(&self, agent: Agent) -> u64 {
        self.tally.agents[agent as usize].conversations
    }

    fn conversations_of_both(&self, a: Agent, b: Agent) -> u64 {
        self.together.edge_weight(a, b).copied().unwrap_or(0)
    }

    /// Every pair, most conversations first. None merges yet: that is for the verdicts to say.
    pub fn pairs(&self, flows: &HashMap<(Agent, Agent), PairFlows>) -> Vec<Pair> {
        let mut edges: Vec<_> = self.succession.all_edges().collect();
        edges.sort_unstable_by_key(|&(first, then, counts)| {
            (Reverse(counts.conversations), first, then)
        });
        edges
            .into_iter()
            .map(|(first, then, counts)| self.pair(first, then, counts, flows.get(&(first, then))))
            .collect()
    }

    fn pair(
        &self,
        first: Agent,
        then: Agent,
        counts: &PairTally,
        flows: Option<&PairFlows>,
    ) -> Pair {
        let conversations_of = |agent| self.conversations_of(agent);
        let (rarer, commoner) = if conversations_of(first) <= conversations_of(then) {
            (first, then)
        } else {
            (then, first)
        };
        let both = self.conversations_of_both(first, then);
        let total = self.tally.conversations as f64;
        let few = conversations_of(rarer) as f64;
        let many = conversations_of(commoner) as f64;
        let met = both as f64;
        let followed = counts.conversations as f64;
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
            read: flows.map_or(0, |flows| flows.read.len() as u64),
            sampled: flows.map_or(0, |flows| flows.sampled.len() as u64),
            merges: false,
        }
    }

    /// The agents that share conversations.
    pub fn together(&self) -> Vec<Link> {
        let edges = self.together.all_edges();
        self.links(edges.map(|(a, b, conversations)| (a, b, *conversations)))
    }

    /// The agents that pass work back and forth.
    pub fn bounces(&self) -> Vec<Link> {
        let edges = self.succession.all_edges();
        self.links(edges.map(|(a, b, counts)| (a, b, counts.bounces)))
    }

    /// The edges with the most conversations, in that order.
    fn links(&self, edges: impl Iterator<Item = (Agent, Agent, u64)>) -> Vec<Link> {
        let mut edges: Vec<_> = edges
            .filter(|&(_, _, conversations)| conversations > 0)
            .collect();
        edges.sort_unstable_by_key(|&(a, b, conversations)| (Reverse(conversations), a, b));
        edges.truncate(LINKS_LISTED);
        let links = edges.into_iter().map(|(a, b, conversations)| Link {
            agents: [a, b].map(|agent| self.traffic.name(agent).into()),
            conversations,
        });
        links.collect()
    }
}

/// For each two agents that meet, the number of conversations that hold both.
fn meetings(chains: &[Chain], agent_count: usize) -> UnGraphMap<Agent, u64> {
    // Long chains meet the same pairs again and again, so a matrix counts them first.
    let mut matrix = vec![vec![0u32; agent_count]; agent_count];
    for chain in chains {
        let mut agents = chain.stages.concat();
        agents.sort_unstable();
        for (index, &a) in agents.iter().enumerate() {
            let row = &mut matrix[a as usize];
            for &b in &agents[index + 1..] {
                row[b as usize] += chain.conversations as u32;
            }
        }
    }
    let mut graph = UnGraphMap::new();
    for (a, row) in (0..).zip(matrix) {
        for (b, conversations) in (0..).zip(row) {
            if conversations > 0 {
                graph.add_edge(a, b, u64::from(conversations));
            }
        }
    }
    graph
}
