//! Plays one case on one side.

use std::time::Duration;

use anyhow::Result;

use super::answers::Answers;
use super::cases::Case;
use super::history::start_of;
use super::rebuild::Rebuilt;
use super::side::{Played, Side, conversation_print};
use crate::agent::Stop;
use crate::agent::system::{RECORDING, Toolboxes};

/// A run, whole or not.
pub struct Attempt {
    pub played: Played,
    /// The stop outside the system that broke it off.
    pub broken_by: Option<Stop>,
}

pub fn play(
    case: &Case,
    repeat: usize,
    side: &Side,
    rebuilt: &Rebuilt,
    limit: Duration,
) -> Result<Attempt> {
    let system = side.prepared.system();
    let context = rebuilt.slot_values(case.recording, case.turn);
    let answers = Answers::new(
        case.recording,
        case.turn,
        side.matcher(),
        side.prepared.recorded(),
    );
    let mut toolboxes = Toolboxes::new();
    toolboxes.insert(RECORDING.into(), Box::new(answers));
    // No write is real, so all are let through.
    let session = side
        .prepared
        .session_on(toolboxes, &context, &|_, _, _| true)?;
    let mut conversation = session.conversation(limit)?;
    let start = start_of(case, system, &side.hosts, &context);
    conversation.resume(start.earlier, &start.holder);

    let answer = conversation.send(case.user());
    let played = Played {
        case: case.id.clone(),
        conversation: conversation_print(case)?,
        repeat,
        seconds: answer.latency.as_secs_f64(),
        recording: conversation.recording().clone(),
    };
    let is_broken = matches!(
        answer.stop,
        Stop::TimeLimit | Stop::Interrupted | Stop::ModelFailed(_)
    );
    Ok(Attempt {
        played,
        broken_by: is_broken.then_some(answer.stop),
    })
}
