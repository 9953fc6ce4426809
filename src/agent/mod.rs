//! One small agent loop that serves as router, specialist and single loop alike.
//!
//! ```
//! use std::sync::Arc;
//! use std::time::Duration;
//!
//! use onefold::agent::model::{Model, ModelError, Reply, Request};
//! use onefold::agent::{Blueprint, Conversation, Stop, Tool};
//!
//! struct Polite;
//!
//! impl Model for Polite {
//!     fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
//!         Ok(Reply { text: "Hello.".into(), ..Reply::default() })
//!     }
//! }
//!
//! let mut desk = Blueprint::new("desk", "You run a help desk.", Arc::new(Polite), "polite");
//! desk.tools.push(Tool::writing("refund", "Refunds the order.", serde_json::json!({"type": "object"}), |_| Ok("Done.".into())));
//! desk.gate = Some(Arc::new(|tool, _arguments| tool == "refund"));
//! let mut conversation = Conversation::new(desk.build()?, Duration::from_secs(60));
//! assert_eq!(conversation.send("Hi").stop, Stop::Answered("Hello.".into()));
//! # anyhow::Ok(())
//! ```

mod conversation;
mod dispatch;
mod journal;
pub mod model;
mod search;
mod skills;
mod spans;
pub mod system;
mod tool;
mod turn;

use std::sync::Arc;

use anyhow::{Result, bail};
pub use conversation::{Answer, Conversation};
pub use journal::{Run, Step, Stop, ToolStep};
use model::Model;
use serde::{Deserialize, Serialize};
pub use skills::Skill;
pub use spans::otlp_line;
pub use tool::{Gate, Tool, typed_instructions};

use crate::recording::ToolDefinition;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Model calls of one agent, for one message.
    pub turns: u32,
    /// For a conversation, with its specialists. The main agent's counts.
    pub tokens: u64,
    pub reply_tokens: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            turns: 20,
            tokens: 500_000,
            reply_tokens: 4_096,
        }
    }
}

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

/// Only a `Blueprint` makes one, so none that can write lacks a gate.
pub struct Agent<'a> {
    name: String,
    system: String,
    model: Arc<dyn Model + 'a>,
    model_name: String,
    tools: Vec<Tool<'a>>,
    offered: Vec<ToolDefinition>,
    gate: Option<Gate<'a>>,
    verifier: Option<String>,
    limits: Limits,
}

impl<'a> Blueprint<'a> {
    pub fn new(name: &str, prompt: &str, model: Arc<dyn Model + 'a>, model_name: &str) -> Self {
        let (name, prompt, model_name) = (name.into(), prompt.into(), model_name.into());
        Blueprint {
            name,
            prompt,
            model,
            model_name,
            tools: Vec::new(),
            skills: Vec::new(),
            gate: None,
            verifier: None,
            limits: Limits::default(),
        }
    }

    pub fn build(self) -> Result<Arc<Agent<'a>>> {
        let Blueprint {
            name,
            prompt: mut system,
            model,
            model_name,
            mut tools,
            skills,
            gate,
            verifier,
            limits,
        } = self;
        if let Some(tool) = tools.iter().find(|tool| tool.writes && gate.is_none()) {
            bail!(
                "{name} has the writing tool {}, and no approval gate. Give it one",
                tool.definition.name
            );
        }
        skills::refuse_duplicates(&skills)?;
        if !skills.is_empty() {
            system = format!("{}\n\n{}", system.trim_end(), skills::index(&skills));
            tools.push(skills::load_skill(skills));
        }
        let definitions = |tools: &[Tool], is_deferred| {
            Vec::from_iter(
                tools
                    .iter()
                    .filter(|tool| tool.is_deferred == is_deferred)
                    .map(|tool| tool.definition.clone()),
            )
        };
        let deferred = definitions(&tools, true);
        tools.extend((!deferred.is_empty()).then(|| search::search_tool(deferred.clone())));
        let mut offered = definitions(&tools, false);
        offered.extend((!deferred.is_empty()).then(search::use_tool));
        let mut names = foldhash::HashSet::default();
        if let Some(twice) = offered
            .iter()
            .chain(&deferred)
            .find(|tool| !names.insert(&tool.name))
        {
            bail!("{name} has two tools called {}. Rename one", twice.name);
        }
        Ok(Arc::new(Agent {
            name,
            system,
            model,
            model_name,
            tools,
            offered,
            gate,
            verifier,
            limits,
        }))
    }
}
