//! Rule: an agent with no model call inside it made the calls that ran beside it while it was open.

use super::family::{Family, is_marked_as_agent};
use crate::trace::assembly::record::SpanRecord;
use crate::trace::vocabulary::Role;

/// An open agent is looked for among this many that began last, which keeps the search linear.
const MOST_OPEN_AGENTS: usize = 64;

pub fn adopt_calls_beside(family: &mut Family) {
    let agents = agents_without_calls(family);
    if agents.is_empty() {
        return;
    }
    let mut calls_model = vec![false; family.spans.len()];
    let mut beside = Vec::new();
    for (index, span) in family.spans.iter().enumerate() {
        let is_call = matches!(span.role, Role::Model) || span.role.is_tool_call();
        if is_call && let Some(agent) = only_agent_around(span, &agents, family.spans) {
            calls_model[agent] |= span.role == Role::Model;
            beside.push((index, agent));
        }
    }
    for (call, agent) in beside {
        // Tool calls alone may be the caller's, made while it waited.
        if calls_model[agent] {
            family.move_under(call, agent);
        }
    }
}

/// Sorted by parent, then by start.
fn agents_without_calls(family: &Family) -> Vec<usize> {
    let mut holds_call = vec![false; family.spans.len()];
    for &index in family.top_down.iter().rev() {
        if let Some(parent) = family.parents[index] {
            holds_call[parent] |= holds_call[index] || family.spans[index].role == Role::Model;
        }
    }
    let mut agents = Vec::new();
    for (index, span) in family.spans.iter().enumerate() {
        if !is_marked_as_agent(span) || holds_call[index] || !span.is_timed() {
            continue;
        }
        // Calls directly under another agent are that one's, unless this one reports tokens that it must have spent.
        let has_rival = matches!(
            family.parent_role(index),
            Some(Role::Agent | Role::Unnamed | Role::Node | Role::Model)
        );
        if span.has_usage() || !has_rival {
            agents.push(index);
        }
    }
    agents.sort_unstable_by_key(|at| (family.spans[*at].parent, family.spans[*at].start));
    agents
}

/// Where two agents were open, nothing says whose the call was.
fn only_agent_around(call: &SpanRecord, agents: &[usize], spans: &[SpanRecord]) -> Option<usize> {
    let begun = agents
        .partition_point(|at| (spans[*at].parent, spans[*at].start) <= (call.parent, call.start));
    let latest = agents[..begun].iter().rev().take(MOST_OPEN_AGENTS);
    let mut around = latest
        .take_while(|at| spans[**at].parent == call.parent)
        .filter(|at| spans[**at].encloses(call));
    let agent = around.next()?;
    around.next().is_none().then_some(*agent)
}
