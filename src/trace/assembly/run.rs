//! The fixed-size summary of one agent's run, which the first pass keeps for every run.

use super::record::CallRecord;
use crate::recording::Via;
use crate::trace::source::time::{MILLISECOND, SECOND, UNKNOWN};

/// An index into `Traffic::agents`, which is sorted by name.
pub type Agent = u32;

/// The size of a run's context in tokens, from its own model calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub first: u32,
    pub peak: u32,
    pub last_output: u32,
    /// A tool ran before the first model call, so that call may hold what it found.
    pub read_before_first: bool,
}

/// One run of one agent, in numbers. Its conversation, trace and span are hashes of their ids.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunRecord {
    pub conversation: u64,
    pub trace: u64,
    pub span: u64,
    /// Nanoseconds. Without `clocked` they give the order only.
    pub start: i64,
    pub(in crate::trace) end: i64,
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
    /// For a run in another process, the trace that called it. Zero for any other.
    pub(in crate::trace) called_from: u64,
    pub(in crate::trace) depth: u16,
    pub(in crate::trace) opens_turn: bool,
    pub(in crate::trace) is_graph_node: bool,
}

impl RunRecord {
    /// `agents` gives the agent of each name in a calls file.
    #[inline]
    pub(super) fn of_call(call: &CallRecord, agents: &[Agent]) -> Self {
        let has_caller = call.caller != 0 && call.caller != call.agent;
        RunRecord {
            conversation: call.trace,
            trace: call.trace,
            start: call.start,
            end: call.end,
            clocked: true,
            agent: agents[call.agent as usize],
            caller: has_caller.then(|| agents[call.caller as usize]),
            via: Via::Logged,
            input_tokens: call.input.wide(),
            output_tokens: call.output.wide(),
            ..RunRecord::default()
        }
    }

    #[cfg(test)]
    pub fn between(start: i64, end: i64) -> Self {
        RunRecord {
            start,
            end,
            ..RunRecord::default()
        }
    }

    /// The trace of the request that it is part of.
    pub(super) fn home_trace(&self) -> u64 {
        match self.called_from {
            0 => self.trace,
            caller => caller,
        }
    }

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
    pub fn precedes(&self, later: &RunRecord) -> bool {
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
