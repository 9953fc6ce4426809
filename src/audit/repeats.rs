//! What one agent's runs in one conversation show, where there are several.

use crate::recording::Via;
use crate::trace::RunRecord;

/// How long an agent stayed with the user, from the shortest to the longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stay {
    OneTurn,
    /// It answered one more message without a tool, which may have been a closing "thanks".
    FollowUp,
    SeveralTurns,
}

/// The longest stretch of turns in a row in which the agent faced the user.
pub fn longest_stay(runs: &[&RunRecord]) -> Stay {
    let turns: Vec<_> = runs.chunk_by(|a, b| a.turn == b.turn).collect();
    let stretches = turns.chunk_by(|before, next| {
        let faces_user = matches!(next[0].via, Via::Start | Via::Handoff);
        faces_user && next[0].turn == before[0].turn + 1
    });
    let stays = stretches.map(|stretch| match stretch {
        [_] => Stay::OneTurn,
        [_, last] if last.iter().all(|run| run.tool_calls == 0) => Stay::FollowUp,
        _ => Stay::SeveralTurns,
    });
    stays.max().unwrap_or(Stay::OneTurn)
}

/// The most copies of the agent that ran at the same time. One that it called itself is no copy.
pub fn most_at_once(runs: &[&RunRecord]) -> u32 {
    let mut running: Vec<&RunRecord> = Vec::new();
    let mut most = 0;
    for run in runs {
        if run.over_at() > run.start && run.caller != Some(run.agent) {
            running.retain(|earlier| earlier.turn == run.turn && !earlier.precedes(run));
            running.push(run);
            most = most.max(running.len() as u32);
        }
    }
    most
}
