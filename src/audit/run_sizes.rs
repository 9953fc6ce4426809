//! How many tokens each of an agent's runs read and returned.

use super::report::Reads;
use crate::stats::median;
use crate::trace::RunRecord;

/// A run can have inherited its context from this many runs before it.
const RECENT_RUNS: usize = 8;

/// One value for each run, kept until the medians are taken. The fields are those of [`Reads`].
#[derive(Clone, Default)]
pub struct RunSizes {
    added: Vec<u32>,
    own_start: Vec<u32>,
    returns: Vec<u32>,
    /// The input of runs whose model calls were not recorded.
    totals: Vec<u32>,
}

/// A count of tokens in half the space, for lists of millions.
#[inline]
pub fn clamped(tokens: u64) -> u32 {
    u32::try_from(tokens).unwrap_or(u32::MAX)
}

impl RunSizes {
    /// `earlier` are the runs before this one in its conversation.
    #[inline]
    pub fn add(&mut self, run: &RunRecord, earlier: &[RunRecord]) {
        let Some(context) = run.context else {
            if let Some(tokens) = run.input_tokens {
                self.totals.push(clamped(tokens));
            }
            return;
        };
        // It cannot have inherited more than the agents just before it had seen.
        let seen_before = earlier
            .iter()
            .rev()
            .take(RECENT_RUNS)
            .filter_map(|other| other.context)
            .map(|other| other.peak.saturating_add(other.last_output))
            .max();
        let own_start = seen_before.map_or(0, |seen| context.first.saturating_sub(seen));
        let mut added = context.peak - context.first;
        if context.read_before_first {
            added += own_start;
        }
        self.added.push(added);
        self.own_start.push(own_start);
        self.returns.push(context.last_output);
    }

    pub fn merge(&mut self, other: RunSizes) {
        self.added.extend(other.added);
        self.own_start.extend(other.own_start);
        self.returns.extend(other.returns);
        self.totals.extend(other.totals);
    }

    /// The medians, from input totals where most runs recorded nothing else.
    pub fn into_reads(mut self) -> Option<Reads> {
        if self.added.len() < self.totals.len() {
            return Some(Reads {
                added: median(&mut self.totals)?,
                from_totals: true,
                returns: None,
                own_start: None,
            });
        }
        Some(Reads {
            added: median(&mut self.added)?,
            from_totals: false,
            returns: median(&mut self.returns),
            own_start: median(&mut self.own_start),
        })
    }
}
