//! Builds agent runs as plain spans, which `containers` writes in any format.

use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Chain,
    Agent,
    Model,
    Tool,
}

#[derive(Clone, Default)]
pub struct Span {
    pub trace: u64,
    pub id: u64,
    /// The parent's id, which is zero for a root.
    pub parent: u64,
    pub kind: Kind,
    pub name: String,
    /// Milliseconds after the first of September 2026.
    pub start: u64,
    pub end: u64,
    pub session: Option<String>,
    pub tokens: Option<[u64; 2]>,
    pub input: Value,
    pub output: Value,
    pub error: Option<String>,
    /// Further attributes, for the formats that have them.
    pub extra: Map<String, Value>,
}

/// Each span starts after the one before, unless `clock` is set back.
#[derive(Default)]
pub struct Recorder {
    pub spans: Vec<Span>,
    pub clock: u64,
    trace: u64,
    session: Option<String>,
    open: Vec<u64>,
}

impl Span {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.extra.insert(key.into(), value.into());
        self
    }
}

impl Recorder {
    /// Starts a new trace. An empty session is none.
    pub fn turn(&mut self, session: &str) -> &mut Self {
        self.trace += 1;
        self.clock += 1_000;
        self.session = (!session.is_empty()).then(|| session.into());
        self
    }

    pub fn span(&mut self, kind: Kind, name: &str, inside: impl FnOnce(&mut Self)) -> &mut Span {
        let index = self.spans.len();
        let parent = self.open.last().copied().unwrap_or(0);
        self.clock += 10;
        self.spans.push(Span {
            trace: self.trace,
            id: index as u64 + 1,
            parent,
            kind,
            name: name.into(),
            start: self.clock,
            session: self.session.clone().filter(|_| parent == 0),
            ..Span::default()
        });
        self.open.push(index as u64 + 1);
        inside(self);
        self.open.pop();
        self.clock += 100;
        self.spans[index].end = self.clock;
        &mut self.spans[index]
    }

    pub fn agent(&mut self, name: &str, inside: impl FnOnce(&mut Self)) -> &mut Span {
        self.span(Kind::Agent, name, inside)
    }

    pub fn model(&mut self, input: u64, output: u64) -> &mut Span {
        let span = self.span(Kind::Model, "chat", |_| {});
        span.tokens = Some([input, output]);
        span
    }

    pub fn tool(&mut self, name: &str, input: Value, output: Value) -> &mut Span {
        let span = self.span(Kind::Tool, name, |_| {});
        span.input = input;
        span.output = output;
        span
    }

    /// Calls an agent as a tool.
    pub fn delegate(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        self.span(Kind::Tool, &format!("ask_{name}"), |call| {
            _ = call.agent(name, inside)
        });
    }

    /// A specialist that uses one tool, which adds `reads` tokens to its context.
    pub fn specialist(&mut self, name: &str, input: Value, output: Value, reads: u64) {
        self.delegate(name, |run| {
            run.model(200, 20);
            run.tool(&format!("{name}_tool"), input, output);
            run.model(200 + reads, 30);
        });
    }

    pub fn light(&mut self, name: &str) {
        self.specialist(name, json!({}), json!({}), 50);
    }

    /// One turn of a router named `desk`.
    pub fn routed(&mut self, session: &str, inside: impl FnOnce(&mut Self)) -> &mut Span {
        self.turn(session).agent("desk", |desk| {
            desk.model(500, 40);
            inside(desk);
            desk.model(600, 60);
        })
    }
}

/// A desk whose `finder` and `booker` call for a merge, `faq` for a fold, and `reader` and `scout` for as-tool.
pub fn desk(seed: u64, conversations: usize, padding: usize) -> Vec<Span> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut recorder = Recorder::default();
    for conversation in 0..conversations {
        for _ in 0..random.usize(1..3) {
            recorder.routed(&format!("session-{conversation}"), |desk| {
                match random.u8(..6) {
                    0 | 1 => {
                        let room = format!("ROOM-{}", random.u32(1000..9999));
                        desk.specialist(
                            "finder",
                            json!({"town": "Bath"}),
                            json!({"room_id": room}),
                            80,
                        );
                        desk.specialist("booker", json!({"room": room}), json!({"ok": true}), 40);
                    }
                    2 | 3 => desk.light("faq"),
                    4 => desk.specialist(
                        "reader",
                        json!({"shelf": "a"}),
                        json!({"text": "long"}),
                        24_000,
                    ),
                    _ => {
                        let start = desk.clock;
                        for copy in 0..3 {
                            desk.clock = start + copy;
                            desk.light("scout");
                        }
                    }
                }
            });
        }
    }
    let text = "a \"quoted\" word, naïve\n".repeat(padding / 24 + 1);
    for span in recorder
        .spans
        .iter_mut()
        .filter(|span| span.kind == Kind::Model)
    {
        span.input = json!([{"role": "user", "content": text}]);
        span.output = json!([{"role": "assistant", "content": "Done."}]);
    }
    recorder.spans
}
