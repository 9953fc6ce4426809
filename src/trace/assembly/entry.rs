//! Finds the entry agents: where conversations begin.

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};

use super::run::{Agent, RunRecord};
use super::store::SHARDS;
use super::traffic::Traffic;
use crate::recording::Via;
use crate::words::list;

/// This many calls settle who the router is. Spans are all used.
const ENOUGH_CALLS: usize = 100_000;
/// From this many conversations, a fixed order of stages is no accident.
const ENOUGH_FOR_AN_ORDER: u64 = 5;

/// What one agent did, in numbers of conversations unless it says otherwise.
#[derive(Clone, Default)]
struct Habits {
    runs: u64,
    model_calls: u64,
    starts: u64,
    /// Of those that it started, the ones in which it called or handed off to another agent.
    delegates: u64,
    /// Of those that it started, the ones in which it ran again, last, after another agent.
    returns: u64,
    /// The agent that ran next, in those that it started.
    next: HashMap<Agent, u64>,
    /// Those that began elsewhere, in which it was called or handed to.
    reached: u64,
}

/// Sets `is_entry` and `is_pipeline`.
pub fn find(traffic: &mut Traffic) -> Result<()> {
    if traffic.entry_was_named() {
        traffic.is_entry = named_entries(traffic)?;
        return Ok(());
    }
    let batches = traffic.store.batches.iter();
    let calls: usize = batches.map(|batch| batch.calls.len()).sum();
    let agents = traffic.fold_shards(
        (SHARDS * ENOUGH_CALLS).div_ceil(calls.max(1)),
        || vec![Habits::default(); traffic.agents.len()],
        |agents, runs| add_conversation(agents, runs),
        merge,
    );
    let conversations = agents.iter().map(|agent| agent.starts).sum();
    let has_model_calls = agents.iter().any(|agent| agent.model_calls > 0);
    traffic.is_entry = agents
        .iter()
        .map(|agent| agent.routes(conversations) && !(has_model_calls && agent.only_orders()))
        .collect();

    let followers: HashSet<_> = agents.iter().flat_map(|agent| agent.next.keys()).collect();
    if !traffic.is_entry.contains(&true) && !followers.is_empty() {
        traffic.is_pipeline = traffic.intake.has_spans();
    } else if traffic.intake.has_spans() {
        for (number, agent) in (0..).zip(&agents) {
            traffic.is_entry[number as usize] |=
                agent.works_alone() && !followers.contains(&number);
        }
    }
    Ok(())
}

fn named_entries(traffic: &Traffic) -> Result<Vec<bool>> {
    let named = &traffic.store.shared.options.entry;
    let agents = &traffic.agents;
    if let Some(unknown) = named.iter().find(|name| !agents.contains(name))
        && !agents.is_empty()
    {
        bail!(
            "the entry agent `{unknown}` is not in the traces, which name {}. \
             Correct --entry, or `entry` in onefold.toml",
            list(agents, 20)
        );
    }
    Ok(agents.iter().map(|agent| named.contains(agent)).collect())
}

impl Habits {
    fn followed(&self) -> u64 {
        self.next.values().sum()
    }

    /// Whether no one agent follows it nine times in ten.
    fn branches(&self) -> bool {
        let followed = self.followed();
        followed > 0 && self.next.values().all(|count| count * 10 < followed * 9)
    }

    fn routes(&self, conversations: u64) -> bool {
        let starts_nearly_all = self.starts * 10 >= conversations * 9;
        let mostly_returns = self.returns * 2 > self.followed();
        let leads_by_order = mostly_returns || (self.branches() && starts_nearly_all);
        self.delegates > self.reached || (self.reached == 0 && leads_by_order)
    }

    /// A workflow that calls no model and always starts with the same stage only orders its stages.
    fn only_orders(&self) -> bool {
        let is_always_followed = self.followed() == self.starts;
        self.runs > 0
            && self.model_calls == 0
            && !self.branches()
            && is_always_followed
            && self.starts >= ENOUGH_FOR_AN_ORDER
    }

    fn works_alone(&self) -> bool {
        self.starts > 0 && self.runs > 0 && self.reached == 0 && self.next.is_empty()
    }
}

/// The run that a conversation began with. Calls logged in the same instant have no order, so the file's must not decide.
fn first_of(runs: &[RunRecord]) -> &RunRecord {
    runs.iter()
        .take_while(|run| run.start == runs[0].start)
        .min_by_key(|run| (run.caller.is_some(), run.agent))
        .unwrap_or(&runs[0])
}

/// A calls file may show the router only as the caller of the first specialist.
fn starter_of(first: &RunRecord, runs: &[RunRecord]) -> Agent {
    let was_called = |agent| {
        runs.iter()
            .any(|run| run.agent == agent && run.caller.is_some())
    };
    match first.caller {
        Some(caller) if first.via == Via::Logged && !was_called(caller) => caller,
        _ => first.agent,
    }
}

fn add_conversation(agents: &mut [Habits], runs: &[RunRecord]) {
    let first = first_of(runs);
    let starter = starter_of(first, runs);
    let passes_work_on = |run: &RunRecord| {
        run.caller == Some(starter) || (run.agent == starter && run.hands_to.is_some())
    };
    let own = &mut agents[starter as usize];
    own.starts += 1;
    own.delegates += u64::from(runs.iter().any(passes_work_on));

    let others = runs.iter().filter(|run| run.agent != starter);
    if let Some(next) = others.min_by_key(|run| (run.turn, run.start, run.agent)) {
        *own.next.entry(next.agent).or_default() += 1;
        let last_of_turn = runs.iter().take_while(|run| run.turn == first.turn).last();
        let ends_turn =
            last_of_turn.is_some_and(|last| last.agent == starter && last.start > next.start);
        own.returns += u64::from(next.turn == first.turn && ends_turn);
    }

    let mut reached = Vec::new();
    for run in runs {
        agents[run.agent as usize].runs += 1;
        agents[run.agent as usize].model_calls += u64::from(run.model_calls);
        if run.caller.is_some() {
            reached.push(run.agent);
        }
        reached.extend(run.hands_to);
    }
    reached.sort_unstable();
    reached.dedup();
    for agent in reached.into_iter().filter(|agent| *agent != starter) {
        agents[agent as usize].reached += 1;
    }
}

fn merge(mut all: Vec<Habits>, more: Vec<Habits>) -> Vec<Habits> {
    for (own, other) in all.iter_mut().zip(more) {
        own.runs += other.runs;
        own.model_calls += other.model_calls;
        own.starts += other.starts;
        own.delegates += other.delegates;
        own.returns += other.returns;
        own.reached += other.reached;
        for (agent, count) in other.next {
            *own.next.entry(agent).or_default() += count;
        }
    }
    all
}
