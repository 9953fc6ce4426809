//! Faults that a migration should mend on its way. Each rule would rather miss one than report a false one.

mod calls;
mod prompts;

use std::collections::{BTreeMap, BTreeSet};

use super::report::{Audit, Finding};
use crate::change::Verdict;
use crate::config::Config;
use crate::trace::{Format, Sample, Traffic};
use crate::words::list;

/// Past this many tools, a model picks the right one less often.
const MOST_TOOLS: usize = 30;
/// Frameworks give these to every agent.
const PLUMBING: [&str; 8] = [
    "load_skill",
    "search_tools",
    "final_result",
    "final_answer",
    "transfer_to_agent",
    "handoff_to_agent",
    "think",
    "exit_loop",
];

fn finding(
    kind: &str,
    agents: &[&str],
    message: String,
    source: String,
    keyword_based: bool,
) -> Finding {
    Finding {
        kind: kind.into(),
        agents: agents.iter().map(|agent| agent.to_string()).collect(),
        message,
        source,
        keyword_based,
    }
}

fn is_plumbing(tool: &str) -> bool {
    PLUMBING.contains(&tool) || tool.starts_with("transfer_")
}

pub fn find(
    audit: &Audit,
    traffic: &Traffic,
    sample: &Sample,
    sampled: &[u64],
    config: &Config,
) -> Vec<Finding> {
    // A coding agent's subagents share its built-in tools by design.
    let shares_by_design = traffic.intake.formats.contains_key(&Format::ClaudeCode);
    let mut findings = calls::find(traffic, sample, sampled);
    findings.extend(prompts::find(audit, config));
    findings.extend(shared_tools(audit).filter(|_| !shares_by_design));
    findings.extend(too_many_tools(audit));
    findings
}

fn shared_tools(audit: &Audit) -> impl Iterator<Item = Finding> {
    let mut holders = BTreeMap::<&str, Vec<&str>>::new();
    for (agent, profile) in &audit.profiles {
        profile
            .tools
            .iter()
            .filter(|tool| !is_plumbing(&tool.name))
            .for_each(|tool| holders.entry(&tool.name).or_default().push(agent));
    }
    holders
        .into_iter()
        .filter(|(_, agents)| agents.len() > 1)
        .map(|(tool, agents)| {
            let message = format!(
                "{} each wrap the tool {tool}. One loop needs it once.",
                list(&agents, 6)
            );
            finding(
                "shared-tool",
                &agents,
                message,
                format!("trace {}", audit.profiles[agents[0]].example_trace),
                false,
            )
        })
}

fn too_many_tools(audit: &Audit) -> Option<Finding> {
    let moves_up =
        |verdict: Verdict| matches!(verdict, Verdict::Main | Verdict::Fold | Verdict::Merge);
    let (inside, outside): (Vec<_>, Vec<_>) = audit
        .agents
        .iter()
        .partition(|agent| moves_up(agent.verdict) && !agent.built_in);
    let offered = inside
        .iter()
        .filter_map(|agent| audit.profiles.get(&agent.name))
        .flat_map(|profile| &profile.tools)
        .map(|tool| &tool.name);
    let count = offered
        .chain(inside.iter().flat_map(|agent| &agent.tools))
        .collect::<BTreeSet<_>>()
        .len()
        + outside.len();
    let main = inside
        .first()
        .filter(|_| count > MOST_TOOLS && !audit.worklist.is_empty())?;
    let message = format!(
        "With the worklist done and merged agents folded, the main agent would have {count} tools. Past {MOST_TOOLS}, models pick worse: defer the rare ones behind tool search."
    );
    Some(finding(
        "too-many-tools",
        &[&main.name],
        message,
        format!("trace {} and others", main.example_traces.first()?),
        false,
    ))
}
