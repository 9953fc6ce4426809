//! Rule: where only single steps name their agent, the steps that one agent takes in a row are one run.

use super::names::Names;
use super::record::{NO_NAME, SpanRecord};
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

/// Puts a run's steps, and the tool calls between them, under one span. `spans` come and leave sorted by id.
pub fn join(spans: &mut Vec<SpanRecord>, names: &Names) {
    if !spans.iter().any(|span| span.is(flag::ONE_STEP)) {
        return;
    }
    let is_model = |id| {
        let found = spans.binary_search_by_key(&id, |span| span.id);
        found.is_ok_and(|index| spans[index].role == Role::Model)
    };
    // What lies inside a model call only describes it again.
    let mut order: Vec<usize> = (0..spans.len())
        .filter(|index| !is_model(spans[*index].parent))
        .collect();
    order.sort_unstable_by_key(|&index| {
        (
            spans[index].parent,
            spans[index].start,
            spans[index].end,
            index,
        )
    });

    let mut current: Option<usize> = None;
    for index in order {
        let span = spans[index];
        let is_step = span.is(flag::ONE_STEP);
        current = current.filter(|run| continues(&spans[*run], &span, names));
        if current.is_none() && is_step {
            if span.role != Role::Model {
                current = Some(index);
                continue;
            }
            current = Some(spans.len());
            spans.push(run_around(&span));
        }
        let Some(run) = current else { continue };
        spans[run].end = spans[run].end.max(span.end);
        spans[index].parent = spans[run].id;
        if is_step && span.role != Role::Model {
            spans[index].role = Role::Other;
        }
    }
    for span in spans.iter_mut() {
        // On any other model call, a name is that of the agent that it hands off to.
        if span.role == Role::Model && span.is(flag::ONE_STEP) {
            span.name = NO_NAME;
        }
    }
    spans.sort_unstable_by_key(|span| span.id);
}

fn continues(run: &SpanRecord, next: &SpanRecord, names: &Names) -> bool {
    let is_other_agent = if next.is(flag::ONE_STEP) {
        !names.same(run.name, next.name)
    } else {
        next.role == Role::Agent
    };
    run.parent == next.parent && !is_other_agent
}

/// The run that starts with a model call, which no span records.
fn run_around(call: &SpanRecord) -> SpanRecord {
    SpanRecord {
        id: !call.id,
        parent: call.parent,
        start: call.start,
        end: call.end,
        role: Role::Agent,
        name: call.name,
        flags: flag::TRUE_NAME,
        ..SpanRecord::about_trace(call.trace)
    }
}
