//! A model server on loopback that refuses what the real APIs refuse.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server, SslConfig};

pub const KEY: &str = "sk-canary-0123456789";

pub struct ModelServer {
    pub url: String,
    pub address: SocketAddr,
    pub requests: Arc<Mutex<Vec<Value>>>,
    server: Arc<Server>,
}

/// A status, one header or none, and a body.
pub type Canned = (u16, &'static str, Value);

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

/// Whether a reply with calls of these ids came from a recording, and so has no thinking to send back.
fn is_recorded<'a>(mut ids: impl Iterator<Item = &'a Value>, own_prefix: &str) -> bool {
    !ids.any(|id| id.as_str().is_some_and(|id| id.starts_with(own_prefix)))
}

fn arguments_text(arguments: &Value) -> String {
    arguments
        .as_str()
        .map_or(arguments.to_string(), String::from)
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
    let markers = body.to_string().matches("\"cache_control\"").count();
    require(markers <= 4, "at most 4 blocks with cache_control")?;
    for (index, message) in messages
        .iter()
        .enumerate()
        .filter(|(_, message)| message["role"] == "assistant")
    {
        let blocks = items(&message["content"]);
        require(
            is_recorded(blocks.iter().map(|block| &block["id"]), "toolu_")
                || blocks.first()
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
                .filter(|block| block["type"] == "tool_result")
                .map(|block| &block["tool_use_id"])),
            "one result for each call",
        )?;
    }
    let last = items(&messages[messages.len() - 1]["content"]).iter();
    let results = Vec::from_iter(last.filter(|block| block["type"] == "tool_result"));
    let call = |(id, call): (usize, &Value)| json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": call[0], "input": call[1]});
    let mut content = vec![json!({"type": "thinking", "thinking": "", "signature": "sig"})];
    match results[..] {
        [] => content.extend(items(calls).iter().enumerate().map(call)),
        _ => content.extend(results.iter().map(|result| json!({"type": "text", "text": format!("{}{} ", if result["is_error"] == true { "Error: " } else { "" }, result["content"].as_str().unwrap())}))),
    }
    let cached = if markers == 0 { 0 } else { 90 };
    let usage = json!({"input_tokens": 100 - cached, "cache_read_input_tokens": cached, "cache_creation_input_tokens": null, "output_tokens": 5});
    Ok(
        json!({"content": content, "stop_reason": if results.is_empty() { "tool_use" } else { "end_turn" }, "usage": usage}),
    )
}

/// The model `reasoner` takes tools here only with reasoning off, and `newest` cannot turn it off.
fn require_fit_for_chat(body: &Value) -> Result<(), String> {
    let is_off = body["reasoning_effort"] == "none";
    require(
        !(body["model"] == "newest" && is_off),
        "Unsupported value: 'reasoning_effort' does not support 'none' with this model.",
    )?;
    require(
        body["model"] != "reasoner" && body["model"] != "newest"
            || is_off
            || body["tools"].is_null(),
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. \
         To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )?;
    require(
        body["max_tokens"].as_u64() <= Some(16_384),
        "max_tokens is too large. This model supports at most 16384 completion tokens.",
    )
}

fn azure(body: &Value, calls: &Value) -> Result<Value, String> {
    require(
        body["max_tokens"].is_null(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    )?;
    openai(body, calls)
}

fn openai(body: &Value, calls: &Value) -> Result<Value, String> {
    require_fit_for_chat(body)?;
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
            message["reasoning_content"] == "hm"
                || is_recorded(
                    items(&message["tool_calls"]).iter().map(|call| &call["id"]),
                    "chat_",
                ),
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
    let call = |(id, call): (usize, &Value)| json!({"id": format!("chat_{id}"), "type": "function", "function": {"name": call[0], "arguments": arguments_text(&call[1])}});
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

fn reasoning() -> Value {
    json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"})
}

fn require_fit_for_responses(body: &Value) -> Result<(), String> {
    require(
        body["reasoning_effort"].is_null(),
        "Unsupported parameter: 'reasoning_effort'. It has moved to 'reasoning.effort'.",
    )?;
    let of_chat = ["messages", "max_tokens", "max_completion_tokens"];
    require(
        of_chat.iter().all(|key| body[key].is_null()),
        "unknown parameter",
    )?;
    require(
        items(&body["tools"]).iter().all(|tool| {
            tool["type"] == "function" && is_tool_name(&tool["name"]) && tool["strict"].is_boolean()
        }),
        "tools",
    )?;
    let input = items(&body["input"]);
    let ids = |kind: &'static str| {
        let of_kind = input.iter().filter(move |item| item["type"] == kind);
        of_kind.map(|item| &item["call_id"])
    };
    require(
        ids("function_call").eq(ids("function_call_output")),
        "one output for each call",
    )?;
    for (index, item) in input.iter().enumerate() {
        require(
            item["type"] != "reasoning" || *item == reasoning(),
            "the encrypted content could not be verified",
        )?;
        let opens_a_reply = item["id"] == "fc_0" || item["id"] == "msg_0";
        require(
            !opens_a_reply || input[..index].last() == Some(&reasoning()),
            "an item was provided without its required 'reasoning' item",
        )?;
    }
    Ok(())
}

fn responses(body: &Value, calls: &Value) -> Result<Value, String> {
    require_fit_for_responses(body)?;
    let input = items(&body["input"]).iter().rev();
    let mut results = Vec::from_iter(input.map_while(|item| item["output"].as_str()));
    results.reverse();
    let mut output = vec![reasoning()];
    if results.is_empty() {
        for (id, call) in items(calls).iter().enumerate() {
            output.push(json!({
                "type": "function_call", "id": format!("fc_{id}"), "call_id": format!("asked_{id}"),
                "name": call[0], "arguments": arguments_text(&call[1]),
            }));
        }
    } else {
        let content =
            json!([{"type": "output_text", "text": results.join(" "), "annotations": []}]);
        output.push(json!({"type": "message", "id": "msg_0", "role": "assistant", "phase": "final_answer", "content": content}));
    }
    let usage = json!({"input_tokens": 100, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 90}});
    Ok(json!({"status": "completed", "error": null, "output": output, "usage": usage}))
}

fn answer(request: &Request, body: &Value, calls: &Value) -> Result<Value, String> {
    // A header that is sent twice is read as one list, which matches nothing.
    let header = |name: &'static str| {
        let named = request.headers().iter().filter(|own| own.field.equiv(name));
        Vec::from_iter(named.map(|own| own.value.as_str())).join(", ")
    };
    require(header("content-type") == "application/json", "content-type")?;
    let has_bearer = header("authorization") == format!("Bearer {KEY}");
    match request.url() {
        "/v1/messages" if header("x-api-key") == KEY => {
            let versions = ["2023-06-01", "2023-01-01"];
            require(
                versions.contains(&header("anthropic-version").as_str()),
                "anthropic-version",
            )?;
            anthropic(body, calls)
        }
        "/v1/chat/completions" if has_bearer => openai(body, calls),
        "/v1/responses" if has_bearer => responses(body, calls),
        "/openai/deployments/m1/chat/completions?api-version=2025-04-01"
            if header("api-key") == KEY =>
        {
            azure(body, calls)
        }
        _ => Err("no key, or no such path".into()),
    }
}

impl ModelServer {
    /// `calls` lists `[tool, arguments]`. The first requests get the `canned` responses.
    pub fn start(calls: Value, canned: Vec<Canned>) -> Self {
        Self::serve(Server::http("127.0.0.1:0").unwrap(), "http", calls, canned)
    }

    pub fn start_https(calls: Value, identity: SslConfig) -> Self {
        let server = Server::https("127.0.0.1:0", identity).unwrap();
        Self::serve(server, "https", calls, Vec::new())
    }

    fn serve(server: Server, scheme: &str, calls: Value, canned: Vec<Canned>) -> Self {
        let server = Arc::new(server);
        let address = server.server_addr().to_ip().unwrap();
        let own = ModelServer {
            url: format!("{scheme}://{address}"),
            address,
            requests: Arc::default(),
            server: server.clone(),
        };
        let requests = own.requests.clone();
        let mut canned = canned.into_iter();
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
                let answered = match answer(&request, &body, &calls) {
                    Ok(answer) => (200, "", answer),
                    Err(rule) => (400, "", json!({"error": {"message": rule}})),
                };
                requests.lock().unwrap().push(body);
                let (status, header, body) = canned.next().unwrap_or(answered);
                let mut response = Response::from_string(body.to_string()).with_status_code(status);
                if let Ok(header) = header.parse::<Header>() {
                    response.add_header(header);
                }
                _ = request.respond(response);
            }
        });
        own
    }

    /// The body of each request since the last call.
    pub fn take_requests(&self) -> Vec<Value> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
