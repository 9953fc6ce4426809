//! Everything that was read, as conversations of agent runs.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::names::Names;
use super::run::{Agent, RunRecord};
use super::spending::Spending;
use super::store::{SHARDS, Store, shard_in, shard_of};
use crate::trace::intake::Intake;

/// Every conversation in the files that were read.
pub struct Traffic {
    /// The agents' names, sorted.
    pub agents: Vec<String>,
    /// For each agent, whether conversations begin there.
    pub is_entry: Vec<bool>,
    /// Code orders the agents, so none of them is a router.
    pub is_pipeline: bool,
    /// The agents that no span names, and that were found from their model calls.
    pub inferred: BTreeSet<Agent>,
    pub spending: Vec<Spending>,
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
            let mut tally = new();
            let mut runs = Vec::new();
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
                    runs.extend(
                        trace
                            .iter()
                            .map(|call| RunRecord::of_call(call, &self.loose_calls)),
                    );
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

    /// The runs of each conversation, also of those that are traces in a calls file. Sorted hashes are quickest.
    pub fn runs_of(&self, conversations: &[u64]) -> Vec<Vec<RunRecord>> {
        if self.loose_calls.is_empty() {
            let runs_of = |hash: &u64| self.conversation(*hash).to_vec();
            return conversations.iter().map(runs_of).collect();
        }
        let mut all = Vec::new();
        for hashes in conversations.chunk_by(|a, b| shard_of(*a) == shard_of(*b)) {
            let calls = self.store.calls_in(shard_of(hashes[0]));
            for &hash in hashes {
                let from = calls.partition_point(|call| { call.trace } < hash);
                let own = calls[from..]
                    .iter()
                    .take_while(|call| { call.trace } == hash);
                all.push(
                    own.map(|call| RunRecord::of_call(call, &self.loose_calls))
                        .collect(),
                );
            }
        }
        all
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
        self.names.all()
    }

    pub fn entry_was_named(&self) -> bool {
        !self.store.shared.options.entry.is_empty()
    }

    /// Whether the user has other names counted under this one.
    pub fn is_alias(&self, name: &str) -> bool {
        let aliases = &self.store.shared.options.aliases;
        aliases.iter().any(|(_, alias)| alias == name)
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
