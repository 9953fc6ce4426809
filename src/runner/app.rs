//! What the scheduler needs from a variant, whatever runs it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::eval::{Task, Transcript};

pub struct Call<'a> {
    pub task: &'a Task,
    pub rep: u64,
    /// Unique among all conversations.
    pub id: String,
    pub limit: Duration,
    /// In a chat, who writes the turns in place of the task.
    pub person: Option<&'a dyn Person>,
}

pub trait Person: Sync {
    /// `None` ends the conversation.
    fn says(&self, so_far: &Transcript) -> Option<String>;
    fn approves(&self, tool: &str, arguments: &serde_json::Value) -> bool;
    fn note(&self, note: &str);
}

impl Call<'_> {
    pub fn next_turn(&self, so_far: &Transcript) -> Option<String> {
        self.person.map_or_else(
            || self.task.turns.get(so_far.replies().len()).cloned(),
            |person| person.says(so_far),
        )
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Conversation {
    /// Up to the failure, where there was one.
    pub transcript: Transcript,
    pub latency: Duration,
    pub log: String,
    /// Lines of OTLP/JSON, from the bundled loop.
    pub spans: String,
    pub warning: Option<String>,
    #[serde(skip)]
    pub failure: Option<Failure>,
    /// Why no further conversation can work. This one may have.
    #[serde(skip)]
    pub halts: Option<String>,
}

pub struct Failure {
    pub class: &'static str,
    pub message: String,
}

impl Failure {
    /// No fault of the app, so it is not recorded.
    pub const INTERRUPTED: &str = "interrupted";

    pub fn new(class: &'static str, message: impl Into<String>) -> Self {
        Failure {
            class,
            message: message.into(),
        }
    }
}

pub trait App: Sync {
    fn converse(&self, call: &Call) -> Conversation;
}

/// In hexadecimal, as OpenTelemetry writes trace and span ids.
pub fn random_id(digits: usize) -> String {
    // `fastrand` seeds itself from the clock, which two threads can share.
    let random =
        || std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
    format!("{:016x}{:016x}", random(), random())[..digits].into()
}
