//! Finds the tools that a model asked for or a log names, and of which no report came.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::eval::UnreportedCall;
use crate::pattern::pattern;
use crate::recording::{ModelStep, Recording, Run, Step, ToolCall, ToolStep, Turn};

/// The starts of the names of tools through which frameworks take an answer. They get no span.
const ANSWER_TOOLS: [&str; 3] = ["final_result", "final_answer", "set_model_response"];

/// The requests in `spans` that none of the conversation's `reports` answers. `events` of those came as events.
pub fn unreported(spans: &Recording, reports: &[&ToolStep], events: usize) -> Vec<UnreportedCall> {
    let mut requests = Vec::new();
    let mut unanswered_replies = 0_usize;
    for turn in &spans.turns {
        for (index, run) in turn.runs.iter().enumerate() {
            for (position, step) in run.steps.iter().enumerate() {
                let Step::Model(step) = step else { continue };
                let named = named_calls(spans, step);
                requests.extend(named);
                let is_unnamed = step.content.asks_for_tools && named.is_empty();
                if is_unnamed && !has_sequel(spans, turn, index, position) {
                    unanswered_replies += 1;
                }
            }
        }
    }

    let unanswered = unanswered(&requests, reports);
    let spare_reports = reports.len() - (requests.len() - unanswered.len());
    let mut calls = Vec::new();
    for request in unanswered {
        calls.push(UnreportedCall {
            name: Some(request.name.clone()).filter(|name| !name.is_empty()),
            args: request.arguments.reveal().clone(),
            is_in_log: false,
        });
    }
    // Events have no times, so they can only be counted.
    if unanswered_replies > spare_reports.min(events) {
        calls.push(UnreportedCall::default());
    }
    calls
}

/// The tools that the log has in the shape of a `tool_call` event, and of which the recording has no call.
pub fn only_in_log(log: &str, recording: &Recording) -> Vec<UnreportedCall> {
    let event = pattern!(r#"\btype['"]?\s*:\s*['"]tool_call['"]"#);
    let name = pattern!(r#"\bname['"]?\s*:\s*['"]([^'"]+)['"]"#);
    let mut tools = BTreeSet::new();
    for line in log.lines().filter(|line| event.is_match(line)) {
        tools.extend(name.captures_iter(line).map(|found| found[1].to_owned()));
    }
    for step in recording.runs().flat_map(Run::tool_steps) {
        tools.remove(&step.name);
    }
    let call = |name| UnreportedCall {
        name: Some(name),
        is_in_log: true,
        ..UnreportedCall::default()
    };
    tools.into_iter().map(call).collect()
}

fn named_calls<'a>(spans: &'a Recording, step: &ModelStep) -> &'a [ToolCall] {
    match step.content.reply {
        Some(reply) => &spans.messages[reply].calls,
        None => &[],
    }
}

/// Each report answers one request: that with its id, else one with its arguments, else one with its name.
fn unanswered<'a>(requests: &[&'a ToolCall], reports: &[&ToolStep]) -> Vec<&'a ToolCall> {
    let mut requests = requests.to_vec();
    let mut reports = reports.to_vec();
    let id = |id: &String| Some(id.clone()).filter(|id| !id.is_empty());
    cancel_pairs(
        &mut requests,
        |call| id(&call.id),
        &mut reports,
        |step| id(&step.call_id),
    );
    cancel_pairs(
        &mut requests,
        |call| Some((&call.name, call.arguments.reveal())),
        &mut reports,
        |step| Some((&step.name, step.arguments.reveal())),
    );
    cancel_pairs(
        &mut requests,
        |call| Some(&call.name),
        &mut reports,
        |step| Some(&step.name),
    );
    requests
}

/// Removes from both lists each pair of items, one of either, that have the same key.
pub fn cancel_pairs<A: Copy, B: Copy, K: Eq + std::hash::Hash>(
    left: &mut Vec<A>,
    left_key: impl Fn(A) -> Option<K>,
    right: &mut Vec<B>,
    right_key: impl Fn(B) -> Option<K>,
) {
    let mut waiting = HashMap::<K, Vec<usize>>::default();
    for (index, item) in right.iter().enumerate().rev() {
        if let Some(key) = right_key(*item) {
            waiting.entry(key).or_default().push(index);
        }
    }
    let mut is_paired = vec![false; right.len()];
    left.retain(|item| {
        let partner = left_key(*item).and_then(|key| waiting.get_mut(&key)?.pop());
        if let Some(index) = partner {
            is_paired[index] = true;
        }
        partner.is_none()
    });
    let mut is_paired = is_paired.into_iter();
    right.retain(|_| is_paired.next() == Some(false));
}

/// Whether a reply that asked for unnamed tools led to a tool step, another agent's run, or the run's answer.
fn has_sequel(spans: &Recording, turn: &Turn, index: usize, position: usize) -> bool {
    let run = &turn.runs[index];
    let next = run.steps.get(position + 1);
    match next {
        Some(Step::Tool(_)) => return true,
        None if run.hands_to.is_some() || has_answer_tool(spans, run) => return true,
        _ => {}
    }
    let Some(asked) = run.steps[position].times() else {
        return false;
    };
    let resumed = next
        .and_then(Step::times)
        .map_or(i64::MAX, |times| times.start);
    let meanwhile = asked.start..resumed;
    turn.runs.iter().any(|other| {
        if other.caller == Some(index) {
            return other
                .times
                .is_some_and(|times| meanwhile.contains(&times.start));
        }
        // Where two instrumentations share the work, one's spans may stand outside the other's agent.
        let may_share = other.agent.is_none() || run.agent.is_none();
        let mut times = other.tool_steps().filter_map(|step| step.times);
        may_share && times.any(|times| meanwhile.contains(&times.start))
    })
}

fn has_answer_tool(spans: &Recording, run: &Run) -> bool {
    let mut names = run.offered.iter().map(|tool| &spans.tools[*tool].name);
    names.any(|name| ANSWER_TOOLS.iter().any(|start| name.starts_with(start)))
}
