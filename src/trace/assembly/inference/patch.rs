//! The spans that a framework would have written, so that the assembly reads inferred agents like any others.

use foldhash::{HashMap, HashSet};

use super::delegations::RequestAt;
use super::loose::{Call, LooseSpan};
use super::print::mixed;
use super::runs::{Beginning, Runs};
use super::threads::Threads;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::{Link, LinkKind, Name, SpanRecord};
use crate::trace::container::span::flag;
use crate::trace::vocabulary::{Role, handoff_in};

/// What to change in the records that were read. Traces and spans are named by the hash of their id.
#[derive(Default)]
pub struct Patch {
    /// For a trace that is part of a turn which began in another, that other.
    pub joined: HashMap<u64, u64>,
    /// The new parent of a span, by its joined trace and its id.
    parents: HashMap<(u64, u64), u64>,
    /// Spans for runs and tool calls, and records of their traces' conversations. Sorted.
    pub added: Vec<SpanRecord>,
}

impl Patch {
    /// Moves a record as it was read to its place.
    pub fn apply(&self, span: &mut SpanRecord) {
        span.trace = self.trace_of(span.trace);
        if let Some(parent) = self.parents.get(&(span.trace, span.id)) {
            span.parent = *parent;
        }
    }

    pub fn trace_of(&self, own: u64) -> u64 {
        self.joined.get(&own).copied().unwrap_or(own)
    }

    /// The names that the inferred agents were given, once for each run.
    pub fn agents(&self) -> impl Iterator<Item = Name> {
        let runs = self.added.iter().filter(|span| span.role == Role::Agent);
        runs.map(|span| span.name)
    }

    pub fn added_to(&self, trace: u64) -> &[SpanRecord] {
        let from = self.added.partition_point(|span| span.trace < trace);
        let to = self.added.partition_point(|span| span.trace <= trace);
        &self.added[from..to]
    }
}

/// The id of the span that stands for a tool call, from the model call's span and the call's place in the reply.
pub fn tool_span_id(model_span: u64, index: usize) -> u64 {
    mixed(model_span, 1 + index as u64)
}

/// Everything that was inferred.
pub struct Findings<'a> {
    pub calls: &'a [Call<'a>],
    pub threads: &'a Threads,
    pub runs: &'a Runs,
    /// For each run, the name of its agent. `None` leaves it unowned.
    pub agents: &'a [Option<Name>],
    pub names: &'a Names,
}

struct Writer<'a> {
    found: &'a Findings<'a>,
    patch: Patch,
    /// The app's own tool spans that no tool call has taken yet, by their joined trace.
    free_tools: HashMap<u64, Vec<&'a LooseSpan>>,
    /// For a tool call, the runs that it started.
    started: HashMap<RequestAt, Vec<usize>>,
    /// For each run, the span that its own goes under.
    parents: Vec<u64>,
}

pub fn write(found: &Findings, tool_spans: &[LooseSpan]) -> Patch {
    let runs = &found.runs.all;
    let mut writer = Writer {
        found,
        patch: Patch::default(),
        free_tools: HashMap::default(),
        started: HashMap::default(),
        parents: Vec::from_iter(runs.iter().map(|run| found.calls[run.calls[0]].span.parent)),
    };
    writer.join_traces();
    writer.join_turns();
    for tool in tool_spans {
        let trace = writer.patch.trace_of(tool.trace);
        writer.free_tools.entry(trace).or_default().push(tool);
    }
    for (index, run) in runs.iter().enumerate() {
        if let Some(at) = run.route() {
            writer.started.entry(at).or_default().push(index);
        }
    }
    for (run, agent) in found.agents.iter().enumerate() {
        if let Some(agent) = agent {
            writer.add_run(run, *agent);
        }
    }
    writer.patch.added.sort_unstable();
    writer.patch
}

impl Writer<'_> {
    fn first_span(&self, run: usize) -> &LooseSpan {
        &self.found.calls[self.found.runs.all[run].calls[0]].span
    }

    /// A gateway gives each call a trace of its own. The calls of one turn get the first one's.
    fn join_traces(&mut self) {
        let Findings { calls, runs, .. } = self.found;
        let mut seen = HashSet::default();
        for (index, call) in calls.iter().enumerate() {
            let run = &runs.all[runs.of_call[index]];
            let earlier = match run.beginning {
                _ if run.calls[0] != index => Some(run.calls[0]),
                Beginning::Delegated(at) | Beginning::HandedOver(at) => Some(at.call),
                Beginning::Sequence(before) => Some(runs.all[before].calls[0]),
                Beginning::Alone | Beginning::NextTurn(_) => None,
            };
            if seen.insert(call.span.trace)
                && let Some(earlier) = earlier
            {
                let turn = self.patch.trace_of(calls[earlier].span.trace);
                self.patch.joined.insert(call.span.trace, turn);
            }
        }
    }

    /// Gives traces with no conversation id that of their first turn, if the app is seen to keep a history at all.
    fn join_turns(&mut self) {
        let runs = &self.found.runs.all;
        if !runs
            .iter()
            .any(|run| matches!(run.beginning, Beginning::NextTurn(_)))
        {
            return;
        }
        let mut conversations = HashMap::default();
        for (index, run) in runs.iter().enumerate() {
            let span = *self.first_span(index);
            let trace = self.patch.trace_of(span.trace);
            if conversations.contains_key(&trace) {
                continue;
            }
            let conversation = match run.beginning {
                _ if span.conversation != 0 => span.conversation,
                Beginning::NextTurn(before) => {
                    conversations[&self.patch.trace_of(self.first_span(before).trace)]
                }
                _ => trace,
            };
            conversations.insert(trace, conversation);
            self.patch.added.push(SpanRecord {
                link: Link::new(LinkKind::Conversation, conversation),
                ..SpanRecord::about_trace(trace)
            });
        }
    }

    fn add_run(&mut self, index: usize, agent: Name) {
        let run = &self.found.runs.all[index];
        let first = *self.first_span(index);
        let last = &self.found.calls[run.calls[run.calls.len() - 1]].span;
        let mut span = SpanRecord {
            id: mixed(first.id, 0),
            parent: self.parents[index],
            start: first.start,
            end: last.end,
            name: agent,
            role: Role::Agent,
            ..SpanRecord::about_trace(self.patch.trace_of(first.trace))
        };
        if matches!(run.beginning, Beginning::NextTurn(_)) {
            span.flags |= flag::OPENS_TURN;
        }
        if last.failed {
            span.flags |= flag::FAILED;
        }
        for &call in &run.calls {
            let Call { span: own, print } = &self.found.calls[call];
            let trace = self.patch.trace_of(own.trace);
            self.patch.parents.insert((trace, own.outermost), span.id);
            for index in 0..print.requests.len() {
                self.add_tool_call(RequestAt { call, index }, &span);
            }
        }
        self.patch.added.push(span);
    }

    fn add_tool_call(&mut self, at: RequestAt, run: &SpanRecord) {
        let Findings {
            calls,
            threads,
            runs,
            agents,
            ..
        } = self.found;
        let request = at.get(calls);
        let asking = &calls[at.call].span;
        let next = threads.after[at.call].map(|next| &calls[next]);
        let started = self.started.remove(&at).unwrap_or_default();
        let last_ends = started.iter().filter_map(|run| runs.all[*run].calls.last());
        let started_until = last_ends.map(|call| calls[*call].span.end).max();
        let mut span = SpanRecord {
            id: tool_span_id(asking.id, at.index),
            parent: run.id,
            start: asking.end,
            end: asking
                .end
                .max(next.map_or(asking.end, |next| next.span.start)),
            name: request.tool,
            role: Role::Tool,
            ..SpanRecord::about_trace(run.trace)
        };
        let result = next.and_then(|next| next.print.result_of(request));
        if result.is_some_and(|result| result.is_error) {
            span.flags |= flag::FAILED;
        }
        let own_span = self.take_tool_span(&span, asking.start);
        for &started in &started {
            if let Beginning::HandedOver(_) = runs.all[started].beginning {
                span.role = Role::Handoff;
                span.name = agents[started].unwrap_or_default();
                self.parents[started] = run.parent;
            } else {
                span.end = started_until.unwrap_or(span.end).max(span.start);
                self.parents[started] = own_span.unwrap_or(span.id);
            }
        }
        match own_span {
            Some(own) if span.role == Role::Tool => {
                self.patch.parents.insert((run.trace, own), run.id);
            }
            // With no result and no run to show for it, nobody knows whether the call was made.
            _ if next.is_none() && started.is_empty() => {}
            _ => self.patch.added.push(span),
        }
    }

    /// The app's own span for a tool call, if it wrote one since the model was asked.
    fn take_tool_span(&mut self, call: &SpanRecord, asked_at: i64) -> Option<u64> {
        let names = self.found.names;
        let tool = names.text(call.name);
        let free = self.free_tools.get_mut(&call.trace)?;
        let is_own = |span: &&LooseSpan| {
            let name = names.text(span.name);
            span.start >= asked_at && (name == tool || Some(name) == handoff_in(tool))
        };
        let index = free.iter().position(is_own)?;
        Some(free.remove(index).id)
    }
}
