//! The changes to make, in order, each with an estimate. `docs/verdicts.md` gives the method.

use std::cmp::Reverse;

use anyhow::Result;

use super::chain_tally::Chain;
use super::counters::Sum;
use super::measures::Measures;
use super::report::{Estimate, Pair, Question, WorkItem};
use super::verdict::Verdicts;
use crate::change::{Change, MergedAgent, Verdict};
use crate::forecast::{Forecaster, Shift};
use crate::words::two_figures;

/// A change, with its effect summed over all the conversations that it touches.
struct Proposal {
    verdict: Verdict,
    change: Change,
    conversations: u64,
    calls_removed: f64,
    seconds_removed: Option<f64>,
    tokens_added: Option<f64>,
}

/// The worklist: merges, then folds, then tools. `total` is the number of conversations in the traffic.
pub fn plan(
    verdicts: &Verdicts,
    pairs: &[Pair],
    questions: &[Question],
    chains: &[Chain],
    total: u64,
    forecaster: &Forecaster,
) -> Result<Vec<WorkItem>> {
    let agents: Vec<&Measures> = verdicts.judgements.iter().map(|one| one.agent).collect();
    let mut all_waits = Sum::default();
    for agent in &agents {
        all_waits.merge(agent.tally.wait);
    }

    let mut proposals = Vec::new();
    for group in &verdicts.merges.groups {
        let is_fixed = |agent: &&Measures| agent.is_built_in && group.contains(&agent.name);
        if !agents.iter().any(is_fixed) {
            proposals.push(merge(group, &agents, pairs, chains));
        }
    }
    for judgement in &verdicts.judgements {
        let agent = judgement.agent;
        if agent.is_built_in || agent.tally.conversations == 0 {
            continue;
        }
        match judgement.verdict() {
            Verdict::Fold => proposals.push(fold(agent, all_waits)),
            Verdict::AsTool if !agent.is_typed_tool => proposals.push(as_tool(agent)),
            _ => {}
        }
    }
    proposals.sort_by_cached_key(|proposal| {
        let agents = proposal.change.agents().to_vec();
        (proposal.verdict, Reverse(proposal.conversations), agents)
    });
    let mut items = Vec::new();
    let mut made = Vec::new();
    let mut before = forecaster.shift(&made)?;
    for proposal in proposals {
        let mut item = work_item(proposal, questions, total);
        if let Ok(planned) = forecaster.plan(&made, &item.change, None) {
            item.how = planned.how;
            made.push(planned);
            let after = forecaster.shift(&made)?;
            item.shift = after - before;
            before = after;
        }
        items.push(item);
    }
    Ok(items)
}

/// A delegation costs the call that sends the brief and the one that reports back. A handoff costs the first only.
fn calls_spent_passing_work(passes: u64, handoffs: u64) -> f64 {
    (2 * passes - handoffs) as f64
}

/// `agents` are in the order of `Traffic::agents`, as chains index them.
fn merge(group: &[&str], agents: &[&Measures], pairs: &[Pair], chains: &[Chain]) -> Proposal {
    let is_inside = |pair: &&Pair| group.contains(&&*pair.first) && group.contains(&&*pair.then);
    let inside: Vec<&Pair> = pairs.iter().filter(is_inside).collect();
    let calls = inside
        .iter()
        .map(|pair| calls_spent_passing_work(pair.occurrences, pair.handoffs));
    let seconds = inside
        .iter()
        .map(|pair| Some(pair.mean_gap_seconds? * pair.occurrences as f64));

    let mut conversations = 0;
    for chain in chains {
        let in_chain = chain.stages.iter().flatten();
        let members = in_chain.filter(|agent| group.contains(&agents[**agent as usize].name));
        if members.count() > 1 {
            conversations += chain.conversations;
        }
    }
    Proposal {
        verdict: Verdict::Merge,
        change: Change::Merge(group.iter().map(|name| name.to_string()).collect()),
        conversations,
        calls_removed: calls.sum(),
        seconds_removed: seconds.sum(),
        tokens_added: Some(0.0),
    }
}

/// `all_waits` stands in where the agent's own waits were not timed.
fn fold(agent: &Measures, all_waits: Sum) -> Proposal {
    let tally = agent.tally;
    // A run that continues a conversation was sent for by nobody.
    let sent_for = tally.tool_runs + tally.handoff_runs;
    let passes = if agent.callers.is_empty() || sent_for == 0 {
        tally.invocations()
    } else {
        sent_for
    };
    let wait = tally.wait.mean_seconds().or(all_waits.mean_seconds());
    let tokens_in_a_run = tally
        .reads
        .map(|reads| reads.added + reads.own_start.unwrap_or(0.0));
    Proposal {
        verdict: Verdict::Fold,
        change: Change::Fold(vec![agent.name.into()]),
        conversations: tally.conversations,
        calls_removed: calls_spent_passing_work(passes, tally.handoff_runs),
        seconds_removed: wait.map(|seconds| seconds * passes as f64),
        tokens_added: tokens_in_a_run.map(|tokens| tokens * tally.invocations() as f64),
    }
}

fn as_tool(agent: &Measures) -> Proposal {
    let tally = agent.tally;
    let returns = tally.reads.and_then(|reads| reads.returns).unwrap_or(0.0);
    Proposal {
        verdict: Verdict::AsTool,
        change: Change::AsTool(MergedAgent::of([agent.name])),
        conversations: tally.conversations,
        calls_removed: 0.0,
        seconds_removed: Some(0.0),
        // A result that already comes back to the main agent adds nothing new.
        tokens_added: Some(returns * tally.handoff_runs as f64),
    }
}

fn work_item(proposal: Proposal, questions: &[Question], total: u64) -> WorkItem {
    let agents = proposal.change.agents().to_vec();
    let mut numbers = Vec::new();
    for (number, question) in (1..).zip(questions) {
        if question.agents.iter().any(|agent| agents.contains(agent)) {
            numbers.push(number);
        }
    }
    let conversations = proposal.conversations;
    let per_conversation = |sum: f64| two_figures(sum / conversations.max(1) as f64);
    WorkItem {
        change: proposal.change,
        how: None,
        shift: Shift::default(),
        notes: Vec::new(),
        agents,
        conversations,
        share: conversations as f64 / total as f64,
        estimate: Estimate {
            model_calls_removed: per_conversation(proposal.calls_removed),
            handoff_seconds_removed: proposal.seconds_removed.map(per_conversation),
            main_context_tokens_added: proposal.tokens_added.map(per_conversation),
        },
        questions: numbers,
    }
}
