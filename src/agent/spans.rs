//! What an agent did, as OTLP/JSON in the GenAI conventions, so that it can be audited like any app.

use serde_json::{Value, json};

use super::journal::{Run, Step, Stop, Times};
use super::model::Finish;

struct Spans<'a> {
    trace: &'a str,
    spans: Vec<Value>,
}

/// One user turn as a line of OTLP/JSON.
pub fn otlp_line(runs: &[Run], trace: &str, conversation: &str) -> String {
    let Some((first, last)) = runs.first().zip(runs.last()) else {
        return String::new();
    };
    let mut spans = Spans {
        trace,
        spans: Vec::new(),
    };
    let root = spans.add(
        "",
        "turn",
        Times(first.times.0, last.times.1),
        false,
        json!({"session.id": conversation}),
    );
    runs.iter().for_each(|run| spans.add_run(run, &root));
    json!({"resourceSpans": [{"scopeSpans": [{"scope": {"name": "onefold"}, "spans": spans.spans}]}]}).to_string()
        + "\n"
}

impl Spans<'_> {
    fn add(
        &mut self,
        parent: &str,
        name: &str,
        times: Times,
        failed: bool,
        attributes: Value,
    ) -> String {
        let typed = |(key, value): (&String, &Value)| match value {
            Value::Null => None,
            Value::Number(count) => {
                Some(json!({"key": key, "value": {"intValue": count.to_string()}}))
            }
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
        let about =
            json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": run.agent});
        let failed = !matches!(run.stop, Stop::Answered(_) | Stop::HandedOver);
        let own = self.add(
            parent,
            &format!("invoke_agent {}", run.agent),
            run.times,
            failed,
            about,
        );
        let text = |text: &str| json!({"type": "text", "content": text});
        for (index, step) in run.steps.iter().enumerate() {
            match step {
                Step::Model(reply, times) => {
                    let calls = reply
                        .calls
                        .iter()
                        .map(|call| json!({"type": "tool_call", "id": call.id, "name": call.name}));
                    let parts: Value = std::iter::once(text(&reply.text)).chain(calls).collect();
                    let reason = if reply.finish == Finish::CutOff {
                        "length"
                    } else {
                        "stop"
                    };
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
                    self.add(
                        &own,
                        &format!("chat {}", run.model),
                        *times,
                        false,
                        attributes,
                    );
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
                    tool.inner
                        .iter()
                        .for_each(|inner| self.add_run(inner, &call));
                }
            }
        }
    }
}
