//! The parts of an agent, and the checks that they must pass to become one.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::limits::Limits;
use super::model::Model;
use super::schema;
use super::search;
use super::skills::{self, Skill};
use super::tool::{Agent, Gate, Tool};

/// An agent that is still being put together.
pub struct Blueprint<'a> {
    pub name: String,
    pub prompt: String,
    pub model: Arc<dyn Model + 'a>,
    pub model_name: String,
    pub tools: Vec<Tool<'a>>,
    pub skills: Vec<Skill>,
    pub gate: Option<Gate<'a>>,
    /// The prompt of a check on each answer.
    pub verifier: Option<String>,
    pub limits: Limits,
}

impl<'a> Blueprint<'a> {
    pub fn new(name: &str, prompt: &str, model: Arc<dyn Model + 'a>, model_name: &str) -> Self {
        Blueprint {
            name: name.into(),
            prompt: prompt.into(),
            model,
            model_name: model_name.into(),
            tools: Vec::new(),
            skills: Vec::new(),
            gate: None,
            verifier: None,
            limits: Limits::default(),
        }
    }

    pub fn build(mut self) -> Result<Arc<Agent<'a>>> {
        let name = self.name;
        if self.gate.is_none()
            && let Some(tool) = self.tools.iter().find(|tool| tool.writes)
        {
            let tool = &tool.definition.name;
            bail!("{name} has the writing tool {tool}, and no approval gate. Give it one");
        }

        skills::refuse_duplicates(&self.skills)?;
        let mut system = self.prompt;
        if !self.skills.is_empty() {
            system = format!("{}\n\n{}", system.trim_end(), skills::index(&self.skills));
            self.tools.push(skills::load_skill(self.skills));
        }

        let mut offered = Vec::new();
        let mut deferred = Vec::new();
        for tool in &self.tools {
            if tool.is_deferred {
                deferred.push(tool.definition.clone());
            } else {
                offered.push(tool.definition.clone());
            }
        }
        if !deferred.is_empty() {
            let search = search::search_tool(deferred.clone());
            offered.push(search.definition.clone());
            offered.push(search::use_tool());
            self.tools.push(search);
        }

        for tool in &mut offered {
            tool.parameters = schema::acceptable(&tool.parameters);
        }

        let mut names = foldhash::HashSet::default();
        for tool in offered.iter().chain(&deferred) {
            if !names.insert(&tool.name) {
                bail!("{name} has two tools called {}. Rename one", tool.name);
            }
        }
        Ok(Arc::new(Agent {
            name,
            system,
            model: self.model,
            model_name: self.model_name,
            tools: self.tools,
            offered,
            gate: self.gate,
            verifier: self.verifier,
            limits: self.limits,
        }))
    }
}
