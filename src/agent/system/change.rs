//! Makes exactly one change to a declared system.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::json;

use super::System;
use super::declaration::{AgentDeclaration, Inputs, Reach};
use crate::agent::Skill;
use crate::agent::skills::SKILL_FILE;
use crate::audit::profile::{Profiles, Prompt};
use crate::audit::wording::Line;
use crate::change::Change;
use crate::prompt::{self, Edited, Note};
use crate::scaffold::contract;
use crate::words::{did_you_mean, list, slug};

const MAY_ANSWER: &str =
    "Where your own tools and skills cover a request, do the work and answer it yourself.";

struct Editor {
    system: System,
    /// The specialists before the change.
    specialists: Vec<String>,
    notes: Vec<Note>,
}

fn add_new<T: Clone + PartialEq>(own: &mut Vec<T>, more: &[T]) {
    for item in more {
        own.extend((!own.contains(item)).then(|| item.clone()));
    }
}

fn strs(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

impl System {
    /// Returns the changed system, and each prompt line that was removed or is in doubt.
    /// `profiles` are the audit's, which knows the inputs that a specialist really took.
    pub fn changed(&self, change: &Change, profiles: &Profiles) -> Result<(System, Vec<Note>)> {
        let (agents, main) = (&self.declaration.agents, &self.declaration.main);
        let specialists: Vec<_> = agents
            .keys()
            .filter(|name| *name != main)
            .cloned()
            .collect();
        let mut members = Vec::new();
        for name in &change.members(|name| agents.contains_key(name)) {
            match specialists
                .iter()
                .find(|own| *own == name || agents[*own].merged.iter().any(|merged| merged == name))
            {
                Some(agent) => add_new(&mut members, std::slice::from_ref(agent)),
                None => bail!(
                    "the system has no specialist `{name}`. {}",
                    did_you_mean(name, &strs(&specialists))
                ),
            }
        }
        let mut editor = Editor {
            system: self.clone(),
            specialists,
            notes: Vec::new(),
        };
        match (change, &members[..]) {
            (Change::Fold(_), _) => members.iter().try_for_each(|member| editor.fold(member))?,
            (Change::Merge(_), [_, _, ..]) => editor.merge(&members)?,
            (Change::AsTool(_), [agent]) if agents[agent].reach != Reach::Tool => {
                editor.as_tool(agent, profiles)
            }
            (Change::AsTool(_), [_, _, ..]) => {
                bail!("`{change}` names several agents. Merge them first, or name one")
            }
            _ => bail!("`{change}` would change nothing, as the system has that shape already"),
        }
        editor.system.validate()?;
        Ok((editor.system, editor.notes))
    }
}

impl Editor {
    fn prompt(&self, agent: &str) -> Prompt {
        Prompt::of(System::prompt_path(agent), &self.system.prompts[agent])
    }

    fn noted(&mut self, edited: Edited) -> String {
        self.notes.extend(edited.notes);
        edited.text
    }

    fn callers(&self, callees: &[String]) -> Vec<String> {
        let calling = self
            .system
            .declaration
            .agents
            .iter()
            .filter(|(_, agent)| agent.agents.iter().any(|callee| callees.contains(callee)));
        calling
            .map(|(name, _)| name.clone())
            .filter(|name| !callees.contains(name))
            .collect()
    }

    /// Returns its declaration, its skills, and its prompt as it reads among the agents that it `joins`.
    fn remove(&mut self, name: &str, joins: &[String]) -> (AgentDeclaration, Vec<Skill>, String) {
        let everyone = [
            &self.specialists[..],
            std::slice::from_ref(&self.system.declaration.main),
        ]
        .concat();
        let procedure = self.noted(prompt::procedure(
            &self.prompt(name),
            name,
            &strs(joins),
            &strs(&everyone),
        ));
        self.system.prompts.remove(name);
        (
            self.system
                .declaration
                .agents
                .remove(name)
                .unwrap_or_default(),
            self.system.skills.remove(name).unwrap_or_default(),
            procedure,
        )
    }

    /// Gives `to` the tools, skills and routes of an agent that goes, each once.
    fn inherit(&mut self, to: &str, (name, from): (&str, &AgentDeclaration), skills: &[Skill]) {
        let own = self.system.declaration.agents.entry(to.into()).or_default();
        add_new(&mut own.tools, &from.tools);
        add_new(&mut own.deferred, &from.deferred);
        add_new(&mut own.agents, &from.agents);
        own.deferred.retain(|tool| !own.tools.contains(tool));
        own.agents.retain(|callee| callee != name);
        for (key, lost) in [
            ("model", from.model.is_some() && from.model != own.model),
            (
                "verifier",
                from.verifier.is_some() && from.verifier != own.verifier,
            ),
        ] {
            let why = "this setting does not move to the agent that takes over";
            self.notes.extend(lost.then(|| Note {
                place: format!("[agents.{name}]"),
                text: key.into(),
                is_removed: true,
                why,
            }));
        }
        add_new(self.system.skills.entry(to.into()).or_default(), skills);
    }

    fn fold(&mut self, name: &String) -> Result<()> {
        let callers = self.callers(std::slice::from_ref(name));
        let (agent, mut skills, body) = self.remove(name, &callers);
        let (known_notes, specialists) = (self.notes.len(), self.specialists.clone());
        for other in Vec::from_iter(self.system.prompts.keys().cloned()) {
            if callers.contains(&other) {
                let text = self.noted(prompt::without_agents(
                    &self.prompt(&other),
                    &[name],
                    &strs(&specialists),
                ));
                self.system.prompts.insert(
                    other,
                    if text.contains(MAY_ANSWER) {
                        text
                    } else {
                        format!("{text}\n\n{MAY_ANSWER}")
                    },
                );
            } else {
                self.notes.extend(prompt::lines_about(
                    &self.prompt(&other),
                    &[name],
                    &strs(&specialists),
                    "it names an agent that goes",
                ));
            }
        }
        if !body.is_empty() {
            // The cases in which the agent was sent for are those in which its skill must be loaded.
            let cases = self.notes[known_notes..]
                .iter()
                .filter(|note| note.is_removed && Line::new(&note.text).has("if when whenever"));
            let description = cases.fold(agent.description.clone(), |text, case| {
                format!("{text} {}", case.text)
            });
            let is_taken = self
                .system
                .skills
                .values()
                .flatten()
                .chain(&skills)
                .any(|skill| slug(&skill.name) == slug(name));
            let own_name = slug(&format!(
                "{name}{}",
                if is_taken { " procedure" } else { "" }
            ));
            let topic = if agent.merged.is_empty() {
                name.clone()
            } else {
                list(&agent.merged, 8)
            };
            let text = format!(
                "{}\n{body}\n",
                contract::skill_header(&own_name, &description, &topic)
            );
            skills.push(Skill::parse(BTreeMap::from([(SKILL_FILE.into(), text)]))?);
        }
        callers
            .iter()
            .for_each(|caller| self.inherit(caller, (name, &agent), &skills));
        Ok(())
    }

    fn merge(&mut self, members: &[String]) -> Result<()> {
        let (name, callers) = (members.join("_"), self.callers(members));
        if self.system.prompts.contains_key(&name) {
            bail!(
                "the merged agent would be called {name}, and that name is taken. Rename that agent"
            );
        }
        let removed: Vec<_> = members
            .iter()
            .map(|member| self.remove(member, members))
            .collect();
        let own = || removed.iter().map(|(agent, ..)| agent);
        let merged = AgentDeclaration {
            description: own()
                .map(|agent| &*agent.description)
                .collect::<Vec<_>>()
                .join(" "),
            reach: if own().any(|agent| agent.reach == Reach::Handoff) {
                Reach::Handoff
            } else {
                Reach::Delegate
            },
            model: own().find_map(|agent| agent.model.clone()),
            verifier: own().find_map(|agent| agent.verifier.clone()),
            merged: members
                .iter()
                .zip(own())
                .flat_map(|(member, agent)| agent.merged.iter().chain([member]))
                .cloned()
                .collect(),
            ..AgentDeclaration::default()
        };
        if own().any(|agent| agent.reach != merged.reach) {
            self.notes.push(Note {
                place: format!("[agents.{name}]"),
                text: "reach".into(),
                is_removed: false,
                why: "its parts were reached in different ways",
            });
        }
        self.system.declaration.agents.insert(name.clone(), merged);
        members
            .iter()
            .zip(&removed)
            .for_each(|(member, (agent, skills, _))| self.inherit(&name, (member, agent), skills));
        for (other, agent) in &mut self.system.declaration.agents {
            agent.agents.retain(|callee| !members.contains(callee));
            agent
                .agents
                .extend(callers.contains(other).then(|| name.clone()));
        }
        for other in Vec::from_iter(self.system.prompts.keys().cloned()) {
            let text = self.noted(prompt::without_orders(
                &self.prompt(&other),
                &strs(members),
                &strs(&self.specialists),
            ));
            self.system.prompts.insert(
                other,
                prompt::renamed(&text, &strs(members), &name, &strs(&self.specialists)),
            );
        }
        let texts: Vec<_> = removed.into_iter().map(|(.., text)| text).collect();
        self.system
            .prompts
            .insert(name, prompt::merged(&strs(members), &texts));
        Ok(())
    }

    fn as_tool(&mut self, name: &String, profiles: &Profiles) {
        let declaration = &self.system.declaration;
        let agent = &declaration.agents[name];
        let tools = || {
            agent
                .tools
                .iter()
                .filter_map(|tool| declaration.tools.get(tool))
        };
        let is_bound = |input: &String| tools().any(|tool| tool.bind.contains_key(input));
        let declared = || tools().flat_map(|tool| tool.inputs.0.clone());
        let traced = agent
            .merged
            .iter()
            .chain([name])
            .filter_map(|name| profiles.get(name))
            .flat_map(|profile| &profile.inputs);
        let described = |input: &crate::audit::profile::Input| {
            declared()
                .find(|(own, _)| *own == input.name)
                .unwrap_or((input.name.clone(), json!({"type": input.kind})))
        };
        let mut inputs: serde_json::Map<_, _> = traced.map(described).collect();
        if inputs.is_empty() {
            // Without traces, the first tool's inputs are the ones that no other tool can have found.
            inputs = tools()
                .next()
                .map(|tool| tool.inputs.0.clone())
                .unwrap_or_default();
        }
        inputs.retain(|input, _| !is_bound(input));
        if inputs.is_empty() {
            inputs.insert(contract::QUESTION.0.into(), json!(contract::QUESTION.1));
            self.notes.push(Note {
                place: format!("[agents.{name}]"),
                text: "inputs".into(),
                is_removed: false,
                why: "neither traces nor stubs show what it needs, so it takes a question",
            });
        }
        for caller in self.callers(std::slice::from_ref(name)) {
            self.notes.extend(prompt::lines_about(
                &self.prompt(&caller),
                &[name],
                &strs(&self.specialists),
                "the agent now takes typed inputs",
            ));
        }
        let text = self.noted(prompt::without_persona(&self.prompt(name)));
        self.system.prompts.insert(name.clone(), text);
        self.system
            .declaration
            .agents
            .entry(name.clone())
            .and_modify(|agent| (agent.reach, agent.inputs) = (Reach::Tool, Inputs(inputs)));
    }
}
