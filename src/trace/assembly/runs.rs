//! Sums a trace's spans into one record for each agent's run. Agents are still numbered as spans named them.

use super::attribution::{AgentSpan, Attribution, Certainty};
use super::record::{NO_NAME, SpanRecord};
use super::run::{Context, RunRecord};
use super::tree::Tree;
use crate::recording::Via;
use crate::trace::container::span::flag;
use crate::trace::intake::Gaps;
use crate::trace::source::time::UNKNOWN;
use crate::trace::vocabulary::Role;

/// One model call is described by at most this many nested spans.
const MOST_WRAPPERS: usize = 4;
/// An enclosing tool call is looked for among this many that began last, which keeps the search linear.
const MOST_OPEN_CALLS: usize = 64;

struct Summer<'a> {
    tree: &'a Tree,
    attribution: &'a Attribution,
    runs: Vec<RunRecord>,
    /// For an agent's span, its index in `runs`.
    run_of: Vec<usize>,
}

/// A tool call with no agent under it, and the index of the run that made it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PlainCall {
    start: i64,
    end: i64,
    run: usize,
}

pub fn of(tree: &Tree, attribution: &Attribution) -> Vec<RunRecord> {
    let mut summer = Summer {
        tree,
        attribution,
        runs: Vec::new(),
        run_of: vec![usize::MAX; tree.spans.len()],
    };
    let last_activity = tree.last_activity();
    for &index in &tree.top_down {
        if let Some(agent) = attribution.agents[index] {
            summer.start_run(index, agent, last_activity[index]);
        }
    }
    let in_time = tree.in_time();
    for &index in &in_time {
        summer.add_step(index);
    }
    // A figure on an agent's span may be a sum, a last call or a running total, so model calls come first.
    for &index in &in_time {
        summer.add_roll_up(index);
    }
    summer.find_enclosing_calls();
    summer.runs
}

impl Summer<'_> {
    fn start_run(&mut self, index: usize, agent: AgentSpan, last_activity: i64) {
        let span = &self.tree.spans[index];
        let position = self.attribution.positions[index];
        let mut run = RunRecord {
            trace: span.trace,
            span: span.id,
            start: span.start,
            end: UNKNOWN,
            clocked: !span.is(flag::NO_CLOCK),
            agent: agent.name,
            failed: span.is(flag::FAILED),
            opens_turn: span.is(flag::OPENS_TURN),
            is_graph_node: span.role == Role::Node && agent.certainty == Certainty::Possible,
            ..RunRecord::default()
        };
        if let Some(owner) = position.owner {
            let caller = &mut self.runs[self.run_of[owner]];
            run.caller = Some(caller.agent);
            run.depth = caller.depth.saturating_add(1);
            run.via = Via::Tool;
            if let Some(call) = position.called_by
                && self.tree.spans[call].role == Role::Handoff
            {
                run.via = Via::Handoff;
                caller.hands_to = Some(run.agent);
            }
            // Another machine's clock may be behind, but no run starts before its caller.
            if run.start != UNKNOWN {
                run.start = run.start.max(caller.start);
            }
        }
        // A log has no line for the end of a turn or of a background run.
        let is_open_in_log = span.is(flag::FROM_LOG) && last_activity > span.start;
        let end = if is_open_in_log {
            last_activity
        } else {
            span.end
        };
        if span.start != UNKNOWN && end >= span.start {
            run.end = run.start.saturating_add(end - span.start);
        }
        self.run_of[index] = self.runs.len();
        self.runs.push(run);
    }

    /// Spans come in the order of their start.
    fn add_step(&mut self, index: usize) {
        let span = &self.tree.spans[index];
        let position = self.attribution.positions[index];
        let counting = self.attribution.counting[index];
        let Some(owner) = position.owner else { return };
        let run = &mut self.runs[self.run_of[owner]];
        match span.role {
            Role::Model => {
                run.model_calls += u32::from(counting.is_model_call);
                if run.model.is_none() && span.model != NO_NAME {
                    run.model = Some(span.model);
                }
                if counting.counts_usage {
                    add_tokens(run, span);
                    add_to_context(run, span);
                }
            }
            // One tool call may be wrapped by two instrumentations.
            Role::Tool | Role::Delegation if position.called_by.is_none() => {
                run.tool_calls += 1;
                run.tool_errors += u32::from(span.is(flag::FAILED));
            }
            _ => {}
        }
        let names_target = matches!(span.role, Role::Model | Role::Handoff) && span.name != NO_NAME;
        if names_target && !self.attribution.holds_agent[index] {
            run.hands_to = Some(span.name);
        }
    }

    fn add_roll_up(&mut self, index: usize) {
        let span = &self.tree.spans[index];
        if span.role != Role::Model
            && self.attribution.counting[index].counts_usage
            && let Some(agent) = self.attribution.agent_of(index)
        {
            let run = &mut self.runs[self.run_of[agent]];
            if run.context.is_none() {
                add_tokens(run, span);
            }
        }
    }

    /// Some instrumentations record an agent that was called as a tool beside its caller, not under it.
    fn find_enclosing_calls(&mut self) {
        if self.runs.iter().filter(|run| run.caller.is_none()).count() < 2 {
            return;
        }
        let calls = self.plain_calls();
        for index in 0..self.runs.len() {
            let run = self.runs[index];
            if run.caller.is_some() || run.is_graph_node {
                continue;
            }
            let begun = &calls[..calls.partition_point(|call| call.start <= run.start)];
            let encloses = |call: &&PlainCall| {
                let maker = &self.runs[call.run];
                let is_around = call.end >= run.over_at() && call.end > run.start;
                is_around && maker.agent != run.agent && maker.start < run.start
            };
            if let Some(call) = begun.iter().rev().take(MOST_OPEN_CALLS).find(encloses) {
                self.runs[index] = RunRecord {
                    caller: Some(self.runs[call.run].agent),
                    via: Via::Tool,
                    depth: 1,
                    ..run
                };
            }
        }
    }

    fn plain_calls(&self) -> Vec<PlainCall> {
        let mut calls = Vec::new();
        for (index, span) in self.tree.spans.iter().enumerate() {
            if span.role == Role::Tool
                && !self.attribution.holds_agent[index]
                && let Some(owner) = self.attribution.positions[index].owner
            {
                calls.push(PlainCall {
                    start: span.start,
                    end: span.end,
                    run: self.run_of[owner],
                });
            }
        }
        calls.sort_unstable();
        calls
    }
}

fn add_tokens(run: &mut RunRecord, span: &SpanRecord) {
    if let Some(input) = span.input.wide() {
        *run.input_tokens.get_or_insert(0) += input;
    }
    if let Some(output) = span.output.wide() {
        *run.output_tokens.get_or_insert(0) += output;
    }
    run.cached_tokens += span.cache_read.wide().unwrap_or(0);
}

fn add_to_context(run: &mut RunRecord, call: &SpanRecord) {
    let Some(input) = call.input.get() else {
        return;
    };
    let context = run.context.get_or_insert(Context {
        first: input,
        read_before_first: run.tool_calls > 0 && run.model_calls <= 1,
        ..Context::default()
    });
    context.peak = context.peak.max(input);
    context.last_output = call.output.get().unwrap_or(0);
}

/// Counts what a trace's spans lack.
pub fn gaps_in(tree: &Tree, attribution: &Attribution) -> Gaps {
    let mut gaps = Gaps::default();
    for (index, span) in tree.spans.iter().enumerate() {
        let counting = attribution.counting[index];
        let has_lost_parent = span.parent != 0 && tree.parents[index].is_none();
        gaps.orphans += u64::from(has_lost_parent && !span.is(flag::WEAK_PARENT));
        gaps.traces_with_children |= u64::from(span.parent != 0);
        gaps.lost_attributes += u64::from(span.is(flag::LOST_ATTRIBUTES));
        if counting.is_model_call {
            let is_unfinished = span.is(flag::FROM_LOG) && !span.is(flag::FINAL_USAGE);
            gaps.unfinished_usage += u64::from(is_unfinished && span.has_usage());
            gaps.calls_without_usage +=
                u64::from(!span.is(flag::FAILED) && !has_usage_around(tree, index));
        }
        if span.role == Role::Model && attribution.positions[index].owner.is_none() {
            gaps.unowned_calls += u64::from(counting.is_model_call);
            if counting.counts_usage {
                gaps.unowned_input += span.input.wide().unwrap_or(0);
                gaps.unowned_output += span.output.wide().unwrap_or(0);
            }
        }
    }
    gaps
}

fn has_usage_around(tree: &Tree, call: usize) -> bool {
    tree.upward(call)
        .take(MOST_WRAPPERS)
        .map(|index| &tree.spans[index])
        .take_while(|span| span.role == Role::Model)
        .any(SpanRecord::has_usage)
}
