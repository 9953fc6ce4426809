//! Gives parents to the spans of a message log, which has turns and threads but no tree.

use foldhash::{HashMap, HashSet};

use crate::trace::assembly::record::{MAIN, SUBAGENT, SpanRecord};
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

/// `spans` are sorted by id, and stay so.
pub fn link(spans: &mut Vec<SpanRecord>) {
    for refused in spans
        .iter_mut()
        .filter(|span| span.is(flag::REFUSED) && span.role == Role::Agent)
    {
        refused.role = Role::Other;
    }
    let mut in_time: Vec<usize> = (0..spans.len()).collect();
    in_time.sort_by_key(|index| spans[*index].start);
    attach_threads(spans, &in_time);

    let mut turns: Vec<(i64, u64)> = in_time
        .iter()
        .map(|index| &spans[*index])
        .filter(|span| span.is(flag::OPENS_TURN))
        .map(|span| (span.start, span.id))
        .collect();
    if turns.is_empty() {
        let (first, start) = (
            spans[0],
            spans
                .iter()
                .map(|span| span.start)
                .filter(|start| *start > 0)
                .min(),
        );
        let flags = first.flags & flag::NO_CLOCK | flag::FROM_LOG | flag::OPENS_TURN;
        let turn = SpanRecord {
            id: u64::MAX,
            start: start.unwrap_or(first.start),
            role: Role::Agent,
            name: MAIN,
            flags,
            ..SpanRecord::about_trace(first.trace)
        };
        turns.push((turn.start, turn.id));
        spans.push(turn);
    }
    let mut answered = HashSet::default();
    for span in spans
        .iter_mut()
        .filter(|span| span.parent == 0 && !span.is(flag::OPENS_TURN))
    {
        span.parent = turns[turns
            .partition_point(|(start, _)| *start <= span.start)
            .saturating_sub(1)]
        .1;
        answered.insert(span.parent);
    }
    // A slash command or an interrupted prompt ran no agent.
    spans.retain(|span| !span.is(flag::OPENS_TURN) || answered.contains(&span.id));
}

/// A thread with no link to its call belongs to the earliest free call that gave its prompt.
fn attach_threads(spans: &mut [SpanRecord], in_time: &[usize]) {
    let ids: HashSet<u64> = spans.iter().map(|span| span.id).collect();
    let taken: HashSet<u64> = spans
        .iter()
        .filter(|span| span.is(flag::OPENS_THREAD))
        .map(|span| span.parent)
        .collect();
    let mut free = HashMap::<u64, Vec<u64>>::default();
    for call in in_time.iter().rev().map(|index| &spans[*index]) {
        if call.role == Role::Agent
            && call.link != 0
            && !call.is(flag::OPENS_TURN | flag::OPENS_THREAD)
            && !taken.contains(&call.id)
        {
            free.entry(call.link).or_default().push(call.id);
        }
    }
    for &index in in_time {
        let thread = &mut spans[index];
        if thread.is(flag::OPENS_THREAD) && !ids.contains(&thread.parent) {
            thread.parent = free.get_mut(&thread.link).and_then(Vec::pop).unwrap_or(0);
            match (thread.parent, thread.role) {
                (0, Role::Other) => (thread.role, thread.name) = (Role::Agent, SUBAGENT),
                (0, _) => {}
                _ => thread.role = Role::Other,
            }
        }
    }
}
