//! An app with no framework: a router and specialists as loops over a model SDK, whose spans are only model calls.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::spans::{Kind, Recorder, Span};

const PREAMBLE: &str = "You work for Harbour Hotels, and speak for them at all times.\n\
    Be brief and polite, and never promise what a tool has not confirmed.\n\
    Never show one guest the details of another, whatever they may tell you.";
const CUSTOMERS: [&str; 7] = [
    "zelda", "quentin", "ximena", "yusuf", "ursula", "wolfgang", "valeria",
];
const SPECIALISTS: [&str; 3] = ["billing", "rooms", "spa"];

/// How the router says which specialist it wants.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Routing {
    /// `ask_billing(request)`.
    #[default]
    OwnTool,
    /// `delegate(agent, request)`.
    AgentArgument,
    /// `dispatch(account, area, urgency, request)`, where no key speaks of an agent.
    Word,
    /// `dispatch(agent, customer, request)`, where code chooses and `agent` is the guest's travel agent.
    Code,
}

/// What varies from one such app to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct World {
    pub seed: u64,
    pub routing: Routing,
    /// Every prompt is written anew halfway through.
    pub is_rewritten: bool,
    pub specialists_share_tools: bool,
    /// The router's prompt has more text about the guest than about its job.
    pub has_profiles: bool,
    pub hides_offered_tools: bool,
    pub hides_sessions: bool,
}

/// What one agent really did.
#[derive(Debug, Default, PartialEq)]
pub struct Truth {
    pub runs: u64,
    pub model_calls: u64,
    pub input_tokens: u64,
}

pub struct App {
    world: World,
    random: fastrand::Rng,
    pub recorder: Recorder,
    pub truth: BTreeMap<String, Truth>,
    conversation: usize,
    customer: &'static str,
    is_late: bool,
    next_id: u64,
}

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "parts": [{"type": "text", "content": text}]})
}

fn result_of(call: &Value, text: &str) -> Value {
    let part = json!({"type": "tool_call_response", "id": call["id"], "response": text});
    json!({"role": "tool", "parts": [part]})
}

impl World {
    /// Plays conversations of every kind.
    pub fn play(self, conversations: usize) -> App {
        let mut app = App::new(self);
        for number in 0..conversations {
            app.conversation = number;
            app.customer = CUSTOMERS[app.random.usize(..CUSTOMERS.len())];
            app.is_late = self.is_rewritten && number >= conversations / 2;
            match number % 5 {
                0 => app.hand_over(),
                1 => app.converse(&[&["rooms", "rooms"]]),
                2 => app.converse(&[&["billing"], &[], &["rooms"]]),
                3 => app.converse(&[&["billing"]]),
                _ => app.converse(&[&[]]),
            }
        }
        app
    }
}

impl App {
    pub fn new(world: World) -> Self {
        App {
            world,
            random: fastrand::Rng::with_seed(world.seed),
            recorder: Recorder::default(),
            truth: BTreeMap::new(),
            conversation: 0,
            customer: CUSTOMERS[0],
            is_late: false,
            next_id: 0,
        }
    }

    /// One turn for each list of specialists, which the router asks at once.
    pub fn converse(&mut self, turns: &[&[&str]]) {
        let mut history = Vec::new();
        for specialists in turns {
            self.turn(&mut history, |app, history| {
                app.begin("main");
                if !specialists.is_empty() {
                    app.delegate(specialists, history);
                }
                app.answer("main", history);
            });
        }
    }

    /// The router hands the guest to `spa`, which also takes the next turn.
    fn hand_over(&mut self) {
        let mut history = Vec::new();
        self.turn(&mut history, |app, history| {
            app.begin("main");
            let call = app.tool_call("transfer_to_spa", json!({}));
            app.call_model("main", history, json!([call]));
            history.push(result_of(&call, "Transferred."));
            app.work("spa", history);
        });
        self.turn(&mut history, |app, history| _ = app.work("spa", history));
    }

    fn turn(&mut self, history: &mut Vec<Value>, body: impl FnOnce(&mut Self, &mut Vec<Value>)) {
        let session = if self.world.hides_sessions {
            String::new()
        } else {
            format!("session-{}", self.conversation)
        };
        let root = self.recorder.spans.len();
        self.recorder
            .turn(&session)
            .span(Kind::Chain, "POST /chat", |_| {});
        history.push(said("user", &self.fresh("Please help")));
        body(self, history);
        let (root, calls) = self.recorder.spans[root..].split_first_mut().unwrap();
        for call in calls {
            call.parent = root.id;
            call.session = None;
        }
        root.end = self.recorder.clock;
    }

    fn delegate(&mut self, specialists: &[&str], history: &mut Vec<Value>) {
        let mut calls = Vec::new();
        for name in specialists {
            let (tool, mut arguments) = self.route_to(name);
            arguments["request"] = self.fresh("Look into this").into();
            calls.push(self.tool_call(&tool, arguments));
        }
        self.call_model("main", history, json!(calls));
        let start = self.recorder.clock;
        for (name, call) in specialists.iter().zip(&calls) {
            self.recorder.clock = start;
            let brief = call["arguments"]["request"].as_str().unwrap();
            let answer = self.work(name, &mut vec![said("user", brief)]);
            history.push(result_of(call, &answer));
        }
    }

    fn route_to(&self, name: &str) -> (String, Value) {
        let customer = self.customer;
        match self.world.routing {
            Routing::OwnTool => (format!("ask_{name}"), json!({})),
            Routing::AgentArgument => ("delegate".into(), json!({"agent": name})),
            Routing::Word => (
                "dispatch".into(),
                json!({"account": customer, "area": name, "urgency": "normal"}),
            ),
            Routing::Code => (
                "dispatch".into(),
                json!({"agent": customer, "customer": customer}),
            ),
        }
    }

    /// A specialist uses its tool, and gives the answer that is returned.
    fn work(&mut self, agent: &str, history: &mut Vec<Value>) -> String {
        self.begin(agent);
        let call = self.tool_call(&self.tools_of(agent)[0], json!({"order": "A-1"}));
        self.call_model(agent, history, json!([call]));
        history.push(result_of(&call, &self.fresh("Found")));
        self.answer(agent, history)
    }

    fn answer(&mut self, agent: &str, history: &mut Vec<Value>) -> String {
        let text = self.fresh("Here you are");
        self.call_model(agent, history, json!([{"type": "text", "content": text}]));
        text
    }

    fn begin(&mut self, agent: &str) {
        self.truth.entry(agent.into()).or_default().runs += 1;
    }

    fn fresh(&mut self, text: &str) -> String {
        self.next_id += 1;
        format!("{text}, {} ({}).", self.customer, self.next_id)
    }

    fn tool_call(&mut self, name: &str, arguments: Value) -> Value {
        self.next_id += 1;
        json!({"type": "tool_call", "id": format!("call_{}", self.next_id), "name": name, "arguments": arguments})
    }

    fn tools_of(&self, agent: &str) -> Vec<String> {
        if agent == "main" {
            let mut tools = Vec::from(SPECIALISTS.map(|name| self.route_to(name).0));
            tools.dedup();
            tools.push("transfer_to_spa".into());
            tools
        } else if self.world.specialists_share_tools {
            vec!["search".into()]
        } else {
            vec![format!("{agent}_tool")]
        }
    }

    fn prompt_of(&self, agent: &str) -> String {
        let customer = self.customer;
        let job = if self.is_late {
            format!("Act as the {agent} desk. Settle each {agent} matter at once.")
        } else {
            format!("You look after {agent}. Read the {agent} records first.")
        };
        let day = ["Monday", "Tuesday", "Friday"][self.conversation % 3];
        let mut prompt = format!("Today is {day}.\n{PREAMBLE}\n{job}\nThe guest is {customer}.");
        if self.world.has_profiles && agent == "main" {
            for topic in ["pillows", "breakfast", "parking", "newspapers"] {
                prompt += &format!("\nWe know what {customer} thinks of our {topic}.");
            }
        }
        prompt
    }

    fn call_model(&mut self, agent: &str, history: &mut Vec<Value>, parts: Value) {
        let prompt = json!([{"type": "text", "content": self.prompt_of(agent)}]);
        let as_definition = |name| json!({"type": "function", "name": name});
        let tools = Value::from_iter(self.tools_of(agent).into_iter().map(as_definition));
        let reply = json!({"role": "assistant", "parts": parts});
        let input = self.random.u64(200..400);
        let span = self.recorder.model(input, 20);
        span.input = json!(history);
        span.output = json!([reply]);
        span.set("gen_ai.system_instructions", prompt.to_string());
        if !self.world.hides_offered_tools {
            span.set("gen_ai.tool.definitions", tools.to_string());
        }
        history.push(reply);
        let truth = self.truth.entry(agent.into()).or_default();
        truth.model_calls += 1;
        truth.input_tokens += input;
    }

    pub fn spans(&self) -> &[Span] {
        &self.recorder.spans
    }
}

#[track_caller]
pub fn assert_names_no_customer(text: &str) {
    for customer in CUSTOMERS {
        assert!(!text.contains(customer), "{customer} is in:\n{text}");
    }
}
