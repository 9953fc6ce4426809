//! Refuses a system that could not run, before anything is paid for.

use anyhow::{Context, Result, bail};
use petgraph::graphmap::DiGraphMap;

use super::System;
use super::declaration::{AgentDeclaration, Api, Reach};
use super::stubs::Stubs;
use crate::agent::skills::refuse_duplicates;
use crate::files::is_safe_name;
use crate::words::did_you_mean;

/// Each level of delegation takes stack, and no real system is near this.
const MOST_AGENTS: usize = 500;

impl System {
    pub(super) fn validate(&self) -> Result<()> {
        let declaration = &self.declaration;
        let names: Vec<_> = declaration.agents.keys().map(String::as_str).collect();
        if !names.contains(&&*declaration.main) {
            bail!(
                "`main` is {}, which is not under [agents]. {}",
                declaration.main,
                did_you_mean(&declaration.main, &names)
            );
        } else if names.len() > MOST_AGENTS {
            bail!("it has over {MOST_AGENTS} agents. Split it");
        }
        match (declaration.model.api, &declaration.model.name, &self.script) {
            (Api::StandIn, _, None) => bail!("the stand-in needs `script` under [model]"),
            (Api::Anthropic | Api::Openai, None, _) => bail!("[model] needs a `name`"),
            _ => {}
        }
        for (name, agent) in &declaration.agents {
            self.validate_agent(name, agent, &names)
                .with_context(|| format!("[agents.{name}]"))?;
        }
        let calls = declaration
            .agents
            .iter()
            .flat_map(|(name, agent)| agent.agents.iter().map(move |callee| (&**name, &**callee)));
        if let Err(cycle) = petgraph::algo::toposort(&DiGraphMap::<_, ()>::from_edges(calls), None)
        {
            bail!(
                "{} can reach itself through `agents`. Take one of those routes out",
                cycle.node_id()
            );
        }
        let skills: Vec<_> = self.skills.values().flatten().collect();
        // One skill may serve several agents.
        let distinct = skills
            .iter()
            .enumerate()
            .filter(|(index, skill)| !skills[..*index].contains(skill));
        refuse_duplicates(distinct.map(|(_, skill)| *skill))?;
        for (name, tool) in &declaration.tools {
            if name.contains('*') {
                bail!(
                    "[tools] has `{name}`, but settings are for one tool. Give each its own table"
                );
            } else if tool.result.is_none() && !self.has_servers() {
                bail!(
                    "[tools.{name}] has no `result`, and there is no server that could run it. Give it one"
                );
            } else if tool.result.is_some() && crate::scaffold::contract::tool_name(name) != *name {
                bail!(
                    "[tools.{name}] has a name that models refuse. Use up to 64 letters, digits, _ and -"
                );
            }
            tool.inputs
                .validate()
                .with_context(|| format!("[tools.{name}]"))?;
        }
        Stubs::new(self).map(drop)
    }

    fn validate_agent(&self, name: &str, agent: &AgentDeclaration, names: &[&str]) -> Result<()> {
        let declaration = &self.declaration;
        let tools: Vec<_> = declaration.tools.keys().map(String::as_str).collect();
        // A server's tools are known only once it runs.
        let unknown_tool = agent
            .tools
            .iter()
            .chain(&agent.deferred)
            .find(|tool| !tools.contains(&tool.as_str()) && !self.has_servers());
        let hands_off = agent.agents.iter().any(|callee| {
            declaration
                .agents
                .get(callee)
                .is_some_and(|callee| callee.reach == Reach::Handoff)
        });
        if !is_safe_name(name) {
            bail!("its name cannot name a file. Use letters, digits, _ and -");
        } else if let Some(unknown) = agent
            .agents
            .iter()
            .find(|callee| !names.contains(&callee.as_str()))
        {
            bail!(
                "there is no agent `{unknown}`. {}",
                did_you_mean(unknown, names)
            );
        } else if let Some(unknown) = unknown_tool {
            bail!(
                "there is no tool `{unknown}`. {}",
                did_you_mean(unknown, &tools)
            );
        } else if name != declaration.main && agent.description.is_empty() {
            bail!("it needs a `description`, which is all that its caller knows of it");
        } else if (agent.reach == Reach::Tool) == agent.inputs.0.is_empty() {
            bail!("reach = \"tool\" and `inputs` go together. Set both, or neither");
        } else if name == declaration.main && agent.reach != Reach::Delegate {
            bail!("nobody reaches the main agent. Take `reach` out");
        } else if hands_off && name != declaration.main {
            bail!(
                "only the main agent can hand the conversation off. Reach its agents by delegation or as tools"
            );
        }
        agent.inputs.validate()?;
        refuse_duplicates(&self.skills[name])
    }
}
