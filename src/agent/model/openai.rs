//! OpenAI's Chat Completions, which Ollama, vLLM and llama.cpp also serve.

use serde_json::{Value, json};

use super::{Call, Endpoint, Finish, Message, Model, ModelError, Reply, Request, ToolResult};
use crate::recording::ToolDefinition;

pub struct OpenAi {
    pub endpoint: Endpoint,
    /// The name of the cap on a reply, on which servers differ.
    pub max_tokens_field: String,
}

/// One message, or several of the user's.
fn messages(run: &[Message]) -> Vec<Value> {
    // This API has no flag for a failed call.
    let result = |result: &ToolResult| json!({"role": "tool", "tool_call_id": result.id, "content": format!("{}{}", if result.is_error { "Error: " } else { "" }, result.text)});
    let texts = run.iter().filter_map(|message| {
        if let Message::User(text) = message {
            Some(&**text)
        } else {
            None
        }
    });
    match &run[0] {
        Message::User(_) => {
            vec![json!({"role": "user", "content": texts.collect::<Vec<_>>().join("\n\n")})]
        }
        Message::Assistant(reply) => vec![reply.raw.clone()],
        Message::Results(results) => results.iter().map(result).collect(),
    }
}

fn call(call: &Value) -> Call {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let arguments = match &call["function"]["arguments"] {
        Value::String(text) if !text.trim().is_empty() => {
            serde_json::from_str(text).map_err(|error| format!("they are not valid JSON ({error})"))
        }
        object @ Value::Object(_) => Ok(object.clone()),
        _ => Ok(json!({})),
    };
    Call {
        id: text(&call["id"]),
        name: text(&call["function"]["name"]),
        arguments,
    }
}

impl Model for OpenAi {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let system = (!request.system.is_empty())
            .then(|| json!({"role": "system", "content": request.system}));
        let mut body = json!({"model": request.model, &self.max_tokens_field: request.max_tokens});
        // A reply that was not kept leaves two user messages in a row, which some chat templates refuse.
        let joined = request
            .messages
            .chunk_by(|a, b| matches!((a, b), (Message::User(_), Message::User(_))));
        body["messages"] = system
            .into_iter()
            .chain(joined.flat_map(messages))
            .collect();
        if !request.tools.is_empty() {
            body["tools"] = request
                .tools
                .iter()
                .map(|tool: &ToolDefinition| json!({"type": "function", "function": tool}))
                .collect();
        }
        let (answer, waited) =
            self.endpoint
                .post("/chat/completions", &[], body, request.deadline)?;
        let (choice, usage) = (&answer["choices"][0], &answer["usage"]);
        let message = &choice["message"];
        let finish = match choice["finish_reason"].as_str().unwrap_or_default() {
            _ if !message.is_object() => {
                return Err(ModelError::new(
                    "the model server's answer has no choices. Check `api` and `base_url`",
                ));
            }
            "length" => Finish::CutOff,
            "content_filter" => Finish::Refused,
            _ if message["refusal"]
                .as_str()
                .is_some_and(|refusal| !refusal.is_empty()) =>
            {
                Finish::Refused
            }
            "stop" | "tool_calls" => Finish::Complete,
            _ if message["tool_calls"][0].is_object() => Finish::Complete,
            other => return Err(ModelError::unknown_stop(other)),
        };
        let parts = message["content"].as_array().into_iter().flatten();
        Ok(Reply {
            text: message["content"]
                .as_str()
                .into_iter()
                .chain(parts.filter_map(|part| part["text"].as_str()))
                .collect(),
            calls: message["tool_calls"]
                .as_array()
                .into_iter()
                .flatten()
                .map(call)
                .collect(),
            input_tokens: usage["prompt_tokens"].as_u64(),
            output_tokens: usage["completion_tokens"].as_u64(),
            cached_tokens: usage["prompt_tokens_details"]["cached_tokens"].as_u64(),
            cache_write_tokens: None,
            raw: message.clone(),
            finish,
            waited,
        })
    }
}
