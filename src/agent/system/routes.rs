//! The tools by which one declared agent reaches others.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::json;

use super::declaration::{AgentDeclaration, Declaration, Pick, Reach, Route};
use crate::agent::tool::{Agent, Tool};
use crate::recording::ToolDefinition;

/// One of the agents that a shared tool reaches.
struct Choosable<'s> {
    route: &'s Route,
    pick: &'s Pick,
    tool: Tool<'s>,
}

/// `build` makes the agent of a name. Peers are not built here, as they reach each other in circles.
pub fn tools<'s>(
    caller: &'s AgentDeclaration,
    declaration: &'s Declaration,
    mut build: impl FnMut(&'s str) -> Result<Arc<Agent<'s>>>,
) -> Result<Vec<Tool<'s>>> {
    let mut tools = Vec::new();
    let mut shared = IndexMap::<&str, Vec<Choosable>>::new();
    for callee in &caller.agents {
        let about = &declaration.agents[callee];
        let description = &about.description;
        let usual = match about.reach {
            _ if declaration.is_peer(callee) => Tool::handoff_to_peer(callee, description),
            Reach::Delegate => Tool::delegation(build(callee)?, description),
            Reach::Tool => Tool::typed(build(callee)?, description, about.inputs.schema()),
            Reach::Handoff => Tool::handoff(build(callee)?, description),
        };
        let Some(route) = &about.route else {
            tools.push(usual);
            continue;
        };
        let tool = usual.offered_as(&route.tool, route.schema.0.clone());
        match &route.pick {
            Some(pick) => {
                shared
                    .entry(&route.tool)
                    .or_default()
                    .push(Choosable { route, pick, tool })
            }
            None => tools.push(tool),
        }
    }
    tools.extend(shared.into_values().map(choice_among));
    Ok(tools)
}

/// `all` is not empty. Where the schema lists the agents, it lists only these.
fn choice_among(all: Vec<Choosable>) -> Tool {
    let Choosable { route, pick, .. } = all[0];
    let mut parameters = route.schema.0.clone();
    let argument = parameters
        .get_mut("properties")
        .and_then(|all| all.get_mut(&pick.argument));
    if let Some(values) = argument.and_then(|argument| argument.get_mut("enum")) {
        *values = all.iter().map(|own| json!(own.pick.value)).collect();
    }
    let definition = ToolDefinition {
        name: route.tool.clone(),
        description: pick.description.clone(),
        parameters,
    };
    let options = all
        .into_iter()
        .map(|own| (own.pick.value.clone(), own.tool));
    Tool::choice(definition, &pick.argument, options.collect())
}
