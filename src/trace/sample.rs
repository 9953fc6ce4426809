//! Reads chosen traces again, for their ids and their recordings.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::assembly::collect::{Collector, Printing};
use super::assembly::record::{SpanRecord, hash, hash_id};
use super::assembly::recorder::{self, Material, WholeSpan, WholeTrace};
use super::assembly::run::RunRecord;
use super::assembly::store::{Batch, Store};
use super::assembly::traffic::Traffic;
use super::container::span::Span;
use super::container::{CallRow, ReadResult, Sink};
use super::read::read_again;
use super::stack::{Clues, Stack};
use super::vocabulary::ContentReader;
use crate::recording::{Recording, Run};

/// What the second pass found. Traces and conversations are named by the hash of their id.
#[derive(Default)]
pub struct Sample {
    pub(super) ids: HashMap<u64, String>,
    pub(super) recordings: HashMap<u64, Recording>,
    /// What the spans of the recordings say that the app is built with.
    pub stack: Stack,
}

impl Sample {
    /// The id of a trace or conversation that was asked for.
    pub fn id(&self, hash: u64) -> &str {
        self.ids.get(&hash).map_or("", String::as_str)
    }

    pub fn recording(&self, conversation: u64) -> Option<&Recording> {
        self.recordings.get(&conversation)
    }

    /// Each run of a sampled conversation that came from spans: its record from the first pass, and what it did.
    pub fn runs<'a>(
        &'a self,
        traffic: &'a Traffic,
        conversation: u64,
    ) -> impl Iterator<Item = (&'a RunRecord, &'a Run)> {
        let recorded = self.recording(conversation).into_iter();
        let of_agents = recorded
            .flat_map(Recording::runs)
            .filter(|run| run.agent.is_some());
        let records = traffic.conversation(conversation).iter();
        records
            .zip(of_agents)
            .filter(|(record, _)| record.span != 0)
    }
}

/// The ids that the second pass looks for.
pub(super) enum Ids<'a> {
    All,
    /// Those that start with this text, in either case.
    StartingWith(&'a str),
    /// Those of these traces, and those of the traces and conversations whose content is read.
    Of(HashSet<u64>),
}

/// One reading of the files after the first.
struct SecondPass<'a> {
    store: &'a Store,
    ids: Ids<'a>,
    /// The traces whose content is read.
    whole: HashSet<u64>,
    contents: ContentReader,
}

#[derive(Default)]
struct Found {
    ids: HashMap<u64, String>,
    spans: Vec<WholeSpan>,
    clues: Clues,
}

/// The sink for one piece.
struct Finder<'a> {
    pass: &'a SecondPass<'a>,
    collector: Collector<'a>,
    found: Found,
}

impl Finder<'_> {
    fn note(&mut self, hash: u64, id: &str) {
        let is_wanted = match self.pass.ids {
            Ids::StartingWith(start) => id
                .get(..start.len())
                .is_some_and(|own| own.eq_ignore_ascii_case(start)),
            Ids::All | Ids::Of(_) => true,
        };
        if is_wanted && hash != 0 {
            self.found.ids.entry(hash).or_insert_with(|| id.into());
        }
    }
}

impl Sink for Finder<'_> {
    fn span(&mut self, span: &Span) -> ReadResult {
        let own = hash_id(span.trace);
        let trace = self.pass.store.trace_of(own);
        let is_whole = self.pass.whole.contains(&trace);
        if self.pass.wants_id(own) {
            self.note(own, span.trace);
        }
        // A span without a trace id ends its line here, as it did in the first pass.
        if is_whole || !matches!(self.pass.ids, Ids::Of(_)) || span.trace.is_empty() {
            let (record, conversation) = self.collector.record_of(span)?;
            self.note(hash(conversation), conversation);
            if is_whole {
                self.found.clues.note(span);
                self.found.spans.push(WholeSpan {
                    record: SpanRecord { trace, ..record },
                    content: self.pass.contents.read(span, record.role),
                });
            }
        }
        Ok(())
    }

    fn call(&mut self, call: &CallRow) -> ReadResult {
        let trace = hash(call.trace);
        if self.pass.wants_id(trace) {
            let conversation = self.collector.conversation_of(call);
            self.note(trace, call.trace);
            self.note(hash(conversation), conversation);
        }
        Ok(())
    }

    fn project(&mut self, _: &str) {}
}

impl SecondPass<'_> {
    fn wants_id(&self, trace: u64) -> bool {
        match &self.ids {
            Ids::All | Ids::StartingWith(_) => true,
            Ids::Of(cited) => cited.contains(&trace) || self.whole.contains(&trace),
        }
    }

    fn run(&self) -> Result<Found> {
        let mut all = Found {
            ids: self.kept_ids(),
            ..Found::default()
        };
        let batches = self.needed_batches(&all.ids);
        let new_finder = || Finder {
            pass: self,
            collector: Collector::new(&self.store.shared, Printing::Never),
            found: Found::default(),
        };
        let wants_content = !self.whole.is_empty();
        let pieces = read_again(self.store, &batches, wants_content, new_finder, |finder| {
            finder.found
        })?;
        for found in pieces {
            all.spans.extend(found.spans);
            all.clues.add(found.clues);
            for (hash, id) in found.ids {
                // Two containers may spell one id differently, and the order of reading must not decide.
                if all.ids.get(&hash).is_none_or(|kept| id < *kept) {
                    all.ids.insert(hash, id);
                }
            }
        }
        Ok(all)
    }

    /// The ids that the first pass kept, unless every batch is read anyway.
    fn kept_ids(&self) -> HashMap<u64, String> {
        if !matches!(self.ids, Ids::Of(_)) {
            return HashMap::default();
        }
        let kept = self.store.batches.iter().flat_map(|batch| &batch.low_ids);
        kept.map(|id| (hash(id), id.to_string())).collect()
    }

    /// Every batch with part of a trace that is read whole, and one batch for each cited trace whose id is not `known`.
    fn needed_batches(&self, known: &HashMap<u64, String>) -> Vec<&Batch> {
        let batches = &self.store.batches;
        let Ids::Of(cited) = &self.ids else {
            return batches.iter().collect();
        };
        if self.whole.is_empty() && cited.iter().all(|trace| known.contains_key(trace)) {
            return Vec::new();
        }
        // Most records are ruled out by their low bits, without a lookup.
        let low_bits = |trace: u64| usize::from(trace as u16);
        let mut may_be_wanted = vec![false; 1 << 16];
        for trace in cited.iter().chain(&self.whole) {
            may_be_wanted[low_bits(*trace)] = true;
        }
        let wanted_in = |batch: &Batch| {
            let of_spans = batch.spans.iter().map(|span| span.trace);
            let of_calls = batch.calls.iter().map(|call| call.trace);
            of_spans
                .chain(of_calls)
                .filter(|trace| may_be_wanted[low_bits(*trace)] && self.wants_id(*trace))
                .collect()
        };
        let wanted: Vec<Vec<u64>> = batches.par_iter().map(wanted_in).collect();
        let mut seen = HashSet::from_iter(known.keys().copied());
        let mut needed = Vec::new();
        for (batch, traces) in batches.iter().zip(wanted) {
            let mut is_needed = false;
            for trace in traces {
                is_needed |= seen.insert(trace) || self.whole.contains(&trace);
            }
            if is_needed {
                needed.push(batch);
            }
        }
        needed
    }
}

impl Traffic {
    /// The ids of `cited` traces, and the recordings of `conversations`.
    pub fn sample(
        &self,
        cited: impl IntoIterator<Item = u64>,
        conversations: &[u64],
    ) -> Result<Sample> {
        let runs = self.runs_of(conversations);
        let runs = Vec::from_iter(runs.iter().map(Vec::as_slice));
        self.read_again(Ids::Of(cited.into_iter().collect()), &runs)
    }

    /// Each of `conversations` is the runs of one.
    pub(super) fn read_again(&self, ids: Ids, conversations: &[&[RunRecord]]) -> Result<Sample> {
        let runs = conversations.iter().copied().flatten();
        let pass = SecondPass {
            store: &self.store,
            ids,
            whole: runs
                .filter(|run| run.span != 0)
                .map(|run| run.trace)
                .collect(),
            contents: ContentReader::new(&self.store.shared.options.vocabularies),
        };
        let Found {
            ids,
            mut spans,
            clues,
        } = pass.run()?;
        // A file that was rewritten since the first pass may hold names that nothing else knows.
        let known = self.names.all().len();
        spans.retain(|span| (span.record.name.max(span.record.model) as usize) < known);
        recorder::add_inferred(&mut spans, &self.store.patch, &self.names);
        let mut sample = Sample {
            ids,
            stack: clues.stack(self.intake.formats.keys().copied()),
            ..Sample::default()
        };
        sample.recordings = conversations
            .par_iter()
            .filter(|runs| !runs.is_empty())
            .map(|runs| (runs[0].conversation, self.record(runs, &spans, &sample)))
            .collect();
        Ok(sample)
    }

    fn record(&self, runs: &[RunRecord], spans: &[WholeSpan], sample: &Sample) -> Recording {
        let mut by_trace: Vec<_> = runs
            .iter()
            .map(|run| (run.trace, run.start, run.turn))
            .collect();
        by_trace.sort_unstable();
        let whole_trace = |hash: u64| {
            let from = spans.partition_point(|span| span.record.trace < hash);
            let to = spans.partition_point(|span| span.record.trace <= hash);
            WholeTrace {
                id: sample.id(hash),
                spans: &spans[from..to],
                hash,
            }
        };
        // The turn of the trace's last run that had begun, or else of its first.
        let turn_at = |trace: u64, start: i64| {
            let first = by_trace.partition_point(|run| run.0 < trace);
            let begun = by_trace.partition_point(|run| *run <= (trace, start, u32::MAX));
            let (_, _, turn) = by_trace[begun.saturating_sub(1).max(first)];
            turn as usize
        };
        let traces = by_trace.chunk_by(|a, b| a.0 == b.0);
        recorder::record(&Material {
            id: sample.id(runs[0].conversation),
            traces: traces.map(|runs| whole_trace(runs[0].0)).collect(),
            runs,
            turns: runs.last().map_or(0, |run| run.turn as usize + 1),
            names: &self.names,
            agent_name: &|agent| Some(self.name(agent).to_owned()),
            turn_at: &turn_at,
        })
    }
}
