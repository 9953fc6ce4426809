//! Each agent's numbers, before any verdict.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde_json::Value;

use super::report::{AgentReport, Reads};
use super::tally::{AgentTally, Tally};
use crate::change::{Confidence, Verdict};
use crate::recording::Via;
use crate::stats::{median, share_interval};
use crate::trace::{RunContent, Sample, Traffic};

/// In the order of `traffic.agents`.
pub fn of_agents(
    traffic: &Traffic,
    tally: &mut Tally,
    sample: &Sample,
    sampled: &[u64],
) -> Vec<AgentReport> {
    let mut contents = vec![Vec::new(); traffic.agents.len()];
    for run in sampled.iter().flat_map(|hash| traffic.conversation(*hash)) {
        contents[run.agent as usize].extend(sample.content(run).map(|content| (run.via, content)));
    }
    let total = tally.conversations;
    let report = |(index, counts): (usize, &mut AgentTally)| {
        let tools = contents[index]
            .iter()
            .flat_map(|(_, content)| &content.tools)
            .filter(|tool| !tool.reaches_agent);
        let tools: BTreeSet<_> = tools.map(|tool| tool.content.tool.clone()).collect();
        AgentReport {
            name: traffic.agents[index].clone(),
            verdict: Verdict::Fold,
            merge_with: Vec::new(),
            confidence: Confidence::High,
            evidence: Vec::new(),
            doubts: Vec::new(),
            would_change: String::new(),
            invocations: counts.runs + counts.unlogged_runs,
            conversations: counts.conversations,
            share: counts.conversations as f64 / total.max(1) as f64,
            share_interval: share_interval(counts.conversations as f64, total as f64),
            model_calls: (counts.model_calls > 0).then_some(counts.model_calls),
            input_tokens: counts.input.known(),
            output_tokens: counts.output.known(),
            cached_tokens: counts.cached,
            runs_without_tokens: counts.runs - counts.input.count,
            model: by_count(&counts.models, traffic.models())
                .into_iter()
                .next(),
            is_entry: traffic.is_entry[index],
            built_in: false,
            callers: by_count(&counts.callers, &traffic.agents),
            tool_runs: counts.tool_runs,
            handoff_runs: counts.handoff_runs,
            reads: reads(counts),
            several_turns: counts.several_turns,
            follow_ups: counts.follow_ups,
            parallel: counts.parallel,
            most_copies: counts.most_copies,
            failed_runs: counts.failed_runs,
            tool_calls: counts.tool_calls,
            tool_errors: counts.tool_errors,
            mean_seconds: counts.duration.mean_seconds(),
            tools: tools.into_iter().collect(),
            is_typed_tool: !contents[index].is_empty()
                && contents[index]
                    .iter()
                    .all(|(via, content)| *via == Via::Tool && is_typed(content)),
            example_traces: Vec::new(),
        }
    };
    tally
        .agents
        .par_iter_mut()
        .enumerate()
        .map(report)
        .collect()
}

fn by_count(counts: &foldhash::HashMap<u32, u64>, names: &[String]) -> Vec<String> {
    let mut ranked: Vec<_> = counts
        .iter()
        .map(|(name, count)| (std::cmp::Reverse(*count), &names[*name as usize]))
        .collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, name)| name.clone()).collect()
}

fn reads(counts: &mut AgentTally) -> Option<Reads> {
    if counts.added.len() < counts.totals.len() {
        return Some(Reads {
            added: median(&mut counts.totals)?,
            from_totals: true,
            returns: None,
            own_start: None,
        });
    }
    Some(Reads {
        added: median(&mut counts.added)?,
        from_totals: false,
        returns: median(&mut counts.returns),
        own_start: median(&mut counts.own_start),
    })
}

/// More than a brief goes in, and a JSON object comes back.
fn is_typed(content: &RunContent) -> bool {
    let is_brief = |name: &String| {
        [
            "input", "request", "task", "query", "prompt", "brief", "question", "message",
        ]
        .contains(&name.as_str())
    };
    let reply = content
        .model_calls
        .last()
        .and_then(|call| call.reply.as_deref());
    content
        .brief
        .as_object()
        .is_some_and(|inputs| !inputs.keys().all(is_brief))
        && reply.is_some_and(|reply| {
            serde_json::from_str::<Value>(reply).is_ok_and(|result| result.is_object())
        })
}
