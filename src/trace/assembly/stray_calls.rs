//! Rule: a trace with no agent, whose model calls are all recorded in other traces too, adds nothing.
//! An SDK's instrumentation writes such traces when it does not see the framework's spans, and so does a gateway.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::names::Names;
use super::record::SpanRecord;
use super::store::Store;
use super::traces::Assembled;
use super::twins;
use crate::trace::source::time::MILLISECOND;
use crate::trace::vocabulary::Role;

/// Spans of one name in two files are one call only if their starts and ends are this near in all.
const LEEWAY: u64 = 10 * MILLISECOND as u64;

pub fn repeating_traces(store: &Store, all: &Assembled, names: &Names) -> HashSet<u64> {
    if all.loose.model_calls.is_empty() || has_one_origin(store) {
        return HashSet::default();
    }
    let with_agents: HashSet<u64> = all.runs.iter().map(|run| run.trace).collect();
    let loose = all.loose.model_calls.iter();
    let mut strays: HashSet<_> = loose
        .filter(|call| !with_agents.contains(&call.trace))
        .map(|call| (call.trace, call.id))
        .collect();
    if strays.is_empty() {
        return HashSet::default();
    }
    let mut calls: Vec<_> = counted_calls(store)
        .filter(|call| with_agents.contains(&call.trace) || strays.contains(&(call.trace, call.id)))
        .collect();
    calls.sort_unstable_by_key(|call| (call.start, call.trace, call.id));
    calls.dedup_by_key(|call| (call.trace, call.id));

    let sources = store.sources_of_traces();
    let pairs = twins::pair_up(&calls, |a, b| {
        let is_recorded_apart = || {
            a.label != b.label
                || (twins::distance(a, b) <= LEEWAY && sources[&a.trace] != sources[&b.trace])
        };
        a.input == b.input
            && a.trace != b.trace
            && is_recorded_apart()
            && !(with_agents.contains(&a.trace) && with_agents.contains(&b.trace))
            && twins::are_one_call(a, b, names)
    });
    let prints = store.batches.iter().flat_map(|batch| &batch.prints.list);
    let with_content: HashSet<u64> = prints.map(|printed| printed.trace).collect();
    let mut sizes = HashMap::<u64, u32>::default();
    for call in &calls {
        *sizes.entry(call.trace).or_default() += 1;
    }
    let worth = |call: &&SpanRecord| {
        let trace = &call.trace;
        let shows = (with_agents.contains(trace), with_content.contains(trace));
        (shows, sizes[trace], Reverse(sources[trace]), call.label)
    };
    let mut repeating = HashSet::default();
    for (a, b) in pairs {
        let copy = std::cmp::min_by_key(calls[a], calls[b], worth);
        strays.remove(&(copy.trace, copy.id));
        repeating.insert(copy.trace);
    }
    for (trace, _) in strays {
        repeating.remove(&trace);
    }
    repeating
}

/// Across traces, only token counts can show that two calls are one.
fn counted_calls(store: &Store) -> impl Iterator<Item = &SpanRecord> {
    let calls = store.spans().filter(|span| span.role == Role::Model);
    calls.filter(|call| call.is_timed() && call.input.get().is_some())
}

fn has_one_origin(store: &Store) -> bool {
    let mut labels = counted_calls(store).map(|call| call.label);
    let first = labels.next();
    store.sources.len() == 1 && labels.all(|label| Some(label) == first)
}
