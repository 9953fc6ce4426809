//! What a row counts in a recording: calls, tokens, models and the route.

use std::collections::BTreeMap;

use super::row::{Row, Usage};
use super::timeline::{self, UNNAMED_AGENT};
use crate::prices::UNNAMED_MODEL;
use crate::recording::{ModelStep, Recording, Step};

const NO_USAGE: Usage = Usage {
    calls: Some(0),
    input_tokens: Some(0),
    output_tokens: Some(0),
    cached_tokens: None,
    cache_write_tokens: None,
};

/// The tokens that were reported, which is what a budget can count.
#[derive(Clone, Copy, Default)]
pub struct ReportedTokens {
    pub input: u64,
    pub output: u64,
}

impl ReportedTokens {
    pub fn of(recording: &Recording) -> Self {
        let mut sum = ReportedTokens::default();
        for (_, step) in recording.model_steps() {
            sum.input = sum.input.saturating_add(step.tokens.input().unwrap_or(0));
            sum.output = sum.output.saturating_add(step.tokens.output.unwrap_or(0));
        }
        sum
    }

    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

/// A row with only the counts, the models and the route.
pub fn measures(recording: &Recording) -> Row {
    let mut total = NO_USAGE;
    let mut by_agent = BTreeMap::new();
    let mut by_model = BTreeMap::new();
    let mut first_model = None;
    let mut route = Vec::new();
    let mut tool_calls = 0;
    for (run, step) in recording.turns.iter().flat_map(timeline::steps) {
        route.extend(run.agent.clone());
        let Step::Model(step) = step else {
            tool_calls += 1;
            continue;
        };
        let agent = run.agent.as_deref().unwrap_or(UNNAMED_AGENT);
        add(&mut total, step);
        add(by_agent.entry(agent.into()).or_insert(NO_USAGE), step);
        if was_cancelled(step) {
            continue;
        }
        if first_model.is_none() {
            first_model = step.model.clone();
        }
        if step.calls > 0 {
            let model = step.model.as_deref().unwrap_or(UNNAMED_MODEL);
            add(by_model.entry(model.into()).or_insert(NO_USAGE), step);
        }
    }
    route.dedup();
    // With no report of a model call, the counts are unknown and not zero.
    if total.calls == Some(0) {
        total = Usage::default();
    }
    Row {
        in_tokens: total.input_tokens,
        out_tokens: total.output_tokens,
        cached_tokens: total.cached_tokens,
        cache_write_tokens: total.cache_write_tokens,
        model_calls: total.calls,
        tool_calls: (tool_calls > 0 || total.calls.is_some()).then_some(tool_calls),
        model: first_model,
        by_agent: (!by_agent.is_empty()).then(|| by_agent.into()),
        by_model: by_model.into(),
        route: (!route.is_empty()).then_some(route),
        ..Row::default()
    }
}

/// Whether the call failed before any token was counted.
fn was_cancelled(step: &ModelStep) -> bool {
    step.failed && step.tokens.is_unknown()
}

fn add(usage: &mut Usage, step: &ModelStep) {
    usage.calls = usage.calls.map(|calls| calls.saturating_add(step.calls));
    let owes_a_count = step.calls > 0 && !was_cancelled(step);
    let sum = |total: Option<u64>, count: Option<u64>| match count {
        Some(count) => total.map(|total| total.saturating_add(count)),
        None if owes_a_count => None,
        None => total,
    };
    usage.input_tokens = sum(usage.input_tokens, step.tokens.input());
    usage.output_tokens = sum(usage.output_tokens, step.tokens.output);
    add_if_any(&mut usage.cached_tokens, step.tokens.cache_read);
    add_if_any(&mut usage.cache_write_tokens, step.tokens.cache_write);
}

fn add_if_any(total: &mut Option<u64>, count: Option<u64>) {
    if let Some(count @ 1..) = count {
        *total = Some(total.unwrap_or(0).saturating_add(count));
    }
}
