//! Sums a trace's spans into one run for each agent span. Agents are still numbered as spans named them.

use super::{Tree, Walk};
use crate::recording::Via;
use crate::trace::assembly::record::{NO_NAME, SpanRecord, known};
use crate::trace::assembly::run::RunRecord;
use crate::trace::container::span::flag;
use crate::trace::intake::Gaps;
use crate::trace::source::time::UNKNOWN;
use crate::trace::vocabulary::Role;

pub fn of(tree: &Tree, walk: &Walk) -> (Vec<RunRecord>, Gaps) {
    let (mut runs, mut gaps) = (Vec::<RunRecord>::new(), Gaps::default());
    let mut run_of = vec![usize::MAX; tree.spans.len()];
    for &index in tree
        .top_down
        .iter()
        .filter(|index| walk.places[**index].is_agent)
    {
        let caller = walk.places[index].owner.map(|owner| run_of[owner]);
        let run = new_run(tree, walk, index, caller.map(|caller| &runs[caller]));
        if let (Via::Handoff, Some(caller)) = (run.via, caller) {
            runs[caller].hands_to = Some(run.agent);
        }
        run_of[index] = runs.len();
        runs.push(run);
    }

    let mut in_time: Vec<usize> = (0..tree.spans.len()).collect();
    in_time
        .sort_unstable_by_key(|index| (tree.spans[*index].start, tree.spans[*index].end, *index));
    let mut roll_ups = Vec::new();
    for index in in_time {
        let (span, place) = (&tree.spans[index], &walk.places[index]);
        gaps.orphans += u64::from(
            span.parent != 0 && tree.parents[index].is_none() && !span.is(flag::WEAK_PARENT),
        );
        gaps.traces_with_children |= u64::from(span.parent != 0);
        gaps.lost_attributes += u64::from(span.is(flag::LOST_ATTRIBUTES));
        gaps.unfinished_usage += u64::from(
            place.is_model_call
                && span.is(flag::FROM_LOG)
                && !span.is(flag::FINAL_USAGE)
                && span.has_usage(),
        );
        gaps.calls_without_usage += u64::from(
            place.is_model_call && !has_usage_around(tree, index) && !span.is(flag::FAILED),
        );
        if place.counts_usage && span.role != Role::Model {
            roll_ups.extend(
                (if place.is_agent {
                    Some(index)
                } else {
                    place.owner
                })
                .map(|agent| (run_of[agent], span)),
            );
        }
        match place.owner {
            Some(owner) => add_span(&mut runs[run_of[owner]], span, place),
            None if span.role == Role::Model => {
                gaps.unowned_calls += u64::from(place.is_model_call);
                gaps.unowned_input += u64::from(
                    known(span.input)
                        .filter(|_| place.counts_usage)
                        .unwrap_or(0),
                );
                gaps.unowned_output += u64::from(
                    known(span.output)
                        .filter(|_| place.counts_usage)
                        .unwrap_or(0),
                );
            }
            None => {}
        }
    }
    // A figure on an agent's span may be a sum, a last call or a running total, so model calls come first.
    for (run, span) in roll_ups {
        if runs[run].context.is_none() {
            add_tokens(&mut runs[run], span);
        }
    }
    find_enclosing_calls(tree, walk, &run_of, &mut runs);
    (runs, gaps)
}

fn has_usage_around(tree: &Tree, index: usize) -> bool {
    let upward = std::iter::successors(Some(index), |index| tree.parents[*index])
        .map(|index| &tree.spans[index]);
    upward
        .take(4)
        .take_while(|span| span.role == Role::Model)
        .any(SpanRecord::has_usage)
}

fn new_run(tree: &Tree, walk: &Walk, index: usize, caller: Option<&RunRecord>) -> RunRecord {
    let (span, place) = (&tree.spans[index], &walk.places[index]);
    // A log has no line for the end of a turn or of a background run.
    let is_open_in_log = span.is(flag::FROM_LOG) && place.last_activity > span.start;
    let end = if is_open_in_log {
        place.last_activity
    } else {
        span.end
    };
    // Another machine's clock may be behind, but no run starts before its caller.
    let start = caller
        .filter(|_| span.start != UNKNOWN)
        .map_or(span.start, |caller| caller.start.max(span.start));
    RunRecord {
        trace: span.trace,
        span: span.id,
        start,
        end: if end >= span.start && start != UNKNOWN {
            start.saturating_add(end - span.start)
        } else {
            UNKNOWN
        },
        clocked: !span.is(flag::NO_CLOCK),
        agent: place.name,
        caller: caller.map(|caller| caller.agent),
        via: match place.called_by.map(|call| tree.spans[call].role) {
            _ if caller.is_none() => Via::Start,
            Some(Role::Handoff) => Via::Handoff,
            _ => Via::Tool,
        },
        failed: span.is(flag::FAILED),
        depth: caller.map_or(0, |caller| caller.depth.saturating_add(1)),
        opens_turn: span.is(flag::OPENS_TURN),
        is_graph_node: span.role == Role::Node && !place.is_certain,
        ..RunRecord::default()
    }
}

/// Spans come in the order of their start.
fn add_span(run: &mut RunRecord, span: &SpanRecord, place: &super::walk::Place) {
    match span.role {
        Role::Model => {
            run.model_calls += u32::from(place.is_model_call);
            run.model = run.model.or((span.model != NO_NAME).then_some(span.model));
            if place.counts_usage {
                add_tokens(run, span);
            }
            if let Some(input) = known(span.input).filter(|_| place.counts_usage) {
                let read_before_first = run.tool_calls > 0 && run.model_calls <= 1;
                let context = run.context.get_or_insert(crate::trace::Context {
                    first: input,
                    read_before_first,
                    ..Default::default()
                });
                context.peak = context.peak.max(input);
                context.last_output = known(span.output).unwrap_or(0);
            }
        }
        // One tool call may be wrapped by two instrumentations.
        Role::Tool | Role::Delegation if place.called_by.is_none() => {
            run.tool_calls += 1;
            run.tool_errors += u32::from(span.is(flag::FAILED));
        }
        _ => {}
    }
    if matches!(span.role, Role::Model | Role::Handoff)
        && span.name != NO_NAME
        && !place.holds_agent
    {
        run.hands_to = Some(span.name);
    }
}

fn add_tokens(run: &mut RunRecord, span: &SpanRecord) {
    for (total, count) in [
        (&mut run.input_tokens, span.input),
        (&mut run.output_tokens, span.output),
    ] {
        if let Some(count) = known(count) {
            *total.get_or_insert(0) += u64::from(count);
        }
    }
    run.cached_tokens += u64::from(known(span.cached).unwrap_or(0));
}

/// Some instrumentations record an agent that was called as a tool beside its caller, not under it.
fn find_enclosing_calls(tree: &Tree, walk: &Walk, run_of: &[usize], runs: &mut [RunRecord]) {
    if runs.iter().filter(|run| run.caller.is_none()).count() < 2 {
        return;
    }
    let calls = tree
        .spans
        .iter()
        .zip(&walk.places)
        .filter(|(span, place)| span.role == Role::Tool && !place.holds_agent);
    let mut calls: Vec<_> = calls
        .filter_map(|(span, place)| Some((span.start, span.end, run_of[place.owner?])))
        .collect();
    calls.sort_unstable();
    for index in 0..runs.len() {
        let run = runs[index];
        let begun = calls[..calls.partition_point(|(start, ..)| *start <= run.start)]
            .iter()
            .rev()
            .take(64);
        let mut enclosing = begun.filter(|(_, end, owner)| {
            *end >= run.over_at()
                && *end > run.start
                && runs[*owner].agent != run.agent
                && runs[*owner].start < run.start
        });
        if let Some((.., owner)) = enclosing
            .next()
            .filter(|_| run.caller.is_none() && !run.is_graph_node)
        {
            runs[index] = RunRecord {
                caller: Some(runs[*owner].agent),
                via: Via::Tool,
                depth: 1,
                ..run
            };
        }
    }
}
