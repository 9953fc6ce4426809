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

/// Many tools report a refusal in their result, and no span says that they failed. In doubt a call has succeeded, as
/// a write that is taken to have failed is asked of nobody.
pub fn has_failed(step: &ToolStep) -> bool {
    let says_so = pattern!(
        r#"(?ix) ^error(?: \s*[:!] | \ (?:executing|calling|running|while)\b )
           | ^an\ error\ occurred\b
           | ^\{\s*["']error["']\s*:\s*(?: ["']\w | \{\s*["'] | true )
           | ^\{\s*["'](?:ok|success)["']\s*:\s*false"#
    );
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rehearsal::samples::call;

    #[test]
    fn only_a_clear_refusal_is_a_failure() {
        let failed = |result| has_failed(&call("refund", json!({}), result));
        for result in [
            "Error: no seats",
            r#"{"error": "no seats"}"#,
            "{'ok': False}",
        ] {
            assert!(failed(result), "{result}");
        }
        for result in [
            "Error report filed",
            r#"{"error": "", "id": 7}"#,
            r#"{"error": null}"#,
        ] {
            assert!(!failed(result), "{result}");
        }
    }
}
