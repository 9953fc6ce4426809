//! Which runs directly follow which.
//!
//! B directly follows A if it starts after A has ended, in the same turn and with no run wholly between them.

use std::ops::Range;

use crate::recording::Via;
use crate::trace::{Agent, RunRecord};

/// Calls `each(firsts, then)` with the runs of one agent that `then` directly follows, the last to end last. Copies come
/// together, since a thousand that follow a thousand would be a million pairs.
/// `runs` are one conversation's specialists, in order.
#[inline]
pub fn for_each<'a>(runs: &[&'a RunRecord], mut each: impl FnMut(&[&'a RunRecord], &'a RunRecord)) {
    for turn in runs.chunk_by(|a, b| a.turn == b.turn) {
        let is_one_line = turn
            .array_windows()
            .all(|[first, then]| first.precedes(then) && may_follow(first, then));
        if is_one_line {
            for [first, then] in turn.array_windows() {
                each(&[first], then);
            }
        } else {
            for_each_overlapping(turn, &mut each);
        }
    }
}

/// A run, and the first place in its turn at which another could follow it.
struct Leader<'a> {
    run: &'a RunRecord,
    followers_start: usize,
}

fn for_each_overlapping<'a>(
    turn: &[&'a RunRecord],
    each: &mut impl FnMut(&[&'a RunRecord], &'a RunRecord),
) {
    let leader = |(index, run): (usize, &&'a RunRecord)| Leader {
        run,
        followers_start: first_after(turn, index, comes_after),
    };
    let mut leaders = Vec::from_iter(turn.iter().enumerate().map(leader));
    leaders.sort_by_key(|own| {
        let run = own.run;
        (tool_of(run), run.agent, own.followers_start, run.over_at())
    });
    for alike in leaders.chunk_by(|a, b| tool_of(a.run) == tool_of(b.run)) {
        let lane = Lane::behind(alike[0].run, turn);
        for copies in alike.chunk_by(|a, b| a.run.agent == b.run.agent) {
            lane.for_each_follower(copies, each);
        }
    }
}

/// The runs of a turn that may follow the runs of one caller.
struct Lane<'a> {
    runs: Vec<&'a RunRecord>,
    /// Each run's index in the turn.
    places: Vec<usize>,
    /// For each index, that of the first run which starts after a whole run from there on.
    ends: Vec<usize>,
}

impl<'a> Lane<'a> {
    fn behind(leader: &RunRecord, turn: &[&'a RunRecord]) -> Self {
        let places = Vec::from_iter((0..turn.len()).filter(|at| may_follow(leader, turn[*at])));
        let runs = Vec::from_iter(places.iter().map(|at| turn[*at]));
        let mut ends = vec![runs.len(); runs.len() + 1];
        for index in (0..runs.len()).rev() {
            ends[index] = ends[index + 1].min(first_after(&runs, index, RunRecord::precedes));
        }
        Lane { runs, places, ends }
    }

    fn followers_of(&self, leader: &Leader) -> Range<usize> {
        let start = self
            .places
            .partition_point(|at| *at < leader.followers_start);
        start..self.ends[start]
    }

    /// The followers of `copies` start in order and so end in order, which lets one sweep find them all.
    fn for_each_follower(
        &self,
        copies: &[Leader<'a>],
        each: &mut impl FnMut(&[&'a RunRecord], &'a RunRecord),
    ) {
        let firsts = Vec::from_iter(copies.iter().map(|own| own.run));
        let followers = Vec::from_iter(copies.iter().map(|own| self.followers_of(own)));
        let mut swept = 0;
        for (oldest, own) in followers.iter().enumerate() {
            let unswept = own.start.max(swept)..own.end;
            for (index, then) in unswept.clone().zip(&self.runs[unswept]) {
                let begun = followers.partition_point(|other| other.start <= index);
                each(&firsts[oldest..begun], then);
            }
            swept = own.end;
        }
    }
}

/// The index of the first run behind `index` that comes after it.
fn first_after(
    runs: &[&RunRecord],
    index: usize,
    is_after: impl Fn(&RunRecord, &RunRecord) -> bool,
) -> usize {
    index + 1 + runs[index + 1..].partition_point(|later| !is_after(runs[index], later))
}

/// Whether `then` starts once `first` is over. A handoff may come in the same instant.
fn comes_after(first: &RunRecord, then: &RunRecord) -> bool {
    let is_handed_over = then.via == Via::Handoff && then.caller == Some(first.agent);
    first.precedes(then) || (is_handed_over && then.start >= first.over_at())
}

/// The caller of a run that was a tool, which may be unknown.
#[inline]
fn tool_of(run: &RunRecord) -> Option<Option<Agent>> {
    (run.via == Via::Tool).then_some(run.caller)
}

/// A specialist's helper is not followed by what follows that specialist, so two tools must have one caller.
#[inline]
fn may_follow(first: &RunRecord, then: &RunRecord) -> bool {
    first.via != Via::Tool || then.via != Via::Tool || first.caller == then.caller
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition, tried on every pair of runs.
    fn by_definition(runs: &[&RunRecord]) -> Vec<(u64, u64)> {
        let mut pairs = Vec::new();
        for first in runs {
            let is_later = |run: &&&RunRecord| first.precedes(run) && may_follow(first, run);
            let later = Vec::from_iter(runs.iter().filter(is_later));
            for then in &later {
                if !later.iter().any(|between| between.precedes(then)) {
                    pairs.push((first.span, then.span));
                }
            }
        }
        pairs.sort_unstable();
        pairs
    }

    #[test]
    fn the_sweep_finds_the_pairs_of_the_definition() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let random_run = |span| {
                let start = random.i64(1..40);
                let mut run = RunRecord::between(start, start + random.i64(0..12));
                run.span = span;
                run.agent = random.u32(..3);
                run.caller = Some(random.u32(3..5));
                run.via = [Via::Tool, Via::Start][random.usize(..2)];
                run
            };
            let mut runs = Vec::from_iter((0..12).map(random_run));
            runs.truncate(random.usize(..=12));
            runs.sort_by_key(|run| run.start);
            let runs = Vec::from_iter(&runs);
            let mut pairs = Vec::new();
            for_each(&runs, |firsts, then| {
                assert!(firsts.iter().all(|run| run.agent == firsts[0].agent));
                pairs.extend(firsts.iter().map(|first| (first.span, then.span)));
            });
            pairs.sort_unstable();
            assert_eq!(pairs, by_definition(&runs));
        }
    }
}
