//! The latest turn as eval's events, for callers that do not read the recording yet.

use std::time::Duration;

use super::outcome::Tally;
use crate::eval::{Event, ModelCall, ToolCall};
use crate::recording::{Recording, Step};

pub struct Runs(Run);

pub struct Run {
    pub waited: Duration,
    context_was_cut: bool,
    recording: Recording,
}

impl Runs {
    pub(super) fn of(recording: &Recording, tally: &Tally) -> Self {
        Runs(Run {
            waited: tally.waited,
            context_was_cut: tally.context_was_cut,
            recording: recording.clone(),
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Run> {
        std::iter::once(&self.0)
    }
}

impl std::ops::Deref for Runs {
    type Target = Recording;

    fn deref(&self) -> &Recording {
        &self.0.recording
    }
}

impl Run {
    pub fn any_context_was_cut(&self) -> bool {
        self.context_was_cut
    }

    pub fn add_events(&self, events: &mut Vec<Event>) {
        let Some(turn) = self.recording.turns.last() else {
            return;
        };
        for (run, step) in turn.steps() {
            events.push(match step {
                Step::Model(step) => Event::ModelCall(ModelCall {
                    agent: run.agent.clone(),
                    model: step.model.clone(),
                    calls: None,
                    input_tokens: step.tokens.input(),
                    output_tokens: step.tokens.output,
                    cached_tokens: step.tokens.cache_read,
                }),
                Step::Tool(step) => Event::ToolCall(ToolCall {
                    agent: run.agent.clone(),
                    name: step.name.clone(),
                    args: step.arguments.reveal().clone(),
                    result: step.result.reveal().clone(),
                    writes: step.writes,
                    failed: step.failed,
                }),
            });
        }
    }
}
