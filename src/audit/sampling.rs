//! Chooses the conversations that are read a second time, for their content.

use std::collections::BTreeSet;

use anyhow::Result;

use super::chain_tally::Chain;
use super::chains;
use super::tally::{SAMPLE_PER_AGENT, Tally};
use crate::trace::{Sample, Traffic};

/// Content is read for about this many model and tool calls, and for one conversation of each agent at least.
const SAMPLED_CALLS: u64 = 10_000;
/// From this many conversations, a trace is spread over so much of the files that each one read again counts.
const HEAVY_TRAFFIC: u64 = 10_000;
const SAMPLE_PER_AGENT_IN_HEAVY_TRAFFIC: usize = 4;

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

fn calls_in(traffic: &Traffic, conversation: u64) -> u64 {
    let runs = traffic.conversation(conversation).iter();
    runs.map(|run| u64::from(run.model_calls + run.tool_calls))
        .sum()
}

/// Reads the content of the `chosen` conversations, and the id of every trace that the report cites.
pub fn read(traffic: &Traffic, tally: &Tally, chains: &[Chain], chosen: &[u64]) -> Result<Sample> {
    let chain_examples = chains::examples(chains);
    let mut with_content = chosen.to_vec();
    if !is_heavy(tally) {
        with_content.extend(&chain_examples);
    }
    let agent_examples = tally.agents.iter().flat_map(|agent| agent.cited());
    let cited = agent_examples
        .chain(&chain_examples)
        .map(|conversation| traffic.trace_of(*conversation));
    traffic.sample(cited, &with_content)
}
