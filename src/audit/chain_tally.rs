//! A conversation's chain: its specialists in the order that they first ran.

use foldhash::HashMap;

use crate::trace::{Agent, RunRecord};

/// Marks an agent whose first run overlapped the one before it, so that their order means nothing.
const ALONGSIDE: u32 = 1 << 31;

/// The few lowest hashes seen: a choice that no order of reading can change.
#[derive(Clone, Default)]
pub struct Examples<const MOST: usize>(Vec<u64>);

impl<const MOST: usize> Examples<MOST> {
    #[inline]
    pub fn add(&mut self, hash: u64) {
        if self.0.get(MOST - 1).is_none_or(|highest| hash < *highest)
            && let Err(place) = self.0.binary_search(&hash)
        {
            self.0.insert(place, hash);
            self.0.truncate(MOST);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for hash in &other.0 {
            self.add(*hash);
        }
    }

    pub fn hashes(&self) -> &[u64] {
        &self.0
    }
}

/// One order of specialists, and the conversations that took it.
pub struct Chain {
    /// Agents of one stage ran at the same time.
    pub stages: Vec<Vec<Agent>>,
    pub conversations: u64,
    /// The hash of one of its conversations.
    pub example: u64,
}

/// The conversations of one chain.
#[derive(Clone, Copy)]
struct ChainCount {
    conversations: u64,
    /// The lowest hash is the example, so that no order of reading can change it.
    lowest_hash: u64,
}

impl ChainCount {
    #[inline]
    fn merge(&mut self, other: ChainCount) {
        self.conversations += other.conversations;
        self.lowest_hash = self.lowest_hash.min(other.lowest_hash);
    }
}

/// Counts conversations by their chain.
#[derive(Default)]
pub struct ChainTally {
    /// A key lists a chain's agents, with `ALONGSIDE` set on all but the first of each stage.
    counts: HashMap<Box<[u32]>, ChainCount>,
    /// The key of the conversation being counted. It is kept to save allocations.
    key: Vec<u32>,
}

impl ChainTally {
    /// `specialists` are one conversation's runs, in order.
    #[inline]
    pub fn add<'a>(&mut self, conversation: u64, specialists: impl Iterator<Item = &'a RunRecord>) {
        self.key.clear();
        let mut stage_start = 0;
        let mut stage_opener = None;
        for run in specialists {
            if self.key.iter().any(|agent| agent & !ALONGSIDE == run.agent) {
                continue;
            }
            self.key.push(run.agent);
            if stage_opener.is_some_and(|opener| runs_alongside(opener, run)) {
                mark_as_one_stage(&mut self.key[stage_start..]);
            } else {
                stage_start = self.key.len() - 1;
                stage_opener = Some(run);
            }
        }
        let count = ChainCount {
            conversations: 1,
            lowest_hash: conversation,
        };
        if let Some(known) = self.counts.get_mut(&self.key[..]) {
            known.merge(count);
        } else {
            self.counts.insert(self.key[..].into(), count);
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (key, count) in other.counts {
            let entry = self.counts.entry(key);
            entry
                .and_modify(|known| known.merge(count))
                .or_insert(count);
        }
        self
    }

    /// The chains, most conversations first. That of conversations without a specialist has no stages.
    pub fn into_chains(self) -> Vec<Chain> {
        let mut chains = Vec::with_capacity(self.counts.len());
        for (key, count) in self.counts {
            let stages = key
                .chunk_by(|_, next| next & ALONGSIDE != 0)
                .map(|stage| stage.iter().map(|agent| agent & !ALONGSIDE).collect());
            chains.push(Chain {
                stages: stages.collect(),
                conversations: count.conversations,
                example: count.lowest_hash,
            });
        }
        chains.sort_unstable_by(|a, b| {
            let most_first = b.conversations.cmp(&a.conversations);
            most_first.then_with(|| a.stages.cmp(&b.stages))
        });
        chains
    }
}

/// Whether `run` started while `opener` was at work, without being called by it.
#[inline]
fn runs_alongside(opener: &RunRecord, run: &RunRecord) -> bool {
    opener.turn == run.turn && !opener.precedes(run) && run.caller != Some(opener.agent)
}

/// Sorts the agents of a stage, so that the order of their starts makes no other chain.
fn mark_as_one_stage(agents: &mut [u32]) {
    for agent in agents.iter_mut() {
        *agent |= ALONGSIDE;
    }
    agents.sort_unstable();
    agents[0] &= !ALONGSIDE;
}
