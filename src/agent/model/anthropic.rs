//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::endpoint::{Cache, Endpoint, Response};
use super::interface::{Call, Finish, Message, Model, ModelError, Reply, Request, ToolResult};
use super::thinking::without_thinking;
use crate::recording::ToolDefinition;

const HEADERS: [(&str, &str); 1] = [("anthropic-version", "2023-06-01")];

/// A model behind Anthropic's Messages API.
pub struct Anthropic(pub Endpoint);

impl Model for Anthropic {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut body = json!({"model": request.model, "max_tokens": request.max_tokens});
        body["messages"] = request.messages.iter().map(wire_message).collect();
        if !request.system.is_empty() {
            body["system"] = json!(request.system);
        }
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(wire_tool).collect();
        }
        // A marker in `extra` is the user's own choice, and ours beside it could pass the API's limit.
        if !self.0.extra.contains_key("cache_control") {
            ask_for_caching(&mut body, self.0.cache);
        }
        read_reply(
            self.0
                .post("/v1/messages", &HEADERS, body, request.deadline)?,
        )
    }
}

/// Marks the ends of what is to be cached, with at most the four markers that the API allows.
/// They go on blocks, since Bedrock and Vertex refuse one marker for the whole request.
fn ask_for_caching(body: &mut Value, cache: Cache) {
    if cache == Cache::Off {
        return;
    }
    for key in ["tools", "system"] {
        if let Some(content) = body.get_mut(key) {
            mark_end(content);
        }
    }
    if cache == Cache::All {
        let messages = body["messages"].as_array_mut().into_iter().flatten();
        // The request before ended at the second of these, which may be further back than the server looks.
        for message in messages.rev().filter(|own| own["role"] == "user").take(2) {
            mark_end(&mut message["content"]);
        }
    }
}

fn mark_end(content: &mut Value) {
    // The API refuses a marker on an empty text.
    if content.as_str().is_some_and(|text| !text.trim().is_empty()) {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    if let Some(last) = content.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn wire_message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant(reply) if reply.raw.is_null() => {
            json!({"role": "assistant", "content": wire_blocks(reply)})
        }
        Message::Assistant(reply) => json!({"role": "assistant", "content": reply.raw}),
        Message::Results(results) => {
            let blocks: Value = results.iter().map(wire_result).collect();
            json!({"role": "user", "content": blocks})
        }
    }
}

fn wire_blocks(reply: &Reply) -> Vec<Value> {
    let mut blocks = Vec::new();
    if !reply.text.trim().is_empty() {
        blocks.push(json!({"type": "text", "text": reply.text}));
    }
    for call in &reply.calls {
        let input = call.readable_arguments();
        blocks.push(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input}));
    }
    blocks
}

fn wire_result(result: &ToolResult) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": result.id,
        "content": result.text,
        "is_error": result.is_error,
    })
}

fn wire_tool(tool: &ToolDefinition) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

fn read_reply(Response { mut body, waited }: Response) -> Result<Reply, ModelError> {
    let finish = match body["stop_reason"].as_str().unwrap_or_default() {
        "end_turn" | "stop_sequence" | "tool_use" => Finish::Complete,
        "pause_turn" => Finish::Paused,
        "max_tokens" | "model_context_window_exceeded" => Finish::CutOff,
        "refusal" => Finish::Refused,
        "schema_enforcement_failed" => Finish::Malformed,
        other => return Err(ModelError::unknown_stop(other)),
    };
    let mut text = String::new();
    let mut calls = Vec::new();
    for block in body["content"].as_array().into_iter().flatten() {
        let field = |key: &str| block[key].as_str().unwrap_or_default();
        match field("type") {
            "text" => text += field("text"),
            "tool_use" => calls.push(Call {
                id: field("id").into(),
                name: field("name").into(),
                arguments: Ok(block["input"].clone()),
            }),
            _ => {}
        }
    }
    let count = |key: &str| body["usage"][key].as_u64();
    let cached_tokens = count("cache_read_input_tokens");
    let cache_write_tokens = count("cache_creation_input_tokens");
    // This API counts only fresh tokens as input.
    let input_tokens = count("input_tokens").map(|fresh| {
        let with_reads = fresh.saturating_add(cached_tokens.unwrap_or(0));
        with_reads.saturating_add(cache_write_tokens.unwrap_or(0))
    });
    Ok(Reply {
        text: without_thinking(&text),
        calls,
        finish,
        input_tokens,
        output_tokens: count("output_tokens"),
        cached_tokens,
        cache_write_tokens,
        raw: body["content"].take(),
        waited,
        ..Reply::default()
    })
}
