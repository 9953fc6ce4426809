//! Makes exactly one change to a declared system.

use std::collections::BTreeMap;
use std::slice;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::declaration::{AgentDeclaration, Contents, Declaration, Inputs, Reach};
use super::definition::System;
use super::files::prompt_path;
use crate::agent::skills::{SKILL_FILE, Skill};
use crate::audit::profile::{Profiles, Prompt};
use crate::change::{Change, How};
use crate::prompt::{self, Edited, Note};
use crate::scaffold::contract;
use crate::words::{did_you_mean, list, slug};

/// A copy of a system that is being changed.
struct Editor<'a> {
    declaration: Declaration,
    contents: Contents,
    /// The specialists before the change.
    specialists: Vec<&'a str>,
    notes: Vec<Note>,
}

/// An agent that was taken out of the system.
struct Removed<'a> {
    name: &'a str,
    agent: AgentDeclaration,
    skills: Vec<Skill>,
    /// Its prompt as it reads among the agents that it joins.
    procedure: String,
}

impl Removed<'_> {
    /// What its procedure is about, in the names that its callers' prompts know.
    fn topic(&self) -> String {
        if self.agent.merged.is_empty() {
            self.name.to_owned()
        } else {
            list(&self.agent.merged, 8)
        }
    }
}

fn add_new<T: Clone + PartialEq>(own: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !own.contains(item) {
            own.push(item.clone());
        }
    }
}

/// A note on a key under `[agents.NAME]` that a person should look at.
fn note_on_key(agent: &str, key: &str, why: &'static str) -> Note {
    Note {
        place: format!("[agents.{agent}]"),
        text: key.into(),
        is_removed: false,
        why,
    }
}

impl System {
    /// Returns the changed system, and each prompt line that was removed or is in doubt.
    /// `how` is for a fold. `profiles` are the audit's, which knows the inputs that a specialist really took.
    pub fn changed(
        &self,
        change: &Change,
        how: How,
        profiles: &Profiles,
    ) -> Result<(System, Vec<Note>)> {
        let members = self.members_of(change)?;
        let mut editor = Editor {
            declaration: self.declaration.clone(),
            contents: self.contents.clone(),
            specialists: self.specialists(),
            notes: Vec::new(),
        };
        let is_untyped = |name: &&str| self.declaration.agents[*name].reach != Reach::Tool;
        match change {
            Change::Fold(_) => {
                editor.cut_joint_routes(&members);
                for member in &members {
                    editor.fold(member, how)?;
                }
            }
            Change::Merge(_) if members.len() > 1 => editor.merge(&members)?,
            Change::AsTool(_) if members.len() > 1 => {
                bail!("`{change}` names several agents. Merge them first, or name one")
            }
            Change::AsTool(_) if members.first().is_some_and(is_untyped) => {
                editor.as_tool(members[0], profiles)
            }
            _ => bail!("`{change}` would change nothing, as the system has that shape already"),
        }
        let mut changed = System::new(editor.declaration, editor.contents)?;
        changed.data_file = self.data_file.clone();
        Ok((changed, editor.notes))
    }

    fn specialists(&self) -> Vec<&str> {
        let agents = self.declaration.agents.keys().map(String::as_str);
        agents
            .filter(|name| *name != self.declaration.main)
            .collect()
    }

    /// The specialists that a change names, each once. A merged agent answers to its parts' names.
    fn members_of(&self, change: &Change) -> Result<Vec<&str>> {
        let agents = &self.declaration.agents;
        let specialists = self.specialists();
        let mut members = Vec::new();
        for name in &change.members(|name| agents.contains_key(name)) {
            let is_meant = |own: &&&str| *own == name || agents[**own].merged.contains(name);
            let Some(member) = specialists.iter().find(is_meant) else {
                let hint = did_you_mean(name, &specialists);
                bail!("the system has no specialist `{name}`. {hint}");
            };
            add_new(&mut members, slice::from_ref(member));
        }
        Ok(members)
    }
}

impl Editor<'_> {
    fn prompt(&self, agent: &str) -> Prompt {
        Prompt::of(prompt_path(agent), &self.contents.prompts[agent])
    }

    fn set_prompt(&mut self, agent: &str, edited: Edited) {
        self.notes.extend(edited.notes);
        self.contents.prompts.insert(agent.into(), edited.text);
    }

    /// Notes each sentence of `agent`'s prompt that names `other`.
    fn note_lines_about(&mut self, agent: &str, other: &str, why: &'static str) {
        let notes = prompt::lines_about(&self.prompt(agent), &[other], &self.specialists, why);
        self.notes.extend(notes);
    }

    fn agents(&self) -> Vec<String> {
        self.declaration.agents.keys().cloned().collect()
    }

    /// The other agents that reach one of `callees`.
    fn callers(&self, callees: &[&str]) -> Vec<String> {
        let is_callee = |name: &String| callees.contains(&name.as_str());
        let mut callers = Vec::new();
        for (name, agent) in &self.declaration.agents {
            if !is_callee(name) && agent.agents.iter().any(is_callee) {
                callers.push(name.clone());
            }
        }
        callers
    }

    fn remove<'n>(&mut self, name: &'n str, joins: &[&str], heirs: &[&str]) -> Removed<'n> {
        let mut everyone = self.specialists.clone();
        everyone.push(&self.declaration.main);
        let edited = prompt::procedure(&self.prompt(name), name, joins, heirs, &everyone);
        self.notes.extend(edited.notes);
        self.contents.prompts.remove(name);
        Removed {
            name,
            agent: self.declaration.agents.remove(name).unwrap_or_default(),
            skills: self.contents.skills.remove(name).unwrap_or_default(),
            procedure: edited.text,
        }
    }

    /// Gives `heir` the tools, skills and routes of an agent that goes, each once.
    fn inherit(&mut self, heir: &str, removed: &Removed) {
        let from = &removed.agent;
        let own = self.declaration.agents.entry(heir.into()).or_default();
        add_new(&mut own.tools, &from.tools);
        add_new(&mut own.deferred, &from.deferred);
        add_new(&mut own.agents, &from.agents);
        own.deferred.retain(|tool| !own.tools.contains(tool));
        own.agents
            .retain(|callee| callee != removed.name && callee != heir);
        let skills = self.contents.skills.entry(heir.into()).or_default();
        add_new(skills, &removed.skills);

        let why = "this setting does not move to the agent that takes over";
        let lost = |key: &str| Note {
            is_removed: true,
            ..note_on_key(removed.name, key, why)
        };
        if from.model.is_some() && from.model != own.model {
            self.notes.push(lost("model"));
        }
        if from.verifier.is_some() && from.verifier != own.verifier {
            self.notes.push(lost("verifier"));
        }
    }

    /// Cuts the lines that only route among agents which go together. No fold of one of them would.
    fn cut_joint_routes(&mut self, members: &[&str]) {
        if members.len() < 2 {
            return;
        }
        for caller in &self.callers(members) {
            let mut edited =
                prompt::without_agents(&self.prompt(caller), members, &self.specialists);
            // What stays in doubt is noted by each fold.
            edited.notes.retain(|note| note.is_removed);
            self.set_prompt(caller, edited);
        }
    }

    /// The agents that take over a folded one's work: its callers. Among peers it is the main agent alone, to which
    /// the others then hand off.
    fn heirs_of(&mut self, name: &str) -> Vec<String> {
        if !self.declaration.is_peer(name) {
            return self.callers(&[name]);
        }
        let main = self.declaration.main.clone();
        for (other, agent) in &mut self.declaration.agents {
            if *other != main && agent.agents.iter().any(|callee| callee == name) {
                agent.agents.retain(|callee| callee != name);
                add_new(&mut agent.agents, slice::from_ref(&main));
            }
        }
        vec![main]
    }

    fn fold(&mut self, name: &str, how: How) -> Result<()> {
        let callers = self.heirs_of(name);
        let callers: Vec<_> = callers.iter().map(String::as_str).collect();
        let mut removed = self.remove(name, &callers, &callers);
        for other in &self.agents() {
            if callers.contains(&other.as_str()) {
                let edited = prompt::after_fold(&self.prompt(other), &[name], &self.specialists);
                self.set_prompt(other, edited);
            } else {
                self.note_lines_about(other, name, "it names an agent that goes");
            }
        }
        if how == How::Skill && !removed.procedure.is_empty() {
            let skill = self.skill_of(&removed)?;
            removed.skills.push(skill);
        }
        for caller in callers {
            self.inherit(caller, &removed);
            if how == How::Inline {
                let own = &self.contents.prompts[caller];
                let text = prompt::inlined(own, &removed.topic(), &removed.procedure);
                self.contents.prompts.insert(caller.into(), text);
            }
        }
        Ok(())
    }

    /// The skill that a folded agent's procedure becomes.
    fn skill_of(&self, removed: &Removed) -> Result<Skill> {
        let mut name = slug(removed.name);
        let mut skills = self
            .contents
            .skills
            .values()
            .flatten()
            .chain(&removed.skills);
        if skills.any(|skill| slug(&skill.name) == name) {
            name = slug(&format!("{} procedure", removed.name));
        }
        let header = contract::skill_header(&name, &removed.agent.description, &removed.topic());
        let text = format!("{header}\n{}\n", removed.procedure);
        Skill::parse(BTreeMap::from([(SKILL_FILE.into(), text)]))
    }

    fn merge(&mut self, members: &[&str]) -> Result<()> {
        let name = members.join("_");
        if self.declaration.agents.contains_key(&name) {
            bail!(
                "the merged agent would be called {name}, and that name is taken. Rename that agent"
            );
        }
        let callers = self.callers(members);
        let parts: Vec<_> = members
            .iter()
            .map(|member| self.remove(member, members, &[]))
            .collect();
        let others = self.agents();

        let merged = merged_declaration(&parts, &name);
        if parts.iter().any(|part| part.agent.reach != merged.reach) {
            let why = "its parts were reached in different ways";
            self.notes.push(note_on_key(&name, "reach", why));
        }
        self.declaration.agents.insert(name.clone(), merged);
        for part in &parts {
            self.inherit(&name, part);
        }
        for (other, agent) in &mut self.declaration.agents {
            agent
                .agents
                .retain(|callee| !members.contains(&callee.as_str()));
            if callers.contains(other) {
                agent.agents.push(name.clone());
            }
        }

        for other in &others {
            let edited =
                prompt::after_merge(&self.prompt(other), members, &name, &self.specialists);
            self.set_prompt(other, edited);
        }
        let procedures: Vec<_> = parts.into_iter().map(|part| part.procedure).collect();
        let text = prompt::merged(members, &procedures);
        self.contents.prompts.insert(name, text);
        Ok(())
    }

    fn as_tool(&mut self, name: &str, profiles: &Profiles) {
        let mut inputs = self.known_inputs(name, profiles);
        if inputs.is_empty() {
            inputs.insert(
                contract::QUESTION.into(),
                json!(contract::QUESTION_DESCRIPTION),
            );
            let why = "neither traces nor stubs show what it needs, so it takes a question";
            self.notes.push(note_on_key(name, "inputs", why));
        }
        for caller in &self.callers(&[name]) {
            self.note_lines_about(caller, name, "the agent now takes typed inputs");
        }
        self.set_prompt(name, prompt::without_persona(&self.prompt(name), name));
        let peers = self
            .agents()
            .into_iter()
            .filter(|other| self.declaration.is_peer(other));
        let peers: Vec<_> = peers.collect();
        if let Some(agent) = self.declaration.agents.get_mut(name) {
            agent.agents.retain(|callee| !peers.contains(callee));
            agent.route = None;
            agent.reach = Reach::Tool;
            agent.inputs = Inputs(inputs);
        }
    }

    /// The inputs that an agent's tools take from its brief, as far as traces or stubs show.
    fn known_inputs(&self, name: &str, profiles: &Profiles) -> Map<String, Value> {
        let agent = &self.declaration.agents[name];
        let declared = &self.declaration.tools;
        let tools: Vec<_> = agent
            .tools
            .iter()
            .filter_map(|tool| declared.get(tool))
            .collect();
        let traced_names = agent.merged.iter().map(String::as_str).chain([name]);
        let mut inputs = Map::new();
        for profile in traced_names.filter_map(|name| profiles.get(name)) {
            for input in &profile.inputs {
                let schema = match tools.iter().find_map(|tool| tool.inputs.0.get(&input.name)) {
                    Some(schema) => schema.clone(),
                    None => json!({"type": input.kind}),
                };
                inputs.insert(input.name.clone(), schema);
            }
        }
        // Without traces, the first tool's inputs are the ones that no other tool can have found.
        if inputs.is_empty()
            && let Some(first) = tools.first()
        {
            inputs = first.inputs.0.clone();
        }
        inputs.retain(|input, _| !tools.iter().any(|tool| tool.bind.contains_key(input)));
        inputs
    }
}

/// The settings of the agent that `parts` become, before it inherits their tools and routes.
fn merged_declaration(parts: &[Removed], merged_name: &str) -> AgentDeclaration {
    let mut merged = AgentDeclaration::default();
    let mut descriptions = Vec::new();
    for Removed { name, agent, .. } in parts {
        descriptions.push(agent.description.as_str());
        if agent.reach == Reach::Handoff {
            merged.reach = Reach::Handoff;
        }
        merged.model = merged.model.or(agent.model.clone());
        merged.verifier = merged.verifier.or(agent.verifier.clone());
        merged.merged.extend_from_slice(&agent.merged);
        merged.merged.push(name.to_string());
    }
    merged.description = descriptions.join(" ");
    // A tool that reaches several agents reaches this one too. A tool of one part's own goes.
    if let Some(mut route) = parts.iter().find_map(|part| part.agent.route.clone())
        && let Some(pick) = &mut route.pick
    {
        pick.value = merged_name.into();
        merged.route = Some(route);
    }
    merged
}
