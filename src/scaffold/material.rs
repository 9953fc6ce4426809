//! What the drafts for one agent are made from, and whether any of it is traced text.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::audit::profile::{Input, MissingTarget, Prompt, Route};
use crate::audit::{AgentReport, Audit};
use crate::config::Config;
use crate::recording::ToolDefinition;

/// An agent's prompt and tools, from the user's files where they are named and otherwise from the traces.
#[derive(Default)]
pub struct Material {
    pub prompt: Prompt,
    /// Whether the prompt is from a file that the user named, and so is as the app has it today.
    pub is_prompt_named: bool,
    pub description: String,
    pub tools: Vec<ToolDefinition>,
    pub routes: Vec<Route>,
    /// Whether the traces hold its tools as they were offered, and not just their calls.
    pub has_tool_list: bool,
    pub refusing_tools: BTreeSet<String>,
    pub inputs: Vec<Input>,
    pub missing_targets: Vec<MissingTarget>,
}

/// Whether a definition holds more than a name, and so holds text from the traces.
pub fn has_text(tool: &ToolDefinition) -> bool {
    !tool.description.is_empty() || !tool.parameters.is_null()
}

impl Material {
    /// A recorded audit has no profiles, so the prompt's file and the tools' names stand in.
    pub fn of(agent: &AgentReport, audit: &Audit, config: &Config) -> Result<Self> {
        let mut material = Material::default();
        if let Some(profile) = audit.profiles.get(&agent.name) {
            let traced = profile.traced.reveal().clone();
            material = Material {
                prompt: with_further_lines(traced.prompt),
                is_prompt_named: false,
                description: traced.description,
                tools: traced.tools,
                routes: traced.routes,
                has_tool_list: profile.has_tool_list,
                refusing_tools: profile.refusing_tools.clone(),
                inputs: traced.inputs,
                missing_targets: traced.missing_targets,
            };
        }
        if let Some(path) = config.agent(&agent.name).prompt {
            material.prompt = Prompt::read(&path, config)?;
            material.is_prompt_named = true;
        }
        remove_indent(&mut material.prompt);
        for name in &agent.tools {
            let routes = material.routes.iter().map(|route| &route.tool);
            if routes.chain(&material.tools).all(|tool| tool.name != *name) {
                material.tools.push(ToolDefinition {
                    name: name.clone(),
                    ..ToolDefinition::default()
                });
            }
        }
        Ok(material)
    }

    pub fn is_prompt_seen(&self) -> bool {
        self.is_prompt_named || !self.prompt.lines.is_empty()
    }

    pub fn is_prompt_traced(&self) -> bool {
        self.is_prompt_seen() && !self.is_prompt_named
    }

    /// Whether drafts of this agent's own work hold text from traces, and so must stay out of git.
    pub fn is_traced(&self) -> bool {
        self.is_prompt_traced()
            || !self.description.is_empty()
            || !self.inputs.is_empty()
            || self.tools.iter().any(has_text)
    }
}

fn with_further_lines(mut prompt: Prompt) -> Prompt {
    let last = prompt.lines.last().map_or(0, |(number, _)| *number);
    let further = (last + 1..).zip(prompt.further_lines.clone());
    prompt.lines.extend(further);
    prompt
}

/// Takes off the indent that all lines have from a string in source code.
fn remove_indent(prompt: &mut Prompt) {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let written = prompt
        .lines
        .iter()
        .filter(|(_, line)| !line.trim().is_empty());
    let shared = written.map(|(_, line)| indent(line)).min().unwrap_or(0);
    for (_, line) in &mut prompt.lines {
        line.replace_range(..shared.min(indent(line)), "");
    }
}
