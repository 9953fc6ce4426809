//! Writes each agent's measures and judgement into its report.

use std::cmp::Reverse;

use super::report::AgentReport;
use super::verdict::{Explanation, Judgement};
use crate::config::Thresholds;
use crate::forecast::Forecaster;
use crate::stats::share_interval;

/// A report for each agent that ran, in the order of the verdict table.
pub fn of_agents(
    judgements: &[Judgement],
    forecaster: &Forecaster,
    conversations: u64,
    thresholds: &Thresholds,
) -> Vec<AgentReport> {
    let mut reports: Vec<_> = judgements
        .iter()
        .filter(|judgement| judgement.agent.tally.conversations > 0)
        .map(|judgement| agent_report(judgement, forecaster, conversations, thresholds))
        .collect();
    // The sort is stable, so agents that tie stay in the order of their names.
    reports.sort_by_key(|agent| (agent.verdict, Reverse(agent.conversations)));
    reports
}

fn agent_report(
    judgement: &Judgement,
    forecaster: &Forecaster,
    conversations: u64,
    thresholds: &Thresholds,
) -> AgentReport {
    let agent = judgement.agent;
    let tally = agent.tally;
    let explanation = Explanation::of(judgement, thresholds);
    let own = tally.conversations as f64;
    let bill = forecaster.share_of(Some(agent.name));
    let bill = bill.filter(|_| tally.input.known().is_some());
    AgentReport {
        name: agent.name.into(),
        verdict: judgement.verdict(),
        merge_with: judgement.merge_with.clone(),
        confidence: judgement.confidence(),
        evidence: explanation.evidence,
        doubts: explanation.doubts,
        would_change: explanation.would_change,
        invocations: tally.invocations(),
        conversations: tally.conversations,
        share: own / conversations.max(1) as f64,
        share_interval: share_interval(own, conversations as f64),
        model_calls: (tally.model_calls > 0).then_some(tally.model_calls),
        input_tokens: tally.input.known(),
        output_tokens: tally.output.known(),
        cached_tokens: tally.cached,
        bill_share: bill.map(|bill| bill.bill_share),
        dollars: bill.and_then(|bill| bill.dollars),
        runs_without_tokens: tally.runs - tally.input.count,
        model: agent.model.clone(),
        is_entry: agent.is_entry,
        built_in: agent.is_built_in,
        callers: agent.callers.clone(),
        tool_runs: tally.tool_runs,
        handoff_runs: tally.handoff_runs,
        reads: tally.reads,
        several_turns: agent.turns.held,
        follow_ups: tally.follow_ups,
        parallel: tally.parallel,
        most_copies: tally.most_copies,
        failed_runs: tally.failed_runs,
        tool_calls: tally.tool_calls,
        tool_errors: tally.tool_errors,
        mean_seconds: tally.duration.mean_seconds(),
        tools: agent.tools.clone(),
        is_typed_tool: agent.is_typed_tool,
        example_traces: agent.example_traces.clone(),
    }
}
