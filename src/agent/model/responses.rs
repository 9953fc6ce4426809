//! OpenAI's Responses API, used without state on the server.

use serde_json::{Value, json};

use super::endpoint::{Endpoint, Response};
use super::interface::{Call, Finish, Message, Model, ModelError, Reply, Request};
use super::openai::{flagged_text, read_call};
use super::thinking::without_thinking;
use crate::recording::ToolDefinition;

/// A model behind the Responses API.
pub struct OpenAiResponses(pub Endpoint);

impl Model for OpenAiResponses {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut body = json!({
            "model": request.model,
            "max_output_tokens": request.max_tokens,
            // The server keeps no customer's words, so reasoning must travel with the history.
            "store": false,
            "include": ["reasoning.encrypted_content"],
        });
        body["input"] = request.messages.iter().flat_map(wire_items).collect();
        if !request.system.is_empty() {
            body["instructions"] = json!(request.system);
        }
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(wire_tool).collect();
        }
        read_reply(self.0.post("/responses", &[], body, request.deadline)?)
    }
}

fn wire_items(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Assistant(reply) => match &reply.raw {
            Value::Array(items) => items.clone(),
            _ => wire_reply(reply),
        },
        Message::Results(results) => Vec::from_iter(results.iter().map(|result| {
            let output = flagged_text(result);
            json!({"type": "function_call_output", "call_id": result.id, "output": output})
        })),
    }
}

fn wire_reply(reply: &Reply) -> Vec<Value> {
    let mut items = Vec::new();
    if !reply.text.is_empty() {
        items.push(json!({"role": "assistant", "content": reply.text}));
    }
    items.extend(reply.calls.iter().map(wire_call));
    items
}

fn wire_call(call: &Call) -> Value {
    let arguments = call.readable_arguments().to_string();
    json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
}

fn wire_tool(tool: &ToolDefinition) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        // Left out, the server rewrites the schema so that every argument is required.
        "strict": false,
    })
}

fn read_reply(Response { body, waited }: Response) -> Result<Reply, ModelError> {
    let Some(items) = body["output"].as_array() else {
        let fault = "the model server's answer has no output. Check `api` and `base_url`";
        return Err(ModelError::new(fault));
    };
    let of_type = |wanted: &'static str| items.iter().filter(move |item| item["type"] == wanted);
    let is_refusal = of_type("message")
        .flat_map(parts)
        .any(|part| part["type"] == "refusal");
    let reason = body["incomplete_details"]["reason"].as_str();
    let finish = match reason.or(body["status"].as_str()).unwrap_or_default() {
        "max_output_tokens" => Finish::CutOff,
        "content_filter" => Finish::Refused,
        _ if is_refusal => Finish::Refused,
        "completed" => Finish::Complete,
        other => return Err(ModelError::unknown_stop(other)),
    };
    let mut messages = Vec::from_iter(of_type("message"));
    if messages.iter().any(|own| own["phase"] == "final_answer") {
        messages.retain(|own| own["phase"] != "commentary");
    }
    let texts = Vec::from_iter(messages.into_iter().map(text_of));
    let calls = of_type("function_call").map(|item| read_call(&item["call_id"], item));
    let usage = &body["usage"];
    Ok(Reply {
        text: without_thinking(&texts.join("\n")),
        calls: calls.collect(),
        finish,
        raw: body["output"].clone(),
        input_tokens: usage["input_tokens"].as_u64(),
        output_tokens: usage["output_tokens"].as_u64(),
        cached_tokens: usage["input_tokens_details"]["cached_tokens"].as_u64(),
        cache_write_tokens: usage["input_tokens_details"]["cache_write_tokens"].as_u64(),
        waited,
        ..Reply::default()
    })
}

fn parts(message: &Value) -> &[Value] {
    message["content"].as_array().map_or(&[], Vec::as_slice)
}

fn text_of(message: &Value) -> String {
    let parts = parts(message).iter();
    parts.filter_map(|part| part["text"].as_str()).collect()
}
