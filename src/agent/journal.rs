//! What an agent did, as a tree. It becomes a transcript's events, and spans for an audit.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};

use super::model::{Finish, ModelError, Reply};
use crate::eval::{Event, ModelCall, ToolCall};
use crate::time::nanoseconds;
use crate::trace::ToolDefinition;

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
        matches!(self, Stop::TokenLimit | Stop::TimeLimit | Stop::Interrupted | Stop::ModelFailed(_))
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
        self.steps.iter().filter_map(|step| if let Step::Tool(tool) = step { Some(tool) } else { None })
    }

    pub fn any_context_was_cut(&self) -> bool {
        self.context_was_cut || self.tool_steps().flat_map(|tool| &tool.inner).any(|inner| inner.any_context_was_cut())
    }

    pub fn add_events(&self, events: &mut Vec<Event>) {
        let agent = || Some(self.agent.clone());
        for step in &self.steps {
            match step {
                Step::Model(Reply { input_tokens, output_tokens, cached_tokens, .. }, _) => {
                    events.push(Event::ModelCall(ModelCall {
                        agent: agent(),
                        model: Some(self.model.clone()),
                        calls: None,
                        input_tokens: *input_tokens,
                        output_tokens: *output_tokens,
                        cached_tokens: *cached_tokens,
                    }))
                }
                Step::Tool(tool) => {
                    tool.inner.iter().for_each(|inner| inner.add_events(events));
                    let (name, args, result) = (tool.name.clone(), tool.arguments.clone(), json!(tool.text()));
                    events.push(Event::ToolCall(ToolCall {
                        agent: agent(),
                        name,
                        args,
                        result,
                        writes: Some(tool.wrote),
                        failed: tool.result.is_err(),
                    }));
                }
            }
        }
    }
}

/// Writes OTLP/JSON in the GenAI conventions.
struct Spans<'a> {
    trace: &'a str,
    spans: Vec<Value>,
}

/// One user turn as a line of OTLP/JSON.
pub fn otlp_line(runs: &[Run], trace: &str, conversation: &str) -> String {
    let Some((first, last)) = runs.first().zip(runs.last()) else { return String::new() };
    let mut spans = Spans { trace, spans: Vec::new() };
    let root = spans.add("", "turn", Times(first.times.0, last.times.1), false, json!({"session.id": conversation}));
    runs.iter().for_each(|run| spans.add_run(run, &root));
    json!({"resourceSpans": [{"scopeSpans": [{"scope": {"name": "onefold"}, "spans": spans.spans}]}]}).to_string()
        + "\n"
}

impl Spans<'_> {
    fn add(&mut self, parent: &str, name: &str, times: Times, failed: bool, attributes: Value) -> String {
        let typed = |(key, value): (&String, &Value)| match value {
            Value::Null => None,
            Value::Number(count) => Some(json!({"key": key, "value": {"intValue": count.to_string()}})),
            Value::String(text) => Some(json!({"key": key, "value": {"stringValue": text}})),
            other => Some(json!({"key": key, "value": {"stringValue": other.to_string()}})),
        };
        let id = format!("{:016x}", self.spans.len() + 1);
        self.spans.push(json!({
            "traceId": self.trace, "spanId": id, "parentSpanId": parent, "name": name,
            "startTimeUnixNano": times.0.to_string(), "endTimeUnixNano": times.1.to_string(), "status": {"code": if failed { 2 } else { 0 }},
            "attributes": attributes.as_object().into_iter().flatten().filter_map(typed).collect::<Value>(),
        }));
        id
    }

    fn add_run(&mut self, run: &Run, parent: &str) {
        let about = json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": run.agent});
        let failed = !matches!(run.stop, Stop::Answered(_) | Stop::HandedOver);
        let own = self.add(parent, &format!("invoke_agent {}", run.agent), run.times, failed, about);
        let text = |text: &str| json!({"type": "text", "content": text});
        for (index, step) in run.steps.iter().enumerate() {
            match step {
                Step::Model(reply, times) => {
                    let calls =
                        reply.calls.iter().map(|call| json!({"type": "tool_call", "id": call.id, "name": call.name}));
                    let parts: Value = std::iter::once(text(&reply.text)).chain(calls).collect();
                    let reason = if reply.finish == Finish::CutOff { "length" } else { "stop" };
                    // The prompt and the tools are the same in every call of a run.
                    let once = |value: Value| (index == 0).then_some(value);
                    let attributes = json!({
                        "gen_ai.operation.name": "chat", "gen_ai.request.model": run.model,
                        "gen_ai.usage.input_tokens": reply.input_tokens, "gen_ai.usage.output_tokens": reply.output_tokens,
                        "gen_ai.usage.cache_read.input_tokens": reply.cached_tokens,
                        "gen_ai.system_instructions": once(json!([text(&run.system)])), "gen_ai.tool.definitions": once(json!(run.tools)),
                        "gen_ai.input.messages": once(json!([{"role": "user", "parts": [text(&run.message)]}])),
                        "gen_ai.output.messages": [{"role": "assistant", "parts": parts, "finish_reason": reason}],
                    });
                    self.add(&own, &format!("chat {}", run.model), *times, false, attributes);
                }
                Step::Tool(tool) => {
                    let attributes = json!({
                        "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name,
                        "gen_ai.tool.call.arguments": tool.arguments, "gen_ai.tool.call.result": tool.text(),
                    });
                    let call = self.add(
                        &own,
                        &format!("execute_tool {}", tool.name),
                        tool.times,
                        tool.result.is_err(),
                        attributes,
                    );
                    tool.inner.iter().for_each(|inner| self.add_run(inner, &call));
                }
            }
        }
    }
}
