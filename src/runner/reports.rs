//! Joins an app's two kinds of report, events and spans, and says what neither gave.

use super::app::Needs;
use super::reconcile::{self, cancel_pairs};
use crate::eval::{Checks, Unseen};
use crate::recording::{ModelStep, Recording, Step, ToolStep};

const NOTHING_ARRIVED: &str = "no events and no spans of an agent arrived, so its writes and tokens are unknown. \
    Report `model_call` and `tool_call` events, or export spans over OTLP/HTTP and flush them; \
    a service needs the `traceparent`";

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
                return None;
            }
        }
        let needs_a_report = self.checks.judges_writes() || self.needs.tokens || self.sends_spans;
        if needs_a_report && !has_runs(events) {
            return Some(NOTHING_ARRIVED.into());
        }
        None
    }
}

pub fn has_runs(recording: &Recording) -> bool {
    recording.runs().next().is_some()
}

/// What the reports leave unknown. `sends_events` is the app's word that it reports every call by an event.
pub fn unseen(events: &Recording, spans: Option<&Recording>, sends_events: bool) -> Unseen {
    let Some(spans) = spans.filter(|spans| has_runs(spans)) else {
        return Unseen {
            is_silent: !sends_events && !has_runs(events),
            ..Unseen::default()
        };
    };
    let mut reports = tool_steps(events);
    let by_events = reports.len();
    let traced = tool_steps(spans)
        .into_iter()
        .zip(tools_only_in_spans(events, spans));
    reports.extend(traced.filter(|(_, is_new)| *is_new).map(|(step, _)| step));
    Unseen {
        is_silent: false,
        writes_are_unmarked: !sends_events && by_events == 0,
        calls: reconcile::unreported(spans, &reports, by_events),
    }
}

/// The tool steps, run by run.
fn tool_steps(recording: &Recording) -> Vec<&ToolStep> {
    recording.runs().flat_map(|run| run.tool_steps()).collect()
}

/// For each of the spans' [`tool_steps`], whether no event reports the same call.
fn tools_only_in_spans(events: &Recording, spans: &Recording) -> Vec<bool> {
    let mut reported = tool_steps(events);
    let mut traced: Vec<_> = tool_steps(spans).into_iter().enumerate().collect();
    let mut is_new = vec![false; traced.len()];
    cancel_pairs(
        &mut traced,
        |(_, step)| Some((&step.name, step.arguments.reveal())),
        &mut reported,
        |step| Some((&step.name, step.arguments.reveal())),
    );
    cancel_pairs(
        &mut traced,
        |(_, step)| Some((&step.name, step.failed)),
        &mut reported,
        |step| Some((&step.name, step.failed)),
    );
    cancel_pairs(
        &mut traced,
        |(_, step)| Some(&step.name),
        &mut reported,
        |step| Some(&step.name),
    );
    for (index, _) in traced {
        is_new[index] = true;
    }
    is_new
}

/// An app may report some calls by events and leave the others to its spans. None is counted twice.
pub fn joined(events: Recording, mut spans: Recording) -> Recording {
    let events_have_models = events.model_steps().next().is_some();
    let mut is_new_tool = tools_only_in_spans(&events, &spans).into_iter();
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
            Step::Tool(_) => is_new_tool.next() == Some(true),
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
