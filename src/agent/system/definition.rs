//! A whole system in memory.

use std::path::PathBuf;

use anyhow::Result;

use super::declaration::{Api, Contents, Declaration, ModelDeclaration};
use super::validate::validate;
use crate::agent::skills::Skill;

/// A declaration with its contents, which has passed the checks.
#[derive(Clone)]
pub struct System {
    pub(super) declaration: Declaration,
    /// It has a prompt and a list of skills for every agent.
    pub(super) contents: Contents,
    /// The file that the data was read from.
    pub data_file: Option<PathBuf>,
}

impl System {
    /// The tools that the system declares, without those that only its servers list.
    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.declaration.tools.keys().map(String::as_str)
    }

    /// Builds a system without reading any file. The paths in `declaration` are not used.
    pub fn new(declaration: Declaration, mut contents: Contents) -> Result<Self> {
        for agent in declaration.agents.keys() {
            contents.skills.entry(agent.clone()).or_default();
        }
        validate(&declaration, &contents)?;
        Ok(System {
            declaration,
            contents,
            data_file: None,
        })
    }

    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// The agent that is called `name`, or that a merge made of it.
    pub fn successor_of(&self, name: &str) -> Option<&str> {
        let mut agents = self.declaration.agents.iter();
        let found = agents
            .find(|(own, agent)| *own == name || agent.merged.iter().any(|part| part == name));
        found.map(|(own, _)| own.as_str())
    }

    pub fn skills_of(&self, agent: &str) -> &[Skill] {
        self.contents.skills.get(agent).map_or(&[], Vec::as_slice)
    }

    /// The same system on another server. With `name`, every agent uses that model.
    pub fn on_model(mut self, model: &ModelDeclaration) -> Self {
        let own_name = self.declaration.model.name.take();
        self.declaration.model = ModelDeclaration {
            name: model.name.clone().or(own_name),
            ..model.clone()
        };
        if model.name.is_some() {
            for agent in self.declaration.agents.values_mut() {
                agent.model = None;
            }
        }
        self
    }

    pub fn api(&self) -> Api {
        self.declaration.model.api
    }

    /// The names of a declared tool's inputs.
    pub fn inputs_of(&self, tool: &str) -> impl Iterator<Item = &String> {
        let declared = self.declaration.tools.get(tool);
        declared.into_iter().flat_map(|tool| tool.inputs.0.keys())
    }

    pub fn has_servers(&self) -> bool {
        !self.declaration.servers.is_empty()
    }
}
