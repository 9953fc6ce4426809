//! The tools that production was seen to call.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::recording::Recording;
use crate::trace::citation_of;

/// A tool that answered a call in the sampled conversations.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsedTool {
    pub name: String,
    /// The agents that called it.
    pub agents: Vec<String>,
    pub example_trace: String,
}

pub fn used_in<'a>(recordings: impl Iterator<Item = &'a Recording>) -> Vec<UsedTool> {
    let mut tools = BTreeMap::new();
    for run in recordings.flat_map(Recording::runs) {
        // A model may make up a name, and such a call fails.
        let answered = run.own_tool_steps().filter(|step| !step.failed);
        for step in answered.filter(|step| !step.name.is_empty()) {
            let tool = tools.entry(&step.name).or_insert_with(|| UsedTool {
                name: step.name.clone(),
                agents: Vec::new(),
                example_trace: citation_of(run.trace.reveal()),
            });
            if let Some(agent) = run.agent.as_ref().filter(|own| !tool.agents.contains(own)) {
                tool.agents.push(agent.clone());
            }
        }
    }
    tools.into_values().collect()
}
