//! Production's chains, each with a trace to look at and the tools that were called on it.

use anyhow::Result;

use super::chain_tally::{Chain, ChainTally};
use super::flow::own_tools;
use super::report::ChainReport;
use crate::trace::{Agent, RunRecord, Sample, Traffic};

/// The most common chains get examples. Each one costs reading a piece of the files again.
const CITED: usize = 40;

/// The conversations that `report` will look at.
pub fn examples(chains: &[Chain]) -> Vec<u64> {
    chains
        .iter()
        .take(CITED)
        .flat_map(|chain| chain.examples.hashes().first().copied())
        .collect()
}

pub fn report(traffic: &Traffic, chains: &[Chain], sample: &Sample) -> Vec<ChainReport> {
    let total: u64 = chains.iter().map(|chain| chain.conversations).sum();
    let named = |stage: &Vec<Agent>| {
        stage
            .iter()
            .map(|agent| traffic.name(*agent).to_owned())
            .collect()
    };
    let report = |(rank, chain): (usize, &Chain)| {
        let example = chain
            .examples
            .hashes()
            .first()
            .copied()
            .filter(|_| rank < CITED);
        let runs = example.map_or(&[][..], |example| traffic.conversation(example));
        let mut calls: Vec<_> = runs
            .iter()
            .filter_map(|run| sample.content(run))
            .flat_map(own_tools)
            .collect();
        calls.sort_by_key(|call| call.start);
        let mut tools: Vec<_> = calls
            .iter()
            .filter(|call| !call.failed)
            .map(|call| call.content.tool.clone())
            .collect();
        tools.dedup();
        ChainReport {
            stages: chain.stages.iter().map(named).collect(),
            conversations: chain.conversations,
            share: chain.conversations as f64 / total as f64,
            example_traces: example
                .map(|example| sample.id(traffic.trace_of(example)).into())
                .into_iter()
                .collect(),
            tools,
        }
    };
    chains.iter().enumerate().map(report).collect()
}

/// The chains alone, without the rest of an audit.
pub fn chains(traffic: &Traffic) -> Result<Vec<ChainReport>> {
    let add = |tally: &mut ChainTally, runs: &[RunRecord]| {
        tally.add(
            runs[0].conversation,
            runs.iter().filter(|run| traffic.is_specialist(run)),
        )
    };
    let chains = traffic
        .fold(ChainTally::default, add, ChainTally::merge)
        .into_chains();
    let examples = examples(&chains);
    let sample = traffic.sample(
        examples.iter().map(|example| traffic.trace_of(*example)),
        &examples,
    )?;
    Ok(report(traffic, &chains, &sample))
}
