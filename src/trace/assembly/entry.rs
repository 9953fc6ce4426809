//! Finds the entry agents: where conversations begin.

use anyhow::{Result, bail};
use foldhash::HashMap;

use crate::recording::Via;
use crate::trace::assembly::run::{Agent, RunRecord};
use crate::trace::assembly::store::SHARDS;
use crate::trace::assembly::traffic::Traffic;
use crate::words::list;

/// This many calls settle who the router is. Spans are all used.
const ENOUGH_CALLS: usize = 100_000;

#[derive(Clone, Default)]
struct Votes {
    runs: u64,
    model_calls: u64,
    starts: u64,
    /// Of those, the conversations in which it called or handed off to another agent.
    delegates: u64,
    /// Of those, the ones in which it ran again, last, after another agent.
    returns: u64,
    /// The agent that ran next, in the conversations that it started.
    next: HashMap<Agent, u64>,
    /// Conversations that began elsewhere in which it was called or handed to.
    reached: u64,
}

pub fn find(traffic: &mut Traffic) -> Result<()> {
    let named = &traffic.store.shared.options.entry;
    if let Some(unknown) = named
        .iter()
        .find(|name| !traffic.agents.is_empty() && !traffic.agents.contains(name))
    {
        bail!(
            "the entry agent `{unknown}` is not in the traces, which name {}. Correct --entry, or `entry` in onefold.toml",
            list(&traffic.agents, 20)
        );
    }
    if !named.is_empty() {
        traffic.is_entry = traffic
            .agents
            .iter()
            .map(|agent| named.contains(agent))
            .collect();
        return Ok(());
    }
    let calls: usize = traffic
        .store
        .batches
        .iter()
        .map(|batch| batch.calls.len())
        .sum();
    let votes = traffic.fold_shards(
        (SHARDS * ENOUGH_CALLS).div_ceil(calls.max(1)),
        || vec![Votes::default(); traffic.agents.len()],
        |votes, runs| vote(votes, runs),
        merge,
    );
    let conversations: u64 = votes.iter().map(|agent| agent.starts).sum();
    let others_call_models = votes.iter().any(|agent| agent.model_calls > 0);
    let routes = |agent: &Votes| {
        let followed: u64 = agent.next.values().sum();
        let branches = agent.next.values().all(|count| count * 10 < followed * 9) && followed > 0;
        // A workflow that calls no model and always starts with the same stage only orders its stages.
        let only_orders = agent.runs > 0
            && agent.model_calls == 0
            && others_call_models
            && !branches
            && followed >= 5
            && followed == agent.starts;
        let leads_by_order =
            agent.returns * 2 > followed || (branches && agent.starts * 10 >= conversations * 9);
        !only_orders && (agent.delegates > agent.reached || (agent.reached == 0 && leads_by_order))
    };
    traffic.is_entry = votes.iter().map(routes).collect();
    let works_alone = |agent: &Votes| {
        agent.starts > 0 && agent.reached == 0 && agent.next.is_empty() && agent.runs > 0
    };
    let followers: Vec<Agent> = votes
        .iter()
        .flat_map(|agent| agent.next.keys().copied())
        .collect();
    if !traffic.is_entry.contains(&true) && !followers.is_empty() {
        traffic.is_pipeline = traffic.intake.has_spans();
    } else if traffic.intake.has_spans() || traffic.agents.len() == 1 {
        for (index, agent) in votes.iter().enumerate() {
            traffic.is_entry[index] |= works_alone(agent) && !followers.contains(&(index as Agent));
        }
    }
    Ok(())
}

fn vote(votes: &mut [Votes], runs: &[RunRecord]) {
    // Calls logged in the same instant have no order, so the file's must not decide.
    let together = runs.iter().take_while(|run| run.start == runs[0].start);
    let first = together
        .min_by_key(|run| (run.caller.is_some(), run.agent))
        .unwrap_or(&runs[0]);
    let is_run = |agent: &Agent| {
        runs.iter()
            .any(|run| run.agent == *agent && run.caller.is_some())
    };
    let starter = first
        .caller
        .filter(|caller| first.via == Via::Logged && !is_run(caller))
        .unwrap_or(first.agent);
    let turn = &runs[..runs.iter().take_while(|run| run.turn == first.turn).count()];
    let own = &mut votes[starter as usize];
    own.starts += 1;
    own.delegates += u64::from(runs.iter().any(|run| {
        run.caller == Some(starter) || (run.agent == starter && run.hands_to.is_some())
    }));
    if let Some(next) = runs
        .iter()
        .filter(|run| run.agent != starter)
        .min_by_key(|run| (run.turn, run.start, run.agent))
    {
        *own.next.entry(next.agent).or_default() += 1;
        own.returns += u64::from(
            next.turn == first.turn
                && turn
                    .last()
                    .is_some_and(|last| last.agent == starter && last.start > next.start),
        );
    }
    let mut reached: Vec<Agent> = runs
        .iter()
        .flat_map(|run| [run.caller.map(|_| run.agent), run.hands_to])
        .flatten()
        .filter(|agent| *agent != starter)
        .collect();
    reached.sort_unstable();
    reached.dedup();
    reached
        .into_iter()
        .for_each(|agent| votes[agent as usize].reached += 1);
    for run in runs {
        votes[run.agent as usize].runs += 1;
        votes[run.agent as usize].model_calls += u64::from(run.model_calls);
    }
}

fn merge(mut all: Vec<Votes>, other: Vec<Votes>) -> Vec<Votes> {
    for (own, other) in all.iter_mut().zip(other) {
        own.runs += other.runs;
        own.model_calls += other.model_calls;
        own.starts += other.starts;
        own.delegates += other.delegates;
        own.returns += other.returns;
        own.reached += other.reached;
        other
            .next
            .into_iter()
            .for_each(|(agent, count)| *own.next.entry(agent).or_default() += count);
    }
    all
}
