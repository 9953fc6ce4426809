//! Writes a conversation's recording while its agents work.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::model::{Message, Reply, ToolResult};
use super::tool::Agent;
use crate::recording::{
    self, Exchange, Id, Recording, Run, Speaker, Step, ToolCall, ToolDefinition, ToolKind, Turn,
};

const NO_RESULT: &str = "The tool returned nothing.";
const NO_REASON: &str = "The tool failed, and gave no reason.";

/// The recording of one turn, which runs on several threads add to.
pub struct Recorder<'r> {
    /// The conversation's recording, whose pools hold this turn's messages and tools too.
    recording: Mutex<&'r mut Recording>,
    runs: Mutex<Vec<Run>>,
}

/// All that one agent's model is sent. Each part goes to the recording once, as it is added.
#[derive(Clone)]
pub struct History {
    pub system: String,
    pub tools: Vec<ToolDefinition>,
    messages: Vec<Message>,
    recorded: Exchange,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'r> Recorder<'r> {
    pub fn new(recording: &'r mut Recording) -> Self {
        Recorder {
            recording: Mutex::new(recording),
            runs: Mutex::default(),
        }
    }

    /// Keeps a place for a run that starts now, and returns its index.
    pub fn start_run(&self) -> usize {
        let mut runs = lock(&self.runs);
        runs.push(Run::default());
        runs.len() - 1
    }

    pub fn end_run(&self, index: usize, run: Run) {
        lock(&self.runs)[index] = run;
    }

    /// Notes that the run `from` gave the conversation to the run `to`. Both have ended.
    pub fn link_handoff(&self, from: usize, to: usize) {
        let mut runs = lock(&self.runs);
        runs[from].hands_to = runs[to].agent.clone();
        for step in &mut runs[from].steps {
            if let Step::Tool(step) = step
                && step.kind == ToolKind::Handoff
                && !step.failed
            {
                step.started.push(to);
            }
        }
    }

    pub fn end_turn(self, user: &str, reply: Option<&str>) {
        lock(&self.recording).turns.push(Turn {
            user: Some(user.into()),
            reply: reply.map(Into::into),
            runs: std::mem::take(&mut lock(&self.runs)),
        });
    }

    pub fn add_reply(&self, reply: &Reply) -> Id<recording::Message> {
        let mut message = recording::Message::new(Speaker::Assistant, reply.text.as_str());
        for call in &reply.calls {
            message.calls.push(ToolCall {
                id: call.id.clone(),
                name: call.name.clone(),
                arguments: call.readable_arguments().clone().into(),
            });
        }
        self.add_message(message)
    }

    fn add_message(&self, message: recording::Message) -> Id<recording::Message> {
        lock(&self.recording).messages.add(message)
    }

    fn add_tools(&self, tools: &[ToolDefinition]) -> Vec<Id<ToolDefinition>> {
        let pool = &mut lock(&self.recording).tools;
        tools.iter().map(|tool| pool.add_copy(tool)).collect()
    }
}

impl History {
    pub fn new(system: &str, tools: &[ToolDefinition], recorder: &Recorder) -> Self {
        let prompt = recording::Message::new(Speaker::System, system);
        History {
            system: system.into(),
            tools: tools.into(),
            messages: Vec::new(),
            recorded: Exchange {
                system: Some(recorder.add_message(prompt)),
                tools: recorder.add_tools(tools),
                ..Exchange::default()
            },
        }
    }

    /// The history of an agent that has been told nothing yet.
    pub fn of(agent: &Agent, recorder: &Recorder) -> Self {
        History::new(&agent.system, &agent.offered, recorder)
    }

    /// Gives the same messages another agent's prompt and tools.
    pub fn pass_to(&mut self, agent: &Agent, recorder: &Recorder) {
        let earlier = std::mem::replace(self, History::of(agent, recorder));
        self.messages = earlier.messages;
        self.recorded.history = earlier.recorded.history;
    }

    pub fn push(&mut self, message: Message, recorder: &Recorder) {
        match message {
            Message::User(text) => self.push_user(text, recorder),
            Message::Results(results) => self.push_results(results, recorder),
            Message::Assistant(reply) => {
                let id = recorder.add_reply(&reply);
                self.push_reply(reply, id);
            }
        }
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The history as the recording names it, with no reply yet.
    pub fn recorded(&self) -> &Exchange {
        &self.recorded
    }

    pub fn push_user(&mut self, text: String, recorder: &Recorder) {
        let message = recording::Message::new(Speaker::User, text.as_str());
        self.recorded.history.push(recorder.add_message(message));
        self.messages.push(Message::User(text));
    }

    /// Adds a reply, which the recording already holds as `id`.
    pub fn push_reply(&mut self, reply: Reply, id: Id<recording::Message>) {
        self.recorded.history.push(id);
        self.messages.push(Message::Assistant(reply));
    }

    pub fn push_results(&mut self, mut results: Vec<ToolResult>, recorder: &Recorder) {
        for result in &mut results {
            // Model APIs refuse an empty text.
            if result.text.trim().is_empty() {
                let said = if result.is_error {
                    NO_REASON
                } else {
                    NO_RESULT
                };
                result.text = said.into();
            }
            let mut message = recording::Message::new(Speaker::Tool, result.text.as_str());
            message.answers = result.id.clone();
            self.recorded.history.push(recorder.add_message(message));
        }
        self.messages.push(Message::Results(results));
    }
}
