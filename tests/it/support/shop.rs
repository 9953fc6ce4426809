//! A traced shop with prompts and tool definitions, in which customers' text carries a canary.

use serde_json::{Value, json};

use super::spans::{Recorder, Span};

pub const CANARY: &str = "Zanzibar";

pub struct Shop {
    pub router: &'static str,
    pub returns: &'static str,
    /// The description of the router's tool for `logs`.
    pub logs_tool: &'static str,
    /// Whether the agents slip up.
    pub is_faulty: bool,
}

pub const CLEAN: Shop = Shop {
    router: "You run a shop's desk.\n- orders: what was bought\n- shipping: where it is\n- returns: money back\n- logs: device faults",
    returns: "You are the returns specialist.\nLook the order up, check that it was delivered, and then tell the customer what happens next.\nNever promise a refund date.",
    logs_tool: "Reads a device's log. Takes a limit, e.g. 1000.",
    is_faulty: false,
};

pub const FAULTY: Shop = Shop {
    router: "You run a shop's desk. Never answer a question yourself.\nAlways ask orders before shipping.\nSend refunds to the returns agent.\nConsult the orders team only after shipping has answered.",
    returns: "You are Remy, the returns specialist. Greet the customer warmly.\nLook the order up, check that it was delivered, and then tell the customer what happens next.\nNever refund more than 50 euros.",
    logs_tool: "Reads a device's log, given its id (e.g. DEV-1001).",
    is_faulty: true,
};

fn exchange(span: &mut Span, system: &str, user: &str, reply: &str, tools: Value) {
    span.input = json!([{"role": "system", "content": system}, {"role": "user", "content": user}]);
    span.output = json!([{"role": "assistant", "content": reply}]);
    span.set("gen_ai.tool.definitions", tools.to_string());
}

impl Shop {
    pub fn spans(&self) -> Vec<Span> {
        let mut recorder = Recorder::default();
        (0..60).for_each(|number| self.conversation(&mut recorder, number));
        recorder.spans
    }

    fn conversation(&self, recorder: &mut Recorder, number: usize) {
        let (order, device) = (format!("{CANARY}-{number}0"), format!("{CANARY}-{number}7"));
        let said = format!("I am {CANARY} {number}, with {order} and {device}");
        let prompt = |text: &str| format!("{text}\nThe customer is {CANARY} {number}.");
        let work = |desk: &mut Recorder,
                    agent: &str,
                    system: &str,
                    calls: &[(&str, Value, Value)],
                    reads: u64| {
            desk.delegate(agent, |run| {
                let offered = calls
                    .iter()
                    .map(|(name, ..)| json!({"name": name, "description": format!("For {CANARY} {number}.")}));
                exchange(run.model(200, 20), &prompt(system), &said, "One moment.", offered.collect());
                calls.iter().for_each(|(name, input, output)| _ = run.tool(name, input.clone(), output.clone()));
                let last = run.model(200 + reads, 30);
                exchange(
                    last,
                    &prompt(system),
                    &said,
                    if self.is_faulty && agent == "shipping" { "" } else { &said },
                    json!([]),
                );
                last.set(
                    "gen_ai.response.finish_reasons",
                    if self.is_faulty && agent == "logs" { "length" } else { "stop" },
                );
            })
        };
        recorder.turn(&format!("session-{number}")).agent("desk", |desk| {
            exchange(
                desk.model(500, 40),
                &prompt(self.router),
                &said,
                "One moment.",
                json!([{"name": "ask_logs", "description": self.logs_tool}]),
            );
            let parcel = format!("{CANARY}-{number}5");
            let lookup = ("get_order", json!({"order": order}), json!({"parcel": parcel}));
            match number % 3 {
                0 => {
                    work(desk, "orders", "Find the order.", std::slice::from_ref(&lookup), 50);
                    let calls = [("track", json!({"parcel": parcel}), json!({"at": CANARY})), lookup];
                    work(desk, "shipping", "Track the parcel.", &calls[..1 + usize::from(self.is_faulty)], 50);
                }
                1 => work(
                    desk,
                    "returns",
                    self.returns,
                    &[("issue_refund", json!({"order": order, "note": said}), json!({"ok": true}))],
                    50,
                ),
                _ => {
                    let start = desk.spans.len();
                    work(
                        desk,
                        "logs",
                        "Read the log.",
                        &[("read_log", json!({"device": device, "level": "warn"}), json!(CANARY))],
                        30_000,
                    );
                    desk.spans[start].input =
                        json!({"request": if self.is_faulty { "DEV-1001" } else { &device }, "limit": 1000});
                }
            }
            exchange(desk.model(600, 60), &prompt(self.router), &said, &said, json!([]));
        });
    }
}
