//! What a model was sent and what it sent back, in one shape for every vendor.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::private::Private;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    System,
    User,
    Assistant,
    /// The message is the result of one tool call.
    Tool,
}

/// One message of a model's history. Thinking is left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    pub speaker: Speaker,
    #[serde(with = "Private")]
    pub text: Private<String>,
    /// The tools that an assistant's message asks for.
    pub calls: Vec<ToolCall>,
    /// The id of the call that a tool's message answers. Empty if there is none.
    pub answers: String,
}

impl Message {
    pub fn new(speaker: Speaker, text: impl Into<Private<String>>) -> Self {
        Message {
            speaker,
            text: text.into(),
            calls: Vec::new(),
            answers: String::new(),
        }
    }
}

/// A model's request for a tool. What came of it is a [`super::ToolStep`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolCall {
    /// The id that the model's server gave the call. Empty if there is none.
    pub id: String,
    pub name: String,
    /// Null if they were not recorded.
    #[serde(with = "Private")]
    pub arguments: Private<Value>,
}

/// A tool as a model is told of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// A JSON Schema, or null.
    pub parameters: Value,
}
