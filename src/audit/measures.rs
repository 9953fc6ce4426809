//! What is known of each agent, before any verdict.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde_json::Value;

use super::sampled::{Sampled, SampledRun};
use super::tally::{AgentTally, Tally};
use super::turns::Turns;
use crate::recording::Via;
use crate::trace::{Definition, Traffic};

/// An input by one of these names is a brief in free text.
const BRIEF_NAMES: [&str; 8] = [
    "input", "request", "task", "query", "prompt", "brief", "question", "message",
];

/// One agent's counts over all traffic, with what the sample and its definition add.
pub struct Measures<'a> {
    pub name: &'a str,
    pub tally: &'a AgentTally,
    pub turns: Turns,
    pub is_entry: bool,
    /// The framework ships it, so the user cannot edit it.
    pub is_built_in: bool,
    /// The model of most of its runs.
    pub model: Option<String>,
    /// The agents that call it, most calls first.
    pub callers: Vec<String>,
    /// Its own tools, as the sample and its definition show them.
    pub tools: Vec<String>,
    /// It is called as a tool with typed inputs, and returns a structure.
    pub is_typed_tool: bool,
    pub example_traces: Vec<String>,
}

/// The measures of every agent, in the order of `traffic.agents`.
pub fn of_agents<'a>(
    traffic: &'a Traffic,
    tally: &'a Tally,
    sampled: &Sampled,
    turns: &[Turns],
    definitions: &BTreeMap<String, Definition>,
) -> Vec<Measures<'a>> {
    let mut measures = Vec::new();
    for (index, name) in traffic.agents.iter().enumerate() {
        let tally = &tally.agents[index];
        let runs = &sampled.by_agent[index];
        let definition = definitions.get(name);
        let traced_model = by_count(&tally.models, traffic.models()).into_iter().next();
        let example_traces = tally
            .cited()
            .iter()
            .map(|conversation| sampled.cite(traffic.trace_of(*conversation)))
            .filter(|id| !id.is_empty());
        measures.push(Measures {
            name,
            tally,
            turns: turns[index],
            is_entry: traffic.is_entry[index],
            is_built_in: definition.is_none() && traffic.intake.is_built_in_agent(name),
            model: traced_model.or_else(|| definition?.model.clone()),
            callers: by_count(&tally.callers, &traffic.agents),
            tools: tool_names(runs, definition),
            is_typed_tool: !runs.is_empty() && runs.iter().all(is_typed_call),
            example_traces: example_traces.collect(),
        });
    }
    measures
}

/// The names that `counts` has indexes of, the highest count first.
fn by_count(counts: &HashMap<u32, u64>, names: &[String]) -> Vec<String> {
    let mut ranked: Vec<_> = counts
        .iter()
        .map(|(index, count)| (Reverse(*count), &names[*index as usize]))
        .collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, name)| name.clone()).collect()
}

/// The tools that the runs called, and then those that only the definition lists.
fn tool_names(runs: &[SampledRun], definition: Option<&Definition>) -> Vec<String> {
    let steps = runs.iter().flat_map(|sampled| sampled.run.own_tool_steps());
    let called: BTreeSet<&String> = steps.map(|step| &step.name).collect();
    let listed = definition.iter().flat_map(|definition| &definition.tools);
    let only_listed = listed.filter(|tool| !called.contains(tool));
    called.iter().copied().chain(only_listed).cloned().collect()
}

/// Whether the run was called as a tool with more than a brief, and returned a JSON object.
fn is_typed_call(run: &SampledRun) -> bool {
    let Some(inputs) = run.brief().as_object() else {
        return false;
    };
    let Some(reply) = run.last_reply() else {
        return false;
    };
    run.record.via == Via::Tool
        && inputs.keys().any(|key| !BRIEF_NAMES.contains(&&**key))
        && serde_json::from_str::<Value>(reply.text.reveal()).is_ok_and(|reply| reply.is_object())
}
