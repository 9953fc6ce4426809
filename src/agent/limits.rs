//! What an agent and a conversation may use.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::stop::Stop;
use crate::process;

/// The limits that an agent works under.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The most model calls that one agent makes for one message.
    pub turns: u32,
    /// The most tokens of a conversation, with its specialists. Only the main agent's limit counts.
    pub tokens: u64,
    /// The most tokens of one reply, thinking included.
    pub reply_tokens: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            turns: 20,
            tokens: 500_000,
            // It leaves room to think, and is the most that GPT-4o accepts.
            reply_tokens: 16_384,
        }
    }
}

/// What a conversation has left, which all its agents share.
pub struct Budget {
    tokens_left: AtomicU64,
    deadline: Instant,
    /// The nanoseconds that went on waiting for a busy server, by which the deadline moves.
    waited: AtomicU64,
}

impl Budget {
    pub fn new(tokens: u64, time: Duration) -> Self {
        Budget {
            tokens_left: tokens.into(),
            deadline: Instant::now() + time,
            waited: AtomicU64::new(0),
        }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline + Duration::from_nanos(self.waited.load(Relaxed))
    }

    /// Gives back time that a server kept the conversation waiting, which is not the system's doing.
    pub fn give_back(&self, waited: Duration) {
        self.waited.fetch_add(waited.as_nanos() as u64, Relaxed);
    }

    pub fn spend(&self, tokens: u64) {
        self.tokens_left
            .update(Relaxed, Relaxed, |left| left.saturating_sub(tokens));
    }

    /// Why no tool may write any more, if that is so.
    pub fn stop_of_writes(&self) -> Option<Stop> {
        if process::is_interrupted() {
            Some(Stop::Interrupted)
        } else if Instant::now() >= self.deadline() {
            Some(Stop::TimeLimit)
        } else {
            None
        }
    }

    /// Why no model may be called any more, if that is so.
    pub fn stop_of_models(&self) -> Option<Stop> {
        match self.stop_of_writes() {
            None if self.tokens_left.load(Relaxed) == 0 => Some(Stop::TokenLimit),
            stop => stop,
        }
    }
}
