//! OpenAI's Chat Completions, which Ollama, vLLM and llama.cpp also serve.

use serde_json::{Value, json};

use super::endpoint::{Endpoint, Response};
use super::interface::{Call, Finish, Message, Model, ModelError, Reply, Request, ToolResult};
use super::thinking::without_thinking;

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
    json!({"role": "tool", "tool_call_id": result.id, "content": flagged_text(result)})
}

/// A result's text, which says so if the call failed, as OpenAI's APIs have no flag for that.
pub(super) fn flagged_text(result: &ToolResult) -> String {
    let prefix = if result.is_error { "Error: " } else { "" };
    format!("{prefix}{}", result.text)
}

fn read_reply(Response { body, waited }: Response) -> Result<Reply, ModelError> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let finish = match failure_of(choice) {
        Some(failure) => failure,
        None => require_complete(choice)?,
    };
    let text = match &message["content"] {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter(|part| !matches!(part["type"].as_str(), Some("thinking" | "reasoning")))
            .filter_map(|part| part["text"].as_str())
            .collect(),
        _ => String::new(),
    };
    let calls = message["tool_calls"].as_array().into_iter().flatten();
    let calls = calls.map(|call| read_call(&call["id"], &call["function"]));
    let usage = &body["usage"];
    Ok(Reply {
        text: without_thinking(&text),
        calls: calls.collect(),
        finish,
        raw: message.clone(),
        input_tokens: usage["prompt_tokens"].as_u64(),
        output_tokens: output_tokens(usage),
        cached_tokens: usage["prompt_tokens_details"]["cached_tokens"].as_u64(),
        cache_write_tokens: usage["prompt_tokens_details"]["cache_write_tokens"].as_u64(),
        waited,
        ..Reply::default()
    })
}

/// How the model failed to answer, if it did. Gemini then sends no message, and a reason such as
/// `function_call_filter: MALFORMED_FUNCTION_CALL`, which OpenRouter passes on as the native one.
fn failure_of(choice: &Value) -> Option<Finish> {
    let reasons = ["finish_reason", "native_finish_reason"].map(|key| choice[key].as_str());
    let mut words = reasons.into_iter().flatten().flat_map(|own| own.split(':'));
    let named = words.find_map(|word| match word.trim().to_lowercase().as_str() {
        "length" | "max_tokens" => Some(Finish::CutOff),
        "content_filter" | "safety" | "recitation" | "blocklist" | "prohibited_content"
        | "spii" => Some(Finish::Refused),
        "malformed_function_call" | "malformed_response" | "unexpected_tool_call" => {
            Some(Finish::Malformed)
        }
        _ => None,
    });
    let refusal = choice["message"]["refusal"].as_str().unwrap_or_default();
    named.or((!refusal.is_empty()).then_some(Finish::Refused))
}

fn require_complete(choice: &Value) -> Result<Finish, ModelError> {
    let message = &choice["message"];
    if !message.is_object() {
        let fault = "the model server's answer has no choices. Check `api` and `base_url`";
        return Err(ModelError::new(fault));
    }
    match choice["finish_reason"].as_str().unwrap_or_default() {
        "stop" | "tool_calls" => Ok(Finish::Complete),
        "error" => Err(ModelError::new("the model server broke its reply off")),
        _ if message["tool_calls"][0].is_object() => Ok(Finish::Complete),
        other => Err(ModelError::unknown_stop(other)),
    }
}

/// The tokens that are billed as output. Gemini counts thinking in the total alone.
fn output_tokens(usage: &Value) -> Option<u64> {
    let count = |key: &str| usage[key].as_u64();
    let beyond_prompt = count("total_tokens")
        .zip(count("prompt_tokens"))
        .and_then(|(total, prompt)| total.checked_sub(prompt));
    count("completion_tokens").max(beyond_prompt)
}

/// Reads a call from its id, and the object with its `name` and `arguments`.
pub(super) fn read_call(id: &Value, function: &Value) -> Call {
    let arguments = match &function["arguments"] {
        Value::String(text) if !text.trim().is_empty() => {
            serde_json::from_str(text).map_err(|error| format!("they are not valid JSON ({error})"))
        }
        object @ Value::Object(_) => Ok(object.clone()),
        _ => Ok(json!({})),
    };
    Call {
        id: id.as_str().unwrap_or_default().into(),
        name: function["name"].as_str().unwrap_or_default().into(),
        arguments,
    }
}
