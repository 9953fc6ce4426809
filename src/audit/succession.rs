//! Which runs directly follow which.

use crate::recording::Via;
use crate::trace::RunRecord;

/// Calls `each(a, b)` where B starts after A has ended, in the same turn and with no run wholly between them.
/// `runs` are one conversation's specialists, in order.
#[inline]
pub fn for_each<'a>(runs: &[&'a RunRecord], mut each: impl FnMut(&'a RunRecord, &'a RunRecord)) {
    for turn in runs.chunk_by(|a, b| a.turn == b.turn) {
        for (index, first) in turn.iter().enumerate() {
            let later = &turn[index + 1..];
            let overlapping = later.partition_point(|then| !comes_after(first, then));
            let mut soonest_over: Option<&RunRecord> = None;
            for then in &later[overlapping..] {
                if soonest_over.is_some_and(|between| between.precedes(then)) {
                    break;
                }
                if have_different_callers(first, then) {
                    continue;
                }
                each(first, then);
                if soonest_over.is_none_or(|soonest| then.over_at() < soonest.over_at()) {
                    soonest_over = Some(then);
                }
            }
        }
    }
}

/// Whether `then` starts once `first` is over. A handoff may come in the same instant.
#[inline]
fn comes_after(first: &RunRecord, then: &RunRecord) -> bool {
    let is_handed_over = then.via == Via::Handoff && then.caller == Some(first.agent);
    first.precedes(then) || (is_handed_over && then.start >= first.over_at())
}

/// Whether both are tools, of different agents. A specialist's helper is not followed by what follows that specialist.
#[inline]
fn have_different_callers(first: &RunRecord, then: &RunRecord) -> bool {
    first.via == Via::Tool && then.via == Via::Tool && first.caller != then.caller
}
