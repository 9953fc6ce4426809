//! Holds the records of every piece, and brings those of each trace together a shard at a time.

use std::ops::{Deref, Range};

use foldhash::{HashMap, HashSet};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::UnGraphMap;
use rayon::prelude::*;

use super::collect::{Prints, Shared};
use super::inference::Patch;
use super::record::{CallRecord, SpanRecord};
use crate::trace::container::Format;
use crate::trace::container::span::flag;
use crate::trace::source::{Extent, Layout, Source};
use crate::trace::vocabulary::Role;

/// With millions of calls, one shard still fits a core's cache.
pub const SHARDS: usize = 128;

pub fn shard_of(hash: u64) -> usize {
    (hash >> (u64::BITS - SHARDS.ilog2())) as usize
}

/// The part of `sorted` that belongs to a shard.
pub fn shard_in<T>(sorted: &[T], shard: usize, key: impl Fn(&T) -> u64) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| shard_of(key(item)) < shard)..];
    &rest[..rest
        .iter()
        .take_while(|item| shard_of(key(item)) == shard)
        .count()]
}

/// Items in the order of their bucket, and within one in the order that they came.
pub struct Buckets<T> {
    items: Vec<T>,
    ends: Vec<u32>,
}

impl<T: Copy> Buckets<T> {
    /// A counting sort, which leaves no spare room.
    fn of(items: &[T], buckets: usize, bucket: impl Fn(&T) -> usize) -> Self {
        let mut next = vec![0u32; if items.is_empty() { 0 } else { buckets + 1 }];
        for item in items {
            next[bucket(item) + 1] += 1;
        }
        for index in 1..next.len() {
            next[index] += next[index - 1];
        }
        let mut sorted = items.to_vec();
        for item in items {
            let place = &mut next[bucket(item)];
            sorted[*place as usize] = *item;
            *place += 1;
        }
        Buckets {
            items: sorted,
            ends: next,
        }
    }

    pub fn by_shard(items: &[T], key: impl Fn(&T) -> u64) -> Self {
        Self::of(items, SHARDS, |item| shard_of(key(item)))
    }

    fn range(&self, bucket: usize) -> Range<usize> {
        let end = |bucket: usize| self.ends.get(bucket).map_or(0, |end| *end as usize);
        bucket.checked_sub(1).map_or(0, end)..end(bucket)
    }
}

impl<T> Deref for Buckets<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

/// The records of one piece, by shard and then in the order of the file.
pub struct Batch {
    pub source: usize,
    pub format: Format,
    pub extent: Extent,
    pub calls: Buckets<CallRecord>,
    pub spans: Buckets<SpanRecord>,
    pub prints: Prints,
    pub low_ids: Vec<Box<str>>,
}

/// Every record that was read, and where to find its piece again.
pub struct Store {
    pub shared: Shared,
    pub sources: Vec<Source>,
    pub layouts: Vec<Layout>,
    pub batches: Vec<Batch>,
    /// For a forked session, the trace that it is counted under.
    joined: HashMap<u64, u64>,
    /// What was inferred from model calls. The batches' records are in their places already.
    pub patch: Patch,
}

impl Store {
    pub fn new(
        shared: Shared,
        sources: Vec<Source>,
        layouts: Vec<Layout>,
        mut batches: Vec<Batch>,
    ) -> Self {
        let joined = join_forks(&batches);
        if !joined.is_empty() {
            move_spans(&mut batches, |span| {
                span.trace = joined.get(&span.trace).copied().unwrap_or(span.trace);
            });
        }
        Store {
            patch: Patch::default(),
            shared,
            sources,
            layouts,
            batches,
            joined,
        }
    }

    pub fn set_patch(&mut self, patch: Patch) {
        move_spans(&mut self.batches, |span| patch.apply(span));
        self.patch = patch;
    }

    /// For each trace that was read, the first file that holds part of it.
    pub fn sources_of_traces(&self) -> HashMap<u64, usize> {
        let mut sources = HashMap::default();
        for batch in &self.batches {
            for spans in batch.spans.chunk_by(|a, b| a.trace == b.trace) {
                sources.entry(spans[0].trace).or_insert(batch.source);
            }
        }
        sources
    }

    /// Forgets the spans of these traces.
    pub fn leave_out(&mut self, traces: &HashSet<u64>) {
        self.batches.par_iter_mut().for_each(|batch| {
            batch
                .spans
                .items
                .retain(|span| !traces.contains(&span.trace));
            batch.spans = Buckets::by_shard(&batch.spans, |span| span.trace);
        });
    }

    /// The trace that a trace is counted under.
    pub fn trace_of(&self, own: u64) -> u64 {
        self.patch
            .trace_of(self.joined.get(&own).copied().unwrap_or(own))
    }

    /// Every span record, in no useful order.
    pub fn spans(&self) -> impl Iterator<Item = &SpanRecord> {
        let read = self.batches.iter().flat_map(|batch| batch.spans.iter());
        read.chain(&self.patch.added)
    }

    /// By trace, then by start, then in the order of the files.
    pub fn calls_in(&self, shard: usize) -> Vec<CallRecord> {
        self.gather(
            shard,
            |batch| &batch.calls,
            &[],
            |call| call.trace,
            |bucket| bucket.sort_by_key(|call| (call.trace, call.start)),
        )
    }

    /// By trace, then by span.
    pub fn spans_in(&self, shard: usize) -> Vec<SpanRecord> {
        self.gather(
            shard,
            |batch| &batch.spans,
            &self.patch.added,
            |span| span.trace,
            |bucket| bucket.sort_unstable(),
        )
    }

    /// Hashes are uniform, so one pass over their next bits leaves only a few records to sort at a time.
    fn gather<T: Copy>(
        &self,
        shard: usize,
        of: impl Fn(&Batch) -> &Buckets<T>,
        sorted_others: &[T],
        key: impl Fn(&T) -> u64,
        sort: impl Fn(&mut [T]),
    ) -> Vec<T> {
        let parts: Vec<_> = self
            .batches
            .iter()
            .map(of)
            .map(|records| &records[records.range(shard)])
            .chain([shard_in(sorted_others, shard, &key)])
            .collect();
        let all = parts.concat();
        let bits = (all.len() / 2).max(2).ilog2();
        let bucket = |item: &T| (key(item) << SHARDS.ilog2() >> (u64::BITS - bits)) as usize;
        let mut sorted = Buckets::of(&all, 1 << bits, bucket);
        for bucket in 0..1 << bits {
            let range = sorted.range(bucket);
            sort(&mut sorted.items[range]);
        }
        sorted.items
    }
}

fn move_spans(batches: &mut [Batch], change: impl Fn(&mut SpanRecord) + Sync) {
    batches.par_iter_mut().for_each(|batch| {
        batch.spans.items.iter_mut().for_each(&change);
        batch.spans = Buckets::by_shard(&batch.spans, |span| span.trace);
    });
}

fn is_called_run(span: &SpanRecord) -> bool {
    span.role == Role::Agent && !span.is(flag::OPENS_TURN)
}

/// A forked or resumed session copies earlier messages into its own file. Joining the two counts them once. A run that
/// is logged apart from its caller is joined to it likewise.
fn join_forks(batches: &[Batch]) -> HashMap<u64, u64> {
    let logs = batches.iter().filter(|batch| batch.format.is_message_log());
    let mut shared: Vec<_> = logs
        .flat_map(|batch| batch.spans.iter())
        .filter(|span| span.is(flag::FROM_LOG) && (span.has_usage() || is_called_run(span)))
        .map(|span| (span.id, span.trace))
        .collect();
    shared.sort_unstable();
    shared.dedup();
    let mut sessions = UnGraphMap::<u64, ()>::new();
    for copies in shared.chunk_by(|(id, _), (other, _)| id == other) {
        let (_, first) = copies[0];
        for (_, fork) in &copies[1..] {
            sessions.add_edge(first, *fork, ());
        }
    }
    let mut joined = HashMap::default();
    for family in kosaraju_scc(&sessions) {
        let lowest = family.iter().copied().min().unwrap_or_default();
        joined.extend(family.into_iter().map(|session| (session, lowest)));
    }
    joined
}
