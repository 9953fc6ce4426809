//! Each agent's prompt and tools. What differs between conversations may be a customer's, and is left out.

mod prompt;
mod tools;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;
pub use prompt::Prompt;
use serde::{Deserialize, Serialize};
pub use tools::Input;

use super::sampled::Sampled;
use super::wording::{Line, Name};
use crate::config::Config;
use crate::recording::{ToolDefinition, ToolKind};
use crate::trace::{Definition, Traffic};

/// Every agent's profile, by its name.
pub type Profiles = BTreeMap<String, Profile>;

/// How one agent is set up, as far as files and traces show.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub prompt: Prompt,
    /// What its caller is told about it.
    pub description: String,
    /// Its own tools, without those that reach other agents.
    pub tools: Vec<ToolDefinition>,
    /// The arguments of its tools whose values came from its brief.
    pub inputs: Vec<Input>,
    /// The tools that were seen to fail or refuse, and so check something themselves.
    pub refusing_tools: BTreeSet<String>,
    pub example_trace: String,
}

pub(super) fn of(
    traffic: &Traffic,
    sampled: &Sampled,
    config: &Config,
    definitions: &BTreeMap<String, Definition>,
) -> Result<Profiles> {
    let purposes = Purposes::new(traffic, sampled);
    let mut profiles = Profiles::new();
    let mut descriptions = BTreeMap::new();
    for (agent, runs) in traffic.agents.iter().zip(&sampled.by_agent) {
        let defined_in = definitions.get(agent).map(|found| found.path.clone());
        let prompt = match config.agent(agent).prompt.or(defined_in) {
            Some(path) => Prompt::read(&path, config)?,
            None => Prompt::traced(runs, sampled),
        };
        let mut own_tools = Vec::new();
        for tool in tools::definitions(runs) {
            match purposes.of(&tool.name, agent) {
                Purpose::OwnWork => own_tools.push(tool),
                Purpose::Reaches(other) => {
                    descriptions.entry(other).or_insert(tool.description);
                }
                Purpose::ReachesUnnamedAgent => {}
            }
        }
        let example_trace = runs.first().map(|run| sampled.trace_id(run.record.trace));
        let profile = Profile {
            prompt,
            description: String::new(),
            tools: own_tools,
            inputs: tools::inputs(runs),
            refusing_tools: tools::refusing(runs),
            example_trace: example_trace.unwrap_or_default().into(),
        };
        profiles.insert(agent.clone(), profile);
    }
    for (agent, description) in descriptions {
        profiles.entry(agent.into()).or_default().description = description;
    }
    Ok(profiles)
}

/// What a tool is for.
enum Purpose<'a> {
    OwnWork,
    /// It runs, or hands off to, the agent that its name holds.
    Reaches(&'a str),
    ReachesUnnamedAgent,
}

/// Tells what a tool is for: by what its calls did, or by its name if it was never called.
struct Purposes<'a> {
    agents: Vec<Name<'a>>,
    called_as: HashMap<&'a str, ToolKind>,
}

impl<'a> Purposes<'a> {
    fn new(traffic: &'a Traffic, sampled: &Sampled<'a>) -> Self {
        let steps = sampled.runs().flat_map(|sampled| sampled.run.tool_steps());
        Purposes {
            agents: traffic.agents.iter().map(|name| Name::new(name)).collect(),
            called_as: steps.map(|step| (step.name.as_str(), step.kind)).collect(),
        }
    }

    fn of(&self, tool: &str, holder: &str) -> Purpose<'a> {
        let mentions = Line::new(tool).mentions(&self.agents);
        let named = mentions.iter().find(|mention| mention.agent != holder);
        match (self.called_as.get(tool), named) {
            (Some(ToolKind::Own), _) => Purpose::OwnWork,
            (Some(_), Some(named)) => Purpose::Reaches(named.agent),
            (Some(_), None) => Purpose::ReachesUnnamedAgent,
            (None, Some(named)) if named.is_sure || named.agent == tool => {
                Purpose::Reaches(named.agent)
            }
            (None, _) => Purpose::OwnWork,
        }
    }
}
