//! The whole tool list of an agent that takes over the work of folded ones.

use serde::Serialize;
use serde_json::Value;

use super::tool_spec;
use super::work::{Part, Work};
use crate::audit::profile::Route;
use crate::audit::wording::words;
use crate::change::{How, Verdict};
use crate::recording::ToolDefinition;

/// An agent's tools once the changes are made, and how they differ from today's.
#[derive(Default, Serialize)]
pub struct ToolList<'a> {
    pub tools: Vec<ToolDefinition>,
    /// The names of the tools and routes that it did not have.
    gained: Vec<String>,
    lost_routes: Vec<String>,
    /// The routes that take an agent's name, and must no longer offer a folded one.
    open_routes: Vec<String>,
    /// The specialists that it still reaches, by routes that the traces do not define.
    unlisted_routes: Vec<&'a str>,
    /// The names that two agents gave to tools with different inputs.
    clashing: Vec<String>,
}

impl<'a> ToolList<'a> {
    pub fn of(heir: &str, parts: &[Part], has_new_skills: bool, work: &Work<'a>) -> Self {
        let mut list = ToolList::default();
        for tool in &work.material(heir).tools {
            list.add_own_tool(tool, false);
        }
        for part in parts {
            for tool in &work.material(part.agent).tools {
                list.add_own_tool(tool, !part.step.is_kept);
            }
        }
        let is_kept_skill = |part: &Part| part.step.is_kept && part.step.how == How::Skill;
        if has_new_skills || parts.iter().any(is_kept_skill) {
            list.add(tool_spec::load_skill(), false);
        }
        let reached = list.add_routes(heir, parts, work);
        list.add_other_callees(heir, parts, &reached, work);
        list
    }

    /// Returns the agents that the routes name.
    fn add_routes<'w>(
        &mut self,
        heir: &str,
        parts: &[Part],
        work: &'w Work,
    ) -> Vec<Option<&'w str>> {
        let mut reached = Vec::new();
        for route in &work.material(heir).routes {
            let agent = route.agent.as_deref();
            reached.push(agent);
            let tool = route_after(route, heir, work);
            let step = agent.and_then(|agent| work.last_step_of(agent));
            let stays = tool
                .as_ref()
                .is_some_and(|tool| tool.name == route.tool.name);
            let is_changed_now = !stays && !step.is_some_and(|step| step.is_kept);
            if is_changed_now {
                self.lost_routes.push(route.tool.name.clone());
            }
            if let Some(tool) = tool {
                if agent.is_none() {
                    self.open_routes.push(tool.name.clone());
                }
                self.add(tool, is_changed_now);
            }
        }
        // A folded agent's ways to other specialists move up with its work.
        for part in parts {
            for route in &work.material(part.agent).routes {
                if !reached.contains(&route.agent.as_deref())
                    && let Some(tool) = route_after(route, heir, work)
                {
                    reached.push(route.agent.as_deref());
                    self.add(tool, !part.step.is_kept);
                }
            }
        }
        reached
    }

    /// Accounts for the specialists that were seen to be called, and that no route names.
    fn add_other_callees(
        &mut self,
        heir: &str,
        parts: &[Part],
        reached: &[Option<&str>],
        work: &Work<'a>,
    ) {
        let is_in_loop =
            |name: &String| name == heir || parts.iter().any(|part| part.agent == name);
        for agent in &work.audit.agents {
            let name = agent.name.as_str();
            let is_callee = name != heir && agent.callers.iter().any(is_in_loop);
            if !is_callee || work.is_folded(name) || reached.contains(&Some(name)) {
                continue;
            }
            match work.last_step_of(name) {
                Some(step) if step.kind == Verdict::AsTool => {
                    self.add(tool_spec::typed_tool(step, work), !step.is_kept);
                }
                None if !reached.contains(&None) => self.unlisted_routes.push(name),
                _ => {}
            }
        }
    }

    fn add_own_tool(&mut self, tool: &ToolDefinition, is_gained: bool) {
        if let Some(known) = self.tools.iter().find(|known| known.name == tool.name)
            && let Some(known_inputs) = known.parameters.get("properties")
            && let Some(inputs) = tool.parameters.get("properties")
            && known_inputs != inputs
            && !self.clashing.contains(&tool.name)
        {
            self.clashing.push(tool.name.clone());
        }
        self.add(tool.clone(), is_gained);
    }

    /// Adds a tool unless one has its name. The routes to merged agents become one in this way.
    fn add(&mut self, tool: ToolDefinition, is_gained: bool) {
        // CrewAI traces a call under the tool's title, which is its name with spaces.
        let is_title = tool.name.contains(' ');
        let is_same = |known: &ToolDefinition| {
            known.name == tool.name || is_title && words(&known.name) == words(&tool.name)
        };
        if self.tools.iter().any(is_same) {
            return;
        }
        if is_gained {
            self.gained.push(tool.name.clone());
        }
        self.tools.push(tool);
    }
}

/// What becomes of a route. `None` if it leads nowhere any more.
fn route_after(route: &Route, heir: &str, work: &Work) -> Option<ToolDefinition> {
    let Some(agent) = route.agent.as_deref() else {
        return work
            .has_specialists_left()
            .then(|| with_choices_left(&route.tool, work));
    };
    if agent == heir {
        return None;
    }
    let Some(step) = work.last_step_of(agent) else {
        return Some(route.tool.clone());
    };
    match step.kind {
        Verdict::Merge => Some(ToolDefinition {
            name: tool_spec::merged_name(step),
            description: work.purpose(&step.members),
            parameters: route.tool.parameters.clone(),
        }),
        Verdict::AsTool => Some(tool_spec::typed_tool(step, work)),
        _ => None,
    }
}

/// A route that takes an agent's name, with only those among its choices that it can still reach.
fn with_choices_left(route: &ToolDefinition, work: &Work) -> ToolDefinition {
    let mut route = route.clone();
    let inputs = route
        .parameters
        .get_mut("properties")
        .and_then(Value::as_object_mut);
    for input in inputs.into_iter().flat_map(|inputs| inputs.values_mut()) {
        let Some(Value::Array(choices)) = input.get_mut("enum") else {
            continue;
        };
        for choice in std::mem::take(choices) {
            let choice = match choice.as_str().and_then(|agent| work.last_step_of(agent)) {
                None => choice,
                Some(step) if step.kind == Verdict::Merge => tool_spec::merged_name(step).into(),
                Some(_) => continue,
            };
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
    }
    route
}
