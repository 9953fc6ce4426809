//! LlamaIndex's workflows name their agents only inside the events that their steps pass on.

use crate::config::Slot;
use crate::trace::container::span::Span;
use crate::trace::vocabulary::role::{Marked, Role};
use crate::trace::vocabulary::slots::Slots;

/// The agent whose model one step of a workflow calls.
pub fn agent_of_step<'a>(span: &Span, slots: &Slots<'a>) -> Option<&'a str> {
    if !span.name.ends_with(".run_agent_step") {
        return None;
    }
    // A long input is cut before the name, which the output repeats.
    let events = [Slot::Arguments, Slot::Result].into_iter();
    events.filter_map(|slot| slots.get(slot)).find_map(|event| {
        let written = match event.text() {
            "" => event.undecoded()?,
            text => text,
        };
        current_agent(written)
    })
}

/// The name in an event, whether that is JSON, Python's `repr`, or one inside the other.
fn current_agent(event: &str) -> Option<&str> {
    const QUOTING: [char; 3] = ['"', '\'', '\\'];
    // The messages come first, and may say anything.
    let (_, after) = event.rsplit_once("current_agent_name")?;
    let value = after.trim_start_matches(QUOTING).strip_prefix([':', '='])?;
    let (name, _) = value
        .trim_start()
        .trim_start_matches(QUOTING)
        .split_once(QUOTING)?;
    let is_whole = !name.is_empty() && !name.ends_with("...");
    is_whole.then_some(name)
}

/// A workflow gives its agents one tool, whose argument names the next agent.
pub fn handoff<'a>(tool: &str, span: &Span, slots: &Slots<'a>) -> Option<Marked<'a>> {
    let is_own = tool == "handoff" && span.name.starts_with("FunctionTool.");
    is_own.then(|| Role::Handoff.named(slots.argument("to_agent")))
}

#[cfg(test)]
mod tests {
    use super::current_agent;

    #[test]
    fn the_name_is_found_however_the_event_is_written() {
        for event in [
            r#"{"ev": "AgentSetup(input=[], current_agent_name='Tide Desk')"}"#,
            r#"{"input": [], "current_agent_name": "Tide Desk"}"#,
            r#""{\"current_agent_name\":\"Tide Desk\"}""#,
        ] {
            assert_eq!(current_agent(event), Some("Tide Desk"), "{event}");
        }
        assert_eq!(
            current_agent(r#"{"ev": "AgentSetup(current_agent_name='Ti..."}"#),
            None
        );
    }
}
