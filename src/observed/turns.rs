//! What a recorded turn shows of who spoke to the user, and what they said.

use crate::agent::system::answer_in;
use crate::audit::wording::is_answer_tool;
use crate::recording::{Message, Recording, Run, Speaker, Step, ToolKind, ToolStep, Turn, Via};

/// The runs that held the conversation, in order.
pub fn holders(turn: &Turn) -> impl DoubleEndedIterator<Item = &Run> {
    let runs = turn.runs.iter();
    runs.filter(|run| run.agent.is_some() && run.via != Via::Tool)
}

/// What a run's first model call was sent, if that was recorded.
pub fn sent_to<'a>(run: &Run, recording: &'a Recording) -> Vec<&'a Message> {
    let first = run.model_steps().take(1);
    let history = first.flat_map(|step| &step.content.history);
    history.map(|id| &recording.messages[*id]).collect()
}

/// What the first model call of a turn was sent.
pub fn opening<'a>(turn: &Turn, recording: &'a Recording) -> Vec<&'a Message> {
    let first = holders(turn).next();
    first.map_or(Vec::new(), |run| sent_to(run, recording))
}

/// What the user was told, whole. Not every framework records it as a model's reply.
pub fn reply_in(recording: &Recording, turn: usize) -> Option<String> {
    let own = &recording.turns[turn];
    let reply = match &own.reply {
        Some(reply) if reply.is_cut() => None,
        Some(reply) if !reply.reveal().is_empty() => Some(reply.reveal().clone()),
        _ => closing_call(own, recording).or_else(|| repeated_later(recording, turn)),
    };
    reply.filter(|text| !text.trim().is_empty())
}

/// The answer that a turn's last call gave, or got from a specialist and passed on as it was.
fn closing_call(turn: &Turn, recording: &Recording) -> Option<String> {
    let last = holders(turn).next_back().filter(|run| !run.failed)?;
    let answer = match last.steps.last()? {
        Step::Tool(step) if step.kind == ToolKind::Delegation && !step.failed => {
            step.result.map(|result| result.as_str().map(String::from))
        }
        _ => {
            let reply = &recording.messages[last.model_steps().next_back()?.content.reply?];
            let call = reply.calls.iter().find(|call| is_answer_tool(&call.name))?;
            call.arguments.map(|arguments| Some(answer_in(arguments)))
        }
    };
    answer.reveal().clone().filter(|_| !answer.is_cut())
}

/// A turn's reply as the history of the next turn holds it.
fn repeated_later(recording: &Recording, turn: usize) -> Option<String> {
    match opening(recording.turns.get(turn + 1)?, recording)[..] {
        [.., reply, _] if reply.speaker == Speaker::Assistant && !reply.text.is_cut() => {
            Some(reply.text.reveal().clone())
        }
        _ => None,
    }
}

/// Whether a turn has its words, and the values of its calls.
pub fn is_whole(recording: &Recording, turn: usize) -> bool {
    let own = &recording.turns[turn];
    let runs = own.runs.iter().filter(|run| run.agent.is_some());
    let has_values = |step: &ToolStep| {
        step.arguments.reveal().is_object() && (step.failed || !step.result.reveal().is_null())
    };
    let user = own.user.as_ref();
    user.is_some_and(|user| !user.is_cut() && !user.reveal().is_empty())
        && reply_in(recording, turn).is_some()
        && runs.flat_map(Run::own_tool_steps).all(has_values)
}
