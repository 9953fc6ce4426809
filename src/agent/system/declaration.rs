//! The keys of `system.toml`. `docs/systems.md` explains them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::agent::Limits;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    pub main: String,
    /// JSON for stubs and preconditions.
    pub data: Option<PathBuf>,
    pub model: ModelDeclaration,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    pub agents: BTreeMap<String, AgentDeclaration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: BTreeMap<String, ToolDeclaration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub servers: BTreeMap<String, Server>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    Openai,
    StandIn,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelDeclaration {
    pub api: Api,
    pub name: Option<String>,
    pub base_url: Option<String>,
    pub key_env: Option<String>,
    pub max_tokens_field: Option<String>,
    /// The stand-in's.
    pub script: Option<PathBuf>,
    /// Each header with the variable that holds its value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers_env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra: Map<String, Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    #[default]
    Delegate,
    Tool,
    Handoff,
}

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
    pub fn validate(&self) -> anyhow::Result<()> {
        jsonschema::validator_for(&self.schema())
            .map(drop)
            .map_err(|error| anyhow::anyhow!("one of `inputs` is no JSON Schema: {error}"))
    }

    /// An input whose schema has a default may be left out.
    pub fn schema(&self) -> Value {
        let property = |input: &Value| {
            if input.is_string() {
                json!({"type": "string", "description": input})
            } else {
                input.clone()
            }
        };
        let properties: Map<_, _> = self
            .0
            .iter()
            .map(|(name, input)| (name.clone(), property(input)))
            .collect();
        let required: Vec<_> = self
            .0
            .keys()
            .filter(|name| self.0[*name].get("default").is_none())
            .collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }
}

/// A stub has a `result`. Without one, these are settings for a server's tool of this name.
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

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Precondition {
    /// An expression.
    pub check: String,
    /// A template.
    pub refuse: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub command: Vec<String>,
}
