//! Production's chains, each with a trace to look at and the tools that were called on it.

use anyhow::Result;

use super::audience::Audience;
use super::chain_tally::{Chain, ChainTally};
use super::report::ChainReport;
use super::sampled::{SampledConversation, start_of};
use crate::recording::Private;
use crate::trace::{Agent, RunRecord, Sample, Traffic};

/// The most common chains get examples. Each one costs reading a piece of the files again.
const CITED: usize = 40;

/// The chains alone, without the rest of an audit.
pub struct Chains {
    /// These may go into a file that is meant for git.
    pub shareable: Vec<ChainReport>,
    /// These cite every trace by its own id.
    pub for_terminal: Private<Vec<ChainReport>>,
}

pub fn chains(traffic: &Traffic) -> Result<Chains> {
    let add = |tally: &mut ChainTally, runs: &[RunRecord]| {
        let specialists = runs.iter().filter(|run| traffic.is_specialist(run));
        tally.add(runs[0].conversation, specialists);
    };
    let tally = traffic.fold(ChainTally::default, add, ChainTally::merge);
    let chains = tally.into_chains();
    let examples = examples(&chains);
    let cited = examples.iter().map(|example| traffic.trace_of(*example));
    let sample = traffic.sample(cited, &examples)?;
    Ok(Chains {
        shareable: report(traffic, &chains, &sample, Audience::Anyone),
        for_terminal: report(traffic, &chains, &sample, Audience::Terminal).into(),
    })
}

/// The conversations that `report` will look at.
pub fn examples(chains: &[Chain]) -> Vec<u64> {
    let cited = chains.iter().take(CITED);
    cited.map(|chain| chain.example).collect()
}

pub(super) fn report(
    traffic: &Traffic,
    chains: &[Chain],
    sample: &Sample,
    audience: Audience,
) -> Vec<ChainReport> {
    let total: u64 = chains.iter().map(|chain| chain.conversations).sum();
    let names_of = |stage: &Vec<Agent>| {
        let names = stage.iter().map(|agent| traffic.name(*agent).to_owned());
        names.collect()
    };
    let mut reports = Vec::with_capacity(chains.len());
    for (rank, chain) in chains.iter().enumerate() {
        let mut example_traces = Vec::new();
        let mut tools = Vec::new();
        if rank < CITED {
            example_traces.push(audience.cite(sample, traffic.trace_of(chain.example)));
            tools = tools_called(&SampledConversation::of(traffic, sample, chain.example));
        }
        reports.push(ChainReport {
            stages: chain.stages.iter().map(names_of).collect(),
            conversations: chain.conversations,
            share: chain.conversations as f64 / total as f64,
            example_traces,
            tools,
        });
    }
    reports
}

/// The tools that answered, in order. Calls of one tool in a row count once.
fn tools_called(conversation: &SampledConversation) -> Vec<String> {
    let mut steps: Vec<_> = conversation
        .runs
        .iter()
        .flat_map(|sampled| sampled.run.own_tool_steps())
        .filter(|step| !step.failed)
        .collect();
    steps.sort_by_key(|step| start_of(step));
    let mut tools: Vec<_> = steps.iter().map(|step| step.name.clone()).collect();
    tools.dedup();
    tools
}
