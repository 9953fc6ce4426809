//! Holds the records of every piece, and brings those of each trace together a shard at a time.

use foldhash::HashMap;
use petgraph::unionfind::UnionFind;

use super::collect::Shared;
use super::container::Format;
use super::record::{CallRecord, SpanRecord};
use super::source::{Layout, Place, Source};
use super::span::flag;

/// With millions of calls, one shard still fits a core's cache.
pub const SHARDS: usize = 128;

pub fn shard_of(hash: u64) -> usize {
    (hash >> (u64::BITS - SHARDS.ilog2())) as usize
}

/// The part of `sorted` that belongs to a shard.
pub fn shard_in<T>(sorted: &[T], shard: usize, key: impl Fn(&T) -> u64) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| shard_of(key(item)) < shard)..];
    &rest[..rest.iter().take_while(|item| shard_of(key(item)) == shard).count()]
}

/// A stable counting sort into a vector with no spare room.
fn into_buckets<T: Copy>(items: &[T], buckets: usize, bucket: impl Fn(&T) -> usize) -> Vec<T> {
    let mut next = vec![0u32; buckets + 1];
    items.iter().for_each(|item| next[bucket(item) + 1] += 1);
    (1..buckets).for_each(|index| next[index] += next[index - 1]);
    let mut sorted = items.to_vec();
    for item in items {
        let place = &mut next[bucket(item)];
        sorted[*place as usize] = *item;
        *place += 1;
    }
    sorted
}

pub fn by_shard<T: Copy>(items: &[T], key: impl Fn(&T) -> u64) -> Vec<T> {
    if items.is_empty() { Vec::new() } else { into_buckets(items, SHARDS, |item| shard_of(key(item))) }
}

/// The records of one piece, by shard and then in the order of the file.
pub struct Batch {
    pub source: usize,
    pub format: Format,
    pub place: Place,
    pub calls: Vec<CallRecord>,
    pub spans: Vec<SpanRecord>,
}

pub struct Store {
    pub shared: Shared,
    pub sources: Vec<Source>,
    pub layouts: Vec<Layout>,
    pub batches: Vec<Batch>,
    /// For a forked session, the trace that it is counted under.
    pub joined: HashMap<u64, u64>,
}

impl Store {
    pub fn new(shared: Shared, sources: Vec<Source>, layouts: Vec<Layout>, mut batches: Vec<Batch>) -> Self {
        let joined = join_forks(&batches);
        for batch in batches
            .iter_mut()
            .filter(|batch| !joined.is_empty() && batch.spans.iter().any(|span| joined.contains_key(&span.trace)))
        {
            batch.spans.iter_mut().for_each(|span| span.trace = joined.get(&span.trace).copied().unwrap_or(span.trace));
            batch.spans = by_shard(&batch.spans, |span| span.trace);
        }
        Store { shared, sources, layouts, batches, joined }
    }

    /// By trace, then by start, then in the order of the files.
    pub fn calls_in(&self, shard: usize) -> Vec<CallRecord> {
        self.gather(
            shard,
            |batch| &batch.calls,
            |call| call.trace,
            |bucket| bucket.sort_by_key(|call| (call.trace, call.start)),
        )
    }

    /// By trace, then by span.
    pub fn spans_in(&self, shard: usize) -> Vec<SpanRecord> {
        self.gather(shard, |batch| &batch.spans, |span| span.trace, |bucket| bucket.sort_unstable())
    }

    /// Hashes are uniform, so one pass over their next bits leaves only a few records to sort at a time.
    fn gather<T: Copy>(
        &self,
        shard: usize,
        of: impl Fn(&Batch) -> &Vec<T>,
        key: impl Fn(&T) -> u64,
        sort: impl Fn(&mut [T]),
    ) -> Vec<T> {
        let parts: Vec<_> = self.batches.iter().map(|batch| shard_in(of(batch), shard, &key)).collect();
        let all = parts.concat();
        let bits = all.len().max(2).ilog2();
        let bucket = |item: &T| (key(item) << SHARDS.ilog2() >> (u64::BITS - bits)) as usize;
        let mut sorted = into_buckets(&all, 1 << bits, bucket);
        sorted.chunk_by_mut(|a, b| bucket(a) == bucket(b)).for_each(sort);
        sorted
    }
}

/// A forked or resumed session copies earlier messages into its own file. Joining the two counts them once.
fn join_forks(batches: &[Batch]) -> HashMap<u64, u64> {
    let logged = batches.iter().filter(|batch| batch.format == Format::ClaudeCode).flat_map(|batch| &batch.spans);
    let mut owners: Vec<_> =
        logged.filter(|span| span.is(flag::FROM_LOG) && span.has_usage()).map(|span| (span.id, span.trace)).collect();
    owners.sort_unstable();
    let shared: Vec<_> = owners
        .windows(2)
        .filter(|two| two[0].0 == two[1].0 && two[0].1 != two[1].1)
        .map(|two| [two[0].1, two[1].1])
        .collect();
    let mut traces = shared.concat();
    traces.sort_unstable();
    traces.dedup();
    let mut sets = UnionFind::new(traces.len());
    for [a, b] in shared.iter().map(|pair| pair.map(|trace| traces.partition_point(|other| *other < trace))) {
        sets.union(a, b);
    }
    let mut lowest = HashMap::default();
    traces
        .iter()
        .enumerate()
        .map(|(index, trace)| (*trace, *lowest.entry(sets.find(index)).or_insert(*trace)))
        .collect()
}
