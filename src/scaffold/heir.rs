//! The finished prompt, skills and tool list of an agent that takes over the work of folded ones.

use serde::Serialize;

use super::material::has_text;
use super::tool_spec;
use super::work::{Step, Work, distinct};
use crate::audit::profile::{Prompt, Route};
use crate::audit::wording::Line;
use crate::change::{How, Verdict};
use crate::prompt::{self, Note};
use crate::recording::ToolDefinition;
use crate::words::list;

/// An agent as it is once the changes are made.
#[derive(Default, Serialize)]
pub struct Heir<'a> {
    pub name: &'a str,
    /// The agents that it takes over from, without those of kept folds.
    pub folded: Vec<&'a str>,
    /// Its whole prompt, or only what to append where its own was never seen.
    pub prompt: String,
    pub is_prompt_whole: bool,
    pub skills: Vec<Skill<'a>>,
    pub tools: Vec<ToolDefinition>,
    /// The names of the tools and routes that it did not have.
    pub gained_tools: Vec<String>,
    pub lost_routes: Vec<String>,
    /// The names that two agents gave to tools with different inputs.
    pub clashing_tools: Vec<String>,
    /// Whether its prompt had the preamble on handoffs, and it still has routes.
    pub needs_preamble: bool,
    pub notes: Vec<Note>,
    /// Whether any of this is text from the traces.
    pub is_traced: bool,
}

/// The procedure of one folded agent, to be loaded on demand.
#[derive(Serialize)]
pub struct Skill<'a> {
    pub agent: &'a str,
    pub body: String,
}

/// One folded agent, and the change that folds it.
struct Part<'w, 'a> {
    agent: &'a str,
    step: &'w Step<'a>,
}

impl<'a> Heir<'a> {
    pub fn of(name: &'a str, work: &Work<'a>) -> Self {
        let mut parts = Vec::new();
        for agent in distinct(work.steps.iter().flat_map(|step| step.members.clone())) {
            if let Some(step) = work.last_step_of(agent)
                && step.kind == Verdict::Fold
                && work.heir_of(agent) == name
            {
                parts.push(Part { agent, step });
            }
        }
        let own = work.material(name);
        let new_parts = parts.iter().filter(|part| !part.step.is_kept);
        let mut heir = Heir {
            name,
            folded: new_parts.map(|part| part.agent).collect(),
            is_prompt_whole: own.is_prompt_seen(),
            is_traced: own.is_prompt_traced(),
            ..Heir::default()
        };
        heir.write_prompt(&parts, work);
        heir.list_tools(&parts, work);
        let is_alone = work.specialists.iter().all(|agent| work.is_folded(agent));
        if is_alone && work.audit.entry_agents.len() == 1 && work.material(name).has_tool_list {
            heir.prompt = prompt::saying_nobody_is_left(&heir.prompt);
        }
        heir.is_traced |= heir
            .tools
            .iter()
            .any(|tool| has_text(tool) && *tool != tool_spec::load_skill());
        heir
    }

    fn write_prompt(&mut self, parts: &[Part<'_, 'a>], work: &Work<'a>) {
        let own = work.material(self.name);
        // A named file has the kept changes in it already.
        let is_due = |step: &Step| !step.is_kept || own.is_prompt_traced();
        let parts = Vec::from_iter(parts.iter().filter(|part| is_due(part.step)));
        let folded = Vec::from_iter(parts.iter().map(|part| part.agent));
        if self.is_prompt_whole {
            self.prompt = own.prompt.text().trim().into();
            if !folded.is_empty() {
                let edited = prompt::after_fold(&own.prompt, &folded, &work.specialists);
                self.prompt = edited.text;
                self.notes = edited.notes;
            }
            for step in work.steps.iter().filter(|step| is_due(step)) {
                self.rename_merged(step, work);
            }
        }
        for part in parts {
            let procedure = self.procedure_of(part, &folded, work);
            let names_a_part =
                |agent: &&str| *agent != part.agent && Line::new(&procedure).may_name(agent);
            if folded.iter().any(names_a_part) {
                self.prompt = prompt::saying_who_works(&self.prompt, &folded);
            }
            if !prompt::is_procedure(&procedure) || prompt::has_part_for(&self.prompt, part.agent) {
                continue;
            }
            match part.step.how {
                How::Inline => self.prompt = prompt::inlined(&self.prompt, part.agent, &procedure),
                How::Skill if part.step.is_kept => {}
                How::Skill => self.skills.push(Skill {
                    agent: part.agent,
                    body: procedure,
                }),
            }
        }
    }

    fn rename_merged(&mut self, step: &Step, work: &Work) {
        if step.kind != Verdict::Merge || step.members.iter().any(|agent| work.is_folded(agent)) {
            return;
        }
        let so_far = Prompt::of("the drafted prompt".into(), &self.prompt);
        let name = tool_spec::merged_name(step);
        let edited = prompt::after_merge(&so_far, &step.members, &name, &work.specialists);
        self.prompt = edited.text;
        // An order between the two may have stayed for the sake of a rule.
        let without_new_name = self.prompt.replace(&name, "");
        let is_still_named = |agent: &&str| Line::new(&without_new_name).may_name(agent);
        if step.members.iter().any(is_still_named) {
            let old_names = list(&step.members, step.members.len());
            self.prompt += &format!("\n\n{name} now does the work of {old_names}.");
        }
        if !step.is_kept {
            self.notes.extend(edited.notes);
        }
    }

    /// A folded agent's prompt as it reads in this one's loop.
    fn procedure_of(&mut self, part: &Part, folded: &[&str], work: &Work) -> String {
        let material = work.material(part.agent);
        let (own, mut notes) =
            prompt::without_shared(&material.prompt, &work.material(self.name).prompt);
        let joins = [folded, &[self.name]].concat();
        let edited = prompt::procedure(&own, part.agent, &joins, &[self.name], &work.everyone());
        self.is_traced |= material.is_prompt_traced();
        if !part.step.is_kept {
            notes.extend(edited.notes);
            self.notes.extend(notes);
        }
        edited.text
    }

    fn list_tools(&mut self, parts: &[Part], work: &Work) {
        let own = work.material(self.name);
        for tool in &own.tools {
            self.add_tool(tool.clone(), false);
        }
        for part in parts {
            for tool in &work.material(part.agent).tools {
                self.add_tool(tool.clone(), !part.step.is_kept);
            }
        }
        let has_kept_skill = parts
            .iter()
            .any(|part| part.step.is_kept && part.step.how == How::Skill);
        let loader = tool_spec::load_skill();
        let has_loader = self.tools.iter().any(|tool| tool.name == loader.name);
        if (has_kept_skill || !self.skills.is_empty()) && !has_loader {
            self.add_tool(loader, false);
        }

        let own_work = self.tools.len();
        for route in &own.routes {
            let tool = self.route_after(route, work);
            let step = route
                .agent
                .as_deref()
                .and_then(|agent| work.last_step_of(agent));
            let is_as_now =
                tool.as_ref() == Some(&route.tool) || step.is_some_and(|step| step.is_kept);
            if !is_as_now {
                self.lost_routes.push(route.tool.name.clone());
            }
            if let Some(tool) = tool {
                self.add_route(tool, !is_as_now);
            }
        }
        // A folded agent's ways to other specialists move up with its work.
        let mut reached = Vec::from_iter(own.routes.iter().map(|route| &route.agent));
        for part in parts {
            for route in &work.material(part.agent).routes {
                if !reached.contains(&&route.agent)
                    && let Some(tool) = self.route_after(route, work)
                {
                    reached.push(&route.agent);
                    self.add_route(tool, !part.step.is_kept);
                }
            }
        }
        self.needs_preamble = own.prompt.had_preamble && self.tools.len() > own_work;
    }

    fn add_tool(&mut self, tool: ToolDefinition, is_gained: bool) {
        let inputs = |tool: &ToolDefinition| tool.parameters.get("properties").cloned();
        match self.tools.iter().find(|known| known.name == tool.name) {
            None => self.add_route(tool, is_gained),
            Some(known) => {
                let differs = inputs(known)
                    .zip(inputs(&tool))
                    .is_some_and(|(a, b)| a != b);
                if differs && !self.clashing_tools.contains(&tool.name) {
                    self.clashing_tools.push(tool.name);
                }
            }
        }
    }

    /// Adds a tool unless one has its name. The routes to merged agents become one in this way.
    fn add_route(&mut self, tool: ToolDefinition, is_gained: bool) {
        if self.tools.iter().any(|known| known.name == tool.name) {
            return;
        }
        if is_gained {
            self.gained_tools.push(tool.name.clone());
        }
        self.tools.push(tool);
    }

    /// What becomes of a route. `None` if it leads nowhere any more.
    fn route_after(&self, route: &Route, work: &Work) -> Option<ToolDefinition> {
        let Some(agent) = route.agent.as_deref() else {
            let is_anyone_left = work.specialists.iter().any(|agent| !work.is_folded(agent));
            return is_anyone_left.then(|| route.tool.clone());
        };
        if agent == self.name {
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
}
