//! How the provider caches, as the traces show it.

use foldhash::HashMap;

use super::replay::{Played, Reuse};
use super::script::Agent;
use super::system::System;
use crate::stats::median;

/// The least prefix that the large providers cache, and how often a prefix that is asked for is found.
const USUAL_MINIMUM: f64 = 1_024.0;
const USUAL_HIT_RATE: f64 = 0.9;
/// From this many calls that could have hit, an agent has a hit rate of its own.
const ENOUGH_CALLS: usize = 5;
/// No provider rounds a prefix down by more than this.
const LARGEST_STEP: u64 = 256;

/// A recorded call, as the cache saw it.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub agent: Agent,
    pub reuse: Reuse,
    pub reused: f64,
    pub input: f64,
    pub read: f64,
    pub written: f64,
}

/// Tokens that were found, over tokens that could have been.
#[derive(Clone, Copy, Default)]
struct Hits {
    calls: usize,
    found: f64,
    possible: f64,
}

#[derive(Clone, Default)]
pub struct Cache {
    minimum: f64,
    /// What rounding a prefix down to whole blocks loses, on average.
    rounding: f64,
    by_agent: HashMap<(Agent, Reuse), Hits>,
    by_reuse: HashMap<Reuse, Hits>,
    overall: Hits,
    /// For each agent, how much longer its shared prefix was seen to be than its sizes suggest.
    corrections: HashMap<Agent, f64>,
    /// The share of input that is not read from the cache which is written to it.
    written_share: f64,
    /// The lines of a prompt that vary are taken to be at its end.
    pub varying_lines_last: bool,
}

/// The input of one call, as it is billed.
pub struct Split {
    pub read: f64,
    pub written: f64,
}

impl Hits {
    fn add(&mut self, found: f64, possible: f64) {
        self.calls += 1;
        self.found += found;
        self.possible += possible;
    }

    fn rate(self) -> f64 {
        if self.possible > 0.0 {
            (self.found / self.possible).min(1.0)
        } else {
            0.0
        }
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

impl Cache {
    pub fn seen_in(calls: &[Sighting], unchanged: &System) -> Self {
        let hits = || calls.iter().filter(|call| call.read > 0.0);
        let Some(minimum) = hits().map(|call| call.read).reduce(f64::min) else {
            return Cache::default();
        };
        let step = hits().fold(0, |step, call| {
            greatest_common_divisor(step, call.read as u64)
        });
        let unread: f64 = calls.iter().map(|call| call.input - call.read).sum();
        let mut cache = Cache {
            minimum,
            rounding: if step <= LARGEST_STEP {
                step as f64 / 2.0
            } else {
                0.0
            },
            written_share: calls.iter().map(|call| call.written).sum::<f64>() / unread.max(1.0),
            ..Cache::default()
        };
        let mut shared_reads = HashMap::<Agent, Vec<f64>>::default();
        for call in hits().filter(|call| call.reuse == Reuse::OtherConversations) {
            shared_reads.entry(call.agent).or_default().push(call.read);
        }
        for (agent, mut reads) in shared_reads {
            let seen = median(&mut reads).unwrap_or_default() + cache.rounding;
            let member = &unchanged.members[agent];
            // A hit beyond the prompt is a message that two conversations happened to share.
            let prefix = seen.min(member.carries.max(minimum));
            cache
                .corrections
                .insert(agent, prefix - member.shared_prefix);
        }
        for call in calls {
            let possible = cache.prefix(call.agent, call.reuse, call.reused, unchanged);
            if possible > 0.0 {
                cache
                    .by_agent
                    .entry((call.agent, call.reuse))
                    .or_default()
                    .add(call.read, possible);
                cache
                    .by_reuse
                    .entry(call.reuse)
                    .or_default()
                    .add(call.read, possible);
                cache.overall.add(call.read, possible);
            }
        }
        cache
    }

    /// The caching that a system which has none could switch on.
    pub fn usual() -> Self {
        Cache {
            minimum: USUAL_MINIMUM,
            overall: Hits {
                calls: 1,
                found: USUAL_HIT_RATE,
                possible: 1.0,
            },
            ..Cache::default()
        }
    }

    /// The share of what could be read from the cache that was. `None` where nothing was.
    pub fn hit_rate(&self) -> Option<f64> {
        Some(self.overall.rate()).filter(|rate| *rate > 0.0)
    }

    pub fn minimum(&self) -> f64 {
        self.minimum
    }

    /// The tokens that a call could read from the cache.
    fn prefix(&self, agent: Agent, reuse: Reuse, reused: f64, system: &System) -> f64 {
        let member = &system.members[agent];
        let mut prefix = reused;
        if reuse == Reuse::OtherConversations {
            prefix = member.shared_prefix + self.corrections.get(&agent).unwrap_or(&0.0);
            if self.varying_lines_last {
                prefix += member.movable_prefix;
            }
        }
        if prefix < self.minimum {
            0.0
        } else {
            (prefix - self.rounding).max(self.minimum)
        }
    }

    pub fn split(&self, call: &Played, system: &System) -> Split {
        let own = self.by_agent.get(&(call.agent, call.reuse));
        let hits = own
            .filter(|hits| hits.calls >= ENOUGH_CALLS)
            .or(self.by_reuse.get(&call.reuse))
            .unwrap_or(&self.overall);
        let prefix = self.prefix(call.agent, call.reuse, call.reused, system);
        let read = prefix.min(call.input) * hits.rate();
        Split {
            read,
            written: (call.input - read) * self.written_share,
        }
    }
}
