//! Builds a recording from the flat log of an app's events.

use crate::recording::{Recording, Run, Step, Turn, Via};

/// Opens a turn with the user's message.
pub fn add_user(recording: &mut Recording, text: String) {
    recording.turns.push(Turn {
        user: Some(text.into()),
        ..Turn::default()
    });
}

/// Adds a step to the open turn. Consecutive steps of one agent are one run.
pub fn add_step(recording: &mut Recording, agent: Option<String>, step: Step) {
    let runs = &mut open_turn(recording).runs;
    match runs.last_mut() {
        Some(run) if run.agent == agent => run.steps.push(step),
        _ => runs.push(Run {
            agent,
            via: Via::Logged,
            steps: vec![step],
            ..Run::default()
        }),
    }
}

/// Closes the open turn with its reply.
pub fn add_reply(recording: &mut Recording, text: String) {
    open_turn(recording).reply = Some(text.into());
}

/// The turn that awaits its reply. Work before the first message or after a reply gets a turn with no user.
fn open_turn(recording: &mut Recording) -> &mut Turn {
    let turns = &mut recording.turns;
    if turns.last().is_none_or(|turn| turn.reply.is_some()) {
        turns.push(Turn::default());
    }
    let last = turns.len() - 1;
    &mut turns[last]
}
