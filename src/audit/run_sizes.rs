//! How many tokens each of an agent's runs read and returned.

use super::report::Reads;
use crate::stats::median;
use crate::trace::RunRecord;

/// A run can have inherited its context from this many runs before it.
const RECENT_RUNS: usize = 8;

/// One value for each run, in no order. The fields are those of [`Reads`].
#[derive(Clone, Default)]
pub struct RunSizes {
    added: Vec<u32>,
    own_start: Vec<u32>,
    returns: Vec<u32>,
    /// The input of runs whose model calls were not recorded.
    totals: Vec<u32>,
}

/// How an agent's runs lie about a threshold, in tokens.
#[derive(Clone, Copy)]
pub struct Spread {
    pub runs: u64,
    pub mean: f64,
    /// The runs that reach the threshold.
    pub heavy_runs: u64,
    /// The mean of the heavy runs, which is zero if there are none.
    pub heavy_mean: f64,
}

impl Spread {
    fn of(sizes: &[u32], threshold: u32) -> Self {
        let mut sum = 0;
        let mut heavy_sum = 0;
        let mut heavy_runs = 0;
        for &size in sizes {
            sum += u64::from(size);
            if size >= threshold {
                heavy_sum += u64::from(size);
                heavy_runs += 1;
            }
        }
        Spread {
            runs: sizes.len() as u64,
            mean: sum as f64 / sizes.len().max(1) as f64,
            heavy_runs,
            heavy_mean: heavy_sum as f64 / heavy_runs.max(1) as f64,
        }
    }

    pub fn heavy_share(self) -> f64 {
        self.heavy_runs as f64 / self.runs.max(1) as f64
    }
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

    /// Whether most runs recorded nothing but their total input, which then stands for what they read.
    fn has_only_totals(&self) -> bool {
        self.added.len() < self.totals.len()
    }

    pub fn spread_of_reads(&self, threshold: u32) -> Spread {
        if self.has_only_totals() {
            Spread::of(&self.totals, threshold)
        } else {
            Spread::of(&self.added, threshold)
        }
    }

    pub fn spread_of_own_starts(&self, threshold: u32) -> Spread {
        Spread::of(&self.own_start, threshold)
    }

    pub fn medians(&mut self) -> Option<Reads> {
        if self.has_only_totals() {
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
