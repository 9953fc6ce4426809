//! Turns the spans of one trace into the steps of each run.

use foldhash::HashMap;
use serde_json::Value;

use super::results::{self, Entry};
use crate::recording::{
    Exchange, Id, ModelStep, Private, Recording, Step, Times, Tokens, ToolDefinition, ToolKind,
    ToolStep,
};
use crate::trace::assembly::attribution::Attribution;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::{NO_NAME, SpanRecord};
use crate::trace::assembly::tree::Tree;
use crate::trace::container::span::flag;
use crate::trace::source::time::UNKNOWN;
use crate::trace::vocabulary::{Content, Role};

/// What a call adds when a total that another call carries covers it too.
const COVERED: Tokens = Tokens {
    fresh: Some(0),
    cache_read: None,
    cache_write: None,
    output: Some(0),
};

/// One record of a span, with its content.
pub struct WholeSpan {
    pub record: SpanRecord,
    pub content: Content,
}

/// A step, with the hash of its span's id, and a start that orders it even where there is no clock.
pub struct TimedStep {
    pub span: u64,
    pub start: i64,
    pub step: Step,
}

/// What one trace's spans say of a run.
#[derive(Default)]
pub struct Draft {
    pub owner: Option<u64>,
    pub called_by: Option<u64>,
    pub brief: Private<Value>,
    pub offered: Vec<Id<ToolDefinition>>,
    pub steps: Vec<TimedStep>,
    has_model_step: bool,
}

/// The drafts of one trace.
#[derive(Default)]
pub struct Drafts {
    /// By the hash of the agent's span.
    pub runs: HashMap<u64, Draft>,
    pub unowned: Draft,
}

pub struct Drafter<'a> {
    tree: &'a Tree,
    attribution: &'a Attribution,
    spans: &'a [WholeSpan],
    names: &'a Names,
    /// For each span, whether a step has taken its token counts.
    is_spent: Vec<bool>,
    drafts: Drafts,
}

fn times_of(span: &SpanRecord) -> Option<Times> {
    span.is_timed().then_some(Times {
        start: span.start,
        end: span.end,
    })
}

fn tokens_of(span: &SpanRecord) -> Tokens {
    Tokens::of_total_input(
        span.input.wide(),
        span.cache_read.wide(),
        span.cache_write.wide(),
        span.output.wide(),
    )
}

fn offered(content: &Content, recording: &mut Recording) -> Vec<Id<ToolDefinition>> {
    let tools = content.offered.iter();
    tools.map(|tool| recording.tools.add_copy(tool)).collect()
}

impl Draft {
    /// Adds tokens that were recorded for the run, or a part of it, and not for any one call.
    pub fn add_total(&mut self, tokens: Tokens) {
        let mut uncounted = self
            .steps
            .iter_mut()
            .filter_map(|timed| match &mut timed.step {
                Step::Model(step) if step.tokens.is_unknown() => Some(step),
                _ => None,
            });
        if let Some(first) = uncounted.next() {
            first.tokens = tokens;
            uncounted.for_each(|step| step.tokens = COVERED);
            return;
        }
        let step = Step::Model(ModelStep {
            tokens,
            calls: 0,
            ..ModelStep::default()
        });
        self.steps.push(TimedStep {
            span: 0,
            start: UNKNOWN,
            step,
        });
    }

    fn has_counted_input(&self) -> bool {
        let mut calls = self.steps.iter().filter_map(|timed| timed.step.as_model());
        calls.any(|call| call.tokens.input().is_some())
    }
}

impl<'a> Drafter<'a> {
    pub fn new(
        tree: &'a Tree,
        attribution: &'a Attribution,
        spans: &'a [WholeSpan],
        names: &'a Names,
    ) -> Self {
        Drafter {
            tree,
            attribution,
            spans,
            names,
            is_spent: vec![false; tree.spans.len()],
            drafts: Drafts::default(),
        }
    }

    /// Messages and tool definitions go into the pools of `recording`.
    pub fn draft(mut self, recording: &mut Recording) -> Drafts {
        let in_time = self.tree.in_time();
        for &index in in_time.iter().filter(|at| self.attribution.is_agent(**at)) {
            self.start_run(index, recording);
        }
        let mut results = self.results_apart();
        for &index in &in_time {
            if self.attribution.counting[index].is_model_call {
                self.add_model_step(index, recording);
            } else if self.is_tool_call(index) && self.repeated_call(index).is_none() {
                self.add_tool_step(index, results.remove(&index), recording);
            }
        }
        self.add_roll_ups(&in_time);
        self.drafts
    }

    fn content_of(&self, index: usize) -> Content {
        let id = self.tree.spans[index].id;
        let from = self.spans.partition_point(|span| span.record.id < id);
        let to = self.spans.partition_point(|span| span.record.id <= id);
        let mut merged = Content::default();
        for span in self.spans[from..to].iter().rev() {
            merged.add_earlier_record(&span.content);
        }
        merged
    }

    /// By the span of a call, its result, where a log records the two apart.
    fn results_apart(&self) -> HashMap<usize, Entry> {
        let is_result = |span: &SpanRecord| span.is(flag::FROM_LOG) && span.role == Role::Other;
        if !self.tree.spans.iter().any(is_result) {
            return HashMap::default();
        }
        let mut entries = Vec::new();
        for (index, span) in self.tree.spans.iter().enumerate() {
            if is_result(span) || span.role.is_tool_call() {
                entries.push(Entry {
                    span: index,
                    time: span.start,
                    is_result: is_result(span),
                    content: self.content_of(index),
                });
            }
        }
        entries.retain(|entry| !entry.content.call_id.is_empty());
        results::by_call(entries)
    }

    fn draft_of(&mut self, agent: Option<usize>) -> &mut Draft {
        match agent {
            Some(agent) => self
                .drafts
                .runs
                .entry(self.tree.spans[agent].id)
                .or_default(),
            None => &mut self.drafts.unowned,
        }
    }

    fn add_step(&mut self, index: usize, step: Step) -> &mut Draft {
        let span = &self.tree.spans[index];
        let draft = self.draft_of(self.attribution.positions[index].owner);
        draft.steps.push(TimedStep {
            span: span.id,
            start: span.start,
            step,
        });
        draft
    }

    /// In a log, and where a tool's arguments name the agent, one span is both the call and the run.
    fn is_tool_call(&self, index: usize) -> bool {
        let span = &self.tree.spans[index];
        let is_call_in_log = span.is(flag::FROM_LOG)
            && self.attribution.is_agent(index)
            && self.attribution.positions[index].owner.is_some();
        span.role.is_tool_call() || is_call_in_log
    }

    /// The span around this one that records the same tool call, as a second instrumentation does.
    fn repeated_call(&self, index: usize) -> Option<usize> {
        let outer = self.attribution.positions[index].called_by?;
        (self.content_of(outer).tool == self.content_of(index).tool).then_some(outer)
    }

    fn start_run(&mut self, index: usize, recording: &mut Recording) {
        let position = self.attribution.positions[index];
        let content = self.content_of(index);
        let offered = offered(&content, recording);
        let brief = match position.called_by {
            Some(call) => self.content_of(call).arguments,
            None => content.arguments,
        };
        let own_call = self.is_tool_call(index).then_some(index);
        let calls = std::iter::successors(position.called_by.or(own_call), |call| {
            self.repeated_call(*call)
        });
        let id_of = |span: usize| self.tree.spans[span].id;
        *self.draft_of(Some(index)) = Draft {
            owner: position.owner.map(id_of),
            called_by: calls.last().map(id_of),
            brief,
            offered,
            ..Draft::default()
        };
    }

    fn add_model_step(&mut self, index: usize, recording: &mut Recording) {
        let tree = self.tree;
        let span = &tree.spans[index];
        let mut content = self.content_of(index);
        let mut model = span.model;
        let above = tree.upward(index).skip(1);
        for wrapper in above.take_while(|at| tree.spans[*at].role == Role::Model) {
            content.fill_from(&self.content_of(wrapper));
            if model == NO_NAME {
                model = tree.spans[wrapper].model;
            }
        }
        let tools = offered(&content, recording);
        let messages = &mut recording.messages;
        let step = ModelStep {
            model: self.names.given(model),
            times: times_of(span),
            tokens: self.take_tokens(index),
            recorded_dollars: content.dollars,
            calls: 1,
            failed: span.is(flag::FAILED),
            content: Exchange {
                system: content.system.map(|system| messages.add_copy(&system)),
                tools: tools.clone(),
                history: Vec::from_iter(content.history.iter().map(|said| messages.add_copy(said))),
                reply: content.reply.map(|reply| messages.add(reply)),
                asks_for_tools: content.asks_for_tools,
                hit_token_limit: content.hit_token_limit,
                is_cut: content.is_cut,
            },
        };
        let draft = self.add_step(index, Step::Model(step));
        if !draft.has_model_step {
            draft.has_model_step = true;
            draft.offered.extend(tools);
        }
    }

    /// The counts of a call, which may stand on a span that wraps it and other attempts.
    fn take_tokens(&mut self, call: usize) -> Tokens {
        let position = self.attribution.positions[call];
        let is_inside = |at: &usize| Some(*at) != position.owner && Some(*at) != position.called_by;
        let counts = |at: &usize| {
            self.tree.spans[*at].role == Role::Model && self.attribution.counting[*at].counts_usage
        };
        match self.tree.upward(call).take_while(is_inside).find(counts) {
            None => Tokens::default(),
            Some(counted) if self.is_spent[counted] => COVERED,
            Some(counted) => {
                self.is_spent[counted] = true;
                tokens_of(&self.tree.spans[counted])
            }
        }
    }

    fn add_tool_step(&mut self, index: usize, result: Option<Entry>, recording: &mut Recording) {
        let span = &self.tree.spans[index];
        let mut content = self.content_of(index);
        let mut times = times_of(span);
        if let Some(result) = result {
            content.fill_from(&result.content);
            times = times_of(&SpanRecord {
                end: result.time,
                ..*span
            });
        }
        let kind = match span.role {
            Role::Handoff => ToolKind::Handoff,
            Role::Tool if !self.attribution.holds_agent[index] => ToolKind::Own,
            _ => ToolKind::Delegation,
        };
        let tools = offered(&content, recording);
        let step = ToolStep {
            name: content.tool,
            call_id: content.call_id,
            kind,
            times,
            arguments: content.arguments,
            result: content.result,
            failed: span.is(flag::FAILED),
            writes: None,
            started: Vec::new(),
        };
        self.add_step(index, Step::Tool(step)).offered.extend(tools);
    }

    /// Counts on an agent's own span are used only where its calls have none.
    fn add_roll_ups(&mut self, in_time: &[usize]) {
        let mut lacks_counts = HashMap::default();
        for &index in in_time {
            let span = &self.tree.spans[index];
            if span.role != Role::Model
                && self.attribution.counting[index].counts_usage
                && let Some(agent) = self.attribution.agent_of(index)
            {
                let draft = self.draft_of(Some(agent));
                if *lacks_counts
                    .entry(agent)
                    .or_insert_with(|| !draft.has_counted_input())
                {
                    draft.add_total(tokens_of(span));
                }
            }
        }
    }
}
