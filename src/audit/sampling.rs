//! Chooses the conversations that are read a second time, for their content.

use std::collections::BTreeSet;

use anyhow::Result;

use super::chain_tally::Chain;
use super::chains;
use super::tally::{SAMPLE_OF_ALL, SAMPLE_PER_AGENT, Tally};
use crate::trace::{Sample, Traffic};

/// Content is read for about this many model and tool calls, and for one conversation of each agent at least.
const SAMPLED_CALLS: u64 = 10_000;
/// From this many conversations, a trace is spread over so much of the files that each one read again counts.
const HEAVY_TRAFFIC: u64 = 10_000;
const SAMPLE_PER_AGENT_IN_HEAVY_TRAFFIC: usize = 4;
const SAMPLE_OF_ALL_IN_HEAVY_TRAFFIC: usize = 64;

/// A conversation that the forecast replays.
pub struct Drawn {
    pub conversation: u64,
    /// How many of the traffic's conversations it stands for.
    pub weight: f64,
}

fn is_heavy(tally: &Tally) -> bool {
    tally.conversations >= HEAVY_TRAFFIC
}

/// Takes each agent's conversations in turn, lowest hash first, so that a rare agent is covered too.
pub fn choose(traffic: &Traffic, tally: &Tally) -> Vec<u64> {
    let per_agent = if is_heavy(tally) {
        SAMPLE_PER_AGENT_IN_HEAVY_TRAFFIC
    } else {
        SAMPLE_PER_AGENT
    };
    let mut chosen = BTreeSet::new();
    let mut calls = 0;
    for rank in 0..per_agent {
        for agent in &tally.agents {
            let Some(&conversation) = agent.examples.hashes().get(rank) else {
                continue;
            };
            let has_room = rank == 0 || calls < SAMPLED_CALLS;
            if has_room && chosen.insert(conversation) {
                calls += calls_in(traffic, conversation);
            }
        }
    }
    chosen.into_iter().collect()
}

/// The `chosen` conversations, which favour rare agents, and the lowest hashes of all, which do not. Each is weighted
/// by the inverse of its chance to be among them.
pub fn draw(traffic: &Traffic, tally: &Tally, chosen: &[u64]) -> Vec<Drawn> {
    let most = if is_heavy(tally) {
        SAMPLE_OF_ALL_IN_HEAVY_TRAFFIC
    } else {
        SAMPLE_OF_ALL
    };
    let mut drawn = BTreeSet::from_iter(chosen.iter().copied());
    let mut calls = 0;
    for &conversation in tally.examples.hashes().iter().take(most) {
        if calls < SAMPLED_CALLS && drawn.insert(conversation) {
            calls += calls_in(traffic, conversation);
        }
    }
    let share_drawn = |lowest: &[u64], of: u64| {
        let taken = lowest.iter().take_while(|hash| drawn.contains(hash));
        taken.count() as f64 / of.max(1) as f64
    };
    let of_all = share_drawn(tally.examples.hashes(), tally.conversations);
    let of_agents = tally
        .agents
        .iter()
        .map(|own| share_drawn(own.examples.hashes(), own.conversations));
    let of_agents = Vec::from_iter(of_agents);
    let drawn = Vec::from_iter(drawn);
    let mut weighted = Vec::new();
    for (&conversation, runs) in drawn.iter().zip(traffic.runs_of(&drawn)) {
        let chances = runs.iter().map(|run| of_agents[run.agent as usize]);
        let weight = 1.0 / chances.fold(of_all, f64::max);
        weighted.push(Drawn {
            conversation,
            weight,
        });
    }
    weighted
}

fn calls_in(traffic: &Traffic, conversation: u64) -> u64 {
    let runs = traffic.conversation(conversation).iter();
    runs.map(|run| u64::from(run.model_calls + run.tool_calls))
        .sum()
}

/// Reads the content of the `drawn` conversations and of `others`, and the id of every trace that the report cites.
pub fn read(
    traffic: &Traffic,
    tally: &Tally,
    chains: &[Chain],
    drawn: &[Drawn],
    others: &[u64],
) -> Result<Sample> {
    let chain_examples = chains::examples(chains);
    let mut with_content = Vec::from_iter(drawn.iter().map(|own| own.conversation));
    with_content.extend(others);
    if !is_heavy(tally) {
        with_content.extend(&chain_examples);
    }
    with_content.sort_unstable();
    with_content.dedup();
    let agent_examples = tally.agents.iter().flat_map(|agent| agent.cited());
    let cited = agent_examples
        .chain(&chain_examples)
        .map(|conversation| traffic.trace_of(*conversation));
    traffic.sample(cited, &with_content)
}
