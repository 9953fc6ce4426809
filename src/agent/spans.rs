//! A recorded turn as OTLP/JSON in the GenAI conventions, so that it can be audited like any app's.

use serde_json::{Value, json};

use crate::recording::{
    Message, ModelStep, Recording, Run, Speaker, Step, Times, ToolKind, ToolStep, Turn, Via,
};

const STATUS_UNSET: u8 = 0;
const STATUS_ERROR: u8 = 2;

/// One span, before it has an id.
struct Span {
    name: String,
    times: Option<Times>,
    failed: bool,
    /// A JSON object, whose nulls are left out.
    attributes: Value,
}

/// The spans of one turn, as far as they are written.
struct Trace<'a> {
    id: &'a str,
    recording: &'a Recording,
    turn: &'a Turn,
    spans: Vec<Value>,
}

/// The latest turn of a recording as a line of OTLP/JSON. It is empty if no agent ran.
pub fn otlp_line(recording: &Recording, trace: &str, conversation: &str) -> String {
    let Some(turn) = recording.turns.last().filter(|turn| !turn.runs.is_empty()) else {
        return String::new();
    };
    let mut trace = Trace {
        id: trace,
        recording,
        turn,
        spans: Vec::new(),
    };
    let root = Span {
        name: "turn".into(),
        times: times_of(turn),
        failed: false,
        attributes: json!({"session.id": conversation}),
    };
    let root = trace.add(root, "");
    for run in turn.runs.iter().filter(|run| run.via != Via::Tool) {
        trace.add_run(run, &root);
    }
    let scope = json!({"scope": {"name": "onefold"}, "spans": trace.spans});
    json!({"resourceSpans": [{"scopeSpans": [scope]}]}).to_string() + "\n"
}

fn times_of(turn: &Turn) -> Option<Times> {
    let all = || turn.runs.iter().filter_map(|run| run.times);
    Some(Times {
        start: all().map(|times| times.start).min()?,
        end: all().map(|times| times.end).max()?,
    })
}

impl Trace<'_> {
    /// Adds a span, and returns its id.
    fn add(&mut self, span: Span, parent: &str) -> String {
        let id = format!("{:016x}", self.spans.len() + 1);
        let times = span.times.unwrap_or(Times { start: 0, end: 0 });
        let status = if span.failed {
            STATUS_ERROR
        } else {
            STATUS_UNSET
        };
        self.spans.push(json!({
            "traceId": self.id,
            "spanId": id,
            "parentSpanId": parent,
            "name": span.name,
            "startTimeUnixNano": times.start.to_string(),
            "endTimeUnixNano": times.end.to_string(),
            "status": {"code": status},
            "attributes": otlp_attributes(&span.attributes),
        }));
        id
    }

    fn add_run(&mut self, run: &Run, parent: &str) {
        let span = Span {
            name: format!("invoke_agent {}", run.agent.as_deref().unwrap_or_default()),
            times: run.times,
            failed: run.failed,
            attributes: json!({
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": run.agent,
            }),
        };
        let id = self.add(span, parent);
        for step in &run.steps {
            match step {
                Step::Model(step) => _ = self.add(model_span(step, self.recording), &id),
                Step::Tool(step) => self.add_tool_step(step, &id),
            }
        }
    }

    fn add_tool_step(&mut self, step: &ToolStep, parent: &str) {
        let span = Span {
            name: format!("execute_tool {}", step.name),
            times: step.times,
            failed: step.failed,
            attributes: json!({
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": step.name,
                "gen_ai.tool.call.id": step.call_id,
                "gen_ai.tool.call.arguments": step.arguments.reveal(),
                "gen_ai.tool.call.result": step.result.reveal(),
            }),
        };
        let id = self.add(span, parent);
        if step.kind == ToolKind::Delegation {
            let runs = &self.turn.runs;
            for run in step.started.iter().filter_map(|index| runs.get(*index)) {
                self.add_run(run, &id);
            }
        }
    }
}

fn model_span(step: &ModelStep, recording: &Recording) -> Span {
    let content = &step.content;
    let system = content.system.map(|id| parts(&recording.messages[id]));
    let tools: Vec<_> = content
        .tools
        .iter()
        .map(|id| &recording.tools[*id])
        .collect();
    let history = content.history.iter().map(|id| &recording.messages[*id]);
    let input: Value = history.map(genai_message).collect();
    let finish_reason = if content.hit_token_limit {
        "length"
    } else if content.asks_for_tools {
        "tool_call"
    } else {
        "stop"
    };
    let output = content.reply.map(|id| {
        let mut reply = genai_message(&recording.messages[id]);
        reply["finish_reason"] = json!(finish_reason);
        [reply]
    });
    Span {
        name: format!("chat {}", step.model.as_deref().unwrap_or_default()),
        times: step.times,
        failed: step.failed,
        attributes: json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": step.model,
            "gen_ai.usage.input_tokens": step.tokens.input(),
            "gen_ai.usage.output_tokens": step.tokens.output,
            "gen_ai.usage.cache_read.input_tokens": step.tokens.cache_read,
            "gen_ai.usage.cache_creation.input_tokens": step.tokens.cache_write,
            "gen_ai.system_instructions": system,
            "gen_ai.tool.definitions": serde_json::to_string(&tools).ok(),
            "gen_ai.input.messages": input,
            "gen_ai.output.messages": output,
        }),
    }
}

fn genai_message(message: &Message) -> Value {
    json!({"role": message.speaker, "parts": parts(message)})
}

fn parts(message: &Message) -> Vec<Value> {
    let text = message.text.reveal();
    if message.speaker == Speaker::Tool {
        return vec![
            json!({"type": "tool_call_response", "id": message.answers, "response": text}),
        ];
    }
    let mut parts = vec![json!({"type": "text", "content": text})];
    for call in &message.calls {
        parts.push(json!({
            "type": "tool_call",
            "id": call.id,
            "name": call.name,
            "arguments": call.arguments.reveal(),
        }));
    }
    parts
}

fn otlp_attributes(attributes: &Value) -> Vec<Value> {
    let mut typed = Vec::new();
    for (key, value) in attributes.as_object().into_iter().flatten() {
        let value = match value {
            Value::Null => continue,
            Value::Number(count) => json!({"intValue": count.to_string()}),
            Value::String(text) => json!({"stringValue": text}),
            other => json!({"stringValue": other.to_string()}),
        };
        typed.push(json!({"key": key, "value": value}));
    }
    typed
}
