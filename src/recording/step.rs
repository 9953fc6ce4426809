//! The two things that an agent does: call a model, and call a tool.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::{Message, ToolDefinition};
use super::pool::Id;
use super::private::Private;
use super::times::Times;
use super::tokens::Tokens;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Model(ModelStep),
    Tool(ToolStep),
}

/// One call of a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelStep {
    pub model: Option<String>,
    pub times: Option<Times>,
    pub tokens: Tokens,
    /// The cost that the tracing tool put on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_dollars: Option<f64>,
    /// How many calls it stands for: several where an app reports their sum, and none where an agent's total is all
    /// that was recorded.
    pub calls: u64,
    /// It failed or was cancelled. If it also has no token counts, there is nothing to add to a total.
    pub failed: bool,
    pub content: Exchange,
}

/// What a model was sent and what it answered. It is empty where content was not recorded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exchange {
    /// The system prompt.
    pub system: Option<Id<Message>>,
    pub tools: Vec<Id<ToolDefinition>>,
    /// The messages after the system prompt, in order.
    pub history: Vec<Id<Message>>,
    pub reply: Option<Id<Message>>,
    /// The reply, or its finish reason where content was not recorded, says that the model asked for tools.
    pub asks_for_tools: bool,
    /// The reply stopped at the limit on output tokens.
    pub hit_token_limit: bool,
    /// The app's tracing cut the request or the reply short, so messages may be missing.
    pub is_cut: bool,
}

/// What a tool step does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    /// The agent's own work.
    #[default]
    Own,
    /// It runs another agent, and waits for the answer.
    Delegation,
    /// It gives the conversation to another agent.
    Handoff,
}

/// One call of a tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolStep {
    pub name: String,
    /// The id of the model's [`super::ToolCall`] that it answers. Empty if there is none.
    pub call_id: String,
    pub kind: ToolKind,
    pub times: Option<Times>,
    /// Null if they were not recorded.
    #[serde(with = "Private")]
    pub arguments: Private<Value>,
    /// Null if it was not recorded.
    #[serde(with = "Private")]
    pub result: Private<Value>,
    pub failed: bool,
    /// Whether it changed something, where the app says.
    pub writes: Option<bool>,
    /// The index in its turn of each run that it started.
    pub started: Vec<usize>,
}

impl Default for ModelStep {
    fn default() -> Self {
        ModelStep {
            model: None,
            times: None,
            tokens: Tokens::default(),
            recorded_dollars: None,
            calls: 1,
            failed: false,
            content: Exchange::default(),
        }
    }
}

impl Step {
    pub fn as_model(&self) -> Option<&ModelStep> {
        match self {
            Step::Model(step) => Some(step),
            Step::Tool(_) => None,
        }
    }

    pub fn as_tool(&self) -> Option<&ToolStep> {
        match self {
            Step::Tool(step) => Some(step),
            Step::Model(_) => None,
        }
    }

    pub fn times(&self) -> Option<Times> {
        match self {
            Step::Model(step) => step.times,
            Step::Tool(step) => step.times,
        }
    }

    /// The runs that had to end before this step could.
    pub(super) fn awaited_runs(&self) -> &[usize] {
        match self {
            Step::Tool(step) if step.kind != ToolKind::Handoff => &step.started,
            _ => &[],
        }
    }
}
