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
        other.0.iter().for_each(|hash| self.add(*hash));
    }

    pub fn hashes(&self) -> &[u64] {
        &self.0
    }
}

pub struct Chain {
    /// Agents of one stage ran at the same time.
    pub stages: Vec<Vec<Agent>>,
    pub conversations: u64,
    /// Hashes of conversations.
    pub examples: Examples<3>,
}

#[derive(Default)]
pub struct ChainTally {
    counts: HashMap<Box<[u32]>, (u64, Examples<3>)>,
    key: Vec<u32>,
}

impl ChainTally {
    /// `specialists` are one conversation's runs, in order.
    #[inline]
    pub fn add<'a>(&mut self, conversation: u64, specialists: impl Iterator<Item = &'a RunRecord>) {
        self.key.clear();
        let mut stage: Option<(usize, &RunRecord)> = None;
        for run in specialists {
            if self.key.iter().any(|agent| agent & !ALONGSIDE == run.agent) {
                continue;
            }
            self.key.push(run.agent);
            match stage {
                Some((start, first))
                    if first.turn == run.turn
                        && !first.precedes(run)
                        && run.caller != Some(first.agent) =>
                {
                    let together = &mut self.key[start..];
                    together.iter_mut().for_each(|agent| *agent |= ALONGSIDE);
                    together.sort_unstable();
                    together[0] &= !ALONGSIDE;
                }
                _ => stage = Some((self.key.len() - 1, run)),
            }
        }
        let (count, examples) = match self.counts.get_mut(&self.key[..]) {
            Some(entry) => entry,
            None => self.counts.entry(self.key[..].into()).or_default(),
        };
        *count += 1;
        examples.add(conversation);
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (key, (count, examples)) in other.counts {
            let entry = self.counts.entry(key).or_default();
            entry.0 += count;
            entry.1.merge(&examples);
        }
        self
    }

    /// Most conversations first. Those without a specialist have no stages.
    pub fn into_chains(self) -> Vec<Chain> {
        let stages = |key: &[u32]| {
            key.chunk_by(|_, next| next & ALONGSIDE != 0)
                .map(|stage| stage.iter().map(|agent| agent & !ALONGSIDE).collect())
                .collect()
        };
        let mut chains: Vec<_> = self
            .counts
            .into_iter()
            .map(|(key, (conversations, examples))| Chain {
                stages: stages(&key),
                conversations,
                examples,
            })
            .collect();
        chains.sort_unstable_by(|a, b| {
            b.conversations
                .cmp(&a.conversations)
                .then_with(|| a.stages.cmp(&b.stages))
        });
        chains
    }
}
