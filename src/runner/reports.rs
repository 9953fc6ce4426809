//! Joins an app's two kinds of report, events and spans, and says what neither gave.

use super::app::Needs;
use crate::eval::{Checks, timeline};
use crate::recording::{ModelStep, Recording, Step};

const NOTHING_ARRIVED: &str = "no events and no spans of an agent arrived, so its writes and tokens are unknown. \
    Report `model_call` and `tool_call` events, or export spans over OTLP/HTTP and flush them; \
    a service needs the `traceparent`";
const WRITES_ARE_UNKNOWN: &str = "spans do not say which tools write, and `only_expected_writes` must know. \
    List them as `writes` in onefold.toml";

/// The spans of one conversation.
pub struct Spans {
    /// What they show, with a turn for each message that was sent.
    pub recording: Recording,
    /// Why they are known to be incomplete.
    pub gap: Option<String>,
}

/// What the reports of one conversation must be enough for.
pub struct Expected<'a> {
    pub checks: &'a Checks,
    pub needs: Needs,
    /// The app is a service, or has sent spans before, so that silence means loss.
    pub sends_spans: bool,
}

impl Expected<'_> {
    /// What grading would need, and neither events nor spans gave.
    pub fn lacking(&self, events: &Recording, spans: Option<&Spans>) -> Option<String> {
        if let Some(spans) = spans {
            if spans.gap.is_some() {
                return spans.gap.clone();
            }
            if has_runs(&spans.recording) {
                let spans_give_the_tools = events.tool_steps().next().is_none();
                if spans_give_the_tools {
                    return self.lacking_in_tool_spans(&spans.recording);
                }
            }
        }
        let needs_a_report = self.checks.judges_writes() || self.needs.tokens || self.sends_spans;
        if needs_a_report && !has_runs(events) {
            return Some(NOTHING_ARRIVED.into());
        }
        None
    }

    fn lacking_in_tool_spans(&self, spans: &Recording) -> Option<String> {
        for tool in timeline::tool_steps(spans) {
            if !tool.arguments.reveal().is_object() && self.checks.judges_arguments_of(&tool.name) {
                return Some(format!(
                    "the span of {} holds no named arguments to check. \
                     Turn content capture on, or send a `tool_call` event",
                    tool.name
                ));
            }
        }
        if self.checks.only_expected_writes && !self.needs.knows_writes {
            return Some(WRITES_ARE_UNKNOWN.into());
        }
        None
    }
}

pub fn has_runs(recording: &Recording) -> bool {
    recording.runs().next().is_some()
}

/// An app may report one kind of call by events and leave the other to its spans. None is counted twice.
pub fn joined(events: Recording, mut spans: Recording) -> Recording {
    let events_have_models = events.model_steps().next().is_some();
    let events_have_tools = events.tool_steps().next().is_some();
    for run in spans.turns.iter_mut().flat_map(|turn| &mut turn.runs) {
        // An agent that called no model still has its place in the route.
        if run.agent.is_some() && run.model_steps().next().is_none() {
            let no_call = ModelStep {
                calls: 0,
                ..ModelStep::default()
            };
            run.steps.insert(0, Step::Model(no_call));
        }
        run.steps.retain(|step| match step {
            Step::Model(_) => !events_have_models,
            Step::Tool(_) => !events_have_tools,
        });
    }

    let mut traced_turns = spans.turns.into_iter();
    let mut turns = events.turns;
    for turn in turns.iter_mut().filter(|turn| turn.user.is_some()) {
        if let Some(traced) = traced_turns.next() {
            // Traced runs name each other by index, so they go first.
            turn.runs.splice(0..0, traced.runs);
        }
    }
    turns.extend(traced_turns);
    Recording { turns, ..spans }
}
