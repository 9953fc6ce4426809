//! A started variant: a script goes in, and an attempt comes out.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use crate::eval::{Task, Unseen, timeline};
use crate::recording::Recording;

/// A variant that is ready to hold conversations, whatever runs it.
pub trait App: Sync {
    fn converse(&self, script: &Script) -> Attempt;
}

/// What one conversation is to be: its task, who writes its turns, and its time.
pub struct Script<'a> {
    pub task: &'a Task,
    pub rep: u64,
    /// An id that no other conversation has.
    pub id: String,
    pub limit: Duration,
    /// In a chat, who writes the turns in place of the task.
    pub person: Option<&'a dyn Person>,
}

/// Someone who chats with an app.
pub trait Person: Sync {
    /// The next message, or `None` to end the conversation.
    fn says(&self, so_far: &Recording) -> Option<String>;
    fn approves(&self, tool: &str, arguments: &serde_json::Value) -> bool;
    fn note(&self, note: &str);
}

impl Script<'_> {
    pub fn next_turn(&self, so_far: &Recording) -> Option<String> {
        if let Some(person) = self.person {
            return person.says(so_far);
        }
        let answered = timeline::replies(so_far).len();
        self.task.turns.get(answered).cloned()
    }
}

/// What the run as a whole needs of an app's reports, beyond a task's own checks.
#[derive(Clone, Copy)]
pub struct Needs {
    /// A limit on tokens is set, so they must be counted.
    pub tokens: bool,
}

/// One conversation as it went, before it is graded.
#[derive(Default)]
pub struct Attempt {
    /// What happened, up to the failure if there was one.
    pub recording: Recording,
    pub unseen: Unseen,
    pub latency: Duration,
    pub log: String,
    /// Lines of OTLP/JSON, from the bundled loop.
    pub spans: String,
    pub warning: Option<String>,
    pub failure: Option<Failure>,
    /// Why no further conversation can work. This one may have.
    pub halts: Option<String>,
}

impl Attempt {
    pub fn failed(failure: Failure) -> Self {
        Attempt {
            failure: Some(failure),
            ..Attempt::default()
        }
    }

    /// Ends it with a failure that every further conversation would meet too.
    pub fn halted_by(self, failure: Failure) -> Self {
        Attempt {
            halts: Some(failure.message.clone()),
            failure: Some(failure),
            ..self
        }
    }
}

/// Why an attempt has no grade.
pub struct Failure {
    pub class: Class,
    pub message: String,
}

/// The kind of a failure, which is `class` in `errors.jsonl`.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Approval,
    Crash,
    Grader,
    /// It is no fault of the app, and is not saved.
    Interrupted,
    Model,
    Protocol,
    Setup,
    Spans,
    Stale,
    Timeout,
    /// A check depends on a call that was not reported, or on arguments that cannot be read.
    Unseen,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Class::Approval => "approval",
            Class::Crash => "crash",
            Class::Grader => "grader",
            Class::Interrupted => "interrupted",
            Class::Model => "model",
            Class::Protocol => "protocol",
            Class::Setup => "setup",
            Class::Spans => "spans",
            Class::Stale => "stale",
            Class::Timeout => "timeout",
            Class::Unseen => "unseen",
        }
    }
}

impl Failure {
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Failure {
            class,
            message: message.into(),
        }
    }

    pub fn of_error(class: Class, error: &anyhow::Error) -> Self {
        Failure::new(class, format!("{error:#}"))
    }

    pub fn interrupted() -> Self {
        Failure::new(Class::Interrupted, "")
    }
}

/// A random id in hexadecimal, as OpenTelemetry writes trace and span ids.
pub fn random_id(digits: usize) -> String {
    // `fastrand` seeds itself from the clock, which two threads can share.
    let random = || RandomState::new().hash_one(std::process::id());
    format!("{:016x}{:016x}", random(), random())[..digits].into()
}
