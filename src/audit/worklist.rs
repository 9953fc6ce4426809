//! The changes to make, in order, each with an estimate. `docs/verdicts.md` gives the method.

use super::chain_tally::Chain;
use super::graph::merge_groups;
use super::report::{AgentReport, Estimate, Pair, Question, WorkItem};
use super::tally::{Sum, Tally};
use crate::change::{Change, MergedAgent, Verdict};
use crate::words::two_figures;

/// A delegation costs the call that sends the brief and the one that reports back. A handoff costs the first only.
fn calls_spent_passing_work(passes: u64, handoffs: u64) -> f64 {
    (2 * passes - handoffs) as f64
}

/// `agents` are in the order of the tally's.
pub fn plan(
    agents: &[AgentReport],
    pairs: &[Pair],
    questions: &[Question],
    tally: &Tally,
    chains: &[Chain],
) -> Vec<WorkItem> {
    let mut all_waits = Sum::default();
    tally
        .agents
        .iter()
        .for_each(|agent| all_waits.merge(agent.wait));
    let item = |change: Change, conversations: u64, [calls, seconds, tokens]: [Option<f64>; 3]| {
        let each = |total: f64| two_figures(total / conversations.max(1) as f64);
        let could_flip = |(_, question): &(usize, &Question)| {
            question
                .agents
                .iter()
                .any(|agent| change.agents().contains(agent))
        };
        WorkItem {
            agents: change.agents().to_vec(),
            conversations,
            share: conversations as f64 / tally.conversations as f64,
            estimate: Estimate {
                model_calls_removed: calls.map_or(0.0, each),
                handoff_seconds_removed: seconds.map(each),
                main_context_tokens_added: tokens.map(each),
            },
            questions: (1..)
                .zip(questions)
                .filter(could_flip)
                .map(|(number, _)| number)
                .collect(),
            change,
        }
    };
    let mut items = Vec::new();
    let is_editable = |name: &&str| {
        agents
            .iter()
            .any(|agent| agent.name == *name && !agent.built_in)
    };
    for group in merge_groups(pairs)
        .into_iter()
        .filter(|group| group.iter().all(is_editable))
    {
        let inside = || {
            pairs.iter().filter(|pair| {
                group.contains(&pair.first.as_str()) && group.contains(&pair.then.as_str())
            })
        };
        let calls = inside()
            .map(|pair| calls_spent_passing_work(pair.occurrences, pair.handoffs))
            .sum();
        let seconds = inside()
            .map(|pair| Some(pair.mean_gap_seconds? * pair.occurrences as f64))
            .sum();
        let members = |chain: &&Chain| {
            chain
                .stages
                .iter()
                .flatten()
                .filter(|agent| group.contains(&agents[**agent as usize].name.as_str()))
                .count()
                > 1
        };
        let touched = chains
            .iter()
            .filter(members)
            .map(|chain| chain.conversations)
            .sum();
        items.push((
            Verdict::Merge,
            item(
                Change::Merge(group.iter().map(|name| name.to_string()).collect()),
                touched,
                [Some(calls), seconds, Some(0.0)],
            ),
        ));
    }
    for (agent, counts) in agents
        .iter()
        .zip(&tally.agents)
        .filter(|(agent, _)| !agent.built_in && agent.conversations > 0)
    {
        let (name, runs) = (agent.name.clone(), agent.invocations as f64);
        match agent.verdict {
            Verdict::Fold => {
                // A run that continues a conversation was sent for by nobody.
                let passes =
                    if agent.callers.is_empty() || agent.tool_runs + agent.handoff_runs == 0 {
                        agent.invocations
                    } else {
                        agent.tool_runs + agent.handoff_runs
                    };
                let seconds = counts
                    .wait
                    .mean_seconds()
                    .or(all_waits.mean_seconds())
                    .map(|wait| wait * passes as f64);
                let tokens = agent
                    .reads
                    .map(|reads| (reads.added + reads.own_start.unwrap_or(0.0)) * runs);
                let calls = calls_spent_passing_work(passes, agent.handoff_runs);
                items.push((
                    Verdict::Fold,
                    item(
                        Change::Fold(vec![name]),
                        agent.conversations,
                        [Some(calls), seconds, tokens],
                    ),
                ));
            }
            Verdict::AsTool if !agent.is_typed_tool => {
                // A result that already comes back to the main agent adds nothing new.
                let tokens = agent
                    .reads
                    .and_then(|reads| reads.returns)
                    .map_or(0.0, |returns| returns * agent.handoff_runs as f64);
                items.push((
                    Verdict::AsTool,
                    item(
                        Change::AsTool(MergedAgent::of([name])),
                        agent.conversations,
                        [None, Some(0.0), Some(tokens)],
                    ),
                ));
            }
            _ => {}
        }
    }
    items.sort_by_cached_key(|(verdict, item)| {
        (
            *verdict,
            std::cmp::Reverse(item.conversations),
            item.agents.clone(),
        )
    });
    items.into_iter().map(|(_, item)| item).collect()
}
