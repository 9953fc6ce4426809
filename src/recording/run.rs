//! One agent at work, from the message that it was given to its answer or handoff.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::ToolDefinition;
use super::pool::Id;
use super::private::Private;
use super::step::{ModelStep, Step, ToolKind, ToolStep};
use super::times::Times;

/// How a run came about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    /// It received the user's message.
    #[default]
    Start,
    /// Its caller waited for its answer.
    Tool,
    /// Another agent gave it the conversation.
    Handoff,
    /// Code started it after another agent.
    Sequence,
    /// It was logged with no word of how, as in a calls file or an app's events.
    Logged,
}

/// One invocation of one agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// `None` for work that no agent owns, such as a guardrail's.
    pub agent: Option<String>,
    pub via: Via,
    /// The index in its turn of the run that called it, or handed off to it.
    pub caller: Option<usize>,
    /// The agent that it gave the conversation to.
    pub hands_to: Option<String>,
    /// The id of the trace that holds it. Empty if there is none.
    #[serde(with = "Private")]
    pub trace: Private<String>,
    pub times: Option<Times>,
    pub failed: bool,
    /// The arguments that it was started with. Null if they were not recorded.
    #[serde(with = "Private")]
    pub brief: Private<Value>,
    /// Every definition of a tool that the run records, wherever the framework puts it. One tool may have several.
    pub offered: Vec<Id<ToolDefinition>>,
    /// In the order of their start.
    pub steps: Vec<Step>,
}

impl Run {
    pub fn model_steps(&self) -> impl DoubleEndedIterator<Item = &ModelStep> {
        self.steps.iter().filter_map(Step::as_model)
    }

    pub fn tool_steps(&self) -> impl DoubleEndedIterator<Item = &ToolStep> {
        self.steps.iter().filter_map(Step::as_tool)
    }

    /// Its tool steps, without those that reach another agent.
    pub fn own_tool_steps(&self) -> impl DoubleEndedIterator<Item = &ToolStep> {
        self.tool_steps().filter(|step| step.kind == ToolKind::Own)
    }
}
