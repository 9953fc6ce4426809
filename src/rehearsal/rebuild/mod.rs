//! Makes a declared system of the one that was traced.

mod prompts;
mod routes;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use crate::agent::system::{
    AgentDeclaration, Api, Contents, Declaration, Reach, Schema, System, ToolDeclaration,
};
use crate::audit::wording::is_answer_tool;
use crate::config::Config;
use crate::observed::catalogue::Catalogue;
use crate::recording::{Recording, Run};
use crate::scaffold::contract::tool_name;
use crate::words::list;
use crate::{files, jsonl};
use prompts::Template;
use routes::Routes;

/// The traced system, and what had to be assumed for it.
pub struct Rebuilt {
    pub system: System,
    templates: Vec<Template>,
    /// The tools whose schemas were made from their recorded arguments.
    pub derived_schemas: BTreeSet<String>,
    /// The tools that are taken to write, where onefold.toml does not say.
    pub guessed_writes: Option<Vec<String>>,
}

/// What an agent is called in the rebuilt system, where its name is part of a file's and of a tool's.
pub fn declared_name(agent: &str) -> String {
    tool_name(agent)
}

struct Builder<'a> {
    recordings: &'a [&'a Recording],
    config: &'a Config,
    catalogue: Catalogue<'a>,
    routes: Routes<'a>,
    declaration: Declaration,
    contents: Contents,
    templates: Vec<Template>,
    derived_schemas: BTreeSet<String>,
    without_prompt: Vec<&'a str>,
}

impl Rebuilt {
    pub fn of(
        recordings: &[&Recording],
        main: &str,
        api: Api,
        script: Option<&str>,
        config: &Config,
    ) -> Result<Self> {
        let catalogue = Catalogue::of(recordings);
        let agents = Vec::from_iter(catalogue.by_agent.keys().copied());
        let mut builder = Builder {
            routes: Routes::of(recordings, &catalogue, main),
            declaration: Declaration::new(&declared_name(main), api),
            contents: Contents {
                recorded: Some(String::new()),
                script: script.map(String::from),
                ..Contents::default()
            },
            templates: Vec::new(),
            derived_schemas: BTreeSet::new(),
            without_prompt: Vec::new(),
            catalogue,
            recordings,
            config,
        };
        builder.declaration.shared_history = builder.routes.has_handoffs();
        builder.declaration.returns = builder.routes.returns();
        builder.declaration.model.name = Some(builder.model_of(main).unwrap_or_default());
        for agent in agents {
            builder.add_agent(agent, main)?;
        }
        builder.finish()
    }

    /// The values of every slot in one turn of a conversation, from that conversation alone.
    pub fn slot_values(&self, recording: &Recording, turn: usize) -> Map<String, Value> {
        self.templates
            .iter()
            .flat_map(|template| template.values(recording, turn))
            .collect()
    }
}

impl<'a> Builder<'a> {
    fn model_of(&self, agent: &str) -> Option<String> {
        let runs = self
            .recordings
            .iter()
            .flat_map(|recording| recording.runs());
        let own = runs.filter(|run| run.agent.as_deref() == Some(agent));
        let mut models = Vec::from_iter(
            own.flat_map(Run::model_steps)
                .filter_map(|step| step.model.as_ref()),
        );
        models.sort_unstable();
        let commonest = models
            .chunk_by(|a, b| a == b)
            .max_by_key(|same| same.len())?;
        Some(commonest[0].clone())
    }

    fn add_agent(&mut self, agent: &'a str, main: &str) -> Result<()> {
        let name = declared_name(agent);
        if self.declaration.agents.contains_key(&name) {
            bail!(
                "two agents would be called {name}. Join or rename them with `aliases` in onefold.toml"
            );
        }
        let prompt = self.prompt_of(agent, &name)?;
        self.contents.prompts.insert(name.clone(), prompt);
        let mut tools = Vec::new();
        for tool in self.catalogue.by_agent[agent].clone() {
            if !self.routes.is_route(&tool) {
                self.add_tool(&tool)?;
                tools.push(tool);
            }
        }
        let (route, description) = self.routes.route(agent, &self.catalogue).unzip();
        let callees = self.routes.callees_of(agent);
        let declared = AgentDeclaration {
            description: description
                .filter(|text| !text.is_empty())
                .unwrap_or(format!("Reaches {agent}.")),
            reach: if agent == main {
                Reach::Delegate
            } else {
                self.routes.reach(agent)
            },
            model: self.model_of(agent),
            agents: callees.map(declared_name).collect(),
            tools,
            route,
            ..AgentDeclaration::default()
        };
        self.declaration.agents.insert(name, declared);
        Ok(())
    }

    fn prompt_of(&mut self, agent: &'a str, name: &str) -> Result<String> {
        if let Some(template) = Template::of(agent, name, self.recordings) {
            let slots = template
                .slots
                .values()
                .map(|name| (name.clone(), String::new()));
            self.declaration.slots.extend(slots);
            let text = template.text.clone();
            self.templates.push(template);
            return Ok(text);
        }
        match self.config.agent(agent).prompt {
            Some(path) => Ok(files::read_text(&path)?.trim().into()),
            None => {
                self.without_prompt.push(agent);
                Ok(String::new())
            }
        }
    }

    fn add_tool(&mut self, tool: &str) -> Result<()> {
        if self.declaration.tools.contains_key(tool) {
            return Ok(());
        }
        let answers = is_answer_tool(tool);
        let writes = self.catalogue.writes(tool, self.config);
        if !writes {
            let lines = jsonl::to_text(self.catalogue.agreed(tool))?;
            self.contents
                .recorded
                .get_or_insert_default()
                .push_str(&lines);
        }
        if !self.catalogue.has_schema(tool) {
            self.derived_schemas.insert(tool.into());
        }
        let declared = ToolDeclaration {
            description: Some(self.catalogue.description(tool).into()),
            writes: Some(writes),
            schema: Some(Schema(self.catalogue.schema(tool))),
            free_text: self.catalogue.free_text(tool, writes, self.recordings),
            answers,
            ..ToolDeclaration::default()
        };
        self.declaration.tools.insert(tool.into(), declared);
        Ok(())
    }

    fn finish(self) -> Result<Rebuilt> {
        if let Some(first) = self.without_prompt.first() {
            bail!(
                "the traces hold no whole prompt of {}, so the system cannot be rebuilt. Export them again \
                 with content, as docs/traces.md shows, or name each prompt's file in onefold.toml, as in\n\
                 [agents.{}]\nprompt = \"prompts/{}.md\"",
                list(&self.without_prompt, 8),
                Value::from(*first),
                declared_name(first)
            );
        }
        let writing = self
            .declaration
            .tools
            .iter()
            .filter(|(_, tool)| tool.writes == Some(true));
        let writing = Vec::from_iter(writing.map(|(name, _)| name.clone()));
        Ok(Rebuilt {
            system: System::new(self.declaration, self.contents)
                .context("the traced system cannot be rebuilt")?,
            templates: self.templates,
            derived_schemas: self.derived_schemas,
            guessed_writes: self.config.writes.is_none().then_some(writing),
        })
    }
}
