//! Each agent's prompt and tools. Whatever text the traces give may be a customer's, and is kept private.

mod prompt;
mod targets;
mod tools;
mod varying;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;
pub use prompt::Prompt;
use serde::{Deserialize, Serialize};
pub use targets::MissingTarget;
pub use tools::Input;
pub use varying::PLACEHOLDER;

use self::targets::Known;
use super::sampled::Sampled;
use super::wording::{Line, Name};
use crate::config::Config;
use crate::recording::{Private, ToolDefinition, ToolKind};
use crate::trace::{Definition, Traffic};

/// Every agent's profile, by its name.
pub type Profiles = BTreeMap<String, Profile>;

/// How one agent is set up, as far as files and traces show.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// The prompt in the file that onefold.toml names.
    pub named_prompt: Option<Prompt>,
    /// The names of its own tools, without those that reach other agents.
    pub tools: Vec<String>,
    /// Whether the traces hold the list of tools that its model was offered. Otherwise a tool may go unseen.
    pub has_tool_list: bool,
    /// Those of the traced inputs that a tool's schema declares.
    pub inputs: Vec<Input>,
    /// The tools that were seen to fail or refuse, and so check something themselves.
    pub refusing_tools: BTreeSet<String>,
    pub example_trace: String,
    /// Only the plan's cache stores this, in a folder that git ignores.
    #[serde(with = "Private")]
    pub traced: Private<Traced>,
}

impl Profile {
    /// The prompt in the named file, or else the traced one.
    pub fn prompt(&self) -> &Prompt {
        let traced = &self.traced.reveal().prompt;
        self.named_prompt.as_ref().unwrap_or(traced)
    }
}

/// A tool through which an agent reaches another.
#[derive(Clone, Serialize, Deserialize)]
pub struct Route {
    /// `None` for a tool that takes the agent as an argument.
    pub agent: Option<String>,
    pub tool: ToolDefinition,
}

/// What the traces say of an agent in their own words.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Traced {
    /// It is empty where onefold.toml names a file.
    pub prompt: Prompt,
    /// What its caller is told about it.
    pub description: String,
    pub tools: Vec<ToolDefinition>,
    pub routes: Vec<Route>,
    /// The arguments of its tools whose values came from its brief.
    pub inputs: Vec<Input>,
    pub missing_targets: Vec<MissingTarget>,
}

pub(super) fn of(
    traffic: &Traffic,
    sampled: &Sampled,
    config: &Config,
    definitions: &BTreeMap<String, Definition>,
) -> Result<Profiles> {
    let purposes = Purposes::new(traffic, sampled);
    let mut own_tools = BTreeMap::<&str, Vec<ToolDefinition>>::new();
    let mut routes = BTreeMap::<&str, Vec<Route>>::new();
    let mut descriptions = BTreeMap::new();
    let mut every_tool = Vec::new();
    for (agent, runs) in traffic.agents.iter().zip(&sampled.by_agent) {
        for tool in tools::definitions(runs) {
            every_tool.push(tool.clone());
            let reached = match purposes.of(&tool.name, agent) {
                Purpose::OwnWork => {
                    own_tools.entry(agent).or_default().push(tool);
                    continue;
                }
                Purpose::Reaches(other) => Some(other),
                Purpose::ReachesUnnamedAgent => None,
            };
            if let Some(other) = reached
                && !tool.description.is_empty()
            {
                descriptions
                    .entry(other)
                    .or_insert(tool.description.clone());
            }
            routes.entry(agent).or_default().push(Route {
                agent: reached.map(String::from),
                tool,
            });
        }
    }
    let every_agent = traffic.agents.iter().chain(definitions.keys());
    let known = Known::new(every_agent, &every_tool, sampled);

    let mut profiles = Profiles::new();
    for (agent, runs) in traffic.agents.iter().zip(&sampled.by_agent) {
        let mut named_prompt = None;
        let mut traced = Traced {
            prompt: Prompt::default(),
            description: descriptions.remove(agent.as_str()).unwrap_or_default(),
            tools: own_tools.remove(agent.as_str()).unwrap_or_default(),
            routes: routes.remove(agent.as_str()).unwrap_or_default(),
            inputs: tools::inputs(runs),
            missing_targets: Vec::new(),
        };
        if let Some(path) = config.agent(agent).prompt {
            named_prompt = Some(Prompt::read(&path, config)?);
        } else if let Some(definition) = definitions.get(agent) {
            traced.prompt = Prompt::defined(agent, &definition.path, config)?;
        } else {
            traced.prompt = Prompt::traced(runs, sampled);
        }
        let mut calls = runs.iter().flat_map(|sampled| sampled.run.model_steps());
        let has_tool_list = calls.any(|call| !call.content.tools.is_empty());
        if has_tool_list && !may_reach_unlisted(&traced) {
            let prompt = named_prompt.as_ref().unwrap_or(&traced.prompt);
            traced.missing_targets = known.missing_from(prompt);
        }
        let mut inputs = traced.inputs.clone();
        inputs.retain(|input| sampled.is_in_a_schema(&input.name));
        let example_trace = runs.first().map(|run| sampled.cite(run.record.trace));
        let profile = Profile {
            named_prompt,
            tools: traced.tools.iter().map(|tool| tool.name.clone()).collect(),
            has_tool_list,
            inputs,
            refusing_tools: tools::refusing(runs),
            example_trace: example_trace.unwrap_or_default(),
            traced: Private::new(traced),
        };
        profiles.insert(agent.clone(), profile);
    }
    Ok(profiles)
}

/// Whether an agent has a way to agents or tools that its list of tools does not name.
fn may_reach_unlisted(traced: &Traced) -> bool {
    let finds_more = |tool: &ToolDefinition| {
        let name = Line::new(&tool.name);
        name.has("skill skills")
            || name.has("search") && name.has("tools")
            || tool.name == "tool_search"
    };
    traced.routes.iter().any(|route| route.agent.is_none()) || traced.tools.iter().any(finds_more)
}

/// What a tool is for.
enum Purpose<'a> {
    OwnWork,
    /// It runs, or hands off to, this agent.
    Reaches(&'a str),
    ReachesUnnamedAgent,
}

/// Tells what a tool is for: by what its calls did, or by its name if it was never called.
struct Purposes<'a> {
    agents: Vec<Name<'a>>,
    called_as: HashMap<&'a str, ToolKind>,
    /// Each tool with each agent that it was seen to start.
    started: BTreeSet<(&'a str, &'a str)>,
}

impl<'a> Purposes<'a> {
    fn new(traffic: &'a Traffic, sampled: &Sampled<'a>) -> Self {
        let steps = sampled.runs().flat_map(|sampled| sampled.run.tool_steps());
        Purposes {
            agents: traffic.agents.iter().map(|name| Name::new(name)).collect(),
            called_as: steps.map(|step| (step.name.as_str(), step.kind)).collect(),
            started: sampled.started_by_tools(),
        }
    }

    fn of(&self, tool: &str, holder: &str) -> Purpose<'a> {
        let mentions = Line::new(tool).mentions(&self.agents);
        let named = mentions.iter().find(|mention| mention.agent != holder);
        match (self.called_as.get(tool), named) {
            (Some(ToolKind::Own), _) => Purpose::OwnWork,
            (Some(_), Some(named)) => Purpose::Reaches(named.agent),
            (Some(_), None) => self.by_what_it_started(tool),
            (None, Some(named)) if named.is_sure || named.agent == tool => {
                Purpose::Reaches(named.agent)
            }
            (None, _) => Purpose::OwnWork,
        }
    }

    /// The purpose of a route whose name holds no agent's.
    fn by_what_it_started(&self, tool: &str) -> Purpose<'a> {
        let takes_an_agent = Line::new(tool).has("agent subagent coworker task delegate");
        let started = Vec::from_iter(self.started.iter().filter(|(own, _)| *own == tool));
        match started[..] {
            [(_, agent)] if !takes_an_agent => Purpose::Reaches(agent),
            _ => Purpose::ReachesUnnamedAgent,
        }
    }
}
