//! The keys of `system.toml`. `docs/systems.md` explains them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::agent::limits::Limits;
use crate::agent::skills::Skill;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// All that a `system.toml` says.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    pub main: String,
    /// A file of JSON for stubs and preconditions.
    pub data: Option<PathBuf>,
    pub model: ModelDeclaration,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    pub agents: BTreeMap<String, AgentDeclaration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: BTreeMap<String, ToolDeclaration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub servers: BTreeMap<String, ServerDeclaration>,
}

/// What the files that a declaration names hold.
#[derive(Clone, Default)]
pub struct Contents {
    /// Each agent's prompt, by its name.
    pub prompts: BTreeMap<String, String>,
    /// Each agent's skills, by its name.
    pub skills: BTreeMap<String, Vec<Skill>>,
    /// The JSON that stubs and preconditions read.
    pub data: Option<String>,
    /// The stand-in's script.
    pub script: Option<String>,
}

/// The kind of server that a model is behind.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    Openai,
    StandIn,
}

/// The `[model]` table.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelDeclaration {
    pub api: Api,
    pub name: Option<String>,
    pub base_url: Option<String>,
    pub key_env: Option<String>,
    pub max_tokens_field: Option<String>,
    /// The file with the stand-in's script.
    pub script: Option<PathBuf>,
    /// Each header with the variable that holds its value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers_env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra: Map<String, Value>,
}

impl Declaration {
    /// A declaration with no agents or tools yet.
    pub fn new(main: &str, api: Api) -> Self {
        Declaration {
            main: main.into(),
            data: None,
            model: ModelDeclaration {
                api,
                name: None,
                base_url: None,
                key_env: None,
                max_tokens_field: None,
                script: None,
                headers_env: BTreeMap::new(),
                extra: Map::new(),
            },
            limits: Limits::default(),
            agents: BTreeMap::new(),
            tools: BTreeMap::new(),
            servers: BTreeMap::new(),
        }
    }
}

/// How an agent's caller reaches it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    #[default]
    Delegate,
    Tool,
    Handoff,
}

/// An `[agents.NAME]` table.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentDeclaration {
    /// What its caller is told about it.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    pub prompt: PathBuf,
    #[serde(skip_serializing_if = "is_default")]
    pub reach: Reach,
    pub model: Option<String>,
    pub verifier: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub agents: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub deferred: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub skills: Vec<PathBuf>,
    /// The agents that a merge made it from.
    #[serde(skip_serializing_if = "is_default")]
    pub merged: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Inputs,
}

/// Each required input with its description, which makes it text, or with its JSON Schema.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs(pub Map<String, Value>);

impl Inputs {
    pub fn validate(&self) -> Result<()> {
        if let Err(error) = jsonschema::validator_for(&self.schema()) {
            bail!("one of `inputs` is no JSON Schema: {error}");
        }
        Ok(())
    }

    /// The schema of all the inputs together. One that has a default may be left out.
    pub fn schema(&self) -> Value {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, input) in &self.0 {
            let schema = match input {
                Value::String(description) => json!({"type": "string", "description": description}),
                schema => schema.clone(),
            };
            properties.insert(name.clone(), schema);
            if input.get("default").is_none() {
                required.push(name);
            }
        }
        json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        })
    }
}

/// A `[tools.NAME]` table: a stub if it has a `result`, and otherwise settings for a server's tool.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolDeclaration {
    pub description: Option<String>,
    pub writes: Option<bool>,
    pub result: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub inputs: Inputs,
    /// Each argument with the key of the task's context that fills it.
    #[serde(skip_serializing_if = "is_default")]
    pub bind: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub requires: Vec<Precondition>,
}

impl ToolDeclaration {
    pub fn is_stub(&self) -> bool {
        self.result.is_some()
    }

    /// A tool's schema without the bound arguments, as the model is not offered what it may not choose.
    pub(super) fn without_bound(&self, mut schema: Value) -> Value {
        let is_free = |argument: &str| !self.bind.contains_key(argument);
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|argument, _| is_free(argument));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|argument| argument.as_str().is_none_or(is_free));
        }
        schema
    }

    /// Adds the bound arguments and the defaults to those that the model gave.
    pub(super) fn complete(
        &self,
        mut arguments: Value,
        context: &Map<String, Value>,
    ) -> Result<Value, String> {
        for (argument, key) in &self.bind {
            let Some(value) = context.get(key).filter(|value| !value.is_null()) else {
                return Err(format!("this session has no {key}, so nobody is signed in"));
            };
            arguments[argument] = value.clone();
        }
        for (argument, input) in &self.inputs.0 {
            if let Some(default) = input.get("default")
                && arguments.get(argument).is_none()
            {
                arguments[argument] = default.clone();
            }
        }
        Ok(arguments)
    }
}

/// What must hold before a tool runs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Precondition {
    /// An expression that must be true.
    pub check: String,
    /// The template of what the model is told otherwise.
    pub refuse: String,
}

/// A `[servers.NAME]` table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerDeclaration {
    pub command: Vec<String>,
}
