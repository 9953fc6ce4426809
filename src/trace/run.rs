//! One invocation of one agent.

use super::time::{MILLISECOND, SECOND, UNKNOWN};

/// An index into `Traffic::agents`, which is sorted by name.
pub type Agent = u32;

/// How a run came about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Via {
    /// It received the user's message.
    #[default]
    Start,
    /// Its caller waited for its answer.
    Tool,
    Handoff,
    /// Code started it after another agent.
    Sequence,
    /// A calls file does not say.
    Logged,
}

/// The size of a run's context in tokens, from its own model calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub first: u32,
    pub peak: u32,
    pub last_output: u32,
    /// A tool ran before the first model call, so that call may hold what it found.
    pub read_before_first: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    pub conversation: u64,
    pub trace: u64,
    pub span: u64,
    /// Nanoseconds. Without `clocked` they give the order only.
    pub start: i64,
    pub(super) end: i64,
    pub clocked: bool,
    /// The user turn, from 0.
    pub turn: u32,
    pub agent: Agent,
    pub caller: Option<Agent>,
    pub hands_to: Option<Agent>,
    pub via: Via,
    /// An index into `Traffic::models()`: that of its first model call.
    pub model: Option<u32>,
    /// Zero when none were recorded.
    pub model_calls: u32,
    pub tool_calls: u32,
    pub tool_errors: u32,
    pub failed: bool,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cached_tokens: u64,
    pub context: Option<Context>,
    pub(super) depth: u16,
    pub(super) opens_turn: bool,
    pub(super) is_graph_node: bool,
}

impl Run {
    pub fn start_time(&self) -> Option<i64> {
        (self.clocked && self.start != UNKNOWN).then_some(self.start)
    }

    /// In nanoseconds.
    pub fn duration(&self) -> Option<i64> {
        self.start_time()
            .filter(|_| self.end != UNKNOWN)
            .map(|start| self.end - start)
    }

    /// A run with no recorded end is taken to be over at once.
    pub fn over_at(&self) -> i64 {
        self.end.max(self.start)
    }

    /// Whether `later` starts once this run is over. Times rounded to seconds or milliseconds get that much leeway.
    #[inline]
    pub fn precedes(&self, later: &Run) -> bool {
        let rounded_to = |unit: i64| self.start % unit == 0 && later.start % unit == 0;
        let leeway = || match self.via {
            Via::Logged if rounded_to(SECOND) => SECOND,
            Via::Logged if rounded_to(MILLISECOND) => 2 * MILLISECOND,
            // Durations are whole milliseconds.
            Via::Logged => MILLISECOND,
            _ => 0,
        };
        later.start > self.start
            && (later.start >= self.end || later.start.saturating_add(leeway()) > self.end)
    }
}
