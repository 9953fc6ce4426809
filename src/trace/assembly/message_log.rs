//! Gives parents to the spans of a message log, which has turns and threads but no tree.

use foldhash::{HashMap, HashSet};

use super::record::{LinkKind, Name, SpanRecord};
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

/// The names of a log's main thread, and of a thread whose call is not in the files. They are numbered first.
pub const DEFAULT_NAMES: [&str; 2] = ["main", "subagent"];
const MAIN: Name = 1;
const SUBAGENT: Name = 2;

/// `spans` are sorted by id, and stay so.
pub fn link(spans: &mut Vec<SpanRecord>) {
    for span in spans.iter_mut() {
        if span.role == Role::Agent && span.is(flag::REFUSED) {
            span.role = Role::Other;
        }
    }
    if !spans.iter().any(|span| span.is(flag::OPENS_TURN)) {
        spans.push(whole_log_as_turn(spans));
    }
    let mut in_time: Vec<usize> = (0..spans.len()).collect();
    in_time.sort_by_key(|index| spans[*index].start);
    attach_threads(spans, &in_time);
    attach_to_turns(spans, &in_time);
}

fn whole_log_as_turn(spans: &[SpanRecord]) -> SpanRecord {
    let first = spans[0];
    let starts = spans.iter().map(|span| span.start);
    SpanRecord {
        id: u64::MAX,
        start: starts.filter(|at| *at > 0).min().unwrap_or(first.start),
        role: Role::Agent,
        name: MAIN,
        flags: (first.flags & flag::NO_CLOCK) | flag::FROM_LOG | flag::OPENS_TURN,
        ..SpanRecord::about_trace(first.trace)
    }
}

/// A thread with no link to its call belongs to the earliest free call that gave its prompt.
fn attach_threads(spans: &mut [SpanRecord], in_time: &[usize]) {
    let ids: HashSet<u64> = spans.iter().map(|span| span.id).collect();
    let threads = spans.iter().filter(|span| span.is(flag::OPENS_THREAD));
    let taken: HashSet<u64> = threads.map(|thread| thread.parent).collect();
    let mut free_calls = HashMap::<u64, Vec<u64>>::default();
    for span in in_time.iter().rev().map(|index| &spans[*index]) {
        let is_call = span.role == Role::Agent && !span.is(flag::OPENS_TURN | flag::OPENS_THREAD);
        if let Some(brief) = span.link.to(LinkKind::Brief)
            && is_call
            && !taken.contains(&span.id)
        {
            free_calls.entry(brief).or_default().push(span.id);
        }
    }
    for &index in in_time {
        let thread = &mut spans[index];
        if !thread.is(flag::OPENS_THREAD) || ids.contains(&thread.parent) {
            continue;
        }
        let brief = thread.link.to(LinkKind::Brief);
        let call = brief.and_then(|brief| free_calls.get_mut(&brief)?.pop());
        thread.parent = call.unwrap_or(0);
        if call.is_some() {
            thread.role = Role::Other;
        } else if thread.role == Role::Other {
            thread.role = Role::Agent;
            thread.name = SUBAGENT;
        }
    }
}

/// A span with no parent belongs to the last turn that began before it.
fn attach_to_turns(spans: &mut Vec<SpanRecord>, in_time: &[usize]) {
    let in_order = in_time.iter().map(|index| spans[*index]);
    let turns: Vec<_> = in_order.filter(|span| span.is(flag::OPENS_TURN)).collect();
    let mut answered = HashSet::default();
    for span in spans.iter_mut() {
        if span.parent == 0 && !span.is(flag::OPENS_TURN) {
            let begun = turns.partition_point(|turn| turn.start <= span.start);
            span.parent = turns[begun.saturating_sub(1)].id;
            answered.insert(span.parent);
        }
    }
    // A slash command or an interrupted prompt ran no agent.
    spans.retain(|span| !span.is(flag::OPENS_TURN) || answered.contains(&span.id));
}
