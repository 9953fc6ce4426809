//! Ties a turn's runs to their callers, and each tool step to the model's call that asked for it.

use foldhash::HashMap;

use crate::recording::{Message, Pool, Run, Step, ToolCall, ToolKind, ToolStep, Via};

/// What the spans say of where a run came from. Spans are named by the hash of their id.
#[derive(Default)]
pub struct Origin {
    pub trace: u64,
    pub span: u64,
    /// The span of the agent above it.
    pub owner: Option<u64>,
    /// The span of the tool call that it ran under.
    pub called_by: Option<u64>,
    /// The agent that called it or handed off to it, which the span tree may not show.
    pub caller: Option<String>,
    /// The span of each of its steps.
    pub step_spans: Vec<u64>,
}

/// Sets `Run::caller` and `ToolStep::started`. A caller always stands before the runs that it called.
pub fn link_callers(runs: &mut [Run], origins: &[Origin]) {
    let mut by_span = HashMap::default();
    let mut latest_of_agent = HashMap::default();
    let mut step_of_span = HashMap::default();
    for (index, origin) in origins.iter().enumerate() {
        let above = origin
            .owner
            .and_then(|owner| by_span.get(&(origin.trace, owner)).copied())
            .filter(|above: &usize| runs[*above].agent == origin.caller);
        let named = || latest_of_agent.get(origin.caller.as_ref()?).copied();
        if let Some(caller) = above.or_else(named) {
            runs[index].caller = Some(caller);
            let under = origin
                .called_by
                .and_then(|call| step_of_span.get(&(caller, call)).copied());
            if let Some(step) = under.or_else(|| starting_step(&runs[caller], &runs[index])) {
                let via = runs[index].via;
                start_from(&mut runs[caller].steps[step], index, via);
            }
        }
        by_span.insert((origin.trace, origin.span), index);
        if let Some(agent) = &runs[index].agent {
            latest_of_agent.insert(agent.clone(), index);
        }
        for (step, span) in origin.step_spans.iter().enumerate() {
            step_of_span.insert((index, *span), step);
        }
    }
}

/// The step of `caller` that started a run which is recorded beside it: its handoff, or a call that was open meanwhile.
fn starting_step(caller: &Run, run: &Run) -> Option<usize> {
    let steps = caller.steps.iter().enumerate();
    let mut tools = steps.filter_map(|(index, step)| Some((index, step.as_tool()?)));
    if run.via == Via::Handoff {
        let handoff = tools.rfind(|(_, step)| step.kind == ToolKind::Handoff);
        return handoff.map(|(index, _)| index);
    }
    let times = run.times?;
    let open = tools.filter(|(_, step)| {
        step.times
            .is_some_and(|own| own.start <= times.start && times.end <= own.end)
    });
    // Calls that overlap have a run each.
    let best = open.max_by_key(|(index, step)| (step.started.is_empty(), *index));
    best.map(|(index, _)| index)
}

fn start_from(step: &mut Step, run: usize, via: Via) {
    if let Step::Tool(step) = step {
        step.started.push(run);
        if via == Via::Tool && step.kind == ToolKind::Own {
            step.kind = ToolKind::Delegation;
        }
    }
}

/// Completes each tool step from the call that asked for it, in the reply before it.
pub fn link_tool_calls(run: &mut Run, messages: &Pool<Message>) {
    let mut unanswered: Vec<&ToolCall> = Vec::new();
    for step in &mut run.steps {
        match step {
            Step::Model(step) => {
                let reply = step.content.reply.map(|id| &messages[id]);
                unanswered = reply.iter().flat_map(|reply| &reply.calls).collect();
            }
            Step::Tool(step) => {
                if let Some(index) = call_of(step, &unanswered) {
                    complete(step, unanswered.remove(index));
                }
            }
        }
    }
    add_results(run, messages);
}

/// Some frameworks record a tool's result only in the next request to the model.
fn add_results(run: &mut Run, messages: &Pool<Message>) {
    let mut sent_next = &[][..];
    for step in run.steps.iter_mut().rev() {
        match step {
            Step::Model(step) => sent_next = &step.content.history,
            Step::Tool(step) if step.result.reveal().is_null() && !step.call_id.is_empty() => {
                let mut sent = sent_next.iter().map(|id| &messages[*id]);
                if let Some(told) = sent.rfind(|message| message.answers == step.call_id) {
                    step.result = told.text.map(|text| text.as_str().into());
                }
            }
            Step::Tool(_) => {}
        }
    }
}

fn call_of(step: &ToolStep, calls: &[&ToolCall]) -> Option<usize> {
    let likeness = |index: &usize| {
        let call = calls[*index];
        (call.id == step.call_id, call.arguments == step.arguments)
    };
    let same_name = (0..calls.len()).filter(|index| calls[*index].name == step.name);
    // A span for a handoff is named after the agents, not after the tool, and comes when the other calls are done.
    let last_left = (step.kind == ToolKind::Handoff && calls.len() == 1).then_some(0);
    same_name.rev().max_by_key(likeness).or(last_left)
}

fn complete(step: &mut ToolStep, call: &ToolCall) {
    step.name.clone_from(&call.name);
    if step.call_id.is_empty() {
        step.call_id.clone_from(&call.id);
    }
    // Some frameworks record a lone argument as bare text, some record them by position, and some record none.
    let own = step.arguments.reveal();
    let is_positional = own["args"].is_array() && own["kwargs"].is_object();
    if (!own.is_object() || is_positional) && call.arguments.reveal().is_object() {
        step.arguments = call.arguments.clone();
    }
}
