//! Tells when two spans record one model call.

use super::names::Names;
use super::record::{Count, SpanRecord};
use crate::trace::container::span::flag;

/// A twin is looked for among this many calls that began next, which keeps the search linear.
const MOST_OPEN_CALLS: usize = 256;

/// Whether they agree in time, tokens and model.
pub fn are_one_call(a: &SpanRecord, b: &SpanRecord, names: &Names) -> bool {
    if !a.encloses(b) && !b.encloses(a) {
        return false;
    }
    let is_same_work = if a.input != Count::UNKNOWN && b.input != Count::UNKNOWN {
        a.input == b.input && a.output == b.output
    } else {
        // One of two instrumentations often misses a stream's counts, and a call that failed has none.
        let both_failed = a.is(flag::FAILED) && b.is(flag::FAILED);
        let nearly_coincide = distance(a, b) <= a.end.abs_diff(a.start) / 10;
        nearly_coincide && (a.has_usage() || b.has_usage() || both_failed)
    };
    // One may add the provider to the model's name, or its date.
    let [own, other] = [a, b].map(|span| {
        names
            .text(span.model)
            .rsplit('/')
            .next()
            .unwrap_or_default()
    });
    is_same_work && (own.contains(other) || other.contains(own))
}

/// Pairs each call with the nearest in time that `is_twin` accepts. `calls` are timed, and in the order of their start.
pub fn pair_up(
    calls: &[&SpanRecord],
    is_twin: impl Fn(&SpanRecord, &SpanRecord) -> bool,
) -> Vec<(usize, usize)> {
    let mut is_paired = vec![false; calls.len()];
    let mut pairs = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        if is_paired[index] {
            continue;
        }
        let later = (index + 1..calls.len()).take(MOST_OPEN_CALLS);
        let twin = later
            .take_while(|at| calls[*at].start < call.end)
            .filter(|at| !is_paired[*at] && is_twin(call, calls[*at]))
            .min_by_key(|at| distance(call, calls[*at]));
        if let Some(twin) = twin {
            is_paired[twin] = true;
            pairs.push((index, twin));
        }
    }
    pairs
}

/// How far apart their starts are, and their ends.
pub fn distance(a: &SpanRecord, b: &SpanRecord) -> u64 {
    a.start
        .abs_diff(b.start)
        .saturating_add(a.end.abs_diff(b.end))
}
