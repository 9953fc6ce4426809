//! What each agent's calls carry before any message: its tools and its prompt, in tokens.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::script::{Agent, Model};
use super::size;
use crate::recording::{ModelStep, Recording, Run, ToolKind, Via};
use crate::trace::handoff_in;

/// Without content, this share of an agent's smallest input is taken to be its prompt and tools.
const FIXED_SHARE: f64 = 0.9;
/// Without schemas, this share of what is not messages is taken to be the prompt.
const PROMPT_SHARE: f64 = 0.6;

/// One agent's prompt and tools.
#[derive(Clone, Default)]
pub struct Equipment {
    pub prompt: f64,
    /// The start of the prompt that is the same in every conversation.
    pub steady_prompt: f64,
    /// The part of the prompt that differs between conversations.
    pub varying_prompt: f64,
    pub tools: BTreeMap<String, Tool>,
    /// Tokens that are no message, and that no recorded prompt or schema explains.
    pub unexplained: f64,
    /// What its caller is told about it.
    pub description: f64,
    /// The model of most of its calls.
    pub model: Option<Model>,
    /// Whether its prompt and its schemas were recorded, so that their sizes are not assumed.
    pub has_content: bool,
}

#[derive(Clone)]
pub struct Tool {
    pub tokens: f64,
    /// For a route, the agents that it was seen to reach.
    pub reaches: Option<BTreeSet<Agent>>,
}

impl Equipment {
    pub fn tool_tokens(&self) -> f64 {
        self.unexplained + self.tools.values().map(|tool| tool.tokens).sum::<f64>()
    }

    pub fn tokens(&self) -> f64 {
        self.prompt + self.tool_tokens()
    }
}

/// What the sample shows of one agent.
#[derive(Default)]
struct Sightings<'a> {
    /// The call with the least input, whose messages blur the rest least.
    smallest: Option<(u64, &'a Recording, &'a Run, &'a ModelStep)>,
    /// The run that handed off to that call's run.
    giver: Option<&'a Run>,
    prompts: BTreeSet<&'a str>,
    called_tools: BTreeSet<&'a str>,
}

/// The equipment of each of `agents`, which are sorted. Models are left to the caller.
pub fn of_agents(agents: &[String], recordings: &[&Recording]) -> Vec<Equipment> {
    let number = |name: &Option<String>| agents.binary_search(name.as_ref()?).ok();
    let mut seen: Vec<Sightings> = agents.iter().map(|_| Sightings::default()).collect();
    let mut routes = HashMap::<&str, BTreeSet<Agent>>::default();
    for recording in recordings {
        for turn in &recording.turns {
            for run in &turn.runs {
                let Some(agent) = number(&run.agent) else {
                    continue;
                };
                let giver = run.caller.filter(|_| run.via == Via::Handoff);
                seen[agent].add(recording, run, giver.map(|index| &turn.runs[index]));
                for step in run.tool_steps().filter(|step| step.kind != ToolKind::Own) {
                    let started = step
                        .started
                        .iter()
                        .map(|started| &turn.runs[*started].agent);
                    routes
                        .entry(&step.name)
                        .or_default()
                        .extend(started.filter_map(number));
                }
            }
        }
    }
    // What a giver's last call held beyond its smallest is messages, and a handoff passes those on.
    let inherited = |giver: &Run| {
        let (least, ..) = seen[number(&giver.agent)?].smallest?;
        let last = giver
            .model_steps()
            .filter_map(|step| step.tokens.input())
            .next_back()?;
        last.checked_sub(least)
    };
    let equipment = |own: &Sightings| own.equipment(&routes, own.giver.and_then(inherited));
    let mut all: Vec<_> = seen.iter().map(equipment).collect();
    for (_, recording, _, step) in seen.iter().filter_map(|own| own.smallest) {
        for tool in step.content.tools.iter().map(|id| &recording.tools[*id]) {
            if let Some(reached) = routes.get(&*tool.name).filter(|reached| reached.len() == 1) {
                for agent in reached {
                    all[*agent].description = size::of_text(&tool.description);
                }
            }
        }
    }
    all
}

impl<'a> Sightings<'a> {
    fn add(&mut self, recording: &'a Recording, run: &'a Run, giver: Option<&'a Run>) {
        self.called_tools
            .extend(run.tool_steps().map(|step| &*step.name));
        let Some(step) = run.model_steps().find(|step| step.calls > 0) else {
            return;
        };
        if let Some(prompt) = step.content.system {
            self.prompts
                .insert(recording.messages[prompt].text.reveal());
        }
        if let Some(input) = step.tokens.input()
            && self.smallest.is_none_or(|(least, ..)| input < least)
        {
            self.smallest = Some((input, recording, run, step));
            self.giver = giver;
        }
    }

    /// `inherited` is the tokens of messages that its smallest call is known to have been handed.
    fn equipment(
        &self,
        routes: &HashMap<&str, BTreeSet<Agent>>,
        inherited: Option<u64>,
    ) -> Equipment {
        let tool = |name: &str, tokens: f64| {
            let unused_route = || handoff_in(name).map(|_| BTreeSet::new());
            let reaches = routes.get(name).cloned().or_else(unused_route);
            (name.to_owned(), Tool { tokens, reaches })
        };
        let Some((input, recording, run, step)) = self.smallest else {
            return Equipment {
                tools: self
                    .called_tools
                    .iter()
                    .map(|name| tool(name, 0.0))
                    .collect(),
                ..Equipment::default()
            };
        };
        let content = &step.content;
        let unrecorded = inherited.filter(|tokens| content.history.is_empty() && *tokens < input);
        let input = (input - unrecorded.unwrap_or(0)) as f64;
        let offered = if content.tools.is_empty() {
            &run.offered
        } else {
            &content.tools
        };
        let offered: Vec<_> = offered.iter().map(|id| &recording.tools[*id]).collect();
        let has_schemas = offered.iter().any(|tool| !tool.parameters.is_null());
        let mut sizes: BTreeMap<&str, f64> =
            self.called_tools.iter().map(|name| (*name, 0.0)).collect();
        for tool in offered {
            let size = if has_schemas {
                size::of_tool(tool)
            } else {
                0.0
            };
            sizes.insert(&tool.name, size);
        }
        let text = content
            .system
            .map(|id| recording.messages[id].text.reveal());
        let prompt = text.map_or(0.0, |text| size::of_text(text));
        let history = content.history.iter().map(|id| &recording.messages[*id]);
        let messages: f64 = history.map(size::of_message).sum();
        let explained = prompt + messages + sizes.values().sum::<f64>();

        let has_content = text.is_some() && (has_schemas || self.called_tools.is_empty());
        let scale = if has_content || explained > input {
            input / explained
        } else {
            1.0
        };
        let rest = if messages > 0.0 {
            input - explained * scale
        } else {
            input * FIXED_SHARE - explained * scale
        };
        let rest = rest.max(0.0);
        let prompt = match text {
            Some(_) => prompt * scale,
            None if has_schemas => rest,
            None => rest * PROMPT_SHARE,
        };
        let variation = Variation::of(&self.prompts);
        Equipment {
            prompt,
            steady_prompt: prompt * variation.steady_start,
            varying_prompt: prompt * variation.varying,
            tools: sizes
                .into_iter()
                .map(|(name, size)| tool(name, size * scale))
                .collect(),
            unexplained: if text.is_some() { rest } else { rest - prompt },
            description: 0.0,
            model: None,
            has_content,
        }
    }
}

/// How a prompt differs between conversations, in shares of its length.
struct Variation {
    steady_start: f64,
    varying: f64,
}

impl Variation {
    /// In sorted texts, the first and the last share the shortest start.
    fn of(prompts: &BTreeSet<&str>) -> Self {
        let (Some(first), Some(last)) = (prompts.first(), prompts.last()) else {
            return Variation {
                steady_start: 1.0,
                varying: 0.0,
            };
        };
        let length = first.len().max(1) as f64;
        let same = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b);
        let others: BTreeSet<_> = last.lines().collect();
        let own_lines = first.lines().filter(|line| !others.contains(line));
        Variation {
            steady_start: same.count() as f64 / length,
            varying: own_lines.map(str::len).sum::<usize>() as f64 / length,
        }
    }
}
