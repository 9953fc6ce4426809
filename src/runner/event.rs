//! The events that an app reports, as the protocol spells them.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::eval::{lenient, logged};
use crate::recording::{ModelStep, Recording, Step, Tokens, ToolStep};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    User {
        text: String,
    },
    ModelCall(ModelCall),
    ToolCall(ToolCall),
    Reply {
        // The key must be there, but null is an empty reply.
        #[serde(deserialize_with = "lenient::or_default")]
        text: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelCall {
    agent: Option<String>,
    model: Option<String>,
    /// How many calls the event stands for, if not one.
    calls: Option<u64>,
    /// All input, with what was read from a cache or written to one.
    #[serde(deserialize_with = "lenient::count")]
    input_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    output_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    cached_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    cache_write_tokens: Option<u64>,
}

#[derive(Deserialize)]
pub struct ToolCall {
    agent: Option<String>,
    name: String,
    #[serde(default)]
    args: Value,
    /// Vendors' own names for `args`, which an adapter may pass on.
    #[serde(default, alias = "input", alias = "kwargs")]
    arguments: Value,
    #[serde(default)]
    result: Value,
    /// Whether this call changed something, where the app says.
    writes: Option<bool>,
    #[serde(default)]
    failed: bool,
}

impl Event {
    pub fn add_to(self, recording: &mut Recording) {
        match self {
            Event::User { text } => logged::add_user(recording, text),
            Event::Reply { text } => logged::add_reply(recording, text),
            Event::ModelCall(call) => {
                let tokens = Tokens::of_total_input(
                    call.input_tokens,
                    call.cached_tokens,
                    call.cache_write_tokens,
                    call.output_tokens,
                );
                let step = ModelStep {
                    model: call.model,
                    calls: call.calls.unwrap_or(1),
                    tokens,
                    ..ModelStep::default()
                };
                logged::add_step(recording, call.agent, Step::Model(step));
            }
            Event::ToolCall(call) => {
                let arguments = match (call.args, call.arguments) {
                    (args, Value::Null) | (Value::Null, args) => args,
                    (args, kwargs) => json!({"args": args, "kwargs": kwargs}),
                };
                let step = ToolStep {
                    name: call.name,
                    arguments: arguments.into(),
                    result: call.result.into(),
                    writes: call.writes,
                    failed: call.failed,
                    ..ToolStep::default()
                };
                logged::add_step(recording, call.agent, Step::Tool(step));
            }
        }
    }
}
