//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Call, Endpoint, Finish, Message, Model, ModelError, Reply, Request, ToolResult};
use crate::recording::ToolDefinition;

pub struct Anthropic(pub Endpoint);

fn message(message: &Message) -> Value {
    let result = |result: &ToolResult| json!({"type": "tool_result", "tool_use_id": result.id, "content": result.text, "is_error": result.is_error});
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant(reply) => json!({"role": "assistant", "content": reply.raw}),
        Message::Results(results) => {
            json!({"role": "user", "content": results.iter().map(result).collect::<Value>()})
        }
    }
}

impl Model for Anthropic {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let tool = |tool: &ToolDefinition| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
        let mut body = json!({"model": request.model, "max_tokens": request.max_tokens});
        body["messages"] = request.messages.iter().map(message).collect();
        if !request.system.is_empty() {
            body["system"] = json!(request.system);
        }
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        let (mut answer, waited) = self.0.post(
            "/v1/messages",
            &[("anthropic-version", "2023-06-01")],
            body,
            request.deadline,
        )?;
        let finish = match answer["stop_reason"].as_str().unwrap_or_default() {
            "end_turn" | "stop_sequence" | "tool_use" => Finish::Complete,
            "pause_turn" => Finish::Paused,
            "max_tokens" | "model_context_window_exceeded" => Finish::CutOff,
            "refusal" => Finish::Refused,
            other => return Err(ModelError::unknown_stop(other)),
        };
        let blocks = |kind: &'static str| {
            answer["content"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(move |block| block["type"] == kind)
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let count = |key: &str| answer["usage"][key].as_u64();
        let from_cache = count("cache_read_input_tokens")
            .unwrap_or(0)
            .saturating_add(count("cache_creation_input_tokens").unwrap_or(0));
        Ok(Reply {
            text: blocks("text").map(|block| text(&block["text"])).collect(),
            calls: blocks("tool_use")
                .map(|block| Call {
                    id: text(&block["id"]),
                    name: text(&block["name"]),
                    arguments: Ok(block["input"].clone()),
                })
                .collect(),
            input_tokens: count("input_tokens").map(|fresh| fresh.saturating_add(from_cache)),
            output_tokens: count("output_tokens"),
            cached_tokens: count("cache_read_input_tokens"),
            cache_write_tokens: count("cache_creation_input_tokens"),
            raw: answer["content"].take(),
            finish,
            waited,
        })
    }
}
