//! What a tool has to enforce once it moves up to the main agent.

use serde::Serialize;
use serde_json::Value;

use super::work::Work;
use crate::audit::wording::{Line, sounds_like_a_read, sounds_like_a_write, words};
use crate::config::Config;
use crate::prompt::{self, Note};
use crate::recording::ToolDefinition;

/// A tool that a fold moves, as its page sees it.
#[derive(Serialize)]
pub struct MovedTool<'a> {
    #[serde(flatten)]
    pub definition: &'a ToolDefinition,
    agent: &'a str,
    writes: bool,
    /// Whether `writes` is a guess from its name.
    is_guessed: bool,
    /// The inputs that pick out a record, which may be another user's.
    record_inputs: Vec<&'a str>,
    bans: Vec<Note>,
    /// Whether it has a ban to enforce, or was seen to refuse.
    may_refuse: bool,
}

/// Whether a tool surely changes nothing.
pub fn only_reads(tool: &str, config: &Config) -> bool {
    match &config.writes {
        Some(listed) => listed.iter().all(|write| write != tool),
        None => sounds_like_a_read(tool),
    }
}

fn inputs(tool: &ToolDefinition) -> impl Iterator<Item = (&String, &Value)> {
    tool.parameters["properties"]
        .as_object()
        .into_iter()
        .flatten()
}

/// Whether an input's name is that of a person's record: `order_id`, `account` or `confirmation_number`.
fn picks_a_record(input: &str) -> bool {
    let last = words(input).pop().unwrap_or_default();
    let owned = "account customer user member patient order booking reservation confirmation invoice ticket card";
    let is_a_key = Line::new(&last).has("number no code name") && Line::new(input).has(owned);
    is_a_key
        || Line::new(&last).has("id ids ref reference email phone surname")
        || Line::new(&last).has(owned)
}

/// Whether it adds numbers, as `add(a, b)` does, and adds nothing to a record.
fn is_arithmetic(tool: &ToolDefinition) -> bool {
    let is_operand = |(name, schema): (&String, &Value)| {
        matches!(schema["type"].as_str(), Some("number" | "integer")) && !picks_a_record(name)
    };
    let name = words(&tool.name).join(" ");
    matches!(name.as_str(), "add" | "add numbers") && inputs(tool).all(is_operand)
}

impl<'a> MovedTool<'a> {
    /// Those tools of `agents` that have something to enforce, each once.
    pub fn of(agents: &[&'a str], work: &'a Work) -> Vec<Self> {
        let mut tools: Vec<Self> = Vec::new();
        for agent in agents {
            let material = work.material(agent);
            for definition in &material.tools {
                let name = &definition.name;
                let known = tools.iter().position(|tool| tool.definition.name == *name);
                let place = known.unwrap_or(tools.len());
                if known.is_none() {
                    tools.push(MovedTool::new(definition, agent, work.config));
                }
                let tool = &mut tools[place];
                tool.bans.extend(prompt::bans_on(name, &material.prompt));
                tool.may_refuse |= !tool.bans.is_empty() || material.refusing_tools.contains(name);
            }
        }
        tools.retain(|tool| tool.writes || !tool.bans.is_empty() || !tool.record_inputs.is_empty());
        tools
    }

    fn new(definition: &'a ToolDefinition, agent: &'a str, config: &Config) -> Self {
        let name = &definition.name;
        let input_names = inputs(definition).map(|(input, _)| input.as_str());
        MovedTool {
            definition,
            agent,
            writes: match &config.writes {
                Some(listed) => listed.contains(name),
                None => sounds_like_a_write(name) && !is_arithmetic(definition),
            },
            is_guessed: config.writes.is_none(),
            record_inputs: input_names.filter(|input| picks_a_record(input)).collect(),
            bans: Vec::new(),
            may_refuse: false,
        }
    }
}
