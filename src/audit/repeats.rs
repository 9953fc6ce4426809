//! What one agent's runs in one conversation show, where there are several.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::recording::Via;
use crate::trace::RunRecord;

/// How long an agent stayed with the user, from the shortest to the longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stay {
    OneTurn,
    /// It answered one more message without a tool, which may have been a closing "thanks".
    FollowUp,
    /// It went on with its tools after one answer, such as a confirmation or a missing value.
    OneAnswer,
    /// It took two answers or more.
    Dialogue,
}

impl Stay {
    /// `stretch` is one of [`stretches`].
    pub fn of(stretch: &[&RunRecord]) -> Stay {
        let first_turn = stretch[0].turn;
        let later_turns = stretch[stretch.len() - 1].turn - first_turn;
        let last_at_work = stretch.iter().rfind(|run| run.tool_calls > 0);
        let later_turns_at_work = last_at_work.map_or(0, |run| run.turn - first_turn);
        // A last turn without a tool may be a "thanks", which is no answer.
        let answers = later_turns_at_work.max(later_turns.saturating_sub(1));
        if answers > 1 {
            Stay::Dialogue
        } else if later_turns_at_work == 1 {
            Stay::OneAnswer
        } else if later_turns > 0 {
            Stay::FollowUp
        } else {
            Stay::OneTurn
        }
    }
}

/// Splits an agent's runs into stretches of turns in a row in which it faced the user.
pub fn stretches<'a, 'r>(runs: &'a [&'r RunRecord]) -> impl Iterator<Item = &'a [&'r RunRecord]> {
    runs.chunk_by(|before, next| {
        let faces_user = matches!(next.via, Via::Start | Via::Handoff);
        next.turn == before.turn || (faces_user && next.turn == before.turn + 1)
    })
}

pub fn longest_stay(runs: &[&RunRecord]) -> Stay {
    stretches(runs).map(Stay::of).max().unwrap_or(Stay::OneTurn)
}

/// The most copies of the agent that ran at the same time. One that it called itself is no copy.
pub fn most_at_once(runs: &[&RunRecord]) -> u32 {
    let mut most = 0;
    for turn in runs.chunk_by(|a, b| a.turn == b.turn) {
        // The end and the index of each copy that is running, the soonest end on top.
        let mut running = BinaryHeap::<Reverse<(i64, usize)>>::new();
        for (index, run) in turn.iter().enumerate() {
            if run.over_at() <= run.start || run.caller == Some(run.agent) {
                continue;
            }
            while let Some(Reverse((_, earlier))) = running.peek()
                && turn[*earlier].precedes(run)
            {
                running.pop();
            }
            running.push(Reverse((run.over_at(), index)));
            most = most.max(running.len() as u32);
        }
    }
    most
}
