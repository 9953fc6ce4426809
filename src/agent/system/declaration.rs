//! The keys of `system.toml`. `docs/systems.md` explains them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::agent::conversation::Returns;
use crate::agent::limits::Limits;
use crate::agent::model::Cache;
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
    /// A file of recorded calls, which answers the tools that have a `schema` and no `result`.
    pub recorded: Option<PathBuf>,
    /// Agents that take a handoff go on in the same history, and may hand off in turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared_history: bool,
    /// In a shared history, the main agent speaks again once another has answered, and is given this much.
    pub returns: Option<Returns>,
    /// Each `{{name}}` in prompts and skills that the context fills, with its text where that has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub slots: BTreeMap<String, String>,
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
    /// The recorded calls, a line of JSON each.
    pub recorded: Option<String>,
    /// The stand-in's script.
    pub script: Option<String>,
}

/// The kind of server that a model is behind.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    Openai,
    OpenaiResponses,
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
    pub cache: Option<Cache>,
    /// The file with the stand-in's script.
    pub script: Option<PathBuf>,
    /// Each header with the variable that holds its value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers_env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra: Map<String, Value>,
}

impl ModelDeclaration {
    pub fn new(api: Api) -> Self {
        ModelDeclaration {
            api,
            name: None,
            base_url: None,
            key_env: None,
            max_tokens_field: None,
            cache: None,
            script: None,
            headers_env: BTreeMap::new(),
            extra: Map::new(),
        }
    }
}

impl Declaration {
    /// Whether an agent works in the shared history, and so is reached by a handoff.
    pub fn is_peer(&self, agent: &str) -> bool {
        let takes_handoffs = self
            .agents
            .get(agent)
            .is_some_and(|own| own.reach == Reach::Handoff);
        self.shared_history && (takes_handoffs || agent == self.main)
    }

    /// A declaration with no agents or tools yet.
    pub fn new(main: &str, api: Api) -> Self {
        Declaration {
            main: main.into(),
            data: None,
            recorded: None,
            shared_history: false,
            returns: None,
            slots: BTreeMap::new(),
            model: ModelDeclaration::new(api),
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
    pub route: Option<Route>,
}

/// The tool by which an agent's callers reach it, where that is not the usual one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub tool: String,
    pub schema: Schema,
    /// Where one tool reaches several agents, how a call picks this one.
    pub pick: Option<Pick>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pick {
    pub argument: String,
    pub value: String,
    /// What the tool says of itself.
    pub description: String,
}

/// A whole JSON Schema. It is written as JSON in a string, since TOML has no null.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Schema(pub Value);

impl From<Schema> for String {
    fn from(schema: Schema) -> String {
        schema.0.to_string()
    }
}

impl TryFrom<String> for Schema {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parsed = serde_json::from_str(&text);
        parsed
            .map(Schema)
            .map_err(|error| format!("the schema is not JSON: {error}"))
    }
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
    /// A call of it is the agent's answer, and nothing is run.
    #[serde(skip_serializing_if = "is_default")]
    pub answers: bool,
    /// It takes the place of `inputs`.
    pub schema: Option<Schema>,
    /// The arguments whose wording does not matter when a call is matched to a recorded one.
    #[serde(skip_serializing_if = "is_default")]
    pub free_text: Vec<String>,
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

    /// Whether recorded calls answer it.
    pub fn is_recorded(&self) -> bool {
        self.schema.is_some() && !self.is_stub()
    }

    pub fn parameters(&self) -> Value {
        match &self.schema {
            Some(Schema(schema)) => schema.clone(),
            None => self.inputs.schema(),
        }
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
