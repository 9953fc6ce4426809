//! When two tool calls are the same.

use serde_json::Value;

use crate::agent::system::{Declaration, call_key};
use crate::scaffold::contract::tool_name;

/// Tells calls apart as a system declares its tools.
#[derive(Clone, Copy)]
pub struct Matcher<'a>(pub &'a Declaration);

impl Matcher<'_> {
    pub fn knows(self, tool: &str) -> bool {
        self.0.tools.contains_key(&tool_name(tool))
    }

    pub fn writes(self, tool: &str) -> bool {
        self.0
            .tools
            .get(&tool_name(tool))
            .is_some_and(|own| own.writes == Some(true))
    }

    /// Equal for calls that differ in free text only.
    pub fn key(self, tool: &str, arguments: &Value) -> String {
        let name = tool_name(tool);
        match self.0.tools.get(&name) {
            Some(own) => {
                let schema = own.schema.as_ref().map_or(&Value::Null, |schema| &schema.0);
                call_key(&name, arguments, schema, &own.free_text)
            }
            None => call_key(&name, arguments, &Value::Null, &[]),
        }
    }
}
