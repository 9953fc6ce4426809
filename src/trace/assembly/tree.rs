//! One trace's spans, each once, joined by their parent ids.

use foldhash::HashMap;

use super::mends::{self, Family};
use super::message_log;
use super::names::Names;
use super::record::{Count, LinkKind, NO_NAME, SpanRecord};
use super::step_runs;
use crate::trace::container::span::flag;
use crate::trace::source::time::UNKNOWN;
use crate::trace::vocabulary::Role;

/// The spans of one trace. They name each other by their index.
pub struct Tree {
    /// Sorted by id.
    pub spans: Vec<SpanRecord>,
    pub parents: Vec<Option<usize>>,
    /// Every parent before its children.
    pub top_down: Vec<usize>,
    /// The conversation id of the trace as a whole.
    stated_conversation: Option<u64>,
    /// The turns that were recorded inside an earlier one.
    later_turns: Vec<usize>,
}

impl Tree {
    /// `records` are sorted.
    pub fn of(records: &[SpanRecord], names: &Names) -> Self {
        let (about_trace, records) = records.split_at(records.partition_point(|own| own.id == 0));
        let mut spans = Vec::with_capacity(records.len());
        for same in records.chunk_by(|a, b| a.id == b.id) {
            let mut merged = same[1..]
                .iter()
                .fold(same[0], |earlier, later| merge(&earlier, later, names));
            if merged.role == Role::NamedLikeHandoff {
                merged.role = if names.names_agent(merged.name) {
                    Role::Handoff
                } else {
                    Role::Tool
                };
            }
            spans.push(merged);
        }
        let is_log = spans.iter().any(|span| span.is(flag::FROM_LOG));
        if is_log {
            message_log::link(&mut spans);
        }
        step_runs::join(&mut spans, names);
        let index_of = |id| spans.binary_search_by_key(&id, |span| span.id).ok();
        let mut parents: Vec<_> = spans.iter().map(|span| index_of(span.parent)).collect();
        let top_down = order(&mut parents);
        let mut tree = Tree {
            later_turns: Vec::new(),
            spans,
            parents,
            top_down,
            stated_conversation: about_trace
                .iter()
                .filter_map(SpanRecord::conversation)
                .max(),
        };
        if !is_log {
            tree.mend(names);
        }
        tree
    }

    fn mend(&mut self, names: &Names) {
        self.later_turns = self.apply(|family| mends::lift_later_turns(family, names));
        self.apply(mends::adopt_calls_beside);
        self.apply(|family| mends::nest_twin_calls(family, names));
    }

    fn apply<T>(&mut self, rule: impl FnOnce(&mut Family) -> T) -> T {
        let mut family = Family {
            spans: &mut self.spans,
            parents: &mut self.parents,
            top_down: &self.top_down,
            has_moved: false,
        };
        let found = rule(&mut family);
        if family.has_moved {
            self.top_down = order(&mut self.parents);
        }
        found
    }

    /// By a span's id, the conversation that its later turn names. It may be another user's than the first turn's.
    pub fn later_conversations(&self) -> HashMap<u64, u64> {
        let mut conversations = HashMap::default();
        for turn in self.later_turns.iter().map(|at| &self.spans[*at]) {
            if let Some(conversation) = turn.conversation() {
                conversations.insert(turn.id, conversation);
            }
        }
        if conversations.is_empty() {
            return conversations;
        }
        for span in self.top_down.iter().map(|at| &self.spans[*at]) {
            if let Some(&conversation) = conversations.get(&span.parent) {
                conversations.insert(span.id, conversation);
            }
        }
        conversations
    }

    /// Every child before its parent.
    pub fn bottom_up(&self) -> impl Iterator<Item = usize> {
        self.top_down.iter().rev().copied()
    }

    /// Every span, in the order of their start.
    pub fn in_time(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.spans.len()).collect();
        order.sort_unstable_by_key(|at| (self.spans[*at].start, self.spans[*at].end, *at));
        order
    }

    /// A span, then its parent, and so on up.
    pub fn upward(&self, span: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(span), |index| self.parents[*index])
    }

    /// When the trace began, if it has a clock.
    pub fn start(&self) -> Option<i64> {
        let clocked = self.spans.iter().filter(|span| !span.is(flag::NO_CLOCK));
        clocked.map(|span| span.start).filter(|at| *at > 0).min()
    }

    /// For each span, the latest time at which it or a span below it did anything.
    pub fn last_activity(&self) -> Vec<i64> {
        let own = |span: &SpanRecord| span.end.max(span.start).max(0);
        let mut last: Vec<_> = self.spans.iter().map(own).collect();
        for index in self.bottom_up() {
            if let Some(parent) = self.parents[index] {
                last[parent] = last[parent].max(last[index]);
            }
        }
        last
    }

    /// Nested agents often have ids of their own, so the highest span with one decides.
    pub fn conversation(&self) -> Option<u64> {
        let mut depths = vec![0; self.spans.len()];
        let ranked = self.top_down.iter().filter_map(|&index| {
            let span = &self.spans[index];
            depths[index] = self.parents[index].map_or(0, |parent| depths[parent] + 1);
            let is_orphan = span.parent != 0 && depths[index] == 0;
            Some(((is_orphan, depths[index], span.start), span.conversation()?))
        });
        self.stated_conversation
            .or_else(|| ranked.min().map(|(_, conversation)| conversation))
    }

    pub fn linked_trace(&self) -> Option<u64> {
        self.spans.iter().find_map(|span| {
            span.link
                .to(LinkKind::Trace)
                .filter(|other| *other != span.trace)
        })
    }
}

/// Two records of one span: a resend, an update, or two lines of a log. `later` ended no earlier.
fn merge(earlier: &SpanRecord, later: &SpanRecord, names: &Names) -> SpanRecord {
    let is_update = !later.is(flag::FROM_LOG) && earlier.end != later.end;
    let count = |before: Count, now: Count| {
        if is_update {
            Count::of(now.get().or(before.get()))
        } else {
            Count::of(now.get().max(before.get()))
        }
    };
    let naming = std::cmp::max_by_key(earlier, later, |span| {
        (span.role, span.is(flag::TRUE_NAME), names.text(span.name))
    });
    let starts = [earlier.start, later.start].into_iter();
    SpanRecord {
        start: starts.filter(|at| *at != UNKNOWN).min().unwrap_or(UNKNOWN),
        parent: match later.parent {
            0 => earlier.parent,
            parent => parent,
        },
        link: later.link.or(earlier.link),
        input: count(earlier.input, later.input),
        output: count(earlier.output, later.output),
        cache_read: count(earlier.cache_read, later.cache_read),
        cache_write: count(earlier.cache_write, later.cache_write),
        role: naming.role,
        name: naming.name,
        model: match later.model {
            NO_NAME => earlier.model,
            model => model,
        },
        flags: earlier.flags | later.flags,
        ..*later
    }
}

/// Puts parents before children. It also cuts any cycle of parents, which only a damaged export has.
fn order(parents: &mut [Option<usize>]) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        OnPath,
        Placed,
    }
    let mut states = vec![State::New; parents.len()];
    let mut order = Vec::with_capacity(parents.len());
    for start in 0..parents.len() {
        let path_start = order.len();
        let mut next = Some(start);
        while let Some(index) = next.filter(|index| states[*index] == State::New) {
            states[index] = State::OnPath;
            order.push(index);
            parents[index] = parents[index].filter(|parent| states[*parent] != State::OnPath);
            next = parents[index];
        }
        order[path_start..].reverse();
        for &index in &order[path_start..] {
            states[index] = State::Placed;
        }
    }
    order
}
