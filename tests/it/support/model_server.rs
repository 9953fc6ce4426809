//! A model server on loopback that refuses what the real APIs refuse.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

pub const KEY: &str = "sk-canary-0123456789";

pub struct ModelServer {
    pub url: String,
    pub requests: Arc<Mutex<Vec<Value>>>,
    server: Arc<Server>,
}

/// A status, one header or none, and a body.
pub type Refusal = (u16, &'static str, Value);

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

fn is_tool_name(name: &Value) -> bool {
    name.as_str().is_some_and(|name| {
        (1..=64).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    })
}

/// It calls each of `calls` in its first reply to a message, and then repeats the results.
fn anthropic(body: &Value, calls: &Value) -> Result<Value, String> {
    let messages = items(&body["messages"]);
    require(
        body["max_tokens"].is_u64()
            && ["temperature", "top_p", "top_k", "tool_choice"]
                .iter()
                .all(|key| body[key].is_null()),
        "parameters",
    )?;
    require(
        items(&body["tools"])
            .iter()
            .all(|tool| is_tool_name(&tool["name"]) && tool["input_schema"]["type"] == "object"),
        "tools",
    )?;
    require(
        messages[0]["role"] == "user" && messages[messages.len() - 1]["role"] == "user",
        "no prefill",
    )?;
    for (index, message) in messages
        .iter()
        .enumerate()
        .filter(|(_, message)| message["role"] == "assistant")
    {
        let blocks = items(&message["content"]);
        require(
            blocks.first()
                == Some(&json!({"type": "thinking", "thinking": "", "signature": "sig"})),
            "thinking must come back unaltered",
        )?;
        let asked = blocks
            .iter()
            .filter(|block| block["type"] == "tool_use")
            .map(|block| &block["id"]);
        require(
            asked.eq(items(&messages[index + 1]["content"])
                .iter()
                .map(|block| &block["tool_use_id"])),
            "one result for each call",
        )?;
    }
    let results = items(&messages[messages.len() - 1]["content"]);
    let call = |(id, call): (usize, &Value)| json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": call[0], "input": call[1]});
    let mut content = vec![json!({"type": "thinking", "thinking": "", "signature": "sig"})];
    match results {
        [] => content.extend(items(calls).iter().enumerate().map(call)),
        _ => content.extend(results.iter().map(|result| json!({"type": "text", "text": format!("{}{} ", if result["is_error"] == true { "Error: " } else { "" }, result["content"].as_str().unwrap())}))),
    }
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 90, "cache_creation_input_tokens": null, "output_tokens": 5});
    Ok(
        json!({"content": content, "stop_reason": if results.is_empty() { "tool_use" } else { "end_turn" }, "usage": usage}),
    )
}

fn openai(body: &Value, calls: &Value) -> Result<Value, String> {
    let messages = items(&body["messages"]);
    require(
        items(&body["tools"])
            .iter()
            .all(|tool| is_tool_name(&tool["function"]["name"]))
            && body["tools"] != json!([]),
        "tools",
    )?;
    for (index, message) in messages
        .iter()
        .enumerate()
        .filter(|(_, message)| message["role"] == "assistant")
    {
        require(
            message["reasoning_content"] == "hm",
            "the assistant's message must come back whole",
        )?;
        let answered = messages[index + 1..]
            .iter()
            .take_while(|next| next["role"] == "tool")
            .map(|next| &next["tool_call_id"]);
        require(
            items(&message["tool_calls"])
                .iter()
                .map(|call| &call["id"])
                .eq(answered),
            "one tool message for each call",
        )?;
    }
    let mut results: Vec<_> = messages
        .iter()
        .rev()
        .take_while(|message| message["role"] == "tool")
        .map(|message| message["content"].as_str().unwrap())
        .collect();
    results.reverse();
    let text = |arguments: &Value| {
        arguments
            .as_str()
            .map_or(arguments.to_string(), String::from)
    };
    let call = |(id, call): (usize, &Value)| json!({"id": format!("call_{id}"), "type": "function", "function": {"name": call[0], "arguments": text(&call[1])}});
    let mut message =
        json!({"role": "assistant", "reasoning_content": "hm", "content": results.join(" ")});
    if results.is_empty() {
        (message["content"], message["tool_calls"]) = (
            Value::Null,
            items(calls).iter().enumerate().map(call).collect(),
        );
    }
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 90}});
    Ok(json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}))
}

impl ModelServer {
    /// `calls` lists `[tool, arguments]`. The first requests get the `refusals`.
    pub fn start(calls: Value, refusals: Vec<Refusal>) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let own = ModelServer {
            url: format!("http://{}", server.server_addr()),
            requests: Arc::default(),
            server: server.clone(),
        };
        let (requests, mut refusals) = (own.requests.clone(), refusals.into_iter());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
                let has = |name: &'static str, value: &str| {
                    request
                        .headers()
                        .iter()
                        .any(|header| header.field.equiv(name) && header.value == value)
                };
                let answer = match request.url() {
                    "/v1/messages"
                        if has("x-api-key", KEY) && has("anthropic-version", "2023-06-01") =>
                    {
                        anthropic(&body, &calls)
                    }
                    "/v1/chat/completions" if has("authorization", &format!("Bearer {KEY}")) => {
                        openai(&body, &calls)
                    }
                    _ => Err("no key, or no such path".into()),
                };
                requests.lock().unwrap().push(body);
                let answered = answer.map_or_else(
                    |rule| (400, "", json!({"error": {"message": rule}})),
                    |answer| (200, "", answer),
                );
                let (status, header, body) = refusals.next().unwrap_or(answered);
                let mut response = Response::from_string(body.to_string()).with_status_code(status);
                header
                    .parse::<Header>()
                    .into_iter()
                    .for_each(|header| response.add_header(header));
                _ = request.respond(response);
            }
        });
        own
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
