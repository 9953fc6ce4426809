//! Rule: a call whose messages extend an earlier call's continues it.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::loose::Call;
use super::print::{Mark, mixed};
use crate::trace::source::time::MILLISECOND;

/// Of the calls that left the same mark, this many of the latest are looked at, which keeps the search linear.
pub const MOST_CANDIDATES: usize = 64;
/// Logs round their times, and clocks differ, by up to this much.
pub const LEEWAY: i64 = 5 * MILLISECOND;

/// For each call, the call that it continues and the call that continues it.
pub struct Threads {
    pub before: Vec<Option<usize>>,
    pub after: Vec<Option<usize>>,
}

/// Where to look for a mark, the surest first. Calls of two named conversations never meet.
fn keys(call: &Call, mark: Mark) -> [u64; 3] {
    [
        mixed(call.span.trace, mark.recent),
        mixed(call.span.conversation, mark.whole),
        mixed(call.span.conversation, mark.recent),
    ]
}

impl Threads {
    pub fn of(calls: &[Call]) -> Self {
        let mut threads = Threads {
            before: vec![None; calls.len()],
            after: vec![None; calls.len()],
        };
        let mut left_by = HashMap::<u64, SmallVec<u32, 2>>::default();
        for (index, call) in calls.iter().enumerate() {
            let is_free = |earlier: &usize| {
                threads.after[*earlier].is_none()
                    && calls[*earlier].span.end <= call.span.start.saturating_add(LEEWAY)
            };
            let latest_free = |key: u64| {
                let latest = left_by.get(&key)?.iter().rev().take(MOST_CANDIDATES);
                latest.map(|earlier| *earlier as usize).find(is_free)
            };
            let mark = call.print.continues;
            let before = mark.and_then(|mark| keys(call, mark).into_iter().find_map(latest_free));
            threads.before[index] = before;
            // A call that failed leaves its place to the attempt after it.
            let Some(mark) = call.print.leaves else {
                continue;
            };
            if let Some(before) = before {
                threads.after[before] = Some(index);
            }
            for key in keys(call, mark) {
                left_by.entry(key).or_default().push(index as u32);
            }
        }
        threads
    }

    /// The call whose tool results this one reads.
    pub fn answered_by(&self, call: usize, calls: &[Call]) -> Option<usize> {
        self.before[call].filter(|before| !calls[*before].print.requests.is_empty())
    }

    /// The last call of the work that starts with this one: the first that asks for no tool.
    pub fn last_of(&self, mut call: usize, calls: &[Call]) -> usize {
        while let Some(next) = self.after[call]
            && !calls[call].print.requests.is_empty()
        {
            call = next;
        }
        call
    }
}
