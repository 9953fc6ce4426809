//! What an agent did, as a tree.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};

use super::model::{ModelError, Reply};
use crate::eval::{Event, ModelCall, ToolCall};
use crate::recording::ToolDefinition;
use crate::time::nanoseconds;

/// How a run ended. Only `Answered` has an answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Answered(String),
    HandedOver,
    Empty,
    CutOff,
    Refused,
    /// The verifier objected twice.
    Withheld,
    TurnLimit,
    TokenLimit,
    TimeLimit,
    Interrupted,
    ModelFailed(ModelError),
}

impl Stop {
    /// Whether it ends the caller's run too, as no fault of a specialist that the caller could work around.
    pub fn ends_all(&self) -> bool {
        matches!(
            self,
            Stop::TokenLimit | Stop::TimeLimit | Stop::Interrupted | Stop::ModelFailed(_)
        )
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Stop::Answered(_) => "it answered",
            Stop::HandedOver => "it handed the conversation over",
            Stop::Empty => "its reply was empty",
            Stop::CutOff => "its reply was cut off at the limit",
            Stop::Refused => "the model refused",
            Stop::Withheld => "the verifier rejected its answer twice",
            Stop::TurnLimit => "it reached the limit on turns",
            Stop::TokenLimit => "the conversation reached its limit on tokens",
            Stop::TimeLimit => "the conversation ran out of time",
            Stop::Interrupted => "it was interrupted",
            Stop::ModelFailed(error) => &error.message,
        })
    }
}

pub struct Run {
    pub agent: String,
    pub model: String,
    pub system: String,
    pub tools: Vec<ToolDefinition>,
    pub message: String,
    pub steps: Vec<Step>,
    pub stop: Stop,
    /// The part of its time that went on retries.
    pub waited: Duration,
    /// A request held more than the one before and counted no more, as when a server drops old messages.
    pub context_was_cut: bool,
    pub times: Times,
}

/// Nanoseconds since 1970.
#[derive(Clone, Copy)]
pub struct Times(pub i64, pub i64);

impl Times {
    pub fn since(start: i64) -> Self {
        Times(start, nanoseconds().max(start + 1))
    }

    pub fn length(self) -> Duration {
        Duration::from_nanos(self.1.abs_diff(self.0))
    }
}

pub enum Step {
    Model(Reply, Times),
    Tool(ToolStep),
}

pub struct ToolStep {
    pub name: String,
    pub arguments: Value,
    pub result: Result<String, String>,
    pub wrote: bool,
    pub inner: Option<Box<Run>>,
    pub times: Times,
}

impl ToolStep {
    pub fn text(&self) -> &str {
        self.result.as_ref().unwrap_or_else(|error| error)
    }
}

impl Run {
    fn tool_steps(&self) -> impl Iterator<Item = &ToolStep> {
        self.steps.iter().filter_map(|step| {
            if let Step::Tool(tool) = step {
                Some(tool)
            } else {
                None
            }
        })
    }

    pub fn any_context_was_cut(&self) -> bool {
        self.context_was_cut
            || self
                .tool_steps()
                .flat_map(|tool| &tool.inner)
                .any(|inner| inner.any_context_was_cut())
    }

    pub fn add_events(&self, events: &mut Vec<Event>) {
        let agent = || Some(self.agent.clone());
        for step in &self.steps {
            match step {
                Step::Model(
                    Reply {
                        input_tokens,
                        output_tokens,
                        cached_tokens,
                        ..
                    },
                    _,
                ) => events.push(Event::ModelCall(ModelCall {
                    agent: agent(),
                    model: Some(self.model.clone()),
                    calls: None,
                    input_tokens: *input_tokens,
                    output_tokens: *output_tokens,
                    cached_tokens: *cached_tokens,
                })),
                Step::Tool(tool) => {
                    tool.inner.iter().for_each(|inner| inner.add_events(events));
                    let (name, args, result) = (
                        tool.name.clone(),
                        tool.arguments.clone(),
                        json!(tool.text()),
                    );
                    events.push(Event::ToolCall(ToolCall {
                        agent: agent(),
                        name,
                        args,
                        result,
                        writes: tool.wrote.then_some(true),
                        failed: tool.result.is_err(),
                    }));
                }
            }
        }
    }
}
