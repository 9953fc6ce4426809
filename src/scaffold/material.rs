//! What the drafts for one agent are made from, and whether any of it is traced text.

use anyhow::Result;
use serde_json::json;

use crate::audit::profile::{Input, Prompt};
use crate::audit::{AgentReport, Audit};
use crate::config::Config;
use crate::recording::ToolDefinition;

/// An agent's prompt and tools, from the user's files where they are named and otherwise from the traces.
#[derive(Default)]
pub struct Material {
    pub prompt: Prompt,
    pub description: String,
    pub tools: Vec<ToolDefinition>,
    pub inputs: Vec<Input>,
    /// Whether it holds text from traces, so that what is made from it must stay out of git.
    pub is_traced: bool,
}

impl Material {
    /// The prompt alone, which is all that a router gives to a draft.
    pub fn of_router(agent: &AgentReport, audit: &Audit, config: &Config) -> Result<Self> {
        let mut material = Material::default();
        let profile = audit.profiles.get(&agent.name);
        if let Some(path) = config.agent(&agent.name).prompt {
            material.prompt = Prompt::read(&path, config)?;
        } else if let Some(profile) = profile {
            material.prompt = profile.traced.reveal().prompt.clone();
            let prompt = &mut material.prompt;
            let last = prompt.lines.last().map_or(0, |(number, _)| *number);
            let further = (last + 1..).zip(prompt.further_lines.clone());
            prompt.lines.extend(further);
            material.is_traced = !prompt.lines.is_empty();
        }
        Ok(material)
    }

    /// A recorded audit has no profiles, so the prompt's file and the tools' names stand in.
    pub fn of_specialist(agent: &AgentReport, audit: &Audit, config: &Config) -> Result<Self> {
        let mut material = Material::of_router(agent, audit, config)?;
        if let Some(profile) = audit.profiles.get(&agent.name) {
            let traced = profile.traced.reveal().clone();
            let has_text =
                |tool: &ToolDefinition| !tool.description.is_empty() || !tool.parameters.is_null();
            material.is_traced |= !traced.description.is_empty()
                || !traced.inputs.is_empty()
                || traced.tools.iter().any(has_text);
            material.description = traced.description;
            material.tools = traced.tools;
            material.inputs = traced.inputs;
        }
        for name in &agent.tools {
            if material.tools.iter().all(|tool| tool.name != *name) {
                material.tools.push(ToolDefinition {
                    name: name.clone(),
                    ..ToolDefinition::default()
                });
            }
        }
        for tool in &mut material.tools {
            if tool.parameters.is_null() {
                tool.parameters = json!({"type": "object", "properties": {}});
            }
        }
        Ok(material)
    }
}
