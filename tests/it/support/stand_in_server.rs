//! The example desk's stand-in model, behind a Chat Completions API on loopback.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use onefold::agent::model::{Call, Message, Model, Reply, Request, StandIn, ToolResult};
use onefold::recording::ToolDefinition;
use serde_json::{Value, json};
use tiny_http::{Response, Server};

use super::fixture;

pub struct StandInServer {
    pub url: String,
    state: Arc<Mutex<State>>,
    server: Arc<Server>,
}

#[derive(Default)]
struct State {
    /// The system prompt of each request.
    prompts: Vec<String>,
    stall: Option<Stall>,
}

/// Leaves one request unanswered: the first whose prompt has `part`, after `spared` others that have it.
struct Stall {
    part: &'static str,
    spared: usize,
}

impl State {
    fn stalls(&mut self, prompt: &str) -> bool {
        let Some(stall) = self.stall.as_mut().filter(|own| prompt.contains(own.part)) else {
            return false;
        };
        if stall.spared > 0 {
            stall.spared -= 1;
            return false;
        }
        self.stall = None;
        true
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn history(wire: &[Value]) -> Vec<Message> {
    let call = |call: &Value| Call {
        id: text(&call["id"]),
        name: text(&call["function"]["name"]),
        arguments: Ok(text(&call["function"]["arguments"]).parse().unwrap()),
    };
    let result = |message: &Value| ToolResult {
        id: text(&message["tool_call_id"]),
        text: text(&message["content"])
            .trim_start_matches("Error: ")
            .into(),
        is_error: text(&message["content"]).starts_with("Error: "),
    };
    let runs = wire.chunk_by(|a, b| a["role"] == "tool" && b["role"] == "tool");
    runs.map(|run| match run[0]["role"].as_str() {
        Some("tool") => Message::Results(run.iter().map(result).collect()),
        Some("assistant") => Message::Assistant(Reply {
            text: text(&run[0]["content"]),
            calls: items(&run[0]["tool_calls"]).iter().map(call).collect(),
            ..Reply::default()
        }),
        _ => Message::User(text(&run[0]["content"])),
    })
    .collect()
}

fn answer(model: &StandIn, body: &Value) -> Value {
    let tool = |tool: &Value| ToolDefinition {
        name: text(&tool["function"]["name"]),
        description: text(&tool["function"]["description"]),
        parameters: tool["function"]["parameters"].clone(),
    };
    let request = Request {
        model: "stand-in",
        system: &text(&body["messages"][0]["content"]),
        messages: &history(&items(&body["messages"])[1..]),
        tools: &Vec::from_iter(items(&body["tools"]).iter().map(tool)),
        max_tokens: 4_096,
        deadline: Instant::now(),
    };
    let reply = model.complete(&request).unwrap();
    let calls = Vec::from_iter(reply.calls.iter().map(|call| {
        let arguments = call.readable_arguments().to_string();
        json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
    }));
    let message = json!({"role": "assistant", "content": reply.text, "tool_calls": calls});
    json!({
        "choices": [{"message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens},
    })
}

impl StandInServer {
    pub fn start() -> Self {
        let script = std::fs::read_to_string(fixture("bike-desk/stand-in.toml")).unwrap();
        let model = StandIn::new(&script).unwrap();
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let state = Arc::<Mutex<State>>::default();
        let own = StandInServer {
            url: format!("http://{}/v1", server.server_addr()),
            state: state.clone(),
            server: server.clone(),
        };
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut request in server.incoming_requests() {
                let mut body = String::new();
                request.as_reader().read_to_string(&mut body).unwrap();
                let body: Value = body.parse().unwrap();
                let prompt = text(&body["messages"][0]["content"]);
                let mut state = state.lock().unwrap();
                if state.stalls(&prompt) {
                    unanswered.push(request);
                    continue;
                }
                state.prompts.push(prompt);
                _ = request.respond(Response::from_string(answer(&model, &body).to_string()));
            }
        });
        own
    }

    /// The system prompt of each request that was answered since the last call.
    pub fn take_prompts(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().prompts)
    }

    /// Answers `spared` more requests whose prompt has `part`, and never the next one.
    pub fn stall_after(&self, spared: usize, part: &'static str) {
        self.state.lock().unwrap().stall = Some(Stall { part, spared });
    }
}

impl Drop for StandInServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
