//! What each subagent of a harness such as Claude Code costs, and which of its tools it leaves unused.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::sampled::{Sampled, SampledRun};
use crate::prices::{Prices, UNNAMED_MODEL};
use crate::recording::{ModelStep, Tokens};
use crate::trace::{self, Definition, Traffic};

/// Claude Code has had two names for the tool that starts a subagent.
const STARTS_SUBAGENT: [&str; 2] = ["Task", "Agent"];

/// One subagent's costs. `None` is unknown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subagent {
    pub name: String,
    /// Totals over all of its runs.
    pub models: Vec<ModelCost>,
    /// The sampled runs whose steps were recorded. The fields below rest on them.
    pub runs_read: usize,
    /// The mean input of a run's first model call, which it pays before it does any work.
    pub start_tokens: Option<f64>,
    pub start_dollars: Option<f64>,
    /// The tools that its definition grants and no run called. `None` where no list grants them.
    pub unused_tools: Option<Vec<String>>,
}

/// What one subagent spent on one model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelCost {
    pub model: String,
    pub fresh_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub dollars: Option<f64>,
}

/// It is empty for traces that no harness wrote.
pub fn of(
    traffic: &Traffic,
    sampled: &Sampled,
    definitions: &BTreeMap<String, Definition>,
    prices: &Prices,
) -> Vec<Subagent> {
    if !trace::is_from_harness(traffic) {
        return Vec::new();
    }
    let mut costs = model_costs(traffic, prices);
    let mut subagents = Vec::new();
    for (agent, name) in traffic.agents.iter().enumerate() {
        if traffic.is_entry[agent] {
            continue;
        }
        let runs = &sampled.by_agent[agent];
        let first_calls: Vec<_> = runs.iter().filter_map(first_call).collect();
        let tokens = first_calls
            .iter()
            .map(|call| Some(call.tokens.input()? as f64));
        let dollars = first_calls.iter().map(|call| input_dollars(call, prices));
        let granted = definitions.get(name).map(|definition| &definition.tools);
        subagents.push(Subagent {
            name: name.clone(),
            models: std::mem::take(&mut costs[agent]),
            runs_read: first_calls.len(),
            start_tokens: mean(tokens),
            start_dollars: mean(dollars),
            unused_tools: granted
                .filter(|granted| !granted.is_empty() && !first_calls.is_empty())
                .map(|granted| unused(granted, runs)),
        });
    }
    subagents
}

/// By agent.
fn model_costs(traffic: &Traffic, prices: &Prices) -> Vec<Vec<ModelCost>> {
    let mut costs = vec![Vec::new(); traffic.agents.len()];
    for spending in &traffic.spending {
        let spent = spending.spent;
        let Some(agent) = spending.agent.filter(|_| spent.input + spent.output > 0) else {
            continue;
        };
        let tokens = spent.tokens();
        costs[agent as usize].push(ModelCost {
            model: spending.model.clone(),
            fresh_tokens: tokens.fresh,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
            output_tokens: tokens.output,
            dollars: prices.dollars(&spending.model, &tokens),
        });
    }
    costs
}

/// `None` where only the run's total was recorded.
fn first_call<'a>(sampled: &SampledRun<'a>) -> Option<&'a ModelStep> {
    let mut steps = sampled.run.model_steps();
    steps.find(|step| step.calls == 1 && step.tokens.input() > Some(0))
}

fn input_dollars(call: &ModelStep, prices: &Prices) -> Option<f64> {
    let input = Tokens {
        output: Some(0),
        ..call.tokens
    };
    prices.dollars(call.model.as_deref().unwrap_or(UNNAMED_MODEL), &input)
}

/// `None` if there is no figure, or one is unknown.
fn mean(figures: impl ExactSizeIterator<Item = Option<f64>>) -> Option<f64> {
    let count = figures.len();
    let sum: f64 = figures.sum::<Option<f64>>()?;
    (count > 0).then(|| sum / count as f64)
}

fn unused(granted: &[String], runs: &[SampledRun]) -> Vec<String> {
    let steps = runs.iter().flat_map(|sampled| sampled.run.tool_steps());
    let called: BTreeSet<&str> = steps.map(|step| step.name.as_str()).collect();
    let is_unused = |grant: &&String| !called.iter().any(|tool| grants(grant, tool));
    granted.iter().filter(is_unused).cloned().collect()
}

/// A grant is a tool, a tool with a rule such as `Bash(git:*)`, a pattern, or a whole MCP server.
fn grants(grant: &str, tool: &str) -> bool {
    let name = grant.split('(').next().unwrap_or(grant).trim();
    if let Some(prefix) = name.strip_suffix('*') {
        return tool.starts_with(prefix);
    }
    let is_its_server = tool
        .strip_prefix(name)
        .is_some_and(|rest| rest.starts_with("__"));
    let is_renamed = STARTS_SUBAGENT.contains(&name) && STARTS_SUBAGENT.contains(&tool);
    name == tool || is_its_server || is_renamed
}

#[cfg(test)]
mod tests {
    use super::grants;

    #[test]
    fn a_grant_may_have_a_rule_or_cover_a_server() {
        assert!(grants("Bash(git:*)", "Bash"));
        assert!(grants("mcp__github", "mcp__github__list_issues"));
        assert!(grants("mcp__github__*", "mcp__github__list_issues"));
        assert!(grants("Task", "Agent"));
        assert!(!grants("Bash", "BashOutput"));
        assert!(!grants("mcp__git", "mcp__github__list_issues"));
    }
}
