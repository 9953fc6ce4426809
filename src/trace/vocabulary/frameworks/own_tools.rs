//! Tool spans that a framework makes for its own ends.

use super::llamaindex;
use crate::config::Slot;
use crate::trace::container::span::Span;
use crate::trace::vocabulary::role::{Marked, Role};
use crate::trace::vocabulary::slots::Slots;

/// What the span of the tool `name` is, if a framework made it.
pub fn own_tool<'a>(name: &str, span: &Span<'a>, slots: &Slots<'a>) -> Option<Marked<'a>> {
    pydantic_ai(name, span, slots)
        .or_else(|| google_adk(name))
        .or_else(|| smolagents(name, span))
        .or_else(|| llamaindex::handoff(name, span, slots))
        .or_else(|| crewai(name, slots))
        .or_else(|| subagent_task(name, slots))
}

/// An output function ends the run, and may start another agent. `final_result` only returns the answer.
fn pydantic_ai<'a>(name: &str, span: &Span, slots: &Slots) -> Option<Marked<'a>> {
    const RUNNING: &str = "running output function";
    let note = slots.name(Slot::Note);
    if note.starts_with(RUNNING) || span.name.starts_with(RUNNING) {
        Some(Role::Handoff.named(""))
    } else if name == "final_result" && !note.is_empty() {
        Some(Role::Other.named(""))
    } else {
        None
    }
}

/// One more span sums up the calls that ran together.
fn google_adk<'a>(name: &str) -> Option<Marked<'a>> {
    (name == "(merged tools)" || name == "(merged)").then(|| Role::Other.named(""))
}

/// An agent gives its answer through a tool, whose span is named after the tool's class.
fn smolagents<'a>(name: &str, span: &Span) -> Option<Marked<'a>> {
    let is_answer = name == "final_answer" && span.name == "FinalAnswerTool";
    is_answer.then(|| Role::Other.named(""))
}

/// "Delegate work to coworker" and "Ask question to coworker" name their agent in an argument.
fn crewai<'a>(name: &str, slots: &Slots<'a>) -> Option<Marked<'a>> {
    let stem = name.strip_suffix("coworker")?;
    let is_own = stem.ends_with("to ") || stem.ends_with("to_");
    is_own.then(|| delegation(slots.argument("coworker")))?
}

/// The Claude Agent SDK and LangChain's Deep Agents start every subagent through one tool.
fn subagent_task<'a>(name: &str, slots: &Slots<'a>) -> Option<Marked<'a>> {
    matches!(name, "Task" | "task" | "Agent")
        .then(|| delegation(slots.argument("subagent_type")))?
}

fn delegation(agent: &str) -> Option<Marked<'_>> {
    (!agent.is_empty()).then(|| Role::Delegation.named(agent))
}
