//! Which runs directly follow which.

use crate::recording::Via;
use crate::trace::RunRecord;

/// Calls `each(a, b)` where B starts after A has ended, in the same turn and with no run wholly between them.
/// `runs` are one conversation's specialists, in order.
#[inline]
pub fn for_each<'a>(runs: &[&'a RunRecord], mut each: impl FnMut(&'a RunRecord, &'a RunRecord)) {
    for turn in runs.chunk_by(|a, b| a.turn == b.turn) {
        for (index, first) in turn.iter().enumerate() {
            let rest = &turn[index + 1..];
            let handed = |then: &RunRecord| {
                then.via == Via::Handoff
                    && then.caller == Some(first.agent)
                    && then.start >= first.over_at()
            };
            let mut soonest_over: Option<&RunRecord> = None;
            for then in &rest[rest.partition_point(|then| !first.precedes(then) && !handed(then))..]
            {
                if soonest_over.is_some_and(|between| between.precedes(then)) {
                    break;
                }
                // A specialist's own helper is not followed by what follows that specialist.
                if first.caller == then.caller || first.via != Via::Tool || then.via != Via::Tool {
                    each(first, then);
                    soonest_over = soonest_over
                        .into_iter()
                        .chain([*then])
                        .min_by_key(|run| run.over_at());
                }
            }
        }
    }
}
