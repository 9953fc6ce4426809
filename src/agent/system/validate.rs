//! Refuses a system that could not run, before anything is paid for.

use anyhow::{Context, Result, bail};
use petgraph::graphmap::DiGraphMap;

use super::declaration::{Api, Contents, Declaration, Reach, ToolDeclaration};
use super::stubs::Stubs;
use crate::agent::skills::refuse_duplicates;
use crate::files::is_safe_name;
use crate::scaffold::contract::tool_name;
use crate::words::did_you_mean;

/// Each level of delegation takes stack, and no real system is near this.
const MOST_AGENTS: usize = 500;

/// Checks all that does not depend on where the tools come from.
pub fn validate(declaration: &Declaration, contents: &Contents) -> Result<()> {
    let main = &declaration.main;
    let agents: Vec<_> = declaration.agents.keys().map(String::as_str).collect();
    if !agents.contains(&main.as_str()) {
        let hint = did_you_mean(main, &agents);
        bail!("`main` is {main}, which is not under [agents]. {hint}");
    }
    if agents.len() > MOST_AGENTS {
        bail!("it has over {MOST_AGENTS} agents. Split it");
    }
    if declaration.returns.is_some() && !declaration.shared_history {
        bail!("`returns` needs `shared_history`. Set that, or take `returns` out");
    }
    let model = &declaration.model;
    if model.api == Api::StandIn && contents.script.is_none() {
        bail!("the stand-in needs `script` under [model]");
    }
    if model.api != Api::StandIn && model.name.is_none() {
        bail!("[model] needs a `name`");
    }
    for name in &agents {
        validate_agent(name, &agents, declaration, contents)
            .with_context(|| format!("[agents.{name}]"))?;
    }
    refuse_circles(declaration)?;

    // One skill may serve several agents.
    let mut distinct_skills = Vec::new();
    for skill in contents.skills.values().flatten() {
        if !distinct_skills.contains(&skill) {
            distinct_skills.push(skill);
        }
    }
    refuse_duplicates(distinct_skills)?;

    for (name, tool) in &declaration.tools {
        validate_tool(name, tool)?;
    }
    Stubs::new(declaration, contents)?;
    Ok(())
}

/// Checks that a system with no servers has a stub for every tool. A server's tools are known only
/// once it runs.
pub fn refuse_tools_without_source(declaration: &Declaration) -> Result<()> {
    if !declaration.servers.is_empty() {
        return Ok(());
    }
    let declared: Vec<_> = declaration.tools.keys().map(String::as_str).collect();
    for (name, agent) in &declaration.agents {
        for tool in agent.tools.iter().chain(&agent.deferred) {
            if !declared.contains(&tool.as_str()) {
                let hint = did_you_mean(tool, &declared);
                bail!("[agents.{name}]: there is no tool `{tool}`. {hint}");
            }
        }
    }
    for (name, tool) in &declaration.tools {
        let has_calls = tool.is_recorded() && declaration.recorded.is_some();
        if !tool.is_stub() && !has_calls {
            bail!(
                "[tools.{name}] has no `result`, and there is no server that could run it. \
                 Give it one"
            );
        }
    }
    Ok(())
}

fn validate_agent(
    name: &str,
    agents: &[&str],
    declaration: &Declaration,
    contents: &Contents,
) -> Result<()> {
    let agent = &declaration.agents[name];
    let is_main = name == declaration.main;
    if !is_safe_name(name) {
        bail!("its name cannot name a file. Use letters, digits, _ and -");
    }
    if !contents.prompts.contains_key(name) {
        bail!("it has no prompt. Give it one");
    }
    let mut hands_off = false;
    for callee in &agent.agents {
        let Some(declared) = declaration.agents.get(callee) else {
            bail!(
                "there is no agent `{callee}`. {}",
                did_you_mean(callee, agents)
            );
        };
        hands_off |= declared.reach == Reach::Handoff;
    }
    if !is_main && agent.description.is_empty() {
        bail!("it needs a `description`, which is all that its caller knows of it");
    }
    if (agent.reach == Reach::Tool) == agent.inputs.0.is_empty() {
        bail!("reach = \"tool\" and `inputs` go together. Set both, or neither");
    }
    let is_peer = declaration.is_peer(name);
    if is_main && agent.reach != Reach::Delegate {
        bail!("nobody reaches the main agent. Take `reach` out");
    }
    if hands_off && !is_main && !is_peer {
        bail!(
            "only the main agent can hand the conversation off. \
             Reach its agents by delegation or as tools, or set `shared_history`"
        );
    }
    agent.inputs.validate()?;
    refuse_duplicates(&contents.skills[name])
}

fn refuse_circles(declaration: &Declaration) -> Result<()> {
    let mut routes = DiGraphMap::<&str, ()>::new();
    for (name, agent) in &declaration.agents {
        for callee in agent
            .agents
            .iter()
            .filter(|callee| !declaration.is_peer(callee))
        {
            routes.add_edge(name.as_str(), callee.as_str(), ());
        }
    }
    if let Err(circle) = petgraph::algo::toposort(&routes, None) {
        let agent = circle.node_id();
        bail!("{agent} can reach itself through `agents`. Take one of those routes out");
    }
    Ok(())
}

fn validate_tool(name: &str, tool: &ToolDeclaration) -> Result<()> {
    if name.contains('*') {
        bail!("[tools] has `{name}`, but settings are for one tool. Give each its own table");
    }
    if tool.is_stub() && tool_name(name) != name {
        bail!(
            "[tools.{name}] has a name that models refuse. Use up to 64 letters, digits, _ and -"
        );
    }
    tool.inputs
        .validate()
        .with_context(|| format!("[tools.{name}]"))
}
