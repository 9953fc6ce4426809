//! Where a system's tools come from.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::recording::ToolDefinition;

/// A source of tools, such as the stubs or an MCP server.
///
/// It only answers calls. Bound arguments, preconditions and the gate are applied before, in the
/// same way for every source.
pub trait Toolbox: Send + Sync {
    /// The tools that it has.
    fn offers(&self) -> &[Offer];

    /// What an agent that has any of them is told about their use.
    fn instructions(&self) -> Option<&str> {
        None
    }

    /// Answers one call of one of them.
    fn call(&self, tool: &str, scope: &Scope) -> Result<String, ToolError>;
}

/// Toolboxes by name. An agent takes all the tools of one with `NAME.*`.
pub type Toolboxes<'a> = BTreeMap<String, Box<dyn Toolbox + 'a>>;

/// A tool that a toolbox has.
pub struct Offer {
    pub definition: ToolDefinition,
    /// Whether it counts as a write, unless the system says otherwise.
    pub may_write: bool,
}

/// All that a tool may know of one call.
pub struct Scope<'a> {
    pub arguments: &'a Value,
    /// The task's context.
    pub context: &'a Map<String, Value>,
    /// The conversation's writes so far, each as `{name, args}`.
    pub writes: &'a [Value],
}

/// Why a call gave no result.
pub enum ToolError {
    /// The tool failed or refused, and the model is told so.
    Failed(String),
    /// The toolbox broke, so nobody knows what the call did.
    Broken(anyhow::Error),
}
