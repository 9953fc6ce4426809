//! OpenAI's Chat Completions, which Ollama, vLLM and llama.cpp also serve.

use serde_json::{Value, json};

use super::endpoint::{Endpoint, Response};
use super::interface::{Call, Finish, Message, Model, ModelError, Reply, Request, ToolResult};

/// A model behind the Chat Completions API.
pub struct OpenAi {
    pub endpoint: Endpoint,
    /// The name of the cap on a reply, on which servers differ.
    pub max_tokens_field: String,
}

impl Model for OpenAi {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut body = json!({"model": request.model, &self.max_tokens_field: request.max_tokens});
        body["messages"] = wire_messages(request).into();
        if !request.tools.is_empty() {
            let wire_tool = |tool| json!({"type": "function", "function": tool});
            body["tools"] = request.tools.iter().map(wire_tool).collect();
        }
        read_reply(
            self.endpoint
                .post("/chat/completions", &[], body, request.deadline)?,
        )
    }
}

fn wire_messages(request: &Request) -> Vec<Value> {
    let mut wire = Vec::new();
    if !request.system.is_empty() {
        wire.push(json!({"role": "system", "content": request.system}));
    }
    for message in request.messages {
        match message {
            Message::User(text) => push_user(&mut wire, text),
            Message::Assistant(reply) if reply.raw.is_null() => wire.push(wire_reply(reply)),
            Message::Assistant(reply) => wire.push(reply.raw.clone()),
            Message::Results(results) => wire.extend(results.iter().map(wire_result)),
        }
    }
    wire
}

/// Two user messages in a row become two paragraphs of one, as some chat templates refuse them.
fn push_user(wire: &mut Vec<Value>, text: &str) {
    if let Some(last) = wire.last_mut()
        && last["role"] == "user"
        && let Value::String(content) = &mut last["content"]
    {
        *content += &format!("\n\n{text}");
    } else {
        wire.push(json!({"role": "user", "content": text}));
    }
}

fn wire_reply(reply: &Reply) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text});
    if !reply.calls.is_empty() {
        let wire_call = |call: &Call| {
            let arguments = call.readable_arguments().to_string();
            let function = json!({"name": call.name, "arguments": arguments});
            json!({"id": call.id, "type": "function", "function": function})
        };
        message["tool_calls"] = reply.calls.iter().map(wire_call).collect();
    }
    message
}

fn wire_result(result: &ToolResult) -> Value {
    // This API has no flag for a failed call.
    let prefix = if result.is_error { "Error: " } else { "" };
    let content = format!("{prefix}{}", result.text);
    json!({"role": "tool", "tool_call_id": result.id, "content": content})
}

fn read_reply(Response { body, waited }: Response) -> Result<Reply, ModelError> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    if !message.is_object() {
        let fault = "the model server's answer has no choices. Check `api` and `base_url`";
        return Err(ModelError::new(fault));
    }
    let is_refusal = !message["refusal"].as_str().unwrap_or_default().is_empty();
    let finish = match choice["finish_reason"].as_str().unwrap_or_default() {
        "length" => Finish::CutOff,
        "content_filter" => Finish::Refused,
        _ if is_refusal => Finish::Refused,
        "stop" | "tool_calls" => Finish::Complete,
        _ if message["tool_calls"][0].is_object() => Finish::Complete,
        other => return Err(ModelError::unknown_stop(other)),
    };
    let text = match &message["content"] {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect(),
        _ => String::new(),
    };
    let calls = message["tool_calls"].as_array().into_iter().flatten();
    let usage = &body["usage"];
    Ok(Reply {
        text,
        calls: calls.map(read_call).collect(),
        finish,
        raw: message.clone(),
        input_tokens: usage["prompt_tokens"].as_u64(),
        output_tokens: usage["completion_tokens"].as_u64(),
        cached_tokens: usage["prompt_tokens_details"]["cached_tokens"].as_u64(),
        cache_write_tokens: None,
        waited,
    })
}

fn read_call(call: &Value) -> Call {
    let function = &call["function"];
    let arguments = match &function["arguments"] {
        Value::String(text) if !text.trim().is_empty() => {
            serde_json::from_str(text).map_err(|error| format!("they are not valid JSON ({error})"))
        }
        object @ Value::Object(_) => Ok(object.clone()),
        _ => Ok(json!({})),
    };
    Call {
        id: call["id"].as_str().unwrap_or_default().into(),
        name: function["name"].as_str().unwrap_or_default().into(),
        arguments,
    }
}
