//! Who does each agent's work once some changes are made, and what their calls then carry.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::equipment::{Equipment, Tool};
use super::script::{Agent, Model};
use crate::change::{Change, How};
use crate::words::did_you_mean;

/// The tokens of the tool that loads skills, with the sentence that introduces their list.
const SKILL_TOOL: f64 = 80.0;
/// The tokens of a skill's line in the prompt, beside its description, and of that where the traces show none.
const SKILL_LINE: f64 = 6.0;
const USUAL_DESCRIPTION: f64 = 25.0;
/// The tokens of the instructions and the schema that a typed tool's answer follows.
const TYPED_ANSWER: f64 = 150.0;

/// A change, and for a fold how it is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planned {
    pub change: Change,
    pub how: Option<How>,
}

/// The agents as they were traced.
pub struct Traced {
    /// Sorted.
    pub names: Vec<String>,
    pub equipment: Vec<Equipment>,
    pub is_entry: Vec<bool>,
    /// The agent that takes over each one's work in a fold: its commonest caller, or else the main agent.
    pub host: Vec<Option<Agent>>,
}

/// One agent's place in the changed system.
#[derive(Clone, Default)]
pub struct Member {
    /// The agent that does its work, which may be itself.
    pub becomes: Agent,
    /// The skill that its prompt was folded into.
    pub skill: Option<Skill>,
    pub is_tool: bool,
    /// What each call carries before any message, if it still runs.
    pub carries: f64,
    /// The start of that which is the same in every conversation.
    pub shared_prefix: f64,
    /// How much longer that would be with the lines that vary at the end.
    pub movable_prefix: f64,
    pub tools: usize,
    pub model: Option<Model>,
}

/// The prompts that one call loads. Agents that were merged before their fold share one.
#[derive(Clone, Copy, PartialEq)]
pub struct Skill {
    /// The agent, merged or not, that it was made from.
    pub of: Agent,
    pub tokens: f64,
}

pub struct System {
    pub members: Vec<Member>,
}

/// How one agent's prompt moves into another's.
#[derive(Clone, Copy)]
struct Move {
    agent: Agent,
    how: How,
    /// The agent that it was a part of, or itself.
    from: Agent,
}

impl Traced {
    /// The agents that a change names, or why it cannot be forecast.
    pub fn agents_in(&self, change: &Change) -> Result<Vec<Agent>> {
        if let Change::Other(text) = change {
            bail!(
                "`{text}` is no change that can be forecast. Write fold:A, merge:A+B or as-tool:A"
            );
        }
        let number = |name: &str| {
            self.names
                .binary_search_by(|own| own.as_str().cmp(name))
                .ok()
        };
        let mut agents = Vec::new();
        for name in change.members(|name| number(name).is_some()) {
            let Some(agent) = number(&name) else {
                let known: Vec<_> = self.names.iter().map(String::as_str).collect();
                bail!(
                    "`{change}` names {name}, which the traces do not. {}",
                    did_you_mean(&name, &known)
                );
            };
            if self.is_entry[agent] {
                bail!("`{change}` names {name}, which is the main agent. Name a specialist");
            }
            agents.push(agent);
        }
        Ok(agents)
    }

    pub fn unchanged(&self) -> System {
        let agents = Vec::from_iter(0..self.names.len());
        let taken_in = vec![Vec::new(); agents.len()];
        self.system_of(vec![Member::default(); agents.len()], &agents, &taken_in)
    }

    pub fn after(&self, changes: &[Planned]) -> Result<System> {
        let mut becomes: Vec<Agent> = (0..self.names.len()).collect();
        let mut members = vec![Member::default(); becomes.len()];
        // For each agent, those whose work it has taken over, in the order of their prompts.
        let mut taken_in = vec![Vec::<Move>::new(); becomes.len()];
        for Planned { change, how } in changes {
            let agents = self.agents_in(change)?;
            let how = how.filter(|_| matches!(change, Change::Fold(_)));
            let first = becomes[agents[0]];
            let before = Vec::from_iter(agents.iter().map(|agent| becomes[*agent]));
            for (agent, from) in agents.into_iter().zip(before) {
                // It went with an agent that it had been merged with.
                if becomes[agent] != from {
                    continue;
                }
                let into = match change {
                    Change::Fold(_) => self.host_of(agent, &becomes).unwrap_or(first),
                    _ => first,
                };
                members[into].is_tool |= matches!(change, Change::AsTool(_));
                // A main agent that has taken a specialist in stays where it is.
                if from == into || self.is_entry[from] {
                    continue;
                }
                let how = how.unwrap_or(How::Inline);
                let mut group = std::mem::take(&mut taken_in[from]);
                group.push(Move {
                    agent: from,
                    how,
                    from,
                });
                group.sort_unstable_by_key(|moved| moved.agent);
                for mut moved in group {
                    // A skill stays the skill that it is.
                    if moved.how != How::Skill {
                        moved = Move { how, from, ..moved };
                    }
                    becomes[moved.agent] = into;
                    taken_in[into].push(moved);
                }
            }
        }
        Ok(self.system_of(members, &becomes, &taken_in))
    }

    fn system_of(
        &self,
        mut members: Vec<Member>,
        becomes: &[Agent],
        taken_in: &[Vec<Move>],
    ) -> System {
        let mut skill_tokens = vec![0.0; becomes.len()];
        for moved in taken_in
            .iter()
            .flatten()
            .filter(|moved| moved.how == How::Skill)
        {
            skill_tokens[moved.from] += self.equipment[moved.agent].prompt;
        }
        for moved in taken_in.iter().flatten() {
            if moved.how == How::Skill {
                members[moved.agent].skill = Some(Skill {
                    of: moved.from,
                    tokens: skill_tokens[moved.from],
                });
            }
        }
        let sizes = Vec::from_iter(taken_in.iter().map(|moves| moves.len() + 1));
        for (agent, member) in members.iter_mut().enumerate() {
            member.becomes = becomes[agent];
            if member.becomes == agent {
                self.equip(member, &taken_in[agent], becomes, &sizes);
            }
        }
        System { members }
    }

    /// The nearest agent up the line of callers that is not already one with `agent`.
    fn host_of(&self, agent: Agent, becomes: &[Agent]) -> Option<Agent> {
        let callers = std::iter::successors(self.host[agent], |caller| self.host[*caller]);
        let mut present = callers.take(self.host.len()).map(|caller| becomes[caller]);
        present.find(|host| *host != becomes[agent])
    }

    /// Tools come first in a request, then the agent's own prompt, then those that it took in.
    /// `sizes` has, for each agent, the number of traced agents whose work it does.
    fn equip(&self, member: &mut Member, taken_in: &[Move], becomes: &[Agent], sizes: &[usize]) {
        let own = &self.equipment[member.becomes];
        let is_needed = |tool: &Tool| {
            let mut reached = tool.reaches.iter().flatten();
            reached.clone().next().is_none()
                || reached.any(|agent| becomes[*agent] != member.becomes)
        };
        let mut tools: BTreeMap<&str, f64> = BTreeMap::new();
        let mut routed = BTreeSet::new();
        let mut parts = vec![Part::of(own)];
        let mut unexplained = 0.0;
        let others = taken_in.iter().map(|moved| &self.equipment[moved.agent]);
        for (index, equipment) in [own].into_iter().chain(others).enumerate() {
            unexplained += equipment.unexplained;
            for (name, tool) in equipment.tools.iter().filter(|(_, tool)| is_needed(tool)) {
                let reached = tool.reaches.iter().flatten().map(|agent| becomes[*agent]);
                let reached: BTreeSet<_> = reached.collect();
                // Two routes to one agent become one, and a way back that nobody used goes with its agent.
                let is_spare = tool.reaches.is_some()
                    && match reached.len() {
                        0 => index > 0,
                        _ => {
                            !routed.insert(reached)
                                && (index > 0 || was_merged(tool, becomes, sizes))
                        }
                    };
                if !is_spare {
                    tools.entry(name).or_insert(tool.tokens);
                }
            }
        }
        for moved in taken_in {
            let equipment = &self.equipment[moved.agent];
            parts.push(match moved.how {
                How::Inline => Part::of(equipment),
                How::Skill => Part::skill_line(equipment),
            });
        }
        if taken_in.iter().any(|moved| moved.how == How::Skill) {
            tools.insert("load_skill", SKILL_TOOL);
        }
        if member.is_tool {
            unexplained += TYPED_ANSWER;
        }
        let tool_tokens = unexplained + tools.values().sum::<f64>();
        let prompt: f64 = parts.iter().map(|part| part.tokens).sum();
        let steady = steady_start(&parts);
        member.carries = tool_tokens + prompt;
        member.shared_prefix = tool_tokens + steady;
        member.movable_prefix =
            (prompt - steady - parts.iter().map(|part| part.varying).sum::<f64>()).max(0.0);
        member.tools = tools.len();
        member.model = own.model;
    }
}

/// Whether an agent that the route reaches is now one with an agent that it does not reach.
fn was_merged(route: &Tool, becomes: &[Agent], sizes: &[usize]) -> bool {
    let mut reached = BTreeMap::<Agent, usize>::new();
    for agent in route.reaches.iter().flatten() {
        *reached.entry(becomes[*agent]).or_default() += 1;
    }
    reached.iter().any(|(now, count)| *count < sizes[*now])
}

/// One stretch of a prompt.
struct Part {
    tokens: f64,
    steady: f64,
    varying: f64,
}

impl Part {
    fn of(equipment: &Equipment) -> Self {
        Part {
            tokens: equipment.prompt,
            steady: equipment.steady_prompt,
            varying: equipment.varying_prompt,
        }
    }

    fn skill_line(equipment: &Equipment) -> Self {
        let description = if equipment.description > 0.0 {
            equipment.description
        } else {
            USUAL_DESCRIPTION
        };
        let tokens = SKILL_LINE + description;
        Part {
            tokens,
            steady: tokens,
            varying: 0.0,
        }
    }
}

/// The tokens before the first that varies.
fn steady_start(parts: &[Part]) -> f64 {
    let mut steady = 0.0;
    for part in parts {
        steady += part.steady;
        if part.steady < part.tokens {
            break;
        }
    }
    steady
}
