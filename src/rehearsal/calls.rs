//! What a recorded tool call came to, and when two calls are the same.

use serde_json::Value;

use crate::agent::system::{Declaration, call_key};
use crate::pattern::pattern;
use crate::recording::ToolStep;
use crate::scaffold::contract::tool_name;

/// The result as a model was told it, if it was recorded.
pub fn result_text(step: &ToolStep) -> Option<String> {
    match step.result.reveal() {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        value => Some(value.to_string()),
    }
}

/// Many tools report a refusal in their result, and no span says that they failed.
pub fn has_failed(step: &ToolStep) -> bool {
    let says_so = pattern!(r#"(?i)^(error\b|\{\s*["']error["']\s*:\s*["'{])"#);
    step.failed || result_text(step).is_some_and(|text| says_so.is_match(text.trim_start()))
}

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
