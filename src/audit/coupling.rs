//! Traffic numbers alone, with the kit's arithmetic: over traces, with specialists' calls in the order of their start.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::recording::Via;
use crate::stats::median;
use crate::trace::{Agent, MILLISECOND, RunRecord, Traffic};

const SEQUENCES: usize = 8;

#[derive(Serialize)]
pub struct Coupling {
    pub traces: u64,
    pub calls: u64,
    pub first_ts: serde_json::Value,
    pub last_ts: serde_json::Value,
    pub volume: Vec<Volume>,
    pub sequences: Vec<(String, u64)>,
    pub pairs: Vec<AdjacentPair>,
    pub candidates: Vec<AdjacentPair>,
}

#[derive(Serialize)]
pub struct Volume {
    pub agent: String,
    pub calls: u64,
    pub trace_share: f64,
    pub median_ms: Option<f64>,
    pub time_share: Option<f64>,
    pub median_input_tokens: Option<f64>,
}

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

/// Kept in blocks: a vector of millions would hold twice its size while it grows.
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
}

#[derive(Clone, Default)]
struct Calls {
    count: u64,
    nanoseconds: u128,
    milliseconds: Values<f64>,
    input: Values<u32>,
}

#[derive(Default)]
struct Counts {
    agents: Vec<Calls>,
    /// Each sequence's traces, and its earliest start, which orders equal counts as a log in time order would.
    sequences: HashMap<Box<[Agent]>, (u64, i64)>,
    first: Option<i64>,
    last: Option<i64>,
    sequence: Vec<Agent>,
}

impl Counts {
    fn add(&mut self, traffic: &Traffic, runs: &[RunRecord]) {
        if runs
            .iter()
            .all(|run| run.trace == runs[0].trace && run.turn == 0)
        {
            return self.add_trace(traffic, runs);
        }
        let mut by_trace = runs.to_vec();
        by_trace.sort_by_key(|run| (run.trace, run.start));
        by_trace
            .chunk_by(|a, b| a.trace == b.trace)
            .for_each(|trace| self.add_trace(traffic, trace));
    }

    #[inline]
    fn add_trace(&mut self, traffic: &Traffic, runs: &[RunRecord]) {
        self.sequence.clear();
        // Every line of a calls file is a specialist's call, unless the user says otherwise.
        for run in runs.iter().filter(|run| {
            traffic.is_specialist(run) || (run.via == Via::Logged && !traffic.entry_was_named())
        }) {
            let calls = &mut self.agents[run.agent as usize];
            calls.count += 1;
            if let Some(duration) = run.duration() {
                calls.nanoseconds += duration as u128;
                calls
                    .milliseconds
                    .push(duration as f64 / MILLISECOND as f64);
            }
            run.input_tokens
                .into_iter()
                .for_each(|tokens| calls.input.push(tokens.min(u32::MAX.into()) as u32));
            if let Some(start) = run.start_time() {
                self.first = Some(self.first.map_or(start, |first| first.min(start)));
                self.last = self.last.max(Some(start));
            }
            self.sequence.push(run.agent);
        }
        match self.sequences.get_mut(&self.sequence[..]) {
            Some((traces, earliest)) => {
                (*traces, *earliest) = (*traces + 1, runs[0].start.min(*earliest))
            }
            None if self.sequence.is_empty() => {}
            None => {
                _ = self
                    .sequences
                    .insert(self.sequence[..].into(), (1, runs[0].start))
            }
        }
    }

    fn merge(mut self, other: Counts) -> Counts {
        for (own, other) in self.agents.iter_mut().zip(other.agents) {
            own.count += other.count;
            own.nanoseconds += other.nanoseconds;
            own.milliseconds.0.extend(other.milliseconds.0);
            own.input.0.extend(other.input.0);
        }
        for (sequence, (traces, earliest)) in other.sequences {
            let own = self.sequences.entry(sequence).or_insert((0, earliest));
            *own = (own.0 + traces, own.1.min(earliest));
        }
        self.first = self.first.into_iter().chain(other.first).min();
        self.last = self.last.max(other.last);
        self
    }
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}

pub fn coupling(traffic: &Traffic, min_coupling: f64, min_share: f64) -> Coupling {
    let new = || Counts {
        agents: vec![Calls::default(); traffic.agents.len()],
        ..Counts::default()
    };
    let counts = traffic.fold(new, |counts, runs| counts.add(traffic, runs), Counts::merge);
    let (mut in_traces, mut adjacent) =
        (vec![0; traffic.agents.len()], HashMap::<_, u64>::default());
    for (sequence, (traces, _)) in &counts.sequences {
        distinct(sequence.to_vec())
            .into_iter()
            .for_each(|agent| in_traces[agent as usize] += traces);
        let steps = sequence
            .windows(2)
            .filter(|two| two[0] != two[1])
            .map(|two| (two[0], two[1]))
            .collect();
        distinct(steps)
            .into_iter()
            .for_each(|step| *adjacent.entry(step).or_default() += traces);
    }
    let traces: u64 = counts.sequences.values().map(|(traces, _)| traces).sum();
    let total_time: u128 = counts.agents.iter().map(|calls| calls.nanoseconds).sum();

    let agents = counts
        .agents
        .par_iter()
        .zip(&traffic.agents)
        .zip(&in_traces)
        .filter(|((calls, _), _)| calls.count > 0);
    let mut volume: Vec<_> = agents
        .map(|((calls, name), in_traces)| Volume {
            agent: name.clone(),
            calls: calls.count,
            trace_share: *in_traces as f64 / traces as f64,
            median_ms: median(&mut calls.milliseconds.0.concat()),
            time_share: (total_time > 0)
                .then(|| (calls.nanoseconds as f64 / 1e6) / (total_time as f64 / 1e6)),
            median_input_tokens: median(&mut calls.input.0.concat()),
        })
        .collect();
    volume.sort_by(|a, b| b.trace_share.total_cmp(&a.trace_share));

    let mut adjacent: Vec<_> = adjacent.into_iter().collect();
    adjacent.sort_unstable_by_key(|(agents, count)| (std::cmp::Reverse(*count), *agents));
    let pair = |((first, then), count): ((Agent, Agent), u64)| {
        let rarer = std::cmp::min_by_key(first, then, |agent| in_traces[*agent as usize]);
        let [first, then, rarer_name] =
            [first, then, rarer].map(|agent| traffic.name(agent).to_owned());
        let rarer_traces = in_traces[rarer as usize];
        AdjacentPair {
            first,
            then,
            traces: count,
            rarer: rarer_name,
            rarer_traces,
            coupling: count as f64 / rarer_traces as f64,
            share: count as f64 / traces as f64,
        }
    };
    let pairs: Vec<_> = adjacent.into_iter().map(pair).collect();

    let mut sequences: Vec<_> = counts
        .sequences
        .iter()
        .map(|(sequence, (count, earliest))| (std::cmp::Reverse(*count), *earliest, sequence))
        .collect();
    sequences.sort_unstable();
    let named = |sequence: &[Agent]| {
        sequence
            .iter()
            .map(|agent| traffic.name(*agent))
            .collect::<Vec<_>>()
            .join(" -> ")
    };
    let written = |time: Option<i64>| {
        time.map(|time| traffic.intake.written(time))
            .unwrap_or_default()
    };
    Coupling {
        traces,
        calls: volume.iter().map(|agent| agent.calls).sum(),
        first_ts: written(counts.first),
        last_ts: written(counts.last),
        volume,
        sequences: sequences
            .into_iter()
            .take(SEQUENCES)
            .map(|(count, _, sequence)| (named(sequence), count.0))
            .collect(),
        candidates: pairs
            .iter()
            .filter(|pair| pair.coupling >= min_coupling && pair.share >= min_share)
            .cloned()
            .collect(),
        pairs,
    }
}
