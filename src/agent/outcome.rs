//! What a run leaves for whoever started it.

use std::time::Duration;

use serde_json::Value;

use super::stop::Stop;
use super::tool::Taker;

/// How one run went.
pub struct Outcome<'a> {
    /// The run's index in its turn.
    pub run: usize,
    pub stop: Stop,
    pub handoff: Option<Handoff<'a>>,
    pub tally: Tally,
}

/// An agent's wish to give the conversation away.
pub struct Handoff<'a> {
    pub(super) to: Taker<'a>,
    /// The arguments of the call that asked for it.
    pub arguments: Value,
    /// What the agent told the user as it handed over.
    pub said: String,
}

/// What adds up over a piece of work and all the runs inside it.
#[derive(Default)]
pub struct Tally {
    /// The time that went on retries.
    pub waited: Duration,
    pub context_was_cut: bool,
    /// Each write that was made, as its tool's name and its arguments.
    pub writes: Vec<String>,
}

impl Handoff<'_> {
    /// What the agent tells the one that takes over.
    pub fn note(&self) -> &str {
        let request = self.arguments["request"].as_str();
        let summary = self.arguments["summary"].as_str();
        request.or(summary).unwrap_or_default()
    }
}

impl Tally {
    pub fn add(&mut self, later: Tally) {
        self.waited += later.waited;
        self.context_was_cut |= later.context_was_cut;
        self.writes.extend(later.writes);
    }

    /// A sentence on what was changed, so that no other agent does it again.
    pub fn sentence_on_writes(&self) -> String {
        if self.writes.is_empty() {
            return String::new();
        }
        format!(" It made these changes: {}.", self.writes.join("; "))
    }
}
