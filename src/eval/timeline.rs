//! A recording in the order in which rows and transcripts tell it.

use crate::recording::{Recording, Run, Step, ToolKind, ToolStep, Turn};

/// The agent of work that names none.
pub const UNNAMED_AGENT: &str = "main";

/// The replies that the user was given.
pub fn replies(recording: &Recording) -> Vec<&str> {
    let given = recording.turns.iter().flat_map(|turn| &turn.reply);
    given.map(|reply| reply.reveal().as_str()).collect()
}

/// A turn's steps: those that were reported, in their order, and then those from spans, by their start.
pub fn all_steps(turn: &Turn) -> Vec<(&Run, &Step)> {
    let mut steps = turn.steps();
    steps.sort_by_key(|(run, step)| traced_start(run, step));
    steps
}

/// The steps that a row counts, in the order of [`all_steps`].
pub fn steps(turn: &Turn) -> Vec<(&Run, &Step)> {
    let mut steps = all_steps(turn);
    steps.retain(|(run, step)| !is_traced_handoff(run, step));
    steps
}

/// Every tool call of a conversation, in the order of [`steps`].
pub fn tool_steps(recording: &Recording) -> impl Iterator<Item = &ToolStep> {
    let all = recording.turns.iter().flat_map(steps);
    all.filter_map(|(_, step)| step.as_tool())
}

pub(super) fn is_traced(run: &Run) -> bool {
    !run.trace.reveal().is_empty()
}

/// Only some frameworks trace a handoff as a tool call, so counting it would set their rows apart.
fn is_traced_handoff(run: &Run, step: &Step) -> bool {
    let kind = step.as_tool().map(|tool| tool.kind);
    is_traced(run) && kind == Some(ToolKind::Handoff)
}

/// An agent's model calls stand at the start of its run, so that a route names it once for them.
fn traced_start(run: &Run, step: &Step) -> Option<i64> {
    if !is_traced(run) {
        return None;
    }
    let times = match step {
        Step::Model(_) if run.agent.is_some() => run.times,
        _ => step.times().or(run.times),
    };
    times.map(|times| times.start)
}
