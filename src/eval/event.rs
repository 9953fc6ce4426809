//! Events, as the loop still reports them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lenient;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    User {
        text: String,
    },
    ModelCall(ModelCall),
    ToolCall(ToolCall),
    Reply {
        // The key must be there, but null is an empty reply.
        #[serde(deserialize_with = "lenient::or_default")]
        text: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelCall {
    pub agent: Option<String>,
    pub model: Option<String>,
    /// Where it stands for several calls, or for an agent that made none.
    pub calls: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub input_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub cached_tokens: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolCall {
    pub agent: Option<String>,
    pub name: String,
    #[serde(default)]
    pub args: Value,
    #[serde(default)]
    pub result: Value,
    /// Whether this call changed something, where the app says.
    pub writes: Option<bool>,
    #[serde(default)]
    pub failed: bool,
}
