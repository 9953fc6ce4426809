//! Traffic numbers alone, with the kit's arithmetic: over traces, with specialists' calls in the order of their start.

use std::cmp::Reverse;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::counters::Period;
use super::run_sizes::clamped;
use crate::recording::Via;
use crate::stats::median;
use crate::trace::{Agent, MILLISECOND, RunRecord, Traffic};

const SEQUENCES_LISTED: usize = 8;

/// What `onefold coupling` reports. It is its JSON.
#[derive(Serialize)]
pub struct Coupling {
    pub traces: u64,
    pub calls: u64,
    pub first_ts: serde_json::Value,
    pub last_ts: serde_json::Value,
    pub volume: Vec<Volume>,
    /// The most common orders of calls, each with its number of traces.
    pub sequences: Vec<(String, u64)>,
    pub pairs: Vec<AdjacentPair>,
    pub candidates: Vec<AdjacentPair>,
}

/// One agent's part of the traffic.
#[derive(Serialize)]
pub struct Volume {
    pub agent: String,
    pub calls: u64,
    pub trace_share: f64,
    pub median_ms: Option<f64>,
    pub time_share: Option<f64>,
    pub median_input_tokens: Option<f64>,
}

/// Two agents of which one is called right after the other.
#[derive(Clone, Serialize)]
pub struct AdjacentPair {
    pub first: String,
    pub then: String,
    pub traces: u64,
    pub rarer: String,
    pub rarer_traces: u64,
    pub coupling: f64,
    pub share: f64,
}

/// A list kept in blocks: a vector of millions would hold twice its size while it grows.
#[derive(Clone, Default)]
struct Values<T>(Vec<Vec<T>>);

impl<T> Values<T> {
    #[inline]
    fn push(&mut self, value: T) {
        match self.0.last_mut() {
            Some(block) if block.len() < 4096 => block.push(value),
            _ => self.0.push(vec![value]),
        }
    }

    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    fn median(&self) -> Option<f64>
    where
        T: Copy + PartialOrd + Into<f64>,
    {
        median(&mut self.0.concat())
    }
}

/// One agent's calls.
#[derive(Clone, Default)]
struct Calls {
    count: u64,
    nanoseconds: u128,
    milliseconds: Values<f64>,
    input: Values<u32>,
}

impl Calls {
    #[inline]
    fn add(&mut self, run: &RunRecord) {
        self.count += 1;
        if let Some(duration) = run.duration() {
            self.nanoseconds += duration as u128;
            self.milliseconds.push(duration as f64 / MILLISECOND as f64);
        }
        if let Some(tokens) = run.input_tokens {
            self.input.push(clamped(tokens));
        }
    }

    fn merge(&mut self, other: Calls) {
        self.count += other.count;
        self.nanoseconds += other.nanoseconds;
        self.milliseconds.merge(other.milliseconds);
        self.input.merge(other.input);
    }
}

/// The traces that made one sequence of calls.
#[derive(Clone, Copy)]
struct SequenceCount {
    traces: u64,
    /// It orders equal counts as a log in time order would.
    earliest_start: i64,
}

impl SequenceCount {
    #[inline]
    fn merge(&mut self, other: SequenceCount) {
        self.traces += other.traces;
        self.earliest_start = self.earliest_start.min(other.earliest_start);
    }
}

/// The counts of all traces.
#[derive(Default)]
struct Counts {
    agents: Vec<Calls>,
    sequences: HashMap<Box<[Agent]>, SequenceCount>,
    period: Period,
    /// The sequence of the trace being counted. It is kept to save allocations.
    sequence: Vec<Agent>,
}

impl Counts {
    /// Counts one conversation, trace by trace.
    fn add(&mut self, traffic: &Traffic, runs: &[RunRecord]) {
        let is_in_first_trace = |run: &RunRecord| run.trace == runs[0].trace && run.turn == 0;
        if runs.iter().all(is_in_first_trace) {
            self.add_trace(traffic, runs);
            return;
        }
        let mut by_trace = runs.to_vec();
        by_trace.sort_by_key(|run| (run.trace, run.start));
        for trace in by_trace.chunk_by(|a, b| a.trace == b.trace) {
            self.add_trace(traffic, trace);
        }
    }

    #[inline]
    fn add_trace(&mut self, traffic: &Traffic, runs: &[RunRecord]) {
        self.sequence.clear();
        for run in runs {
            // Every line of a calls file is a specialist's call, unless the user says otherwise.
            if traffic.is_specialist(run) || (run.via == Via::Logged && !traffic.entry_was_named())
            {
                self.agents[run.agent as usize].add(run);
                self.period.add(run.start_time());
                self.sequence.push(run.agent);
            }
        }
        if self.sequence.is_empty() {
            return;
        }
        let count = SequenceCount {
            traces: 1,
            earliest_start: runs[0].start,
        };
        if let Some(known) = self.sequences.get_mut(&self.sequence[..]) {
            known.merge(count);
        } else {
            self.sequences.insert(self.sequence[..].into(), count);
        }
    }

    fn merge(mut self, other: Counts) -> Counts {
        for (own, other) in self.agents.iter_mut().zip(other.agents) {
            own.merge(other);
        }
        for (sequence, count) in other.sequences {
            let entry = self.sequences.entry(sequence);
            entry
                .and_modify(|known| known.merge(count))
                .or_insert(count);
        }
        self.period.merge(other.period);
        self
    }
}

/// How many traces there are: in all, with each agent, and with each pair of adjacent calls.
struct TraceCounts {
    total: u64,
    by_agent: Vec<u64>,
    by_pair: HashMap<[Agent; 2], u64>,
}

impl TraceCounts {
    fn of(counts: &Counts) -> Self {
        let mut traces = TraceCounts {
            total: 0,
            by_agent: vec![0; counts.agents.len()],
            by_pair: HashMap::default(),
        };
        for (sequence, count) in &counts.sequences {
            traces.total += count.traces;
            for agent in distinct(sequence.to_vec()) {
                traces.by_agent[agent as usize] += count.traces;
            }
            for [first, then] in distinct(sequence.array_windows().copied().collect()) {
                if first != then {
                    *traces.by_pair.entry([first, then]).or_default() += count.traces;
                }
            }
        }
        traces
    }
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}

/// Counts the traffic. A pair that reaches both thresholds is a candidate for a merge.
pub fn coupling(traffic: &Traffic, min_coupling: f64, min_share: f64) -> Coupling {
    let new = || Counts {
        agents: vec![Calls::default(); traffic.agents.len()],
        ..Counts::default()
    };
    let counts = traffic.fold(new, |counts, runs| counts.add(traffic, runs), Counts::merge);
    let traces = TraceCounts::of(&counts);
    let pairs = pairs(traffic, &traces);
    let mut candidates = pairs.clone();
    candidates.retain(|pair| pair.coupling >= min_coupling && pair.share >= min_share);
    let as_written = |time: Option<i64>| match time {
        Some(time) => traffic.intake.written(time),
        None => serde_json::Value::Null,
    };
    Coupling {
        traces: traces.total,
        calls: counts.agents.iter().map(|calls| calls.count).sum(),
        first_ts: as_written(counts.period.first),
        last_ts: as_written(counts.period.last),
        volume: volume(traffic, &counts, &traces),
        sequences: common_sequences(traffic, &counts),
        pairs,
        candidates,
    }
}

/// Every agent that was called, the one in most traces first.
fn volume(traffic: &Traffic, counts: &Counts, traces: &TraceCounts) -> Vec<Volume> {
    let total_time: u128 = counts.agents.iter().map(|calls| calls.nanoseconds).sum();
    let in_ms = |nanoseconds: u128| nanoseconds as f64 / MILLISECOND as f64;
    let agents = counts.agents.par_iter().enumerate();
    let mut volume: Vec<_> = agents
        .filter(|(_, calls)| calls.count > 0)
        .map(|(agent, calls)| Volume {
            agent: traffic.agents[agent].clone(),
            calls: calls.count,
            trace_share: traces.by_agent[agent] as f64 / traces.total as f64,
            median_ms: calls.milliseconds.median(),
            time_share: (total_time > 0).then(|| in_ms(calls.nanoseconds) / in_ms(total_time)),
            median_input_tokens: calls.input.median(),
        })
        .collect();
    volume.sort_by(|a, b| b.trace_share.total_cmp(&a.trace_share));
    volume
}

/// Every pair, the one in most traces first.
fn pairs(traffic: &Traffic, traces: &TraceCounts) -> Vec<AdjacentPair> {
    let traces_with = |agent: &Agent| traces.by_agent[*agent as usize];
    let mut ranked: Vec<_> = traces.by_pair.iter().collect();
    ranked.sort_unstable_by_key(|&(agents, count)| (Reverse(count), agents));
    let mut pairs = Vec::new();
    for (&[first, then], &count) in ranked {
        let rarer = std::cmp::min_by_key(first, then, traces_with);
        pairs.push(AdjacentPair {
            first: traffic.name(first).into(),
            then: traffic.name(then).into(),
            traces: count,
            rarer: traffic.name(rarer).into(),
            rarer_traces: traces_with(&rarer),
            coupling: count as f64 / traces_with(&rarer) as f64,
            share: count as f64 / traces.total as f64,
        });
    }
    pairs
}

fn common_sequences(traffic: &Traffic, counts: &Counts) -> Vec<(String, u64)> {
    let mut ranked: Vec<_> = counts
        .sequences
        .iter()
        .map(|(sequence, count)| (Reverse(count.traces), count.earliest_start, sequence))
        .collect();
    ranked.sort_unstable();
    let mut sequences = Vec::new();
    for (Reverse(traces), _, sequence) in ranked.into_iter().take(SEQUENCES_LISTED) {
        let names: Vec<_> = sequence.iter().map(|agent| traffic.name(*agent)).collect();
        sequences.push((names.join(" -> "), traces));
    }
    sequences
}
