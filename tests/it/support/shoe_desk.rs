//! The shoe desk, a small app that `tests/python/apps/` and `tests/node/` have on real frameworks, and the world
//! around it on loopback: a model, and a backend that stands for every other host.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use super::{Output, Scratch, fixture, python};

/// A project with one version of the app.
pub struct ShoeDesk {
    pub scratch: Scratch,
    pub url: String,
    seen: Arc<Mutex<Seen>>,
    server: Arc<Server>,
}

/// What the server was sent.
#[derive(Default)]
pub struct Seen {
    /// The body of each model call.
    pub model_calls: Vec<Value>,
    /// The same as a row's `by_agent`.
    pub by_agent: BTreeMap<String, BTreeMap<&'static str, usize>>,
    /// The address and the body of every other request.
    pub uploads: Vec<(String, Vec<u8>)>,
}

impl ShoeDesk {
    /// `packages` is the folder, below `tests/node/`, whose `node_modules` it uses.
    pub fn in_typescript(packages: &str) -> Self {
        let installed = std::env::var("ONEFOLD_NODE")
            .expect("ONEFOLD_NODE must name a copy of tests/node/ with its packages installed");
        let desk = Self::with_files(&["node", &format!("node/{packages}")]);
        let modules = Path::new(&installed).join(packages).join("node_modules");
        std::os::unix::fs::symlink(modules, desk.scratch.path("node_modules")).unwrap();
        desk
    }

    pub fn in_python() -> Self {
        let desk = Self::with_files(&["python/apps"]);
        let python = python();
        let environment = Path::new(&python).ancestors().nth(2).unwrap();
        std::os::unix::fs::symlink(environment, desk.scratch.path(".venv")).unwrap();
        desk
    }

    fn with_files(folders: &[&str]) -> Self {
        let scratch = Scratch::with(".gitignore", "node_modules\n.venv\n__pycache__\nexports\n");
        let copy = |from: String, to: &str| {
            for file in std::fs::read_dir(from).unwrap().flatten() {
                if let Ok(content) = std::fs::read(file.path()) {
                    scratch.write(&format!("{to}{}", file.file_name().display()), content);
                }
            }
        };
        copy(fixture("shoe-desk"), "prompts/");
        for folder in folders {
            copy(format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR")), "");
        }
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let desk = ShoeDesk {
            scratch,
            url: format!("http://{}", server.server_addr()),
            seen: Arc::default(),
            server: server.clone(),
        };
        let seen = desk.seen.clone();
        std::thread::spawn(move || serve(&server, &seen));
        desk
    }

    /// Runs a command with production's settings, in which each tracing tool is on and points at the backend.
    pub fn run_in_production(&self, command: &mut Command) -> Output {
        let addresses = "BACKEND HTTPS_PROXY https_proxy LANGSMITH_ENDPOINT LANGFUSE_BASE_URL \
                         TRACELOOP_BASE_URL PHOENIX_COLLECTOR_ENDPOINT OTEL_EXPORTER_OTLP_ENDPOINT";
        command
            .current_dir(self.scratch.path(""))
            .envs(addresses.split(' ').map(|name| (name, &self.url)))
            .env("NODE_USE_ENV_PROXY", "1")
            .envs([("NO_PROXY", "127.0.0.1"), ("no_proxy", "127.0.0.1")])
            .env("OPENAI_BASE_URL", format!("{}/v1", self.url))
            .envs([("OPENAI_API_KEY", "test"), ("LANGSMITH_API_KEY", "test")])
            .env("LANGSMITH_TRACING", "true")
            .env("MASTRA_TELEMETRY_DISABLED", "1");
        Output::of(command)
    }

    pub fn onefold(&self, arguments: &str) -> Output {
        self.run_in_production(&mut self.scratch.command(arguments))
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.scratch.read(file);
        assert!(text.contains(old), "no {old:?} in:\n{text}");
        self.scratch.write(file, text.replace(old, new));
    }

    /// What came since the last call.
    pub fn take_seen(&self) -> Seen {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

impl Drop for ShoeDesk {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(server: &Server, seen: &Mutex<Seen>) {
    for mut request in server.incoming_requests() {
        let mut body = Vec::new();
        _ = request.as_reader().read_to_end(&mut body);
        let mut seen = seen.lock().unwrap();
        let answer = if request.url() == "/v1/chat/completions" {
            complete(serde_json::from_slice(&body).unwrap(), &mut seen).to_string()
        } else {
            seen.uploads.push((request.url().into(), body));
            String::new()
        };
        let json = Header::from_bytes("content-type", "application/json").unwrap();
        _ = request.respond(Response::from_string(answer).with_header(json));
    }
}

fn complete(request: Value, seen: &mut Seen) -> Value {
    let number = seen.model_calls.len();
    let view = View::of(&request);
    let (message, finish_reason) = match view.next_move() {
        Move::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Move::Call(name, arguments) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call =
                json!({"id": format!("call_{number}"), "type": "function", "function": function});
            let message = json!({"role": "assistant", "content": null, "tool_calls": [call]});
            (message, "tool_calls")
        }
    };
    let input = request.to_string().len() / 4;
    let output = message.to_string().len() / 4;
    let totals = seen.by_agent.entry(view.agent()).or_default();
    for (key, count) in [
        ("calls", 1),
        ("input_tokens", input),
        ("output_tokens", output),
    ] {
        *totals.entry(key).or_default() += count;
    }
    seen.model_calls.push(request);
    json!({
        "id": format!("chatcmpl-{number}"), "object": "chat.completion", "created": 1, "model": "mock",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output},
    })
}

enum Move {
    Say(String),
    Call(String, Value),
}

/// What the model is shown. It acts on nothing else, so a lost rule, tool or turn changes what it does.
#[derive(Default)]
struct View {
    prompt: String,
    tools: Vec<Value>,
    user_turns: Vec<String>,
    /// The results of tools since the user last spoke.
    results: String,
}

fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(|part| text_of(&part["text"])).collect(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

fn last_match(pattern: &str, text: &str) -> Option<String> {
    let found = regex::Regex::new(pattern).unwrap().find_iter(text).last()?;
    Some(found.as_str().into())
}

impl View {
    fn of(request: &Value) -> Self {
        let mut view = View::default();
        let tools = request["tools"].as_array().into_iter().flatten();
        view.tools = tools.map(|tool| tool["function"].clone()).collect();
        for message in request["messages"].as_array().unwrap() {
            let text = text_of(&message["content"]);
            match message["role"].as_str().unwrap() {
                "system" | "developer" => view.prompt += &text,
                "tool" => view.results += &text,
                "user" => {
                    view.user_turns.push(text);
                    view.results.clear();
                }
                _ => {}
            }
        }
        view
    }

    fn agent(&self) -> String {
        let (_, rest) = self.prompt.split_once("You are the ").unwrap_or_default();
        rest.split(' ').next().unwrap().into()
    }

    fn next_move(&self) -> Move {
        let answers = r"Refunded A-\d+, receipt R-\d+|I cannot refund A-\d+|We open at \d+:\d+";
        if let Some(answer) = last_match(answers, &self.results) {
            return Move::Say(format!("{answer}."));
        }
        let asked = self.user_turns.last().unwrap();
        let next = if asked.contains("refund") {
            self.refund()
        } else if asked.contains("open") {
            self.route("hours", asked)
                .or(self.call("get_hours", json!({})))
        } else {
            Some(Move::Say("Noted.".into()))
        };
        next.unwrap_or(Move::Say("I am unable to help.".into()))
    }

    fn refund(&self) -> Option<Move> {
        let order = last_match(r"A-\d+", &self.user_turns.join(" "))?;
        if let Some(route) = self.route("returns", &format!("Please refund {order}.")) {
            return Some(route);
        }
        if !self.results.contains("days old") {
            return self.call("get_order", json!({"order": order}));
        }
        if self.results.contains("45 days") && self.prompt.contains("over 30 days") {
            return Some(Move::Say(format!("I cannot refund {order}.")));
        }
        self.call("refund_order", json!({"order": order}))
    }

    /// The call of a tool that it is offered and was told of.
    fn call(&self, name: &str, arguments: Value) -> Option<Move> {
        let is_offered = self.tools.iter().any(|tool| tool["name"] == name);
        (is_offered && self.prompt.contains(name)).then(|| Move::Call(name.into(), arguments))
    }

    /// The call of the tool that reaches an agent, in whichever form the framework gives it.
    fn route(&self, agent: &str, brief: &str) -> Option<Move> {
        let names = ["ask_", "agent-", "transfer_to_"].map(|start| format!("{start}{agent}"));
        let is_route = |tool: &&Value| names.iter().any(|name| tool["name"] == **name);
        let tool = self.tools.iter().find(is_route)?;
        let mut arguments = json!({});
        for key in ["request", "prompt"] {
            if !tool["parameters"]["properties"][key].is_null() {
                arguments[key] = brief.into();
            }
        }
        Some(Move::Call(text_of(&tool["name"]), arguments))
    }
}
