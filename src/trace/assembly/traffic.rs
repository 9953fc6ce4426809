//! Everything that was read, as conversations of agent runs.

use rayon::prelude::*;

use crate::recording::Via;
use crate::trace::assembly::Names;
use crate::trace::assembly::record::{CallRecord, known};
use crate::trace::assembly::run::{Agent, RunRecord};
use crate::trace::assembly::store::{SHARDS, Store, shard_in};
use crate::trace::intake::Intake;

pub struct Traffic {
    /// Sorted.
    pub agents: Vec<String>,
    /// For each agent, whether conversations begin there.
    pub is_entry: Vec<bool>,
    /// Code orders the agents, so none of them is a router.
    pub is_pipeline: bool,
    pub intake: Intake,
    pub(in crate::trace) store: Store,
    pub(in crate::trace) names: Names,
    /// By conversation, then by turn and start.
    pub(in crate::trace) runs: Vec<RunRecord>,
    /// For each name in a calls file, its agent. Empty where calls are among `runs`: they become
    /// runs only on demand when each trace is its own conversation, which saves most of their memory.
    pub(in crate::trace) loose_calls: Vec<Agent>,
}

impl Traffic {
    /// Folds over the runs of each conversation, on all cores and in no fixed order.
    pub fn fold<T: Send>(
        &self,
        new: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &[RunRecord]) + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> T {
        self.fold_shards(SHARDS, new, add, merge)
    }

    /// As `fold`, but over the loose calls of the first `call_shards` only.
    pub(in crate::trace) fn fold_shards<T: Send>(
        &self,
        call_shards: usize,
        new: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &[RunRecord]) + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let threads = rayon::current_num_threads();
        let tally = |thread: usize| {
            let (mut tally, mut runs) = (new(), Vec::new());
            for shard in (thread..SHARDS).step_by(threads) {
                let stored = shard_in(&self.runs, shard, |run| run.conversation);
                stored
                    .chunk_by(|a, b| a.conversation == b.conversation)
                    .for_each(|conversation| add(&mut tally, conversation));
                if self.loose_calls.is_empty() || shard >= call_shards {
                    continue;
                }
                for trace in self
                    .store
                    .calls_in(shard)
                    .chunk_by(|a, b| a.trace == b.trace)
                {
                    runs.clear();
                    runs.extend(trace.iter().map(|call| run_of(call, &self.loose_calls)));
                    add(&mut tally, &runs);
                }
            }
            tally
        };
        (0..threads)
            .into_par_iter()
            .map(tally)
            .reduce_with(&merge)
            .unwrap_or_else(&new)
    }

    /// The runs of a conversation that came from spans.
    pub fn conversation(&self, hash: u64) -> &[RunRecord] {
        let rest = &self.runs[self.runs.partition_point(|run| run.conversation < hash)..];
        &rest[..rest.partition_point(|run| run.conversation == hash)]
    }

    /// The trace to cite for a conversation: the first that has a specialist.
    pub fn trace_of(&self, conversation: u64) -> u64 {
        let runs = self.conversation(conversation);
        runs.iter()
            .find(|run| self.is_specialist(run))
            .or(runs.first())
            .map_or(conversation, |run| run.trace)
    }

    #[inline]
    pub fn is_specialist(&self, run: &RunRecord) -> bool {
        !self.is_entry[run.agent as usize]
    }

    /// What `RunRecord::model` indexes.
    pub fn models(&self) -> &[String] {
        &self.names.text
    }

    pub fn entry_was_named(&self) -> bool {
        !self.store.shared.options.entry.is_empty()
    }

    pub fn name(&self, agent: Agent) -> &str {
        &self.agents[agent as usize]
    }

    pub fn entry_agents(&self) -> Vec<String> {
        self.agents
            .iter()
            .zip(&self.is_entry)
            .filter(|(_, is_entry)| **is_entry)
            .map(|(name, _)| name.clone())
            .collect()
    }
}

#[inline]
pub(in crate::trace) fn run_of(call: &CallRecord, agents: &[Agent]) -> RunRecord {
    RunRecord {
        conversation: call.trace,
        trace: call.trace,
        start: call.start,
        end: call.end,
        clocked: true,
        agent: agents[call.agent as usize],
        caller: (call.caller != 0 && call.caller != call.agent)
            .then(|| agents[call.caller as usize]),
        via: Via::Logged,
        input_tokens: known(call.input).map(u64::from),
        output_tokens: known(call.output).map(u64::from),
        ..RunRecord::default()
    }
}
