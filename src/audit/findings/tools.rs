//! Findings in the tools that agents hold.

use std::collections::BTreeMap;

use super::kind::Kind;
use crate::audit::advice::Advice;
use crate::audit::profile::Profiles;
use crate::audit::report::{AgentReport, Finding};
use crate::trace::Traffic;
use crate::words::list;

/// Past this many tools, a model picks the right one less often.
pub const MOST_TOOLS: usize = 30;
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

/// Whether it is a tool that frameworks give to every agent.
pub fn is_plumbing(tool: &str) -> bool {
    PLUMBING.contains(&tool) || tool.starts_with("transfer_")
}

/// A finding for each tool that several agents hold.
pub fn shared_tools(traffic: &Traffic, profiles: &Profiles) -> Vec<Finding> {
    if traffic.intake.agents_share_built_in_tools() {
        return Vec::new();
    }
    let mut holders = BTreeMap::<&str, Vec<&str>>::new();
    for (agent, profile) in profiles {
        for tool in &profile.tools {
            holders.entry(tool).or_default().push(agent);
        }
    }
    let mut findings = Vec::new();
    for (tool, agents) in holders {
        if agents.len() > 1 && !is_plumbing(tool) {
            let who = list(&agents, 6);
            let message = format!(
                "{who} each have the tool {tool}. Once they are one agent, it needs only one copy."
            );
            let source = format!("trace {}", profiles[agents[0]].example_trace);
            findings.push(Kind::SharedTool.finding(&agents, message, source));
        }
    }
    findings
}

/// A finding if the worklist would leave the main agent with more tools than a model picks well from.
pub fn too_many_tools(agents: &[AgentReport], advice: &[Advice]) -> Option<Finding> {
    let count = advice.last()?.effect.hazards.main_tools;
    if count <= MOST_TOOLS {
        return None;
    }
    let main = agents.iter().find(|agent| agent.is_entry)?;
    let message = format!(
        "With the worklist done, the main agent would have {count} tools. \
         Past {MOST_TOOLS}, models pick the right one less often, so load the rare ones through tool search."
    );
    let source = format!("trace {} and others", main.example_traces.first()?);
    Some(Kind::TooManyTools.finding(&[&main.name], message, source))
}
